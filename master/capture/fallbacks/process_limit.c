/* A snapshot is forked by the program, under its limit on processes. A direct run forks nothing. */
#include "master/capture/fallbacks/fallbacks.h"

#include "master/capture/syscalls/syscall_rows.h"

#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    LEAST_PROCESSES = 8,
};

/* A recording's slices have the limits of its replay. */
void process_limit_enter_call(struct thread *t)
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
    if ((int)args[0] != RLIMIT_NPROC || limit.rlim_cur >= LEAST_PROCESSES || geteuid() == 0)
        return;
    const char *cause = "lowers its RLIMIT_NPROC, which leaves no room for a snapshot";
    if (target->process == t->process)
        t->rule = (struct syscall_rule)RELEASES(cause);
    else
        process_go_direct(target->process, cause, TERM_LIFE);
}
