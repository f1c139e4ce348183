#include "master/cli/windows/selection.h"

#include "master/cli/windows/regions_file.h"
#include "master/os/host.h"

#include <glib.h>
#include <inttypes.h>

static const char *const mark_options[MARKS] = {"-start", "-stop"};

static void refuse_if(bool is_mistake, const char *explanation)
{
    if (is_mistake)
        FATAL("%s", explanation);
}

static void check_combination(const struct options *options)
{
    const struct window_options *chosen = &options->windows;
    const char *start = chosen->symbols[MARK_START], *stop = chosen->symbols[MARK_STOP];
    bool has_file = chosen->regions_path != NULL;
    refuse_if(has_file && (chosen->skip != 0 || chosen->length != 0),
              "-regions takes the place of -skip and -length: give one or the other");
    refuse_if(has_file && options->sample_ppm != 0,
              "-sample would leave holes in the regions of -regions: give one or the other");
    refuse_if(start != NULL && stop != NULL && strcmp(start, stop) == 0,
              "-start and -stop name the same symbol, so no instruction would lie between them");
    refuse_if(
        options->debug.is_wanted && (options_have_windows(options) || options->sample_ppm != 0),
        "-appdebug shows the whole run, so it takes no windows and no -sample; in gdb, `monitor "
        "goto N` skips");
    refuse_if(chosen->exits && !has_file && chosen->length == 0 && (stop == NULL || start != NULL),
              "-exit needs a last window: give -length, -regions, or -stop without -start");
}

struct windows *selection_make_windows(const struct options *options, char ***profiled_variables)
{
    const struct window_options *chosen = &options->windows;
    check_combination(options);
    struct windows *windows;
    struct profiled_run profiled = {0};
    if (chosen->regions_path != NULL) {
        windows = regions_file_read(chosen->regions_path, &profiled);
    } else {
        windows = g_malloc0(sizeof *windows + sizeof *windows->regions);
        windows->region_count = 1;
        windows->regions[0] = (struct window_region){
            chosen->skip, chosen->length != 0 ? chosen->skip + chosen->length : NO_END, 1, 0};
    }
    if (profiled_variables != NULL)
        *profiled_variables = profiled.variables;
    else
        g_strfreev(profiled.variables);
    windows->warmup = chosen->warmup;
    windows->tool_may_choose_warmup = windows->is_from_file && !chosen->has_warmup;
    windows->is_debugged = options->debug.is_wanted;
    windows->is_attached = options->pid != 0;
    windows->is_careful = options->careful;
    windows->is_sample = options->sample_ppm != 0;
    for (enum mark mark = 0; mark < MARKS; mark++) {
        if (chosen->symbols[mark] != NULL)
            g_strlcpy(windows->symbols[mark], chosen->symbols[mark], SYMBOL_MAX_BYTES);
    }
    return windows;
}

void selection_check_tool(const struct options *options, const struct windows *windows,
                          bool is_serial, struct run_stats *stats)
{
    refuse_if(is_serial && options->sample_ppm != 0,
              "-sample chooses among slices, and under -sp 0 or with no reduce there is only one");
    if (windows->tool_may_choose_warmup)
        return;
    if (windows->warmup > 0 && !windows->needs.regions)
        stats_add_note(stats, "the tool has no use for -warmup, and was not shown it");
    else if (windows->warmup > windows->regions[0].start && windows_have_mark(windows, MARK_START))
        stats_add_note(stats, "-warmup does not reach outside -start and -stop");
}

static void review_mark(const struct windows *windows, struct run_stats *stats, enum mark mark)
{
    static const char *const problems[] = {
        [SIGHTED_NOTHING] = "is in no symbol table of the program or its libraries; a C++ name "
                            "needs its namespaces",
        [SIGHTED_DATA] = "names a variable, not code",
        [SIGHTED_RESOLVER] = "only chooses among several functions as the program is loaded; name "
                             "one of those",
    };
    enum sighting_kind kind = stats->sightings[mark];
    if (kind < SIGHTED_CODE || kind == SIGHTED_RESOLVER)
        stats_add_problem(stats, "'%.200s' of %s %s", windows->symbols[mark], mark_options[mark],
                          problems[kind]);
    else if (kind == SIGHTED_CODE)
        stats_add_note(stats, "'%.200s' of %s was never passed; it may have been inlined",
                       windows->symbols[mark], mark_options[mark]);
}

void selection_review_run(const struct windows *windows, struct run_stats *stats)
{
    uint64_t reached = 0, last = windows->region_count - 1;
    bool is_known = windows->is_from_file;
    GARRAY_FOREACH (const struct process_entry, process, stats->processes) {
        reached = MAX(reached, process->position.offset);
        is_known |= process->is_placed;
    }
    if (!is_known || !stats_is_whole(stats) || stats->slices_sampled > 0)
        return;
    struct window_region region = windows->regions[last];
    if (windows_have_mark(windows, MARK_START))
        review_mark(windows, stats, MARK_START);
    /* The last window may have ended before its library was loaded. */
    if (windows_have_mark(windows, MARK_STOP) && reached < region.end)
        review_mark(windows, stats, MARK_STOP);
    if (windows->is_from_file && reached < region.end)
        stats_add_problem(
            stats,
            "%sprocess %" PRIu64 " ended after %" PRIu64 " instructions, and its last "
            "region ends at %" PRIu64 "%s",
            windows->has_checksums ? "the run has drifted from the one that was profiled: " : "",
            windows->process, reached, region.end,
            stats->processes->len > 1 ? "; -only names the program to count" : "");
    else if (reached < region.start)
        stats_add_note(stats,
                       "the tool saw nothing that counts: -skip is %" PRIu64
                       ", and the run ended after %" PRIu64 " instructions",
                       region.start, reached);
    else if (region.end != NO_END && reached < region.end)
        stats_add_note(stats, "the run ended %" PRIu64 " instructions short of -length",
                       region.end - reached);
}
