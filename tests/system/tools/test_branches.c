/* cachesim -branch-sim: against Cachegrind, and under any slicing. */
#include "tests/support/command.h"

#include <stdlib.h>
#include <string.h>

#define MISPREDICTS PROGRAM("special/mispredicts")
#define SLICED "-spmsec 1 -spmp 3"

static const char *const events[] = {"Bc", "Bcm", "Bi", "Bim"};

static int64_t sum_over(const json_t *report, const char *list, const char *event)
{
    int64_t sum = 0;
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(report, list), index, item)
        sum += number_in(item, event);
    return sum;
}

/* Returns the report of the sliced run. */
static json_t *check_against_serial(const char *windows, const char *tool,
                                    const char *const *program)
{
    char options[128];
    snprintf(options, sizeof options, "-repeatable -sp 0 %s", windows);
    struct outcome serial = run_tool(options, tool, program);
    snprintf(options, sizeof options, "-repeatable " SLICED " %s", windows);
    struct outcome sliced = run_tool(options, tool, program);
    assert_clean(&serial);
    assert_clean(&sliced);
    forget_how_it_ran(serial.report);
    forget_how_it_ran(sliced.report);
    assert_true(json_equal(serial.report, sliced.report));
    assert_true(number_in(sliced.report, "Bcm") > 0);
    return sliced.report;
}

/* Without these options, Valgrind joins some branches and leaves out those that it can foretell. */
static void test_equals_cachegrind(void **state)
{
    (void)state;
    check_against_serial("", "cachesim --branch-sim=yes -o ours", WORDS(MISPREDICTS));
    run_script(
        "valgrind -q --tool=cachegrind --branch-sim=yes --cache-sim=yes --vex-guest-chase=no"
        "  --vex-iropt-level=0 --LL=1048576,16,64 --cachegrind-out-file=theirs \"$0\" &&"
        "by_function() { awk '/^events/ { if ($11 $12 $13 $14 != \"BcBcmBiBim\") exit }"
        "  /^fn=/ { f = $0 } /^[0-9]/ { for (i = 11; i <= 14; i++) if ($i) n[f \" \" i] += $i }"
        "  END { for (key in n) print key, n[key] }' $1 | sort; } &&"
        "by_function ours >a && by_function theirs >b && test $(wc -l <a) -ge 15 && diff a b >&2",
        MISPREDICTS);
    json_t *report = run_tool("", "cachesim --branch-sim=no", WORDS(MISPREDICTS)).report;
    assert_null(json_object_get(report, "Bc"));
}

static void test_windows_and_processes(void **state)
{
    (void)state;
    run_script("printf '0 3\\n5 20\\n1M 1M\\n7M 500K\\n' >regions", "");
    json_t *report = check_against_serial("-regions regions -warmup 11", "cachesim -branch-sim",
                                          WORDS(MISPREDICTS));
    for (size_t i = 0; i < LENGTH(events); i++)
        assert_int_equal(sum_over(report, "regions", events[i]), number_in(report, events[i]));
    check_against_serial("-start loops -stop strings -length 50K", "cachesim -branch-sim",
                         WORDS(MISPREDICTS));
    check_against_serial("", "cachesim -branch-sim -calls", WORDS(PROGRAM("counted/faults")));
    json_t *serial =
        run_tool("-sp 0", "cachesim -branch-sim", WORDS(PROGRAM("counted/processes_tally"))).report;
    json_t *sliced =
        run_tool(SLICED, "cachesim -branch-sim", WORDS(PROGRAM("counted/processes_tally"))).report;
    assert_int_equal(number_in(serial, "Bcm"), number_in(sliced, "Bcm"));
}

static void test_each_core_has_a_predictor(void **state)
{
    (void)state;
    struct outcome recorded = run_record("-spmsec 2", WORDS(PROGRAM("counted/threads_tally")));
    assert_exit_status(&recorded, 0);
    struct outcome serial = run_replay("-sp 0", "cachesim -branch-sim -cores 2"),
                   sliced = run_replay("-spmp 3", "cachesim -branch-sim -cores 2");
    for (size_t i = 0; i < LENGTH(events); i++)
        assert_int_equal(sum_over(sliced.report, "cores", events[i]),
                         number_in(sliced.report, events[i]));
    assert_true(number_in(json_array_get(json_object_get(sliced.report, "cores"), 1), "Bcm") > 0);
    assert_same_report(&serial, &sliced);
}

static void test_inclusive_costs(void **state)
{
    (void)state;
    json_t *plain = run_tool("", "cachesim -branch-sim", WORDS(MISPREDICTS)).report;
    json_t *report =
        check_against_serial("-length 5M", "cachesim -branch-sim -calls", WORDS(MISPREDICTS));
    const json_t *outer = function_in(report, "outer"), *leaf = function_in(report, "strings");
    const char *const checked[] = {"Bc", "Bcm", "Bi", "Bim", "D1mw"};
    for (size_t i = 0; i < LENGTH(checked); i++)
        assert_int_equal(number_in(json_object_get(leaf, "inclusive"), checked[i]),
                         number_in(leaf, checked[i]));
    for (size_t i = 0; i < LENGTH(events); i++)
        assert_int_equal(number_in(json_object_get(outer, "inclusive"), events[i]),
                         number_in(report, events[i]));

    const char *const folded = "cachesim -branch-sim -folded stacks -folded-event Bcm";
    report = run_tool("-sp 0", folded, WORDS(MISPREDICTS)).report;
    assert_int_equal(number_in(report, "Bcm"), number_in(plain, "Bcm"));
    run_script("mv stacks serial", "");
    run_tool(SLICED, folded, WORDS(MISPREDICTS));
    assert_int_equal(
        strtol(run_script("cmp stacks serial && awk '{ n += $2 } END { print n }' stacks", ""),
               NULL, 10),
        number_in(plain, "Bcm"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_equals_cachegrind),
        cmocka_unit_test(test_windows_and_processes),
        cmocka_unit_test(test_each_core_has_a_predictor),
        cmocka_unit_test(test_inclusive_costs),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
