/* Calls that end for no reason but that they are traced, and are made again. */
#ifndef FOLLOW_RESTARTS_H
#define FOLLOW_RESTARTS_H

#include "master/follow/process.h"

/* Whether the call has a timeout in milliseconds, from which a restart takes the time gone by. */
bool restarts_shorten_timeout(const struct call *call);

/* At a call's exit. Returns true if, once resumed, it starts again unless a handler runs. */
bool restarts_call(struct thread *t);

/* For a thread that is about to be detached, in a call that has ended or been interrupted. It is
 * settled, and left as at that call's exit, with a restart that needs no tracer. `*signal`
 * is that of a delivery stop, and becomes 0 if it is queued again. */
void restarts_hand_over(struct thread *t, int *signal);

/* The kernel may have set an interrupted call's restart up already. This puts the thread back at
 * the call's exit. */
void restarts_undo_rewind(struct thread *t);

/* The kernel remembers where the outputs of a relayed sleep were sent. This tells it their real
 * place. `signal` is as for tracee_borrow, and becomes 0 once it is queued again. */
void restarts_renew_block(struct thread *t, int *signal);

#endif
