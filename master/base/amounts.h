/* An amount of memory, in each of the ways in which a host or a scheduler may count and limit it.
 */
#ifndef BASE_AMOUNTS_H
#define BASE_AMOUNTS_H

#include <stdint.h>

enum gauge {
    GAUGE_REAL,      /* each page once, as the host and control groups count */
    GAUGE_SUMMED,    /* the resident sizes of all processes, so a fork counts all pages again */
    GAUGE_COMMITTED, /* under vm.overcommit_memory=2: all that each process may write */
    GAUGES,
};

/* The room by a gauge that has no limit. */
#define BOUNDLESS UINT64_MAX

struct amounts {
    uint64_t bytes[GAUGES];
};

static inline uint64_t amounts_least(struct amounts amounts)
{
    uint64_t least = BOUNDLESS;
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++)
        least = amounts.bytes[gauge] < least ? amounts.bytes[gauge] : least;
    return least;
}

#endif
