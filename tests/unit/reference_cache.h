/* The plainest cache that could be written: a search over time stamps, with no slices. */
#ifndef TESTS_REFERENCE_CACHE_H
#define TESTS_REFERENCE_CACHE_H

#include <stdbool.h>
#include <stdint.h>

enum {
    REFERENCE_SETS_MAX = 32,
    REFERENCE_WAYS_MAX = 32,
};

enum reference_policy {
    POLICY_LRU,
    POLICY_FIFO,
    POLICY_PLRU,
    POLICY_SRRIP,
    POLICY_COUNT,
};

struct reference_cache {
    uint64_t sets, ways, line_bytes;
    enum reference_policy policy;
    bool prefetches_next_line;
    uint64_t now, prefetches;
    struct reference_way {
        bool valid;
        uint64_t line, filled_at, used_at;
        unsigned prediction;
        bool dirty, removed; /* for reference_machine.c */
    } contents[REFERENCE_SETS_MAX][REFERENCE_WAYS_MAX];
};

/* NULL if the line is not there. */
struct reference_way *reference_find(struct reference_cache *cache, uint64_t line);
void reference_use(struct reference_cache *cache, struct reference_way *way);

/* Returns what the way held before. */
struct reference_way reference_fill(struct reference_cache *cache, uint64_t line, bool dirty);

/* Returns whether any of its lines missed. */
bool reference_access(struct reference_cache *cache, uint64_t address, uint64_t size);

/* Returns how many of its lines the cache had. */
unsigned reference_invalidate(struct reference_cache *cache, uint64_t address, uint64_t size);

#endif
