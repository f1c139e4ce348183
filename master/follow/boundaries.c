#include "master/follow/boundaries.h"

#include "master/follow/thread.h"
#include "master/host.h"
#include "master/record/syscall_outputs.h"
#include "master/tree/pauses.h"
#include "master/tree/release.h"
#include "master/tree/tree.h"
#include "master/tree/turns.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <utlist.h>

#define MEMORY_REVIEW_NS (10 * MILLISECOND_NS)
#define UNKNOWN_WRITER_PATIENCE_NS (2 * SECOND_NS)
#define SERIAL_SLICE_NS SECOND_NS
#define SHORTEST_REVIEW_NS (MILLISECOND_NS / 4)

/* Even with memory to spare, so that a program that only reads keeps the lanes busy. */
#define JOURNAL_LIMIT_BYTES (256 * MIB)

/* Why an interval ends. */
struct cause {
    enum reason reason;
    long detail; /* the system call or the signal */
};

static bool is_alone(const struct process *p)
{
    return p->tree->processes->next == NULL;
}

/* Under -sp 0 a lane gets no further than the last event, and -exit or gdb would wait for the next.
 */
static bool has_timer(const struct scheduler *s)
{
    return !s->serial || s->options->windows.exits || s->gate != NULL;
}

bool boundary_review(struct process *p, uint64_t now)
{
    const struct scheduler *s = p->tree->scheduler;
    if (p->boundary_due != REASON_PAUSE && pauses_hold(p))
        p->next_review_ns = 0;
    if (now < p->next_review_ns)
        return false;
    p->interval->is_alone = is_alone(p);
    struct usage usage = meter_read(&p->meter);
    uint64_t length = !s->serial || s->gate != NULL ? scheduler_slice_ns(s, p->interval)
                      : has_timer(s)                ? SERIAL_SLICE_NS
                                                    : UINT64_MAX;
    uint64_t left = length - MIN(length, usage.native_ns);
    p->next_review_ns =
        now + (left > 0 ? MAX(MIN(left, MEMORY_REVIEW_NS), SHORTEST_REVIEW_NS) : MEMORY_REVIEW_NS);
    if (pauses_hold(p))
        p->boundary_due = REASON_PAUSE;
    else if (left == 0)
        p->boundary_due = REASON_TIMER;
    else if (!s->serial &&
             usage.written_bytes + p->interval->journal.bytes > pacing_slice_bytes(&s->pacing))
        p->boundary_due = REASON_MEMORY;
    return true;
}

bool boundary_may_use_signature(const struct process *p)
{
    return p->boundary_due == REASON_PAUSE ||
           (p->boundary_due != REASON_NONE && has_timer(p->tree->scheduler));
}

/* Another thread's records would have to wait behind it. */
bool boundary_wants_milestone(const struct process *p)
{
    return p->thread_count == 1 && scheduler_wants_milestone(p->tree->scheduler, p->interval);
}

static struct usage read_usage(const struct process *p)
{
    return p->has_ended ? (struct usage){0} : meter_read(&p->meter);
}

static struct snapshot *take_snapshot(struct thread *t, int signal)
{
    struct process *p = t->process;
    struct snapshot *snapshot;
    uint64_t start, failing_since_ns = 0;
    int err;
    do {
        start = clock_ns(p->meter.clock) + clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        err = snapshot_take(&t->tracee, &p->mappings.views,
                            p->pid == p->tree->root && !t->tracee.is_foreign, &signal, &snapshot);
        if (err && p->interval != NULL)
            p->interval->is_forked_within = true;
    } while ((err == -EAGAIN || err == -ENOMEM) && tree_wait_for_room(p->tree, &failing_since_ns));
    if (err)
        release_after_failure(t, signal, "take a snapshot", err);
    else
        p->last_snapshot_ns = clock_ns(p->meter.clock) + clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start;
    return snapshot;
}

/* The thread will most likely make a call soon. If it waits for the other, this is tried anyway. */
static bool must_put_off(const struct thread *t, const struct end_record *end, struct cause cause)
{
    return end != NULL && end->kind == END_AT_SIGNATURE && cause.reason != REASON_SIGNAL &&
           now_ns() - t->process->crew->turn_start_ns < UNKNOWN_WRITER_PATIENCE_NS &&
           turn_has_unknown_writer(t);
}

static struct snapshot *as_reference(const struct thread *t, const struct end_record *end,
                                     struct snapshot *snapshot)
{
    return end->kind != END_AT_SIGNATURE && turn_has_unknown_writer(t) ? NULL : snapshot;
}

static struct thread_record describe_thread(const struct thread *t, enum thread_change change)
{
    return (struct thread_record){t->number, change, t->tracee.pid};
}

static void put_thread(struct process *p, struct thread_record record)
{
    journal_put(&p->interval->journal, RECORD_THREAD, &record, sizeof record);
}

static void seal(struct process *p, struct end_record *end, struct cause cause,
                 struct snapshot *reference, struct usage usage)
{
    const struct thread *t;
    DL_FOREACH (p->threads, t) {
        if ((cause.reason == REASON_EXIT || cause.reason == REASON_DEATH) && t->is_in_journal)
            put_thread(p, describe_thread(t, THREAD_ENDS_LAST));
    }
    struct scheduler *s = p->tree->scheduler;
    struct interval *interval = p->interval;
    p->interval = NULL;
    p->replayed = NULL;
    interval->native_ns = usage.native_ns;
    struct slice_entry *entry = ledger_slice(p->tree->ledger, interval->entry);
    entry->reason = cause.reason;
    entry->detail = cause.detail;
    entry->end_kind = (enum end_kind)end->kind;
    entry->master_end_ns = now_ns();
    entry->native_ns = usage.native_ns;
    entry->user_ns = interval->user_ns = usage.user_ns;
    entry->written_bytes = reference != NULL ? reference->written_bytes : 0;
    entry->snapshot_ns = p->last_snapshot_ns;
    entry->copying_ns = usage.copying_ns;
    p->tree->ledger->slices_cramped +=
        cause.reason == REASON_MEMORY && interval->journal.bytes <= JOURNAL_LIMIT_BYTES;
    pacing_note_interval(&s->pacing, usage.native_ns, entry->snapshot_ns, entry->copying_ns);
    scheduler_seal(s, interval, end, reference);
}

static void make_replayed(struct thread *t)
{
    put_thread(t->process, describe_thread(t, t->is_in_journal ? THREAD_RUNS : THREAD_STARTS));
    t->is_in_journal = true;
    t->process->replayed = t;
}

static void open_interval(struct thread *t, struct snapshot *start)
{
    struct process *p = t->process;
    struct tree *tree = p->tree;
    struct state_record state;
    int err = tracee_capture(&t->tracee, &state);
    if (err == 0)
        err = scheduler_open(tree->scheduler, p->strand, start, &state, &p->interval);
    if (err) {
        release_after_failure(t, 0, "start a journal", err);
        return;
    }
    p->mappings.views.current_slice = p->interval->index;
    p->interval->is_alone = is_alone(p);
    make_replayed(t);
    const struct thread_record *ended;
    ARRAY_FOREACH (ended, &p->ended_threads)
        put_thread(p, *ended);
    utarray_clear(&p->ended_threads);
    if (p->cut_call.before.pc != 0)
        journal_put(&p->interval->journal, RECORD_RETURN, &p->cut_call, sizeof p->cut_call);
    p->cut_call.before.pc = 0;
    ledger_slice(tree->ledger, p->interval->entry)->master_start_ns = now_ns();
    meter_restart(&p->meter);
    p->interval->start_cpu_ns = p->meter.start.cpu_ns;
    p->calls_recorded = 0;
    p->boundary_due = REASON_NONE;
    p->next_review_ns = 0;
    affinity_review(&t->affinity, t->tracee.pid, p->thread_count == HASH_COUNT(tree->threads));
    if (!scheduler_admits_master(tree->scheduler))
        thread_park(t, PARKED_FOR_ROOM);
}

/* Ends the open interval, if `end` is given, with the snapshot that starts the next. Returns false
 * if it has done neither. */
static bool end_and_open(struct thread *t, struct end_record *end, struct cause cause,
                         bool flows_on)
{
    struct process *p = t->process;
    bool pauses = pauses_hold(p), needs_snapshot = end != NULL || !pauses;
    struct usage usage = read_usage(p);
    struct snapshot *snapshot =
        needs_snapshot && !must_put_off(t, end, cause) ? take_snapshot(t, 0) : NULL;
    if (needs_snapshot && (snapshot == NULL || must_put_off(t, end, cause))) {
        if (snapshot != NULL)
            p->interval->is_forked_within = true;
        snapshot_release(snapshot);
        return false;
    }
    if (end != NULL) {
        struct snapshot *reference = as_reference(t, end, snapshot);
        p->interval->flows_on = flows_on && !pauses && reference != NULL;
        seal(p, end, cause, reference, usage);
    }
    if (pauses)
        thread_park(t, PARKED_IN_PAUSE);
    else
        open_interval(t, snapshot);
    snapshot_release(snapshot);
    return true;
}

static bool pass(struct thread *t, enum end_kind kind, enum reason reason, bool flows_on)
{
    struct end_record end = {.kind = kind};
    return tracee_capture(&t->tracee, &end.state) == 0 &&
           end_and_open(t, &end, (struct cause){.reason = reason}, flows_on);
}

bool boundary_at_signature(struct thread *t, bool passes_turn)
{
    const struct process *p = t->process;
    return pass(t, END_AT_SIGNATURE,
                boundary_may_use_signature(p) ? p->boundary_due : REASON_THREAD, !passes_turn);
}

void boundary_put_milestone(struct thread *t)
{
    struct milestone_record record = {tracee_convert_registers(&t->tracee.regs),
                                      read_usage(t->process).native_ns};
    journal_put(&t->process->interval->journal, RECORD_MILESTONE, &record, sizeof record);
}

void boundary_pass_if_due(struct thread *t)
{
    struct process *p = t->process;
    struct scheduler *s = p->tree->scheduler;
    boundary_review(p, recent_ns());
    uint64_t journal_limit = MIN(JOURNAL_LIMIT_BYTES, pacing_slice_bytes(&s->pacing));
    if (p->boundary_due == REASON_NONE && p->interval->journal.bytes > journal_limit)
        p->boundary_due = REASON_MEMORY;
    /* The child's slices may need the lane that this one would keep while its process waits. */
    p->interval->is_alone = is_alone(p);
    if (p->boundary_due == REASON_NONE && !s->serial && !is_alone(p) &&
        p->interval->state == INTERVAL_RUNNING)
        p->boundary_due = REASON_FORK;
    if (p->boundary_due != REASON_NONE)
        pass(t, END_AT_ONCE, p->boundary_due, true);
}

void boundary_open(struct thread *t)
{
    end_and_open(t, NULL, (struct cause){0}, false);
}

/* A snapshot's copy has zeros past the end of a file, and in guard pages. No call has come since
 * the last record, so the slice can take the page away there. */
static void show_missing_page(const struct thread *t, const struct end_record *end)
{
    struct process *p = t->process;
    guest_addr page = page_floor(end->fault_address);
    struct mapping_record record = {.range = {page, page + PAGE_BYTES}};
    if (p->interval != NULL && end->kind == END_AT_FAULT &&
        views_are_copied(&p->mappings.views, record.range) &&
        tracee_read_some(&t->tracee, page, &(uint8_t){0}, 1) == 0)
        journal_put(&p->interval->journal, RECORD_UNMAP, &record, sizeof record);
}

void boundary_at_handler(struct thread *t, struct end_record *end, int signal)
{
    show_missing_page(t, end);
    end_and_open(t, t->process->interval != NULL ? end : NULL,
                 (struct cause){REASON_SIGNAL, signal}, false);
}

static void end_without_sequel(struct thread *t, struct end_record *end, struct cause cause,
                               int signal, bool with_reference)
{
    struct usage usage = read_usage(t->process);
    struct snapshot *reference = with_reference ? take_snapshot(t, signal) : NULL;
    if (with_reference && reference == NULL)
        return;
    seal(t->process, end, cause, as_reference(t, end, reference), usage);
    snapshot_release(reference);
}

void boundary_at_call(struct thread *t, enum reason reason, bool with_reference)
{
    struct end_record end = {.kind = END_AT_SYSCALL};
    if (with_reference && tracee_capture(&t->tracee, &end.state) != 0)
        return;
    end.state.registers = t->call.before;
    end_without_sequel(t, &end, (struct cause){reason, t->call.number}, 0, with_reference);
}

void boundary_at_death(struct thread *t, struct end_record *end, int signal, bool with_reference)
{
    show_missing_page(t, end);
    end_without_sequel(t, end, (struct cause){REASON_DEATH, signal}, signal, with_reference);
}

bool boundary_is_placed(const struct process *p)
{
    return p->replayed == NULL || p->replayed->call_state != CALL_NONE ||
           p->replayed->parked != PARKED_NOT;
}

void boundary_close(struct process *p, enum reason reason)
{
    if (p->interval == NULL)
        return;
    struct end_record end = {.kind = boundary_is_placed(p) ? END_AT_ONCE : END_CUT_SHORT};
    if (p->replayed != NULL && end.kind == END_AT_ONCE)
        boundary_let_rest(p->replayed);
    end.state.registers = p->resting;
    long detail = reason == REASON_DEATH ? SIGKILL : -1;
    seal(p, &end, (struct cause){reason, detail}, NULL, read_usage(p));
}

void boundary_let_rest(struct thread *t)
{
    struct process *p = t->process;
    if (p->replayed != t)
        return;
    p->replayed = NULL;
    if (t->call_state == CALL_NONE) {
        p->resting = tracee_convert_registers(&t->tracee.regs);
        return;
    }
    struct event_record event = {
        .kind = EVENT_SYSCALL, .returns_later = true, .before = t->call.before};
    memcpy(event.after, event.before.gpr, sizeof event.after);
    journal_put(&p->interval->journal, RECORD_EVENT, &event, sizeof event);
    if (t->rule.waiting == WAITS_FOR_LOCK)
        syscall_outputs_record(&p->interval->journal, &t->tracee, &t->rule, &t->call);
    p->resting = t->call.before;
}

void boundary_bring_in(struct thread *t)
{
    struct state_record state;
    if (t->process->replayed == t || tracee_capture(&t->tracee, &state) != 0)
        return;
    journal_put(&t->process->interval->journal, RECORD_STATE, &state, sizeof state);
    make_replayed(t);
}

void boundary_note_thread_end(struct thread *t)
{
    struct thread_record record = describe_thread(t, THREAD_ENDS);
    if (t->is_in_journal && t->process->interval != NULL)
        put_thread(t->process, record);
    else if (t->is_in_journal)
        utarray_push_back(&t->process->ended_threads, &record);
}
