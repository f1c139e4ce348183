/* With userfaultfd, a thread may sleep in a page fault until another thread has had the turn. The
 * lane then counts the instruction as done, and the thread finishes it natively, with no turn. So
 * the fault stays pending for its handler, and the tool sees the instruction once. */
#include "master/capture/direct/direct.h"

#include "master/capture/stops/stops.h"
#include "master/capture/transparency/delivery.h"
#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/turns.h"
#include "master/os/host.h"

#include <inttypes.h>

#define FALLING_ASLEEP_NS (20 * MILLISECOND_NS)
#define SIGNAL_PATIENCE_NS SECOND_NS /* for a page that may never come */

enum {
    MOMENT_US = 10,
};

static void name_gap(struct thread *t, const char *what)
{
    if (!t->process->direct.has_run_unseen)
        tree_add_problem(t->process, "waited at %#" PRIx64 " for a page of userfaultfd's, %s",
                         t->visit.page_wait.start, what);
    t->process->direct.has_run_unseen = true;
}

/* The handler must find the fault pending when it gets the turn. */
static void resume(struct thread *t, int signal)
{
    const uint64_t deadline = now_ns() + FALLING_ASLEEP_NS;
    tracee_resume(&t->tracee, advance_resume_request(&t->advance), signal);
    turn_give_up(t);
    while (t->process->memory_group->ready != NULL && tracee_state(&t->tracee) == 'R' &&
           now_ns() < deadline)
        usleep(MOMENT_US);
}

void page_waits_begin(struct thread *t, const struct instruction *instruction)
{
    const enum page_task task = t->process->direct.mailbox->page_task;
    t->visit.page_wait = (struct range){t->tracee.regs.rip, instruction_end(instruction)};
    t->visit.steps_once = task == PAGE_TASK_STEP || instruction->repeat == REPEAT_NONE;
    t->signals.hold_until_ns = now_ns() + SIGNAL_PATIENCE_NS;
    if (task == PAGE_TASK_FINISH_UNSEEN)
        name_gap(t, "and so the tool's later calls at that instruction were left out");
    advance_head_for(&t->advance, &t->tracee, t->visit.steps_once ? 0 : t->visit.page_wait.end);
    resume(t, 0);
}

static void end_wait(struct thread *t)
{
    advance_cancel(&t->advance, &t->tracee);
    t->visit.page_wait = (struct range){0};
}

static bool is_overdue(const struct thread *t)
{
    return t->signals.held_mask != 0 && now_ns() >= t->signals.hold_until_ns;
}

static void take_own_trap(struct thread *t)
{
    signal_state_repair(t, SIGTRAP);
    if (!t->visit.steps_once && t->tracee.regs.rip == t->visit.page_wait.start) {
        resume(t, 0);
        return;
    }
    end_wait(t);
    direct_go_on(t);
}

static void take_signal(struct thread *t, const siginfo_t *info)
{
    const int signal = info->si_signo;
    if (advance_owns_signal(&t->advance, info)) {
        take_own_trap(t);
    } else if ((FAULT_SIGNALS & SIGNAL_BIT(signal)) && info->si_code > 0) {
        name_gap(t, "and then faulted there, though the instruction had been counted");
        end_wait(t);
        signals_on_stop(t, info);
    } else {
        if (t->signals.held_mask == 0)
            t->signals.hold_until_ns = now_ns() + SIGNAL_PATIENCE_NS;
        info = delivery_note_sender(t, info);
        const bool is_harmless = signal_state_note_arrival(t, info->si_signo);
        if (!is_harmless)
            signal_state_hold(t, t->signals.held_mask | SIGNAL_BIT(info->si_signo));
        resume(t, is_harmless ? info->si_signo : signal_state_put_back(t, info));
    }
}

void page_waits_on_stop(struct thread *t, int status)
{
    siginfo_t info;
    if (stop_event(status) == 0) {
        if (ptrace(PTRACE_GETSIGINFO, t->tracee.pid, NULL, &info) == 0)
            take_signal(t, &info);
    } else if (WSTOPSIG(status) != SIGTRAP) {
        turn_give_up(t);
        t->is_listening = true;
        tracee_resume(&t->tracee, PTRACE_LISTEN, 0);
    } else if (is_overdue(t) && !tracee_has_trap_pending(&t->tracee)) {
        name_gap(t, "until a signal came, though the instruction had been counted");
        end_wait(t);
        direct_go_on(t);
    } else {
        t->owes_stop = false;
        resume(t, 0);
    }
}

uint64_t page_waits_poll(struct process *p)
{
    uint64_t deadline = UINT64_MAX;
    EACH_NODE (t, p->direct.withholds_pages ? p->threads : NULL) {
        if (t->visit.page_wait.start == 0 || t->signals.held_mask == 0 || t->is_ready ||
            t->interrupt_sent || t->is_listening)
            continue;
        if (is_overdue(t))
            thread_interrupt(t);
        else
            deadline = MIN(deadline, t->signals.hold_until_ns);
    }
    return deadline;
}
