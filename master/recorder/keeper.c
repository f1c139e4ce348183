#include "master/recorder/keeper.h"

#include "master/host.h"
#include "master/recorder/capture.h"
#include "master/store/journal_walk.h"
#include "master/store/recording.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A process's latest snapshot, which is likely to start its next slice. */
struct latest {
    uint64_t serial;
    struct stored_memory memory;
    struct blob blob;
};

struct keeper {
    struct keeper_setup setup;
    struct vault vault;
    GHashTable *latest;                      /* by process */
    uint64_t index_bytes, data_bytes, chain; /* of what is whole */
    bool has_failed;
};

static void free_latest(void *latest)
{
    memory_free(&((struct latest *)latest)->memory);
    g_free(latest);
}

static bool store_snapshot(struct keeper *keeper, struct capture capture, uint64_t serial,
                           struct latest *latest, GError **error)
{
    struct stored_memory memory = memory_new();
    bool is_read = capture_snapshot(&keeper->vault, &capture, &memory, error);
    memory_free(&latest->memory);
    *latest = (struct latest){serial, memory, vault_put_memory(&keeper->vault, &memory)};
    return is_read;
}

/* Gives mapped files their numbers in the recording, and lists all that may have changed. */
static bool review_journal(struct vault *vault, struct journal_walk walk, GArray *changed,
                           GError **error)
{
    while (journal_walk_on(&walk)) {
        struct mapping_record record;
        if (walk.header.kind == RECORD_END)
            g_array_append_vals(
                changed, walk.body + sizeof(struct end_record),
                (unsigned)((walk.header.size - sizeof(struct end_record)) / sizeof(struct range)));
        if (!journal_walk_get_mapping(&walk, &record) || walk.header.kind == RECORD_PROTECT)
            continue;
        g_array_append_val(changed, record.range);
        g_array_append_val(changed, record.source);
        if (walk.header.kind != RECORD_MAP || record.object == 0)
            continue;
        if ((record.object = vault_put_object(vault, record.object)) == 0)
            return store_fail(error, "a file that the program has mapped cannot be read");
        memcpy(walk.body, &record, sizeof record);
    }
    return true;
}

static bool store_journal(struct vault *vault, int fd, uint64_t size, json_t *slice,
                          GArray *changed, GError **error)
{
    uint8_t *journal = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (journal == MAP_FAILED)
        return store_fail(error, "there is no memory for a journal");
    bool is_done = review_journal(vault, (struct journal_walk){.bytes = journal, .size = size},
                                  changed, error);
    put_blob(slice, "journal", vault_put_blob(vault, journal, size));
    munmap(journal, size);
    return is_done;
}

static bool store_slice(struct keeper *keeper, const struct keeper_request *request, const int *fds,
                        const json_t *order, json_t *slice, GError **error)
{
    void *key = (void *)(uintptr_t)request->process;
    if (!g_hash_table_contains(keeper->latest, key))
        g_hash_table_insert(keeper->latest, key, g_new0(struct latest, 1));
    struct latest *latest = g_hash_table_lookup(keeper->latest, key);
    struct capture capture = {.pid = request->start.pid,
                              .memory_fd = fds[KEEPER_FD_START],
                              .holes = json_object_get(order, "start_holes")};
    if (latest->serial != request->start.serial &&
        !store_snapshot(keeper, capture, request->start.serial, latest, error))
        return false;
    put_blob(slice, "start", latest->blob);
    g_autoptr(GArray) changed = g_array_new(FALSE, FALSE, sizeof(struct range));
    if (!store_journal(&keeper->vault, fds[KEEPER_FD_JOURNAL], request->journal_bytes, slice,
                       changed, error))
        return false;
    if (request->reference.serial != 0) {
        capture = (struct capture){request->reference.pid, fds[KEEPER_FD_REFERENCE],
                                   json_object_get(order, "reference_holes"),
                                   request->is_forked_within ? NULL : &latest->memory, changed};
        if (!store_snapshot(keeper, capture, request->reference.serial, latest, error))
            return false;
        put_blob(slice, "reference", latest->blob);
    }
    if (request->is_last || request->reference.serial == 0)
        g_hash_table_remove(keeper->latest, key);
    return true;
}

/* A line is written only after all that it names, so that the recording is sound at any moment. */
static int commit(struct keeper *keeper, json_t *records, uint64_t limit)
{
    struct frames *data = &keeper->vault.data;
    int err = frames_flush(data);
    if (err)
        return err;
    g_autoptr(GString) text = g_string_new("");
    if (keeper->index_bytes == 0)
        g_string_printf(text, INDEX_HEADING "%d\n", RECORDING_VERSION);
    uint64_t chain = keeper->chain;
    for (size_t i = 0; i < json_array_size(records); i++) {
        put_number(json_array_get(records, i), "data_bytes", data->size);
        g_autofree char *line = json_dumps(json_array_get(records, i), JSON_COMPACT);
        recording_append_line(text, line, strlen(line), &chain);
    }
    if (keeper->index_bytes + text->len + data->size > limit)
        return -EOVERFLOW;
    err = file_write_at(keeper->setup.index_fd, text->str, text->len, keeper->index_bytes);
    if (err)
        return err;
    keeper->index_bytes += text->len;
    keeper->data_bytes = data->size;
    keeper->chain = chain;
    return 0;
}

static void roll_back(struct keeper *keeper)
{
    struct frames *data = &keeper->vault.data;
    (void)!frames_flush(data);
    (void)!ftruncate(data->fd, (off_t)keeper->data_bytes);
    (void)!ftruncate(keeper->setup.index_fd, (off_t)keeper->index_bytes);
    data->size = keeper->data_bytes;
    data->error = 0;
    keeper->has_failed = true;
}

static bool carry_out(struct keeper *keeper, const struct keeper_request *request, const int *fds,
                      json_t *order, GError **error)
{
    struct vault *vault = &keeper->vault;
    json_t *records = json_object_get(order, "records");
    uint64_t limit =
        keeper->setup.size_limit - (request->task != KEEP_END ? END_RECORD_MAX_BYTES : 0);
    if (keeper->has_failed && (request->task != KEEP_END || keeper->index_bytes == 0))
        return store_fail(error, "it has failed before");
    vault->data.limit = limit - keeper->index_bytes;
    vault->offered = json_object_get(order, "files");
    json_array_clear(vault->new_files);
    if (request->task == KEEP_SLICE &&
        !store_slice(keeper, request, fds, order,
                     json_array_get(records, json_array_size(records) - 1), error))
        return false;
    json_array_extend(vault->new_files, records);
    int err = commit(keeper, vault->new_files, limit);
    if (err == -EOVERFLOW)
        return store_fail(error, "it has reached -maxsize");
    return err == 0 || store_fail(error, "it cannot be written: %s", strerror(-err));
}

void keeper_serve(int socket, const struct keeper_setup *setup)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "superdbi-keeper");
    descriptors_drop_inherited();
    struct keeper keeper = {.setup = *setup,
                            .latest = g_hash_table_new_full(NULL, NULL, NULL, free_latest)};
    vault_init(&keeper.vault, setup->data_fd, setup->id);
    struct keeper_request request;
    struct descriptors received;
    while (channel_receive(socket, &request, sizeof request, &received) == 0) {
        uint64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        g_autoptr(GError) error = NULL;
        json_t *order = json_loadfd(received.fds[KEEPER_FD_ORDER], 0, NULL);
        if (!carry_out(&keeper, &request, received.fds, order, &error))
            roll_back(&keeper);
        json_decref(order);
        descriptors_close(&received);
        struct keeper_reply reply = {keeper.index_bytes + keeper.data_bytes,
                                     clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns, ""};
        g_strlcpy(reply.failure, error != NULL ? error->message : "", sizeof reply.failure);
        if (channel_send(socket, &reply, sizeof reply, NULL, 0) != 0)
            break;
    }
    _exit(EXIT_SUCCESS);
}
