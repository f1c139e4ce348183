/* The slice_end of a tool with sdbi_main writes to shared memory, and cannot be undone. So a slice
 * that has come to its end keeps its lane, and waits until it is sure to be accepted. Those
 * that it waits for cannot lack a lane: one that must run again has just given one up, and the
 * earliest gets the next. */
#include "master/schedule/scheduler_parts.h"

void endings_ask(struct lane *lane, enum outcome outcome)
{
    struct interval *interval = lane->interval;
    if (interval != NULL && outcome == OUTCOME_SAMPLED && placement_counts_itself(interval)) {
        lane_answer(lane, &(struct lane_answer){.has_turn = false}, -1);
        return;
    }
    lane->turn = TURN_AWAITED;
    if (interval != NULL)
        interval->awaits_turn = true;
}

static bool is_next_in_strand(const struct scheduler *s, const struct interval *interval)
{
    for (const struct interval *other = s->intervals; other != interval; other = other->next) {
        if (other->strand == interval->strand && other->state != INTERVAL_DONE)
            return false;
    }
    return true;
}

static bool may_have_turn(const struct scheduler *s, const struct lane *lane)
{
    return lane->turn == TURN_AWAITED &&
           (lane->interval == NULL || is_next_in_strand(s, lane->interval));
}

void endings_review(struct scheduler *s)
{
    struct lane *next = NULL;
    EACH_LANE (lane, s) {
        if (lane->turn == TURN_HELD)
            return;
        next = next == NULL && may_have_turn(s, lane) ? lane : next;
    }
    if (next == NULL)
        return;
    if (next->interval != NULL && !call_checks_judge(s, next->interval)) {
        next->turn = TURN_NONE;
        next->interval->awaits_turn = false;
        lane_answer(next, &(struct lane_answer){.has_turn = false}, -1);
        s->has_more_to_start = true;
        return;
    }
    next->turn = TURN_HELD;
    if (next->job.process == 0)
        s->reporter = next;
    lane_answer(next, &(struct lane_answer){.has_turn = true}, -1);
}
