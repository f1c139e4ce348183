/* The lines that one cache holds, replaced by LRU or by a plug-in's policy. */
#ifndef CACHESIM_TAG_STORE_H
#define CACHESIM_TAG_STORE_H

#include "sets.h"

#include <superdbi_cache.h>

/* A tag is a line's number plus one, perhaps with these flags; 0 is an empty way. */
#define TAG_DIRTY ((uint64_t)1 << 63)
#define TAG_MARKED ((uint64_t)1 << 62) /* its meaning is the owner's */
#define TAG_FLAGS (TAG_DIRTY | TAG_MARKED)

struct plugin {
    const struct sdbi_cache_plugin *calls; /* NULL if there is none */
    void *self;
};

struct tag_store {
    uint64_t *tags; /* without a policy, each set runs from the newest line to the empty ways */
    uint64_t sets;
    uint32_t ways;
    struct plugin policy;
    uint32_t (*find)(const uint64_t *set, uint32_t ways, uint64_t tag);
    void (*push)(uint64_t *set, uint32_t ways, uint64_t tag, uint32_t overwritten);
};

/* Where a line is, until its set next changes. */
struct spot {
    uint64_t *set;
    uint64_t line;
    uint32_t number; /* of the set */
    uint32_t way;
    bool is_held;
};

struct tag_store store_create(uint64_t sets, uint32_t ways, struct plugin policy);

static inline uint64_t line_of_tag(uint64_t tag)
{
    return (tag & ~TAG_FLAGS) - 1;
}

static inline uint64_t *store_set_of(const struct tag_store *store, uint64_t line)
{
    return &store->tags[modulo(line, store->sets) * store->ways];
}

static inline struct spot store_find(const struct tag_store *store, uint64_t line)
{
    const uint64_t number = modulo(line, store->sets);
    uint64_t *set = &store->tags[number * store->ways];
    const uint32_t way = store->find(set, store->ways, line + 1);
    return (struct spot){set, line, (uint32_t)number, way, way < store->ways};
}

static inline struct spot store_find_likely_newest(const struct tag_store *store, uint64_t line)
{
    const uint64_t number = modulo(line, store->sets);
    uint64_t *set = &store->tags[number * store->ways];
    return line_of_tag(*set) == line ? (struct spot){set, line, (uint32_t)number, 0, true}
                                     : store_find(store, line);
}

/* For a store with no policy: makes the line the newest, with just these flags. Returns the tag
 * that has made room: the line's own, or else the oldest. */
static inline uint64_t store_push(const struct tag_store *store, const struct spot *spot,
                                  uint64_t flags)
{
    const uint32_t way = spot->way - !spot->is_held;
    const uint64_t former = spot->set[way];
    store->push(spot->set, store->ways, (spot->line + 1) | flags, way);
    return former;
}

/* A hit, which adds the flags. In these two, the policy is shown `access` with its set filled in.
 */
static inline void store_use(const struct tag_store *store, const struct spot *spot, uint64_t flags,
                             sdbi_cache_access *access)
{
    const struct sdbi_cache_plugin *calls = store->policy.calls;
    access->set = spot->number;
    if (calls == NULL) {
        store_push(store, spot, (spot->set[spot->way] & TAG_FLAGS) | flags);
        return;
    }
    spot->set[spot->way] |= flags;
    if (calls->on_hit != NULL)
        calls->on_hit(store->policy.self, access, spot->way);
}

uint64_t store_fill_by_policy(const struct tag_store *store, const struct spot *spot,
                              uint64_t flags, const sdbi_cache_access *access);

/* For a line that is not held. Returns the tag that it has displaced; or its own, if the policy has
 * left it out. */
static inline uint64_t store_fill(const struct tag_store *store, const struct spot *spot,
                                  uint64_t flags, sdbi_cache_access *access)
{
    access->set = spot->number;
    return store->policy.calls == NULL ? store_push(store, spot, flags)
                                       : store_fill_by_policy(store, spot, flags, access);
}

/* Returns the line's tag, or 0 if it was not held. Its way is the next to be filled. */
uint64_t store_remove(const struct tag_store *store, uint64_t line);

#endif
