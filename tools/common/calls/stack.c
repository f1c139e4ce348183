#include "stack.h"

#include "../allocate.h"

void stack_reserve(struct stack *s, size_t index)
{
    s->frames = grow_array(s->frames, &s->room, index, sizeof *s->frames);
    s->charges =
        grow_array(s->charges, &s->charge_room, index, calls_settings.columns * sizeof *s->charges);
}

void stack_pass_charges(struct stack *s, uint64_t *costs)
{
    const size_t columns = calls_settings.columns;
    uint64_t *own = stack_charges(s, s->top), *below = own - columns;
    for (size_t i = calls_settings.meters; i < columns; i++) {
        const uint64_t amount = own[i];
        own[i] = 0;
        below[i] += amount;
        if (costs != NULL)
            costs[i] += amount;
    }
    s->frames[s->top].has_charges = false;
    s->frames[s->top - 1].has_charges = true;
}

void stack_take_up(const struct stack *s)
{
    for (uint32_t i = 1; i <= s->top; i++)
        s->frames[i].edge->callee->frame = i;
}

void stack_put_down(const struct stack *s)
{
    for (uint32_t i = 1; i <= s->top; i++)
        s->frames[i].edge->callee->frame = 0;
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
        struct frame *frame = stack_push(s, edge, calls_settings.meters);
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
        stack_pop(s, calls_settings.meters);
    stack_jump(s, edge);
    return is_call;
}

void stack_replace(struct stack *s, struct edge *edge)
{
    const struct frame *top = stack_top(s);
    const bool is_root = top->root == s->top;
    stack_pop(s, calls_settings.meters);
    if (is_root)
        stack_call(s, edge, top->slot, top->return_address, calls_settings.meters);
    else
        stack_jump(s, edge);
}
