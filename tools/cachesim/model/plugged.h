/* A last level that plug-ins steer. It exists once, where slices are reduced. */
#ifndef CACHESIM_PLUGGED_H
#define CACHESIM_PLUGGED_H

#include <superdbi_cache.h>

struct plugin {
    const struct sdbi_cache_plugin *calls; /* NULL if there is none */
    void *self;
};

struct plugged_cache {
    sdbi_cache_geometry geometry;
    struct plugin policy, prefetcher;
    uint64_t *tags;      /* a line's number plus one; 0 is an empty way */
    uint64_t prefetches; /* that brought a line in */
};

/* Each name is `NAME[:ARGUMENT]`, of a bundled plug-in or a file. The prefetcher may be NULL. */
struct plugged_cache *plugged_create(sdbi_cache_geometry geometry, const char *policy,
                                     const char *prefetcher);

/* Returns whether any of its lines missed. */
bool plugged_access(struct plugged_cache *cache, uint64_t pc, uint64_t address, unsigned size,
                    sdbi_cache_kind kind);

void plugged_report(const struct plugged_cache *cache, sdbi_report *out);

#endif
