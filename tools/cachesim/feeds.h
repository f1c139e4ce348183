/* The first levels, as LRUs that superdbi simulates. */
#ifndef CACHESIM_FEEDS_H
#define CACHESIM_FEEDS_H

#include "model/hierarchy.h"

/* Of a cache that only notes writes. */
enum {
    WRITE_SETS = 64,
    WRITE_WAYS = 8,
};

/* For `setup`. Fills in the hierarchy's `caches`. */
void feeds_create(struct hierarchy *h);

void feeds_add_fetch(sdbi_insn *insn, uint64_t place);
void feeds_add_access(sdbi_insn *insn, size_t operand, uint64_t place, sdbi_cache_kind kind,
                      unsigned size);

/* With one core: moves the LRUs' contents to the first levels' tags. */
void feeds_read_back(const struct hierarchy *h);

#endif
