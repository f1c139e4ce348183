/* The debugger's hold on the first process, where that runs directly. All its threads stop and go
 * together, and run only while the source advances. */
#ifndef PIPELINE_CONTROL_H
#define PIPELINE_CONTROL_H

#include "slice/contract/briefing.h"

#include <glib.h>

/* Why the program stands where it does. */
struct arrival {
    enum {
        ARRIVED, /* where the move was to end */
        ARRIVED_AT_BREAKPOINT,
        ARRIVED_AT_WATCHPOINT,
        ARRIVED_AT_TOOL_STOP,
        ARRIVED_AT_SIGNAL,
        ARRIVED_IN_NEW_IMAGE,
        ARRIVED_INTERRUPTED,
        ARRIVED_AT_START, /* of what is kept */
        ARRIVED_AT_END,   /* of what can be shown, though the program may go on */
        ARRIVED_AT_EXIT,
    } kind;
    int32_t thread; /* that has caused the stop; 0 for the one that runs now */
    struct debug_point watchpoint;
    int signal;
    char *message; /* or NULL; the caller frees it */
};

struct thread_order {
    int32_t thread; /* 0 for all */
    bool steps;
    int signal; /* to go on with, or 0 */
};

/* A thread follows the first order that names it, and with none stays where it is. */
struct resumption {
    const struct thread_order *orders;
    size_t order_count;
    const GArray *points;    /* struct debug_point; at most DEBUG_POINTS_MAX */
    uint64_t passed_signals; /* which stop the program only if they are about to kill it */
};

struct program_control {
    /* Call before the program starts. It then stops before its first instruction. */
    void (*take)(struct program_control *control);

    /* The program runs on, with any signal that it has stopped for. */
    void (*let_go)(struct program_control *control);

    /* Returns true once all threads stand still. With `interrupts`, that needs no other cause. */
    bool (*poll)(struct program_control *control, bool interrupts, struct arrival *arrival);

    /* The rest is for a program that stands still. */

    void (*resume)(struct program_control *control, const struct resumption *resumption);

    /* Of struct thread_view. */
    GArray *(*list_threads)(struct program_control *control);
    uint64_t (*count_instructions)(struct program_control *control);
    size_t (*read)(struct program_control *control, guest_addr address, void *bytes, size_t size);

    /* These return NULL, or why they have failed. */
    const char *(*write)(struct program_control *control, guest_addr address, const void *bytes,
                         size_t size);
    const char *(*set_state)(struct program_control *control, int32_t thread,
                             const struct state_record *state);

    /* Advances the source until the tool has answered. The caller frees `*reply`. */
    enum command_outcome (*ask_tool)(struct program_control *control, const char *command,
                                     char **reply);
};

#endif
