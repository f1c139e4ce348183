#include "master/pipeline/source.h"

#include "master/pipeline/jobs.h"
#include "master/pipeline/survey.h"

#include <utlist.h>

struct timeline *source_start_process(struct pipeline *p, pid_t pid, pid_t parent,
                                      uint64_t inheritance)
{
    struct timeline *timeline = g_new(struct timeline, 1);
    *timeline = (struct timeline){pid, parent, .awaited_inheritance = inheritance};
    pipeline_post(p, (struct event){ON_PROCESS_START, .timeline = timeline});
    return timeline;
}

void source_end_process(struct pipeline *p, struct timeline *timeline)
{
    pipeline_post(p, (struct event){ON_PROCESS_END, .timeline = timeline});
}

void source_forget_process(struct pipeline *p, struct timeline *timeline)
{
    pipeline_post(p, (struct event){ON_FORGET, .timeline = timeline});
    g_free(timeline);
}

uint64_t source_fork(struct pipeline *p, struct timeline *parent, bool is_analysed)
{
    pipeline_post(p, (struct event){ON_FORK, .timeline = parent, .is_analysed = is_analysed});
    return parent->last_fork;
}

/* The debugger takes the first process's journals as they are. */
static bool must_spare_descriptors(const struct pipeline *p, const struct timeline *timeline)
{
    size_t count;
    const struct interval *each;
    DL_COUNT(p->scheduler.intervals, each, count);
    return timeline->process != 0 && count >= p->scheduler.rules.most_holders;
}

struct interval *source_open(struct pipeline *p, struct timeline *timeline, struct snapshot *start,
                             const struct state_record *state, int *err)
{
    struct journal_writer journal;
    *err = 0;
    if (must_spare_descriptors(p, timeline))
        journal_open_draft(&journal);
    else
        *err = journal_open(&journal, &p->journals);
    if (*err)
        return NULL;
    journal_put(&journal, RECORD_STATE, state, sizeof *state);
    for (size_t i = 0; start != NULL && i < start->aliases->len; i++)
        journal_put(&journal, RECORD_SHARE,
                    &g_array_index(start->aliases, struct mapping_record, i),
                    sizeof(struct mapping_record));
    struct interval_data *data = g_new(struct interval_data, 1);
    *data = (struct interval_data){
        .journal = journal,
        .inputs = {.start = start != NULL ? snapshot_hold(start) : NULL,
                   .journal = journal_fd(&journal)},
        .events_offset = journal.bytes,
        .retained_bytes = start != NULL ? start->private_bytes + start->copied_bytes : 0,
        .result_fd = -1,
    };
    struct interval *interval = g_new(struct interval, 1);
    *interval = (struct interval){data, timeline, .can_run = start != NULL,
                                  .first_fork = survey_weigh(start),
                                  .starts_image = registers_start_image(&state->registers)};
    pipeline_post(p, (struct event){ON_OPEN, .interval = interval});
    return interval;
}

static void end_journal(struct journal_writer *journal, struct end_record *record,
                        const struct snapshot *reference)
{
    record->has_reference = reference != NULL;
    record->written_count = reference != NULL ? (uint32_t)reference->written.count : 0;
    size_t ranges_bytes = record->written_count * sizeof(struct range);
    journal_begin_record(journal, RECORD_END, sizeof *record + ranges_bytes);
    journal_append(journal, record, sizeof *record);
    if (reference != NULL)
        journal_append(journal, reference->written.items, ranges_bytes);
}

void source_seal(struct pipeline *p, struct interval *interval, struct end_record *record,
                 struct snapshot *reference, struct interval_end end)
{
    struct interval_data *data = interval->data;
    const struct fault *fault = &p->scheduler.options->fault;
    end.kind = (enum end_kind)record->kind;
    if (fault->kind == FAULT_MISS && end.kind == END_AT_SIGNATURE &&
        interval->entry >= fault->slice && !p->has_spoiled_signature)
        data->is_spoiled = p->has_spoiled_signature = true;
    end_journal(&data->journal, record, reference);
    if (reference != NULL) {
        data->inputs.reference = snapshot_hold(reference);
        uint64_t still_shared = reference->private_bytes - reference->written_bytes;
        data->retained_bytes -= MIN(data->retained_bytes, still_shared);
        end.slice_bytes = reference->written_bytes + reference->copied_bytes;
    }
    end.fork = reference != NULL ? survey_weigh(reference) : interval->first_fork;
    end.journal_bytes = data->journal.bytes;
    end.held_bytes = data->retained_bytes + data->journal.bytes;
    if (pipeline_barrier_of(p, interval->timeline) != NULL)
        p->barrier->on_seal(p->barrier, interval, &end);
    pipeline_post(p, (struct event){ON_SEAL, .interval = interval, .end = &end});
}

struct interval *source_open_direct(struct pipeline *p, struct timeline *timeline,
                                    const char *cause, const struct registers *registers)
{
    struct interval_data *data = g_new(struct interval_data, 1);
    *data = (struct interval_data){.proxy.socket = -1, .result_fd = -1};
    struct interval *interval = g_new(struct interval, 1);
    *interval = (struct interval){data, timeline, .can_run = true,
                                  .starts_image = registers_start_image(registers),
                                  .direct_cause = g_intern_string(cause)};
    pipeline_post(p, (struct event){ON_OPEN, .interval = interval});
    return interval;
}

void source_seal_direct(struct pipeline *p, struct interval *interval, struct interval_end end)
{
    jobs_dismiss_proxy(&interval->data->proxy);
    pipeline_post(p, (struct event){ON_SEAL, .interval = interval, .end = &end});
}

bool source_needs_progress_point(const struct pipeline *p, const struct interval *interval)
{
    return scheduler_wants_progress_points(&p->scheduler, interval) && jobs_is_starved(interval);
}
