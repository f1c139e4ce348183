#include "master/follow/signals.h"

#include "master/follow/boundaries.h"
#include "master/follow/settings.h"
#include "master/follow/syscalls.h"
#include "master/follow/thread.h"
#include "master/follow/waits/restarts.h"
#include "master/host.h"
#include "master/tree/tree.h"

#include <errno.h>
#include <glib.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <unistd.h>
#include <utlist.h>

#define BIT(signal) ((uint64_t)1 << ((signal)-1))
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | BIT(SIGTRAP))
#define IGNORED_BY_DEFAULT (BIT(SIGCHLD) | BIT(SIGURG) | BIT(SIGWINCH) | BIT(SIGCONT))
#define STOPS (BIT(SIGSTOP) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU))

enum {
    /* The program runs this many times as long as a snapshot takes between two held signals. */
    HOLD_FACTOR = 4,
};

struct dispositions {
    uint64_t pending, blocked, caught;
    uint64_t ignored; /* by SIG_IGN or by default */
};

static struct dispositions read_dispositions(pid_t pid)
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

static bool are_pending(const struct thread *t)
{
    return (read_dispositions(t->tracee.pid).pending & ~mask_in_force(&t->signals)) != 0;
}

/* The thread's own queue, or with PTRACE_PEEKSIGINFO_SHARED its process's. */
static uint64_t peek_queue(const struct tracee *t, uint32_t flags)
{
    siginfo_t queue[32];
    struct __ptrace_peeksiginfo_args first = {.flags = flags, .nr = COUNT_OF(queue)};
    long count = ptrace(PTRACE_PEEKSIGINFO, t->pid, &first, queue);
    uint64_t queued = count == COUNT_OF(queue) ? read_dispositions(t->pid).pending : 0;
    for (long i = 0; i < count; i++)
        queued |= BIT(queue[i].si_signo);
    return queued;
}

/* SIGCONT wakes all traced threads, even if they block it. */
bool signals_are_queued(const struct thread *t)
{
    uint64_t queued = peek_queue(&t->tracee, 0) | peek_queue(&t->tracee, PTRACE_PEEKSIGINFO_SHARED);
    return queued != 0 && (queued & (~tracee_signal_mask(&t->tracee) | BIT(SIGCONT))) != 0;
}

/* The kernel goes by the mask of the thread that it was sent to, which may have been any. In a
 * process that is not analysed, we know only this thread's. */
bool signals_is_dropped_natively(const struct thread *t, int signal)
{
    const struct process *p = t->process;
    if (p->mode != MODE_ANALYSED &&
        (t->tracee.pid != p->pid || (tracee_signal_mask(&t->tracee) & BIT(signal))))
        return false;
    const struct thread *other;
    DL_FOREACH (p->mode == MODE_ANALYSED ? p->threads : NULL, other) {
        if (other->signals.program_mask & BIT(signal))
            return false;
    }
    return read_dispositions(t->tracee.pid).ignored & BIT(signal);
}

bool signals_note_arrival(struct thread *t, int signal)
{
    struct dispositions dispositions = read_dispositions(t->tracee.pid);
    bool stops = STOPS & BIT(signal) & ~(dispositions.caught | dispositions.ignored);
    t->process->wakings++;
    t->process->job_stops += stops;
    return stops || (dispositions.ignored & BIT(signal));
}

void signals_set_standing(struct thread *t, enum standing standing)
{
    t->signals.standing = standing;
    t->signals.standing_at = tracee_convert_registers(&t->tracee.regs);
}

void signals_note_standing(struct thread *t, enum standing standing)
{
    signals_set_standing(t, are_pending(t) ? standing : STANDING_ANYWHERE);
}

/* Another thread may have taken the signal that was to keep this one from moving. */
enum standing signals_standing(const struct thread *t)
{
    struct registers now = tracee_convert_registers(&t->tracee.regs);
    now.flags = t->signals.standing_at.flags;
    return memcmp(&now, &t->signals.standing_at, sizeof now) == 0 ? t->signals.standing
                                                                  : STANDING_ANYWHERE;
}

void signals_stop_holding(struct thread *t)
{
    if (t->signals.held_mask == 0)
        return;
    tracee_set_signal_mask(&t->tracee, t->signals.program_mask);
    t->signals.held_mask = 0;
}

void signals_hold_until_call(struct thread *t)
{
    t->signals.held_mask = ~FAULTS;
    t->signals.hold_until_ns = UINT64_MAX;
    tracee_set_signal_mask(&t->tracee, mask_in_force(&t->signals));
}

void signals_hold_ignored(struct thread *t)
{
    t->signals.program_mask = tracee_signal_mask(&t->tracee); /* not kept in a watched process */
    t->signals.held_mask = read_dispositions(t->tracee.pid).ignored & ~FAULTS;
    t->signals.hold_until_ns = UINT64_MAX;
    tracee_set_signal_mask(&t->tracee, mask_in_force(&t->signals));
    t->process->may_hold_ignored = true;
}

void signals_note_new_action(struct process *p, int signal)
{
    struct thread *t;
    DL_FOREACH (p->may_hold_ignored ? p->threads : NULL, t) {
        if (t->call_state == CALL_ENTERED && !t->is_ready && (t->signals.held_mask & BIT(signal)))
            restarts_interrupt(t);
    }
}

static void hold(struct thread *t, int signal)
{
    struct signal_state *state = &t->signals;
    if (state->held_mask == 0)
        state->hold_until_ns =
            ledger_slice(t->process->tree->ledger, t->process->interval->entry)->master_start_ns +
            HOLD_FACTOR * t->process->last_snapshot_ns;
    state->held_mask |= ~FAULTS | BIT(signal);
    tracee_set_signal_mask(&t->tracee, mask_in_force(state));
    thread_resume(t, signal); /* blocked now, it is queued again */
}

static struct kernel_sigaction *tracked_action(struct process *p, int signal)
{
    if (signal == SIGSEGV)
        return &p->segv_action;
    return signal == SIGTRAP ? &p->trap_action : NULL;
}

/* Sets the action, or else reads it. */
static int pass_action(struct tracee *t, int signal, struct kernel_sigaction *action, bool sets)
{
    struct loan loan;
    int err = tracee_borrow(t, &loan, 0);
    if (err)
        return err;
    const uint64_t args[6] = {(uint64_t)signal, 0, 0, sizeof action->mask};
    long result =
        tracee_call_with(t, &loan, SYS_rt_sigaction, args, sets ? 1 : 2, action, sizeof *action);
    err = tracee_give_back(t, &loan);
    return result < 0 ? (int)result : err;
}

void signals_repair(struct thread *t, int signal)
{
    struct kernel_sigaction *action = tracked_action(t->process, signal);
    if (!(mask_in_force(&t->signals) & BIT(signal)) && action->handler != (uint64_t)SIG_IGN)
        return;
    tracee_set_signal_mask(&t->tracee, mask_in_force(&t->signals));
    if (action->handler != (uint64_t)SIG_DFL && pass_action(&t->tracee, signal, action, true) != 0)
        ledger_add_note(t->process->tree->ledger, "the program's action for SIG%s was lost",
                        sigabbrev_np(signal));
}

void signals_begin_call(struct thread *t)
{
    struct signal_state *state = &t->signals;
    /* Any pending signal restarts a clone, so under a fast timer it might never be made. */
    if (t->rule.handling == HANDLE_CLONE) {
        state->held_mask = ~FAULTS;
        tracee_set_signal_mask(&t->tracee, mask_in_force(state));
    }
    const struct kernel_sigaction *action = tracked_action(t->process, (int)t->call.args[0]);
    if (t->call.number == SYS_rt_sigaction && action != NULL &&
        tracee_read(&t->tracee, t->call.args[1], &state->new_action, sizeof state->new_action) != 0)
        state->new_action = *action;
}

void signals_finish_call(struct thread *t)
{
    struct signal_state *state = &t->signals;
    long number = t->call.number;
    signals_stop_holding(t);
    if (number == SYS_rt_sigreturn)
        vdso_note_return(&t->process->vdso, t->tracee.regs.rip);
    if (number == SYS_rt_sigprocmask || number == SYS_rt_sigreturn || t->process->interval == NULL)
        state->program_mask = tracee_signal_mask(&t->tracee);
    struct kernel_sigaction *action = tracked_action(t->process, (int)t->call.args[0]);
    if (number == SYS_rt_sigaction && action != NULL && t->call.result == 0)
        *action = state->new_action;
    if (number == SYS_rt_sigaction && t->call.result == 0)
        signals_note_new_action(t->process, (int)t->call.args[0]);
}

void signals_start_image(struct thread *t)
{
    uint64_t ignored = read_dispositions(t->tracee.pid).ignored;
    t->process->segv_action = (struct kernel_sigaction){.handler = (ignored & BIT(SIGSEGV)) != 0};
    t->process->trap_action = (struct kernel_sigaction){.handler = (ignored & BIT(SIGTRAP)) != 0};
    t->signals = (struct signal_state){.program_mask = tracee_signal_mask(&t->tracee)};
}

int signals_read_actions(struct thread *t)
{
    int err = pass_action(&t->tracee, SIGSEGV, &t->process->segv_action, false);
    return err ? err : pass_action(&t->tracee, SIGTRAP, &t->process->trap_action, false);
}

/* At a handler's first instruction, the frame runs from rsp to the end of the saved vector state,
 * whose size the kernel notes in the bytes that FXSAVE leaves to software. */
static struct range find_signal_frame(const struct tracee *t)
{
    enum {
        EXTENDED_SIZE_OFFSET = 468
    };
    guest_addr vectors = 0;
    uint32_t size = 0;
    tracee_read_some(t, t->regs.rdx + offsetof(ucontext_t, uc_mcontext.fpregs), &vectors,
                     sizeof vectors);
    tracee_read_some(t, vectors + EXTENDED_SIZE_OFFSET, &size, sizeof size);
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
    struct kernel_sigaction *action = tracked_action(t->process, signal);
    if (action != NULL && (action->flags & SA_RESETHAND))
        action->handler = (uint64_t)SIG_DFL;
    t->signals.program_mask = tracee_signal_mask(tracee);
    return 0;
}

/* `may_inject` is false while a call's own signal mask may be in force. */
static void deliver(struct thread *t, int signal, struct end_record *end, bool may_inject)
{
    const int first = signal;
    vdso_note_interruption(&t->process->vdso, t->tracee.regs.rip);
    while (signal > 0 && (read_dispositions(t->tracee.pid).caught & BIT(signal)))
        signal = step_into_handler(t, signal);
    const bool is_fatal = signal > 0;
    if (signal == 0) {
        end->signal_frame = find_signal_frame(&t->tracee);
        boundary_at_handler(t, end, first);
        signals_note_standing(t, STANDING_AT_RECORD);
    } else if (signal > 0 && t->process->interval != NULL) {
        boundary_at_death(t, end, signal, may_inject);
        signal = may_inject ? 0 : signal;
    }
    if (is_fatal && thread_is_followed(t))
        signal = settings_prepare_death(t, signal);
    if (signal >= 0)
        thread_resume(t, signal);
}

static bool comes_from_timer(const siginfo_t *info)
{
    return info->si_code == SI_TIMER || info->si_code == SI_KERNEL;
}

/* Of a signal that was sent to the whole process: the thread that the kernel asks first. Others are
 * for one thread, or for whichever is running. */
static struct thread *find_addressee(const struct process *p, const siginfo_t *info)
{
    const uint64_t for_running = FAULTS | BIT(SIGPROF) | BIT(SIGVTALRM) | BIT(SIGXCPU);
    const uint64_t for_caller = BIT(SIGPIPE) | BIT(SIGXFSZ);
    const uint64_t bit = BIT(info->si_signo);
    if (info->si_signo == SIGCHLD && info->si_code > 0)
        return tree_find_thread(p->tree, p->last_forker);
    bool is_for_process = (info->si_code == SI_KERNEL && !(bit & for_running)) ||
                          (info->si_code == SI_USER && !(bit & (for_caller | FAULTS))) ||
                          (info->si_code == SI_QUEUE && info->si_pid != p->pid);
    return is_for_process ? tree_find_thread(p->tree, p->pid) : NULL;
}

/* The kernel passes over a thread that waits for its turn, and lets the one that has the turn take
 * a signal for which it has woken another. Programs count on the first thread's call being the one
 * that ends, so the signal is sent on to it. Returns false if it is to stay here. */
static bool send_on(const struct thread *t, const siginfo_t *info)
{
    struct thread *to = t->process->thread_count > 1 ? find_addressee(t->process, info) : NULL;
    if (to == NULL || to == t || to->process != t->process || to->parked != PARKED_NOT ||
        (to->call_state != CALL_NONE && to->call.number == SYS_rt_sigtimedwait))
        return false;
    struct dispositions dispositions = read_dispositions(to->tracee.pid);
    if (!(dispositions.caught & ~dispositions.blocked & BIT(info->si_signo)) ||
        (dispositions.pending & ~dispositions.blocked) != 0)
        return false;
    to->signals.sent_on = *info;
    return tgkill(to->tracee.group, to->tracee.pid, info->si_signo) == 0;
}

static const siginfo_t *restore_sender(struct thread *t, const siginfo_t *info)
{
    const siginfo_t *original = &t->signals.sent_on;
    if (info->si_signo != original->si_signo || info->si_code != SI_TKILL ||
        info->si_pid != getpid())
        return info;
    ptrace(PTRACE_SETSIGINFO, t->tracee.pid, NULL, original);
    return original;
}

void signals_on_delivery(struct thread *t, const siginfo_t *info)
{
    info = restore_sender(t, info);
    struct tracee *tracee = &t->tracee;
    int signal = info->si_signo;
    enum standing standing = signals_standing(t);
    t->signals.standing = STANDING_ANYWHERE;
    struct tree *tree = t->process->tree;
    if (t->process->pid == tree->root && info->si_code == SI_USER)
        tree->root_signal = (__typeof__(tree->root_signal)){signal, info->si_pid, now_ns()};

    bool is_harmless = signals_note_arrival(t, signal);
    if (is_harmless || send_on(t, info)) {
        signal = is_harmless && (STOPS & BIT(signal)) ? signal : 0;
        /* Until it starts again, a call's own mask no longer keeps other signals back. */
        if (t->call_state == CALL_INTERRUPTED && t->rule.has_own_mask && signal == 0)
            signals_hold_until_call(t);
        signals_note_standing(t, standing);
        thread_resume(t, signal);
        return;
    }

    struct end_record end = {.kind = END_AT_ONCE};
    bool after_call = (int64_t)tracee->regs.orig_rax >= 0 || t->call_state == CALL_INTERRUPTED;
    if ((FAULTS & BIT(signal)) && info->si_code > 0 && !after_call) {
        end.kind = END_AT_FAULT;
        end.fault_address = (guest_addr)info->si_addr;
    } else if (standing == STANDING_AT_BLOCK) {
        end.kind = END_AT_SIGNATURE;
    } else if (!after_call && t->process->interval != NULL &&
               (standing == STANDING_ANYWHERE || comes_from_timer(info))) {
        /* A fast timer would otherwise keep the program from ever leaving its handler. */
        hold(t, signal);
        return;
    }
    signals_stop_holding(t);
    if (t->call_state == CALL_INTERRUPTED)
        syscalls_end_interrupted_call(t);
    bool was_interrupted = after_call && (tracee->regs.rax == (uint64_t)-EINTR ||
                                          call_will_restart((int64_t)tracee->regs.rax));
    if (tracee_capture(tracee, &end.state) == 0)
        deliver(t, signal, &end, !was_interrupted);
}
