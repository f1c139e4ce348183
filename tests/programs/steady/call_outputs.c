/* What calls write through vectors, messages and sets reaches the slices. */
#include "../program.h"

#include <dirent.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>

static void wait_in_every_way(int fd)
{
    struct pollfd entry = {.fd = fd, .events = POLLIN};
    CHECK(poll(&entry, 1, -1) == 1 && entry.revents == POLLIN);
    fd_set set;
    FD_ZERO(&set);
    FD_SET(fd, &set);
    FD_SET(fd + 1, &set);
    CHECK(select(fd + 2, &set, NULL, NULL, NULL) == 1 && !FD_ISSET(fd + 1, &set));
    int poller = epoll_create1(0), waiting;
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = 42}, ready = {0};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) == 0);
    CHECK(epoll_wait(poller, &ready, 1, -1) == 1 && ready.data.u64 == 42 && close(poller) == 0);
    CHECK(ioctl(fd, FIONREAD, &waiting) == 0 && waiting == 10);
}

int main(void)
{
    int ends[2], type = 0;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], "0123456789", 10) == 10);
    wait_in_every_way(ends[0]);
    socklen_t size = sizeof type;
    CHECK(getsockopt(ends[0], SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM);
    work(5);

    char first[2], second[3];
    struct iovec parts[] = {{first, sizeof first}, {second, sizeof second}};
    CHECK(readv(ends[0], parts, 2) == 5 && memcmp(second, "234", 3) == 0);
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    CHECK(recvmsg(ends[0], &message, 0) == 5 && memcmp(first, "56", 2) == 0);

    const size_t large = 3000000;
    char *buffer = memset(malloc(large), 1, large);
    CHECK(read(open("/dev/zero", O_RDONLY), buffer, large) == (ssize_t)large && !buffer[large - 1]);
    free(buffer);
    DIR *root = opendir("/");
    CHECK(root != NULL && readdir(root) != NULL && closedir(root) == 0);
    work(5);
    return 0;
}
