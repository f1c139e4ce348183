/* Static re-reference interval prediction with hit priority, after Jaleel, Theobald, Steely and
 * Emer (ISCA 2010). The argument is the number of bits for each line; the default is 2. */
#include "plugin.h"

struct srrip {
    uint32_t ways;
    uint8_t distant;
    uint8_t predictions[];
};

static void *create(const sdbi_cache_geometry *geometry, const char *argument)
{
    struct srrip *srrip = allocate(1, sizeof *srrip + geometry->sets * geometry->ways);
    srrip->ways = geometry->ways;
    srrip->distant = (uint8_t)((1U << read_number("srrip", argument, 2, 8)) - 1);
    return srrip;
}

static void on_hit(void *self, const sdbi_cache_access *access, uint32_t way)
{
    struct srrip *srrip = self;
    srrip->predictions[access->set * srrip->ways + way] = 0;
}

/* Ages the set until a line is distant, and takes the first such. */
static uint32_t choose_victim(void *self, const sdbi_cache_access *access)
{
    struct srrip *srrip = self;
    uint8_t *predictions = &srrip->predictions[access->set * srrip->ways];
    uint32_t victim = 0;
    for (uint32_t way = 1; way < srrip->ways; way++)
        victim = predictions[way] > predictions[victim] ? way : victim;
    uint8_t ageing = srrip->distant - predictions[victim];
    for (uint32_t way = 0; way < srrip->ways; way++)
        predictions[way] += ageing;
    return victim;
}

static void on_fill(void *self, const sdbi_cache_access *access, uint32_t way)
{
    struct srrip *srrip = self;
    srrip->predictions[access->set * srrip->ways + way] = srrip->distant - 1;
}

SDBI_CACHE_PLUGIN(.create = create, .on_hit = on_hit, .choose_victim = choose_victim,
                  .on_fill = on_fill);
