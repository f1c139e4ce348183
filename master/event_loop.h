/* The one thread that serves the master's stops, the lanes, the merge and the timers. */
#ifndef MASTER_EVENT_LOOP_H
#define MASTER_EVENT_LOOP_H

#include "master/attach/attachment.h"
#include "master/recorder/recorder.h"
#include "master/tree/tree.h"

struct event_loop {
    int poller;
    int signal_fd;
    struct tree *tree;             /* NULL in a replay */
    struct recorder *recorder;     /* or NULL */
    struct attachment *attachment; /* or NULL */
    struct scheduler *scheduler;
    uint64_t next_chores_ns;
    timer_t ticker;
    bool has_ticker;      /* it needs room in the queue of signals */
    bool may_have_news;   /* of children */
    bool owes_stop;       /* job control has asked superdbi to stop */
    bool is_asked_to_end; /* by a signal of the user's */
    bool is_finishing;    /* the program has ended, and the signals from before that are read */
};

/* Blocks the signals that the loop takes in. Call after the program has been forked, and with
 * a tree after mirror_init. */
MUST_CHECK int event_loop_init(struct event_loop *loop, struct tree *tree,
                               struct scheduler *scheduler);

/* Call once the scheduler has its lanes, and its merge or the recorder. */
MUST_CHECK int event_loop_watch_scheduler(struct event_loop *loop);

/* A turn is also to end when `fd` is readable; the caller reads it. */
MUST_CHECK int event_loop_wake_for(struct event_loop *loop, int fd);

/* Serves the lanes and the merge for a moment, and leaves the program's stops waiting. */
void event_loop_serve_lanes(void *loop);

/* Waits for something to happen, and deals with it. */
void event_loop_turn(struct event_loop *loop);

/* The same where no program runs, as in a replay. It waits a moment at most. */
void event_loop_serve(struct event_loop *loop, bool may_wait);

#endif
