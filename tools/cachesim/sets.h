/* One set of an LRU cache: its tags from newest to oldest, and 0 in ways that are empty. */
#ifndef CACHESIM_SETS_H
#define CACHESIM_SETS_H

#include <stdint.h>

enum finding {
    FOUND = 0,
    ABSENT = 1,
    NOT_KNOWN = 4, /* the set is not full */
};

/* The finding for an access's first line, plus twice that for its second. */
typedef unsigned outcome;

/* Makes `tag` the set's newest. */
typedef enum finding set_toucher(uint64_t *set, uint32_t ways, uint64_t tag);

set_toucher set_touch_plainly;

/* The fastest for such sets on this processor. */
set_toucher *set_choose_toucher(uint32_t ways);

#endif
