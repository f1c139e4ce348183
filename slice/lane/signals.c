/* The signals of a process that has adopted a lane: the program's faults, the tracer's word that
 * its time is up, and the tool's crashes and endless loops. */
#include "slice/lane/lane.h"
#include "slice/plan/program/images.h"
#include "slice/plan/program/runtime.h"
#include "slice/replay/base/variants.h"
#include "slice/replay/replay.h"
#include "tools/sdk/loader/crash_text.h"

#include <asm/prctl.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define SIGNAL_STACK_BYTES (2 * MIB)
#define SAMPLE_US 10000

static uint64_t lane_fs_base;
static sigset_t faults;
static _Alignas(64) uint8_t signal_stack[SIGNAL_STACK_BYTES];

static struct {
    uint64_t progress, seconds_without;
    uint64_t code_ns; /* of a trial */
} watch;

static struct {
    enum outcome outcome;
    char text[EXPLANATION_BYTES];
} crash;

static void append_program_place(guest_addr pc)
{
    if (pc == 0) {
        crash_append(crash.text, sizeof crash.text, ", as the slice began");
        return;
    }
    crash_append(crash.text, sizeof crash.text, ", with the program at pc %#" PRIx64, pc);
    sdbi_function *function = images_are_known() ? sdbi_function_at(pc) : NULL;
    if (function != NULL)
        crash_append(crash.text, sizeof crash.text, " (%.200s)", sdbi_function_name(function));
}

/* Looking up names may crash again. The handler then sends the text as far as it has come. */
static _Noreturn void explain_and_fail(enum outcome outcome, ucontext_t *interrupted)
{
    crash.outcome = outcome;
    sigprocmask(SIG_UNBLOCK, &faults, NULL);
    struct jit_whereabouts place = {0};
    if (runtime.has_program) {
        place = jit_locate(variants_jit(), interrupted);
        append_program_place(place.pc);
    }
    if (place.original != 0) /* the stack is as it would be there, so it can be unwound */
        interrupted->uc_mcontext.gregs[REG_RIP] = (greg_t)place.original;
    crash_append_backtrace(crash.text, sizeof crash.text, interrupted, place.routine);
    lane_fail(outcome, crash.text);
}

static void look_for_progress(ucontext_t *interrupted)
{
    uint64_t progress = jit_progress(variants_jit());
    watch.seconds_without = progress == watch.progress ? watch.seconds_without + 1 : 0;
    watch.progress = progress;
    if (watch.seconds_without < lane.job->patience_s)
        return;
    crash_append(crash.text, sizeof crash.text,
                 "the tool did not return for %" PRIu64 " s of CPU time (-patience allows more)",
                 lane.job->patience_s);
    explain_and_fail(OUTCOME_STUCK, interrupted);
}

/* A trial is charged only for translated code: the master's time is no bound on translating. */
static void sample_trial(ucontext_t *interrupted)
{
    watch.code_ns += jit_runs_translated_code(variants_jit()) ? SAMPLE_US * 1000 : 0;
    if (watch.code_ns > lane.job->code_limit_ns)
        jit_interrupt(variants_jit(), interrupted, 0);
}

/* A thread that sleeps in a page fault may be waiting for another. It can make way only in the
 * program's own code; the tracer says when it has waited too long elsewhere. */
static void yield(const siginfo_t *info, ucontext_t *interrupted)
{
    if (info->si_code != SI_KERNEL) {
        jit_hurry_to_halt(variants_jit(), interrupted);
    } else if (!jit_catch_wait(variants_jit(), interrupted) && info->si_errno == EDEADLK) {
        crash_append(crash.text, sizeof crash.text,
                     "the tool or the JIT reads a page that awaits the program's own handler of "
                     "userfaultfd");
        explain_and_fail(OUTCOME_CRASHED, interrupted);
    }
}

/* The tool's handler may crash too. */
static bool offer_to_tool(const siginfo_t *info, ucontext_t *interrupted)
{
    sigprocmask(SIG_UNBLOCK, &faults, NULL);
    return jit_offer_fault(runtime.has_program ? variants_jit() : NULL, info, interrupted);
}

static __attribute__((noinline)) void handle(const siginfo_t *info, ucontext_t *interrupted)
{
    bool was_sent = info->si_code <= 0;
    if (info->si_signo == SIGXCPU) {
        if (info->si_code == SI_QUEUE)
            jit_interrupt(variants_jit(), interrupted, (uint64_t)info->si_ptr);
    } else if (info->si_signo == SIGNAL_TO_YIELD) {
        yield(info, interrupted);
    } else if (info->si_signo == SIGVTALRM) {
        if (!was_sent)
            sample_trial(interrupted);
    } else if (info->si_signo == SIGPROF) {
        if (!was_sent)
            look_for_progress(interrupted);
    } else if (was_sent ? info->si_pid != getpid() /* sent to the program's process group */
                        : jit_catch_fault(variants_jit(), info, interrupted)) {
        return;
    } else if (crash.text[0] != '\0') {
        lane_fail(crash.outcome, crash.text);
    } else if (!offer_to_tool(info, interrupted)) {
        crash_append_cause(crash.text, sizeof crash.text, info);
        explain_and_fail(OUTCOME_CRASHED, interrupted);
    }
}

/* fs and the flag for alignment checks may be the program's here. */
static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    __builtin_ia32_writeeflags_u64(0);
    uint64_t fs_base;
    syscall(SYS_arch_prctl, ARCH_GET_FS, &fs_base);
    syscall(SYS_arch_prctl, ARCH_SET_FS, lane_fs_base);
    handle(info, context);
    syscall(SYS_arch_prctl, ARCH_SET_FS, fs_base);
}

/* The tracer has set fs and the flags. */
static void on_tracers_signal(int signal, siginfo_t *info, void *context)
{
    if (signal == SIGNAL_OF_TICK)
        proxy_writes_request_flush();
    handle(info, context);
    for (;;)
        syscall(SYSCALL_LEAVE_HANDLER, context);
}

/* The C library's own way back is never taken, but with it a backtrace leads past the frame. */
void signals_offer_handler(struct mailbox *mailbox)
{
    struct sigaction action = {.sa_handler = SIG_DFL};
    sigaction(SIGNAL_TO_YIELD, &action, NULL);
    sigaction(SIGNAL_TO_YIELD, NULL, &action);
    watch.seconds_without = 0;
    mailbox->signal_handler = (uint64_t)on_tracers_signal;
    mailbox->signal_return = (uint64_t)action.sa_restorer;
    mailbox->signal_stack =
        (struct range){(uint64_t)signal_stack, (uint64_t)signal_stack + sizeof signal_stack};
}

void signals_catch(void)
{
    lane_fs_base = (uint64_t)__builtin_thread_pointer();
    watch.seconds_without = watch.code_ns = 0;
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    const int caught[] = {SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,   SIGTRAP,
                          SIGABRT, SIGXCPU, SIGPROF, SIGVTALRM};
    sigset_t unblocked;
    sigemptyset(&unblocked);
    for (size_t i = 0; i < COUNT_OF(caught); i++) {
        sigaction(caught[i], &action, NULL);
        sigaddset(&unblocked, caught[i]);
    }
    sigprocmask(SIG_UNBLOCK, &unblocked, NULL);
    faults = unblocked;
    sigdelset(&faults, SIGXCPU);
    sigdelset(&faults, SIGPROF);
    sigdelset(&faults, SIGVTALRM);
    if (lane.job->code_limit_ns != 0)
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, SAMPLE_US}, {0, SAMPLE_US}}, NULL);
    if (lane.job->kind == JOB_SLICE)
        setitimer(ITIMER_PROF, &(struct itimerval){{1, 0}, {1, 0}}, NULL);
}
