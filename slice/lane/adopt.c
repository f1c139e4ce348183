/* The life of a process that has adopted a lane: one job, and one message at its end. */
#include "slice/lane/lane.h"

#include "merge/contract/channel.h"
#include "slice/lane/link.h"
#include "slice/lane/window.h"
#include "slice/slice.h"
#include "tools/sdk/report.h"
#include "tools/sdk/tool.h"

#include <asm/prctl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SIGNAL_STACK_BYTES (256 * KIB)

static _Noreturn void finish(struct lane_message *message, int result_fd)
{
    if (message->outcome != OUTCOME_CRASHED)
        fflush(NULL);
    message->counters = lane.counters;
    link_finish_job(message, result_fd);
}

void slice_fail(enum outcome outcome, const char *format, ...)
{
    struct lane_message message = {.outcome = outcome};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.explanation, sizeof message.explanation, format, arguments);
    va_end(arguments);
    if (outcome != OUTCOME_CRASHED)
        jit_end(lane.jit);
    finish(&message, -1);
}

/* fs may be the program's here, with no canary behind it. */
__attribute__((no_stack_protector)) static void on_signal(int signal, siginfo_t *info,
                                                          void *context)
{
    if (signal == SIGXCPU) {
        jit_interrupt(lane.jit, context);
        return;
    }
    bool sent = info->si_code <= 0;
    if (sent && signal != SIGABRT)
        return; /* to the program's process group, and so not for us */
    if (!sent && jit_catch_fault(lane.jit, info, context))
        return;
    if (sent && info->si_pid != getpid())
        return;
    const ucontext_t *interrupted = context;
    slice_fail(OUTCOME_CRASHED,
               "the tool or the engine got SIG%s at %#llx (address %p), near the program's pc "
               "%#" PRIx64,
               sigabbrev_np(signal), interrupted->uc_mcontext.gregs[REG_RIP],
               sent ? NULL : info->si_addr, jit_registers(lane.jit)->pc);
}

static void catch_signals(void)
{
    static _Alignas(64) uint8_t signal_stack[SIGNAL_STACK_BYTES];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    const int caught[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGXCPU};
    sigset_t unblocked;
    sigemptyset(&unblocked);
    for (size_t i = 0; i < COUNT_OF(caught); i++) {
        sigaction(caught[i], &action, NULL);
        sigaddset(&unblocked, caught[i]);
    }
    sigprocmask(SIG_UNBLOCK, &unblocked, NULL);
}

/* Undoes what the process has inherited from the program. */
static void make_process_ours(void)
{
    __asm__ volatile("fninit; ldmxcsr %0" : : "m"((uint32_t){0x1f80}));
    prctl(PR_SET_TSC, PR_TSC_ENABLE);
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
    prctl(PR_SET_NAME, "superdbi-slice");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != lane.master)
        _exit(EXIT_FAILURE);
    mprotect((void *)WINDOW_STACK_GUARD, MIB, PROT_NONE);
    catch_signals();
}

static int run_slice(const struct job *job, int journal_fd)
{
    if (!job->serial)
        memset(lane.state, 0, lane.tool->state_size);
    slice_run(lane.jit, job, journal_fd, &lane.counters);
    jit_end(lane.jit);
    return job->serial ? -1 : channel_make_file(lane.state, lane.tool->state_size);
}

static int run_report(void)
{
    void *total = lane.state;
    if (lane.tool->reduce != NULL) {
        total = calloc(1, tool_total_size(lane.tool) + 1);
        if (total == NULL)
            abort();
        lane.tool->reduce(total, lane.state);
    }
    char *text = json_dumps(report_collect(lane.tool, total), 0);
    return text != NULL ? channel_make_file(text, strlen(text)) : -1;
}

void lane_adopt(void)
{
    make_process_ours();
    lane.counters = (struct slice_counters){0};
    link_connect();
    struct job job;
    int journal_fd = link_receive_job(&job);
    int result_fd = job.kind == JOB_REPORT ? run_report() : run_slice(&job, journal_fd);
    if (result_fd < 0 && (job.kind == JOB_REPORT || !job.serial))
        slice_fail(OUTCOME_CRASHED, "its result cannot be stored: %s", strerror(-result_fd));
    finish(&(struct lane_message){.outcome = OUTCOME_VERIFIED}, result_fd);
}
