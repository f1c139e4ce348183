/* Calls that end for no reason but that they are traced, and are made again.
 *
 * The kernel drops an ignored signal as it is sent, unless its thread is traced. Then the signal
 * wakes the thread, as does any interruption by the tracer, and a call that waits fails with EINTR,
 * starts its timeout anew, or returns the part that it has moved. Here such a call goes on, unless
 * a handler runs in its thread or job control stops its process, which would have ended it natively
 * too. */
#ifndef WAITS_RESTARTS_H
#define WAITS_RESTARTS_H

#include "master/follow/process.h"

/* At a call's first entry, once its rule is known. It may make that a skip. */
void restarts_note_entry(struct thread *t);

/* At a call's exit. Returns true if, once resumed, it starts again unless a handler runs. Otherwise
 * the call and the registers have its final result. */
bool restarts_call(struct thread *t);

/* At the entry that follows. */
void restarts_go_on(struct thread *t);

/* For a thread that has just been attached to. If that has cut a transfer short, it will go on. */
void restarts_take_over(struct thread *t);

/* For a thread that is not analysed, at a system call's stop. Does those two and returns true if
 * the stop is part of a call that goes on. */
bool restarts_take_stop(struct thread *t);

/* Ends the calls whose time is up. Returns when to call again at the latest, or UINT64_MAX. */
uint64_t restarts_poll(struct process *p);

/* Wakes a thread that waits in a call, which then goes on if it has time left. */
void restarts_interrupt(struct thread *t);

/* For a call that was to start again, when it ends after all. It is put back at its exit. */
void restarts_call_off(struct thread *t);

/* For a thread that is about to be detached, in a call that has ended or been interrupted. It is
 * settled, and left as at that call's exit, with a restart that needs no tracer. `*signal`
 * is that of a delivery stop, and becomes 0 if it is queued again. */
void restarts_hand_over(struct thread *t, int *signal);

/* The kernel remembers where the outputs of a relayed sleep were sent. This tells it their real
 * place. `signal` is as for tracee_borrow, and becomes 0 once it is queued again. */
void restarts_renew_block(struct thread *t, int *signal);

#endif
