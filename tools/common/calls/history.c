#include "history.h"

#include "../text.h"
#include "notes.h"
#include "strands.h"
#include "totals.h"

enum {
    PATH_DEPTH_MAX = 500,
};

/* Pointers, by number. */
struct index {
    void **items;
    size_t room;
};

static struct {
    struct graph graph;
    struct index nodes, edges;
    struct paths paths;
    uint32_t *local_paths; /* the real path for each of the slice's */
    size_t local_path_room;
    uint64_t last_slice;
    uint32_t shown;
    bool is_counted, takes_frames;
    UT_string unread;
} history = {.paths.depth_limit = PATH_DEPTH_MAX};

static void **item_of(struct index *index, size_t number)
{
    index->items = grow_array(index->items, &index->room, number, sizeof *index->items);
    return &index->items[number];
}

static void count_call(struct edge *edge)
{
    edge->costs->calls += history.is_counted;
}

/* As passages.c does in a slice. */
static void jump(struct stack *s, struct edge *edge, enum arrival arrival)
{
    if (arrival == ARRIVAL_IN_MIDDLE) {
        if (stack_resume(s, edge))
            count_call(edge);
    } else if (arrival == ARRIVAL_FROM_STUB && stack_is_in_stub(s, edge)) {
        edge = graph_edge(&history.graph, stack_top(s)->link.edge->site, edge->callee);
        count_call(edge);
        stack_replace(s, edge);
    } else if (arrival == ARRIVAL_AT_PROGRAM) {
        const uint64_t slot = s->frames[1].slot;
        while (s->top > 0)
            stack_pop(s);
        edge = graph_edge(&history.graph, NULL, edge->callee);
        count_call(edge);
        stack_call(s, edge, slot, 0);
    } else if (arrival != ARRIVAL_NONE) {
        count_call(edge);
        stack_jump(s, edge);
    }
}

/* longjmp, an exception or a switch of coroutines: the calls below the stack pointer are over. */
static void land(const struct note *note, struct edge *edge)
{
    const bool is_at_entry = note->c == ARRIVAL_AT_ENTRY || note->c == ARRIVAL_AT_PROGRAM;
    struct stack *s = strands_find_landing(note->a, note->kind == NOTE_RETURN, is_at_entry);
    while (s->top > 0 && stack_top(s)->slot < note->a)
        stack_pop(s);
    if (s->top == 0) {
        edge = graph_edge(&history.graph, NULL, edge->callee);
        edge->costs->calls += history.is_counted && is_at_entry;
        stack_call(s, edge, note->a, 0);
    } else if (is_at_entry && note->kind != NOTE_SIGNAL_RETURN) {
        jump(s, edge, note->c);
    } else { /* the code that has jumped is no caller */
        stack_resume(s, graph_edge(&history.graph, stack_top(s)->link.edge->callee, edge->callee));
    }
}

static void enter_handler(const struct note *note, struct edge *edge)
{
    struct strand *strand = strands_begin(true);
    stack_call(&strand->stack, edge, note->a, note->b);
    strand->handler_slot = note->a;
    strand->interruption = *(const struct interruption *)(note + 1);
}

/* The handler may have changed where the program goes on. */
static void leave_handler(const struct note *note, struct edge *edge)
{
    const struct strand *strand = strands_running();
    const bool is_plain =
        strand->interruption.stack_pointer == note->a && strand->interruption.pc == note->b;
    if (is_plain && strand->interrupted != NULL)
        strands_end_running();
    else
        land(note, edge);
}

static void add_calls(struct edge *edge, const struct costs *costs)
{
    edge->costs->calls += costs->calls;
    for (size_t i = 0; i < calls_settings.columns && edge->callee->frame == 0; i++)
        edge->costs->columns[i] += costs->columns[i];
}

static void add_costs(struct stack *s, const uint64_t *costs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        stack_add(s, i, costs[i]);
}

static void add_path(uint64_t number, uint32_t path, uint64_t cost)
{
    history.local_paths = grow_array(history.local_paths, &history.local_path_room, number,
                                     sizeof *history.local_paths);
    history.local_paths[number] = path;
    history.paths.list[path].cost += history.is_counted ? cost : 0;
}

static void take_hand_over(struct stack *s, const struct note *note, struct edge *edge)
{
    const uint64_t *words = (const uint64_t *)(note + 1);
    if (note->kind == NOTE_ROOTS) {
        add_path(PATH_IN_USE, s->path, note->a);
        add_path(PATH_OF_CHAIN, s->frames[stack_top(s)->root].path, 0);
    } else if (note->kind == NOTE_PATH) {
        add_path(note->c,
                 paths_find_child(s->paths, history.local_paths[note->a],
                                  *item_of(&history.nodes, note->number)),
                 note->b);
    } else if (note->kind == NOTE_CALLS && history.is_counted) {
        add_calls(edge, (const struct costs *)words);
    } else if (note->kind == NOTE_COSTS && history.is_counted) {
        add_costs(s, words, note->words);
    } else if (note->kind == NOTE_TAIL) {
        stack_jump(s, edge);
    } else if (note->kind == NOTE_CALL || note->kind == NOTE_HANDED) {
        s->path = s->paths != NULL ? history.local_paths[note->c] : 0;
        if (note->kind == NOTE_CALL)
            stack_call(s, edge, note->a, note->b);
    }
}

static void take_transfer(struct stack *s, const struct note *note, struct edge *edge)
{
    const uint64_t slot = stack_top(s)->slot;
    if (note->kind == NOTE_RETURN) {
        if (!stack_return(s, note->a - sizeof(uint64_t), note->b))
            land(note, edge);
        else if (s->top == 0) /* the first frame of a handler */
            stack_call(s, graph_edge(&history.graph, NULL, edge->callee), note->a, 0);
    } else if (note->kind == NOTE_JUMP ||
               (note->c == ARRIVAL_NONE ? note->a <= slot : note->a == slot)) {
        jump(s, edge, note->c);
    } else {
        land(note, edge);
    }
}

static void take_for_stack(struct stack *s, const struct note *note, struct edge *edge)
{
    if (note->kind <= NOTE_HANDED) {
        take_hand_over(s, note, edge);
    } else if (note->kind == NOTE_SHOW) {
        stack_push(s, edge);
        history.shown++;
    } else if (note->kind == NOTE_HIDE) {
        for (; history.shown > note->number; history.shown--)
            stack_pop(s);
    } else if (note->kind <= NOTE_RETURN) {
        take_transfer(s, note, edge);
    } else if (note->kind == NOTE_SIGNAL) {
        if (strands_running()->handler_slot == note->a) /* a slice has begun in its first block */
            return;
        enter_handler(note, edge);
        count_call(edge);
    } else if (note->kind == NOTE_SIGNAL_RETURN) {
        leave_handler(note, edge);
    } else {
        strands_end_thread();
    }
}

static void take_frame_found(const struct note *note, struct edge *edge)
{
    if (note->c == 0 && (history.takes_frames = strands_running() == NULL))
        strands_begin(false);
    if (history.takes_frames && note->words > 0)
        enter_handler(note, edge);
    else if (history.takes_frames)
        stack_call(&strands_running()->stack, edge, note->a, note->b);
}

static void take_note(const struct note *note)
{
    if (note->kind == NOTE_NODE) {
        const struct place place = places_read(&(sdbi_row){.key = note + 1, .key_size = note->a});
        *item_of(&history.nodes, note->number) = graph_node(&history.graph, &place);
    } else if (note->kind == NOTE_EDGE) {
        struct node *site = note->a != NO_NODE ? *item_of(&history.nodes, note->a) : NULL;
        *item_of(&history.edges, note->number) =
            graph_edge(&history.graph, site, *item_of(&history.nodes, note->b));
    } else if (note->kind == NOTE_THREAD) {
        strands_switch_thread(note->a);
    } else if (note->kind == NOTE_GAP) {
        strands_end_all();
    } else if (note->kind == NOTE_FOUND) {
        take_frame_found(note, *item_of(&history.edges, note->number));
    } else if (strands_running() != NULL) { /* or else no instruction has run */
        take_for_stack(&strands_running()->stack, note, *item_of(&history.edges, note->number));
    }
}

void calls_begin_replay(bool is_counted)
{
    history.is_counted = is_counted;
    if (sdbi_slice_number() > history.last_slice + 1) /* as under -sample */
        strands_end_all();
    history.last_slice = sdbi_slice_number();
    if (history.graph.nodes != NULL)
        return;
    history.graph = graph_make(totals_find_costs);
    paths_reset(&history.paths, 1);
    strands_setup(calls_options.folded != NULL ? &history.paths : NULL);
    utstring_init(&history.unread);
}

static size_t count_bytes(const struct note *note)
{
    return sizeof *note + note->words * sizeof(uint64_t);
}

void calls_replay(const void *bytes, size_t size)
{
    UT_string *unread = &history.unread;
    append_bytes(unread, bytes, size);
    const char *at = unread->d, *const end = at + unread->i;
    for (; (size_t)(end - at) >= sizeof(struct note) &&
           (size_t)(end - at) >= count_bytes((const struct note *)at);
         at += count_bytes((const struct note *)at))
        take_note((const struct note *)at);
    memmove(unread->d, at, unread->i = (size_t)(end - at));
}

struct stack *history_charged_stack(void)
{
    return history.is_counted && strands_running() != NULL ? &strands_running()->stack : NULL;
}

const struct paths *history_finish(void)
{
    strands_end_all();
    return &history.paths;
}
