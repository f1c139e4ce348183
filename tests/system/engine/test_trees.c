/* Results by process and by thread, the choice of programs, and children that cannot be followed.
 */
#include "tests/support/command.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FAMILY WORDS(PROGRAM("counted/processes_tally"))
#define LOOP PROGRAM("counted/register_loop")

static const json_t *item_in(const json_t *object, const char *list, size_t index)
{
    const json_t *item = json_array_get(json_object_get(object, list), index);
    assert_non_null(item);
    return item;
}

static size_t length_of(const json_t *object, const char *list)
{
    return json_array_size(json_object_get(object, list));
}

static int64_t count_of(const char *program)
{
    return number_in(run_icount("", WORDS(program)).report, "instructions");
}

static void test_results_by_process(void **state)
{
    (void)state;
    const char *const settings[] = {"-sp 0", "-spmsec 2 -follow_execv", "-direct"};
    for (size_t i = 0; i < LENGTH(settings); i++) {
        struct outcome outcome = run_icount(settings[i], FAMILY);
        assert_exact(&outcome);
        assert_int_equal(length_of(outcome.report, "processes"), 3);
        const json_t *parent = item_in(outcome.report, "processes", 0);
        int64_t sum = number_in(parent, "instructions");
        for (size_t number = 1; number < 3; number++) {
            const json_t *child = item_in(outcome.report, "processes", number);
            assert_int_equal(number_in(child, "instructions"), 60000009);
            assert_int_equal(number_in(json_object_get(child, "process"), "parent"),
                             number_in(json_object_get(parent, "process"), "pid"));
            sum += number_in(child, "instructions");
        }
        assert_int_equal(number_in(outcome.report, "instructions"), sum);
    }
}

static void test_file_for_each_process(void **state)
{
    (void)state;
    struct outcome outcome = run_tool("", "profile -o p.%p", FAMILY);
    assert_exact(&outcome);
    assert_string_equal(
        run_script("cat p.* | grep ^totals | sort | uniq -c | tr -s ' '; rm p.*", ""),
        " 1 totals: 180000064\n 2 totals: 60000009\n 1 totals: 60000046\n");
}

/* The pauses let each process be combined before the next begins. */
static void test_later_processes_inherit_no_results(void **state)
{
    (void)state;
    enum {
        TIMES = 4
    };
    const char *const *script = WORDS("sh", "-c", "for i in 1 2 3 4; do $0; sleep 0.3; done", LOOP);
    const char *const settings[] = {"-only register_loop", "-only register_loop -sp 0"};
    const char *const tools[][2] = {{"profile", "instructions"},
                                    {"opcodemix", "instructions"},
                                    {"cachesim", "Ir"},
                                    {TOOL("global_total"), "instructions"}};
    int64_t each = count_of(LOOP);
    for (size_t i = 0; i < LENGTH(settings) * LENGTH(tools); i++) {
        const char *tool = tools[i / LENGTH(settings)][0], *key = tools[i / LENGTH(settings)][1];
        struct outcome outcome = run_tool(settings[i % LENGTH(settings)], tool, script);
        assert_exact(&outcome);
        assert_int_equal(length_of(outcome.report, "processes"), TIMES);
        for (size_t number = 0; number < TIMES; number++)
            assert_int_equal(number_in(item_in(outcome.report, "processes", number), key), each);
        assert_int_equal(number_in(outcome.report, key), TIMES * each);
    }
}

/* Each process has caches of its own. */
static void test_cachesim_of_a_tree(void **state)
{
    (void)state;
    const char *tool = "cachesim -LL 64K,8,64 -prefetcher next-line";
    struct outcome serial = run_tool("-sp 0", tool, FAMILY),
                   sliced = run_tool("-spmsec 2", tool, FAMILY);
    assert_same_report(&sliced, &serial);
    const char *const keys[] = {"Ir", "I1mr", "prefetches"};
    for (size_t i = 0; i < LENGTH(keys); i++) {
        int64_t sum = 0;
        for (size_t number = 0; number < 3; number++) {
            assert_true(number_in(item_in(sliced.report, "processes", number), keys[i]) > 0);
            sum += number_in(item_in(sliced.report, "processes", number), keys[i]);
        }
        assert_int_equal(number_in(sliced.report, keys[i]), sum);
    }
}

static void test_tool_without_combine_has_no_total(void **state)
{
    (void)state;
    struct outcome outcome = run_tool("", TOOL("threads"), FAMILY);
    assert_exact(&outcome);
    assert_null(json_object_get(outcome.report, "threads"));
    assert_int_equal(
        number_in(item_in(item_in(outcome.report, "processes", 2), "threads", 0), "by_state"),
        60000009);
}

static void test_nofollow(void **state)
{
    (void)state;
    struct outcome outcome = run_icount("-nofollow", FAMILY);
    assert_exact(&outcome);
    assert_int_equal(number_in(outcome.report, "instructions"), 60000046);
    outcome = run_icount("-nofollow", WORDS("sh", "-c", "date +ran | cat; sh -c 'echo too'; true"));
    assert_exact(&outcome);
    assert_string_equal(outcome.output, "ran\ntoo\n");
    assert_int_equal(length_of(outcome.stats, "processes"), 1);
}

static void test_only(void **state)
{
    (void)state;
    const char *const *script = WORDS("sh", "-c", "$0 | wc -c; env $0 >/dev/null; date +ran", LOOP);
    struct outcome outcome = run_icount("-only register_loop", script);
    assert_exact(&outcome);
    assert_string_equal(outcome.output, "8\nran\n");
    assert_int_equal(number_in(outcome.report, "instructions"), 2 * count_of(LOOP));
    outcome = run_icount("-only env -only wc", script);
    assert_exact(&outcome);
    assert_int_equal(length_of(outcome.report, "processes"), 2);
    outcome = run_icount("-only nothing", script);
    assert_not_whole(&outcome, "no program that -only names was run");
}

static void test_kill_by_a_process_that_is_left_out(void **state)
{
    (void)state;
    const char *const *script =
        WORDS("sh", "-c",
              "mkfifo up; perl -e '$| = 1; print \"\\n\"; $i++ while 1' >up & read x <up; "
              "kill -9 $!; wait");
    const struct outcome outcome = run_icount("-only perl", script);
    assert_exit_status(&outcome, 0);
    assert_exact(&outcome);
}

static void test_files_of_a_process_that_is_left_out_are_closed(void **state)
{
    (void)state;
    const struct outcome outcome =
        run_icount("-only env", WORDS("env", PROGRAM("special/maps_many_files")));
    assert_exit_status(&outcome, 0);
    assert_exact(&outcome);
}

static void test_32_bit_child_is_named(void **state)
{
    (void)state;
    run_script("echo '.globl _start; _start: rdtsc; mov $1, %eax; mov $9, %ebx; int $0x80' | "
               "as --32 -o small.o && ld -m elf_i386 -o small small.o",
               "");
    const char *const *script = WORDS("sh", "-c", "./small; echo $?");
    struct outcome outcome = run_icount("", script);
    assert_not_whole(&outcome, "executes small, a 32-bit program");
    assert_string_equal(outcome.output, run(script).output);
}

/* Only root can give a file away. */
static void test_setuid_child_is_named(void **state)
{
    (void)state;
    if (getuid() != 0)
        skip();
    run_script("cp /usr/bin/id whose && chown nobody whose && chmod u+s whose", "");
    const char *const *script = WORDS("sh", "-c", "./whose -u; echo $?");
    struct outcome outcome = run_icount("", script);
    assert_not_whole(&outcome, "executes whose, a program that gains privileges");
    assert_string_equal(outcome.output, run(script).output);
}

static void test_idle_daemon_is_let_go(void **state)
{
    (void)state;
    const char *script =
        "mkfifo gate && { $0 -t icount -- sh -c '{ read -r word <gate; date +$word >said; } &' "
        "2>&1; "
        "echo status $?; echo alive >gate; until test -s said; do sleep 0.1; done; cat said; }";
    const char *output = run_script(script, SUPERDBI);
    assert_non_null(strstr(output, "outlived the program"));
    assert_non_null(strstr(output, "status 125\nalive\n"));
}

static void test_outside_writer_is_exact(void **state)
{
    (void)state;
    struct outcome outcome = run_icount("", WORDS(PROGRAM("special/watches_file")));
    assert_exact(&outcome);
    outcome = run_icount("-nofollow", WORDS(PROGRAM("special/watches_file")));
    assert_exact(&outcome);
    assert_says(&outcome, "shares memory with a process that is not followed");
}

/* Returns the sum of their instructions. */
static int64_t check_threads(const struct outcome *outcome, size_t count)
{
    assert_exact(outcome);
    assert_int_equal(length_of(outcome->report, "threads"), count);
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *thread = item_in(outcome->report, "threads", i);
        assert_int_equal(number_in(thread, "starts"), 1);
        assert_int_equal(number_in(thread, "exits"), 1);
        assert_int_equal(number_in(thread, "by_record"), number_in(thread, "by_state"));
        assert_int_equal(number_in(thread, "by_value"), number_in(thread, "by_state"));
        sum += number_in(thread, "by_state");
    }
    return sum;
}

static void test_results_by_thread(void **state)
{
    (void)state;
    const char *const settings[] = {"-sp 0", "-spmsec 2", "-direct"};
    for (size_t i = 0; i < LENGTH(settings); i++) {
        struct outcome outcome =
            run_tool(settings[i], TOOL("threads"), WORDS(PROGRAM("counted/threads_tally")));
        int64_t announced;
        assert_int_equal(outcome.output_size, sizeof announced);
        memcpy(&announced, outcome.output, sizeof announced);
        assert_int_equal(check_threads(&outcome, 5), announced);
        outcome =
            run_tool(settings[i], TOOL("threads"), WORDS(PROGRAM("varying/thread_outlives_main")));
        check_threads(&outcome, 3);
    }
}

static void test_two_thousand_threads(void **state)
{
    (void)state;
    struct outcome outcome =
        run_tool("", TOOL("threads"), WORDS(PROGRAM("special/many_threads"), "2000"));
    assert_string_equal(outcome.output, "1999000\n");
    check_threads(&outcome, 2001);
}

static void test_common_calls_are_no_cuts(void **state)
{
    (void)state;
    struct outcome outcome = run_icount("", WORDS(PROGRAM("varying/thread_fills_buffer")));
    json_t *cuts = json_object_get(outcome.stats, "cuts_by_cause");
    json_object_del(cuts, "thread");
    assert_int_equal(json_object_size(cuts), 0);
    outcome = run_icount("", WORDS(PROGRAM("special/subject")));
    assert_int_equal(number_in(json_object_get(outcome.stats, "cuts_by_cause"), "syscall 1000"),
                     10);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_results_by_process),
        cmocka_unit_test(test_file_for_each_process),
        cmocka_unit_test(test_later_processes_inherit_no_results),
        cmocka_unit_test(test_cachesim_of_a_tree),
        cmocka_unit_test(test_tool_without_combine_has_no_total),
        cmocka_unit_test(test_nofollow),
        cmocka_unit_test(test_only),
        cmocka_unit_test(test_kill_by_a_process_that_is_left_out),
        cmocka_unit_test(test_files_of_a_process_that_is_left_out_are_closed),
        cmocka_unit_test(test_32_bit_child_is_named),
        cmocka_unit_test(test_setuid_child_is_named),
        cmocka_unit_test(test_idle_daemon_is_let_go),
        cmocka_unit_test(test_outside_writer_is_exact),
        cmocka_unit_test(test_results_by_thread),
        cmocka_unit_test(test_two_thousand_threads),
        cmocka_unit_test(test_common_calls_are_no_cuts),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
