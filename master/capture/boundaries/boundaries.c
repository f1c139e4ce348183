#include "master/capture/boundaries/boundaries.h"

#include "master/capture/fallbacks/fallbacks.h"
#include "master/capture/lifecycle/lifecycle.h"
#include "master/capture/syscalls/syscall_table.h"
#include "master/capture/turns/journalling.h"
#include "master/capture/turns/turns.h"
#include "master/os/host.h"
#include "master/pipeline/survey.h"
#include "tools/base/invariant.h"

#include <errno.h>

#define UNKNOWN_WRITER_PATIENCE_NS (2 * SECOND_NS)
#define SHORTEST_REVIEW_NS (MILLISECOND_NS / 4)
#define REVIEW_GAP_NS_A_THREAD 20000 /* for a usage, the kernel sums all threads three times */

/* When to look again at an interval that may use so much more. */
static uint64_t find_review_delay_ns(const struct process *p, struct interval_limits left)
{
    const bool is_due = left.native_ns == 0;
    uint64_t longest_ns = pacing_review_ns(&p->tree->scheduler->pacing, is_due ? 0 : left.bytes);
    longest_ns = MIN(longest_ns, MAX(MILLISECOND_NS, p->fallbacks.memory.filling_ns));
    return MAX(p->thread_count * REVIEW_GAP_NS_A_THREAD,
               is_due ? longest_ns : CLAMP(left.native_ns, SHORTEST_REVIEW_NS, longest_ns));
}

bool boundary_review(struct process *p, uint64_t now)
{
    if (p->boundary_due != REASON_PAUSE && pauses_hold(p))
        p->next_review_ns = 0;
    if (now < p->next_review_ns)
        return false;
    struct usage usage = usage_meter_read(&p->meter);
    struct interval_limits limits = scheduler_limit_interval(p->tree->scheduler, p->timeline);
    struct interval_limits left = {excess(limits.native_ns, usage.native_ns),
                                   excess(limits.bytes, usage.written_bytes + p->journal->bytes)};
    const bool lacks_room = fallbacks_review_memory(p, usage);
    p->next_review_ns = now + find_review_delay_ns(p, left);
    if (pauses_hold(p))
        p->boundary_due = REASON_PAUSE;
    else if (left.native_ns == 0)
        p->boundary_due = REASON_TIMER;
    else if (lacks_room || usage.written_bytes + p->journal->bytes > limits.bytes)
        p->boundary_due = REASON_MEMORY;
    return true;
}

bool boundary_may_use_signature(const struct process *p)
{
    if (p->fallbacks.memory.cannot_fork)
        return false;
    return p->boundary_due == REASON_PAUSE ||
           (p->boundary_due != REASON_NONE &&
            scheduler_limit_interval(p->tree->scheduler, p->timeline).native_ns != UINT64_MAX);
}

/* With more threads, the records of another would have to wait behind the progress point. */
bool boundary_wants_progress_point(const struct process *p)
{
    return p->thread_count == 1 && source_needs_progress_point(p->tree->pipeline, p->interval);
}

static bool leaves_memory_behind(const struct thread *t, enum reason reason)
{
    const struct process *p = t->process;
    return reason == REASON_EXIT && process_runs_alone(p) && p->vfork_parent == NULL &&
           p->vfork_children == 0 && !t->tracee.is_foreign && !p->tree->options->careful &&
           !p->tree->scheduler->rules.sink.snapshots && !tracee_holds_robust_locks(&t->tracee);
}

/* Whether the process can go direct if it gets no snapshot here. At a call, its interval can end
 * with no reference; and a lone thread can run on to its next call. */
static bool may_do_without(const struct thread *t, const struct end_record *end, enum reason reason)
{
    return process_may_go_direct(t->process) && reason != REASON_SIGNAL && reason != REASON_DEATH &&
           (end == NULL || end->kind != END_AT_SIGNATURE || process_runs_alone(t->process));
}

static int try_snapshot(struct thread *t, int *signal, enum reason reason,
                        struct snapshot **snapshot)
{
    struct process *p = t->process;
    const struct snapshot_request request = {.is_our_child =
                                                 p->pid == p->tree->root && !t->tracee.is_foreign,
                                             .is_last = leaves_memory_behind(t, reason),
                                             .most_copied_bytes = fallbacks_limit_copies(p)};
    const uint64_t start = clock_ns(p->meter.clock) + clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    const int err = snapshot_take(&t->tracee, &p->mappings.views, request, signal, snapshot);
    if (err && p->interval != NULL)
        p->interval->data->is_forked_within = true;
    if (err)
        return err;
    p->last_snapshot_ns = clock_ns(p->meter.clock) + clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start;
    p->fallbacks.memory.copied_bytes = (*snapshot)->copied_bytes;
    return 0;
}

/* Returns NULL if the process has been released, or is to go direct. */
static struct snapshot *take_snapshot(struct thread *t, int signal, const struct end_record *end,
                                      enum reason reason)
{
    struct process *p = t->process;
    struct snapshot *snapshot;
    uint64_t failing_since_ns = 0;
    p->mappings.views.tracers = process_memory_owner(p)->stub.ranges;
    patches_lift(process_patches(p), &t->tracee, PATCH_ANY);
    for (int err; (err = try_snapshot(t, &signal, reason, &snapshot)) != 0;) {
        if (err == -ENOMEM && failing_since_ns != 0 && may_do_without(t, end, reason)) {
            fallbacks_do_without_snapshot(p);
            break;
        }
        if ((err != -EAGAIN && err != -ENOMEM) || !tree_wait_for_room(p->tree, &failing_since_ns)) {
            release_after_failure(t, signal, "take a snapshot", err);
            break;
        }
        survey_take(p->tree->pipeline);
    }
    return snapshot;
}

/* After take_snapshot has given none. */
static bool goes_on_without(const struct thread *t, const struct end_record *end)
{
    return thread_is_followed(t) && t->process->fallbacks.memory.cannot_fork &&
           (end == NULL || end->kind != END_AT_SIGNATURE);
}

/* While another thread's call may write memory unseen, no snapshot can be a reference. This thread
 * will most likely make a call soon; if it waits for the other, the boundary is tried anyway. */
static bool must_put_off(const struct thread *t, const struct end_record *end, struct cause cause)
{
    return end != NULL && end->kind == END_AT_SIGNATURE && cause.reason != REASON_SIGNAL &&
           now_ns() - t->process->memory_group->turn_start_ns < UNKNOWN_WRITER_PATIENCE_NS &&
           turn_has_unknown_writer(t);
}

static struct snapshot *as_reference(const struct thread *t, const struct end_record *end,
                                     struct snapshot *snapshot)
{
    return end->kind != END_AT_SIGNATURE && turn_has_unknown_writer(t) ? NULL : snapshot;
}

static void open_interval(struct thread *t, struct snapshot *start)
{
    struct process *p = t->process;
    struct tree *tree = p->tree;
    struct state_record state;
    guards_clear_copy(process_patches(p), &start->tracee);
    int err = INVARIANT(p->interval == NULL) ? tracee_capture(&t->tracee, &state) : -EBUSY;
    if (err == 0)
        p->interval = source_open(tree->pipeline, p->timeline, start, &state, &err);
    if (err) {
        release_after_failure(t, 0, "start a journal", err);
        return;
    }
    vforks_note_start(p, start);
    p->journal = &p->interval->data->journal;
    p->mappings.views.current_slice = p->interval->index;
    journalling_begin(t);
    usage_meter_restart(&p->meter);
    p->interval->data->start_cpu_ns = p->meter.start.cpu_ns;
    p->calls_recorded = 0;
    p->boundary_due = REASON_NONE;
    p->next_review_ns =
        recent_ns() +
        find_review_delay_ns(p, scheduler_limit_interval(tree->scheduler, p->timeline));
    affinity_review(&t->affinity, t->tracee.pid, p->thread_count == tree->thread_count);
    if (!scheduler_admits_master(tree->scheduler))
        thread_park(t, PARKED_FOR_ROOM);
}

/* Ends the open interval, if `end` is given, with the snapshot that starts the next. Returns false
 * if it has done neither. */
static bool end_and_open(struct thread *t, struct end_record *end, struct cause cause)
{
    struct process *p = t->process;
    if (end == NULL && !pauses_hold(p))
        fallbacks_expect_snapshot(p);
    const bool needs_snapshot = end != NULL || !pauses_hold(p);
    struct usage usage = journalling_usage(p);
    struct snapshot *snapshot = needs_snapshot && !must_put_off(t, end, cause)
                                    ? take_snapshot(t, 0, end, cause.reason)
                                    : NULL;
    if (needs_snapshot &&
        (snapshot == NULL ? !goes_on_without(t, end) : must_put_off(t, end, cause))) {
        if (snapshot != NULL)
            p->interval->data->is_forked_within = true;
        snapshot_release(snapshot);
        return false;
    }
    const bool pauses = snapshot == NULL || pauses_hold(p);
    if (end != NULL) {
        struct snapshot *reference = as_reference(t, end, snapshot);
        cause.flows_on &= !pauses && reference != NULL;
        journalling_seal(p, end, cause, reference, usage);
    }
    if (pauses)
        thread_park(t, PARKED_IN_PAUSE);
    else
        open_interval(t, snapshot);
    snapshot_release(snapshot);
    return true;
}

static bool pass(struct thread *t, enum end_kind kind, enum reason reason, bool flows_on)
{
    struct end_record end = {.kind = kind};
    return tracee_capture(&t->tracee, &end.state) == 0 &&
           end_and_open(t, &end, (struct cause){reason, .flows_on = flows_on});
}

bool boundary_at_signature(struct thread *t, bool ends_turn)
{
    const struct process *p = t->process;
    return pass(t, END_AT_SIGNATURE,
                boundary_may_use_signature(p) ? p->boundary_due : REASON_THREAD, !ends_turn);
}

void boundary_put_progress_point(struct thread *t)
{
    struct progress_point_record record = {tracee_convert_registers(&t->tracee.regs),
                                           journalling_usage(t->process).native_ns};
    journalling_put(t->process, RECORD_PROGRESS_POINT, &record, sizeof record);
}

void boundary_pass_if_due(struct thread *t)
{
    struct process *p = t->process;
    boundary_review(p, recent_ns());
    const struct pacing *pacing = &p->tree->scheduler->pacing;
    uint64_t journal_limit = MIN(pacing_journal_bytes(pacing), pacing_slice_bytes(pacing));
    if (p->boundary_due == REASON_NONE && p->journal->bytes > journal_limit)
        p->boundary_due = REASON_MEMORY;
    /* After a fork, the child's slices may need the lane that this interval's slice holds. */
    if (p->boundary_due == REASON_NONE && !tree_is_one_process(p->tree) &&
        scheduler_is_followed(p->interval))
        p->boundary_due = REASON_FORK;
    if (p->boundary_due != REASON_NONE)
        pass(t, END_AT_ONCE, p->boundary_due, true);
}

void boundary_open(struct thread *t)
{
    end_and_open(t, NULL, (struct cause){0});
}

/* A snapshot's copy has zeros past the end of a file, and in guard pages. No call has come since
 * the last record, so the slice can take the page away there. */
static void show_missing_page(const struct thread *t, const struct end_record *end)
{
    struct process *p = t->process;
    guest_addr page = page_floor(end->fault_address);
    struct mapping_record record = {.range = {page, page + PAGE_BYTES}};
    if (p->interval != NULL && end->kind == END_AT_FAULT &&
        views_are_copied(&p->mappings.views, record.range) &&
        tracee_read_some(&t->tracee, page, &(uint8_t){0}, 1) == 0)
        journalling_put(p, RECORD_UNMAP, &record, sizeof record);
}

/* Where the journal is up to date, the frame and the new registers are like a call's effects. */
static bool journal_handler(struct thread *t, const struct end_record *end)
{
    struct process *p = t->process;
    struct state_record state;
    if (end->kind != END_AT_ONCE || p->journalled != t || p->boundary_due != REASON_NONE ||
        !scheduler_may_spare_cuts(p->tree->scheduler) || tracee_capture(&t->tracee, &state) != 0)
        return false;
    record_memory(p->journal, RECORD_WRITE, &t->tracee, end->signal_frame.start,
                  range_bytes(end->signal_frame));
    journalling_put(p, RECORD_STATE, &state, sizeof state);
    p->tree->stats->cuts_spared++;
    return true;
}

void boundary_at_handler(struct thread *t, struct end_record *end, int signal)
{
    if (journal_handler(t, end))
        return;
    show_missing_page(t, end);
    end_and_open(t, t->process->interval != NULL ? end : NULL,
                 (struct cause){REASON_SIGNAL, .detail = signal});
}

static void end_without_sequel(struct thread *t, struct end_record *end, struct cause cause,
                               int signal, bool with_reference)
{
    struct usage usage = journalling_usage(t->process);
    struct snapshot *reference =
        with_reference ? take_snapshot(t, signal, end, cause.reason) : NULL;
    if (with_reference && reference == NULL && !goes_on_without(t, end))
        return;
    if (reference != NULL && (cause.reason == REASON_EXEC || cause.reason == REASON_EXIT))
        vforks_note_end(t, reference);
    journalling_seal(t->process, end, cause, as_reference(t, end, reference), usage);
    snapshot_release(reference);
}

void boundary_at_call(struct thread *t, enum reason reason, bool with_reference)
{
    struct end_record end = {.kind = END_AT_SYSCALL};
    if (with_reference && tracee_capture(&t->tracee, &end.state) != 0)
        return;
    end.state.registers = t->call.before;
    end_without_sequel(t, &end, (struct cause){reason, .detail = t->call.number}, 0,
                       with_reference);
}

void boundary_at_death(struct thread *t, struct end_record *end, int signal, bool with_reference)
{
    show_missing_page(t, end);
    end_without_sequel(t, end, (struct cause){REASON_DEATH, .detail = signal}, signal,
                       with_reference);
}

void boundary_release_at_call(struct thread *t, const char *cause)
{
    if (t->process->mode == MODE_ANALYSED)
        boundary_at_call(t, REASON_RELEASE, true);
    if (t->process->mode == MODE_RELEASED || t->tracee.ended)
        return;
    release_process(t->process, cause);
    release_thread(t, 0);
}
