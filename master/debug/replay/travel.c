#include "master/debug/replay/travel.h"

#include "master/debug/gdb/registers.h"

#include <inttypes.h>

/* What a move looks for. */
struct goal {
    GBytes *points; /* or NULL */
    int32_t thread; /* as in struct order to run */
    bool heeds_tool, heeds_signals;
    uint64_t position; /* at which the move ends in any case, or NO_END */
};

static const struct arrival going_on = {.kind = ARRIVED};

static GBytes *list_points(const struct journey *j, bool with_breakpoints)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct debug_point));
    GARRAY_FOREACH (const struct debug_point, point, j->debugger.points) {
        if (with_breakpoints || point->kind != POINT_BREAK)
            g_array_append_vals(list, point, 1);
    }
    size_t size = list->len * sizeof(struct debug_point);
    char *bytes = g_array_free(list, size == 0);
    return size > 0 ? g_bytes_new_take(bytes, size) : NULL;
}

static bool is_same_place(struct place a, struct place b)
{
    return a.slice == b.slice && a.offset == b.offset;
}

static bool is_called_off(const struct journey *j)
{
    return j->debugger.connection.is_interrupted || j->debugger.connection.is_closed;
}

struct place travel_start(const struct journey *j)
{
    return (struct place){MAX(j->image_start, j->history.barrier.kept_from), 0};
}

uint64_t travel_position(const struct journey *j, struct place place)
{
    return place.offset == AT_SLICE_END ? history_position(&j->history, place.slice + 1)
                                        : history_position(&j->history, place.slice) + place.offset;
}

/* Waits for the answer. Returns NULL if the worker has failed, or gdb is gone. */
static struct worker *run_request(struct journey *j, struct worker_pool *pool,
                                  struct worker_request request)
{
    struct worker *worker = workers_want(pool, request);
    while (worker_is_pending(worker) && !j->debugger.connection.is_closed)
        debugger_wait(&j->debugger);
    return worker->state == WORKER_DONE ? worker : NULL;
}

static struct worker_request request_to(struct place place)
{
    return (struct worker_request){
        place.slice, {.from = place.offset, .until = place.offset}, NULL};
}

struct worker *travel_replay(struct journey *j)
{
    return j->here.slice >= j->history.barrier.kept_from
               ? run_request(j, &j->replays, request_to(j->here))
               : NULL;
}

struct worker *travel_reach_tool(struct journey *j)
{
    struct worker *serial = j->tool_searches.workers;
    if (j->tool_searches.is_serial && j->here.slice < j->debugger.pipeline->scheduler.barrier)
        return serial->state == WORKER_DONE ? serial : NULL;
    return run_request(j, &j->tool_searches, request_to(j->here));
}

static struct arrival explain_failure(struct worker_pool *pool, struct worker_request request)
{
    const struct worker *worker = workers_want(pool, request);
    if (worker->state != WORKER_FAILED)
        return (struct arrival){.kind = ARRIVED_INTERRUPTED};
    return (struct arrival){.kind = ARRIVED_AT_END,
                            .message = g_strdup_printf("Slice %" PRIu64 " cannot be replayed: %s",
                                                       request.slice, worker_failure(worker))};
}

/* Keeps the other lanes busy with the slices that come after `request`'s, in its direction. */
static void search_ahead(struct journey *j, struct worker_pool *pool, struct worker_request request)
{
    int64_t step = request.run_order.finds_last ? -1 : 1;
    workers_want(pool, request);
    request.run_order.from = 0;
    request.run_order.until = AT_SLICE_END;
    for (size_t i = 2; i < pool->count; i++) {
        request.slice += (uint64_t)step;
        if (request.slice >= j->history.slices->len || request.slice < travel_start(j).slice)
            return;
        workers_want(pool, request);
    }
}

static bool has_parallel_tool_searches(const struct journey *j, const struct goal *goal)
{
    return goal->heeds_tool && j->tool_can_stop && !j->tool_searches.is_serial;
}

static struct worker_request request_for_tool_searches(const struct journey *j)
{
    bool is_told = is_same_place(j->told, j->here);
    return (struct worker_request){
        j->here.slice, {j->here.offset + is_told, AT_SLICE_END, 0, false}, NULL};
}

/* As run_request. With `is_far`, spare lanes search the next slices meanwhile. */
static struct worker *search(struct journey *j, const struct goal *goal,
                             struct worker_request request, bool is_far)
{
    bool probes = !request.run_order.finds_last && has_parallel_tool_searches(j, goal);
    const struct worker *worker = workers_want(&j->replays, request);
    const struct worker *tool_search =
        probes ? workers_want(&j->tool_searches, request_for_tool_searches(j)) : worker;
    while ((worker_is_pending(worker) || worker_is_pending(tool_search)) &&
           !j->debugger.connection.is_closed) {
        if (is_far)
            search_ahead(j, &j->replays, request);
        if (is_far && probes)
            search_ahead(j, &j->tool_searches, request_for_tool_searches(j));
        debugger_wait(&j->debugger);
    }
    return run_request(j, &j->replays, request);
}

/* A tool search has failed, so the tool's stops may be missed from here on. gdb is told once. */
static struct arrival explain_lost_tool(struct journey *j, const struct worker *tool_search)
{
    struct past_slice *slice = history_slice(&j->history, j->here.slice);
    bool is_news =
        j->tool_searches.is_serial
            ? j->debugger.problems_told < j->debugger.pipeline->scheduler.stats->problems->len
            : !slice->has_lost_tool;
    if (tool_search->state != WORKER_FAILED || *worker_failure(tool_search) == '\0' || !is_news)
        return going_on;
    slice->has_lost_tool = true;
    return (struct arrival){.kind = ARRIVED_AT_TOOL_STOP,
                            .message =
                                g_strdup_printf("The tool fails further on in this slice: %s",
                                                worker_failure(tool_search))};
}

/* Looks for a stop of the tool's from here up to `limit`. A serial tool goes along in any case. */
static struct arrival meet_tool(struct journey *j, const struct goal *goal, uint64_t limit)
{
    struct worker_request request = request_for_tool_searches(j);
    if (j->tool_searches.is_serial) {
        request.run_order.until = limit;
        request.run_order.from = goal->heeds_tool ? request.run_order.from : limit;
    }
    if (j->tool_searches.is_serial ? j->here.slice + 1 < j->debugger.pipeline->scheduler.barrier
                                   : !has_parallel_tool_searches(j, goal))
        return going_on;
    const struct worker *tool_search = run_request(j, &j->tool_searches, request);
    if (tool_search == NULL)
        return explain_lost_tool(j, workers_want(&j->tool_searches, request));
    if (tool_search->answer.discovery.kind != FOUND_TOOL_STOP ||
        tool_search->answer.discovery.offset >= limit)
        return going_on;
    j->here.offset = tool_search->answer.discovery.offset;
    j->told = j->here;
    size_t size;
    const char *message = g_bytes_get_data(tool_search->payload, &size);
    return (struct arrival){.kind = ARRIVED_AT_TOOL_STOP,
                            .thread = tool_search->answer.thread,
                            .message = g_strndup(size > 0 ? message : "", size)};
}

static struct arrival describe_discovery(const struct discovery *discovery)
{
    if (discovery->kind == FOUND_WATCHPOINT)
        return (struct arrival){.kind = ARRIVED_AT_WATCHPOINT,
                                .thread = discovery->thread,
                                .watchpoint = discovery->watchpoint};
    return (struct arrival){.kind = discovery->kind == FOUND_BREAKPOINT ? ARRIVED_AT_BREAKPOINT
                                                                        : ARRIVED};
}

static bool ends_in_signal(const struct past_slice *slice)
{
    return slice->reason == REASON_SIGNAL || slice->reason == REASON_DEATH;
}

/* A slice that cannot be replayed is left out by a second `continue` from the same place. */
static bool skips_slice(struct journey *j, const struct goal *goal, struct arrival *failure)
{
    if (failure->kind != ARRIVED_AT_END || goal->position != NO_END || goal->thread != 0)
        return false;
    char *cause = failure->message;
    bool skips = is_same_place(j->blocked, j->here);
    failure->message = skips ? NULL : g_strconcat(cause, "\nA further `continue` skips it.", NULL);
    g_free(cause);
    j->blocked = j->here;
    j->here.offset = skips ? AT_SLICE_END : j->here.offset;
    return skips;
}

/* Moves up to the slice's end at most. Returns whether the move is over. */
static bool cross_slice(struct journey *j, const struct goal *goal, bool is_far,
                        struct arrival *arrival)
{
    uint64_t until = goal->position == NO_END
                         ? AT_SLICE_END
                         : goal->position - history_position(&j->history, j->here.slice);
    const struct past_slice *slice = history_slice(&j->history, j->here.slice);
    /* Searches that have run ahead could not know where the position would lie. */
    bool counts_first = is_far && !(slice->is_counted && until <= slice->length);
    struct worker_request request = {
        j->here.slice,
        {j->here.offset, counts_first ? AT_SLICE_END : until, goal->thread, false},
        goal->points};
    const struct worker *replay = search(j, goal, request, is_far);
    if (replay != NULL && counts_first && replay->answer.offset >= until) {
        request.run_order.until = until;
        replay = search(j, goal, request, false);
    }
    if (replay == NULL) {
        *arrival = explain_failure(&j->replays, request);
        return !skips_slice(j, goal, arrival);
    }
    struct order_answer answer = replay->answer;
    uint64_t reached = answer.is_at_end ? AT_SLICE_END : answer.offset;
    *arrival = meet_tool(j, goal, reached);
    if (arrival->kind != ARRIVED)
        return true;
    j->here.offset = reached;
    *arrival = describe_discovery(&answer.discovery);
    if (answer.discovery.kind != FOUND_NOTHING || !answer.is_at_end)
        return true;
    slice = history_slice(&j->history, j->here.slice);
    *arrival = (struct arrival){.kind = ARRIVED_AT_SIGNAL, .signal = (int)slice->detail};
    return goal->heeds_signals && ends_in_signal(slice) &&
           (slice->reason == REASON_DEATH ||
            !j->debugger.passes_signal[signal_for_gdb(arrival->signal)]);
}

/* The program may want to change a file that the slices kept so far have mapped. */
static void forget_if_asked(struct journey *j)
{
    struct history *history = &j->history;
    if (!history->barrier.must_forget)
        return;
    workers_dismiss_before(&j->replays, UINT64_MAX);
    workers_dismiss_before(&j->tool_searches, UINT64_MAX);
    history_forget_before(history, history->slices->len);
    history->barrier.must_forget = false;
}

/* Waits until the slice is sealed. Returns false if it never will be, or gdb gives up. */
static bool await_slice(struct journey *j, uint64_t number)
{
    struct history *history = &j->history;
    history->barrier.is_waiting = true;
    while (number >= history->slices->len && !history_is_whole(history) &&
           !j->debugger.connection.is_closed &&
           !(j->debugger.connection.is_interrupted && history->barrier.kept_from < number)) {
        forget_if_asked(j);
        debugger_wait(&j->debugger);
    }
    history->barrier.is_waiting = false;
    return number < history->slices->len;
}

static struct arrival describe_end(struct journey *j)
{
    enum reason reason = history_slice(&j->history, j->here.slice)->reason;
    if (reason == REASON_EXIT || reason == REASON_DEATH)
        return (struct arrival){.kind = ARRIVED_AT_EXIT};
    if (!history_is_whole(&j->history))
        return (struct arrival){.kind = ARRIVED_INTERRUPTED};
    return (struct arrival){
        .kind = ARRIVED_AT_END,
        .message = g_strdup("superdbi has followed the program no further; with -direct it may.")};
}

/* Reads the watched bytes at a slice's end, if the gap after it may change them. */
static GPtrArray *remember_end(struct journey *j, const struct goal *goal)
{
    return gaps_may_write(&j->history, j->here.slice, goal->points)
               ? gaps_remember(travel_replay(j), goal->points)
               : NULL;
}

/* From a slice's end to the start of the next. */
static struct arrival cross_boundary(struct journey *j, const struct goal *goal)
{
    struct history *history = &j->history;
    uint64_t next = j->here.slice + 1;
    enum reason reason = history_slice(history, j->here.slice)->reason;
    if (reason == REASON_EXIT || reason == REASON_DEATH)
        return describe_end(j);
    g_autoptr(GPtrArray) watched = remember_end(j, goal);
    if (j->tool_searches.is_serial)
        workers_dismiss_before(&j->tool_searches, next);
    pipeline_move_barrier(j->debugger.pipeline, next);
    if (!await_slice(j, next))
        return describe_end(j);
    bool starts_image = history_starts_image(history, next);
    if (starts_image && !goal->heeds_signals)
        return (struct arrival){
            .kind = ARRIVED_AT_END,
            .message = g_strdup("Another program is executed here; `continue` leads into it.")};
    j->here = (struct place){next, 0};
    if (!history_slice(history, next - 1)->is_counted)
        history_leave_out(history, next - 1);
    history_trim(history, next - 1);
    workers_dismiss_before(&j->replays, history->barrier.kept_from);
    struct arrival hit = {.kind = ARRIVED_AT_WATCHPOINT};
    if (!starts_image)
        return gaps_find_write(history, next, goal->points, watched, &hit.watchpoint) ? hit
                                                                                      : going_on;
    j->image_start = next;
    g_array_set_size(j->debugger.points, 0);
    return (struct arrival){.kind = ARRIVED_IN_NEW_IMAGE};
}

static struct arrival go_forward(struct journey *j, const struct goal *goal, bool is_far)
{
    struct arrival arrival = going_on;
    for (bool has_crossed = false; arrival.kind == ARRIVED; has_crossed = true) {
        if (j->here.offset != AT_SLICE_END && cross_slice(j, goal, is_far && has_crossed, &arrival))
            break;
        arrival = cross_boundary(j, goal);
        if (arrival.kind == ARRIVED && is_called_off(j))
            arrival.kind = ARRIVED_INTERRUPTED;
    }
    return arrival;
}

bool travel_begin(struct journey *j)
{
    j->told.slice = j->blocked.slice = UINT64_MAX;
    return await_slice(j, 0);
}

struct arrival travel_continue(struct journey *j)
{
    g_autoptr(GBytes) points = list_points(j, true);
    return go_forward(j, &(struct goal){points, 0, true, true, NO_END}, true);
}

struct arrival travel_step(struct journey *j, int32_t thread, bool is_alone)
{
    g_autoptr(GBytes) points = is_alone ? NULL : list_points(j, true);
    g_autoptr(GBytes) watchpoints = list_points(j, false);
    const struct goal turn = {points, thread, !is_alone, !is_alone, NO_END};
    /* Entering a signal's handler is a step of its own. */
    if (j->here.offset == AT_SLICE_END && ends_in_signal(history_slice(&j->history, j->here.slice)))
        return cross_boundary(j, &(struct goal){.heeds_signals = true});
    struct arrival arrival = go_forward(j, &turn, false);
    if (arrival.kind != ARRIVED)
        return arrival;
    arrival = go_forward(
        j, &(struct goal){watchpoints, 0, true, true, travel_position(j, j->here) + 1}, false);
    if (arrival.kind == ARRIVED && !is_alone)
        arrival = go_forward(j, &turn, false);
    arrival.thread = arrival.kind == ARRIVED ? thread : arrival.thread;
    return arrival;
}

static struct arrival go_back(struct journey *j, const struct goal *goal)
{
    struct place start = travel_start(j);
    bool has_goal = goal->points != NULL || goal->thread != 0;
    for (uint64_t first = j->here.slice; has_goal && !is_called_off(j); j->here.slice--) {
        const struct past_slice *slice = history_slice(&j->history, j->here.slice);
        /* An instruction that has faulted at the end is the one that the program stands at. */
        bool is_at_end = j->here.slice == first && j->here.offset == AT_SLICE_END;
        struct worker_request request = {
            j->here.slice,
            {0, is_at_end ? slice->length : j->here.offset, goal->thread, true},
            goal->points};
        const struct worker *replay =
            search(j, goal, request, j->here.slice < first && goal->thread == 0);
        if (replay == NULL)
            return explain_failure(&j->replays, request);
        struct discovery discovery = replay->answer.discovery;
        g_autoptr(GPtrArray) watched = j->here.slice < first ? remember_end(j, goal) : NULL;
        struct arrival hit = {.kind = ARRIVED_AT_WATCHPOINT};
        if (gaps_find_write(&j->history, j->here.slice + 1, goal->points, watched, &hit.watchpoint))
            return hit;
        j->here.offset = discovery.offset;
        if (discovery.kind != FOUND_NOTHING)
            return describe_discovery(&discovery);
        if (j->here.slice == start.slice)
            break;
        j->here.offset = AT_SLICE_END;
    }
    if (is_called_off(j))
        return (struct arrival){.kind = ARRIVED_INTERRUPTED};
    j->here = start;
    return (struct arrival){.kind = ARRIVED_AT_START};
}

struct arrival travel_continue_back(struct journey *j)
{
    g_autoptr(GBytes) points = list_points(j, true);
    return go_back(j, &(struct goal){.points = points});
}

struct arrival travel_step_back(struct journey *j, int32_t thread)
{
    g_autoptr(GBytes) watchpoints = list_points(j, false);
    return go_back(j, &(struct goal){.points = watchpoints, .thread = thread});
}

struct arrival travel_to(struct journey *j, uint64_t position)
{
    struct place place = travel_start(j);
    uint64_t start = travel_position(j, place);
    if (position >= travel_position(j, j->here))
        return go_forward(j, &(struct goal){.position = position}, true);
    if (position < start)
        return (struct arrival){.kind = ARRIVED_AT_START};
    for (; place.slice < j->here.slice &&
           position - start >= history_slice(&j->history, place.slice)->length;
         place.slice++)
        start += history_slice(&j->history, place.slice)->length;
    j->here = (struct place){place.slice, position - start};
    return going_on;
}
