/* Basic block vectors in SimPoint's format, bbv's map of their ids, and the two ways to get regions
 * from them. Mistakes end superdbi. */
#ifndef SIMPOINT_VECTORS_H
#define SIMPOINT_VECTORS_H

#include "master/cli/windows/regions_file.h"
#include "merge/contract/windows.h"

#include <glib.h>

enum {
    INTERVALS_MAX = 10000000,
    CACHE_SIZES = 10, /* in a line of the map */
};

struct block_map {
    struct profiled_run profiled;
    uint64_t start;    /* the offset of the first interval */
    GArray *checksums; /* for an instruction of each block, by its id less one; NULL with no map */
    GArray *work;      /* of work.c; NULL if the map tells of none */
    bool has_misses;
};

struct vectors {
    GArray *intervals; /* struct window_region, weighing as much as they are long */
    GArray *points;    /* `dimensions` doubles for each */
    size_t dimensions;
};

/* These move `*text` past what they take. */
bool vectors_take_number(char **text, int base, uint64_t *number);
bool vectors_take_blanks(char **text);

struct block_map block_map_read(const char *path);

/* Each vector is scaled to a sum of 1, and projected by a random matrix to `dimensions`. The map
 * may add some more. */
struct vectors vectors_read(const char *path, const struct block_map *map, size_t dimensions,
                            uint32_t seed);

/* work.c. The first does nothing for other comments. The last fills in each point's last
 * dimensions, of which the second tells the number. */
void work_take_comment(struct block_map *map, const struct text_file *file, char *comment);
size_t work_count_dimensions(const struct block_map *map);
void work_add(struct vectors *vectors, const struct block_map *map);

/* clusters.c: returns an interval for each cluster, in order, with its cluster's share of all
 * instructions for a weight. With `is_fixed` there are `most` clusters, unless fewer intervals
 * differ. */
GArray *clusters_choose(const struct vectors *vectors, size_t most, bool is_fixed, uint32_t seed);

/* import.c: returns the regions in order. They are among `intervals`; if that is NULL, all
 * intervals have `length` instructions. */
GArray *import_regions(const char *points_path, const char *weights_path, const GArray *intervals,
                       uint64_t length);

#endif
