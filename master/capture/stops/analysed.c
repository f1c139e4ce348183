/* Sorts the stops of an analysed thread, and interrupts the thread when a boundary is due. */
#include "master/capture/stops/stops.h"

#include "master/capture/boundaries/boundaries.h"
#include "master/capture/fallbacks/fallbacks.h"
#include "master/capture/lifecycle/lifecycle.h"
#include "master/capture/stub/stub.h"
#include "master/capture/transparency/own_code.h"
#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/journalling.h"
#include "master/capture/turns/turns.h"
#include "master/os/host.h"
#include "tools/base/invariant.h"

#define ADVANCE_RETRY_NS MILLISECOND_NS

/* Whether something is due that is done at a call's stop. */
static bool wants_next_call(const struct thread *t)
{
    const struct process *p = t->process;
    return p->boundary_due != REASON_NONE || t->signals.held_mask != 0 || t->owes_stop ||
           turn_is_due_at_call(p->memory_group);
}

bool stops_may_inject(const struct thread *t, int signal)
{
    const struct user_regs_struct *regs = &t->tracee.regs;
    return signal == 0 && !((int64_t)regs->orig_rax >= 0 && is_interruption((int64_t)regs->rax));
}

/* Makes the code what the thread must find there, and returns how to resume it. */
static enum __ptrace_request prepare_code(struct thread *t, int signal)
{
    const struct user_regs_struct *regs = &t->tracee.regs;
    const bool is_at_site = t->is_at_site;
    t->is_at_site = false;
    if (t->call_state == CALL_INTERRUPTED)
        stub_clear_way(t, t->call.before.pc - SYSCALL_INSTRUCTION_BYTES);
    if (t->call_state != CALL_NONE)
        return PTRACE_SYSCALL;
    const bool may_inject = stops_may_inject(t, signal);
    if (may_inject && t->advance.state == ADVANCE_IDLE && t->process->vfork_parent == NULL &&
        shared_memory_wants_tracker(&t->process->shared_memory))
        shared_memory_start_tracker(&t->process->shared_memory, &t->tracee);
    own_code_lay_traps(t, may_inject);
    if (t->advance.state == ADVANCE_IDLE && !is_at_site)
        return stub_prepare_run(t, wants_next_call(t), may_inject);
    stub_clear_way(t, is_at_site ? regs->rip : 0);
    return advance_resume_request(&t->advance);
}

void stops_resume(struct thread *t, int signal)
{
    if (!thread_is_followed(t) || t->parked != PARKED_NOT)
        return;
    INVARIANT(!t->tracee.injection.is_open);
    INVARIANT(t->process->memory_group->holder == t || t->call_state == CALL_ENTERED);
    const enum __ptrace_request request = prepare_code(t, signal);
    t->process->is_at_checkpoint = false;
    /* The stop that this brings about tells whether job control still wants the thread stopped. */
    if (t->owes_stop && t->advance.state == ADVANCE_IDLE &&
        (t->process->journalled != t || t->call_state != CALL_NONE ||
         t->signals.stop_point == STOPPED_AT_RECORD))
        thread_interrupt(t);
    tracee_resume(&t->tracee, request, signal);
}

void stops_go_on(struct thread *t)
{
    if (t->parked != PARKED_NOT)
        return;
    if (t->process->interval == NULL)
        boundary_open(t);
    else
        journalling_switch_in(t);
    if (t->owes_stop)
        signal_state_set_stop_point(t, STOPPED_AT_RECORD);
    stops_resume(t, 0);
}

static bool hold_has_expired(const struct thread *t)
{
    return t->signals.held_mask != 0 && now_ns() >= t->signals.hold_until_ns;
}

static bool runs_program(const struct thread *t)
{
    return t->call_state == CALL_NONE && t->process->interval != NULL;
}

static bool wants_timer_stop(const struct thread *t)
{
    return runs_program(t) &&
           (hold_has_expired(t) || t->process->memory_group->turn_is_over ||
            boundary_may_use_signature(t->process) || boundary_wants_progress_point(t->process));
}

static enum advance_result begin_advance(struct thread *t)
{
    stub_clear_way(t, 0);
    return advance_begin(&t->advance, &t->tracee);
}

static void follow_advance(struct thread *t, enum advance_result result)
{
    struct process *p = t->process;
    if (result == ADVANCE_ARRIVED && process_runs_alone(p))
        fallbacks_look_for_polling(t);
    if (result == ADVANCE_GAVE_UP) {
        p->next_review_ns = now_ns() + ADVANCE_RETRY_NS;
        t->signals.hold_until_ns = p->next_review_ns;
    } else if (result == ADVANCE_ARRIVED && t->signals.held_mask != 0) {
        looks_name_last_loop(t);
        signal_state_stop_holding(t);
        signal_state_note_stop_point(t, STOPPED_AT_BLOCK);
    } else if (result == ADVANCE_ARRIVED && process_runs_alone(p) && !t->owes_stop &&
               !boundary_may_use_signature(p)) {
        boundary_put_progress_point(t);
    } else if (result == ADVANCE_ARRIVED) {
        bool passes_turn = p->memory_group->ready != NULL || t->owes_stop;
        looks_name_last_loop(t);
        if (!boundary_at_signature(t, passes_turn || p->memory_group->turn_is_over)) {
            p->next_review_ns = now_ns() + ADVANCE_RETRY_NS;
        } else if (passes_turn && thread_is_followed(t)) {
            turn_pass(t, READY_PREEMPTED);
            return;
        } else if (p->memory_group->turn_is_over) {
            turn_restart_clock(p->memory_group);
        }
    }
    stops_resume(t, 0);
}

/* Other threads may need the turn to send SIGCONT, or may wait for this process to pause. So unless
 * the journal is up to date, the thread is first advanced to a boundary. */
static void on_group_stop(struct thread *t, int signal)
{
    struct process *p = t->process;
    bool is_alone = process_runs_alone(p) && !pauses_hold(p);
    /* One that is not journalled has not run since its last stop: SIGCONT was followed by another
     * stop signal before it had the turn. */
    bool is_placed = !runs_program(t) || p->journalled != t ||
                     signal_state_stop_point(t) == STOPPED_AT_RECORD ||
                     (int64_t)t->tracee.regs.orig_rax >= 0;
    t->owes_stop = !is_placed && !is_alone;
    advance_cancel(&t->advance, &t->tracee);
    if (t->owes_stop) {
        signal_state_stop_holding(t);
        follow_advance(t, begin_advance(t));
        return;
    }
    if (is_placed)
        turn_give_up(t);
    if (p->pid == p->tree->root)
        p->tree->root_stop_signal = signal;
    t->is_listening = true;
    tracee_resume(&t->tracee, PTRACE_LISTEN, 0);
}

static void on_trap_stop(struct thread *t)
{
    t->owes_stop = false;
    if (t->process->pid == t->process->tree->root)
        t->process->tree->root_stop_signal = 0;
    if (t->call_state == CALL_NONE && t->process->journalled != t) {
        stops_go_on(t);
        return;
    }
    if (runs_program(t))
        looks_take(t);
    if (t->advance.state == ADVANCE_IDLE && wants_timer_stop(t))
        follow_advance(t, begin_advance(t));
    else
        stops_resume(t, 0);
}

static void on_signal_stop(struct thread *t)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, t->tracee.pid, NULL, &info) != 0)
        return;
    if (advance_owns_signal(&t->advance, &info)) {
        signal_state_repair(t, SIGTRAP);
        follow_advance(t, advance_continue(&t->advance, &t->tracee));
        return;
    }
    advance_cancel(&t->advance, &t->tracee);
    if (own_code_take_fault(t, &info) || stub_take_fault(t, &info))
        stops_resume(t, 0);
    else if (!stops_emulate_trap(t, &info))
        stops_on_signal(t, &info);
}

/* Returns false if the stop has been dealt with. */
static bool leave_stub(struct thread *t, int status)
{
    const enum stub_stop stop = stub_take_stop(t, status);
    const bool is_signal = stop == STUB_STOP_IN_CALL && stop_event(status) == 0;
    if (stop == STUB_STOP_OTHER || stop == STUB_STOP_DEFERRED)
        return stop == STUB_STOP_OTHER;
    if (stop == STUB_STOP_SPURIOUS || stop == STUB_STOP_AT_SITE) {
        t->is_at_site = stop == STUB_STOP_AT_SITE;
        stops_resume(t, 0);
        return false;
    }
    /* The signal is taken as if the exit's stop had come before it. But if the call is a cut, a
     * snapshot comes first, for which the signal is queued again. */
    if (is_signal && t->process->interval != NULL && !t->writes_unseen &&
        t->tracee.regs.rax != (uint64_t)-EFAULT && t->signals.held_mask == 0) {
        stops_finish_call(t);
        return true;
    }
    if (is_signal)
        tracee_requeue_signal(&t->tracee, WSTOPSIG(status));
    t->owes_stop |= stop_event(status) != 0 && WSTOPSIG(status) != SIGTRAP;
    stops_on_call_exit(t);
    return false;
}

void stops_on_analysed(struct thread *t, int status)
{
    const bool was_interrupted = t->interrupt_sent;
    t->interrupt_sent = t->is_listening = false;
    if (tracee_fetch_registers(&t->tracee) != 0 || !leave_stub(t, status))
        return;
    int event = stop_event(status), signal = WSTOPSIG(status);
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        on_group_stop(t, signal);
    } else if (event == PTRACE_EVENT_STOP) {
        on_trap_stop(t);
    } else if (event != 0) {
        lifecycle_on_event(t, event);
        stops_resume(t, 0);
    } else if (signal != SYSCALL_STOP) {
        on_signal_stop(t);
    } else if (t->call_state == CALL_ENTERED) {
        stops_on_call_exit(t);
    } else {
        advance_cancel(&t->advance, &t->tracee);
        stops_on_call_entry(t, was_interrupted);
    }
}

static bool may_unpark(struct thread *t)
{
    switch (t->parked) {
    case PARKED_FOR_ROOM:
        return scheduler_admits_master(t->process->tree->scheduler);
    case PARKED_FOR_OTHERS:
        return pauses_try_to_finish(t);
    default:
        return !pauses_hold(t->process);
    }
}

static void unpark(struct thread *t)
{
    enum parking was = t->parked;
    t->parked = PARKED_NOT;
    t->process->tree->stats->master_waited_ns += now_ns() - t->parked_since_ns;
    turn_restart_clock(t->process->memory_group);
    if (was != PARKED_FOR_OTHERS && t->process->journalled != t)
        stops_go_on(t);
    else
        stops_resume(t, 0);
}

uint64_t stops_poll_analysed(struct thread *t)
{
    struct process *p = t->process;
    if (t->parked != PARKED_NOT && may_unpark(t))
        unpark(t);
    if (t->parked == PARKED_FOR_OTHERS)
        return now_ns() + ADVANCE_RETRY_NS;
    if (stub_catch_up(t, false))
        return 0;
    /* An interruption could change what a system call does, so none is sent into one. */
    if (!thread_is_followed(t) || !runs_program(t) || t->parked != PARKED_NOT ||
        t->interrupt_sent || t->advance.state != ADVANCE_IDLE)
        return UINT64_MAX;
    bool is_due = (boundary_review(p, now_ns()) || hold_has_expired(t)) && wants_timer_stop(t);
    if (t->is_listening ? pauses_hold(p) : is_due || recent_ns() >= looks_next_ns(p)) {
        if (stub_catch_up(t, true))
            return 0;
        thread_interrupt(t);
        return UINT64_MAX;
    }
    uint64_t deadline = MIN(p->next_review_ns, looks_next_ns(p));
    if (t->is_listening)
        return UINT64_MAX;
    return t->signals.held_mask != 0 ? MIN(deadline, t->signals.hold_until_ns) : deadline;
}
