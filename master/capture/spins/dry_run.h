/* Tells whether a stopped thread only waits, by emulating what it would do next on a copy of its
 * registers and memory. The answer only steers the turns, so a wrong one costs time and nothing
 * else. */
#ifndef SPINS_DRY_RUN_H
#define SPINS_DRY_RUN_H

#include "master/capture/process/process.h"

enum prospect {
    PROSPECT_UNKNOWN,
    PROSPECT_WORKS,
    PROSPECT_TALLIES, /* it goes round, and changes a word or two that others may see */
    PROSPECT_SPINS,   /* it goes round, and changes only what is its own, such as a counter */
    PROSPECT_REPEATS, /* it comes back to the very same state */
};

struct dry_run {
    enum prospect prospect;
    guest_addr site; /* where its loop has, or should have, its spin site; or 0 */
    uint16_t length; /* of one pass */
    bool watches_shared_memory;
    guest_addr last_pc; /* for the log */
    bool searches;      /* as a thread does that looks for work to steal */
    guest_addr polled;  /* the last address of shared memory that it has loaded; or 0 */
    bool moves_on;      /* the pass changes a register that calls preserve */
};

/* For a thread that has just passed a spin site, or a sched_yield: runs on to the next. */
struct dry_run dry_run_pass(const struct thread *t, bool watches_shared_memory);

/* For a thread that is anywhere. It gives a site only for a loop that is sure enough to be a wait.
 */
struct dry_run dry_run_find_loop(const struct thread *t);

#endif
