/* Starts all that can be started: slices, commits, reports and further lanes. */
#include "master/schedule/internal.h"

static void start_slice(struct scheduler *s, struct interval *interval, struct lane_slot *lane)
{
    struct timeline *timeline = interval->timeline;
    const struct slicing *slicing = slicing_of(s);
    INVARIANT(lane->owner == NULL || lane->owner == timeline);
    placement_choose_pass(s, interval);
    interval->lane = lane;
    interval_move(interval, INTERVAL_RUNNING);
    g_array_set_size(interval->region_sums, 0);
    call_check_drop_log(&interval->calls);
    interval->calls.is_wrong = false;
    lane->owner = slicing->keeps_state ? timeline : NULL;
    lane->last_process = timeline->process;
    slot_start(
        s, lane,
        (struct job){.kind = JOB_SLICE,
                     .serial = slicing->keeps_state,
                     .careful = interval->failed_runs > 0,
                     .has_strayed = interval->has_strayed,
                     .is_direct = interval_is_direct(interval),
                     .has_calls = scheduler_tell_calls(s, interval, &(struct call_history){0}),
                     .process = timeline->process,
                     .slice = interval->index,
                     .pass = interval->pass,
                     .position = interval->position,
                     .length = interval->is_counted ? interval->tally.instructions : NO_END},
        interval);
}

static void try_to_start(struct scheduler *s, struct interval *interval)
{
    const struct lane_policy *policy = s->rules.policy;
    if (interval->state != INTERVAL_WAITING || !interval->can_run ||
        is_behind_barrier(s, interval) ||
        !(interval_is_direct(interval) ? direct_may_start : policy->slicing->may_start)(s,
                                                                                        interval))
        return;
    /* It will need no count, once the counts that have begun are done. */
    if (interval->pass == PASS_COUNT && !scheduler_may_pass_windows(s, interval->timeline))
        return;
    if (placement_puts_off_counting(s, interval))
        return;
    if (interval->starts_image && policy->at_exec != NULL && !policy->at_exec(s, interval))
        return;
    struct lane_slot *lane = policy->pick_lane(s, interval);
    if (lane != NULL)
        start_slice(s, interval, lane);
}

static void add_wanted_lanes(struct scheduler *s)
{
    EACH_LANE (lane, s)
        s->lanes_wanted -=
            s->lanes_wanted > 0 && lane->state == SLOT_BOOTING && !lane->is_for_trials;
    while (s->lanes_wanted > 0 && s->rules.policy->add_lane(s))
        s->lanes_wanted--;
}

static void start_what_can_be(struct scheduler *s)
{
    s->must_look_again = false;
    s->lanes_wanted = 0;
    do
        placement_review(s);
    while (results_check_one(s));
    if (s->rules.policy->review != NULL)
        s->rules.policy->review(s);
    commits_review(s);
    /* The earliest first, so that no interval waits behind those that wait for it. */
    struct interval *interval, *following;
    DL_FOREACH_SAFE (s->intervals, interval, following)
        try_to_start(s, interval);
}

void on_dispatch(struct scheduler *s, const struct event *event)
{
    s->is_alone = event->is_alone;
    s->is_drain_wanted = event->is_drain_wanted;
    recovery_review(s);
    if (s->rules.policy == NULL || s->is_abandoned)
        return;
    do
        start_what_can_be(s);
    while (s->must_look_again && !s->is_abandoned);
    if (s->is_abandoned)
        return;
    add_wanted_lanes(s);
    reports_review(s);
}
