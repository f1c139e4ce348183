/* Giving up on a process: its interval is ended, and each thread is detached at its next stop, with
 * all that tracing changed undone. A `cause` finishes a sentence that starts "the program"; it is
 * NULL if the problem has been reported already, or if there is none. */

#include "master/capture/fallbacks/fallbacks.h"
#include "master/capture/lifecycle/lifecycle.h"
#include "master/capture/process/limits.h"
#include "master/capture/residence/residence.h"
#include "master/capture/stub/stub.h"
#include "master/capture/transparency/own_code.h"
#include "master/capture/transparency/restarts.h"
#include "master/capture/transparency/settings.h"
#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/journalling.h"
#include "master/capture/turns/turns.h"
#include "master/os/host.h"
#include "tools/base/invariant.h"
#include "tools/base/log.h"

#include <errno.h>

#define STOP_PATIENCE_NS (5 * SECOND_NS)

/* How long a thread that is asked to detach may take to finish a transfer. */
#define TRANSFER_PATIENCE_NS (2 * SECOND_NS)

/* The kernel wakes a detached thread as if for a signal, which would cut short a call that it had
 * entered. So the thread is backed out of that call, and makes it anew. */
void release_thread(struct thread *t, int signal)
{
    struct process *p = t->process;
    advance_cancel(&t->advance, &t->tracee);
    signal_state_stop_holding(t);
    signal_state_give_up_carrier(t);
    if (t->tracee.at_syscall_entry) {
        call_restore_arguments(&t->tracee, &t->call);
        tracee_leave_call(&t->tracee);
    }
    call_undo_interruption(&t->tracee);
    if (p->has_traps) {
        stub_release(t, &signal);
        traps_disarm(t, signal);
        affinity_restore(&t->affinity, t->tracee.pid);
    }
    limits_apply(t);
    dead_man_switch_disarm(&t->dead_man_switch);
    t->is_detached = true;
    INVARIANT(!t->tracee.injection.is_open);
    tracee_resume(&t->tracee, PTRACE_DETACH, p->has_traps ? 0 : signal);
}

/* Whether the thread may stay traced for its call to go on. */
static bool has_time(const struct thread *t)
{
    const uint64_t leave_by_ns = t->process->leave_by_ns;
    return leave_by_ns == UINT64_MAX || (t->restart.remainder.done > 0 && now_ns() < leave_by_ns);
}

/* Whether the thread stays traced to finish a call: after the detach, nobody could do that. */
static bool stays_for_call(struct thread *t, int status)
{
    int signal = stop_event(status) == 0 ? WSTOPSIG(status) : 0;
    if (t->call_state == CALL_ENTERED)
        return signal == SYSCALL_STOP && restarts_take_stop(t) && has_time(t);
    if (t->call_state == CALL_NONE || !has_time(t))
        return false;
    if (signal == SYSCALL_STOP)
        return restarts_take_stop(t);
    return signal != 0 ? signal_state_note_arrival(t, signal) : WSTOPSIG(status) == SIGTRAP;
}

void release_on_stop(struct thread *t, int status)
{
    struct tracee *tracee = &t->tracee;
    int event = stop_event(status), signal = event == 0 ? WSTOPSIG(status) : 0;
    if (tracee_fetch_registers(tracee) != 0)
        return;
    const enum stub_stop stop = stub_take_stop(t, status);
    if (stop == STUB_STOP_DEFERRED)
        return;
    if (stop != STUB_STOP_OTHER && stop != STUB_STOP_IN_CALL)
        status = signal = 0;
    /* Nothing can be injected inside a call, and a trap of ours must not be left for later. */
    if (event != 0 && (event != PTRACE_EVENT_STOP || tracee_has_trap_pending(tracee))) {
        if (event != PTRACE_EVENT_STOP)
            lifecycle_on_event(t, event);
        tracee_resume(tracee, PTRACE_SYSCALL, 0);
        return;
    }
    /* A call that the stub has made is at its exit, though the stop is of another kind. */
    if ((stop == STUB_STOP_AT_EXIT || stop == STUB_STOP_IN_CALL) && restarts_call(t))
        stub_clear_way(t, 0);
    if (stop == STUB_STOP_AT_EXIT ? t->call_state == CALL_INTERRUPTED && has_time(t)
                                  : stays_for_call(t, status)) {
        tracee_resume(tracee, PTRACE_SYSCALL, signal != SYSCALL_STOP ? signal : 0);
        return;
    }
    if (t->image_replaced)
        lifecycle_replace_image(t);
    tracee->at_syscall_entry = signal == SYSCALL_STOP && t->call_state != CALL_ENTERED &&
                               tracee->regs.rax == (uint64_t)-ENOSYS;
    siginfo_t info;
    bool is_programs = signal != 0 && signal != SYSCALL_STOP &&
                       ptrace(PTRACE_GETSIGINFO, tracee->pid, NULL, &info) == 0 &&
                       !advance_owns_signal(&t->advance, &info) &&
                       !own_code_owns_signal(t, &info) &&
                       !traps_own_signal(t, &info, &(struct instruction){0});
    if (!is_programs && (signal == SIGSEGV || signal == SIGTRAP))
        signal_state_repair(t, signal);
    signal = is_programs ? signal : 0;
    if (t->call_state != CALL_NONE) {
        if (tracee->at_syscall_entry)
            tracee_leave_call(tracee);
        restarts_hand_over(t, &signal);
    }
    release_thread(t, signal);
}

/* The vDSO is restored when the first thread is detached, so no thread may be running in it. Only
 * the turn's holder can be: the others would stop before their next instruction. */
static void halt_holder(const struct process *p)
{
    const struct thread *t = p->memory_group->holder;
    if (t == NULL || t->process != p || p->thread_count == 1 || t->call_state != CALL_NONE ||
        tracee_state(&t->tracee) == 't')
        return;
    ptrace(PTRACE_INTERRUPT, t->tracee.pid, NULL, NULL);
    for (char state; (state = tracee_state(&t->tracee)) == 'R' || state == 'S' || state == 'D';)
        usleep(100);
}

/* For a thread that has waited for its turn with no stop to deal with. The attach may have caught
 * it halfway through a transfer. */
static void release_held_thread(struct thread *t)
{
    const bool is_in_call = t->call_state == CALL_INTERRUPTED;
    if (is_in_call && t->restart.remainder.done > 0 && has_time(t)) {
        stub_clear_way(t, 0);
        tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
        return;
    }
    if (is_in_call)
        restarts_hand_over(t, &(int){0});
    release_thread(t, 0);
}

static void release_one(struct process *p, const char *cause)
{
    LOG(LOG_THREADS, "%d: the process is released: %s", p->pid, cause != NULL ? cause : "no fault");
    if (cause != NULL)
        tree_add_problem(p, "%s; from there on it ran natively, unanalysed", cause);
    if (p->journalled != NULL)
        stub_catch_up(p->journalled, true);
    journalling_close(p, REASON_RELEASE);
    visit_cut_short(p);
    residence_seal(p, REASON_RELEASE, -1);

    halt_holder(p);
    if (p->thread_count >
        1) /* another thread may restart a call before the holder's stop is seen */
        stub_turn_off(p->threads);
    fallbacks_note_release(p);
    fallbacks_forget(p);
    p->mode = MODE_RELEASED;

    if (p->tree->is_attached)
        p->leave_by_ns = now_ns() + TRANSFER_PATIENCE_NS;
    EACH_NODE (t, p->threads) {
        bool is_stopped = t->is_ready || t->parked != PARKED_NOT;
        int status = t->is_ready ? t->waiting_status : 0;
        pauses_end(t);
        turn_withdraw(t);
        t->parked = PARKED_NOT;
        if (is_stopped && status != 0)
            release_on_stop(t, status);
        else if (is_stopped)
            release_held_thread(t);
    }
    memory_group_enter(p, NULL);
    views_replace_image(&p->mappings.views, 0);
    shared_memory_forget(&p->shared_memory);
    vforks_note_release(p);
}

/* The child of a vfork cannot be followed while its parent's threads run natively beside it. */
void release_process(struct process *p, const char *cause)
{
    release_one(p, cause);
    EACH_NODE (child, p->vfork_children > 0 ? p->tree->processes : NULL) {
        if (child->vfork_parent == p && process_has_tool(child))
            release_one(child,
                        cause != NULL ? "shares its memory with a process that is let go" : NULL);
    }
}

/* A stopped thread dies with its process before any wait tells of it, and /proc then fails in many
 * ways. */
static bool is_being_killed(const struct tracee *t)
{
    return ptrace(PTRACE_GETEVENTMSG, t->pid, NULL, &(unsigned long){0}) != 0 && errno == ESRCH;
}

void release_after_failure(struct thread *t, int signal, const char *action, int err)
{
    if (err == -ESRCH || t->tracee.ended || is_being_killed(&t->tracee) ||
        t->process->mode == MODE_RELEASED)
        return;
    g_autofree char *cause = g_strdup_printf("could not be followed, as superdbi cannot %s (%s)",
                                             action, strerror(-err));
    release_process(t->process, cause);
    if (!t->is_detached)
        release_thread(t, signal);
}

void release_request_detach(struct process *p)
{
    const uint64_t now = now_ns();
    p->leave_by_ns = MIN(p->leave_by_ns, now + TRANSFER_PATIENCE_NS);
    const enum detach_request detach_request =
        now < p->leave_by_ns ? DETACH_AFTER_TRANSFER : DETACH_NOW;
    EACH_NODE (t, p->threads) {
        if (t->detach_request < detach_request && !t->is_detached)
            thread_wake(t);
        t->detach_request = detach_request;
    }
}

/* A thread in vfork cannot stop before its child is done, and the child may need the tracer. */
static bool awaits_stop(struct thread *t)
{
    if (t->is_detached || t->tracee.ended || (t->call_state == CALL_ENTERED && t->vfork_child != 0))
        return false;
    int status;
    pid_t found = children_wait(t->tracee.pid, &status, WNOHANG);
    if (found > 0 && WIFSTOPPED(status)) {
        release_on_stop(t, status);
    } else if (found > 0) {
        t->tracee.ended = true;
        children_set_aside(found, status, false);
    }
    return found >= 0;
}

void release_at_once(struct process *p)
{
    const uint64_t deadline = now_ns() + STOP_PATIENCE_NS;
    p->leave_by_ns = 0;
    for (bool is_waiting = true; is_waiting && now_ns() < deadline; usleep(100)) {
        release_request_detach(p);
        is_waiting = false;
        EACH_NODE (t, p->threads)
            is_waiting |= awaits_stop(t);
    }
}
