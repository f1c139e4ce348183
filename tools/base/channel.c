#include "tools/base/channel.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <unistd.h>

void channel_wrap(struct envelope *envelope, const void *message, size_t size, const int *fds,
                  size_t fd_count)
{
    *envelope = (struct envelope){
        .header = {.msg_iov = &envelope->data, .msg_iovlen = 1},
        .data = {.iov_base = (void *)message, .iov_len = size},
    };
    if (fd_count == 0)
        return;
    envelope->header.msg_control = envelope->control;
    envelope->header.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
    struct cmsghdr *rights = (struct cmsghdr *)envelope->control;
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(fd_count * sizeof(int));
    memcpy(CMSG_DATA(rights), fds, fd_count * sizeof(int));
}

int channel_send(int socket, const void *message, size_t size, const int *fds, size_t fd_count)
{
    struct envelope envelope;
    channel_wrap(&envelope, message, size, fds, fd_count);
    return TEMP_FAILURE_RETRY(sendmsg(socket, &envelope.header, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int channel_receive(int socket, void *message, size_t size, struct descriptors *received)
{
    struct envelope envelope;
    channel_wrap(&envelope, message, size, NULL, 0);
    envelope.header.msg_control = envelope.control;
    envelope.header.msg_controllen = sizeof envelope.control;
    received->count = 0;
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC));
    if (length < 0)
        return errno == ECONNRESET ? -EPIPE : -errno;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&envelope.header);
    if (rights != NULL) {
        received->count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(received->fds, CMSG_DATA(rights), received->count * sizeof(int));
    }
    if ((size_t)length == size && !(envelope.header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return 0;
    descriptors_close(received);
    if (length == 0)
        return -EPIPE;
    return envelope.header.msg_flags & MSG_CTRUNC ? -EMFILE : -EPROTO;
}

int channel_send_with(int socket, const void *message, size_t size, struct payload payload)
{
    if (payload.bytes == NULL)
        return channel_send(socket, message, size, NULL, 0);
    int fd = channel_make_file(payload.bytes, payload.size);
    if (fd < 0)
        return fd;
    int err = channel_send(socket, message, size, &fd, 1);
    close(fd);
    return err;
}

int channel_receive_with(int socket, void *message, size_t size, struct payload *payload)
{
    struct descriptors received = {0};
    *payload = (struct payload){0};
    int err = channel_receive(socket, message, size, &received);
    if (err || received.count == 0)
        return err;
    payload->size = (size_t)lseek(received.fds[0], 0, SEEK_END);
    payload->bytes = calloc(1, payload->size + 1);
    err = payload->bytes != NULL ? file_read_at(received.fds[0], payload->bytes, payload->size, 0)
                                 : -ENOMEM;
    descriptors_close(&received);
    return err;
}

int channel_listen(void)
{
    const struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 &&
        bind(listener, (const struct sockaddr *)&address, sizeof address.sun_family) == 0 &&
        listen(listener, SOMAXCONN) == 0)
        return listener;
    const int err = -errno;
    if (listener >= 0)
        close(listener);
    return err;
}

pid_t channel_peer(int socket)
{
    struct ucred peer = {0};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.pid;
}

void descriptors_close(struct descriptors *descriptors)
{
    while (descriptors->count > 0)
        close(descriptors->fds[--descriptors->count]);
}

void descriptors_set_standard(int output)
{
    close(STDIN_FILENO);
    open("/dev/null", O_RDONLY);
    dup2(output, STDOUT_FILENO);
}

void descriptors_drop_inherited(void)
{
    descriptors_set_standard(STDERR_FILENO);
    DIR *listing = opendir("/proc/self/fd");
    if (listing == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && !(fcntl(fd, F_GETFD) & FD_CLOEXEC))
            close(fd);
    }
    closedir(listing);
}

int channel_make_file(const void *bytes, size_t size)
{
    int fd = memfd_create("superdbi", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    int err = file_write_at(fd, bytes, size, 0);
    if (err)
        close(fd);
    return err ? err : fd;
}

int file_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t length = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (length <= 0)
            return length < 0 ? -errno : -EIO;
        done += (size_t)length;
    }
    return 0;
}

int file_write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t length =
            pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (length <= 0)
            return length < 0 ? -errno : -EIO;
        done += (size_t)length;
    }
    return 0;
}
