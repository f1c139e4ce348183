/* cachesim's options, and the configurations that they ask for. */
#ifndef CACHESIM_CONFIGS_H
#define CACHESIM_CONFIGS_H

#include "detailed/detailed.h"

enum {
    CONFIGS_MAX = BELOW_MAX,
};

/* The parts that have a geometry come first. */
enum part {
    PART_I1,
    PART_D1,
    PART_L2,
    PART_LL,
    PART_ITLB,
    PART_DTLB,
    PART_STLB,
    GEOMETRY_COUNT,
    PART_POLICY = GEOMETRY_COUNT,
    PART_PREFETCHER,
    PART_L2_POLICY, /* these are for the detailed model */
    PART_L2_PREFETCHER,
    PART_INCLUSION,
    PART_SOFTWARE_PREFETCH,
    PART_NON_TEMPORAL,
    PART_COUNT,
};

/* Where a part is absent, its choice and its level are NULL. Configurations share the levels that
 * are sure to behave alike. */
struct config {
    const char *choices[PART_COUNT];
    sdbi_cache_geometry geometries[GEOMETRY_COUNT];
    struct level *levels[GEOMETRY_COUNT];
    const struct design *design; /* NULL in the default model */
};

struct configs {
    struct config list[CONFIGS_MAX];
    size_t count;
    struct detailed *detailed; /* NULL in the default model */
    bool has_plugins;          /* in a last level */
    bool is_like_host;
    size_t cores; /* 0 without -cores */
};

enum {
    OPTION_WRITE_BACKS = PART_COUNT,
    OPTION_CORES,
    OPTION_LIKE,
    OPTION_COUNT,
};

/* In the order of enum part. */
extern const sdbi_option config_options[OPTION_COUNT + 1];

static inline struct plugin_names config_last_plugins(const struct config *config)
{
    return (struct plugin_names){"", config->choices[PART_POLICY],
                                 config->choices[PART_PREFETCHER]};
}

/* Makes every combination of the options' values, and their levels in `h`. */
void configs_build(struct configs *configs, struct hierarchy *h);

#endif
