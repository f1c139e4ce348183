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
        unsigned size = record_kind(&record) == KIND_ONWARD_FETCH ? 1 : record_size(&record);
        front->forms[form] =
            (struct form){side * FRONT_HINTS, geometries[side].line_bytes - MIN(size, size_limit)};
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

/* Returns the way that holds the line, or else the oldest. */
static inline size_t search(const struct front *front, size_t first, size_t ways, uint64_t line)
{
    const uint64_t *lines = &front->lines[first], *used_at = &front->used_at[first];
    uint64_t oldest = UINT64_MAX;
    bool is_there = false;
#pragma GCC unroll COMMON_WAYS
    for (size_t way = 0; way < ways; way++) {
        oldest = MIN(oldest, used_at[way] * ways + way);
        is_there |= lines[way] == line;
    }
    if (__builtin_expect(!is_there, true))
        return first + oldest % ways;
    while (front->lines[first] != line)
        first++;
    return first;
}

static inline __attribute__((always_inline)) enum finding touch(struct front *front, enum side side,
                                                                uint64_t address)
{
    const sdbi_cache_geometry *geometry = &front->geometries[side];
    uint64_t line = address & -(uint64_t)geometry->line_bytes;
    uint16_t *hint =
        &front->hints[(size_t)side * FRONT_HINTS + (address >> front->hint_shift) % FRONT_HINTS];
    size_t way = *hint;
    if (front->lines[way] != line) {
        uint64_t set = address >> __builtin_ctz(geometry->line_bytes) & (geometry->sets - 1);
        size_t first = front->first_ways[side] + set * geometry->ways;
        way = geometry->ways == COMMON_WAYS ? search(front, first, COMMON_WAYS, line)
                                            : search(front, first, geometry->ways, line);
        *hint = way <= UINT16_MAX ? (uint16_t)way : 0;
    }
    enum finding finding = front->lines[way] == line  ? FOUND
                           : front->used_at[way] != 0 ? ABSENT
                                                      : NOT_KNOWN;
    front->lines[way] = line;
    front->used_at[way] = ++front->now;
    return finding;
}

static __attribute__((noinline)) void run_carefully(struct front *front, const struct record *given,
                                                    size_t stride, struct front_miss *miss)
{
    unsigned kind = record_kind(given), size = MIN(record_size(given), front->size_limit);
    bool is_onward = kind == KIND_ONWARD_FETCH;
    uint64_t first = given->address - (is_onward ? size - 1 : 0), last = first + size - 1;
    enum side side = side_of(kind);
    miss->record = (struct record){
        first, record_what(record_place(given), is_onward ? SDBI_CACHE_FETCH : kind, size),
        stride == sizeof *given ? given->pc : 0};
    miss->found = touch(front, side, first);
    if ((first ^ last) >= front->geometries[side].line_bytes)
        miss->found |= 2 * touch(front, side, last);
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
    for (; count < room && (at = run_hits(front, at, end, stride)) < end; at += stride) {
        run_carefully(front, (const struct record *)at, stride, &misses[count]);
        count += misses[count].found != FOUND;
    }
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
