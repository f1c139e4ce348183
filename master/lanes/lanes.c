/* The conversation with a lane's process, from its connection to its end. */
#include "master/lanes/lanes.h"

#include "master/os/children.h"
#include "master/os/host.h"
#include "tools/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/shm.h>
#include <sys/un.h>
#include <unistd.h>
#include <utlist.h>

struct slice_inputs slice_inputs_copy(const struct slice_inputs *inputs)
{
    return (struct slice_inputs){snapshot_hold(inputs->start),
                                 inputs->reference != NULL ? snapshot_hold(inputs->reference)
                                                           : NULL,
                                 fcntl(inputs->journal, F_DUPFD_CLOEXEC, 0), inputs->journal_bytes};
}

void slice_inputs_release(struct slice_inputs *inputs)
{
    if (inputs->start == NULL)
        return;
    snapshot_release(inputs->start);
    snapshot_release(inputs->reference);
    close(inputs->journal);
    *inputs = (struct slice_inputs){0};
}

/* If a message cannot be sent, the process is dead or must die; its end is seen either way. */
static void send_or_kill(const struct lane *lane, const void *message, size_t size, const int *fds,
                         size_t fd_count)
{
    if (channel_send(lane->socket, message, size, fds, fd_count) != 0)
        children_signal(lane->pid, SIGKILL);
}

/* The directory fills the places of the descriptors that the job lacks. */
static void send_job(struct lane *lane)
{
    int directory = lane->pool->directory;
    struct descriptors sent = {.count = JOB_FD_COUNT};
    sent.fds[JOB_FD_DIRECTORY] = directory;
    sent.fds[JOB_FD_JOURNAL] = lane->inputs != NULL ? lane->inputs->journal : directory;
    sent.fds[JOB_FD_ORDERS] = lane->orders >= 0 ? lane->orders : directory;
    for (size_t i = 0; i < lane->tool_fds.count; i++)
        sent.fds[sent.count++] = lane->tool_fds.fds[i];
    send_or_kill(lane, &lane->job, sizeof lane->job, sent.fds, sent.count);
    close_if_open(&lane->orders);
}

void lane_answer(const struct lane *lane, const struct lane_answer *answer, int fd)
{
    static const struct lane_answer blank;
    send_or_kill(lane, answer != NULL ? answer : &blank, sizeof *answer, &fd, fd >= 0);
}

/* Answers a question about the program's files, its cpuid or its reference. Returns false for any
 * other message. */
static bool answer_question(const struct lane *lane, const struct lane_message *message)
{
    const struct lanes *lanes = lane->pool;
    const struct mapped_file *file = NULL;
    struct lane_answer answer = {0};
    struct cpuid_answer found = {0};
    int fd = -1, opened = -1;
    switch (message->kind) {
    case LANE_NEEDS_FILE:
    case LANE_NEEDS_INODE:
        file = (message->kind == LANE_NEEDS_FILE ? files_find_object : files_find_inode)(
            lanes->files, message->argument);
        fd = file != NULL ? file->fd : -1;
        break;
    case LANE_NEEDS_PATH:
        file = files_find_inode(lanes->files, message->argument);
        g_strlcpy(answer.path, file != NULL ? file->stored_path : "", sizeof answer.path);
        break;
    case LANE_NEEDS_CPUID:
        answer.has_cpuid = processor_answer(lanes->recorded, (uint32_t)message->argument,
                                            (uint32_t)(message->argument >> 32), &found);
        memcpy(answer.cpuid, (uint32_t[]){found.eax, found.ebx, found.ecx, found.edx},
               sizeof answer.cpuid);
        break;
    case LANE_NEEDS_REFERENCE:
        if (lane->inputs != NULL && lane->inputs->reference != NULL)
            fd = opened = tracee_open_memory_anew(&lane->inputs->reference->tracee);
        break;
    default:
        return false;
    }
    lane_answer(lane, &answer, fd);
    close_if_open(&opened);
    return true;
}

/* Even a process that is ending anyway is killed, so that children_await_dying waits for it. */
static void end_process(struct lane *lane)
{
    children_signal(lane->pid, SIGKILL);
    if (lane->socket >= 0)
        event_loop_forget(lane->pool->loop, lane->socket);
    close_if_open(&lane->socket);
    close_if_open(&lane->orders);
    lane->pid = 0;
    lane->inputs = NULL;
    lane->clone = NULL;
    lane->state = LANE_IDLE;
}

void lane_discard(struct lane *lane)
{
    end_process(lane);
    descriptors_close(&lane->tool_fds);
    if (lane->segment != NULL)
        shmdt(lane->segment);
    lane->segment = NULL;
    close_if_open(&lane->file);
    lane->state = LANE_COLD;
}

static void lose(struct lane *lane, const char *cause)
{
    LOG(LOG_LANES, "process %d is lost: %s", lane->pid, cause);
    lane_discard(lane);
    lane->client->on_lost(lane, cause);
}

/* Keeps the tool's descriptors for the next job. Returns any that came before them, or -1. */
static int take_back(struct lane *lane, const struct lane_message *message,
                     const struct descriptors *received)
{
    end_process(lane);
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

static void on_booted(struct lane *lane, const struct lane_message *message,
                      const struct descriptors *received)
{
    struct lane *booted = lane->clone != NULL ? lane->clone : lane;
    booted->entry = message->entry;
    const bool is_file = booted->entry.segment < 0;
    booted->segment = is_file ? NULL : keep_alive(booted->entry.segment);
    bool is_alive = is_file || booted->segment != NULL;
    if (is_alive && booted == lane && lane->entry.shared_segment >= 0)
        is_alive = keep_alive(lane->entry.shared_segment) != NULL;
    if (booted != lane)
        end_process(lane);
    else if (message->has_children)
        g_array_append_val(lane->pool->lifelines, (int){fcntl(lane->socket, F_DUPFD_CLOEXEC, 0)});
    booted->file = take_back(booted, message, received);
    if (is_alive)
        lane->client->on_message(lane, message, -1);
    else
        lose(booted, "its segment cannot be attached");
}

static void on_finished(struct lane *lane, const struct lane_message *message,
                        struct descriptors *received)
{
    LOG(LOG_LANES, "process %d has finished with outcome %d %s", lane->pid, message->outcome,
        message->explanation);
    int result_fd = -1;
    if (message->outcome >= OUTCOME_CRASHED || lane->state == LANE_BOOTING) {
        descriptors_close(received);
        lane_discard(lane);
    } else {
        result_fd = take_back(lane, message, received);
    }
    lane->client->on_message(lane, message, result_fd);
}

static void on_input(struct watcher *watcher)
{
    struct lane *lane = CONTAINER_OF(watcher, struct lane, watcher);
    struct lane_message message;
    struct descriptors received;
    if (channel_receive(lane->socket, &message, sizeof message, &received) != 0)
        lose(lane, "its process was killed, or the tool ended it");
    else if (message.kind == LANE_BOOTED)
        on_booted(lane, &message, &received);
    else if (message.kind == LANE_FINISHED)
        on_finished(lane, &message, &received);
    else if (message.kind == LANE_HAS_LOG_LINE)
        LOG(message.argument % LOG_SUBSYSTEM_COUNT, "process %d: %s", lane->pid,
            message.explanation);
    else if (!answer_question(lane, &message))
        lane->client->on_message(lane, &message, received.count > 0 ? received.fds[0] : -1);
}

static struct lane *find_unconnected(const struct lanes *lanes, pid_t pid)
{
    struct lane *lane;
    LL_SEARCH_SCALAR(lanes->list, lane, pid, pid);
    return pid != 0 && lane != NULL && lane->socket < 0 ? lane : NULL;
}

/* Anyone on the host can connect, but only a process that we started is listened to. */
static void on_connection(struct watcher *watcher)
{
    struct lanes *lanes = CONTAINER_OF(watcher, struct lanes, watcher);
    for (int socket; (socket = accept4(lanes->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        struct lane *lane = find_unconnected(lanes, channel_peer(socket));
        if (lane == NULL || event_loop_watch(lanes->loop, socket, &lane->watcher) != 0) {
            close(socket);
            return;
        }
        lane->socket = socket;
        if (lane->state == LANE_BUSY)
            send_job(lane);
    }
}

/* Once a process has connected, its socket tells of its end, after all that it has said. */
void lanes_on_exit(struct lanes *lanes, pid_t pid)
{
    if (find_unconnected(lanes, pid) != NULL) /* it may not have been accepted yet */
        on_connection(&lanes->watcher);
    struct lane *lane = find_unconnected(lanes, pid);
    if (lane != NULL)
        lose(lane, "its process was killed, or could not reach superdbi");
}

void lanes_add(struct lanes *lanes, struct lane *lane, const struct lane_client *client,
               bool has_tool)
{
    *lane = (struct lane){
        lanes, client, has_tool, .file = -1, .socket = -1, .watcher = {on_input}, .orders = -1};
    LL_PREPEND(lanes->list, lane);
}

int lanes_open(struct lanes *lanes)
{
    lanes->lifelines = g_array_new(FALSE, FALSE, sizeof(int));
    lanes->watcher.on_input = on_connection;
    lanes->directory = open(".", O_PATH | O_CLOEXEC);
    if (lanes->directory < 0)
        lanes->directory = open("/", O_PATH | O_CLOEXEC);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    lanes->listener = channel_listen();
    if (lanes->listener < 0)
        return lanes->listener;
    getsockname(lanes->listener, (struct sockaddr *)&address, &size);
    memcpy(lanes->address, address.sun_path + 1, sizeof lanes->address - 1);
    return event_loop_watch(lanes->loop, lanes->listener, &lanes->watcher);
}

void lanes_close(struct lanes *lanes)
{
    for (struct lane *lane = lanes->list; lane != NULL; lane = lane->next)
        lane_discard(lane);
    GARRAY_FOREACH (const int, lifeline, lanes->lifelines)
        (void)!TEMP_FAILURE_RETRY(read(*lifeline, &(char){0}, 1));
}
