#include "hierarchy.h"

#include "../common/allocate.h"

#include <string.h>
#include <sys/param.h>

enum {
    BOTH_LINES = 3,
    ROUND_MISSES = 256,
    PREFETCH_DISTANCE = 8,
};

static unsigned lines_with(outcome found, enum finding finding)
{
    return found / finding & BOTH_LINES;
}

static uint64_t *row_of(const struct hierarchy *h, const struct record *record)
{
    return h->rows[record_place(record)];
}

static uint64_t first_line(const struct level *level, const struct record *record)
{
    return record->address >> level->line_shift;
}

static uint64_t last_line(const struct level *level, const struct record *record)
{
    return (record->address + record_size(record) - 1) >> level->line_shift;
}

static uint64_t *set_of(const struct level *level, uint64_t line)
{
    return &level->tags[(line & level->set_mask) * level->ways];
}

struct level *hierarchy_add_level(struct hierarchy *h, sdbi_cache_geometry geometry,
                                  struct plugged_cache *plugged)
{
    struct level *level = allocate(1, sizeof *level);
    *level = (struct level){
        .tags = plugged == NULL ? allocate(geometry.sets * geometry.ways, sizeof(uint64_t)) : NULL,
        .set_mask = geometry.sets - 1,
        .ways = geometry.ways,
        .line_shift = (uint32_t)__builtin_ctz(geometry.line_bytes),
        .touch = set_choose_toucher(geometry.ways, set_widest_vectors()),
        .number = h->level_count,
        .plugged = plugged,
    };
    return h->levels[h->level_count++] = level;
}

void hierarchy_add_tree(struct hierarchy *h, enum tree_kind kind,
                        struct level *const first_levels[SIDES],
                        const sdbi_cache_geometry geometries[SIDES], unsigned size_limit)
{
    h->trees[h->tree_count++] =
        (struct tree){kind,
                      {first_levels[SIDE_INSTRUCTIONS], first_levels[SIDE_DATA]},
                      front_create(geometries, size_limit)};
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

static void flush_log(struct hierarchy *h)
{
    h->write_log(h->log, h->log_count * sizeof *h->log);
    h->log_count = 0;
}

static void log_lines(struct hierarchy *h, const struct level *level, const struct record *record,
                      unsigned lines, bool may_miss)
{
    if (h->log_count == LOG_BATCH)
        flush_log(h);
    h->log[h->log_count++] =
        (struct log_entry){*record, (uint16_t)level->number, (uint8_t)lines, may_miss};
    if (may_miss)
        row_of(h, record)[COLUMN_LOGGED] = 1;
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

static void forget_below(struct hierarchy *h, const struct level *above,
                         const struct record *record)
{
    for (size_t i = 0; i < above->below_count; i++) {
        const struct level *level = above->below[i];
        if (level->plugged != NULL)
            continue;
        log_and_forget_set(h, level, set_of(level, first_line(level, record)));
        log_and_forget_set(h, level, set_of(level, last_line(level, record)));
        forget_below(h, level, record);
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
    if (level->plugged != NULL)
        simulate_plugged(h, level, record);
    else
        found = touch(level, record, lines);
    if (found != FOUND)
        settle(h, level, record, found);
}

static inline __attribute__((always_inline)) void
miss(struct hierarchy *h, const struct level *level, const struct record *record)
{
    row_of(h, record)[level_column(level, record_kind(record))]++;
    for (size_t i = 0; i < level->below_count; i++)
        simulate(h, level->below[i], record, BOTH_LINES);
}

static void settle(struct hierarchy *h, const struct level *level, const struct record *record,
                   outcome found)
{
    if (h->is_cold && lines_with(found, NOT_KNOWN) != 0) {
        bool is_unsure = lines_with(found, ABSENT) == 0;
        if (is_unsure)
            forget_below(h, level, record);
        log_lines(h, level, record, lines_with(found, NOT_KNOWN), is_unsure);
        if (is_unsure)
            return;
    }
    miss(h, level, record);
}

/* NOLINTEND(misc-no-recursion) */

/* As a function of its own, the compiler would find that it does nothing. */
static inline __attribute__((always_inline)) void prefetch_below(const struct level *level,
                                                                 const struct record *record)
{
    for (size_t i = 0; i < level->below_count; i++) {
        const struct level *below = level->below[i];
        if (below->plugged != NULL)
            continue;
        const uint64_t *set = set_of(below, first_line(below, record));
        __builtin_prefetch(set);
        __builtin_prefetch(set + below->ways - 1);
    }
}

/* A first level does not depend on those below, so it can run ahead of them. That tells which of
 * their sets the host should fetch. */
static void run_tree(struct hierarchy *h, const struct tree *tree, const uint8_t *next,
                     const uint8_t *end)
{
    struct front_miss misses[ROUND_MISSES];
    while (next < end) {
        size_t count = front_run(tree->front, &next, end, h->record_size, misses, ROUND_MISSES);
        for (size_t i = 0; i < MIN(count, PREFETCH_DISTANCE); i++)
            prefetch_below(tree->first_levels[SIDE_DATA], &misses[i].record);
        for (size_t i = 0; i < count; i++) {
            if (i + PREFETCH_DISTANCE < count)
                prefetch_below(tree->first_levels[SIDE_DATA],
                               &misses[i + PREFETCH_DISTANCE].record);
            if (i + PREFETCH_DISTANCE / 2 < count)
                __builtin_prefetch(row_of(h, &misses[i + PREFETCH_DISTANCE / 2].record) +
                                   FIRST_MISS_COLUMN);
            const struct record *record = &misses[i].record;
            const struct level *level = tree->first_levels[side_of(record_kind(record))];
            if (misses[i].found == ABSENT)
                miss(h, level, record);
            else
                settle(h, level, record, misses[i].found);
        }
    }
}

void hierarchy_run(struct hierarchy *h, enum tree_kind kind, const void *records, size_t count)
{
    for (size_t i = 0; i < h->tree_count; i++) {
        if (h->trees[i].kind == kind)
            run_tree(h, &h->trees[i], records, (const uint8_t *)records + count * h->record_size);
    }
}

/* What a slice that failed has left behind is dropped. */
void hierarchy_start_cold(struct hierarchy *h)
{
    h->is_cold = true;
    h->log_count = 0;
    for (size_t i = 0; i < h->tree_count; i++)
        front_empty(h->trees[i].front);
    for (size_t i = 0; i < h->level_count; i++) {
        const struct level *level = h->levels[i];
        for (uint64_t set = 0; level->plugged == NULL && set <= level->set_mask; set++) {
            if (*set_of(level, set) != 0)
                memset(set_of(level, set), 0, level->ways * sizeof *level->tags);
        }
    }
}

void hierarchy_finish_log(struct hierarchy *h)
{
    for (const struct tree *tree = h->trees; tree < h->trees + h->tree_count; tree++) {
        for (enum side side = 0; side < SIDES; side++)
            front_export(tree->front, side, tree->first_levels[side]->tags);
    }
    for (size_t i = 0; i < h->level_count; i++) {
        const struct level *level = h->levels[i];
        for (uint64_t set = 0; level->plugged == NULL && set <= level->set_mask; set++)
            log_and_forget_set(h, level, set_of(level, set));
    }
    flush_log(h);
}

void hierarchy_replay(struct hierarchy *h, const struct log_entry *entries, size_t count)
{
    for (const struct log_entry *entry = entries; entry < entries + count; entry++) {
        if (entry->may_miss)
            simulate(h, h->levels[entry->level], &entry->record, entry->lines);
        else
            touch(h->levels[entry->level], &entry->record, entry->lines);
    }
}
