/* Drops, in a slice, the accesses that are sure to hit the first level in every configuration.
 *
 * For each side it keeps an LRU cache of the lines that this turn has used. Its number of sets
 * divides that of every first level, and it has the fewest of their ways, so all of those hold what
 * it holds. A hit there matters only for the order of its set. So it is held back until a step for
 * that set is passed on, and is dropped if its line is hit again before.
 *
 * A line is unsure, and its next access is passed on, after anything that may have removed it. For
 * an inclusive last level that is any step for a line of its class. Classes are those of the
 * level's sets; but a prefetcher can fill any set, and then all lines are of one class.
 */
#ifndef CACHESIM_SIEVE_H
#define CACHESIM_SIEVE_H

#include "machine.h"

struct sieve {
    struct sieve_side {
        struct tag_store lines; /* TAG_DIRTY if a write has been passed on, TAG_MARKED if unsure */
        uint32_t *held_back;    /* by set: how many of its newest lines have such a hit */
    } sides[SIDES];
    unsigned line_shift;
    uint64_t class_count; /* 0 if no level is inclusive */
    uint64_t *sure_lines; /* by class: the line and the side of its last step */
    void (*pass)(void *context, enum operation operation, const struct record *record);
    void *context;
};

/* `pass` and `context` are left to the caller. */
struct sieve sieve_create(const struct design *designs, size_t count);

void sieve_take(struct sieve *sieve, enum operation operation, const struct record *record);

/* Forgets all lines. The first passes on the hits that are held back. */
void sieve_end_turn(struct sieve *sieve);
void sieve_clear(struct sieve *sieve);

#endif
