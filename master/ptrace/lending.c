#include "master/ptrace/lending.h"

#include "master/os/host.h"
#include "tools/base/channel.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

struct arguments {
    struct sockaddr_un address;
    struct msghdr header;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

#define PLACE_OF(member) (page + offsetof(struct arguments, member))

/* Anyone on the host can connect, but only the tracee gets the descriptor. */
static int send_to(const struct tracee *t, int listener, int fd)
{
    for (int socket; (socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        const bool is_tracee = channel_peer(socket) == (t->tgid ?: t->pid);
        const int err = is_tracee ? channel_send(socket, "", 1, &fd, 1) : 0;
        close(socket);
        if (is_tracee)
            return err;
    }
    return -ECONNREFUSED;
}

static long give_by(struct tracee *t, int listener, long socket, int fd, guest_addr page)
{
    struct arguments arguments = {.header = {.msg_control = (void *)PLACE_OF(control),
                                             .msg_controllen = sizeof arguments.control}};
    socklen_t size = sizeof arguments.address;
    getsockname(listener, (struct sockaddr *)&arguments.address, &size);
    long err = tracee_write(t, page, &arguments, sizeof arguments);
    err = err ?: TRACEE_CALL(t, SYS_connect, (uint64_t)socket, PLACE_OF(address), size);
    err = err ?: send_to(t, listener, fd);
    err = err ?: TRACEE_CALL(t, SYS_recvmsg, (uint64_t)socket, PLACE_OF(header), MSG_CMSG_CLOEXEC);
    err = err ?: tracee_read(t, page, &arguments, sizeof arguments);
    if (err == 0 && (arguments.header.msg_flags & MSG_CTRUNC))
        return -EMFILE;
    int given;
    memcpy(&given, CMSG_DATA((struct cmsghdr *)arguments.control), sizeof given);
    return err ?: given;
}

long lending_give(struct tracee *t, int fd, guest_addr page)
{
    static int listener = -1;
    if (listener < 0 && (listener = channel_listen()) < 0)
        return listener;
    long socket = TRACEE_CALL(t, SYS_mmap, page, PAGE_BYTES, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, UINT64_MAX);
    if (socket >= 0)
        socket = TRACEE_CALL(t, SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0)
        return socket;
    const long given = give_by(t, listener, socket, fd, page);
    TRACEE_CALL(t, SYS_close, (uint64_t)socket);
    return given;
}

uint8_t *lending_share(struct tracee *t, struct range range, guest_addr page)
{
    const size_t size = range_bytes(range);
    int file = host_make_scratch_file(0);
    uint8_t *own = ftruncate(file, (off_t)size) == 0
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    long result = -ENOMEM;
    if (own != MAP_FAILED) {
        tracee_read_some(t, range.start, own, size);
        result = lending_give(t, file, page);
    }
    close_if_open(&file);
    if (result >= 0) {
        const uint64_t fd = (uint64_t)result;
        result = TRACEE_CALL(t, SYS_mmap, range.start, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                             MAP_SHARED | MAP_FIXED, fd, 0);
        TRACEE_CALL(t, SYS_close, fd);
    }
    if (result < 0 && own != MAP_FAILED)
        munmap(own, size);
    return result >= 0 ? own : NULL;
}
