/* Evicts the line that was used longest ago. cachesim uses it beside a prefetcher. */
#include "plugin.h"

struct lru {
    uint64_t now;
    uint32_t ways;
    uint64_t last_use[];
};

static void *create(const sdbi_cache_geometry *geometry, const char *argument)
{
    refuse_argument("lru", argument);
    struct lru *lru = allocate(1, sizeof *lru + geometry->sets * geometry->ways * sizeof(uint64_t));
    lru->ways = geometry->ways;
    return lru;
}

static void note_use(void *self, const sdbi_cache_access *access, uint32_t way)
{
    struct lru *lru = self;
    lru->last_use[access->set * lru->ways + way] = ++lru->now;
}

static uint32_t choose_victim(void *self, const sdbi_cache_access *access)
{
    const struct lru *lru = self;
    const uint64_t *last_use = &lru->last_use[access->set * lru->ways];
    uint32_t oldest = 0;
    for (uint32_t way = 1; way < lru->ways; way++)
        oldest = last_use[way] < last_use[oldest] ? way : oldest;
    return oldest;
}

SDBI_CACHE_PLUGIN(.create = create, .on_hit = note_use, .choose_victim = choose_victim,
                  .on_fill = note_use);
