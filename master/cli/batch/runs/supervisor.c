/* Each run has a supervisor: a process that starts superdbi, times it, records the outcome, and
 * leaves none of its descendants alive, whether the run ends, SIGTERM comes or the batch is killed.
 */

#include "master/cli/batch/runs/runs.h"
#include "master/os/proc.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK_NS (250 * MILLISECOND_NS)
#define LONGEST_TICK_NS SECOND_NS

static size_t kill_children(void)
{
    size_t count = 0;
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    for (const char *name; processes != NULL && (name = g_dir_read_name(processes)) != NULL;) {
        pid_t pid = (pid_t)strtol(name, NULL, 10); /* 0 for what is no process */
        if (proc_status_number(pid, "\nPPid:", 10) == (uint64_t)getpid())
            count += kill(pid, SIGKILL) == 0;
    }
    return count;
}

/* What superdbi traces dies with it, but not what it has let go. Orphans come to the supervisor. */
static void end_descendants(void)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0;) {
        if (pid == 0 && kill_children() == 0)
            return;
        if (pid == 0)
            waitpid(-1, NULL, __WALL);
    }
}

/* Returns false if SIGTERM has come. The program may have had it too, and ended early. Time in
 * which Slurm has suspended the job does not count: it shows as a wait that takes far too long. */
static bool await_end(pid_t pid, uint64_t timeout_ns, struct run_ending *ending)
{
    sigset_t awaited = SIGNAL_SET(SIGCHLD, SIGTERM), pending;
    uint64_t last_ns = now_ns(), limit_ns = timeout_ns != 0 ? timeout_ns : INT64_MAX;
    while (waitpid(pid, &ending->status, WNOHANG) != pid) {
        uint64_t left_ns = limit_ns - MIN(limit_ns, ending->wall_ns);
        struct timespec left = to_timespec(MIN(left_ns, TICK_NS));
        if ((ending->is_late = left_ns == 0))
            break;
        if (sigtimedwait(&awaited, NULL, &left) == SIGTERM)
            return false;
        uint64_t waited_ns = now_ns() - last_ns;
        last_ns += waited_ns;
        ending->wall_ns += MIN(waited_ns, LONGEST_TICK_NS);
    }
    return sigpending(&pending) == 0 && !sigismember(&pending, SIGTERM);
}

static bool keep(const struct batch_plan *plan, const struct batch_run *run, struct share share,
                 uint64_t timeout_ns)
{
    struct run_ending ending = {.inputs = input_files_list(run)};
    if (plan->is_on_node)
        node_link_log(plan, run);
    g_autoptr(GError) failure = NULL;
    g_autoptr(GError) error = NULL;
    pid_t pid;
    bool is_wanted =
        !start_superdbi(plan, run, share, &pid, &failure) || await_end(pid, timeout_ns, &ending);
    end_descendants();
    g_autofree char *offer = plan_path(plan, run, SHARE_FILE);
    unlink(offer);
    if (!is_wanted)
        return false;
    json_auto_t *record = failure != NULL ? record_make_failure(run, failure->message)
                                          : record_make(plan, run, &ending);
    if (!record_write(plan, run, record, &error))
        fprintf(stderr, "superdbi: %s\n", error->message);
    return error == NULL;
}

/* In a session of its own, the supervisor outlives a signal to the batch's whole group. */
pid_t supervisor_start(const struct batch_plan *plan, const struct batch_run *run,
                       struct share share, uint64_t timeout_ns)
{
    pid_t batch = getpid(), pid = fork();
    if (pid != 0)
        return pid;
    sigset_t awaited = SIGNAL_SET(SIGCHLD, SIGTERM);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    folder_mark_busy();
    _exit(getppid() == batch && keep(plan, run, share, timeout_ns) ? EXIT_SUCCESS : EXIT_FAILURE);
}
