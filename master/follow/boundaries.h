/* Ending a process's open interval and starting the next. If a snapshot cannot be taken, these
 * release the process. Where they would open an interval, they may park the thread. */
#ifndef FOLLOW_BOUNDARIES_H
#define FOLLOW_BOUNDARIES_H

#include "master/follow/process.h"

/* If it is time to look, finds whether a boundary is due, and returns true. */
bool boundary_review(struct process *p, uint64_t now);

/* Whether the boundary that is due may be made wherever the program is. */
bool boundary_may_use_signature(const struct process *p);

/* A milestone is no boundary, but is placed as one is: at the start of a block. */
bool boundary_wants_milestone(const struct process *p);
void boundary_put_milestone(struct thread *t);

/* Makes a boundary at the start of a block: one snapshot ends an interval and starts the next.
 * Returns false if it has to be put off. */
bool boundary_at_signature(struct thread *t, bool passes_turn);

/* The same, if one is due. Call just after an event. */
void boundary_pass_if_due(struct thread *t);

/* Starts an interval, after a cut. */
void boundary_open(struct thread *t);

/* Ends the interval at the call in progress. `with_reference` needs it to be at the entry. */
void boundary_at_call(struct thread *t, enum reason reason, bool with_reference);

/* Ends the interval at a signal that will kill the process. With a reference, the signal is
 * queued again and must not be passed on. */
void boundary_at_death(struct thread *t, struct end_record *end, int signal, bool with_reference);

/* Ends the interval, if one is open, where a signal came, and starts one at its handler. */
void boundary_at_handler(struct thread *t, struct end_record *end, int signal);

/* Whether the journal is at rest, or could be: no instruction has run that it cannot place. */
bool boundary_is_placed(const struct process *p);

/* Ends the interval, if one is open, at its last record. It is cut short unless it is placed. */
void boundary_close(struct process *p, enum reason reason);

/* The journal's side of a switch of threads. It may rest when its thread is in a call, or has not
 * run since the last record. */
void boundary_let_rest(struct thread *t);
void boundary_bring_in(struct thread *t);

/* Tells slices that the thread has ended. */
void boundary_note_thread_end(struct thread *t);

#endif
