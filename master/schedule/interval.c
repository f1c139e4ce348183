#include "master/schedule/interval.h"

#include "master/host.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

struct interval *interval_open(struct strand *strand, uint64_t entry, struct snapshot *start,
                               const struct state_record *state, int *err)
{
    struct journal_writer journal;
    *err = journal_open(&journal);
    if (*err)
        return NULL;
    journal_put(&journal, RECORD_STATE, state, sizeof *state);
    for (size_t i = 0; start != NULL && i < utarray_len(&start->aliases); i++)
        journal_put(&journal, RECORD_SHARE, _utarray_eltptr(&start->aliases, i),
                    sizeof(struct mapping_record));

    struct interval *interval = allocate(sizeof *interval);
    *interval = (struct interval){
        .strand = strand,
        .index = strand->opened,
        .entry = entry,
        .start = start != NULL ? snapshot_hold(start) : NULL,
        .journal = journal,
        .events_offset = journal.bytes,
        .region_sums.icd.sz = sizeof(struct region_sum),
        .result_fd = -1,
        .retained_bytes = start != NULL ? start->private_bytes + start->copied_bytes : 0,
    };
    return interval;
}

void interval_seal(struct interval *interval, struct end_record *end, struct snapshot *reference)
{
    interval->sealed = true;
    interval->end_kind = (enum end_kind)end->kind;
    end->has_reference = reference != NULL;
    end->written_count = reference != NULL ? utarray_len(&reference->written) : 0;
    size_t ranges_bytes = end->written_count * sizeof(struct range);
    journal_begin_record(&interval->journal, RECORD_END, sizeof *end + ranges_bytes);
    journal_append(&interval->journal, end, sizeof *end);
    if (reference == NULL)
        return;
    journal_append(&interval->journal, utarray_front(&reference->written), ranges_bytes);
    interval->reference = snapshot_hold(reference);
    interval->written_bytes = reference->written_bytes + reference->copied_bytes;
    uint64_t still_shared = reference->private_bytes - reference->written_bytes;
    interval->retained_bytes -= MIN(interval->retained_bytes, still_shared);
}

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

struct slice_inputs interval_copy_inputs(struct interval *interval)
{
    struct journal_writer *journal = &interval->journal;
    return slice_inputs_copy(
        &(struct slice_inputs){interval->start, interval->reference, journal_fd(journal),
                               journal_flush(journal) == 0 ? journal->bytes : 0});
}

uint64_t interval_held_bytes(const struct interval *interval)
{
    uint64_t slice_bytes = interval->state != INTERVAL_DONE ? interval->written_bytes : 0;
    return interval->retained_bytes + slice_bytes + interval->journal.bytes;
}

void interval_free(struct interval *interval)
{
    snapshot_release(interval->start);
    snapshot_release(interval->reference);
    journal_close(&interval->journal);
    if (interval->result_fd >= 0)
        close(interval->result_fd);
    utarray_done(&interval->region_sums);
    call_check_free(&interval->calls);
    free(interval->cause_of_loss);
    free(interval);
}
