#include "master/capture/lifecycle/lifecycle.h"

#include "master/capture/fallbacks/fallbacks.h"

#include "master/capture/residence/residence.h"
#include "master/capture/stub/stub.h"
#include "master/capture/syscalls/syscall_table.h"
#include "master/capture/transparency/settings.h"
#include "master/capture/turns/journalling.h"
#include "master/capture/turns/turns.h"
#include "master/os/proc.h"
#include "tools/base/log.h"

#include <inttypes.h>
#include <linux/sched.h>
#include <utlist.h>

struct process *lifecycle_add_process(struct tree *tree, pid_t pid, pid_t parent)
{
    struct process *p = shared_records_alloc(sizeof *p);
    *p = (struct process){.tree = tree,
                          .pid = pid,
                          .parent = parent,
                          .memory_fd = -1,
                          .next_timeout_ns = UINT64_MAX,
                          .leave_by_ns = UINT64_MAX};
    p->mappings.views.files = &tree->files;
    p->patches = shared_records_alloc_patches();
    p->ended_threads = g_array_new(FALSE, FALSE, sizeof(struct thread_record));
    memory_group_enter(p, NULL);
    DL_APPEND(tree->processes, p);
    return p;
}

struct thread *lifecycle_add_thread(struct process *p, pid_t tid)
{
    struct thread *t = shared_records_alloc(sizeof *t);
    t->process = p;
    t->tracee = (struct tracee){
        .pid = tid, .tgid = p->pid, .memory_fd = p->memory_fd, .is_foreign = p->tree->is_attached};
    if (p->tree->is_attached)
        dead_man_switch_arm(&t->dead_man_switch, tid);
    t->number = p->threads_made++;
    LOG(LOG_THREADS, "%d: starts as thread %" PRIu64 " of process %d", tid, t->number, p->pid);
    if (p->tree->threads == NULL)
        p->tree->threads = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(p->tree->threads, GINT_TO_POINTER(tid), t);
    p->tree->thread_count++;
    DL_APPEND(p->threads, t);
    p->thread_count++;
    return t;
}

void lifecycle_remove_thread(struct thread *t)
{
    struct process *p = t->process;
    LOG(LOG_THREADS, "%d: %s", t->tracee.pid, t->is_detached ? "is detached" : "has ended");
    residence_note_thread_end(t);
    pauses_end(t);
    turn_withdraw(t);
    scratch_free(&t->buffer, process_scratch(p));
    scratch_free(&t->restart.scratch, process_scratch(p));
    g_clear_pointer(&t->buffer.pieces, g_array_unref);
    g_hash_table_remove(p->tree->threads, GINT_TO_POINTER(t->tracee.pid));
    p->tree->thread_count--;
    DL_DELETE(p->threads, t);
    p->thread_count--;
    dead_man_switch_disarm(&t->dead_man_switch);
    shared_records_free(t);
}

int lifecycle_open_memory(struct thread *t)
{
    int err = tracee_open_memory(&t->tracee);
    t->process->memory_fd = t->tracee.memory_fd;
    return err;
}

int lifecycle_replace_image(struct thread *t)
{
    struct process *p = t->process;
    vforks_stop_sharing(p);
    t->settings.traps_cpuid = p->settings.is_undumpable = false; /* execve resets both */
    p->vdso = (struct vdso){0};
    patches_reset(p->patches);
    stub_forget(p);
    fallbacks_forget(p);
    shared_memory_forget(&p->shared_memory);
    t->has_dispatch = false;
    p->scratch.mapped_bytes = p->scratch.lane_bytes = p->scratch.lane = 0;
    p->scratch.is_parents = false;

    return lifecycle_open_memory(t);
}

/* MPI's launchers tell a process its rank in its environment. */
static bool find_rank(pid_t pid, uint32_t *rank)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
    g_auto(GStrv) environment = proc_read_words(pid, "environ");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = g_environ_getenv(environment, names[i]);
        guint64 number;
        if (value != NULL && g_ascii_string_to_unsigned(value, 10, 0, INT32_MAX, &number, NULL)) {
            *rank = (uint32_t)number;
            return true;
        }
    }
    return false;
}

void lifecycle_begin_analysis(struct thread *t)
{
    struct process *p = t->process;
    if (p->timeline == NULL) {
        p->timeline = source_start_process(p->tree->pipeline, p->pid, p->parent, p->inheritance);
        usage_meter_init(&p->meter, p->pid);
    }
    struct process_entry *entry = stats_process(p->tree->stats, p->timeline->process);
    g_free(entry->executable);
    g_strfreev(entry->command);
    entry->executable = proc_executable(t->tracee.pid);
    entry->has_rank = find_rank(p->pid, &entry->rank);
    entry->command = proc_read_words(p->pid, "cmdline");
}

static bool shares_memory_with_child(const struct process *p)
{
    EACH_NODE (view, p->mappings.views.list) {
        if (view->shared && view_is_open_to_others(view))
            return true;
    }
    return false;
}

static struct process *make_child_process(struct process *parent, pid_t pid, uint64_t flags)
{
    struct process *p = lifecycle_add_process(parent->tree, pid, parent->pid);
    p->is_shell = parent->is_shell;
    p->mode = parent->tree->options->no_follow && !p->is_shell ? MODE_RELEASED : parent->mode;
    p->has_traps = parent->has_traps;
    if (parent->interval != NULL)
        parent->interval->data->is_forked_within = true;
    /* After vfork the vDSO is the parent's too, and must stay as it is. */
    if (!(flags & CLONE_VM))
        p->vdso = parent->vdso;
    else
        vforks_share(p, parent);
    p->serves_files = parent->serves_files;
    p->scratch.mapped_bytes = process_scratch(parent)->mapped_bytes;
    p->scratch.lane = process_scratch(parent)->lane;
    p->scratch.lane_bytes = process_scratch(parent)->lane_bytes;
    p->limits = parent->limits;
    p->scratch.is_parents = (flags & CLONE_VM) != 0;
    p->inheritance = parent->timeline != NULL && p->mode != MODE_RELEASED
                         ? source_fork(p->tree->pipeline, parent->timeline, process_has_tool(p))
                         : parent->inheritance;
    fallback_inherit(p, parent);
    if (p->mode == MODE_RELEASED) {

        if (parent->mode == MODE_ANALYSED)
            parent->mappings.views.outside_child = pid;
        return p;
    }
    views_inherit(&p->mappings.views, &parent->mappings.views);
    if ((flags & CLONE_VM) || (p->mode != MODE_DIRECT && shares_memory_with_child(parent)))
        memory_group_enter(p, parent->memory_group);
    if (p->mode == MODE_WATCHED)
        return p;
    if (p->inheritance != 0 && parent->interval != NULL)
        parent->boundary_due = REASON_FORK;
    if (!(flags & CLONE_CLEAR_SIGHAND))
        memcpy(p->trap_actions, parent->trap_actions, sizeof p->trap_actions);
    p->mappings.program_break = parent->mappings.program_break;
    p->repeatable = repeatable_inherit(&parent->repeatable);
    return p;
}

/* The parent gives up its turn, since the child may wait for another of the parent's threads. */
static void begin_vfork(struct thread *parent, struct thread *child, uint64_t flags)
{
    parent->vfork_child = child->tracee.pid;
    if (parent->process->mode == MODE_RELEASED)
        return;
    if (child->process->mode != MODE_RELEASED || !(flags & CLONE_VM))
        turn_lend(parent, child);
    else
        parent->writes_unseen = true;
}

/* Why slices cannot follow the child that the thread has started; or NULL. */
static const char *find_clones_obstacle(const struct thread *t)
{
    return t->call_state == CALL_ENTERED && t->rule.handling == HANDLE_CLONE ? t->rule.release_cause
                                                                             : NULL;
}

/* A CLONE_UNTRACED child may mean to trace its parent. */
static bool is_unsupported_clone(const struct thread *t)
{
    const struct process *p = t->process;
    return find_clones_obstacle(t) != NULL && p->mode != MODE_RELEASED &&
           ((t->call.args[CLONE_FLAGS] & CLONE_UNTRACED) ||
            (process_has_tool(p) && !process_may_go_direct(p)));
}

/* The parent's process has been released for that clone. Detaches both threads. */
static void detach_clone(struct thread *parent, struct thread *child, int child_status)
{
    const uint64_t flags = parent->call.args[CLONE_FLAGS];
    struct call copy = parent->call;
    call_restore_arguments(&child->tracee, &copy);
    if (flags & CLONE_VM) /* before the child can run the patched code */
        vdso_restore(&parent->process->vdso, &parent->tracee);
    tracee_resume(&parent->tracee, PTRACE_SYSCALL, 0);
    /* Such a child traces its parent's threads at once, as LeakSanitizer's does. */
    if ((flags & CLONE_UNTRACED) && !(flags & (CLONE_THREAD | CLONE_VFORK)))
        release_at_once(parent->process);
    release_on_stop(child, child_status);
}

static void adopt_child(struct thread *parent, pid_t tid)
{
    struct call call = call_from_entry(&parent->tracee);
    uint64_t flags = call.args[CLONE_FLAGS];
    int status;
    if (children_wait(tid, &status, 0) != tid || !WIFSTOPPED(status))
        return;
    const bool is_unsupported = is_unsupported_clone(parent);
    if (is_unsupported)
        release_process(parent->process, parent->rule.release_cause);
    struct process *p =
        flags & CLONE_THREAD ? parent->process : make_child_process(parent->process, tid, flags);
    if (p != parent->process)
        parent->process->last_forker = parent->tracee.pid;
    struct thread *t = lifecycle_add_thread(p, tid);
    if (find_clones_obstacle(parent) != NULL && process_has_tool(p))
        process_go_direct(p, find_clones_obstacle(parent),
                          proc_find_other_namespace(tid) != NULL ? TERM_LIFE : TERM_IMAGE);
    t->tracee.syscall_site = parent->tracee.syscall_site;
    t->tracee.has_filter = parent->tracee.has_filter;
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
    int err = p != parent->process ? lifecycle_open_memory(t) : 0;
    if (!(flags & CLONE_VM))
        patches_inherit(p->patches, process_patches(parent->process), &t->tracee);
    if (is_unsupported)
        detach_clone(parent, t, status);
    else if (p->mode == MODE_RELEASED)
        release_on_stop(t, status);
    else if (err && process_has_tool(p))
        release_after_failure(t, 0, "read its memory", err);
    else
        turn_request(t, 0);
    if (p != parent->process && process_has_tool(p))
        lifecycle_begin_analysis(t);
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
        journalling_note_thread_end(other);
        lifecycle_remove_thread(other);
    }
    t->image_replaced = true;
    t->rseq = (struct rseq_area){0};
}

void lifecycle_on_event(struct thread *t, int event)
{
    unsigned long tid;
    if (event == PTRACE_EVENT_EXEC)
        outlive_others(t);
    else if (ptrace(PTRACE_GETEVENTMSG, t->tracee.pid, NULL, &tid) == 0)
        adopt_child(t, (pid_t)tid);
}

/* wait does not report a process's first thread while others live, so /proc is asked then. */
static void await_end(struct tracee *t)
{
    int status;
    if (t->pid != t->tgid) {
        while (children_wait(t->pid, &status, 0) == t->pid && WIFSTOPPED(status))
            tracee_resume(t, PTRACE_CONT, 0);
        return;
    }
    for (char state; (state = tracee_state(t)) != 'Z' && state != '\0';)
        usleep(100);
}

void lifecycle_exit_thread(struct thread *t)
{
    struct process *p = t->process;
    journalling_switch_out(t);
    tracee_resume(&t->tracee, PTRACE_CONT, 0);
    await_end(&t->tracee);
    if (p->interval != NULL)
        record_memory(p->journal, RECORD_FORCE, &t->tracee, t->tid_address, sizeof(pid_t));
    journalling_note_thread_end(t);
    lifecycle_remove_thread(t);
}

/* A thread ends unannounced only with its whole process, or by another's execve. SIGKILL comes with
 * no stop, but the journal is whole all the same if no thread was running the program's code. */
void lifecycle_on_thread_end(struct thread *t)
{
    struct process *p = t->process;
    if (p->journalled != NULL)
        stub_catch_up(p->journalled, true);
    if (p->interval != NULL && !journalling_is_up_to_date(p))
        tree_add_problem(p, "was killed without warning, and what it did after its last system "
                            "call or snapshot is not known");
    p->is_dying |= p->interval != NULL;
    journalling_close(p, REASON_DEATH);
    journalling_note_thread_end(t);
    lifecycle_remove_thread(t);
}

void lifecycle_end_process(struct process *p)
{
    p->has_ended = true;
    while (p->threads != NULL)
        lifecycle_on_thread_end(p->threads);
    residence_seal(p, REASON_DEATH, SIGKILL);
    vforks_stop_sharing(p);
    stub_forget(p);
    fallbacks_forget(p);
    shared_memory_forget(&p->shared_memory);
    memory_group_enter(p, NULL);
    views_replace_image(&p->mappings.views, 0);
    close_if_open(&p->memory_fd);
    if (p->timeline != NULL)
        source_end_process(p->tree->pipeline, p->timeline);
}

/* Whichever thread has called execve goes on under the process's id. */
struct thread *lifecycle_find_exec_survivor(struct tree *tree, pid_t pid)
{
    unsigned long former = (unsigned long)pid;
    ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former);
    struct thread *t = tree_find_thread(tree, (pid_t)former);
    struct thread *leader = tree_find_thread(tree, pid);
    if (t == NULL || t == leader)
        return leader;
    if (leader != NULL) {
        journalling_note_thread_end(leader);
        lifecycle_remove_thread(leader);
    }
    g_hash_table_remove(tree->threads, GINT_TO_POINTER(t->tracee.pid));
    t->tracee.pid = pid;
    if (tree->is_attached)
        dead_man_switch_arm(&t->dead_man_switch, pid);
    g_hash_table_insert(tree->threads, GINT_TO_POINTER(pid), t);
    return t;
}

void lifecycle_free_process(struct process *p)
{
    memory_group_leave(p);
    g_array_unref(p->ended_threads);
    g_clear_pointer(&p->direct.notes, g_array_unref);
    shared_records_free_patches(p->patches);
    DL_DELETE(p->tree->processes, p);
    shared_records_free(p);
}
