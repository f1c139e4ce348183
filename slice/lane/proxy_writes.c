/* A call through the proxy costs as much as twenty of the tool's own would, and many tools flush
 * every line. So a run of writes to one descriptor is gathered in the lane. It goes out before any
 * other call of the tool's or the program's, which keeps the order. */
#include "slice/lane/lane.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    WRITES_BEFORE_GATHERING = 16, /* in a row, and all whole */
    LARGEST_GATHERED_BYTES = 4096,
    GATHERED_BYTES = 256 << 10,
};

static struct {
    const void *writer; /* the thread pointer of the code that runs in the program; or NULL */
    int fd, run;
    int error; /* of a write that the tool was told had succeeded */
    /* The proxy may come at any point, by way of a signal, and moves only `sent`. */
    volatile size_t filled, sent;
    uint8_t bytes[GATHERED_BYTES];
} writes;

static ssize_t write_at_once(int fd, const void *bytes, size_t size)
{
    const ssize_t length = syscall(SYS_write, fd, bytes, size);
    struct stat status;
    if (writes.writer != __builtin_thread_pointer())
        return length;
    writes.run = length != (ssize_t)size ? 0
                 : fd == writes.fd       ? writes.run + (writes.run < WRITES_BEFORE_GATHERING)
                                         : 1;
    writes.fd = fd;
    /* A socket may keep the bounds of its messages. */
    if (writes.run == WRITES_BEFORE_GATHERING &&
        (fstat(fd, &status) != 0 || S_ISSOCK(status.st_mode)))
        writes.run = 0;
    return length;
}

static ssize_t gather(int fd, const void *bytes, size_t size)
{
    if (writes.writer != __builtin_thread_pointer() || writes.error != 0 || fd != writes.fd ||
        writes.run < WRITES_BEFORE_GATHERING || size > LARGEST_GATHERED_BYTES)
        return write_at_once(fd, bytes, size);
    if (writes.filled + size > GATHERED_BYTES) {
        proxy_writes_request_flush();
        writes.filled = 0;
        writes.sent = 0;
    }
    memcpy(writes.bytes + writes.filled, bytes, size);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    writes.filled += size;
    return (ssize_t)size;
}

/* The C library calls its own `write` by its address, so that is overwritten with a jump. The lane
 * has its own copy of the library, in which all is writable. */
void proxy_writes_begin(void)
{
    struct __attribute__((packed)) {
        uint8_t jump[6]; /* jmp [rip] */
        uint64_t target;
    } patch = {{0xff, 0x25}, (uint64_t)gather};
    void *volatile entry = (void *)write;
    memcpy(entry, &patch, sizeof patch);
    writes.writer = __builtin_thread_pointer();
    writes.run = writes.error = 0;
}

void proxy_writes_request_flush(void)
{
    if (writes.sent < writes.filled)
        syscall(SYS_getpid);
}

void proxy_writes_flush(long next_call)
{
    while (writes.sent < writes.filled && writes.error == 0) {
        const ssize_t length =
            syscall(SYS_write, writes.fd, writes.bytes + writes.sent, writes.filled - writes.sent);
        writes.error = length < 0 ? errno : 0;
        writes.sent += length > 0 ? (size_t)length : 0;
    }
    if (writes.error != 0)
        writes.sent = writes.filled;
    if (writes.error != 0 || next_call == SYS_close || next_call == SYS_dup2 ||
        next_call == SYS_dup3 || next_call == SYS_fcntl)
        writes.run = 0;
}

int proxy_writes_end(void)
{
    proxy_writes_flush(-1);
    writes.writer = NULL;
    return writes.error;
}
