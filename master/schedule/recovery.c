/* What becomes of a slice that has failed. */
#include "master/host.h"
#include "master/schedule/scheduler_parts.h"

#include <inttypes.h>

void recovery_give_up_on(struct scheduler *s, struct interval *interval, const char *cause)
{
    char slices[96];
    int length = interval->last_entry == interval->entry
                     ? snprintf(slices, sizeof slices, "slice %" PRIu64, interval->entry)
                     : snprintf(slices, sizeof slices, "slices %" PRIu64 " to %" PRIu64,
                                interval->entry, interval->last_entry);
    if (utarray_len(&s->ledger->processes) > 1)
        snprintf(slices + length, sizeof slices - (size_t)length, " of process %d",
                 interval->strand->pid);
    ledger_add_problem(s->ledger, "%s %s lost: %s", slices,
                       interval->last_entry == interval->entry ? "is" : "are", cause);
    ledger_slice(s->ledger, interval->entry)->lost = true;
    scheduler_send_result(s, interval, -1);
}

/* One that was only being counted may lie past the last window, where it does not matter. */
static void give_up_on(struct scheduler *s, struct interval *interval, const char *cause)
{
    if (interval->pass != PASS_COUNT) {
        recovery_give_up_on(s, interval, cause);
        return;
    }
    interval->state = INTERVAL_UNCOUNTABLE;
    interval->cause_of_loss = format_text("%s", cause);
}

static void suspect_outsiders(struct scheduler *s, struct strand *strand)
{
    char names[1024] = "";
    if (strand->views != NULL)
        views_name_shared(strand->views, names, sizeof names);
    if (names[0] != '\0' && !strand->has_named_shared)
        ledger_add_problem(s->ledger,
                           "a process that superdbi does not follow may have written to shared "
                           "memory, which cannot be replayed: %s",
                           names);
    strand->has_named_shared |= names[0] != '\0';
}

void recovery_begin(struct scheduler *s, struct interval *interval, enum outcome outcome,
                    const char *cause)
{
    placement_take_back(interval);
    if (outcome == OUTCOME_MISSED)
        ledger_slice(s->ledger, interval->last_entry)->missed = true;
    bool has_strayed = outcome == OUTCOME_MISSED || outcome == OUTCOME_DIVERGED;
    interval->has_strayed |= has_strayed;
    bool may_rerun = !s->serial && outcome != OUTCOME_UNSUPPORTED;
    if (may_rerun && interval->failed_runs++ == 0) {
        interval->state = INTERVAL_WAITING;
        ledger_add_note(s->ledger, "slice %" PRIu64 " was run again: %s", interval->entry, cause);
    } else if (may_rerun && outcome == OUTCOME_MISSED && interval->flows_on) {
        interval->state = INTERVAL_JOINING;
    } else {
        struct strand *strand = interval->strand;
        strand->position.is_late |= s->serial && interval->pass == PASS_PLACED;
        bool is_lost_now = interval->pass != PASS_COUNT;
        give_up_on(s, interval, cause);
        if (has_strayed && is_lost_now)
            suspect_outsiders(s, strand);
        s->slices_lost_to_crashes += outcome == OUTCOME_CRASHED;
    }
}

static struct interval *find_sequel(const struct interval *interval)
{
    struct interval *sequel;
    DL_SEARCH_SCALAR(interval->next, sequel, strand, interval->strand);
    return sequel != NULL && sequel->sealed && sequel->start != NULL ? sequel : NULL;
}

void recovery_join(struct scheduler *s, struct interval *interval)
{
    struct interval *sequel;
    while (interval->state == INTERVAL_JOINING && (sequel = find_sequel(interval)) != NULL) {
        ledger_slice(s->ledger, sequel->entry)->joined = true;
        if (interval->strand->placed == sequel->index)
            interval->strand->placed = sequel->last_index + 1;
        interval_absorb(interval, sequel);
        scheduler_remove_interval(s, sequel);
        if (interval->end_kind != END_AT_SIGNATURE || !interval->flows_on) {
            interval->state = INTERVAL_WAITING;
            interval->failed_runs = 0;
        }
    }
    if (interval->state == INTERVAL_JOINING && interval->strand->has_ended)
        give_up_on(s, interval, "its boundary was missed, and no later one is known");
}

void recovery_abandon(struct scheduler *s, const char *cause)
{
    ledger_add_problem(s->ledger, "no slice from %" PRIu64 " on was merged: %s",
                       s->ledger->slices_merged, cause);
    scheduler_abandon(s);
}

void recovery_after_lost_lane(struct scheduler *s, struct lane *lane, const char *cause)
{
    struct interval *interval = lane->interval;
    bool was_booting = lane->state == LANE_BOOTING;
    bool held_state = s->serial || interval == NULL || lane->turn == TURN_HELD;
    lane_discard(&s->lanes, lane);
    if (was_booting) {
        recovery_abandon(s, "a lane cannot be started");
    } else if (held_state) {
        ledger_add_problem(s->ledger, "the tool's state is lost with its lane: %s", cause);
        scheduler_abandon(s);
    } else {
        run_of(s, interval)->end_ns = now_ns();
        recovery_begin(s, interval, OUTCOME_CRASHED, cause);
    }
}
