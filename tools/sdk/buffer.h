/* The buffers that a tool has made. Their memory is the JIT's. */
#ifndef SDK_BUFFER_H
#define SDK_BUFFER_H

#include <superdbi.h>

enum {
    BUFFERS_MAX = 8,
    RECORD_MAX_BYTES = 1024,
};

struct sdbi_buffer {
    size_t record_size;
    sdbi_take *take;
};

extern struct sdbi_buffer buffers[BUFFERS_MAX];

#endif
