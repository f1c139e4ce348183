/* What the processes in lanes ask for and report. */
#include "master/host.h"
#include "master/schedule/scheduler_parts.h"

#include <inttypes.h>
#include <sys/param.h>

void scheduler_on_connection(struct scheduler *s)
{
    struct lane *lane = lanes_accept(&s->lanes);
    if (lane == NULL || lane->state != LANE_BUSY)
        return;
    struct interval *interval = lane->interval;
    if (interval != NULL)
        lane->job.journal_bytes = feed_publish(s, interval);
    lane_send_job(&s->lanes, lane, interval != NULL ? journal_fd(&interval->journal) : -1);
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
        recovery_after_lost_lane(s, lane, message->explanation);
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
        scheduler_send_result(s, interval, result_fd);
        return;
    }
    if (message->outcome != OUTCOME_VERIFIED) {
        recovery_begin(s, interval, message->outcome, message->explanation);
        return;
    }
    entry->user_ns = message->user_ns;
    entry->system_ns = message->system_ns;
    pacing_note_slice(&s->pacing, (struct slice_times){
                                      interval->native_ns, entry->user_ns, entry->system_ns,
                                      entry->end_ns - MAX(entry->start_ns, entry->master_end_ns)});
    ledger_slice(s->ledger, interval->last_entry)->verified = interval->end_kind != END_CUT_SHORT;
    scheduler_send_result(s, interval, result_fd);
}

void scheduler_on_lane_input(struct scheduler *s, struct lane *lane)
{
    struct lane_message message;
    struct descriptors received;
    if (channel_receive(lane->socket, &message, sizeof message, &received) != 0) {
        recovery_after_lost_lane(s, lane, "its process was killed, or the tool ended it");
        return;
    }
    struct interval *interval = lane->interval;
    switch (message.kind) {
    case LANE_BOOTED:
        s->ledger->lanes_booted++;
        if (lane_finish_boot(&s->lanes, lane, &message, &received) != 0)
            recovery_abandon(s, "a lane's segment cannot be attached");
        break;
    case LANE_NEEDS_JOURNAL:
        lane->awaits_journal = true;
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
        recovery_after_lost_lane(s, lane, "its process was killed, or could not reach superdbi");
}
