/* The source of a live run: the loop that takes the program's stops and superdbi's own signals. */
#ifndef TRACER_TRACER_H
#define TRACER_TRACER_H

#include "master/capture/attach/attachment.h"

/* See crowd.c. */
struct crowd {
    bool owes_sweep; /* a SIGCHLD has come since the last, and may have hidden others */
    uint64_t heard_ns, swept_ns;
    unsigned patience, calm; /* put off the next sweep of a starved process, and any */
};

struct tracer {
    struct interval_source source;
    struct program_control control;
    struct tree tree;
    struct attachment *attachment; /* once -pid has attached; or NULL */
    struct crowd crowd;
    timer_t ticker;
    bool has_ticker;      /* it needs room in the queue of signals */
    bool owes_stop;       /* job control has asked superdbi to stop */
    bool is_asked_to_end; /* by a signal of the user's */
    bool is_finishing;    /* the program has ended, and the signals from before that are read */
};

/* Becomes the pipeline's source, and opens its event loop. Call once `program` has been forked. */
void tracer_connect(struct tracer *tracer, struct pipeline *pipeline, pid_t program,
                    bool traps_cpuid);

/* crowd.c: takes the children's statuses when there are many threads. Returns whether there are. */
bool crowd_review(struct tracer *tracer);

/* Before the event loop waits: the first returns whether it has found a thread that has woken, and
 * the second when to call crowd_reap at the latest. */
bool crowd_guess(struct tracer *tracer);
uint64_t crowd_next_sweep_ns(const struct tracer *tracer);

void crowd_reap(struct tracer *tracer);

/* forwarding.c: for a signal to superdbi. */
void forwarding_on_signal(void *context, const struct signalfd_siginfo *info);

/* If job control has asked superdbi to stop, stops it once the program has stopped. */
void forwarding_stop_with_program(struct tracer *tracer);

#endif
