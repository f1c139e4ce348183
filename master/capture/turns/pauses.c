/* Some calls must wait until other processes have ended their intervals: those that change a file
 * that the others have mapped or that write their memory, and a SIGKILL, which leaves no time for a
 * boundary. */

#include "master/capture/turns/turns.h"
#include "master/os/host.h"
#include "tools/base/invariant.h"
#include "tools/base/log.h"

#include <sys/syscall.h>
#include <utlist.h>

#define DEATH_PATIENCE_NS SECOND_NS /* a victim may be waiting for a disk */

static bool sends_sigkill(const struct call *call)
{
    const bool sends = call->number == SYS_kill || call->number == SYS_tgkill ||
                       call->number == SYS_pidfd_send_signal;
    return sends && (int)call->args[call->number == SYS_tgkill ? 2 : 1] == SIGKILL;
}

/* If the call sends SIGKILL or writes another's memory, sets `*victim` as kill would take it. */
static bool find_victim(const struct thread *t, pid_t *victim)
{
    const struct call *call = &t->call;
    pid_t overwritten =
        call->number == SYS_process_vm_writev ? (pid_t)call->args[0] : t->plan.overwritten;
    if (overwritten > 0) {
        const struct thread *owner = tree_find_thread(t->process->tree, overwritten);
        *victim = owner != NULL ? owner->process->pid : overwritten;
        return true;
    }
    if (!sends_sigkill(call))
        return false;
    *victim = (pid_t)call->args[0];
    if (call->number == SYS_pidfd_send_signal)
        *victim =
            (pid_t)descriptor_info(&t->tracee, *victim, "\nPid:", 10, (uint64_t)t->process->pid);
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
    return t->plan.kind == PLAN_DRAIN && views_have_seen(&p->mappings.views, t->plan.file);
}

static bool maps_or_is_mapping(const struct process *p, const struct mapped_file *file)
{
    EACH_NODE (t, views_have_seen(&p->mappings.views, file) ? p->threads : NULL) {
        if (t->call_state != CALL_NONE && t->rule.handling == HANDLE_MAPPING &&
            t->plan.file == file)
            return true;
    }
    return views_map(&p->mappings.views, file);
}

/* A watched process joins only an analysed one, and only when they come to map the same file. */
static bool must_join(const struct thread *t, const struct process *p)
{
    const int analysed = (t->process->mode == MODE_ANALYSED) + (p->mode == MODE_ANALYSED);
    return t->plan.takes_turns && p->memory_group != t->process->memory_group &&
           analysed >= (t->rule.handling == HANDLE_MAPPING ? 1 : 2) &&
           maps_or_is_mapping(p, t->plan.file);
}

/* What any other process writes with a call is in no journal, so it takes a new snapshot. */
static bool must_sit_out(const struct thread *t, const struct process *p)
{
    return t->plan.takes_turns && t->process->mode != MODE_ANALYSED &&
           t->rule.handling != HANDLE_MAPPING && p->mode == MODE_ANALYSED &&
           maps_or_is_mapping(p, t->plan.file);
}

/* As such a process dies, the kernel writes to its robust locks, and it has no turn for that. */
static bool is_watched_victim(const struct thread *t, const struct process *p)
{
    return p->mode == MODE_WATCHED && is_victim(p, t->victim) && memory_group_is_analysed(p);
}

static bool is_affected_by_kill(const struct thread *t, const struct process *p)
{
    EACH_NODE (mate, p->memory_group->process_count > 1 ? p->tree->processes : NULL) {
        if (mate->memory_group == p->memory_group && is_watched_victim(t, mate))
            return true;
    }
    return p != t->process && is_victim(p, t->victim);
}

static void await_watched_victims(const struct thread *t)
{
    const uint64_t deadline = now_ns() + DEATH_PATIENCE_NS;
    EACH_NODE (p, t->process->tree->processes) {
        EACH_NODE (victim, is_watched_victim(t, p) ? p->threads : NULL) {
            for (char state; (state = tracee_state(&victim->tracee)) != 'Z' && state != '\0' &&
                             now_ns() < deadline;)
                usleep(100);
        }
    }
}

static bool is_affected(const struct thread *t, const struct process *p)
{
    if (t->pauses_for_kill)
        return is_affected_by_kill(t, p);
    if (must_drain(t, p) || must_join(t, p) || must_sit_out(t, p))
        return true;
    EACH_NODE (mate, p->memory_group->process_count > 1 ? p->tree->processes : NULL) {
        if (mate->memory_group == p->memory_group && must_join(t, mate))
            return true;
    }
    return false;
}

bool pauses_begin(struct thread *t)
{
    struct tree *tree = t->process->tree;
    t->pauses_for_kill = find_victim(t, &t->victim);
    if (!t->pauses_for_kill && t->plan.kind != PLAN_DRAIN && !t->plan.takes_turns)
        return false;
    bool affects_any = false;
    EACH_NODE (p, tree->processes)
        affects_any = affects_any || is_affected(t, p);
    if (!affects_any || !INVARIANT(!t->requests_pause))
        return affects_any;
    LOG(LOG_THREADS, "%d: call %ld waits for processes to pause", t->tracee.pid, t->call.number);
    LL_APPEND2(tree->pause_requesters, t, next_requester);
    t->requests_pause = true;
    if (t->plan.file != NULL)
        t->plan.file->holders++;
    return true;
}

void pauses_end(struct thread *t)
{
    struct tree *tree = t->process->tree;
    if (!t->requests_pause)
        return;
    LL_DELETE2(tree->pause_requesters, t, next_requester);
    t->requests_pause = false;
    if (t->pauses_for_kill && t->call_state == CALL_NONE && t->call.result == 0 &&
        sends_sigkill(&t->call))
        await_watched_victims(t);
    if (t->plan.file == NULL)
        return;
    shadows_doubt(&tree->files.shadows, t->plan.file->object);
    files_drop_holder(&tree->files, t->plan.file);
}

static bool has_slices_left(const struct process *p)
{
    struct barrier *barrier = pipeline_barrier_of(p->tree->pipeline, p->timeline);
    if (barrier != NULL)
        barrier->must_forget = barrier->kept_from < barrier->kept_to;
    return (p->timeline != NULL && p->timeline->live > (p->direct.interval != NULL)) ||
           (barrier != NULL && barrier->must_forget);
}

/* Victims stay paused until they are dead, and a file's mappers until a watched process's call is
 * done. Other calls may wait for a paused process's lock, lease or pipe, so end the pause. */
static bool lasts_through_call(const struct thread *t)
{
    return t->pauses_for_kill || t->process->mode != MODE_ANALYSED;
}

void pauses_end_if_asleep(struct thread *t)
{
    const bool is_plain_write =
        t->rule.file.named_by == BY_DESCRIPTOR && t->rule.waiting == WAITS_BRIEFLY;
    if (!t->pauses_for_kill && !is_plain_write && tracee_state(&t->tracee) == 'S')
        pauses_end(t);
}

/* What a direct process writes is in no journal, so the other has to go direct too. */
static void join(struct process *caller, struct process *p)
{
    if (caller->mode == MODE_DIRECT || p->mode == MODE_DIRECT)
        process_go_direct(p->mode == MODE_DIRECT ? caller : p, SHARING_CAUSE, TERM_IMAGE);
    else
        memory_group_absorb(p->tree, caller->memory_group, p->memory_group);
}

bool pauses_try_to_finish(struct thread *t)
{
    struct tree *tree = t->process->tree;
    EACH_NODE (p, tree->processes) {
        if (is_affected(t, p) &&
            (p->interval != NULL || (t->pauses_for_kill && p->direct.tenant != NULL) ||
             (must_drain(t, p) && has_slices_left(p))))
            return false;
    }
    if (t->plan.kind == PLAN_DRAIN)
        children_await_dying();
    EACH_NODE (p, tree->processes) {
        if (must_join(t, p))
            join(t->process, p);
    }
    if (!lasts_through_call(t))
        pauses_end(t);
    return true;
}

bool pauses_want_drain(const struct tree *tree)
{
    const struct thread *t;
    LL_SEARCH_SCALAR2(tree->pause_requesters, t, plan.kind, PLAN_DRAIN, next_requester);
    return t != NULL;
}

bool pauses_hold(const struct process *p)
{
    const struct thread *t;
    LL_FOREACH2 (p->tree->pause_requesters, t, next_requester) {
        if ((p->mode != MODE_DIRECT || t->pauses_for_kill) && is_affected(t, p))
            return true;
    }
    return (p->tree->is_leaving && !p->direct.awaits_return) ||
           (p->mode == MODE_ANALYSED && p->direct.cause != NULL);
}
