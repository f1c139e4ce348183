#include "master/tree/escapes/escapes.h"

#include "master/attach/survey.h"
#include "master/follow/settings.h"
#include "master/host.h"
#include "master/tree/escapes/file_servers.h"
#include "master/tree/escapes/rehearsal.h"
#include "master/tree/release.h"
#include "master/tree/tree.h"

#include <errno.h>
#include <glib.h>
#include <linux/sched.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

static void answer(struct thread *t, int result)
{
    t->rule = (struct syscall_rule){.handling = HANDLE_SKIP, .skip_result = result};
}

static void ask_parent_to_trace(struct thread *t)
{
    g_autofree char *status = read_status(t->tracee.pid);
    if (number_after(status, "\nPPid:", 10, 0) != (uint64_t)getpid()) {
        release_at_call(t, "asks its parent to trace it");
        return;
    }
    /* Its parent is superdbi, so it has what it asks for. */
    answer(t, t->has_asked_for_tracer ? -EPERM : 0);
    t->has_asked_for_tracer = true;
}

/* For the call of `t`, which goes on only once no thread of `p` is traced. */
static void evict(struct thread *t, struct process *p, const char *cause)
{
    if (p->mode != MODE_RELEASED)
        release_process(p, cause);
    if (t->process->mode == MODE_RELEASED && !t->is_detached)
        release_thread(t, 0);
    release_at_once(p);
}

/* A thread has one tracer. If the kernel would refuse the program anyway, it now refuses it for us.
 */
static void make_way_for_tracer(struct thread *t)
{
    const uint64_t *args = t->call.args;
    const struct thread *target = tree_find_thread(t->process->tree, (pid_t)args[1]);
    bool is_invalid =
        args[0] == PTRACE_SEIZE && (args[2] != 0 || (args[3] & ~(uint64_t)PTRACE_O_MASK) != 0);
    if (target == NULL || target->process == t->process || is_invalid ||
        settings_forbid_tracing(target->process, t))
        return;
    g_autofree char *cause = g_strdup_printf("is to be traced by process %d", t->process->pid);
    evict(t, target->process, cause);
}

static void evict_file_servers(struct thread *t)
{
    struct tree *tree = t->process->tree;
    struct process *p;
    DL_FOREACH (tree->processes, p) {
        if (p->serves_files && !p->has_ended)
            evict(t, p, "serves files through FUSE or fanotify, and superdbi would wait for it");
    }
    tree->has_file_servers = false;
}

void escapes_enter_call(struct thread *t)
{
    if (file_servers_check_call(t)) {
        evict_file_servers(t);
    } else if (t->rule.handling == HANDLE_TRACE && t->call.args[0] == PTRACE_TRACEME) {
        ask_parent_to_trace(t);
    } else if (t->rule.handling == HANDLE_TRACE) {
        t->rule.handling = HANDLE_JOURNAL;
        make_way_for_tracer(t);
    } else if (t->rule.handling == HANDLE_FILTER && t->process->mode == MODE_ANALYSED) {
        if (rehearsal_fails(t))
            t->rule.handling = HANDLE_CUT;
        else
            release_at_call(t, t->rule.release_cause);
    } else if (t->rule.handling == HANDLE_MAPPING &&
               mapping_call_claims_scratch(&t->call, process_scratch(t->process)->mapped_bytes)) {
        release_at_call(t, "uses the addresses just above where lanes lie, which superdbi needs");
    }
}

/* The child must stop before it runs, to be rid of our traps. */
static void drop_untraced_flag(struct thread *t)
{
    struct tracee *tracee = &t->tracee;
    const struct user_regs_struct *regs = &tracee->regs;
    uint64_t args[6] = {regs->rdi, regs->rsi, regs->rdx, regs->r10, regs->r8, regs->r9};
    uint64_t
        given[PAGE_BYTES / sizeof(uint64_t)]; /* clone3's struct, which starts with the flags */
    if (t->call.number == SYS_clone) {
        args[0] &= ~(uint64_t)CLONE_UNTRACED;
    } else if (args[1] > sizeof given || tracee_read(tracee, args[0], given, args[1]) != 0) {
        return; /* and it fails */
    } else if (relay_reserve(&t->restart.scratch, process_scratch(t->process), tracee,
                             sizeof given)) {
        given[0] &= ~(uint64_t)CLONE_UNTRACED;
        args[0] = t->restart.scratch.room.start;
        tracee_write(tracee, args[0], given, args[1]);
    }
    call_change_arguments(tracee, &t->call, args);
}

void escapes_begin_call(struct thread *t)
{
    if (t->rule.handling == HANDLE_CLONE && (t->call.args[CLONE_FLAGS] & CLONE_UNTRACED))
        drop_untraced_flag(t);
    /* Once it is another user's, its CPU set may no longer be ours to change. */
    if (t->rule.handling == HANDLE_RELEASE && t->process->has_traps)
        affinity_restore(&t->affinity, t->tracee.pid);
}

void escapes_finish_call(struct thread *t)
{
    file_servers_note_call(t);
    if (t->rule.handling != HANDLE_RELEASE || t->process->mode != MODE_ANALYSED)
        return;
    if (call_failed(&t->call) ||
        (t->rule.moves_thread && survey_find_other_surrounding(t->tracee.pid) == NULL)) {
        affinity_pin(&t->affinity, t->tracee.pid, t->affinity.fixed);
        return;
    }
    release_process(t->process, t->rule.release_cause);
    release_thread(t, 0);
}

/* A process that is only watched minds nothing but a child that means to trace it. */
bool escapes_by_clone(const struct thread *t)
{
    return t->call_state == CALL_ENTERED && t->rule.handling == HANDLE_CLONE &&
           t->rule.release_cause != NULL &&
           (t->process->mode == MODE_ANALYSED ||
            (t->process->mode == MODE_WATCHED && (t->call.args[CLONE_FLAGS] & CLONE_UNTRACED)));
}

void escapes_finish_clone(struct thread *parent, struct thread *child, int child_status)
{
    const uint64_t flags = parent->call.args[CLONE_FLAGS];
    struct call copy = parent->call;
    call_restore_arguments(&child->tracee, &copy);
    if (flags & CLONE_VM) /* before the child can run it */
        vdso_restore(&parent->process->vdso, &parent->tracee);
    tracee_resume(&parent->tracee, PTRACE_SYSCALL, 0);
    /* Such a child traces its parent's threads at once, as LeakSanitizer's does. */
    if ((flags & CLONE_UNTRACED) && !(flags & (CLONE_THREAD | CLONE_VFORK)))
        release_at_once(parent->process);
    release_on_stop(child, child_status);
}
