/* Calls past which slices cannot follow a process, as when it enters a sandbox or gets another
 * tracer. If the call succeeds and changes something, the process goes direct, or is released. */

#include "master/capture/boundaries/boundaries.h"
#include "master/capture/fallbacks/fallbacks.h"
#include "master/capture/lifecycle/lifecycle.h"
#include "master/capture/transparency/settings.h"
#include "master/os/proc.h"

#include <errno.h>
#include <linux/fuse.h>
#include <linux/sched.h>
#include <sys/syscall.h>

/* Makes the call in a child of `parent`, which runs no other instruction. A child that has executed
 * a program sends SIGCHLD when it ends, so `parent` must be a clone too, and not the program. */
static bool fails_in_child(struct tracee *parent, const struct call *call)
{
    struct tracee child;
    if (tracee_clone(parent, CLONE_VM, &child) != 0)
        return false;
    bool fails = tracee_call(&child, call->number, call->args) < 0 && !child.ended;
    tracee_end_clone(parent, &child);
    return fails;
}

bool unsupported_dry_run_fails(struct thread *t)
{
    struct tracee *tracee = &t->tracee, middle;
    if (!thread_may_inject(t) || tracee_begin_injection(tracee, 0) != 0)
        return false;
    bool fails = false;
    if (tracee_clone(tracee, CLONE_VM | CLONE_FILES | CLONE_FS, &middle) == 0) {
        fails = fails_in_child(&middle, &t->call);
        tracee_end_clone(tracee, &middle);
    }
    return tracee_end_injection(tracee) == 0 && fails;
}

/* A file server is a process that serves a FUSE file system, or permits opens through fanotify. Any
 * call on a path may wait for it, and must let it run. Once a file may be open there, superdbi's
 * own stat of it, and each snapshot's close, would wait for a server that waits for superdbi. So
 * the server is released first. */
static void note_server(struct process *p)
{
    p->serves_files = p->tree->has_file_servers = true;
}

static bool has_device_open(const struct process *p)
{
    g_autoptr(DIR) listing = proc_list(p->pid, "fd");
    for (int fd; (fd = proc_next(listing)) >= 0;) {
        if (descriptor_kind(&(struct tracee){.pid = p->pid}, fd) == DESCRIPTOR_FUSE)
            return true;
    }
    return false;
}

/* Finds a FUSE server whose mount a setuid helper has made unseen, by the size of FUSE_INIT. */
static bool has_read_first_request(const struct thread *t)
{
    const struct transfer transfer = t->rule.transfer;
    return may_be_first_fuse_request(t->call.result) && transfer.from != 0 && transfer.to == 0 &&
           transfer.flags == 0 &&
           (transfer.shape != MOVES_BUFFER ||
            t->call.args[transfer.data + 1] >= FUSE_MIN_READ_BUFFER) &&
           descriptor_kind(&t->tracee, transfer_descriptor(transfer, t->call.args)) ==
               DESCRIPTOR_FUSE;
}

/* A call's exit may show that its process, or another, serves files. */
static void find_file_servers(struct thread *t)
{
    if (call_failed(&t->call))
        return;
    if (t->rule.serves == SERVES_ITSELF || has_read_first_request(t))
        note_server(t->process);
    EACH_NODE (p, t->rule.serves == SERVES_MOUNT ? t->process->tree->processes : NULL) {
        if (!p->has_ended && has_device_open(p))
            note_server(p);
    }
}

/* At a call's entry: corrects its rule, and returns whether the servers must be released first. */
static bool needs_servers_released(struct thread *t)
{
    struct syscall_rule *rule = &t->rule;
    if (!t->process->tree->has_file_servers)
        return false;
    /* Any call may now wait, and so gets a scratch buffer. But a futex word must stay in place. */
    if (rule->handling == HANDLE_JOURNAL && rule->waiting == WAITS_BRIEFLY &&
        t->call.number != SYS_futex && rule->outputs[0].kind != OUTPUT_NONE)
        rule->waiting = WAITS_AT_TIMES;
    return rule->handling == HANDLE_EXEC || rule->file.named_by != BY_DESCRIPTOR ||
           (rule->open_flags != 0 && t->call.number != SYS_fcntl);
}

static void ask_parent_to_trace(struct thread *t)
{
    if (proc_status_number(t->tracee.pid, "\nPPid:", 10) != (uint64_t)getpid()) {
        boundary_release_at_call(t, "asks its parent to trace it");
        return;
    }
    /* The parent is superdbi, so the thread is traced as it asks. */
    syscall_rule_skip(&t->rule, t->has_asked_for_tracer ? -EPERM : 0);
    t->has_asked_for_tracer = true;
}

/* Releases `p` for the call of `t`, which goes on only once no thread of `p` is traced. */
static void evict(struct thread *t, struct process *p, const char *cause)
{
    if (p->mode != MODE_RELEASED)
        release_process(p, cause);
    if (t->process->mode == MODE_RELEASED && !t->is_detached)
        release_thread(t, 0);
    release_at_once(p);
}

/* A thread can have only one tracer. It stays ours if the kernel would refuse the call anyway. */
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
    EACH_NODE (p, tree->processes) {
        if (p->serves_files && !p->has_ended)
            evict(t, p, "serves files through FUSE or fanotify, and superdbi would wait for it");
    }
    tree->has_file_servers = false;
}

/* The call is made once the process has a lane. If it then fails, the process returns to slices. */
static void go_direct_at_call(struct thread *t)
{
    boundary_at_call(t, REASON_DIRECT, true);
    if (!thread_is_followed(t))
        return;
    process_go_direct(t->process, t->rule.release_cause, TERM_LAPSED);
    t->visit.owes_call = true;
    thread_park(t, PARKED_IN_PAUSE);
}

static void enter_filter(struct thread *t)
{
    const bool allows_direct = !t->rule.bars_direct && process_may_go_direct(t->process);
    if (allows_direct && t->process->mode == MODE_DIRECT)
        return;
    if (unsupported_dry_run_fails(t))
        t->rule.handling = HANDLE_CUT;
    else if (allows_direct)
        go_direct_at_call(t);
    else
        boundary_release_at_call(t, t->rule.release_cause);
}

void unsupported_enter_call(struct thread *t)
{
    if (process_has_tool(t->process))
        fallbacks_enter_call(t);
    if (needs_servers_released(t)) {
        evict_file_servers(t);
    } else if (t->rule.handling == HANDLE_TRACE && t->call.args[0] == PTRACE_TRACEME) {
        ask_parent_to_trace(t);
    } else if (t->rule.handling == HANDLE_TRACE) {
        t->rule.handling = HANDLE_JOURNAL;
        make_way_for_tracer(t);
    } else if (t->rule.handling == HANDLE_FILTER && process_has_tool(t->process)) {
        enter_filter(t);
    } else if ((t->rule.bars_lanes || t->rule.leaves_first) && t->process->mode == MODE_ANALYSED &&
               process_may_go_direct(t->process)) {
        go_direct_at_call(t);
    } else if (t->rule.leaves_first && t->process->mode == MODE_ANALYSED) {
        boundary_release_at_call(t, t->rule.release_cause);
    } else if (t->rule.handling == HANDLE_MAPPING &&
               mapping_call_claims_scratch(&t->call, process_scratch(t->process)->mapped_bytes)) {
        boundary_release_at_call(
            t, "uses the addresses just above where lanes lie, which superdbi needs");
    }
}

/* The child must stop before it runs, so that our traps can be taken out of it. */
static void drop_untraced_flag(struct thread *t)
{
    struct tracee *tracee = &t->tracee;
    struct scratch_buffer *buffer = &t->restart.scratch;
    const uint64_t first = tracee->regs.rdi, size = tracee->regs.rsi;
    uint64_t given[PAGE_BYTES / sizeof(uint64_t)]; /* clone3's struct: the flags come first */
    if (t->call.number == SYS_clone) {
        call_change_argument(tracee, &t->call, 0, first & ~(uint64_t)CLONE_UNTRACED);
    } else if (size <= sizeof given && tracee_read(tracee, first, given, size) == 0 &&
               scratch_reserve(buffer, process_scratch(t->process), tracee, sizeof given)) {
        given[0] &= ~(uint64_t)CLONE_UNTRACED;
        tracee_write(tracee, buffer->room.start, given, size);
        call_change_argument(tracee, &t->call, 0, buffer->room.start);
    }
}

void unsupported_begin_call(struct thread *t)
{
    if (t->rule.handling == HANDLE_CLONE && (t->call.args[CLONE_FLAGS] & CLONE_UNTRACED))
        drop_untraced_flag(t);
    /* Once the thread is another user's, we may no longer be allowed to change its CPU set. */
    if (t->rule.handling == HANDLE_RELEASE && t->process->has_traps)
        affinity_restore(&t->affinity, t->tracee.pid);
}

/* For a cause that may lapse. */
static void leave_slices(struct thread *t, const char *cause)
{
    if (process_may_go_direct(t->process)) {
        process_go_direct(t->process, cause, TERM_LAPSED);
        return;
    }
    release_process(t->process, cause);
    release_thread(t, 0);
}

void unsupported_finish_call(struct thread *t)
{
    struct process *p = t->process;
    const struct syscall_rule *rule = &t->rule;
    find_file_servers(t);
    const char *cause = process_has_tool(p) ? fallbacks_finish_call(t) : NULL;
    if (cause != NULL)
        leave_slices(t, cause);
    if ((rule->handling != HANDLE_RELEASE && rule->handling != HANDLE_FILTER) ||
        !process_has_tool(p))
        return;
    const bool has_effect =
        !call_failed(&t->call) &&
        !(rule->moves_thread && proc_find_other_namespace(t->tracee.pid) == NULL);
    if (has_effect && !process_may_go_direct(p)) {
        release_process(p, rule->release_cause);
        release_thread(t, 0);
        return;
    }
    if (rule->handling == HANDLE_RELEASE)
        affinity_pin(&t->affinity, t->tracee.pid);
    if (has_effect)
        process_go_direct(p, rule->release_cause, rule->ends_with_image ? TERM_IMAGE : TERM_LIFE);
    p->direct.keeps_lane |= has_effect && rule->bars_lanes;
}
