/* The two stops of a system call. Each function resumes, parks or releases the process. */
#ifndef FOLLOW_SYSCALLS_H
#define FOLLOW_SYSCALLS_H

#include "master/follow/process.h"

/* `was_interrupted`: a PTRACE_INTERRUPT was sent, and this stop came first. */
void syscalls_on_entry(struct process *p, bool was_interrupted);
void syscalls_on_exit(struct process *p);

/* A handler is about to run: the call that waited to be restarted has ended as it stands. */
void syscalls_end_interrupted_call(struct process *p);

#endif
