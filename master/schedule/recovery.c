/* What becomes of a slice that has failed. */
#include "master/host.h"
#include "master/memory/outsiders.h"
#include "master/schedule/scheduler_parts.h"

#include <glib.h>
#include <inttypes.h>
#include <sys/resource.h>

void recovery_give_up_on(struct scheduler *s, struct interval *interval, const char *cause)
{
    ledger_add_problem(s->ledger, "%s is lost: %s", scheduler_name_slice(s, interval).text, cause);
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

static void suspect_outsiders(struct scheduler *s, struct strand *strand, bool has_strayed)
{
    if (strand->views == NULL || strand->has_named_outsider)
        return;
    g_autofree char *files = outsiders_name_changed_files(strand->views);
    if (files != NULL)
        ledger_add_problem(s->ledger,
                           "a process that superdbi does not follow has changed a file that the "
                           "program has mapped: %s",
                           files);
    g_autofree char *names = has_strayed ? outsiders_name_memory(strand->views, s->ledger) : NULL;
    if (names != NULL)
        ledger_add_problem(s->ledger,
                           "a process that superdbi does not follow may have written to shared "
                           "memory, which cannot be replayed: %s",
                           names);
    strand->has_named_outsider = files != NULL || names != NULL;
}

/* Slices inherit the program's hard limits, which only root could raise again. NULL if they
 * are not to blame. */
static char *blame_limit(const struct interval *interval)
{
    struct rlimit files, space, own_space;
    if (interval->start == NULL ||
        prlimit(interval->start->tracee.pid, RLIMIT_NOFILE, NULL, &files) != 0 ||
        prlimit(interval->start->tracee.pid, RLIMIT_AS, NULL, &space) != 0 ||
        getrlimit(RLIMIT_AS, &own_space) != 0)
        return NULL;
    const char *name = files.rlim_max <= LANE_DESCRIPTOR_LIMIT                ? "RLIMIT_NOFILE"
                       : space.rlim_max < MIN(own_space.rlim_max, LANE_BYTES) ? "RLIMIT_AS"
                                                                              : NULL;
    return name != NULL ? g_strdup_printf("the program's hard %s leaves no room for a slice", name)
                        : NULL;
}

void recovery_begin(struct scheduler *s, struct interval *interval, enum outcome outcome,
                    const char *cause)
{
    placement_take_back(interval);
    if (outcome == OUTCOME_MISSED)
        ledger_slice(s->ledger, interval->entry)->missed = true;
    bool has_strayed = outcome == OUTCOME_MISSED || outcome == OUTCOME_DIVERGED;
    interval->has_strayed |= has_strayed;
    bool may_rerun = !s->serial && outcome != OUTCOME_UNSUPPORTED;
    if (may_rerun && interval->failed_runs++ == 0) {
        interval->state = INTERVAL_WAITING;
        ledger_add_note(s->ledger, "slice %" PRIu64 " was run again: %s", interval->entry, cause);
    } else {
        struct strand *strand = interval->strand;
        strand->position.is_late |= s->serial && interval->pass == PASS_PLACED;
        bool is_lost_now = interval->pass != PASS_COUNT;
        g_autofree char *explained = outcome == OUTCOME_CRASHED ? blame_limit(interval) : NULL;
        give_up_on(s, interval, explained != NULL ? explained : cause);
        if (is_lost_now)
            suspect_outsiders(s, strand, has_strayed);
        s->slices_lost_to_crashes += outcome == OUTCOME_CRASHED;
    }
}

void recovery_after_overrun(struct scheduler *s, struct interval *interval,
                            const struct lane_message *message)
{
    s->overrun_ns += message->user_ns + message->system_ns;
    /* The result is spoilt already, and a second run would most likely take as long. */
    interval->failed_runs += s->has_lost_to_overrun;
    s->has_lost_to_overrun |= s->serial || interval->failed_runs > 0;
    recovery_begin(s, interval, message->outcome, message->explanation);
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
    if (lane->is_for_trials)
        return;
    if (was_booting) {
        recovery_abandon(s, "a lane cannot be started");
    } else if (held_state) {
        ledger_add_problem(s->ledger, "the tool's state is lost with its lane: %s", cause);
        scheduler_abandon(s);
    } else {
        run_of(s, interval)->end_ns = now_ns();
        watchdog_end_trial(s, interval);
        recovery_begin(s, interval, OUTCOME_CRASHED, cause);
    }
}
