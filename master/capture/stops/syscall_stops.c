/* The entry and the exit of an analysed thread's system call: plans the call, and journals it. */
#include "master/capture/stops/stops.h"

#include "master/capture/boundaries/boundaries.h"
#include "master/capture/fallbacks/fallbacks.h"
#include "master/capture/lifecycle/lifecycle.h"
#include "master/capture/process/limits.h"
#include "master/capture/spins/dry_run.h"
#include "master/capture/stub/stub.h"
#include "master/capture/syscalls/syscall_table.h"
#include "master/capture/transparency/call_state.h"
#include "master/capture/transparency/own_code.h"
#include "master/capture/transparency/restarts.h"
#include "master/capture/transparency/settings.h"
#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/journalling.h"
#include "master/capture/turns/turns.h"
#include "master/os/processor.h"
#include "tools/base/log.h"

#include <errno.h>
#include <sys/syscall.h>

/* A serial tool's lane is copied for the child of a fork, which can be done only between two of its
 * jobs. And the child of a vfork writes this memory, which cannot always be journalled. */
static bool is_clone_a_cut(struct thread *t)
{
    uint64_t flags = t->call.args[CLONE_FLAGS];
    return t->rule.release_cause != NULL ||
           (!(flags & CLONE_THREAD) && scheduler_clones_at_forks(t->process->tree->scheduler)) ||
           ((flags & CLONE_VFORK) && !vforks_keep_interval_open(t));
}

/* With READ_IMPLIES_EXEC, the arguments do not tell which protection the memory gets. */
static struct call_plan plan_mapping(struct thread *t)
{
    struct call_plan plan = mapping_call_plan(&t->process->mappings, &t->tracee, &t->call);
    if (t->settings.reads_imply_exec && plan.kind == PLAN_JOURNAL)
        plan.kind = PLAN_CUT;
    return plan;
}

static struct call_plan plan_call(struct thread *t)
{
    struct mapping_state *mappings = &t->process->mappings;
    switch (t->rule.handling) {
    case HANDLE_CUT:
    case HANDLE_RELEASE:
        return (struct call_plan){.kind = PLAN_CUT};
    case HANDLE_CLONE:
        return (struct call_plan){.kind = is_clone_a_cut(t) ? PLAN_CUT : PLAN_JOURNAL};
    case HANDLE_MAPPING:
        return plan_mapping(t);
    default:
        return file_call_plan_use(&mappings->views, &t->tracee, t->rule.file, &t->call);
    }
}

static void redirect_outputs(struct thread *t)
{
    struct process *p = t->process;
    struct timespec deadline;
    int argument = p->tree->options->repeatable
                       ? repeatable_find_deadline(&p->repeatable, &t->tracee, &t->call, &deadline)
                       : -1;
    struct substitute substitute = {(size_t)argument, sizeof deadline,
                                    argument >= 0 ? &deadline : NULL};
    bool waits = p->mode == MODE_ANALYSED &&
                 (t->rule.waiting == WAITS_AT_TIMES || t->rule.waiting == WAITS_MOSTLY);
    if (((waits && !process_runs_alone(p)) || argument >= 0) &&
        !scratch_redirect(&t->buffer, process_scratch(p), &t->tracee, &t->call, &t->rule,
                          substitute))
        t->rule.waiting = WAITS_IN_PLACE;
}

/* So that slices can tell how many instructions the loop has. A dry run may fail, and is costly. */
static void measure_yields(struct thread *t)
{
    struct process *p = t->process;
    if (p->yields < 0 || p->interval == NULL || process_runs_alone(p))
        return;
    p->yields++;
    if ((p->yields & (p->yields - 1)) != 0)
        return;
    const struct dry_run pass = dry_run_pass(t, p->memory_group->process_count > 1);
    if (pass.prospect >= PROSPECT_TALLIES &&
        pass.site + SYSCALL_INSTRUCTION_BYTES == t->call.before.pc) {
        journalling_name_spin_site(t, pass.site, pass.length, SPIN_UNKNOWN);
        p->yields = -1;
    }
}

void stops_adapt_call(struct thread *t)
{
    if (t->rule.is_setting)
        settings_begin_call(t);
    if (call_state_is_foreign_rseq(t))
        rseq_register_for_call(&t->rseq, &t->tracee);
    if (t->rule.handling == HANDLE_MAPPING)
        limits_make_room(t, 0);
    if (t->rule.handling == HANDLE_MAPPING)
        mapping_call_begin(&t->tracee, &t->call);
    else
        redirect_outputs(t);
}

static void enter_planned_call(struct thread *t)
{
    t->plan = plan_call(t);
    fallbacks_plan_call(t);
    stub_note_mapped_file(t->process->tree);
    bool needs_pause = pauses_begin(t);
    if (t->plan.kind != PLAN_JOURNAL || needs_pause)
        boundary_at_call(t, REASON_SYSCALL, true);
    if (!thread_is_followed(t))
        return;
    if (needs_pause)
        thread_park(t, PARKED_FOR_OTHERS);
    if (t->call.number == SYS_sched_yield)
        measure_yields(t);
    signal_state_begin_call(t);
    unsupported_begin_call(t);
    own_code_begin_call(t);
    stub_begin_call(t);
    stops_adapt_call(t);
}

static void exit_thread(struct thread *t)
{
    if (tracee_holds_robust_locks(&t->tracee) || t->tid_address == UNKNOWN_TID_ADDRESS)
        boundary_at_call(t, REASON_SYSCALL, true);
    if (thread_is_followed(t))
        lifecycle_exit_thread(t);
}

/* Returns false if the thread is gone, or is to make the call once it runs directly. */
static bool enter_call(struct thread *t)
{
    unsupported_enter_call(t);
    if (!thread_is_followed(t) || t->visit.owes_call)
        return false;
    switch (t->rule.handling) {
    case HANDLE_EXIT:
        if (t->call.number == SYS_exit && t->process->thread_count > 1) {
            exit_thread(t);
            return false;
        }
        boundary_at_call(t, REASON_EXIT, true);
        break;
    case HANDLE_EXEC:
        stops_enter_exec(t);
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

void stops_on_call_entry(struct thread *t, bool was_interrupted)
{
    struct tracee *tracee = &t->tracee;
    self_traps_set(true);
    tracee->at_syscall_entry = true;
    signal_state_stop_holding(t);
    t->signals.stop_point = STOPPED_ANYWHERE;
    /* With no handler in between, a restart is the tracer's doing, and is the same call. */
    bool is_restart = t->call_state == CALL_INTERRUPTED;
    if (!is_restart) {
        call_state_enter(t);
        t->process->tree->stats->syscalls++;
        affinity_note_call(&t->affinity, tracee->pid, t->process->thread_count);
    }
    if (was_interrupted) {
        /* An empty injection uses up the interruption, which would end the call with EINTR. */
        int err = tracee_begin_injection(tracee, 0);
        if (err || (err = tracee_end_injection(tracee)) != 0)
            release_after_failure(t, 0, "repeat a system call", err);
    }
    if (thread_is_followed(t) && is_restart)
        restarts_go_on(t);
    if (thread_is_followed(t) && (is_restart || enter_call(t)))
        stops_resume(t, 0);
}

struct event_record stops_describe_call(const struct call *call)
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
    struct journal_writer *journal = p->journal;
    syscall_outputs_record(journal, &t->tracee, &t->rule, &t->call);
    fallbacks_record_call(t);
    struct state_record state;
    if (t->rule.handling == HANDLE_REGISTERS && tracee_capture(&t->tracee, &state) == 0)
        journal_put(journal, RECORD_STATE, &state, sizeof state);
    if (++p->calls_recorded >= p->tree->options->call_limit && p->boundary_due == REASON_NONE)
        p->boundary_due = REASON_CALL_LIMIT;
}

/* All processes that map the file are in this memory group, so none of the others is running. If
 * the file has a shadow, they must learn from that alone, or would miss a store that undoes this.
 */
static void record_write_in_views(const struct thread *t)
{
    const struct mapped_file *file = t->plan.file;
    bool is_plain = file_call_is_plain_write(&t->call);
    struct range written =
        is_plain ? file_call_find_written(&t->tracee, &t->call) : (struct range){0};
    shadows_doubt(&t->process->tree->files.shadows, file->object);
    EACH_NODE (p, t->process->tree->processes) {
        if (p->interval == NULL || !views_map(&p->mappings.views, file))
            continue;
        if (!is_plain)
            journalling_close(p, REASON_PAUSE);
        else if (p == t->process || !file->stored_to)
            file_call_record_write(p->journal, &p->mappings.views, &p->threads->tracee, file,
                                   written);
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

void stops_log_call(const struct thread *t)
{
    const uint64_t *a = t->call.args;
    LOG(LOG_SYSCALLS, "%d: call %ld(%#lx, %#lx, %#lx, %#lx, %#lx, %#lx) = %ld, %s%s", t->tracee.pid,
        t->call.number, a[0], a[1], a[2], a[3], a[4], a[5], t->call.result,
        t->rule.handling == HANDLE_SKIP ? "not made, " : "",
        t->process->interval != NULL      ? "journalled"
        : t->process->mode == MODE_DIRECT ? "direct"
                                          : "cut");
}

static void finish_call(struct thread *t)
{
    struct process *p = t->process;
    fallbacks_settle_call(t);
    vforks_finish_call(t);
    sharers_finish_call(t);
    if (left_unknown_effects(t) && p->journalled == t)
        boundary_at_call(t, t->image_replaced ? REASON_EXEC : REASON_SYSCALL, false);
    else if (left_unknown_effects(t))
        journalling_close(p, REASON_SYSCALL);
    t->call_state = CALL_NONE;
    stops_log_call(t);
    struct event_record event = stops_describe_call(&t->call);
    if (p->interval == NULL) {
        if (!t->image_replaced)
            p->cut_call = event;
    } else if (p->journalled == t) {
        journalling_put(p, RECORD_EVENT, &event, sizeof event);
        record_effects(t);
    } else {
        journalling_switch_in(t);
        record_effects(t);
        journalling_put(p, RECORD_RETURN, &event, sizeof event);
    }
    if (t->rule.handling == HANDLE_MAPPING)
        mapping_call_finish(&p->mappings, &t->tracee, &t->call, t->plan.file, p->journal);
    else if (t->plan.takes_turns)
        record_write_in_views(t);
    if (t->rule.handling == HANDLE_MAPPING)
        vforks_pass_mappings_on(p);
    if (t->call.number == SYS_set_tid_address)
        t->tid_address = t->call.args[0];
    pauses_end(t);
}

/* The kernel has yet to decide between EINTR and a restart, so the journal gets all registers. */
void stops_end_interrupted_call(struct thread *t)
{
    restarts_call_off(t);
    journalling_switch_out(t);
    call_state_settle(t);
    finish_call(t);
}

bool stops_finish_call(struct thread *t)
{
    if (restarts_call(t))
        return false;
    call_state_settle(t);
    finish_call(t);
    signal_state_finish_call(t);
    return true;
}

void stops_on_call_exit(struct thread *t)
{
    struct process *p = t->process;
    if (!stops_finish_call(t)) {
        stops_resume(t, 0);
        return;
    }
    if (!t->image_replaced)
        own_code_finish_call(t);
    if (t->image_replaced)
        stops_start_image(t);
    int err = call_state_is_foreign_rseq(t) ? rseq_unregister(&t->rseq, &t->tracee) : 0;
    if (err)
        release_after_failure(t, 0, "take its rseq area away", err);
    if (thread_is_followed(t))
        unsupported_finish_call(t);
    if (!thread_is_followed(t))
        return;

    stub_learn_call(t);
    /* After EINTR, a call such as epoll_pwait still has its own signal mask in force for the
     * signal that is coming, and a snapshot would undo that. */
    if (p->interval == NULL)
        boundary_open(t);
    else if (t->call.result != -EINTR)
        boundary_pass_if_due(t);
    if (!thread_is_followed(t))
        return;
    if (turn_is_due_at_call(p->memory_group) || t->owes_stop) {
        turn_pass(t, READY_PREEMPTED);
        return;
    }
    if (t->call.number == SYS_rt_sigreturn)
        signal_state_note_stop_point(t, STOPPED_AT_RECORD);
    stops_resume(t, 0);
}
