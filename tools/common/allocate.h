#ifndef COMMON_ALLOCATE_H
#define COMMON_ALLOCATE_H

#include <stdlib.h>
#include <superdbi.h>

/* Zeroed memory, never NULL. */
static inline void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count > 0 ? count : 1, size);
    if (memory == NULL)
        sdbi_refuse("there is no memory for %zu items of %zu bytes", count, size);
    return memory;
}

#endif
