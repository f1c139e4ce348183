#include "history.h"

#include "../text.h"
#include "notes.h"
#include "totals.h"

#include <search.h>
#include <sys/param.h>

enum {
    PATH_DEPTH_MAX = 500,
    NEAR_BYTES = 4096, /* a jump that lands so little below the top frame stays on its stack */
};

/* A stack, and for a signal handler's, the one that the signal has interrupted. */
struct strand {
    struct stack stack;
    struct strand *interrupted;
    uint64_t handler_slot;
};

/* Pointers, by number. */
struct index {
    void **items;
    size_t room;
};

static struct {
    struct graph graph;
    struct index nodes, edges, strands; /* the last by thread */
    struct paths paths;
    uint32_t *local_paths; /* the real path for each of the slice's */
    size_t local_path_room;
    uint64_t thread;
    struct strand *running; /* whose frames the functions know; NULL if the thread has none yet */
    void *suspended;        /* a tree of the strands that no thread runs, by their addresses */
    uint32_t shown;
    bool is_counted, takes_frames;
    UT_string unread;
} history = {.paths.depth_limit = PATH_DEPTH_MAX};

static void **item_of(struct index *index, size_t number)
{
    index->items = grow_array(index->items, &index->room, number, sizeof *index->items);
    return &index->items[number];
}

static void run_strand(struct strand *strand)
{
    if (history.running != NULL)
        stack_put_down(&history.running->stack);
    *item_of(&history.strands, history.thread) = history.running = strand;
    if (strand != NULL)
        stack_take_up(&strand->stack);
}

static struct stack *run_new_strand(struct strand *interrupted)
{
    struct strand *strand = allocate(1, sizeof *strand);
    strand->interrupted = interrupted;
    strand->stack.paths = calls_options.folded != NULL ? &history.paths : NULL;
    stack_reserve(&strand->stack, 0);
    run_strand(strand);
    return &strand->stack;
}

/* Ends the running strand's calls, and runs the one that it has interrupted, if any. */
static void end_strand(void)
{
    struct strand *strand = history.running;
    while (strand->stack.top > 0)
        stack_pop(&strand->stack);
    run_strand(strand->interrupted);
    free(strand->stack.frames);
    free(strand->stack.charges);
    free(strand);
}

static void end_strands(void *first)
{
    for (run_strand(first); history.running != NULL;)
        end_strand();
}

static void end_all(void)
{
    const uint64_t thread = history.thread;
    for (history.thread = 0; history.thread < history.strands.room; history.thread++)
        end_strands(history.strands.items[history.thread]);
    history.thread = thread;
    tdestroy(history.suspended, end_strands);
    history.suspended = NULL;
}

/* The stack pointers with which a jump or a return may land in one of its calls. */
static uint64_t lowest_of(const struct strand *strand)
{
    return MIN(stack_top(&strand->stack)->slot, strand->stack.frames[1].slot);
}

static uint64_t highest_of(const struct strand *strand)
{
    return strand->stack.frames[1].slot + sizeof(uint64_t);
}

static int compare_strands(const void *a, const void *b)
{
    return highest_of(a) < lowest_of(b) ? -1 : lowest_of(a) > highest_of(b);
}

/* Takes one that overlaps `like` out of the tree; or returns NULL. */
static struct strand *take_suspended(const struct strand *like)
{
    struct strand **found = tfind(like, &history.suspended, compare_strands);
    struct strand *strand = found != NULL ? *found : NULL;
    if (strand != NULL)
        tdelete(strand, &history.suspended, compare_strands);
    return strand;
}

/* Those whose memory it has taken can never go on. */
static void suspend(void)
{
    struct strand *strand = history.running, *dead;
    while ((dead = take_suspended(strand)) != NULL)
        end_strands(dead);
    tsearch(strand, &history.suspended, compare_strands);
    run_strand(NULL);
}

static bool holds(const struct strand *strand, uint64_t stack_pointer)
{
    return lowest_of(strand) <= stack_pointer && stack_pointer <= highest_of(strand);
}

/* Runs the strand in which a jump has landed, which may be new. */
static struct stack *find_landing(uint64_t stack_pointer)
{
    struct strand *strand = history.running;
    while (strand != NULL && !holds(strand, stack_pointer))
        strand = strand->interrupted;
    while (strand != NULL && history.running != strand) /* it leaves signal handlers */
        end_strand();
    if (strand != NULL)
        return &strand->stack;

    struct frame point[] = {{0}, {.slot = stack_pointer - sizeof(uint64_t)}};
    strand = take_suspended(&(struct strand){.stack = {point, .top = 1}});
    if (strand == NULL && lowest_of(history.running) - stack_pointer < NEAR_BYTES)
        return &history.running->stack;
    suspend();
    if (strand == NULL)
        return run_new_strand(NULL);
    run_strand(strand);
    return &strand->stack;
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
static void land(struct edge *edge, uint64_t stack_pointer, enum arrival arrival)
{
    struct stack *s = find_landing(stack_pointer);
    while (s->top > 0 && stack_top(s)->slot < stack_pointer)
        stack_pop(s);
    struct edge *from_nowhere = graph_edge(&history.graph, NULL, edge->callee);
    if (s->top == 0) {
        stack_call(s, from_nowhere, stack_pointer, 0);
        from_nowhere->costs->calls += history.is_counted && arrival == ARRIVAL_AT_ENTRY;
    } else if (arrival == ARRIVAL_AT_ENTRY || arrival == ARRIVAL_AT_PROGRAM) {
        jump(s, edge, arrival);
    } else {
        stack_resume(s, from_nowhere);
    }
}

static void enter_handler(struct edge *edge, const struct note *note)
{
    if (history.running->handler_slot == note->a) /* a slice has begun in its first block */
        return;
    stack_call(run_new_strand(history.running), edge, note->a, note->b);
    history.running->handler_slot = note->a;
    count_call(edge);
}

/* A handler that was found by unwinding lies on the stack that it has interrupted. */
static void leave_handler(struct stack *s)
{
    if (history.running->interrupted != NULL)
        end_strand();
    else if (s->top > 1)
        stack_pop(s);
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
            land(edge, note->a, note->c);
        else if (s->top == 0) /* the first frame of a handler */
            stack_call(s, graph_edge(&history.graph, NULL, edge->callee), note->a, 0);
    } else if (note->kind == NOTE_JUMP ||
               (note->c == ARRIVAL_NONE ? note->a <= slot : note->a == slot)) {
        jump(s, edge, note->c);
    } else {
        land(edge, note->a, note->c);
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
        enter_handler(edge, note);
    } else if (note->kind == NOTE_SIGNAL_RETURN) {
        leave_handler(s);
    } else {
        end_strands(history.running);
    }
}

static void take_frame_found(const struct note *note, struct edge *edge)
{
    if (note->c == 0 && (history.takes_frames = history.running == NULL))
        run_new_strand(NULL);
    if (history.takes_frames)
        stack_call(&history.running->stack, edge, note->a, note->b);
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
        history.thread = note->a;
        run_strand(*item_of(&history.strands, note->a));
    } else if (note->kind == NOTE_GAP) {
        end_all();
    } else if (note->kind == NOTE_FOUND) {
        take_frame_found(note, *item_of(&history.edges, note->number));
    } else if (history.running != NULL) { /* or else no instruction has run */
        take_for_stack(&history.running->stack, note, *item_of(&history.edges, note->number));
    }
}

void calls_begin_replay(bool is_counted)
{
    history.is_counted = is_counted;
    if (history.graph.nodes != NULL)
        return;
    history.graph = graph_make(totals_find_costs);
    paths_reset(&history.paths, 1);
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
    return history.is_counted && history.running != NULL ? &history.running->stack : NULL;
}

const struct paths *history_finish(void)
{
    end_all();
    return &history.paths;
}
