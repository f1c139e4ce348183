#include "private_set.h"

#include <string.h>

static void remove_at(struct private_set *set, uint32_t position)
{
    set->stale_count -= (set->tags[position] & STALE) != 0;
    for (set->length--; position < set->length; position++)
        set->tags[position] = set->tags[position + 1];
    set->tags[position] = 0;
}

static enum finding judge(uint64_t listed, uint64_t depth, uint32_t ways)
{
    return !(listed & STALE) ? FOUND : depth < ways ? INVALIDATED : ABSENT;
}

/* Stale lines that are older than an evicted one lie too deep to matter. */
void private_set_keep(struct private_set *set, uint32_t most)
{
    while (private_set_count_valid(set) > most)
        remove_at(set, set->length - 1);
}

/* For when `tag` has come in, and `displaced` has gone from `position`, or is 0. */
static inline enum finding finish_touch(struct private_set *set, uint32_t ways, uint64_t tag,
                                        uint64_t displaced, uint32_t position)
{
    set->length += displaced == 0;
    set->stale_count += (uint32_t)(tag / STALE - displaced / STALE);
    if (set->length > ways) {
        private_set_keep(set, ways);
        for (uint32_t deep = set->length; deep-- > ways;) {
            if (set->tags[deep] & STALE)
                remove_at(set, deep);
        }
    }
    return displaced == 0 ? NOT_KNOWN : judge(displaced, position, ways);
}

/* Moves the list down from `position` on, where `carried` goes, up to the tag's old place. */
static enum finding touch_from(struct private_set *set, uint32_t ways, uint64_t tag,
                               uint64_t carried, uint32_t position)
{
    for (;; position++) {
        const uint64_t displaced = set->tags[position];
        set->tags[position] = carried;
        if (displaced == 0 || ((displaced ^ tag) & ~STALE) == 0)
            return finish_touch(set, ways, tag, displaced, position);
        carried = displaced;
    }
}

static enum finding touch_plainly(struct private_set *set, uint32_t ways, uint64_t tag)
{
    return touch_from(set, ways, tag, tag, 0);
}

BY_VECTOR enum finding touch_by_vector(struct private_set *set, uint32_t ways, uint64_t tag)
{
    const uint64_t matches = set_match_by_vector(set->tags, ways, tag, ~STALE);
    const uint32_t position = (uint32_t)__builtin_ctzll(matches | (uint64_t)1 << (ways - 1));
    const uint64_t displaced = set->tags[position];
    set_push_by_vector(set->tags, ways, tag, position);
    if (matches != 0 || displaced == 0)
        return finish_touch(set, ways, tag, displaced, position);
    if (set->stale_count == 0 && !(tag & STALE)) /* an ordinary eviction */
        return NOT_KNOWN;
    return touch_from(set, ways, tag, displaced, ways);
}

static unsigned invalidate_plainly(struct private_set *set, uint32_t ways, uint64_t tag,
                                   uint64_t mask)
{
    (void)ways;
    unsigned found = 0;
    for (uint64_t *listed = set->tags; listed < set->tags + set->length; listed++) {
        if (*listed == tag) {
            *listed |= STALE;
            found |= HAD_THE_LINE;
        } else if (((*listed ^ tag) & (mask | STALE)) == 0) {
            found |= MAY_HAVE_ITS_LIKE;
        }
    }
    set->stale_count += found & HAD_THE_LINE;
    return found;
}

BY_VECTOR unsigned invalidate_by_vector(struct private_set *set, uint32_t ways, uint64_t tag,
                                        uint64_t mask)
{
    if (set->length > ways)
        return invalidate_plainly(set, ways, tag, mask);
    const uint64_t copy = set_match_by_vector(set->tags, ways, tag, UINT64_MAX),
                   likes = set_match_by_vector(set->tags, ways, tag, mask | STALE);
    set->tags[__builtin_ctzll(copy | (uint64_t)1 << ways)] |= copy != 0 ? STALE : 0;
    set->stale_count += copy != 0;
    return (copy != 0) * HAD_THE_LINE | (likes != copy) * MAY_HAVE_ITS_LIKE;
}

/* The usual numbers of ways get loops of their own. */
static __attribute__((target("avx2"))) enum finding touch_any(struct private_set *set,
                                                              uint32_t ways, uint64_t tag)
{
    return ways == 8    ? touch_by_vector(set, 8, tag)
           : ways == 16 ? touch_by_vector(set, 16, tag)
                        : touch_by_vector(set, ways, tag);
}

static __attribute__((target("avx2"))) unsigned
invalidate_any(struct private_set *set, uint32_t ways, uint64_t tag, uint64_t mask)
{
    return ways == 8    ? invalidate_by_vector(set, 8, tag, mask)
           : ways == 16 ? invalidate_by_vector(set, 16, tag, mask)
                        : invalidate_by_vector(set, ways, tag, mask);
}

struct private_set_methods private_set_choose_methods(uint32_t ways, enum vectors widest)
{
    return set_suits_vectors(ways, widest)
               ? (struct private_set_methods){touch_any, invalidate_any}
               : (struct private_set_methods){touch_plainly, invalidate_plainly};
}

enum finding private_set_take(struct private_set *set, uint32_t ways, uint64_t tag, uint32_t newer)
{
    for (uint32_t position = 0; position < set->length; position++) {
        const uint64_t listed = set->tags[position];
        if ((listed & ~STALE) == tag) {
            remove_at(set, position);
            return judge(listed, (uint64_t)newer + position, ways);
        }
    }
    return NOT_KNOWN;
}

void private_set_clear(struct private_set *set)
{
    if (set->length > 0)
        memset(set, 0, sizeof *set + set->length * sizeof *set->tags);
}
