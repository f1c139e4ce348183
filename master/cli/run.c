#include "master/cli/run.h"

#include "master/cli/options/catalogue.h"
#include "master/cli/windows/selection.h"
#include "master/os/children.h"
#include "master/os/executable.h"
#include "master/os/host.h"
#include "master/os/progress_line.h"
#include "master/os/signals.h"
#include "master/pipeline/sink.h"
#include "master/schedule/policies/policies.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* A lane takes some 7. Most are left for the program's processes, which take one each. */
enum {
    DESCRIPTORS_FOR_A_HOLDER = 32,
};

void run_prepare(struct run *run, pid_t program)
{
    atexit(children_kill_all);
    host_raise_limits();
    signal(SIGXFSZ, SIG_IGN); /* so that a write past the limit fails, in helpers too */
    if (!report_files_prepare(&run->files, &run->options, program))
        exit(EXIT_SUPERDBI_FAILED);
    log_file_start(&run->options, program, run->stats.start_ns);
    run->facts.options = &run->options;
    pipeline_init(&run->pipeline, &run->options, run->windows, &run->stats);
    const char *tool = run->options.tool_path;
    run->rules.follows_calls =
        executable_imports(tool, "sdbi_on_entry") || executable_imports(tool, "sdbi_on_return");
    run->rules.most_holders = (size_t)sysconf(_SC_OPEN_MAX) / DESCRIPTORS_FOR_A_HOLDER;
    run->windows->has_page = run->options.outputs[OUTPUT_PAGE] != NULL;
    int *windows_fd = &run->pipeline.lanes.windows_fd;
    *windows_fd = windows_pack(run->windows, run->facts.kept_variables);
    fatal_if(MIN(*windows_fd, 0), "pass the windows on");
}

void run_start_merge(struct run *run, pid_t program)
{
    fatal_if(merge_link_start(&run->merge, &run->options, program, run->pipeline.lanes.windows_fd),
             "start superdbi-merge");
}

/* The merge may wait for the reader of a named pipe. */
static bool await_greeting(struct merge_link *merge)
{
    sigset_t before = signals_allow_interruption();
    bool has_answered = merge_link_receive(merge);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return has_answered;
}

/* Decides between parallel and serial. `lack` completes "the tool ...", if it cannot slice. */
static void choose_mode(struct run *run, bool may_slice, const char *lack)
{
    const struct options *options = &run->options;
    if (may_slice && options->debug.is_wanted && !options_run_directly(options) &&
        (options->tool_has_main || tool_needs_parts(run->windows->needs))) {
        may_slice = false;
        lack = "cannot run a slice on its own for gdb";
    }
    const bool asks_for_slices = options->slice_ms != 0 || options->sample_ppm != 0 ||
                                 options->part_path != NULL || options->parts != NULL;
    if (may_slice && run->windows->needs.prefers_serial && !asks_for_slices) {
        may_slice = false;
        lack = "gains little from slices with these options";
    }
    bool serial = run->facts.serial = options->serial || !may_slice;
    selection_check_tool(options, run->windows, serial, &run->stats);
    if (serial && !options->serial && !options->quiet)
        fprintf(stderr, "superdbi: the tool %s, so it runs in one lane, as with -sp 0\n", lack);
}

void run_await_merge(struct run *run)
{
    const struct options *options = &run->options;
    int status;
    if (!await_greeting(&run->merge)) {
        if (children_wait(run->merge.pid, &status, 0) > 0 && WIFSIGNALED(status))
            FATAL("%s died of SIG%s while it was loaded", options->tool_path,
                  sigabbrev_np(WTERMSIG(status)));
        exit(EXIT_SUPERDBI_FAILED);
    }
    run->windows->needs = run->merge.latest.needs;
    run->windows->warmup = run->merge.latest.warmup;
    if (!options->tool_has_main)
        choose_mode(run, run->merge.latest.tool_has_reduce, "has no reduce");
}

struct analysis run_describe_analysis(const struct run *run)
{
    return (struct analysis){.tool_name = run->merge.settings[0],
                             .tool_checksum = executable_checksum_at(run->options.tool_path),
                             .is_outside_tool = !catalogue_is_bundled(run->options.tool_path),
                             .settings = run->merge.settings + 1,
                             .windows = run->windows,
                             .sample_ppm = run->options.sample_ppm};
}

void run_start_lanes(struct run *run, bool boots_first, pid_t program)
{
    const struct options *options = &run->options;
    struct lanes *lanes = &run->pipeline.lanes;
    lanes->output = options->tool_has_main ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    if (options->tool_inherits)
        descriptors_set_standard(STDERR_FILENO);
    else
        descriptors_drop_inherited();
    if (options->tool_has_main && lanes->output < 0) /* there is no standard output */
        lanes->output = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    fatal_if(lanes_open(lanes), "open a socket");
    if (options->has_pause)
        stats_add_note(&run->stats, "-pause_tool has no meaning here, since a tool moves from "
                                    "process to process; a crash is shown with its backtrace");
    boots_first &= !options->is_for_elsewhere;
    if (boots_first && !host_allows_descriptors(LEAST_DESCRIPTORS))
        FATAL("a lane needs %d descriptors; raise the hard limit, `ulimit -Hn`", LEAST_DESCRIPTORS);
    /* sdbi_main may write files, which a dry run must not. */
    if (boots_first && !(options->dry_run && options->tool_has_main))
        pipeline_post(&run->pipeline,
                      (struct event){ON_PREPARE, .pid = program, .parent = getpid()});
    if (options->tool_inherits) /* it has them by now */
        descriptors_drop_inherited();
}

/* A tool's main may wait for ever, and there is no program yet to pass a signal to. */
static void await_first_lane(struct run *run)
{
    const struct scheduler *s = &run->pipeline.scheduler;
    const bool has_main = run->options.tool_has_main;
    const sigset_t before = has_main ? signals_allow_interruption() : (sigset_t){0};
    while (s->lanes != NULL && s->lanes->state == SLOT_BOOTING)
        pipeline_serve(&run->pipeline, true);
    if (has_main)
        sigprocmask(SIG_SETMASK, &before, NULL);
}

void run_await_lanes(struct run *run, struct interval_sink *sink)
{
    struct pipeline *p = &run->pipeline;
    const struct scheduler *s = &p->scheduler;
    p->sink = sink != NULL ? sink : merge_sink_open(p, &run->merge);
    await_first_lane(run);

    if (s->is_abandoned)
        FATAL("the first lane did not start, so the program was not run");
    if (run->options.tool_has_main && !run->options.dry_run)
        choose_mode(run, s->prototype != NULL, "knows nothing of slices");
    run->rules.policy = policies_choose(s, run->facts.serial);
    run->rules.sink = p->sink->needs;
    pipeline_post(p, (struct event){ON_BEGIN, .rules = &run->rules});
}

void run_finish_lanes(struct run *run)
{
    struct pipeline *p = &run->pipeline;
    pipeline_post(p, (struct event){.type = ON_RUN_END});
    while (p->scheduler.last_report != LAST_REPORT_NONE)
        pipeline_serve(p, true);
    run->facts.lanes = p->scheduler.pacing.lanes; /* a batch may have given it more */
}

void run_finish_merge(struct run *run)
{
    progress_line_clear();
    if (run->stats.has_tool_status)
        run->facts.program_status = W_EXITCODE(run->stats.tool_exit_code, 0);
    run->facts.end_ns = now_ns();
    report_files_finish_merge(&run->files, &run->merge, &run->stats, &run->facts);
}

bool run_conclude(struct run *run)
{
    progress_line_clear();
    children_kill_all();
    run->facts.end_ns = now_ns();
    bool written = report_files_write(&run->files, &run->stats, &run->facts);
    summary_print(&run->stats, &run->facts);
    if (run->pipeline.lanes.lifelines != NULL && run->pipeline.lanes.lifelines->len > 0) {
        signals_allow_interruption();
        lanes_close(&run->pipeline.lanes);
    }
    return written && stats_is_whole(&run->stats);
}
