#include "tag_store.h"

#include "../../common/allocate.h"

#include <string.h>

static uint32_t find_plainly(const uint64_t *set, uint32_t ways, uint64_t tag)
{
    uint32_t way = 0;
    while (way < ways && (set[way] & ~TAG_FLAGS) != tag)
        way++;
    return way;
}

static void push_plainly(uint64_t *set, uint32_t ways, uint64_t tag, uint32_t overwritten)
{
    (void)ways;
    memmove(set + 1, set, overwritten * sizeof *set);
    *set = tag;
}

/* The usual numbers of ways get loops of their own. */
static __attribute__((target("avx2"))) uint32_t find_by_vector(const uint64_t *set, uint32_t ways,
                                                               uint64_t tag)
{
    const uint64_t matches = ways == 8    ? set_match_by_vector(set, 8, tag, ~TAG_FLAGS)
                             : ways == 16 ? set_match_by_vector(set, 16, tag, ~TAG_FLAGS)
                                          : set_match_by_vector(set, ways, tag, ~TAG_FLAGS);
    return (uint32_t)__builtin_ctzll(matches | (uint64_t)1 << ways);
}

static __attribute__((target("avx2"))) void push_by_vector(uint64_t *set, uint32_t ways,
                                                           uint64_t tag, uint32_t overwritten)
{
    if (ways == 8)
        set_push_by_vector(set, 8, tag, overwritten);
    else if (ways == 16)
        set_push_by_vector(set, 16, tag, overwritten);
    else
        set_push_by_vector(set, ways, tag, overwritten);
}

struct tag_store store_create(uint64_t sets, uint32_t ways, struct plugin policy)
{
    const bool has_vectors = set_suits_vectors(ways, set_widest_vectors());
    return (struct tag_store){allocate(sets * ways, sizeof(uint64_t)),
                              sets,
                              ways,
                              policy,
                              has_vectors ? find_by_vector : find_plainly,
                              has_vectors ? push_by_vector : push_plainly};
}

uint64_t store_fill_by_policy(const struct tag_store *store, const struct spot *spot,
                              uint64_t flags, const sdbi_cache_access *access)
{
    const struct plugin *policy = &store->policy;
    const uint64_t tag = (spot->line + 1) | flags;
    uint32_t way = store->find(spot->set, store->ways, 0);
    if (way == store->ways)
        way = policy->calls->choose_victim(policy->self, access);
    if (way == SDBI_CACHE_BYPASS)
        return tag;
    if (way >= store->ways)
        sdbi_refuse("the policy chose way %u of a set with %u", way, store->ways);
    const uint64_t former = spot->set[way];
    spot->set[way] = tag;
    if (policy->calls->on_fill != NULL)
        policy->calls->on_fill(policy->self, access, way);
    return former;
}

uint64_t store_remove(const struct tag_store *store, uint64_t line)
{
    const struct spot spot = store_find(store, line);
    if (!spot.is_held)
        return 0;
    const uint64_t tag = spot.set[spot.way];
    const uint32_t emptied = store->policy.calls == NULL ? store->ways - 1 : spot.way;
    memmove(&spot.set[spot.way], &spot.set[spot.way + 1], (emptied - spot.way) * sizeof tag);
    spot.set[emptied] = 0;
    return tag;
}
