#include "master/children.h"

#include "master/host.h"
#include "master/trace/mirror.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uthash.h>

struct child {
    pid_t pid;
    enum role role;
    UT_hash_handle hh;
};

static struct child *children;
static size_t counts[ROLE_COUNT];
static uint64_t cpu_ns[ROLE_COUNT];

static struct child *find_child(pid_t pid)
{
    struct child *child;
    HASH_FIND_INT(children, &pid, child);
    return child;
}

void children_add(pid_t pid, enum role role)
{
    struct child *child = allocate(sizeof *child);
    child->pid = pid;
    child->role = role;
    HASH_ADD_INT(children, pid, child);
    counts[role]++;
}

pid_t children_spawn(enum role role, char *const *argv, int inherited)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (inherited >= 0)
        posix_spawn_file_actions_adddup2(&actions, inherited, inherited);
    mirror_off();
    pid_t pid;
    int cause = posix_spawn(&pid, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (cause != 0)
        return -cause;
    sched_setaffinity(pid, sizeof(cpu_set_t), host_cpus());
    children_add(pid, role);
    return pid;
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_usec * 1000;
}

pid_t children_wait(pid_t pid, int *status, int flags)
{
    struct rusage usage;
    pid = (pid_t)TEMP_FAILURE_RETRY(wait4(pid, status, flags | __WALL, &usage));
    struct child *child = pid > 0 && !WIFSTOPPED(*status) ? find_child(pid) : NULL;
    if (child != NULL) {
        cpu_ns[child->role] += timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
        counts[child->role]--;
        HASH_DEL(children, child);
        free(child);
    }
    return pid;
}

void children_signal(pid_t pid, int signal)
{
    if (find_child(pid) != NULL)
        kill(pid, signal);
}

void children_kill_all(void)
{
    for (const struct child *child = children; child != NULL; child = child->hh.next)
        kill(child->pid, SIGKILL);
    int status;
    while (children != NULL && children_wait(children->pid, &status, 0) > 0)
        continue;
}

size_t children_count(enum role role)
{
    return counts[role];
}

uint64_t children_cpu_ns(enum role role)
{
    return cpu_ns[role];
}
