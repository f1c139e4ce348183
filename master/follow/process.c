#include "master/follow/process.h"

#include "master/follow/boundaries.h"
#include "master/follow/signals.h"
#include "master/follow/syscalls.h"
#include "master/follow/traps.h"
#include "master/host.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/syscall.h>

#define SEEK_RETRY_NS MILLISECOND_NS

void process_resume(struct process *p, int signal)
{
    if (!p->released && !p->tracee.ended && p->parked == PARKED_NOT)
        tracee_resume(&p->tracee, seek_resume_request(&p->seek), signal);
}

void process_park(struct process *p, unsigned waiting_for)
{
    p->parked = waiting_for;
    p->parked_since_ns = now_ns();
}

void process_release(struct process *p, int signal, const char *cause)
{
    if (cause != NULL)
        ledger_add_problem(p->ledger, "the program %s; from there on it ran natively, unanalysed",
                           cause);
    boundary_cut_short(p);
    seek_cancel(&p->seek, &p->tracee);
    signals_stop_holding(p);
    traps_disarm(p, signal);
    affinity_restore(&p->affinity, p->tracee.pid);
    tracee_resume(&p->tracee, PTRACE_DETACH, 0);
    p->released = true;
    p->parked = PARKED_NOT;
}

void process_fail(struct process *p, const char *action, int err)
{
    if (err == -ESRCH || p->tracee.ended || p->released)
        return;
    char cause[256];
    snprintf(cause, sizeof cause, "could not be followed, as superdbi cannot %s (%s)", action,
             strerror(-err));
    process_release(p, 0, cause);
}

void process_begin(struct process *p)
{
    meter_init(&p->meter, p->tracee.pid);
    p->call_state = CALL_ENTERED;
    p->call.number = SYS_execve;
    p->rule.handling = HANDLE_EXEC;
    p->image_replaced = true;
    process_resume(p, 0);
}

static bool hold_has_expired(const struct process *p)
{
    return p->signals.held_mask != 0 && now_ns() >= p->signals.hold_until_ns;
}

static bool wants_timer_stop(const struct process *p)
{
    return p->call_state == CALL_NONE && p->interval != NULL &&
           (hold_has_expired(p) || boundary_may_use_signature(p));
}

static void follow_seek(struct process *p, enum seek_result result)
{
    if (result == SEEK_GAVE_UP) {
        p->next_review_ns = now_ns() + SEEK_RETRY_NS;
        p->signals.hold_until_ns = p->next_review_ns;
    } else if (result == SEEK_ARRIVED && p->signals.held_mask != 0) {
        signals_stop_holding(p);
        signals_note_standing(p, STANDING_AT_BLOCK);
    } else if (result == SEEK_ARRIVED) {
        boundary_pass(p, END_AT_SIGNATURE);
    }
    process_resume(p, 0);
}

static void on_trap_stop(struct process *p, int signal)
{
    if (signal != SIGTRAP) {
        tracee_resume(&p->tracee, PTRACE_LISTEN, 0); /* stopped by job control */
        return;
    }
    if (p->seek.state == SEEK_IDLE && wants_timer_stop(p))
        follow_seek(p, seek_begin(&p->seek, &p->tracee));
    else
        process_resume(p, 0);
}

static void on_signal_stop(struct process *p)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, p->tracee.pid, NULL, &info) != 0)
        return;
    if (seek_owns_signal(&p->seek, &info)) {
        signals_repair(p, SIGTRAP);
        follow_seek(p, seek_continue(&p->seek, &p->tracee));
        return;
    }
    seek_cancel(&p->seek, &p->tracee);
    if (!traps_emulate(p, &info))
        signals_on_delivery(p, &info);
}

/* SIGKILL comes with no stop. Inside a system call, the position is known all the same. */
static void on_end(struct process *p)
{
    p->parked = PARKED_NOT;
    if (p->interval == NULL)
        return;
    if (p->call_state != CALL_NONE) {
        boundary_at_call(p, REASON_SIGNAL, false);
        return;
    }
    ledger_add_problem(p->ledger, "the program was killed without warning, and what it did after "
                                  "its last system call or snapshot is not known");
    boundary_cut_short(p);
}

static void on_stop(struct process *p, int status)
{
    bool was_interrupted = p->interrupt_sent;
    p->interrupt_sent = false;
    if (tracee_fetch_registers(&p->tracee) != 0)
        return;
    if (stop_event(status) == PTRACE_EVENT_STOP) {
        on_trap_stop(p, WSTOPSIG(status));
    } else if (stop_event(status) == PTRACE_EVENT_EXEC) {
        p->image_replaced = true;
        process_resume(p, 0);
    } else if (WSTOPSIG(status) != SYSCALL_STOP) {
        on_signal_stop(p);
    } else if (p->call_state == CALL_ENTERED) {
        syscalls_on_exit(p);
    } else {
        seek_cancel(&p->seek, &p->tracee);
        syscalls_on_entry(p, was_interrupted);
    }
}

void process_on_status(struct process *p, int status)
{
    if (WIFSTOPPED(status)) {
        on_stop(p, status);
    } else {
        p->tracee.ended = true;
        p->tracee.end_status = status;
    }
    if (p->tracee.ended)
        on_end(p);
}

static void try_to_unpark(struct process *p)
{
    if (!(p->parked == PARKED_FOR_DRAIN ? scheduler_is_drained(p->scheduler)
                                        : scheduler_admits_master(p->scheduler)))
        return;
    p->ledger->master_waited_ns += now_ns() - p->parked_since_ns;
    p->parked = PARKED_NOT;
    process_resume(p, 0);
}

uint64_t process_poll(struct process *p)
{
    if (p->parked != PARKED_NOT)
        try_to_unpark(p);
    /* An interruption could change what a system call does, so none is sent into one. */
    if (p->interval == NULL || p->parked != PARKED_NOT || p->call_state != CALL_NONE ||
        p->interrupt_sent || p->seek.state != SEEK_IDLE)
        return UINT64_MAX;
    if ((boundary_review(p) || hold_has_expired(p)) && wants_timer_stop(p)) {
        p->interrupt_sent = true;
        ptrace(PTRACE_INTERRUPT, p->tracee.pid, NULL, NULL);
        return UINT64_MAX;
    }
    return p->signals.held_mask != 0 ? MIN(p->next_review_ns, p->signals.hold_until_ns)
                                     : p->next_review_ns;
}
