#include "front.h"

#include "../common/allocate.h"

#include <sys/param.h>

/* No line starts there, and no usable address is near. */
#define NO_LINE 0x5ac3a53c69e1871d

enum {
    COMMON_LINE_SHIFT = 6,
    UNROLLED = 8,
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
        .searchers = {set_choose_searcher(instructions.ways, set_widest_vectors()),
                      set_choose_searcher(data.ways, set_widest_vectors())},
        .size_limit = size_limit,
        .hint_shift = (unsigned)__builtin_ctz(MIN(instructions.line_bytes, data.line_bytes)),
        .used_at = front->lines + ways,
    };
    for (uint32_t form = 0; form < FORMS; form++) {
        const struct record record = {.what = form};
        enum side side = side_of(record_kind(&record));
        bool is_onward = record_kind(&record) == KIND_ONWARD_FETCH;
        unsigned size = MIN(record_size(&record), size_limit), reach = is_onward ? 0 : size - 1;
        front->first_hints[form] = (size_t)side * FRONT_HINTS;
        front->last_offsets[form] = geometries[side].line_bytes - 1 - reach;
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

static inline enum finding touch_by_search(struct front *front, enum side side, uint64_t line,
                                           uint16_t *hint)
{
    const sdbi_cache_geometry *geometry = &front->geometries[side];
    uint64_t set = line >> __builtin_ctz(geometry->line_bytes) & (geometry->sets - 1);
    size_t first = front->first_ways[side] + set * geometry->ways;
    const uint64_t *lines = &front->lines[first], *used_at = &front->used_at[first];
    size_t way = front->searchers[side](lines, used_at, geometry->ways, line);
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

/* Most of all records pass through here, and its speed is that of its number of instructions. */
static inline __attribute__((always_inline)) bool try_hint(const struct front *front,
                                                           uint64_t *used_at, const uint8_t *at,
                                                           unsigned hint_shift, uint64_t now)
{
    const struct record *record = (const struct record *)at;
    const size_t form = at[offsetof(struct record, what)];
    size_t hint = front->first_hints[form] + (record->address >> hint_shift) % FRONT_HINTS;
    size_t way = front->hints[hint];
    if (__builtin_expect(record->address - front->lines[way] > front->last_offsets[form], false))
        return false;
    used_at[way] = now;
    return true;
}

/* Returns the first record whose hint is wrong or that straddles two lines, or else `end`. */
static inline __attribute__((always_inline)) const uint8_t *
run_hits(struct front *front, const uint8_t *next, const uint8_t *end, size_t stride,
         unsigned hint_shift)
{
    uint64_t *const used_at = front->used_at;
    uint64_t now = front->now;
    for (; (size_t)(end - next) >= UNROLLED * stride; next += UNROLLED * stride) {
#pragma GCC unroll UNROLLED
        for (size_t i = 0; i < UNROLLED; i++) {
            if (!try_hint(front, used_at, next + i * stride, hint_shift, ++now))
                return next + i * stride;
        }
    }
    while (next < end && try_hint(front, used_at, next, hint_shift, ++now))
        next += stride;
    return next;
}

static inline __attribute__((always_inline)) size_t run(struct front *front, const uint8_t **next,
                                                        const uint8_t *end, size_t stride,
                                                        unsigned hint_shift,
                                                        struct front_miss *misses, size_t room)
{
    size_t count = 0;
    const uint8_t *at = *next;
    while (count < room && at < end) {
        const uint8_t *first = at;
        at = run_hits(front, at, end, stride, hint_shift);
        front->now += (size_t)(at - first);
        if (at == end)
            break;
        count += run_carefully(front, (const struct record *)at, stride, &misses[count]);
        at += stride;
    }
    *next = at;
    return count;
}

size_t front_run(struct front *front, const uint8_t **next, const uint8_t *end, size_t stride,
                 struct front_miss *misses, size_t room)
{
    const size_t common_stride = offsetof(struct record, pc);
    return stride == common_stride && front->hint_shift == COMMON_LINE_SHIFT
               ? run(front, next, end, common_stride, COMMON_LINE_SHIFT, misses, room)
               : run(front, next, end, stride, front->hint_shift, misses, room);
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
