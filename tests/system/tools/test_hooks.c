/* Function hooks see every entry and every return once, however the run is sliced. The program of
 * tests/hooked/ prints the right figures. */
#include "tests/support/pin.h"

#include <inttypes.h>

#define NAMES                                                                                      \
    "callee direct conditional indirect through_plt chain ping recursive split falls fallen_into " \
    "loops lends_end only_returns to_only_return may_be_abandoned handler faults forks twin "      \
    "sought helped versioned"
#define CALLS BUILD_DIRECTORY "/tests/tools/calls.so"
#define ALONE WORDS("./lazy", "alone")
#define LIBC WORDS(PROGRAM("special/calls_libc"))

enum {
    ROUNDS = 600,
    LIBC_ROUNDS = 100000,
};

static const char *const slicings[] = {"-sp 0", "-spmsec 1", "-direct -spmsec 10"};

static int build_programs(void **state)
{
    if (enter_scratch_directory(state) != 0)
        return 1;
    run_script(
        "cc=\"gcc -O2 -D_GNU_SOURCE -pthread\" && own=\"$0/main.c $0/shapes.S\" &&"
        "$cc -DSHARED -shared -fPIC \"$0\"/library.c -Wl,--version-script=\"$0\"/versions.map"
        "    -o full.so && strip full.so -o stripped.so &&"
        "$cc -DSHARED $own ./full.so -Wl,-z,lazy -o lazy &&"
        "$cc -DSHARED $own ./stripped.so -Wl,-z,now -fno-plt -o immediate &&"
        "$cc -DSHARED $own ./stripped.so -no-pie -fcf-protection -Wl,-z,ibtplt -o fixed &&"
        "$cc -static $own \"$0\"/library.c -o static &&"
        "$cc -static-pie $own \"$0\"/library.c -o static-pie &&"
        "g++ -O2 -DOTHER_FILE -c \"$0\"/namesakes.cc -o other.o &&"
        "g++ -O2 \"$0\"/namesakes.cc other.o -o namesakes",
        SOURCE_DIRECTORY "/tests/hooked");
    return 0;
}

static char *with_all_names(const char *tool)
{
    g_auto(GStrv) names = g_strsplit(NAMES, " ", 0);
    g_autofree char *words = g_strjoinv(" -function=h_", names);
    return g_strdup_printf("%s -function=h_%s", tool, words);
}

static const char *figures_of(const struct outcome *outcome, const char *function)
{
    const json_t *line = json_object_get(json_object_get(outcome->report, "functions"), function);
    return line != NULL ? json_string_value(line) : "0 0 0";
}

/* In the program's form and order. */
static char *list_figures(const struct outcome *outcome)
{
    GString *text = g_string_new("");
    g_auto(GStrv) names = g_strsplit(NAMES, " ", 0);
    for (char **name = names; *name != NULL; name++) {
        g_autofree char *function = g_strconcat("h_", *name, NULL);
        if (strcmp(figures_of(outcome, function), "0 0 0") != 0)
            g_string_append_printf(text, "%s %s\n", function, figures_of(outcome, function));
    }
    return g_string_free(text, FALSE);
}

static void check_run(const char *options, const char *const *program)
{
    struct outcome outcome = run_tool(options, with_all_names(CALLS), program);
    assert_clean(&outcome);
    assert_string_equal(list_figures(&outcome), outcome.output);
}

static char *replace(const char *text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    return g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
}

static void test_every_way_of_linking(void **state)
{
    (void)state;
    const char *const programs[] = {"./lazy", "./immediate", "./fixed", "./static", "./static-pie"};
    for (size_t i = 0; i < LENGTH(programs) * LENGTH(slicings); i++)
        check_run(slicings[i % LENGTH(slicings)], WORDS(programs[i / LENGTH(slicings)], "alone"));
    check_run("-careful -spmsec 2", ALONE);
}

static void test_threads_and_forks(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        check_run(slicings[i], WORDS("./lazy", "threads"));
        check_run(slicings[i], WORDS("./lazy", "forks"));
        check_run(g_strconcat(slicings[i], " -start main", NULL), WORDS("./lazy", "forks"));
    }
}

/* No calls are tracked then. An instruction that faults is not counted until it is tried again. */
static void test_entries_alone(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        struct outcome outcome = run_tool(slicings[i], with_all_names(CALLS " -entries"), ALONE);
        assert_clean(&outcome);
        assert_string_equal(list_figures(&outcome), replace(outcome.output, " \\d+ \\d+$", " 0 0"));
    }
}

static void test_walk_of_all_functions(void **state)
{
    (void)state;
    struct outcome outcome = run_tool("-spmsec 1", CALLS " -walk", WORDS("./static", "alone"));
    assert_clean(&outcome);
    assert_string_equal(list_figures(&outcome), outcome.output);
    assert_string_equal(figures_of(&outcome, "h_split.cold"), "0 0 0");
}

/* A signal ends a loop that starts at the function's first instruction. */
static void test_loops_that_signals_end(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        struct outcome outcome = run_tool(slicings[i], CALLS " -entries -function h_loops",
                                          WORDS("./lazy", "interrupted"));
        assert_clean(&outcome);
        assert_string_equal(list_figures(&outcome), outcome.output);
    }
}

static void test_coroutines(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        struct outcome outcome =
            run_tool(slicings[i], CALLS " -function swapcontext", WORDS("./lazy", "coroutines"));
        assert_clean(&outcome);
        assert_string_equal(figures_of(&outcome, "swapcontext"), outcome.output);
    }
}

/* Whatever call is under way at an edge, its entry lies in one window and its return in the next.
 */
static void test_windows_add_up(void **state)
{
    (void)state;
    const char *const windows[] = {"-length 30000001", "-skip 30000001 -length 20000000",
                                   "-skip 50000001"};
    const char *const functions[] = {"h_chain", "h_ping", "h_loops", "h_sought", "h_twin"};
    const char *truth = run(ALONE).output;
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        uint64_t sums[LENGTH(functions)][3] = {0};
        for (size_t w = 0; w < LENGTH(windows); w++) {
            g_autofree char *options = g_strjoin(" ", "-repeatable", slicings[i], windows[w], NULL);
            struct outcome outcome = run_tool(options, with_all_names(CALLS), ALONE);
            assert_clean(&outcome);
            for (size_t f = 0; f < LENGTH(functions); f++) {
                char *figure = (char *)figures_of(&outcome, functions[f]);
                for (size_t column = 0; column < 3; column++)
                    sums[f][column] += g_ascii_strtoull(figure, &figure, 10);
            }
        }
        for (size_t f = 0; f < LENGTH(functions); f++)
            assert_string_equal(g_strdup_printf("%s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
                                                functions[f], sums[f][0], sums[f][1], sums[f][2]),
                                lines_matching(truth, functions[f]));
    }
}

static void test_window_opens_after_tail_call(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        g_autofree char *options =
            g_strconcat(slicings[i], " -start in_library -stop h_chain", NULL);
        struct outcome outcome = run_tool(options, with_all_names(CALLS), ALONE);
        assert_clean(&outcome);
        assert_string_equal(
            lines_matching(list_figures(&outcome), "h_through_plt"),
            replace(lines_matching(outcome.output, "h_through_plt"), "plt \\d+", "plt 0"));
    }
}

/* other_twin runs the same code as h_twin, twice, just before it. */
static void test_ifuncs_open_and_close_windows(void **state)
{
    (void)state;
    const char *const tool = CALLS " -entries -function h_twin -function other_twin "
                                   "-function h_helped -function h_sought";
    const char *const programs[] = {"./lazy", "./immediate", "./static"};
    for (size_t i = 0; i < LENGTH(programs) * LENGTH(slicings); i++) {
        const char *const *program = WORDS(programs[i / LENGTH(slicings)], "alone");
        const char *slicing = slicings[i % LENGTH(slicings)];
        struct outcome after =
            run_tool(g_strconcat(slicing, " -start h_twin -stop h_sought", NULL), tool, program);
        struct outcome before =
            run_tool(g_strconcat(slicing, " -start other_twin -stop h_twin", NULL), tool, program);
        assert_clean(&after);
        assert_clean(&before);
        assert_int_equal(json_object_size(json_object_get(after.report, "functions")), 2);
        assert_int_equal(g_ascii_strtoll(figures_of(&after, "h_twin"), NULL, 10), ROUNDS);
        assert_int_equal(g_ascii_strtoll(figures_of(&after, "h_helped"), NULL, 10), ROUNDS);
        assert_int_equal(json_object_size(json_object_get(before.report, "functions")), 1);
        assert_int_equal(g_ascii_strtoll(figures_of(&before, "other_twin"), NULL, 10), 2 * ROUNDS);
    }
}

static void test_recordings_and_their_parts(void **state)
{
    (void)state;
    const char *tool = with_all_names(CALLS);
    struct outcome recorded = run_record("-spmsec 1", WORDS("./lazy", "forks"));
    for (size_t i = 0; i < 2; i++) {
        struct outcome replayed = run_replay(i == 0 ? "" : "-sp 0", tool);
        assert_clean(&replayed);
        assert_string_equal(list_figures(&replayed), recorded.output);
    }
    int64_t slices = number_in(recorded.stats, "slices");
    const char *const parts[] = {"0.part", "1.part", "2.part", "3.part", NULL};
    for (int64_t i = 0; i < 4; i++) {
        g_autofree char *options =
            g_strdup_printf("-slices %" PRId64 "-%" PRId64 " -partial %s", slices * i / 4,
                            slices * (i + 1) / 4 - 1, parts[i]);
        struct outcome part = run_replay(options, tool);
        assert_exit_status(&part, 0);
    }
    struct outcome merged = run_tool("merge", tool, parts);
    assert_exit_status(&merged, 0);
    assert_string_equal(list_figures(&merged), recorded.output);
}

/* The slice in which dlsym has h_sought chosen lies before all windows. */
static void test_recording_keeps_what_its_marks_need(void **state)
{
    (void)state;
    run_record("-spmsec 1 -spsysrecs 0 -start h_sought -stop h_chain", ALONE);
    for (size_t i = 0; i < 2; i++) {
        struct outcome replayed =
            run_replay(i == 0 ? "" : "-sp 0", CALLS " -entries -function h_direct");
        assert_clean(&replayed);
        assert_int_equal(g_ascii_strtoll(figures_of(&replayed, "h_direct"), NULL, 10), ROUNDS - 1);
    }
}

static void check_pin(const char *options, const char *tool, const char *const *program)
{
    struct pin_run ran = run_pin(options, with_all_names(tool), program);
    assert_string_equal(lines_matching(ran.text, "^h_"), ran.outcome.output);
    assert_int_equal(figure_in(ran.text, "disorders"), 0);
}

static void test_pin_tools(void **state)
{
    (void)state;
    check_pin("", "routines", WORDS("./lazy", "threads"));
    check_pin("-spmsec 1", "routines -sliced 1", WORDS("./lazy", "threads"));
    check_pin("-spmsec 1", "routines -sliced 1", WORDS("./immediate", "forks"));
    check_pin("-spmsec 1", "routines -sliced 1 -walk 1", WORDS("./static", "alone"));
    check_pin("-start main", "routines", ALONE);
    check_pin("-spmsec 1 -start main -stop exit", "routines -sliced 1", ALONE);
    struct outcome recorded = run_record("-spmsec 1", ALONE);
    struct pin_run replayed =
        run_pin("replay recording", with_all_names("routines -sliced 1"), WORDS(NULL));
    assert_string_equal(lines_matching(replayed.text, "^h_"), recorded.output);
}

#define NAMESAKES " -function twice -function only_cloned -function cloned -function n::f"

static char *list_namesakes(const struct outcome *outcome)
{
    return g_strdup_printf("twice %s\nonly_cloned %s\ncloned %s\nn::f %s\n",
                           figures_of(outcome, "twice"), figures_of(outcome, "only_cloned"),
                           figures_of(outcome, "cloned"), figures_of(outcome, "n::f"));
}

static void test_all_functions_of_a_name(void **state)
{
    (void)state;
    const char *const *program = WORDS("./namesakes");
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        struct outcome both = run_tool(slicings[i], CALLS NAMESAKES, program);
        assert_clean(&both);
        assert_string_equal(list_namesakes(&both), both.output);
        struct outcome entries = run_tool(slicings[i], CALLS " -entries" NAMESAKES, program);
        assert_clean(&entries);
        assert_string_equal(list_namesakes(&entries), replace(both.output, " \\d+ \\d+$", " 0 0"));
        struct outcome some = run_tool(slicings[i],
                                       CALLS " -function n::f(int) -function n::Thing::~Thing"
                                             " -function resolve",
                                       program);
        assert_clean(&some);
        assert_string_equal(figures_of(&some, "n::f(int)"), "300 300 3000");
        assert_true(g_str_has_prefix(figures_of(&some, "resolve"), "1 1 "));
        assert_true(g_str_has_prefix(figures_of(&some, "n::Thing::~Thing"), "300 300 "));
    }
    struct pin_run ran = run_pin("-spmsec 1", "routines -sliced 1" NAMESAKES, program);
    assert_string_equal(ran.text, g_strconcat(ran.outcome.output, "disorders 0\n", NULL));
}

/* memcpy and memmove choose the same code, which mempcpy jumps into; time chooses the vDSO's. */
static void test_functions_of_libc(void **state)
{
    (void)state;
    const char *const functions[] = {"memcpy", "memmove", "realloc", "aligned_alloc", "strlen"};
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        g_autofree char *options = g_strconcat(slicings[i], " -start main -stop finish", NULL);
        struct outcome outcome =
            run_tool(options,
                     CALLS " -function memcpy -function memmove -function realloc "
                           "-function aligned_alloc -function strlen -function time",
                     LIBC);
        assert_clean(&outcome);
        for (size_t f = 0; f < LENGTH(functions); f++) {
            g_autofree char *found =
                g_strdup_printf("%s %s\n", functions[f], figures_of(&outcome, functions[f]));
            assert_string_equal(found, lines_matching(outcome.output, functions[f]));
        }
        assert_true(g_str_has_prefix(figures_of(&outcome, "time"), "3 3 "));
        g_autofree char *at_memcpy = g_strconcat(slicings[i], " -start memcpy -stop realloc", NULL);
        struct outcome window =
            run_tool(at_memcpy, CALLS " -function aligned_alloc -function main", LIBC);
        assert_clean(&window);
        assert_int_equal(g_ascii_strtoll(figures_of(&window, "aligned_alloc"), NULL, 10),
                         LIBC_ROUNDS);
        assert_string_equal(figures_of(&window, "main"), "0 1 0");
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_way_of_linking),
        cmocka_unit_test(test_threads_and_forks),
        cmocka_unit_test(test_entries_alone),
        cmocka_unit_test(test_walk_of_all_functions),
        cmocka_unit_test(test_loops_that_signals_end),
        cmocka_unit_test(test_coroutines),
        cmocka_unit_test(test_windows_add_up),
        cmocka_unit_test(test_window_opens_after_tail_call),
        cmocka_unit_test(test_ifuncs_open_and_close_windows),
        cmocka_unit_test(test_recordings_and_their_parts),
        cmocka_unit_test(test_recording_keeps_what_its_marks_need),
        cmocka_unit_test(test_pin_tools),
        cmocka_unit_test(test_all_functions_of_a_name),
        cmocka_unit_test(test_functions_of_libc),
    };
    return run_chosen_tests(tests, LENGTH(tests), build_programs, argc, argv);
}
