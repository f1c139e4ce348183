/* A replacement policy or a prefetcher for cachesim's L2 or last level. docs/cachesim.md has an
 * example.
 *
 * A plug-in is a shared object. It sees every access that reaches its level, in the program's
 * order, in one process, however the run is sliced. So it may keep any state, but should keep it
 * in `self`: each configuration has an instance of its own, and so has each core's L2.
 */
#ifndef SUPERDBI_CACHE_H
#define SUPERDBI_CACHE_H

#include <superdbi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SDBI_CACHE_API_VERSION 1

/* From choose_victim: leaves the line out of the cache. An inclusive level may do so only to its
 * own prefetches. */
#define SDBI_CACHE_BYPASS UINT32_MAX

#define SDBI_CACHE_MAX_PREFETCHES 64

typedef struct sdbi_cache_geometry {
    uint64_t sets;
    uint32_t ways, line_bytes;
} sdbi_cache_geometry;

typedef enum sdbi_cache_kind {
    SDBI_CACHE_FETCH,
    SDBI_CACHE_READ, /* also a read and a write of one operand */
    SDBI_CACHE_WRITE,
    SDBI_CACHE_PREFETCH, /* by a prefetcher of this level or one above, or by the program */
    SDBI_CACHE_VICTIM, /* only for an exclusive last level: the level above has evicted the line */
} sdbi_cache_kind;

/* Of one line: an access that straddles two comes twice. A prefetch or a victim has its cause's pc.
 */
typedef struct sdbi_cache_access {
    uint64_t pc, address, set;
    sdbi_cache_kind kind;
} sdbi_cache_access;

/* A policy has choose_victim, a prefetcher has `prefetch`, and the rest may be NULL. */
struct sdbi_cache_plugin {
    uint32_t api_version; /* set by SDBI_CACHE_PLUGIN */

    /* Makes `self`. `argument` is what follows a colon in the option, or "". It may call
     * sdbi_refuse. */
    void *(*create)(const sdbi_cache_geometry *geometry, const char *argument);

    /* A set's lowest empty way is filled first, and only in a full set is a victim asked for. A way
     * may be emptied unannounced: by an invalidation, or after a hit in an exclusive level. */
    void (*on_hit)(void *self, const sdbi_cache_access *access, uint32_t way);
    uint32_t (*choose_victim)(void *self, const sdbi_cache_access *access);
    void (*on_fill)(void *self, const sdbi_cache_access *access, uint32_t way);

    /* Called after each of the program's accesses. Stores the addresses to bring in at once, and
     * returns how many. Those already in the cache are left as they are. */
    size_t (*prefetch)(void *self, const sdbi_cache_access *access, bool hit,
                       uint64_t addresses[SDBI_CACHE_MAX_PREFETCHES]);

    /* Adds to its configuration's part of the report. */
    void (*report)(void *self, sdbi_report *report);
};

SDBI_PUBLIC extern const struct sdbi_cache_plugin sdbi_cache_plugin_definition;

#define SDBI_CACHE_PLUGIN(...)                                          \
    _Pragma("GCC diagnostic ignored \"-Wmissing-field-initializers\"")  \
        const struct sdbi_cache_plugin sdbi_cache_plugin_definition = { \
            .api_version = SDBI_CACHE_API_VERSION, __VA_ARGS__}

#ifdef __cplusplus
}
#endif

#endif
