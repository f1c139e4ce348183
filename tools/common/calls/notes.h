/* What a slice logs for the reduce. Nodes, edges and paths go by the numbers that they have in the
 * lane, and a note defines each before its first use in a part. Stored parts hold these. */
#ifndef CALLS_NOTES_H
#define CALLS_NOTES_H

#include "graph.h"

#define NO_NODE UINT32_MAX

/* What a jump or a return does, unless it leaves the calls under way. */
enum arrival {
    ARRIVAL_NONE, /* it stays in its function */
    ARRIVAL_AT_ENTRY,
    ARRIVAL_IN_MIDDLE,
    ARRIVAL_FROM_STUB,
    ARRIVAL_AT_PROGRAM, /* the dynamic linker is done */
};

/* The members that each kind uses: */
enum note_kind {
    NOTE_NODE, /* number, a: the size of its key; then that */
    NOTE_EDGE, /* number, a: the site, b: the callee */

    /* A slice hands its stack over by these, in this order. */
    NOTE_ROOTS,  /* a: the cost of PATH_IN_USE */
    NOTE_PATH,   /* number: the function, a: the parent, b: the cost, c: its own number */
    NOTE_CALLS,  /* number: the edge; then its costs. These calls lie above the reduce's stack */
    NOTE_COSTS,  /* then the columns, which go to the top frame */
    NOTE_CALL,   /* number: the edge, a: the slot, b: the return address, c: the caller's path */
    NOTE_TAIL,   /* number: the edge */
    NOTE_HANDED, /* c: the path in use */

    /* Frames that the slice keeps, which only take the reduce's charges. */
    NOTE_SHOW, /* number: the edge */
    NOTE_HIDE, /* number: how many stay */

    /* These come when the slice has no frame. */
    NOTE_JUMP,   /* number: the edge, c: the arrival */
    NOTE_LEAP,   /* the same, and a: the stack pointer, which the jump may have moved anywhere */
    NOTE_RETURN, /* the same, and b: the target */
    NOTE_THREAD, /* a: its number */
    NOTE_FOUND,  /* a frame that unwinding gives, as NOTE_CALL; c: how many lie below it. A
                  * signal handler's is followed by its interruption */
    NOTE_GAP,    /* all stacks are out of date */
    NOTE_SIGNAL, /* as NOTE_CALL; then its interruption */
    NOTE_SIGNAL_RETURN, /* as NOTE_RETURN */
    NOTE_THREAD_EXIT,
};

/* The roots of a slice's paths: the reduce's path in use, and that of its top chain. */
enum {
    PATH_IN_USE,
    PATH_OF_CHAIN,
    LOCAL_PATHS,
};

/* Where a signal's frame says that the program goes on. */
struct interruption {
    uint64_t stack_pointer, pc;
};

struct note {
    uint32_t kind : 8;
    uint32_t words : 24; /* how many follow */
    uint32_t number;
    uint64_t a, b, c;
};

/* Starts a part's log. */
void notes_begin(void);

void notes_write(struct note note, const void *more, size_t size);
void notes_flush(void);

/* These return its number, once the log defines it. */
uint32_t notes_name_node(struct node *node);
uint32_t notes_name_edge(struct edge *edge);

#endif
