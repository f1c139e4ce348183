#include "master/tree/release.h"

#include "master/children.h"
#include "master/follow/boundaries.h"
#include "master/follow/settings.h"
#include "master/follow/signals.h"
#include "master/follow/traps.h"
#include "master/follow/waits/restarts.h"
#include "master/host.h"
#include "master/tree/births.h"
#include "master/tree/images.h"
#include "master/tree/pauses.h"
#include "master/tree/tree.h"
#include "master/tree/turns.h"
#include "master/tree/vforks.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

#define STOP_PATIENCE_NS (5 * SECOND_NS)

/* How long a thread that is hurried may take to finish a transfer. */
#define TRANSFER_PATIENCE_NS (2 * SECOND_NS)

/* The kernel wakes a detached thread as if for a signal, which would cut short a call that it had
 * entered. */
void release_thread(struct thread *t, int signal)
{
    struct process *p = t->process;
    seek_cancel(&t->seek, &t->tracee);
    signals_stop_holding(t);
    if (t->tracee.at_syscall_entry) {
        call_restore_arguments(&t->tracee, &t->call);
        tracee_leave_call(&t->tracee);
    }
    call_undo_interruption(&t->tracee);
    if (p->has_traps) {
        traps_disarm(t, signal);
        affinity_restore(&t->affinity, t->tracee.pid);
    }
    tripwire_remove(&t->tripwire);
    t->is_detached = true;
    tracee_resume(&t->tracee, PTRACE_DETACH, p->has_traps ? 0 : signal);
}

static void forget_image(struct thread *t)
{
    vforks_stop_sharing(t->process);
    settings_start_image(t);
    t->process->vdso = (struct vdso){0};
    t->process->scratch.mapped_bytes = 0;
    (void)!images_open_memory(t);
}

/* Whether the thread may stay traced for its call to go on. */
static bool has_time(const struct thread *t)
{
    const uint64_t leave_by_ns = t->process->leave_by_ns;
    return leave_by_ns == UINT64_MAX || (t->restart.remainder.done > 0 && now_ns() < leave_by_ns);
}

/* Once it is detached, nobody could finish a call that tracing has cut short. */
static bool stays_for_call(struct thread *t, int status)
{
    int signal = stop_event(status) == 0 ? WSTOPSIG(status) : 0;
    if (t->call_state == CALL_ENTERED)
        return signal == SYSCALL_STOP && restarts_take_stop(t) && has_time(t);
    if (t->call_state == CALL_NONE || !has_time(t))
        return false;
    if (signal == SYSCALL_STOP)
        return restarts_take_stop(t);
    return signal != 0 ? signals_note_arrival(t, signal) : WSTOPSIG(status) == SIGTRAP;
}

void release_on_stop(struct thread *t, int status)
{
    struct tracee *tracee = &t->tracee;
    int event = stop_event(status), signal = event == 0 ? WSTOPSIG(status) : 0;
    if (tracee_fetch_registers(tracee) != 0)
        return;
    /* Nothing can be injected inside a call, and a trap of ours must not be left for later. */
    if (event != 0 && (event != PTRACE_EVENT_STOP || tracee_has_trap_pending(tracee))) {
        if (event != PTRACE_EVENT_STOP)
            births_on_event(t, event);
        tracee_resume(tracee, PTRACE_SYSCALL, 0);
        return;
    }
    if (stays_for_call(t, status)) {
        tracee_resume(tracee, PTRACE_SYSCALL, signal != SYSCALL_STOP ? signal : 0);
        return;
    }
    if (t->image_replaced)
        forget_image(t);
    tracee->at_syscall_entry = signal == SYSCALL_STOP && t->call_state != CALL_ENTERED &&
                               tracee->regs.rax == (uint64_t)-ENOSYS;
    siginfo_t info;
    bool is_programs = signal != 0 && signal != SYSCALL_STOP &&
                       ptrace(PTRACE_GETSIGINFO, tracee->pid, NULL, &info) == 0 &&
                       !seek_owns_signal(&t->seek, &info) && !traps_own_signal(t, &info);
    if (!is_programs && (signal == SIGSEGV || signal == SIGTRAP))
        signals_repair(t, signal);
    signal = is_programs ? signal : 0;
    if (t->call_state != CALL_NONE) {
        if (tracee->at_syscall_entry)
            tracee_leave_call(tracee);
        restarts_hand_over(t, &signal);
    }
    release_thread(t, signal);
}

/* The vDSO is restored when the first thread is detached, so none may be running it. All but this
 * one would stop before their next instruction. */
static void halt_holder(const struct process *p)
{
    const struct thread *t = p->crew->holder;
    if (t == NULL || t->process != p || p->thread_count == 1 || t->call_state != CALL_NONE ||
        tracee_state(&t->tracee) == 't')
        return;
    ptrace(PTRACE_INTERRUPT, t->tracee.pid, NULL, NULL);
    for (char state; (state = tracee_state(&t->tracee)) == 'R' || state == 'S' || state == 'D';)
        usleep(100);
}

static void release_one(struct process *p, const char *cause)
{
    if (cause != NULL)
        tree_add_problem(p, "%s; from there on it ran natively, unanalysed", cause);
    boundary_close(p, REASON_RELEASE);
    halt_holder(p);
    p->mode = MODE_RELEASED;
    if (p->tree->is_attached)
        p->leave_by_ns = now_ns() + TRANSFER_PATIENCE_NS;
    struct thread *t;
    DL_FOREACH (p->threads, t) {
        bool is_stopped = t->is_ready || t->parked != PARKED_NOT;
        int status = t->is_ready ? t->waiting_status : 0;
        pauses_end(t);
        turn_withdraw(t);
        t->parked = PARKED_NOT;
        if (is_stopped && status == 0 && t->call_state == CALL_INTERRUPTED)
            restarts_hand_over(t, &(int){0});
        if (is_stopped && status != 0)
            release_on_stop(t, status);
        else if (is_stopped)
            release_thread(t, 0);
    }
    crew_enter(p, NULL);
    views_replace_image(&p->mappings.views, NULL);
    vforks_note_release(p);
}

/* The child of a vfork cannot be followed while its parent's threads run natively beside it. */
void release_process(struct process *p, const char *cause)
{
    release_one(p, cause);
    struct process *guest;
    DL_FOREACH (p->guests > 0 ? p->tree->processes : NULL, guest) {
        if (guest->owner == p && guest->mode == MODE_ANALYSED)
            release_one(guest,
                        cause != NULL ? "shares its memory with a process that is let go" : NULL);
    }
}

void release_at_call(struct thread *t, const char *cause)
{
    if (t->process->mode == MODE_ANALYSED)
        boundary_at_call(t, REASON_RELEASE, true);
    if (t->process->mode == MODE_RELEASED || t->tracee.ended)
        return;
    release_process(t->process, cause);
    release_thread(t, 0);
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
    char cause[256];
    snprintf(cause, sizeof cause, "could not be followed, as superdbi cannot %s (%s)", action,
             strerror(-err));
    release_process(t->process, cause);
    if (!t->is_detached)
        release_thread(t, signal);
}

void release_hurry(struct process *p)
{
    const uint64_t now = now_ns();
    p->leave_by_ns = MIN(p->leave_by_ns, now + TRANSFER_PATIENCE_NS);
    const enum hurry hurry = now < p->leave_by_ns ? HURRY_UNLESS_TRANSFER : HURRY_ANYWAY;
    struct thread *t;
    DL_FOREACH (p->threads, t) {
        if (t->hurry < hurry && !t->is_detached)
            restarts_interrupt(t);
        t->hurry = hurry;
    }
}

/* One that waits in vfork cannot stop before its child is done, for which we may be needed. */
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
        release_hurry(p);
        is_waiting = false;
        struct thread *t;
        DL_FOREACH (p->threads, t)
            is_waiting |= awaits_stop(t);
    }
}
