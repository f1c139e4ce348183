/* The functions that hand out memory and take it back: C's, and C++'s operators. One may call
 * another, and then the outer call names the block best. */
#ifndef COMMON_ALLOCATORS_H
#define COMMON_ALLOCATORS_H

#include <superdbi.h>

#define NO_ARGUMENT (-1)

/* The numbers are those of its arguments. The block has `size` times `count` bytes. */
struct allocator {
    const char *symbol;
    int size, count;
    int freed;          /* the block that it takes back */
    bool stores_result; /* through its first argument, as posix_memalign does */
};

/* NULL if the symbol is none of them. */
const struct allocator *allocator_find(const char *symbol);

/* Whether the instruction may be the one that stores a result. At the return, the address of that
 * is gone, and the entry may lie in another slice. */
bool allocator_may_store_result(const sdbi_insn *insn);

#endif
