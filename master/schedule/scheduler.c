/* Keeps intervals from their opening until they are merged. */
#include "master/host.h"
#include "master/schedule/scheduler_parts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    INTERVALS_FOR_ENDING = 8,
};

bool scheduler_fault_applies(const struct scheduler *s, const struct interval *interval,
                             unsigned kind)
{
    const struct fault *fault = &s->options->fault;
    return fault->kind == kind && fault->slice == interval->entry &&
           ledger_slice(s->ledger, interval->entry)->runs < fault->attempts;
}

struct slice_name scheduler_name_slice(const struct scheduler *s, const struct interval *interval)
{
    struct slice_name name;
    int length = snprintf(name.text, sizeof name.text, "slice %" PRIu64, interval->entry);
    if (utarray_len(&s->ledger->processes) > 1)
        snprintf(name.text + length, sizeof name.text - (size_t)length, " of process %d",
                 interval->strand->pid);
    return name;
}

struct strand *scheduler_add_strand(struct scheduler *s, pid_t pid, pid_t parent, uint64_t legacy)
{
    struct strand *strand = allocate(sizeof *strand);
    *strand = (struct strand){
        .process = utarray_len(&s->ledger->processes),
        .pid = pid,
        .parent = parent,
        .position = windows_first_position(s->windows, utarray_len(&s->ledger->processes)),
        .awaited_legacy = legacy};
    struct process_entry *process = ledger_process(s->ledger, strand->process);
    *process = (struct process_entry){.pid = pid, .parent = parent, .position = strand->position};
    if (legacy != 0) {
        process->has_origin = true;
        process->origin = legacies_find_origin(s, legacy);
        lineage_claim(s, strand, legacy);
    }
    DL_APPEND(s->strands, strand);
    return strand;
}

bool scheduler_is_done_with(const struct scheduler *s, const struct strand *strand)
{
    return scheduler_gate_of(s, strand) == NULL &&
           (strand->report == REPORT_SENT || (s->abandoned && strand->live == 0));
}

void scheduler_remove_strand(struct scheduler *s, struct strand *strand)
{
    legacies_hand_down(s, strand, true);
    DL_DELETE(s->strands, strand);
    call_history_clear(&strand->calls.history);
    free(strand);
}

int scheduler_open(struct scheduler *s, struct strand *strand, struct snapshot *start,
                   const struct state_record *state, struct interval **opened)
{
    int err;
    struct interval *interval =
        interval_open(strand, utarray_len(&s->ledger->slices), start, state, &err);
    *opened = interval;
    if (interval == NULL)
        return err;
    ledger_slice(s->ledger, interval->entry)->pid = strand->pid;
    ledger_slice(s->ledger, interval->entry)->process = strand->process;
    interval->starts_image = strand->ended_at_exec && registers_start_image(&state->registers);
    strand->opened++;
    strand->live++;
    DL_APPEND(s->intervals, interval);
    return 0;
}

void scheduler_remove_interval(struct scheduler *s, struct interval *interval)
{
    EACH_LANE (lane, s) {
        if (lane->interval == interval)
            lane_discard(&s->lanes, lane);
    }
    interval->strand->live--;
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
            scheduler_remove_interval(s, interval);
    }
}

static void note_merged(struct scheduler *s, struct strand *strand, uint64_t merged)
{
    s->ledger->slices_merged += merged - strand->merged;
    strand->merged = merged;
    struct interval *interval, *following;
    DL_FOREACH_SAFE (s->intervals, interval, following) {
        if (interval->strand == strand && interval->index < merged)
            scheduler_remove_interval(s, interval);
    }
}

/* Its snapshot need not wait for slow slices before it. */
static bool may_go_unmerged(const struct scheduler *s, const struct interval *interval)
{
    return interval->pass != PASS_WHOLE &&
           ledger_slice(s->ledger, interval->entry)->omission >= OMITTED_BY_WINDOWS;
}

void scheduler_send_result(struct scheduler *s, struct interval *interval, int state_fd)
{
    interval->state = INTERVAL_DONE;
    bool must_wait = !interval->sealed || s->outlet != NULL;
    interval->result_fd = must_wait ? state_fd : -1;
    if (must_wait)
        return;
    if (s->serial) {
        note_merged(s, interval->strand, interval->index + 1);
        return;
    }
    merge_link_send(s->merge,
                    (struct merge_request){MERGE_RESULT, interval->strand->process, interval->index,
                                           interval->index, "", interval->strand->pid},
                    state_fd);
    if (may_go_unmerged(s, interval))
        scheduler_remove_interval(s, interval);
}

void scheduler_feed_outlet(struct scheduler *s)
{
    struct interval *interval, *following;
    DL_FOREACH_SAFE (s->outlet != NULL ? s->intervals : NULL, interval, following) {
        if (interval->state == INTERVAL_DONE && interval->sealed &&
            interval->index == interval->strand->merged && s->outlet->take(s->outlet, interval))
            note_merged(s, interval->strand, interval->index + 1);
    }
}

void scheduler_seal(struct scheduler *s, struct interval *interval, struct end_record *end,
                    struct snapshot *reference)
{
    const struct fault *fault = &s->options->fault;
    if (fault->kind == FAULT_MISS && end->kind == END_AT_SIGNATURE &&
        interval->entry >= fault->slice && !s->has_spoiled_signature) {
        interval->is_spoiled = s->has_spoiled_signature = true;
    }
    interval_seal(interval, end, reference);
    struct strand *strand = interval->strand;
    interval->longest_ns = MAX(strand->longest_ns, interval->native_ns);
    strand->longest_ns =
        interval->flows_on && end->kind == END_AT_SIGNATURE ? interval->longest_ns : 0;
    strand->ended_at_exec = ledger_slice(s->ledger, interval->entry)->reason == REASON_EXEC;
    if (scheduler_gate_of(s, strand) != NULL)
        s->gate->on_seal(s->gate, interval);
    if (s->abandoned)
        scheduler_remove_interval(s, interval);
    else if (interval->state == INTERVAL_DONE)
        scheduler_send_result(s, interval, interval->result_fd);
}

bool scheduler_admits_master(const struct scheduler *s)
{
    struct backlog backlog = {0};
    const struct interval *interval;
    DL_FOREACH (s->intervals, interval) {
        if (!interval->sealed)
            continue;
        backlog.unmerged++;
        backlog.gated += gate_holds(s->gate, interval);
        backlog.waiting += interval->state == INTERVAL_WAITING && !gate_holds(s->gate, interval);
        backlog.held_bytes += interval_held_bytes(interval);
    }
    /* A program that is held cannot take the signal that is to end it. */
    if (s->is_hurried) {
        backlog.waiting -= MIN(backlog.waiting, INTERVALS_FOR_ENDING);
        backlog.unmerged -= MIN(backlog.unmerged - backlog.gated, INTERVALS_FOR_ENDING);
    }
    return pacing_admits_master(&s->pacing, backlog);
}

bool scheduler_is_busy(const struct scheduler *s)
{
    const struct interval *interval;
    DL_FOREACH (s->intervals, interval) {
        bool awaits_others = interval->state > INTERVAL_RUNNING ||
                             (interval->state == INTERVAL_RUNNING && interval->awaits_turn);
        bool awaits_debugger = gate_holds(s->gate, interval) ||
                               (s->serial && scheduler_gate_of(s, interval->strand) != NULL);
        if (interval->sealed && !awaits_debugger &&
            !((awaits_others || s->serial) && interval->strand->awaited_legacy != 0))
            return true;
    }
    return false;
}

void scheduler_on_merge_input(struct scheduler *s)
{
    struct strand *strand = NULL;
    if (merge_link_receive(s->merge))
        DL_SEARCH_SCALAR(s->strands, strand, process, s->merge->latest.process);
    if (strand != NULL && !s->merge->latest.is_for_streams)
        note_merged(s, strand, s->merge->latest.slices_merged);
    EACH_LANE (lane, s) {
        if (strand != NULL && s->merge->latest.is_for_streams && lane->owner == strand)
            lane_answer(lane, NULL, -1);
    }
}
