/* The accesses for a tool's tally that translated code has not counted (actions/tallies.c). */
#ifndef LRU_TALLY_H
#define LRU_TALLY_H

#include "slice/jit/cache/cache.h"

struct lru_frame;

enum {
    PAIR_BYTES = sizeof(uint16_t[2]), /* a granule's counters */
    WITHIN_PAIR = PAIR_BYTES - 1,
};

/* The cache's `tally_stub` is called as the stubs of lru.h are, and takes these for sites. */
struct tally_site {
    guest_addr pc;
    int32_t offset; /* from the address that is passed; or for a `rep`, the number of a register */
    uint8_t counter;
    uint8_t step; /* the bytes of a `rep`'s element, or else 0 */
    bool is_last;
};

/* Call it whenever the cache is empty. */
void tally_prepare(struct cache *cache);

/* Has the stub try the tool's quick routine, which must have been found safe there. */
void tally_allow_quick_routine(void);

/* For the stub. It runs with the program's vector registers and thread pointer. */
void tally_count_sites(struct lru_frame *frame);

/* An EXIT_LRU may be for the tool's other routine. */
bool tally_has_request(void);
void tally_serve(void);

/* For an instruction that has faulted, and so is precise. */
void tally_take_back(struct cache *cache, guest_addr pc);

static inline void tally_load_map(struct jit_context *context)
{
    if (tally == NULL)
        return;
    context->tally_map = (uint64_t)tally->map / sizeof(uint64_t);
    context->flat_mask = (uint64_t)tally->map->flat + WITHIN_PAIR;
}

#endif
