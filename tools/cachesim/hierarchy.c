#include "hierarchy.h"

#include "../common/allocate.h"

#include <string.h>

enum {
    BOTH_LINES = 3,
};

enum finding {
    FOUND,
    ABSENT,
    NOT_KNOWN, /* the set is not full */
};

/* Each as a mask of the access's lines. */
struct outcome {
    unsigned absent, not_known;
};

static sdbi_cache_kind kind_of(const struct record *record)
{
    return record->what & 3;
}

static unsigned size_of(const struct record *record)
{
    return (record->what >> 2 & (ACCESS_MAX_BYTES - 1)) + 1;
}

static uint64_t *row_of(const struct hierarchy *h, const struct record *record)
{
    return h->rows[record->what >> 8];
}

static uint64_t first_line(const struct level *level, const struct record *record)
{
    return record->address >> level->line_shift;
}

static uint64_t last_line(const struct level *level, const struct record *record)
{
    return (record->address + size_of(record) - 1) >> level->line_shift;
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
        .number = h->level_count,
        .plugged = plugged,
    };
    return h->levels[h->level_count++] = level;
}

/* Makes the line its set's newest. */
static inline enum finding touch_line(const struct level *level, uint64_t line)
{
    uint64_t *set = set_of(level, line), carried = line + 1;
    for (const uint64_t *end = set + level->ways; set < end; set++) {
        uint64_t tag = *set;
        *set = carried;
        if (tag == line + 1)
            return FOUND;
        carried = tag;
    }
    return carried != 0 ? ABSENT : NOT_KNOWN;
}

static inline struct outcome touch(const struct level *level, const struct record *record,
                                   unsigned lines)
{
    uint64_t first = first_line(level, record), last = last_line(level, record);
    enum finding a = lines & 1 ? touch_line(level, first) : FOUND;
    enum finding b = (lines & 2) && last != first ? touch_line(level, last) : FOUND;
    return (struct outcome){(a == ABSENT) | (b == ABSENT) << 1, (a == NOT_KNOWN) | (b == NOT_KNOWN)
                                                                                       << 1};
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

static void simulate(struct hierarchy *h, const struct level *level, const struct record *record,
                     unsigned lines);

static void miss(struct hierarchy *h, const struct level *level, const struct record *record)
{
    row_of(h, record)[level_column(level, kind_of(record))]++;
    for (size_t i = 0; i < level->below_count; i++)
        simulate(h, level->below[i], record, BOTH_LINES);
}

static void settle(struct hierarchy *h, const struct level *level, const struct record *record,
                   struct outcome outcome)
{
    if (h->is_cold && outcome.not_known != 0) {
        bool is_unsure = outcome.absent == 0;
        if (is_unsure)
            forget_below(h, level, record);
        log_lines(h, level, record, outcome.not_known, is_unsure);
        if (is_unsure)
            return;
    }
    miss(h, level, record);
}

static void simulate(struct hierarchy *h, const struct level *level, const struct record *record,
                     unsigned lines)
{
    if (level->plugged == NULL) {
        struct outcome outcome = touch(level, record, lines);
        if (outcome.absent | outcome.not_known)
            settle(h, level, record, outcome);
    } else if (h->is_cold) {
        log_lines(h, level, record, BOTH_LINES, true);
    } else if (plugged_access(level->plugged, record->pc, record->address, size_of(record),
                              kind_of(record))) {
        miss(h, level, record);
    }
}

/* NOLINTEND(misc-no-recursion) */

static __attribute__((noinline)) void enter(struct hierarchy *h, const struct front *front,
                                            const struct level *level, const struct record *given)
{
    struct record record = {.address = given->address, .what = given->what};
    if (size_of(&record) > front->size_limit)
        record.what = record_what(record.what >> 8, kind_of(&record), front->size_limit);
    struct outcome outcome = touch(level, &record, BOTH_LINES);
    if (!(outcome.absent | outcome.not_known))
        return;
    record.pc = h->record_size == sizeof record ? given->pc : 0;
    settle(h, level, &record, outcome);
}

/* Most accesses are to their set's newest line, and change nothing. */
static void run_front(struct hierarchy *h, const struct front *front, const uint8_t *records,
                      size_t count)
{
    const struct level *const by_kind[] = {front->instructions, front->data, front->data};
    const size_t record_size = h->record_size;
    for (const uint8_t *end = records + count * record_size; records < end;
         records += record_size) {
        const struct record *record = (const struct record *)records;
        const struct level *level = by_kind[kind_of(record)];
        uint64_t line = first_line(level, record);
        uint64_t differs = (*set_of(level, line) ^ (line + 1)) | (line ^ last_line(level, record));
        if (__builtin_expect(differs != 0, false))
            enter(h, front, level, record);
    }
}

void hierarchy_run(struct hierarchy *h, const void *records, size_t count)
{
    for (size_t i = 0; i < h->front_count; i++)
        run_front(h, &h->fronts[i], records, count);
}

/* What a slice that failed has left behind is dropped. */
void hierarchy_start_cold(struct hierarchy *h)
{
    h->is_cold = true;
    h->log_count = 0;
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
