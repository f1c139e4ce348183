#include "master/tree/births.h"

#include "master/children.h"
#include "master/follow/boundaries.h"
#include "master/follow/settings.h"
#include "master/follow/thread.h"
#include "master/record/syscall_outputs.h"
#include "master/tree/escapes/escapes.h"
#include "master/tree/images.h"
#include "master/tree/release.h"
#include "master/tree/tree.h"
#include "master/tree/turns.h"
#include "master/tree/vforks.h"

#include <linux/futex.h>
#include <linux/sched.h>
#include <unistd.h>
#include <utlist.h>

static bool shares_memory_with_child(const struct process *p)
{
    const struct view *view;
    LL_FOREACH (p->mappings.views.list, view) {
        if (view->shared && view_is_open_to_others(view))
            return true;
    }
    return false;
}

static struct process *make_child_process(struct process *parent, pid_t pid, uint64_t flags)
{
    struct process *p = tree_add_process(parent->tree, pid, parent->pid);
    p->is_shell = parent->is_shell;
    p->mode = parent->tree->options->no_follow && !p->is_shell ? MODE_RELEASED : parent->mode;
    p->has_traps = parent->has_traps;
    if (parent->interval != NULL)
        parent->interval->is_forked_within = true;
    /* After vfork the vDSO is the parent's too, and must stay as it is. */
    if (!(flags & CLONE_VM))
        p->vdso = parent->vdso;
    else
        vforks_share(p, parent);
    p->serves_files = parent->serves_files;
    p->scratch.mapped_bytes = process_scratch(parent)->mapped_bytes;
    p->scratch.is_parents = (flags & CLONE_VM) != 0;
    p->legacy =
        parent->strand != NULL && p->mode != MODE_RELEASED
            ? scheduler_bequeath(p->tree->scheduler, parent->strand, p->mode == MODE_ANALYSED)
            : parent->legacy;
    if (p->mode != MODE_ANALYSED && shares_memory_with_child(parent))
        parent->mappings.views.outside_child = pid;
    if (p->mode != MODE_ANALYSED)
        return p;
    if (p->legacy != 0 && parent->interval != NULL)
        parent->boundary_due = REASON_FORK;
    p->segv_action = parent->segv_action;
    p->trap_action = parent->trap_action;
    if (flags & CLONE_CLEAR_SIGHAND)
        p->segv_action = p->trap_action = (struct kernel_sigaction){0};
    p->mappings.program_break = parent->mappings.program_break;
    views_inherit(&p->mappings.views, &parent->mappings.views);
    p->repeatable = repeatable_inherit(&parent->repeatable);
    if ((flags & CLONE_VM) || shares_memory_with_child(parent))
        crew_enter(p, parent->crew);
    return p;
}

/* The parent's other threads may be what the child waits for. */
static void begin_vfork(struct thread *parent, struct thread *child, uint64_t flags)
{
    parent->vfork_child = child->tracee.pid;
    if (parent->process->mode != MODE_ANALYSED)
        return;
    if (child->process->mode == MODE_ANALYSED || !(flags & CLONE_VM))
        turn_lend(parent, child);
    else
        parent->writes_unseen = true;
}

static void adopt_child(struct thread *parent, pid_t tid)
{
    struct call call = call_from_entry(&parent->tracee);
    uint64_t flags = call.args[CLONE_FLAGS];
    int status;
    if (children_wait(tid, &status, 0) != tid || !WIFSTOPPED(status))
        return;
    const bool escapes = escapes_by_clone(parent);
    if (escapes)
        release_process(parent->process, parent->rule.release_cause);
    struct process *p =
        flags & CLONE_THREAD ? parent->process : make_child_process(parent->process, tid, flags);
    if (p != parent->process)
        parent->process->last_forker = parent->tracee.pid;
    struct thread *t = tree_add_thread(p, tid);
    t->tracee.syscall_site = parent->tracee.syscall_site;
    t->tid_address = flags & CLONE_CHILD_CLEARTID ? call.args[CLONE_CHILD_TID] : 0;
    t->signals.program_mask = parent->signals.program_mask;
    t->affinity = affinity_inherit(&parent->affinity);
    settings_inherit(t, parent);
    if (tracee_fetch_registers(&t->tracee) != 0)
        return;
    if (!(flags & CLONE_VM))
        t->rseq = parent->rseq;
    else if ((flags & CLONE_THREAD) && (flags & CLONE_SETTLS))
        t->rseq = rseq_guess(&parent->rseq, &parent->tracee, &t->tracee);
    if (parent->signals.held_mask != 0)
        tracee_set_signal_mask(&t->tracee, t->signals.program_mask);
    int err = p != parent->process ? images_open_memory(t) : 0;
    if (escapes)
        escapes_finish_clone(parent, t, status);
    else if (p->mode == MODE_RELEASED)
        release_on_stop(t, status);
    else if (p->mode == MODE_WATCHED)
        tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
    else if (err)
        release_after_failure(t, 0, "read its memory", err);
    else
        turn_request(t, 0);
    if (p != parent->process && p->mode == MODE_ANALYSED)
        images_begin_analysis(t);
    if (flags & CLONE_VFORK)
        begin_vfork(parent, t, flags);
}

/* The kernel has ended the other threads, and given this one the process's id. */
static void outlive_others(struct thread *t)
{
    struct thread *other, *following;
    DL_FOREACH_SAFE (t->process->threads, other, following) {
        if (other == t)
            continue;
        boundary_note_thread_end(other);
        tree_remove_thread(other);
    }
    t->image_replaced = true;
    t->rseq = (struct rseq_area){0};
}

void births_on_event(struct thread *t, int event)
{
    unsigned long tid;
    if (event == PTRACE_EVENT_EXEC)
        outlive_others(t);
    else if (ptrace(PTRACE_GETEVENTMSG, t->tracee.pid, NULL, &tid) == 0)
        adopt_child(t, (pid_t)tid);
}

/* The kernel would mark each as abandoned. */
static bool holds_robust_locks(const struct tracee *t)
{
    guest_addr address = tracee_find_robust_list(t);
    struct robust_list_head head;
    return address != 0 && tracee_read(t, address, &head, sizeof head) == 0 &&
           ((guest_addr)head.list.next != address || head.list_op_pending != NULL);
}

/* Of a thread that leads others, no wait tells. */
static void await_end(struct tracee *t)
{
    int status;
    if (t->pid != t->group) {
        while (children_wait(t->pid, &status, 0) == t->pid && WIFSTOPPED(status))
            tracee_resume(t, PTRACE_CONT, 0);
        return;
    }
    for (char state; (state = tracee_state(t)) != 'Z' && state != '\0';)
        usleep(100);
}

void births_end_thread(struct thread *t)
{
    struct process *p = t->process;
    if (holds_robust_locks(&t->tracee) || t->tid_address == UNKNOWN_TID_ADDRESS)
        boundary_at_call(t, REASON_SYSCALL, true);
    if (!thread_is_followed(t))
        return;
    boundary_let_rest(t);
    tracee_resume(&t->tracee, PTRACE_CONT, 0);
    await_end(&t->tracee);
    if (p->interval != NULL)
        record_memory(&p->interval->journal, RECORD_FORCE, &t->tracee, t->tid_address,
                      sizeof(pid_t));
    boundary_note_thread_end(t);
    tree_remove_thread(t);
}
