#include "front.h"

#include "../common/allocate.h"

#include <sys/param.h>

/* No line starts there, and no usable address is near. */
#define NO_LINE 0x5ac3a53c69e1871d

enum {
    COMMON_WAYS = 8,
};

static size_t count_ways(sdbi_cache_geometry geometry)
{
    return geometry.sets * geometry.ways;
}

struct front *front_create(const sdbi_cache_geometry geometries[SIDES], unsigned size_limit)
{
    sdbi_cache_geometry instructions = geometries[SIDE_INSTRUCTIONS], data = geometries[SIDE_DATA];
    size_t ways = 1 + count_ways(instructions) + count_ways(data);
    struct front *front = allocate(1, sizeof *front + 2 * ways * sizeof(uint64_t));
    *front = (struct front){
        .geometries = {instructions, data},
        .first_ways = {1, 1 + count_ways(instructions), ways},
        .size_limit = size_limit,
        .hint_shift = (unsigned)__builtin_ctz(MIN(instructions.line_bytes, data.line_bytes)),
        .lines = (uint64_t *)(front + 1),
        .used_at = (uint64_t *)(front + 1) + ways,
    };
    for (uint32_t form = 0; form < FORMS; form++) {
        const struct record record = {.what = form};
        enum side side = side_of(record_kind(&record));
        bool is_onward = record_kind(&record) == KIND_ONWARD_FETCH;
        unsigned size = MIN(record_size(&record), size_limit), reach = is_onward ? 0 : size - 1;
        front->forms[form] =
            (struct form){side * FRONT_HINTS, geometries[side].line_bytes - 1 - reach};
        front->rare_forms[form] = (struct rare_form){
            (uint8_t)side,
            (uint8_t)record_what(0, is_onward ? SDBI_CACHE_FETCH : record_kind(&record), size),
            (uint8_t)(size - 1 - reach), (uint8_t)reach};
    }
    front_empty(front);
    return front;
}

void front_empty(struct front *front)
{
    for (size_t i = 0; i < front->first_ways[SIDES]; i++) {
        front->lines[i] = NO_LINE;
        front->used_at[i] = 0;
    }
}

static enum finding put_in_way(struct front *front, size_t way, uint64_t line, uint16_t *hint)
{
    *hint = way <= UINT16_MAX ? (uint16_t)way : 0;
    enum finding finding = front->lines[way] == line  ? FOUND
                           : front->used_at[way] != 0 ? ABSENT
                                                      : NOT_KNOWN;
    front->lines[way] = line;
    front->used_at[way] = ++front->now;
    return finding;
}

/* Returns the way that holds the line, or else the oldest. */
static size_t search(const uint64_t *lines, const uint64_t *used_at, size_t ways, uint64_t line)
{
    size_t oldest = 0;
    for (size_t way = 0; way < ways; way++) {
        if (lines[way] == line)
            return way;
        oldest = used_at[way] < used_at[oldest] ? way : oldest;
    }
    return oldest;
}

/* No predictor could guess the oldest, so it takes no branch: its number rides below its time. */
static inline size_t search_common(const uint64_t *lines, const uint64_t *used_at, uint64_t line)
{
    uint64_t least = UINT64_MAX;
#pragma GCC unroll COMMON_WAYS
    for (size_t way = 0; way < COMMON_WAYS; way++) {
        if (__builtin_expect(lines[way] == line, false))
            return way;
        least = MIN(least, used_at[way] * COMMON_WAYS + way);
    }
    return least % COMMON_WAYS;
}

static __attribute__((noinline)) enum finding touch_by_search(struct front *front, enum side side,
                                                              uint64_t line, uint16_t *hint)
{
    const sdbi_cache_geometry *geometry = &front->geometries[side];
    uint64_t set = line >> __builtin_ctz(geometry->line_bytes) & (geometry->sets - 1);
    size_t first = front->first_ways[side] + set * geometry->ways;
    const uint64_t *lines = &front->lines[first], *used_at = &front->used_at[first];
    size_t way = geometry->ways == COMMON_WAYS ? search_common(lines, used_at, line)
                                               : search(lines, used_at, geometry->ways, line);
    return put_in_way(front, first + way, line, hint);
}

static inline enum finding touch(struct front *front, enum side side, uint64_t address)
{
    uint64_t line = address & -(uint64_t)front->geometries[side].line_bytes;
    uint16_t *hint =
        &front->hints[(size_t)side * FRONT_HINTS + (address >> front->hint_shift) % FRONT_HINTS];
    if (front->lines[*hint] != line)
        return touch_by_search(front, side, line, hint);
    front->used_at[*hint] = ++front->now;
    return FOUND;
}

/* Returns whether it has filled in `miss`. */
static inline bool run_carefully(struct front *front, const struct record *given, size_t stride,
                                 struct front_miss *miss)
{
    const struct rare_form form = front->rare_forms[(uint8_t)given->what];
    const uint64_t address = given->address, line_bytes = front->geometries[form.side].line_bytes;
    outcome found = touch(front, form.side, address);
    if ((address ^ (address + form.reach)) >= line_bytes)
        found |= 2 * touch(front, form.side, address + form.reach);
    if (found == FOUND)
        return false;
    miss->record = (struct record){address - form.back, (given->what & -FORMS) | form.form,
                                   stride == sizeof *given ? given->pc : 0};
    miss->found = (address ^ (address - form.back)) >= line_bytes ? 2 * found : found;
    return true;
}

/* Returns the first record whose hint is wrong or that straddles two lines, or else `end`. */
static inline const uint8_t *run_hits(struct front *front, const uint8_t *next, const uint8_t *end,
                                      size_t stride)
{
    const uint64_t *const lines = front->lines;
    uint64_t *const used_at = front->used_at;
    const unsigned hint_shift = front->hint_shift;
    uint64_t now = front->now;
    for (; next < end; next += stride) {
        const struct record *record = (const struct record *)next;
        const struct form *form = &front->forms[(uint8_t)record->what];
        uint32_t hint = form->first_hint + (uint32_t)(record->address >> hint_shift) % FRONT_HINTS;
        size_t way = front->hints[hint];
        if (__builtin_expect(record->address - lines[way] > form->last_offset, false))
            break;
        used_at[way] = ++now;
    }
    front->now = now;
    return next;
}

size_t front_run(struct front *front, const uint8_t **next, const uint8_t *end, size_t stride,
                 struct front_miss *misses, size_t room)
{
    size_t count = 0;
    const uint8_t *at = *next;
    for (; count < room && (at = run_hits(front, at, end, stride)) < end; at += stride)
        count += run_carefully(front, (const struct record *)at, stride, &misses[count]);
    *next = at;
    return count;
}

static int compare_newest_first(const void *left, const void *right, void *used_at)
{
    uint64_t a = ((const uint64_t *)used_at)[*(const uint64_t *)left];
    uint64_t b = ((const uint64_t *)used_at)[*(const uint64_t *)right];
    return (a < b) - (a > b);
}

/* The tags first hold the numbers of the ways, to be sorted. */
void front_export(const struct front *front, enum side side, uint64_t *tags)
{
    const sdbi_cache_geometry geometry = front->geometries[side];
    for (size_t i = 0; i < count_ways(geometry); i++)
        tags[i] = front->first_ways[side] + i;
    for (size_t set = 0; set < geometry.sets; set++)
        qsort_r(&tags[set * geometry.ways], geometry.ways, sizeof *tags, compare_newest_first,
                front->used_at);
    for (uint64_t *tag = tags; tag < tags + count_ways(geometry); tag++)
        *tag = front->used_at[*tag] != 0 ? front->lines[*tag] / geometry.line_bytes + 1 : 0;
}
