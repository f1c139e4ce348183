/* Two builds that take turns under one path are told apart. Here they have the very same code, at
 * the same addresses, and only their names and source files differ. */
#include "tests/support/pin.h"

#define RELOADS(way) WORDS(PROGRAM("special/reloads"), way)
#define RERUNS(command) \
    WORDS("sh", "-c", "for name in a b a b a b; do " command "; ./same; done; rm same")

enum {
    SPINS = 10000000,
    RUNS = 3,
};

static const char *const *const programs[] = {
    RELOADS("link"),  RELOADS("new"),          RELOADS("over"),
    RELOADS("child"), RERUNS("cp $name same"), RERUNS("rm -f same; cp $name same"),
};

/* The libraries have no build id. */
static int build_programs(void **state)
{
    if (enter_scratch_directory(state) != 0)
        return 1;
    run_script(
        "for name in a b; do"
        "    printf 'long spin_%s(long n) {\\n"
        "                __asm__ volatile(\"1: dec %%0; jnz 1b\" : \"+r\"(n));\\n"
        "                return n; }\\n' $name >$name.c &&"
        "    echo \"long spin_$name(long); int main(void) { return spin_$name($0); }\" >main.c &&"
        "    gcc -O1 -g -shared -fPIC -Wl,--build-id=none $name.c -o $name.so &&"
        "    gcc -O1 -g -no-pie main.c $name.c -o $name || exit;"
        "done",
        g_strdup_printf("%d", SPINS));
    return 0;
}

static void check_lines(const struct outcome *outcome)
{
    assert_clean(outcome);
    assert_string_equal(
        run_script("sed -n '/^SF:.*\\/[ab].c/,/^end/p' info | grep DA: | xargs; rm info", ""),
        "FNDA:3,spin_a DA:1,3 DA:2,3 DA:3,3 FNDA:3,spin_b DA:1,3 DA:2,3 DA:3,3\n");
}

static void test_coverage(void **state)
{
    (void)state;
    const char *const slicings[] = {"-sp 0", "-spmp 1", "-spmsec 1", "-direct"};
    for (size_t i = 0; i < LENGTH(programs) * LENGTH(slicings); i++) {
        struct outcome outcome = run_tool(slicings[i % LENGTH(slicings)], "coverage -lcov info",
                                          programs[i / LENGTH(slicings)]);
        check_lines(&outcome);
    }
}

static void test_recordings(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(programs); i++) {
        run_record("", programs[i]);
        struct outcome outcome = run_replay("", "coverage -lcov info");
        check_lines(&outcome);
    }
}

static int64_t instructions_in(const struct outcome *outcome, const char *function)
{
    int64_t sum = 0;
    const json_t *rows = json_object_get(outcome->report, "functions");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (strcmp(text_in(json_array_get(rows, i), "function"), function) == 0)
            sum += number_in(json_array_get(rows, i), "instructions");
    }
    return sum;
}

static void test_profiles_and_vectors(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(programs); i++) {
        struct outcome profile = run_tool("-spmp 1", "profile", programs[i]);
        assert_clean(&profile);
        assert_int_equal(instructions_in(&profile, "spin_a") / SPINS, 2 * RUNS);
        assert_int_equal(instructions_in(&profile, "spin_b"), instructions_in(&profile, "spin_a"));
    }
    struct outcome vectors = run_tool("", "bbv -o vectors", RELOADS("link"));
    assert_clean(&vectors);
    assert_string_equal(run_script("grep -o 'spin_.+0x0' vectors.map | sort | xargs", ""),
                        "spin_a+0x0 spin_b+0x0\n");
}

static void test_hooks_and_marks(void **state)
{
    (void)state;
    const char *const calls = BUILD_DIRECTORY "/tests/tools/calls.so -function spin_a "
                                              "-function spin_b";
    for (size_t i = 0; i < LENGTH(programs); i++) {
        struct outcome outcome = run_tool("-spmp 1", calls, programs[i]);
        assert_clean(&outcome);
        assert_string_equal(
            json_dumps(json_object_get(outcome.report, "functions"), JSON_SORT_KEYS),
            "{\"spin_a\": \"3 3 0\", \"spin_b\": \"3 3 0\"}");
    }
    struct outcome window = run_tool("-start spin_b -stop dlclose", calls, RELOADS("over"));
    assert_clean(&window);
    assert_string_equal(json_dumps(json_object_get(window.report, "functions"), 0),
                        "{\"spin_b\": \"3 3 0\"}");
    struct pin_run pin = run_pin("", "routines -function spin_a -function spin_b", RELOADS("over"));
    assert_string_equal(lines_matching(pin.text, "^spin"), "spin_a 3 3 0\nspin_b 3 3 0\n");
}

static void test_files_that_are_gone_by_the_report(void **state)
{
    (void)state;
    const char *const *const reloads[] = {RELOADS("link"), RELOADS("over")};
    for (size_t i = 0; i < LENGTH(reloads); i++) {
        struct outcome outcome = run_tool("", TOOL("late_lookups"), reloads[i]);
        assert_clean(&outcome);
        const json_t *loads = json_object_get(outcome.report, "loads");
        assert_int_equal(json_array_size(loads), 2 * RUNS);
        for (size_t load = 0; load < json_array_size(loads); load++)
            assert_string_equal(json_string_value(json_array_get(loads, load)),
                                load % 2 == 0 ? "spin_a a.c" : "spin_b b.c");
    }
}

static void test_program_that_has_ended_is_not_busy(void **state)
{
    (void)state;
    run_script("rm -f same; cp \"$0\" same", PROGRAM("special/reopens_program"));
    struct outcome outcome = run_icount("", WORDS(PROGRAM("special/reopens_program")));
    assert_exit_status(&outcome, 0);
}

static void test_writers_that_are_only_watched(void **state)
{
    (void)state;
    const char *const slicings[] = {"-sp 0", "-spmp 1", "-spmsec 1", "-direct"};
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        g_autofree char *options =
            g_strdup_printf("%s -only same -only reloads -only views_file", slicings[i]);
        struct outcome outcome = run_tool(options, "coverage -lcov info", RERUNS("cp $name same"));
        check_lines(&outcome);
        outcome = run_tool(options, "coverage -lcov info", RELOADS("command"));
        check_lines(&outcome);
        outcome = run_icount(options, WORDS(PROGRAM("special/views_file")));
        assert_exit_status(&outcome, 0);
        assert_exact(&outcome);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_coverage),
        cmocka_unit_test(test_recordings),
        cmocka_unit_test(test_profiles_and_vectors),
        cmocka_unit_test(test_hooks_and_marks),
        cmocka_unit_test(test_files_that_are_gone_by_the_report),
        cmocka_unit_test(test_program_that_has_ended_is_not_busy),
        cmocka_unit_test(test_writers_that_are_only_watched),
    };
    return run_chosen_tests(tests, LENGTH(tests), build_programs, argc, argv);
}
