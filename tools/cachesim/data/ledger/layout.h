/* For the ledger: the blocks, stacks and mappings of a process. Slices see to its images. */
#ifndef DATA_LAYOUT_H
#define DATA_LAYOUT_H

#include "../base/items.h"

/* Forgets all, and names the memory that nothing is put in from now on. */
void layout_reset(const char *unknown_name);

/* The item has all bytes from the address up to `end`, which lies in that page or just past it. */
struct item *layout_find(uint64_t address, uint64_t *end);
struct item *layout_item_at(uint64_t address);

/* A block keeps its granules until they are allocated again, or unmapped. */
void layout_put_block(uint64_t start, uint64_t end, const struct item *item);

/* With no item, the range is unmapped. The second is for a mapping of an allocator's. */
void layout_put_mapping(uint64_t start, uint64_t end, const struct item *item);
void layout_put_heap(uint64_t start, uint64_t end);
void layout_note_break(uint64_t end);

/* A stack lies over the block or the mapping that holds its top, while its thread lives. */
struct stack_place {
    uint64_t start, end, former_owner;
    const struct item *item;
};

struct stack_place layout_put_stack(sdbi_stack stack, uint64_t thread);
void layout_remove_stack(struct stack_place place);
struct stack_place layout_put_first_stack(sdbi_stack stack, uint64_t thread);

#endif
