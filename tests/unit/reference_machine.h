/* One configuration of cachesim's detailed model, made of plain caches that see every access. */
#ifndef TESTS_REFERENCE_MACHINE_H
#define TESTS_REFERENCE_MACHINE_H

#include "tests/unit/reference_cache.h"
#include "tools/cachesim/detailed/machine.h"

enum {
    PLAIN_CORES_MAX = 4,
    PLAIN_PLACES = 3,
    PLAIN_BUFFERS = 8,
};

struct plain_step {
    enum operation operation;
    uint64_t address;
    unsigned size, kind, place, core;
};

struct plain_counts {
    uint64_t misses[TIERS][KINDS];
    uint64_t coherence[TIERS][COHERENCE_EVENTS]; /* I1's are with D1's */
    uint64_t traffic[TRAFFIC_EVENTS];
};

struct plain_machine {
    struct plain_options {
        size_t core_count;
        sdbi_cache_geometry geometries[TIERS]; /* an L2 may have no sets */
        enum reference_policy policies[TIERS];
        bool prefetches_next_line[TIERS];
        enum inclusion inclusion;
        bool has_software_prefetches, has_non_temporal_stores;
    } options;
    struct plain_core {
        struct reference_cache caches[TIER_LL], never_invalidated[TIER_LL];
        uint64_t lines_combined, combined_lines[PLAIN_BUFFERS], missing_bytes[PLAIN_BUFFERS];
    } cores[PLAIN_CORES_MAX];
    struct reference_cache last;
    struct plain_counts by_place[PLAIN_PLACES], by_core[PLAIN_CORES_MAX];
};

/* There is one at a time. */
extern struct plain_machine plain;

void plain_start(const struct plain_options *options);
void plain_run(struct plain_step step);

#endif
