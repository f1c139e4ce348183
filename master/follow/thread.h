/* Takes the stops of a thread that has the turn, and passes each to syscalls.c, signals.c or
 * traps.c. */
#ifndef FOLLOW_THREAD_H
#define FOLLOW_THREAD_H

#include "master/follow/process.h"

void thread_on_stop(struct thread *t, int status);

/* For one that has not run since it was made or since it lost the turn, and has the turn now. */
void thread_go_on(struct thread *t);

/* Lets it go on if it is parked and may, and stops it if a boundary is due. Returns when to call
 * again at the latest, or UINT64_MAX. */
uint64_t thread_poll(struct thread *t);

/* Does nothing if it has been parked or released meanwhile. */
void thread_resume(struct thread *t, int signal);
void thread_park(struct thread *t, enum parking waiting_for);

/* Whether it is still there to be followed. */
static inline bool thread_is_followed(const struct thread *t)
{
    return t->process->mode == MODE_ANALYSED && !t->tracee.ended;
}

#endif
