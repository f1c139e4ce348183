#include "master/debug/debugger.h"

#include "master/children.h"
#include "master/debug/gdb/session.h"
#include "master/executable.h"
#include "master/host.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <utlist.h>

static void watch_connection(struct debugger *d)
{
    int fd = d->connection.socket >= 0 ? d->connection.socket : d->connection.listener;
    if (fd != d->watched_socket)
        epoll_ctl(d->poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
    d->watched_socket = fd;
}

void debugger_wait(struct debugger *d)
{
    struct event_loop *loop = &d->run->loop;
    watch_connection(d);
    if (loop->tree != NULL)
        event_loop_turn(loop);
    else
        event_loop_serve(loop, true);
    connection_serve(&d->connection);
    d->connection.is_closed |= loop->is_asked_to_end;
    runners_serve(&d->viewers);
    runners_serve(&d->probers);
}

void debugger_tell_problems(struct debugger *d)
{
    const UT_array *problems = &d->run->ledger.problems;
    for (; d->problems_told < utarray_len(problems); d->problems_told++)
        connection_print(&d->connection, "The result is not whole: %s\n",
                         *(char **)_utarray_eltptr(problems, d->problems_told));
}

bool debugger_may_kill(const struct debugger *d)
{
    return d->run->loop.tree != NULL && d->run->options.pid == 0;
}

/* The program is not to run, and perhaps to end, while its user is still starting gdb. */
static void await_gdb(struct connection *connection)
{
    connection_announce(connection);
    sigset_t before = run_allow_interruption();
    while (connection->socket < 0) {
        poll(&(struct pollfd){.fd = connection->listener, .events = POLLIN}, 1, -1);
        connection_serve(connection);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
}

struct debugger *debugger_start(struct run *run, struct feeder *feeder)
{
    const struct options *options = &run->options;
    if (!options->debug.is_wanted)
        return NULL;
    struct debugger *d = allocate(sizeof *d);
    d->run = run;
    d->poller = epoll_create1(EPOLL_CLOEXEC);
    d->watched_socket = -1;
    run_require(d->poller >= 0 ? event_loop_wake_for(&run->loop, d->poller) : -errno,
                "wait for gdb");
    d->tool_can_stop = executable_imports(options->tool_path, "sdbi_debug_stop");
    d->points = g_array_new(FALSE, FALSE, sizeof(struct debug_point));
    d->files = g_hash_table_new(NULL, NULL);
    struct processor host = processor_of_host(0, true);
    d->layout = host.layout;
    processor_free(&host);
    history_init(&d->history, run, feeder);
    runners_init(&d->viewers, &d->history, STEERED_VIEWER, d->poller);
    runners_init(&d->probers, &d->history, STEERED_TOOL, d->poller);
    connection_listen(&d->connection, &options->debug);
    if (!options->debug.runs_first)
        await_gdb(&d->connection);
    return d;
}

/* For -appdebug_enable. Returns whether there is something to look at. */
static bool run_to_first_stop(struct debugger *d, struct arrival *arrival)
{
    memset(d->passes_signal, true, sizeof d->passes_signal);
    do
        *arrival = travel_continue(d);
    while (arrival->kind == ARRIVED_IN_NEW_IMAGE);
    memset(d->passes_signal, false, sizeof d->passes_signal);
    if (arrival->kind == ARRIVED_AT_TOOL_STOP)
        fprintf(stderr, "superdbi: the tool has stopped the program: %s\n", arrival->message);
    else if (arrival->kind == ARRIVED_AT_SIGNAL)
        fprintf(stderr, "superdbi: the program has died of SIG%s\n", sigabbrev_np(arrival->signal));
    else
        return false;
    connection_announce(&d->connection);
    return true;
}

static void kill_program(struct run *run)
{
    ledger_add_problem(&run->ledger, "gdb has killed the program; `detach` lets it run on");
    const struct process *p;
    DL_FOREACH (run->loop.tree != NULL ? run->loop.tree->processes : NULL, p) {
        if (!p->has_ended)
            kill(p->pid, SIGKILL);
    }
    scheduler_abandon(&run->scheduler);
}

void debugger_run(struct debugger *d)
{
    if (d == NULL)
        return;
    struct run *run = d->run;
    struct arrival arrival = {.kind = ARRIVED};
    bool is_killed = travel_begin(d) &&
                     (!run->options.debug.runs_first || run_to_first_stop(d, &arrival)) &&
                     session_run(d, arrival);
    connection_close(&d->connection);
    struct runner_pool *const pools[] = {&d->viewers, &d->probers};
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        runners_dismiss_before(pools[i], UINT64_MAX);
        lanes_finish(&pools[i]->lanes);
    }
    history_forget_before(&d->history, d->history.slices->len);
    gate_let_pass(&d->history.gate, UINT64_MAX);
    run->scheduler.gate = NULL;
    epoll_ctl(run->loop.poller, EPOLL_CTL_DEL, d->poller, NULL);
    if (run->options.pid != 0)
        run->loop.tree->is_leaving = true;
    else if (is_killed)
        kill_program(run);
}
