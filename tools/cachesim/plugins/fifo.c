/* Evicts the line that came in first. */
#include "plugin.h"

struct fifo {
    uint32_t ways;
    uint32_t oldest[]; /* of each set */
};

static void *create(const sdbi_cache_geometry *geometry, const char *argument)
{
    refuse_argument("fifo", argument);
    struct fifo *fifo = allocate(1, sizeof *fifo + geometry->sets * sizeof *fifo->oldest);
    fifo->ways = geometry->ways;
    return fifo;
}

static uint32_t choose_victim(void *self, const sdbi_cache_access *access)
{
    struct fifo *fifo = self;
    uint32_t victim = fifo->oldest[access->set];
    fifo->oldest[access->set] = (victim + 1) % fifo->ways;
    return victim;
}

SDBI_CACHE_PLUGIN(.create = create, .choose_victim = choose_victim);
