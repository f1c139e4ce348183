/* The program's signals. A delivery is a cut: the kernel builds the frame in the master, and the
 * next slice starts at the handler. A signal that comes at an arbitrary instruction is held until
 * a system call, or until the program has been moved to the start of a block. */
#ifndef FOLLOW_SIGNALS_H
#define FOLLOW_SIGNALS_H

#include "master/follow/process.h"

/* Takes a signal's stop, and resumes or parks the process. */
void signals_on_delivery(struct process *p, const siginfo_t *info);

/* Lets held signals come. */
void signals_stop_holding(struct process *p);

/* Says where the program stands. That is kept only if a signal will come before it moves. */
void signals_note_standing(struct process *p, enum standing standing);

/* Call after a trap of ours has raised SIGSEGV or SIGTRAP. If the signal was blocked or ignored,
 * the kernel has unblocked it and reset its action; this undoes that. */
void signals_repair(struct process *p, int signal);

/* These keep track of the mask and the actions. */
void signals_begin_call(struct process *p);
void signals_finish_call(struct process *p);

#endif
