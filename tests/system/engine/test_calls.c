/* System calls end, fail and answer as they do natively. Each program checks that by itself. */
#include "tests/support/command.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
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

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ignored_signals_disturb_no_call),
        cmocka_unit_test(test_ignored_signals_disturb_no_program_that_is_left_out),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, enter_scratch_directory, leave_scratch_directory) != 0;
}
