/* `superdbi replay`: checks the recording against the host and the options, and has it analysed. */
#include "master/cli/commands.h"
#include "master/cli/options/table.h"
#include "master/cli/recorded.h"
#include "master/cli/windows/selection.h"
#include "master/debug/debugger.h"
#include "master/os/host.h"
#include "master/ptrace/affinity.h"
#include "master/recording/replay/feeder.h"
#include "master/recording/replay/parts.h"

static void open_recording(struct feeder *feeder, struct run *run)
{
    const char *directory = run->options.directory;
    GError *error = NULL;
    feeder->recording = recording_open(directory, &error);
    feeder->host = processor_of_host(0, true);
    /* A dry run may be for other hosts, as that of -slurm is. */
    if (feeder->recording == NULL ||
        (!run->options.dry_run &&
         !execution_fits(&feeder->recording->execution, &feeder->host, &error)))
        FATAL("cannot replay '%s': %s", directory, error->message);
    const char *const members[] = {INDEX_NAME, DATA_NAME};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        g_autofree char *path = g_build_filename(directory, members[i], NULL);
        recorded_protect(&run->options, path);
    }
}

static struct windows *choose_windows(const struct options *options, const struct windows *kept)
{
    if (kept != NULL && options->debug.is_wanted)
        FATAL("-appdebug needs the whole run, and '%s' keeps only the slices of its windows",
              options->directory);
    if (kept == NULL || options_have_windows(options) || options->windows.has_skip) {
        struct windows *own = selection_make_windows(options, NULL);
        own->tool_may_choose_warmup &= kept == NULL;
        return own;
    }
    struct windows *windows =
        g_memdup2(kept, sizeof *kept + kept->region_count * sizeof *kept->regions);
    windows->is_sample = options->sample_ppm != 0;
    if (options->windows.has_warmup)
        windows->warmup = options->windows.warmup;
    if (windows->is_sample && windows->is_from_file)
        FATAL("-sample would leave holes in the recording's regions");
    return windows;
}

static bool is_kept(const struct windows *kept, uint64_t start, uint64_t end)
{
    while (start < end) {
        struct window_segment segment = windows_find_segment(kept, start);
        if (!window_segment_is_shown(segment))
            return false;
        start = segment.end;
    }
    return true;
}

/* Call once the tool's needs are known. */
static void check_windows(const struct run *run, const struct execution *execution)
{
    const struct windows *wanted = run->windows;
    struct windows *kept = execution->windows;
    if (kept == NULL)
        return;
    kept->needs.regions = true;
    bool fits = memcmp(kept->symbols, wanted->symbols, sizeof kept->symbols) == 0 &&
                (!kept->is_from_file || (wanted->is_from_file ? wanted->process == kept->process
                                                              : execution->processes->len == 1));
    for (size_t i = 0; i < wanted->region_count && fits; i++)
        fits = is_kept(kept, windows_warm_start(wanted, i), wanted->regions[i].end);
    g_autofree char *made = g_strjoinv(" ", execution->options);
    if (!fits)
        FATAL("'%s' keeps only the slices of its own windows, and these reach outside them. Give "
              "none, or some within; it was recorded with: %s",
              run->options.directory, made);
}

/* A quirk goes unseen in writable code, and in a recording that was cut short. */
static void blame_processor(struct run *run, const struct processor *recorded,
                            const struct processor *host)
{
    bool has_strayed = false;
    GARRAY_FOREACH (const struct slice_entry, slice, run->stats.slices)
        has_strayed |= slice->lost;
    if (!has_strayed || processor_is_same_model(recorded, host))
        return;
    g_autofree char *quirks = processor_list_quirks(recorded, UINT32_MAX);
    stats_add_problem(&run->stats,
                      "it was recorded on another processor, %s; that is the cause if the program "
                      "reads undefined flags, or uses %s",
                      recorded->name, quirks ?: "estimates such as rcpps");
}

int replay_main(char **argv)
{
    static struct run run;
    static struct feeder feeder;
    static struct part_writer writer;
    stats_init(&run.stats, now_ns());
    options_parse_for(SUBCOMMAND_REPLAY, &run.options, argv);
    struct slurm_options slurm = slurm_read_options(&run.options.cluster);
    if (slurm.is_wanted)
        return slurm_replay(&slurm, &run.options);
    open_recording(&feeder, &run);
    feeder.first = run.options.first_slice;
    feeder.end =
        recorded_find_end(&run.options, run.options.directory, feeder.recording->slices->len);
    run.stats.slices_expected = feeder.end;
    const struct execution *execution = &feeder.recording->execution;
    run.windows = choose_windows(&run.options, execution->windows);
    pid_t program = recorded_take_facts(&run, execution);

    run_prepare(&run, program);
    feeder_connect(&feeder, &run.pipeline);
    run.rules.first_slice = feeder.first;
    run.rules.tells_forks_late = true;
    run.rules.has_other_processor = !processor_is_same_model(&execution->processor, &feeder.host);
    run_start_merge(&run, program);
    run_start_lanes(&run, true, program);
    run_await_merge(&run);
    check_windows(&run, execution);
    bool makes_part = run.options.part_path != NULL;
    if (makes_part && (run.facts.serial || run.options.tool_has_main))
        FATAL("-partial needs a tool with a reduce, and cannot go with -sp 0");
    /* A part learns which calls are under way at its start by counting the slices before it. */
    feeder.follows_calls = makes_part && run.rules.follows_calls;
    run.windows->needs.positions |= feeder.follows_calls;
    if (run.options.dry_run)
        return EXIT_SUCCESS;
    if (makes_part)
        part_writer_start(&writer, &feeder, run_describe_analysis(&run));
    run_await_lanes(&run, makes_part ? &writer.sink : NULL);
    affinity_pin_tracer();

    feeder_start(&feeder);
    debugger_run(debugger_start(&run.pipeline));
    feeder_finish(&feeder);
    run_finish_lanes(&run);
    blame_processor(&run, &execution->processor, &feeder.host);
    if (!makes_part) {
        recorded_review(&run, execution);
        run_finish_merge(&run);
    } else if (!run.pipeline.scheduler.is_abandoned) {
        part_writer_finish(&writer, execution);
    } else {
        stats_add_problem(&run.stats, "'%s' was not written", run.options.part_path);
    }
    return run_conclude(&run) ? EXIT_SUCCESS : EXIT_SUPERDBI_FAILED;
}
