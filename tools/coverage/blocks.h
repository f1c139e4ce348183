/* The blocks that have run, by image, and drcov's format for them. */
#ifndef COVERAGE_BLOCKS_H
#define COVERAGE_BLOCKS_H

#include <superdbi.h>

/* A row's key. The image's id follows the path. Its one column is the number of runs. */
struct block_key {
    uint64_t image_start, image_size;
    uint64_t offset, size; /* within the image */
    char path[];
};

struct block {
    const struct block_key *key;
    uint64_t image_id, runs;
};

/* By image and offset. Images that several processes have at different places count as one,
 * and two builds under one path as two. */
struct block_list {
    struct block *items;
    size_t count;
};

/* For `instrument`: the row of a block that lies in `image`. */
const sdbi_row *blocks_row(sdbi_table *table, const sdbi_image *image, sdbi_block *block);

/* The caller frees the items. */
struct block_list blocks_list(const sdbi_table *table);

/* The part of `all` that is of that image. */
struct block_list blocks_of_image(struct block_list all, const char *path, uint64_t image_id);

void blocks_report(sdbi_report *out, struct block_list all);
void blocks_write_drcov(FILE *file, struct block_list all);

#endif
