#include "plugged.h"

#include "../../common/allocate.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

static const struct sdbi_cache_plugin *load(const char *prefix, const char *role, const char *name)
{
    char path[PATH_MAX];
    Dl_info own;
    dladdr(load, &own);
    snprintf(path, sizeof path, "%.*s../cachesim/%s%s",
             (int)(basename(own.dli_fname) - own.dli_fname), own.dli_fname, name,
             strstr(name, ".so") != NULL ? "" : ".so");
    if (strchr(name, '/') != NULL || access(path, F_OK) != 0)
        snprintf(path, sizeof path, "%s%s", strchr(name, '/') != NULL ? "" : "./", name);
    void *handle = dlopen(path, RTLD_NOW);
    if (handle == NULL)
        sdbi_refuse(
            "-%s%s cannot load %s; give a plug-in's path, or one of lru, fifo, plru, srrip, "
            "next-line and stride",
            prefix, role, dlerror());
    const struct sdbi_cache_plugin *calls = dlsym(handle, "sdbi_cache_plugin_definition");
    if (calls == NULL)
        sdbi_refuse("%s is no plug-in: define one with SDBI_CACHE_PLUGIN from <superdbi_cache.h>",
                    path);
    if (calls->api_version != SDBI_CACHE_API_VERSION)
        sdbi_refuse("%s was built for plug-in version %u, and cachesim has version %d: rebuild it",
                    path, calls->api_version, SDBI_CACHE_API_VERSION);
    return calls;
}

static struct plugin start(const char *prefix, const char *role, const char *given,
                           const sdbi_cache_geometry *geometry)
{
    const char *colon = strchrnul(given, ':');
    struct plugin plugin = {.calls = load(prefix, role, strndupa(given, (size_t)(colon - given)))};
    bool is_policy = strcmp(role, "policy") == 0;
    if (is_policy ? plugin.calls->choose_victim == NULL : plugin.calls->prefetch == NULL)
        sdbi_refuse("%s is no %s, since it lacks .%s", given, role,
                    is_policy ? "choose_victim" : "prefetch");
    if (plugin.calls->create != NULL)
        plugin.self = plugin.calls->create(geometry, colon + (*colon != '\0'));
    return plugin;
}

struct plugged_cache *plugged_create(sdbi_cache_geometry geometry, struct plugin_names names)
{
    struct plugged_cache *cache = allocate(1, sizeof *cache);
    cache->geometry = geometry;
    struct plugin policy = {0};
    if (needs_policy(names))
        policy = start(names.prefix, "policy", names.policy, &cache->geometry);
    cache->store = store_create(geometry.sets, geometry.ways, policy);
    if (names.prefetcher == NULL)
        return cache;
    /* One plug-in in both roles is one instance, so that the two can work together. */
    if (policy.calls != NULL && policy.calls->prefetch != NULL &&
        strcmp(names.prefetcher, names.policy) == 0)
        cache->prefetcher = policy;
    else
        cache->prefetcher = start(names.prefix, "prefetcher", names.prefetcher, &cache->geometry);
    return cache;
}

size_t plugged_ask_prefetcher(const struct plugged_cache *cache, const sdbi_cache_access *access,
                              bool hit, uint64_t addresses[SDBI_CACHE_MAX_PREFETCHES])
{
    size_t count =
        cache->prefetcher.calls->prefetch(cache->prefetcher.self, access, hit, addresses);
    if (count > SDBI_CACHE_MAX_PREFETCHES)
        sdbi_refuse("the prefetcher gave %zu addresses, and may give %d", count,
                    SDBI_CACHE_MAX_PREFETCHES);
    return count;
}

static uint64_t line_of(const struct plugged_cache *cache, uint64_t address)
{
    return address >> __builtin_ctz(cache->geometry.line_bytes);
}

static void prefetch(struct plugged_cache *cache, uint64_t pc, uint64_t address)
{
    const struct spot spot = store_find(&cache->store, line_of(cache, address));
    sdbi_cache_access access = {.pc = pc, .address = address, .kind = SDBI_CACHE_PREFETCH};
    if (!spot.is_held)
        cache->prefetches += store_fill(&cache->store, &spot, 0, &access) != spot.line + 1;
}

static bool access_line(struct plugged_cache *cache, sdbi_cache_access access)
{
    const struct spot spot = store_find(&cache->store, line_of(cache, access.address));
    if (spot.is_held)
        store_use(&cache->store, &spot, 0, &access);
    else
        store_fill(&cache->store, &spot, 0, &access);
    if (cache->prefetcher.calls == NULL)
        return spot.is_held;
    uint64_t addresses[SDBI_CACHE_MAX_PREFETCHES];
    const size_t count = plugged_ask_prefetcher(cache, &access, spot.is_held, addresses);
    for (size_t i = 0; i < count; i++)
        prefetch(cache, access.pc, addresses[i]);
    return spot.is_held;
}

bool plugged_access(struct plugged_cache *cache, uint64_t pc, uint64_t address, unsigned size,
                    sdbi_cache_kind kind)
{
    sdbi_cache_access access = {.pc = pc, .address = address, .kind = kind};
    bool hit = access_line(cache, access);
    uint64_t last_line = line_of(cache, address + size - 1);
    access.address = last_line * cache->geometry.line_bytes;
    if (last_line != line_of(cache, address))
        hit &= access_line(cache, access);
    return !hit;
}

static bool has_report(const struct plugin *plugin)
{
    return plugin->calls != NULL && plugin->calls->report != NULL;
}

bool plugged_has_report(const struct plugged_cache *cache)
{
    return has_report(&cache->store.policy) || has_report(&cache->prefetcher);
}

void plugged_report(const struct plugged_cache *cache, sdbi_report *out)
{
    const struct plugin *policy = &cache->store.policy, *prefetcher = &cache->prefetcher;
    if (has_report(policy))
        policy->calls->report(policy->self, out);
    bool is_another = prefetcher->calls != policy->calls || prefetcher->self != policy->self;
    if (has_report(prefetcher) && is_another)
        prefetcher->calls->report(prefetcher->self, out);
}
