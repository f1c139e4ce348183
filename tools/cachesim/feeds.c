#include "feeds.h"

#include <sys/param.h>

/* First levels share an LRU, and so one inline test, if they see the same lines. */
struct feed {
    sdbi_lru *lru;
    uint32_t line_shift;
    unsigned size_limit;
    size_t first_cache;
};

static struct feed feeds[SIDES][LEVELS_MAX / SIDES];
static size_t feed_counts[SIDES];

/* `cache` is the number that the next one will get. */
static struct feed *find_feed(enum side side, uint32_t line_shift, unsigned size_limit,
                              size_t cache)
{
    struct feed *feed = feeds[side];
    for (; feed < feeds[side] + feed_counts[side]; feed++) {
        if (feed->line_shift == line_shift && feed->size_limit == size_limit)
            return feed;
    }
    *feed = (struct feed){
        (side == SIDE_DATA ? sdbi_lru_for_accesses : sdbi_lru_for_fetches)((size_t)1 << line_shift),
        line_shift, size_limit, cache};
    feed_counts[side]++;
    return feed;
}

/* A D1's own LRU does that, unless its lines are longer than a granule. */
static void note_writes(struct hierarchy *h)
{
    size_t next_cache = h->cache_count;
    for (struct coherent_levels *levels = h->coherent; levels < h->coherent + h->granule_size_count;
         levels++) {
        const struct feed *feed =
            find_feed(SIDE_DATA, levels->granule_shift, 1U << levels->granule_shift, next_cache);
        if (feed->first_cache == next_cache)
            next_cache = sdbi_lru_add_cache(feed->lru, WRITE_SETS, WRITE_WAYS) + 1;
        levels->cache = feed->first_cache;
        sdbi_lru_note_writes(feed->lru);
    }
}

/* Data come first, since the first LRU is the fastest. No limit cuts an instruction. */
void feeds_create(struct hierarchy *h)
{
    for (enum side side = SIDES; side-- > 0;) {
        for (const struct tree *tree = h->trees; tree < h->trees + h->tree_count; tree++) {
            struct level *level = tree->first_levels[side];
            const struct feed *feed =
                find_feed(side, level->line_shift,
                          side == SIDE_DATA ? tree->size_limit : ACCESS_MAX_BYTES, h->cache_count);
            h->caches[sdbi_lru_add_cache(feed->lru, level->sets, level->ways)] = level;
            h->cache_count++;
        }
    }
    note_writes(h);
}

void feeds_add_fetch(sdbi_insn *insn, uint64_t place)
{
    const uint32_t what = record_what(place, SDBI_CACHE_FETCH, (unsigned)sdbi_insn_size(insn));
    for (size_t i = 0; i < feed_counts[SIDE_INSTRUCTIONS]; i++)
        sdbi_lru_fetch(insn, feeds[SIDE_INSTRUCTIONS][i].lru, what);
}

void feeds_add_access(sdbi_insn *insn, size_t operand, uint64_t place, sdbi_cache_kind kind,
                      unsigned size)
{
    for (size_t i = 0; i < feed_counts[SIDE_DATA]; i++) {
        const struct feed *feed = &feeds[SIDE_DATA][i];
        const unsigned cut = MIN(size, feed->size_limit);
        sdbi_lru_access(insn, operand, cut, feed->lru, record_what(place, kind, cut));
    }
}

void feeds_read_back(const struct hierarchy *h)
{
    for (size_t cache = 0; cache < h->cache_count; cache++) {
        const struct level *level = h->caches[cache];
        for (size_t set = 0; set < level->sets; set++) {
            uint64_t *tags = &level->tags[set * level->ways];
            for (size_t way = sdbi_lru_take_set(cache, set, tags); way-- > 0;)
                tags[way] = (tags[way] >> level->line_shift) + 1;
        }
    }
}
