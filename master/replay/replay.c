/* `superdbi replay`: checks the recording against the host and the options, and has it analysed. */
#include "master/slurm/replay.h"
#include "master/debug/debugger.h"
#include "master/host.h"
#include "master/replay/commands.h"
#include "master/replay/feeder.h"
#include "master/replay/origin.h"
#include "master/replay/part_writer.h"
#include "master/trace/affinity.h"
#include "master/windows/choice.h"

#include <inttypes.h>

static void open_recording(struct feeder *feeder)
{
    const char *directory = feeder->run->options.directory;
    GError *error = NULL;
    feeder->recording = recording_open(directory, &error);
    feeder->host = processor_of_host(0, true);
    /* A dry run may be for other hosts, as that of -slurm is. */
    if (feeder->recording == NULL ||
        (!feeder->run->options.dry_run &&
         !processor_fits(&feeder->recording->execution.processor, &feeder->host, &error)))
        fatal(EXIT_SUPERDBI_FAILED, "cannot replay '%s': %s", directory, error->message);
    const char *const members[] = {INDEX_NAME, DATA_NAME};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        g_autofree char *path = g_build_filename(directory, members[i], NULL);
        origin_protect(&feeder->run->options, path);
    }
}

static void choose_slices(struct feeder *feeder)
{
    const struct options *options = &feeder->run->options;
    uint64_t count = feeder->recording->slices->len;
    feeder->first = options->first_slice;
    feeder->end = options->last_slice != NO_END ? options->last_slice + 1 : count;
    if (count == 0)
        fatal(EXIT_SUPERDBI_FAILED, "cannot replay '%s': it holds no finished slice",
              options->directory);
    if (feeder->first >= count || feeder->end > count)
        fatal(EXIT_SUPERDBI_FAILED, "-slices goes too far: '%s' has the slices 0-%" PRIu64,
              options->directory, count - 1);
    feeder->run->ledger.slices_expected = feeder->end;
}

static struct windows *choose_windows(const struct options *options, const struct windows *kept)
{
    if (kept != NULL && options->debug.is_wanted)
        fatal(EXIT_SUPERDBI_FAILED,
              "-appdebug needs the whole run, and '%s' keeps only the slices of its windows",
              options->directory);
    if (kept == NULL || options_have_windows(options) || options->windows.has_skip)
        return choice_make_windows(options, NULL);
    struct windows *windows =
        g_memdup2(kept, sizeof *kept + kept->region_count * sizeof *kept->regions);
    windows->is_sample = options->sample_ppm != 0;
    if (options->windows.has_warmup)
        windows->warmup = options->windows.warmup;
    if (windows->is_sample && windows->is_from_file)
        fatal(EXIT_SUPERDBI_FAILED, "-sample would leave holes in the recording's regions");
    return windows;
}

static bool is_kept(const struct windows *kept, uint64_t start, uint64_t end)
{
    while (start < end) {
        struct stretch stretch = windows_find_stretch(kept, start);
        if (!stretch_is_shown(stretch))
            return false;
        start = stretch.end;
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
        fatal(EXIT_SUPERDBI_FAILED,
              "'%s' keeps only the slices of its own windows, and these reach outside them. Give "
              "none, or some within; it was recorded with: %s",
              run->options.directory, made);
}

static void warn_of_vendor(struct run *run, const struct processor *recorded,
                           const struct processor *host)
{
    bool has_strayed = false;
    const struct slice_entry *slice;
    ARRAY_FOREACH (slice, &run->ledger.slices)
        has_strayed |= slice->lost;
    if (strcmp(recorded->vendor, host->vendor) != 0)
        (has_strayed ? ledger_add_problem
                     : ledger_add_note)(&run->ledger,
                                        "it was recorded on %s; on another vendor's processor a "
                                        "slice may diverge, since undefined "
                                        "flags and approximations such as rcpps differ",
                                        recorded->name);
}

int replay_main(int argc, char **argv)
{
    static struct run run;
    static struct feeder feeder = {.run = &run};
    static struct part_writer writer;
    ledger_init(&run.ledger);
    options_parse_for(SUBCOMMAND_REPLAY, &run.options, argc, argv);
    struct slurm_options slurm = slurm_read_options(&run.options.cluster);
    if (slurm.is_wanted)
        return slurm_replay(&slurm, &run.options);
    open_recording(&feeder);
    choose_slices(&feeder);
    const struct execution *execution = &feeder.recording->execution;
    run.windows = choose_windows(&run.options, execution->windows);
    pid_t program = origin_take(&run, execution);

    struct scheduler *s = &run.scheduler;
    run_prepare(&run, program, &feeder.files);
    s->recorded = &execution->processor;
    s->cpuid_core = run.facts.traps_cpuid ? CPUID_JOURNALLED : CPUID_STORED;
    run_require(event_loop_init(&run.loop, NULL, s), "wait for events");
    run_start_merge(&run, program);
    run_start_lanes(&run, true, program);
    run_await_merge(&run);
    check_windows(&run, execution);
    if (run.options.part_path != NULL && (s->serial || run.options.tool_has_main))
        fatal(EXIT_SUPERDBI_FAILED,
              "-partial needs a tool with a reduce, and cannot go with -sp 0");
    /* A part learns which calls are under way at its start by counting the slices before it. */
    feeder.follows_calls = run.options.part_path != NULL && s->follows_calls;
    run.windows->needs.positions |= feeder.follows_calls;
    if (run.options.dry_run)
        return EXIT_SUCCESS;
    if (run.options.part_path != NULL) {
        part_writer_start(&writer, &run, feeder.first, feeder.end, feeder.recording->slices->len);
        s->outlet = &writer.outlet;
    }
    run_await_lanes(&run);
    affinity_pin_tracer();

    feeder_start(&feeder);
    debugger_run(debugger_start(&run, &feeder));
    feeder_finish(&feeder);
    warn_of_vendor(&run, &execution->processor, &feeder.host);
    if (s->outlet == NULL) {
        origin_review(&run, execution);
        run_finish_merge(&run);
    } else if (!s->abandoned) {
        part_writer_finish(&writer, execution);
    } else {
        ledger_add_problem(&run.ledger, "'%s' was not written", run.options.part_path);
    }
    return run_conclude(&run) ? EXIT_SUCCESS : EXIT_SUPERDBI_FAILED;
}
