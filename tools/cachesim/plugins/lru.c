/* Evicts the line that was used longest ago, as cachesim does by itself. */
#include "plugin.h"

static void *create(const sdbi_cache_geometry *geometry, const char *argument)
{
    refuse_argument("lru", argument);
    return create_stamps(geometry);
}

SDBI_CACHE_PLUGIN(.create = create, .on_hit = stamp, .choose_victim = find_oldest,
                  .on_fill = stamp);
