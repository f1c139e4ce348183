/* What becomes of a run that has failed. It gets one more, with the careful translation, if the
 * policy allows. Otherwise its slice is lost, and the result is not whole. */
#include "master/schedule/internal.h"

/* A slice that overruns takes many times as long as the master did, for a result that is spoilt. */
#define OVERRUN_LIMIT_NS (3 * SECOND_NS)

enum {
    /* Every crash costs a lane's boot, and the program would wait for them all. */
    CRASH_LIMIT = 3,
};

void recovery_give_up_on(struct scheduler *s, struct interval *interval, const char *cause)
{
    stats_add_problem(s->stats, "%s is lost: %s", interval_name(s, interval).text, cause);
    entry_of(s, interval)->lost = true;
    interval_finish(s, interval, false);
}

bool recover(struct scheduler *s, struct interval *interval, enum outcome outcome,
             const char *cause, const char *blame)
{
    entry_of(s, interval)->missed |= outcome == OUTCOME_MISSED;
    interval->has_strayed |= outcome == OUTCOME_MISSED || outcome == OUTCOME_DIVERGED;
    if (outcome != OUTCOME_UNSUPPORTED && !interval_is_direct(interval) &&
        slicing_of(s)->may_retry(interval)) {
        interval->failed_runs++;
        stats_add_note(s->stats, "slice %" PRIu64 " was run again: %s", interval->entry, cause);
        placement_run_again(interval);
        return true;
    }
    s->slices_lost_to_crashes += outcome == OUTCOME_CRASHED;
    if (interval->pass == PASS_COUNT || placement_counts_itself(interval)) {
        /* It may lie past the last window, where it does not matter. */
        interval->pass = PASS_COUNT;
        interval->cause_of_loss = g_strdup(blame ?: cause);
        interval_move(interval, INTERVAL_UNCOUNTABLE);
        return false;
    }
    /* If it was to tell the position at its end, no later interval can be placed. */
    interval->timeline->position.shows_no_more |=
        interval->pass == PASS_PLACED && !interval->is_counted;
    act(s, (struct action){DO_EXPLAIN_LOSS, .interval = interval});
    recovery_give_up_on(s, interval, blame ?: cause);
    return false;
}

void recover_from_overrun(struct scheduler *s, struct interval *interval,
                          const struct lane_message *message)
{
    s->overrun_ns += message->user_ns + message->system_ns;
    /* If the result is spoilt already, a second run is not worth its time. */
    interval->failed_runs += s->has_lost_to_overrun;
    s->has_lost_to_overrun |= !recover(s, interval, message->outcome, message->explanation, NULL);
}

void on_lost(struct scheduler *s, const struct event *event)
{
    struct lane_slot *lane = event->lane;
    struct interval *interval = lane->work.interval;
    bool was_booting = lane->state == SLOT_BOOTING;
    bool held_state = lane->owner != NULL || lane->work.commit == COMMIT_GRANTED;
    bool was_optional = slot_give_up_clone(s, lane);
    slot_discard(s, lane);
    if (lane->is_for_trials || was_optional)
        return;
    if (was_booting) {
        abandon(s, "a lane cannot be started");
    } else if (held_state || interval == NULL) {
        stats_add_problem(s->stats, "the tool's state is lost with its lane: %s", event->cause);
        abandon(s, NULL);
    } else {
        run_of(s, interval)->end_ns = s->now_ns;
        slots_stop_runs(s, interval);
        recover(s, interval, OUTCOME_CRASHED, event->cause, event->blame);
    }
}

void recovery_review(struct scheduler *s)
{
    if (s->slices_lost_to_crashes >= CRASH_LIMIT)
        abandon(s, "slices keep crashing");
    if (s->has_lost_to_overrun && s->overrun_ns > OVERRUN_LIMIT_NS)
        abandon(s, "slices keep diverging");
}
