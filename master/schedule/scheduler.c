/* Passes each event to its handler, and answers questions about the state as a whole. */
#include "master/schedule/internal.h"

#define NEW_LANE_BYTES (24 * MIB)

/* How many more intervals may queue up once the user has asked the program to end. */
enum {
    INTERVALS_FOR_ENDING = 8,
};

void scheduler_init(struct scheduler *s, const struct options *options,
                    const struct windows *windows, struct run_stats *stats)
{
    *s = (struct scheduler){
        .options = options,
        .windows = windows,
        .stats = stats,
        .memory = {{{BOUNDLESS, BOUNDLESS, BOUNDLESS}}, options->memory_bytes, NEW_LANE_BYTES},
        .barrier = NO_END,
        .actions = g_array_new(FALSE, FALSE, sizeof(struct action))};
}

static void on_begin(struct scheduler *s, const struct event *event)
{
    const struct options *options = s->options;
    s->rules = *event->rules;
    s->pacing = (struct pacing){.lanes = slicing_of(s)->keeps_state ? 1 : options->lanes,
                                .fixed_slice_ns = options->slice_ms * MILLISECOND_NS,
                                .is_recording = s->rules.sink.snapshots,
                                .is_serial = slicing_of(s)->keeps_state,
                                .debugged_lanes = options->debug.is_wanted ? options->lanes : 0};
    room_update_budget(s);
}

static void on_share(struct scheduler *s, const struct event *event)
{
    s->memory.allowed_bytes = MAX(s->memory.allowed_bytes, event->bytes);
    room_update_budget(s);
    if (s->rules.policy != NULL && !slicing_of(s)->keeps_state)
        s->pacing.lanes = MAX(s->pacing.lanes, event->count);
}

static void on_barrier(struct scheduler *s, const struct event *event)
{
    s->barrier = event->count;
}

static void on_abandon(struct scheduler *s, const struct event *event)
{
    abandon(s, event->cause);
}

static void on_run_end(struct scheduler *s, const struct event *event)
{
    (void)event;
    INVARIANT(s->timelines == NULL && s->intervals == NULL);
    if (s->rules.policy->at_run_end != NULL && !s->is_abandoned)
        s->rules.policy->at_run_end(s);
}

static void on_process_end(struct scheduler *s, const struct event *event)
{
    (void)s;
    event->timeline->has_ended = true;
}

static void on_successor(struct scheduler *s, const struct event *event)
{
    (void)s;
    struct successor *successor = &event->lane->owner->successor;
    g_strfreev(successor->words);
    *successor = event->successor;
}

static event_handler *const handlers[] = {
    [ON_PREPARE] = on_prepare,
    [ON_BEGIN] = on_begin,
    [ON_DISPATCH] = on_dispatch,
    [ON_TICK] = on_tick,
    [ON_SHARE] = on_share,
    [ON_SURVEY] = on_survey,
    [ON_BARRIER] = on_barrier,
    [ON_HURRY] = on_hurry,
    [ON_ABANDON] = on_abandon,
    [ON_RUN_END] = on_run_end,
    [ON_PROCESS_START] = on_process_start,
    [ON_FORK] = on_fork,
    [ON_OPEN] = on_open,
    [ON_SEAL] = on_seal,
    [ON_PROCESS_END] = on_process_end,
    [ON_FORGET] = on_forget,
    [ON_TAKEN] = on_taken,
    [ON_LAUNCHED] = on_launched,
    [ON_LAUNCH_FAILED] = on_launch_failed,
    [ON_BOOTED] = on_booted,
    [ON_ASKS_TO_COMMIT] = on_asks_to_commit,
    [ON_REGION_SUM] = on_region_sum,
    [ON_CALL_LOG] = on_call_log,
    [ON_SUCCESSOR] = on_successor,
    [ON_MEASURED] = on_measured,
    [ON_FINISHED] = on_finished,
    [ON_LOST] = on_lost,
};

const GArray *scheduler_step(struct scheduler *s, const struct event *event)
{
    g_array_set_size(s->actions, 0);
    s->now_ns = event->now_ns;
    /* The answer to an action may come after a later step has discarded its lane. */
    if (event->lane == NULL || event->lane->state != SLOT_COLD)
        handlers[event->type](s, event);
    return s->actions;
}

bool scheduler_admits_master(const struct scheduler *s)
{
    const struct slicing *slicing = slicing_of(s);
    struct backlog backlog = {.is_costly = !s->is_hurried && room_spares_backlog(s)};
    EACH_INTERVAL (interval, s) {
        if (!interval->is_sealed ||
            (slicing->is_put_off != NULL && slicing->is_put_off(s, interval)))
            continue;
        bool is_held = is_behind_barrier(s, interval);
        backlog.unmerged++;
        backlog.behind_barrier += is_held;
        backlog.waiting += interval->state == INTERVAL_WAITING && !is_held;
        backlog.running += interval->state == INTERVAL_RUNNING;
        backlog.puts_off_counting |= interval->state == INTERVAL_WAITING &&
                                     s->pacing.lanes >= s->options->cores &&
                                     placement_may_spare_counting(s, interval);
        backlog.held_bytes += interval->end.held_bytes +
                              (interval->state < INTERVAL_DONE ? interval->end.slice_bytes : 0);
    }
    /* A program that is held cannot take the signal that is to end it. */
    if (s->is_hurried) {
        backlog.waiting -= MIN(backlog.waiting, INTERVALS_FOR_ENDING);
        backlog.unmerged -= MIN(backlog.unmerged - backlog.behind_barrier, INTERVALS_FOR_ENDING);
    }
    return pacing_admits_master(&s->pacing, backlog) &&
           (backlog.unmerged == 0 || room_admits_master(s));
}

bool scheduler_is_busy(const struct scheduler *s)
{
    EACH_INTERVAL (interval, s) {
        if (interval->is_sealed && !is_behind_barrier(s, interval) &&
            !slicing_of(s)->is_stalled(s, interval))
            return true;
    }
    return false;
}

bool scheduler_is_done_with(const struct scheduler *s, const struct timeline *timeline)
{
    return !is_debugged(s, timeline) &&
           (timeline->report == REPORT_SENT || (s->is_abandoned && timeline->live == 0));
}

struct interval_limits scheduler_limit_interval(const struct scheduler *s,
                                                const struct timeline *timeline)
{
    return slicing_of(s)->limit_interval(s, timeline);
}

bool scheduler_is_followed(const struct interval *interval)
{
    return interval->lane != NULL && interval->lane->owner == NULL;
}

bool scheduler_wants_progress_points(const struct scheduler *s, const struct interval *interval)
{
    return interval->state == INTERVAL_RUNNING && slicing_of(s)->wants_progress_points(s);
}

bool scheduler_clones_at_forks(const struct scheduler *s)
{
    return s->rules.policy->at_fork != NULL;
}

struct interval_facts scheduler_tell_facts(const struct scheduler *s, const struct lane_slot *lane,
                                           const struct interval *interval)
{
    struct interval_facts facts = {.hands_down_calls = inheritance_needs_calls(s, interval)};
    if (interval->is_sealed && !interval->is_audited && !lane->is_for_trials) {
        facts.user_ns = MIN(interval->end.native_ns, interval->end.user_ns ?: UINT64_MAX);
        facts.spare_bytes = room_find_spare_for_look(s);
        facts.written_bytes = interval->most_written_bytes;
        facts.longest_ns = interval->longest_ns;
        facts.is_interrupted = !interval->end.flows_on;
    }
    return facts;
}
