#include "chunks.h"

#include "../../../common/allocate.h"

#include <sys/param.h>
#include <utlist.h>

static struct chunk **bucket_of(struct chunks *chunks, uint64_t address)
{
    return &chunks->buckets[address / CHUNK_BYTES % CHUNK_BUCKETS];
}

struct chunk *chunks_reach(struct chunks *chunks, uint64_t address)
{
    struct chunk *chunk = chunks_find(chunks, address);
    if (chunk != NULL)
        return chunk;
    chunk = allocate(1, chunks->chunk_size);
    chunk->start = address - address % CHUNK_BYTES;
    LL_PREPEND2(*bucket_of(chunks, address), chunk, next_in_bucket);
    DL_APPEND(chunks->all, chunk);
    chunks->count++;
    return chunk;
}

void chunks_remove(struct chunks *chunks, struct chunk *chunk)
{
    LL_DELETE2(*bucket_of(chunks, chunk->start), chunk, next_in_bucket);
    DL_DELETE(chunks->all, chunk);
    chunks->count--;
    for (size_t page = 0; page < CHUNK_PAGES; page++)
        free(chunk->owner_lists[page]);
    free(chunk);
}

static void take_share(struct chunk *chunk, uint64_t start, uint64_t end, chunk_taker *take)
{
    if (chunk != NULL && chunk->start < end && chunk->start + (CHUNK_BYTES - 1) >= start)
        take(chunk, MAX(start, chunk->start), chunk->start + MIN(end - chunk->start, CHUNK_BYTES));
}

void chunks_each(struct chunks *chunks, uint64_t start, uint64_t end, chunk_taker *take)
{
    if (start >= end)
        return;
    if ((end - start) / CHUNK_BYTES > chunks->count) {
        struct chunk *chunk, *following;
        DL_FOREACH_SAFE (chunks->all, chunk, following)
            take_share(chunk, start, end, take);
        return;
    }
    for (uint64_t number = start / CHUNK_BYTES; number <= (end - 1) / CHUNK_BYTES; number++)
        take_share(chunks_find(chunks, number * CHUNK_BYTES), start, end, take);
}

uint32_t *chunk_list_owners(struct chunk *chunk, size_t page)
{
    if (chunk->owner_lists[page] != NULL)
        return chunk->owner_lists[page];
    uint32_t *list = chunk->owner_lists[page] = allocate(PAGE_GRANULES, sizeof *list);
    for (size_t i = 0; chunk->page_owners[page] != NO_OWNER && i < PAGE_GRANULES; i++)
        list[i] = chunk->page_owners[page];
    return list;
}

void chunk_put_owner(struct chunk *chunk, uint64_t start, uint64_t end, uint32_t owner)
{
    for (uint64_t size; start < end; start += size) {
        const size_t page = page_in_chunk(start);
        size = MIN(end - start, PAGE_BYTES - start % PAGE_BYTES);
        if (size == PAGE_BYTES) {
            free(chunk->owner_lists[page]);
            chunk->owner_lists[page] = NULL;
            chunk->page_owners[page] = owner;
        } else if (chunk->owner_lists[page] != NULL || chunk->page_owners[page] != owner) {
            uint32_t *list = chunk_list_owners(chunk, page) + granule_in_page(start);
            for (size_t i = 0; i < size / GRANULE_BYTES; i++)
                list[i] = owner;
        }
    }
}

void chunks_put_owner(struct chunks *chunks, uint64_t start, uint64_t end, uint32_t owner)
{
    for (uint64_t size; start < end; start += size) {
        size = MIN(end - start, CHUNK_BYTES - start % CHUNK_BYTES);
        chunk_put_owner(chunks_reach(chunks, start), start, start + size, owner);
    }
}
