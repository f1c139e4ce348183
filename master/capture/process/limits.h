/* The limits that a program sets for itself. It reads back what it has set, and is held to it. But
 * snapshots and slices are its forks, and could never raise a hard limit again: so a lowered hard
 * limit is only noted, since the kernel enforces the soft one. And the soft limit on addresses is
 * wider than it seems, by what superdbi has mapped in the process.
 *
 * Each function is for a thread in a stop where calls may be injected. */
#ifndef PROCESS_LIMITS_H
#define PROCESS_LIMITS_H

#include "master/capture/process/process.h"

/* For getrlimit, setrlimit and prlimit64, in a process of any mode. The first may change the call's
 * arguments, or skip it. The second is for one that has succeeded. */
void limits_begin_call(struct thread *t);
void limits_finish_call(struct thread *t);

/* Widens the limit on addresses by what superdbi has mapped now, and by `more`. */
void limits_make_room(struct thread *t, uint64_t more);

/* At the entry of a call that maps memory: whether it would fail only because a lane takes up room
 * under the hard limit. */
bool limits_lane_is_in_the_way(struct thread *t);

/* As the first of its threads is released: makes a process's limits what they seem. */
void limits_apply(struct thread *t);

#endif
