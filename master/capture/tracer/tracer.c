#include "master/capture/tracer/tracer.h"

#include "master/capture/memory/file_calls.h"
#include "master/capture/tracer/control.h"
#include "master/capture/turns/turns.h"
#include "master/os/children.h"
#include "master/os/host.h"
#include "master/os/processor.h"
#include "master/os/signals.h"

#include <utlist.h>

#define TICK_NS MILLISECOND_NS

static struct tracer *tracer_of(const struct interval_source *source)
{
    return CONTAINER_OF(source, struct tracer, source);
}

static void set_ticker(const struct tracer *tracer, long period_ns)
{
    timer_settime(tracer->ticker, 0, &(struct itimerspec){{0, period_ns}, {0, period_ns}}, NULL);
}

/* Returns false at a tick. A timeout would do, but setting one costs as much as this saves. */
static bool await_child(void)
{
    sigset_t child = SIGNAL_SET(SIGCHLD);
    siginfo_t info;
    return sigwaitinfo(&child, &info) == SIGCHLD && info.si_code != SI_TIMER;
}

/* A few at a time, so that a process that makes calls without end leaves time for the rest. Stops
 * come in bursts, and while a lone thread runs, nothing else needs looking at between them. */
static bool reap_children(struct tracer *tracer)
{
    enum {
        AT_A_TIME = 48
    };
    bool has_more = true, is_ticking = false, has_ticked = false;
    for (int count = 0, status; count < AT_A_TIME && has_more && !has_ticked; count++) {
        pid_t pid = children_wait(-1, &status, WNOHANG);
        has_more = pid > 0;
        if (has_more && !tree_on_status(&tracer->tree, pid, status))
            lanes_on_exit(&tracer->tree.pipeline->lanes, pid);
        if (!has_more || !tracer->has_ticker || !tree_runs_lone_thread(&tracer->tree, pid) ||
            children_have_news())
            continue;
        if (!is_ticking)
            set_ticker(tracer, TICK_NS);
        is_ticking = true;
        has_ticked = !await_child();
    }
    if (is_ticking)
        set_ticker(tracer, 0);
    return has_more;
}

static void advance(struct interval_source *source)
{
    struct tracer *tracer = tracer_of(source);
    struct tree *tree = &tracer->tree;
    struct event_loop *loop = &tree->pipeline->loop;
    uint64_t deadline =
        tracer->attachment != NULL ? attachment_poll(tracer->attachment) : tree_poll(tree);
    /* Our own copy of the Ctrl-C that ended the program must not pass for a second one. */
    if (tree->root_has_ended && !tracer->is_finishing) {
        event_loop_read_signals(loop);
        tracer->is_finishing = true;
    }
    struct signalfd_siginfo fault;
    if (signals_fetch_sent_fault(&fault))
        forwarding_on_signal(tracer, &fault);
    forwarding_stop_with_program(tracer);
    const bool is_crowd = crowd_review(tracer);
    if (is_crowd && deadline != 0)
        deadline = crowd_guess(tracer) ? 0 : MIN(deadline, crowd_next_sweep_ns(tracer));
    bool is_pressing = loop->may_have_news || children_have_news() || tree_has_ended(tree);
    pipeline_wait(tree->pipeline, is_pressing ? 0 : deadline);
    if (is_crowd)
        crowd_reap(tracer);
    else if (loop->may_have_news || children_have_news())
        loop->may_have_news = reap_children(tracer);
}

static struct source_status get_status(const struct interval_source *source)
{
    const struct tracer *tracer = tracer_of(source);
    return (struct source_status){.is_alone = tree_is_one_process(&tracer->tree),
                                  .is_drain_wanted = pauses_want_drain(&tracer->tree),
                                  .has_program_ended = tracer->tree.root_has_ended,
                                  .is_exhausted = tree_has_ended(&tracer->tree),
                                  .is_asked_to_end = tracer->is_asked_to_end};
}

static bool take_status(struct interval_source *source, pid_t pid, int status)
{
    return tree_on_status(&tracer_of(source)->tree, pid, status);
}

static void explain_loss(struct interval_source *source, const struct interval *interval)
{
    struct tree *tree = &tracer_of(source)->tree;
    struct process *p;
    DL_SEARCH_SCALAR(tree->processes, p, timeline, interval->timeline);
    if (p == NULL || p->has_named_outsider)
        return;
    g_autofree char *files = outsiders_name_changed_files(&p->mappings.views);
    if (files != NULL)
        stats_add_problem(tree->stats,
                          "a process that superdbi does not follow has changed a file that the "
                          "program has mapped: %s",
                          files);
    g_autofree char *names =
        interval->has_strayed ? outsiders_name_memory(&p->mappings.views, tree->stats) : NULL;
    if (names != NULL)
        stats_add_problem(tree->stats,
                          "a process that superdbi does not follow may have written to shared "
                          "memory, which cannot be replayed: %s",
                          names);
    p->has_named_outsider = files != NULL || names != NULL;
}

static void end_program(struct interval_source *source)
{
    struct tree *tree = &tracer_of(source)->tree;
    tree->is_leaving |= tree->is_attached;
    EACH_NODE (p, tree->is_attached ? NULL : tree->processes) {
        if (!p->has_ended)
            kill(p->pid, SIGKILL);
    }
}

void tracer_connect(struct tracer *tracer, struct pipeline *pipeline, pid_t program,
                    bool traps_cpuid)
{
    const struct scheduler *s = &pipeline->scheduler;
    *tracer = (struct tracer){
        .source = {get_status, advance, take_status, explain_loss, end_program},
        .tree = {s->options, pipeline, s, s->stats, .traps_cpuid = traps_cpuid, .root = program}};
    control_connect(tracer);
    pipeline->source = &tracer->source;
    pipeline->lanes.files = &tracer->tree.files;
    self_traps_init(traps_cpuid);
    /* The tracer of -pid has a process group of its own, and hears only of these. */
    sigset_t taken = SIGNAL_SET(SIGHUP, SIGINT, SIGQUIT, SIGTERM);
    if (s->options->pid == 0) {
        sigset_t all = signals_take_all();
        sigorset(&taken, &taken, &all);
    }
    event_loop_open(&pipeline->loop, taken);
    pipeline->loop.on_signal = forwarding_on_signal;
    pipeline->loop.context = tracer;
    if (s->options->pid == 0)
        group_canary_start();
    struct sigevent tick = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCHLD};
    tracer->has_ticker = timer_create(CLOCK_MONOTONIC, &tick, &tracer->ticker) == 0;
}
