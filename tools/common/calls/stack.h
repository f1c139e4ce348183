/* A stack of calls under way, and the steps that change it.
 *
 * A call makes a frame, and each tail call adds one to its chain, which one `ret` ends. A cost goes
 * to an edge only from its callee's outermost frame, so recursion counts nothing twice. Frame 0
 * stands for all that lies below: nothing in the reduce, and the unknown in a slice. */
#ifndef CALLS_STACK_H
#define CALLS_STACK_H

#include "paths.h"

#define FRAME_STEP static inline __attribute__((always_inline))

/* Unrolled, so that the meters can stay in registers. */
#define METER_FOREACH(i, meters) _Pragma("GCC unroll 7") for (size_t i = 0; (i) < (meters); (i)++)

/* An edge, with the two things that a call changes at hand. */
struct link {
    struct edge *edge;
    struct costs *costs;
    uint32_t *callee_frame;
};

static inline struct link link_of(struct edge *edge)
{
    return (struct link){edge, edge->costs, &edge->callee->frame};
}

struct frame {
    uint64_t slot, return_address; /* those of its chain */
    struct link link;
    uint32_t outer; /* the next frame of its function, or 0 */
    uint32_t root;  /* the first of its chain, or 0 if that is not known */
    uint32_t
        first; /* in the reduce: the nearest frame, from this one down, that has no outer one */
    uint32_t saved; /* of such a frame: its function's innermost, while the stack is put down */
    uint32_t path, caller_path; /* of a root */
    uint64_t charged;           /* a bit for each column, modulo 64, that may have any */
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

/* For a frame that closes: moves its charges to the one below, and perhaps to its edge. */
void stack_pass_charges(const struct stack *s, uint32_t index);

/* Functions know their frames on one stack at a time. These are for the reduce. */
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

static inline void stack_charge(const struct stack *s, size_t column, uint64_t amount)
{
    stack_charges(s, s->top)[column] += amount;
    stack_top(s)->charged |= (uint64_t)1 << column % 64;
}

/* The same for any column. In a slice it must be no meter's. */
static inline void stack_add(struct stack *s, size_t column, uint64_t amount)
{
    if (column < calls_settings.meters)
        s->now[column] += amount;
    else if (amount != 0)
        stack_charge(s, column, amount);
}

/* The two halves of a call, without its path. `meters` is the settings', perhaps as a constant. */
FRAME_STEP void frame_open(struct frame *frame, uint32_t index, struct link link,
                           const uint64_t *now, size_t meters)
{
    frame->link = link;
    frame->outer = *link.callee_frame;
    *link.callee_frame = index;
    METER_FOREACH (i, meters)
        frame->start[i] = now[i];
}

FRAME_STEP void frame_close(const struct frame *frame, const uint64_t *now, size_t meters)
{
    const uint64_t mask = frame->outer == 0 ? UINT64_MAX : 0;
    uint64_t *const columns = frame->link.costs->columns;
    *frame->link.callee_frame = frame->outer;
    METER_FOREACH (i, meters)
        columns[i] += (now[i] - frame->start[i]) & mask;
}

/* A frame that is part of no chain. */
struct frame *stack_push(struct stack *s, struct edge *edge);

void stack_pop(struct stack *s);
void stack_call(struct stack *s, struct edge *edge, uint64_t slot, uint64_t return_address);

/* Returns false, and does nothing, unless it ends the top chain. */
bool stack_return(struct stack *s, uint64_t slot, uint64_t target);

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
    return s->top > 0 && stack_top(s)->link.edge->callee == edge->site->function;
}

/* Ends the top frame, and puts one for `edge` in its place. */
void stack_replace(struct stack *s, struct edge *edge);

#endif
