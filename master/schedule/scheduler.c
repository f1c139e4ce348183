#include "master/schedule/scheduler.h"

#include "master/children.h"
#include "master/host.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <utlist.h>

enum {
    /* Every crash costs a lane's boot, and the program would wait for them all. */
    CRASH_LIMIT = 3,
};

#define EACH_LANE(lane, s)                                                                    \
    for (struct lane * (lane) = (s)->lanes.list; (lane) < (s)->lanes.list + (s)->lanes.count; \
         (lane)++)

static bool fault_applies(const struct scheduler *s, const struct interval *interval, unsigned kind)
{
    const struct fault *fault = &s->options->fault;
    return fault->kind == kind && fault->slice == interval->index &&
           ledger_slice(s->ledger, interval->index)->runs < fault->attempts;
}

int scheduler_open(struct scheduler *s, struct snapshot *start, const struct state_record *state,
                   struct interval **opened)
{
    int err;
    struct interval *interval = interval_open(s->intervals_opened, start, state, &err);
    *opened = interval;
    if (interval == NULL)
        return err;
    s->views->current_slice = s->intervals_opened++;
    DL_APPEND(s->intervals, interval);
    return 0;
}

static void remove_interval(struct scheduler *s, struct interval *interval)
{
    EACH_LANE (lane, s) {
        if (lane->interval == interval)
            lane_discard(&s->lanes, lane);
    }
    DL_DELETE(s->intervals, interval);
    interval_free(interval);
}

void scheduler_abandon(struct scheduler *s)
{
    s->abandoned = true;
    EACH_LANE (lane, s)
        lane_discard(&s->lanes, lane);
    struct interval *interval, *following;
    DL_FOREACH_SAFE (s->intervals, interval, following) {
        if (interval->sealed)
            remove_interval(s, interval);
    }
}

/* Returns how much of the journal a slice may read. */
static uint64_t publish_journal(struct scheduler *s, struct interval *interval)
{
    int err = journal_flush(&interval->journal);
    if (err == 0)
        return interval->journal.bytes;
    ledger_add_problem(s->ledger, "the journal of slice %" PRIu64 " cannot be written: %s",
                       interval->index, strerror(-err));
    return 0;
}

void scheduler_note_event(struct scheduler *s, struct interval *interval)
{
    struct lane *lane = &s->lanes.list[0]; /* only -sp 0's lane can catch up with the master */
    if (lane->interval != interval || !lane->awaits_journal)
        return;
    lane->awaits_journal = false;
    lane_answer(lane, publish_journal(s, interval), -1);
}

static void send_result(struct scheduler *s, struct interval *interval, int state_fd)
{
    interval->state = INTERVAL_DONE;
    if (interval->sealed)
        merge_link_send(s->merge,
                        (struct merge_request){MERGE_RESULT, interval->index, interval->last_index},
                        state_fd);
}

void scheduler_seal(struct scheduler *s, struct interval *interval, struct end_record *end,
                    struct snapshot *reference)
{
    if (end->kind == END_AT_SIGNATURE && fault_applies(s, interval, FAULT_MISS))
        end->state.registers.gpr[RSP] ^= 1;
    interval_seal(interval, end, reference);
    if (s->abandoned)
        remove_interval(s, interval);
    else if (interval->state == INTERVAL_DONE)
        send_result(s, interval, -1); /* under -sp 0 it has failed already */
    else
        scheduler_note_event(s, interval);
}

bool scheduler_needs_certain_end(const struct scheduler *s)
{
    const struct interval *interval;
    DL_FOREACH (s->intervals, interval) {
        if (interval->state == INTERVAL_JOINING)
            return true;
    }
    return false;
}

bool scheduler_admits_master(const struct scheduler *s)
{
    struct backlog backlog = {0};
    const struct interval *interval;
    DL_FOREACH (s->intervals, interval) {
        if (!interval->sealed)
            continue;
        backlog.unmerged++;
        backlog.waiting += interval->state == INTERVAL_WAITING;
        backlog.held_bytes += interval_held_bytes(interval);
    }
    /* Only the master can supply the end that a joining slice waits for. */
    return pacing_admits_master(&s->pacing, backlog) || scheduler_needs_certain_end(s);
}

bool scheduler_is_drained(const struct scheduler *s)
{
    return s->intervals == NULL && children_count(ROLE_SNAPSHOT) + children_count(ROLE_SLICE) == 0;
}

static void give_up_on(struct scheduler *s, struct interval *interval, const char *cause)
{
    if (interval->last_index == interval->index)
        ledger_add_problem(s->ledger, "slice %" PRIu64 " is lost: %s", interval->index, cause);
    else
        ledger_add_problem(s->ledger, "slices %" PRIu64 " to %" PRIu64 " are lost: %s",
                           interval->index, interval->last_index, cause);
    send_result(s, interval, -1);
}

/* A slice gets a second run, with a careful translation. If it then misses its boundary again,
 * it goes on to one whose position is certain. */
static void recover(struct scheduler *s, struct interval *interval, enum outcome outcome,
                    const char *cause)
{
    if (outcome == OUTCOME_MISSED)
        ledger_slice(s->ledger, interval->last_index)->missed = true;
    bool may_rerun = !s->serial && outcome != OUTCOME_UNSUPPORTED;
    if (may_rerun && interval->failed_runs++ == 0) {
        interval->state = INTERVAL_WAITING;
        ledger_add_note(s->ledger, "slice %" PRIu64 " was run again: %s", interval->index, cause);
    } else if (may_rerun && outcome == OUTCOME_MISSED && interval->flows_on) {
        interval->state = INTERVAL_JOINING;
    } else {
        give_up_on(s, interval, cause);
        s->slices_lost_to_crashes += outcome == OUTCOME_CRASHED;
    }
}

static void join_intervals(struct scheduler *s, struct interval *interval)
{
    while (interval->state == INTERVAL_JOINING && interval->next != NULL &&
           interval->next->sealed) {
        struct interval *sequel = interval->next;
        interval_absorb(interval, sequel);
        ledger_slice(s->ledger, sequel->index)->joined = true;
        remove_interval(s, sequel);
        if (interval->end_kind != END_AT_SIGNATURE || !interval->flows_on) {
            interval->state = INTERVAL_WAITING;
            interval->failed_runs = 0;
        }
    }
}

static void flip_byte(struct tracee *process, guest_addr address)
{
    uint8_t byte;
    if (tracee_open_memory(process) == 0 && tracee_read(process, address, &byte, 1) == 0)
        tracee_write(process, address, &(uint8_t){(uint8_t)~byte}, 1);
    close(process->memory_fd);
}

static void start_slice(struct scheduler *s, struct interval *interval, struct lane *lane)
{
    struct tracee process;
    int err = snapshot_fork(interval->start, &process);
    if (err == 0 && fault_applies(s, interval, FAULT_FLIP))
        flip_byte(&process, s->options->fault.address);
    if (err == 0)
        err = lane_hand_to(lane, &process);
    if (err) {
        char cause[128];
        snprintf(cause, sizeof cause, "it cannot be started in a lane: %s", strerror(-err));
        recover(s, interval, OUTCOME_CRASHED, cause);
        return;
    }
    if (fault_applies(s, interval, FAULT_KILL))
        children_signal(process.pid, SIGKILL);
    interval->state = INTERVAL_RUNNING;
    lane->interval = interval;
    lane->job = (struct job){.kind = JOB_SLICE,
                             .serial = s->serial,
                             .careful = s->options->careful || interval->failed_runs > 0,
                             .cpuid_core = s->cpuid_core,
                             .slice = interval->index,
                             .native_ns = interval->native_ns,
                             .patience_s = s->options->patience_s};
    struct slice_entry *entry = ledger_slice(s->ledger, interval->index);
    entry->lane = lane->number;
    entry->start_ns = lane->start_ns;
    entry->runs++;
    if (s->serial) { /* it is never run again */
        snapshot_release(interval->start);
        interval->start = NULL;
    }
}

static struct lane *find_lane(const struct scheduler *s, unsigned state)
{
    EACH_LANE (lane, s) {
        if (lane->state == state)
            return lane;
    }
    return NULL;
}

static void lose_lanes(struct scheduler *s, const char *cause)
{
    ledger_add_problem(s->ledger, "no slice from %" PRIu64 " on was merged: %s",
                       s->ledger->slices_merged, cause);
    scheduler_abandon(s);
}

static void boot_lanes(struct scheduler *s, size_t wanted)
{
    EACH_LANE (lane, s)
        wanted -= wanted > 0 && lane->state == LANE_BOOTING;
    for (struct lane *lane; wanted > 0 && (lane = find_lane(s, LANE_COLD)) != NULL; wanted--) {
        if (lane_boot(&s->lanes, lane) != 0) {
            lose_lanes(s, "a lane cannot be started");
            return;
        }
    }
}

void scheduler_dispatch(struct scheduler *s)
{
    if (s->merge->failed && !s->abandoned)
        lose_lanes(s, "the merge process has died");
    if (s->slices_lost_to_crashes >= CRASH_LIMIT && !s->abandoned)
        lose_lanes(s, "slices keep crashing");
    if (s->abandoned)
        return;
    size_t unserved = 0;
    struct interval *interval;
    DL_FOREACH (s->intervals, interval) {
        join_intervals(s, interval);
        /* Were it started before its end is known, it might run past it. The lane of -sp 0 does
         * not, as it stays one event behind the master. */
        while (interval->state == INTERVAL_WAITING && (interval->sealed || s->serial)) {
            struct lane *lane = find_lane(s, LANE_IDLE);
            if (lane == NULL) {
                unserved++;
                break;
            }
            start_slice(s, interval, lane);
        }
    }
    boot_lanes(s, unserved);
}

void scheduler_on_connection(struct scheduler *s)
{
    struct lane *lane = lanes_accept(&s->lanes);
    if (lane == NULL || lane->state != LANE_BUSY)
        return;
    struct interval *interval = lane->interval;
    if (interval != NULL)
        lane->job.journal_bytes = publish_journal(s, interval);
    lane_send_job(&s->lanes, lane, interval != NULL ? journal_fd(&interval->journal) : -1);
}

static void on_lane_lost(struct scheduler *s, struct lane *lane, const char *cause)
{
    struct interval *interval = lane->interval;
    bool was_booting = lane->state == LANE_BOOTING;
    lane_discard(&s->lanes, lane);
    if (was_booting) {
        lose_lanes(s, "a lane cannot be started");
    } else if (s->serial) {
        ledger_add_problem(s->ledger, "the tool's state is lost with its lane: %s", cause);
        scheduler_abandon(s);
    } else {
        ledger_slice(s->ledger, interval->index)->end_ns = now_ns();
        recover(s, interval, OUTCOME_CRASHED, cause);
    }
}

static void on_finished(struct scheduler *s, struct lane *lane, const struct lane_message *message,
                        struct descriptors *received)
{
    ledger_add_counters(s->ledger, &message->counters);
    if (message->outcome == OUTCOME_STUCK) { /* every slice might take that long */
        descriptors_close(received);
        ledger_add_problem(s->ledger, "in slice %" PRIu64 ", %s", lane->interval->index,
                           message->explanation);
        scheduler_abandon(s);
        return;
    }
    if (message->outcome == OUTCOME_CRASHED) {
        descriptors_close(received);
        on_lane_lost(s, lane, message->explanation);
        return;
    }
    struct interval *interval = lane->interval;
    int result_fd = lane_take_back(&s->lanes, lane, message, received);
    if (interval == NULL) {
        merge_link_send(s->merge, (struct merge_request){.kind = MERGE_FINDINGS}, result_fd);
        s->lane_report = REPORT_SENT;
        return;
    }
    struct slice_entry *entry = ledger_slice(s->ledger, interval->index);
    entry->end_ns = now_ns();
    entry->sampled = message->outcome == OUTCOME_SAMPLED;
    if (entry->sampled) {
        s->ledger->slices_sampled++;
        send_result(s, interval, result_fd);
        return;
    }
    if (message->outcome != OUTCOME_VERIFIED) {
        recover(s, interval, message->outcome, message->explanation);
        return;
    }
    pacing_note_slice(&s->pacing, interval->native_ns, entry->end_ns - entry->start_ns);
    for (uint64_t i = interval->index; i <= interval->last_index; i++)
        ledger_slice(s->ledger, i)->verified =
            i == interval->last_index && interval->end_kind != END_CUT_SHORT;
    send_result(s, interval, result_fd);
}

void scheduler_on_lane_input(struct scheduler *s, struct lane *lane)
{
    struct lane_message message;
    struct descriptors received;
    if (channel_receive(lane->socket, &message, sizeof message, &received) != 0) {
        on_lane_lost(s, lane, "its process was killed, or the tool ended it");
        return;
    }
    struct interval *interval = lane->interval;
    switch (message.kind) {
    case LANE_BOOTED:
        s->ledger->lanes_booted++;
        if (lane_finish_boot(&s->lanes, lane, &message, &received) != 0)
            lose_lanes(s, "a lane's segment cannot be attached");
        break;
    case LANE_NEEDS_JOURNAL:
        lane->awaits_journal = !interval->sealed && interval->journal.bytes <= message.argument;
        if (!lane->awaits_journal)
            lane_answer(lane, publish_journal(s, interval), -1);
        break;
    case LANE_NEEDS_FILE:
        lane_answer(lane, 0, views_find_object(s->views, message.argument));
        break;
    case LANE_NEEDS_INODE:
        lane_answer(lane, 0, views_find_inode(s->views, message.argument));
        break;
    case LANE_NEEDS_REFERENCE:
        lane_answer(lane, 0, interval->reference->tracee.memory_fd);
        break;
    case LANE_FINISHED:
        on_finished(s, lane, &message, &received);
        break;
    }
}

/* Once a process has connected, its socket tells of its end, after all that it has said. */
void scheduler_on_exit(struct scheduler *s, pid_t pid)
{
    struct lane *lane = lanes_find_process(&s->lanes, pid);
    if (lane != NULL && lane->socket < 0)
        on_lane_lost(s, lane, "its process was killed, or could not reach superdbi");
}

void scheduler_on_merge_input(struct scheduler *s)
{
    if (!merge_link_receive(s->merge))
        return;
    s->ledger->slices_merged = s->merge->latest.slices_merged;
    while (s->intervals != NULL && s->intervals->last_index < s->ledger->slices_merged)
        remove_interval(s, s->intervals);
    views_sweep(s->views, s->ledger->slices_merged);
}

void scheduler_enforce_budgets(struct scheduler *s)
{
    EACH_LANE (lane, s) {
        const struct interval *interval = lane->interval;
        clockid_t clock;
        if (interval == NULL || !interval->sealed || clock_getcpuclockid(lane->pid, &clock) != 0)
            continue;
        uint64_t used = clock_ns(clock);
        uint64_t budget = pacing_budget_ns(&s->pacing, interval->native_ns,
                                           s->serial || interval->end_kind != END_AT_SIGNATURE);
        if (used > budget)
            children_signal(lane->pid, SIGXCPU);
    }
}

bool scheduler_wind_up(struct scheduler *s)
{
    if (s->abandoned || (s->intervals == NULL && !s->serial))
        return true;
    struct lane *lane = &s->lanes.list[0];
    if (s->intervals == NULL && s->lane_report == REPORT_NOT_BEGUN) {
        s->lane_report = REPORT_RUNNING;
        lane->job = (struct job){.kind = JOB_REPORT};
        snprintf(lane->job.quality, sizeof lane->job.quality, "%s", ledger_quality(s->ledger));
        if (lane_hand_to_new_process(lane) != 0)
            on_lane_lost(s, lane, "no process can be started for the report");
    }
    return s->abandoned || s->lane_report == REPORT_SENT;
}
