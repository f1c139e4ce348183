/* The LRUs that a tool has made, whose contents are the JIT's, and its tally. */
#ifndef SDK_LRU_H
#define SDK_LRU_H

#include <superdbi.h>

enum {
    LRUS_MAX = 128,
    LRU_CACHES_MAX = 512,
    LRU_MOST_LINES = 1 << 25,
    LRU_SMALLEST_LINE = 16,
    LRU_LARGEST_LINE = 1 << 30,
    LRU_LONGEST_ACCESS = 64,
};

struct sdbi_lru {
    uint64_t line_bytes;
    uint64_t fewest_sets; /* of its caches; 0 while it has none */
    bool is_for_fetches, notes_writes;
};

struct lru_shape {
    size_t lru, sets, ways;
};

extern struct sdbi_lru lrus[LRUS_MAX];
extern struct lru_shape lru_shapes[LRU_CACHES_MAX]; /* by a cache's number */
extern size_t lru_count, lru_cache_count;
extern void (*lru_take)(const sdbi_miss *misses, size_t count); /* or NULL */
extern sdbi_tally *tally;                                       /* or NULL */

#endif
