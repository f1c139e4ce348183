/* Tries a call out in a throwaway clone. Some calls need their process let go before they are made,
 * which is a loss for nothing if they then fail. */
#ifndef ESCAPES_REHEARSAL_H
#define ESCAPES_REHEARSAL_H

#include "master/follow/process.h"

/* At the entry of a call that changes only its own thread or image, such as seccomp or execve.
 * Returns false if it succeeds, or if that cannot be found out. */
bool rehearsal_fails(struct thread *t);

#endif
