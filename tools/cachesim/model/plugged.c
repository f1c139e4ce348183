#include "plugged.h"

#include "../../common/allocate.h"
#include "sets.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

static const struct sdbi_cache_plugin *load(const char *option, const char *name)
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
        sdbi_refuse("-%s cannot load %s; give a plug-in's path, or one of lru, fifo, plru, srrip, "
                    "next-line and stride",
                    option, dlerror());
    const struct sdbi_cache_plugin *calls = dlsym(handle, "sdbi_cache_plugin_definition");
    if (calls == NULL)
        sdbi_refuse("%s is no plug-in: define one with SDBI_CACHE_PLUGIN from <superdbi_cache.h>",
                    path);
    if (calls->api_version != SDBI_CACHE_API_VERSION)
        sdbi_refuse("%s was built for plug-in version %u, and cachesim has version %d: rebuild it",
                    path, calls->api_version, SDBI_CACHE_API_VERSION);
    return calls;
}

static struct plugin start(const char *option, const char *given,
                           const sdbi_cache_geometry *geometry)
{
    const char *colon = strchrnul(given, ':');
    struct plugin plugin = {.calls = load(option, strndupa(given, (size_t)(colon - given)))};
    bool is_policy = strcmp(option, "policy") == 0;
    if (is_policy ? plugin.calls->choose_victim == NULL : plugin.calls->prefetch == NULL)
        sdbi_refuse("%s is no %s, since it lacks .%s", given, option,
                    is_policy ? "choose_victim" : "prefetch");
    if (plugin.calls->create != NULL)
        plugin.self = plugin.calls->create(geometry, colon + (*colon != '\0'));
    return plugin;
}

struct plugged_cache *plugged_create(sdbi_cache_geometry geometry, const char *policy,
                                     const char *prefetcher)
{
    struct plugged_cache *cache = allocate(1, sizeof *cache);
    cache->geometry = geometry;
    cache->tags = allocate(geometry.sets * geometry.ways, sizeof *cache->tags);
    cache->policy = start("policy", policy, &cache->geometry);
    /* One plug-in in both roles is one instance, so that the two can work together. */
    if (prefetcher != NULL && strcmp(prefetcher, policy) == 0 &&
        cache->policy.calls->prefetch != NULL)
        cache->prefetcher = cache->policy;
    else if (prefetcher != NULL)
        cache->prefetcher = start("prefetcher", prefetcher, &cache->geometry);
    return cache;
}

static uint64_t line_of(const struct plugged_cache *cache, uint64_t address)
{
    return address >> __builtin_ctz(cache->geometry.line_bytes);
}

/* Sets the access's set. Returns whether the line was there. */
static bool touch(struct plugged_cache *cache, sdbi_cache_access *access)
{
    const struct plugin *policy = &cache->policy;
    uint64_t line = line_of(cache, access->address);
    uint32_t ways = cache->geometry.ways, way = 0;
    access->set = modulo(line, cache->geometry.sets);
    uint64_t *tags = &cache->tags[access->set * ways];
    while (way < ways && tags[way] != 0 && tags[way] != line + 1)
        way++;
    if (way < ways && tags[way] != 0) {
        if (policy->calls->on_hit != NULL && access->kind != SDBI_CACHE_PREFETCH)
            policy->calls->on_hit(policy->self, access, way);
        return true;
    }
    if (way == ways)
        way = policy->calls->choose_victim(policy->self, access);
    if (way == SDBI_CACHE_BYPASS)
        return false;
    if (way >= ways)
        sdbi_refuse("the policy chose way %u of a set with %u", way, ways);
    tags[way] = line + 1;
    cache->prefetches += access->kind == SDBI_CACHE_PREFETCH;
    if (policy->calls->on_fill != NULL)
        policy->calls->on_fill(policy->self, access, way);
    return false;
}

static bool access_line(struct plugged_cache *cache, sdbi_cache_access access)
{
    bool hit = touch(cache, &access);
    if (cache->prefetcher.calls == NULL)
        return hit;
    uint64_t addresses[SDBI_CACHE_MAX_PREFETCHES];
    size_t count =
        cache->prefetcher.calls->prefetch(cache->prefetcher.self, &access, hit, addresses);
    if (count > SDBI_CACHE_MAX_PREFETCHES)
        sdbi_refuse("the prefetcher gave %zu addresses, and may give %d", count,
                    SDBI_CACHE_MAX_PREFETCHES);
    for (size_t i = 0; i < count; i++)
        touch(cache, &(sdbi_cache_access){
                         .pc = access.pc, .address = addresses[i], .kind = SDBI_CACHE_PREFETCH});
    return hit;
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

void plugged_report(const struct plugged_cache *cache, sdbi_report *out)
{
    const struct plugin *policy = &cache->policy, *prefetcher = &cache->prefetcher;
    if (policy->calls->report != NULL)
        policy->calls->report(policy->self, out);
    bool is_another = prefetcher->calls != policy->calls || prefetcher->self != policy->self;
    if (prefetcher->calls != NULL && prefetcher->calls->report != NULL && is_another)
        prefetcher->calls->report(prefetcher->self, out);
}
