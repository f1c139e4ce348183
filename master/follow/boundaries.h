/* Ending the open interval and starting the next. If a snapshot cannot be taken, these release
 * the process. After opening an interval they may park it. */
#ifndef FOLLOW_BOUNDARIES_H
#define FOLLOW_BOUNDARIES_H

#include "master/follow/process.h"

/* If it is time to look, finds whether a boundary is due, and returns true. */
bool boundary_review(struct process *p);

/* Whether the boundary that is due may be made wherever the program is. */
bool boundary_may_use_signature(const struct process *p);

/* Makes the boundary that is due, here: one snapshot ends an interval and starts the next. */
void boundary_pass(struct process *p, enum end_kind kind);

/* The same, if one is due. Call just after an event. */
void boundary_pass_if_due(struct process *p);

/* Starts an interval, after a cut. */
void boundary_open(struct process *p);

/* Ends the interval at the call in progress. `with_reference` needs it to be at the entry. */
void boundary_at_call(struct process *p, enum reason reason, bool with_reference);

/* Ends the interval at a signal that will kill the program. With a reference, the signal is
 * queued again and must not be passed on. */
void boundary_at_death(struct process *p, struct end_record *end, int signal, bool with_reference);

/* Ends the interval, if one is open, where a signal came, and starts one at its handler. */
void boundary_at_handler(struct process *p, struct end_record *end);

/* Ends the interval, if one is open, at its last record. */
void boundary_cut_short(struct process *p);

#endif
