/* One set of a core's own LRU cache, from which other cores' writes take lines away.
 *
 * It lists lines by their last use. An invalidated line frees its way, but stays in the list as
 * stale. If it is used while it is among the first `ways`, a cache that is never invalidated would
 * have held it, and that is a coherence miss.
 */
#ifndef CACHESIM_PRIVATE_SET_H
#define CACHESIM_PRIVATE_SET_H

#include "sets.h"

#define STALE ((uint64_t)1 << 63)

struct private_set {
    uint32_t length, stale_count;
    uint32_t peak;   /* in a slice: the most valid lines that it has had at once */
    uint64_t tags[]; /* newest first: a line's number plus one, perhaps with STALE; then zeros */
};

/* Up to `ways` lines are valid, as many are stale, and one is on its way in. */
static inline size_t private_set_bytes(uint32_t ways)
{
    return sizeof(struct private_set) + (2 * (size_t)ways + 1) * sizeof(uint64_t);
}

static inline uint32_t private_set_count_valid(const struct private_set *set)
{
    return set->length - set->stale_count;
}

/* What invalidating a line has found, as bits. */
enum {
    HAD_THE_LINE = 1,
    MAY_HAVE_ITS_LIKE = 2,
};

struct private_set_methods {
    /* Makes `tag`, which may be stale, the newest. Returns NOT_KNOWN if it was not listed. */
    enum finding (*touch)(struct private_set *set, uint32_t ways, uint64_t tag);

    /* A like is another valid tag that agrees in the bits of `mask`. */
    unsigned (*invalidate)(struct private_set *set, uint32_t ways, uint64_t tag, uint64_t mask);
};

struct private_set_methods private_set_choose_methods(uint32_t ways, enum vectors widest);

/* Takes `tag` out of the list, and tells what an access would have found if `newer` other lines had
 * come before the list's first. */
enum finding private_set_take(struct private_set *set, uint32_t ways, uint64_t tag, uint32_t newer);

/* Evicts the oldest valid lines, until at most `most` are left. */
void private_set_keep(struct private_set *set, uint32_t most);

void private_set_clear(struct private_set *set);

#endif
