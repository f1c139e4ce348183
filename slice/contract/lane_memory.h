/* A lane's memory, which lies at the same addresses in whichever process runs it.
 *
 * Where the host allows, it is one sparse System V segment, which a single call attaches. But all
 * of that counts against `ulimit -v`, kernel.shmmax and strict overcommit. Under any of those it is
 * a file in memory, of which only the parts in use are mapped. A file is the second choice, since
 * it counts against `ulimit -f` and `ulimit -n`.
 */
#ifndef CONTRACT_LANE_MEMORY_H
#define CONTRACT_LANE_MEMORY_H

#include "slice/contract/machine.h"

#include <sys/mman.h>

/* Far from every place where the kernel puts a program's mappings, at any stack limit. */
#define LANE_START ((uint64_t)0x3f0000000000)
#define LANE_BYTES (103 * GIB)
#define LANE_END (LANE_START + LANE_BYTES)
#define LANE_PROTECTION (PROT_READ | PROT_WRITE | PROT_EXEC)

/* In a program that runs directly, a lane also takes two pages above its end. */
#define LANE_CURSOR (LANE_END + PAGE_BYTES)
#define LANE_SPAN ((struct range){LANE_START, LANE_CURSOR + PAGE_BYTES})

/* Above the lane, the master has scratch buffers for blocking calls. Slices leave those alone. */
#define SCRATCH_START (LANE_START + 128 * GIB)
#define RESERVED_END (SCRATCH_START + 256 * GIB)
#define RESERVED_RANGE ((struct range){LANE_START, RESERVED_END})

enum {
    EXTENTS_MAX = 4096,
};

/* A part of the lane that is mapped, and its place in the segment or the file. */
struct extent {
    struct range range;
    uint64_t offset;
};

/* Each lies in the file just behind the one before. A segment has one, which is the whole lane. */
struct extents {
    size_t count;
    uint64_t bytes;
    struct extent list[EXTENTS_MAX];
};

/* What it takes to enter a lane. Its code there gets the file's descriptor, or -1, in rdi. */
struct lane_entry {
    int segment;        /* or -1 if it is a file */
    int shared_segment; /* of sdbi_shared_memory, or -1 */
    struct extent core; /* holds the stack and the image; their code maps the rest */
    uint64_t pc, stack_pointer, fs_base;
};

#endif
