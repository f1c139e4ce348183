/* Compares the slice's state with the master's at the slice's end. */
#ifndef BOUNDARY_COMPARE_H
#define BOUNDARY_COMPARE_H

#include "slice/contract/journal.h"
#include "slice/jit/jit.h"

#include <utarray.h>

enum {
    DIFFERENCES_MAX = 32,
};

/* `test` would pass on the master's value. A register past R15 is one of struct registers' later
 * members; a probe can test neither those, nor what is not `testable`. */
struct difference {
    struct probe_test test;
    uint64_t actual;
    bool testable;
};

/* Comparisons add some of the differences that they find; none means equal. */
struct differences {
    size_t count;
    struct difference list[DIFFERENCES_MAX];
};

struct comparison {
    const struct end_record *end;
    struct slice_counters *counters;
    UT_array master_pages; /* struct range, each short; in random order once compared */
    int reference_fd;
    bool is_searching; /* for the end, whose position is not certain */
    uint64_t random_state;
};

void comparison_reset(struct comparison *comparison, const struct end_record *end,
                      struct slice_counters *counters);

/* Notes pages that the master has written, each only once. */
void comparison_add_pages(struct comparison *comparison, struct range pages);

void compare_registers(const struct registers *ours, const struct registers *theirs,
                       uint64_t flags_mask, struct differences *differences);
void compare_vectors(const struct comparison *comparison, const struct vector_state *ours,
                     struct differences *differences);

/* Covers every page that the master or the slice has written. */
void compare_memory(struct comparison *comparison, struct differences *differences);

/* The text lasts until the next call. */
const char *difference_describe(const struct difference *difference);

#endif
