/* The program's signals. A delivery is a cut: the kernel builds the frame in the master, and the
 * next slice starts at the handler. A signal that comes at an arbitrary instruction is held until
 * a system call, or until the program has been moved to the start of a block. */
#ifndef FOLLOW_SIGNALS_H
#define FOLLOW_SIGNALS_H

#include "master/follow/process.h"

/* Takes a signal's stop, and resumes or parks the thread. */
void signals_on_delivery(struct thread *t, const siginfo_t *info);

/* For a thread whose next instruction is a system call, which a signal is then to interrupt. */
void signals_hold_until_call(struct thread *t);

/* Lets held signals come. */
void signals_stop_holding(struct thread *t);

/* For a thread at a call's entry: blocks the ignored signals, so that none can interrupt the call.
 * One that gets a handler meanwhile must come after all, which the second function sees to. */
void signals_hold_ignored(struct thread *t);
void signals_note_new_action(struct process *p, int signal);

/* Whether a signal is waiting that can have woken the thread. */
bool signals_are_queued(const struct thread *t);

/* Whether, but for tracing, the kernel would have dropped the signal as it was sent. */
bool signals_is_dropped_natively(const struct thread *t, int signal);

/* At a signal's stop, in a process of any mode. Returns true if it neither runs a handler nor
 * kills. */
bool signals_note_arrival(struct thread *t, int signal);

/* Says where the thread stands. That is kept only if a signal will come before it moves. */
void signals_note_standing(struct thread *t, enum standing standing);

/* The same, where a stop for job control or an interruption will. */
void signals_set_standing(struct thread *t, enum standing standing);
enum standing signals_standing(const struct thread *t);

/* Call after a trap of ours has raised SIGSEGV or SIGTRAP. If the signal was blocked or ignored,
 * the kernel has unblocked it and reset its action; this undoes that. */
void signals_repair(struct thread *t, int signal);

/* These keep track of the mask and the actions. */
void signals_begin_call(struct thread *t);
void signals_finish_call(struct thread *t);
void signals_start_image(struct thread *t);
MUST_CHECK int signals_read_actions(struct thread *t);

#endif
