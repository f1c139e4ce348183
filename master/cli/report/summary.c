/* The summary on stderr at the end of a run. */
#include "master/cli/report/files.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static void print_lines(const char *label, const GPtrArray *lines)
{
    for (size_t i = 0; i < lines->len; i++)
        fprintf(stderr, "superdbi: %s%s\n", label, (char *)lines->pdata[i]);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Each of those boundaries makes the program copy its pages anew, which can cost far more than the
 * analysis. */
static void print_lack_of_memory(const struct run_stats *stats)
{
    unsigned slices = stats->slices->len;
    g_autoptr(GArray) stretches = stats_list_direct_stretches(stats);
    if (2 * stats->slices_cramped > slices && stretches->len == 0)
        fprintf(stderr,
                "superdbi: note: %" PRIu64 " of %u slices ended early for lack of memory; a larger "
                "-spmem would be faster\n",
                stats->slices_cramped, slices);
}

static void print_lack_of_keys(const struct run_stats *stats)
{
    const uint64_t second_of_stops = 40000;
    if (stats->stops_for_want_of_guards > second_of_stops)
        fprintf(stderr,
                "superdbi: note: %" PRIu64 " calls stopped the program, since this host has no "
                "protection keys; -unguarded would be much faster\n",
                stats->stops_for_want_of_guards);
}

/* One line for each cause. */
static void print_direct_stretches(const struct run_stats *stats)
{
    g_autoptr(GArray) stretches = stats_list_direct_stretches(stats);
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
    GARRAY_FOREACH (const struct direct_stretch, first, stretches) {
        if (!g_hash_table_add(told, (void *)first->cause))
            continue;
        uint64_t others = 0, length_ns = 0;
        GARRAY_FOREACH (const struct direct_stretch, each, stretches) {
            others += each->cause == first->cause && each->process != first->process;
            length_ns += each->cause == first->cause && each->process == first->process
                             ? excess(each->end_ns, each->start_ns)
                             : 0;
        }
        const struct process_entry *process =
            &g_array_index(stats->processes, struct process_entry, first->process);
        g_autofree char *who =
            first->process == 0
                ? g_strdup("the program")
                : g_strdup_printf("process %d (%s)", process->pid, basename(process->executable));
        fprintf(stderr,
                "superdbi: note: %s %s, so it ran directly from slice %" PRIu64 " on, for %.2f s",
                who, first->cause, first->first_slice, to_seconds(length_ns));
        if (others > 0)
            fprintf(stderr, "; likewise in %" PRIu64 " stretch%s of other processes", others,
                    others == 1 ? "" : "es");
        fputc('\n', stderr);
    }
}

static double find_sampled_share(const struct run_stats *stats)
{
    uint64_t sampled_ns = 0, all_ns = 1;
    GARRAY_FOREACH (const struct slice_entry, slice, stats->slices) {
        sampled_ns += slice->omission == OMITTED_NOT ? slice->native_ns : 0;
        bool was_offered =
            slice->omission != OMITTED_BY_WINDOWS && slice->omission != OMITTED_BY_PART;
        all_ns += was_offered ? slice->native_ns : 0;
    }
    return (double)sampled_ns / (double)all_ns;
}

static void print_totals(const struct run_stats *stats, const struct run_facts *facts)
{
    uint64_t slices = stats->slices->len, verified = 0, outside = 0, unneeded = 0;
    GARRAY_FOREACH (const struct slice_entry, slice, stats->slices) {
        if (slice->omission == OMITTED_BY_PART) {
            slices--;
            continue;
        }
        verified += slice->verified;
        outside += slice->omission == OMITTED_BY_WINDOWS;
        unneeded += slice->omission != OMITTED_NOT && !slice->verified;
    }
    bool has_windows = !facts->options->tool_has_main || options_have_windows(facts->options);
    char processes[48] = "";
    if (stats->processes->len > 1)
        snprintf(processes, sizeof processes, " of %u processes", stats->processes->len);
    if (facts->options->subcommand == SUBCOMMAND_MERGE)
        fprintf(stderr, "superdbi: %" PRIu64 " slice%s%s merged", slices, plural(slices),
                processes);
    else
        fprintf(stderr, "superdbi: %" PRIu64 " slice%s%s on %" PRIu64 " lane%s", slices,
                plural(slices), processes, facts->lanes, plural(facts->lanes));
    fprintf(stderr, " in %.2f s; ", to_seconds(facts->end_ns - stats->start_ns));
    if (outside > 0)
        fprintf(stderr, "%" PRIu64 " %s; ", outside,
                has_windows ? "outside the windows" : "not for the tool");
    if (stats->slices_left_out > 0)
        fprintf(stderr,
                "-sample left out %" PRIu64 ", so the result is a sample, of %.3g%% of the time\n",
                stats->slices_left_out, 100 * find_sampled_share(stats));
    else if (verified + unneeded == slices && slices > 0)
        fprintf(stderr, "every boundary verified%s\n",
                unneeded == 0 ? ""
                : has_windows ? " up to the last window"
                              : " in the rest");
    else if (stats->slices_sampled > 0)
        fprintf(stderr, "the tool ended %" PRIu64 " early, so the result is a sample\n",
                stats->slices_sampled);
    else
        fprintf(stderr, "%" PRIu64 " of %" PRIu64 " boundaries verified\n", verified, slices);
}

static void print_recording(const struct run_stats *stats, const struct run_facts *facts)
{
    uint64_t kept = 0;
    for (size_t i = 0; i < stats->slices->len; i++)
        kept += g_array_index(stats->slices, struct slice_entry, i).is_stored;
    g_autofree char *size = g_format_size(stats->recording_bytes);
    fprintf(stderr, "superdbi: recorded %" PRIu64 " slice%s", kept, plural(kept));
    if (kept < stats->slices->len)
        fprintf(stderr, " of %u", stats->slices->len);
    fprintf(stderr, " in %.2f s; '%s' holds %s\n", to_seconds(facts->end_ns - stats->start_ns),
            facts->options->directory, size);
}

void summary_print(const struct run_stats *stats, const struct run_facts *facts)
{
    if (!facts->options->quiet) {
        print_lines("note: ", stats->notes);
        print_lines("note: the counts may lack passes of a loop that only waits, at ",
                    stats->waits);
        if (stats->spun > 0)
            fprintf(stderr,
                    "superdbi: note: threads spent about %" PRIu64 " instructions in loops that "
                    "wait for another\n",
                    stats->spun);
        print_direct_stretches(stats);
        print_lack_of_memory(stats);
        print_lack_of_keys(stats);
        if (facts->options->subcommand == SUBCOMMAND_RECORD)
            print_recording(stats, facts);
        else
            print_totals(stats, facts);
    }
    /* A live run's own exit status tells how the program ended. */
    bool is_stored = facts->options->subcommand >= SUBCOMMAND_REPLAY;
    if (stats_is_whole(stats) && (!is_stored || facts->options->quiet))
        return;
    print_lines("the result is not whole: ", stats->problems);
    if (stats->problems_unlisted > 0)
        fprintf(stderr, "superdbi: and %" PRIu64 " more like these\n", stats->problems_unlisted);
    int status = facts->program_status;
    if (WIFSIGNALED(status))
        fprintf(stderr, "superdbi: the program was killed by signal %d\n", WTERMSIG(status));
    else if (status != 0)
        fprintf(stderr, "superdbi: the program's own exit status was %d\n", WEXITSTATUS(status));
}
