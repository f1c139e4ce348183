/* Replays the slices' notes on the real stacks of a process, in the reduce. */
#ifndef CALLS_HISTORY_H
#define CALLS_HISTORY_H

#include "stack.h"

/* The running thread's; NULL in a warm-up. */
struct stack *history_charged_stack(void);

/* Ends all calls, so that their edges have their costs. Returns the paths. */
const struct paths *history_finish(void);

#endif
