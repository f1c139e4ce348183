/* Checks icount on short static programs against a count made by single-stepping, which shares
 * no code with superdbi. */
#include "tests/support/command.h"

#include <sched.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SYSCALL_OPCODE = 0x050f,
    STEP_LIMIT = 5000000,
};

static void ask_to_be_traced(void)
{
    personality(ADDR_NO_RANDOMIZE);
    ptrace(PTRACE_TRACEME, 0, NULL, NULL);
}

/* A step that leaves the pc where it was is one more iteration of a `rep`. */
static int64_t count_by_stepping(const char *program)
{
    struct command command = command_start(WORDS(program), ask_to_be_traced);
    int64_t count = 0;
    uint64_t last_pc = 0;
    siginfo_t info;
    for (int steps = 0; steps < STEP_LIMIT; steps++) {
        assert_int_equal(waitid(P_PID, (id_t)command.pid, &info, WEXITED | WSTOPPED | WNOWAIT), 0);
        if (info.si_code != CLD_TRAPPED)
            break;
        struct user_regs_struct regs;
        assert_int_equal(ptrace(PTRACE_GETREGS, command.pid, NULL, &regs), 0);
        count += regs.rip != last_pc;
        last_pc = regs.rip;
        long code = ptrace(PTRACE_PEEKTEXT, command.pid, regs.rip, NULL);
        if ((code & 0xffff) == SYSCALL_OPCODE && regs.rax == SYS_rseq) {
            regs.rax = (uint64_t)-1; /* ENOSYS, as under superdbi */
            ptrace(PTRACE_SETREGS, command.pid, NULL, &regs);
        }
        ptrace(PTRACE_SINGLESTEP, command.pid, NULL, NULL);
    }
    struct outcome outcome = command_finish(command);
    assert_exit_status(&outcome, 3);
    return count;
}

static void test_against_stepper(void **state)
{
    int64_t expected = count_by_stepping(*state);
    assert_true(expected > 10000);
    const char *const settings[] = {"-cpu native", "-cpu native -sp 0", "-cpu native -direct",
                                    "-cpu native -spsysrecs 0 -careful"};
    for (size_t i = 0; i < LENGTH(settings); i++) {
        struct outcome outcome = run_icount(settings[i], WORDS(*state));
        assert_exit_status(&outcome, 3);
        assert_exact(&outcome);
        assert_int_equal(number_in(outcome.report, "instructions"), expected);
    }
}

#define STEPPED(name)                                                            \
    {                                                                            \
        name, test_against_stepper, NULL, NULL, PROGRAM("stepped/sorting-" name) \
    }

int main(int argc, char **argv)
{
    /* Steps are quicker on one core, and cpuid then gives both counts the same answers. */
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    const struct CMUnitTest tests[] = {STEPPED("static"), STEPPED("static-pie"),
                                       STEPPED("musl-static"), STEPPED("musl")};
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
