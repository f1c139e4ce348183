/* What the scheduler's files and its policies share. An `on_` function handles that event. */
#ifndef SCHEDULE_INTERNAL_H
#define SCHEDULE_INTERNAL_H

#include "master/schedule/policy.h"
#include "tools/base/invariant.h"

#include <inttypes.h>
#include <utlist.h>

#define EACH_LANE(lane, s) EACH_NODE (lane, (s)->lanes)
#define EACH_INTERVAL(each, s) EACH_NODE (each, (s)->intervals)

typedef void event_handler(struct scheduler *s, const struct event *event);

static inline void act(struct scheduler *s, struct action action)
{
    g_array_append_val(s->actions, action);
}

static inline const struct slicing *slicing_of(const struct scheduler *s)
{
    return s->rules.policy->slicing;
}

static inline struct slice_entry *entry_of(const struct scheduler *s,
                                           const struct interval *interval)
{
    return stats_slice(s->stats, interval->entry);
}

/* The times of the pass in hand. */
static inline struct slice_run *run_of(const struct scheduler *s, const struct interval *interval)
{
    struct slice_entry *entry = entry_of(s, interval);
    return interval->pass == PASS_COUNT ? &entry->counting : &entry->analysis;
}

static inline bool is_debugged(const struct scheduler *s, const struct timeline *timeline)
{
    return s->barrier != NO_END && timeline->process == 0;
}

static inline bool is_behind_barrier(const struct scheduler *s, const struct interval *interval)
{
    return is_debugged(s, interval->timeline) && interval->index >= s->barrier;
}

/* intervals.c */

event_handler on_open, on_seal, on_taken;

/* The only way in which an interval's state changes. */
void interval_move(struct interval *interval, enum interval_state to);

/* It will not run again. A run in progress is ended, and it may be released at once. */
void interval_finish(struct scheduler *s, struct interval *interval, bool has_result);

/* Such as "slice 3", or among several processes "slice 3 of process 1234". */
struct slice_name {
    char text[64];
} interval_name(const struct scheduler *s, const struct interval *interval);

/* Drops all that is in flight. With a `cause`, that becomes a problem of the run. */
void abandon(struct scheduler *s, const char *cause);

/* slots.c */

event_handler on_prepare, on_launched, on_launch_failed, on_booted;

/* Returns a cold lane, or NULL if there is none and the policy allows no more. */
struct lane_slot *slots_find_cold(struct scheduler *s);

/* Of those that belong to no process, the one that knows most of the interval's code; or NULL. */
struct lane_slot *slots_find_idle(const struct scheduler *s, const struct interval *interval);

/* Whether the jobs and the master leave one of the host's cores unused. */
bool slots_have_free_core(const struct scheduler *s);

struct lane_slot *slots_find_own(const struct scheduler *s, const struct timeline *timeline);
struct lane_slot *slots_find_for_trials(struct scheduler *s);

void slot_boot(struct scheduler *s, struct lane_slot *lane, pid_t program, pid_t parent);
void slot_clone(struct scheduler *s, struct lane_slot *lane, struct lane_slot *clone);

/* Fills in who the job's process is. `interval` is NULL for a report. */
void slot_start(struct scheduler *s, struct lane_slot *lane, struct job job,
                struct interval *interval);

/* For a lane whose slice has ended. */
void slot_note_warmth(struct lane_slot *lane, const struct lane_message *message);

/* For either lane of a clone job that has failed. Returns whether the run can do without it. */
bool slot_give_up_clone(struct scheduler *s, struct lane_slot *lane);

/* Its job is over, and it can have another. */
void slot_take_back(struct scheduler *s, struct lane_slot *lane);
void slot_discard(struct scheduler *s, struct lane_slot *lane);

/* Discards the lanes that run the interval: its own, and that of its trial. */
void slots_stop_runs(struct scheduler *s, const struct interval *interval);

/* dispatch.c and commits.c */

event_handler on_dispatch, on_asks_to_commit;
void commits_review(struct scheduler *s);

/* direct.c */
bool direct_may_start(const struct scheduler *s, const struct interval *interval);
/* Those that have a lane, or wait for one. */
size_t direct_count_intervals(const struct scheduler *s);

/* room.c */

event_handler on_survey;
void room_update_budget(struct scheduler *s);

/* For a snapshot or a slice that the last survey has not seen. */
void room_note_fork(struct scheduler *s, struct amounts fork);

bool room_admits_master(const struct scheduler *s);

/* Whether the master is to wait while all lanes are busy, and not only once intervals queue up. */
bool room_spares_backlog(const struct scheduler *s);

/* See struct interval_facts. */
uint64_t room_find_spare_for_look(const struct scheduler *s);

/* For a slice, which cannot be told later. */
bool room_wants_small_lane(const struct scheduler *s);

/* For lanes beyond the first. */
bool room_allows_lane(const struct scheduler *s);
bool room_wants_lane_back(const struct scheduler *s);

/* payoff.c */

void payoff_note_opening(const struct interval *interval);
void payoff_note_interval(struct scheduler *s, const struct interval *interval);
bool payoff_is_lost(const struct scheduler *s, const struct timeline *timeline,
                    const struct memory_use *use);
bool payoff_may_try_again(const struct timeline *timeline, const struct memory_use *use);

/* results.c */

event_handler on_region_sum, on_finished;

/* Judges one run that has waited for earlier intervals' calls. Returns false if none can be. */
bool results_check_one(struct scheduler *s);

/* audit.c: notes a problem if a verified slice may have done less than the master. */
void audit_slice(struct scheduler *s, struct interval *interval,
                 const struct lane_message *message);

/* recovery.c */

event_handler on_lost;

/* For a run that has failed, and has left its lane. Returns whether it gets another. */
bool recover(struct scheduler *s, struct interval *interval, enum outcome outcome,
             const char *cause, const char *blame);
void recover_from_overrun(struct scheduler *s, struct interval *interval,
                          const struct lane_message *message);
void recovery_give_up_on(struct scheduler *s, struct interval *interval, const char *cause);

/* Abandons the analysis if failures have come to cost too much. */
void recovery_review(struct scheduler *s);

/* watchdog.c */

event_handler on_tick, on_measured, on_hurry, on_trial_finished;

/* placement.c */

/* Gives positions to the intervals that can have them, and skips those outside the windows. */
void placement_review(struct scheduler *s);

/* For an interval that is about to run. One whose position is known may count itself while the tool
 * runs. If that run fails, it is taken back, to be counted first like any other. */
void placement_choose_pass(const struct scheduler *s, struct interval *interval);
bool placement_counts_itself(const struct interval *interval);
/* Whether a run with this outcome has left the interval to be counted in another. */
bool placement_lacks_count(const struct interval *interval, enum outcome outcome);
void placement_run_again(struct interval *interval);

/* Whether the interval is likely to count itself if it waits for its position; and whether it had
 * better do so. */
bool placement_may_spare_counting(const struct scheduler *s, const struct interval *interval);
bool placement_puts_off_counting(const struct scheduler *s, const struct interval *interval);

/* Whether the tool would run in the pass that placement_choose_pass gives. */
bool placement_runs_tool(const struct scheduler *s, const struct interval *interval);

void placement_skip(struct scheduler *s, struct interval *interval, enum omission omission);

/* For a pass that has succeeded. */
void placement_note_pass(struct scheduler *s, struct interval *interval,
                         const struct lane_message *message);

/* The length of the next interval, in native time. */
uint64_t placement_interval_ns(const struct scheduler *s, const struct timeline *timeline);

/* inheritance.c */

event_handler on_process_start, on_fork, on_forget;

/* Fills in what the parent's children inherit, as far as it is known now. Call whenever its
 * position or its history of calls has advanced, since each child needs those of its own fork. */
void inheritance_hand_down(struct scheduler *s, const struct timeline *parent);
void inheritance_review(struct scheduler *s);

/* Whether a child waits for the history of calls at the end of this interval. */
bool inheritance_needs_calls(const struct scheduler *s, const struct interval *interval);

/* call_checks.c */

event_handler on_call_log;

/* Whether the history has all that the process's intervals before `end` can add to it. */
bool call_checks_are_settled(const struct scheduler *s, const struct timeline *timeline,
                             uint64_t end);
bool call_checks_must_wait(const struct scheduler *s, const struct interval *interval);

/* For a run that has come to its end, and need not wait. Returns whether its result is right. */
bool call_checks_judge(struct scheduler *s, struct interval *interval);
void call_check_drop_log(struct call_check *check);

/* reports.c */

event_handler on_report_finished;
void reports_review(struct scheduler *s);
void reports_start(struct scheduler *s, struct lane_slot *lane, enum job_kind kind,
                   uint64_t process);

#endif
