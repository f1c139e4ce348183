#include "master/os/children.h"

#include "master/os/dead_man_switch.h"
#include "master/os/host.h"
#include "master/os/processor.h"
#include "slice/contract/job.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

enum {
    MANY_CHILDREN = 64,
};

struct child {
    enum role role;
    bool is_dying, runs_traced;
};

struct news {
    pid_t pid;
    int status;
    bool only_by_name;
    struct news *prev, *next;
};

static GHashTable *children; /* by pid; NULL before the first */
static struct news *set_aside;
static uint64_t cpu_ns[ROLE_COUNT];
static bool has_crowd;

static struct child *find_child(pid_t pid)
{
    return children != NULL ? g_hash_table_lookup(children, GINT_TO_POINTER(pid)) : NULL;
}

void children_add(pid_t pid, enum role role)
{
    if (children == NULL)
        children = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct child child = {.role = role};
    g_hash_table_insert(children, GINT_TO_POINTER(pid), g_memdup2(&child, sizeof child));
}

void children_keep_traced(pid_t pid)
{
    struct child *child = find_child(pid);
    if (child != NULL)
        child->runs_traced = true;
}

pid_t children_fork(enum role role, int *socket)
{
    int ends[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid < 0)
        FATAL("cannot start a process: %s", strerror(errno));
    *socket = ends[pid == 0];
    close(ends[pid != 0]);
    if (pid > 0)
        children_add(pid, role);
    if (pid > 0 && role == ROLE_MERGE)
        setpgid(pid, pid);
    return pid;
}

/* The child's group is never in the terminal's foreground, so its prints would raise SIGTTOU. */
static int spawn_in_own_group(pid_t *pid, char *const *argv)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigaddset(&blocked, SIGTTOU);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    int cause = posix_spawn(pid, argv[0], NULL, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

pid_t children_spawn(enum role role, char *const *argv, int inherited)
{
    /* Before glibc 2.29, no file action clears this flag in place. */
    if (inherited >= 0)
        fcntl(inherited, F_SETFD, 0);
    self_traps_set(false);
    pid_t pid;
    struct dead_man_switch_copies copies = dead_man_switch_expect_copies();
    int cause = spawn_in_own_group(&pid, argv);
    dead_man_switch_await_closing(copies);
    if (inherited >= 0)
        fcntl(inherited, F_SETFD, FD_CLOEXEC);
    if (cause != 0)
        return -cause;
    sched_setaffinity(pid, sizeof(cpu_set_t), host_cpus());
    children_add(pid, role);
    return pid;
}

static bool passes_stop_on(pid_t pid, int status)
{
    const struct child *child = WIFSTOPPED(status) ? find_child(pid) : NULL;
    if (child == NULL || !child->runs_traced)
        return false;
    ptrace(PTRACE_CONT, pid, NULL, (long)(stop_event(status) == 0 ? WSTOPSIG(status) : 0));
    return true;
}

void children_set_crowded(bool is_crowded)
{
    has_crowd = is_crowded;
}

/* For `usage` the kernel adds up all threads of the process, even at a stop. So in a crowd, this
 * first looks whether a child has ended. */
static pid_t wait_once(pid_t wanted, int *status, int flags, struct rusage *usage)
{
    if (wanted > 0 && find_child(wanted) == NULL)
        return wait4(wanted, status, flags | __WALL, NULL);
    if (!has_crowd)
        return wait4(wanted, status, flags | __WALL, usage);
    for (;;) {
        siginfo_t info = {0};
        if (waitid(wanted > 0 ? P_PID : P_ALL, (id_t)MAX(wanted, 0), &info,
                   flags | WEXITED | WNOWAIT | __WALL) != 0)
            return -1;
        if (info.si_pid == 0)
            return 0;
        const bool has_ended = info.si_code != CLD_TRAPPED && find_child(info.si_pid) != NULL;
        *usage = (struct rusage){0};
        const pid_t pid = wait4(info.si_pid, status, WNOHANG | __WALL, has_ended ? usage : NULL);
        if (pid > 0) /* or a SIGKILL has ended the stop, or an execve has changed the id */
            return pid;
    }
}

static pid_t ask_kernel(pid_t wanted, int *status, int flags)
{
    struct rusage usage = {0};
    pid_t pid;
    do
        pid = (pid_t)TEMP_FAILURE_RETRY(wait_once(wanted, status, flags, &usage));
    while (pid > 0 && passes_stop_on(pid, *status));
    struct child *child = pid > 0 && !WIFSTOPPED(*status) ? find_child(pid) : NULL;
    if (child != NULL) {
        cpu_ns[child->role] += timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
        g_hash_table_remove(children, GINT_TO_POINTER(pid));
    }
    return pid;
}

void children_set_aside(pid_t pid, int status, bool only_by_name)
{
    struct news *news = g_malloc0(sizeof *news);
    *news = (struct news){.pid = pid, .status = status, .only_by_name = only_by_name};
    DL_APPEND(set_aside, news);
}

static struct news *find_news(pid_t pid)
{
    EACH_NODE (news, set_aside) {
        if (pid == -1 ? !news->only_by_name : news->pid == pid)
            return news;
    }
    return NULL;
}

bool children_have_news(void)
{
    return find_news(-1) != NULL;
}

pid_t children_wait(pid_t pid, int *status, int flags)
{
    struct news *news = find_news(pid);
    if (news == NULL)
        return ask_kernel(pid, status, flags);
    pid = news->pid;
    *status = news->status;
    DL_DELETE(set_aside, news);
    free(news);
    return pid;
}

/* To wait for any child makes the kernel walk them all, which a process's only thread can spare.
 * The folder has a link for each thread, and two more. */
static bool is_cheaper_by_name(pid_t pid)
{
    if (children == NULL || g_hash_table_size(children) < MANY_CHILDREN)
        return false;
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    struct stat status;
    return stat(path, &status) == 0 && status.st_nlink == 3;
}

pid_t children_wait_among_all(pid_t pid, int *status)
{
    if (find_news(pid) != NULL || is_cheaper_by_name(pid))
        return children_wait(pid, status, 0);
    pid_t found;
    while ((found = ask_kernel(-1, status, 0)) > 0 && found != pid)
        children_set_aside(found, *status, false);
    return found;
}

void children_gather_news(void)
{
    int status;
    for (pid_t pid; (pid = ask_kernel(-1, &status, WNOHANG)) > 0;)
        children_set_aside(pid, status, false);
}

void children_signal(pid_t pid, int signal)
{
    struct child *child = find_child(pid);
    if (child == NULL)
        return;
    child->is_dying |= signal == SIGKILL && child->role != ROLE_PROGRAM;
    kill(pid, signal);
}

void children_signal_with(pid_t pid, int signal, uint64_t value)
{
    if (find_child(pid) != NULL)
        sigqueue(pid, signal, (union sigval){.sival_ptr = (void *)value});
}

void children_await_dying(void)
{
    g_autoptr(GList) pids = children != NULL ? g_hash_table_get_keys(children) : NULL;
    for (const GList *each = pids; each != NULL; each = each->next) {
        int status;
        pid_t pid = GPOINTER_TO_INT(each->data);
        if (find_child(pid)->is_dying && ask_kernel(pid, &status, 0) == pid)
            children_set_aside(pid, status, false);
    }
}

void children_kill_all(void)
{
    g_autoptr(GList) pids = children != NULL ? g_hash_table_get_keys(children) : NULL;
    for (const GList *each = pids; each != NULL; each = each->next)
        kill(GPOINTER_TO_INT(each->data), SIGKILL);
    int status;
    while (pids != NULL && g_hash_table_size(children) > 0 && ask_kernel(-1, &status, 0) > 0)
        continue;
}

bool children_include(pid_t pid)
{
    return find_child(pid) != NULL;
}

uint64_t children_cpu_ns(enum role role)
{
    return cpu_ns[role];
}
