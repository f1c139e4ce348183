#include "master/report/summary.h"

#include "master/host.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define ERASE_LINE "\033[K"

static bool progress_shown;
static pid_t front_group; /* with -pid; or 0 */

void summary_speak_for_front(pid_t group)
{
    front_group = group;
}

/* The cursor is left at the start of the line, so that the program's own output overwrites it. */
void summary_show_progress(const struct ledger *ledger, bool has_program_ended)
{
    if (tcgetpgrp(STDERR_FILENO) != (front_group != 0 ? front_group : getpgrp()))
        return;
    g_autofree char *size = g_format_size(ledger->recording_bytes);
    bool is_recording = ledger->recording_bytes > 0;
    fprintf(stderr, "\rsuperdbi: %.0f s, %" PRIu64 " of %" PRIu64 " slices %s%s%s" ERASE_LINE "\r",
            to_seconds(now_ns() - ledger->start_ns), ledger->slices_merged,
            MAX(utarray_len(&ledger->slices), ledger->slices_expected),
            is_recording ? "recorded in " : "merged", is_recording ? size : "",
            !has_program_ended ? ""
            : front_group != 0 ? "; detached"
                               : "; the program has ended");
    progress_shown = true;
}

void summary_clear_progress(void)
{
    if (progress_shown)
        fputs(ERASE_LINE, stderr);
    progress_shown = false;
}

static void print_lines(const char *label, const UT_array *lines)
{
    char *const *line;
    ARRAY_FOREACH (line, lines)
        fprintf(stderr, "superdbi: %s%s\n", label, *line);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Each of those boundaries makes the program copy its pages anew, which can cost far more than the
 * analysis. */
static void print_lack_of_memory(const struct ledger *ledger)
{
    unsigned slices = utarray_len(&ledger->slices);
    if (2 * ledger->slices_cramped > slices)
        fprintf(stderr,
                "superdbi: note: %" PRIu64 " of %u slices ended early for lack of memory; a larger "
                "-spmem would be faster\n",
                ledger->slices_cramped, slices);
}

static double find_sampled_share(const struct ledger *ledger)
{
    uint64_t sampled_ns = 0, all_ns = 1;
    const struct slice_entry *slice;
    ARRAY_FOREACH (slice, &ledger->slices) {
        sampled_ns += slice->omission == OMITTED_NOT ? slice->native_ns : 0;
        bool was_offered =
            slice->omission != OMITTED_BY_WINDOWS && slice->omission != OMITTED_BY_PART;
        all_ns += was_offered ? slice->native_ns : 0;
    }
    return (double)sampled_ns / (double)all_ns;
}

static void print_totals(const struct ledger *ledger, const struct run_facts *facts)
{
    uint64_t slices = utarray_len(&ledger->slices), verified = 0, outside = 0, unneeded = 0;
    const struct slice_entry *slice;
    ARRAY_FOREACH (slice, &ledger->slices) {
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
    if (utarray_len(&ledger->processes) > 1)
        snprintf(processes, sizeof processes, " of %u processes", utarray_len(&ledger->processes));
    if (facts->options->subcommand == SUBCOMMAND_MERGE)
        fprintf(stderr, "superdbi: %" PRIu64 " slice%s%s merged", slices, plural(slices),
                processes);
    else
        fprintf(stderr, "superdbi: %" PRIu64 " slice%s%s on %" PRIu64 " lane%s", slices,
                plural(slices), processes, facts->lanes, plural(facts->lanes));
    fprintf(stderr, " in %.2f s; ", to_seconds(facts->end_ns - ledger->start_ns));
    if (outside > 0)
        fprintf(stderr, "%" PRIu64 " %s; ", outside,
                has_windows ? "outside the windows" : "not for the tool");
    if (ledger->slices_left_out > 0)
        fprintf(stderr,
                "-sample left out %" PRIu64 ", so the result is a sample, of %.3g%% of the time\n",
                ledger->slices_left_out, 100 * find_sampled_share(ledger));
    else if (verified + unneeded == slices && slices > 0)
        fprintf(stderr, "every boundary verified%s\n",
                unneeded == 0 ? ""
                : has_windows ? " up to the last window"
                              : " in the rest");
    else if (ledger->slices_sampled > 0)
        fprintf(stderr, "the tool ended %" PRIu64 " early, so the result is a sample\n",
                ledger->slices_sampled);
    else
        fprintf(stderr, "%" PRIu64 " of %" PRIu64 " boundaries verified\n", verified, slices);
}

static void print_recording(const struct ledger *ledger, const struct run_facts *facts)
{
    uint64_t kept = 0;
    for (size_t i = 0; i < utarray_len(&ledger->slices); i++)
        kept += ((const struct slice_entry *)_utarray_eltptr(&ledger->slices, i))->is_stored;
    g_autofree char *size = g_format_size(ledger->recording_bytes);
    fprintf(stderr, "superdbi: recorded %" PRIu64 " slice%s", kept, plural(kept));
    if (kept < utarray_len(&ledger->slices))
        fprintf(stderr, " of %u", utarray_len(&ledger->slices));
    fprintf(stderr, " in %.2f s; '%s' holds %s\n", to_seconds(facts->end_ns - ledger->start_ns),
            facts->options->directory, size);
}

void summary_print(const struct ledger *ledger, const struct run_facts *facts)
{
    if (!facts->options->quiet) {
        print_lines("note: ", &ledger->notes);
        print_lines("note: the counts may lack passes of a loop that only waits, at ",
                    &ledger->waits);
        print_lack_of_memory(ledger);
        if (facts->options->subcommand == SUBCOMMAND_RECORD)
            print_recording(ledger, facts);
        else
            print_totals(ledger, facts);
    }
    /* A live run's own exit status tells how the program ended. */
    bool is_stored = facts->options->subcommand >= SUBCOMMAND_REPLAY;
    if (ledger_is_whole(ledger) && (!is_stored || facts->options->quiet))
        return;
    print_lines("the result is not whole: ", &ledger->problems);
    if (ledger->problems_unlisted > 0)
        fprintf(stderr, "superdbi: and %" PRIu64 " more like these\n", ledger->problems_unlisted);
    int status = facts->program_status;
    if (WIFSIGNALED(status))
        fprintf(stderr, "superdbi: the program was killed by signal %d\n", WTERMSIG(status));
    else if (status != 0)
        fprintf(stderr, "superdbi: the program's own exit status was %d\n", WEXITSTATUS(status));
}
