/* Closes the inputs that are not system calls: the vDSO, the time stamp counter and cpuid. */
#ifndef FOLLOW_TRAPS_H
#define FOLLOW_TRAPS_H

#include "master/follow/process.h"

/* Sets a new image up, at the exit of its execve. Releases the process on failure. */
void traps_arm(struct process *p);

/* A process let go with a trap still armed would die of it. `signal` is as for tracee_borrow. */
void traps_disarm(struct process *p, int signal);

/* If the signal comes from a trapped instruction, carries that out, journals it, resumes the
 * process and returns true. */
bool traps_emulate(struct process *p, const siginfo_t *info);

#endif
