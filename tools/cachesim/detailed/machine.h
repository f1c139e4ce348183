/* The caches of one configuration in the detailed model, simulated one step after another.
 *
 * A request goes down until a level has its lines, and they are filled in on the way back. As in
 * the default model, one that misses goes down whole. A write-back allocates nowhere and is no use
 * of its line, so by itself it changes no miss. All lines have one size.
 */
#ifndef CACHESIM_MACHINE_H
#define CACHESIM_MACHINE_H

#include "../model/hierarchy.h"

enum tier {
    TIER_I1 = SIDE_INSTRUCTIONS,
    TIER_D1 = SIDE_DATA,
    TIER_L2,
    TIER_LL,
    TIERS,
};

enum inclusion {
    NON_INCLUSIVE,
    INCLUSIVE,
    EXCLUSIVE,
};

/* The events that only this model has. The first two have one for each tier. */
enum traffic {
    FILLS,
    WRITE_BACKS = FILLS + TIERS,
    MEMORY_READS = WRITE_BACKS + TIERS,
    MEMORY_WRITES,
    BACK_INVALIDATIONS,
    L2_PREFETCHES,
    SOFTWARE_PREFETCHES,
    NON_TEMPORAL_STORES,
    TRAFFIC_EVENTS,
};

/* Stored parts hold these. */
enum operation {
    OP_READ,  /* or a fetch */
    OP_WRITE, /* or an update, which has the kind of a read */
    OP_NON_TEMPORAL_STORE,
    OP_PREFETCH_NON_TEMPORAL,
    OP_PREFETCH_D1,
    OP_PREFETCH_L2,
    OP_PREFETCH_LL,
    OP_HITS, /* the record's `what` is a side, and its other members are tags, or 0 */
};

struct design {
    struct level *levels[TIERS]; /* for their geometries and columns; that of L2 may be NULL */
    struct plugin_names plugins[TIERS];
    enum inclusion inclusion;
    bool has_software_prefetches, has_non_temporal_stores;
    size_t columns[TRAFFIC_EVENTS]; /* 0 for an event that is not counted */
};

struct machine;

/* It counts in `h`, whose running core takes each step. The design must last. */
struct machine *machine_create(struct hierarchy *h, const struct design *design);

void machine_step(struct machine *m, enum operation operation, const struct record *record);

/* Has the host fetch the sets that a later step will need. */
void machine_expect(const struct machine *m, uint64_t address);

struct plugged_cache *machine_cache(const struct machine *m, size_t core, enum tier tier);

#endif
