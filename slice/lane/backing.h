/* The segment or the file that holds a lane; see slice/contract/lane_memory.h.
 * Functions that return an int return 0 or -errno. */
#ifndef LANE_BACKING_H
#define LANE_BACKING_H

#include "slice/lane/layout.h"

struct backing {
    int segment, fd; /* one of them is -1 */
};

/* That of this process's lane, and what is mapped of it. */
extern struct backing backing;
extern struct extents extents;

/* At boot: makes the backing, unless that is done. Returns whether it is mapped whole. */
bool backing_begin(void);

/* Makes the first `bytes` from `start` usable. Memory that is given out so is never taken back.
 * It may be called before main. */
bool backing_provide(uint64_t start, uint64_t bytes);

/* If `cause`, an errno, comes of a limit that the lane has run into, appends that to `text`. */
void backing_explain_lack(int cause, char *text, size_t size);

bool backing_holds(uint64_t address);

/* At the end of the boot: adds the stack and the image, which are not mapped from it yet. */
int backing_add_core(uint64_t image_end, struct extent *core);

/* In a process that has mapped the core. `fd` is -1 for a segment. */
int backing_adopt(int fd, struct extent core);

/* Makes an empty one with room for the extents. A segment is attached at LANE_END. */
int backing_create(struct backing *made);

/* Maps `range` of a file, which lies in one extent, `shift` bytes above its own place. */
int backing_map(const struct backing *from, struct range range, uint64_t shift);

/* Maps all extents of a file but the core, in their own places. */
int backing_map_rest(const struct backing *from, struct extent core);

/* Sets a byte for each page of the huge page at `start` that may have been written. A segment's
 * pages in swap are missed. */
void backing_find_written(uint64_t start, uint8_t *is_written);

int segment_attach(int segment, uint64_t address, int flags);

/* Marked for removal at once, the segment lasts only while someone has it attached. */
int segment_create(int *segment, uint64_t address, uint64_t size, int flags);

#endif
