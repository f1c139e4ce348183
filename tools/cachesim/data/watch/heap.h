/* In a slice: follows the running thread into allocators and out of them. */
#ifndef DATA_HEAP_H
#define DATA_HEAP_H

#include <superdbi.h>

void heap_instrument(sdbi_block *block, sdbi_image *image);

void heap_begin_turn(uint64_t stack_pointer);

/* After a flush. */
void heap_end_turn(void);

/* Whether the slice has seen the thread enter the allocator that it is in. */
bool heap_is_inside(void);

#endif
