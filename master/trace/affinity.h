/* Keeps the program's threads and the tracer on one core, where a ptrace stop costs a tenth of what
 * it does across two. Each thread is shown the CPU set that it would have had. */
#ifndef TRACE_AFFINITY_H
#define TRACE_AFFINITY_H

#include "master/record/call.h"

#include <sched.h>

struct affinity {
    cpu_set_t shown;
    int core;
    bool fixed; /* the program can tell cores apart, so it must stay */
    uint64_t ran_ns, queued_ns;
    uint64_t calls_away; /* from the tracer's core */
};

/* Returns the tracer's core. Call before the rest. */
int affinity_pin_tracer(void);

void affinity_pin(struct affinity *affinity, pid_t thread, bool fixed);
struct affinity affinity_inherit(const struct affinity *parent);

/* Moves the thread on to another core if it has had to share this one for long. */
void affinity_review(struct affinity *affinity, pid_t thread, bool brings_tracer);

/* Brings it back to the tracer once it has made many calls elsewhere. */
void affinity_note_call(struct affinity *affinity, pid_t thread);

/* After a sched_getaffinity or sched_setaffinity that `caller` has made about `thread`. */
void affinity_finish_call(struct affinity *affinity, pid_t thread, const struct tracee *caller,
                          const struct call *call);

void affinity_restore(const struct affinity *affinity, pid_t thread);

/* Puts `pid` on the core that the tracer is on. */
void affinity_bring_here(pid_t pid);

/* Lets `pid` run on any of the host's CPUs. */
void affinity_set_free(pid_t pid);

#endif
