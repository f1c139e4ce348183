/* Shared by the files behind scheduler.h. */
#ifndef SCHEDULE_SCHEDULER_PARTS_H
#define SCHEDULE_SCHEDULER_PARTS_H

#include "master/schedule/scheduler.h"

#include <utlist.h>

#define EACH_LANE(lane, s) \
    for (struct lane * (lane) = (s)->lanes.list; (lane) != NULL; (lane) = (lane)->next)

bool scheduler_fault_applies(const struct scheduler *s, const struct interval *interval,
                             unsigned kind);
void scheduler_remove_interval(struct scheduler *s, struct interval *interval);

/* Returns how much of the journal a slice may read. */
uint64_t feed_publish(struct scheduler *s, struct interval *interval);
void feed_waiting_lanes(struct scheduler *s);

/* `state_fd` may be -1. Under -sp 0 the result stays in the lane, and the interval may be freed. */
void scheduler_send_result(struct scheduler *s, struct interval *interval, int state_fd);

/* A slice gets a second run, with a careful translation. If it then misses its boundary again, it
 * joins the intervals after it, up to one whose end is certain. */
void recovery_begin(struct scheduler *s, struct interval *interval, enum outcome outcome,
                    const char *cause);
void recovery_join(struct scheduler *s, struct interval *interval);

void recovery_after_lost_lane(struct scheduler *s, struct lane *lane, const char *cause);
void recovery_abandon(struct scheduler *s, const char *cause);

#endif
