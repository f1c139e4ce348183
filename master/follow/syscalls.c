#include "master/follow/syscalls.h"

#include "master/follow/boundaries.h"
#include "master/follow/output_sizes.h"
#include "master/follow/settings.h"
#include "master/follow/signals.h"
#include "master/follow/thread.h"
#include "master/follow/waits/restarts.h"
#include "master/host.h"
#include "master/record/syscall_outputs.h"
#include "master/trace/inputs/mirror.h"
#include "master/tree/births.h"
#include "master/tree/escapes/escapes.h"
#include "master/tree/images.h"
#include "master/tree/pauses.h"
#include "master/tree/release.h"
#include "master/tree/tree.h"
#include "master/tree/turns.h"
#include "master/tree/vforks.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <utlist.h>

/* Through int 0x80, calls have other numbers and other registers, and rcx and r11 are not set. */
static bool is_32_bit_call(const struct tracee *t)
{
    uint8_t opcode = 0;
    return (t->regs.rcx != t->regs.rip || t->regs.r11 != t->regs.eflags) &&
           tracee_read(t, t->regs.rip - SYSCALL_INSTRUCTION_BYTES, &opcode, 1) == 0 &&
           opcode == 0xcd;
}

/* After vfork, the child writes to this memory. A lane is copied between two jobs. */
static bool is_clone_a_cut(const struct thread *t)
{
    uint64_t flags = t->call.args[CLONE_FLAGS];
    return (flags & CLONE_VFORK) || t->rule.release_cause != NULL ||
           (!(flags & CLONE_THREAD) && scheduler_copies_at_forks(t->process->tree->scheduler));
}

/* With READ_IMPLIES_EXEC, the arguments do not tell which protection the memory gets. */
static struct demand plan_mapping(struct thread *t)
{
    struct demand demand = mapping_call_plan(&t->process->mappings, &t->tracee, &t->call);
    if (t->settings.reads_imply_exec && demand.plan == PLAN_JOURNAL)
        demand.plan = PLAN_CUT;
    return demand;
}

static struct demand plan_call(struct thread *t)
{
    struct mapping_state *mappings = &t->process->mappings;
    switch (t->rule.handling) {
    case HANDLE_CUT:
    case HANDLE_RELEASE:
        return (struct demand){.plan = PLAN_CUT};
    case HANDLE_CLONE:
        return (struct demand){.plan = is_clone_a_cut(t) ? PLAN_CUT : PLAN_JOURNAL};
    case HANDLE_MAPPING:
        return plan_mapping(t);
    default:
        return file_call_plan_use(&mappings->views, &t->tracee, t->rule.file, &t->call);
    }
}

static void begin_relay(struct thread *t)
{
    struct process *p = t->process;
    struct timespec deadline;
    int argument = p->tree->options->repeatable
                       ? repeatable_find_deadline(&p->repeatable, &t->tracee, &t->call, &deadline)
                       : -1;
    struct substitute substitute = {(size_t)argument, sizeof deadline,
                                    argument >= 0 ? &deadline : NULL};
    bool waits = t->rule.waiting == WAITS_AT_TIMES || t->rule.waiting == WAITS_MOSTLY;
    bool has_company = p->thread_count > 1 || p->crew->process_count > 1;
    if (((waits && has_company) || argument >= 0) &&
        !relay_begin(&t->relay, process_scratch(p), &t->tracee, &t->call, &t->rule, substitute))
        t->rule.waiting = WAITS_UNRELAYED;
}

/* glibc aborts if a new thread is refused what the others were given before superdbi came. So the
 * call is made, as a cut, and the area is taken away again. */
static bool is_foreign_rseq(const struct thread *t)
{
    return t->call.number == SYS_rseq && t->tracee.is_foreign;
}

static void enter_planned_call(struct thread *t)
{
    t->demand = plan_call(t);
    bool needs_pause = pauses_begin(t);
    if (t->demand.plan != PLAN_JOURNAL || needs_pause)
        boundary_at_call(t, REASON_SYSCALL, true);
    if (!thread_is_followed(t))
        return;
    if (needs_pause)
        thread_park(t, PARKED_FOR_OTHERS);
    signals_begin_call(t);
    escapes_begin_call(t);
    if (t->rule.is_setting)
        settings_begin_call(t);
    if (is_foreign_rseq(t))
        rseq_lend_to_call(&t->rseq, &t->tracee);
    if (t->rule.handling == HANDLE_MAPPING)
        mapping_call_begin(&t->tracee, &t->call);
    else
        begin_relay(t);
}

/* Returns false if the thread is gone. */
static bool enter_call(struct thread *t)
{
    escapes_enter_call(t);
    if (!thread_is_followed(t))
        return false;
    switch (t->rule.handling) {
    case HANDLE_EXIT:
        if (t->call.number == SYS_exit && t->process->thread_count > 1) {
            births_end_thread(t);
            return false;
        }
        boundary_at_call(t, REASON_EXIT, true);
        break;
    case HANDLE_EXEC:
        images_enter_exec(t);
        break;
    case HANDLE_SKIP:
        break;
    default:
        enter_planned_call(t);
    }
    if (t->rule.handling == HANDLE_SKIP && thread_is_followed(t))
        call_skip(&t->tracee);
    return true;
}

void syscalls_note_entry(struct thread *t)
{
    t->call_state = CALL_ENTERED;
    t->call = call_from_entry(&t->tracee);
    t->call_entered_ns = HASH_COUNT(t->process->tree->threads) > 1 ? now_ns() : recent_ns();
    if (is_32_bit_call(&t->tracee))
        t->call.number = -1;
    t->rule = is_foreign_rseq(t) ? (struct syscall_rule){.handling = HANDLE_CUT}
                                 : syscall_rule_for(&t->call);
    if (t->rule.handling == HANDLE_SKIP && t->process->mode != MODE_ANALYSED)
        t->rule.handling = HANDLE_CUT; /* it is refused nothing */
    t->demand = (struct demand){0};
    t->vfork_child = 0;
    t->writes_unseen = false;
    output_sizes_note_entry(t);
    restarts_note_entry(t);
}

void syscalls_on_entry(struct thread *t, bool was_interrupted)
{
    struct tracee *tracee = &t->tracee;
    mirror_on();
    tracee->at_syscall_entry = true;
    signals_stop_holding(t);
    t->signals.standing = STANDING_ANYWHERE;
    /* With no handler in between, a restart is the tracer's doing, and is the same call. */
    bool is_restart = t->call_state == CALL_INTERRUPTED;
    if (!is_restart) {
        syscalls_note_entry(t);
        t->process->tree->ledger->syscalls++;
        affinity_note_call(&t->affinity, tracee->pid);
    }
    if (was_interrupted) {
        /* The interruption is still pending, and would end a blocking call with EINTR. */
        struct loan loan;
        int err = tracee_borrow(tracee, &loan, 0);
        if (err || (err = tracee_give_back(tracee, &loan)) != 0)
            release_after_failure(t, 0, "repeat a system call", err);
    }
    if (thread_is_followed(t) && is_restart)
        restarts_go_on(t);
    if (thread_is_followed(t) && (is_restart || enter_call(t)))
        thread_resume(t, 0);
}

static struct event_record describe_call(const struct call *call)
{
    struct event_record event = {.kind = call->number == -1 ? EVENT_SYSCALL_32 : EVENT_SYSCALL,
                                 .before = call->before};
    memcpy(event.after, event.before.gpr, sizeof event.after);
    event.after[RAX] = (uint64_t)call->result;
    return event;
}

static void record_effects(struct thread *t)
{
    struct process *p = t->process;
    struct journal_writer *journal = &p->interval->journal;
    syscall_outputs_record(journal, &t->tracee, &t->rule, &t->call);
    struct state_record state;
    if (t->rule.handling == HANDLE_REGISTERS && tracee_capture(&t->tracee, &state) == 0)
        journal_put(journal, RECORD_STATE, &state, sizeof state);
    if (++p->calls_recorded >= p->tree->options->call_limit && p->boundary_due == REASON_NONE)
        p->boundary_due = REASON_CALL_LIMIT;
}

/* All who map the file are of this crew, and so the others are at rest. */
static void tell_viewers_of_write(const struct thread *t)
{
    const struct mapped_file *file = t->demand.file;
    bool is_plain = file_call_is_plain_write(&t->call);
    struct range written =
        is_plain ? file_call_find_written(&t->tracee, &t->call) : (struct range){0};
    struct process *p;
    DL_FOREACH (t->process->tree->processes, p) {
        if (p->interval == NULL || !views_map(&p->mappings.views, file))
            continue;
        if (is_plain)
            file_call_record_write(&p->interval->journal, &p->mappings.views, &p->threads->tracee,
                                   file, written);
        else
            boundary_close(p, REASON_PAUSE);
    }
}

/* A call that fails halfway leaves effects that its result does not tell. */
static bool left_unknown_effects(const struct thread *t)
{
    if (t->writes_unseen)
        return true;
    if (t->rule.handling == HANDLE_MAPPING)
        return mapping_call_failed_midway(&t->call);
    return t->rule.handling == HANDLE_CUT || t->image_replaced ||
           (t->call.result == -EFAULT && t->rule.outputs[0].kind != OUTPUT_NONE);
}

static void finish_call(struct thread *t)
{
    struct process *p = t->process;
    if (left_unknown_effects(t) && p->replayed == t)
        boundary_at_call(t, t->image_replaced ? REASON_EXEC : REASON_SYSCALL, false);
    else if (left_unknown_effects(t))
        boundary_close(p, REASON_SYSCALL);
    t->call_state = CALL_NONE;
    struct event_record event = describe_call(&t->call);
    if (p->interval == NULL) {
        if (!t->image_replaced)
            p->cut_call = event;
    } else if (p->replayed == t) {
        journal_put(&p->interval->journal, RECORD_EVENT, &event, sizeof event);
        record_effects(t);
    } else {
        boundary_bring_in(t);
        record_effects(t);
        journal_put(&p->interval->journal, RECORD_RETURN, &event, sizeof event);
    }
    if (t->rule.handling == HANDLE_MAPPING)
        mapping_call_finish(&p->mappings, &t->tracee, &t->call, t->demand.file,
                            p->interval != NULL ? &p->interval->journal : NULL);
    else if (t->demand.takes_turns)
        tell_viewers_of_write(t);
    if (t->rule.handling == HANDLE_MAPPING)
        vforks_pass_mappings_on(p);
    if (t->call.number == SYS_set_tid_address)
        t->tid_address = t->call.args[0];
    pauses_end(t);
}

static void show_affinity(const struct thread *t)
{
    const struct call *call = &t->call;
    if (call_failed(call) ||
        (call->number != SYS_sched_getaffinity && call->number != SYS_sched_setaffinity))
        return;
    pid_t tid = (pid_t)call->args[0] != 0 ? (pid_t)call->args[0] : t->tracee.pid;
    struct thread *subject = tree_find_thread(t->process->tree, tid);
    if (subject != NULL && subject->process->has_traps)
        affinity_finish_call(&subject->affinity, tid, &t->tracee, call);
}

void syscalls_settle(struct thread *t)
{
    struct process *p = t->process;
    struct tracee *tracee = &t->tracee;
    struct call *call = &t->call;
    const int64_t given = call->result;
    relay_finish(&t->relay, process_scratch(p), tracee, call);
    call_restore_arguments(tracee, call);
    if (t->rule.handling == HANDLE_SKIP) {
        call->result = t->rule.skip_result;
        tracee->regs.orig_rax = (uint64_t)call->number;
    }
    show_affinity(t);
    if (t->rule.is_setting)
        settings_finish_call(t);
    if (p->tree->options->repeatable && p->has_traps)
        repeatable_finish_call(&p->repeatable, tracee, call);
    if (t->rule.handling == HANDLE_SKIP || call->result != given) {
        tracee->regs.rax = (uint64_t)call->result;
        tracee_store_registers(tracee);
    }
}

/* The kernel has yet to decide between EINTR and a restart, so the journal gets all registers. */
void syscalls_end_interrupted_call(struct thread *t)
{
    restarts_call_off(t);
    boundary_let_rest(t);
    syscalls_settle(t);
    finish_call(t);
}

void syscalls_on_exit(struct thread *t)
{
    struct process *p = t->process;
    if (restarts_call(t)) {
        thread_resume(t, 0);
        return;
    }
    syscalls_settle(t);
    finish_call(t);
    signals_finish_call(t);
    if (t->image_replaced)
        images_start(t);
    int err = is_foreign_rseq(t) ? rseq_unregister(&t->rseq, &t->tracee) : 0;
    if (err)
        release_after_failure(t, 0, "take its rseq area away", err);
    if (thread_is_followed(t))
        escapes_finish_call(t);
    if (!thread_is_followed(t))
        return;

    /* After EINTR, a call such as epoll_pwait still has its own signal mask in force for the
     * signal that is coming, and a snapshot would undo that. */
    if (p->interval == NULL)
        boundary_open(t);
    else if (t->call.result != -EINTR)
        boundary_pass_if_due(t);
    if (!thread_is_followed(t))
        return;
    if (turn_is_due_at_call(p->crew) || t->owes_stop) {
        turn_pass(t);
        return;
    }
    if (t->call.number == SYS_rt_sigreturn)
        signals_note_standing(t, STANDING_AT_RECORD);
    thread_resume(t, 0);
}
