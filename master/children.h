/* Every process that superdbi has started and not yet reaped. All waiting goes through here.
 * Those that do work get process groups of their own, where the program's signals miss them. */
#ifndef MASTER_CHILDREN_H
#define MASTER_CHILDREN_H

#include "merge/contract/channel.h"

#include <stdbool.h>
#include <sys/types.h>

enum role {
    ROLE_PROGRAM,
    ROLE_SNAPSHOT,
    ROLE_SLICE,
    ROLE_BOOT,
    ROLE_MERGE,
    ROLE_WITNESS,
    ROLE_COUNT,
};

void children_add(pid_t pid, enum role role);

/* For one that is another's child. As its tracer, superdbi still hears of its end, and has its pid
 * kept until then. Its stops are dealt with here. */
void children_keep_traced(pid_t pid);

/* Starts one of superdbi's own programs on any CPU. `inherited` is a descriptor for it to keep,
 * or -1. Returns its pid or -errno. */
MUST_CHECK pid_t children_spawn(enum role role, char *const *argv, int inherited);

/* As fork, and gives each side its end of a socket. Exits if it cannot. */
pid_t children_fork(enum role role, int *socket);

/* As waitpid. */
pid_t children_wait(pid_t pid, int *status, int flags);

/* Does nothing if `pid` has been reaped, and so may be another's. */
void children_signal(pid_t pid, int signal);
void children_signal_with(pid_t pid, int signal, uint64_t value);

void children_kill_all(void);

/* Whether its end is yet to be seen. */
bool children_include(pid_t pid);

/* Of those reaped so far. */
uint64_t children_cpu_ns(enum role role);

/* Has children_wait tell of this later: when asked for any child, unless `only_by_name`. */
void children_set_aside(pid_t pid, int status, bool only_by_name);
bool children_have_news(void);

/* These set aside what they hear of others. */
pid_t children_wait_among_all(pid_t pid, int *status);
void children_gather_news(void);

/* Waits until those that have been killed are gone, and hold no file. */
void children_await_dying(void);

#endif
