#include "master/capture/tree/tree.h"

#include "master/capture/direct/direct.h"
#include "master/capture/fallbacks/fallbacks.h"
#include "master/capture/lifecycle/lifecycle.h"
#include "master/capture/residence/residence.h"
#include "master/capture/stops/stops.h"
#include "master/capture/transparency/call_state.h"
#include "master/capture/transparency/restarts.h"
#include "master/capture/transparency/settings.h"
#include "master/capture/turns/journalling.h"
#include "master/capture/turns/turns.h"
#include "master/os/host.h"

#include <utlist.h>

/* Processes that outlive the root are released once they use under 1% of the CPU for this long. */
#define IDLE_LIMIT_NS (3 * SECOND_NS)

void tree_begin(struct tree *tree, const struct tracee *root)
{
    struct process *p = lifecycle_add_process(tree, root->pid, getpid());
    p->mode = MODE_WATCHED;
    struct thread *t = lifecycle_add_thread(p, root->pid);
    t->image_replaced = true;
    settings_begin(t);
    call_state_scan_descriptors(tree, root->pid);
    tree->has_low_water_marks = descriptor_own_input_has_mark();
    tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
}

static bool is_kept(const struct process *p)
{
    return !p->has_ended && p->mode != MODE_RELEASED;
}

static struct process *find_process(const struct tree *tree, pid_t pid)
{
    EACH_NODE (p, tree->processes) {
        if (p->pid == pid && !p->has_ended)
            return p;
    }
    return NULL;
}

static bool on_end(struct tree *tree, pid_t pid, int status)
{
    struct thread *t = tree_find_thread(tree, pid);
    struct process *p = find_process(tree, pid);
    bool is_root = pid == tree->root && !tree->root_has_ended;
    if (is_root) {
        tree->root_has_ended = true;
        tree->root_status = status;
    }
    if (p != NULL && p->timeline != NULL) {
        stats_process(tree->stats, p->timeline->process)->status = status;
        stats_process(tree->stats, p->timeline->process)->has_status = true;
    }
    if (p != NULL)
        lifecycle_end_process(p);
    else if (t != NULL)
        lifecycle_on_thread_end(t);
    return is_root || p != NULL || t != NULL;
}

bool tree_on_status(struct tree *tree, pid_t pid, int status)
{
    if (!WIFSTOPPED(status))
        return on_end(tree, pid, status);
    struct thread *t = stop_event(status) == PTRACE_EVENT_EXEC
                           ? lifecycle_find_exec_survivor(tree, pid)
                           : tree_find_thread(tree, pid);
    if (t == NULL) /* a child can stop before its parent has told of it */
        children_set_aside(pid, status, true);
    else if (t->process->mode == MODE_ANALYSED && t->process->memory_group->holder == t)
        stops_on_analysed(t, status);
    else if (t->process->mode == MODE_DIRECT && t->process->memory_group->holder == t)
        direct_on_stop(t, status);
    else if (process_has_tool(t->process))
        turn_request(t, status);
    else if (t->process->mode == MODE_WATCHED)
        stops_on_watched(t, status);
    else
        release_on_stop(t, status);
    return true;
}

/* Returns when to call again at the latest. */
static uint64_t hand_turn_on(struct process *p)
{
    uint64_t deadline = UINT64_MAX;
    struct thread *granted = p->is_dying ? NULL : turn_poll(p, &deadline);
    if (granted == NULL)
        return deadline;
    if (granted->process->mode == MODE_WATCHED)
        stops_resume_watched(granted);
    else if (granted->process->mode == MODE_DIRECT)
        direct_take_turn(granted);
    else if (granted->waiting_status != 0)
        stops_on_analysed(granted, granted->waiting_status);
    else
        stops_go_on(granted);
    return 0;
}

static uint64_t poll_analysed(struct process *p)
{
    const struct scheduler *s = p->tree->scheduler;
    if (p->interval != NULL && journalling_is_up_to_date(p) && pauses_hold(p)) {
        if (p->journalled != NULL && p->journalled->parked == PARKED_FOR_ROOM)
            p->journalled->parked = PARKED_IN_PAUSE;
        journalling_close(p, REASON_PAUSE);
        return 0;
    }
    uint64_t deadline = hand_turn_on(p);
    struct thread *holder = p->memory_group->holder;
    if (holder != NULL && holder->process == p && !s->is_abandoned) {
        uint64_t own = stops_poll_analysed(holder);
        deadline = MIN(deadline, own);
    }
    return deadline;
}

static uint64_t poll_direct(struct process *p)
{
    const uint64_t for_turn = hand_turn_on(p), own = p->mode == MODE_DIRECT ? direct_poll(p) : 0;
    return MIN(for_turn, own);
}

static void forget_detached(struct process *p)
{
    struct tree *tree = p->tree;
    struct thread *t, *following;
    DL_FOREACH_SAFE (p->threads, t, following) {
        if (t->is_detached)
            lifecycle_remove_thread(t);
    }
    if (p->threads == NULL && tree->is_attached && p->pid == tree->root && !tree->root_has_ended)
        tree->root_has_ended = tree->root_is_detached = true;
    if (p->threads == NULL)
        lifecycle_end_process(p);
    else if (tree->root_has_ended || tree->is_attached)
        release_request_detach(p);
}

static void free_if_done(struct process *p)
{
    if (p->timeline != NULL && !scheduler_is_done_with(p->tree->scheduler, p->timeline))
        return;
    views_sweep(&p->mappings.views, UINT64_MAX);
    if (p->timeline != NULL) {
        last_window_conclude(p);
        source_forget_process(p->tree->pipeline, p->timeline);
    }
    lifecycle_free_process(p);
}

/* A new thread has the traps but no dead-man switch yet, so it must not find the vDSO restored. */
static bool is_starting_thread(const struct process *p)
{
    EACH_NODE (t, p->threads) {
        if (!t->is_ready && t->parked == PARKED_NOT && t->call_state == CALL_ENTERED &&
            t->rule.handling == HANDLE_CLONE && (t->call.args[CLONE_FLAGS] & CLONE_THREAD))
            return true;
    }
    return false;
}

/* Once it is detached, a process writes shared memory with no turn. */
static bool is_group_paused(const struct process *member)
{
    EACH_NODE (p, member->tree->processes) {
        if (p->memory_group == member->memory_group && p->interval != NULL)
            return false;
    }
    return true;
}

/* Only a hand-over tells whether a function that the tool has called is still under way. */
static bool may_be_in_tools_call(const struct process *p)
{
    return p->tree->options->tool_changes_program &&
           (p->direct.tenant != NULL || p->direct.awaits_return);
}

static void tell_of_wait(struct process *p)
{
    if (p->direct.awaits_return && !p->direct.has_told_of_wait)
        fprintf(stderr,
                "superdbi: process %d is detached once a function that the tool has called "
                "returns; another Ctrl-C may crash it\n",
                p->pid);
    p->direct.has_told_of_wait |= p->direct.awaits_return;
}

/* Slices map steady files themselves, and must not see the process change one afterwards. */
static bool may_detach(const struct process *p)
{
    const struct tree *tree = p->tree;
    return is_group_paused(p) && !p->is_dying && p->threads != NULL && !is_starting_thread(p) &&
           !vforks_has_followed_child(p) && !may_be_in_tools_call(p) &&
           !(scheduler_is_busy(tree->scheduler) &&
             (tree->pause_requesters != NULL ||
              file_call_may_write_steady(p->threads->tracee.pid, &tree->files)));
}

static uint64_t poll_process(struct process *p)
{
    const struct barrier *barrier = pipeline_barrier_of(p->tree->pipeline, p->timeline);
    uint64_t first_needed =
        p->timeline == NULL
            ? 0
            : MIN(p->timeline->merged, barrier != NULL ? barrier->kept_from : UINT64_MAX);
    if (p->swept_to != first_needed)
        views_sweep(&p->mappings.views, p->swept_to = first_needed);
    if (is_kept(p) && p->tree->scheduler->is_abandoned)
        release_process(p, NULL);
    if (is_kept(p) && p->timeline != NULL)
        last_window_poll(p);
    if (is_kept(p))
        fallbacks_poll(p);
    if (is_kept(p) && p->direct.cause != NULL && process_is_replayed_for_gdb(p))
        release_process(p, p->direct.cause); /* it has come to share memory with a direct one */
    uint64_t deadline = UINT64_MAX;
    if (is_kept(p))
        deadline = fallback_poll(p)           ? 0
                   : p->mode == MODE_ANALYSED ? poll_analysed(p)
                   : p->mode == MODE_DIRECT   ? poll_direct(p)
                                              : stops_poll_watched(p);
    if (is_kept(p) && p->tree->is_leaving && may_detach(p))
        release_process(p, NULL);
    else if (is_kept(p) && p->tree->is_leaving)
        tell_of_wait(p);
    if (!p->has_ended && p->mode == MODE_RELEASED)
        forget_detached(p);
    uint64_t timeout = restarts_poll(p);
    if (p->has_ended)
        free_if_done(p);
    return MIN(deadline, timeout);
}

/* A shell does not wait for a daemon, and neither should its user have to. */
static void release_idle_survivors(struct tree *tree)
{
    uint64_t now = now_ns(), cpu_ns = 0;
    if (tree->idle.since_ns != 0 && now - tree->idle.since_ns < IDLE_LIMIT_NS)
        return;
    EACH_NODE (p, tree->processes) {
        clockid_t clock;
        if (!p->has_ended && clock_getcpuclockid(p->pid, &clock) == 0)
            cpu_ns += clock_ns(clock);
    }
    bool is_idle = tree->idle.since_ns != 0 && cpu_ns - tree->idle.cpu_ns < IDLE_LIMIT_NS / 100 &&
                   !scheduler_is_busy(tree->scheduler) &&
                   tree->idle.slices == tree->stats->slices->len;
    tree->idle = (__typeof__(tree->idle)){now, cpu_ns, tree->stats->slices->len};
    EACH_NODE (p, is_idle ? tree->processes : NULL) {
        if (is_kept(p))
            release_process(p, process_has_tool(p) ? "outlived the program, and sat idle" : NULL);
    }
}

uint64_t tree_poll(struct tree *tree)
{
    tree->is_leaving |= tree->is_attached && tree->root_has_ended;
    if (tree->root_has_ended && tree->thread_count > 0 && !tree->is_leaving)
        release_idle_survivors(tree);
    uint64_t deadline = UINT64_MAX;
    struct process *p, *following;
    DL_FOREACH_SAFE (tree->processes, p, following) {
        uint64_t own = poll_process(p);
        deadline = MIN(deadline, own);
    }
    return deadline;
}

bool tree_runs_lone_thread(const struct tree *tree, pid_t tid)
{
    const struct thread *t = tree->thread_count == 1 ? tree_find_thread(tree, tid) : NULL;
    if (t == NULL || t->process->memory_group->holder != t)
        return false;
    if (t->process->mode == MODE_DIRECT)
        return direct_runs_on(t);
    const struct interval *interval = t->process->interval;
    return t->parked == PARKED_NOT && interval != NULL &&
           interval->data->journal.bytes >
               interval->data->events_offset + 4 * sizeof(struct event_record);
}

bool tree_has_ended(const struct tree *tree)
{
    return tree->root_has_ended && tree->processes == NULL;
}
