#include "master/recording/replay/feeder.h"

#include "master/os/host.h"
#include "master/os/progress_line.h"
#include "master/recording/store/journal_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

struct child_origin {
    struct origin origin;
    uint64_t process;
};

/* A slice's journal, checked, and with its registers as this processor keeps them. */
struct loaded_journal {
    int fd;
    uint8_t *bytes;
    uint64_t size;
    uint64_t end_offset;
};

static void require_sound(const struct feeder *feeder, bool is_sound, GError **error)
{
    if (is_sound)
        return;
    progress_line_clear();
    FATAL("cannot replay '%s' from slice %u: its '" DATA_NAME "' is damaged, or unusable here: %s",
          feeder->pipeline->scheduler.options->directory,
          feeder->pipeline->scheduler.stats->slices->len, (*error)->message);
}

static void serve(struct feeder *feeder, bool may_wait)
{
    struct pipeline *p = feeder->pipeline;
    pipeline_serve(p, may_wait);
    pipeline_dispatch(p);
    struct timeline *timeline, *following;
    DL_FOREACH_SAFE (p->scheduler.timelines, timeline, following) {
        if (timeline->has_ended && scheduler_is_done_with(&p->scheduler, timeline))
            source_forget_process(p, timeline);
    }
}

static void serve_briefly(void *feeder)
{
    serve(feeder, false);
}

/* Makes a live snapshot of a stored one. The caller releases it. */
static struct snapshot *restore(struct feeder *feeder, struct blob memory)
{
    if (feeder->latest != NULL && feeder->latest_offset == memory.offset)
        return snapshot_hold(feeder->latest);
    snapshot_release(feeder->latest);
    GError *error = NULL;
    require_sound(feeder, restore_process_load(&feeder->restorer, memory, &error), &error);
    int err;
    for (uint64_t since_ns = now_ns();
         ((err = restore_process_snapshot(&feeder->restorer, &feeder->latest)) == -EAGAIN ||
          err == -ENOMEM) &&
         now_ns() - since_ns < FORK_PATIENCE_NS;) {
        feeder->pipeline->scheduler.stats->forks_failed++;
        since_ns = scheduler_is_busy(&feeder->pipeline->scheduler) ? now_ns() : since_ns;
        serve(feeder, true);
    }
    fatal_if(err, "fork a snapshot");
    feeder->latest_offset = memory.offset;
    return snapshot_hold(feeder->latest);
}

static void adapt_journal(struct feeder *feeder, struct loaded_journal *journal)
{
    const struct vector_layout *recorded = &feeder->recording->execution.processor.layout;
    for (struct journal_walk walk = {.bytes = journal->bytes, .size = journal->size};
         journal_walk_on(&walk);) {
        uint64_t kind = walk.header.kind,
                 offset = walk.next - walk.header.size - sizeof walk.header;
        struct mapping_record record;
        GError *error = NULL;
        if (kind == RECORD_STATE || kind == RECORD_END)
            processor_convert_vectors(recorded, &feeder->host.layout,
                                      walk.body + (kind == RECORD_END
                                                       ? offsetof(struct end_record, state.vectors)
                                                       : offsetof(struct state_record, vectors)));
        if (kind == RECORD_MAP && journal_walk_get_mapping(&walk, &record) && record.object != 0)
            require_sound(feeder,
                          restore_process_provide_file(&feeder->restorer, record.object, &error) !=
                              NULL,
                          &error);
        journal->end_offset = offset;
    }
}

static struct loaded_journal load_journal(struct feeder *feeder, struct blob blob)
{
    GError *error = NULL;
    int fd = host_make_scratch_file(blob.bytes);
    fatal_if(MIN(fd, 0), "unpack a journal");
    require_sound(feeder, frames_copy_blob(&feeder->recording->data, blob, fd, &error), &error);
    struct loaded_journal journal = {
        .fd = fd,
        .bytes = mmap(NULL, MAX(blob.bytes, 1), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
        .size = blob.bytes};
    fatal_if(journal.bytes == MAP_FAILED ? -errno : 0, "unpack a journal");
    struct journal_walk walk = {.bytes = journal.bytes, .size = journal.size};
    require_sound(feeder, journal_check(walk, feeder->recording->files->len, &error), &error);
    adapt_journal(feeder, &journal);
    return journal;
}

static struct interval *open_interval(struct feeder *feeder, struct snapshot *start,
                                      const struct state_record *state)
{
    int err;
    struct interval *interval = source_open(feeder->pipeline, feeder->timeline, start, state, &err);
    fatal_if(err, "start a journal");
    return interval;
}

static struct interval_end describe_end(const struct feeder *feeder,
                                        const struct stored_slice *slice)
{
    /* Another model of processor may be any number of times faster. */
    bool is_comparable = !feeder->pipeline->lanes.recorded_processor.is_other_model;
    return (struct interval_end){.reason = slice->boundary.reason,
                                 .detail = slice->boundary.detail,
                                 .native_ns = slice->boundary.native_ns,
                                 .user_ns = is_comparable ? slice->boundary.user_ns : 0,
                                 .written_bytes = slice->boundary.written_bytes,
                                 .stored_tally = slice->has_tally ? &slice->tally : NULL};
}

/* Whether the next slice runs too, and on the same side of -slices. */
static bool may_flow_on(const struct feeder *feeder, const struct stored_slice *slice,
                        uint64_t number)
{
    return slice->flows_on && number + 1 != feeder->first && number + 1 < feeder->end &&
           slice[1].process == slice->process && slice[1].start.offset != 0 && !slice[1].has_tally;
}

static void feed_whole(struct feeder *feeder, const struct stored_slice *slice)
{
    uint64_t start_ns = now_ns();
    struct loaded_journal journal = load_journal(feeder, slice->journal);
    struct snapshot *start = restore(feeder, slice->start);
    struct snapshot *reference =
        slice->reference.offset != 0 ? restore(feeder, slice->reference) : NULL;
    struct state_record state;
    struct end_record end;
    const uint8_t *end_body = journal.bytes + journal.end_offset + sizeof(struct record_header);
    memcpy(&state, journal.bytes + sizeof(struct record_header), sizeof state);
    memcpy(&end, end_body, sizeof end);
    if (reference != NULL) {
        reference->written.count = reference->written.capacity = end.written_count;
        free(reference->written.items);
        reference->written.items =
            g_memdup2(end_body + sizeof end, end.written_count * sizeof(struct range));
        reference->private_bytes = reference->written_bytes = slice->boundary.written_bytes;
    }

    struct interval *interval = open_interval(feeder, start, &state);
    struct interval_data *data = interval->data;
    stats_slice(feeder->pipeline->scheduler.stats, interval->entry)->master_start_ns = start_ns;
    uint64_t done = data->journal.bytes;
    journal_append(&data->journal, journal.bytes + done, journal.end_offset - done);
    munmap(journal.bytes, journal.size);
    close(journal.fd);
    data->retained_bytes = slice->retained_bytes;
    struct interval_end facts = describe_end(feeder, slice);
    facts.flows_on = may_flow_on(feeder, slice, interval->entry);
    facts.stored_tally = feeder->follows_calls ? NULL : facts.stored_tally;
    source_seal(feeder->pipeline, interval, &end, reference, facts);
    snapshot_release(start);
    snapshot_release(reference);
}

static const struct stored_slice *find_slice(const struct feeder *feeder, uint64_t number)
{
    return &g_array_index(feeder->recording->slices, struct stored_slice, number);
}

/* A slice that need not run is given with no snapshot and an empty journal. */
static void feed(struct feeder *feeder, uint64_t number)
{
    const struct scheduler *s = &feeder->pipeline->scheduler;
    const struct stored_slice *slice = find_slice(feeder, number);
    for (serve(feeder, false); !scheduler_admits_master(s) && !s->is_abandoned;)
        serve(feeder, true);
    bool must_run = number >= feeder->first ? !scheduler_is_past_windows(s, feeder->timeline)
                                            : (!slice->has_tally || feeder->follows_calls) &&
                                                  scheduler_is_placing(s, feeder->timeline);
    if (must_run && slice->start.offset != 0)
        feed_whole(feeder, slice);
    else
        source_seal(feeder->pipeline, open_interval(feeder, NULL, &(struct state_record){0}),
                    &(struct end_record){.kind = slice->boundary.end_kind}, NULL,
                    describe_end(feeder, slice));
}

static int compare_origins(const void *a, const void *b)
{
    const struct origin *left = a, *right = b;
    return compare_first_members(&left->process, &right->process)
               ?: compare_first_members(&left->index, &right->index);
}

/* In the order in which they are fed, and with a sentinel at the end. */
static GArray *list_origins(const GArray *processes)
{
    GArray *origins = g_array_new(FALSE, FALSE, sizeof(struct child_origin));
    g_array_append_val(origins, ((struct child_origin){{UINT64_MAX, 0}, 0}));
    for (size_t i = 0; i < processes->len; i++) {
        const struct process_entry *process = &g_array_index(processes, struct process_entry, i);
        if (process->has_origin)
            g_array_append_val(origins, ((struct child_origin){process->origin, i}));
    }
    g_array_sort(origins, compare_origins);
    return origins;
}

static void start_process(struct feeder *feeder, uint64_t process)
{
    const struct process_entry *stored =
        &g_array_index(feeder->recording->execution.processes, struct process_entry, process);
    feeder->timeline = source_start_process(feeder->pipeline, stored->pid, stored->parent,
                                            feeder->inheritances[process]);
    struct process_entry *entry = stats_process(feeder->pipeline->scheduler.stats, process);
    entry->executable = stored->executable;
    entry->command = stored->command;
    entry->has_status = stored->has_status;
    entry->status = stored->status;
    entry->has_rank = stored->has_rank;
    entry->rank = stored->rank;
}

void feeder_start(struct feeder *feeder)
{
    const GArray *processes = feeder->recording->execution.processes;
    feeder->restorer = (struct restore_process){.recording = feeder->recording,
                                                .files = &feeder->files,
                                                .pause = serve_briefly,
                                                .context = feeder};
    fatal_if(restore_process_start(&feeder->restorer), "trace a child process, as a replay must");
    feeder->origins = list_origins(processes);
    feeder->inheritances = g_new0(uint64_t, processes->len);
    start_process(feeder, 0);
}

/* The forks that the process in hand has made before the slice with that index. */
static void tell_forks_before(struct feeder *feeder, uint64_t index)
{
    for (;; feeder->next_fork++) {
        const struct child_origin *child =
            &g_array_index(feeder->origins, struct child_origin, feeder->next_fork);
        if (child->origin.process != feeder->timeline->process || child->origin.index > index)
            return;
        feeder->inheritances[child->process] =
            source_fork(feeder->pipeline, feeder->timeline, true);
    }
}

/* Goes no further than the process in hand does. */
static void supply(struct interval_source *source, uint64_t end)
{
    struct feeder *feeder = CONTAINER_OF(source, struct feeder, source);
    for (; feeder->next < MIN(end, feeder->end) && !feeder->pipeline->scheduler.is_abandoned &&
           find_slice(feeder, feeder->next)->process == feeder->timeline->process;
         feeder->next++) {
        tell_forks_before(feeder, find_slice(feeder, feeder->next)->index);
        feed(feeder, feeder->next);
    }
}

/* The first process's slices come first in a recording. */
static const struct slice_entry *describe(const struct interval_source *source, uint64_t index)
{
    const struct feeder *feeder = CONTAINER_OF(source, const struct feeder, source);
    return index < feeder->recording->slices->len && find_slice(feeder, index)->process == 0
               ? &find_slice(feeder, index)->boundary
               : NULL;
}

static struct slice_inputs unpack(struct interval_source *source, uint64_t index,
                                  struct state_record *state)
{
    struct feeder *feeder = CONTAINER_OF(source, struct feeder, source);
    const struct stored_slice *slice = find_slice(feeder, index);
    struct loaded_journal journal = load_journal(feeder, slice->journal);
    memcpy(state, journal.bytes + sizeof(struct record_header), sizeof *state);
    munmap(journal.bytes, journal.size);
    struct slice_inputs inputs = {.journal = journal.fd, .journal_bytes = journal.size};
    inputs.start = restore(feeder, slice->start);
    inputs.reference = slice->reference.offset != 0 ? restore(feeder, slice->reference) : NULL;
    return inputs;
}

/* The loader knows a library by the link that it has followed, which may be gone or lead elsewhere
 * by now. A better match has a higher rating, and 0 is none. */
static int rate_match(const char *wanted, const char *resolved, const char *stored)
{
    const char *name = basename(wanted), *stored_name = basename(stored);
    if (strcmp(wanted, stored) == 0)
        return 4;
    if (g_strcmp0(resolved, stored) == 0)
        return 3;
    if (strcmp(name, stored_name) == 0)
        return 2;
    return strstr(name, ".so") != NULL && g_str_has_prefix(stored_name, name);
}

static int open_file(struct interval_source *source, const char *path)
{
    struct feeder *feeder = CONTAINER_OF(source, struct feeder, source);
    const GArray *files = feeder->recording->files;
    g_autofree char *resolved = realpath(path, NULL);
    uint64_t best = 0;
    int best_rating = 0;
    for (size_t i = 0; i < files->len; i++) {
        int rating = rate_match(path, resolved, g_array_index(files, struct stored_file, i).path);
        best = rating > best_rating ? i + 1 : best;
        best_rating = MAX(best_rating, rating);
    }
    g_autoptr(GError) error = NULL;
    const struct mapped_file *file =
        best != 0 ? restore_process_provide_file(&feeder->restorer, best, &error) : NULL;
    return file != NULL ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : -1;
}

static struct source_status get_status(const struct interval_source *source)
{
    (void)source;
    return (struct source_status){0};
}

static void advance(struct interval_source *source)
{
    pipeline_serve(CONTAINER_OF(source, struct feeder, source)->pipeline, true);
}

void feeder_connect(struct feeder *feeder, struct pipeline *pipeline)
{
    const struct processor *recorded = &feeder->recording->execution.processor;
    feeder->source =
        (struct interval_source){get_status,       advance,          .describe = describe,
                                 .unpack = unpack, .supply = supply, .open_file = open_file};
    feeder->pipeline = pipeline;
    pipeline->source = &feeder->source;
    pipeline->lanes.files = &feeder->files;
    pipeline->lanes.recorded = recorded;
    const bool skips = recorded->fxsave.skips_padding;
    pipeline->lanes.recorded_processor = (struct stored_processor){
        .xcr0 = recorded->layout.enabled,
        .mxcsr_mask = recorded->fxsave.mxcsr_mask,
        .is_other_model = !processor_is_same_model(recorded, &feeder->host),
        .padding = skips == feeder->host.fxsave.skips_padding ? PADDING_AS_HERE
                   : skips                                    ? PADDING_KEPT
                                                              : PADDING_CLEARED};
    pipeline->lanes.cpuid_core = recorded->answers->len == 0 ? CPUID_JOURNALLED : CPUID_STORED;
    event_loop_open(&pipeline->loop, (sigset_t){0});
}

void feeder_finish(struct feeder *feeder)
{
    const struct scheduler *s = &feeder->pipeline->scheduler;
    const GArray *processes = feeder->recording->execution.processes;
    bool is_to_the_end = feeder->end == feeder->recording->slices->len;
    for (uint64_t process = 1;; process++) {
        supply(&feeder->source, UINT64_MAX);
        tell_forks_before(feeder, UINT64_MAX);
        source_end_process(feeder->pipeline, feeder->timeline);
        if (process == processes->len || (feeder->next == feeder->end && !is_to_the_end) ||
            s->is_abandoned)
            break;
        start_process(feeder, process);
    }
    g_free(feeder->inheritances);
    g_array_unref(feeder->origins);
    snapshot_release(feeder->latest);
    snapshot_release(feeder->restorer.model);
    for (serve(feeder, false); s->timelines != NULL;)
        serve(feeder, true);
}
