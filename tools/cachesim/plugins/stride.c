/* Prefetches ahead of each instruction that has moved by the same distance twice in a row, after
 * the reference prediction table of Chen and Baer (1995). The argument is how many strides ahead;
 * the default is 2. */
#include "plugin.h"

enum {
    TABLE_BITS = 8,
};

struct stream {
    uint64_t pc, address;
    uint64_t stride, line_stride; /* the last step, and that from one line's start to the next's */
};

struct stride {
    uint64_t line_bytes;
    size_t degree;
    struct stream streams[1 << TABLE_BITS];
};

static void *create(const sdbi_cache_geometry *geometry, const char *argument)
{
    struct stride *stride = allocate(1, sizeof *stride);
    stride->line_bytes = geometry->line_bytes;
    stride->degree = read_number("stride", argument, 2, SDBI_CACHE_MAX_PREFETCHES);
    return stride;
}

/* The levels above pass on one access for each line. So a stride that is shorter than a line is
 * steady only in lines, and a longer one may be so only in bytes. */
static size_t prefetch(void *self, const sdbi_cache_access *access, bool hit,
                       uint64_t addresses[SDBI_CACHE_MAX_PREFETCHES])
{
    (void)hit;
    struct stride *stride = self;
    if (access->kind == SDBI_CACHE_FETCH)
        return 0;
    struct stream *stream =
        &stride->streams[(access->pc ^ access->pc >> TABLE_BITS) % (1 << TABLE_BITS)];
    const struct stream old = *stream;
    if (old.pc != access->pc) {
        *stream = (struct stream){.pc = access->pc, .address = access->address};
        return 0;
    }
    const uint64_t mask = -stride->line_bytes,
                   line_stride = (access->address & mask) - (old.address & mask);
    if (line_stride == 0)
        return 0;
    *stream = (struct stream){old.pc, access->address, access->address - old.address, line_stride};
    const uint64_t step = stream->stride == old.stride     ? old.stride
                          : line_stride == old.line_stride ? line_stride
                                                           : 0;
    for (size_t i = 0; i < stride->degree; i++)
        addresses[i] = access->address + (i + 1) * step;
    return step != 0 ? stride->degree : 0;
}

SDBI_CACHE_PLUGIN(.create = create, .prefetch = prefetch);
