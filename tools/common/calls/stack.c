#include "stack.h"

#include "../allocate.h"
#include <sys/param.h>

void stack_reserve(struct stack *s, size_t index)
{
    s->frames = grow_array(s->frames, &s->room, index, sizeof *s->frames);
    s->charges =
        grow_array(s->charges, &s->charge_room, index, calls_settings.columns * sizeof *s->charges);
}

void stack_pass_charges(const struct stack *s, uint32_t index)
{
    const size_t columns = calls_settings.columns;
    struct frame *frame = &s->frames[index];
    const uint64_t mask = frame->outer == 0 ? UINT64_MAX : 0;
    uint64_t *own = stack_charges(s, index), *below = own - columns,
             *costs = frame->link.costs->columns;
    for (uint64_t left = frame->charged; left != 0; left &= left - 1) {
        for (size_t i = (size_t)__builtin_ctzll(left); i < columns; i += 64) {
            below[i] += own[i];
            costs[i] += own[i] & mask;
            own[i] = 0;
        }
    }
    frame[-1].charged |= frame->charged;
    frame->charged = 0;
}

struct frame *stack_push(struct stack *s, struct edge *edge)
{
    stack_reserve(s, ++s->top);
    struct frame *frame = stack_top(s);
    frame_open(frame, s->top, link_of(edge), s->now, calls_settings.meters);
    frame->root = 0;
    frame->first = frame->outer == 0 ? s->top : frame[-1].first;
    return frame;
}

void stack_pop(struct stack *s)
{
    const struct frame *frame = stack_top(s);
    frame_close(frame, s->now, calls_settings.meters);
    stack_pass_charges(s, s->top);
    if (s->paths != NULL && frame->root == s->top)
        s->path = frame->caller_path;
    s->top--;
    s->least_top = MIN(s->top, s->least_top);
}

void stack_call(struct stack *s, struct edge *edge, uint64_t slot, uint64_t return_address)
{
    struct frame *frame = stack_push(s, edge);
    frame->slot = slot;
    frame->return_address = return_address;
    frame->root = s->top;
    if (s->paths == NULL)
        return;
    frame->caller_path = s->path;
    s->path = frame->path = paths_find_child(s->paths, s->path, edge->callee);
}

bool stack_return(struct stack *s, uint64_t slot, uint64_t target)
{
    const struct frame *top = stack_top(s);
    const uint32_t root = top->root;
    if (top->slot != slot || top->return_address != target || root == 0)
        return false;
    while (s->top >= root)
        stack_pop(s);
    return true;
}

void stack_take_up(const struct stack *s)
{
    for (uint32_t i = stack_top(s)->first; i > 0; i = s->frames[i - 1].first)
        *s->frames[i].link.callee_frame = s->frames[i].saved;
}

void stack_put_down(const struct stack *s)
{
    for (uint32_t i = stack_top(s)->first; i > 0; i = s->frames[i - 1].first) {
        s->frames[i].saved = *s->frames[i].link.callee_frame;
        *s->frames[i].link.callee_frame = 0;
    }
}

/* A path shows a chain's first function, and the one that runs. */
static void go_on_in(struct stack *s, struct node *function)
{
    if (s->paths != NULL)
        s->path = paths_find_child(s->paths, s->frames[stack_top(s)->root].path, function);
}

void stack_jump(struct stack *s, struct edge *edge)
{
    if (!stack_chain_has(s, edge->callee)) {
        struct frame *frame = stack_push(s, edge);
        frame->slot = frame[-1].slot;
        frame->return_address = frame[-1].return_address;
        frame->root = frame[-1].root;
    }
    go_on_in(s, edge->callee);
}

bool stack_resume(struct stack *s, struct edge *edge)
{
    const bool is_call = !stack_chain_has(s, edge->callee);
    while (!is_call && s->top > edge->callee->frame)
        stack_pop(s);
    stack_jump(s, edge);
    return is_call;
}

void stack_replace(struct stack *s, struct edge *edge)
{
    const struct frame *top = stack_top(s);
    const bool is_root = top->root == s->top;
    stack_pop(s);
    if (is_root)
        stack_call(s, edge, top->slot, top->return_address);
    else
        stack_jump(s, edge);
}
