#ifndef COMMON_ALLOCATE_H
#define COMMON_ALLOCATE_H

#include <stdlib.h>
#include <string.h>
#include <superdbi.h>

/* Zeroed memory, never NULL. */
static inline void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count > 0 ? count : 1, size);
    if (memory == NULL)
        sdbi_refuse("there is no memory for %zu items of %zu bytes", count, size);
    return memory;
}

/* Returns the array, grown with zeros if it has no room for the item `index`. */
static inline void *grow_array(void *array, size_t *room, size_t index, size_t size)
{
    if (index < *room)
        return array;
    void *larger = allocate(2 * index + 1, size);
    if (array != NULL)
        memcpy(larger, array, *room * size);
    free(array);
    *room = 2 * index + 1;
    return larger;
}

#endif
