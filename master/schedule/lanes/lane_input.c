/* What the processes in lanes ask for and report. */
#include "master/host.h"
#include "master/schedule/positions/drift.h"
#include "master/schedule/scheduler_parts.h"

#include <glib.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

static void send_job(struct scheduler *s, struct lane *lane)
{
    struct interval *interval = lane->interval;
    if (interval != NULL) {
        lane->job.journal_bytes = feed_publish(s, interval);
        lane->job.facts = feed_tell_facts(s, lane);
    }
    struct gate *gate =
        interval != NULL && !lane->is_for_trials ? scheduler_gate_of(s, interval->strand) : NULL;
    int orders = gate != NULL && interval->index + 1 == gate->open_before ? gate->orders : -1;
    lane->job.steering = orders >= 0 ? STEERED_TOOL : STEERED_NOT;
    lane_send_job(&s->lanes, lane, interval != NULL ? journal_fd(&interval->journal) : -1, orders);
    if (orders >= 0) {
        close(orders);
        gate->orders = -1;
    }
}

void scheduler_on_connection(struct scheduler *s)
{
    for (struct lane *lane; (lane = lanes_accept(&s->lanes)) != NULL;) {
        if (lane->state == LANE_BUSY)
            send_job(s, lane);
    }
}

static void note_verified(struct scheduler *s, struct interval *interval,
                          const struct lane_message *message)
{
    struct slice_run *run = run_of(s, interval);
    run->user_ns = message->user_ns;
    run->system_ns = message->system_ns;
    uint64_t master_end_ns = ledger_slice(s->ledger, interval->entry)->master_end_ns;
    pacing_note_slice(&s->pacing,
                      (struct slice_times){interval->native_ns, run->user_ns, run->system_ns,
                                           run->end_ns - MAX(run->start_ns, master_end_ns),
                                           interval->is_counted});
    if (interval->is_counted)
        pacing_note_passes(&s->pacing, ledger_slice(s->ledger, interval->entry)->counting.user_ns,
                           run->user_ns);
    ledger_slice(s->ledger, interval->entry)->verified = interval->end_kind != END_CUT_SHORT;
    audit_slice(s, interval, message);
}

static bool drift_check(struct scheduler *s, const struct interval *interval)
{
    const struct region_sum *part;
    ARRAY_FOREACH (part, &interval->region_sums) {
        if (!drift_add(s->windows, s->ledger, &s->region_sums, *part))
            return false;
    }
    return true;
}

static void accept_pass(struct scheduler *s, struct lane *lane, struct interval *interval,
                        const struct lane_message *message, int result_fd)
{
    if (message->outcome == OUTCOME_SAMPLED && placement_take_back(interval)) {
        close(result_fd);
        return;
    }
    struct slice_entry *entry = ledger_slice(s->ledger, interval->entry);
    entry->sampled = message->outcome == OUTCOME_SAMPLED;
    s->ledger->slices_sampled += entry->sampled;
    if (message->outcome == OUTCOME_VERIFIED)
        note_verified(s, interval, message);
    else if (message->outcome == OUTCOME_PAST_WINDOWS)
        entry->omission = OMITTED_IN_PART;
    if (message->parting != PARTING_EXIT)
        placement_note_pass(s, interval, message);
    if (lane != NULL)
        lineage_part(s, lane, message);
    if (interval->pass == PASS_COUNT)
        return;
    bool has_drifted = !drift_check(s, interval);
    scheduler_send_result(s, interval, result_fd);
    if (has_drifted)
        scheduler_abandon(s);
}

/* `lane` is NULL if the slice has had to wait. */
static void judge_pass(struct scheduler *s, struct lane *lane, struct interval *interval,
                       const struct lane_message *message, int result_fd)
{
    if (call_checks_must_wait(s, interval)) {
        interval->state = INTERVAL_UNCHECKED;
        interval->calls.message = g_memdup2(message, sizeof *message);
        interval->calls.result_fd = result_fd;
    } else if (call_checks_judge(s, interval)) {
        accept_pass(s, lane, interval, message, result_fd);
    } else {
        if (result_fd >= 0)
            close(result_fd);
        placement_take_back(interval);
        interval->state = INTERVAL_WAITING;
    }
}

bool scheduler_check_finished(struct scheduler *s)
{
    struct interval *interval;
    DL_FOREACH (s->abandoned ? NULL : s->intervals, interval) {
        if (interval->state == INTERVAL_UNCHECKED && !call_checks_must_wait(s, interval)) {
            g_autofree struct lane_message *message = g_steal_pointer(&interval->calls.message);
            judge_pass(s, NULL, interval, message, interval->calls.result_fd);
            return true;
        }
    }
    return false;
}

static void answer_with_calls(const struct scheduler *s, const struct lane *lane)
{
    int fd = call_checks_pack(s, lane->interval);
    lane_answer(lane, NULL, fd);
    if (fd >= 0)
        close(fd);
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
    if (lane->state == LANE_BOOTING && s->ledger->lanes_booted == 0)
        exit(message->exit_status); /* sdbi_main has decided that the program is not to run */
    if (message->outcome == OUTCOME_CRASHED || lane->state == LANE_BOOTING) {
        descriptors_close(received);
        recovery_after_lost_lane(s, lane, message->explanation);
        return;
    }
    struct interval *interval = lane->interval;
    int result_fd = lane_take_back(&s->lanes, lane, message, received);
    if (interval == NULL) {
        lineage_part(s, lane, message);
        reports_finish(s, lane, result_fd);
        return;
    }
    run_of(s, interval)->end_ns = now_ns();
    watchdog_end_trial(s, interval);
    if (message->has_overrun)
        recovery_after_overrun(s, interval, message);
    else if (message->outcome >= OUTCOME_MISSED)
        recovery_begin(s, interval, message->outcome, message->explanation);
    else
        judge_pass(s, lane, interval, message, result_fd);
}

static void on_booted(struct scheduler *s, struct lane *lane, const struct lane_message *message,
                      struct descriptors *received)
{
    if (s->ledger->lanes_booted++ == 0 && message->takes_turns)
        s->original = lane;
    if (lane_finish_boot(&s->lanes, lane, message, received) != 0)
        recovery_abandon(s, "a lane's segment cannot be attached");
    else if (lane == s->original)
        lane->state = LANE_KEPT;
}

void scheduler_on_lane_input(struct scheduler *s, struct lane *lane)
{
    struct lane_message message;
    struct descriptors received;
    if (channel_receive(lane->socket, &message, sizeof message, &received) != 0) {
        recovery_after_lost_lane(s, lane, "its process was killed, or the tool ended it");
        return;
    }
    if (lane->is_for_trials && (message.kind == LANE_BOOTED || message.kind == LANE_FINISHED)) {
        watchdog_on_message(s, lane, &message, &received);
        return;
    }
    struct interval *interval = lane->interval;
    switch (message.kind) {
    case LANE_BOOTED:
        on_booted(s, lane, &message, &received);
        break;
    case LANE_NEEDS_TURN:
        endings_ask(lane, (enum outcome)message.argument);
        break;
    case LANE_NEEDS_JOURNAL:
        lane->awaits_journal = true;
        break;
    case LANE_HAS_STREAMS:
        merge_link_send(s->merge,
                        (struct merge_request){.kind = MERGE_STREAMS,
                                               .process = lane->job.process,
                                               .pid = lane->job.pid},
                        received.fds[0]);
        break;
    case LANE_HAS_SUM:
        if (!s->serial) /* it may yet fail, and run again */
            utarray_push_back(&interval->region_sums, &message.sum);
        else if (!drift_add(s->windows, s->ledger, &s->region_sums, message.sum))
            scheduler_abandon(s);
        break;
    case LANE_NEEDS_CALLS:
        answer_with_calls(s, lane);
        break;
    case LANE_HAS_CALLS:
        if (received.count == 0 || call_checks_take_log(interval, received.fds[0]) != 0)
            recovery_after_lost_lane(s, lane, "its log of calls cannot be read");
        break;
    case LANE_FINISHED:
        on_finished(s, lane, &message, &received);
        break;
    default:
        scheduler_answer_question(s, lane, &message, interval != NULL ? interval->reference : NULL);
    }
}

/* Once a process has connected, its socket tells of its end, after all that it has said. */
void scheduler_on_exit(struct scheduler *s, pid_t pid)
{
    struct lane *lane = lanes_find_process(&s->lanes, pid);
    if (lane != NULL && lane->socket < 0) /* it may have connected, and not been accepted yet */
        scheduler_on_connection(s);
    if (lane != NULL && lane->socket < 0)
        recovery_after_lost_lane(s, lane, "its process was killed, or could not reach superdbi");
}
