/* Gives the scheduler a recording's slices, process by process, as the master gives it a live
 * run's. */
#ifndef REPLAY_FEEDER_H
#define REPLAY_FEEDER_H

#include "master/replay/stand_in.h"
#include "master/run.h"

struct feeder {
    struct run *run;
    const struct recording *recording;
    struct processor host;
    struct files files;
    uint64_t first, end; /* the slices for the tool; the end is excluded */

    bool follows_calls; /* through the slices before `first`, for the tool's function hooks */
    struct stand_in stand_in;
    struct snapshot *latest; /* or NULL */
    uint64_t latest_offset;

    struct strand *strand; /* of the process in hand */
    uint64_t next;         /* the slice to feed */
    GArray *births;
    size_t next_birth;
    uint64_t *legacies; /* by process */
};

/* Call with the first six members set. All of these exit at a damaged recording. */
void feeder_start(struct feeder *feeder);

/* Goes no further than the process in hand does. */
void feeder_feed_up_to(struct feeder *feeder, uint64_t end);

/* A slice that the scheduler does not get, and the state that it starts in. */
struct slice_inputs feeder_unpack(struct feeder *feeder, uint64_t number,
                                  struct state_record *state);

/* Feeds the rest. Returns once all are done with, or the scheduler has given up. */
void feeder_finish(struct feeder *feeder);

#endif
