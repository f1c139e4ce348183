/* A stack of calls under way, and the steps that change it.
 *
 * A call makes a frame, and each tail call adds one to its chain, which one `ret` ends. A cost goes
 * to an edge only from its callee's outermost frame, so recursion counts nothing twice. Frame 0
 * stands for all that lies below: nothing in the reduce, and the unknown in a slice. */
#ifndef CALLS_STACK_H
#define CALLS_STACK_H

#include "paths.h"

#define STACK_STEP static inline __attribute__((always_inline))

struct frame {
    uint64_t slot, return_address; /* those of its chain */
    struct edge *edge;
    uint32_t outer;             /* the next frame of its function, or 0 */
    uint32_t root;              /* the first of its chain, or 0 if that is not known */
    uint32_t path, caller_path; /* of a root */
    bool has_charges;
    uint64_t start[METERS_MAX];
};

struct stack {
    struct frame *frames;
    uint64_t
        *charges; /* the columns of each frame, with those of the frames that it has had above */
    size_t room, charge_room;
    uint32_t top;
    uint32_t least_top;  /* for its owner, who may reset it */
    struct paths *paths; /* or NULL */
    uint32_t path;
    uint64_t now[METERS_MAX];
};

/* Makes room for the frame `index`. */
void stack_reserve(struct stack *s, size_t index);

/* Moves the top frame's charges to the one below, and to `costs` unless that is NULL. */
void stack_pass_charges(struct stack *s, uint64_t *costs);

/* Functions know their frames on one stack at a time. */
void stack_take_up(const struct stack *s);
void stack_put_down(const struct stack *s);

static inline struct frame *stack_top(const struct stack *s)
{
    return &s->frames[s->top];
}

static inline uint64_t *stack_charges(const struct stack *s, uint32_t frame)
{
    return &s->charges[frame * calls_settings.columns];
}

/* `meters` is the settings', as a constant where that is faster. */
STACK_STEP struct frame *stack_push(struct stack *s, struct edge *edge, size_t meters)
{
    if (__builtin_expect(++s->top >= s->room, false))
        stack_reserve(s, s->top);
    struct frame *frame = stack_top(s);
    frame->edge = edge;
    frame->outer = edge->callee->frame;
    edge->callee->frame = s->top;
    for (size_t i = 0; i < meters; i++)
        frame->start[i] = s->now[i];
    return frame;
}

STACK_STEP void stack_pop(struct stack *s, size_t meters)
{
    const struct frame *frame = stack_top(s);
    uint64_t *const costs = frame->edge->costs, mask = frame->outer == 0 ? UINT64_MAX : 0;
    frame->edge->callee->frame = frame->outer;
    for (size_t i = 0; i < meters; i++)
        costs[i] += (s->now[i] - frame->start[i]) & mask;
    if (frame->has_charges)
        stack_pass_charges(s, frame->outer == 0 ? costs : NULL);
    if (s->paths != NULL && frame->root == s->top)
        s->path = frame->caller_path;
    s->top--;
    s->least_top = s->top < s->least_top ? s->top : s->least_top;
}

STACK_STEP void stack_call(struct stack *s, struct edge *edge, uint64_t slot,
                           uint64_t return_address, size_t meters)
{
    struct frame *frame = stack_push(s, edge, meters);
    frame->slot = slot;
    frame->return_address = return_address;
    frame->root = s->top;
    if (s->paths == NULL)
        return;
    frame->caller_path = s->path;
    s->path = frame->path = paths_find_child(s->paths, s->path, edge->callee);
}

/* Returns false, and does nothing, unless it ends the top chain. */
STACK_STEP bool stack_return(struct stack *s, uint64_t slot, uint64_t target, size_t meters)
{
    const struct frame *top = stack_top(s);
    const uint32_t root = top->root;
    if (top->slot != slot || top->return_address != target || root == 0)
        return false;
    do
        stack_pop(s, meters);
    while (s->top >= root);
    return true;
}

static inline bool stack_chain_has(const struct stack *s, const struct node *function)
{
    return function->frame != 0 && function->frame >= stack_top(s)->root;
}

/* A tail call. A function has one frame in a chain, however often it is jumped to. */
void stack_jump(struct stack *s, struct edge *edge);

/* A jump into a function's middle, as from its .cold part, goes back to its frame in the chain. If
 * it has none, this is a tail call, and returns true. The chain's root must be known. */
bool stack_resume(struct stack *s, struct edge *edge);

/* For a jump from a PLT stub: whether the top frame is that stub's. */
static inline bool stack_is_in_stub(const struct stack *s, const struct edge *edge)
{
    return s->top > 0 && stack_top(s)->edge->callee == edge->site->function;
}

/* Ends the top frame, and puts one for `edge` in its place. */
void stack_replace(struct stack *s, struct edge *edge);

#endif
