/* cachesim -cores, on a program with a known answer, and against a plain model on recordings. */
#include "tests/support/command.h"

#include <glib.h>
#include <string.h>

#define SLICED "-spmsec 1 -spmp 3"
#define PASSES_LINES PROGRAM("special/passes_lines")
#define AS_THE_PLAIN_MODEL \
    "-I1 2K,2,64 -L2 32K,16,64 -LL 64K,32,64 -ITLB 8,2,4K -DTLB 8,4,4K -STLB 32,4,4K"

enum {
    LINES = 64,
    ROUNDS = 20,
    PASSED = LINES * (ROUNDS - 1), /* to each reader, which had no copies in the first round */
};

static void assert_cores_add_up(const json_t *report, size_t count)
{
    json_t *cores = json_object_get(report, "cores"), *value;
    const char *event;
    assert_int_equal(json_array_size(cores), count);
    json_object_foreach (json_array_get(cores, 0), event, value) {
        int64_t sum = 0;
        for (size_t core = 0; core < count; core++)
            sum += number_in(json_array_get(cores, core), event);
        assert_int_equal(sum, strcmp(event, "core") == 0 ? (int64_t)(count * (count - 1) / 2)
                                                         : number_in(report, event));
    }
}

/* `readers` is how many of them, in all processes, run on another core than their writer. */
static void assert_lines_passed(const json_t *report, int64_t readers)
{
    const json_t *writer = function_in(report, "write_lines"),
                 *reader = function_in(report, "read_lines");
    assert_int_equal(number_in(writer, "invalidations"), readers * PASSED);
    assert_int_equal(number_in(writer, "L2_invalidations"), readers * PASSED);
    assert_int_equal(number_in(writer, "coherence_misses"), 0);
    assert_int_equal(number_in(reader, "invalidations"), 0);
    assert_int_equal(number_in(reader, "coherence_misses"), readers * PASSED);
    assert_int_equal(number_in(reader, "L2_coherence_misses"), readers * PASSED);
    assert_int_equal(number_in(reader, "D1mr"), readers * LINES * ROUNDS);
    assert_int_equal(number_in(reader, "DLmr"), 0);
}

/* The D1 is large, so that starting a thread evicts nothing. */
static void test_known_answer(void **state)
{
    (void)state;
    const struct {
        const char *options;
        size_t cores;
        int64_t readers;
    } cases[] = {{SLICED, 1, 0}, {SLICED, 2, 1}, {"-sp 0", 3, 2}, {SLICED, 64, 2}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        char *tool =
            g_strdup_printf("cachesim -D1 128K,8,64 -L2 1M,16,64 -cores %zu", cases[i].cores);
        struct outcome outcome = run_tool(cases[i].options, tool, WORDS(PASSES_LINES));
        assert_exact(&outcome);
        assert_lines_passed(outcome.report, cases[i].readers);
        assert_cores_add_up(outcome.report, cases[i].cores);
        assert_int_equal(strstr(outcome.errors, "are a lower bound") != NULL, cases[i].cores > 1);
        g_free(tool);
    }
}

static void test_each_process_has_its_own_cores(void **state)
{
    (void)state;
    const char *const options[] = {SLICED, "-sp 0", "-direct"};
    for (size_t i = 0; i < LENGTH(options); i++) {
        struct outcome outcome =
            run_tool(options[i], "cachesim -D1 128K,8,64 -L2 1M,16,64 -cores 4",
                     WORDS(PASSES_LINES, "fork"));
        assert_exact(&outcome);
        assert_lines_passed(outcome.report, 4);
        assert_cores_add_up(outcome.report, 4);
    }
}

static void test_events_by_line_and_on_the_page(void **state)
{
    (void)state;
    struct outcome outcome = run_tool(
        "-report page.html", "cachesim -cores 2 -LL 1M,16,64 -D1 64K,8,64 -D1 128K,8,64 -o out",
        WORDS(PASSES_LINES));
    assert_exact(&outcome);
    run_script("cg_annotate --show=invalidations,coherence_missesC2 --threshold=0 --auto=yes out "
               ">text 2>warnings && "
               "grep -q '^ *1,216 .* lines\\[i\\]\\[0\\] = 1;' text && "
               "grep -q '^ *0  *1,216 .* (void)lines\\[i\\]\\[40\\];' text && grep -q 'lower "
               "bound' text && "
               "! grep -i summary warnings && grep -q coherence_misses page.html && grep -q 'lower "
               "bound' page.html",
               "");
}

static void compare_with_plain_model(const char *windows, int cores, int line)
{
    char *plain = g_strdup_printf("%s -cores %d -line %d", TOOL("plain_cores"), cores, line);
    char *tool = g_strdup_printf("cachesim -cores %d -D1 8K,8,%d " AS_THE_PLAIN_MODEL, cores, line);
    struct outcome expected = run_replay(windows, plain);
    assert_clean(&expected);
    const json_t *each = json_object_get(expected.report, "cores");
    assert_true(number_in(json_array_get(each, 1), "L2_coherence_misses") > 0);
    const char *const slicings[] = {"-spmp 1", "-spmp 3", "-sp 0", "-careful"};
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        char *options = g_strdup_printf("%s %s", windows, slicings[i]);
        struct outcome outcome = run_replay(options, tool);
        assert_clean(&outcome);
        assert_true(json_equal(json_object_get(outcome.report, "cores"), each));
        assert_cores_add_up(outcome.report, (size_t)cores);
        g_free(options);
    }
    g_free(plain);
    g_free(tool);
}

/* Lines of 128 bytes are longer than the pieces in which writes are noted. */
static void test_counts_are_the_plain_models(void **state)
{
    (void)state;
    assert_true(
        number_in(run_record("-spmsec 1 -spsysrecs 20", WORDS(PASSES_LINES, "jumble")).stats,
                  "slices") > 5);
    compare_with_plain_model("", 4, 64);
    compare_with_plain_model("", 5, 128);
    compare_with_plain_model("-skip 400K -length 900K", 3, 32);
}

static void test_sweeps_plug_ins_regions_and_parts(void **state)
{
    (void)state;
    const char *sweep = "cachesim -cores 3 -D1 4K,4,64 -D1 8K,2,32 -L2 none -L2 16K,4,128 -LL "
                        "16K,8,64 -policy lru -policy srrip";
    const char regions[] = "300000 200000 0.5\n900000 300000 0.5\n";
    write_file("regions", regions, strlen(regions), 0600);
    run_record("-spmsec 1 -spsysrecs 20", WORDS(PASSES_LINES, "jumble"));
    const char *const windows[] = {"", "-regions regions -warmup 100K"};
    for (size_t i = 0; i < LENGTH(windows); i++) {
        char *serial = g_strconcat("-sp 0 ", windows[i], NULL),
             *first = g_strconcat("-slices 0-3 -partial a ", windows[i], NULL),
             *rest = g_strconcat("-slices 4- -partial b ", windows[i], NULL);
        json_t *whole = run_replay(serial, sweep).report;
        run_replay(first, sweep);
        run_replay(rest, sweep);
        json_t *merged = run_tool("merge", sweep, WORDS("b", "a")).report;
        const char *const lists[] = {"cores", "configurations", "functions"};
        for (size_t list = 0; list < LENGTH(lists); list++)
            assert_true(json_equal(json_object_get(whole, lists[list]),
                                   json_object_get(merged, lists[list])));
        assert_cores_add_up(merged, 3);

        json_t *alone =
            run_replay(windows[i],
                       "cachesim -cores 3 -D1 8K,2,32 -L2 16K,4,128 -LL 16K,8,64 -policy srrip")
                .report;
        assert_true(number_in(alone, "coherence_misses") > 0);
        assert_true(json_equal(json_array_get(json_object_get(alone, "configurations"), 0),
                               json_array_get(json_object_get(merged, "configurations"), 7)));
        g_free(serial);
        g_free(first);
        g_free(rest);
    }
}

static void assert_has_the_events_of(const json_t *report, json_t *other)
{
    const char *key;
    json_t *value;
    json_object_foreach (json_array_get(json_object_get(other, "configurations"), 0), key, value)
        assert_true(json_equal(json_object_get(report, key), value));
}

static void test_one_core_and_one_thread_count_as_without_the_option(void **state)
{
    (void)state;
    run_record("-spmsec 1", WORDS(PASSES_LINES, "jumble"));
    struct outcome without = run_replay("", "cachesim"), serial = run_replay("-sp 0", "cachesim"),
                   one = run_replay("", "cachesim -cores 1");
    assert_says(&without, "-cores N");
    assert_says(&serial, "-cores N");
    assert_null(json_object_get(without.report, "cores"));
    assert_null(json_object_get(without.report, "invalidations"));
    assert_null(json_object_get(one.report, "note"));
    assert_has_the_events_of(one.report, without.report);

    const char *const programs[] = {PROGRAM("counted/faults"), PROGRAM("steady/executes_itself"),
                                    PROGRAM("cached/strings")};
    for (size_t i = 0; i < LENGTH(programs); i++) {
        without = run_tool("-repeatable " SLICED, "cachesim -L2 64K,8,64", WORDS(programs[i]));
        assert_null(json_object_get(without.report, "note"));
        json_t *four =
            run_tool("-repeatable " SLICED, "cachesim -L2 64K,8,64 -cores 4", WORDS(programs[i]))
                .report;
        assert_has_the_events_of(four, without.report);
        assert_int_equal(number_in(four, "invalidations"), 0);
        assert_cores_add_up(four, 4);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_known_answer),
        cmocka_unit_test(test_each_process_has_its_own_cores),
        cmocka_unit_test(test_events_by_line_and_on_the_page),
        cmocka_unit_test(test_counts_are_the_plain_models),
        cmocka_unit_test(test_sweeps_plug_ins_regions_and_parts),
        cmocka_unit_test(test_one_core_and_one_thread_count_as_without_the_option),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
