/* Shared by the files behind scheduler.h. */
#ifndef SCHEDULE_SCHEDULER_PARTS_H
#define SCHEDULE_SCHEDULER_PARTS_H

#include "master/schedule/scheduler.h"

#include <utlist.h>

#define EACH_LANE(lane, s) \
    for (struct lane * (lane) = (s)->lanes.list; (lane) != NULL; (lane) = (lane)->next)

/* Where the ledger keeps the times of the pass in hand. */
static inline struct slice_run *run_of(const struct scheduler *s, const struct interval *interval)
{
    struct slice_entry *entry = ledger_slice(s->ledger, interval->entry);
    return interval->pass == PASS_COUNT ? &entry->counting : &entry->analysis;
}

bool scheduler_fault_applies(const struct scheduler *s, const struct interval *interval,
                             unsigned kind);

/* Such as "slice 3", or among several processes "slice 3 of process 1234". */
struct slice_name {
    char text[64];
};

struct slice_name scheduler_name_slice(const struct scheduler *s, const struct interval *interval);

void scheduler_remove_interval(struct scheduler *s, struct interval *interval);

/* Returns how much of the journal a slice may read. */
uint64_t feed_publish(struct scheduler *s, struct interval *interval);
struct interval_facts feed_tell_facts(const struct scheduler *s, const struct lane *lane);
void feed_waiting_lanes(struct scheduler *s);

/* `state_fd` may be -1. Under -sp 0 the result stays in the lane. The interval may be freed. */
void scheduler_send_result(struct scheduler *s, struct interval *interval, int state_fd);

/* Accepts a slice that has waited for its guesses about calls to be checked, or has it run again.
 * Returns false if none can be checked yet. */
bool scheduler_check_finished(struct scheduler *s);

/* Frees the intervals that the outlet has finished with. */
void scheduler_feed_outlet(struct scheduler *s);

/* Places the intervals that can be. Those that the tool will not see may be freed. */
void placement_review(struct scheduler *s);

/* For an interval that is about to run. One whose position is known already may count itself while
 * the tool runs; if that does not come to its end, it goes back to be counted first. */
void placement_choose_pass(const struct scheduler *s, struct interval *interval);
bool placement_counts_itself(const struct interval *interval);
bool placement_take_back(struct interval *interval);

/* For one that the tool is not to see after all. It may be freed. */
void placement_drop(struct scheduler *s, struct interval *interval);

/* For a pass that has succeeded. */
void placement_note_pass(struct scheduler *s, struct interval *interval,
                         const struct lane_message *message);

/* Fills in the legacies that the strand's position tells. */
void legacies_hand_down(struct scheduler *s, const struct strand *strand, bool is_last_chance);

/* Whether a child waits for the call history at the end of this interval. */
bool legacies_need_calls(const struct scheduler *s, const struct interval *interval);

/* Call whenever the strand's call history has advanced, since each child needs that of its fork. */
void legacies_hand_down_calls(struct scheduler *s, const struct strand *strand);

/* Gives the strand its first position, if the legacy that it awaits is known. */
void legacies_inherit(struct scheduler *s, struct strand *strand);
struct origin legacies_find_origin(const struct scheduler *s, uint64_t legacy);

static inline struct lane *find_own_lane(const struct scheduler *s, const struct strand *strand)
{
    struct lane *lane;
    DL_SEARCH_SCALAR(s->lanes.list, lane, owner, strand);
    return lane;
}

/* lineage.c: the lanes of a tool with sdbi_main and no slice_end. */

/* A lane is set aside at the fork, and the child's strand takes it by its legacy. */
void lineage_promise(struct scheduler *s, const struct strand *parent, uint64_t legacy);
void lineage_claim(struct scheduler *s, struct strand *child, uint64_t legacy);

/* Starts the copies that are due. Call before any slice or report is started. */
void lineage_review(struct scheduler *s);

/* For an interval that starts an image, and whose lane is idle. It may lose the lane. */
void lineage_pass_exec(struct scheduler *s, struct interval *interval, struct lane *lane);

/* Does what the tool has asked for at the end of a job. `lane` may be discarded. */
void lineage_part(struct scheduler *s, struct lane *lane, const struct lane_message *message);

/* endings.c: the turns for slice_end of a tool with sdbi_main. */

void endings_ask(struct lane *lane, enum outcome outcome);

/* Gives the turn to a lane that may have it. */
void endings_review(struct scheduler *s);

/* watchdog.c */

/* Call when a run of the interval has ended. */
void watchdog_end_trial(struct scheduler *s, struct interval *interval);

/* For LANE_BOOTED and LANE_FINISHED from the lane for trials. */
void watchdog_on_message(struct scheduler *s, struct lane *lane, const struct lane_message *message,
                         struct descriptors *received);

/* audit.c: says in the ledger if a verified slice may have done less than the master. */
void audit_slice(struct scheduler *s, struct interval *interval,
                 const struct lane_message *message);

/* reports.c */

/* Starts the reports that are due. Returns whether one needs a further lane. */
bool reports_review(struct scheduler *s);
void reports_finish(struct scheduler *s, struct lane *lane, int result_fd);

/* A slice gets a second run, with a careful translation. If that fails too, it is lost. */
void recovery_begin(struct scheduler *s, struct interval *interval, enum outcome outcome,
                    const char *cause);
void recovery_after_overrun(struct scheduler *s, struct interval *interval,
                            const struct lane_message *message);

void recovery_give_up_on(struct scheduler *s, struct interval *interval, const char *cause);

void recovery_after_lost_lane(struct scheduler *s, struct lane *lane, const char *cause);
void recovery_abandon(struct scheduler *s, const char *cause);

#endif
