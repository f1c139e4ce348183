#include "machine.h"

#include "../../common/allocate.h"

#include <sys/param.h>

enum {
    COMBINING_BUFFERS = 8,
};

struct cache {
    struct plugged_cache *plugged; /* NULL for an L2 that is not there */
    const struct tag_store *store;
    struct cache *below; /* NULL for the last level */
    enum tier tier;

    /* With several cores: an LRU cache that sees the same, and only marks what a write removes. */
    struct tag_store shadow;
};

struct core {
    struct cache caches[TIER_LL];
    struct combining_buffer {
        uint64_t tag, bytes;
    } buffers[COMBINING_BUFFERS];
    size_t next_buffer;
};

struct machine {
    struct hierarchy *h;
    const struct design *design;
    unsigned line_shift;
    struct cache last;
    uint64_t cores_used;        /* a bit for each */
    const struct record *cause; /* which all events of a step are charged to */
    struct core cores[];
};

struct request {
    uint64_t address;
    unsigned line_count;
    sdbi_cache_kind kind;
    bool is_non_temporal; /* so it is kept out of the levels behind the first */
};

static void make_cache(struct machine *m, struct cache *cache, enum tier tier, struct cache *below)
{
    const struct level *level = m->design->levels[tier];
    const sdbi_cache_geometry geometry = {level->sets, level->ways, 1U << level->line_shift};
    struct plugged_cache *plugged = plugged_create(geometry, m->design->plugins[tier]);
    *cache = (struct cache){plugged, &plugged->store, below, .tier = tier};
    if (has_several_cores(m->h) && tier != TIER_LL)
        cache->shadow = store_create(level->sets, level->ways, (struct plugin){0});
}

struct machine *machine_create(struct hierarchy *h, const struct design *design)
{
    const size_t core_count = MAX(h->core_count, 1);
    struct machine *m = allocate(1, sizeof *m + core_count * sizeof *m->cores);
    *m = (struct machine){h, design, .line_shift = design->levels[TIER_LL]->line_shift};
    make_cache(m, &m->last, TIER_LL, NULL);
    for (struct core *core = m->cores; core < m->cores + core_count; core++) {
        struct cache *below = &m->last;
        if (design->levels[TIER_L2] != NULL)
            make_cache(m, below = &core->caches[TIER_L2], TIER_L2, &m->last);
        make_cache(m, &core->caches[TIER_I1], TIER_I1, below);
        make_cache(m, &core->caches[TIER_D1], TIER_D1, below);
    }
    return m;
}

struct plugged_cache *machine_cache(const struct machine *m, size_t core, enum tier tier)
{
    return tier == TIER_LL ? m->last.plugged : m->cores[core].caches[tier].plugged;
}

static inline struct core *running_core(struct machine *m)
{
    return &m->cores[m->h->core];
}

/* ---- Counting. */

static inline void count(const struct machine *m, unsigned event)
{
    if (m->design->columns[event] != 0)
        count_event(m->h, m->cause, m->design->columns[event]);
}

static inline void count_miss(const struct machine *m, const struct cache *cache,
                              const struct request *request)
{
    if (request->kind != SDBI_CACHE_PREFETCH)
        count_event(m->h, m->cause, level_column(m->design->levels[cache->tier], request->kind));
}

static void count_coherence(const struct machine *m, const struct cache *cache,
                            enum coherence_event event)
{
    count_event(m->h, m->cause, m->design->levels[cache->tier]->coherence_column + event);
}

static void count_write_back(const struct machine *m, const struct cache *cache)
{
    count(m, WRITE_BACKS + cache->tier);
    if (cache->below == NULL)
        count(m, MEMORY_WRITES);
}

/* ---- Lines that leave a level. */

/* Takes a line out of a core's levels from `first` on. Returns TAG_DIRTY if that writes it back. */
static uint64_t expel(struct machine *m, struct core *core, enum tier first, uint64_t line,
                      bool is_for_inclusion)
{
    uint64_t dirty = 0;
    for (struct cache *cache = &core->caches[first];
         cache < core->caches + TIER_LL && cache->store != NULL; cache++) {
        const uint64_t tag = store_remove(cache->store, line);
        dirty |= tag & TAG_DIRTY;
        if (tag != 0 && is_for_inclusion)
            count(m, BACK_INVALIDATIONS);
        if (dirty != 0)
            count_write_back(m, cache);
    }
    return dirty;
}

static void evict_from_last(struct machine *m, uint64_t tag)
{
    uint64_t dirty = tag & TAG_DIRTY;
    for (uint64_t left = m->design->inclusion == INCLUSIVE ? m->cores_used : 0; left != 0;
         left &= left - 1)
        dirty |= expel(m, &m->cores[__builtin_ctzll(left)], TIER_I1, line_of_tag(tag), true);
    if (dirty != 0)
        count_write_back(m, &m->last);
}

/* Returns false if the policy has left the line out. */
static bool fill_last(struct machine *m, const struct spot *spot, uint64_t dirty,
                      sdbi_cache_access *access)
{
    const uint64_t victim = store_fill(m->last.store, spot, dirty, access);
    const bool is_in = line_of_tag(victim) != spot->line;
    if (is_in)
        count(m, FILLS + TIER_LL);
    if (victim != 0)
        evict_from_last(m, victim);
    return is_in;
}

static void write_back(const struct machine *m, const struct cache *cache, uint64_t line)
{
    for (count_write_back(m, cache); cache->below != NULL; count_write_back(m, cache)) {
        cache = cache->below;
        const struct spot spot = store_find(cache->store, line);
        if (spot.is_held) {
            spot.set[spot.way] |= TAG_DIRTY;
            return;
        }
    }
}

static inline bool is_above_exclusive(const struct machine *m, const struct cache *cache)
{
    return m->design->inclusion == EXCLUSIVE && cache->below == &m->last;
}

/* An exclusive level may have the line already, from another core or the other side. */
static void pass_victim(struct machine *m, const struct cache *cache, uint64_t tag)
{
    const struct spot spot = store_find(m->last.store, line_of_tag(tag));
    if (tag & TAG_DIRTY)
        count_write_back(m, cache);
    if (spot.is_held)
        spot.set[spot.way] |= tag & TAG_DIRTY;
    else
        fill_last(m, &spot, tag & TAG_DIRTY,
                  &(sdbi_cache_access){m->cause->pc, spot.line << m->line_shift,
                                       .kind = SDBI_CACHE_VICTIM});
}

/* ---- The last level. */

static inline uint64_t line_of(const struct machine *m, const struct request *request,
                               unsigned index)
{
    return (request->address >> m->line_shift) + index;
}

static inline sdbi_cache_access describe(const struct machine *m, const struct request *request,
                                         unsigned index)
{
    return (sdbi_cache_access){
        m->cause->pc, index == 0 ? request->address : line_of(m, request, index) << m->line_shift,
        .kind = request->kind};
}

static bool is_in_running_core(struct machine *m, uint64_t line)
{
    const struct cache *caches = running_core(m)->caches;
    for (enum tier tier = 0; tier < TIER_LL && caches[tier].store != NULL; tier++) {
        if (store_find(caches[tier].store, line).is_held)
            return true;
    }
    return false;
}

/* Returns whether the line has come in. */
static bool prefetch_into_last(struct machine *m, uint64_t address)
{
    const struct spot spot = store_find(m->last.store, address >> m->line_shift);
    if (spot.is_held || (m->design->inclusion == EXCLUSIVE && is_in_running_core(m, spot.line)))
        return false;
    count(m, MEMORY_READS);
    return fill_last(m, &spot, 0,
                     &(sdbi_cache_access){m->cause->pc, address, .kind = SDBI_CACHE_PREFETCH});
}

static void run_last_prefetcher(struct machine *m, const sdbi_cache_access *access, bool hit)
{
    uint64_t addresses[SDBI_CACHE_MAX_PREFETCHES];
    const size_t count = plugged_ask_prefetcher(m->last.plugged, access, hit, addresses);
    for (size_t i = 0; i < count; i++)
        m->last.plugged->prefetches += prefetch_into_last(m, addresses[i]);
}

static void read_memory(struct machine *m, const struct spot *spot, sdbi_cache_access *access,
                        bool is_non_temporal)
{
    const enum inclusion inclusion = m->design->inclusion;
    count(m, MEMORY_READS);
    if (inclusion == INCLUSIVE && !fill_last(m, spot, 0, access))
        sdbi_refuse("-inclusion inclusive: the policy has bypassed a line that a core needs");
    if (inclusion == NON_INCLUSIVE && !is_non_temporal)
        fill_last(m, spot, 0, access);
}

/* Returns whether it has hit. Unless `dirty` is NULL, the line then moves up with that flag. */
static bool serve_in_last(struct machine *m, const struct request *request, unsigned index,
                          uint64_t *dirty)
{
    const struct spot spot = store_find(m->last.store, line_of(m, request, index));
    sdbi_cache_access access = describe(m, request, index);
    access.set = spot.number;
    if (spot.is_held)
        store_use(m->last.store, &spot, 0, &access);
    else
        read_memory(m, &spot, &access, request->is_non_temporal);
    if (spot.is_held && dirty != NULL)
        *dirty |= store_remove(m->last.store, spot.line) & TAG_DIRTY;
    if (m->last.plugged->prefetcher.calls != NULL && request->kind != SDBI_CACHE_PREFETCH)
        run_last_prefetcher(m, &access, spot.is_held);
    return spot.is_held;
}

/* A prefetch, or the request's other line, may have evicted the line while it was on its way up. */
static void keep_included(struct machine *m, uint64_t line, sdbi_cache_access access)
{
    const struct spot spot = store_find(m->last.store, line);
    if (!spot.is_held)
        read_memory(m, &spot, &access, false);
}

/* ---- A core's own levels. */

static inline void fill(struct machine *m, struct cache *cache, const struct spot *spot,
                        uint64_t dirty, sdbi_cache_access *access)
{
    if (m->design->inclusion == INCLUSIVE)
        keep_included(m, spot->line, *access);
    if (dirty != 0 &&
        cache->tier == TIER_I1) { /* it cannot hold what an exclusive level gives it */
        count_write_back(m, &m->last);
        dirty = 0;
    }
    const uint64_t victim = store_fill(cache->store, spot, dirty, access);
    if (line_of_tag(victim) != spot->line)
        count(m, FILLS + cache->tier);
    if (victim != 0 && is_above_exclusive(m, cache))
        pass_victim(m, cache, victim);
    else if (victim & TAG_DIRTY)
        write_back(m, cache, line_of_tag(victim));
}

/* Returns whether a write had removed the line. */
static bool touch_shadow(const struct cache *cache, uint64_t line)
{
    const struct spot spot = store_find(&cache->shadow, line);
    return (store_push(&cache->shadow, &spot, 0) & TAG_MARKED) && spot.is_held;
}

static void note_in_shadow(const struct machine *m, const struct cache *cache,
                           const struct request *request)
{
    bool was_removed = false;
    for (unsigned i = 0; i < request->line_count; i++)
        was_removed |= touch_shadow(cache, line_of(m, request, i));
    if (was_removed && request->kind != SDBI_CACHE_PREFETCH)
        count_coherence(m, cache, COHERENCE_MISSES);
}

/* NOLINTBEGIN(misc-no-recursion): there are three levels, and a prefetch causes no other */

static void serve(struct machine *m, struct cache *cache, const struct request *request,
                  uint64_t dirty);

/* Returns whether the line was absent. */
static bool prefetch(struct machine *m, struct cache *cache, uint64_t address, bool is_non_temporal)
{
    if (store_find(cache->store, address >> m->line_shift).is_held)
        return false;
    serve(m, cache, &(struct request){address, 1, SDBI_CACHE_PREFETCH, is_non_temporal}, 0);
    return true;
}

static void run_prefetcher(struct machine *m, struct cache *cache, const struct request *request,
                           unsigned absent)
{
    for (unsigned i = 0; i < request->line_count; i++) {
        uint64_t addresses[SDBI_CACHE_MAX_PREFETCHES];
        sdbi_cache_access access = describe(m, request, i);
        access.set = modulo(line_of(m, request, i), cache->store->sets);
        const size_t wanted =
            plugged_ask_prefetcher(cache->plugged, &access, !(absent >> i & 1), addresses);
        for (size_t j = 0; j < wanted; j++) {
            if (prefetch(m, cache, addresses[j], false))
                count(m, L2_PREFETCHES);
        }
    }
}

static inline void pass_down(struct machine *m, const struct cache *cache,
                             const struct request *request)
{
    if (cache->below != &m->last) {
        serve(m, cache->below, request, 0);
        return;
    }
    bool hit = true;
    for (unsigned i = 0; i < request->line_count; i++)
        hit &= serve_in_last(m, request, i, NULL);
    if (!hit)
        count_miss(m, &m->last, request);
}

/* An exclusive level is asked only for the lines that are absent, each just before its victim goes
 * there. */
static void serve(struct machine *m, struct cache *cache, const struct request *request,
                  uint64_t dirty)
{
    const bool allocates = cache->tier != TIER_L2 || !request->is_non_temporal,
               swaps = is_above_exclusive(m, cache) && !request->is_non_temporal,
               straddles = request->line_count > 1;
    struct spot spot = store_find(cache->store, line_of(m, request, 0));
    const unsigned absent = (spot.is_held ? 0 : 1) |
                            (straddles && !store_find(cache->store, spot.line + 1).is_held) << 1;
    if (cache->shadow.tags != NULL && allocates)
        note_in_shadow(m, cache, request);
    if (absent != 0)
        count_miss(m, cache, request);
    if (absent != 0 && !swaps)
        pass_down(m, cache, request);
    bool hit_below = true;
    for (unsigned i = 0; i < request->line_count; i++) {
        sdbi_cache_access access = describe(m, request, i);
        uint64_t flags = dirty;
        if (straddles)
            spot = store_find(cache->store, line_of(m, request, i));
        if (!spot.is_held && swaps)
            hit_below &= serve_in_last(m, request, i, &flags);
        if (spot.is_held)
            store_use(cache->store, &spot, flags, &access);
        else if (allocates)
            fill(m, cache, &spot, flags, &access);
    }
    if (!hit_below)
        count_miss(m, &m->last, request);
    if (cache->plugged->prefetcher.calls != NULL && request->kind != SDBI_CACHE_PREFETCH)
        run_prefetcher(m, cache, request, absent);
}

/* NOLINTEND(misc-no-recursion) */

/* ---- Steps. */

/* A dirty copy is not written back: its data goes to the writer. */
static void invalidate_others(struct machine *m, uint64_t line)
{
    for (uint64_t left = m->cores_used & ~((uint64_t)1 << m->h->core); left != 0;
         left &= left - 1) {
        const struct cache *caches = m->cores[__builtin_ctzll(left)].caches;
        for (const struct cache *cache = caches; cache < caches + TIER_LL && cache->store != NULL;
             cache++) {
            if (store_remove(cache->store, line) == 0)
                continue;
            count_coherence(m, cache, INVALIDATIONS);
            const struct spot spot = store_find(&cache->shadow, line);
            if (spot.is_held)
                spot.set[spot.way] |= TAG_MARKED;
        }
    }
}

/* A buffer gathers a line's stores until they add up to it, or the buffer's turn comes again. */
static void combine_write(struct machine *m, uint64_t line, uint64_t bytes)
{
    struct core *core = running_core(m);
    struct combining_buffer *buffer = core->buffers;
    while (buffer < core->buffers + COMBINING_BUFFERS && buffer->tag != line + 1)
        buffer++;
    if (buffer == core->buffers + COMBINING_BUFFERS) {
        buffer = &core->buffers[core->next_buffer++ % COMBINING_BUFFERS];
        *buffer = (struct combining_buffer){line + 1, 0};
        count(m, MEMORY_WRITES);
    }
    buffer->bytes += bytes;
    if (buffer->bytes >> m->line_shift != 0)
        buffer->tag = 0;
}

static void store_past_caches(struct machine *m, const struct request *request)
{
    const uint64_t end = request->address + record_size(m->cause);
    count(m, NON_TEMPORAL_STORES);
    for (unsigned i = 0; i < request->line_count; i++) {
        const uint64_t line = line_of(m, request, i),
                       dirty = expel(m, running_core(m), TIER_D1, line, false);
        evict_from_last(m, store_remove(m->last.store, line) | dirty | (line + 1));
        combine_write(m, line,
                      MIN(end, (line + 1) << m->line_shift) - describe(m, request, i).address);
    }
}

static void prefetch_for_program(struct machine *m, enum operation operation, uint64_t address)
{
    struct cache *d1 = &running_core(m)->caches[TIER_D1];
    count(m, SOFTWARE_PREFETCHES);
    if (operation == OP_PREFETCH_D1 || operation == OP_PREFETCH_NON_TEMPORAL)
        prefetch(m, d1, address, operation == OP_PREFETCH_NON_TEMPORAL);
    else if (operation == OP_PREFETCH_L2 && d1->below != &m->last)
        prefetch(m, d1->below, address, false);
    else
        prefetch_into_last(m, address);
}

/* An inclusive level may have taken the line away since its hit. */
static inline void repeat_hit(const struct cache *cache, uint64_t tag)
{
    const struct spot spot = store_find(cache->store, line_of_tag(tag));
    if (spot.is_held)
        store_push(cache->store, &spot, spot.set[spot.way] & TAG_FLAGS);
    if (cache->shadow.tags != NULL)
        touch_shadow(cache, spot.line);
}

static inline void run_access(struct machine *m, enum operation operation,
                              const struct record *record)
{
    const struct level *level = m->design->levels[TIER_LL];
    const struct request request = {record->address,
                                    1U + (last_line(level, record) != first_line(level, record)),
                                    .kind = record_kind(record)};
    struct cache *first =
        &running_core(m)->caches[request.kind == SDBI_CACHE_FETCH ? TIER_I1 : TIER_D1];
    for (unsigned i = 0; operation != OP_READ && has_several_cores(m->h) && i < request.line_count;
         i++)
        invalidate_others(m, line_of(m, &request, i));
    if (operation == OP_NON_TEMPORAL_STORE && m->design->has_non_temporal_stores)
        store_past_caches(m, &request);
    else
        serve(m, first, &request, operation != OP_READ ? TAG_DIRTY : 0);
}

void machine_step(struct machine *m, enum operation operation, const struct record *record)
{
    m->cause = record;
    m->cores_used |= (uint64_t)1 << m->h->core;
    if (operation == OP_HITS) {
        const struct cache *cache = &running_core(m)->caches[record->what];
        repeat_hit(cache, record->address);
        if (record->pc != 0)
            repeat_hit(cache, record->pc);
    } else if (operation <= OP_NON_TEMPORAL_STORE) {
        run_access(m, operation, record);
    } else if (m->design->has_software_prefetches) {
        prefetch_for_program(m, operation, record->address);
    }
}

void machine_expect(const struct machine *m, uint64_t address)
{
    for (const struct cache *cache = m->cores[m->h->core].caches[TIER_D1].below; cache != NULL;
         cache = cache->below) {
        const uint64_t *set = store_set_of(cache->store, address >> m->line_shift);
        __builtin_prefetch(set);
        __builtin_prefetch(set + cache->store->ways - 1);
    }
}
