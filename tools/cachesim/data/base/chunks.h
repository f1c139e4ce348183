/* The program's memory in aligned chunks, with the item that owns each granule where that is known.
 */
#ifndef DATA_CHUNKS_H
#define DATA_CHUNKS_H

#include "items.h"

enum {
    GRANULE_BYTES = SDBI_TALLY_GRANULE,
    PAGE_BYTES = 4096,
    CHUNK_BYTES = SDBI_TALLY_CHUNK,
    PAGE_GRANULES = PAGE_BYTES / GRANULE_BYTES,
    CHUNK_GRANULES = CHUNK_BYTES / GRANULE_BYTES,
    CHUNK_PAGES = CHUNK_BYTES / PAGE_BYTES,
    CHUNK_BUCKETS = 1 << 16,
    NO_OWNER = 0, /* in place of an item's number */
};

/* A user may put it at the head of a larger structure. */
struct chunk {
    uint64_t start;
    struct chunk *next_in_bucket;
    uint32_t page_owners[CHUNK_PAGES]; /* of the pages that have no list */
    uint32_t *owner_lists[CHUNK_PAGES];
    struct chunk *prev, *next;
};

struct chunks {
    size_t chunk_size; /* of that structure */
    struct chunk *all;
    size_t count;
    struct chunk *buckets[CHUNK_BUCKETS];
};

static inline size_t page_in_chunk(uint64_t address)
{
    return address / PAGE_BYTES % CHUNK_PAGES;
}

static inline size_t granule_in_page(uint64_t address)
{
    return address / GRANULE_BYTES % PAGE_GRANULES;
}

static inline size_t granule_in_chunk(uint64_t address)
{
    return address / GRANULE_BYTES % CHUNK_GRANULES;
}

/* Or NULL. */
static inline struct chunk *chunks_find(const struct chunks *chunks, uint64_t address)
{
    struct chunk *chunk = chunks->buckets[address / CHUNK_BYTES % CHUNK_BUCKETS];
    while (chunk != NULL && address - chunk->start >= CHUNK_BYTES)
        chunk = chunk->next_in_bucket;
    return chunk;
}

/* Makes it, of zeros, if there is none. */
struct chunk *chunks_reach(struct chunks *chunks, uint64_t address);
void chunks_remove(struct chunks *chunks, struct chunk *chunk);

/* Calls `take` for those that exist, with their share of the range. It may remove its chunk. */
typedef void chunk_taker(struct chunk *chunk, uint64_t start, uint64_t end);
void chunks_each(struct chunks *chunks, uint64_t start, uint64_t end, chunk_taker *take);

static inline uint32_t chunk_owner(const struct chunk *chunk, uint64_t address)
{
    const uint32_t *list = chunk->owner_lists[page_in_chunk(address)];
    return list != NULL ? list[granule_in_page(address)]
                        : chunk->page_owners[page_in_chunk(address)];
}

/* Makes the page's list, if it has none. */
uint32_t *chunk_list_owners(struct chunk *chunk, size_t page);

/* These take whole granules. */
void chunk_put_owner(struct chunk *chunk, uint64_t start, uint64_t end, uint32_t owner);
void chunks_put_owner(struct chunks *chunks, uint64_t start, uint64_t end, uint32_t owner);

#endif
