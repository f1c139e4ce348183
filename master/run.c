#include "master/run.h"

#include "master/children.h"
#include "master/executable.h"
#include "master/host.h"
#include "master/report/summary.h"
#include "master/windows/choice.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

void run_require(int err, const char *action)
{
    if (err)
        fatal(EXIT_SUPERDBI_FAILED, "cannot %s: %s", action, strerror(-err));
}

void run_prepare(struct run *run, pid_t program, const struct files *files)
{
    atexit(children_kill_all);
    host_raise_limits();
    signal(SIGXFSZ, SIG_IGN); /* helpers inherit that, and so a write fails and is explained */
    if (!report_files_prepare(&run->files, &run->options, program))
        exit(EXIT_SUPERDBI_FAILED);
    run->facts.options = &run->options;
    run->scheduler = (struct scheduler){.options = &run->options,
                                        .ledger = &run->ledger,
                                        .merge = &run->merge,
                                        .files = files,
                                        .windows = run->windows};
    const char *tool = run->options.tool_path;
    run->scheduler.follows_calls =
        executable_imports(tool, "sdbi_on_entry") || executable_imports(tool, "sdbi_on_return");
    run->windows_fd = windows_pack(run->windows, run->facts.kept_variables);
    run_require(MIN(run->windows_fd, 0), "pass the windows on");
}

void run_start_merge(struct run *run, pid_t program)
{
    run_require(merge_link_start(&run->merge, &run->options, program, run->windows_fd),
                "start superdbi-merge");
}

sigset_t run_allow_interruption(void)
{
    sigset_t requests, before;
    sigemptyset(&requests);
    sigaddset(&requests, SIGINT);
    sigaddset(&requests, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &requests, &before);
    return before;
}

/* The merge may wait for the reader of a named pipe. */
static bool await_greeting(struct merge_link *merge)
{
    sigset_t before = run_allow_interruption();
    bool has_answered = merge_link_receive(merge);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return has_answered;
}

/* `lack` follows "the tool". */
static void choose_mode(struct run *run, bool may_slice, const char *lack)
{
    const struct options *options = &run->options;
    struct tool_needs needs = run->windows->needs;
    if (may_slice && options->debug.is_wanted &&
        (options->tool_has_main || needs.positions || needs.regions || needs.interval != 0)) {
        may_slice = false;
        lack = "cannot run a slice on its own for gdb";
    }
    bool serial = run->scheduler.serial = options->serial || !may_slice;
    choice_check_tool(options, run->windows, serial, &run->ledger);
    if (serial && !options->serial && !options->quiet)
        fprintf(stderr, "superdbi: the tool %s, so it runs in one lane, as with -sp 0\n", lack);
}

void run_await_merge(struct run *run)
{
    const struct options *options = &run->options;
    int status;
    if (!await_greeting(&run->merge)) {
        if (children_wait(run->merge.pid, &status, 0) > 0 && WIFSIGNALED(status))
            fatal(EXIT_SUPERDBI_FAILED, "%s died of SIG%s while it was loaded", options->tool_path,
                  sigabbrev_np(WTERMSIG(status)));
        exit(EXIT_SUPERDBI_FAILED);
    }
    run->windows->needs = run->merge.latest.needs;
    if (!options->tool_has_main)
        choose_mode(run, run->merge.latest.tool_has_reduce, "has no reduce");
}

void run_start_lanes(struct run *run, bool boots_first, pid_t program)
{
    const struct options *options = &run->options;
    struct lanes *lanes = &run->scheduler.lanes;
    int output = options->tool_has_main ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    descriptors_drop_inherited();
    if (options->tool_has_main && output < 0) /* there is no standard output */
        output = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    run_require(lanes_init(lanes, options, run->windows_fd, output, run->loop.poller),
                "open a socket");
    if (options->has_pause)
        ledger_add_note(&run->ledger, "-pause_tool has no meaning here, since a tool moves from "
                                      "process to process; a crash is shown with its backtrace");
    if (boots_first && !host_allows_descriptors(LEAST_DESCRIPTORS))
        fatal(EXIT_SUPERDBI_FAILED,
              "a lane needs %d descriptors; raise the hard limit, `ulimit -Hn`", LEAST_DESCRIPTORS);
    /* sdbi_main may write files, which a dry run must not. */
    if (boots_first && !(options->dry_run && options->tool_has_main))
        run_require(lane_boot(lanes, lanes->list, program, getpid()), "start superdbi-boot");
}

void run_await_lanes(struct run *run)
{
    const struct options *options = &run->options;
    struct scheduler *s = &run->scheduler;
    run_require(event_loop_watch_scheduler(&run->loop), "wait for events");
    while (s->lanes.list->state == LANE_BOOTING)
        event_loop_serve(&run->loop, true);
    if (s->abandoned)
        fatal(EXIT_SUPERDBI_FAILED, "the first lane did not start, so the program was not run");
    if (options->tool_has_main && !options->dry_run)
        choose_mode(run, s->original != NULL, "knows nothing of slices");
    s->lanes.limit = s->serial ? SIZE_MAX : options->lanes + (s->original != NULL);
    s->pacing = (struct pacing){.lanes = s->serial ? 1 : options->lanes,
                                .fixed_slice_ns = options->slice_ms * MILLISECOND_NS,
                                .memory_bytes = options->memory_bytes,
                                .is_recording = scheduler_is_recording(s),
                                .debugged_lanes = options->debug.is_wanted ? options->lanes : 0};
    run->facts.serial = s->serial;
    run->facts.lanes = s->pacing.lanes;
}

static void await_last_report(struct run *run)
{
    struct scheduler *s = &run->scheduler;
    s->last_report = LAST_REPORT_DUE;
    while (s->last_report != LAST_REPORT_SENT && !s->abandoned)
        event_loop_serve(&run->loop, true);
}

void run_finish_merge(struct run *run)
{
    summary_clear_progress();
    if (run->scheduler.original != NULL && utarray_len(&run->ledger.processes) > 0)
        await_last_report(run);
    if (run->ledger.has_tool_status)
        run->facts.program_status = run->ledger.tool_status;
    run->facts.end_ns = now_ns();
    report_files_finish_merge(&run->files, &run->merge, &run->ledger, &run->facts);
}

bool run_conclude(struct run *run)
{
    summary_clear_progress();
    children_kill_all();
    run->facts.end_ns = now_ns();
    bool written = report_files_write(&run->files, &run->ledger, &run->facts);
    summary_print(&run->ledger, &run->facts);
    if (utarray_len(&run->scheduler.lanes.lifelines) > 0) {
        run_allow_interruption();
        lanes_finish(&run->scheduler.lanes);
    }
    return written && ledger_is_whole(&run->ledger);
}
