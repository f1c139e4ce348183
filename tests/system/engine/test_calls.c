/* System calls end, fail and answer as they do natively. Each program checks that by itself. */
#include "tests/support/command.h"

#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TEXT(number) #number
#define NUMBER(macro) TEXT(macro)

static void check_exact(const char *options, const char *const *program)
{
    struct outcome outcome = run_icount(options, program);
    assert_exit_status(&outcome, 0);
    assert_exact(&outcome);
}

static void test_ignored_signals_disturb_no_call(void **state)
{
    (void)state;
    const char *const signals[] = {NUMBER(SIGWINCH), NUMBER(SIGUSR1), NUMBER(SIGCONT)};
    for (size_t i = 0; i < LENGTH(signals); i++) {
        check_exact("", WORDS(PROGRAM("special/pestered"), signals[i], "1"));
        check_exact("-spmsec 2", WORDS(PROGRAM("special/pestered"), signals[i], "2"));
    }
}

static void test_ignored_signals_disturb_no_program_that_is_left_out(void **state)
{
    (void)state;
    check_exact("-only sh", WORDS("sh", "-c", "$0 $1 1 && $0 $1 2", PROGRAM("special/pestered"),
                                  NUMBER(SIGWINCH)));
}

static void test_settings_hold_in_programs_that_are_left_out(void **state)
{
    (void)state;
    const char *const *script = WORDS("sh", "-c", "$0; true", PROGRAM("varying/own_settings"));
    struct outcome native = run(script), outcome = run_icount("-only sh", script);
    assert_exact(&outcome);
    assert_same_behaviour(&outcome, &native);
}

static void become_ordinary_user(void)
{
    const uid_t nobody = 65534;
    if (chmod(".", 0777) != 0 || setgroups(0, NULL) != 0 || setgid(nobody) != 0 ||
        setuid(nobody) != 0)
        _exit(EXIT_FAILURE);
}

/* The kernel keeps the memory of a process that is not dumpable from all tracers but root. Other
 * users run these as they do all tiny programs. */
static void test_own_personality_leaves_addresses_fixed(void **state)
{
    (void)state;
    const char *const *script = WORDS("sh", "-c", "$0 show; exit", PROGRAM("varying/own_persona"));
    if (WEXITSTATUS(run(script).status) == 77) /* personality is forbidden here */
        skip();
    struct outcome analysed = run_icount("", script), watched = run_icount("-only sh", script);
    assert_exit_status(&analysed, 0);
    assert_exact(&analysed);
    assert_same_behaviour(&watched, &analysed);
}

static void test_ordinary_user_under_root(void **state)
{
    (void)state;
    const char *const programs[] = {PROGRAM("varying/own_settings"),
                                    PROGRAM("steady/failing_escapes")};
    if (geteuid() != 0 ||
        command_finish(command_start(WORDS("test", "-x", SUPERDBI), become_ordinary_user)).status !=
            0)
        skip();
    for (size_t i = 0; i < LENGTH(programs); i++) {
        struct outcome native =
            command_finish(command_start(WORDS(programs[i]), become_ordinary_user));
        struct outcome outcome =
            run_tool_prepared("", "icount", WORDS(programs[i]), become_ordinary_user);
        assert_exact(&outcome);
        assert_same_behaviour(&outcome, &native);
    }
}

static void check_named(const char *options, const char *script, const char *cause,
                        bool goes_direct)
{
    const char *const *words = WORDS("sh", "-c", script);
    struct outcome native = run(words);
    if (native.status != 0) /* the host forbids it */
        return;
    struct outcome outcome = run_icount(options, words);
    if (goes_direct) {
        assert_exact(&outcome);
        assert_says(&outcome, cause);
        assert_same_behaviour(&outcome, &native);
        outcome = run_record(options, words);
    }
    assert_not_whole(&outcome, cause);
    assert_int_equal(number_in(outcome.stats, "program_status"), 0);
    assert_string_equal(outcome.output, native.output);
}

static void test_calls_that_succeed_end_the_slices(void **state)
{
    (void)state;
    check_named("", "unshare -U id -u", "changes its namespaces", true);
    check_named("", "unshare -Upf sh -c 'echo $$'", "changes its namespaces", true);
    check_named("", "setpriv --reuid 65533 nproc", "becomes another user", true);
}

/* superdbi is the program's parent. */
static void test_program_asks_superdbi_to_trace_it(void **state)
{
    (void)state;
    check_exact("", WORDS("perl", "-e",
                          "$n = shift; exit !(syscall($n + 0, 0) == 0 && syscall($n + 0, 0) < 0)",
                          NUMBER(SYS_ptrace)));
}

static void test_real_tracers(void **state)
{
    (void)state;
    const char *const modes[] = {"", "-only sh"};
    for (size_t i = 0; i < LENGTH(modes); i++) {
        check_named(modes[i], "strace -e trace=exit_group true 2>&1", "is to be traced by process",
                    false);
        check_named(modes[i],
                    "gdb -nx -batch -ex run --args false 2>&1 | grep -o 'exited with code 01'",
                    "asks its parent to trace it", false);
    }
}

static void test_file_system_served_by_a_thread(void **state)
{
    (void)state;
    const char *program = PROGRAM("special/serves_files");
    if (run(WORDS(program)).status != 0)
        skip();
    check_exact("", WORDS(program));
    struct outcome outcome = run_icount("", WORDS(program, "opens"));
    assert_not_whole(&outcome, "serves files through FUSE");
    assert_int_equal(number_in(outcome.stats, "program_status"), 0);
}

static void test_vfork_of_a_child_that_is_not_followed(void **state)
{
    (void)state;
    check_exact("-nofollow", WORDS(PROGRAM("varying/vfork_waits_for_thread"), "spawns only"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ignored_signals_disturb_no_call),
        cmocka_unit_test(test_ignored_signals_disturb_no_program_that_is_left_out),
        cmocka_unit_test(test_settings_hold_in_programs_that_are_left_out),
        cmocka_unit_test(test_own_personality_leaves_addresses_fixed),
        cmocka_unit_test(test_ordinary_user_under_root),
        cmocka_unit_test(test_calls_that_succeed_end_the_slices),
        cmocka_unit_test(test_program_asks_superdbi_to_trace_it),
        cmocka_unit_test(test_real_tracers),
        cmocka_unit_test(test_file_system_served_by_a_thread),
        cmocka_unit_test(test_vfork_of_a_child_that_is_not_followed),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
