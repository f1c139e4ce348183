#include "master/recorder/recorder.h"

#include "master/children.h"
#include "master/host.h"
#include "master/recorder/keeper.h"
#include "master/store/recording.h"
#include "merge/contract/output_file.h"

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
        fatal(EXIT_SUPERDBI_FAILED, "cannot record into '%s': %s%s", folder.path, strerror(cause),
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
        fatal(EXIT_SUPERDBI_FAILED,
              "cannot record into '%s': it is not empty; remove it, or name another folder", path);
    require_folder(fchmod(folder.fd, S_IRWXU) == 0);
}

static int make_member(const char *name)
{
    int fd = openat(folder.fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    require_folder(fd >= 0);
    folder.is_unused = true;
    return fd;
}

static void note_failure(struct recorder *recorder, const char *cause)
{
    struct scheduler *s = recorder->scheduler;
    if (!recorder->has_failed && !s->abandoned)
        ledger_add_problem(s->ledger, "the recording stops after %" PRIu64 " slices: %s",
                           s->ledger->slices_merged, cause);
    recorder->has_failed = true;
}

/* Takes over `order`. `fds` has room for its file first. */
static void send_request(struct recorder *recorder, struct keeper_request request, json_t *order,
                         struct descriptors *fds)
{
    char *text = json_dumps(order, JSON_COMPACT);
    json_decref(order);
    fds->fds[KEEPER_FD_ORDER] = text != NULL ? channel_make_file(text, strlen(text)) : -ENOMEM;
    free(text);
    int err = MIN(fds->fds[KEEPER_FD_ORDER], 0);
    if (err == 0) {
        err = channel_send(recorder->socket, &request, sizeof request, fds->fds, fds->count);
        close(fds->fds[KEEPER_FD_ORDER]);
    }
    recorder->is_busy = true;
    if (err) /* and so a failure is read in the place of its answer */
        shutdown(recorder->socket, SHUT_RDWR);
}

static void send_records(struct recorder *recorder, enum keeper_task task, json_t *records)
{
    send_request(recorder, (struct keeper_request){.task = task},
                 json_pack("{so}", "records", records), &(struct descriptors){.count = 1});
}

bool recorder_on_input(struct recorder *recorder)
{
    struct scheduler *s = recorder->scheduler;
    struct keeper_reply reply;
    recorder->is_busy = false;
    bool lives =
        channel_receive(recorder->socket, &reply, sizeof reply, &(struct descriptors){0}) == 0;
    if (lives) {
        s->ledger->recording_bytes = reply.recording_bytes;
        s->pacing.storing_ns = (s->pacing.storing_ns + reply.storing_ns) / 2;
    }
    if (!lives || reply.failure[0] != '\0') {
        note_failure(recorder, lives ? reply.failure : "the process that writes it was killed");
        scheduler_abandon(s);
    }
    return lives;
}

static void add_process_if_changed(struct recorder *recorder, uint64_t number, json_t *records)
{
    json_t *record =
        execution_describe_process(number, ledger_process(recorder->scheduler->ledger, number));
    if (number == json_array_size(recorder->processes))
        json_array_append(recorder->processes, json_null());
    if (!json_equal(record, json_array_get(recorder->processes, number)))
        json_array_append(records, record);
    json_array_set_new(recorder->processes, number, record);
}

static json_t *list_records(struct recorder *recorder, const struct interval *interval)
{
    json_t *records = json_array();
    uint64_t process = interval->strand->process;
    for (uint64_t i = MIN(process, json_array_size(recorder->processes)); i <= process; i++)
        add_process_if_changed(recorder, i, records);
    struct stored_slice slice = {
        .process = process,
        .index = interval->index,
        .boundary = *ledger_slice(recorder->scheduler->ledger, interval->entry),
        .retained_bytes = interval->retained_bytes,
        .flows_on = interval->flows_on,
        .has_tally = interval->has_tally,
        .tally = interval->tally,
    };
    json_array_append_new(records, recording_describe_slice(&slice));
    return records;
}

/* The descriptors of those that the interval may see stay open for as long as it lasts. */
static json_t *list_files(const struct files *files)
{
    json_t *list = json_array();
    for (const struct mapped_file *file = files->table; file != NULL; file = file->hh.next) {
        if (file->fd >= 0)
            json_array_append_new(list, json_pack("[I I i]", (json_int_t)file->object,
                                                  (json_int_t)file->identity.inode, file->fd));
    }
    return list;
}

static struct kept_snapshot name_snapshot(const struct snapshot *snapshot, struct descriptors *fds)
{
    if (snapshot == NULL)
        return (struct kept_snapshot){0};
    fds->fds[fds->count++] = snapshot->tracee.memory_fd;
    return (struct kept_snapshot){snapshot->serial, snapshot->tracee.pid};
}

static json_t *list_holes(const struct snapshot *snapshot)
{
    json_t *list = json_array();
    for (size_t i = 0; snapshot != NULL && i < utarray_len(&snapshot->holes); i++) {
        const struct range *hole = _utarray_eltptr(&snapshot->holes, i);
        json_array_append_new(list,
                              json_pack("[I I]", (json_int_t)hole->start, (json_int_t)hole->end));
    }
    return list;
}

static void send_slice(struct recorder *recorder, struct interval *interval)
{
    enum reason reason = ledger_slice(recorder->scheduler->ledger, interval->entry)->reason;
    struct descriptors fds = {.count = KEEPER_FD_START};
    fds.fds[KEEPER_FD_JOURNAL] = journal_fd(&interval->journal);
    struct keeper_request request = {
        .task = KEEP_SLICE,
        .process = interval->strand->process,
        .journal_bytes = interval->journal.bytes,
        .is_forked_within = interval->is_forked_within,
        .is_last = reason == REASON_EXIT || reason == REASON_DEATH,
    };
    request.start = name_snapshot(interval->start, &fds);
    request.reference = name_snapshot(interval->reference, &fds);
    if (journal_flush(&interval->journal) != 0)
        request.journal_bytes = 0;
    send_request(recorder, request,
                 json_pack("{so so so so}", "records", list_records(recorder, interval), "files",
                           list_files(recorder->scheduler->files), "start_holes",
                           list_holes(interval->start), "reference_holes",
                           list_holes(interval->reference)),
                 &fds);
}

static bool take(struct outlet *outlet, struct interval *interval)
{
    struct recorder *recorder = (struct recorder *)outlet;
    struct slice_entry *entry = ledger_slice(recorder->scheduler->ledger, interval->entry);
    bool is_kept = entry->omission == OMITTED_NOT && !entry->lost;
    if (!is_kept && !interval->has_tally)
        return true;
    if (recorder->is_busy)
        return false;
    if (interval->is_handed_out) {
        entry->is_stored = is_kept;
        return true;
    }
    interval->is_handed_out = true;
    if (is_kept)
        send_slice(recorder, interval);
    else
        send_records(recorder, KEEP_RECORDS, list_records(recorder, interval));
    return false;
}

void recorder_start(struct recorder *recorder, struct scheduler *scheduler)
{
    const struct options *options = scheduler->options;
    make_folder(options->directory);
    atexit(remove_unused_folder);
    struct keeper_setup setup = {.id = (uint64_t)g_random_int() << 32 | g_random_int(),
                                 .size_limit =
                                     options->size_limit != 0 ? options->size_limit : UINT64_MAX};
    setup.index_fd = make_member(INDEX_NAME);
    setup.data_fd = make_member(DATA_NAME);
    int socket;
    pid_t pid = children_fork(ROLE_MERGE, &socket);
    if (pid == 0)
        keeper_serve(socket, &setup);
    close(setup.index_fd);
    close(setup.data_fd);
    *recorder = (struct recorder){.outlet = {.keeps_snapshots = true, .take = take},
                                  .scheduler = scheduler,
                                  .socket = socket,
                                  .id = setup.id,
                                  .processes = json_array()};
}

const char *recorder_begin(struct recorder *recorder, struct execution *execution)
{
    folder.is_unused = false;
    execution->id = recorder->id;
    send_records(recorder, KEEP_RECORDS, json_pack("[o]", execution_describe_start(execution)));
    return execution_name(execution);
}

void recorder_finish(struct recorder *recorder, int program_status)
{
    struct ledger *ledger = recorder->scheduler->ledger;
    if (recorder->is_busy)
        recorder_on_input(recorder);
    json_t *records = json_array();
    for (uint64_t i = 0; i < utarray_len(&ledger->processes); i++)
        add_process_if_changed(recorder, i, records);
    send_records(recorder, KEEP_RECORDS, records);
    recorder_on_input(recorder);
    send_records(recorder, KEEP_END,
                 json_pack("[o]", execution_describe_end(ledger, program_status)));
    recorder_on_input(recorder);
}
