/* A cache that plug-ins may steer. It is simulated only where slices are reduced. */
#ifndef CACHESIM_PLUGGED_H
#define CACHESIM_PLUGGED_H

#include "tag_store.h"

#include <string.h>

struct plugged_cache {
    sdbi_cache_geometry geometry;
    struct tag_store store;
    struct plugin prefetcher;
    uint64_t prefetches; /* that brought a line in */
};

/* Each name is `NAME[:ARGUMENT]`, of a bundled plug-in or a file; or NULL, for LRU and for no
 * prefetcher. Their options' names begin with `prefix`. */
struct plugin_names {
    const char *prefix, *policy, *prefetcher;
};

static inline bool needs_policy(struct plugin_names names)
{
    return names.policy != NULL && strcmp(names.policy, "lru") != 0;
}

static inline bool needs_plugins(struct plugin_names names)
{
    return needs_policy(names) || names.prefetcher != NULL;
}

struct plugged_cache *plugged_create(sdbi_cache_geometry geometry, struct plugin_names names);

/* For a cache with a prefetcher: shows that an access, and returns how many addresses it wants. */
size_t plugged_ask_prefetcher(const struct plugged_cache *cache, const sdbi_cache_access *access,
                              bool hit, uint64_t addresses[SDBI_CACHE_MAX_PREFETCHES]);

/* For a last level of the default model. Returns whether any of the access's lines missed. */
bool plugged_access(struct plugged_cache *cache, uint64_t pc, uint64_t address, unsigned size,
                    sdbi_cache_kind kind);

bool plugged_has_report(const struct plugged_cache *cache);
void plugged_report(const struct plugged_cache *cache, sdbi_report *out);

#endif
