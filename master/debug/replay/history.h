/* The slices of the first process, as far as they can be run again. Those of a live run are kept
 * from when they are sealed; those of a recording are unpacked when they are wanted. */
#ifndef REPLAY_HISTORY_H
#define REPLAY_HISTORY_H

#include "master/pipeline/source.h"
#include "slice/contract/orders.h"

struct past_slice {
    struct slice_inputs inputs; /* with no start while it is not at hand */
    uint64_t held_bytes;
    enum reason reason;
    long detail;
    bool starts_image;
    bool has_lost_tool; /* in a tool search, and gdb has been told */
    bool has_strayed;   /* in a run for the debugger */

    /* Known once a debug replay has come to its end. */
    bool is_counted;
    uint64_t length;
    GBytes *threads; /* struct thread_views */
};

struct history {
    struct barrier barrier;
    struct pipeline *pipeline;
    GArray *slices; /* struct past_slice */
    uint64_t held_bytes;
    uint64_t most_slices;
    bool has_gap;         /* a slice was left out, so positions are too low */
    GTree *older_threads; /* struct thread_view, as the forgotten slices have left them */
};

/* It also puts up the barrier, before the first slice. */
void history_init(struct history *history, struct pipeline *pipeline);

static inline bool history_is_stored(const struct history *history)
{
    return history->pipeline->source->unpack != NULL;
}

/* The pointer lasts until the event loop runs. */
static inline struct past_slice *history_slice(const struct history *history, uint64_t number)
{
    return &g_array_index(history->slices, struct past_slice, number);
}

/* Whether no further slice will come. */
bool history_is_whole(const struct history *history);

/* Unpacks the slice if need be. The caller releases the copy. */
struct slice_inputs history_take_inputs(struct history *history, uint64_t number);

/* Whether the slice is the first of a newly executed program. A recording tells only when unpacked.
 */
bool history_starts_image(struct history *history, uint64_t number);

/* Forgets what does not fit in memory, but nothing from that slice on. */
void history_trim(struct history *history, uint64_t needed);
void history_forget_before(struct history *history, uint64_t number);

/* For a slice that cannot be replayed. All before it is forgotten, and so are the other threads. */
void history_leave_out(struct history *history, uint64_t number);

/* These two need all slices before that one to be counted. The second gives struct thread_views
 * in the order of their births, with `latest` on top. */
uint64_t history_position(const struct history *history, uint64_t number);
GArray *history_threads(const struct history *history, uint64_t number, GBytes *latest);

#endif
