/* Delivers a signal to a thread that is outside the lane. The kernel builds the frame from the
 * program's registers, and the thread enters the lane at the handler's first instruction. */
#include "master/capture/direct/direct.h"

#include "master/capture/residence/residence.h"
#include "master/capture/stops/stops.h"
#include "master/capture/transparency/delivery.h"
#include "master/capture/transparency/restarts.h"
#include "master/capture/transparency/settings.h"
#include "master/capture/transparency/signal_state.h"
#include "master/os/host.h"
#include <string.h>

/* A fast timer would otherwise keep the program from ever leaving its handler. */
#define BETWEEN_TIMER_SIGNALS_NS (MILLISECOND_NS / 4)

/* A stop that does not end the process comes before the thread's next instruction. */
static void pass_on(struct thread *t, int signal)
{
    thread_interrupt(t);
    tracee_resume(&t->tracee, PTRACE_SYSCALL, signal);
}

static void raise_again(struct thread *t)
{
    t->visit.has_raised = true;
    tgkill(t->tracee.tgid, t->tracee.pid, t->visit.signal.si_signo);
}

void signals_take_verdict(struct thread *t, bool delivers)
{
    if (delivers)
        raise_again(t);
    direct_go_on(t);
}

/* A call's own mask may have let the signal through, and is gone by now. */
void signals_go_on_dying(struct thread *t)
{
    attaching_undo(t);
    t->visit.is_dying = true;
    t->signals.held_mask = ~SIGNAL_BIT(t->visit.signal.si_signo);
    tracee_set_signal_mask(&t->tracee, t->signals.held_mask);
    raise_again(t);
    tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
}

static void die(struct thread *t, int signal)
{
    if (ptrace(PTRACE_GETSIGINFO, t->tracee.pid, NULL, &t->visit.signal) == 0 &&
        direct_has_lane(t)) {
        direct_end_interval(t, ERRAND_END_AT_DEATH, REASON_DEATH, signal);
        return;
    }
    residence_seal(t->process, REASON_DEATH, signal);
    signal = settings_prepare_death(t, signal);
    t->visit.is_dying = signal == 0;
    if (signal == 0) /* it is pending again */
        tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
    else
        pass_on(t, signal);
}

static void deliver(struct thread *t, const siginfo_t *info)
{
    const bool is_for_fault = (FAULT_SIGNALS & SIGNAL_BIT(info->si_signo)) && info->si_code > 0;
    signal_state_stop_holding(t);
    if (t->call_state == CALL_INTERRUPTED)
        calls_end_interrupted(t);
    notes_introduce(t);
    const int fatal = delivery_enter_handler(t, info->si_signo);
    if (fatal > 0)
        die(t, fatal);
    if (fatal != 0)
        return;
    notes_add(t->process, (struct note){NOTE_HANDLER, .handler = {delivery_find_frame(&t->tracee),
                                                                  is_for_fault}});
    t->visit.must_settle = false;
    t->visit.is_fresh_from_signal = true;
    direct_go_on(t);
}

/* With no handler to enter, such a signal need not wait. */
static bool is_for_job_control(const struct thread *t, int signal)
{
    const uint64_t bit = SIGNAL_BIT(signal);
    return signal_needs_carrier(signal) && !(bit & (read_dispositions(t->tracee.pid).caught |
                                                    t->process->direct.mailbox->intercepted));
}

/* Returns whether the thread has been sent into the lane with the signal held. */
static bool put_off(struct thread *t, const siginfo_t *info)
{
    struct direct *direct = &t->process->direct;
    const bool is_from_timer =
        info->si_code == SI_TIMER ||
        (info->si_code == SI_KERNEL && !(FAULT_SIGNALS & SIGNAL_BIT(info->si_signo)));
    const bool is_too_soon =
        is_from_timer && (t->visit.is_fresh_from_signal || (t->hold.steps && t->hold.owes_step));
    if (t->call_state != CALL_NONE || !(t->visit.must_settle || is_too_soon) ||
        !residence_is_live(t->process) || !attaching_is_done(t->process) ||
        is_for_job_control(t, info->si_signo))
        return false;
    signal_state_hold(t, ~FAULT_SIGNALS | SIGNAL_BIT(info->si_signo));
    t->signals.hold_until_ns = is_too_soon ? now_ns() + BETWEEN_TIMER_SIGNALS_NS : 0;
    direct->mailbox->wants_yield = !is_too_soon;
    notes_introduce(t);
    visit_begin(t, ERRAND_RUN, signal_state_put_back(t, info));
    return true;
}

static bool ask_tool(struct thread *t, const siginfo_t *info)
{
    struct process *p = t->process;
    const uint64_t bit = SIGNAL_BIT(info->si_signo);
    if (!residence_is_live(p) || !(p->direct.mailbox->intercepted & bit))
        return false;
    t->visit.signal = *info;
    if (!direct_has_lane(t))
        return false;
    notes_introduce(t);
    notes_add(p, (struct note){NOTE_SIGNAL,
                               .signal = {*info, read_dispositions(t->tracee.pid).caught & bit}});
    visit_begin(t, ERRAND_JUDGE, 0);
    return true;
}

static void drop(struct thread *t)
{
    /* Until the call starts again, its own mask does not keep other signals back. */
    if (t->call_state == CALL_INTERRUPTED && t->rule.has_own_mask)
        signal_state_hold_until_call(t);
    direct_go_on(t);
}

/* The first process of a PID namespace gets only the signals that it handles, and its faults. */
static bool is_immune(const struct thread *t, const siginfo_t *info)
{
    if (t->process->direct.term != TERM_LIFE ||
        ((FAULT_SIGNALS | SIGNAL_BIT(SIGSYS)) & SIGNAL_BIT(info->si_signo) && info->si_code > 0))
        return false;
    g_autofree char *status = read_status(t->process->pid);
    return strstr(status, "\t1\nNSpid:") != NULL &&
           !(number_after(status, "\nSigCgt:", 16, 0) & SIGNAL_BIT(info->si_signo));
}

/* Only a thread that runs natively meets the traps on rdtsc and cpuid. */
static bool take_trap(struct thread *t, const siginfo_t *info)
{
    struct instruction instruction;
    if (t->process->direct.interval != NULL || !traps_own_signal(t, info, &instruction))
        return false;
    signal_state_repair(t, SIGSEGV);
    stops_answer_trap(t, &instruction);
    tracee_store_registers(&t->tracee);
    direct_go_on(t);
    return true;
}

static void take_effect(struct thread *t, const siginfo_t *info)
{
    const int signal = info->si_signo;
    if (!signal_state_note_arrival(t, signal) && !is_immune(t, info))
        deliver(t, info);
    else if (STOP_SIGNALS & SIGNAL_BIT(signal))
        pass_on(t, signal);
    else
        drop(t);
}

void signals_on_stop(struct thread *t, const siginfo_t *info)
{
    if (take_trap(t, info))
        return;
    const bool is_known = t->visit.has_raised && info->si_signo == t->visit.signal.si_signo;
    if (is_known) {
        t->visit.has_raised = false;
        info = &t->visit.signal;
        ptrace(PTRACE_SETSIGINFO, t->tracee.pid, NULL, info);
    } else {
        info = delivery_note_sender(t, info);
    }
    if (t->visit.is_dying && info->si_signo != SIGSTOP) {
        die(t, info->si_signo);
        return;
    }
    if (!is_known && put_off(t, info))
        return;
    if (!is_known && delivery_send_on(t, info)) {
        t->process->wakings++;
        drop(t);
    } else if (!is_known && ask_tool(t, info)) {
        t->process->wakings++;
    } else if (holds_take_signal(t, info)) {
        drop(t);
    } else {
        take_effect(t, info);
    }
}
