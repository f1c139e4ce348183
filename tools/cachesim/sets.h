/* One set of an LRU cache, kept in either of two ways, and searched with the widest vectors. */
#ifndef CACHESIM_SETS_H
#define CACHESIM_SETS_H

#include <stddef.h>
#include <stdint.h>

enum finding {
    FOUND = 0,
    ABSENT = 1,
    NOT_KNOWN = 4, /* the set is not full */
};

/* The finding for an access's first line, plus twice that for its second. */
typedef unsigned outcome;

enum vectors {
    VECTORS_NONE,
    VECTORS_AVX2,
    VECTORS_AVX512,
};

enum vectors set_widest_vectors(void);

/* For tags from newest to oldest, with 0 in ways that are empty. Makes `tag` the newest. */
typedef enum finding set_toucher(uint64_t *set, uint32_t ways, uint64_t tag);
set_toucher *set_choose_toucher(uint32_t ways, enum vectors widest);

/* For lines in no order, each with its time of use: below 2^58, and 0 in the empty ways, which
 * come last. Returns the way that holds `line`, or else the first of the oldest. */
typedef size_t set_searcher(const uint64_t *lines, const uint64_t *used_at, uint32_t ways,
                            uint64_t line);
set_searcher *set_choose_searcher(uint32_t ways, enum vectors widest);

#endif
