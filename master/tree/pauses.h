/* Some calls must wait until other processes have ended their intervals: those that change a file
 * that the others have mapped or that write their memory, and a SIGKILL, which leaves no time for a
 * boundary. */
#ifndef TREE_PAUSES_H
#define TREE_PAUSES_H

#include "master/follow/process.h"

/* At a call's entry, once its demand is known. Returns whether the thread must wait. */
bool pauses_begin(struct thread *t);

/* Returns true once the call may go ahead. */
bool pauses_try_to_finish(struct thread *t);

/* Call when the call has returned, or the thread is gone. */
void pauses_end(struct thread *t);

/* Whether the process must end its interval, and open no other yet. */
bool pauses_hold(const struct process *p);

#endif
