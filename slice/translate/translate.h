/* Writes blocks into the cache, with the tool's counters and actions. */
#ifndef TRANSLATE_TRANSLATE_H
#define TRANSLATE_TRANSLATE_H

#include "slice/weave/loans.h"

enum {
    PROBE_HOT_BYTES = 128,
};

struct translator {
    struct cache cache;
    struct code_map map;
    struct draft draft;
    struct weaver weaver;
    const struct sdbi_tool *tool;
    struct slice_counters *counters;
    struct jit_traits traits;
    bool careful;
    bool defers_sums;    /* the tool allows it, and no action so far can look at a variable */
    bool has_deferred;   /* in some block since the cache was last emptied */
    bool has_actions;    /* somewhere, or for images; then a block may take any time */
    bool last_is_slow;   /* the block written last has actions, or a countdown */
    bool checks_targets; /* pads make sure that they are the target */
};

/* Returns the block at `pc` with a current body, and with a pad if `indirect`. Returns NULL if
 * there can be none; the draft then names the obstacle. */
struct block *translate_block(struct translator *t, guest_addr pc, bool indirect);

/* Gives the block a `probed` translation, with PROBE_HOT_BYTES free before it. Returns false if
 * the program has since rewritten it beyond decoding. */
bool translate_probed(struct translator *t, struct block *block);

/* Writes the draft, a piece of a block, to be run once and charged for by the caller. If it
 * `ends_block` control goes on as usual, and otherwise to the engine. */
code_offset translate_piece(struct translator *t, bool ends_block);

/* If the jump with this displacement ends the code so far, and leads to a new block at `pc`, writes
 * that block in its place and returns true. */
bool translate_over_jump(struct translator *t, guest_addr pc, code_offset displacement);

#endif
