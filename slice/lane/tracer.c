/* The connection to the tracer, and the tool's descriptors, which travel over it. */
#include "slice/lane/lane.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static struct sockaddr_un tracer_address = {.sun_family = AF_UNIX};
static socklen_t tracer_address_size;
static int tracer;

static void require(bool succeeded)
{
    if (!succeeded)
        _exit(EXIT_FAILURE);
}

int tracer_move_aside(int fd)
{
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, LANE_DESCRIPTOR_LIMIT);
    close(fd);
    return moved;
}

void tracer_set_address(const char *address)
{
    size_t length = strnlen(address, sizeof tracer_address.sun_path - 1);
    memcpy(tracer_address.sun_path + 1, address, length);
    tracer_address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

void tracer_connect(void)
{
    tracer = tracer_move_aside(socket(AF_UNIX, SOCK_SEQPACKET, 0));
    require(connect(tracer, (const struct sockaddr *)&tracer_address, tracer_address_size) == 0);
}

void tracer_lend_to_children(void)
{
    fcntl(tracer, F_SETFD, 0);
}

void tracer_receive_job(struct job *job, int fds[JOB_FD_COUNT])
{
    struct descriptors received;
    require(channel_receive(tracer, job, sizeof *job, &received) == 0);
    require(received.count == JOB_FD_COUNT + job->tool_descriptors.count);
    for (size_t i = 0; i < received.count; i++)
        received.fds[i] = tracer_move_aside(received.fds[i]);
    for (size_t i = 0; i < job->tool_descriptors.count; i++) {
        require(dup2(received.fds[JOB_FD_COUNT + i], job->tool_descriptors.numbers[i]) >= 0);
        close(received.fds[JOB_FD_COUNT + i]);
    }
    /* The tool's relative paths must not follow the program's directory. If the user may not
     * enter this one, they lead nowhere in any case. */
    (void)!fchdir(received.fds[JOB_FD_DIRECTORY]);
    close(received.fds[JOB_FD_DIRECTORY]);
    memcpy(fds, received.fds, JOB_FD_COUNT * sizeof *fds);
}

static void add_tool_descriptors(struct descriptor_numbers *numbers, struct descriptors *sent)
{
    struct pollfd probes[LANE_DESCRIPTOR_LIMIT];
    for (int fd = 0; fd < LANE_DESCRIPTOR_LIMIT; fd++)
        probes[fd] = (struct pollfd){.fd = fd};
    require(TEMP_FAILURE_RETRY(poll(probes, LANE_DESCRIPTOR_LIMIT, 0)) >= 0);
    for (int fd = 0; fd < LANE_DESCRIPTOR_LIMIT; fd++) {
        if (!(probes[fd].revents & POLLNVAL)) {
            numbers->numbers[numbers->count++] = (uint8_t)fd;
            sent->fds[sent->count++] = fd;
        }
    }
}

/* Once the message is out, another process may be running on this very stack. So the system call
 * `then` follows at once, and must not return. */
static _Noreturn void send_last(struct lane_message *message, struct descriptors *sent, long then)
{
    add_tool_descriptors(&message->tool_descriptors, sent);
    struct envelope envelope;
    channel_wrap(&envelope, message, sizeof *message, sent->fds, sent->count);
    __asm__ volatile("syscall; 1: mov %0, %%rax; xor %%edi, %%edi; syscall; jmp 1b"
                     :
                     : "b"(then), "a"(SYS_sendmsg), "D"(tracer), "S"(&envelope.header),
                       "d"(MSG_NOSIGNAL)
                     : "memory");
    __builtin_unreachable();
}

void tracer_finish_boot(struct lane_entry entry, int file, bool commits_in_lane)
{
    struct lane_message message = {
        .kind = LANE_BOOTED, .entry = entry, .commits_in_lane = commits_in_lane};
    message.has_children = waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
    send_last(&message, &(struct descriptors){file >= 0, {file}}, SYS_pause);
}

void tracer_finish_job(struct lane_message *message, int result_fd)
{
    struct descriptors sent = {0};
    if (result_fd >= 0)
        sent.fds[sent.count++] = tracer_move_aside(result_fd);
    message->kind = LANE_FINISHED;
    send_last(message, &sent, SYS_exit_group);
}

void tracer_tell(const struct lane_message *message, int fd)
{
    require(channel_send(tracer, message, sizeof *message, &fd, fd >= 0) == 0);
    if (fd >= 0)
        close(fd);
}

int tracer_await_answer(struct lane_answer *answer)
{
    struct descriptors received;
    require(channel_receive(tracer, answer, sizeof *answer, &received) == 0);
    return received.count > 0 ? tracer_move_aside(received.fds[0]) : -1;
}

int tracer_ask(enum lane_message_kind kind, uint64_t argument, struct lane_answer *answer)
{
    tracer_tell(&(struct lane_message){.kind = kind, .argument = argument}, -1);
    return tracer_await_answer(answer);
}
