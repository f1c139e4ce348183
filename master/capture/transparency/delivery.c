#include "master/capture/transparency/delivery.h"

#include "master/capture/transparency/signal_state.h"
#include "master/os/host.h"
#include "tools/base/log.h"

#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/wait.h>

enum {
    EXTENDED_SIZE_OFFSET = 468,
};

/* At a handler's first instruction, the frame runs from rsp to the end of the saved vector state,
 * whose size the kernel notes in the bytes that FXSAVE leaves to software. */
struct range delivery_find_frame(const struct tracee *t)
{
    guest_addr vectors = tracee_read_number(
        t, t->regs.rdx + offsetof(ucontext_t, uc_mcontext.fpregs), sizeof vectors);
    uint64_t size = tracee_read_number(t, vectors + EXTENDED_SIZE_OFFSET, sizeof(uint32_t));
    return (struct range){t->regs.rsp, vectors + size};
}

/* A step with a signal stops at the handler's first instruction. Returns 0 there, the signal
 * that the kernel raised if it could not build the frame, or -errno. */
static int step_into_handler(struct thread *t, int signal)
{
    struct tracee *tracee = &t->tracee;
    int status, err;
    tracee_resume(tracee, PTRACE_SINGLESTEP, signal);
    while ((err = tracee_wait(tracee, &status)) == 0 && stop_event(status) != 0)
        tracee_resume(tracee, PTRACE_SINGLESTEP, 0);
    if (err || (err = tracee_fetch_registers(tracee)) != 0)
        return err;
    if (WSTOPSIG(status) != SIGTRAP)
        return WSTOPSIG(status);
    signal_state_enter_handler(t, signal);
    return 0;
}

/* The thread that the kernel would try first, for a signal that was sent to the whole process. NULL
 * for a signal that is for one thread, or for whichever is running. */
static struct thread *find_addressee(const struct process *p, const siginfo_t *info)
{
    const uint64_t for_running =
        FAULT_SIGNALS | SIGNAL_BIT(SIGPROF) | SIGNAL_BIT(SIGVTALRM) | SIGNAL_BIT(SIGXCPU);
    const uint64_t for_caller = SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ);
    const uint64_t bit = SIGNAL_BIT(info->si_signo);
    if (info->si_signo == SIGCHLD && info->si_code > 0)
        return tree_find_thread(p->tree, p->last_forker);
    bool is_for_process = (info->si_code == SI_KERNEL && !(bit & for_running)) ||
                          (info->si_code == SI_USER && !(bit & (for_caller | FAULT_SIGNALS))) ||
                          (info->si_code == SI_QUEUE && info->si_pid != p->pid);
    return is_for_process ? tree_find_thread(p->tree, p->pid) : NULL;
}

/* The kernel passes over a thread that waits for its turn, and the turn's holder may take a signal
 * for which another thread was woken. But programs count on the signal ending the first thread's
 * call, so it is sent on to that thread. Returns false if it is to be delivered here. */
bool delivery_send_on(const struct thread *t, const siginfo_t *info)
{
    struct thread *to = t->process->thread_count > 1 ? find_addressee(t->process, info) : NULL;
    if (to == NULL || to == t || to->process != t->process || to->parked != PARKED_NOT ||
        (to->call_state != CALL_NONE && to->call.number == SYS_rt_sigtimedwait))
        return false;
    struct dispositions dispositions = read_dispositions(to->tracee.pid);
    if (!(dispositions.caught & ~dispositions.blocked & SIGNAL_BIT(info->si_signo)) ||
        (dispositions.pending & ~dispositions.blocked) != 0)
        return false;
    if (signal_needs_carrier(info->si_signo))
        return signal_state_carry(to, info);
    to->signals.sent_on = *info;
    return tgkill(to->tracee.tgid, to->tracee.pid, info->si_signo) == 0;
}

static const siginfo_t *restore_sender(struct thread *t, const siginfo_t *info)
{
    struct signal_state *state = &t->signals;
    if (info->si_code != SI_TKILL ||
        (info->si_pid != getpid() && info->si_pid != 0)) /* as it is in a PID namespace */
        return info;
    if (state->carried.si_signo != 0 && info->si_signo == state->carrier) {
        state->sent_on = state->carried;
        state->carried.si_signo = 0;
    } else if (info->si_signo != state->sent_on.si_signo) {
        return info;
    }
    ptrace(PTRACE_SETSIGINFO, t->tracee.pid, NULL, &state->sent_on);
    return &state->sent_on;
}

int delivery_enter_handler(struct thread *t, int signal)
{
    LOG(LOG_SIGNALS, "%d: signal %d is delivered at %#llx", t->tracee.pid, signal,
        t->tracee.regs.rip);
    vdso_note_frame(&t->process->vdso, t->tracee.regs.rip, 1);
    while (signal > 0 && (read_dispositions(t->tracee.pid).caught & SIGNAL_BIT(signal)))
        signal = step_into_handler(t, signal);
    return signal;
}

const siginfo_t *delivery_note_sender(struct thread *t, const siginfo_t *info)
{
    struct tree *tree = t->process->tree;
    info = restore_sender(t, info);
    if (t->process->pid == tree->root && info->si_code == SI_USER)
        tree->root_signal = (__typeof__(tree->root_signal)){info->si_signo, info->si_pid, now_ns()};
    return info;
}
