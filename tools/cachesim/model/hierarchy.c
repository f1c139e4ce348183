#include "hierarchy.h"

#include "../../common/allocate.h"
#include "cores.h"

#include <string.h>
#include <sys/param.h>

enum {
    PREFETCH_DISTANCE = 8,
    COMMON_WAYS = 16,
};

static uint64_t *set_of(const struct level *level, uint64_t line)
{
    return &level->tags[modulo(line, level->sets) * level->ways];
}

struct level *hierarchy_add_empty_level(struct hierarchy *h, sdbi_cache_geometry geometry)
{
    struct level *level = allocate(1, sizeof *level);
    *level = (struct level){
        .sets = geometry.sets,
        .ways = geometry.ways,
        .line_shift = (uint32_t)__builtin_ctz(geometry.line_bytes),
        .touch = set_choose_toucher(geometry.ways, set_widest_vectors()),
        .number = h->level_count,
    };
    return h->levels[h->level_count++] = level;
}

struct level *hierarchy_add_level(struct hierarchy *h, sdbi_cache_geometry geometry,
                                  struct plugged_cache *plugged)
{
    struct level *level = hierarchy_add_empty_level(h, geometry);
    level->plugged = plugged;
    if (plugged == NULL)
        level->tags = allocate(geometry.sets * geometry.ways, sizeof *level->tags);
    return level;
}

static inline enum finding touch_line(const struct level *level, uint64_t line)
{
    uint64_t *set = set_of(level, line);
    return *set == line + 1 ? FOUND : level->touch(set, level->ways, line + 1);
}

static inline outcome touch(const struct level *level, const struct record *record, unsigned lines)
{
    uint64_t first = first_line(level, record), last = last_line(level, record);
    outcome found = lines & 1 ? touch_line(level, first) : FOUND;
    return (lines & 2) && last != first ? found | 2 * touch_line(level, last) : found;
}

void hierarchy_flush_log(struct hierarchy *h)
{
    h->write_log(h->log, h->log_count * sizeof *h->log);
    h->log_count = 0;
}

static void log_lines(struct hierarchy *h, const struct level *level, const struct record *record,
                      unsigned lines, bool may_miss)
{
    if (may_miss)
        prepare_to_log(h, record);
    *hierarchy_extend_log(h, 1) = (struct log_entry){*record, (uint16_t)level->number,
                                                     lines & BOTH_LINES, LOG_ACCESS, may_miss};
}

static size_t count_entries(size_t bytes)
{
    return howmany(bytes, sizeof(struct log_entry));
}

void *hierarchy_note(struct hierarchy *h, const struct listener *listener, size_t size)
{
    uint16_t number = 0;
    while (h->listeners[number] != listener)
        number++;
    struct log_entry *entries = hierarchy_extend_log(h, 1 + count_entries(size));
    memset(&entries[count_entries(size)], 0, sizeof *entries);
    entries[0] = (struct log_entry){{.pc = size}, number, .kind = LOG_NOTE};
    return entries + 1;
}

/* A set's only line has been logged already, as its newest. */
static void log_and_forget_set(struct hierarchy *h, const struct level *level, uint64_t *set)
{
    size_t known = 0;
    while (known < level->ways && set[known] != 0)
        known++;
    for (size_t way = known; way-- > 0; set[way] = 0) {
        if (known > 1 || level->ways == 1)
            log_lines(h, level, &(struct record){.address = (set[way] - 1) << level->line_shift}, 1,
                      false);
    }
}

/* NOLINTBEGIN(misc-no-recursion): a tree has three levels */

void hierarchy_forget_below(struct hierarchy *h, const struct level *above,
                            const struct record *record)
{
    for (size_t i = 0; i < above->below_count; i++) {
        const struct level *level = above->below[i];
        if (is_private(level)) {
            cores_forget(h, level, first_line(level, record));
            cores_forget(h, level, last_line(level, record));
        } else if (level->plugged == NULL) {
            log_and_forget_set(h, level, set_of(level, first_line(level, record)));
            log_and_forget_set(h, level, set_of(level, last_line(level, record)));
        }
        hierarchy_forget_below(h, level, record);
    }
}

static void settle(struct hierarchy *h, const struct level *level, const struct record *record,
                   outcome found);

static void simulate_plugged(struct hierarchy *h, const struct level *level,
                             const struct record *record)
{
    if (h->is_cold)
        log_lines(h, level, record, BOTH_LINES, true);
    else if (plugged_access(level->plugged, record->pc, record->address, record_size(record),
                            record_kind(record)))
        settle(h, level, record, ABSENT);
}

static inline __attribute__((always_inline)) void simulate(struct hierarchy *h,
                                                           const struct level *level,
                                                           const struct record *record,
                                                           unsigned lines)
{
    outcome found = FOUND;
    if (level->tags != NULL)
        found = touch(level, record, lines);
    else if (is_private(level))
        cores_access(h, level, record);
    else
        simulate_plugged(h, level, record);
    if (found != FOUND)
        settle(h, level, record, found);
}

static inline __attribute__((always_inline)) void
miss(struct hierarchy *h, const struct level *level, const struct record *record)
{
    count_event(h, record, level_column(level, record_kind(record)));
    for (size_t i = 0; i < level->below_count; i++)
        simulate(h, level->below[i], record, BOTH_LINES);
}

static void settle(struct hierarchy *h, const struct level *level, const struct record *record,
                   outcome found)
{
    if (h->is_cold && lines_with(found, NOT_KNOWN) != 0) {
        bool is_unsure = lines_with(found, ABSENT) == 0;
        if (is_unsure)
            hierarchy_forget_below(h, level, record);
        log_lines(h, level, record, lines_with(found, NOT_KNOWN), is_unsure);
        if (is_unsure)
            return;
    }
    miss(h, level, record);
}

void hierarchy_miss(struct hierarchy *h, const struct level *level, const struct record *record)
{
    miss(h, level, record);
}

/* NOLINTEND(misc-no-recursion) */

/* A first level does not depend on those below, so it has run ahead of them. That tells which of
 * their sets the host should fetch. */
static inline __attribute__((always_inline)) void prefetch_for(const struct hierarchy *h,
                                                               const sdbi_miss *miss)
{
    const struct level *level = h->caches[miss->cache];
    for (size_t i = 0; level != NULL && i < level->below_count; i++) {
        const struct level *below = level->below[i];
        if (is_private(below))
            cores_prefetch(below, h->core, miss->address >> below->line_shift);
        if (below->tags == NULL)
            continue;
        const uint64_t *set = set_of(below, miss->address >> below->line_shift);
        __builtin_prefetch(set);
        __builtin_prefetch(set + below->ways - 1);
    }
    __builtin_prefetch(row_of(h, &(struct record){.what = miss->label}) + FIRST_MISS_COLUMN);
}

/* Once the host has fetched a private level's holders, they tell which accesses will miss it. */
static inline void prefetch_past_private(const struct hierarchy *h, const sdbi_miss *miss)
{
    const struct level *first = h->caches[miss->cache];
    const struct level *own = first != NULL && first->below_count > 0 ? first->below[0] : NULL;
    if (own == NULL || !is_private(own) || own->below_count == 0 || own->below[0]->tags == NULL ||
        cores_may_hold(h, own, miss->address >> own->line_shift))
        return;
    const struct level *last = own->below[0];
    const uint64_t *set = set_of(last, miss->address >> last->line_shift);
    __builtin_prefetch(set);
    __builtin_prefetch(set + last->ways - 1);
}

static __attribute__((noinline)) void run_miss(struct hierarchy *h, const sdbi_miss *given)
{
    const struct record record = {given->address, given->label, given->pc};
    const struct level *level = h->caches[given->cache];
    if (level == NULL || (given->evicted | given->filled) == 0) /* it only notes a write */
        return;
    if (given->filled == 0)
        miss(h, level, &record);
    else if (is_private(level))
        cores_fill(h, level, &record, given->filled, given->evicted);
    else
        settle(h, level, &record, given->evicted * ABSENT + given->filled * NOT_KNOWN);
}

/* For one tree whose second level has COMMON_WAYS, and a power of two of sets. Nearly all misses
 * hit there, and take no call. */
static inline __attribute__((always_inline, target("avx2"))) void
run_common(struct hierarchy *h, const sdbi_miss *misses, size_t count, uint64_t *core_row,
           bool has_listeners)
{
    const sdbi_miss *const last_miss = (h->batch_end != NULL ? h->batch_end : misses + count) - 1;
    const struct level *below = h->caches[0]->below[0];
    const size_t columns[SIDES] = {level_column(h->caches[0], 0), level_column(h->caches[1], 0)};
    uint64_t *const tags = below->tags, *const *const rows = h->rows;
    const uint64_t set_mask = below->sets - 1, shift = below->line_shift;
    for (const sdbi_miss *given = misses; given < misses + count; given++) {
        const sdbi_miss *ahead = MIN(given + PREFETCH_DISTANCE, last_miss);
        const uint64_t *set_ahead = &tags[(ahead->address >> shift & set_mask) * COMMON_WAYS];
        __builtin_prefetch(set_ahead);
        __builtin_prefetch(set_ahead + COMMON_WAYS - 1);
        __builtin_prefetch(rows[record_place(&(struct record){.what = ahead->label})] +
                           FIRST_MISS_COLUMN);
        if (core_row != NULL && (given->cache >= SIDES || (given->evicted | given->filled) == 0))
            continue;
        if (given->filled != 0) {
            run_miss(h, given);
            continue;
        }
        const struct record record = {.address = given->address, .what = given->label};
        const uint64_t first = record.address >> shift,
                       last = (record.address + record_size(&record) - 1) >> shift;
        const size_t column = columns[given->cache] + record_kind(&record);
        rows[record_place(&record)][column]++;
        if (core_row != NULL)
            core_row[column]++;
        if (has_listeners)
            tell_listeners(h, &(struct record){given->address, given->label, given->pc}, column);
        outcome found = FOUND;
        for (uint64_t line = first, weight = 1;; line = last, weight = 2) {
            found += weight * set_touch_by_vector(&tags[(line & set_mask) * COMMON_WAYS],
                                                  COMMON_WAYS, line + 1);
            if (line == last)
                break;
        }
        if (found != FOUND)
            settle(h, below, &(struct record){given->address, given->label, given->pc}, found);
    }
}

/* Each gets a loop of its own. */
static __attribute__((target("avx2"))) void
run_common_on_cores(struct hierarchy *h, const sdbi_miss *misses, size_t count)
{
    if (has_several_cores(h))
        run_common(h, misses, count, h->core_rows[h->core], true);
    else if (h->listener_count > 0)
        run_common(h, misses, count, NULL, true);
    else
        run_common(h, misses, count, NULL, false);
}

static bool is_common(const struct hierarchy *h)
{
    const struct level *level = h->caches[0];
    return h->tree_count == 1 && level->below_count == 1 && level->below[0]->tags != NULL &&
           level->below[0]->ways == COMMON_WAYS && is_power_of_two(level->below[0]->sets) &&
           set_widest_vectors() != VECTORS_NONE;
}

void hierarchy_run(struct hierarchy *h, const sdbi_miss *misses, size_t count)
{
    if (is_common(h)) {
        run_common_on_cores(h, misses, count);
        return;
    }
    const size_t known = h->batch_end != NULL ? (size_t)(h->batch_end - misses) : count;
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < known)
            prefetch_for(h, &misses[i + PREFETCH_DISTANCE]);
        if (has_several_cores(h) && i + PREFETCH_DISTANCE / 2 < known)
            prefetch_past_private(h, &misses[i + PREFETCH_DISTANCE / 2]);
        run_miss(h, &misses[i]);
    }
}

/* What a slice that failed has left behind is dropped. */
void hierarchy_start_cold(struct hierarchy *h)
{
    h->is_cold = true;
    h->log_count = 0;
    if (h->logs_digest)
        *hierarchy_extend_log(h, 1) =
            (struct log_entry){{.address = h->digest}, .kind = LOG_DIGEST};
    if (has_several_cores(h))
        cores_start_cold(h);
    for (size_t i = 0; i < h->level_count; i++) {
        const struct level *level = h->levels[i];
        for (uint64_t set = 0; level->tags != NULL && set < level->sets; set++) {
            if (*set_of(level, set) != 0)
                memset(set_of(level, set), 0, level->ways * sizeof *level->tags);
        }
    }
}

void hierarchy_finish_log(struct hierarchy *h)
{
    for (size_t i = 0; i < h->level_count; i++) {
        const struct level *level = h->levels[i];
        for (uint64_t set = 0; level->tags != NULL && set < level->sets; set++)
            log_and_forget_set(h, level, set_of(level, set));
    }
    if (has_several_cores(h))
        cores_finish_log(h);
    hierarchy_flush_log(h);
}

size_t hierarchy_replay(struct hierarchy *h, const struct log_entry *entries, size_t count)
{
    const struct log_entry *const end = entries + count;
    for (const struct log_entry *entry = entries + cores_replay_writes(h, entries, end);
         entry < end; entry++) {
        if (entry->kind == LOG_NOTE) {
            if (count_entries(entry->record.pc) >= (size_t)(end - entry))
                return (size_t)(entry - entries);
            h->listeners[entry->level]->replay(entry + 1, entry->record.pc);
            entry += count_entries(entry->record.pc);
        } else if (entry->kind == LOG_STEP) {
            entry += h->replay_steps(h->stepper, entry, end) - 1;
        } else if (entry->kind == LOG_DIGEST) {
            if (entry->record.address != h->digest)
                sdbi_refuse("-like host: the machine's caches have changed during the run");
        } else if (entry->kind >= LOG_CORE) {
            entry += cores_replay(h, entry, end);
        } else if (entry->kind == LOG_THREADS) {
            h->has_threads = true;
        } else if (entry->may_miss) {
            simulate(h, h->levels[entry->level], &entry->record, entry->lines);
        } else {
            touch(h->levels[entry->level], &entry->record, entry->lines);
        }
    }
    return count;
}
