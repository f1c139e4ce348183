/* Whether a program that is executed gets the tool. This may run in the child of a vfork. */
#include "probes/process/process.h"
#include "slice/contract/probe_target.h"
#include "tools/sdk/tool.h"

#include <sys/mman.h>
#include <unistd.h>

static const char *linker;
static bool *has_told_of_unseen; /* shared with all children */

void executions_init(void)
{
    linker = probe_target_find_linker();
    has_told_of_unseen =
        mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (has_told_of_unseen == MAP_FAILED)
        has_told_of_unseen = tool_allocate(sizeof(bool));
}

static bool ask_tool(char *const *argv)
{
    if (process.events.follows == NULL)
        return true;
    lock_take();
    bool follows = process.events.follows(argv != NULL ? argv : (char *[]){NULL});
    lock_give();
    return follows;
}

static bool decide(const char *path, char *const *argv)
{
    const struct probe_order *order = &process.order;
    if (!order->follows_execv && getpid() != order->first_process) {
        if (!order->is_quiet && !__atomic_exchange_n(has_told_of_unseen, true, __ATOMIC_RELAXED))
            fprintf(stderr,
                    "superdbi: the tool does not see '%s' and other programs that children "
                    "execute; -follow_execv starts it anew in each\n",
                    path);
        return false;
    }
    return ask_tool(argv);
}

/* The list is the thread's until its next execve, since a child of vfork cannot free it. */
static char *const *pass_tool_on(const char *path, char *const *environment)
{
    static __thread char **list;
    struct probe_target target = probe_target_inspect(path, environment, linker);
    if (target.obstacle != NULL) {
        fprintf(stderr, "superdbi: '%s' %s, so it runs without probes\n", path, target.obstacle);
        return environment;
    }
    if (!process.order.follows_execv && !process.order.is_quiet)
        fprintf(stderr, "superdbi: the program executes '%s', so the tool starts anew there\n",
                path);
    free(list);
    list = probe_order_add(&process.order, environment, target.tls_bytes);
    if (list == NULL)
        sdbi_refuse("there is no memory to pass the tool on");
    return list;
}

char *const *executions_prepare(const char *path, char *const *argv, char *const *environment)
{
    /* A search of PATH tries many files that are not there. */
    if (path == NULL || access(path, X_OK) != 0)
        return environment;
    bool follows = !process.is_detached && decide(path, argv);
    if (getpid() == process.pid) {
        if (process.events.before_leaving != NULL)
            process.events.before_leaving();
        fflush(NULL);
    }
    return follows ? pass_tool_on(path, environment) : environment;
}
