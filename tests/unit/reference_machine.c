#include "tests/unit/reference_machine.h"

#include <sys/param.h>

#define COUNT(member) (plain.by_place[now.place].member++, plain.by_core[now.core].member++)

struct plain_machine plain;
static struct plain_step now;

/* Lines from `first` to `last`, for the program or else for a prefetch. */
struct wish {
    uint64_t first, last;
    bool is_demand, is_streaming;
};

static void start_cache(struct reference_cache *cache, enum tier tier, enum reference_policy policy)
{
    const sdbi_cache_geometry geometry = plain.options.geometries[tier];
    memset(cache, 0,
           offsetof(struct reference_cache, contents) + geometry.sets * sizeof *cache->contents);
    cache->sets = geometry.sets;
    cache->ways = geometry.ways;
    cache->policy = policy;
}

void plain_start(const struct plain_options *options)
{
    plain.options = *options;
    for (struct plain_core *core = plain.cores; core < plain.cores + options->core_count; core++) {
        for (enum tier tier = 0; tier < TIER_LL; tier++) {
            start_cache(&core->caches[tier], tier, options->policies[tier]);
            start_cache(&core->never_invalidated[tier], tier, POLICY_LRU);
        }
        memset(core->missing_bytes, 0, sizeof core->missing_bytes);
        core->lines_combined = 0;
    }
    start_cache(&plain.last, TIER_LL, options->policies[TIER_LL]);
    memset(plain.by_place, 0, sizeof plain.by_place);
    memset(plain.by_core, 0, sizeof plain.by_core);
}

static bool exists(enum tier tier)
{
    return plain.options.geometries[tier].sets > 0;
}

static enum tier below(enum tier tier)
{
    return tier < TIER_L2 && exists(TIER_L2) ? TIER_L2 : MAX(tier + 1, TIER_LL);
}

static struct reference_cache *cache_of(size_t core, enum tier tier)
{
    return tier == TIER_LL ? &plain.last : &plain.cores[core].caches[tier];
}

static struct reference_way *find(size_t core, enum tier tier, uint64_t line)
{
    return exists(tier) ? reference_find(cache_of(core, tier), line) : NULL;
}

static void count_write_back(enum tier tier)
{
    COUNT(traffic[WRITE_BACKS + tier]);
    if (tier == TIER_LL)
        COUNT(traffic[MEMORY_WRITES]);
}

/* Returns whether dirty data has come out below the L2. */
static bool flush_core(size_t core, uint64_t line, bool is_back_invalidation)
{
    bool is_dirty = false;
    for (enum tier tier = is_back_invalidation ? TIER_I1 : TIER_D1; tier < TIER_LL; tier++) {
        struct reference_way *way = find(core, tier, line);
        if (way != NULL) {
            way->valid = false;
            is_dirty |= way->dirty;
        }
        if (way != NULL && is_back_invalidation)
            COUNT(traffic[BACK_INVALIDATIONS]);
        if (is_dirty && exists(tier))
            count_write_back(tier);
    }
    return is_dirty;
}

static void leave_last(uint64_t line, bool is_dirty)
{
    for (size_t core = 0; core < plain.options.core_count; core++)
        is_dirty |= plain.options.inclusion == INCLUSIVE && flush_core(core, line, true);
    if (is_dirty)
        count_write_back(TIER_LL);
}

static void enter_last(uint64_t line, bool is_dirty)
{
    const struct reference_way victim = reference_fill(&plain.last, line, is_dirty);
    COUNT(traffic[FILLS + TIER_LL]);
    if (victim.valid)
        leave_last(victim.line, victim.dirty);
}

static void leave_own(enum tier tier, struct reference_way victim)
{
    const bool must_stay = plain.options.inclusion == EXCLUSIVE && below(tier) == TIER_LL;
    for (; tier < TIERS; tier = below(tier)) {
        struct reference_way *way = find(now.core, tier, victim.line);
        if (way != NULL) {
            way->dirty |= victim.dirty;
            return;
        }
        if (tier == TIER_LL && must_stay) {
            enter_last(victim.line, victim.dirty);
            return;
        }
        if (victim.dirty)
            count_write_back(tier);
    }
}

static void enter_own(enum tier tier, uint64_t line, bool is_dirty)
{
    if (plain.options.inclusion == INCLUSIVE && find(0, TIER_LL, line) == NULL) {
        COUNT(traffic[MEMORY_READS]);
        enter_last(line, false);
    }
    if (is_dirty && tier == TIER_I1)
        count_write_back(TIER_LL);
    const struct reference_way victim =
        reference_fill(cache_of(now.core, tier), line, is_dirty && tier != TIER_I1);
    COUNT(traffic[FILLS + tier]);
    if (victim.valid)
        leave_own(tier, victim);
}

static bool prefetch_last(uint64_t line)
{
    for (enum tier tier = plain.options.inclusion == EXCLUSIVE ? 0 : TIER_LL; tier < TIERS;
         tier++) {
        if (find(now.core, tier, line) != NULL)
            return false;
    }
    COUNT(traffic[MEMORY_READS]);
    enter_last(line, false);
    return true;
}

/* Returns the line as it was found there. */
static struct reference_way ask_last(struct wish wish, uint64_t line)
{
    struct reference_way *way = find(0, TIER_LL, line), found = {0};
    const enum inclusion inclusion = plain.options.inclusion;
    if (way != NULL) {
        found = *way;
        reference_use(&plain.last, way);
        way->valid = inclusion != EXCLUSIVE || wish.is_streaming;
    } else {
        COUNT(traffic[MEMORY_READS]);
        if (inclusion == INCLUSIVE || (inclusion == NON_INCLUSIVE && !wish.is_streaming))
            enter_last(line, false);
    }
    if (wish.is_demand && plain.options.prefetches_next_line[TIER_LL])
        plain.last.prefetches += prefetch_last(line + 1);
    return found;
}

static void look_for_coherence_miss(enum tier tier, struct wish wish)
{
    struct reference_cache *cache = &plain.cores[now.core].never_invalidated[tier];
    bool is_one = false;
    for (uint64_t line = wish.first; line <= wish.last; line++) {
        struct reference_way *way = reference_find(cache, line);
        if (way == NULL) {
            reference_fill(cache, line, false);
            continue;
        }
        is_one |= way->removed;
        way->removed = false;
        reference_use(cache, way);
    }
    if (is_one && wish.is_demand)
        COUNT(coherence[MAX(tier, TIER_D1)][COHERENCE_MISSES]);
}

/* NOLINTBEGIN(misc-no-recursion) */

static void ask_own(enum tier tier, struct wish wish, bool writes);

static bool prefetch_own(enum tier tier, uint64_t line, bool is_streaming)
{
    const bool is_absent = find(now.core, tier, line) == NULL;
    if (is_absent)
        ask_own(tier, (struct wish){line, line, false, is_streaming}, false);
    return is_absent;
}

static void ask_own(enum tier tier, struct wish wish, bool writes)
{
    const bool keeps = tier != TIER_L2 || !wish.is_streaming,
               swaps = below(tier) == TIER_LL && plain.options.inclusion == EXCLUSIVE &&
                       !wish.is_streaming,
               misses = find(now.core, tier, wish.first) == NULL ||
                        find(now.core, tier, wish.last) == NULL;
    bool misses_last = false;
    if (keeps)
        look_for_coherence_miss(tier, wish);
    if (misses && wish.is_demand)
        COUNT(misses[tier][now.kind]);
    if (misses && below(tier) == TIER_L2)
        ask_own(TIER_L2, wish, false);
    for (uint64_t line = wish.first;
         misses && below(tier) == TIER_LL && !swaps && line <= wish.last; line++)
        misses_last |= !ask_last(wish, line).valid;
    for (uint64_t line = wish.first; line <= wish.last; line++) {
        struct reference_way *way = find(now.core, tier, line);
        if (way != NULL) {
            reference_use(cache_of(now.core, tier), way);
            way->dirty |= writes;
        } else if (swaps) {
            const struct reference_way found = ask_last(wish, line);
            misses_last |= !found.valid;
            enter_own(tier, line, writes || found.dirty);
        } else if (keeps) {
            enter_own(tier, line, writes);
        }
    }
    if (misses_last && wish.is_demand)
        COUNT(misses[TIER_LL][now.kind]);
    for (uint64_t line = wish.first; line <= wish.last; line++) {
        if (wish.is_demand && plain.options.prefetches_next_line[tier] &&
            prefetch_own(tier, line + 1, false))
            COUNT(traffic[L2_PREFETCHES]);
    }
}

/* NOLINTEND(misc-no-recursion) */

static void invalidate_others(uint64_t line)
{
    for (size_t core = 0; core < plain.options.core_count; core++) {
        for (enum tier tier = 0; tier < TIER_LL && core != now.core; tier++) {
            struct reference_way *way = find(core, tier, line);
            if (way == NULL)
                continue;
            way->valid = false;
            COUNT(coherence[MAX(tier, TIER_D1)][INVALIDATIONS]);
            way = reference_find(&plain.cores[core].never_invalidated[tier], line);
            if (way != NULL)
                way->removed = true;
        }
    }
}

static void stream_out(uint64_t line, uint64_t line_bytes)
{
    struct reference_way *way = find(0, TIER_LL, line);
    const bool is_dirty = flush_core(now.core, line, false) || (way != NULL && way->dirty);
    if (way != NULL)
        way->valid = false;
    leave_last(line, is_dirty);

    struct plain_core *core = &plain.cores[now.core];
    size_t buffer = 0;
    while (buffer < PLAIN_BUFFERS &&
           (core->combined_lines[buffer] != line || core->missing_bytes[buffer] == 0))
        buffer++;
    if (buffer == PLAIN_BUFFERS) {
        buffer = core->lines_combined++ % PLAIN_BUFFERS;
        core->combined_lines[buffer] = line;
        core->missing_bytes[buffer] = line_bytes;
        COUNT(traffic[MEMORY_WRITES]);
    }
    for (uint64_t byte = now.address; byte < now.address + now.size; byte++)
        core->missing_bytes[buffer] -= byte / line_bytes == line && core->missing_bytes[buffer] > 0;
}

static void prefetch_by_software(uint64_t line)
{
    COUNT(traffic[SOFTWARE_PREFETCHES]);
    if (now.operation == OP_PREFETCH_LL || (now.operation == OP_PREFETCH_L2 && !exists(TIER_L2)))
        prefetch_last(line);
    else
        prefetch_own(now.operation == OP_PREFETCH_L2 ? TIER_L2 : TIER_D1, line,
                     now.operation == OP_PREFETCH_NON_TEMPORAL);
}

void plain_run(struct plain_step step)
{
    const uint64_t line_bytes = plain.options.geometries[TIER_LL].line_bytes;
    now = step;
    now.size = (unsigned)MIN(now.size, line_bytes);
    const struct wish wish = {now.address / line_bytes, (now.address + now.size - 1) / line_bytes,
                              true, false};
    if (now.operation > OP_NON_TEMPORAL_STORE) {
        if (plain.options.has_software_prefetches)
            prefetch_by_software(wish.first);
        return;
    }
    if (now.operation == OP_NON_TEMPORAL_STORE && plain.options.has_non_temporal_stores) {
        COUNT(traffic[NON_TEMPORAL_STORES]);
        for (uint64_t line = wish.first; line <= wish.last; line++)
            invalidate_others(line);
        for (uint64_t line = wish.first; line <= wish.last; line++)
            stream_out(line, line_bytes);
        return;
    }
    for (uint64_t line = wish.first; now.operation != OP_READ && line <= wish.last; line++)
        invalidate_others(line);
    ask_own(now.kind == SDBI_CACHE_FETCH ? TIER_I1 : TIER_D1, wish, now.operation != OP_READ);
}
