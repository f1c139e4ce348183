/* The slices that run under the debugger's orders, each in a worker.
 *
 * A debug replay has no tool: it looks for gdb's points, and shows the program. A tool search looks
 * for the tool's stops, and its result is dropped. Both kinds have lanes of their own, in which
 * several slices are searched at once. A serial tool has one tool search, which is its real run in
 * the scheduler's lane, and can only go forwards.
 */
#ifndef REPLAY_WORKERS_H
#define REPLAY_WORKERS_H

#include "master/debug/replay/history.h"

struct worker_request {
    uint64_t slice;
    struct run_order run_order;
    GBytes *points; /* struct debug_points, or NULL */
};

struct worker {
    struct worker_pool *pool;
    struct lane lane; /* unused in a serial pool */
    bool awaits_boot;
    int orders; /* -1 while it has no slice */
    struct slice_inputs inputs;
    struct worker_request request;
    enum {
        WORKER_FREE,
        WORKER_DUE,
        WORKER_BUSY,
        WORKER_DONE,
        WORKER_FAILED,
    } state;
    struct order_answer answer;
    GBytes *payload; /* of that answer; or if it has failed, the cause */
    size_t commands_known, answers_to_skip;
    uint64_t last_wanted;
};

struct worker_pool {
    struct history *history;
    int poller;
    enum steering steering;
    bool is_serial;
    struct worker *workers;
    size_t count;
    GPtrArray *commands; /* the monitor commands that the tool has taken, in order */
    uint64_t uses;       /* a clock for `last_wanted` */
};

/* `poller` gets the descriptors to wait for. */
void workers_init(struct worker_pool *pool, struct history *history, enum steering steering,
                  int poller);

void workers_close(struct worker_pool *pool);

/* Returns a worker that has carried out the request, or is on its way. The worker that has been
 * wanted least recently may lose its own request for this. */
struct worker *workers_want(struct worker_pool *pool, struct worker_request request);

static inline bool worker_is_pending(const struct worker *worker)
{
    return worker->state == WORKER_DUE || worker->state == WORKER_BUSY;
}

/* Why the worker has lost its slice; empty if the tool has ended the slice. */
static inline const char *worker_failure(const struct worker *worker)
{
    return g_bytes_get_data(worker->payload, NULL);
}

/* Reads what has come, and starts what can be. It does not wait. */
void workers_serve(struct worker_pool *pool);

/* Gives an order to a worker that is done, and waits. Returns the answer's payload, or NULL. */
GBytes *worker_ask(struct worker *worker, struct debug_order order, const char *text);

/* The tool has taken a command in `worker`. The other workers get it before they search again. */
void workers_spread_command(struct worker *worker, const char *command);

/* Ends the runs of the slices before that one. */
void workers_dismiss_before(struct worker_pool *pool, uint64_t slice);

#endif
