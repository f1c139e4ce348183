/* The stacks that the reduce keeps: those of threads, signal handlers and coroutines. */
#ifndef CALLS_STRANDS_H
#define CALLS_STRANDS_H

#include "notes.h"
#include "stack.h"

struct strand {
    struct stack stack;

    /* For a signal's handler. */
    struct strand *interrupted;
    struct interruption interruption;
    uint64_t handler_slot;
};

/* `paths` may be NULL. */
void strands_setup(struct paths *paths);

/* The one whose frames the functions know; NULL if the thread has none yet. */
struct strand *strands_running(void);

void strands_switch_thread(uint64_t thread);

/* Runs a new and empty one. A handler's interrupts the one that runs. */
struct strand *strands_begin(bool is_handler);

/* Each ends calls: the running strand's, those of its thread, or all. */
void strands_end_running(void);
void strands_end_thread(void);
void strands_end_all(void);

/* Runs the strand in which a jump or a return has landed, which may be new. */
struct stack *strands_find_landing(uint64_t stack_pointer, bool is_return, bool is_at_entry);

#endif
