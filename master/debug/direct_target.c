#include "master/debug/direct_target.h"

#include "master/debug/gdb/registers.h"
#include "master/os/proc.h"

#include <inttypes.h>

#define NO_WAY_BACK "A direct run cannot go backwards. A run in slices can, and so can a recording."

struct direct_run {
    struct debugger debugger;
    struct program_control *control;
    int32_t stopped; /* the thread that gdb was told of last */
    GArray *threads; /* struct thread_view, until they change; or NULL */
};

static struct direct_run *run_of(struct debugger *d)
{
    return CONTAINER_OF(d, struct direct_run, debugger);
}

static void open_run(struct debugger *d)
{
    struct direct_run *run = run_of(d);
    run->control = d->pipeline->source->control;
    run->control->take(run->control);
}

static void close_run(struct debugger *d)
{
    struct direct_run *run = run_of(d);
    g_clear_pointer(&run->threads, g_array_unref);
    run->control->let_go(run->control);
}

static struct arrival await_stop(struct direct_run *run)
{
    struct debugger *d = &run->debugger;
    struct arrival arrival = {.kind = ARRIVED_AT_END};
    g_clear_pointer(&run->threads, g_array_unref);
    while (!d->connection.is_closed &&
           !run->control->poll(run->control, d->connection.is_interrupted, &arrival))
        debugger_wait(d);
    if (arrival.kind == ARRIVED_IN_NEW_IMAGE)
        g_array_set_size(d->points, 0);
    run->stopped = arrival.thread;
    return arrival;
}

static bool begin(struct debugger *d)
{
    const struct arrival arrival = await_stop(run_of(d));
    return arrival.kind != ARRIVED_AT_END && arrival.kind != ARRIVED_AT_EXIT;
}

static uint64_t find_passed_signals(const struct debugger *d)
{
    uint64_t mask = 0;
    for (int signal = 1; signal < NSIG; signal++)
        mask |= (uint64_t)d->passes_signal[signal_for_gdb(signal)] << (signal - 1);
    return mask;
}

static void resume(struct direct_run *run, const struct move *wanted)
{
    struct thread_order orders[REQUEST_MAX_ACTIONS];
    for (size_t i = 0; i < wanted->action_count; i++) {
        const struct resume_action action = wanted->actions[i];
        orders[i] =
            (struct thread_order){action.thread, action.steps, signal_from_gdb(action.signal)};
    }
    run->control->resume(run->control,
                         &(struct resumption){orders, wanted->action_count, run->debugger.points,
                                              find_passed_signals(&run->debugger)});
}

/* A process that superdbi has let go cannot be shown, so gdb loses its connection. */
static struct arrival move(struct debugger *d, const struct move *wanted)
{
    struct direct_run *run = run_of(d);
    if (wanted->is_back)
        return (struct arrival){ARRIVED_AT_START, wanted->stepped ?: run->stopped,
                                .message = g_strdup(NO_WAY_BACK)};
    resume(run, wanted);
    const struct arrival arrival = await_stop(run);
    if (arrival.kind == ARRIVED_AT_END) {
        debugger_tell_problems(d);
        connection_print(&d->connection, "superdbi has followed the program no further.\n");
        connection_close(&d->connection);
    }
    return arrival;
}

static GArray *list_threads(struct debugger *d, int32_t *running)
{
    struct direct_run *run = run_of(d);
    if (run->threads == NULL)
        run->threads = run->control->list_threads(run->control);
    *running = run->stopped;
    return g_array_ref(run->threads);
}

static GBytes *read_memory(struct debugger *d, guest_addr address, uint64_t size)
{
    struct program_control *control = run_of(d)->control;
    void *bytes = g_malloc(size);
    return g_bytes_new_take(bytes, control->read(control, address, bytes, size));
}

/* The first thread may have ended, and with it what /proc shows under the process's id. */
static pid_t find_live_thread(struct debugger *d)
{
    return run_of(d)->stopped ?: debugger_process_id(d);
}

static GBytes *name_executable(struct debugger *d)
{
    char *path = proc_executable(find_live_thread(d));
    return path != NULL ? g_bytes_new_take(path, strlen(path)) : NULL;
}

static GBytes *read_auxiliary_vector(struct debugger *d)
{
    return debugger_read_proc(find_live_thread(d), "auxv");
}

static GBytes *list_mappings(struct debugger *d)
{
    return debugger_list_mappings(d, find_live_thread(d));
}

static const char *write_memory(struct debugger *d, guest_addr address, const void *bytes,
                                size_t size)
{
    struct program_control *control = run_of(d)->control;
    return control->write(control, address, bytes, size);
}

static const char *write_registers(struct debugger *d, int32_t thread,
                                   const struct state_record *state)
{
    struct direct_run *run = run_of(d);
    g_clear_pointer(&run->threads, g_array_unref);
    return run->control->set_state(run->control, thread, state);
}

static bool ask_tool(struct direct_run *run, const char *command)
{
    struct debugger *d = &run->debugger;
    g_autofree char *reply = NULL;
    const enum command_outcome outcome = run->control->ask_tool(run->control, command, &reply);
    g_clear_pointer(&run->threads, g_array_unref);
    debugger_tell_problems(d);
    if (outcome == COMMAND_FAILED)
        connection_print(&d->connection, "The tool has not answered.\n");
    else
        debugger_tell_reply(d, command, outcome == COMMAND_DONE ? reply : NULL);
    return outcome == COMMAND_DONE;
}

static bool run_command(struct debugger *d, const char *command)
{
    struct direct_run *run = run_of(d);
    if (strcmp(command, "position") == 0) {
        connection_print(&d->connection, "At instruction %" PRIu64 ", in a direct run.\n",
                         run->control->count_instructions(run->control));
    } else if (strcmp(command, "goto") == 0 || g_str_has_prefix(command, "goto ")) {
        connection_print(
            &d->connection,
            "A direct run has no goto. A run in slices has, and so has a recording.\n");
        return false;
    } else if (strcmp(command, "help") == 0) {
        connection_print(&d->connection,
                         "position   show how many instructions the program has completed\n");
        ask_tool(run, command);
    } else {
        return ask_tool(run, command);
    }
    return true;
}

const struct target direct_target = {
    .size = sizeof(struct direct_run),
    .most_points = DEBUG_POINTS_MAX,
    .open = open_run,
    .close = close_run,
    .begin = begin,
    .move = move,
    .list_threads = list_threads,
    .read_memory = read_memory,
    .name_executable = name_executable,
    .read_auxiliary_vector = read_auxiliary_vector,
    .list_mappings = list_mappings,
    .write_memory = write_memory,
    .write_registers = write_registers,
    .run_command = run_command,
};
