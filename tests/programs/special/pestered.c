/* Makes every kind of call that waits, while a child sends it signals without end.
 *
 * usage: pestered SIGNAL THREADS
 *
 * Natively a signal that is ignored never reaches the process: each transfer is whole, and each
 * timeout runs out. A second thread makes calls meanwhile, and so may take the signals. */
#include "../program.h"

#include <netinet/in.h>
#include <poll.h>
#include <pty.h>
#include <sys/epoll.h>
#include <sys/personality.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <time.h>

enum {
    SIZE = 300000,
    PIECE = SIZE / 4,
    TIMEOUT_MS = 50,
    PAUSE_US = 10000,
};

static uint8_t pattern[SIZE], received[SIZE];
static const struct timespec timeout = {0, TIMEOUT_MS * 1000000L};
static struct timespec start;
static int ends[2]; /* the program has the first, and its peer the second */

static void start_clock(void)
{
    clock_gettime(CLOCK_MONOTONIC, &start);
}

/* The kernel counts some timeouts in ticks, which may end them 10 ms early. */
static bool has_waited(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 >=
           TIMEOUT_MS - 11;
}

#define TIMES_OUT(call, error)                                                               \
    CHECK((start_clock(), errno = 0, call) == ((error) != 0 ? -1 : 0) && errno == (error) && \
          has_waited())

static void make_pipe(void)
{
    int made[2];
    CHECK(pipe(made) == 0);
    ends[0] = made[1];
    ends[1] = made[0];
}

static void set_option(int fd, int option, int value)
{
    CHECK(setsockopt(fd, SOL_SOCKET, option, &value, sizeof value) == 0);
}

static void set_timeout(int fd, int option)
{
    struct timeval length = {0, TIMEOUT_MS * 1000L};
    CHECK(setsockopt(fd, SOL_SOCKET, option, &length, sizeof length) == 0);
}

static void make_local_stream(void)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    set_option(ends[0], SO_SNDBUF, 32768);
}

static int listen_on(int domain, struct sockaddr_storage *address, socklen_t *size)
{
    int listener = socket(domain, SOCK_STREAM, 0);
    *address = (struct sockaddr_storage){.ss_family = (sa_family_t)domain};
    if (domain == AF_INET)
        ((struct sockaddr_in *)address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    set_option(listener, SO_RCVBUF, 65536);
    CHECK(bind(listener, (struct sockaddr *)address,
               domain == AF_INET ? sizeof(struct sockaddr_in) : sizeof(sa_family_t)) == 0);
    *size = sizeof *address;
    CHECK(listen(listener, 0) == 0 && getsockname(listener, (struct sockaddr *)address, size) == 0);
    return listener;
}

static void make_connection(void)
{
    struct sockaddr_storage address;
    socklen_t size;
    int listener = listen_on(AF_INET, &address, &size);
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    set_option(ends[0], SO_SNDBUF, 32768);
    CHECK(connect(ends[0], (struct sockaddr *)&address, size) == 0);
    CHECK((ends[1] = accept(listener, NULL, NULL)) >= 0 && close(listener) == 0);
}

static void set_terminal(cc_t least, cc_t tenths)
{
    struct termios modes;
    CHECK(tcgetattr(ends[0], &modes) == 0);
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = least;
    modes.c_cc[VTIME] = tenths;
    CHECK(tcsetattr(ends[0], TCSANOW, &modes) == 0);
}

static void make_terminal(void)
{
    CHECK(openpty(&ends[1], &ends[0], NULL, NULL, NULL) == 0);
    set_terminal(1, 0);
}

static void finish(pid_t peer)
{
    CHECK(peer == 0 || status_of(peer) == 0);
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
}

static void read_slowly(void)
{
    for (size_t done = 0, pauses = 0; done < SIZE;) {
        if (done >= pauses * SIZE / 2 && ++pauses)
            usleep(PAUSE_US);
        ssize_t length = read(ends[1], received + done, SIZE - done);
        CHECK(length > 0);
        done += (size_t)length;
    }
    CHECK(memcmp(received, pattern, SIZE) == 0);
}

static void write_slowly(void)
{
    for (size_t done = 0; done < SIZE; done += PIECE) {
        usleep(PAUSE_US / 2);
        CHECK(write(ends[1], pattern + done, PIECE) == PIECE);
    }
}

static void check_sending(void (*make)(void), bool is_socket)
{
    struct iovec parts[] = {
        {pattern, 7}, {NULL, 0}, {pattern + 7, PIECE}, {pattern + 7 + PIECE, SIZE - 7 - PIECE}};
    struct mmsghdr messages[] = {{.msg_hdr = {.msg_iov = parts, .msg_iovlen = 3}},
                                 {.msg_hdr = {.msg_iov = parts + 3, .msg_iovlen = 1}}};
    int file = make_file("pattern", 0), full[2];
    off_t offset = 0;
    CHECK(write(file, pattern, SIZE) == SIZE && pipe(full) == 0);
    for (int way = 0; way < (is_socket ? 7 : 2); way++) {
        make();
        pid_t peer = start_child(read_slowly);
        if (way == 0)
            CHECK(write(ends[0], pattern, SIZE) == SIZE);
        if (way == 1)
            CHECK(writev(ends[0], parts, 4) == SIZE);
        if (way == 2)
            CHECK(send(ends[0], pattern, SIZE, 0) == SIZE);
        if (way == 3)
            CHECK(sendmsg(ends[0], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 4}, 0) == SIZE);
        if (way == 4)
            CHECK(sendmmsg(ends[0], messages, 2, 0) == 2 && messages[0].msg_len == PIECE + 7 &&
                  messages[1].msg_len == SIZE - 7 - PIECE);
        if (way == 5)
            CHECK(sendfile(ends[0], file, &offset, SIZE + 1) == SIZE && offset == SIZE);
        if (way == 6)
            CHECK(fcntl(full[1], F_SETPIPE_SZ, SIZE) > 0 && write(full[1], pattern, SIZE) == SIZE &&
                  splice(full[0], NULL, ends[0], NULL, SIZE + 1, 0) == SIZE);
        finish(peer);
    }
    CHECK(close(file) == 0 && close(full[0]) == 0 && close(full[1]) == 0);
}

static void check_receiving(void (*make)(void))
{
    struct iovec parts[] = {{received, 9}, {received + 9, SIZE - 9}};
    for (int way = 0; way < 2; way++) {
        make();
        pid_t peer = start_child(write_slowly);
        memset(received, 0, SIZE);
        CHECK((way == 0 ? recv(ends[0], received, SIZE, MSG_WAITALL)
                        : recvmsg(ends[0], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2},
                                  MSG_WAITALL)) == SIZE);
        CHECK(memcmp(received, pattern, SIZE) == 0);
        finish(peer);
    }
}

static void write_three_pairs(void)
{
    for (int i = 0; i < 3; i++) {
        usleep(PAUSE_US);
        CHECK(write(ends[1], pattern + 2 * i, 2) == 2);
    }
}

static void check_small_pieces(void)
{
    make_terminal();
    set_terminal(5, 0);
    pid_t peer = start_child(write_three_pairs);
    CHECK(read(ends[0], received, 100) >= 5 && memcmp(received, pattern, 5) == 0);
    finish(peer);

    make_local_stream();
    set_option(ends[0], SO_RCVLOWAT, 5);
    peer = start_child(write_three_pairs);
    CHECK(read(ends[0], received, 100) == 6 && memcmp(received, pattern, 6) == 0);
    finish(peer);

    make_connection();
    peer = start_child(write_three_pairs);
    CHECK(recv(ends[0], received, 6, MSG_PEEK | MSG_WAITALL) == 6);
    finish(peer);

    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    peer = start_child(write_three_pairs);
    struct iovec part = {received, 100};
    struct mmsghdr message = {.msg_hdr = {.msg_iov = &part, .msg_iovlen = 1}};
    struct mmsghdr messages[] = {message, message, message};
    CHECK(recvmmsg(ends[0], messages, 3, 0, NULL) == 3 && messages[2].msg_len == 2);
    CHECK(recv(ends[0], received, 1, MSG_DONTWAIT) == -1 && errno == EAGAIN);
    finish(peer);
}

static void leave_soon(void)
{
    usleep(PAUSE_US * 3);
}

/* The transfer ends with the count so far, and the next call hears of the reset. */
static void check_peer_leaving(void (*make)(void), int error)
{
    make();
    pid_t peer = start_child(leave_soon);
    CHECK(write(ends[0], "", 1) == 1 && close(ends[1]) == 0);
    ssize_t length = write(ends[0], pattern, SIZE);
    CHECK(length < SIZE && status_of(peer) == 0);
    CHECK(length < 0 || (send(ends[0], "", 1, MSG_NOSIGNAL) == -1 && errno == error));
    CHECK(close(ends[0]) == 0);
}

static void check_generators(void)
{
    const ssize_t size = 4 << 20;
    char *memory = map((size_t)size, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
    int zero = open("/dev/zero", O_RDONLY), random = open("/dev/urandom", O_RDONLY);
    CHECK(getrandom(memory, (size_t)size, 0) == size && read(random, memory, (size_t)size) == size);
    CHECK(readv(zero, (struct iovec[]){{memory, 5}, {memory + 5, (size_t)size - 5}}, 2) == size);
    CHECK(memory[0] == 0 && memcmp(memory, memory + 1, (size_t)size - 1) == 0);
    CHECK(munmap(memory, (size_t)size) == 0);
}

static void check_timeouts_of_calls(int signal)
{
    struct epoll_event event;
    sigset_t none, awaited;
    sigemptyset(&none);
    awaited = none;
    sigaddset(&awaited, signal);
    int poller = epoll_create1(0);
    TIMES_OUT(epoll_wait(poller, &event, 1, TIMEOUT_MS), 0);
    TIMES_OUT(epoll_pwait(poller, &event, 1, TIMEOUT_MS, &none), 0);
    if (syscall(SYS_epoll_pwait2, poller, &event, 1, &(struct timespec){0}, NULL, 0) == 0)
        TIMES_OUT(syscall(SYS_epoll_pwait2, poller, &event, 1, &timeout, NULL, 0), 0);
    TIMES_OUT(sigtimedwait(&none, NULL, &timeout), EAGAIN);
    TIMES_OUT(sigtimedwait(&awaited, NULL, &timeout), EAGAIN);
    TIMES_OUT(ppoll(NULL, 0, &timeout, &none), 0);
    struct timespec length = timeout;
    TIMES_OUT(nanosleep(&length, &length), 0);
    CHECK(length.tv_nsec == timeout.tv_nsec);

    int set = semget(IPC_PRIVATE, 1, 0600);
    bool has_timed_out =
        semtimedop(set, &(struct sembuf){.sem_op = -1}, 1, &timeout) == -1 && errno == EAGAIN;
    CHECK(semctl(set, 0, IPC_RMID) == 0 && has_timed_out);
}

/* glibc's wrappers would pass a copy, to which the kernel can write the time left. */
static void check_timeouts_that_stay(const struct timespec *spec, const struct timeval *value)
{
    sigset_t none;
    sigemptyset(&none);
    make_local_stream();
    struct pollfd input = {ends[0], POLLIN, POLLIN};
    TIMES_OUT(syscall(SYS_ppoll, &input, 1, spec, &none, sizeof(uint64_t)), 0);
    CHECK(input.revents == 0);
    for (int way = 0; way < 2; way++) {
        fd_set set = {0};
        FD_SET(ends[0], &set);
        TIMES_OUT(way == 0 ? syscall(SYS_select, ends[0] + 1, &set, NULL, NULL, value)
                           : syscall(SYS_pselect6, ends[0] + 1, NULL, NULL, &set, spec, NULL),
                  0);
        CHECK(!FD_ISSET(ends[0], &set));
    }
    finish(0);
}

static void check_timeouts_of_selects(void)
{
    static const struct timeval value = {0, TIMEOUT_MS * 1000L};
    check_timeouts_that_stay(&timeout, &value);
    struct timespec own_spec = timeout;
    struct timeval own_value = value;
    int persona = personality(STICKY_TIMEOUTS); /* which a container may forbid */
    if (persona >= 0) {
        check_timeouts_that_stay(&own_spec, &own_value);
        personality((unsigned)persona);
    }
}

static void check_listing(void)
{
    char name[32];
    mkdir("listed", 0700);
    int folder = open("listed", O_RDONLY);
    close(openat(folder, "0", O_WRONLY | O_CREAT, 0600));
    for (int i = 1; i < 1000 && sprintf(name, "%d", i) > 0; i++)
        CHECK(linkat(folder, "0", folder, name, 0) == 0 || errno == EEXIST);
    const long size = 1002 * 24L; /* with the dots; such short names all take the same room */
    for (int round = 0; round < 100; round++)
        CHECK(lseek(folder, 0, SEEK_SET) == 0 &&
              syscall(round % 2 ? SYS_getdents64 : SYS_getdents, folder, received, SIZE) == size);
    CHECK(close(folder) == 0);
}

/* The last close waits until the peer has taken the data. */
static void check_lingering(bool by_dup)
{
    int closed[2];
    make_connection();
    CHECK(pipe(closed) == 0 && setsockopt(ends[0], SOL_SOCKET, SO_LINGER, &(struct linger){1, 60},
                                          sizeof(struct linger)) == 0);
    while (send(ends[0], pattern, SIZE, MSG_DONTWAIT) > 0 ||
           poll(&(struct pollfd){ends[0], POLLOUT, 0}, 1, TIMEOUT_MS) > 0)
        continue;
    start_clock();
    pid_t peer = fork();
    if (peer == 0) {
        CHECK(close(ends[0]) == 0 && write(closed[1], "", 1) == 1);
        usleep(2 * TIMEOUT_MS * 1000);
        while (read(ends[1], received, SIZE) > 0)
            continue;
        _exit(0);
    }
    CHECK(read(closed[0], received, 1) == 1);
    CHECK((by_dup ? dup2(closed[0], ends[0]) : close(ends[0])) >= 0 && has_waited());
    CHECK(status_of(peer) == 0);
}

static void check_timeouts_of_sockets(int domain)
{
    (domain == AF_INET ? make_connection : make_local_stream)();
    set_timeout(ends[0], SO_RCVTIMEO);
    set_timeout(ends[0], SO_SNDTIMEO);
    TIMES_OUT(read(ends[0], received, 1), EAGAIN);
    CHECK(write(ends[1], "ab", 2) == 2);
    start_clock();
    CHECK(recv(ends[0], received, 3, MSG_WAITALL) == 2 && has_waited());
    start_clock();
    CHECK(write(ends[0], pattern, SIZE) > 0 && has_waited());
    while (write(ends[0], pattern, SIZE) > 0)
        continue;
    CHECK(errno == EAGAIN);
    finish(0);

    struct sockaddr_storage address;
    socklen_t size;
    int listener = listen_on(domain, &address, &size);
    set_timeout(listener, SO_RCVTIMEO);
    TIMES_OUT(accept(listener, NULL, NULL), EAGAIN);
    int result; /* once the listener's queue is full */
    do {
        int client = socket(domain, SOCK_STREAM, 0);
        set_timeout(client, SO_SNDTIMEO);
        result = connect(client, (struct sockaddr *)&address, size);
    } while (result == 0);
    CHECK(errno == (domain == AF_INET ? EINPROGRESS : EAGAIN));
}

static void check_timeouts_of_terminals(void)
{
    make_terminal();
    set_terminal(0, 1);
    TIMES_OUT(read(ends[0], received, 1), 0);
    set_terminal(5, 1);
    CHECK(write(ends[1], "ab", 2) == 2);
    start_clock();
    CHECK(read(ends[0], received, 10) == 2 && has_waited());
    finish(0);
}

static void *make_calls(void *unused)
{
    while (usleep(200) == 0)
        getppid();
    CHECK(false);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    const int number = (int)strtol(argv[1], NULL, 10);
    if (number == SIGUSR1)
        signal(number, SIG_IGN);
    for (size_t i = 0; i < SIZE; i++)
        pattern[i] = (uint8_t)(i * 7 + i / 251);
    pid_t parent = getpid(), sender = fork();
    while (sender == 0 && usleep(1000) == 0 && getppid() == parent)
        kill(parent, number);
    if (sender == 0)
        return 0;
    if (strcmp(argv[2], "2") == 0)
        start_thread(make_calls, NULL);

    check_generators();
    check_sending(make_pipe, false);
    check_sending(make_terminal, false);
    check_sending(make_local_stream, true);
    check_sending(make_connection, true);
    check_receiving(make_local_stream);
    check_receiving(make_connection);
    check_small_pieces();
    check_peer_leaving(make_local_stream, EPIPE);
    check_peer_leaving(make_connection, ECONNRESET);
    check_timeouts_of_calls(number);
    check_timeouts_of_selects();
    check_listing();
    if (number != SIGCONT) { /* which wakes a traced thread even if it is blocked */
        check_lingering(false);
        check_lingering(true);
    }
    check_timeouts_of_sockets(AF_UNIX);
    check_timeouts_of_sockets(AF_INET);
    check_timeouts_of_terminals();
    CHECK(kill(sender, SIGKILL) == 0 && WIFSIGNALED(status_of(sender)));
    return 0;
}
