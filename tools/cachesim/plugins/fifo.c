/* Evicts the line that came in first. */
#include "plugin.h"

static void *create(const sdbi_cache_geometry *geometry, const char *argument)
{
    refuse_argument("fifo", argument);
    return create_stamps(geometry);
}

SDBI_CACHE_PLUGIN(.create = create, .choose_victim = find_oldest, .on_fill = stamp);
