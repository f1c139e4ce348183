/* Of a crew, one thread at a time runs the program. It gives up the turn when it falls asleep in a
 * call. If it runs long while others are ready, it loses the turn at a call, or else at a boundary
 * that is made for that. */
#ifndef TREE_TURNS_H
#define TREE_TURNS_H

#include "master/follow/process.h"

/* Gives the process a crew of its own, or puts it in `crew`. If one of its threads has the turn, it
 * keeps that in a crew of its own. */
void crew_enter(struct process *p, struct crew *crew);
void crew_leave(struct process *p);

/* Moves all processes of `other` to `crew`. None of them may have an open interval. */
void crew_absorb(struct tree *tree, struct crew *crew, struct crew *other);

/* Has the stop dealt with now, or when the thread has the turn. 0 stands for none. */
void turn_request(struct thread *t, int status);

/* For the holder: until its next stop; or until its next turn. */
void turn_give_up(struct thread *t);
void turn_pass(struct thread *t);

/* For the holder, as it waits in vfork: the child has the next turn. The second function gives it
 * back if nobody has it. */
void turn_lend(struct thread *parent, struct thread *child);
void turn_take_back(struct thread *t);

/* Whether another thread is in a call that may have written to the holder's memory unseen. */
bool turn_has_unknown_writer(const struct thread *holder);

/* For a thread that is gone, or no longer followed. */
void turn_withdraw(struct thread *t);

/* Hands the turn on if that is due. Returns when to call again at the latest, or UINT64_MAX. */
uint64_t turn_poll(struct process *p);

void turn_restart_clock(struct crew *crew);
bool turn_is_due_at_call(const struct crew *crew);

/* While others are ready, the holder is stopped now and then to see whether its turn is over. */
uint64_t turn_next_look_ns(const struct crew *crew);
bool turn_wants_look(const struct crew *crew);
void turn_look_for_spinning(struct thread *t);

#endif
