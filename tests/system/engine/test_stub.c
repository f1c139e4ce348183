/* The stub changes nothing but the time: neither what the program does, nor its count, nor its
 * journal. -careful does without it. On a host that lacks it, the results must be right all the
 * same. */
#include "tests/support/command.h"
#include "tests/support/forbid.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#define LOGGED_CALLS PROGRAM("special/logged_calls")
#define ANYWHERE "-unguarded" /* so that a host with no protection keys tests the stub too */

enum {
    INSTRUCTIONS_FOR_A_SIGNAL = 4,
};

static int64_t instructions_of(const struct outcome *outcome)
{
    return number_in(outcome->report, "instructions");
}

static struct outcome run_case(const char *options, const char *name)
{
    const char *const *program = WORDS(PROGRAM("special/hot_sites"), name);
    const bool needs_guards =
        strcmp(name, "reads_code") == 0 || strcmp(name, "sees_addresses") == 0;
    g_autofree char *all = g_strconcat(needs_guards ? "" : ANYWHERE " ", options, NULL);
    struct outcome native = run(program), fast = run_icount(all, program);
    assert_exit_status(&native, 0);
    assert_same_behaviour(&fast, &native);
    assert_true(number_in(fast.stats, "events_logged") > 100 || !host_has_stub(all));
    return fast;
}

/* The state is a case's name. */
static void test_count_is_kept(void **state)
{
    struct outcome careful = run_icount("-careful", WORDS(PROGRAM("special/hot_sites"), *state));
    assert_int_equal(number_in(careful.stats, "events_logged"), 0);
    const char *const options[] = {"", "-spmsec 1", "-sp 0"};
    for (size_t i = 0; i < LENGTH(options); i++) {
        struct outcome fast = run_case(options[i], *state);
        assert_same_report(&fast, &careful);
    }
}

static void test_is_exact(void **state)
{
    struct outcome whole = run_case("", *state), sliced = run_case("-spmsec 1", *state);
    assert_exact(&whole);
    assert_exact(&sliced);
}

static void test_work_after_an_unexpected_wait_is_counted(void **state)
{
    (void)state;
    struct outcome outcome = run_case("", "blocks_unexpectedly");
    assert_true(instructions_of(&outcome) > 100000000);
}

static void test_unfollowed_child_finds_no_jump(void **state)
{
    (void)state;
    run_case("-nofollow", "vfork_outlasts_turn");
}

static void test_lost_jump_delays_no_other_site(void **state)
{
    (void)state;
    run_case("-log syscalls -log_to calls", "keeps_reading_code");
    const char *logged = run_script("grep -c 'call 110 .*logged by the stub' calls || :", "");
    assert_true(strtol(logged, NULL, 10) > 100 || !host_has_stub(ANYWHERE));
}

static void test_released_process_is_as_it_was(void **state)
{
    (void)state;
    const char *const *program = WORDS(PROGRAM("special/hot_sites"), "is_released");
    struct outcome outcome = run_icount(ANYWHERE, program);
    assert_exact(&outcome);
    assert_exit_status(&outcome, 0);
    assert_says(&outcome, "ran directly");
    outcome = run_record(ANYWHERE, program);
    assert_not_whole(&outcome, "adopts orphans");
    assert_int_equal(number_in(outcome.stats, "program_status"), 0);
    assert_true(number_in(outcome.stats, "events_logged") > 100 || !host_has_stub(ANYWHERE));
}

static void make_files(void)
{
    run_script("rm -rf files && mkdir files && : >files/data && ln -s data files/link", "");
}

/* The events and writes from the timer's setting on, without the values that differ in any two
 * runs. */
static char *list_records(const char *options)
{
    char script[2048];
    snprintf(
        script, sizeof script,
        "rm -rf recording log && (cd files && \"$0\" record %s -q -log syscalls -log_to ../log "
        "-out ../recording -- %s >/dev/null) && \"$0\" journal recording | "
        "sed -En '/ setitimer\\(/,/ rt_sigaction\\(/s/^ *[0-9]+ (event|write)( [0-9]+:)?/\\1/p' | "
        "awk '"
        "/^event/ { varies = /^event "
        "(time|gettimeofday|clock_gettime|times|getrusage|getcpu|sysinfo|"
        "getrandom|getpid|gettid|getppid|getpgrp|getpgid|getsid)\\(/ } "
        "varies { sub(/ = [^;]*/, \"\"); sub(/bytes.*/, \"\") } { print }'",
        options, LOGGED_CALLS);
    return run_script(script, SUPERDBI);
}

static void test_journal_is_the_same_for_each_logged_call(void **state)
{
    (void)state;
    make_files();
    const char *careful = list_records("-careful"), *fast = list_records(ANYWHERE);
    assert_non_null(strstr(careful, "event recvmsg("));
    assert_non_null(strstr(careful, "\nwrite "));
    write_file("careful.txt", careful, strlen(careful), 0600);
    write_file("fast.txt", fast, strlen(fast), 0600);
    assert_string_equal(run_script("diff careful.txt fast.txt | head", ""), "");
    if (!host_has_stub(ANYWHERE))
        return;
    /* Prints the rows of the tables that the stub may log, and has not. */
    const char script[] =
        "for name in open openat $(sed -En 's/^ *[[{]SYS_([a-z0-9_]+).*LOG(S|GED).*/\\1/p' "
        "\"$0\"/*.c); do "
        "number=$(sed -n \"s/^\\[\\(.*\\)\\] = \\\"$name\\\",/\\1/p\" " BUILD_DIRECTORY
        "/generated/syscall_names.inc); "
        "grep -q \"call $number .*by the stub\" log || echo $name; done";
    assert_string_equal(run_script(script, SOURCE_DIRECTORY "/master/capture/syscalls"), "");
}

static int64_t count_outside_handler(const char *options, bool is_logged)
{
    uint64_t signals;
    struct outcome outcome = run_icount(options, WORDS(LOGGED_CALLS, "storm"));
    assert_exit_status(&outcome, 0);
    assert_exact(&outcome);
    assert_int_equal(outcome.output_size, sizeof signals);
    memcpy(&signals, outcome.output, sizeof signals);
    assert_true(signals > 0);
    assert_int_equal(number_in(outcome.stats, "events_logged") > 1000, is_logged);
    return instructions_of(&outcome) - INSTRUCTIONS_FOR_A_SIGNAL * (int64_t)signals;
}

static void test_count_is_kept_in_a_storm_of_signals(void **state)
{
    (void)state;
    run_script(": >data && ln -s data link", "");
    const int64_t careful = count_outside_handler("-careful", false);
    for (int i = 0; i < 3; i++)
        assert_int_equal(count_outside_handler(ANYWHERE, host_has_stub(ANYWHERE)), careful);
}

static void test_repeatable_clocks_are_not_logged(void **state)
{
    (void)state;
    const char *const *program =
        WORDS("sh", "-c", "dd if=/dev/urandom bs=8 count=500 status=none | cksum");
    struct outcome careful = run_icount("-repeatable -careful", program),
                   fast = run_icount(ANYWHERE " -repeatable", program);
    assert_same_behaviour(&fast, &careful);
    assert_true(number_in(fast.stats, "events_logged") > 100 || !host_has_stub(ANYWHERE));
}

static struct outcome run_without_keys(const char *options, const char *name)
{
    return run_tool_prepared(options, "icount", WORDS(PROGRAM("special/hot_sites"), name),
                             forbid_keys);
}

static void test_jumps_go_unguarded_only_if_asked(void **state)
{
    (void)state;
    if (!host_has_stub(ANYWHERE))
        skip();
    const struct outcome plain = run_without_keys("", "shapes");
    const struct outcome unguarded = run_without_keys("-unguarded", "shapes");
    assert_int_equal(number_in(plain.stats, "events_logged"), 0);
    assert_true(number_in(unguarded.stats, "events_logged") > 100);
    assert_same_report(&unguarded, &plain);
    const struct outcome clocks = run_without_keys("", "clocks");
    assert_exact(&clocks);
    assert_true(number_in(clocks.stats, "events_logged") > 100 || getauxval(AT_SYSINFO_EHDR) == 0);
    const struct outcome busy = run_tool_prepared(
        "", "icount", WORDS("dd", "if=/dev/zero", "of=/dev/null", "count=21000"), forbid_keys);
    assert_says(&busy, "-unguarded would be much faster");
    const struct outcome reader = run_without_keys("-unguarded", "reads_code");
    assert_not_whole(&reader, "is lost");
}

#define CASE(test, name)             \
    {                                \
        name, test, NULL, NULL, name \
    }

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(test_count_is_kept, "shapes"),
        CASE(test_count_is_kept, "clocks"),
        CASE(test_count_is_kept, "reads_code"),
        CASE(test_count_is_kept, "rewrites_code"),
        CASE(test_count_is_kept, "sees_addresses"),
        CASE(test_count_is_kept, "grows_stack"),
        CASE(test_count_is_kept, "fills_buffer"),
        CASE(test_count_is_kept, "writes_mapped_file"),
        CASE(test_count_is_kept, "keeps_signals"),
        CASE(test_count_is_kept, "reads_top_of_stack"),
        CASE(test_is_exact, "vfork_opens_file"),
        CASE(test_is_exact, "shares_handlers"),
        CASE(test_is_exact, "forks"),
        CASE(test_is_exact, "threads"),
        CASE(test_is_exact, "is_interrupted"),
        cmocka_unit_test(test_work_after_an_unexpected_wait_is_counted),
        cmocka_unit_test(test_unfollowed_child_finds_no_jump),
        cmocka_unit_test(test_lost_jump_delays_no_other_site),
        cmocka_unit_test(test_released_process_is_as_it_was),
        cmocka_unit_test(test_journal_is_the_same_for_each_logged_call),
        cmocka_unit_test(test_count_is_kept_in_a_storm_of_signals),
        cmocka_unit_test(test_repeatable_clocks_are_not_logged),
        cmocka_unit_test(test_jumps_go_unguarded_only_if_asked),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
