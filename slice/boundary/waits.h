/* Tells a loop that only waits from one that works, by the instructions of one pass. A wait looks
 * at a few words, perhaps under a lock, and may count out a delay. In doubt, it is work. */
#ifndef BOUNDARY_WAITS_H
#define BOUNDARY_WAITS_H

#include "slice/contract/instruction.h"

enum {
    DISTINCT_CAPACITY = 64
};

/* A set, which counts on when it is full. */
struct distinct {
    guest_addr items[DISTINCT_CAPACITY];
    size_t count;
};

/* Begins as zeros. */
struct loop_pass {
    uint64_t steps, pauses;
    bool locks, computes;
    struct distinct places, stores;      /* outside the stack and thread-local storage */
    struct distinct sums, repeated_sums; /* the pcs of simple arithmetic */
};

/* `registers` are those before the instruction. Returns false once the pass cannot be a wait. */
bool waits_add_step(struct loop_pass *pass, const struct instruction *instruction,
                    const struct registers *registers);

bool waits_is_wait(const struct loop_pass *pass);

#endif
