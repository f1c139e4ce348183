/* Writes blocks into the cache, with the tool's counters. */
#ifndef JIT_TRANSLATE_H
#define JIT_TRANSLATE_H

#include "slice/jit/draft.h"

enum {
    PROBE_HOT_BYTES = 128,
};

struct translator {
    struct cache cache;
    struct code_map map;
    struct draft draft;
    const struct sdbi_tool *tool;
    struct slice_counters *counters;
    bool careful;
    bool checks_targets; /* pads make sure that they are the target */
};

/* Returns the block at `pc` with a current body, and with a pad if `indirect`. Returns NULL if
 * there can be none; the draft then names the obstacle. */
struct block *translate_block(struct translator *t, guest_addr pc, bool indirect);

/* Gives the block a `probed` translation, with PROBE_HOT_BYTES free before it. Returns false if
 * the program has since rewritten it beyond decoding. */
bool translate_probed(struct translator *t, struct block *block);

/* Appends to `adds` what the tool wants for the `length` instructions at `pc`. */
void translate_ask_tool(const struct translator *t, guest_addr pc, size_t length, UT_array *adds);

#endif
