/* Inclusive costs and call counts, for the tools that count by place. docs/calls.md has the rules.
 *
 * A slice does not know the calls under way at its start. So it sums up only those that it sees
 * both begin and end (passages.c), and logs the rest for the reduce, which holds the real stacks
 * (history.c). Both work by the same steps (stack.h), so the slicing changes nothing. */
#ifndef CALLS_CALLS_H
#define CALLS_CALLS_H

#include "../places.h"

enum {
    CALLS_WRITE_MAX = 1 << 13,
    METERS_MAX = 7,
};

/* What the program does is measured as it runs. These go to the columns of their numbers. */
enum meter {
    METER_INSTRUCTIONS,
    METER_READS,
    METER_WRITES,
    METERS_WITH_ACCESSES,
};

struct calls_settings {
    size_t meters;  /* how many of them */
    size_t columns; /* of a cost; those after the meters are for calls_charge */
    bool has_misses;
    void (*write_log)(const void *bytes, size_t size); /* of up to CALLS_WRITE_MAX */
    size_t folded_column;
};

extern struct calls_options {
    bool is_wanted;
    const char *folded;
} calls_options;

#define CALLS_OPTIONS                                                               \
    {"calls", SDBI_OPTION_FLAG, &calls_options.is_wanted, NULL,                     \
     "give inclusive costs and call counts; -o then has Callgrind's call records"}, \
    {                                                                               \
        "folded", SDBI_OPTION_TEXT, &calls_options.folded, "FILE",                  \
            "as -calls, and write folded stacks for a flame graph"                  \
    }

static inline bool calls_are_wanted(void)
{
    return calls_options.is_wanted || calls_options.folded != NULL;
}

/* Before calls_setup: gives meters to `count` more columns, from `first` on. The tool adds to them
 * itself, in actions that come before those of calls_instrument. */
uint64_t *calls_add_meters(size_t first, size_t count);

/* ---- Each goes in the tool's callback of that name. */

void calls_setup(struct calls_settings settings);
void calls_instrument(sdbi_block *block);
void calls_slice_begin(void);
void calls_slice_end(void);
void calls_thread_resume(const sdbi_resumption *since);

/* ---- For a tool with misses. */

/* Call at the start of a batch, and then calls_advance before each miss and after the last. That
 * follows the calls up to `next`, and returns the next miss that needs it, or `end`. */
void calls_begin_batch(void);
const sdbi_miss *calls_advance(const sdbi_miss *next, const sdbi_miss *end);

/* Adds one to a column of the calls under way, in a slice or in the reduce. */
void calls_charge(size_t column);

/* For a slice: calls_charge may be called at this point of the log's replay. */
void calls_show_stack(void);

/* ---- In `reduce`: the log, in pieces of any size. A warm-up is not counted. */

void calls_begin_replay(bool is_counted);
void calls_replay(const void *bytes, size_t size);

/* ---- In `report`. The first comes before the others. */

void calls_finish(void);

/* Adds `calls` and `inclusive` to a function's group. */
void calls_report_function(sdbi_report *out, const struct place *function,
                           const struct event *events, size_t event_count);

/* The list of calls, and the folded stacks. */
void calls_report(sdbi_report *out, const struct event *events, size_t event_count,
                  struct ranking ranking);

/* Callgrind's call records. */
void calls_write(FILE *stream, const struct event *events, size_t event_count);

#endif
