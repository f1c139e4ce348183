/* The life of an interval: from its opening, by way of the sink, to its release. */
#include "master/schedule/internal.h"
#include "tools/base/log.h"

#include <stdio.h>

#define TO(state) (1U << INTERVAL_##state)

/* clang-format off */
static const struct {
    const char *name;
    unsigned successors;
} states[INTERVAL_STATES] = {
    [INTERVAL_WAITING]     = {"waiting",     TO(RUNNING) | TO(COUNTED) | TO(DONE) | TO(ABANDONED)},
    [INTERVAL_RUNNING]     = {"running",     TO(WAITING) | TO(UNCHECKED) | TO(COUNTED) |
                                             TO(UNCOUNTABLE) | TO(DONE) | TO(ABANDONED)},
    [INTERVAL_UNCHECKED]   = {"unchecked",   TO(WAITING) | TO(COUNTED) | TO(DONE) | TO(ABANDONED)},
    [INTERVAL_COUNTED]     = {"counted",     TO(WAITING) | TO(DONE) | TO(ABANDONED)},
    [INTERVAL_UNCOUNTABLE] = {"uncountable", TO(WAITING) | TO(DONE) | TO(ABANDONED)},
    [INTERVAL_DONE]        = {"done",        TO(DELIVERED) | TO(ABANDONED)},
    [INTERVAL_DELIVERED]   = {"delivered",   TO(RELEASED) | TO(ABANDONED)},
    [INTERVAL_ABANDONED]   = {"abandoned",   TO(RELEASED)},
    [INTERVAL_RELEASED]    = {"released",    0},
};
/* clang-format on */

void interval_move(struct interval *interval, enum interval_state to)
{
    LOG(LOG_SCHEDULE, "slice %" PRIu64 " (%" PRIu64 " of process %d): %s -> %s", interval->entry,
        interval->index, interval->timeline->pid, states[interval->state].name, states[to].name);
    INVARIANT(states[interval->state].successors >> to & 1);
    INVARIANT((to == INTERVAL_RUNNING) == (interval->lane != NULL));
    interval->state = to;
}

struct slice_name interval_name(const struct scheduler *s, const struct interval *interval)
{
    struct slice_name name;
    int length = snprintf(name.text, sizeof name.text, "slice %" PRIu64, interval->entry);
    if (s->stats->processes->len > 1)
        snprintf(name.text + length, sizeof name.text - (size_t)length, " of process %d",
                 interval->timeline->pid);
    return name;
}

void on_open(struct scheduler *s, const struct event *event)
{
    struct interval *interval = event->interval;
    struct timeline *timeline = interval->timeline;
    INVARIANT(!timeline->has_ended);
    interval->starts_image &= timeline->ended_at_exec;
    interval->index = timeline->opened++;
    interval->entry = s->stats->slices->len;
    interval->region_sums = g_array_new(FALSE, FALSE, sizeof(struct region_sum));
    struct slice_entry *entry = entry_of(s, interval);
    entry->pid = timeline->pid;
    entry->process = timeline->process;
    entry->master_start_ns = s->now_ns;
    entry->direct_cause = interval->direct_cause;
    timeline->live++;
    timeline->is_direct = interval_is_direct(interval);
    payoff_note_opening(interval);
    if (!timeline->flows_on)
        room_note_fork(s, interval->first_fork);
    DL_APPEND(s->intervals, interval);
    if (s->is_abandoned)
        interval_move(interval, INTERVAL_ABANDONED);
}

static void release(struct scheduler *s, struct interval *interval)
{
    interval_move(interval, INTERVAL_RELEASED);
    interval->timeline->live--;
    DL_DELETE(s->intervals, interval);
    call_check_drop_log(&interval->calls);
    call_history_clear(&interval->calls.truths);
    g_free(interval->unchecked);
    g_free(interval->cause_of_loss);
    g_clear_pointer(&interval->region_sums, g_array_unref);
    act(s, (struct action){DO_RELEASE, .interval = interval});
}

static void note_merged(struct scheduler *s, struct timeline *timeline, uint64_t merged)
{
    if (!INVARIANT(merged >= timeline->merged && merged <= timeline->opened))
        return;
    s->stats->slices_merged += merged - timeline->merged;
    timeline->merged = merged;
    struct interval *interval, *following;
    DL_FOREACH_SAFE (s->intervals, interval, following) {
        if (interval->timeline == timeline && interval->index < merged)
            release(s, interval);
    }
}

static bool may_deliver(const struct scheduler *s, const struct interval *interval)
{
    return interval->state == INTERVAL_DONE && interval->is_sealed &&
           (!s->rules.sink.in_order ||
            (!s->sink_is_busy && interval->index == interval->timeline->merged));
}

static void deliver(struct scheduler *s, struct interval *interval)
{
    interval_move(interval, INTERVAL_DELIVERED);
    if (slicing_of(s)->keeps_state) {
        note_merged(s, interval->timeline, interval->index + 1);
        return;
    }
    act(s, (struct action){DO_DELIVER, .interval = interval});
    s->sink_is_busy = s->rules.sink.in_order;
    /* The snapshot of a skipped interval need not wait for slow slices before it. */
    if (!s->rules.sink.in_order && interval->pass != PASS_WHOLE &&
        entry_of(s, interval)->omission >= OMITTED_BY_WINDOWS)
        release(s, interval);
}

void interval_finish(struct scheduler *s, struct interval *interval, bool has_result)
{
    slots_stop_runs(s, interval);
    interval->has_result = has_result;
    interval_move(interval, INTERVAL_DONE);
    if (may_deliver(s, interval))
        deliver(s, interval);
}

static void describe_end(struct scheduler *s, const struct interval *interval)
{
    const struct interval_end *end = &interval->end;
    struct slice_entry *entry = entry_of(s, interval);
    entry->reason = end->reason;
    entry->detail = end->detail;
    entry->end_kind = end->kind;
    entry->master_end_ns = s->now_ns;
    entry->native_ns = end->native_ns;
    entry->snapshot_ns = end->snapshot_ns;
    entry->copying_ns = end->copying_ns;
    entry->user_ns = end->user_ns;
    entry->written_bytes = end->written_bytes;
    s->stats->slices_cramped += end->is_cramped;
    s->pacing.journal_bytes += end->journal_bytes;
    if (!interval_is_direct(interval))
        pacing_note_interval(&s->pacing, end->native_ns, end->snapshot_ns, end->copying_ns);
}

void on_seal(struct scheduler *s, const struct event *event)
{
    struct interval *interval = event->interval;
    struct timeline *timeline = interval->timeline;
    const struct interval_end *end = event->end;
    INVARIANT(!interval->is_sealed && interval->index + 1 == timeline->opened);
    interval->is_sealed = true;
    interval->end = *end;
    describe_end(s, interval);
    payoff_note_interval(s, interval);
    room_note_fork(s, end->fork);
    timeline->flows_on = end->flows_on;
    timeline->ended_at_exec = end->reason == REASON_EXEC;
    interval->longest_ns = MAX(timeline->longest_ns, end->native_ns);
    interval->most_written_bytes = MAX(timeline->most_written_bytes, end->written_bytes);
    const bool is_timed = end->flows_on && end->kind == END_AT_SIGNATURE;
    timeline->longest_ns = is_timed ? interval->longest_ns : 0;
    timeline->most_written_bytes = is_timed ? interval->most_written_bytes : 0;
    if (interval->state == INTERVAL_ABANDONED) {
        release(s, interval);
    } else if (may_deliver(s, interval)) {
        deliver(s, interval);
    } else if (end->stored_tally != NULL && !(interval->can_run && slicing_of(s)->keeps_state)) {
        interval->tally = *end->stored_tally;
        interval_move(interval, INTERVAL_COUNTED);
    }
}

void on_taken(struct scheduler *s, const struct event *event)
{
    struct timeline *timeline;
    DL_SEARCH_SCALAR(s->timelines, timeline, process, event->process);
    if (timeline != NULL)
        note_merged(s, timeline, event->count);
    s->pacing.storing_ns = event->storing_ns;
    s->sink_is_busy = false;
    EACH_INTERVAL (interval, s) {
        if (s->rules.sink.in_order && may_deliver(s, interval))
            deliver(s, interval);
    }
}

void abandon(struct scheduler *s, const char *cause)
{
    if (s->is_abandoned)
        return;
    if (cause != NULL)
        stats_add_problem(s->stats, "no slice from %" PRIu64 " on was merged: %s",
                          s->stats->slices_merged, cause);
    s->is_abandoned = true;
    s->last_report = LAST_REPORT_NONE;
    EACH_LANE (lane, s)
        slot_discard(s, lane);
    struct interval *interval, *following;
    DL_FOREACH_SAFE (s->intervals, interval, following) {
        interval_move(interval, INTERVAL_ABANDONED);
        if (interval->is_sealed) /* the source still writes to an open one */
            release(s, interval);
    }
}
