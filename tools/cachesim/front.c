#include "front.h"

#include "../common/allocate.h"

#include <sys/param.h>

/* No line starts there, and no usable address is near. */
#define EMPTY_WAY ((struct way){.address = 0x5ac3a53c69e1871d})

static size_t count_ways(sdbi_cache_geometry geometry)
{
    return geometry.sets * geometry.ways;
}

struct front *front_create(const sdbi_cache_geometry geometries[SIDES], unsigned size_limit)
{
    sdbi_cache_geometry instructions = geometries[SIDE_INSTRUCTIONS], data = geometries[SIDE_DATA];
    size_t ways = 1 + count_ways(instructions) + count_ways(data);
    struct front *front = allocate(1, sizeof *front + ways * sizeof *front->ways);
    *front = (struct front){
        .geometries = {instructions, data},
        .first_ways = {1, 1 + count_ways(instructions), ways},
        .size_limit = size_limit,
        .hint_shift = (unsigned)__builtin_ctz(MIN(instructions.line_bytes, data.line_bytes)),
        .ways = (struct way *)(front + 1),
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
    for (size_t i = 0; i < front->first_ways[SIDES]; i++)
        front->ways[i] = EMPTY_WAY;
}

static struct way *find_set(const struct front *front, enum side side, uint64_t address)
{
    const sdbi_cache_geometry *geometry = &front->geometries[side];
    uint64_t set = address >> __builtin_ctz(geometry->line_bytes) & (geometry->sets - 1);
    return &front->ways[front->first_ways[side] + set * geometry->ways];
}

/* Returns the way that holds the line, or else the oldest. No branch depends on which that is. */
static struct way *search(struct way *set, uint32_t ways, uint64_t line)
{
    uint64_t least = UINT64_MAX;
    size_t chosen = 0;
    for (size_t i = 0; i < ways; i++) {
        uint64_t rank = (set[i].used_at + 1) & -(uint64_t)(set[i].address != line);
        chosen = rank < least ? i : chosen;
        least = MIN(least, rank);
    }
    return &set[chosen];
}

static inline enum finding touch(struct front *front, enum side side, uint64_t address)
{
    const sdbi_cache_geometry *geometry = &front->geometries[side];
    uint64_t line = address & -(uint64_t)geometry->line_bytes;
    uint16_t *hint =
        &front->hints[(size_t)side * FRONT_HINTS + (address >> front->hint_shift) % FRONT_HINTS];
    struct way *way = &front->ways[*hint];
    if (way->address != line)
        way = search(find_set(front, side, address), geometry->ways, line);
    enum finding finding = (way->address != line) * (way->used_at != 0 ? ABSENT : NOT_KNOWN);
    *way = (struct way){line, ++front->now};
    *hint = way - front->ways <= UINT16_MAX ? (uint16_t)(way - front->ways) : 0;
    return finding;
}

static void run_carefully(struct front *front, const struct record *given, size_t stride,
                          struct front_miss *miss)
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
    struct way *const ways = front->ways;
    const unsigned hint_shift = front->hint_shift;
    uint64_t now = front->now;
    for (; next < end; next += stride) {
        const struct record *record = (const struct record *)next;
        const struct form *form = &front->forms[(uint8_t)record->what];
        uint32_t hint = form->first_hint + (uint32_t)(record->address >> hint_shift) % FRONT_HINTS;
        struct way *way = &ways[front->hints[hint]];
        if (__builtin_expect(record->address - way->address > form->last_offset, false))
            break;
        way->used_at = ++now;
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

static int compare_newest_first(const void *left, const void *right)
{
    const struct way *a = left, *b = right;
    return (a->used_at < b->used_at) - (a->used_at > b->used_at);
}

void front_export(struct front *front, enum side side, uint64_t *tags)
{
    const sdbi_cache_geometry geometry = front->geometries[side];
    struct way *ways = &front->ways[front->first_ways[side]];
    for (size_t set = 0; set < geometry.sets; set++)
        qsort(&ways[set * geometry.ways], geometry.ways, sizeof *ways, compare_newest_first);
    for (size_t i = 0; i < count_ways(geometry); i++)
        tags[i] = ways[i].used_at != 0 ? ways[i].address / geometry.line_bytes + 1 : 0;
}
