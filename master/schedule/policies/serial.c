/* Each process has one lane, which runs all its slices in order and counts as it goes. */
#include "master/schedule/internal.h"
#include "master/schedule/policies/policies.h"

/* A lane gets no further than the last event, and -exit or gdb would wait for the next. Nothing
 * else needs a timer. */
static struct interval_limits limit_interval(const struct scheduler *s,
                                             const struct timeline *timeline)
{
    uint64_t native_ns = s->barrier != NO_END        ? placement_interval_ns(s, timeline)
                         : s->options->windows.exits ? SECOND_NS
                                                     : UINT64_MAX;
    return (struct interval_limits){native_ns, UINT64_MAX};
}

static bool is_next(const struct scheduler *s, const struct interval *interval)
{
    (void)s;
    return interval->index == interval->timeline->merged;
}

/* Each lane takes descriptors. Beyond so many, a process runs on with none, and its intervals wait
 * until it has ended, or another has. A lane that is a clone of the parent's cannot be put off. */
static bool is_put_off(const struct scheduler *s, const struct interval *interval)
{
    const struct timeline *timeline = interval->timeline;
    if ((timeline->has_ended && timeline->awaited_inheritance == 0) || timeline->process == 0 ||
        timeline->is_direct || s->is_drain_wanted || s->rules.policy->at_fork != NULL)
        return false;
    size_t held = 0;
    EACH_LANE (lane, s) {
        if (lane->owner == timeline)
            return false;
        held += lane->owner != NULL;
    }
    return held >= s->rules.most_holders;
}

static bool may_start(const struct scheduler *s, const struct interval *interval)
{
    return is_next(s, interval) && interval->index < interval->timeline->placed &&
           !is_put_off(s, interval);
}

static bool may_retry(const struct interval *interval)
{
    (void)interval;
    return false;
}

/* gdb steers the real run of a serial tool. */
static bool is_stalled(const struct scheduler *s, const struct interval *interval)
{
    return is_debugged(s, interval->timeline) || interval->timeline->awaited_inheritance != 0 ||
           is_put_off(s, interval);
}

/* The lane keeps its own history, once it has got the parent's. */
static bool tell_calls(const struct interval *interval, struct call_history *told)
{
    *told = interval->timeline->calls;
    return interval->index == 0 && !call_history_is_empty(told);
}

/* Those of processes that have ended are soon free again. */
static size_t limit_lanes(const struct scheduler *s)
{
    if (s->is_drain_wanted || s->rules.policy->at_fork != NULL)
        return SIZE_MAX;
    size_t held = 0;
    EACH_LANE (lane, s)
        held += lane->owner != NULL && !lane->owner->has_ended;
    return MAX(held, s->rules.most_holders) + s->options->lanes + (s->prototype != NULL);
}

/* -sp 0 is the yardstick for sliced runs, so it does without progress points, but for the tools
 * that have no other way to run. */
static bool wants_progress_points(const struct scheduler *s)
{
    return s->options->tool_has_main && s->is_alone;
}

const struct slicing serial_slicing = {
    .keeps_state = true,
    .limit_interval = limit_interval,
    .may_place = is_next,
    .may_start = may_start,
    .may_retry = may_retry,
    .is_stalled = is_stalled,
    .is_put_off = is_put_off,
    .tell_calls = tell_calls,
    .limit_lanes = limit_lanes,
    .wants_progress_points = wants_progress_points,
};

struct lane_slot *serial_pick_lane(struct scheduler *s, struct interval *interval)
{
    struct lane_slot *own = slots_find_own(s, interval->timeline);
    if (own == NULL)
        return parallel_pick_lane(s, interval);
    return own->state == SLOT_IDLE ? own : NULL;
}
