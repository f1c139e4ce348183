#include "master/schedule/lanes/lanes.h"

#include "master/children.h"
#include "master/host.h"
#include "master/trace/affinity.h"
#include "master/trace/tripwire.h"

#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>
#include <utlist.h>

/* An abstract address leaves no file behind. The kernel picks a free one. */
static int listen_for_lanes(struct lanes *lanes)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    lanes->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (lanes->listener < 0 ||
        bind(lanes->listener, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
        getsockname(lanes->listener, (struct sockaddr *)&address, &size) != 0 ||
        listen(lanes->listener, SOMAXCONN) != 0)
        return -errno;
    memcpy(lanes->address, address.sun_path + 1, sizeof lanes->address - 1);
    return 0;
}

struct lane *lanes_add(struct lanes *lanes)
{
    struct lane *lane = allocate(sizeof *lane);
    *lane = (struct lane){.number = (int)lanes->count++, .socket = -1};
    DL_APPEND(lanes->list, lane);
    return lane;
}

struct lane *lanes_find_cold(struct lanes *lanes)
{
    struct lane *lane;
    DL_FOREACH (lanes->list, lane) {
        if (lane->state == LANE_COLD && !lane->is_for_trials)
            return lane;
    }
    return lanes->count < lanes->limit ? lanes_add(lanes) : NULL;
}

struct lane *lanes_for_trials(struct lanes *lanes)
{
    struct lane *lane;
    DL_SEARCH_SCALAR(lanes->list, lane, is_for_trials, true);
    if (lane == NULL) {
        lane = lanes_add(lanes);
        lane->is_for_trials = true;
        lanes->count--;
    }
    return lane;
}

int lanes_init(struct lanes *lanes, const struct options *options, int windows_fd, int output,
               int poller)
{
    *lanes = (struct lanes){
        .limit = 1,
        .poller = poller,
        .directory = open(".", O_PATH | O_CLOEXEC),
        .options = options,
        .windows_fd = windows_fd,
        .output = output,
        .lifelines = {.icd.sz = sizeof(int)},
    };
    if (lanes->directory < 0)
        lanes->directory = open("/", O_PATH | O_CLOEXEC);
    lanes_find_cold(lanes);
    return listen_for_lanes(lanes);
}

struct lane *lanes_find_process(const struct lanes *lanes, pid_t pid)
{
    struct lane *lane;
    DL_SEARCH_SCALAR(lanes->list, lane, pid, pid);
    return pid != 0 ? lane : NULL;
}

/* Anyone on the host can connect, but only a process that we started is listened to. */
struct lane *lanes_accept(struct lanes *lanes)
{
    int socket = accept4(lanes->listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0)
        return NULL;
    struct ucred peer = {0};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct lane *lane = lanes_find_process(lanes, peer.pid);
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = lane};
    if (lane == NULL || lane->socket >= 0 ||
        epoll_ctl(lanes->poller, EPOLL_CTL_ADD, socket, &interest) != 0) {
        close(socket);
        return NULL;
    }
    lane->socket = socket;
    return lane;
}

static void part_with_process(struct lanes *lanes, struct lane *lane)
{
    if (lane->socket >= 0) {
        epoll_ctl(lanes->poller, EPOLL_CTL_DEL, lane->socket, NULL);
        close(lane->socket);
    }
    lane->socket = -1;
    lane->pid = 0;
    lane->interval = NULL;
    lane->copy = NULL;
    lane->awaits_journal = false;
    lane->turn = TURN_NONE;
}

int lane_boot(struct lanes *lanes, struct lane *lane, pid_t program, pid_t parent)
{
    struct options options = *lanes->options;
    if (lane->is_for_trials)
        options_use_no_tool(&options);
    int output = options.tool_has_main ? dup(lanes->output) : -1; /* which is inherited */
    char *own[] = {host_library_path("superdbi-boot"), host_library_path("superdbi-lane"),
                   format_text("%s", lanes->address),  format_text("%d", lanes->windows_fd),
                   format_text("%d", output),          format_text("%d", program),
                   format_text("%d", parent),          NULL};
    char **argv = options_pass_on(&options, own);
    pid_t pid = children_spawn(ROLE_BOOT, argv, lanes->windows_fd);
    close(output);
    for (size_t i = 0; own[i] != NULL; i++)
        free(own[i]);
    free(argv);
    if (pid < 0)
        return pid;
    lane->pid = pid;
    lane->state = LANE_BOOTING;
    return 0;
}

int lane_copy(struct lane *from, struct lane *to)
{
    from->job = (struct job){.kind = JOB_COPY};
    int err = lane_hand_to_new_process(from);
    if (err == 0) {
        from->copy = to;
        to->state = LANE_BOOTING;
    }
    return err;
}

static void make_idle(struct lanes *lanes, struct lane *lane)
{
    children_signal(lane->pid, SIGKILL); /* it is ending anyway, and so can be waited for */
    part_with_process(lanes, lane);
    lane->state = LANE_IDLE;
}

int lane_take_back(struct lanes *lanes, struct lane *lane, const struct lane_message *message,
                   struct descriptors *received)
{
    make_idle(lanes, lane);
    descriptors_close(&lane->tool_fds);
    lane->tool_numbers = message->tool_descriptors;
    bool has_result = received->count > message->tool_descriptors.count;
    for (size_t i = has_result; i < received->count; i++)
        lane->tool_fds.fds[lane->tool_fds.count++] = received->fds[i];
    return has_result ? received->fds[0] : -1;
}

static void *keep_alive(int segment)
{
    void *attached = shmat(segment, NULL, SHM_RDONLY);
    return (intptr_t)attached != -1 ? attached : NULL;
}

int lane_finish_boot(struct lanes *lanes, struct lane *lane, const struct lane_message *message,
                     struct descriptors *received)
{
    struct lane *booted = lane->copy != NULL ? lane->copy : lane;
    booted->entry = message->entry;
    booted->segment = keep_alive(booted->entry.segment);
    bool is_alive = booted->segment != NULL;
    if (is_alive && booted == lane && lane->entry.shared_segment >= 0)
        is_alive = keep_alive(lane->entry.shared_segment) != NULL;
    int err = is_alive ? 0 : -errno;
    if (booted != lane)
        make_idle(lanes, lane);
    else if (message->has_children)
        utarray_push_back(&lanes->lifelines, &(int){fcntl(lane->socket, F_DUPFD_CLOEXEC, 0)});
    lane_take_back(lanes, booted, message, received);
    return err;
}

static void note_process(struct lane *lane, pid_t pid)
{
    lane->state = LANE_BUSY;
    lane->pid = pid;
    lane->start_ns = now_ns();
    affinity_set_free(pid);
}

int lane_hand_to(struct lane *lane, struct tracee *process)
{
    long attached = TRACEE_CALL(process, &(struct loan){0}, SYS_shmat,
                                (uint64_t)lane->entry.segment, LANE_START, SHM_EXEC);
    process->regs.rip = lane->entry.pc;
    process->regs.rsp = lane->entry.stack_pointer;
    process->regs.fs_base = lane->entry.fs_base;
    process->regs.orig_rax = UINT64_MAX;
    int err = attached < 0 ? (int)attached : tracee_store_registers(process);
    if (err) {
        children_signal(process->pid, SIGKILL);
        return err;
    }
    note_process(lane, process->pid);
    if (process->is_foreign)
        children_keep_traced(process->pid);
    tracee_resume(process, process->is_foreign ? PTRACE_CONT : PTRACE_DETACH, 0);
    return 0;
}

static _Noreturn void enter_lane(struct lane_entry entry)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setpgid(0, 0); /* see children.h */
    if (shmat(entry.segment, (void *)LANE_START, SHM_EXEC) != (void *)LANE_START)
        _exit(EXIT_FAILURE);
    closefrom(0);
    __asm__ volatile("syscall; mov %0, %%rsp; jmp *%1"
                     :
                     : "b"(entry.stack_pointer), "d"(entry.pc), "a"(SYS_arch_prctl),
                       "D"(ARCH_SET_FS), "S"(entry.fs_base)
                     : "memory");
    __builtin_unreachable();
}

int lane_hand_to_new_process(struct lane *lane)
{
    struct tripwire_copies copies = tripwire_expect_copies();
    pid_t pid = fork();
    if (pid == 0)
        enter_lane(lane->entry);
    int err = pid < 0 ? -errno : 0;
    tripwire_await_closing(copies);
    if (err)
        return err;
    children_add(pid, ROLE_SLICE);
    note_process(lane, pid);
    return 0;
}

/* If a message cannot be sent, the process is dead or must die; its end is seen either way. */
static void send_or_kill(const struct lane *lane, const void *message, size_t size, const int *fds,
                         size_t fd_count)
{
    if (channel_send(lane->socket, message, size, fds, fd_count) != 0)
        children_signal(lane->pid, SIGKILL);
}

void lane_send_job(const struct lanes *lanes, struct lane *lane, int journal_fd, int orders)
{
    struct descriptors sent = {.count = JOB_FD_COUNT};
    sent.fds[JOB_FD_DIRECTORY] = lanes->directory;
    sent.fds[JOB_FD_JOURNAL] = journal_fd >= 0 ? journal_fd : lanes->directory;
    sent.fds[JOB_FD_ORDERS] = orders >= 0 ? orders : lanes->directory;
    for (size_t i = 0; i < lane->tool_fds.count; i++)
        sent.fds[sent.count++] = lane->tool_fds.fds[i];
    lane->job.tool_descriptors = lane->tool_numbers;
    send_or_kill(lane, &lane->job, sizeof lane->job, sent.fds, sent.count);
}

void lane_answer(const struct lane *lane, const struct lane_answer *answer, int fd)
{
    static const struct lane_answer blank;
    send_or_kill(lane, answer != NULL ? answer : &blank, sizeof *answer, &fd, fd >= 0);
}

void lane_discard(struct lanes *lanes, struct lane *lane)
{
    children_signal(lane->pid, SIGKILL);
    part_with_process(lanes, lane);
    descriptors_close(&lane->tool_fds);
    if (lane->segment != NULL)
        shmdt(lane->segment);
    lane->segment = NULL;
    lane->owner = NULL;
    lane->promise.legacy = 0;
    lane->state = LANE_COLD;
}

void lanes_finish(struct lanes *lanes)
{
    for (struct lane *lane = lanes->list; lane != NULL; lane = lane->next)
        lane_discard(lanes, lane);
    const int *lifeline;
    ARRAY_FOREACH (lifeline, &lanes->lifelines)
        (void)!TEMP_FAILURE_RETRY(read(*lifeline, &(char){0}, 1));
}
