#include "master/debug/replay/inspect.h"

#include "master/os/executable.h"

#define NO_WRITING                                                                           \
    "the program has already run, and gdb sees a replay that cannot be changed; a live run " \
    "with -direct can"

static struct journey *journey_of(struct debugger *d)
{
    return CONTAINER_OF(d, struct journey, debugger);
}

static void open_journey(struct debugger *d)
{
    struct journey *j = journey_of(d);
    j->tool_can_stop =
        executable_imports(d->pipeline->scheduler.options->tool_path, "sdbi_debug_stop");
    history_init(&j->history, d->pipeline);
    workers_init(&j->replays, &j->history, STEERED_REPLAY, d->poller);
    workers_init(&j->tool_searches, &j->history, STEERED_TOOL, d->poller);
}

static void close_journey(struct debugger *d)
{
    struct journey *j = journey_of(d);
    workers_close(&j->replays);
    workers_close(&j->tool_searches);
    history_forget_before(&j->history, j->history.slices->len);
    pipeline_move_barrier(d->pipeline, NO_END);
}

static bool begin(struct debugger *d)
{
    return travel_begin(journey_of(d));
}

/* A signal that gdb gives is dropped: the program has had its own. */
static struct arrival move(struct debugger *d, const struct move *wanted)
{
    struct journey *j = journey_of(d);
    if (d->connection.is_interrupted) /* Ctrl-C came just after a stop that gdb did not show */
        return (struct arrival){.kind = ARRIVED_INTERRUPTED};
    if (wanted->is_back)
        return wanted->stepped != 0 ? travel_step_back(j, wanted->stepped)
                                    : travel_continue_back(j);
    struct arrival arrival = wanted->stepped != 0
                                 ? travel_step(j, wanted->stepped, wanted->is_alone)
                                 : travel_continue(j);
    while (arrival.kind == ARRIVED_AT_EXIT &&
           !stats_process(d->pipeline->scheduler.stats, 0)->has_status &&
           !history_is_whole(&j->history) && !d->connection.is_closed)
        debugger_wait(d);
    return arrival;
}

static void serve(struct debugger *d)
{
    workers_serve(&journey_of(d)->replays);
    workers_serve(&journey_of(d)->tool_searches);
}

static GArray *list_threads(struct debugger *d, int32_t *running)
{
    return inspect_threads(journey_of(d), running);
}

static GBytes *read_memory(struct debugger *d, guest_addr address, uint64_t size)
{
    return inspect_memory(journey_of(d), address, size);
}

static GBytes *name_executable(struct debugger *d)
{
    return inspect_executable(journey_of(d));
}

static GBytes *read_auxiliary_vector(struct debugger *d)
{
    return inspect_auxiliary_vector(journey_of(d));
}

static GBytes *list_mappings(struct debugger *d)
{
    return inspect_mappings(journey_of(d));
}

static const char *write_memory(struct debugger *d, guest_addr address, const void *bytes,
                                size_t size)
{
    (void)d, (void)address, (void)bytes, (void)size;
    return NO_WRITING;
}

static const char *write_registers(struct debugger *d, int32_t thread,
                                   const struct state_record *state)
{
    (void)d, (void)thread, (void)state;
    return NO_WRITING;
}

static bool run_command(struct debugger *d, const char *command)
{
    return monitor_run(journey_of(d), command);
}

const struct target replay_target = {
    .size = sizeof(struct journey),
    .most_points = SIZE_MAX,
    .open = open_journey,
    .close = close_journey,
    .begin = begin,
    .move = move,
    .serve = serve,
    .list_threads = list_threads,
    .read_memory = read_memory,
    .name_executable = name_executable,
    .read_auxiliary_vector = read_auxiliary_vector,
    .list_mappings = list_mappings,
    .write_memory = write_memory,
    .write_registers = write_registers,
    .run_command = run_command,
};
