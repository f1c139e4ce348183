/* Starts slices and lanes. */
#include "master/children.h"
#include "master/host.h"
#include "master/schedule/scheduler_parts.h"
#include "master/store/processor.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* A slice that overruns takes many times as long as the master did, for a result that is spoilt. */
#define OVERRUN_LIMIT_NS (3 * SECOND_NS)

enum {
    /* Every crash costs a lane's boot, and the program would wait for them all. */
    CRASH_LIMIT = 3,
};

/* Other slices may give back what a fork lacks, and other users may. */
static bool may_retry_fork(struct scheduler *s, int err)
{
    bool is_transient = err == -EAGAIN || err == -ENOMEM;
    s->ledger->forks_failed += is_transient;
    bool is_any_running = false;
    EACH_LANE (lane, s)
        is_any_running |= lane->state == LANE_BUSY;
    if (!is_transient || is_any_running || s->failing_since_ns == 0)
        s->failing_since_ns = is_transient ? now_ns() : 0;
    return is_transient && now_ns() - s->failing_since_ns < FORK_PATIENCE_NS;
}

static void flip_byte(struct tracee *process, guest_addr address)
{
    uint8_t byte;
    if (tracee_open_memory(process) == 0 && tracee_read(process, address, &byte, 1) == 0)
        tracee_write(process, address, &(uint8_t){(uint8_t)~byte}, 1);
    close(process->memory_fd);
}

struct job scheduler_describe_job(const struct scheduler *s, uint64_t process,
                                  const struct snapshot *start)
{
    return (struct job){
        .kind = JOB_SLICE,
        .careful = s->options->careful,
        .cpuid_core = s->cpuid_core,
        .is_stored = s->recorded != NULL,
        .stored = {start->executable_inode, s->recorded != NULL ? s->recorded->layout.enabled : 0},
        .process = process,
        .pid = ledger_process(s->ledger, process)->pid,
        .parent = ledger_process(s->ledger, process)->parent,
        .length = NO_END,
        .patience_s = s->options->patience_s};
}

/* The first address of the snapshot's that a lane needs, or 0. */
static guest_addr find_clash(const struct snapshot *snapshot)
{
    UT_array regions = {.icd = region_icd};
    guest_addr clash = 0;
    const struct region *region;
    (void)!address_space_read(snapshot->tracee.pid, &regions);
    ARRAY_FOREACH (region, &regions) {
        if (clash == 0 && ranges_overlap(region->range, (struct range){LANE_START, SCRATCH_START}))
            clash = MAX(region->range.start, LANE_START);
    }
    utarray_done(&regions);
    return clash;
}

static void fail_to_start(struct scheduler *s, struct interval *interval, int err)
{
    guest_addr clash = find_clash(interval->start);
    g_autofree char *cause =
        clash != 0 ? g_strdup_printf("the program uses %#" PRIx64 ", where lanes lie", clash)
                   : g_strdup_printf("it cannot be started in a lane: %s", strerror(-err));
    recovery_begin(s, interval, clash != 0 ? OUTCOME_UNSUPPORTED : OUTCOME_CRASHED, cause);
}

static void start_slice(struct scheduler *s, struct interval *interval, struct lane *lane)
{
    struct tracee process;
    int err = snapshot_fork(interval->start, &process);
    if (may_retry_fork(s, err))
        return;
    if (err == 0 && scheduler_fault_applies(s, interval, FAULT_FLIP))
        flip_byte(&process, s->options->fault.address);
    if (err == 0)
        err = lane_hand_to(lane, &process);
    if (err) {
        fail_to_start(s, interval, err);
        return;
    }
    if (scheduler_fault_applies(s, interval, FAULT_KILL))
        children_signal(process.pid, SIGKILL);
    interval->state = INTERVAL_RUNNING;
    interval->published_bytes = 0;
    interval->awaits_turn = false;
    utarray_clear(&interval->region_sums);
    lane->interval = interval;
    lane->owner = s->serial ? interval->strand : NULL;
    lane->last_process = interval->strand->process;
    struct job *job = &lane->job;
    *job = scheduler_describe_job(s, interval->strand->process, interval->start);
    job->serial = s->serial;
    job->careful |= interval->failed_runs > 0;
    job->has_strayed = interval->has_strayed;
    job->has_calls = call_checks_begin_run(s, interval);
    job->writes_perf_map = s->options->perf_map;
    job->slice = interval->index;
    job->pass = interval->pass;
    job->position = interval->position;
    job->length = interval->is_counted ? interval->tally.instructions : NO_END;
    struct slice_entry *entry = ledger_slice(s->ledger, interval->entry);
    *run_of(s, interval) = (struct slice_run){.lane = lane->number, .start_ns = lane->start_ns};
    entry->runs++;
}

/* One that knows the process's code, if there is a choice. */
static struct lane *find_idle_lane(const struct scheduler *s, const struct strand *strand)
{
    struct lane *found = NULL;
    EACH_LANE (lane, s) {
        if (lane->state == LANE_IDLE && lane->owner == NULL && lane->promise.legacy == 0 &&
            (found == NULL || lane->last_process == strand->process))
            found = lane;
    }
    return found;
}

/* Returns whether it is on its way. */
static bool boot_lane(struct scheduler *s, struct lane *lane, const struct strand *strand)
{
    int err = s->original != NULL ? lane_copy(s->original, lane)
              : strand != NULL    ? lane_boot(&s->lanes, lane, strand->pid, strand->parent)
                                  : lane_boot(&s->lanes, lane, 0, 0);
    if (err && !may_retry_fork(s, err))
        recovery_abandon(s, "a lane cannot be started");
    return err == 0;
}

static void boot_lanes(struct scheduler *s, size_t wanted)
{
    EACH_LANE (lane, s)
        wanted -= wanted > 0 && lane->state == LANE_BOOTING && !lane->is_for_trials;
    for (struct lane *lane;
         wanted > 0 && (s->original == NULL || s->original->state == LANE_KEPT) &&
         (lane = lanes_find_cold(&s->lanes)) != NULL && boot_lane(s, lane, NULL);)
        wanted--;
}

/* sdbi_main is told whose lane it is in. */
static void boot_own_lane(struct scheduler *s, struct strand *strand)
{
    struct lane *lane = lanes_find_cold(&s->lanes);
    if (boot_lane(s, lane, strand))
        lane->owner = strand;
}

/* A slice that follows the master holds its lane for as long as the program sleeps, so no other
 * may come to need that. It also counts against a limit on processes. */
static bool may_follow_master(const struct scheduler *s, const struct interval *interval)
{
    const struct interval *earlier;
    DL_FOREACH (s->intervals, earlier) {
        if (earlier != interval && earlier->state == INTERVAL_WAITING)
            return false;
    }
    return interval->is_alone && interval->failed_runs == 0 && s->ledger->forks_failed == 0;
}

/* Returns whether it needs one more lane. */
static bool try_to_start(struct scheduler *s, struct interval *interval)
{
    struct strand *strand = interval->strand;
    if (interval->state != INTERVAL_WAITING || interval->start == NULL ||
        gate_holds(s->gate, interval) ||
        (s->serial ? interval->index != strand->merged || interval->index == strand->placed
                   : !interval->sealed && !may_follow_master(s, interval)))
        return false;
    if (interval->pass == PASS_COUNT && !scheduler_may_pass_windows(s, strand))
        return false; /* it needs no count, once those that have begun are done */
    struct lane *lane = find_own_lane(s, strand);
    if (lane != NULL && lane->state != LANE_IDLE)
        return false;
    if (lane != NULL && interval->starts_image && scheduler_copies_at_forks(s)) {
        lineage_pass_exec(s, interval, lane);
        s->has_more_to_start = true;
        return false;
    }
    if (lane == NULL && strand->position.is_late && scheduler_copies_at_forks(s)) {
        placement_drop(s, interval); /* it was placed before its parent had lost the tool */
        s->has_more_to_start = true;
        return false;
    }
    if (lane == NULL && (lane = find_idle_lane(s, strand)) == NULL) {
        interval->starts_image = false;
        if (scheduler_copies_at_forks(s))
            boot_own_lane(s, strand);
        return !scheduler_copies_at_forks(s);
    }
    placement_choose_pass(s, interval);
    start_slice(s, interval, lane);
    return false;
}

static void start_what_can_be(struct scheduler *s)
{
    size_t unserved = 0;
    struct interval *interval, *following;
    placement_review(s);
    while (scheduler_check_finished(s))
        placement_review(s);
    scheduler_feed_outlet(s);
    lineage_review(s);
    endings_review(s);
    DL_FOREACH_SAFE (s->abandoned ? NULL : s->intervals, interval, following) {
        unserved += try_to_start(s, interval);
        if (s->abandoned)
            return;
    }
    boot_lanes(s, unserved);
}

void scheduler_dispatch(struct scheduler *s)
{
    if (s->merge->failed && !s->abandoned)
        recovery_abandon(s, "the merge process has stopped");
    if (s->slices_lost_to_crashes >= CRASH_LIMIT && !s->abandoned)
        recovery_abandon(s, "slices keep crashing");
    if (s->has_lost_to_overrun && s->overrun_ns > OVERRUN_LIMIT_NS && !s->abandoned)
        recovery_abandon(s, "slices keep diverging");
    if (s->abandoned)
        return;
    feed_waiting_lanes(s);
    do {
        s->has_more_to_start = false;
        start_what_can_be(s);
    } while (s->has_more_to_start && !s->abandoned);
    if (reports_review(s))
        boot_lanes(s, 1);
}
