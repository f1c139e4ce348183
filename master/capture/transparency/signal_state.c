#include "master/capture/transparency/signal_state.h"

#include "master/os/host.h"

#include <sys/syscall.h>

#define IGNORED_BY_DEFAULT \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCONT))

struct dispositions read_dispositions(pid_t pid)
{
    g_autofree char *text = read_status(pid);
    uint64_t caught = number_after(text, "\nSigCgt:", 16, 0);
    return (struct dispositions){
        .pending = number_after(text, "\nSigPnd:", 16, 0) | number_after(text, "\nShdPnd:", 16, 0),
        .blocked = number_after(text, "\nSigBlk:", 16, 0),
        .caught = caught,
        .ignored = number_after(text, "\nSigIgn:", 16, 0) | (IGNORED_BY_DEFAULT & ~caught),
    };
}

static uint64_t mask_in_force(const struct signal_state *state)
{
    return state->program_mask | state->held_mask;
}

/* The thread's own queue, or with PTRACE_PEEKSIGINFO_SHARED its process's. */
static uint64_t peek_queue(const struct tracee *t, uint32_t flags)
{
    siginfo_t queue[32];
    struct __ptrace_peeksiginfo_args first = {.flags = flags, .nr = COUNT_OF(queue)};
    long count = ptrace(PTRACE_PEEKSIGINFO, t->pid, &first, queue);
    uint64_t queued = count == COUNT_OF(queue) ? read_dispositions(t->pid).pending : 0;
    for (long i = 0; i < count; i++)
        queued |= SIGNAL_BIT(queue[i].si_signo);
    return queued;
}

static uint64_t peek_queues(const struct tracee *t)
{
    return peek_queue(t, 0) | peek_queue(t, PTRACE_PEEKSIGINFO_SHARED);
}

/* SIGCONT wakes all traced threads, even if they block it. */
bool signal_state_are_queued(const struct thread *t)
{
    uint64_t queued = peek_queues(&t->tracee);
    return queued != 0 && (queued & (~tracee_signal_mask(&t->tracee) | SIGNAL_BIT(SIGCONT))) != 0;
}

/* The kernel goes by the mask of the thread that the signal was sent to, which may have been any.
 * In a process that is not analysed, we know only this thread's mask. */
bool signal_state_is_dropped_natively(const struct thread *t, int signal)
{
    const struct process *p = t->process;
    if (!process_has_tool(p) &&
        (t->tracee.pid != p->pid || (tracee_signal_mask(&t->tracee) & SIGNAL_BIT(signal))))
        return false;
    EACH_NODE (other, process_has_tool(p) ? p->threads : NULL) {
        if (other->signals.program_mask & SIGNAL_BIT(signal))
            return false;
    }
    return read_dispositions(t->tracee.pid).ignored & SIGNAL_BIT(signal);
}

bool signal_state_note_arrival(struct thread *t, int signal)
{
    struct dispositions dispositions = read_dispositions(t->tracee.pid);
    bool stops = STOP_SIGNALS & SIGNAL_BIT(signal) & ~(dispositions.caught | dispositions.ignored);
    t->process->wakings++;
    t->process->job_stops += stops;
    return stops || (dispositions.ignored & SIGNAL_BIT(signal));
}

void signal_state_set_stop_point(struct thread *t, enum stop_point stop_point)
{
    t->signals.stop_point = stop_point;
    t->signals.stop_registers = tracee_convert_registers(&t->tracee.regs);
}

void signal_state_note_stop_point(struct thread *t, enum stop_point stop_point)
{
    uint64_t pending = peek_queues(&t->tracee);
    signal_state_set_stop_point(t, pending & ~mask_in_force(&t->signals) ? stop_point
                                                                         : STOPPED_ANYWHERE);
}

/* The thread may have moved after all, if another has taken the signal that was to stop it. */
enum stop_point signal_state_stop_point(const struct thread *t)
{
    struct registers now = tracee_convert_registers(&t->tracee.regs);
    now.flags = t->signals.stop_registers.flags;
    return memcmp(&now, &t->signals.stop_registers, sizeof now) == 0 ? t->signals.stop_point
                                                                     : STOPPED_ANYWHERE;
}

void signal_state_hold(struct thread *t, uint64_t held)
{
    t->signals.held_mask = held;
    tracee_set_signal_mask(&t->tracee, mask_in_force(&t->signals));
}

void signal_state_stop_holding(struct thread *t)
{
    if (t->signals.held_mask != 0)
        signal_state_hold(t, 0);
}

bool signal_state_carry(struct thread *t, const siginfo_t *info)
{
    struct signal_state *state = &t->signals;
    const int carrier = state->program_mask & SIGNAL_BIT(SIGWINCH) ? SIGURG : SIGWINCH;
    if ((state->program_mask & SIGNAL_BIT(carrier)) ||
        (state->carried.si_signo != 0 && state->carried.si_signo != info->si_signo))
        return false;
    state->carried = *info;
    state->carrier = carrier;
    return tgkill(t->tracee.tgid, t->tracee.pid, carrier) == 0;
}

int signal_state_put_back(struct thread *t, const siginfo_t *info)
{
    if (!signal_needs_carrier(info->si_signo) || !signal_state_carry(t, info))
        return info->si_signo;
    signal_state_hold(t, t->signals.held_mask | SIGNAL_BIT(t->signals.carrier));
    return 0;
}

void signal_state_give_up_carrier(struct thread *t)
{
    struct signal_state *state = &t->signals;
    if (state->carried.si_signo == 0)
        return;
    state->sent_on = state->carried;
    state->carried.si_signo = 0;
    tgkill(t->tracee.tgid, t->tracee.pid, state->sent_on.si_signo);
}

void signal_state_hold_until_call(struct thread *t)
{
    signal_state_hold(t, ~FAULT_SIGNALS);
    t->signals.hold_until_ns = UINT64_MAX;
}

void signal_state_hold_ignored(struct thread *t)
{
    t->signals.program_mask = tracee_signal_mask(&t->tracee); /* not kept in a watched process */
    const uint64_t carrier = t->signals.carried.si_signo != 0 ? SIGNAL_BIT(t->signals.carrier) : 0;
    signal_state_hold(t, read_dispositions(t->tracee.pid).ignored & ~(FAULT_SIGNALS | carrier));
    t->signals.hold_until_ns = UINT64_MAX;
    t->process->may_hold_ignored = true;
}

void signal_state_note_new_action(const struct thread *caller)
{
    const struct process *p = caller->process;
    const int signal = (int)caller->call.args[0];
    if (caller->call.number != SYS_rt_sigaction || caller->call.result != 0 || !p->may_hold_ignored)
        return;
    EACH_NODE (t, p->threads) {
        if (t->call_state == CALL_ENTERED && !t->is_ready &&
            (t->signals.held_mask & SIGNAL_BIT(signal)))
            thread_wake(t);
    }
}

static const int trap_signals[TRAP_SIGNALS] = {SIGSEGV, SIGTRAP, SIGILL, SIGBUS, SIGSYS};

struct kernel_sigaction *signal_state_action(struct process *p, int signal)
{
    for (size_t i = 0; i < TRAP_SIGNALS; i++) {
        if (trap_signals[i] == signal)
            return &p->trap_actions[i];
    }
    return NULL;
}

/* Sets the action, or else reads it. */
static int pass_action(struct tracee *t, int signal, struct kernel_sigaction *action, bool sets)
{
    int err = tracee_begin_injection(t, 0);
    if (err)
        return err;
    const uint64_t args[6] = {(uint64_t)signal, 0, 0, sizeof action->mask};
    long result = tracee_call_with(t, SYS_rt_sigaction, args, sets ? 1 : 2, action, sizeof *action);
    err = tracee_end_injection(t);
    return result < 0 ? (int)result : err;
}

void signal_state_repair(struct thread *t, int signal)
{
    struct kernel_sigaction *action = signal_state_action(t->process, signal);
    if (!(mask_in_force(&t->signals) & SIGNAL_BIT(signal)) && action->handler != (uint64_t)SIG_IGN)
        return;
    tracee_set_signal_mask(&t->tracee, mask_in_force(&t->signals));
    if (action->handler != (uint64_t)SIG_DFL && pass_action(&t->tracee, signal, action, true) != 0)
        stats_add_note(t->process->tree->stats, "the program's action for SIG%s was lost",
                       sigabbrev_np(signal));
}

void signal_state_begin_call(struct thread *t)
{
    struct signal_state *state = &t->signals;
    /* Any pending signal restarts a clone, so under a fast timer it might never be made. */
    if (t->rule.handling == HANDLE_CLONE)
        signal_state_hold(t, ~FAULT_SIGNALS);
    const struct kernel_sigaction *action = signal_state_action(t->process, (int)t->call.args[0]);
    if (t->call.number == SYS_rt_sigaction && action != NULL &&
        tracee_read(&t->tracee, t->call.args[1], &state->new_action, sizeof state->new_action) != 0)
        state->new_action = *action;
}

void signal_state_finish_call(struct thread *t)
{
    struct signal_state *state = &t->signals;
    long number = t->call.number;
    signal_state_stop_holding(t);
    if (number == SYS_rt_sigreturn)
        vdso_note_frame(&t->process->vdso, t->tracee.regs.rip, -1);
    if (number == SYS_rt_sigprocmask || number == SYS_rt_sigreturn || t->process->interval == NULL)
        state->program_mask = tracee_signal_mask(&t->tracee);
    if (state->carried.si_signo != 0 && (state->program_mask & SIGNAL_BIT(state->carrier)) &&
        !(state->program_mask & SIGNAL_BIT(state->carried.si_signo)))
        signal_state_give_up_carrier(t);
    struct kernel_sigaction *action = signal_state_action(t->process, (int)t->call.args[0]);
    if (number == SYS_rt_sigaction && action != NULL && t->call.result == 0)
        *action = state->new_action;
    signal_state_note_new_action(t);
}

void signal_state_enter_handler(struct thread *t, int signal)
{
    struct kernel_sigaction *action = signal_state_action(t->process, signal);
    if (action != NULL && (action->flags & SA_RESETHAND))
        action->handler = (uint64_t)SIG_DFL;
    t->signals.program_mask = tracee_signal_mask(&t->tracee);
}

void signal_state_start_image(struct thread *t)
{
    uint64_t ignored = read_dispositions(t->tracee.pid).ignored;
    for (size_t i = 0; i < TRAP_SIGNALS; i++)
        t->process->trap_actions[i] =
            (struct kernel_sigaction){.handler = (ignored & SIGNAL_BIT(trap_signals[i])) != 0};
    t->signals = (struct signal_state){.program_mask = tracee_signal_mask(&t->tracee)};
}

int signal_state_read_actions(struct thread *t)
{
    int err = 0;
    for (size_t i = 0; i < TRAP_SIGNALS && err == 0; i++)
        err = pass_action(&t->tracee, trap_signals[i], &t->process->trap_actions[i], false);
    return err;
}
