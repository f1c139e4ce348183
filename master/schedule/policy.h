/* A lane policy: which lane an interval gets, and what lanes keep between slices. The policies are
 * in policies/, and work with the functions of internal.h. */
#ifndef SCHEDULE_POLICY_H
#define SCHEDULE_POLICY_H

#include "master/schedule/scheduler.h"

/* How a process's intervals share out among lanes. */
struct slicing {
    /* The tool's state passes from slice to slice in the lane. So one slice of a process runs at a
     * time, its result stays there, and what it has done cannot be taken back. */
    bool keeps_state;

    struct interval_limits (*limit_interval)(const struct scheduler *s,
                                             const struct timeline *timeline);

    /* For the first interval that has no position: whether it can be given one now. */
    bool (*may_place)(const struct scheduler *s, const struct interval *interval);

    /* For one that waits. */
    bool (*may_start)(const struct scheduler *s, const struct interval *interval);

    /* For one whose run has failed. */
    bool (*may_retry)(const struct interval *interval);

    /* For one that is sealed: whether it gets no further until the master or gdb does. */
    bool (*is_stalled)(const struct scheduler *s, const struct interval *interval);

    /* Whether it is to get no lane for now, so that the master must not wait for it. Or NULL. */
    bool (*is_put_off)(const struct scheduler *s, const struct interval *interval);

    /* Whether its run is told of the calls under way. If so, `told` gets a shallow copy. */
    bool (*tell_calls)(const struct interval *interval, struct call_history *told);
    /* How many lanes there may be, besides the lane for trials. */
    size_t (*limit_lanes)(const struct scheduler *s);
    bool (*wants_progress_points)(const struct scheduler *s);
};

struct lane_policy {
    const struct slicing *slicing;

    /* Returns an idle lane for an interval that may start, or NULL. It may ask for a further lane
     * by `lanes_wanted`, boot one, or drop the interval. */
    struct lane_slot *(*pick_lane)(struct scheduler *s, struct interval *interval);

    /* Begins to make one more lane. Returns false if it cannot now. */
    bool (*add_lane)(struct scheduler *s);

    /* What a lane that holds a process's state is given at that process's end. */
    enum job_kind closing_job;

    /* The rest may be NULL. */

    /* Before any slice or report is started. */
    void (*review)(struct scheduler *s);

    /* The child, which will come with that inheritance, is to have a lane from its parent. */
    void (*at_fork)(struct scheduler *s, const struct timeline *parent, uint64_t inheritance);

    /* For an interval that starts an image, and may start. Returns whether it still may. */
    bool (*at_exec)(struct scheduler *s, struct interval *interval);

    /* For a lane that has asked to commit, while no other does. */
    bool (*may_commit)(const struct scheduler *s, const struct lane_slot *lane);

    void (*at_run_end)(struct scheduler *s);
};

#endif
