/* Compares the slice's state with the master's at the slice's end. */
#ifndef BOUNDARY_COMPARE_H
#define BOUNDARY_COMPARE_H

#include "slice/contract/address_space.h"
#include "slice/contract/journal.h"
#include "slice/jit/jit.h"

enum {
    DIFFERENCES_MAX = 32,
};

/* `test` would pass on the master's value. A register past R15 is one of the later members of
 * struct registers. Only a `testable` difference can go into a probe. */
struct difference {
    struct probe_test test;
    uint64_t actual;
    bool testable;
};

/* A sample of the differences that a comparison has found. An empty one means equal. */
struct differences {
    size_t count;
    struct difference list[DIFFERENCES_MAX];
};

struct comparison {
    const struct end_record *end;
    struct slice_counters *counters;
    struct ranges master_pages; /* that the master wrote, in short ranges and any order */
    int reference_fd;
    bool is_searching; /* for the end, so a match is not certain to come here */
    bool is_elsewhere; /* the master ran on another model of processor */
    uint64_t random_state;
};

void comparison_reset(struct comparison *comparison, const struct end_record *end,
                      struct slice_counters *counters);

/* Appends the pages in the short ranges that are compared at once. */
void comparison_add_pieces(struct ranges *pieces, struct range pages);

/* flags.c: the flags that differ, but may. */
uint64_t flags_excused(const struct comparison *comparison, const struct registers *ours,
                       const struct registers *theirs);

void compare_registers(const struct comparison *comparison, const struct registers *ours,
                       const struct registers *theirs, uint64_t flags_mask,
                       struct differences *differences);
void compare_vectors(const struct comparison *comparison, const struct vector_state *ours,
                     struct differences *differences);

/* Covers every page that the master or the slice has written. */
void compare_memory(struct comparison *comparison, struct differences *differences);

/* The text lasts until the next call. */
const char *difference_describe(const struct difference *difference);

#endif
