/* `superdbi merge`: sends the results in parts to the merge process, as a replay would have. */
#include "master/host.h"
#include "master/replay/commands.h"
#include "master/replay/origin.h"
#include "master/replay/part_set.h"
#include "master/replay/part_writer.h"
#include "master/schedule/positions/drift.h"

#include <inttypes.h>
#include <unistd.h>

#define EACH_SLICE(slice, part)                                                           \
    for (const struct part_slice *(slice) = (const void *)(part)->slices->data;           \
         (slice) < (const struct part_slice *)(part)->slices->data + (part)->slices->len; \
         (slice)++)

static void take_findings(struct ledger *ledger, const struct named_part *named)
{
    const struct part *part = named->part;
    for (char **problem = part->problems; *problem != NULL; problem++)
        ledger_add_problem(ledger, "in '%s', %s", named->path, *problem);
    for (char **note = part->notes; *note != NULL; note++) {
        if (!ledger_lists(&ledger->notes, *note))
            ledger_add_note(ledger, "%s", *note);
    }
    for (char **wait = part->waits; *wait != NULL; wait++)
        ledger_add_wait(ledger, *wait);
    for (enum mark mark = 0; mark < MARKS; mark++)
        ledger->sightings[mark] = MAX(ledger->sightings[mark], part->sightings[mark]);
}

static void take_slices(struct run *run, const struct part *part)
{
    struct ledger *ledger = &run->ledger;
    EACH_SLICE (slice, part) {
        struct slice_entry *entry = ledger_slice(ledger, utarray_len(&ledger->slices));
        *entry = slice->entry;
        entry->pid = ledger_process(ledger, entry->process)->pid;
        entry->master_start_ns = entry->master_end_ns = ledger->start_ns;
        ledger->slices_sampled += entry->sampled;
        if (entry->joined)
            ledger_add_problem(ledger, "slice %u may have diverged: its start was never found",
                               utarray_len(&ledger->slices) - 1);
        ledger->slices_left_out += entry->omission == OMITTED_BY_SAMPLE;
        for (size_t i = 0; i < slice->sums->len; i++)
            drift_add(run->windows, ledger, &run->scheduler.region_sums,
                      g_array_index(slice->sums, struct region_sum, i));
    }
}

/* The last part has counted its way through every process. */
static void fill_ledger(struct run *run, const GArray *parts)
{
    const struct execution *execution =
        &g_array_index(parts, struct named_part, parts->len - 1).part->execution;
    for (size_t i = 0; i < execution->processes->len; i++)
        *ledger_process(&run->ledger, i) =
            g_array_index(execution->processes, struct process_entry, i);
    for (size_t i = 0; i < parts->len; i++) {
        take_findings(&run->ledger, &g_array_index(parts, struct named_part, i));
        take_slices(run, g_array_index(parts, struct named_part, i).part);
    }
    origin_review(run, execution);
}

static int unpack_result(const struct named_part *named, struct blob result)
{
    if (result.offset == 0)
        return -1;
    GError *error = NULL;
    int fd = host_make_scratch_file(result.bytes);
    run_require(MIN(fd, 0), "unpack a result");
    if (!frames_copy_blob(&named->part->frames, result, fd, &error))
        fatal(EXIT_SUPERDBI_FAILED, "cannot merge '%s': it is damaged: %s", named->path,
              error->message);
    return fd;
}

static void close_process(struct run *run, uint64_t process)
{
    struct merge_request request = {
        .kind = MERGE_CLOSE, .process = process, .pid = ledger_process(&run->ledger, process)->pid};
    g_strlcpy(request.quality, ledger_quality(&run->ledger), sizeof request.quality);
    if (process > 0) /* the first is closed with the run */
        merge_link_send(&run->merge, request, -1);
}

/* The next result is unpacked while one is reduced, and no more than that. */
static void send_results(struct run *run, const GArray *parts)
{
    struct merge_link *merge = &run->merge;
    bool awaits_reply = false;
    uint64_t process = 0;
    for (size_t i = 0; i < parts->len; i++) {
        const struct named_part *named = &g_array_index(parts, struct named_part, i);
        EACH_SLICE (slice, named->part) {
            if (slice->entry.joined)
                continue;
            int fd = unpack_result(named, slice->result);
            if (awaits_reply && !merge_link_receive(merge))
                return;
            for (; process < slice->entry.process; process++)
                close_process(run, process);
            merge_link_send(merge,
                            (struct merge_request){MERGE_RESULT, process, slice->index,
                                                   slice->last_index, "",
                                                   ledger_process(&run->ledger, process)->pid},
                            fd);
            awaits_reply = true;
        }
    }
    merge_link_receive(merge);
}

int merge_main(int argc, char **argv)
{
    static struct run run;
    ledger_init(&run.ledger);
    options_parse_for(SUBCOMMAND_MERGE, &run.options, argc, argv);
    host_raise_limits();
    g_autoptr(GArray) parts = part_set_open(run.options.parts);
    for (char **path = run.options.parts; *path != NULL; path++)
        origin_protect(&run.options, *path);
    const struct part *first = g_array_index(parts, struct named_part, 0).part;
    run.windows = first->analysis.windows;
    pid_t program = origin_take(&run, &first->execution);
    run_prepare(&run, program, NULL);
    run_start_merge(&run, program);
    run_await_merge(&run);
    struct analysis own = analysis_of_run(&run);
    if (!part_set_check_tool(parts, &own))
        ledger_add_note(&run.ledger, "the parts were made by another build of %s", own.tool_name);
    free(own.tool_checksum);

    fill_ledger(&run, parts);
    send_results(&run, parts);
    run_finish_merge(&run);
    return run_conclude(&run) ? EXIT_SUCCESS : EXIT_SUPERDBI_FAILED;
}
