#include "layout.h"

#include "../../../common/ranges.h"
#include "../base/chunks.h"

#include <inttypes.h>
#include <sys/param.h>

static struct chunks blocks = {.chunk_size = sizeof(struct chunk)}; /* and stacks */
static struct ranges mappings;
static struct range heap, first_stack;
static struct item *unknown;
static struct range last_found; /* of those beneath the blocks */

static struct item *item_of_heap(void)
{
    return items_make(ITEM_HEAP, NULL, 0, "the heap, outside known blocks");
}

static struct item *item_of_stack(uint64_t thread)
{
    return items_make(ITEM_STACK, NULL, 0, "the stack of thread %" PRIu64, thread);
}

static bool holds(const struct range *range, uint64_t address)
{
    return address >= range->start && address < range->end;
}

static void clear_blocks(struct chunk *chunk, uint64_t start, uint64_t end)
{
    if (end - start == CHUNK_BYTES)
        chunks_remove(&blocks, chunk);
    else
        chunk_put_owner(chunk, start, end, NO_OWNER);
}

void layout_reset(const char *unknown_name)
{
    while (blocks.all != NULL)
        chunks_remove(&blocks, blocks.all);
    ranges_remove(&mappings, 0, UINT64_MAX);
    heap = first_stack = last_found = (struct range){0};
    unknown = items_make(ITEM_UNKNOWN, NULL, 0, "%s", unknown_name);
}

/* These all consist of whole pages. */
static struct item *find_beneath_blocks(uint64_t address)
{
    if (holds(&last_found, address))
        return (struct item *)last_found.owner;
    const struct range *mapping = ranges_first(&mappings, address, address + 1);
    const uint64_t page = address - address % PAGE_BYTES;
    if (mapping != NULL)
        last_found = *mapping;
    else
        last_found = (struct range){page, page + PAGE_BYTES,
                                    .owner = holds(&heap, address)          ? heap.owner
                                             : holds(&first_stack, address) ? first_stack.owner
                                                                            : unknown};
    return (struct item *)last_found.owner;
}

static uint32_t find_owner(uint64_t address)
{
    const struct chunk *chunk = chunks_find(&blocks, address);
    return chunk != NULL ? chunk_owner(chunk, address) : NO_OWNER;
}

struct item *layout_item_at(uint64_t address)
{
    const uint32_t owner = find_owner(address);
    return owner != NO_OWNER ? items[owner] : find_beneath_blocks(address);
}

struct item *layout_find(uint64_t address, uint64_t *end)
{
    const struct chunk *chunk = chunks_find(&blocks, address);
    const uint32_t *owners = chunk != NULL ? chunk->owner_lists[page_in_chunk(address)] : NULL;
    const size_t first = granule_in_page(address);
    size_t next = owners != NULL ? first + 1 : PAGE_GRANULES;
    while (next < PAGE_GRANULES && owners[next] == owners[first])
        next++;
    *end = address - address % PAGE_BYTES + next * GRANULE_BYTES;
    return layout_item_at(address);
}

void layout_put_block(uint64_t start, uint64_t end, const struct item *item)
{
    chunks_put_owner(&blocks, start, end, item->number);
}

void layout_put_mapping(uint64_t start, uint64_t end, const struct item *item)
{
    chunks_each(&blocks, start, end, clear_blocks);
    if (item != NULL)
        ranges_put(&mappings, start, end, item);
    else
        ranges_remove(&mappings, start, end);
    last_found = (struct range){0};
}

void layout_put_heap(uint64_t start, uint64_t end)
{
    layout_put_mapping(start, end, item_of_heap());
}

/* It never shrinks, so that no count needs to be settled first. */
void layout_note_break(uint64_t end)
{
    end = roundup(end, PAGE_BYTES);
    if (heap.owner == NULL)
        heap = (struct range){end, end, .owner = item_of_heap()};
    heap.end = MAX(heap.end, end);
    last_found = (struct range){0};
}

/* Where the granules begin that have the same owner as that below `end`, down to `lowest`. */
static uint64_t find_start_of_run(uint64_t lowest, uint64_t end)
{
    const uint32_t owner = find_owner(end - 1);
    while (end > lowest && find_owner(end - 1) == owner) {
        const struct chunk *chunk = chunks_find(&blocks, end - 1);
        const uint64_t step = chunk == NULL                                        ? CHUNK_BYTES
                              : chunk->owner_lists[page_in_chunk(end - 1)] == NULL ? PAGE_BYTES
                                                                                   : GRANULE_BYTES;
        end = (end - 1) / step * step;
    }
    return MAX(end, lowest);
}

struct stack_place layout_put_stack(sdbi_stack stack, uint64_t thread)
{
    const uint64_t end = stack.end - stack.end % GRANULE_BYTES;
    const struct range *mapping = ranges_first(&mappings, end - 1, end);
    const uint64_t lowest = MAX(stack.start, mapping != NULL ? mapping->start : 0);
    const struct stack_place place = {find_start_of_run(lowest, end), end, find_owner(end - 1),
                                      item_of_stack(thread)};
    layout_put_block(place.start, place.end, place.item);
    return place;
}

void layout_remove_stack(struct stack_place place)
{
    if (place.start < place.end && find_owner(place.start) == place.item->number)
        chunks_put_owner(&blocks, place.start, place.end, (uint32_t)place.former_owner);
}

struct stack_place layout_put_first_stack(sdbi_stack stack, uint64_t thread)
{
    first_stack = (struct range){stack.start, stack.end, .owner = item_of_stack(thread)};
    last_found = (struct range){0};
    return (struct stack_place){.item = first_stack.owner};
}
