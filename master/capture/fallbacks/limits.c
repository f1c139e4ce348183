/* Snapshots and slices are forks of the program, and cannot raise a hard limit again. A direct
 * run's descriptors and files are its proxy's, and it forks nothing. */
#include "master/capture/fallbacks/fallbacks.h"

#include "master/capture/syscalls/syscall_rows.h"
#include "master/os/host.h"

#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    LEAST_FILE_BYTES = 64 * MIB, /* few results are larger */
    LEAST_PROCESSES = 8,
};

static const char *find_cause(enum __rlimit_resource resource, struct rlimit limit)
{
    struct rlimit own;
    if (getrlimit(resource, &own) != 0)
        return NULL;
    if (resource == RLIMIT_NOFILE && limit.rlim_max < LEAST_DESCRIPTORS)
        return "lowers its hard RLIMIT_NOFILE, which leaves no room for a slice";
    if (resource == RLIMIT_FSIZE && limit.rlim_max < MIN(own.rlim_max, LEAST_FILE_BYTES))
        return "lowers its hard RLIMIT_FSIZE, which leaves no room for a slice's result";
    if (resource == RLIMIT_NPROC && limit.rlim_cur < LEAST_PROCESSES && geteuid() != 0)
        return "lowers its RLIMIT_NPROC, which leaves no room for a snapshot";
    return NULL;
}

/* A recording's slices have the limits of its replay. */
void limits_enter_call(struct thread *t)
{
    const struct tree *tree = t->process->tree;
    const bool is_own = t->call.number == SYS_setrlimit || (pid_t)t->call.args[0] == 0;
    const uint64_t *args = t->call.args + (t->call.number == SYS_prlimit64);
    const struct thread *target = is_own ? t : tree_find_thread(tree, (pid_t)t->call.args[0]);
    struct rlimit limit;
    if (args[1] == 0 || target == NULL || !process_has_tool(target->process) ||
        !process_may_go_direct(target->process) ||
        tracee_read(&t->tracee, args[1], &limit, sizeof limit) != 0)
        return;
    const char *cause = find_cause((enum __rlimit_resource)args[0], limit);
    if (cause != NULL && target->process == t->process)
        t->rule = (struct syscall_rule)RELEASES(cause);
    else if (cause != NULL)
        process_go_direct(target->process, cause, TERM_LIFE);
}
