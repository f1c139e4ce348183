#include "master/replay/feeder.h"

#include "master/host.h"
#include "master/report/summary.h"
#include "master/store/journal_walk.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

struct birth {
    struct origin origin;
    uint64_t child;
};

/* A slice's journal, checked, and with its registers as this processor keeps them. */
struct loaded_journal {
    int fd;
    uint8_t *bytes;
    uint64_t size;
    uint64_t events_offset, end_offset;
};

static void require_sound(const struct feeder *feeder, bool is_sound, GError **error)
{
    if (is_sound)
        return;
    summary_clear_progress();
    fatal(EXIT_SUPERDBI_FAILED,
          "cannot replay '%s' from slice %u: its '" DATA_NAME "' is damaged, or unusable here: %s",
          feeder->run->options.directory, utarray_len(&feeder->run->ledger.slices),
          (*error)->message);
}

static void serve(struct feeder *feeder, bool may_wait)
{
    struct scheduler *s = &feeder->run->scheduler;
    event_loop_serve(&feeder->run->loop, may_wait);
    scheduler_dispatch(s);
    struct strand *strand, *following;
    DL_FOREACH_SAFE (s->strands, strand, following) {
        if (strand->has_ended && scheduler_is_done_with(s, strand))
            scheduler_remove_strand(s, strand);
    }
}

static void serve_briefly(void *feeder)
{
    serve(feeder, false);
}

/* The caller gets a reference. */
static struct snapshot *restore(struct feeder *feeder, struct blob memory)
{
    if (feeder->latest != NULL && feeder->latest_offset == memory.offset)
        return snapshot_hold(feeder->latest);
    snapshot_release(feeder->latest);
    GError *error = NULL;
    require_sound(feeder, stand_in_load(&feeder->stand_in, memory, &error), &error);
    int err;
    for (uint64_t since_ns = now_ns();
         ((err = stand_in_snapshot(&feeder->stand_in, &feeder->latest)) == -EAGAIN ||
          err == -ENOMEM) &&
         now_ns() - since_ns < FORK_PATIENCE_NS;) {
        feeder->run->ledger.forks_failed++;
        since_ns = scheduler_is_busy(&feeder->run->scheduler) ? now_ns() : since_ns;
        serve(feeder, true);
    }
    run_require(err, "fork a snapshot");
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
                          stand_in_provide_file(&feeder->stand_in, record.object, &error) != NULL,
                          &error);
        if (offset == 0 || (kind == RECORD_SHARE && offset == journal->events_offset))
            journal->events_offset = walk.next;
        journal->end_offset = offset;
    }
}

static struct loaded_journal load_journal(struct feeder *feeder, struct blob blob)
{
    GError *error = NULL;
    int fd = host_make_scratch_file(blob.bytes);
    run_require(MIN(fd, 0), "unpack a journal");
    require_sound(feeder, frames_copy_blob(&feeder->recording->data, blob, fd, &error), &error);
    struct loaded_journal journal = {
        .fd = fd,
        .bytes = mmap(NULL, MAX(blob.bytes, 1), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
        .size = blob.bytes};
    run_require(journal.bytes == MAP_FAILED ? -errno : 0, "unpack a journal");
    struct journal_walk walk = {.bytes = journal.bytes, .size = journal.size};
    require_sound(feeder, journal_check(walk, feeder->recording->files->len, &error), &error);
    adapt_journal(feeder, &journal);
    return journal;
}

static struct interval *open_interval(struct feeder *feeder, struct strand *strand,
                                      const struct stored_slice *slice, struct snapshot *start,
                                      const struct state_record *state, uint64_t start_ns)
{
    struct interval *interval;
    run_require(scheduler_open(&feeder->run->scheduler, strand, start, state, &interval),
                "start a journal");
    interval->native_ns = slice->boundary.native_ns;
    /* Another model of processor may be any number of times faster. */
    if (strcmp(feeder->recording->execution.processor.name, feeder->host.name) == 0)
        interval->user_ns = slice->boundary.user_ns;
    interval->is_before_part = interval->entry < feeder->first;
    struct slice_entry *entry = ledger_slice(&feeder->run->ledger, interval->entry);
    entry->reason = slice->boundary.reason;
    entry->detail = slice->boundary.detail;
    entry->end_kind = slice->boundary.end_kind;
    entry->native_ns = slice->boundary.native_ns;
    entry->written_bytes = slice->boundary.written_bytes;
    entry->master_start_ns = start_ns;
    entry->master_end_ns = now_ns();
    return interval;
}

/* Whether the next runs too, and on the same side of -slices. */
static bool may_flow_on(const struct feeder *feeder, const struct stored_slice *slice,
                        uint64_t number)
{
    return slice->flows_on && number + 1 != feeder->first && number + 1 < feeder->end &&
           slice[1].process == slice->process && slice[1].start.offset != 0 && !slice[1].has_tally;
}

static void feed_whole(struct feeder *feeder, struct strand *strand,
                       const struct stored_slice *slice)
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
        utarray_resize(&reference->written, end.written_count);
        if (end.written_count > 0)
            memcpy(reference->written.d, end_body + sizeof end,
                   end.written_count * sizeof(struct range));
        reference->private_bytes = reference->written_bytes = slice->boundary.written_bytes;
    }

    struct interval *interval = open_interval(feeder, strand, slice, start, &state, start_ns);
    uint64_t done = interval->journal.bytes;
    journal_append(&interval->journal, journal.bytes + done, journal.end_offset - done);
    munmap(journal.bytes, journal.size);
    close(journal.fd);
    interval->events_offset = journal.events_offset;
    interval->retained_bytes = slice->retained_bytes;
    interval->flows_on = may_flow_on(feeder, slice, interval->entry);
    if (slice->has_tally && !feeder->run->scheduler.serial && !feeder->follows_calls) {
        interval->tally = slice->tally;
        interval->state = INTERVAL_COUNTED;
    }
    scheduler_seal(&feeder->run->scheduler, interval, &end, reference);
    snapshot_release(start);
    snapshot_release(reference);
}

static void feed_empty(struct feeder *feeder, struct strand *strand,
                       const struct stored_slice *slice)
{
    struct interval *interval =
        open_interval(feeder, strand, slice, NULL, &(struct state_record){0}, now_ns());
    interval->tally = slice->tally;
    interval->state = slice->has_tally ? INTERVAL_COUNTED : INTERVAL_WAITING;
    scheduler_seal(&feeder->run->scheduler, interval, &(struct end_record){.kind = END_AT_ONCE},
                   NULL);
}

static void feed(struct feeder *feeder, struct strand *strand, uint64_t number)
{
    struct scheduler *s = &feeder->run->scheduler;
    const struct stored_slice *slice =
        &g_array_index(feeder->recording->slices, struct stored_slice, number);
    for (serve(feeder, false); !scheduler_admits_master(s) && !s->abandoned;)
        serve(feeder, true);
    bool must_run = number >= feeder->first ? !scheduler_is_past_windows(s, strand)
                                            : (!slice->has_tally || feeder->follows_calls) &&
                                                  scheduler_is_placing(s, strand);
    if (must_run && slice->start.offset != 0)
        feed_whole(feeder, strand, slice);
    else
        feed_empty(feeder, strand, slice);
}

static int compare_births(const void *a, const void *b)
{
    const struct origin *left = a, *right = b;
    if (left->process != right->process)
        return left->process < right->process ? -1 : 1;
    return (left->index > right->index) - (left->index < right->index);
}

/* In the order in which they are met. The last is none. */
static GArray *list_births(const GArray *processes)
{
    GArray *births = g_array_new(FALSE, FALSE, sizeof(struct birth));
    g_array_append_val(births, ((struct birth){{UINT64_MAX, 0}, 0}));
    for (size_t i = 0; i < processes->len; i++) {
        const struct process_entry *process = &g_array_index(processes, struct process_entry, i);
        if (process->has_origin)
            g_array_append_val(births, ((struct birth){process->origin, i}));
    }
    g_array_sort(births, compare_births);
    return births;
}

static struct strand *add_strand(struct feeder *feeder, uint64_t process)
{
    const struct process_entry *stored =
        &g_array_index(feeder->recording->execution.processes, struct process_entry, process);
    struct strand *strand = scheduler_add_strand(&feeder->run->scheduler, stored->pid,
                                                 stored->parent, feeder->legacies[process]);
    struct process_entry *entry = ledger_process(&feeder->run->ledger, strand->process);
    entry->executable = stored->executable;
    entry->command = stored->command;
    entry->has_status = stored->has_status;
    entry->status = stored->status;
    return strand;
}

void feeder_start(struct feeder *feeder)
{
    const GArray *processes = feeder->recording->execution.processes;
    feeder->stand_in = (struct stand_in){.recording = feeder->recording,
                                         .files = &feeder->files,
                                         .pause = serve_briefly,
                                         .context = feeder};
    run_require(stand_in_start(&feeder->stand_in), "trace a child process, as a replay must");
    feeder->births = list_births(processes);
    feeder->legacies = g_new0(uint64_t, processes->len);
    feeder->strand = add_strand(feeder, 0);
}

/* To the children that the process in hand has forked before that slice. */
static void bequeath_before(struct feeder *feeder, uint64_t index)
{
    for (;; feeder->next_birth++) {
        const struct birth *birth =
            &g_array_index(feeder->births, struct birth, feeder->next_birth);
        if (birth->origin.process != feeder->strand->process || birth->origin.index > index)
            return;
        feeder->legacies[birth->child] =
            scheduler_bequeath(&feeder->run->scheduler, feeder->strand, true);
    }
}

void feeder_feed_up_to(struct feeder *feeder, uint64_t end)
{
    const struct stored_slice *slices =
        (const struct stored_slice *)feeder->recording->slices->data;
    for (; feeder->next < MIN(end, feeder->end) && !feeder->run->scheduler.abandoned &&
           slices[feeder->next].process == feeder->strand->process;
         feeder->next++) {
        bequeath_before(feeder, slices[feeder->next].index);
        feed(feeder, feeder->strand, feeder->next);
    }
}

struct slice_inputs feeder_unpack(struct feeder *feeder, uint64_t number,
                                  struct state_record *state)
{
    const struct stored_slice *slice =
        &g_array_index(feeder->recording->slices, struct stored_slice, number);
    struct loaded_journal journal = load_journal(feeder, slice->journal);
    memcpy(state, journal.bytes + sizeof(struct record_header), sizeof *state);
    munmap(journal.bytes, journal.size);
    struct slice_inputs inputs = {.journal = journal.fd, .journal_bytes = journal.size};
    inputs.start = restore(feeder, slice->start);
    inputs.reference = slice->reference.offset != 0 ? restore(feeder, slice->reference) : NULL;
    return inputs;
}

void feeder_finish(struct feeder *feeder)
{
    struct scheduler *s = &feeder->run->scheduler;
    const GArray *processes = feeder->recording->execution.processes;
    bool is_to_the_end = feeder->end == feeder->recording->slices->len;
    for (uint64_t process = 1;; process++) {
        feeder_feed_up_to(feeder, UINT64_MAX);
        bequeath_before(feeder, UINT64_MAX);
        feeder->strand->has_ended = true;
        if (process == processes->len || (feeder->next == feeder->end && !is_to_the_end) ||
            s->abandoned)
            break;
        feeder->strand = add_strand(feeder, process);
    }
    g_free(feeder->legacies);
    g_array_unref(feeder->births);
    snapshot_release(feeder->latest);
    snapshot_release(feeder->stand_in.model);
    for (serve(feeder, false); s->strands != NULL;)
        serve(feeder, true);
}
