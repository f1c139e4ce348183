#include "master/schedule/scheduler.h"

#include "master/children.h"
#include "master/host.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

enum {
    /* Every crash costs a lane's boot, and the program would wait for them all. */
    CRASH_LIMIT = 3,
};

#define EACH_LANE(lane, s) \
    for (struct lane * (lane) = (s)->lanes.list; (lane) != NULL; (lane) = (lane)->next)

static bool fault_applies(const struct scheduler *s, const struct interval *interval, unsigned kind)
{
    const struct fault *fault = &s->options->fault;
    return fault->kind == kind && fault->slice == interval->entry &&
           ledger_slice(s->ledger, interval->entry)->runs < fault->attempts;
}

struct stream *scheduler_add_stream(struct scheduler *s, pid_t pid, pid_t parent)
{
    struct stream *stream = allocate(sizeof *stream);
    *stream = (struct stream){.process = utarray_len(&s->ledger->processes), .pid = pid};
    *ledger_process(s->ledger, stream->process) =
        (struct process_entry){.pid = pid, .parent = parent};
    DL_APPEND(s->streams, stream);
    return stream;
}

bool scheduler_is_done_with(const struct scheduler *s, const struct stream *stream)
{
    return stream->report == REPORT_SENT || (s->abandoned && stream->live == 0);
}

void scheduler_remove_stream(struct scheduler *s, struct stream *stream)
{
    DL_DELETE(s->streams, stream);
    free(stream);
}

int scheduler_open(struct scheduler *s, struct stream *stream, struct snapshot *start,
                   const struct state_record *state, struct interval **opened)
{
    int err;
    struct interval *interval =
        interval_open(stream, utarray_len(&s->ledger->slices), start, state, &err);
    *opened = interval;
    if (interval == NULL)
        return err;
    ledger_slice(s->ledger, interval->entry)->pid = stream->pid;
    stream->opened++;
    stream->live++;
    DL_APPEND(s->intervals, interval);
    return 0;
}

static void remove_interval(struct scheduler *s, struct interval *interval)
{
    EACH_LANE (lane, s) {
        if (lane->interval == interval)
            lane_discard(&s->lanes, lane);
    }
    interval->stream->live--;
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
                       interval->entry, strerror(-err));
    return 0;
}

/* Only a lane of -sp 0 can catch up with the master. */
void scheduler_note_event(struct scheduler *s, struct interval *interval)
{
    if (interval->state != INTERVAL_RUNNING)
        return;
    EACH_LANE (lane, s) {
        if (lane->interval != interval || !lane->awaits_journal)
            continue;
        lane->awaits_journal = false;
        lane_answer(lane, publish_journal(s, interval), -1);
    }
}

static void note_merged(struct scheduler *s, struct stream *stream, uint64_t merged)
{
    s->ledger->slices_merged += merged - stream->merged;
    stream->merged = merged;
    struct interval *interval, *following;
    DL_FOREACH_SAFE (s->intervals, interval, following) {
        if (interval->stream == stream && interval->last_index < merged)
            remove_interval(s, interval);
    }
}

/* Under -sp 0 the result stays in the lane. The interval may be freed. */
static void send_result(struct scheduler *s, struct interval *interval, int state_fd)
{
    interval->state = INTERVAL_DONE;
    if (interval->sealed && s->serial)
        note_merged(s, interval->stream, interval->last_index + 1);
    else if (interval->sealed)
        merge_link_send(s->merge,
                        (struct merge_request){MERGE_RESULT, interval->stream->process,
                                               interval->index, interval->last_index, ""},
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

bool scheduler_needs_certain_end(const struct scheduler *s, const struct stream *stream)
{
    const struct interval *interval;
    DL_FOREACH (s->intervals, interval) {
        if (interval->state == INTERVAL_JOINING && (stream == NULL || interval->stream == stream))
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
    return pacing_admits_master(&s->pacing, backlog) || scheduler_needs_certain_end(s, NULL);
}

bool scheduler_is_busy(const struct scheduler *s)
{
    const struct interval *interval;
    DL_FOREACH (s->intervals, interval) {
        if (interval->sealed && interval->state != INTERVAL_JOINING &&
            !(interval->state == INTERVAL_DONE && scheduler_needs_certain_end(s, interval->stream)))
            return true;
    }
    return false;
}

static void give_up_on(struct scheduler *s, struct interval *interval, const char *cause)
{
    char slices[96];
    int length = interval->last_entry == interval->entry
                     ? snprintf(slices, sizeof slices, "slice %" PRIu64, interval->entry)
                     : snprintf(slices, sizeof slices, "slices %" PRIu64 " to %" PRIu64,
                                interval->entry, interval->last_entry);
    if (utarray_len(&s->ledger->processes) > 1)
        snprintf(slices + length, sizeof slices - (size_t)length, " of process %d",
                 interval->stream->pid);
    ledger_add_problem(s->ledger, "%s %s lost: %s", slices,
                       interval->last_entry == interval->entry ? "is" : "are", cause);
    send_result(s, interval, -1);
}

static void suspect_outsiders(struct scheduler *s, struct stream *stream)
{
    char names[1024];
    views_name_shared(stream->views, names, sizeof names);
    if (names[0] != '\0' && !stream->has_named_shared)
        ledger_add_problem(s->ledger,
                           "a process that superdbi does not follow may have written to shared "
                           "memory, which cannot be replayed: %s",
                           names);
    stream->has_named_shared |= names[0] != '\0';
}

/* A slice gets a second run, with a careful translation. If it then misses its boundary again,
 * it goes on to one whose position is certain. */
static void recover(struct scheduler *s, struct interval *interval, enum outcome outcome,
                    const char *cause)
{
    if (outcome == OUTCOME_MISSED)
        ledger_slice(s->ledger, interval->last_entry)->missed = true;
    bool may_rerun = !s->serial && outcome != OUTCOME_UNSUPPORTED;
    if (may_rerun && interval->failed_runs++ == 0) {
        interval->state = INTERVAL_WAITING;
        ledger_add_note(s->ledger, "slice %" PRIu64 " was run again: %s", interval->entry, cause);
    } else if (may_rerun && outcome == OUTCOME_MISSED && interval->flows_on) {
        interval->state = INTERVAL_JOINING;
    } else {
        if (outcome == OUTCOME_MISSED || outcome == OUTCOME_DIVERGED)
            suspect_outsiders(s, interval->stream);
        give_up_on(s, interval, cause);
        s->slices_lost_to_crashes += outcome == OUTCOME_CRASHED;
    }
}

static struct interval *find_sequel(const struct interval *interval)
{
    struct interval *sequel;
    DL_SEARCH_SCALAR(interval->next, sequel, stream, interval->stream);
    return sequel != NULL && sequel->sealed ? sequel : NULL;
}

static void join_intervals(struct scheduler *s, struct interval *interval)
{
    struct interval *sequel;
    while (interval->state == INTERVAL_JOINING && (sequel = find_sequel(interval)) != NULL) {
        ledger_slice(s->ledger, sequel->entry)->joined = true;
        interval_absorb(interval, sequel);
        remove_interval(s, sequel);
        if (interval->end_kind != END_AT_SIGNATURE || !interval->flows_on) {
            interval->state = INTERVAL_WAITING;
            interval->failed_runs = 0;
        }
    }
    if (interval->state == INTERVAL_JOINING && interval->stream->has_ended)
        give_up_on(s, interval, "its boundary was missed, and no later one is known");
}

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

static void start_slice(struct scheduler *s, struct interval *interval, struct lane *lane)
{
    struct tracee process;
    int err = snapshot_fork(interval->start, &process);
    if (may_retry_fork(s, err))
        return;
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
    lane->owner = s->serial ? interval->stream : NULL;
    lane->last_process = interval->stream->process;
    lane->job = (struct job){.kind = JOB_SLICE,
                             .serial = s->serial,
                             .careful = s->options->careful || interval->failed_runs > 0,
                             .is_second_run = interval->failed_runs > 0,
                             .cpuid_core = s->cpuid_core,
                             .process = interval->stream->process,
                             .slice = interval->index,
                             .native_ns = interval->native_ns,
                             .patience_s = s->options->patience_s};
    struct slice_entry *entry = ledger_slice(s->ledger, interval->entry);
    entry->lane = lane->number;
    entry->start_ns = lane->start_ns;
    entry->runs++;
    if (s->serial) { /* it is never run again */
        snapshot_release(interval->start);
        interval->start = NULL;
    }
}

static struct lane *find_own_lane(const struct scheduler *s, const struct stream *stream)
{
    struct lane *lane;
    DL_SEARCH_SCALAR(s->lanes.list, lane, owner, stream);
    return lane;
}

/* One that knows the process's code, if there is a choice. */
static struct lane *find_idle_lane(const struct scheduler *s, const struct stream *stream)
{
    struct lane *found = NULL;
    EACH_LANE (lane, s) {
        if (lane->state == LANE_IDLE && lane->owner == NULL &&
            (found == NULL || lane->last_process == stream->process))
            found = lane;
    }
    return found;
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
    for (struct lane *lane; wanted > 0 && (lane = lanes_find_cold(&s->lanes)) != NULL; wanted--) {
        int err = lane_boot(&s->lanes, lane);
        if (err && !may_retry_fork(s, err))
            lose_lanes(s, "a lane cannot be started");
        if (err)
            return;
    }
}

/* Returns whether it needs one more lane. Were a slice started before its end is known, it might
 * run past it. That of -sp 0 does not, as it stays one event behind the master. */
static bool try_to_start(struct scheduler *s, struct interval *interval)
{
    struct stream *stream = interval->stream;
    if (interval->state != INTERVAL_WAITING ||
        (s->serial ? interval->index != stream->merged : !interval->sealed))
        return false;
    struct lane *lane = find_own_lane(s, stream);
    if (lane == NULL && (lane = find_idle_lane(s, stream)) == NULL)
        return true;
    start_slice(s, interval, lane);
    return false;
}

static void on_lane_lost(struct scheduler *s, struct lane *lane, const char *cause);

/* The first process's report waits for the run's end, when its quality is known. */
static void begin_report(struct scheduler *s, struct stream *stream)
{
    struct lane *lane = find_own_lane(s, stream);
    struct merge_request request = {.kind = MERGE_CLOSE, .process = stream->process};
    snprintf(request.quality, sizeof request.quality, "%s", ledger_quality(s->ledger));
    stream->report = lane != NULL ? REPORT_RUNNING : REPORT_SENT;
    if (lane == NULL) {
        if (stream->process > 0)
            merge_link_send(s->merge, request, -1);
        return;
    }
    lane->job = (struct job){.kind = JOB_REPORT, .process = stream->process};
    memcpy(lane->job.quality, request.quality, sizeof lane->job.quality);
    if (lane_hand_to_new_process(lane) != 0)
        on_lane_lost(s, lane, "no process can be started for the report");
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
    struct interval *interval, *following;
    DL_FOREACH (s->intervals, interval)
        join_intervals(s, interval);
    DL_FOREACH_SAFE (s->intervals, interval, following)
        unserved += try_to_start(s, interval);
    boot_lanes(s, unserved);
    struct stream *stream;
    DL_FOREACH (s->streams, stream) {
        if (stream->has_ended && stream->live == 0 && stream->report == REPORT_NOT_BEGUN &&
            !s->abandoned)
            begin_report(s, stream);
    }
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
        ledger_slice(s->ledger, interval->entry)->end_ns = now_ns();
        recover(s, interval, OUTCOME_CRASHED, cause);
    }
}

static void on_finished(struct scheduler *s, struct lane *lane, const struct lane_message *message,
                        struct descriptors *received)
{
    ledger_add_counters(s->ledger, &message->counters);
    if (message->outcome == OUTCOME_STUCK) { /* every slice might take that long */
        descriptors_close(received);
        ledger_add_problem(s->ledger, "in slice %" PRIu64 ", %s", lane->interval->entry,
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
        merge_link_send(s->merge,
                        (struct merge_request){.kind = MERGE_REPORT, .process = lane->job.process},
                        result_fd);
        lane->owner->report = REPORT_SENT;
        lane_discard(&s->lanes, lane);
        return;
    }
    struct slice_entry *entry = ledger_slice(s->ledger, interval->entry);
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
    ledger_slice(s->ledger, interval->last_entry)->verified = interval->end_kind != END_CUT_SHORT;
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
        lane_answer(lane, 0, files_find_object(s->files, message.argument));
        break;
    case LANE_NEEDS_INODE:
        lane_answer(lane, 0, files_find_inode(s->files, message.argument));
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
    struct stream *stream = NULL;
    if (merge_link_receive(s->merge))
        DL_SEARCH_SCALAR(s->streams, stream, process, s->merge->latest.process);
    if (stream != NULL)
        note_merged(s, stream, s->merge->latest.slices_merged);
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
