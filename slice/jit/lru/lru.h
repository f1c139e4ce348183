/* A tool's LRU caches. Translated code deals with a hit (actions/touches.c), and calls a stub for
 * anything else. */
#ifndef LRU_LRU_H
#define LRU_LRU_H

#include "slice/jit/cache/cache.h"

/* One fetch or access, as the stubs are told of it. Those of one call lie side by side. */
struct lru_site {
    /* What a miss of one line gives, if that evicts another. But its address is an offset from the
     * one that is passed; or for a `rep`, the number of a register. */
    sdbi_miss miss;
    uint8_t lru, size;
    uint8_t reach; /* from the first byte that may be absent to the last */
    uint8_t step;  /* the bytes of a `rep`'s element */
    bool is_last, bypasses;
};

/* Writes the cache's stubs, and makes its tables ready. Call it whenever the cache is empty.
 *
 * A stub is called on the context's `lru_stack`, after pushing the clock, an address and the first
 * site's offset in the arena. The address is that of the first site's first byte that may be
 * absent; a `rep` passes the program's flags in its place. The stub changes only the flags and that
 * clock, and pops the other two. */
void lru_prepare(struct cache *cache);

/* For sites of that LRU, other than a `rep`'s and those that bypass it. */
const uint8_t *lru_find_stub(const struct cache *cache, size_t lru);

/* Fills in all but `is_last`, `step` and the offset. The first `lead` bytes are sure to
 * be present.
 */
struct lru_site lru_describe(size_t lru, guest_addr pc, uint32_t label, size_t size, size_t lead,
                             bool notes_write, bool bypasses);

/* The tables of one cache at a time know lines. Before that is cleared or left, pass NULL. */
void lru_attach(struct cache *cache);

/* For EXIT_LRU. Returns true if all code should be translated anew, for another lru_scatter. */
bool lru_serve(void);

/* Where the stub that has led to EXIT_LRU was called from. */
code_offset lru_find_caller(const struct cache *cache);

/* A line's slot is its number, plus this times its number's bits above LRU_SLOT_BITS. It is 0 until
 * the program's lines have often collided, and always a multiple of 4. */
uint32_t lru_scatter(size_t lru);

struct lru_entry *lru_find_entry(const struct cache *cache, size_t lru, guest_addr line);

#endif
