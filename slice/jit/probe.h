/* The code that looks for a boundary. Only the block at the boundary's pc has any. */
#ifndef JIT_PROBE_H
#define JIT_PROBE_H

#include "slice/jit/cache.h"

/* Sends all who enter `block`, which has a `probed` translation, through the two tests. */
void probe_install(struct cache *cache, struct block *block, const struct probe_test tests[2]);

#endif
