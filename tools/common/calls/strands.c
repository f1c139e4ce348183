#include "strands.h"

#include "../allocate.h"

#include <search.h>
#include <sys/param.h>

/* A landing so near to a strand's calls belongs to it. An interpreter may return from far below its
 * last call, but only into the middle of a function. */
enum {
    NEAR_BYTES = 4096,
    NEAR_BYTES_FOR_RETURN = 1 << 20,
};

static struct {
    struct paths *paths;
    struct strand **by_thread, *running;
    size_t room;
    uint64_t thread;
    void *suspended; /* a tree of those that no thread runs, by their addresses */
} strands;

void strands_setup(struct paths *paths)
{
    strands.paths = paths;
}

struct strand *strands_running(void)
{
    return strands.running;
}

static struct strand **find_threads_own(void)
{
    strands.by_thread =
        grow_array(strands.by_thread, &strands.room, strands.thread, sizeof(struct strand *));
    return &strands.by_thread[strands.thread];
}

static void run(struct strand *strand)
{
    if (strands.running != NULL)
        stack_put_down(&strands.running->stack);
    *find_threads_own() = strands.running = strand;
    if (strand != NULL)
        stack_take_up(&strand->stack);
}

void strands_switch_thread(uint64_t thread)
{
    strands.thread = thread;
    run(*find_threads_own());
}

struct strand *strands_begin(bool is_handler)
{
    struct strand *strand = allocate(1, sizeof *strand);
    strand->interrupted = is_handler ? strands.running : NULL;
    strand->stack.paths = strands.paths;
    stack_reserve(&strand->stack, 0);
    run(strand);
    return strand;
}

void strands_end_running(void)
{
    struct strand *strand = strands.running;
    while (strand->stack.top > 0)
        stack_pop(&strand->stack);
    run(strand->interrupted);
    free(strand->stack.frames);
    free(strand->stack.charges);
    free(strand);
}

void strands_end_thread(void)
{
    while (strands.running != NULL)
        strands_end_running();
}

static void end_other(void *strand)
{
    run(strand);
    strands_end_thread();
}

void strands_end_all(void)
{
    const uint64_t thread = strands.thread;
    for (strands.thread = 0; strands.thread < strands.room; strands.thread++)
        end_other(strands.by_thread[strands.thread]);
    strands.thread = thread;
    tdestroy(strands.suspended, end_other);
    strands.suspended = NULL;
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

/* By the innermost calls alone, since one stack may be an array in a frame of another. */
static int compare_strands(const void *a, const void *b)
{
    return MIN(highest_of(a), lowest_of(a) + NEAR_BYTES) < lowest_of(b)
               ? -1
               : lowest_of(a) > MIN(highest_of(b), lowest_of(b) + NEAR_BYTES);
}

static struct strand *find_suspended(const struct strand *like)
{
    struct strand **found = tfind(like, &strands.suspended, compare_strands);
    return found != NULL ? *found : NULL;
}

/* Suspends the running strand, and runs `next`, or else a new one. */
static struct stack *switch_to(struct strand *next)
{
    struct strand *const former = strands.running;
    if (next != NULL)
        tdelete(next, &strands.suspended, compare_strands);
    for (struct strand *dead; (dead = find_suspended(former)) != NULL;) { /* its memory is taken */
        tdelete(dead, &strands.suspended, compare_strands);
        end_other(dead);
    }
    tsearch(former, &strands.suspended, compare_strands);
    run(next);
    return next != NULL ? &next->stack : &strands_begin(false)->stack;
}

/* The running strand, or one that a signal has interrupted for it; or NULL. */
static struct strand *find_holder(uint64_t stack_pointer)
{
    uint64_t stopped_at = UINT64_MAX;
    for (struct strand *each = strands.running; each != NULL; each = each->interrupted) {
        if (MIN(lowest_of(each), stopped_at) <= stack_pointer && stack_pointer <= highest_of(each))
            return each;
        stopped_at = each->interruption.stack_pointer;
    }
    return NULL;
}

/* Whether the stack pointer lies just where one of the calls begins or ends. */
static bool is_at_a_call(const struct stack *s, uint64_t stack_pointer)
{
    uint32_t i = s->top;
    while (i > 1 && s->frames[i].slot + sizeof(uint64_t) < stack_pointer)
        i--;
    return stack_pointer - s->frames[i].slot <= sizeof(uint64_t);
}

struct stack *strands_find_landing(uint64_t stack_pointer, bool is_return, bool is_at_entry)
{
    const uint64_t slot = stack_pointer - sizeof(uint64_t);
    struct frame point[] = {{0}, {.slot = slot}};
    struct strand *holder = find_holder(stack_pointer), *const running = strands.running,
                  *suspended = find_suspended(&(struct strand){.stack = {point, .top = 1}});
    if (suspended != NULL && (holder == NULL || lowest_of(suspended) == slot))
        return switch_to(suspended);
    if (holder == running && is_at_entry && !is_at_a_call(&running->stack, stack_pointer))
        return switch_to(NULL);
    if (holder != NULL) {
        while (strands.running != holder)
            strands_end_running();
        return &holder->stack;
    }
    const uint64_t near = is_return && !is_at_entry ? NEAR_BYTES_FOR_RETURN : NEAR_BYTES;
    const bool leaves_root = is_return && stack_top(&running->stack)->root == 1 &&
                             stack_pointer - highest_of(running) < near;
    return leaves_root || lowest_of(running) - stack_pointer < near ? &running->stack
                                                                    : switch_to(NULL);
}
