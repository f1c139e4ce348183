/* Finds a timer boundary: the visit to its block at which the whole state is the master's.
 *
 * The probe tests two items inline. An item is a register or a witness, which is a word that was
 * seen to differ. When both tests pass, all items are compared; when all of those match, vector
 * registers and memory are, and what differs there supplies new witnesses.
 */
#ifndef BOUNDARY_SEARCH_H
#define BOUNDARY_SEARCH_H

#include "slice/boundary/compare.h"

enum {
    SEARCH_MAX_WITNESSES = 64,
};

struct item {
    struct probe_test test;
    uint64_t last_equal; /* the call at which it was; 0 for never */
};

struct search {
    struct jit *jit;
    struct comparison *comparison;
    const struct registers *goal;
    bool is_for_end;
    struct item items[GPR_COUNT + SEARCH_MAX_WITNESSES];
    size_t item_count, witnesses_taken;
    struct probe_test probed[2];
    uint64_t calls, next_patch, next_full_comparison;
    bool has_met_noise;
    struct difference last_difference;
};

/* Looks for the comparison's end; or, if `milestone` is given, for those general registers alone.
 */
void search_begin(struct search *search, struct jit *jit, struct comparison *comparison,
                  const struct registers *milestone);

/* Call at STOP_PROBE. Returns whether this is the place. */
bool search_examine(struct search *search);

/* Call when noise has been stored, which a probe would wait in vain to see equal the master's. */
void search_note_noise(struct search *search, struct range stored);

/* What stood in the way last. */
const char *search_describe(const struct search *search);

#endif
