/* In a shared-memory group, one thread at a time has the turn, and runs the program. It gives up
 * the turn when it falls asleep in a call, or comes to a spin site. If it runs long while others
 * are ready, it loses the turn at a call, or else at a boundary that is made for that. */
#ifndef TURNS_TURNS_H
#define TURNS_TURNS_H

#include "master/capture/process/process.h"
#include "master/capture/spins/dry_run.h"

#define FIRST_LOOK_NS (MILLISECOND_NS / 2)

/* Moves the process to `group`. With NULL it gets a group of its own, in which a thread of it that
 * has the turn keeps it. */
void memory_group_enter(struct process *p, struct memory_group *group);
void memory_group_leave(struct process *p);

/* Whether any process in that one's group is analysed. If none is, its threads take no turns. */
bool memory_group_is_analysed(const struct process *member);

/* Moves all processes of `other` to `group`. None of them may have an open interval. */
void memory_group_absorb(struct tree *tree, struct memory_group *group, struct memory_group *other);

/* Queues a stopped thread for the turn. `status` is the stop to deal with then, or 0 for none. */
void turn_request(struct thread *t, int status);

/* The holder loses the turn. The first leaves it out until its next stop; the second queues it. */
void turn_give_up(struct thread *t);
void turn_pass(struct thread *t, enum readiness why);

/* The first gives the turn of a parent that waits in vfork to its child. The second gives the turn
 * back to that parent, if nobody has it. */
void turn_lend(struct thread *parent, struct thread *child);
void turn_take_back(struct thread *t);

/* Whether another thread is in a call that may have written to the holder's memory unseen. */
bool turn_has_unknown_writer(const struct thread *holder);

/* Takes a thread that is gone, or no longer followed, out of the turns. */
void turn_withdraw(struct thread *t);

/* Hands the turn on if that is due, and returns the new holder, whose `waiting_status` the caller
 * must deal with. Otherwise returns NULL, and may set `*deadline` to when to call again. */
struct thread *turn_poll(struct process *p, uint64_t *deadline);

void turn_restart_clock(struct memory_group *group);
bool turn_is_due_at_call(const struct memory_group *group);

/* looks.c: when the holder is next to be stopped for a look; and that look, which may end its turn.
 */
uint64_t looks_next_ns(const struct process *p);
void looks_take(struct thread *t);
/* The dry run of a look, as far as there is time for those. */
struct dry_run looks_foresee(const struct thread *t);

/* Before a timer boundary: if the thread waits there, tells the slice, whose audit needs to know.
 */
void looks_name_last_loop(const struct thread *t);

/* rests.c */

/* No turn starts before this time. */
uint64_t rests_until_ns(const struct memory_group *group);

/* For a ready thread that is about to get the turn. */
void rests_note_turn(struct thread *t);

/* sharers.c: processes that share memory. */

/* As the turn passes from `last`, which may be NULL, to another process. */
void sharers_switch(struct process *last, struct process *next);

/* For a thread that gives up the turn in a call; and at the end of any call. */
void sharers_note_sleep(struct thread *t);
void sharers_finish_call(const struct thread *t);

/* vforks.c */

/* For a new process that has its parent's address space. */
void vforks_share(struct process *child, struct process *parent);

/* At the entry of a vfork. Returns whether the interval stays open; if not, the call is a cut. */
bool vforks_keep_interval_open(struct thread *t);

/* For each snapshot that starts an interval, and each that ends one at an execve or an exit. */
void vforks_note_start(const struct process *p, struct snapshot *start);
void vforks_note_end(const struct thread *t, struct snapshot *end);

/* At the exit of any call. After a vfork, journals what the child wrote, or ends the interval. */
void vforks_finish_call(const struct thread *t);

/* When a process executes a program or ends. */
void vforks_stop_sharing(struct process *p);

/* Before a thread of `p` gets the turn from another process: ends the other sharers' intervals. */
void vforks_take_over(struct process *p);

/* After a call that has changed the mappings of `p`, and so those of all who share them. */
void vforks_pass_mappings_on(const struct process *p);

/* When `p` is released: from then on it writes its parent's memory unseen. */
void vforks_note_release(const struct process *p);

/* Whether an analysed child runs in the address space of `p`. */
bool vforks_has_followed_child(const struct process *p);

/* pauses.c: calls that wait until other processes have ended their intervals. */

/* At a call's entry, once its plan is known. Returns whether the thread must wait. */
bool pauses_begin(struct thread *t);

/* Returns true once the call may go ahead. */
bool pauses_try_to_finish(struct thread *t);

/* Call when the call has returned, or the thread is gone. */
void pauses_end(struct thread *t);

/* For a watched thread whose call has gone ahead: it may be waiting for a paused process. */
void pauses_end_if_asleep(struct thread *t);

/* Whether the process must end its interval, and open no other yet. One that runs directly need
 * only keep out of its lane. */
bool pauses_hold(const struct process *p);

/* Whether a call waits until the slices that map some file are gone. */
bool pauses_want_drain(const struct tree *tree);

#endif
