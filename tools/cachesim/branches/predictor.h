/* Cachegrind's branch predictor, and what a slice logs for the one that the reduce keeps.
 *
 * A conditional branch is predicted by a saturating counter of two bits, which the low bits of its
 * address and the latest outcomes choose. An indirect one is predicted to go where the last one
 * with like low bits did. All start at zero. */
#ifndef BRANCHES_PREDICTOR_H
#define BRANCHES_PREDICTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    HISTORY_BITS = 7,
    HISTORIES = 1 << HISTORY_BITS,
    ADDRESSES = 1 << 7,
    COUNTERS = ADDRESSES * HISTORIES,
    TARGETS = 1 << 9,
    STRONGLY_TAKEN = 3,
    COUNTER_VALUES,
};

enum branch_event {
    CONDITIONALS,
    CONDITIONALS_MISSED,
    INDIRECTS,
    INDIRECTS_MISSED,
    BRANCH_EVENTS,
};

struct predictor {
    uint64_t history; /* the latest outcome is bit 0 */
    uint64_t targets[TARGETS];
    uint8_t counters[COUNTERS];
};

static inline size_t counter_index(uint64_t address, uint64_t history)
{
    return history % HISTORIES * ADDRESSES + address % ADDRESSES;
}

static inline bool counter_misses(unsigned counter, bool is_taken)
{
    return (counter >> 1) != is_taken;
}

static inline uint8_t counter_after(unsigned counter, bool is_taken)
{
    return (uint8_t)(is_taken ? counter + (counter < STRONGLY_TAKEN) : counter - (counter > 0));
}

/* A slice does not know what a counter held at its start. Its outlook has two bits for each value
 * that it may have held: what it would now be. */
enum {
    UNTOUCHED_OUTLOOK = 3 << 6 | 2 << 4 | 1 << 2 | 0,
};

static inline unsigned outlook_from(unsigned outlook, unsigned start)
{
    return outlook >> 2 * start & STRONGLY_TAKEN;
}

/* In this order for each core, but that FIRST_TARGETs come at any time before the last three. */
enum entry_kind {
    ENTRY_EARLY, /* a branch before the history is known: at `index`, taken if `value` */
    ENTRY_DOUBT, /* `value` misses, if the counter started at a value with a bit in `starts` */
    ENTRY_FIRST_TARGET, /* a miss, unless the slice started with this */
    ENTRY_TARGET,       /* this and the rest tell what the slice has left */
    ENTRY_OUTLOOKS,     /* of eight counters from `index` on, in the bytes of `value` */
    ENTRY_HISTORY,
};

/* Stored parts hold these. */
struct branch_entry {
    uint32_t place;
    uint16_t index;
    uint8_t core;
    uint8_t kind : 4, starts : 4;
    uint64_t value;
};

/* replay.c: applies an entry to its core's predictor, and returns how many misses it has found. */
uint64_t predictor_replay(struct predictor *predictor, const struct branch_entry *entry);

#endif
