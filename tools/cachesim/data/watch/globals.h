/* In a lane: the items for the memory of images. */
#ifndef DATA_GLOBALS_H
#define DATA_GLOBALS_H

#include "../base/items.h"

/* The variable at an address in the image's pages, or else what its section has besides variables.
 * The item has all bytes from there up to `end`. */
struct item *globals_find(sdbi_image *image, uint64_t address, uint64_t *end);

#endif
