/* Gathers the parts of each interval into a vector, and writes those and the map of their ids. */
#ifndef BBV_VECTORS_H
#define BBV_VECTORS_H

#include <superdbi.h>

/* Code that takes the place of another image's is another block. */
struct block_key {
    uint64_t address, image_hash;
};

/* What a block has run in one part. Names are offsets in the part's text. */
struct entry {
    struct block_key key;
    uint64_t instructions;
    uint32_t function, function_offset, image;
    uint32_t hint; /* likely to be the same for this block in the next part, and for no other */
};

enum {
    SMALLEST_CACHE_BYTES = 1 << 18,
    CACHE_SIZES = 10, /* each twice the one before */
};

/* What a part has done that its blocks do not show. */
struct work {
    uint64_t repetitions;         /* the iterations of each `rep` after its first */
    uint64_t misses[CACHE_SIZES]; /* with -reuse: of the lines that it watches */
};

struct vector_counts {
    uint64_t instructions, intervals, blocks;
};

/* For `setup`. */
void vectors_init(uint64_t interval);

/* For `reduce`. */
void vectors_add_part(const struct entry *entries, size_t count, const char *text,
                      const struct work *work);

/* Writes the last, which may be short. */
struct vector_counts vectors_finish(void);

#endif
