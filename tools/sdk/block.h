/* What a tool is shown of a block, and what it asks for. The JIT fills and reads this. */
#ifndef SDK_BLOCK_H
#define SDK_BLOCK_H

#include <superdbi.h>
#include <utarray.h>

struct block_add {
    uint64_t amount;
    size_t state_offset;
};

struct sdbi_block {
    uint64_t address;
    size_t length;
    size_t state_size;
    UT_array *adds; /* of struct block_add; requests are appended */
};

#endif
