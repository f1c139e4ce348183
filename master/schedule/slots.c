/* The scheduler's lanes: finding one, and its way from cold to idle to busy and back. */
#include "master/schedule/internal.h"

enum {
    STANDARD_DESCRIPTORS = 3,
};

static size_t count_lanes(const struct scheduler *s)
{
    size_t count = 0;
    EACH_LANE (lane, s)
        count += !lane->is_for_trials;
    return count;
}

static struct lane_slot *add(struct scheduler *s)
{
    struct lane_slot *lane = g_new0(struct lane_slot, 1);
    lane->number = (int)count_lanes(s);
    DL_APPEND(s->lanes, lane);
    return lane;
}

struct lane_slot *slots_find_cold(struct scheduler *s)
{
    EACH_LANE (lane, s) {
        if (lane->state == SLOT_COLD && !lane->is_for_trials)
            return lane;
    }
    return excess(count_lanes(s), direct_count_intervals(s)) < slicing_of(s)->limit_lanes(s)
               ? add(s)
               : NULL;
}

static bool is_warmer(const struct lane_slot *a, const struct lane_slot *b, uint64_t process,
                      bool has_tool)
{
    if ((a->last_process == process) != (b->last_process == process))
        return a->last_process == process;
    return has_tool ? a->warmth.tool_ns > b->warmth.tool_ns
                    : a->warmth.counting_ns > b->warmth.counting_ns;
}

struct lane_slot *slots_find_idle(const struct scheduler *s, const struct interval *interval)
{
    struct lane_slot *found = NULL;
    bool has_tool = placement_runs_tool(s, interval);
    EACH_LANE (lane, s) {
        if (lane->state == SLOT_IDLE && lane->owner == NULL && lane->promise.inheritance == 0 &&
            (found == NULL || is_warmer(lane, found, interval->timeline->process, has_tool)))
            found = lane;
    }
    return found;
}

bool slots_have_free_core(const struct scheduler *s)
{
    size_t jobs = 0;
    bool has_open = false;
    EACH_LANE (lane, s)
        jobs += lane->state == SLOT_BUSY || lane->state == SLOT_BOOTING;
    EACH_INTERVAL (interval, s)
        has_open |= !interval->is_sealed;
    return jobs + (has_open && scheduler_admits_master(s)) < s->options->cores;
}

struct lane_slot *slots_find_own(const struct scheduler *s, const struct timeline *timeline)
{
    struct lane_slot *lane;
    DL_SEARCH_SCALAR(s->lanes, lane, owner, timeline);
    return lane;
}

struct lane_slot *slots_find_for_trials(struct scheduler *s)
{
    struct lane_slot *lane;
    DL_SEARCH_SCALAR(s->lanes, lane, is_for_trials, true);
    lane = lane != NULL ? lane : add(s);
    lane->is_for_trials = true;
    return lane;
}

void slot_boot(struct scheduler *s, struct lane_slot *lane, pid_t program, pid_t parent)
{
    INVARIANT(lane->state == SLOT_COLD);
    lane->state = SLOT_BOOTING;
    lane->is_unused = true;
    const struct successor told =
        lane->owner != NULL ? lane->owner->successor : (struct successor){0};
    lane->is_last_tool = told.is_last;
    act(s, (struct action){DO_BOOT, .lane = lane, .pid = program, .parent = parent,
                           .words = told.words});
}

void on_prepare(struct scheduler *s, const struct event *event)
{
    slot_boot(s, add(s), event->pid, event->parent);
}

static void occupy(struct lane_slot *lane, struct job job, struct lane_work work)
{
    INVARIANT(lane->state == SLOT_IDLE || lane->state == SLOT_RESERVED);
    lane->state = SLOT_BUSY;
    lane->job = job;
    lane->work = work;
}

void slot_clone(struct scheduler *s, struct lane_slot *lane, struct lane_slot *clone)
{
    occupy(lane, (struct job){.kind = JOB_CLONE}, (struct lane_work){.clone = clone});
    clone->state = SLOT_BOOTING;
    clone->is_unused = false;
    clone->is_last_tool = lane->is_last_tool;
    clone->warmth = lane->warmth;
    clone->last_process = lane->last_process;
    act(s, (struct action){DO_CLONE, .lane = lane, .clone = clone});
}

void slot_start(struct scheduler *s, struct lane_slot *lane, struct job job,
                struct interval *interval)
{
    const struct process_entry *process = stats_process(s->stats, job.process);
    job.pid = process->pid;
    job.parent = process->parent;
    job.lacks_memory = room_wants_small_lane(s);
    job.spares_memory = !room_allows_lane(s);
    occupy(lane, job, (struct lane_work){.interval = interval});
    act(s, (struct action){DO_START, .lane = lane, .interval = interval});
}

/* A copy would share the offsets of the files that the tool has opened. */
void slot_note_warmth(struct lane_slot *lane, const struct lane_message *message)
{
    struct warmth *warmth = &lane->warmth;
    const struct descriptor_numbers *open = &message->tool_descriptors;
    *(lane->job.pass == PASS_COUNT ? &warmth->counting_ns : &warmth->tool_ns) +=
        message->counters.translation_ns;
    warmth->is_known = true;
    warmth->may_be_cloned =
        !message->may_be_in_swap &&
        (open->count == 0 || open->numbers[open->count - 1] < STANDARD_DESCRIPTORS);
}

bool slot_give_up_clone(struct scheduler *s, struct lane_slot *lane)
{
    struct lane_slot *original = lane;
    if (lane->work.clone == NULL)
        DL_SEARCH_SCALAR(s->lanes, original, work.clone, lane);
    if (original == NULL || s->options->tool_has_main)
        return false;
    slot_discard(s, original->work.clone);
    slot_take_back(s, original);
    s->cloning_fails = true;
    return true;
}

void slot_take_back(struct scheduler *s, struct lane_slot *lane)
{
    if (lane->work.interval != NULL && lane->work.interval->lane == lane)
        lane->work.interval->lane = NULL;
    lane->work = (struct lane_work){0};
    lane->state = lane->is_for_trials || lane == s->prototype ? SLOT_RESERVED : SLOT_IDLE;
}

void slot_discard(struct scheduler *s, struct lane_slot *lane)
{
    if (lane->state != SLOT_COLD)
        act(s, (struct action){DO_DISCARD, .lane = lane});
    slot_take_back(s, lane);
    lane->state = SLOT_COLD;
    lane->warmth = (struct warmth){0};
    lane->owner = NULL;
    lane->promise.inheritance = 0;
}

void slots_stop_runs(struct scheduler *s, const struct interval *interval)
{
    EACH_LANE (lane, s) {
        if (lane->work.interval == interval)
            slot_discard(s, lane);
    }
}

void on_booted(struct scheduler *s, const struct event *event)
{
    struct lane_slot *lane = event->lane;
    if (!lane->is_for_trials && s->stats->lanes_booted++ == 0 && event->message->commits_in_lane)
        s->prototype = lane;
    if (event->message->commits_in_lane && s->prototype == NULL) {
        abandon(s, "a tool that is started anew after an execve cannot turn parallel there");
        return;
    }
    s->stats->lanes_cloned += lane->work.clone != NULL;
    if (lane->work.clone != NULL)
        slot_take_back(s, lane->work.clone);
    slot_take_back(s, lane);
    if (lane->is_for_trials)
        on_tick(s, event);
}

void on_launched(struct scheduler *s, const struct event *event)
{
    struct lane_slot *lane = event->lane;
    struct interval *interval = lane->work.interval;
    lane->work.is_launched = true;
    s->stats->trials += interval != NULL && lane->is_for_trials;
    if (interval == NULL || lane->is_for_trials)
        return;
    lane->is_unused = false;
    room_note_fork(s, interval->first_fork);
    s->forks_failing_since_ns = 0;
    *run_of(s, interval) = (struct slice_run){.lane = lane->number, .start_ns = s->now_ns};
    entry_of(s, interval)->runs++;
}

/* A slice that follows the master, or waits to commit, may be waiting for the very one that cannot
 * be forked. */
static bool will_end_by_itself(const struct lane_slot *lane)
{
    const struct lane_work *work = &lane->work;
    return lane->state == SLOT_BUSY && work->is_launched && work->commit != COMMIT_ASKED &&
           (work->interval == NULL || work->interval->is_sealed);
}

/* Jobs that end may give back what a fork lacks, and so may other users of the host. */
static bool may_fork_again(struct scheduler *s, bool is_transient)
{
    bool is_any_running = false;
    EACH_LANE (lane, s)
        is_any_running |= will_end_by_itself(lane);
    s->stats->forks_failed += is_transient;
    if (!is_transient || is_any_running || s->forks_failing_since_ns == 0)
        s->forks_failing_since_ns = is_transient ? s->now_ns : 0;
    return is_transient && s->now_ns - s->forks_failing_since_ns < FORK_PATIENCE_NS;
}

void on_launch_failed(struct scheduler *s, const struct event *event)
{
    struct lane_slot *lane = event->lane;
    struct lane_work work = lane->work;
    bool was_booting = lane->state == SLOT_BOOTING;
    if (slot_give_up_clone(s, lane))
        return;
    (was_booting ? slot_discard : slot_take_back)(s, lane);
    if (lane->is_for_trials) { /* the watchdog tries again */
        if (work.interval != NULL)
            work.interval->lane->work.has_had_trial = false;
    } else if (work.interval != NULL) {
        if (may_fork_again(s, event->is_transient))
            placement_run_again(work.interval);
        else
            recover(s, work.interval, event->outcome, event->cause, event->blame);
    } else if (was_booting || lane == s->prototype) {
        if (work.clone != NULL)
            slot_discard(s, work.clone);
        if (!may_fork_again(s, event->is_transient))
            abandon(s, "a lane cannot be started");
    } else {
        abandon(s, work.clone != NULL ? "no process can be started to copy a lane"
                                      : "no process can be started for the report");
    }
}
