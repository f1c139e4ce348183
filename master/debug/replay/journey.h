/* The target for a run in slices, live or recorded. gdb sees replays of them. */
#ifndef REPLAY_JOURNEY_H
#define REPLAY_JOURNEY_H

#include "master/debug/replay/workers.h"
#include "master/debug/target/target.h"

/* A point in the run: before an instruction of a slice, or at AT_SLICE_END. */
struct place {
    uint64_t slice, offset;
};

struct journey {
    struct debugger debugger;
    struct history history;
    struct worker_pool replays, tool_searches;
    bool tool_can_stop;

    struct place here;
    struct place told;    /* where the tool has stopped the program last */
    struct place blocked; /* where a slice that cannot be replayed has stopped it */
    uint64_t image_start; /* the first slice of the program that gdb has loaded */
};

extern const struct target replay_target;

#endif
