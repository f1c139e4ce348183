/* A thread's runs with the stub: starting one, and taking its records into the journal. */
#include "master/capture/stub/internal.h"
#include "master/capture/transparency/call_state.h"
#include "master/capture/transparency/signal_state.h"
#include "tools/base/invariant.h"
#include "tools/base/log.h"

#include <inttypes.h>

enum {
    CREDIT_LIMIT = 48,
};

/* A logged call saves two stops, and any other costs one more while the stub is in use. */
static bool is_worth_using(struct stub *stub)
{
    stub->credit = CLAMP(stub->credit, -CREDIT_LIMIT, CREDIT_LIMIT);
    stub->is_idle = stub->is_idle ? stub->credit < 0 : stub->credit == -CREDIT_LIMIT;
    return !stub->is_idle;
}

/* A thread that sleeps in the stub wakes to a trap, perhaps during another's turn. If it blocks or
 * ignores that signal, the kernel resets the action, and the repair would come too late. */
static bool may_lose_action(const struct thread *t)
{
    const int traps[] = {SIGILL, SIGSEGV};
    for (size_t i = 0; i < COUNT_OF(traps) && t->process->thread_count > 1; i++) {
        const uint64_t handler = signal_state_action(t->process, traps[i])->handler;
        if (handler == (uint64_t)SIG_IGN ||
            (handler != (uint64_t)SIG_DFL && (t->signals.program_mask & SIGNAL_BIT(traps[i]))))
            return true;
    }
    return false;
}

/* The child of a vfork runs in the same code, even once it is no longer traced. */
static bool lends_memory(struct process *p)
{
    EACH_NODE (t, p->stub.may_be_in_vfork ? p->threads : NULL) {
        if (t->call_state != CALL_NONE && t->vfork_child != 0)
            return true;
    }
    p->stub.may_be_in_vfork = false;
    return p->vfork_children > 0;
}

/* A signal that is there at a call's exit must come before the next instruction, as after `raise`.
 * Only orig_rax tells it from one that may be held, and a run with the net clears that. */
static bool would_delay_signal(const struct thread *t)
{
    return t->process->stub.has_net && (int64_t)t->tracee.regs.orig_rax >= 0 &&
           signal_state_are_queued(t);
}

static bool may_use(const struct thread *t)
{
    struct process *p = t->process;
    return p->stub.control != NULL && p->vfork_parent == NULL && !lends_memory(p) &&
           !may_lose_action(t) && !p->tree->has_file_servers && t->owed_error.result == 0 &&
           !(t->tracee.regs.eflags & FLAG_TF) && !t->settings.traps_counter && !net_would_fail(t) &&
           !would_delay_signal(t);
}

static void tell_conditions(const struct thread *t, struct stub_control *control)
{
    const struct process *p = t->process;
    const bool needs_plain = p->tree->options->repeatable || p->tree->has_direct_io;
    control->runs_alone = process_runs_alone(p);
    control->may_close = !p->tree->has_lingering_sockets;
    control->input_needs = (control->runs_alone ? 0 : DESCRIPTOR_NEVER_WAITS) |
                           (needs_plain ? DESCRIPTOR_READS_PLAINLY : 0);
    control->clock = self_traps_scale();
    control->last_timestamp = self_traps_note_timestamp(0);
    size_t count = 0;
    EACH_GUARD (guard, p->patches) { /* the last range takes in all that are too many */
        const struct range last = count == STUB_GUARDS ? control->guards[--count] : guard->range;
        control->guards[count++] =
            (struct range){MIN(last.start, guard->range.start), MAX(last.end, guard->range.end)};
    }
    control->guard_count = count;
}

/* The thread may stand at an instruction that a jump covers, as it does after the site's call. */
static void lay_jumps(struct thread *t)
{
    struct patches *patches = t->process->patches;
    struct user_regs_struct *regs = &t->tracee.regs;
    const guest_addr pc = regs->rip;
    for (size_t i = patches->count; i-- > 0;) {
        struct patch *patch = &patches->list[i];
        const guest_addr copy = sites_hides(patch, pc) ? sites_find_copy(patch, pc) : pc;
        if (patch->kind != PATCH_JUMP)
            continue;
        if (copy == 0 || (guards_are_possible() && guards_find(patches, patch->range) == NULL)) {
            patch_lift(patch, &t->tracee);
        } else if (!patch_lay(patch, &t->tracee)) {
            patches_drop(patches, &t->tracee, PATCH_JUMP, patch->range);
        } else if (copy != pc) {
            regs->rip = copy;
            tracee_store_registers(&t->tracee);
            regs->rip = pc;
        }
    }
}

static bool has_dispatch(struct thread *t, bool may_inject)
{
    if (t->has_dispatch || !may_inject || tracee_begin_injection(&t->tracee, 0) != 0)
        return t->has_dispatch;
    stub_start_dispatch(t);
    return tracee_end_injection(&t->tracee) == 0 && t->has_dispatch;
}

enum __ptrace_request stub_prepare_run(struct thread *t, bool wants_stop, bool may_inject)
{
    struct stub *stub = &t->process->stub;
    if (!may_use(t) || !is_worth_using(stub) || !has_dispatch(t, may_inject)) {
        stub_clear_way(t, 0);
        return PTRACE_SYSCALL;
    }
    tell_conditions(t, stub->control);
    stub->control->declines = wants_stop;
    if (stub->has_net) { /* so that the rescue can tell a later call from this one */
        t->tracee.regs.orig_rax = UINT64_MAX;
        tracee_store_registers(&t->tracee);
    }
    lay_jumps(t);
    stub_set_dispatching(stub, &t->tracee, true);
    t->stub_use = STUB_IN_USE;
    return PTRACE_CONT;
}

void stub_clear_way(struct thread *t, guest_addr site)
{
    struct patches *patches = process_patches(t->process);
    struct patch *patch = patches_find(patches, site);
    if (site == 0)
        patches_lift(patches, &t->tracee, PATCH_JUMP);
    else if (patch != NULL && patch->kind == PATCH_JUMP &&
             site < patch->range.start + patch->diversion.jump_bytes)
        patch_lift(patch, &t->tracee);
}

void stub_turn_off(struct thread *t)
{
    stub_set_dispatching(stub_of(t->process), &t->tracee, false);
    stub_clear_way(t, 0);
}

/* Returns the size of the record at `at`; or 0 if it is none, as after a wild store of the
 * program's. */
static uint64_t note_record(struct thread *t, const uint8_t *at, uint64_t room)
{
    struct run_stats *stats = t->process->tree->stats;
    struct record_header header = {0};
    struct event_record event;
    memcpy(&header, at, MIN(room, sizeof header));
    if (room < sizeof header || header.size > room - sizeof header)
        return 0;
    if (header.kind != RECORD_EVENT || header.size != sizeof event)
        return header.kind == RECORD_WRITE ? sizeof header + header.size : 0;
    memcpy(&event, at + sizeof header, sizeof event);
    stats->syscalls += event.kind == EVENT_SYSCALL;
    stats->events_logged++;
    t->process->meter.events++;
    t->process->stub.credit += t->process->stub.credit < CREDIT_LIMIT ? CREDIT_FOR_LOGGING : 0;
    if (event.kind == EVENT_SYSCALL)
        LOG(LOG_SYSCALLS, "%d: call %" PRIu64 " = %" PRId64 ", logged by the stub", t->tracee.pid,
            event.before.gpr[RAX], (int64_t)event.after[RAX]);
    return sizeof header + header.size;
}

void running_drain(struct thread *t)
{
    struct process *p = t->process;
    struct stub *stub = &p->stub;
    const uint64_t head = MIN(stub->control->head, STUB_BUFFER_BYTES), start = stub->drained;
    for (uint64_t size = 1; stub->drained < head && size > 0; stub->drained += size)
        size = note_record(t, stub->control->buffer + stub->drained, head - stub->drained);
    if (stub->drained == start)
        return;
    p->plain_input = 0; /* it may have been closed */
    self_traps_note_timestamp(stub->control->last_timestamp);
    /* An interval is closed under a running thread only if its process is given up. */
    if (p->interval != NULL && INVARIANT(p->journalled == t))
        journal_append(p->journal, stub->control->buffer + start, stub->drained - start);
}

/* Does what the entry's stop would have done. Such a call needs no plan. */
void running_enter_call(struct thread *t)
{
    struct user_regs_struct *regs = &t->tracee.regs;
    const struct registers entry = stub_registers_at_entry(t->process->stub.control);
    tracee_take_registers(&t->tracee, &entry);
    regs->fs_base = entry.fs_base;
    regs->gs_base = entry.gs_base;
    regs->orig_rax = entry.gpr[RAX];
    t->signals.stop_point = STOPPED_ANYWHERE;
    t->process->plain_input = 0;
    call_state_enter(t);
    t->process->tree->stats->syscalls++;
    LOG(LOG_SYSCALLS, "%d: call %ld is made by the stub, and left to the tracer", t->tracee.pid,
        t->call.number);
    if (!process_runs_alone(t->process)) /* it has no scratch buffer */
        t->rule.waiting = WAITS_BRIEFLY;
}

bool stub_catch_up(struct thread *t, bool wants_stop)
{
    struct stub *stub = &t->process->stub;
    if (t->stub_use != STUB_IN_USE)
        return false;
    if (wants_stop || t->process->tree->has_file_servers)
        stub->control->declines = true;
    const bool is_claimed = atomic_exchange(&stub->control->ticket, 0) != 0;
    running_drain(t);
    if (is_claimed) {
        stub_set_dispatching(stub, &t->tracee, false);
        running_enter_call(t);
        t->stub_use = STUB_CALL_CLAIMED;
    }
    return is_claimed;
}
