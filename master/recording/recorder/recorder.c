#include "master/recording/recorder/recorder.h"

#include "master/os/children.h"
#include "master/os/host.h"
#include "master/recording/recorder/recording_writer.h"
#include "master/recording/store/recording.h"
#include "tools/base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    const char *path;
    int fd;
    bool is_new, is_unused;
} folder;

static void remove_unused_folder(void)
{
    if (!folder.is_unused)
        return;
    unlinkat(folder.fd, INDEX_NAME, 0);
    unlinkat(folder.fd, DATA_NAME, 0);
    if (folder.is_new)
        rmdir(folder.path);
}

static void require_folder(bool succeeded)
{
    int cause = errno;
    if (!succeeded)
        FATAL("cannot record into '%s': %s%s", folder.path, strerror(cause),
              output_file_remedy(folder.path, cause, true));
}

/* A recording holds the program's memory, and so is for its owner alone. */
static void make_folder(const char *path)
{
    folder.path = path;
    folder.is_new = mkdir(path, S_IRWXU) == 0;
    require_folder(folder.is_new || errno == EEXIST);
    require_folder((folder.fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0);
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    if (listing != NULL && g_dir_read_name(listing) != NULL)
        FATAL("cannot record into '%s': it is not empty; remove it, or name another folder", path);
    require_folder(fchmod(folder.fd, S_IRWXU) == 0);
}

static int make_member(const char *name)
{
    int fd = openat(folder.fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    require_folder(fd >= 0);
    folder.is_unused = true;
    return fd;
}

/* Takes over `order`. `fds` has room for its file first. */
static void send_request(struct recorder *recorder, struct writer_request request, json_t *order,
                         struct descriptors *fds)
{
    fds->fds[WRITER_FD_ORDER] = make_json_file(order);
    json_decref(order);
    int err = MIN(fds->fds[WRITER_FD_ORDER], 0);
    if (err == 0) {
        err = channel_send(recorder->socket, &request, sizeof request, fds->fds, fds->count);
        close(fds->fds[WRITER_FD_ORDER]);
    }
    recorder->is_busy = true;
    if (err) /* so that the wait for an answer ends in a failure */
        shutdown(recorder->socket, SHUT_RDWR);
}

static void send_records(struct recorder *recorder, enum writer_task task, json_t *records)
{
    send_request(recorder, (struct writer_request){.task = task},
                 json_pack("{so}", "records", records), &(struct descriptors){.count = 1});
}

static void receive_reply(struct recorder *recorder)
{
    struct pipeline *p = recorder->pipeline;
    struct writer_reply reply;
    recorder->is_busy = false;
    bool lives =
        channel_receive(recorder->socket, &reply, sizeof reply, &(struct descriptors){0}) == 0;
    if (lives) {
        recorder->stats->recording_bytes = reply.recording_bytes;
        recorder->storing_ns = (recorder->storing_ns + reply.storing_ns) / 2;
    } else {
        event_loop_forget(&p->loop, recorder->socket);
    }
    if (p->scheduler.is_abandoned || (lives && reply.failure[0] == '\0'))
        return;
    stats_add_problem(recorder->stats, "the recording stops after %" PRIu64 " slices: %s",
                      recorder->stats->slices_merged,
                      lives ? reply.failure : "the process that writes it was killed");
    pipeline_abandon(p, NULL);
}

static void add_process_if_changed(struct recorder *recorder, uint64_t number, json_t *records)
{
    json_t *record = execution_describe_process(number, stats_process(recorder->stats, number));
    if (number == json_array_size(recorder->processes))
        json_array_append(recorder->processes, json_null());
    if (!json_equal(record, json_array_get(recorder->processes, number)))
        json_array_append(records, record);
    json_array_set_new(recorder->processes, number, record);
}

static json_t *list_records(struct recorder *recorder, const struct interval *interval)
{
    json_t *records = json_array();
    uint64_t process = interval->timeline->process;
    for (uint64_t i = MIN(process, json_array_size(recorder->processes)); i <= process; i++)
        add_process_if_changed(recorder, i, records);
    struct stored_slice slice = {
        .process = process,
        .index = interval->index,
        .boundary = *stats_slice(recorder->stats, interval->entry),
        .retained_bytes = interval->data->retained_bytes,
        .flows_on = interval->end.flows_on,
        .has_tally = interval->is_counted,
        .tally = interval->tally,
    };
    json_array_append_new(records, recording_describe_slice(&slice));
    return records;
}

/* The mapped files. Those that an interval may see stay open for as long as it lasts. */
static json_t *list_files(const struct files *files)
{
    json_t *list = json_array();
    for (const struct mapped_file *file = files->list; file != NULL; file = file->next) {
        if (file->fd >= 0)
            json_array_append_new(list, json_pack("[I I i]", (json_int_t)file->object,
                                                  (json_int_t)file->identity.inode, file->fd));
    }
    return list;
}

static struct snapshot_id name_snapshot(const struct snapshot *snapshot, struct descriptors *fds)
{
    if (snapshot == NULL)
        return (struct snapshot_id){0};
    fds->fds[fds->count++] = tracee_open_memory_anew(&snapshot->tracee);
    return (struct snapshot_id){snapshot->serial, snapshot->tracee.pid};
}

static json_t *list_holes(const struct snapshot *snapshot)
{
    json_t *list = json_array();
    for (size_t i = 0; snapshot != NULL && i < snapshot->holes.count; i++) {
        const struct range *hole = &snapshot->holes.items[i];
        json_array_append_new(list,
                              json_pack("[I I]", (json_int_t)hole->start, (json_int_t)hole->end));
    }
    return list;
}

static void note_quirks(struct recorder *recorder, const struct snapshot *snapshot)
{
    struct state_record state;
    if (recorder->pipeline->scheduler.options->cpu_level != 0 && snapshot != NULL &&
        tracee_capture(&snapshot->tracee, &state) == 0)
        recorder->stats->quirks |= quirks_of_vectors(&state.vectors);
}

static void send_slice(struct recorder *recorder, const struct interval *interval)
{
    struct interval_data *data = interval->data;
    enum reason reason = interval->end.reason;
    struct descriptors fds = {.count = WRITER_FD_START};
    const int err = journal_flush(&data->journal);
    fds.fds[WRITER_FD_JOURNAL] = journal_fd(&data->journal);
    struct writer_request request = {
        .task = WRITE_SLICE,
        .process = interval->timeline->process,
        .journal_bytes = err == 0 ? data->journal.bytes : 0,
        .is_forked_within = data->is_forked_within,
        .is_last = reason == REASON_EXIT || reason == REASON_DEATH,
    };
    request.start = name_snapshot(data->inputs.start, &fds);
    request.reference = name_snapshot(data->inputs.reference, &fds);
    note_quirks(recorder, data->inputs.reference);
    send_request(recorder, request,
                 json_pack("{so so so so}", "records", list_records(recorder, interval), "files",
                           list_files(recorder->pipeline->lanes.files), "start_holes",
                           list_holes(data->inputs.start), "reference_holes",
                           list_holes(data->inputs.reference)),
                 &fds);
    for (size_t i = WRITER_FD_START; i < fds.count; i++)
        close_if_open(&fds.fds[i]);
}

/* Sends the interval in hand once the writer is free, and lets it go once the writer has answered.
 */
static void store(struct recorder *recorder)
{
    const struct interval *interval = recorder->interval;
    if (interval == NULL || recorder->is_busy || recorder->pipeline->scheduler.is_abandoned)
        return;
    struct slice_entry *entry = stats_slice(recorder->stats, interval->entry);
    bool is_kept = entry->omission == OMITTED_NOT && !entry->lost;
    if (recorder->is_sent || !(is_kept || interval->is_counted)) {
        entry->is_stored = is_kept;
        recorder->interval = NULL;
        pipeline_post(recorder->pipeline,
                      (struct event){ON_TAKEN, .process = interval->timeline->process,
                                     .count = interval->index + 1,
                                     .storing_ns = recorder->storing_ns});
        return;
    }
    recorder->is_sent = true;
    if (is_kept)
        send_slice(recorder, interval);
    else
        send_records(recorder, WRITE_RECORDS, list_records(recorder, interval));
}

static void take(struct interval_sink *sink, const struct interval *interval)
{
    struct recorder *recorder = CONTAINER_OF(sink, struct recorder, sink);
    recorder->interval = interval;
    recorder->is_sent = false;
    store(recorder);
}

static void on_input(struct watcher *watcher)
{
    struct recorder *recorder = CONTAINER_OF(watcher, struct recorder, watcher);
    receive_reply(recorder);
    store(recorder);
}

void recorder_start(struct recorder *recorder, struct pipeline *pipeline)
{
    const struct options *options = pipeline->scheduler.options;
    make_folder(options->directory);
    atexit(remove_unused_folder);
    struct writer_setup setup = {.id = (uint64_t)g_random_int() << 32 | g_random_int(),
                                 .size_limit =
                                     options->size_limit != 0 ? options->size_limit : UINT64_MAX};
    setup.index_fd = make_member(INDEX_NAME);
    setup.data_fd = make_member(DATA_NAME);
    int socket;
    pid_t pid = children_fork(ROLE_MERGE, &socket);
    if (pid == 0)
        recording_writer_serve(socket, &setup);
    close(setup.index_fd);
    close(setup.data_fd);
    *recorder = (struct recorder){.sink = {{.in_order = true, .snapshots = true}, take},
                                  .watcher = {on_input},
                                  .pipeline = pipeline,
                                  .stats = pipeline->scheduler.stats,
                                  .socket = socket,
                                  .id = setup.id,
                                  .processes = json_array()};
    fatal_if(event_loop_watch(&pipeline->loop, socket, &recorder->watcher), "wait for events");
}

const char *recorder_begin(struct recorder *recorder, struct execution *execution)
{
    folder.is_unused = false;
    execution->id = recorder->id;
    send_records(recorder, WRITE_RECORDS, json_pack("[o]", execution_describe_start(execution)));
    return execution_name(execution);
}

void recorder_finish(struct recorder *recorder, int program_status)
{
    struct run_stats *stats = recorder->stats;
    if (recorder->is_busy)
        receive_reply(recorder);
    json_t *records = json_array();
    for (uint64_t i = 0; i < stats->processes->len; i++)
        add_process_if_changed(recorder, i, records);
    send_records(recorder, WRITE_RECORDS, records);
    receive_reply(recorder);
    send_records(recorder, WRITE_END,
                 json_pack("[o]", execution_describe_end(stats, program_status)));
    receive_reply(recorder);
}
