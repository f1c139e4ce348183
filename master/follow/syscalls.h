/* The stops at a system call's entry and exit. Each resumes or parks the thread. */
#ifndef FOLLOW_SYSCALLS_H
#define FOLLOW_SYSCALLS_H

#include "master/follow/process.h"

void syscalls_on_entry(struct thread *t, bool was_interrupted);
void syscalls_on_exit(struct thread *t);

/* Reads the call and finds its rule, in a process of any mode. */
void syscalls_note_entry(struct thread *t);

/* For a call that was to be restarted, when a handler runs after all. */
void syscalls_end_interrupted_call(struct thread *t);

/* Undoes what was done to the call's arguments and result. It has returned, or been interrupted. */
void syscalls_settle(struct thread *t);

#endif
