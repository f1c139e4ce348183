/* The two first levels of one tree, in a form that makes a hit cheap.
 *
 * Sets are not kept in order. Each way holds the time of its last use, and a table of hints says in
 * which way a line was last found, so a hit is one guess, one check and one store.
 */
#ifndef CACHESIM_FRONT_H
#define CACHESIM_FRONT_H

#include "record.h"
#include "sets.h"

enum side {
    SIDE_INSTRUCTIONS,
    SIDE_DATA,
    SIDES,
};

enum {
    FRONT_HINTS = 4096,
};

struct front {
    sdbi_cache_geometry geometries[SIDES];
    size_t first_ways[SIDES + 1]; /* way 0 is always empty, for hints that know nothing */
    unsigned size_limit;          /* longer accesses are cut to this */
    unsigned hint_shift;
    set_searcher *searchers[SIDES];
    uint64_t now;
    uint64_t *used_at; /* by way: 0 if it is empty */
    uint64_t first_hints[FORMS];
    uint64_t last_offsets[FORMS]; /* at which such an access still lies in one line */
    struct rare_form {
        uint8_t side, form; /* the latter as levels below see it */
        uint8_t back;       /* from the record's address to the access's */
        uint8_t reach;      /* and on to its last byte that may lie in another line */
    } rare_forms[FORMS];
    uint16_t hints[SIDES * FRONT_HINTS];
    uint64_t lines[]; /* by way: the address of its line */
};

struct front_miss {
    struct record record; /* cut to size, and of an ordinary kind */
    outcome found;
};

/* It starts empty, and is freed by free(). */
struct front *front_create(const sdbi_cache_geometry geometries[SIDES], unsigned size_limit);
void front_empty(struct front *front);

/* Runs records of `stride` bytes from `*next` towards `end`, until `room` of them have not simply
 * hit. Moves `*next` on, and returns how many it has put in `misses`. */
size_t front_run(struct front *front, const uint8_t **next, const uint8_t *end, size_t stride,
                 struct front_miss *misses, size_t room);

/* Writes one side's sets as sets.h has them. */
void front_export(const struct front *front, enum side side, uint64_t *tags);

static inline enum side side_of(unsigned kind)
{
    static const enum side sides[KIND_ONWARD_FETCH + 1] = {
        [SDBI_CACHE_READ] = SIDE_DATA, [SDBI_CACHE_WRITE] = SIDE_DATA};
    return sides[kind];
}

#endif
