#include "master/follow/boundaries.h"

#include "master/host.h"

#include <sys/param.h>

#define MEMORY_REVIEW_NS (10 * MILLISECOND_NS)
#define SHORTEST_REVIEW_NS (MILLISECOND_NS / 4)

/* Even with memory to spare, so that a program that only reads keeps the lanes busy. */
#define JOURNAL_LIMIT_BYTES (256 * MIB)

static uint64_t native_ns(const struct process *p)
{
    return p->tracee.ended ? 0 : meter_read(&p->meter).native_ns;
}

bool boundary_review(struct process *p)
{
    const struct scheduler *s = p->scheduler;
    uint64_t now = now_ns();
    if (now < p->next_review_ns)
        return false;
    struct usage usage = meter_read(&p->meter);
    uint64_t length = s->serial ? UINT64_MAX : pacing_slice_ns(&s->pacing);
    uint64_t left = length - MIN(length, usage.native_ns);
    p->next_review_ns =
        now + (left > 0 ? MAX(MIN(left, MEMORY_REVIEW_NS), SHORTEST_REVIEW_NS) : MEMORY_REVIEW_NS);
    if (s->abandoned)
        p->boundary_due = REASON_RELEASE;
    else if (scheduler_needs_certain_end(s))
        p->boundary_due = REASON_RECOVERY;
    else if (left == 0)
        p->boundary_due = REASON_TIMER;
    else if (!s->serial &&
             usage.written_bytes + p->interval->journal.bytes > pacing_slice_bytes(&s->pacing))
        p->boundary_due = REASON_MEMORY;
    return true;
}

bool boundary_may_use_signature(const struct process *p)
{
    return p->boundary_due == REASON_RELEASE ||
           (p->boundary_due != REASON_NONE && p->boundary_due != REASON_RECOVERY &&
            !p->scheduler->serial);
}

static struct snapshot *take_snapshot(struct process *p, int signal)
{
    uint64_t start = clock_ns(p->meter.clock) + clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    struct snapshot *snapshot;
    int err = snapshot_take(&p->tracee, &p->mappings.views, signal, &snapshot);
    if (err)
        process_fail(p, "take a snapshot", err);
    else
        p->last_snapshot_ns = clock_ns(p->meter.clock) + clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start;
    return snapshot;
}

static void seal(struct process *p, struct end_record *end, enum reason reason,
                 struct snapshot *reference, uint64_t ran_ns)
{
    struct interval *interval = p->interval;
    p->interval = NULL;
    interval->native_ns = ran_ns;
    struct slice_entry *entry = ledger_slice(p->ledger, interval->index);
    entry->reason = reason;
    entry->end_kind = (enum end_kind)end->kind;
    entry->syscall = p->call.number;
    entry->master_end_ns = now_ns();
    entry->native_ns = ran_ns;
    entry->written_bytes = reference != NULL ? reference->written_bytes : 0;
    pacing_note_interval(&p->scheduler->pacing, ran_ns, p->last_snapshot_ns, entry->written_bytes);
    scheduler_seal(p->scheduler, interval, end, reference);
}

static void open_interval(struct process *p, struct snapshot *start)
{
    struct state_record state;
    int err = tracee_capture(&p->tracee, &state);
    if (err == 0)
        err = scheduler_open(p->scheduler, start, &state, &p->interval);
    if (err) {
        process_fail(p, "start a journal", err);
        return;
    }
    if (p->cut_call.before.pc != 0)
        journal_put(&p->interval->journal, RECORD_RETURN, &p->cut_call, sizeof p->cut_call);
    p->cut_call.before.pc = 0;
    ledger_slice(p->ledger, p->interval->index)->master_start_ns = now_ns();
    meter_restart(&p->meter);
    p->calls_recorded = 0;
    p->boundary_due = REASON_NONE;
    p->next_review_ns = 0;
    affinity_review(&p->affinity, p->tracee.pid);
    if (!scheduler_admits_master(p->scheduler))
        process_park(p, PARKED_FOR_ROOM);
}

/* Ends the open interval, if `end` is given, with the snapshot that starts the next. */
static void end_and_open(struct process *p, struct end_record *end, enum reason reason)
{
    if (p->scheduler->abandoned) {
        process_release(p, 0, NULL);
        return;
    }
    uint64_t ran_ns = native_ns(p);
    struct snapshot *snapshot = take_snapshot(p, 0);
    if (snapshot == NULL)
        return;
    struct interval *ending = p->interval;
    if (end != NULL)
        seal(p, end, reason, snapshot, ran_ns);
    open_interval(p, snapshot);
    if (end != NULL)
        ending->flows_on = reason != REASON_SIGNAL && p->interval != NULL;
    snapshot_release(snapshot);
}

void boundary_pass(struct process *p, enum end_kind kind)
{
    struct end_record end = {.kind = kind};
    if (tracee_capture(&p->tracee, &end.state) == 0)
        end_and_open(p, &end, p->boundary_due);
}

void boundary_pass_if_due(struct process *p)
{
    boundary_review(p);
    uint64_t journal_limit = MIN(JOURNAL_LIMIT_BYTES, pacing_slice_bytes(&p->scheduler->pacing));
    if (p->boundary_due == REASON_NONE && p->interval->journal.bytes > journal_limit)
        p->boundary_due = REASON_MEMORY;
    if (p->boundary_due != REASON_NONE)
        boundary_pass(p, END_AT_ONCE);
    else
        scheduler_note_event(p->scheduler, p->interval);
}

void boundary_open(struct process *p)
{
    end_and_open(p, NULL, REASON_NONE);
}

void boundary_at_handler(struct process *p, struct end_record *end)
{
    end_and_open(p, p->interval != NULL ? end : NULL, REASON_SIGNAL);
}

static void end_without_sequel(struct process *p, struct end_record *end, enum reason reason,
                               int signal, bool with_reference)
{
    uint64_t ran_ns = native_ns(p);
    struct snapshot *reference = with_reference ? take_snapshot(p, signal) : NULL;
    if (with_reference && reference == NULL)
        return;
    seal(p, end, reason, reference, ran_ns);
    snapshot_release(reference);
}

void boundary_at_call(struct process *p, enum reason reason, bool with_reference)
{
    struct end_record end = {.kind = END_AT_SYSCALL};
    if (with_reference && tracee_capture(&p->tracee, &end.state) != 0)
        return;
    end.state.registers = p->call.before;
    end_without_sequel(p, &end, reason, 0, with_reference);
}

void boundary_at_death(struct process *p, struct end_record *end, int signal, bool with_reference)
{
    end_without_sequel(p, end, REASON_SIGNAL, signal, with_reference);
}

void boundary_cut_short(struct process *p)
{
    if (p->interval != NULL)
        seal(p, &(struct end_record){.kind = END_CUT_SHORT}, REASON_RELEASE, NULL, native_ns(p));
}
