/* The slices that run under the debugger's orders.
 *
 * Viewers have no tool: they look for gdb's points, and show the program. Probers look for the
 * tool's stops, and their results are dropped. Both have lanes of their own, in which several
 * slices are searched at once. A serial tool has one prober, which is its real run in the
 * scheduler's lane, and can only go forwards.
 */
#ifndef DEBUG_RUNNERS_H
#define DEBUG_RUNNERS_H

#include "master/debug/history.h"

struct errand {
    uint64_t slice;
    struct quest quest;
    GBytes *points; /* struct debug_points, or NULL */
};

struct runner {
    struct lane *lane; /* NULL for the serial prober */
    int orders;        /* -1 while it has no slice */
    int far_end;       /* of that socket, until the slice has it; or -1 */
    struct slice_inputs inputs;
    struct errand errand;
    enum {
        ERRAND_NONE,
        ERRAND_DUE,
        ERRAND_SENT,
        ERRAND_DONE,
        ERRAND_FAILED,
    } state;
    struct order_answer answer;
    GBytes *payload; /* of that; or if it has failed, the cause */
    size_t commands_known, answers_to_skip;
    uint64_t last_wanted;
};

struct runner_pool {
    struct history *history;
    struct options options;
    struct lanes lanes;
    enum steering steering;
    bool is_serial;
    struct runner *runners;
    size_t count;
    GPtrArray *commands; /* that the tool has known, in order */
    uint64_t wishes;
};

/* `poller` gets the descriptors to wait for. */
void runners_init(struct runner_pool *pool, struct history *history, enum steering steering,
                  int poller);

/* Returns a runner that has done the errand, or is on its way. One with the errand of another call
 * may be taken from that, if more than the run's lanes have been asked for since. */
struct runner *runners_want(struct runner_pool *pool, struct errand errand);

static inline bool runner_is_busy(const struct runner *runner)
{
    return runner->state == ERRAND_DUE || runner->state == ERRAND_SENT;
}

/* Why it has lost its slice; empty if the tool has ended that. */
static inline const char *runner_failure(const struct runner *runner)
{
    return g_bytes_get_data(runner->payload, NULL);
}

/* Reads what has come, and starts what can be. It does not wait. */
void runners_serve(struct runner_pool *pool);

/* For one that is done; it waits for the answer. Returns the payload of that, or NULL. */
GBytes *runner_ask(struct runner_pool *pool, struct runner *runner, struct debug_order order,
                   const char *text);

/* The tool has known a command in `runner`. All others hear of it before they search again. */
void runners_spread_command(struct runner_pool *pool, struct runner *runner, const char *command);

/* Ends the runs of the slices before that one. */
void runners_dismiss_before(struct runner_pool *pool, uint64_t slice);

#endif
