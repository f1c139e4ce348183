/* What a process keeps to tell when slices cannot follow it; see fallbacks/fallbacks.h. */
#ifndef PROCESS_FALLBACK_STATE_H
#define PROCESS_FALLBACK_STATE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A loop whose state recurs, while the process runs directly for it. */
struct loop_stay {
    enum {
        LOOP_NONE,
        LOOP_AWAITS_LANE,
        LOOP_RUNS,
        LOOP_WAS_SIGNALLED, /* so it may have ended */
    } state;
    pid_t thread;                    /* that runs it; 0 if that is not known */
    uint64_t start_cpu_ns, known_ns; /* the second is the CPU time for which it has surely run */
};

struct memory_stay {
    bool is_short;         /* it runs directly for want of memory */
    bool cannot_fork;      /* so its open interval can only end at a call */
    uint64_t copied_bytes; /* into its latest snapshot */
    uint64_t unseen_bytes; /* that its calls have asked for since the last look */
    uint64_t filling_ns;   /* how soon it may have used up what it can spare */
    uint64_t next_review_ns;
};

struct fallback_state {
    GHashTable *rings; /* of io_uring that it has set up, by inode; NULL before the first */
    bool has_heir;     /* a process that is not followed may still have its shared memory */
    uint64_t next_census_ns;
    struct loop_stay loop;
    struct memory_stay memory;
};

#endif
