#include "master/follow/syscalls.h"

#include "master/executable.h"
#include "master/follow/boundaries.h"
#include "master/follow/signals.h"
#include "master/follow/traps.h"
#include "master/host.h"
#include "master/record/syscall_outputs.h"
#include "master/trace/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>

/* Through int 0x80, calls have other numbers and other registers. */
static bool is_32_bit_call(const struct tracee *t)
{
    uint8_t opcode = 0;
    return tracee_read(t, t->regs.rip - SYSCALL_INSTRUCTION_BYTES, &opcode, 1) == 0 &&
           opcode == 0xcd;
}

static void release_at_call(struct process *p, const char *cause)
{
    boundary_at_call(p, REASON_RELEASE, true);
    if (!p->released && !p->tracee.ended)
        process_release(p, 0, cause);
}

static void enter_exec(struct process *p)
{
    const struct call *call = &p->call;
    bool is_at = call->number == SYS_execveat;
    char path[CALL_PATH_BYTES];
    call_file_path(&p->tracee, is_at ? (int)call->args[0] : AT_FDCWD, call->args[is_at], path);
    enum executable_kind kind = executable_inspect(path);
    if (kind == EXECUTABLE_X86_64) {
        boundary_at_call(p, REASON_EXEC, true);
        return;
    }
    char *cause = format_text("executes %s", executable_kind_name(kind));
    release_at_call(p, cause);
    free(cause);
}

static enum plan plan_call(struct process *p)
{
    switch (p->rule.handling) {
    case HANDLE_CUT:
        return PLAN_CUT;
    case HANDLE_MAPPING:
        return mapping_call_plan(&p->mappings, &p->tracee, &p->call);
    default:
        return views_prepare_use(&p->mappings.views, &p->tracee, p->rule.file, &p->call);
    }
}

static void enter_call(struct process *p)
{
    struct tracee *t = &p->tracee;
    switch (p->rule.handling) {
    case HANDLE_EXIT:
        boundary_at_call(p, REASON_EXIT, true);
        return;
    case HANDLE_EXEC:
        enter_exec(p);
        return;
    case HANDLE_RELEASE:
        release_at_call(p, p->rule.release_cause);
        return;
    case HANDLE_SKIP:
        t->regs.orig_rax = UINT64_MAX;
        tracee_store_registers(t);
        return;
    default:
        break;
    }
    enum plan plan = plan_call(p);
    if (plan != PLAN_JOURNAL)
        boundary_at_call(p, REASON_SYSCALL, true);
    if (p->released)
        return;
    if (plan == PLAN_DRAIN)
        process_park(p, PARKED_FOR_DRAIN);
    signals_begin_call(p);
    if (p->options->repeatable)
        repeatable_begin_call(&p->repeatable, t, &p->call);
}

void syscalls_on_entry(struct process *p, bool was_interrupted)
{
    struct tracee *t = &p->tracee;
    mirror_on();
    t->at_syscall_entry = true;
    signals_stop_holding(p);
    p->signals.standing = STANDING_ANYWHERE;
    if (was_interrupted) {
        /* The interruption is still pending, and would end a blocking call with EINTR. */
        struct loan loan;
        int err = tracee_borrow(t, &loan, 0);
        if (err || (err = tracee_give_back(t, &loan)) != 0)
            process_fail(p, "repeat a system call", err);
    }
    /* With no handler in between, a restart is the tracer's doing, and is the same call. */
    bool is_restart = p->call_state == CALL_INTERRUPTED;
    p->call_state = CALL_ENTERED;
    if (!is_restart && p->interval != NULL) {
        p->call = call_from_entry(t);
        if (is_32_bit_call(t))
            p->call.number = -1;
        p->rule = syscall_rule_for(&p->call);
        p->ledger->syscalls++;
        enter_call(p);
    }
    process_resume(p, 0);
}

static struct event_record describe_call(const struct call *call)
{
    struct event_record event = {.kind = EVENT_SYSCALL, .before = call->before};
    memcpy(event.after, event.before.gpr, sizeof event.after);
    event.after[RAX] = (uint64_t)call->result;
    return event;
}

static void record_call(struct process *p)
{
    struct journal_writer *journal = &p->interval->journal;
    struct event_record event = describe_call(&p->call);
    journal_put(journal, RECORD_EVENT, &event, sizeof event);
    syscall_outputs_record(journal, &p->tracee, &p->rule, &p->call);
    struct state_record state;
    if (p->rule.handling == HANDLE_REGISTERS && tracee_capture(&p->tracee, &state) == 0)
        journal_put(journal, RECORD_STATE, &state, sizeof state);
    if (++p->calls_recorded >= p->options->call_limit && p->boundary_due == REASON_NONE)
        p->boundary_due = REASON_CALL_LIMIT;
}

/* A call that fails halfway leaves effects that its result does not tell. */
static bool left_unknown_effects(const struct process *p)
{
    if (p->rule.handling == HANDLE_MAPPING)
        return mapping_call_failed_midway(&p->call);
    return p->call.result == -EFAULT && p->rule.outputs[0].kind != OUTPUT_NONE;
}

static void finish_call(struct process *p)
{
    p->call_state = CALL_NONE;
    if (p->interval != NULL && left_unknown_effects(p))
        boundary_at_call(p, REASON_SYSCALL, false);
    if (p->interval != NULL) {
        record_call(p);
    } else if (!p->image_replaced) {
        p->cut_call = describe_call(&p->call);
        p->cut_call.kind = p->call.number == -1 ? EVENT_SYSCALL_32 : EVENT_SYSCALL;
    }
    if (p->rule.handling == HANDLE_MAPPING)
        mapping_call_finish(&p->mappings, &p->call,
                            p->interval != NULL ? &p->interval->journal : NULL);
}

/* Where the program is to see something else than the kernel gave. */
static void adjust_result(struct process *p)
{
    struct tracee *t = &p->tracee;
    struct call *call = &p->call;
    if (p->rule.handling == HANDLE_SKIP) {
        call->result = p->rule.skip_result;
        t->regs.orig_rax = (uint64_t)call->number;
    }
    affinity_finish_call(&p->affinity, t, call);
    if (p->options->repeatable)
        repeatable_finish_call(&p->repeatable, t, call);
    if (p->rule.handling == HANDLE_SKIP || t->regs.rax != (uint64_t)call->result) {
        t->regs.rax = (uint64_t)call->result;
        tracee_store_registers(t);
    }
}

void syscalls_end_interrupted_call(struct process *p)
{
    adjust_result(p);
    finish_call(p);
}

void syscalls_on_exit(struct process *p)
{
    p->call.result = (int64_t)p->tracee.regs.rax;
    if (p->call.number != SYS_rt_sigreturn && call_will_restart(p->call.result)) {
        p->call_state = CALL_INTERRUPTED;
        process_resume(p, 0);
        return;
    }
    adjust_result(p);
    finish_call(p);
    signals_finish_call(p);
    if (p->image_replaced)
        traps_arm(p);

    /* After EINTR, a call such as epoll_pwait still has its own signal mask in force for the
     * signal that is coming, and a snapshot would undo that. */
    if (p->released || p->tracee.ended)
        return;
    if (p->interval == NULL)
        boundary_open(p);
    else if (p->call.result != -EINTR)
        boundary_pass_if_due(p);
    if (p->call.number == SYS_rt_sigreturn)
        signals_note_standing(p, STANDING_AT_RECORD);
    process_resume(p, 0);
}
