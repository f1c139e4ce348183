/* Simulates the fetches and accesses that translated code has not found in an LRU's table. This
 * file is compiled to use the general registers alone, and calls no library. */
#include "slice/jit/lru/model.h"

#include <sys/param.h>

#define INLINE static inline __attribute__((always_inline))

/* An access's finding is that of its first line, plus twice that of its second. */
enum finding {
    FOUND = 0,
    EVICTED = 1,
    FILLED = 1 << 8,
    WRITTEN = 1 << 10,
};

INLINE size_t find_set(const struct lru_model *model, const struct lru_cache *cache,
                       guest_addr line)
{
    const uint64_t number = line >> model->line_shift;
    return __builtin_expect(has_set_mask(cache), true) ? number & (cache->sets - 1)
                                                       : number % cache->sets;
}

/* No branch here depends on the stamps, which no predictor could guess. */
INLINE size_t find_oldest(struct lru_entry *const *entries, uint64_t ways)
{
    size_t oldest = 0;
    uint64_t least = UINT64_MAX;
    for (size_t way = 0; way < ways; way++) {
        oldest = entries[way]->stamp < least ? way : oldest;
        least = MIN(least, entries[way]->stamp);
    }
    return oldest;
}

void lru_vacate(const struct lru_model *model, struct lru_entry *slot)
{
    if (state_of_slot(model, slot) >= SLOT_VACANT)
        return;
    const guest_addr line = line_in_slot(model, slot);
    for (struct lru_cache *cache = model->caches; cache != NULL; cache = cache->next) {
        const size_t set = find_set(model, cache, line);
        for (size_t way = set * cache->ways; way < (set + 1) * cache->ways; way++) {
            if (cache->entries[way] != slot)
                continue;
            cache->homes[way] = (struct lru_entry){line, slot->stamp};
            cache->entries[way] = &cache->homes[way];
            cache->strays[set]++;
        }
    }
    slot->tag = line ^ SLOT_VACANT * model->line_bytes;
}

/* `slot` is the line's own or vacant. The way that holds the line afterwards points to it. */
static enum finding bring_in(struct lru_model *model, struct lru_cache *cache, guest_addr line,
                             struct lru_entry *slot)
{
    const size_t set = find_set(model, cache, line), ways = cache->ways;
    struct lru_entry **entries = &cache->entries[set * ways], *homes = &cache->homes[set * ways];
    size_t way = 0;
    while (way < ways && entries[way] != slot)
        way++;
    if (way < ways)
        return FOUND;
    for (way = cache->strays[set] != 0 ? 0 : ways; way < ways; way++) {
        if (homes[way].tag == line && homes[way].stamp != 0)
            break;
    }
    const bool is_stray = way < ways;
    way = is_stray ? way : find_oldest(entries, ways);
    struct lru_entry *former = entries[way];
    const enum finding finding = is_stray ? FOUND : former->stamp != 0 ? EVICTED : FILLED;
    model->collisions += is_stray;
    if (former == &homes[way]) {
        cache->strays[set] -= former->stamp != 0;
        former->stamp = 0;
    } else {
        leave_slot(model, former);
    }
    entries[way] = slot;
    return finding;
}

/* Stamps a slot that is to hold the line. Returns WRITTEN if that is news. */
INLINE unsigned use_slot(struct lru_entry *slot, guest_addr line, uint64_t stamp, uint64_t clean,
                         bool notes_write)
{
    const bool was_written = slot->tag == line;
    *slot = (struct lru_entry){was_written || notes_write ? line : line | clean, stamp};
    return notes_write && !was_written ? WRITTEN : FOUND;
}

/* Adds `weight` times each cache's finding to `findings`. */
static __attribute__((noinline)) void touch_in_general(struct lru_model *model, guest_addr line,
                                                       uint64_t stamp, bool notes_write,
                                                       unsigned weight, uint16_t *findings)
{
    if (model->collisions > model->patience)
        lru_state.call_engine();
    struct lru_entry *slot = &model->table[find_slot(model, line)];
    if ((slot->tag & ~model->clean) != line) {
        uint16_t *finding = findings;
        if (line_in_slot(model, slot) != line)
            lru_vacate(model, slot);
        for (struct lru_cache *cache = model->caches; cache != NULL; cache = cache->next)
            *finding++ += weight * bring_in(model, cache, line, slot);
    }
    *findings += weight * use_slot(slot, line, stamp, model->clean, notes_write);
}

/* For an LRU of one cache. If the slot is vacant and the set has no strays, the line is absent. */
INLINE unsigned touch_alone(struct lru_model *model, guest_addr line, uint64_t stamp,
                            uint64_t clean, bool notes_write)
{
    const struct lru_cache *cache = model->caches;
    const uint64_t vacant = SLOT_VACANT * model->line_bytes;
    const size_t set = find_set(model, cache, line);
    struct lru_entry *slot = &model->table[find_slot(model, line)];
    if ((slot->tag & ~clean) == line)
        return use_slot(slot, line, stamp, clean, notes_write);
    if (__builtin_expect(!((slot->tag ^ line) & vacant) || cache->strays[set] != 0, false)) {
        uint16_t finding = FOUND;
        touch_in_general(model, line, stamp, notes_write, 1, &finding);
        return finding;
    }
    struct lru_entry **entries = &cache->entries[set * cache->ways];
    struct lru_entry **oldest = &entries[find_oldest(entries, cache->ways)], *former = *oldest;
    former->tag ^= vacant;
    *oldest = slot;
    *slot = (struct lru_entry){notes_write ? line : line | clean, stamp};
    return (former->stamp != 0 ? EVICTED : FILLED) + (notes_write ? WRITTEN : 0);
}

INLINE void tell(const struct lru_site *site, guest_addr address, const struct lru_cache *cache,
                 unsigned finding)
{
    *lru_state.next_miss++ =
        (sdbi_miss){address,          site->miss.pc,        site->miss.label,     cache->number,
                    (uint8_t)finding, finding / FILLED % 4, finding / WRITTEN % 4};
    if (lru_state.next_miss == lru_state.misses + MISSES_IN_A_BATCH)
        lru_state.call_engine();
}

INLINE void report(const struct lru_site *site, guest_addr address, const struct lru_cache *cache,
                   unsigned finding)
{
    if (finding != FOUND)
        tell(site, address, cache, finding);
}

/* This is also for addresses that reach CLEAN, which only fault. They lose that bit, and any line
 * beyond it. */
static __attribute__((noinline)) void touch_several(const struct lru_site *site, guest_addr given,
                                                    uint64_t clock)
{
    static uint16_t findings[LRU_CACHES_MAX];
    struct lru_model *model = &lru_state.models[site->lru];
    const bool notes_write = site->miss.written && !(given & CLEAN);
    const guest_addr address = given & ~model->clean, first = address & -model->line_bytes,
                     last = (address + site->size - 1) & -model->line_bytes;
    touch_in_general(model, first, clock + 1, notes_write, 1, findings);
    if (last != first && !(last & model->clean))
        touch_in_general(model, last, clock + 2, notes_write, 2, findings);
    uint16_t *finding = findings;
    for (const struct lru_cache *cache = model->caches; cache != NULL; cache = cache->next) {
        const unsigned own = *finding;
        *finding++ = FOUND;
        report(site, address, cache, own);
    }
}

/* `clean` is the model's, as a constant. Returns the new clock. */
INLINE uint64_t touch_with(const struct lru_site *site, guest_addr address, uint64_t clock,
                           uint64_t clean)
{
    struct lru_model *model = &lru_state.models[site->lru];
    const guest_addr first = address & -model->line_bytes,
                     last = (address + site->size - 1) & -model->line_bytes;
    if (model->caches->next != NULL || ((first | last) & clean)) {
        touch_several(site, address, clock);
        return clock + 2;
    }
    const bool notes_write = clean != 0 && site->miss.written;
    unsigned finding = touch_alone(model, first, ++clock, clean, notes_write);
    if (last != first)
        finding += 2 * touch_alone(model, last, ++clock, clean, notes_write);
    report(site, address, model->caches, finding);
    return clock;
}

INLINE uint64_t touch(const struct lru_site *site, guest_addr address, uint64_t clock)
{
    return lru_state.models[site->lru].clean != 0 ? touch_with(site, address, clock, CLEAN)
                                                  : touch_with(site, address, clock, 0);
}

void lru_touch_sites(struct lru_frame *frame)
{
    const struct lru_site *site = (const struct lru_site *)(lru_state.arena + frame->site);
    do
        frame->clock = touch(site, frame->address + site->miss.address, frame->clock);
    while (!site++->is_last);
}

static __attribute__((noinline)) void empty_sets(const struct lru_model *model, guest_addr line)
{
    for (const struct lru_cache *cache = model->caches; cache != NULL; cache = cache->next) {
        const size_t set = find_set(model, cache, line), end = (set + 1) * cache->ways;
        for (size_t way = set * cache->ways; way < end; way++) {
            if (cache->entries[way] != &cache->homes[way])
                leave_slot(model, cache->entries[way]);
            cache->entries[way] = &cache->homes[way];
            cache->homes[way].stamp = 0;
        }
        cache->strays[set] = 0;
    }
}

/* Addresses that reach CLEAN are treated as in touch_several. */
INLINE void bypass(const struct lru_site *site, guest_addr given)
{
    const struct lru_model *model = &lru_state.models[site->lru];
    const guest_addr address = given & ~model->clean, last = address + site->size - 1;
    const bool straddles = (address ^ last) >= model->line_bytes && !(last & model->clean);
    const unsigned lines = straddles ? 3 : 1;
    if (model->may_hold_lines) {
        empty_sets(model, address);
        if (straddles)
            empty_sets(model, last);
    }
    tell(site, address, model->caches,
         site->miss.written && !(given & CLEAN) ? lines * WRITTEN : FOUND);
}

void lru_bypass_site(struct lru_frame *frame)
{
    bypass((const struct lru_site *)(lru_state.arena + frame->site), frame->address);
}

/* How many elements after that at `address` lie wholly in its line, if all caches hold that and no
 * write needs noting. */
static uint64_t count_sure_hits(const struct lru_site *site, guest_addr address, bool goes_down)
{
    const struct lru_model *model = &lru_state.models[site->lru];
    const guest_addr line = address & -model->line_bytes;
    const uint64_t before = address - line, last_offset = model->line_bytes - site->size;
    const uint64_t overlooked = site->miss.written ? 0 : model->clean;
    if (site->bypasses || before > last_offset ||
        (model->table[find_slot(model, line)].tag & ~overlooked) != line)
        return 0;
    return (goes_down ? before : last_offset - before) >> __builtin_ctz(site->step);
}

static guest_addr find_element(const struct lru_frame *frame, const struct lru_site *site,
                               uint64_t index)
{
    const guest_addr start = site->miss.address == RSI ? frame->rsi : frame->rdi;
    return frame->address & FLAG_DF ? start - index * site->step : start + index * site->step;
}

/* Elements that hit the same lines as the one before, and in the same order, change nothing. */
void lru_touch_repetitions(struct lru_frame *frame)
{
    const struct lru_site *first = (const struct lru_site *)(lru_state.arena + frame->site), *site;
    for (uint64_t done = 0, skipped; done < frame->rcx; done += 1 + skipped) {
        site = first;
        do {
            if (site->bypasses)
                bypass(site, find_element(frame, site, done));
            else
                frame->clock = touch(site, find_element(frame, site, done), frame->clock);
        } while (!site++->is_last);
        skipped = frame->rcx - done - 1;
        site = first;
        do {
            const uint64_t hits =
                count_sure_hits(site, find_element(frame, site, done), frame->address & FLAG_DF);
            skipped = MIN(skipped, hits);
        } while (!site++->is_last);
    }
}
