/* Calls past which a process cannot be followed: it enters a sandbox, or gets another tracer. It is
 * let go only if the call succeeds, and changes something. */
#ifndef ESCAPES_ESCAPES_H
#define ESCAPES_ESCAPES_H

#include "master/follow/process.h"

/* At a call's entry, in a process of any mode. It may correct the call's rule, and let processes
 * go, the thread's own too. */
void escapes_enter_call(struct thread *t);

/* Just before the call is made, once any snapshot has been taken. */
void escapes_begin_call(struct thread *t);

/* At the exit, once the call is journalled. It may let the thread go. */
void escapes_finish_call(struct thread *t);

/* Whether the clone that it is making takes its process out of reach, and the child with it. */
bool escapes_by_clone(const struct thread *t);

/* At the event of such a clone, once the process is released. Detaches both threads. */
void escapes_finish_clone(struct thread *parent, struct thread *child, int child_status);

#endif
