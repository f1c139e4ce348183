#include "tests/unit/reference_cache.h"

#include <stddef.h>

enum {
    DISTANT = 3,
};

static uint64_t last_use(const struct reference_way *set, uint64_t first, uint64_t count)
{
    uint64_t last = 0;
    for (uint64_t way = first; way < first + count; way++)
        last = set[way].used_at > last ? set[way].used_at : last;
    return last;
}

static uint64_t find_victim(const struct reference_cache *cache, struct reference_way *set)
{
    uint64_t victim = 0;
    for (uint64_t way = 0; way < cache->ways; way++) {
        if (!set[way].valid)
            return way;
        if (cache->policy == POLICY_FIFO ? set[way].filled_at < set[victim].filled_at
                                         : set[way].used_at < set[victim].used_at)
            victim = way;
    }
    if (cache->policy == POLICY_PLRU) { /* always into the half that was used less lately */
        victim = 0;
        for (uint64_t half = cache->ways / 2; half > 0; half /= 2)
            victim += last_use(set, victim, half) > last_use(set, victim + half, half) ? half : 0;
    }
    while (cache->policy == POLICY_SRRIP) {
        for (uint64_t way = 0; way < cache->ways; way++) {
            if (set[way].prediction == DISTANT)
                return way;
        }
        for (uint64_t way = 0; way < cache->ways; way++)
            set[way].prediction++;
    }
    return victim;
}

struct reference_way *reference_find(struct reference_cache *cache, uint64_t line)
{
    struct reference_way *set = cache->contents[line % cache->sets];
    for (uint64_t way = 0; way < cache->ways; way++) {
        if (set[way].valid && set[way].line == line)
            return &set[way];
    }
    return NULL;
}

void reference_use(struct reference_cache *cache, struct reference_way *way)
{
    way->used_at = ++cache->now;
    way->prediction = 0;
}

struct reference_way reference_fill(struct reference_cache *cache, uint64_t line, bool dirty)
{
    struct reference_way *set = cache->contents[line % cache->sets];
    struct reference_way *way = &set[find_victim(cache, set)], former = *way;
    cache->now++;
    *way = (struct reference_way){true, line, cache->now, cache->now, DISTANT - 1, dirty, false};
    return former;
}

static bool misses(struct reference_cache *cache, uint64_t line, bool is_prefetch)
{
    struct reference_way *way = reference_find(cache, line);
    if (way == NULL)
        reference_fill(cache, line, false);
    else if (!is_prefetch)
        reference_use(cache, way);
    return way == NULL;
}

bool reference_access(struct reference_cache *cache, uint64_t address, uint64_t size)
{
    bool missed = false;
    for (uint64_t line = address / cache->line_bytes;
         line <= (address + size - 1) / cache->line_bytes; line++) {
        missed |= misses(cache, line, false);
        if (cache->prefetches_next_line)
            cache->prefetches += misses(cache, line + 1, true);
    }
    return missed;
}

unsigned reference_invalidate(struct reference_cache *cache, uint64_t address, uint64_t size)
{
    unsigned count = 0;
    for (uint64_t line = address / cache->line_bytes;
         line <= (address + size - 1) / cache->line_bytes; line++) {
        struct reference_way *set = cache->contents[line % cache->sets];
        for (uint64_t way = 0; way < cache->ways; way++) {
            count += set[way].valid && set[way].line == line;
            set[way].valid &= set[way].line != line;
        }
    }
    return count;
}
