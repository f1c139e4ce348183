/* Hands the tool the blocks' counts, multiplied out, and the records in its buffers. */
#include "slice/jit/actions/actions.h"
#include "slice/jit/engine.h"

void deliver_adds(const struct cache *cache, size_t first, size_t end, uint64_t times)
{
    const struct block_add *adds = utarray_front(&cache->adds);
    for (size_t i = first; adds != NULL && i < end; i++)
        runtime_add(adds[i].counter, sizeof *adds[i].counter, adds[i].amount * times);
}

size_t deliver_end_of_adds(const struct cache *cache, const struct translation *translation)
{
    return translation != utarray_back(&cache->translations) ? translation[1].first_add
                                                             : utarray_len(&cache->adds);
}

void jit_deliver_records(struct jit *jit)
{
    for (size_t i = 0; i < BUFFERS_MAX; i++)
        runtime_deliver_records(&jit->translator.cache.context->saved, i);
    sdbi_deliver_misses();
}

void deliver_counts_of(struct jit *jit, struct translation *translation)
{
    struct cache *cache = &jit->translator.cache;
    uint64_t *count = &cache->counts[utarray_eltidx(&cache->translations, translation)];
    /* Tier 2 derives counts by subtraction, which only an interruption may unbalance. */
    INVARIANT((int64_t)*count > 0 || !translation->summary.fits_tier2 || jit->interrupted);
    deliver_adds(cache, translation->first_add, deliver_end_of_adds(cache, translation), *count);
    jit->blocks_delivered += *count;
    tier2_note_runs(jit->tier2, translation, *count);
    *count = 0;
}

void deliver_pending(struct jit *jit)
{
    struct cache *cache = &jit->translator.cache;
    jit_deliver_records(jit);
    tier2_collect_counts(jit->tier2);
    struct translation *translations = utarray_front(&cache->translations);
    size_t count = jit->translations_delivered = utarray_len(&cache->translations);
    for (size_t i = 0; i < count; i++) {
        if (cache->counts[i] != 0)
            deliver_counts_of(jit, &translations[i]);
    }
}

void jit_deliver_all(struct jit *jit)
{
    if (jit->in_cache || jit_is_in_action(jit)) /* amid a block, the counts do not add up */
        jit_deliver_records(jit);
    else
        deliver_pending(jit);
    filters_forget(jit->translator.cache.context);
}

void jit_switch_thread(struct jit *jit, uint64_t number, bool needs_counts)
{
    if (needs_counts)
        deliver_pending(jit);
    else
        jit_deliver_records(jit);
    jit->translator.cache.context->saved.thread = number;
}
