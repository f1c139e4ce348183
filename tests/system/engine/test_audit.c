/* A slice that may have done less than the master is owned up to, one that does more is stopped,
 * and a sound one is neither. */
#include "tests/support/command.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNCOUNTABLE(kind, ender) WORDS(PROGRAM("special/uncountable"), kind, ender)
#define POLLS_CHILD PROGRAM("special/polls_child")

static const char *const slicings[] = {"", "-sp 0", "-spmsec 30 -skip 1"};
static const char *const enders[] = {"signal", "thread"};

static const char *const working_kinds[] = {"short_passes", "long_passes"};

/* With no timer boundaries, a slice finds the loop only once that is over. */
static void test_loop_that_is_found_too_late_is_named(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(working_kinds); i++) {
        struct outcome outcome = run_icount("-sp 0", UNCOUNTABLE(working_kinds[i], "signal"));
        assert_not_whole(&outcome, "so they cannot be counted");
        assert_says(&outcome, working_kinds[i]);
        assert_string_equal(outcome.output, "done\n");
    }
}

static void assert_loop_ran_directly(const struct outcome *outcome)
{
    const json_t *slices = json_object_get(outcome->stats, "timeline");
    assert_exit_status(outcome, 0);
    assert_exact(outcome);
    assert_says(outcome, "has a loop whose state recurs");
    assert_says(outcome, "before that was noticed");
    assert_null(json_object_get(json_array_get(slices, json_array_size(slices) - 1), "direct"));
}

static void test_loop_whose_state_recurs_runs_directly(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(working_kinds) * LENGTH(enders); i++) {
        struct outcome outcome = run_icount(
            i % 3 == 0 ? "" : "-spmsec 30 -skip 1",
            WORDS(PROGRAM("special/uncountable"), working_kinds[i % 2], enders[i / 2], "1500"));
        assert_loop_ran_directly(&outcome);
        assert_true(number_in(outcome.report, "instructions") > 100000000);
    }
}

static void test_small_work_is_no_wait(void **state)
{
    (void)state;
    const char *const kinds[] = {"dividing", "summing", "filling_under_lock"};
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        struct outcome outcome = run_icount("-sp 0", UNCOUNTABLE(kinds[i], "signal"));
        assert_not_whole(&outcome, "so they cannot be counted");
    }
}

/* Its slices take longer than the master did, so time tells nothing. */
static void test_it_is_found_under_a_heavy_tool_and_in_a_replay(void **state)
{
    (void)state;
    struct outcome outcome =
        run_tool("-spmsec 10", "cachesim",
                 WORDS(PROGRAM("special/uncountable"), "long_passes", "signal", "1000"));
    assert_says(&outcome, "has a loop whose state recurs");
    run_record("", UNCOUNTABLE("short_passes", "thread"));
    outcome = run_replay("", "icount");
    assert_not_whole(&outcome, "so they cannot be counted");
}

static void test_loop_with_a_counter_is_exact(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(slicings) * LENGTH(enders); i++) {
        struct outcome outcome =
            run_icount(slicings[i / 2], UNCOUNTABLE("counted_passes", enders[i % 2]));
        assert_exact(&outcome);
        assert_null(json_object_get(outcome.report, "waits_cut_short"));
    }
}

static void assert_lists_wait(const struct outcome *outcome, const char *function)
{
    assert_exit_status(outcome, 0);
    assert_string_equal(text_in(outcome->report, "result"), "exact");
    const json_t *waits = json_object_get(outcome->report, "waits_cut_short");
    assert_int_equal(json_array_size(waits), 1);
    assert_non_null(strstr(json_string_value(json_array_get(waits, 0)), function));
    assert_says(outcome, "a loop that only waits");
}

static void test_pure_wait_is_listed(void **state)
{
    (void)state;
    const char *const kinds[] = {"plain_wait", "locking_wait"};
    for (size_t i = 0; i < LENGTH(slicings) * LENGTH(kinds); i++) {
        /* With threads, each `pause` is an event, and so no pass of that loop is left out. */
        const char *ender = i % 2 == 0 ? enders[i / 2 % 2] : "signal";
        struct outcome outcome = run_icount(slicings[i / 2], UNCOUNTABLE(kinds[i % 2], ender));
        assert_lists_wait(&outcome, kinds[i % 2]);
    }
    struct outcome locking = run_icount("", UNCOUNTABLE("mutex_wait", "thread"));
    assert_lists_wait(&locking, "mutex_wait");
    struct outcome delaying = run_icount("", UNCOUNTABLE("delaying_wait", "thread"));
    assert_lists_wait(&delaying, "delaying_wait");
    run_record("", UNCOUNTABLE("plain_wait", "signal"));
    run_replay("-partial part", "icount");
    struct outcome merged = run_tool("merge", "icount", WORDS("part"));
    assert_lists_wait(&merged, "plain_wait");
}

static void test_shortcut_to_the_same_state_is_noticed(void **state)
{
    (void)state;
    const char *const *program = UNCOUNTABLE("shortcut", "none");
    struct outcome outcome = run_icount("", program);
    assert_not_whole(&outcome, "is lost");
    outcome = run_icount("-sp 0", program);
    assert_not_whole(&outcome, "has done less than the program");
    run_record("-spmsec 100000", program);
    outcome = run_replay("", "icount");
    assert_not_whole(&outcome, "has done less than the program");
}

static void test_diverged_slice_is_stopped(void **state)
{
    (void)state;
    const char *const runs[][2] = {{"-nofollow", "icount"},
                                   {"-nofollow -sp 0", "icount"},
                                   {"-nofollow", "memtrace -o /dev/null"}};
    for (size_t i = 0; i < LENGTH(runs); i++) {
        struct outcome outcome = run_tool(runs[i][0], runs[i][1], WORDS(POLLS_CHILD));
        assert_exit_status(&outcome, 125);
        assert_says(&outcome, "ran on for longer than the master can have");
        assert_string_equal(outcome.output, "set\n");
    }
}

static void test_costly_slice_passes_its_trial(void **state)
{
    (void)state;
    const char *const *program = WORDS(PROGRAM("special/phases"));
    int64_t count = number_in(run_icount("", program).report, "instructions");
    struct outcome outcome = run_tool("-spmsec 5", TOOL("costly"), program);
    assert_exact(&outcome);
    assert_int_equal(number_in(outcome.report, "instructions"), count);
    assert_true(number_in(outcome.stats, "trials") > 0);
}

/* The one lane spins, and the program is held for want of it. */
static void test_sigterm_is_heeded_while_a_slice_spins(void **state)
{
    (void)state;
    struct command command = command_start(
        WORDS(SUPERDBI, "-nofollow", "-spmp", "1", "-t", "icount", "--", POLLS_CHILD, "forever"),
        NULL);
    free(await_text(command.output, "set"));
    kill(command.pid, SIGTERM);
    struct outcome outcome = command_finish(command);
    assert_exit_status(&outcome, 125);
    assert_says(&outcome, "the program was killed by signal 15");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_loop_that_is_found_too_late_is_named),
        cmocka_unit_test(test_loop_whose_state_recurs_runs_directly),
        cmocka_unit_test(test_small_work_is_no_wait),
        cmocka_unit_test(test_it_is_found_under_a_heavy_tool_and_in_a_replay),
        cmocka_unit_test(test_loop_with_a_counter_is_exact),
        cmocka_unit_test(test_pure_wait_is_listed),
        cmocka_unit_test(test_shortcut_to_the_same_state_is_noticed),
        cmocka_unit_test(test_diverged_slice_is_stopped),
        cmocka_unit_test(test_costly_slice_passes_its_trial),
        cmocka_unit_test(test_sigterm_is_heeded_while_a_slice_spins),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
