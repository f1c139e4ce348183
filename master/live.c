#include "master/live.h"

#include "master/attach/attachment.h"
#include "master/debug/debugger.h"
#include "master/executable.h"
#include "master/host.h"
#include "master/options/environment.h"
#include "master/os/signals.h"
#include "master/run.h"
#include "master/trace/inputs/cpu_model.h"
#include "master/trace/inputs/mirror.h"
#include "master/trace/launch.h"
#include "master/windows/choice.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct live {
    struct run run;
    struct tree tree;
    struct recorder recorder;
    struct debugger *debugger;
    struct attachment attachment;
    struct environment environment;
    int executable_fd;
};

static bool decide_cpuid_trapping(struct run *run)
{
    const struct options *options = &run->options;
    bool traps = !options->no_cpuid_trap && host_can_trap_cpuid();
    if (options->cpu_level != 0 && !traps)
        fatal(EXIT_SUPERDBI_FAILED, "-cpu needs a host that can trap cpuid; leave it out");
    if (options->cpu_level != 0 && !cpu_model_fits_host(options->cpu_level))
        fatal(EXIT_SUPERDBI_FAILED, "this processor lacks x86-64-v%u; give -cpu a lower level",
              options->cpu_level);
    if (!traps)
        ledger_add_note(&run->ledger,
                        "cpuid is not trapped, so the program kept to one core and saw all its "
                        "features");
    return traps;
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
    recorder_start(recorder, &run->scheduler);
    run->scheduler.outlet = &recorder->outlet;
    run->loop.recorder = recorder;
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
        .checksum = executable_checksum(live->executable_fd),
        .processor = processor_of_host(run->options.cpu_level, live->tree.traps_cpuid),
        .windows = options_have_windows(&run->options) ? run->windows : NULL,
        .is_selective = run->options.only != NULL || run->options.shell,
    };
    run->facts.checksum = execution.checksum;
    run->facts.recording = recorder_begin(&live->recorder, &execution);
    processor_free(&execution.processor);
}

static void start_helpers(struct live *live, pid_t program)
{
    struct run *run = &live->run;
    const struct options *options = &run->options;
    struct tree *tree = &live->tree;
    *tree = (struct tree){.options = options, .scheduler = &run->scheduler, .ledger = &run->ledger};
    run->facts.traps_cpuid = tree->traps_cpuid = decide_cpuid_trapping(run);
    run_prepare(run, program, &tree->files);
    tree->root = program;
    mirror_init(tree->traps_cpuid);
    run_require(event_loop_init(&run->loop, tree, &run->scheduler), "wait for events");
    if (options->subcommand == SUBCOMMAND_RECORD)
        start_recording(run, &live->recorder);
    else
        start_analysis(run, program);
    run_await_lanes(run);
    if (options->dry_run)
        exit(EXIT_SUCCESS);
    live->debugger = debugger_start(run, NULL);
}

static void attach_to_program(struct live *live)
{
    struct run *run = &live->run;
    run->facts.executable = attachment_prepare(&run->options, &live->executable_fd);
    start_helpers(live, run->options.pid);
    run->loop.attachment = &live->attachment;
    attachment_begin(&live->attachment, &live->tree);
    if (run->options.subcommand == SUBCOMMAND_RECORD)
        describe_recording(live);
}

static void start_program(struct live *live, char *const *profiled)
{
    struct run *run = &live->run;
    const struct options *options = &run->options;
    struct tree *tree = &live->tree;
    const char *executable = run->facts.executable = executable_find(options->command[0]);
    live->executable_fd = open(executable, O_RDONLY | O_CLOEXEC);
    live->environment = environment_make(options, profiled);
    run->facts.kept_variables = live->environment.kept;
    run->facts.dropped_variables = live->environment.dropped;
    struct launch launch;
    launch_prepare(&launch, executable, options, live->environment.whole, &run->ledger);
    start_helpers(live, launch.pid);
    if (!options->quiet)
        environment_tell_dropped(&live->environment);

    bool is_traced = executable_inspect(launch.path) != EXECUTABLE_PRIVILEGED;
    int core = affinity_pin_tracer();
    run->scheduler.cpuid_core = tree->traps_cpuid ? CPUID_JOURNALLED : core;
    struct tracee root;
    launch_start(&launch, &root, is_traced);
    if (options->subcommand == SUBCOMMAND_RECORD)
        describe_recording(live);
    if (is_traced)
        tree_begin(tree, &root);
    else
        ledger_add_problem(&run->ledger, "it is %s, so it ran natively, unanalysed",
                           executable_kind_name(EXECUTABLE_PRIVILEGED));
}

/* The result of a lone program names that, and not the shell that has started it. */
static void look_past_shell(struct live *live)
{
    struct run *run = &live->run;
    if (!run->options.shell || utarray_len(&run->ledger.processes) != 1)
        return;
    run->facts.executable = ledger_process(&run->ledger, 0)->executable;
    close(live->executable_fd);
    live->executable_fd = open(run->facts.executable, O_RDONLY | O_CLOEXEC);
}

/* Returns whether all was written, and is whole. */
static bool report(struct live *live)
{
    struct run *run = &live->run;
    if (run->options.only != NULL && utarray_len(&run->ledger.processes) == 0)
        ledger_add_problem(&run->ledger, "no program that -only names was run");
    choice_review_run(run->windows, &run->ledger);
    look_past_shell(live);
    run->facts.lanes = run->scheduler.pacing.lanes; /* a batch may have given it more */
    run->facts.cpu = cpu_model_host_name();
    /* Whether it was killed in time or ended by itself must not show. */
    run->facts.program_status = live->tree.has_exited ? W_EXITCODE(0, 0) : live->tree.root_status;
    if (run->options.subcommand == SUBCOMMAND_RECORD) {
        recorder_finish(&live->recorder, run->facts.program_status);
    } else {
        run->facts.checksum = executable_checksum(live->executable_fd);
        run_finish_merge(run);
    }
    return run_conclude(run);
}

static int run_program(enum subcommand subcommand, int argc, char **argv)
{
    static struct live live;
    struct run *run = &live.run;
    ledger_init(&run->ledger);
    options_parse_for(subcommand, &run->options, argc, argv);
    static char **profiled;
    run->windows = choice_make_windows(&run->options, &profiled);
    if (run->options.pid != 0)
        attach_to_program(&live);
    else
        start_program(&live, profiled);
    debugger_run(live.debugger);
    while (!tree_has_ended(&live.tree))
        event_loop_turn(&run->loop);

    if (run->options.pid != 0)
        attachment_conclude(&live.attachment);
    if (!report(&live))
        return EXIT_SUPERDBI_FAILED;
    /* How an attached process has ended is for its own parent. */
    bool is_ours = run->options.pid == 0 || run->ledger.has_tool_status;
    int status = is_ours ? run->facts.program_status : 0;
    if (WIFSIGNALED(status)) /* so that our parent sees what it would have seen of the program */
        signals_die_of(WTERMSIG(status));
    return WEXITSTATUS(status);
}

int live_main(int argc, char **argv)
{
    return run_program(SUBCOMMAND_NONE, argc, argv);
}

int record_main(int argc, char **argv)
{
    return run_program(SUBCOMMAND_RECORD, argc, argv);
}
