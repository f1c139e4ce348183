/* A policy for cachesim that keeps the lines which came first, and counts those that it leaves out.
 */
#include <stdlib.h>
#include <superdbi_cache.h>

static void *create(const sdbi_cache_geometry *geometry, const char *argument)
{
    (void)geometry, (void)argument;
    return calloc(1, sizeof(uint64_t));
}

static uint32_t choose_victim(void *self, const sdbi_cache_access *access)
{
    (void)access;
    ++*(uint64_t *)self;
    return SDBI_CACHE_BYPASS;
}

static void report(void *self, sdbi_report *out)
{
    sdbi_report_count(out, "bypasses", *(uint64_t *)self);
}

SDBI_CACHE_PLUGIN(.create = create, .choose_victim = choose_victim, .report = report);
