/* What gdb wants of a direct run, and what the lane finds for it. This is part of the mailbox. */
#ifndef CONTRACT_BRIEFING_H
#define CONTRACT_BRIEFING_H

#include "slice/contract/orders.h"

#define ALLOWANCE_UNLIMITED UINT64_MAX

enum {
    DEBUG_POINTS_MAX = 1 << 14,
    DEBUG_TEXT_BYTES = 1 << 16,
};

enum command_outcome {
    COMMAND_FAILED,
    COMMAND_UNKNOWN,
    COMMAND_DONE,
};

struct briefing {
    /* From the tracer, before each entry. */
    uint64_t allowance; /* of instructions, after which the thread stops */
    bool is_over;       /* gdb has left */
    bool has_command;   /* in `text` */
    uint64_t version;   /* of the points and the commands; 0 in a new job */
    size_t point_count, command_bytes;

    /* From the lane, at each hand-over. */
    uint64_t ran; /* instructions, since the entry */

    /* From the lane, with HAND_OVER_STOP. */
    struct discovery discovery;   /* a tool's stop has its message in `text` */
    enum command_outcome outcome; /* and the reply is in `text` */
    /* The block or the call goes on if this thread is the next to enter, with the same pc and no
     * other news. Otherwise the instruction starts anew, and the tool sees that. */
    bool is_midway;

    char text[DEBUG_TEXT_BYTES];
    char commands[DEBUG_TEXT_BYTES]; /* all that the tool has taken, each with a zero behind it */
    struct debug_point points[DEBUG_POINTS_MAX];
};

#endif
