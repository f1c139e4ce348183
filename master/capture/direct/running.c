/* Sorts the stops of a direct process, and decides when a thread enters the lane and leaves it. */
#include "master/capture/direct/direct.h"

#include "master/capture/lifecycle/lifecycle.h"
#include "master/capture/residence/residence.h"
#include "master/capture/stops/stops.h"
#include "master/capture/stub/stub.h"
#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/turns.h"
#include "master/os/children.h"
#include "master/os/host.h"

#include <sys/syscall.h>
#include <sys/wait.h>

/* How long a thread keeps the turn with no call, while one that has woken is ready, or any other.
 */
#define SHORT_TURN_NS (2 * MILLISECOND_NS)
#define LONG_TURN_NS (10 * MILLISECOND_NS)
#define RETRY_NS MILLISECOND_NS

static uint64_t find_turn_end_ns(const struct memory_group *group, uint64_t running_since_ns)
{
    if (group->ready == NULL)
        return UINT64_MAX;
    return MAX(running_since_ns, group->turn_start_ns) +
           (group->ready_as[READY_WOKEN] > 0 ? SHORT_TURN_NS : LONG_TURN_NS);
}

static bool is_turn_over(const struct memory_group *group)
{
    return group->ready != NULL && now_ns() >= find_turn_end_ns(group, 0);
}

bool direct_turn_is_over(const struct thread *t)
{
    return is_turn_over(t->process->memory_group);
}

void direct_end_interval(struct thread *t, enum errand errand, enum reason reason, long detail)
{
    struct process *p = t->process;
    t->visit.reason = reason;
    t->visit.detail = detail;
    if (errand != ERRAND_END_AT_CALL) /* the lane has just handed that call over */
        notes_introduce(t);
    if (reason == REASON_EXIT || reason == REASON_DEATH)
        notes_add_last_thread_ends(p);
    notes_add(p, (struct note){NOTE_END, .end.hands_down_calls = reason == REASON_FORK});
    visit_begin(t, errand, 0);
}

bool direct_has_lane(struct thread *t)
{
    return residence_is_live(t->process) &&
           residence_prepare(t, &(const char *){NULL}) == LODGING_READY;
}

bool direct_has_business(const struct process *p)
{
    return is_turn_over(p->memory_group) || p->direct.is_due || fallback_has_lapsed(p);
}

static void enter_lane(struct thread *t)
{
    struct process *p = t->process;
    if (p->direct.is_due && !t->visit.must_settle) {
        direct_end_interval(t, ERRAND_END, REASON_TIMER, -1);
        return;
    }
    notes_introduce(t);
    p->direct.mailbox->heeds_spins = waits_are_heeded(t);
    visit_begin(t, ERRAND_RUN, 0);
}

static void leave_for_slices(struct thread *t)
{
    if (direct_has_lane(t)) {
        direct_end_interval(t, ERRAND_END, REASON_DIRECT, -1);
        return;
    }
    residence_seal(t->process, REASON_DIRECT, -1);
    fallback_return(t);
}

static void find_lodging(struct thread *t)
{
    const char *obstacle = NULL;
    const enum lodging lodging =
        pauses_hold(t->process) ? LODGING_AWAITED : residence_prepare(t, &obstacle);
    if (lodging == LODGING_AWAITED) {
        thread_park(t, PARKED_FOR_LANE);
    } else if (lodging == LODGING_FAILED) {
        if (tracee_fetch_registers(&t->tracee) != 0)
            return;
        release_process(t->process, obstacle);
        release_thread(t, 0);
    } else if (t->visit.owes_call) {
        t->visit.owes_call = false;
        calls_begin(t);
    } else if (lodging == LODGING_READY) {
        enter_lane(t);
    } else {
        t->visit.must_settle = false;
        t->visit.runs_natively = true;
        tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
    }
}

void direct_go_on(struct thread *t)
{
    if (t->process->mode != MODE_DIRECT || t->tracee.ended || holds_keep(t))
        return;
    if (t->owes_stop) /* the stop that this brings about tells whether job control still wants it */
        thread_interrupt(t);
    if (t->visit.owes_call || t->hold.carries_command) {
        find_lodging(t);
    } else if (t->call_state != CALL_NONE || t->owes_stop || t->visit.is_dying) {
        tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
    } else {
        signal_state_stop_holding(t);
        if (!t->visit.must_settle && stops_may_inject(t, 0) && fallback_has_lapsed(t->process))
            leave_for_slices(t);
        else
            find_lodging(t);
    }
}

static void on_event_stop(struct thread *t, int signal)
{
    struct process *p = t->process;
    t->owes_stop = false;
    if (p->pid == p->tree->root)
        p->tree->root_stop_signal = signal != SIGTRAP ? signal : 0;
    if (signal != SIGTRAP && holds_keep_stopped(t))
        return;
    if (signal != SIGTRAP) {
        turn_give_up(t);
        t->is_listening = true;
        tracee_resume(&t->tracee, PTRACE_LISTEN, 0);
    } else if (p->direct.interval == NULL && t->call_state == CALL_NONE &&
               tracee_has_trap_pending(&t->tracee)) {
        tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
    } else if (p->direct.interval == NULL && t->call_state == CALL_NONE && !t->visit.is_dying &&
               turn_is_due_at_call(p->memory_group)) {
        turn_pass(t, READY_PREEMPTED);
    } else {
        direct_go_on(t);
    }
}

/* A thread may have slept in the stub since before its process went direct. Returns whether the
 * stop has been dealt with. */
static bool leave_stub(struct thread *t, int status)
{
    const enum stub_stop stop = stub_take_stop(t, status);
    if (stop == STUB_STOP_OTHER || stop == STUB_STOP_DEFERRED)
        return stop == STUB_STOP_DEFERRED;
    if (stop == STUB_STOP_IN_CALL && stop_event(status) == 0)
        tracee_requeue_signal(&t->tracee, WSTOPSIG(status));
    t->owes_stop |= stop_event(status) != 0 && WSTOPSIG(status) != SIGTRAP;
    if (t->call_state == CALL_ENTERED)
        calls_on_exit(t);
    else
        direct_go_on(t);
    return true;
}

void direct_on_stop(struct thread *t, int status)
{
    const bool was_interrupted = t->interrupt_sent;
    const int event = stop_event(status), signal = WSTOPSIG(status);
    t->interrupt_sent = t->is_listening = t->visit.runs_natively = false;
    if (tracee_fetch_registers(&t->tracee) != 0 || leave_stub(t, status))
        return;
    if (t->visit.page_wait.start != 0) {
        page_waits_on_stop(t, status);
        return;
    }
    const enum visit_stop stop =
        t->process->direct.tenant == t ? visit_take_stop(t, status) : VISIT_TURNED_BACK;
    if (stop == VISIT_HANDED_OVER)
        hand_overs_take(t, was_interrupted);
    if (stop != VISIT_TURNED_BACK)
        return;

    siginfo_t info;
    if (event == PTRACE_EVENT_STOP) {
        on_event_stop(t, signal);
    } else if (event != 0) {
        lifecycle_on_event(t, event);
        if (t->process->mode == MODE_DIRECT)
            tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
    } else if (signal == SYSCALL_STOP && t->call_state == CALL_ENTERED) {
        calls_on_exit(t);
    } else if (signal == SYSCALL_STOP) {
        calls_on_entry(t, was_interrupted);
    } else if (ptrace(PTRACE_GETSIGINFO, t->tracee.pid, NULL, &info) == 0) {
        signals_on_stop(t, &info);
    }
}

void direct_take_turn(struct thread *t)
{
    t->visit.works = false;
    if (t->waiting_status != 0)
        direct_on_stop(t, t->waiting_status);
    else
        direct_go_on(t);
}

/* When the tenant is to yield. A turn is counted from when the lane has got past its notes, since
 * a slow tool might otherwise never get to the program. */
static uint64_t find_yield_ns(const struct thread *t)
{
    const struct process *p = t->process;
    const struct direct *direct = &p->direct;
    if (t->visit.errand != ERRAND_RUN)
        return UINT64_MAX;
    if (direct->is_due || t->owes_stop || pauses_hold(p) || !residence_is_live(p) ||
        fallback_has_lapsed(p) || (thread_is_to_be_held(t) && !t->hold.carries_command))
        return 0;
    const uint64_t for_signal = t->signals.held_mask != 0 ? t->signals.hold_until_ns : UINT64_MAX;
    if (direct->running_since_ns == 0)
        return for_signal;
    if (p->tree->is_leaving) /* to see whether the tool's call has returned */
        return MIN(for_signal, direct->running_since_ns + RETRY_NS);

    const struct memory_group *group = p->memory_group;
    const uint64_t for_look =
        group->ready != NULL && !group->rest.lets_spin
            ? MAX(group->next_look_ns, direct->running_since_ns + FIRST_LOOK_NS)
            : UINT64_MAX;
    return MIN(MIN(for_signal, for_look), find_turn_end_ns(group, direct->running_since_ns));
}

static uint64_t poll_tenant(struct thread *t)
{
    struct process *p = t->process;
    struct direct *direct = &p->direct;
    if (direct->running_since_ns == 0 && direct->mailbox->note_count == 0)
        direct->running_since_ns = now_ns();
    direct->mailbox->heeds_spins = waits_are_heeded(t);
    residence_review(p);
    affinity_review(&t->affinity, t->tracee.pid, p->thread_count == p->tree->thread_count);
    const bool may_be_awaited = direct->withholds_pages && p->memory_group->ready != NULL;
    const uint64_t yield_ns = find_yield_ns(t);
    if (yield_ns <= recent_ns() || (may_be_awaited && visit_awaits_page(p)))
        return visit_hurry(p);
    if (direct->signal_for_lane != 0 && !direct->awaits_proxy && !t->interrupt_sent)
        thread_interrupt(t);
    if (may_be_awaited && p->memory_group->ready_as[READY_WOKEN] > 0)
        return recent_ns() + RETRY_NS / 10;
    return MIN(yield_ns,
               direct->running_since_ns != 0 ? direct->next_review_ns : recent_ns() + RETRY_NS);
}

/* The tool wants none of the program for now, so the thread runs natively. */
static uint64_t poll_native(struct thread *t)
{
    const struct process *p = t->process;
    const bool is_for_good = scheduler_is_past_windows(p->tree->scheduler, p->timeline);
    const uint64_t end_ns = MIN(is_for_good ? UINT64_MAX : p->direct.native_until_ns,
                                find_turn_end_ns(p->memory_group, 0));
    if (recent_ns() < end_ns)
        return end_ns;
    thread_interrupt(t);
    return UINT64_MAX;
}

uint64_t direct_poll(struct process *p)
{
    const uint64_t for_pages = page_waits_poll(p), for_calls = stops_poll_pauses(p);
    const uint64_t for_pauses = MIN(for_pages, for_calls);
    struct thread *t = p->memory_group->holder;
    if (t == NULL || t->process != p)
        return for_pauses;
    if (t->parked == PARKED_FOR_LANE) {
        t->parked = PARKED_NOT;
        direct_go_on(t);
        if (t->parked == PARKED_FOR_LANE)
            return recent_ns() + RETRY_NS;
        turn_restart_clock(p->memory_group);
        return 0;
    }
    const bool runs_natively = t->visit.runs_natively && !t->interrupt_sent;
    const uint64_t own = p->direct.tenant == t ? poll_tenant(t)
                         : runs_natively       ? poll_native(t)
                                               : UINT64_MAX;
    return MIN(for_pauses, own);
}

bool direct_runs_on(const struct thread *t)
{
    const struct direct *direct = &t->process->direct;
    return t->parked == PARKED_NOT && direct->mailbox != NULL && !direct->awaits_proxy &&
           t->signals.held_mask == 0 && !direct->mailbox->wants_yield;
}
