/* The state of gdb's hold on a process that runs directly; see master/pipeline/control.h. */
#ifndef PROCESS_DEBUG_STATE_H
#define PROCESS_DEBUG_STATE_H

#include "master/pipeline/control.h"

#include <signal.h>

/* Of a thread. */
struct hold {
    bool is_chosen; /* gdb has resumed it */
    bool steps, has_stepped;
    bool owes_step;       /* a signal has come in place of one, so timers wait for the next */
    bool is_midway;       /* as in struct briefing. While it is held, it keeps the turn */
    bool carries_command; /* to the lane, and is then held again */
    bool has_arrival;     /* that gdb has not heard of */
    struct arrival arrival;
    siginfo_t signal; /* that it has stopped for, and may be given; or 0 */
    int given;        /* the signal that gdb has let it have, until that arrives */
};

struct debugging {
    bool is_stopping; /* or all have stopped */
    bool chooses_new_threads;
    bool has_new_image;
    pid_t shown;   /* the thread whose arrival gdb has heard of last */
    pid_t changed; /* the one whose registers it has written since; or 0 */
    unsigned resumptions;
    uint64_t passed_signals;
    uint64_t instructions;

    uint64_t version; /* of the next two; 0 unless gdb has come */
    GArray *points;
    GString *commands;

    const char *command; /* the one in hand */
    enum command_outcome outcome;
    char *reply;
};

#endif
