/* Tree pseudo-LRU. Each set has a binary tree over its ways, whose nodes point away from the half
 * that was used last. Node N has the children 2N and 2N + 1, and way W is the leaf `ways` + W. */
#include "plugin.h"

struct plru {
    uint32_t ways;
    bool points_right[];
};

static void *create(const sdbi_cache_geometry *geometry, const char *argument)
{
    refuse_argument("plru", argument);
    if (geometry->ways & (geometry->ways - 1))
        sdbi_refuse("plru needs a number of ways that is a power of two, not %u", geometry->ways);
    struct plru *plru = allocate(1, sizeof *plru + geometry->sets * geometry->ways);
    plru->ways = geometry->ways;
    return plru;
}

static void note_use(void *self, const sdbi_cache_access *access, uint32_t way)
{
    struct plru *plru = self;
    for (uint32_t node = plru->ways + way; node > 1; node /= 2)
        plru->points_right[access->set * plru->ways + node / 2] = node % 2 == 0;
}

static uint32_t choose_victim(void *self, const sdbi_cache_access *access)
{
    const struct plru *plru = self;
    uint32_t node = 1;
    while (node < plru->ways)
        node = 2 * node + plru->points_right[access->set * plru->ways + node];
    return node - plru->ways;
}

SDBI_CACHE_PLUGIN(.create = create, .on_hit = note_use, .choose_victim = choose_victim,
                  .on_fill = note_use);
