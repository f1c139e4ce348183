/* New threads and processes, and the end of a thread. */
#ifndef TREE_BIRTHS_H
#define TREE_BIRTHS_H

#include "master/follow/process.h"

/* For the ptrace event of a clone or an exec, in a process of any mode. The thread stays stopped,
 * unless its process is let go for that clone. */
void births_on_event(struct thread *t, int event);

/* At the entry of an exit that leaves other threads. Frees the thread. */
void births_end_thread(struct thread *t);

#endif
