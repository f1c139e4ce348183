/* The slice_end of a tool with sdbi_main writes to memory that all lanes share, and cannot be
 * undone. So a slice that has come to its end keeps its lane, and asks to commit. It may once it is
 * sure to be accepted, and no other is committing. The slices that it waits for cannot lack a lane:
 * one that must run again has just given one up, and the earliest interval gets the next. */
#include "master/schedule/internal.h"

void on_asks_to_commit(struct scheduler *s, const struct event *event)
{
    struct lane_slot *lane = event->lane;
    const struct interval *interval = lane->work.interval;
    /* A slice that the tool has cut short gives no count, so it must be counted first. */
    if (!INVARIANT(s->rules.policy->may_commit != NULL) ||
        (interval != NULL && placement_lacks_count(interval, event->outcome)))
        act(s, (struct action){DO_DENY_COMMIT, .lane = lane});
    else
        lane->work.commit = COMMIT_ASKED;
}

void commits_review(struct scheduler *s)
{
    struct lane_slot *next = NULL;
    EACH_LANE (lane, s) {
        if (lane->work.commit == COMMIT_GRANTED)
            return;
        if (next == NULL && lane->work.commit == COMMIT_ASKED &&
            s->rules.policy->may_commit(s, lane))
            next = lane;
    }
    if (next == NULL)
        return;
    bool is_right = next->work.interval == NULL || call_checks_judge(s, next->work.interval);
    next->work.commit = is_right ? COMMIT_GRANTED : COMMIT_NONE;
    act(s, (struct action){is_right ? DO_ALLOW_COMMIT : DO_DENY_COMMIT, .lane = next});
    if (is_right && next->job.process == 0)
        s->reporter = next;
    s->must_look_again |= !is_right;
}
