/* Whether a program that is executed gets the tool. This may run in the child of a vfork. */
#include "slice/plan/probes/process/process.h"
#include "tools/sdk/tool.h"

#include <sys/mman.h>
#include <unistd.h>

static const char *linker;
static bool *has_told_of_unseen; /* shared with all children */

void executions_init(void)
{
    linker = probe_order_find_linker();
    for (size_t i = 0; i < PROBE_VARIABLES; i++) /* programs write their titles over them */
        process.variables[i] = strdup(process.variables[i]);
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
    if (!ask_tool(argv))
        return false;
    const char *obstacle = probe_order_find_obstacle(path, linker);
    if (obstacle != NULL)
        fprintf(stderr, "superdbi: '%s' %s, so it runs without probes\n", path, obstacle);
    else if (!order->follows_execv && !order->is_quiet)
        fprintf(stderr, "superdbi: the program executes '%s', so the tool starts anew there\n",
                path);
    return obstacle == NULL;
}

/* The list is the thread's until its next execve, since a child of vfork cannot free it. */
static char *const *add_variables(char *const *environment)
{
    static __thread char **list;
    size_t count = 0;
    while (environment != NULL && environment[count] != NULL)
        count++;
    free(list);
    list = tool_allocate((count + PROBE_VARIABLES + 1) * sizeof *list);
    if (count > 0)
        memcpy(list, environment, count * sizeof *list);
    memcpy(list + count, process.variables, sizeof process.variables);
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
    return follows ? add_variables(environment) : environment;
}
