/* -repeatable: fixed random bytes, and a clock that ticks each time it is read. */
#ifndef RECORD_REPEATABLE_H
#define RECORD_REPEATABLE_H

#include "master/record/call.h"

#include <time.h>

struct repeatable {
    uint64_t elapsed_ns;
    uint64_t random_state;
    struct timespec deadline; /* as the program gave it, while the real one stands in its place */
};

void repeatable_fill_random(struct repeatable *state, const struct tracee *t, guest_addr address,
                            uint64_t size);

/* Ticks, and returns the nanoseconds since the start. */
uint64_t repeatable_tick(struct repeatable *state);

void repeatable_begin_call(struct repeatable *state, const struct tracee *t,
                           const struct call *call);

/* Overwrites the call's outputs and its result. */
void repeatable_finish_call(struct repeatable *state, const struct tracee *t, struct call *call);

#endif
