/* Reads basic block vectors in SimPoint's format, and bbv's map of their ids. Mistakes end
 * superdbi. */
#ifndef SIMPOINT_VECTORS_H
#define SIMPOINT_VECTORS_H

#include "master/windows/profile_origin.h"
#include "merge/contract/windows.h"

#include <glib.h>

enum {
    INTERVALS_MAX = 10000000,
    DIMENSIONS_MAX = 100,
};

struct block_map {
    struct profile_origin origin;
    uint64_t start;    /* the offset of the first interval */
    GArray *checksums; /* for an instruction of each block, by its id less one; NULL with no map */
};

struct vectors {
    GArray *intervals; /* struct window_region, weighing as much as they are long */
    GArray *points;    /* `dimensions` doubles for each */
    size_t dimensions;
};

struct block_map block_map_read(const char *path);

/* Each vector is scaled to a sum of 1, and projected by a random matrix. */
struct vectors vectors_read(const char *path, const struct block_map *map, size_t dimensions,
                            uint32_t seed);

#endif
