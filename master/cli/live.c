/* A live run and `superdbi record`: starts the program, or attaches to it, and follows it. */
#include "master/capture/tracer/tracer.h"
#include "master/cli/commands.h"
#include "master/cli/options/environment.h"
#include "master/cli/options/table.h"
#include "master/cli/run.h"
#include "master/cli/windows/selection.h"
#include "master/debug/debugger.h"
#include "master/os/executable.h"
#include "master/os/host.h"
#include "master/os/proc.h"
#include "master/os/signals.h"
#include "master/ptrace/launch.h"
#include "master/recording/recorder/recorder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct live {
    struct run run;
    struct tracer tracer;
    struct recorder recorder;
    struct debugger *debugger;
    struct attachment attachment;
    struct environment environment;
    int executable_fd;
};

/* Whether the kernel is to trap it. */
static bool decide_cpuid_trapping(const struct options *options)
{
    if (options->is_for_elsewhere)
        return false;
    if (options->cpu_level != 0 && !cpu_model_fits_host(options->cpu_level))
        FATAL("this processor lacks x86-64-v%u; give -cpu a lower level", options->cpu_level);
    return !options->no_cpuid_trap && !options->shows_real_cpu && host_can_trap_cpuid();
}

static void start_analysis(struct run *run, pid_t program)
{
    run_start_merge(run, program);
    run_start_lanes(run, true, program);
    run_await_merge(run);
}

/* Lanes are needed only to count the way to windows. */
static void start_recording(struct run *run, struct recorder *recorder)
{
    recorder_start(recorder, &run->pipeline);
    run->windows->needs.regions = true; /* some tool may want the warm-up */
    run_start_lanes(run, options_have_windows(&run->options), 0);
}

static void describe_recording(struct live *live)
{
    struct run *run = &live->run;
    struct execution execution = {
        .options = run->options.own_words,
        .command = run->options.command,
        .variables = run->facts.kept_variables,
        .executable = (char *)run->facts.executable,
        .checksum = (char *)run->facts.checksum,
        .processor = processor_of_host(run->options.cpu_level, live->tracer.tree.traps_cpuid),
        .windows = options_have_windows(&run->options) ? run->windows : NULL,
        .start_ns = run->windows->lifetime.start_ns,
        .host = g_str_hash(g_get_host_name()),
        .is_selective = run->options.only != NULL || run->options.shell,
    };
    run->facts.recording = recorder_begin(&live->recorder, &execution);
    processor_free(&execution.processor);
}

static void start_helpers(struct live *live, pid_t program)
{
    struct run *run = &live->run;
    const struct options *options = &run->options;
    const bool traps_cpuid = decide_cpuid_trapping(options);
    run_prepare(run, program);
    tracer_connect(&live->tracer, &run->pipeline, program, traps_cpuid);
    bool records = options->subcommand == SUBCOMMAND_RECORD;
    if (records)
        start_recording(run, &live->recorder);
    else
        start_analysis(run, program);
    /* While the first lane boots. -shell's program is not known yet. */
    if (records || !options->shell)
        run->facts.checksum = executable_checksum(live->executable_fd);
    run_await_lanes(run, records ? &live->recorder.sink : NULL);
    if (options->dry_run)
        exit(EXIT_SUCCESS);
    live->debugger = debugger_start(&run->pipeline);
}

static void attach_to_program(struct live *live)
{
    struct run *run = &live->run;
    run->facts.executable = attachment_prepare(&run->options, &live->executable_fd);
    host_heed_address_limit(run->options.pid);
    start_helpers(live, run->options.pid);
    live->tracer.attachment = &live->attachment;
    attachment_begin(&live->attachment, &live->tracer.tree);
    if (run->options.subcommand == SUBCOMMAND_RECORD)
        describe_recording(live);
}

static void start_program(struct live *live, char *const *profiled)
{
    struct run *run = &live->run;
    const struct options *options = &run->options;
    struct tree *tree = &live->tracer.tree;
    const char *executable = run->facts.executable = executable_find(options->command[0]);
    live->executable_fd = open(executable, O_RDONLY | O_CLOEXEC);
    live->environment = environment_make(options, profiled);
    run->facts.kept_variables = live->environment.kept;
    run->facts.dropped_variables = live->environment.dropped;
    struct launch launch;
    launch_prepare(&launch, executable, options, live->environment.whole, &run->stats);
    start_helpers(live, launch.pid);
    if (!options->quiet)
        environment_tell_dropped(&live->environment);

    bool is_traced = executable_inspect(launch.path) != EXECUTABLE_PRIVILEGED;
    int core = affinity_pin_tracer();
    run->pipeline.lanes.cpuid_core = tree->traps_cpuid ? CPUID_JOURNALLED : core;
    struct tracee root;
    launch_start(&launch, &root, is_traced);
    if (options->subcommand == SUBCOMMAND_RECORD)
        describe_recording(live);
    if (is_traced)
        tree_begin(tree, &root);
    else
        stats_add_problem(&run->stats, "it is %s, so it ran natively, unanalysed",
                          executable_kind_name(EXECUTABLE_PRIVILEGED));
}

/* With -shell, the result names a lone program, and not the shell that has started it. */
static void look_past_shell(struct live *live)
{
    struct run *run = &live->run;
    if (!run->options.shell || run->stats.processes->len != 1)
        return;
    run->facts.executable = stats_process(&run->stats, 0)->executable;
    close(live->executable_fd);
    live->executable_fd = open(run->facts.executable, O_RDONLY | O_CLOEXEC);
}

/* Returns whether all was written, and is whole. */
static bool report(struct live *live)
{
    struct run *run = &live->run;
    if (run->options.only != NULL && run->stats.processes->len == 0)
        stats_add_problem(&run->stats, "no program that -only names was run");
    selection_review_run(run->windows, &run->stats);
    look_past_shell(live);
    run_finish_lanes(run);
    run->facts.cpu = cpu_model_host_name();
    /* Under -exit, the status must not depend on whether superdbi killed the program in time. */
    run->facts.program_status =
        live->tracer.tree.has_exited ? W_EXITCODE(0, 0) : live->tracer.tree.root_status;
    if (run->options.subcommand == SUBCOMMAND_RECORD) {
        recorder_finish(&live->recorder, run->facts.program_status);
    } else {
        if (run->options.shell)
            run->facts.checksum = executable_checksum(live->executable_fd);
        run_finish_merge(run);
    }
    return run_conclude(run);
}

static struct lifetime find_lifetime(pid_t attached)
{
    if (attached == 0)
        return (struct lifetime){file_time_ns(), NO_END, geteuid()};
    return (struct lifetime){proc_start_ns(attached), NO_END,
                             (uint32_t)proc_status_number(attached, "\nUid:", 10)};
}

static int run_program(enum subcommand subcommand, char **argv)
{
    static struct live live;
    struct run *run = &live.run;
    stats_init(&run->stats, now_ns());
    options_parse_for(subcommand, &run->options, argv);
    if (run->options.probes)
        probed_run(&run->options);
    static char **profiled;
    run->windows = selection_make_windows(&run->options, &profiled);
    run->windows->lifetime = find_lifetime(run->options.pid);
    if (run->options.pid != 0)
        attach_to_program(&live);
    else
        start_program(&live, profiled);
    debugger_run(live.debugger);
    while (!tree_has_ended(&live.tracer.tree))
        live.tracer.source.advance(&live.tracer.source);

    if (run->options.pid != 0)
        attachment_conclude(&live.attachment);
    if (!report(&live))
        return EXIT_SUPERDBI_FAILED;
    /* An attached process's status belongs to its own parent. */
    bool is_ours = run->options.pid == 0 || run->stats.has_tool_status;
    int status = is_ours ? run->facts.program_status : 0;
    if (WIFSIGNALED(status)) /* so that our parent sees what it would have seen of the program */
        signals_die_of(WTERMSIG(status));
    return WEXITSTATUS(status);
}

int live_main(char **argv)
{
    return run_program(SUBCOMMAND_NONE, argv);
}

int record_main(char **argv)
{
    return run_program(SUBCOMMAND_RECORD, argv);
}
