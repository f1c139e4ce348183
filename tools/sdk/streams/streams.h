/* The tool's side of its streams: names, and bytes on their way into chunks. */
#ifndef SDK_STREAMS_H
#define SDK_STREAMS_H

#include "tools/sdk/streams/compress.h"

#include <superdbi.h>
#include <sys/types.h>

enum {
    STREAMS_MAX = 8,
};

struct sdbi_stream {
    char *name; /* NULL if its bytes go nowhere */
    sdbi_stream_kind kind;
    enum compression compression;
    bool is_device; /* or a pipe, which has no other names and cannot be renamed */
    const struct sdbi_stream *beside; /* then `name` is what follows that one's */
    uint8_t *buffer;
    size_t buffered;
};

extern struct sdbi_stream streams[STREAMS_MAX];
extern size_t stream_count;

/* Whose bytes these are. Process 0 is the first that is analysed. */
struct stream_owner {
    uint64_t process;
    pid_t pid;
};

/* Chunks are put in `spool`. With NULL each goes at once to `send`, in a spool whose descriptor
 * that closes; or nowhere, if that is NULL too. */
void streams_connect(struct stream_owner owner, struct spool *spool, void (*send)(int fd));

struct stream_owner streams_owner(void);

/* Says whether `reduce` or `report` is running. */
void streams_note_reducing(bool is_reducing);

/* Call at a part's end; and once the report is made. */
void streams_flush_slices(void);
void streams_flush_all(void);

/* Forgets what a slice that failed has left. */
void streams_drop(void);

/* The caller frees it. */
char *stream_make_path(const struct sdbi_stream *stream, struct stream_owner owner,
                       uint64_t region);

#endif
