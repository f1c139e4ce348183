/* Lets one set of superdbi's LRUs serve several cores.
 *
 * Threads take turns, so while a core runs, nothing else changes its caches. Each turn starts with
 * empty LRUs, and the lines that it touches are newer than all that the core had. So a hit in an
 * LRU is a hit, and an eviction is a miss. Only a line that fills an empty way is looked for in the
 * core's own set. At the turn's end, that set takes the order of the LRU's.
 *
 * The LRUs also note each line's first write. Another in the same turn would find no copy left.
 */
#ifndef CACHESIM_TURNS_H
#define CACHESIM_TURNS_H

#include "hierarchy.h"

/* The sets of one of the LRUs' caches that are not empty. */
struct used_sets {
    uint64_t sets;
    unsigned line_shift;
    bool *is_used;
    uint32_t *numbers;
    size_t count;
};

/* Caches that only note writes have no level, and are numbered after those that have. */
struct turns {
    struct hierarchy *h;
    size_t (*take_set)(size_t cache, size_t set, uint64_t *lines); /* as sdbi_lru_take_set */
    struct used_sets used[LEVELS_MAX];
    size_t cache_count;
    uint64_t *lines; /* room for any set */
};

/* `h` and `take_set` must have been set, and the hierarchy's caches. The sizes are those of
 * a cache that only notes writes. */
void turns_prepare(struct turns *turns, size_t write_sets, size_t write_ways);

/* For when the LRUs have been cleared. */
void turns_reset(struct turns *turns);

/* In place of hierarchy_run. */
void turns_run(struct turns *turns, const sdbi_miss *misses, size_t count);

/* Empties the LRUs into the running core's levels. */
void turns_end(struct turns *turns);

#endif
