#include "master/debug/session.h"

#include "master/debug/gdb/registers.h"

#include <inttypes.h>
#include <stdio.h>

#define FAILED "E01"
#define WATCH_MAX_BYTES GIB

struct session {
    struct debugger *d;
    GString *reply;
    struct arrival latest;
    int32_t read_thread, run_thread; /* 0 for the one that has stopped */
    const char *refusal; /* of a write to memory since the program last moved; or NULL */
    bool is_over, is_killed;
};

static pid_t process_id(const struct session *s)
{
    return debugger_process_id(s->d);
}

/* Returns false if there is no such thread. 0 stands for the one that runs, or else for any. */
static bool find_thread(struct session *s, int32_t id, struct thread_view *found)
{
    int32_t running = 0;
    g_autoptr(GArray) threads = s->d->target->list_threads(s->d, &running);
    bool is_found = false;
    GARRAY_FOREACH (const struct thread_view, view, threads) {
        if (view->system_id == (id != 0 ? id : running) || (id == 0 && !is_found)) {
            *found = *view;
            is_found = true;
        }
    }
    return is_found;
}

/* Where the thread has ended meanwhile, gdb is told of another. */
static int32_t choose_thread(struct session *s, int32_t id)
{
    struct thread_view view;
    return find_thread(s, id, &view) || find_thread(s, 0, &view) ? view.system_id : process_id(s);
}

static void describe_exit(struct session *s)
{
    int status = stats_process(s->d->pipeline->scheduler.stats, 0)->status;
    g_string_printf(s->reply, "%c%02x;process:%x", WIFSIGNALED(status) ? 'X' : 'W',
                    WIFSIGNALED(status) ? signal_for_gdb(WTERMSIG(status)) : WEXITSTATUS(status),
                    process_id(s));
    s->is_over = true;
}

static void describe_cause(struct session *s)
{
    static const char *const watches[] = {
        [POINT_WRITE] = "watch", [POINT_READ] = "rwatch", [POINT_ACCESS] = "awatch"};
    const struct arrival *arrival = &s->latest;
    if (arrival->kind == ARRIVED_AT_BREAKPOINT) {
        g_string_append(s->reply, "swbreak:;");
    } else if (arrival->kind == ARRIVED_AT_WATCHPOINT) {
        g_string_append_printf(s->reply, "%s:%" PRIx64 ";", watches[arrival->watchpoint.kind],
                               arrival->watchpoint.range.start);
    } else if (arrival->kind == ARRIVED_AT_START || arrival->kind == ARRIVED_AT_END) {
        g_string_append(s->reply,
                        arrival->kind == ARRIVED_AT_START ? "replaylog:begin;" : "replaylog:end;");
    } else if (arrival->kind == ARRIVED_IN_NEW_IMAGE) {
        g_autoptr(GBytes) path = s->d->target->name_executable(s->d);
        g_string_append(s->reply, "exec:");
        if (path != NULL)
            packet_append_hex(s->reply, g_bytes_get_data(path, NULL), g_bytes_get_size(path));
        g_string_append_c(s->reply, ';');
    }
}

static void describe_stop(struct session *s)
{
    if (s->latest.kind == ARRIVED_AT_EXIT) {
        describe_exit(s);
        return;
    }
    int signal = s->latest.kind == ARRIVED_AT_SIGNAL     ? s->latest.signal
                 : s->latest.kind == ARRIVED_INTERRUPTED ? SIGINT
                                                         : SIGTRAP;
    s->read_thread = choose_thread(s, s->latest.thread);
    g_string_printf(s->reply, "T%02xthread:p%x.%x;", signal_for_gdb(signal), process_id(s),
                    s->read_thread);
    describe_cause(s);
}

static struct move plan_move(struct session *s, const struct request *request)
{
    struct move move = {.is_back = request->kind != REQUEST_RESUME,
                        .is_alone = true,
                        .actions = request->actions,
                        .action_count = request->action_count};
    bool steps = request->kind == REQUEST_STEP_BACK;
    int32_t stepped = s->run_thread;
    for (size_t i = request->action_count; i-- > 0;) {
        stepped = request->actions[i].steps ? request->actions[i].thread : stepped;
        steps |= request->actions[i].steps;
        move.is_alone &= request->actions[i].steps;
    }
    if (steps)
        move.stepped = choose_thread(s, stepped != 0 ? stepped : s->read_thread);
    return move;
}

static void move(struct session *s, const struct request *request)
{
    struct debugger *d = s->d;
    if (s->refusal != NULL)
        connection_print(&d->connection, "Nothing was written: %s.\n", s->refusal);
    s->refusal = NULL;
    g_free(s->latest.message);
    const struct move wanted = plan_move(s, request);
    s->latest = d->target->move(d, &wanted);
    d->connection.is_interrupted &= s->latest.kind != ARRIVED_INTERRUPTED;
    debugger_tell_problems(d);
    if (s->latest.message != NULL)
        connection_print(&d->connection, "%s\n", s->latest.message);
    describe_stop(s);
}

static void read_registers(struct session *s)
{
    struct thread_view view;
    if (find_thread(s, s->read_thread, &view) || find_thread(s, 0, &view))
        registers_encode(s->reply, &s->d->layout, &view.state);
    else
        g_string_assign(s->reply, FAILED);
}

static void read_memory(struct session *s, guest_addr address, uint64_t size)
{
    g_autoptr(GBytes) bytes =
        s->d->target->read_memory(s->d, address, MIN(size, PACKET_MAX_BYTES / 2));
    if (bytes != NULL && g_bytes_get_size(bytes) > 0)
        packet_append_hex(s->reply, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    else
        g_string_assign(s->reply, FAILED);
}

static void reply_to_write(struct session *s, const char *refusal)
{
    g_string_printf(s->reply, refusal != NULL ? "E.%s" : "OK%s", refusal != NULL ? refusal : "");
}

static void write_registers(struct session *s, const struct request *request)
{
    struct debugger *d = s->d;
    const uint64_t number =
        request->kind == REQUEST_WRITE_REGISTER ? request->numbers[0] : ALL_REGISTERS;
    struct thread_view view;
    if (!find_thread(s, s->read_thread, &view) && !find_thread(s, 0, &view))
        reply_to_write(s, "there is no such thread");
    else if (!registers_decode(&view.state, &d->layout, number, request->text, request->text_size))
        reply_to_write(s, "that register cannot be changed");
    else
        reply_to_write(s, d->target->write_registers(d, view.system_id, &view.state));
}

/* gdb does not show the reason for a refused write to memory, so that goes to stderr. */
static void write_memory(struct session *s, const struct request *request)
{
    if (request->numbers[1] != request->text_size) {
        g_string_assign(s->reply, FAILED);
        return;
    }
    const char *refusal =
        s->d->target->write_memory(s->d, request->numbers[0], request->text, request->text_size);
    if (refusal != NULL && s->refusal == NULL) {
        fprintf(stderr, "superdbi: gdb cannot write to memory: %s\n", refusal);
        s->refusal = refusal;
    }
    reply_to_write(s, refusal);
}

static int compare_points(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct debug_point));
}

static void change_points(struct session *s, const struct request *request)
{
    GArray *points = s->d->points;
    uint64_t kind = request->numbers[0] < POINT_WRITE ? POINT_BREAK : request->numbers[0];
    uint64_t start = request->numbers[1], size = kind == POINT_BREAK ? 1 : request->numbers[2];
    if (kind > POINT_ACCESS || size == 0 || size > WATCH_MAX_BYTES || start + size < start ||
        (request->kind == REQUEST_INSERT_POINT && points->len >= s->d->target->most_points)) {
        g_string_assign(s->reply, FAILED);
        return;
    }
    struct debug_point point = {{start, start + size}, kind};
    unsigned index;
    if (request->kind == REQUEST_INSERT_POINT) {
        g_array_append_val(points, point);
        g_array_sort(points, compare_points);
    } else if (g_array_binary_search(points, &point, compare_points, &index)) {
        g_array_remove_index(points, index);
    }
    g_string_assign(s->reply, "OK");
}

static GBytes *make_document(struct session *s, enum request_kind kind)
{
    if (kind == REQUEST_EXECUTABLE)
        return s->d->target->name_executable(s->d);
    if (kind == REQUEST_AUXILIARY_VECTOR)
        return s->d->target->read_auxiliary_vector(s->d);
    GString *text = g_string_new("");
    if (kind == REQUEST_DESCRIPTION) {
        registers_describe(text, &s->d->layout);
        return g_string_free_to_bytes(text);
    }
    g_autoptr(GArray) threads = s->d->target->list_threads(s->d, &(int32_t){0});
    g_string_append(text, "<threads>");
    GARRAY_FOREACH (const struct thread_view, view, threads)
        g_string_append_printf(text, "<thread id='p%x.%x'/>", process_id(s), view->system_id);
    return g_string_free_to_bytes(g_string_append(text, "</threads>"));
}

static void read_document(struct session *s, const struct request *request)
{
    const uint64_t *numbers = request->numbers + (request->kind == REQUEST_EXECUTABLE);
    g_autoptr(GBytes) document = make_document(s, request->kind);
    if (document == NULL) {
        g_string_assign(s->reply, FAILED);
        return;
    }
    size_t size;
    const char *bytes = g_bytes_get_data(document, &size);
    size_t start = MIN(numbers[0], size), length = MIN(numbers[1] / 2 + 1, size - start);
    g_string_assign(s->reply, start + length < size ? "m" : "l");
    if (length > 0)
        g_string_append_len(s->reply, bytes + start, (ssize_t)length);
}

/* Returns the reply, or NULL if it is in `s->reply`. An empty reply means "not supported". */
static const char *answer(struct session *s, const struct request *request)
{
    struct debugger *d = s->d;
    switch (request->kind) {
    case REQUEST_UNKNOWN:
        return NULL;
    case REQUEST_MALFORMED:
        return FAILED;
    case REQUEST_FEATURES:
        g_string_printf(
            s->reply,
            "PacketSize=%x;QStartNoAckMode+;QPassSignals+;multiprocess+;swbreak+;"
            "exec-events+;ReverseContinue+;ReverseStep+;qXfer:features:read+;"
            "qXfer:auxv:read+;qXfer:exec-file:read+;qXfer:threads:read+;vContSupported+",
            PACKET_MAX_BYTES);
        return NULL;
    case REQUEST_NO_ACKNOWLEDGING:
        d->connection.acknowledges = false;
        return "OK";
    case REQUEST_PASS_SIGNALS:
        memcpy(d->passes_signal, request->is_listed, sizeof d->passes_signal);
        return "OK";
    case REQUEST_DESCRIPTION:
    case REQUEST_AUXILIARY_VECTOR:
    case REQUEST_EXECUTABLE:
    case REQUEST_THREADS:
        read_document(s, request);
        return NULL;
    case REQUEST_IS_ATTACHED:
        /* When gdb quits, it kills only a program that it is not attached to. */
        return d->pipeline->source->end_program == NULL || d->pipeline->scheduler.options->pid != 0
                   ? "1"
                   : "0";
    case REQUEST_MONITOR:
        return d->target->run_command(d,
                                      *g_strstrip(request->text) != '\0' ? request->text : "help")
                   ? "OK"
                   : FAILED;
    case REQUEST_STOP_REASON:
        describe_stop(s);
        return NULL;
    case REQUEST_CHOOSE_TO_READ:
    case REQUEST_CHOOSE_TO_RUN:
        *(request->kind == REQUEST_CHOOSE_TO_READ ? &s->read_thread : &s->run_thread) =
            request->thread;
        return "OK";
    case REQUEST_IS_ALIVE:
        return find_thread(s, request->thread, &(struct thread_view){0}) ? "OK" : FAILED;
    case REQUEST_READ_REGISTERS:
        read_registers(s);
        return NULL;
    case REQUEST_READ_MEMORY:
        read_memory(s, request->numbers[0], request->numbers[1]);
        return NULL;
    case REQUEST_WRITE_REGISTERS:
    case REQUEST_WRITE_REGISTER:
        write_registers(s, request);
        return NULL;
    case REQUEST_WRITE_MEMORY:
        write_memory(s, request);
        return NULL;
    case REQUEST_INSERT_POINT:
    case REQUEST_REMOVE_POINT:
        change_points(s, request);
        return NULL;
    case REQUEST_LIST_ACTIONS:
        return "vCont;c;C;s;S";
    case REQUEST_RESUME:
    case REQUEST_CONTINUE_BACK:
    case REQUEST_STEP_BACK:
        move(s, request);
        return NULL;
    case REQUEST_KILL:
    case REQUEST_DETACH:
        s->is_over = true;
        s->is_killed = request->kind == REQUEST_KILL;
        return "OK";
    default:
        host_io_serve(d, request, s->reply);
        return NULL;
    }
}

bool session_run(struct debugger *d, struct arrival arrival)
{
    struct connection *connection = &d->connection;
    g_autoptr(GString) reply = g_string_new("");
    struct session session = {.d = d, .reply = reply, .latest = arrival};
    while (!session.is_over && !connection->is_closed) {
        g_autofree char *packet = g_steal_pointer(&connection->packet);
        if (packet == NULL) {
            debugger_wait(d);
            continue;
        }
        struct request request = request_parse(packet);
        const char *text = answer(&session, &request);
        g_string_append(reply, text != NULL ? text : "");
        connection_send(connection, reply->str, reply->len);
        g_string_truncate(reply, 0);
        g_free(request.text);
    }
    g_free(session.latest.message);
    return session.is_killed;
}
