/* Trees of LRU caches, simulated either for certain or from a cold start.
 *
 * A slice knows only the newest lines of each set: those that it has touched itself. An access
 * that finds its line there has hit, and one that does not find it in a full set has missed. Any
 * other is unsure, and is logged. Since it may or may not go on to the levels below, their sets
 * for it are logged and forgotten first. At its end the slice logs all that it knows. Replayed
 * on the caches as the earlier slices left them, the log gives the other misses and the new state.
 */
#ifndef CACHESIM_HIERARCHY_H
#define CACHESIM_HIERARCHY_H

#include "front.h"
#include "plugged.h"

enum {
    LEVELS_MAX = 512,
    BELOW_MAX = 64,
    LOG_BATCH = 2048,
};

/* A row's columns: the accesses of each kind, whether the log names the row, and then each
 * level's misses of each kind. */
enum {
    COLUMN_LOGGED = KINDS,
    FIRST_MISS_COLUMN,
};

struct log_entry {
    struct record record;
    uint16_t level;
    uint8_t lines; /* bit 0 for the access's first line, and bit 1 for its second */
    bool may_miss; /* or else it only puts those lines in order */
};

struct level {
    uint64_t *tags; /* each set from newest to oldest: a line's number plus one, or 0 */
    uint64_t set_mask;
    uint32_t ways, line_shift;
    set_toucher *touch;
    size_t number;
    struct plugged_cache *plugged; /* in place of the tags */
    struct level *below[BELOW_MAX];
    size_t below_count;
};

/* Each kind of tree is fed its own records. */
enum tree_kind {
    TREE_OF_CACHES,
    TREE_OF_TLBS,
    TREE_KINDS,
};

/* While records run, the front stands in for the tags of the first levels. */
struct tree {
    enum tree_kind kind;
    struct level *first_levels[SIDES];
    struct front *front;
};

struct hierarchy {
    struct level *levels[LEVELS_MAX];
    struct tree trees[LEVELS_MAX / SIDES];
    size_t level_count, tree_count;
    size_t record_size;
    uint64_t **rows; /* the columns, by place */

    bool is_cold;
    void (*write_log)(const void *bytes, size_t size);
    struct log_entry log[LOG_BATCH];
    size_t log_count;
};

/* `plugged` may be NULL. */
struct level *hierarchy_add_level(struct hierarchy *h, sdbi_cache_geometry geometry,
                                  struct plugged_cache *plugged);

/* No access to the tree is longer than `size_limit`. */
void hierarchy_add_tree(struct hierarchy *h, enum tree_kind kind,
                        struct level *const first_levels[SIDES],
                        const sdbi_cache_geometry geometries[SIDES], unsigned size_limit);

static inline size_t level_column(const struct level *level, sdbi_cache_kind kind)
{
    return FIRST_MISS_COLUMN + KINDS * level->number + kind;
}

static inline size_t hierarchy_columns(const struct hierarchy *h)
{
    return FIRST_MISS_COLUMN + KINDS * h->level_count;
}

/* Counts the misses that are sure. Unless the start was cold, all are. */
void hierarchy_run(struct hierarchy *h, enum tree_kind kind, const void *records, size_t count);

void hierarchy_start_cold(struct hierarchy *h);
void hierarchy_finish_log(struct hierarchy *h);

/* For a hierarchy that has replayed the logs of all earlier slices. */
void hierarchy_replay(struct hierarchy *h, const struct log_entry *entries, size_t count);

#endif
