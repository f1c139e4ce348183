/* Messages between superdbi's processes: one struct and some descriptors over SOCK_SEQPACKET.
 * Anything larger travels as a descriptor of a file in memory. */
#ifndef BASE_CHANNEL_H
#define BASE_CHANNEL_H

#include "tools/base/macros.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    CHANNEL_MAX_DESCRIPTORS = 253, /* the kernel's SCM_MAX_FD */
};

struct descriptors {
    size_t count;
    int fds[CHANNEL_MAX_DESCRIPTORS];
};

/* A message ready for sendmsg. It points into itself and at the data it was made from. */
struct envelope {
    struct msghdr header;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(CHANNEL_MAX_DESCRIPTORS * sizeof(int))];
};

void channel_wrap(struct envelope *envelope, const void *message, size_t size, const int *fds,
                  size_t fd_count);

/* These return 0 or -errno; -EPIPE means that the other end is gone. */
MUST_CHECK int channel_send(int socket, const void *message, size_t size, const int *fds,
                            size_t fd_count);

/* The caller owns the descriptors in `received`, which close on exec. */
MUST_CHECK int channel_receive(int socket, void *message, size_t size,
                               struct descriptors *received);

/* Returns a socket that listens, without blocking, at an abstract address of the kernel's choice,
 * which leaves no file behind; or -errno. */
MUST_CHECK int channel_listen(void);

/* The process that has connected, or 0. */
pid_t channel_peer(int socket);

/* Bytes of any length that go with a message. With none, `bytes` is NULL. */
struct payload {
    void *bytes;
    size_t size;
};

/* The receiver frees the bytes, which a zero follows. */
MUST_CHECK int channel_send_with(int socket, const void *message, size_t size,
                                 struct payload payload);
MUST_CHECK int channel_receive_with(int socket, void *message, size_t size,
                                    struct payload *payload);

void descriptors_close(struct descriptors *descriptors);

/* Closes what this process inherited, stderr aside: the other end of a pipe must see the program
 * close it. Stdin becomes /dev/null and stdout a copy of stderr. Descriptors that close on exec
 * are this process's own, and stay. */
void descriptors_drop_inherited(void);

/* Stdin becomes /dev/null, and stdout a copy of `output`. */
void descriptors_set_standard(int output);

/* Returns a descriptor of a file in memory that holds `bytes`, or -errno. */
MUST_CHECK int channel_make_file(const void *bytes, size_t size);

static inline uint64_t file_written_ns(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
}

/* Whole reads and writes at an offset. A file that ends too soon gives -EIO. */
MUST_CHECK int file_read_at(int fd, void *bytes, size_t size, uint64_t offset);
MUST_CHECK int file_write_at(int fd, const void *bytes, size_t size, uint64_t offset);

#endif
