#include "slice/lane/link.h"

#include "merge/contract/channel.h"
#include "slice/source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define DELETED " (deleted)"

static struct sockaddr_un master_address = {.sun_family = AF_UNIX};
static socklen_t master_address_size;
static int master;
static const struct job *job_in_hand;
static struct interval_facts facts;

static void require(bool succeeded)
{
    if (!succeeded)
        _exit(EXIT_FAILURE);
}

/* The low numbers are the tool's. */
static int move_aside(int fd)
{
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, LANE_DESCRIPTOR_LIMIT);
    close(fd);
    return moved;
}

void link_set_address(const char *address)
{
    size_t length = strnlen(address, sizeof master_address.sun_path - 1);
    memcpy(master_address.sun_path + 1, address, length);
    master_address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

void link_connect(void)
{
    master = move_aside(socket(AF_UNIX, SOCK_SEQPACKET, 0));
    require(connect(master, (const struct sockaddr *)&master_address, master_address_size) == 0);
}

void link_lend_to_children(void)
{
    fcntl(master, F_SETFD, 0);
}

void link_receive_job(struct job *job, int fds[JOB_FD_COUNT])
{
    struct descriptors received;
    require(channel_receive(master, job, sizeof *job, &received) == 0);
    job_in_hand = job;
    facts = job->facts;
    require(received.count == JOB_FD_COUNT + job->tool_descriptors.count);
    for (size_t i = 0; i < received.count; i++)
        received.fds[i] = move_aside(received.fds[i]);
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
                     : "b"(then), "a"(SYS_sendmsg), "D"(master), "S"(&envelope.header),
                       "d"(MSG_NOSIGNAL)
                     : "memory");
    __builtin_unreachable();
}

void link_finish_boot(struct lane_entry entry, bool takes_turns)
{
    struct lane_message message = {.kind = LANE_BOOTED, .entry = entry, .takes_turns = takes_turns};
    message.has_children = waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
    send_last(&message, &(struct descriptors){0}, SYS_pause);
}

void link_finish_job(struct lane_message *message, int result_fd)
{
    struct descriptors sent = {0};
    if (result_fd >= 0)
        sent.fds[sent.count++] = move_aside(result_fd);
    message->kind = LANE_FINISHED;
    send_last(message, &sent, SYS_exit_group);
}

static int ask(enum lane_message_kind kind, uint64_t argument, struct lane_answer *answer)
{
    struct lane_message message = {.kind = kind, .argument = argument};
    struct descriptors received;
    require(channel_send(master, &message, sizeof message, NULL, 0) == 0);
    require(channel_receive(master, answer, sizeof *answer, &received) == 0);
    return received.count > 0 ? move_aside(received.fds[0]) : -1;
}

uint64_t source_wait_for_journal(uint64_t known_bytes)
{
    struct lane_answer answer;
    ask(LANE_NEEDS_JOURNAL, known_bytes, &answer);
    facts = answer.facts;
    return answer.journal_bytes;
}

struct interval_facts source_interval_facts(void)
{
    return facts;
}

int source_open_file(uint64_t object)
{
    return ask(LANE_NEEDS_FILE, object, &(struct lane_answer){0});
}

char *source_name_image(const struct region *region, bool *is_main)
{
    if (job_in_hand->is_stored) {
        struct lane_answer answer;
        ask(LANE_NEEDS_PATH, region->inode, &answer);
        *is_main = region->inode == job_in_hand->stored.executable_inode;
        return answer.path[0] != '\0' ? strdup(answer.path) : NULL;
    }
    char *path = address_space_find_path(0, region->range.start), own[PATH_MAX] = "";
    if (path == NULL)
        return NULL;
    /* The file may be deleted between the two looks at its name, so the second may be longer. */
    *is_main = readlink("/proc/self/exe", own, sizeof own - 1) > 0 &&
               strncmp(own, path, strlen(path)) == 0 &&
               (own[strlen(path)] == '\0' || strcmp(own + strlen(path), DELETED) == 0);
    size_t length = strlen(path), mark = strlen(DELETED);
    if (length > mark && strcmp(path + length - mark, DELETED) == 0)
        path[length - mark] = '\0';
    return path;
}

/* The file may have lost its name at any time, which the result must not depend on. */
int source_open_image(const char *path, uint64_t inode, bool is_main)
{
    if (job_in_hand->is_stored)
        return ask(LANE_NEEDS_INODE, inode, &(struct lane_answer){0});
    int fd = -1;
    if (job_in_hand->kind == JOB_SLICE)
        fd = is_main ? open("/proc/self/exe", O_RDONLY | O_CLOEXEC)
                     : ask(LANE_NEEDS_INODE, inode, &(struct lane_answer){0});
    return fd >= 0 ? fd : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

bool source_find_cpuid(uint64_t question, uint32_t words[4])
{
    struct lane_answer answer;
    ask(LANE_NEEDS_CPUID, question, &answer);
    memcpy(words, answer.cpuid, sizeof answer.cpuid);
    return answer.has_cpuid;
}

int source_open_reference(void)
{
    return ask(LANE_NEEDS_REFERENCE, 0, &(struct lane_answer){0});
}

void source_pass_on_streams(int spool_fd)
{
    struct lane_message message = {.kind = LANE_HAS_STREAMS};
    struct lane_answer answer;
    require(channel_send(master, &message, sizeof message, &spool_fd, 1) == 0);
    close(spool_fd);
    require(channel_receive(master, &answer, sizeof answer, &(struct descriptors){0}) == 0);
}

bool source_wait_for_turn(enum outcome outcome)
{
    struct lane_answer answer;
    ask(LANE_NEEDS_TURN, outcome, &answer);
    return answer.has_turn;
}

void source_pass_on_sum(struct region_sum sum)
{
    struct lane_message message = {.kind = LANE_HAS_SUM, .sum = sum};
    require(channel_send(master, &message, sizeof message, NULL, 0) == 0);
}

int source_open_calls(void)
{
    int fd = ask(LANE_NEEDS_CALLS, 0, &(struct lane_answer){0});
    require(fd >= 0);
    return fd;
}

void source_pass_on_calls(int log_fd)
{
    struct lane_message message = {.kind = LANE_HAS_CALLS};
    require(channel_send(master, &message, sizeof message, &log_fd, 1) == 0);
    close(log_fd);
}
