/* What becomes of a job that has ended: its run is accepted, waits to be checked, or has failed. */
#include "master/schedule/internal.h"
#include "master/schedule/scheduler.h"

static void note_verified(struct scheduler *s, struct interval *interval,
                          const struct lane_message *message)
{
    struct slice_entry *entry = entry_of(s, interval);
    struct slice_run *run = run_of(s, interval);
    run->user_ns = message->user_ns;
    run->system_ns = message->system_ns;
    entry->verified = interval->end.kind != END_CUT_SHORT;
    if (interval_is_direct(interval)) { /* it has no master to be compared with */
        s->stats->spun += message->spun;
        return;
    }
    uint64_t lag_ns = run->end_ns - MAX(run->start_ns, entry->master_end_ns);
    pacing_note_slice(&s->pacing, (struct slice_times){interval->end.native_ns, run->user_ns,
                                                       run->system_ns, lag_ns, interval->is_counted,
                                                       interval->pass != PASS_COUNT,
                                                       message->counters.translation_ns});

    audit_slice(s, interval, message);
}

/* A run that may yet be repeated adds its sums only once it is accepted. */
void on_region_sum(struct scheduler *s, const struct event *event)
{
    if (!slicing_of(s)->keeps_state)
        g_array_append_val(event->lane->work.interval->region_sums, event->message->sum);
    else if (!drift_add(s->windows, s->stats, &s->region_sums, event->message->sum))
        abandon(s, NULL);
}

static bool has_drifted(struct scheduler *s, const struct interval *interval)
{
    GARRAY_FOREACH (const struct region_sum, sum, interval->region_sums) {
        if (!drift_add(s->windows, s->stats, &s->region_sums, *sum))
            return true;
    }
    return false;
}

/* A tool with sdbi_main may ask to be detached from its process, or to end it. */
static void heed_request(struct scheduler *s, struct lane_slot *lane,
                         const struct lane_message *message)
{
    bool exits = message->request == TOOL_REQUEST_EXIT;
    if (exits && lane->job.process == 0) {
        s->stats->has_tool_status = true;
        s->stats->tool_exit_code = message->exit_status & 0xff;
    }
    if (message->request == TOOL_REQUEST_NONE || lane->job.kind != JOB_SLICE ||
        !INVARIANT(lane->owner != NULL))
        return;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): INVARIANT gives its condition */
    lane->owner->position.shows_no_more = true;
    lane->owner->is_to_exit = exits;
    if (exits)
        slot_discard(s, lane);
}

/* `lane` is NULL if the run has had to wait. */
static void accept_run(struct scheduler *s, struct lane_slot *lane, struct interval *interval,
                       const struct lane_message *message)
{
    struct slice_entry *entry = entry_of(s, interval);
    entry->sampled = message->outcome == OUTCOME_SAMPLED;
    s->stats->slices_sampled += entry->sampled;
    if (message->outcome == OUTCOME_VERIFIED && INVARIANT(interval->is_sealed))
        note_verified(s, interval, message);
    else if (message->outcome == OUTCOME_PAST_WINDOWS)
        entry->omission = OMITTED_IN_PART;
    if (message->request != TOOL_REQUEST_EXIT)
        placement_note_pass(s, interval, message);
    if (lane != NULL)
        heed_request(s, lane, message);
    if (interval->pass == PASS_COUNT)
        return;
    bool must_stop = has_drifted(s, interval);
    interval_finish(s, interval, interval->has_result);
    if (must_stop)
        abandon(s, NULL);
}

static void judge_run(struct scheduler *s, struct lane_slot *lane, struct interval *interval,
                      const struct lane_message *message)
{
    const bool is_right = call_checks_judge(s, interval);
    if (!is_right && interval_is_direct(interval))
        recover(s, interval, OUTCOME_UNSUPPORTED, "it has mistaken the calls under way", NULL);
    else if (!is_right || placement_lacks_count(interval, message->outcome))
        placement_run_again(interval);
    else
        accept_run(s, lane, interval, message);
}

bool results_check_one(struct scheduler *s)
{
    EACH_INTERVAL (interval, s) {
        if (interval->state == INTERVAL_UNCHECKED && !call_checks_must_wait(s, interval)) {
            g_autofree struct lane_message *message = g_steal_pointer(&interval->unchecked);
            judge_run(s, NULL, interval, message);
            return true;
        }
    }
    return false;
}

static void on_slice_finished(struct scheduler *s, const struct event *event)
{
    const struct lane_message *message = event->message;
    struct interval *interval = event->lane->work.interval;
    slot_note_warmth(event->lane, message);
    slot_take_back(s, event->lane);
    slots_stop_runs(s, interval);
    run_of(s, interval)->end_ns = s->now_ns;
    interval->has_result = event->has_result;
    if (message->has_overrun) {
        recover_from_overrun(s, interval, message);
    } else if (message->outcome >= OUTCOME_MISSED) {
        recover(s, interval, message->outcome, message->explanation, NULL);
    } else if (call_checks_must_wait(s, interval)) {
        interval->unchecked = g_memdup2(message, sizeof *message);
        interval_move(interval, INTERVAL_UNCHECKED);
    } else {
        judge_run(s, event->lane, interval, message);
    }
}

void on_finished(struct scheduler *s, const struct event *event)
{
    struct lane_slot *lane = event->lane;
    const struct lane_message *message = event->message;
    const struct interval *interval = lane->work.interval;
    if (!lane->is_for_trials)
        stats_add_counters(s->stats, &message->counters);
    /* After these, every further slice might take as long, or be as wrong. */
    if (message->outcome == OUTCOME_BROKEN ||
        (message->outcome == OUTCOME_STUCK && !lane->is_for_trials)) {
        if (interval != NULL)
            stats_add_problem(s->stats, "in slice %" PRIu64 ", %s", interval->entry,
                              message->explanation);
        abandon(s, interval != NULL ? NULL : message->explanation);
    } else if (message->outcome >= OUTCOME_CRASHED || lane->state == SLOT_BOOTING) {
        on_lost(
            s, &(struct event){.lane = lane, .cause = message->explanation, .blame = event->blame});
    } else if (lane->is_for_trials) {
        on_trial_finished(s, event);
    } else if (interval != NULL) {
        on_slice_finished(s, event);
    } else {
        heed_request(s, lane, message);
        on_report_finished(s, event);
    }
}
