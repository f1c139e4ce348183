/* What the bundled plug-ins share. */
#ifndef PLUGINS_PLUGIN_H
#define PLUGINS_PLUGIN_H

#include "../../common/allocate.h"

#include <stdlib.h>
#include <superdbi_cache.h>

static inline void refuse_argument(const char *name, const char *argument)
{
    if (*argument != '\0')
        sdbi_refuse("%s takes no argument, so leave out ':%s'", name, argument);
}

/* `otherwise` stands for no argument. */
static inline unsigned read_number(const char *name, const char *argument, unsigned otherwise,
                                   unsigned most)
{
    char *end;
    unsigned long number = *argument != '\0' ? strtoul(argument, &end, 10) : otherwise;
    if (*argument != '\0' && (*end != '\0' || number < 1 || number > most))
        sdbi_refuse("%s takes a number from 1 to %u after its colon, not '%s'", name, most,
                    argument);
    return (unsigned)number;
}

/* A time for each way, for a policy that evicts the oldest. */
struct stamps {
    uint64_t now;
    uint32_t ways;
    uint64_t times[];
};

static inline struct stamps *create_stamps(const sdbi_cache_geometry *geometry)
{
    struct stamps *stamps =
        allocate(1, sizeof *stamps + geometry->sets * geometry->ways * sizeof *stamps->times);
    stamps->ways = geometry->ways;
    return stamps;
}

static inline void stamp(void *self, const sdbi_cache_access *access, uint32_t way)
{
    struct stamps *stamps = self;
    stamps->times[access->set * stamps->ways + way] = ++stamps->now;
}

static inline uint32_t find_oldest(void *self, const sdbi_cache_access *access)
{
    const struct stamps *stamps = self;
    const uint64_t *times = &stamps->times[access->set * stamps->ways];
    uint32_t oldest = 0;
    for (uint32_t way = 1; way < stamps->ways; way++)
        oldest = times[way] < times[oldest] ? way : oldest;
    return oldest;
}

#endif
