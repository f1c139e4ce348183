/* On every access, prefetches the lines that follow. The argument is how many; the default is 1. */
#include "plugin.h"

struct next_line {
    uint64_t line_bytes;
    size_t degree;
};

static void *create(const sdbi_cache_geometry *geometry, const char *argument)
{
    struct next_line *next_line = allocate(1, sizeof *next_line);
    next_line->line_bytes = geometry->line_bytes;
    next_line->degree = read_number("next-line", argument, 1, SDBI_CACHE_MAX_PREFETCHES);
    return next_line;
}

static size_t prefetch(void *self, const sdbi_cache_access *access, bool hit,
                       uint64_t addresses[SDBI_CACHE_MAX_PREFETCHES])
{
    (void)hit;
    const struct next_line *next_line = self;
    for (size_t i = 0; i < next_line->degree; i++)
        addresses[i] = access->address + (i + 1) * next_line->line_bytes;
    return next_line->degree;
}

SDBI_CACHE_PLUGIN(.create = create, .prefetch = prefetch);
