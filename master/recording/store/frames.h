/* A file of frames, each compressed and checksummed by itself. See master/recording/FORMAT.md. */
#ifndef STORE_FRAMES_H
#define STORE_FRAMES_H

#include "slice/contract/machine.h"
#include "tools/base/channel.h"

#include <glib.h>

/* The readers of stored files never exit, and trust no byte. This sets `*error`, and is false. */
#define store_fail(error, ...) \
    (g_set_error(error, g_quark_from_static_string("superdbi"), 0, __VA_ARGS__), false)

#define FRAME_PAGES 64
#define FRAME_BYTES (FRAME_PAGES * PAGE_BYTES)

struct frame_header {
    uint32_t stored_bytes, plain_bytes;
    uint64_t checksum;
};

/* Bytes that lie in frames one after another. No frame lies at 0, so that offset means none. */
struct blob {
    uint64_t offset, bytes;
};

struct frames {
    int fd;
    uint64_t seed; /* of the checksums, so that another file's frames do not pass */
    uint64_t size;

    /* For writing. The first failure sticks, and is -EOVERFLOW at the limit. */
    uint64_t limit;
    int error;
};

/* A frame has 1 to FRAME_BYTES bytes. */
void frames_put(struct frames *frames, const void *bytes, size_t size);
struct blob frames_put_blob(struct frames *frames, const void *bytes, uint64_t size);

/* Waits until all is written. Returns 0 or -errno. */
MUST_CHECK int frames_flush(struct frames *frames);

/* Returns how many bytes the frame at `*offset` holds, and moves that on; or 0 on failure. */
size_t frames_read(const struct frames *frames, uint64_t *offset, uint8_t plain[FRAME_BYTES],
                   GError **error);

/* Whether the file has room for such a blob. */
MUST_CHECK bool frames_may_hold(const struct frames *frames, struct blob blob, GError **error);

/* These take memory only for frames that have proved sound. The first is for less than 2 GiB. */
GByteArray *frames_read_blob(const struct frames *frames, struct blob blob, GError **error);
MUST_CHECK bool frames_copy_blob(const struct frames *frames, struct blob blob, int to,
                                 GError **error);

#endif
