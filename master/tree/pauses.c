#include "master/tree/pauses.h"

#include "master/children.h"
#include "master/host.h"
#include "master/tree/tree.h"
#include "master/tree/turns.h"

#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

/* As kill takes it. Returns false if the call neither sends SIGKILL nor writes another's memory. */
static bool find_victim(const struct thread *t, pid_t *victim)
{
    const struct call *call = &t->call;
    pid_t overwritten =
        call->number == SYS_process_vm_writev ? (pid_t)call->args[0] : t->demand.overwritten;
    if (overwritten > 0) {
        const struct thread *owner = tree_find_thread(t->process->tree, overwritten);
        *victim = owner != NULL ? owner->process->pid : overwritten;
        return true;
    }
    bool sends = call->number == SYS_kill || call->number == SYS_tgkill ||
                 call->number == SYS_pidfd_send_signal;
    if (!sends || (int)call->args[call->number == SYS_tgkill ? 2 : 1] != SIGKILL)
        return false;
    *victim = (pid_t)call->args[0];
    if (call->number == SYS_pidfd_send_signal) {
        char text[512];
        read_text(text, sizeof text, "/proc/%d/fdinfo/%d", t->tracee.pid, (int)call->args[0]);
        *victim = (pid_t)number_after(text, "\nPid:", 10, (uint64_t)t->process->pid);
    }
    if (*victim == 0)
        *victim = -getpgid(t->process->pid);
    return true;
}

static bool is_victim(const struct process *p, pid_t victim)
{
    return victim == p->pid || victim == -1 || (victim < 0 && getpgid(p->pid) == -victim);
}

static bool must_drain(const struct thread *t, const struct process *p)
{
    return t->demand.plan == PLAN_DRAIN && views_have_seen(&p->mappings.views, t->demand.file);
}

static bool maps_or_is_mapping(const struct process *p, const struct mapped_file *file)
{
    const struct thread *t;
    DL_FOREACH (views_have_seen(&p->mappings.views, file) ? p->threads : NULL, t) {
        if (t->call_state != CALL_NONE && t->rule.handling == HANDLE_MAPPING &&
            t->demand.file == file)
            return true;
    }
    return views_map(&p->mappings.views, file);
}

static bool must_join(const struct thread *t, const struct process *p)
{
    return t->demand.takes_turns && p->crew != t->process->crew && p->mode == MODE_ANALYSED &&
           maps_or_is_mapping(p, t->demand.file);
}

static bool is_affected(const struct thread *t, const struct process *p)
{
    if (t->pauses_for_kill)
        return p != t->process && is_victim(p, t->victim);
    if (must_drain(t, p) || must_join(t, p))
        return true;
    const struct process *mate;
    DL_FOREACH (p->crew->process_count > 1 ? p->tree->processes : NULL, mate) {
        if (mate->crew == p->crew && must_join(t, mate))
            return true;
    }
    return false;
}

bool pauses_begin(struct thread *t)
{
    struct tree *tree = t->process->tree;
    t->pauses_for_kill = t->process->mode == MODE_ANALYSED && find_victim(t, &t->victim);
    if (!t->pauses_for_kill && t->demand.plan != PLAN_DRAIN && !t->demand.takes_turns)
        return false;
    const struct process *p;
    DL_FOREACH (tree->processes, p) {
        if (is_affected(t, p))
            break;
    }
    if (p == NULL)
        return false;
    LL_APPEND2(tree->pausers, t, next_pauser);
    t->is_pauser = true;
    if (t->demand.file != NULL)
        t->demand.file->holders++;
    return true;
}

void pauses_end(struct thread *t)
{
    struct tree *tree = t->process->tree;
    if (!t->is_pauser)
        return;
    LL_DELETE2(tree->pausers, t, next_pauser);
    t->is_pauser = false;
    if (t->demand.file != NULL)
        files_let_go(&tree->files, t->demand.file);
}

static bool has_slices_left(const struct process *p)
{
    struct gate *gate = scheduler_gate_of(p->tree->scheduler, p->strand);
    if (gate != NULL)
        gate->must_forget = gate->kept_from < gate->kept_to;
    return (p->strand != NULL && p->strand->live > 0) || (gate != NULL && gate->must_forget);
}

/* Victims stay paused until they are dead, and viewers until a write that no journal tells of is
 * done. A lock, a lease or a pipe may make the call itself wait for one who has paused. */
static bool lasts_through_call(const struct thread *t)
{
    return t->pauses_for_kill ||
           (t->process->mode == MODE_WATCHED && t->rule.file.named_by == BY_DESCRIPTOR &&
            t->rule.waiting == WAITS_BRIEFLY);
}

bool pauses_try_to_finish(struct thread *t)
{
    struct tree *tree = t->process->tree;
    struct process *p;
    DL_FOREACH (tree->processes, p) {
        if (is_affected(t, p) && (p->interval != NULL || (must_drain(t, p) && has_slices_left(p))))
            return false;
    }
    if (t->demand.plan == PLAN_DRAIN)
        children_await_dying();
    DL_FOREACH (t->process->mode == MODE_ANALYSED ? tree->processes : NULL, p) {
        if (must_join(t, p))
            crew_absorb(tree, t->process->crew, p->crew);
    }
    if (!lasts_through_call(t))
        pauses_end(t);
    return true;
}

bool pauses_hold(const struct process *p)
{
    const struct thread *t;
    LL_FOREACH2(p->tree->pausers, t, next_pauser)
    {
        if (is_affected(t, p))
            return true;
    }
    return p->tree->is_leaving;
}
