/* -repeatable: fixed random bytes, and a clock that ticks each time it is read. */
#ifndef RECORD_REPEATABLE_H
#define RECORD_REPEATABLE_H

#include "master/record/call.h"

#include <time.h>

/* Each process has its own. */
struct repeatable {
    uint64_t elapsed_ns;
    uint64_t random_state;
};

/* For a child: it goes on with the clock, and draws other bytes than its parent and siblings. */
struct repeatable repeatable_inherit(struct repeatable *parent);

void repeatable_fill_random(struct repeatable *state, const struct tracee *t, guest_addr address,
                            uint64_t size);

/* Ticks, and returns the nanoseconds since the start. */
uint64_t repeatable_tick(struct repeatable *state);

/* If the call waits until a time of the program's clock, puts that in `real` by the true one, and
 * returns the number of the argument that it must stand in for. Otherwise returns -1. */
int repeatable_find_deadline(const struct repeatable *state, const struct tracee *t,
                             const struct call *call, struct timespec *real);

/* Overwrites the call's outputs and its result. */
void repeatable_finish_call(struct repeatable *state, const struct tracee *t, struct call *call);

#endif
