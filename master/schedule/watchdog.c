/* Bounds every slice, since one that has diverged may never come to its end.
 *
 * Time alone cannot tell such a slice from one whose tool has become costly. So a slice that takes
 * much longer than the tool's cost so far explains gets a trial: it runs once more, in a lane with
 * no tool, where the master's time does bound it. The slice itself runs on meanwhile. It is stopped
 * if the trial overruns, or else once it has run more than the trial did.
 */
#include "master/schedule/internal.h"

#define GRACE_NS (2 * SECOND_NS)
#define OTHER_PROCESSOR_SLOWDOWN 32 /* it may be an emulated one */

/* A block is counted by its own counter, or by those of its edges. */
static uint64_t limit_for_length(uint64_t instructions)
{
    return 4 * (instructions + 1);
}

void on_tick(struct scheduler *s, const struct event *event)
{
    (void)event;
    EACH_LANE (lane, s) {
        if (lane->work.interval != NULL && !interval_is_direct(lane->work.interval))
            act(s, (struct action){DO_MEASURE, .lane = lane});
    }
}

static void start_trial(struct scheduler *s, struct lane_slot *suspect, uint64_t master_ns)
{
    struct lane_slot *lane = slots_find_for_trials(s);
    if (lane->state == SLOT_COLD)
        slot_boot(s, lane, 0, 0);
    if (lane->state != SLOT_RESERVED)
        return;
    suspect->work.has_had_trial = true;
    slot_start(s, lane,
               (struct job){.kind = JOB_SLICE,
                            .careful = suspect->job.careful,
                            .has_strayed = suspect->job.has_strayed,
                            .process = suspect->job.process,
                            .slice = suspect->job.slice,
                            .pass = PASS_COUNT,
                            .length = NO_END,
                            .code_limit_ns = pacing_trial_ns(master_ns)},
               suspect->work.interval);
}

static void drop_last_slices(struct scheduler *s, const char *signal)
{
    if (!s->is_abandoned)
        stats_add_problem(s->stats, "SIG%s came before the last slices had run", signal);
    abandon(s, NULL);
}

static void bound_suspect(struct scheduler *s, const struct event *event, uint64_t master_ns)
{
    struct lane_slot *lane = event->lane;
    const struct interval *interval = lane->work.interval;
    uint64_t limit = interval->is_counted ? limit_for_length(interval->tally.instructions)
                                          : lane->work.block_limit;
    act(s,
        (struct action){DO_BOUND, .lane = lane, .blocks = limit ?: pacing_most_blocks(master_ns)});
    /* Whoever sends SIGTERM seldom sends another, so it waits only for slices that are getting on.
     */
    if (limit <= 1 && event->has_program_ended && s->terminated_ns != 0 &&
        s->now_ns - s->terminated_ns > GRACE_NS)
        drop_last_slices(s, "TERM");
    else if (limit == 0 && interval->is_sealed && !lane->work.has_had_trial)
        start_trial(s, lane, master_ns);
}

void on_measured(struct scheduler *s, const struct event *event)
{
    const struct interval *interval = event->lane->work.interval;
    /* The kernel's count of user time covers what the estimate of native time may have left out. */
    uint64_t master_ns = interval->is_sealed ? MAX(interval->end.native_ns, interval->end.user_ns)
                                             : event->master_ns;
    master_ns *= s->rules.has_other_processor ? OTHER_PROCESSOR_SLOWDOWN : 1;
    bool is_wary = s->overrun_ns > 0; /* once a slice has overrun, others are likely to */
    if (event->lane->is_for_trials) {
        bool is_hopeless = event->used_ns > pacing_trial_total_ns(master_ns);
        act(s, (struct action){DO_BOUND, .lane = event->lane,
                               .blocks = is_hopeless ? 1 : pacing_most_blocks(master_ns)});
    } else if (event->used_ns > pacing_expected_ns(&s->pacing, master_ns, is_wary)) {
        bound_suspect(s, event, master_ns);
    }
}

/* A trial that has diverged says nothing of time: the slice will come to the same place. */
void on_trial_finished(struct scheduler *s, const struct event *event)
{
    struct lane_slot *suspect = event->lane->work.interval->lane;
    if (event->message->has_overrun)
        suspect->work.block_limit = 1;
    else if (event->message->outcome == OUTCOME_VERIFIED)
        suspect->work.block_limit = limit_for_length(event->message->tally.instructions);
    slot_take_back(s, event->lane);
    on_tick(s, event);
}

void on_hurry(struct scheduler *s, const struct event *event)
{
    s->is_hurried = true;
    if (event->is_final && s->terminated_ns == 0)
        s->terminated_ns = s->now_ns;
    if (event->has_program_ended)
        drop_last_slices(s, event->cause);
}
