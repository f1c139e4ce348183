#include "turns.h"

#include "../../common/allocate.h"
#include "cores.h"

#include <sys/param.h>

enum {
    MISSES_AT_ONCE = WRITES_MAX,
};

static struct used_sets make_used_sets(uint64_t sets, unsigned line_shift)
{
    return (struct used_sets){sets, line_shift, allocate(sets, sizeof(bool)),
                              allocate(sets, sizeof(uint32_t)), 0};
}

void turns_prepare(struct turns *turns, size_t write_sets, size_t write_ways)
{
    const struct hierarchy *h = turns->h;
    size_t most_ways = write_ways;
    for (size_t i = 0; i < h->cache_count; i++) {
        turns->used[i] = make_used_sets(h->caches[i]->sets, h->caches[i]->line_shift);
        most_ways = MAX(most_ways, h->caches[i]->ways);
    }
    turns->cache_count = h->cache_count;
    for (size_t i = 0; i < h->granule_size_count; i++) {
        if (h->coherent[i].cache >= h->cache_count)
            turns->used[turns->cache_count++] =
                make_used_sets(write_sets, h->coherent[i].granule_shift);
    }
    turns->lines = allocate(most_ways, sizeof *turns->lines);
}

void turns_reset(struct turns *turns)
{
    for (size_t i = 0; i < turns->cache_count; i++) {
        for (struct used_sets *used = &turns->used[i]; used->count > 0;)
            used->is_used[used->numbers[--used->count]] = false;
    }
}

static void note_used(struct used_sets *used, uint64_t line)
{
    const uint64_t set = modulo(line, used->sets);
    if (!used->is_used[set])
        used->numbers[used->count++] = (uint32_t)set;
    used->is_used[set] = true;
}

static void note_fills(struct used_sets *used, const sdbi_miss *miss)
{
    const uint64_t line = miss->address >> used->line_shift;
    if (miss->filled & 1)
        note_used(used, line);
    if (miss->filled & 2)
        note_used(used, line + 1);
}

/* Successive granules from one place are joined, which keeps the log of a sweep short. */
static void run_writes(struct hierarchy *h, const struct coherent_levels *levels,
                       const sdbi_miss *const *misses, size_t count)
{
    static struct write writes[WRITES_MAX];
    const size_t cache = levels->cache, shift = levels->granule_shift;
    size_t length = 0;
    uint64_t end = 0;
    uint32_t last_place = PLACES_MAX, granules = 0;
    for (size_t i = 0; i < count; i++) {
        const sdbi_miss *miss = misses[i];
        if (miss->cache != cache)
            continue;
        const uint64_t first = (miss->address >> shift) + !(miss->written & 1);
        const uint32_t place = (uint32_t)record_place(&(struct record){.what = miss->label});
        const uint32_t own = miss->written == BOTH_LINES ? 2 : 1;
        if (first != end || place != last_place || granules + own > GRANULES_MAX) {
            length++;
            granules = 0;
        }
        writes[length - 1] =
            (struct write){first - granules, place % PLACES_MAX, (granules + own) & GRANULES_MAX};
        granules += own;
        end = first + own;
        last_place = place;
    }
    cores_write(h, levels, writes, length);
}

/* Writes change only other cores' levels, and misses only this one's and the last, so the two can
 * be taken apart. No branch picks the writes, as no predictor could guess it. */
static void run_some(struct turns *turns, const sdbi_miss *misses, size_t count)
{
    static const sdbi_miss *writes[MISSES_AT_ONCE];
    struct hierarchy *h = turns->h;
    size_t write_count = 0;
    for (const sdbi_miss *miss = misses; miss < misses + count; miss++) {
        writes[write_count] = miss;
        write_count += miss->written != 0;
        if (miss->filled != 0)
            note_fills(&turns->used[miss->cache], miss);
    }
    hierarchy_run(h, misses, count);
    for (size_t i = 0; i < h->granule_size_count; i++)
        run_writes(h, &h->coherent[i], writes, write_count);
}

void turns_run(struct turns *turns, const sdbi_miss *misses, size_t count)
{
    for (size_t done = 0; done < count; done += MISSES_AT_ONCE)
        run_some(turns, misses + done, MIN(count - done, MISSES_AT_ONCE));
}

void turns_end(struct turns *turns)
{
    struct hierarchy *h = turns->h;
    for (size_t cache = 0; cache < turns->cache_count; cache++) {
        const struct used_sets *used = &turns->used[cache];
        for (size_t i = 0; i < used->count; i++) {
            const size_t count = turns->take_set(cache, used->numbers[i], turns->lines);
            if (cache < h->cache_count)
                cores_order_set(h, h->caches[cache], turns->lines, count);
        }
    }
    turns_reset(turns);
}
