/* An LRU stack of any depth, which tells how deep each line lay when it is touched.
 *
 * The newest few are kept in order. Each other has the time at which it left those, and its depth
 * is found by counting the later times that are still in use.
 */
#ifndef COMMON_REUSE_STACK_H
#define COMMON_REUSE_STACK_H

#include <stddef.h>
#include <stdint.h>

#define NEVER_TOUCHED UINT64_MAX

enum {
    STACK_FRONT = 16,
    STACK_LINES_MAX = 1 << 28,
};

/* Zeroed, it is empty. */
struct stack {
    uint64_t front[STACK_FRONT];
    size_t depth; /* the number of lines in all */

    struct stack_slot *slots; /* a hash table of the lines that have ever left the front */
    size_t slot_count;

    size_t now, time_count;
    uint64_t *lines;  /* by time */
    uint64_t *in_use; /* a bit for each time */
    uint32_t *sums;   /* a Fenwick tree over the words of those, for the ones that are complete */
};

/* Returns how many other lines have been touched since this one was, or NEVER_TOUCHED. */
uint64_t stack_touch(struct stack *stack, uint64_t line);

/* Calls `take` with each line, oldest first, and empties the stack. `take` may be NULL. */
void stack_drain(struct stack *stack, void (*take)(uint64_t line));

#endif
