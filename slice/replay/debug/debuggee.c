#include "slice/replay/debug/debuggee.h"

#include "slice/plan/program/images.h"
#include "slice/plan/program/runtime.h"
#include "slice/replay/base/variants.h"
#include "slice/replay/debug/debug_replay.h"
#include "slice/replay/debug/halting.h"
#include "slice/replay/windows/window_cursor.h"
#include "tools/sdk/tool.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MESSAGE_BYTES = 4000,
};

static struct {
    const struct sdbi_tool *tool;
    bool is_debug_replay, is_serial;
    int socket; /* -1 if there is no debugger, or it has gone */
    bool owes_answer, is_waiting, is_call_pending, is_at_end;

    struct run_order run;
    struct payload points;
    bool is_looking; /* the slice has come to the run's `from` */
    struct discovery discovery;
    struct {
        uint64_t offset;
        int thread;
    } seen; /* when debuggee_serve last looked */
} debuggee = {.socket = -1};

void debuggee_begin(const struct sdbi_tool *tool, const struct job *job, int socket)
{
    free(debuggee.points.bytes);
    debuggee = (__typeof__(debuggee)){.tool = tool,
                                      .is_debug_replay = job->steering == STEERED_REPLAY,
                                      .is_serial = job->serial,
                                      .socket = job->steering != STEERED_NOT ? socket : -1};
    if (debuggee.is_debug_replay) {
        variants_debug_with(&breakpoints_tool);
        thread_views_clear();
    }
}

static void send_answer(struct order_answer answer, const void *bytes, size_t size)
{
    answer.is_at_end = debuggee.is_at_end;
    answer.thread = sdbi_thread_system_id();
    /* If the debugger has gone, the next read will tell. */
    (void)!channel_send_with(debuggee.socket, &answer, sizeof answer,
                             (struct payload){(void *)bytes, size});
}

static void answer_read(struct range range)
{
    uint8_t *bytes = tool_allocate(range_bytes(range));
    send_answer((struct order_answer){0}, bytes, sdbi_read(range.start, bytes, range_bytes(range)));
    free(bytes);
}

static void answer_command(const char *command)
{
    char *text = commands_give(debuggee.tool, command);
    send_answer((struct order_answer){0}, text, text != NULL ? strlen(text) : 0);
    free(text);
}

static void answer_name(void)
{
    struct sdbi_image **first = utarray_front(images_list());
    const char *path = first != NULL && (*first)->is_main ? (*first)->path : "";
    send_answer((struct order_answer){0}, path, strlen(path));
}

static void lose_debugger(void)
{
    close(debuggee.socket);
    debuggee.socket = -1;
    runtime.ended |= !debuggee.is_serial;
    window_cursor_stop_at(NO_END);
}

static void begin_run(struct run_order run, struct payload points)
{
    free(debuggee.points.bytes);
    debuggee.run = run;
    debuggee.points = points;
    debuggee.is_looking = false;
    debuggee.owes_answer = true;
    debuggee.discovery = (struct discovery){0};
    window_cursor_stop_at(debuggee.is_debug_replay ? run.from : run.until);
    if (!debuggee.is_debug_replay)
        return;
    jit_start_afresh(variants_jit());
    breakpoints_set(NULL, 0, run.from - MIN(run.from, window_cursor_offset()));
}

/* Answers the current order, serves further ones, and returns once one is an ORDER_RUN. */
static void wait_for_run(uint64_t offset, const char *message)
{
    const UT_array *threads = debuggee.is_debug_replay ? thread_views_list() : &(UT_array){0};
    struct order_answer answer = {.offset = offset, .discovery = debuggee.discovery};
    if (message != NULL)
        send_answer(answer, message, strlen(message));
    else if (debuggee.owes_answer)
        send_answer(answer, threads->d, utarray_len(threads) * sizeof(struct thread_view));
    struct debug_order order;
    struct payload payload;
    int err;
    debuggee.is_waiting = true;
    while ((err = channel_receive_with(debuggee.socket, &order, sizeof order, &payload)) == 0 &&
           order.kind != ORDER_RUN) {
        if (order.kind == ORDER_READ)
            answer_read(order.range);
        else if (order.kind == ORDER_COMMAND)
            answer_command(payload.bytes);
        else
            answer_name();
        free(payload.bytes);
    }
    debuggee.is_waiting = false;
    if (err)
        lose_debugger();
    else
        begin_run(order.run_order, payload);
}

static void note_discovery(struct discovery discovery)
{
    if (debuggee.run.finds_last ? discovery.offset >= debuggee.discovery.offset
                                : debuggee.discovery.kind == FOUND_NOTHING)
        debuggee.discovery = discovery;
}

/* Looks for hits in what has run since the last look. */
static void look_back(uint64_t offset)
{
    struct discovery discovery = {
        .kind = FOUND_WATCHPOINT, .offset = offset - 1, .thread = debuggee.seen.thread};
    bool has_run = offset > debuggee.seen.offset;
    if (breakpoints_take_watch(&discovery.watchpoint) && has_run)
        note_discovery(discovery);
    if (debuggee.run.finds_last && debuggee.run.thread == debuggee.seen.thread && has_run &&
        (debuggee.discovery.kind == FOUND_NOTHING || debuggee.discovery.offset < offset - 1))
        note_discovery((struct discovery){.kind = FOUND_THREAD, .offset = offset - 1});
}

static bool is_replay_done(uint64_t offset)
{
    const struct run_order *run = &debuggee.run;
    if (debuggee.is_looking) {
        look_back(offset);
    } else if (offset >= run->from) {
        debuggee.is_looking = true;
        jit_start_afresh(variants_jit());
        breakpoints_set(debuggee.points.bytes, debuggee.points.size / sizeof(struct debug_point),
                        run->until - run->from);
    } else {
        return false;
    }
    debuggee.seen.offset = offset;
    debuggee.seen.thread = sdbi_thread_system_id();
    if (!run->finds_last && run->thread == debuggee.seen.thread && !debuggee.is_at_end)
        note_discovery((struct discovery){.kind = FOUND_THREAD, .offset = offset});
    window_cursor_stop_at(run->until);
    return offset >= run->until || (!run->finds_last && debuggee.discovery.kind != FOUND_NOTHING);
}

void debuggee_serve(void)
{
    debuggee.is_call_pending = false;
    while (debuggee.socket >= 0) {
        uint64_t offset = window_cursor_offset();
        bool is_done = debuggee.is_debug_replay && debuggee.owes_answer
                           ? is_replay_done(offset)
                           : offset >= debuggee.run.until;
        if (!is_done && !debuggee.is_at_end)
            return;
        wait_for_run(offset, NULL);
    }
}

bool debuggee_take_mark(void)
{
    if (debuggee.is_debug_replay && breakpoints_stop_at(variants_registers()->pc) &&
        window_cursor_offset() < debuggee.run.until)
        note_discovery(
            (struct discovery){.kind = FOUND_BREAKPOINT, .offset = window_cursor_offset()});
    return debuggee.is_debug_replay;
}

void debuggee_serve_end(const struct end_record *end)
{
    debuggee.is_at_end = true;
    if (debuggee.is_debug_replay && end->kind == END_AT_FAULT) {
        *variants_registers() = end->state.registers;
        *jit_vectors(variants_jit()) = end->state.vectors;
    }
    debuggee_serve();
}

void debuggee_note_call(bool is_pending)
{
    debuggee.is_call_pending = is_pending;
    if (debuggee.is_debug_replay)
        breakpoints_note_event();
}

void debuggee_note_state(void)
{
    if (debuggee.is_debug_replay)
        thread_views_save_registers();
}

void debuggee_note_thread(const struct thread_record *record)
{
    /* A thread that ends itself is last seen before that call. */
    debuggee.is_call_pending = debuggee.socket >= 0 && record->change == THREAD_ENDS &&
                               record->number == sdbi_thread_id() && window_cursor_offset() > 0;
    if (debuggee.is_debug_replay)
        thread_views_apply(record);
}

void sdbi_debug_stop(const char *format, ...)
{
    if ((debuggee.socket < 0 && !halting_is_wanted()) || debuggee.is_waiting ||
        !runtime.has_program)
        return;
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (halting_is_wanted()) {
        halting_ask(message);
        return;
    }
    if (!debuggee.owes_answer) /* the slice has only just begun */
        wait_for_run(0, NULL);
    uint64_t offset =
        window_cursor_offset() - jit_instructions_ahead(variants_jit()) - debuggee.is_call_pending;
    while (debuggee.socket >= 0 && offset >= debuggee.run.from) {
        debuggee.discovery = (struct discovery){.kind = FOUND_TOOL_STOP, .offset = offset};
        wait_for_run(offset, message);
    }
}
