/* Takes intervals from the master, runs each in a lane until it is verified or given up, and
 * keeps it until the merge has passed it. */
#ifndef SCHEDULE_SCHEDULER_H
#define SCHEDULE_SCHEDULER_H

#include "master/ledger.h"
#include "master/schedule/lanes.h"
#include "master/schedule/merge_link.h"
#include "master/schedule/pacing.h"

struct scheduler {
    const struct options *options;
    struct ledger *ledger;
    struct lanes lanes;
    struct merge_link *merge;
    struct pacing pacing;
    struct views *views;
    struct interval *intervals; /* in order */
    uint64_t intervals_opened;
    bool serial;
    int cpuid_core;
    unsigned slices_lost_to_crashes;
    bool abandoned; /* no more slices will run */
    enum {
        REPORT_NOT_BEGUN,
        REPORT_RUNNING,
        REPORT_SENT
    } lane_report;
};

/* For the master. An open interval is the master's to write to, until it is sealed. */

MUST_CHECK int scheduler_open(struct scheduler *s, struct snapshot *start,
                              const struct state_record *state, struct interval **opened);
void scheduler_seal(struct scheduler *s, struct interval *interval, struct end_record *end,
                    struct snapshot *reference);
void scheduler_note_event(struct scheduler *s, struct interval *interval);

bool scheduler_admits_master(const struct scheduler *s);

/* Whether no snapshot or slice is left. */
bool scheduler_is_drained(const struct scheduler *s);

/* Whether a slice is waiting for a boundary whose position is certain. */
bool scheduler_needs_certain_end(const struct scheduler *s);

/* For the event loop. */

void scheduler_on_connection(struct scheduler *s);
void scheduler_on_lane_input(struct scheduler *s, struct lane *lane);
void scheduler_on_merge_input(struct scheduler *s);
void scheduler_on_exit(struct scheduler *s, pid_t pid);

/* Starts what can be started. */
void scheduler_dispatch(struct scheduler *s);

/* Call a few times a second. */
void scheduler_enforce_budgets(struct scheduler *s);

/* Drops all that is in flight. The caller says why in the ledger. */
void scheduler_abandon(struct scheduler *s);

/* Call once the master has sealed its last interval, until it returns true. */
bool scheduler_wind_up(struct scheduler *s);

#endif
