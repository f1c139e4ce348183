/* The stops of a watched process. It has no journal, so each stop is dealt with at once. While it
 * shares memory with an analysed process, its threads need the turn to run the program's code. */
#include "master/capture/stops/stops.h"

#include "master/capture/boundaries/boundaries.h"
#include "master/capture/lifecycle/lifecycle.h"
#include "master/capture/process/limits.h"
#include "master/capture/transparency/call_state.h"
#include "master/capture/transparency/restarts.h"
#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/turns.h"
#include "master/os/host.h"

#include <sys/syscall.h>

/* After an injected call, the kernel would not know that an rseq section has been interrupted. */
static void resume(struct thread *t, int delivery)
{
    struct process *p = t->process;
    if (p->memory_group->holder == t && t->call_state == CALL_NONE && p->vfork_parent == NULL &&
        shared_memory_wants_tracker(&p->shared_memory) && stops_may_inject(t, WSTOPSIG(delivery)) &&
        thread_may_inject(t)) {
        rseq_abort_section(&t->tracee);
        shared_memory_start_tracker(&p->shared_memory, &t->tracee);
    }
    tracee_resume(&t->tracee, PTRACE_SYSCALL, WSTOPSIG(delivery));
}

void stops_resume_watched(struct thread *t)
{
    resume(t, t->waiting_status);
}

/* `delivery` is the status of a signal's stop, or 0. */
static void go_on(struct thread *t, int delivery)
{
    const struct memory_group *group = t->process->memory_group;
    const bool waits = t->call_state == CALL_NONE && memory_group_is_analysed(t->process) &&
                       (group->holder != t || turn_is_due_at_call(group));
    if (waits && group->holder == t)
        turn_pass(t, READY_PREEMPTED);
    if (waits)
        turn_request(t, delivery);
    else
        resume(t, delivery);
}

/* Another thread's call may need a file; or a slice, if the process was analysed before. */
static void forget_unmapped_files(struct process *p)
{
    EACH_NODE (t, p->threads) {
        if (t->call_state != CALL_NONE && t->plan.file != NULL)
            return;
    }
    if (p->timeline == NULL ||
        (p->timeline->live == 0 && pipeline_barrier_of(p->tree->pipeline, p->timeline) == NULL))
        views_sweep(&p->mappings.views, UINT64_MAX);
}

static void finish_watched_call(struct thread *t)
{
    t->call_state = CALL_NONE;
    call_state_settle(t);
    if (t->rule.handling == HANDLE_MAPPING) {
        mapping_call_finish_watched(&t->process->mappings, &t->tracee, &t->call, t->plan.file);
        forget_unmapped_files(t->process);
    }
    sharers_finish_call(t);
    pauses_end(t);
    unsupported_finish_call(t);
    signal_state_stop_holding(t);
    signal_state_note_new_action(t);
}

/* Its locks are on descriptions that no slice holds. */
static struct call_plan plan_call(struct thread *t)
{
    struct mapping_state *mappings = &t->process->mappings;
    if (t->rule.handling == HANDLE_MAPPING)
        return mapping_call_plan_watched(mappings, &t->tracee, &t->call);
    return t->rule.file.kind == FILE_LOCKED
               ? (struct call_plan){.kind = PLAN_JOURNAL}
               : file_call_plan_use(&mappings->views, &t->tracee, t->rule.file, &t->call);
}

/* Returns false if the thread is parked, detached or gone. */
static bool enter_watched_call(struct thread *t, bool was_interrupted)
{
    struct process *p = t->process;
    t->tracee.at_syscall_entry = true;
    call_state_enter(t);
    p->wakings += was_interrupted; /* the interruption may still be pending */
    unsupported_enter_call(t);
    if (p->mode != MODE_WATCHED)
        return false;
    /* No wait tells of the first thread's end while others live. */
    if (t->call.number == SYS_exit && p->thread_count > 1 &&
        (p->memory_group->holder == t || t->tracee.pid == p->pid)) {
        lifecycle_exit_thread(t);
        return false;
    }
    unsupported_begin_call(t);
    if (t->rule.is_limit)
        limits_begin_call(t);
    if (t->rule.handling == HANDLE_SKIP)
        call_skip(&t->tracee);
    if (t->rule.handling == HANDLE_EXEC)
        stops_enter_exec(t);
    if (p->mode != MODE_WATCHED)
        return false;
    t->plan = plan_call(t);
    if (!pauses_begin(t))
        return true;
    turn_withdraw(t); /* the others may need the turn to come to their pause */
    thread_park(t, PARKED_FOR_OTHERS);
    return false;
}

static void watch_call(struct thread *t, bool was_interrupted)
{
    if (t->image_replaced) {
        finish_watched_call(t);
        stops_start_image(t);
        if (thread_is_followed(t))
            stops_go_on(t);
        return;
    }
    if (t->call_state == CALL_NONE) {
        if (!enter_watched_call(t, was_interrupted))
            return;
    } else if (!restarts_take_stop(t)) {
        finish_watched_call(t);
    }
    if (t->process->mode == MODE_WATCHED)
        go_on(t, 0);
}

uint64_t stops_poll_pauses(struct process *p)
{
    uint64_t deadline = UINT64_MAX;
    EACH_NODE (t, p->tree->pause_requesters != NULL ? p->threads : NULL) {
        if (!t->requests_pause)
            continue;
        if (t->parked == PARKED_NOT) {
            pauses_end_if_asleep(t);
        } else if (pauses_try_to_finish(t)) {
            t->parked = PARKED_NOT;
            tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
        }
        deadline = now_ns() + MILLISECOND_NS;
    }
    return deadline;
}

/* The analysed processes of a group hand the turn on. With none, all threads run. */
static uint64_t poll_turn(struct process *p)
{
    struct memory_group *group = p->memory_group;
    if (!memory_group_is_analysed(p)) {
        group->holder = NULL;
        for (struct thread *t; (t = group->ready) != NULL;) {
            turn_withdraw(t);
            stops_resume_watched(t);
        }
    }
    struct thread *t = group->holder;
    if (t == NULL || t->process != p || group->ready == NULL || t->call_state != CALL_NONE ||
        t->interrupt_sent)
        return UINT64_MAX;
    if (!turn_is_due_at_call(group))
        return now_ns() + FIRST_LOOK_NS;
    thread_interrupt(t);
    return UINT64_MAX;
}

uint64_t stops_poll_watched(struct process *p)
{
    const uint64_t for_pauses = stops_poll_pauses(p), for_turn = poll_turn(p);
    return MIN(for_pauses, for_turn);
}

void stops_on_watched(struct thread *t, int status)
{
    const bool was_interrupted = t->interrupt_sent;
    t->interrupt_sent = false;
    int event = stop_event(status), signal = WSTOPSIG(status);
    if (tracee_fetch_registers(&t->tracee) != 0)
        return;
    if (event == 0 && signal == SYSCALL_STOP) {
        watch_call(t, was_interrupted);
        return;
    }
    if (event != 0 && event != PTRACE_EVENT_STOP)
        lifecycle_on_event(t, event);
    if (event == 0 && !signal_state_note_arrival(t, signal) && t->call_state == CALL_INTERRUPTED) {
        restarts_call_off(t);
        finish_watched_call(t);
    }
    bool is_stopped = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    if (event == PTRACE_EVENT_STOP && t->process->pid == t->process->tree->root)
        t->process->tree->root_stop_signal = is_stopped ? signal : 0;
    if (t->process->mode != MODE_WATCHED)
        return;
    if (is_stopped) {
        turn_withdraw(t);
        tracee_resume(&t->tracee, PTRACE_LISTEN, 0);
    } else {
        go_on(t, event == 0 ? status : 0);
    }
}
