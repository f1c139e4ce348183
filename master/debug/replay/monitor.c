/* gdb's `monitor` commands: superdbi's own, and the tool's. */
#include "master/debug/replay/inspect.h"

#include "tools/base/count.h"

#include <inttypes.h>

static void show_position(struct journey *j)
{
    if (j->history.has_gap)
        connection_print(&j->debugger.connection,
                         "These numbers leave out the slices that were skipped.\n");
    connection_print(
        &j->debugger.connection,
        "At instruction %" PRIu64 ", in slice %" PRIu64 "; the way back is open to %" PRIu64 ".\n",
        travel_position(j, j->here), j->here.slice, travel_position(j, travel_start(j)));
}

static bool go_to(struct journey *j, const char *word)
{
    uint64_t position;
    if (!count_parse(word, &position)) {
        connection_print(
            &j->debugger.connection,
            "goto takes a whole number of instructions " COUNT_EXAMPLES ", not '%s'.\n", word);
        return false;
    }
    struct arrival arrival = travel_to(j, position);
    j->debugger.connection.is_interrupted = false;
    if (arrival.kind == ARRIVED_AT_START) {
        connection_print(&j->debugger.connection, "That lies too far back.\n");
        show_position(j);
        return false;
    }
    bool is_there = travel_replay(j) != NULL && travel_position(j, j->here) == position;
    if (!is_there && (arrival.message != NULL || arrival.kind == ARRIVED_AT_EXIT))
        connection_print(&j->debugger.connection, "%s\n",
                         arrival.message != NULL
                             ? arrival.message
                             : "The program ends before that, so this is its end.");
    g_free(arrival.message);
    show_position(j);
    connection_print(&j->debugger.connection,
                     "To have gdb notice, enter `maintenance flush register-cache` "
                     "and `maintenance flush dcache`.\n");
    return is_there;
}

static bool ask_tool(struct journey *j, const char *command)
{
    struct worker *tool_search = travel_reach_tool(j);
    g_autoptr(GBytes) reply =
        tool_search != NULL
            ? worker_ask(tool_search, (struct debug_order){.kind = ORDER_COMMAND}, command)
            : NULL;
    debugger_tell_problems(&j->debugger);
    if (tool_search == NULL)
        connection_print(&j->debugger.connection, "The tool cannot be asked here.\n");
    else if (tool_search->orders < 0)
        connection_print(&j->debugger.connection, "The command has failed: %s\n",
                         worker_failure(tool_search));
    else if (reply == NULL)
        debugger_tell_reply(&j->debugger, command, NULL);
    if (reply == NULL)
        return false;
    debugger_tell_reply(&j->debugger, command,
                        g_bytes_get_size(reply) > 0 ? g_bytes_get_data(reply, NULL) : "");
    workers_spread_command(tool_search, command);
    return true;
}

bool monitor_run(struct journey *j, const char *command)
{
    if (strcmp(command, "position") == 0) {
        show_position(j);
    } else if (strcmp(command, "goto") == 0 || g_str_has_prefix(command, "goto ")) {
        return go_to(j, command + strlen("goto") + strspn(command + strlen("goto"), " "));
    } else if (strcmp(command, "help") == 0) {
        connection_print(&j->debugger.connection,
                         "position   show how many instructions the program has completed\n"
                         "goto N     go to where it has completed N, such as 1500 or 2G\n");
        ask_tool(j, "help");
    } else {
        return ask_tool(j, command);
    }
    return true;
}
