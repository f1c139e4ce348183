#include "master/capture/turns/journalling.h"

#include "master/capture/syscalls/syscall_table.h"
#include "tools/base/invariant.h"
#include "tools/base/log.h"

#include <inttypes.h>

struct usage journalling_usage(const struct process *p)
{
    return p->has_ended ? (struct usage){0} : usage_meter_read(&p->meter);
}

void journalling_put(struct process *p, enum record_kind kind, const void *body, size_t size)
{
    if (INVARIANT(p->interval != NULL))
        journal_put(p->journal, kind, body, size);
    p->is_at_checkpoint |= kind == RECORD_EVENT || kind == RECORD_STATE;
}

void journalling_name_spin_site(const struct thread *t, guest_addr site, uint16_t length,
                                enum spin_ending ending)
{
    const struct spin_record record = {.site = site, .length = length, .ending = ending};
    journalling_put(t->process, RECORD_SPIN, &record, sizeof record);
}

static uint16_t find_spin_length(const struct thread *t)
{
    const struct patch *patch = patches_find(process_patches(t->process), t->spin_site);
    return patch != NULL ? patch->spin.length : 0;
}

void journalling_put_spin(const struct thread *t, uint32_t passes)
{
    const struct spin_record record = {tracee_convert_registers(&t->tracee.regs), t->spin_site,
                                       passes, find_spin_length(t), SPIN_UNKNOWN};
    journalling_put(t->process, RECORD_SPIN, &record, sizeof record);
    t->process->is_at_checkpoint = true;
}

/* Between two intervals, the end of a thread is kept for the next journal. */
static void put_thread(const struct thread *t, enum thread_change change)
{
    struct thread_record record = {t->number, change, t->process->threads_made == 1, t->tracee.pid};
    if (change == THREAD_ENDS && t->process->interval == NULL)
        g_array_append_val(t->process->ended_threads, record);
    else
        journalling_put(t->process, RECORD_THREAD, &record, sizeof record);
}

void journalling_forget_vfork(struct process *p)
{
    if (p->open_vfork == NULL)
        return;
    snapshot_release(p->open_vfork->start);
    snapshot_release(p->open_vfork->end);
    g_clear_pointer(&p->open_vfork, g_free);
}

void journalling_seal(struct process *p, struct end_record *end, struct cause cause,
                      struct snapshot *reference, struct usage usage)
{
    if (!INVARIANT(p->interval != NULL))
        return;
    LOG(LOG_BOUNDARY,
        "%d: interval %" PRIu64 " ends at %#" PRIx64 ": %s %ld, end kind %d, %s reference", p->pid,
        p->interval->index, end->state.registers.pc, stats_reason_name(cause.reason), cause.detail,
        (int)end->kind, reference != NULL ? "with" : "no");
    EACH_NODE (t, p->threads) {
        if ((cause.reason == REASON_EXIT || cause.reason == REASON_DEATH) && t->is_in_journal)
            put_thread(t, THREAD_ENDS_LAST);
    }
    struct interval *interval = p->interval;
    const bool is_cramped = cause.reason == REASON_MEMORY &&
                            p->journal->bytes <= pacing_journal_bytes(&p->tree->scheduler->pacing);
    p->interval = NULL;
    p->journal = NULL;
    p->journalled = NULL;
    source_seal(
        p->tree->pipeline, interval, end, reference,
        (struct interval_end){.reason = cause.reason,
                              .detail = cause.detail,
                              .flows_on = cause.flows_on,
                              .is_cramped = is_cramped,
                              .events = usage.events,
                              .native_ns = usage.native_ns,
                              .snapshot_ns = p->last_snapshot_ns,
                              .copying_ns = usage.copying_ns,
                              .user_ns = usage.user_ns,
                              .written_bytes = reference != NULL ? reference->written_bytes : 0});
    journalling_forget_vfork(p);
}

static void make_journalled(struct thread *t)
{
    put_thread(t, t->is_in_journal ? THREAD_RUNS : THREAD_STARTS);
    t->is_in_journal = true;
    t->process->journalled = t;
}

void journalling_begin(struct thread *t)
{
    struct process *p = t->process;
    make_journalled(t);
    p->journalled_core = -1;
    p->is_at_checkpoint = true;
    p->yields = 0;
    if (p->memory_group->rest.lets_spin && t->spin_site != 0)
        journalling_name_spin_site(t, t->spin_site, find_spin_length(t), SPIN_UNKNOWN);
    GARRAY_FOREACH (const struct thread_record, ended, p->ended_threads)
        journalling_put(p, RECORD_THREAD, ended, sizeof *ended);
    g_array_set_size(p->ended_threads, 0);
    if (p->cut_call.before.pc != 0)
        journalling_put(p, RECORD_RETURN, &p->cut_call, sizeof p->cut_call);
    p->cut_call.before.pc = 0;
}

bool journalling_is_up_to_date(const struct process *p)
{
    return p->journalled == NULL || p->journalled->call_state != CALL_NONE ||
           p->journalled->parked != PARKED_NOT;
}

void journalling_close(struct process *p, enum reason reason)
{
    if (p->interval == NULL)
        return;
    struct end_record end = {.kind = journalling_is_up_to_date(p) ? END_AT_ONCE : END_CUT_SHORT};
    if (p->journalled != NULL && end.kind == END_AT_ONCE)
        journalling_switch_out(p->journalled);
    /* The child of a vfork has started with the memory that its parent had at the call. */
    struct snapshot *reference = p->open_vfork != NULL ? p->open_vfork->start : NULL;
    if (reference != NULL)
        end.state = p->open_vfork->state;
    end.state.registers = p->resting;
    long detail = reason == REASON_DEATH ? SIGKILL : -1;
    journalling_seal(p, &end, (struct cause){reason, .detail = detail}, reference,
                     journalling_usage(p));
}

void journalling_switch_out(struct thread *t)
{
    struct process *p = t->process;
    if (p->journalled != t)
        return;
    p->journalled = NULL;
    if (t->call_state == CALL_NONE) {
        p->resting = tracee_convert_registers(&t->tracee.regs);
        return;
    }
    struct event_record event = {
        .kind = EVENT_SYSCALL, .returns_later = true, .before = t->call.before};
    memcpy(event.after, event.before.gpr, sizeof event.after);
    journalling_put(p, RECORD_EVENT, &event, sizeof event);
    if (t->rule.waiting == WAITS_FOR_LOCK)
        syscall_outputs_record(p->journal, &t->tracee, &t->rule, &t->call);
    p->resting = t->call.before;
}

void journalling_switch_in(struct thread *t)
{
    struct state_record state;
    if (t->process->journalled == t || tracee_capture(&t->tracee, &state) != 0)
        return;
    INVARIANT(t->process->journalled == NULL); /* the thread before has been switched out */
    journalling_put(t->process, RECORD_STATE, &state, sizeof state);
    make_journalled(t);
}

void journalling_note_thread_end(struct thread *t)
{
    if (t->is_in_journal)
        put_thread(t, THREAD_ENDS);
}
