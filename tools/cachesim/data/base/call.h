/* A thread's outermost call of an allocator. The slice that sees it begin may not see it end. */
#ifndef DATA_CALL_H
#define DATA_CALL_H

#include "chunks.h"

#include <sys/param.h>

enum call_flag {
    CALL_ALLOCATES = 1,
    CALL_STORES_RESULT = 2,
    CALL_OF_GLIBC = 4,
};

/* What may be a block, and the word before it. */
struct result {
    uint64_t address, header;
};

/* Stored parts hold these. */
struct call {
    uint64_t slot;           /* rsp at its entry and at its return; 0 if there is no call */
    uint64_t return_address; /* after an exception, another call may return at that slot */
    uint64_t flags, size;
    uint64_t pointer; /* for CALL_STORES_RESULT */
    struct result stored;
};

struct block {
    uint64_t start, end; /* of whole granules */
};

/* A program may use all that malloc_usable_size admits to, so glibc's own figure is taken. */
static inline uint64_t call_usable_size(const struct call *call, uint64_t header)
{
    enum {
        HEADER_FLAGS = 7,
        IS_MAPPED = 2,
    };
    const uint64_t usable =
        (header & ~(uint64_t)HEADER_FLAGS) - (header & IS_MAPPED ? 2 : 1) * sizeof header;
    return (call->flags & CALL_OF_GLIBC) && usable - call->size <= 2UL * PAGE_BYTES ? usable
                                                                                    : call->size;
}

/* The block that the call has made, which may be empty. */
static inline struct block call_block(const struct call *call, struct result result)
{
    if (call->flags & CALL_STORES_RESULT)
        result = (int)result.address == 0 ? call->stored : (struct result){0};
    if (!(call->flags & CALL_ALLOCATES) || result.address == 0)
        return (struct block){0};
    return (struct block){
        result.address - result.address % GRANULE_BYTES,
        roundup(result.address + call_usable_size(call, result.header), GRANULE_BYTES)};
}

#endif
