/* Starting the program. Failures here end superdbi with a line for the user. */
#ifndef TRACE_LAUNCH_H
#define TRACE_LAUNCH_H

#include "master/ledger.h"
#include "master/options.h"
#include "master/trace/tracee.h"

struct launch {
    const char *path;
    pid_t pid;
    int socket; /* carries the word to start, and execve's errno back */
};

/* Forks the program's process, which waits. Call before superdbi changes anything that a child
 * inherits. */
void launch_prepare(struct launch *launch, const char *path, const struct options *options,
                    char *const *environment, struct ledger *ledger);

/* Returns once execve has succeeded: with the process stopped inside it, if `traced`. */
void launch_start(struct launch *launch, struct tracee *tracee, bool traced);

/* Steps of those, which `superdbi doctor` tries too. The first turns address randomisation off for
 * programs started from here on. The second returns 0 or -errno, and the third its remedy. */
bool launch_fix_addresses(void);
MUST_CHECK int launch_seize(pid_t pid);
const char *launch_explain_refusal(void);

#endif
