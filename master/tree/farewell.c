#include "master/tree/farewell.h"

#include "master/attach/survey.h"
#include "master/follow/boundaries.h"
#include "master/host.h"
#include "master/tree/release.h"
#include "master/tree/vforks.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <utlist.h>

#define QUIET_NS (200 * MILLISECOND_NS)

static bool descends_from(const struct process *p, const struct process *ancestor)
{
    /* Processes are listed as they were born. */
    pid_t parent = p->parent;
    while (p != p->tree->processes) {
        p = p->prev;
        if (p->pid == parent && p == ancestor)
            return true;
        parent = p->pid == parent ? p->parent : parent;
    }
    return false;
}

static bool needs_no_guard(const struct process *p)
{
    return p->strand == NULL || (p->strand->live == (p->interval != NULL) &&
                                 (p->mode == MODE_RELEASED || p->has_ended ||
                                  scheduler_is_past_windows(p->tree->scheduler, p->strand)));
}

/* Once it is let go, its kills and its writes to mapped files come with no warning. Ancestors
 * seldom suffer those, and a shell that waits for it would keep it traced to the end. */
static bool may_run_natively(const struct process *p)
{
    const struct process *other;
    DL_FOREACH (p->tree->processes, other) {
        if (!needs_no_guard(other) && (other->crew == p->crew || !descends_from(p, other)))
            return false;
    }
    const struct windows *windows = p->tree->scheduler->windows;
    return !windows->is_from_file || windows->process < utarray_len(&p->tree->ledger->processes);
}

static bool is_to_exit(const struct process *p)
{
    const struct windows *windows = p->tree->scheduler->windows;
    return (p->strand->is_to_exit && !p->tree->is_attached) ||
           (p->tree->options->windows.exits && windows_apply_to(windows, p->strand->process));
}

static bool waits_in_call(const struct process *p)
{
    return boundary_is_placed(p) && (p->replayed == NULL || p->replayed->parked == PARKED_NOT);
}

/* gdb sees only what has ended, and a process that mostly sleeps takes long to fill a slice. */
static void end_interval_if_old(struct process *p)
{
    if (p->interval != NULL && waits_in_call(p) &&
        recent_ns() > ledger_slice(p->tree->ledger, p->interval->entry)->master_start_ns + QUIET_NS)
        boundary_close(p, REASON_PAUSE);
}

/* Only an interval that has ended is counted, and the process may wait for good. */
static void end_interval_if_asleep(struct process *p)
{
    const struct interval *interval = p->interval;
    if (interval == NULL)
        return;
    if (p->quiet.entry != interval->entry || p->quiet.journal_bytes != interval->journal.bytes ||
        !waits_in_call(p))
        p->quiet = (__typeof__(p->quiet)){interval->entry, interval->journal.bytes, recent_ns()};
    else if (recent_ns() - p->quiet.since_ns > QUIET_NS)
        boundary_close(p, REASON_PAUSE);
}

void farewell_poll(struct process *p)
{
    if (p->is_killed || p->is_dying)
        return;
    const struct gate *gate = scheduler_gate_of(p->tree->scheduler, p->strand);
    bool is_past = scheduler_is_past_windows(p->tree->scheduler, p->strand);
    if (is_to_exit(p) && is_past) {
        p->is_killed = true;
        kill(p->pid, SIGKILL);
    } else if (is_to_exit(p)) {
        end_interval_if_asleep(p);
    } else if (gate != NULL && gate->is_waiting) {
        end_interval_if_old(p);
    } else if (is_past && may_run_natively(p)) {
        release_process(p, NULL);
    }
}

/* The new thread has the traps and no tripwire yet, so it must not find the vDSO restored. */
static bool is_starting_thread(const struct process *p)
{
    const struct thread *t;
    DL_FOREACH (p->threads, t) {
        if (!t->is_ready && t->parked == PARKED_NOT && t->call_state == CALL_ENTERED &&
            t->rule.handling == HANDLE_CLONE && (t->call.args[CLONE_FLAGS] & CLONE_THREAD))
            return true;
    }
    return false;
}

/* Slices map steady files themselves, and must not see the process change one afterwards. */
bool farewell_may_leave(const struct process *p)
{
    const struct tree *tree = p->tree;
    return p->interval == NULL && !p->is_dying && p->threads != NULL && !is_starting_thread(p) &&
           !vforks_has_followed_child(p) &&
           !(scheduler_is_busy(tree->scheduler) &&
             (tree->pausers != NULL ||
              survey_can_write_mapped(p->threads->tracee.pid, &tree->files)));
}

void farewell_conclude(struct process *p)
{
    bool is_past = scheduler_is_past_windows(p->tree->scheduler, p->strand);
    if (p->pending_problem != NULL && !is_past)
        ledger_add_problem(p->tree->ledger, "%s", p->pending_problem);
    free(p->pending_problem);
    if (!is_past || !is_to_exit(p))
        return;
    p->tree->has_exited |= !p->strand->is_to_exit;
    ledger_process(p->tree->ledger, p->strand->process)->status = W_EXITCODE(0, 0);
}
