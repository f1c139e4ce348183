#include "tools/sdk/block.h"

#include "tools/sdk/tool.h"

uint64_t sdbi_block_address(const sdbi_block *block)
{
    return block->address;
}

size_t sdbi_block_length(const sdbi_block *block)
{
    return block->length;
}

void sdbi_block_add(sdbi_block *block, sdbi_field field, uint64_t amount)
{
    if (field.offset > block->state_size || block->state_size - field.offset < sizeof(uint64_t))
        tool_misuse("the field at offset %zu lies outside .state_size, which is %zu", field.offset,
                    block->state_size);
    struct block_add add = {.amount = amount, .state_offset = field.offset};
    utarray_push_back(block->adds, &add);
}
