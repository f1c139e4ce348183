#include "master/follow/signals.h"

#include "master/follow/boundaries.h"
#include "master/follow/syscalls.h"
#include "master/follow/thread.h"
#include "master/host.h"

#include <errno.h>
#include <glib.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>

#define BIT(signal) ((uint64_t)1 << ((signal)-1))
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | BIT(SIGTRAP))
#define HARMLESS_BY_DEFAULT                                                                    \
    (BIT(SIGCHLD) | BIT(SIGURG) | BIT(SIGWINCH) | BIT(SIGCONT) | BIT(SIGSTOP) | BIT(SIGTSTP) | \
     BIT(SIGTTIN) | BIT(SIGTTOU))

enum {
    /* The program runs this many times as long as a snapshot takes between two held signals. */
    HOLD_FACTOR = 4,
};

struct dispositions {
    uint64_t pending, ignored, caught;
};

static struct dispositions read_dispositions(pid_t pid)
{
    g_autofree char *text = read_status(pid);
    return (struct dispositions){
        .pending = number_after(text, "\nSigPnd:", 16, 0) | number_after(text, "\nShdPnd:", 16, 0),
        .ignored = number_after(text, "\nSigIgn:", 16, 0),
        .caught = number_after(text, "\nSigCgt:", 16, 0),
    };
}

static uint64_t mask_in_force(const struct signal_state *state)
{
    return state->program_mask | state->held_mask;
}

bool signals_are_pending(const struct thread *t)
{
    return (read_dispositions(t->tracee.pid).pending & ~mask_in_force(&t->signals)) != 0;
}

void signals_set_standing(struct thread *t, enum standing standing)
{
    t->signals.standing = standing;
    t->signals.standing_at = tracee_convert_registers(&t->tracee.regs);
}

void signals_note_standing(struct thread *t, enum standing standing)
{
    signals_set_standing(t, signals_are_pending(t) ? standing : STANDING_ANYWHERE);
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
    if (signal == 0) {
        end->signal_frame = find_signal_frame(&t->tracee);
        boundary_at_handler(t, end, first);
        signals_note_standing(t, STANDING_AT_RECORD);
    } else if (signal > 0 && t->process->interval != NULL) {
        boundary_at_death(t, end, signal, may_inject);
        signal = may_inject ? 0 : signal;
    }
    if (signal >= 0)
        thread_resume(t, signal);
}

static bool comes_from_timer(const siginfo_t *info)
{
    return info->si_code == SI_TIMER || info->si_code == SI_KERNEL;
}

void signals_on_delivery(struct thread *t, const siginfo_t *info)
{
    struct tracee *tracee = &t->tracee;
    int signal = info->si_signo;
    enum standing standing = signals_standing(t);
    t->signals.standing = STANDING_ANYWHERE;
    struct tree *tree = t->process->tree;
    if (t->process->pid == tree->root && info->si_code == SI_USER)
        tree->root_signal = (__typeof__(tree->root_signal)){signal, info->si_pid, now_ns()};

    struct dispositions dispositions = read_dispositions(tracee->pid);
    if (!(dispositions.caught & BIT(signal)) &&
        ((dispositions.ignored | HARMLESS_BY_DEFAULT) & BIT(signal))) {
        signals_note_standing(t, standing);
        thread_resume(t, signal);
        return;
    }

    struct end_record end = {.kind = END_AT_ONCE};
    bool after_call = (int64_t)tracee->regs.orig_rax >= 0;
    if ((FAULTS & BIT(signal)) && info->si_code > 0 && !after_call) {
        end.kind = END_AT_FAULT;
        end.fault_address = (guest_addr)info->si_addr;
    } else if (standing == STANDING_AT_BLOCK) {
        end.kind = END_AT_SIGNATURE;
    } else if (!after_call && t->process->interval != NULL && t->call_state == CALL_NONE &&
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
