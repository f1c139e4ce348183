/* Bounds every slice, since one that has diverged may never come to its end.
 *
 * Time alone cannot tell such a slice from one whose tool has become costly. So a slice that takes
 * much longer than the tool's cost so far explains gets a trial: it runs once more, in a lane with
 * no tool, where the master's time does bound it. The slice itself runs on meanwhile. It is stopped
 * if the trial overruns, or else once it has run more than the trial did.
 */
#include "master/children.h"
#include "master/host.h"
#include "master/schedule/scheduler_parts.h"

#include <sys/param.h>
#include <unistd.h>

#define GRACE_NS (2 * SECOND_NS)

/* The kernel's count of user time covers what the estimate of native time may have left out. */
static uint64_t find_master_ns(const struct interval *interval)
{
    clockid_t clock;
    if (interval->sealed)
        return MAX(interval->native_ns, interval->user_ns);
    return clock_getcpuclockid(interval->strand->pid, &clock) == 0
               ? clock_ns(clock) - interval->start_cpu_ns
               : UINT32_MAX;
}

static uint64_t find_used_ns(const struct lane *lane)
{
    clockid_t clock;
    return clock_getcpuclockid(lane->pid, &clock) == 0 ? clock_ns(clock) : 0;
}

/* A block is counted by its own counter, or by those of its edges. */
static uint64_t limit_for_length(uint64_t instructions)
{
    return 4 * (instructions + 1);
}

/* 0 while nothing is known but the master's time. */
static uint64_t find_block_limit(const struct interval *interval)
{
    return interval->is_counted ? limit_for_length(interval->tally.instructions)
                                : interval->block_limit;
}

/* Once a slice has overrun, others are likely to. */
static bool is_overdue(const struct scheduler *s, const struct lane *lane)
{
    return lane->interval != NULL && !lane->is_for_trials && lane->job.steering == STEERED_NOT &&
           find_used_ns(lane) >
               pacing_expected_ns(&s->pacing, find_master_ns(lane->interval), s->overrun_ns > 0);
}

static void start_trial(struct scheduler *s, const struct lane *suspect)
{
    struct interval *interval = suspect->interval;
    struct lane *lane = lanes_for_trials(&s->lanes);
    struct tracee process;
    if (lane->state == LANE_COLD)
        (void)!lane_boot(&s->lanes, lane, 0, 0); /* what fails here is tried again */
    if (lane->state != LANE_KEPT || snapshot_fork(interval->start, &process) != 0 ||
        lane_hand_to(lane, &process) != 0)
        return;
    lane->interval = interval;
    lane->job = scheduler_describe_job(s, interval->strand->process, interval->start);
    lane->job.careful = suspect->job.careful;
    lane->job.has_strayed = suspect->job.has_strayed;
    lane->job.pass = PASS_COUNT;
    lane->job.code_limit_ns = pacing_trial_ns(find_master_ns(interval));
    interval->has_had_trial = true;
    s->ledger->trials++;
}

static void bound_trial(const struct lane *lane)
{
    uint64_t master_ns = find_master_ns(lane->interval);
    bool is_hopeless = find_used_ns(lane) > pacing_trial_total_ns(master_ns);
    children_signal_with(lane->pid, SIGXCPU, is_hopeless ? 1 : pacing_most_blocks(master_ns));
}

static void bound_slices(struct scheduler *s)
{
    EACH_LANE (lane, s) {
        const struct interval *interval = lane->interval;
        if (interval != NULL && lane->is_for_trials)
            bound_trial(lane);
        if (!is_overdue(s, lane))
            continue;
        uint64_t limit = find_block_limit(interval);
        children_signal_with(lane->pid, SIGXCPU,
                             limit != 0 ? limit : pacing_most_blocks(find_master_ns(interval)));
        if (limit == 0 && interval->sealed && !interval->has_had_trial)
            start_trial(s, lane);
    }
}

static bool has_suspect(const struct scheduler *s)
{
    EACH_LANE (lane, s) {
        if (is_overdue(s, lane) && find_block_limit(lane->interval) <= 1)
            return true;
    }
    return false;
}

static void drop_last_slices(struct scheduler *s, int signal)
{
    if (s->abandoned)
        return;
    ledger_add_problem(s->ledger, "SIG%s came before the last slices had run",
                       sigabbrev_np(signal));
    scheduler_abandon(s);
}

/* Whoever sends SIGTERM seldom sends another, so it waits only for slices that are getting on. */
void scheduler_enforce_budgets(struct scheduler *s, bool has_program_ended)
{
    bound_slices(s);
    if (has_program_ended && s->terminated_ns != 0 && now_ns() - s->terminated_ns > GRACE_NS &&
        has_suspect(s))
        drop_last_slices(s, SIGTERM);
}

void scheduler_on_request_to_end(struct scheduler *s, int signal, bool has_program_ended)
{
    s->is_hurried = true;
    if (signal == SIGTERM && s->terminated_ns == 0)
        s->terminated_ns = now_ns();
    if (has_program_ended)
        drop_last_slices(s, signal);
}

void watchdog_end_trial(struct scheduler *s, struct interval *interval)
{
    EACH_LANE (lane, s) {
        if (lane->is_for_trials && lane->interval == interval)
            lane_discard(&s->lanes, lane);
    }
    interval->has_had_trial = false;
    interval->block_limit = 0;
}

/* A trial that has diverged says nothing of time: the slice will come to the same place. */
static void judge(struct interval *interval, const struct lane_message *message)
{
    if (message->has_overrun)
        interval->block_limit = 1;
    else if (message->outcome == OUTCOME_VERIFIED)
        interval->block_limit = limit_for_length(message->tally.instructions);
}

void watchdog_on_message(struct scheduler *s, struct lane *lane, const struct lane_message *message,
                         struct descriptors *received)
{
    bool has_booted = message->kind == LANE_BOOTED;
    if (has_booted ? lane_finish_boot(&s->lanes, lane, message, received) != 0
                   : message->outcome >= OUTCOME_CRASHED || lane->interval == NULL) {
        if (!has_booted)
            descriptors_close(received);
        lane_discard(&s->lanes, lane);
        return;
    }
    if (!has_booted) {
        judge(lane->interval, message);
        int result_fd = lane_take_back(&s->lanes, lane, message, received);
        if (result_fd >= 0)
            close(result_fd);
    }
    lane->state = LANE_KEPT;
    bound_slices(s);
}
