/* Giving up on a process: its interval is ended, and each thread is detached at its next stop, with
 * all that tracing changed undone. A cause finishes a sentence that starts "the program"; with
 * NULL, the ledger has it already or the user wants no result. */
#ifndef TREE_RELEASE_H
#define TREE_RELEASE_H

#include "master/follow/process.h"

/* The thread that has the turn must not be in a stop. */
void release_process(struct process *p, const char *cause);

/* These two are for a thread in a stop, which is detached at once. Its struct is freed later. */
void release_at_call(struct thread *t, const char *cause);

/* Does nothing if the cause is that it has been killed. `signal` is that of a delivery stop. */
void release_after_failure(struct thread *t, int signal, const char *action, int err);

/* Takes a stop of a released process. */
void release_on_stop(struct thread *t, int status);

/* The last step, for a thread in a stop whose call is settled. `signal` is to be delivered. */
void release_thread(struct thread *t, int signal);

/* Stops the threads that are still attached. A call that waits is then made again, but one that has
 * moved some of its data first gets a little time to finish. Call until all are detached. */
void release_hurry(struct process *p);

/* The same with no such time, and waits until they are detached; in vain for one that waits long
 * for a disk. */
void release_at_once(struct process *p);

#endif
