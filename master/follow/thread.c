#include "master/follow/thread.h"

#include "master/follow/boundaries.h"
#include "master/follow/signals.h"
#include "master/follow/syscalls.h"
#include "master/follow/traps.h"
#include "master/host.h"
#include "master/tree/births.h"
#include "master/tree/pauses.h"
#include "master/tree/turns.h"

#include <sys/param.h>

#define SEEK_RETRY_NS MILLISECOND_NS

static void interrupt(struct thread *t)
{
    t->interrupt_sent = true;
    ptrace(PTRACE_INTERRUPT, t->tracee.pid, NULL, NULL);
}

void thread_resume(struct thread *t, int signal)
{
    if (!thread_is_followed(t) || t->parked != PARKED_NOT)
        return;
    /* The trap tells whether job control still wants it stopped. */
    if (t->owes_stop && t->seek.state == SEEK_IDLE &&
        (t->process->replayed != t || t->call_state != CALL_NONE ||
         t->signals.standing == STANDING_AT_RECORD))
        interrupt(t);
    tracee_resume(&t->tracee, seek_resume_request(&t->seek), signal);
}

void thread_park(struct thread *t, enum parking waiting_for)
{
    t->parked = waiting_for;
    t->parked_since_ns = now_ns();
}

void thread_go_on(struct thread *t)
{
    if (t->parked != PARKED_NOT)
        return;
    if (t->process->interval == NULL)
        boundary_open(t);
    else
        boundary_bring_in(t);
    if (t->owes_stop)
        signals_set_standing(t, STANDING_AT_RECORD);
    thread_resume(t, 0);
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
           (hold_has_expired(t) || t->process->crew->turn_is_over ||
            boundary_may_use_signature(t->process) || boundary_wants_milestone(t->process));
}

static void follow_seek(struct thread *t, enum seek_result result)
{
    struct process *p = t->process;
    if (result == SEEK_GAVE_UP) {
        p->next_review_ns = now_ns() + SEEK_RETRY_NS;
        t->signals.hold_until_ns = p->next_review_ns;
    } else if (result == SEEK_ARRIVED && t->signals.held_mask != 0) {
        signals_stop_holding(t);
        signals_note_standing(t, STANDING_AT_BLOCK);
    } else if (result == SEEK_ARRIVED && p->thread_count == 1 && p->crew->process_count == 1 &&
               !t->owes_stop && !boundary_may_use_signature(p)) {
        boundary_put_milestone(t);
    } else if (result == SEEK_ARRIVED) {
        bool passes_turn = p->crew->ready != NULL || t->owes_stop;
        if (!boundary_at_signature(t, passes_turn)) {
            p->next_review_ns = now_ns() + SEEK_RETRY_NS;
        } else if (passes_turn && thread_is_followed(t)) {
            turn_pass(t);
            return;
        }
    }
    thread_resume(t, 0);
}

/* Others may need the turn to continue it, or wait for its process to pause. So unless its position
 * is known already, it is first moved on to a boundary. */
static void on_group_stop(struct thread *t, int signal)
{
    struct process *p = t->process;
    bool is_alone = p->thread_count == 1 && p->crew->process_count == 1 && !pauses_hold(p);
    bool is_placed = !runs_program(t) || signals_standing(t) == STANDING_AT_RECORD ||
                     (int64_t)t->tracee.regs.orig_rax >= 0;
    t->owes_stop = !is_placed && !is_alone;
    seek_cancel(&t->seek, &t->tracee);
    if (t->owes_stop) {
        signals_stop_holding(t);
        follow_seek(t, seek_begin(&t->seek, &t->tracee));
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
    if (t->call_state == CALL_NONE && t->process->replayed != t) {
        thread_go_on(t);
        return;
    }
    if (runs_program(t))
        turn_look_for_spinning(t);
    if (t->seek.state == SEEK_IDLE && wants_timer_stop(t))
        follow_seek(t, seek_begin(&t->seek, &t->tracee));
    else
        thread_resume(t, 0);
}

static void on_signal_stop(struct thread *t)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, t->tracee.pid, NULL, &info) != 0)
        return;
    if (seek_owns_signal(&t->seek, &info)) {
        signals_repair(t, SIGTRAP);
        follow_seek(t, seek_continue(&t->seek, &t->tracee));
        return;
    }
    seek_cancel(&t->seek, &t->tracee);
    if (!traps_emulate(t, &info))
        signals_on_delivery(t, &info);
}

void thread_on_stop(struct thread *t, int status)
{
    bool was_interrupted = t->interrupt_sent;
    t->interrupt_sent = t->is_listening = false;
    if (tracee_fetch_registers(&t->tracee) != 0)
        return;
    int event = stop_event(status), signal = WSTOPSIG(status);
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        on_group_stop(t, signal);
    } else if (event == PTRACE_EVENT_STOP) {
        on_trap_stop(t);
    } else if (event != 0) {
        births_on_event(t, event);
        thread_resume(t, 0);
    } else if (signal != SYSCALL_STOP) {
        on_signal_stop(t);
    } else if (t->call_state == CALL_ENTERED) {
        syscalls_on_exit(t);
    } else {
        seek_cancel(&t->seek, &t->tracee);
        syscalls_on_entry(t, was_interrupted);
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
    t->process->tree->ledger->master_waited_ns += now_ns() - t->parked_since_ns;
    turn_restart_clock(t->process->crew);
    if (was != PARKED_FOR_OTHERS && t->process->replayed != t)
        thread_go_on(t);
    else
        thread_resume(t, 0);
}

uint64_t thread_poll(struct thread *t)
{
    struct process *p = t->process;
    if (t->parked != PARKED_NOT && may_unpark(t))
        unpark(t);
    if (t->parked == PARKED_FOR_OTHERS)
        return now_ns() + SEEK_RETRY_NS;
    /* An interruption could change what a system call does, so none is sent into one. */
    if (!thread_is_followed(t) || !runs_program(t) || t->parked != PARKED_NOT ||
        t->interrupt_sent || t->seek.state != SEEK_IDLE)
        return UINT64_MAX;
    bool is_due = (boundary_review(p, now_ns()) || hold_has_expired(t)) && wants_timer_stop(t);
    if (t->is_listening ? pauses_hold(p) : is_due || turn_wants_look(p->crew)) {
        interrupt(t);
        return UINT64_MAX;
    }
    uint64_t deadline = MIN(p->next_review_ns, turn_next_look_ns(p->crew));
    if (t->is_listening)
        return UINT64_MAX;
    return t->signals.held_mask != 0 ? MIN(deadline, t->signals.hold_until_ns) : deadline;
}
