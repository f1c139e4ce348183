#include "master/debug/debugger.h"

#include "master/debug/direct_target.h"
#include "master/debug/replay/journey.h"
#include "master/debug/session.h"
#include "master/os/host.h"
#include "master/os/signals.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>

/* The program must not run, and perhaps end, while its user is still starting gdb. */
static void await_gdb(struct connection *connection)
{
    connection_announce(connection);
    sigset_t before = signals_allow_interruption();
    while (connection->socket < 0) {
        poll(&(struct pollfd){.fd = connection->listener, .events = POLLIN}, 1, -1);
        connection_serve(connection);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
}

struct debugger *debugger_start(struct pipeline *pipeline)
{
    const struct options *options = pipeline->scheduler.options;
    if (!options->debug.is_wanted)
        return NULL;
    const struct target *target = options_run_directly(options) ? &direct_target : &replay_target;
    struct debugger *d = g_malloc0(target->size);
    d->target = target;
    d->pipeline = pipeline;
    d->poller = epoll_create1(EPOLL_CLOEXEC);
    d->watched_socket = -1;
    fatal_if(d->poller >= 0 ? event_loop_watch(&pipeline->loop, d->poller, NULL) : -errno,
             "wait for gdb");
    d->points = g_array_new(FALSE, FALSE, sizeof(struct debug_point));
    d->files = g_hash_table_new(NULL, NULL);
    struct processor host = processor_of_host(0, true);
    d->layout = host.layout;
    processor_free(&host);
    target->open(d);
    connection_listen(&d->connection, &options->debug);
    if (!options->debug.runs_first)
        await_gdb(&d->connection);
    return d;
}

/* For -appdebug_enable. Returns whether there is something to look at. */
static bool run_to_first_stop(struct debugger *d, struct arrival *arrival)
{
    const struct move onwards = {.actions = &(struct resume_action){0}, .action_count = 1};
    memset(d->passes_signal, true, sizeof d->passes_signal);
    do
        *arrival = d->target->move(d, &onwards);
    while (arrival->kind == ARRIVED_IN_NEW_IMAGE);
    memset(d->passes_signal, false, sizeof d->passes_signal);
    if (arrival->kind == ARRIVED_AT_TOOL_STOP)
        fprintf(stderr, "superdbi: the tool has stopped the program: %s\n", arrival->message);
    else if (arrival->kind == ARRIVED_AT_SIGNAL)
        fprintf(stderr, "superdbi: SIG%s kills the program\n", sigabbrev_np(arrival->signal));
    else
        return false;
    connection_announce(&d->connection);
    return true;
}

void debugger_run(struct debugger *d)
{
    if (d == NULL)
        return;
    struct pipeline *p = d->pipeline;
    const struct options *options = p->scheduler.options;
    struct arrival arrival = {.kind = ARRIVED};
    bool is_killed = d->target->begin(d) &&
                     (!options->debug.runs_first || run_to_first_stop(d, &arrival)) &&
                     session_run(d, arrival);
    connection_close(&d->connection);
    d->target->close(d);
    event_loop_forget(&p->loop, d->poller);
    if (is_killed && options->pid == 0) {
        stats_add_problem(p->scheduler.stats,
                          "gdb has killed the program; `detach` lets it run on");
        pipeline_abandon(p, NULL);
    }
    if ((is_killed || options->pid != 0) && p->source->end_program != NULL)
        p->source->end_program(p->source);
}
