/* Keeps the program and the tracer on one core, where a ptrace stop costs a tenth of what it does
 * across two. The program is shown the CPU set that it would have had. */
#ifndef TRACE_AFFINITY_H
#define TRACE_AFFINITY_H

#include "master/record/call.h"

#include <sched.h>

struct affinity {
    cpu_set_t shown;
    int core;
    bool fixed; /* the program can tell cores apart, so it must stay */
    uint64_t ran_ns, queued_ns;
};

void affinity_pin(struct affinity *affinity, pid_t program, bool fixed);

/* Moves on to another core if the program has had to share this one for long. */
void affinity_review(struct affinity *affinity, pid_t program);

/* Call at the exit of every system call. */
void affinity_finish_call(struct affinity *affinity, const struct tracee *t,
                          const struct call *call);

void affinity_restore(const struct affinity *affinity, pid_t program);

/* Puts `pid` on the core that the tracer is on. */
void affinity_bring_here(pid_t pid);

/* Lets `pid` run on any of the host's CPUs. */
void affinity_set_free(pid_t pid);

#endif
