/* The predictors of a slice: what it knows of each core's, and its log of the rest.
 *
 * After seven branches it knows the history. It follows a counter from each of its four possible
 * starts until those agree, which mostly takes three branches. Meanwhile it counts, by place, the
 * misses that only some starts would have. So the log's size depends on the code that runs, and not
 * on the slice's length. */
#ifndef BRANCHES_RUNNING_H
#define BRANCHES_RUNNING_H

#include "predictor.h"

#define UNKNOWN_COUNTER COUNTER_VALUES
#define UNKNOWN_TARGET 0x8000a5a5a5a5a5a5 /* which is no address */

enum {
    /* By then the history is all taken and its counter saturated, so more changes nothing. */
    TAKEN_UNTIL_STEADY = HISTORY_BITS + STRONGLY_TAKEN,
};

/* The running core's. */
extern struct predictor running;

struct running_settings {
    void (*log)(const struct branch_entry *entry);
    bool logs_at_once; /* so that each miss is found at its point of the log */
};

void running_setup(struct running_settings settings);

/* Under -sp 0 all is known from the start, and nothing is logged. */
void running_begin_slice(size_t core, bool is_serial);
void running_switch(size_t core);
void running_end_slice(void);

/* Returns whether it has surely missed. */
bool running_branch(uint64_t address, bool is_taken, uint32_t place);

/* For a slot that was not known, and now has its target. */
void running_log_target(size_t slot, uint32_t place);

/* The same branch, taken so many times and then not. Returns the sure misses. */
uint64_t running_repeat(uint64_t address, uint64_t times_taken, uint32_t place);

#endif
