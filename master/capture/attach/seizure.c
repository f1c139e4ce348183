/* Stops all threads of a process that nobody traces. */
#include "master/capture/attach/steps.h"

#include "master/capture/lifecycle/lifecycle.h"
#include "master/os/proc.h"

#include <errno.h>

#define PATIENCE_NS (5 * SECOND_NS)

enum {
    MOMENT_US = 50,
    IO_WORKER_FLAG = 0x10,
    MESSAGE_AT_EXIT = 2, /* PTRACE_EVENTMSG_SYSCALL_EXIT */
};

static bool is_listed(const struct seizure *seizure, pid_t tid)
{
    for (guint i = 0; i < seizure->threads->len; i++) {
        if (g_array_index(seizure->threads, struct seized, i).tracee.pid == tid)
            return true;
    }
    return false;
}

static bool is_gone(const struct tracee *t)
{
    char state = tracee_state(t);
    return state == '\0' || state == 'Z' || state == 'X';
}

/* io_uring's threads run only in the kernel. */
static bool is_io_worker(pid_t tid)
{
    uint64_t fields[STAT_FIELD_LIMIT];
    proc_read_stat(tid, fields);
    return fields[STAT_FLAGS] & IO_WORKER_FLAG;
}

static int seize_new_threads(struct seizure *seizure)
{
    g_autoptr(DIR) listing = proc_list(seizure->pid, "task");
    seizure->io_workers = 0;
    for (pid_t tid; (tid = proc_next(listing)) >= 0;) {
        struct seized new = {.tracee = {.pid = tid, .tgid = seizure->pid, .memory_fd = -1}};
        if (is_listed(seizure, tid))
            continue;
        if (is_io_worker(tid)) {
            seizure->io_workers++;
            continue;
        }
        seizure->obstacle = tid;
        long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;
        int err = ptrace(PTRACE_SEIZE, tid, NULL, options) == 0 ? 0 : -errno;
        if (err && !is_gone(&new.tracee))
            return err;
        if (err == 0 && seizure->enlists != NULL &&
            tree_find_thread(seizure->enlists->tree, tid) == NULL)
            lifecycle_add_thread(seizure->enlists, tid);
        if (err == 0) {
            ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
            g_array_append_val(seizure->threads, new);
        }
    }
    return seizure->threads->len > 0 ? 0 : -ESRCH;
}

/* A thread whose tracer died just before a stop makes that stop for the next tracer, even at a
 * call's exit. Before Linux 5.3 there is no event message, and only rax tells entry from exit. */
static bool is_at_entry(const struct tracee *t)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, t->pid, NULL, &message);
    return t->regs.rax == (uint64_t)-ENOSYS && message != MESSAGE_AT_EXIT;
}

static void take_stop(const struct seizure *seizure, struct seized *thread, int status)
{
    struct tracee *t = &thread->tracee;
    int event = stop_event(status), signal = WSTOPSIG(status);
    thread->is_stopped = false;
    if (tracee_fetch_registers(t) != 0)
        return;
    if (signal == SYSCALL_STOP && is_at_entry(t)) {
        thread->is_stopped = tracee_leave_call(t) == 0;
        return;
    }
    call_undo_interruption(t);
    if (event != PTRACE_EVENT_STOP) {
        bool passes =
            event == 0 && signal != SYSCALL_STOP && !(signal == SIGSTOP && seizure->drops_sigstop);
        ptrace(PTRACE_INTERRUPT, t->pid, NULL, NULL);
        tracee_resume(t, PTRACE_CONT, passes ? signal : 0);
        return;
    }
    thread->is_suspended = signal != SIGTRAP;
    thread->is_stopped = seizure->is_well_placed == NULL || seizure->is_well_placed(t);
    if (thread->is_stopped)
        return;
    /* A thread that job control has stopped must make no call, since that would show. */
    tracee_resume(t, thread->is_suspended ? PTRACE_SYSCALL : PTRACE_CONT, 0);
    usleep(MOMENT_US);
    if (tracee_state(t) != 't') /* else an interruption would always be pending */
        ptrace(PTRACE_INTERRUPT, t->pid, NULL, NULL);
}

/* Returns whether all have stopped. A stopped thread may still die of another's exit or execve. */
static bool collect_stops(struct seizure *seizure)
{
    bool are_stopped = true;
    for (guint i = seizure->threads->len; i-- > 0;) {
        struct seized *thread = &g_array_index(seizure->threads, struct seized, i);
        int status;
        pid_t found = children_wait(thread->tracee.pid, &status, WNOHANG);
        if (found > 0 && WIFSTOPPED(status))
            take_stop(seizure, thread, status);
        if (!thread->is_stopped)
            seizure->obstacle = thread->tracee.pid;
        are_stopped &= found == 0 && thread->is_stopped;
        if (found < 0 || (found > 0 && !WIFSTOPPED(status)))
            g_array_remove_index(seizure->threads, i);
    }
    return are_stopped;
}

/* A listing skips a thread if the one before it ends meanwhile, so the kernel's count decides. That
 * count includes a first thread that has exited, until all the others have too. */
static bool has_all_threads(const struct seizure *seizure)
{
    bool lacks_first = !is_listed(seizure, seizure->pid);
    return proc_status_number(seizure->pid, "\nThreads:", 10) <=
           seizure->threads->len + seizure->io_workers + lacks_first;
}

int seizure_stop_all(struct seizure *seizure)
{
    seizure->threads = g_array_new(FALSE, FALSE, sizeof(struct seized));
    uint64_t deadline = now_ns() + PATIENCE_NS;
    for (;;) { /* a thread that still ran may have started another */
        guint known = seizure->threads->len;
        int err = seize_new_threads(seizure);
        if (err || (seizure->threads->len == known && has_all_threads(seizure)))
            return err;
        do {
            if (now_ns() > deadline)
                return -ETIME;
            usleep(MOMENT_US);
        } while (!collect_stops(seizure));
    }
}
