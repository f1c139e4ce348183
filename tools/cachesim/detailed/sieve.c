#include "sieve.h"

#include "../../common/allocate.h"

#include <sys/param.h>

enum {
    CLASSES_MAX = 1 << 15,
};

/* 0 is a multiple of all numbers. */
static uint64_t find_common_divisor(uint64_t a, uint64_t b)
{
    while (b != 0) {
        const uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static struct sieve_side make_side(const struct design *designs, size_t count, enum side side)
{
    uint64_t sets = designs->levels[side]->sets;
    uint32_t ways = designs->levels[side]->ways;
    for (const struct design *design = designs; design < designs + count; design++) {
        sets = find_common_divisor(sets, design->levels[side]->sets);
        ways = MIN(ways, design->levels[side]->ways);
    }
    return (struct sieve_side){store_create(sets, ways, (struct plugin){0}),
                               allocate(sets, sizeof(uint32_t))};
}

static uint64_t count_classes(const struct design *designs, size_t count)
{
    uint64_t common = 0;
    for (const struct design *design = designs; design < designs + count; design++) {
        const bool prefetches = design->plugins[TIER_L2].prefetcher != NULL ||
                                design->plugins[TIER_LL].prefetcher != NULL;
        if (design->inclusion == INCLUSIVE)
            common = find_common_divisor(common, prefetches ? 1 : design->levels[TIER_LL]->sets);
    }
    uint64_t classes = MIN(common, CLASSES_MAX);
    while (classes > 0 && common % classes != 0)
        classes--;
    return classes;
}

struct sieve sieve_create(const struct design *designs, size_t count)
{
    const uint64_t classes = count_classes(designs, count);
    return (struct sieve){.sides = {make_side(designs, count, SIDE_INSTRUCTIONS),
                                    make_side(designs, count, SIDE_DATA)},
                          .line_shift = designs->levels[TIER_LL]->line_shift,
                          .class_count = classes,
                          .sure_lines = allocate(classes, sizeof(uint64_t))};
}

/* The oldest goes first. */
static inline void pass_hits(struct sieve *sieve, enum side side, uint64_t set)
{
    struct sieve_side *own = &sieve->sides[side];
    const uint64_t *tags = &own->lines.tags[set * own->lines.ways];
    for (uint32_t left = own->held_back[set]; left > 0; left -= MIN(left, 2))
        sieve->pass(sieve->context, OP_HITS,
                    &(struct record){tags[left - 1], side, left > 1 ? tags[left - 2] : 0});
    own->held_back[set] = 0;
}

static inline uint64_t name_line(enum side side, uint64_t line)
{
    return line * SIDES + side;
}

static inline bool is_sure_hit(const struct sieve *sieve, enum side side, const struct spot *spot,
                               uint64_t dirty)
{
    return spot->is_held && (spot->set[spot->way] & (TAG_MARKED | dirty)) == dirty &&
           (sieve->class_count == 0 || sieve->sure_lines[modulo(spot->line, sieve->class_count)] ==
                                           name_line(side, spot->line));
}

static inline void hold_back(struct sieve_side *own, const struct spot *spot)
{
    uint32_t *held_back = &own->held_back[spot->number];
    if (spot->way == 0)
        return;
    *held_back += spot->way >= *held_back;
    store_push(&own->lines, spot, spot->set[spot->way] & TAG_FLAGS);
}

/* The line is not known to be dirty from before, since it may have left in between. */
static inline void note_step(struct sieve *sieve, enum side side, const struct spot *spot,
                             enum operation operation)
{
    store_push(&sieve->sides[side].lines, spot,
               operation == OP_READ    ? 0
               : operation == OP_WRITE ? TAG_DIRTY
                                       : TAG_MARKED);
    if (sieve->class_count != 0)
        sieve->sure_lines[modulo(spot->line, sieve->class_count)] = name_line(side, spot->line);
}

/* Both lines may lie in one set, so each is looked for anew. */
static __attribute__((noinline)) void take_straddling(struct sieve *sieve, enum side side,
                                                      enum operation operation,
                                                      const struct record *record,
                                                      const uint64_t lines[2])
{
    struct sieve_side *own = &sieve->sides[side];
    bool hits = operation <= OP_WRITE;
    for (size_t i = 0; i < 2; i++) {
        const struct spot spot = store_find(&own->lines, lines[i]);
        hits &= is_sure_hit(sieve, side, &spot, operation == OP_WRITE ? TAG_DIRTY : 0);
    }
    for (size_t i = 0; i < 2; i++) {
        const struct spot spot = store_find(&own->lines, lines[i]);
        if (hits) {
            hold_back(own, &spot);
        } else {
            pass_hits(sieve, side, spot.number);
            note_step(sieve, side, &spot, operation);
        }
    }
    if (!hits)
        sieve->pass(sieve->context, operation, record);
}

void sieve_take(struct sieve *sieve, enum operation operation, const struct record *record)
{
    const enum side side = record_kind(record) == SDBI_CACHE_FETCH ? SIDE_INSTRUCTIONS : SIDE_DATA;
    const uint64_t first = record->address >> sieve->line_shift,
                   last = (record->address + record_size(record) - 1) >> sieve->line_shift;
    if (last != first) {
        take_straddling(sieve, side, operation, record, (uint64_t[]){first, last});
        return;
    }
    const struct spot spot = store_find_likely_newest(&sieve->sides[side].lines, first);
    if (operation <= OP_WRITE &&
        is_sure_hit(sieve, side, &spot, operation == OP_WRITE ? TAG_DIRTY : 0)) {
        hold_back(&sieve->sides[side], &spot);
        return;
    }
    pass_hits(sieve, side, spot.number);
    note_step(sieve, side, &spot, operation);
    sieve->pass(sieve->context, operation, record);
}

void sieve_end_turn(struct sieve *sieve)
{
    for (enum side side = 0; side < SIDES; side++) {
        for (uint64_t set = 0; set < sieve->sides[side].lines.sets; set++)
            pass_hits(sieve, side, set);
    }
    sieve_clear(sieve);
}

void sieve_clear(struct sieve *sieve)
{
    for (struct sieve_side *own = sieve->sides; own < sieve->sides + SIDES; own++) {
        memset(own->lines.tags, 0, own->lines.sets * own->lines.ways * sizeof *own->lines.tags);
        memset(own->held_back, 0, own->lines.sets * sizeof *own->held_back);
    }
}
