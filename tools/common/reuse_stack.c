#include "reuse_stack.h"

#include "allocate.h"

#include <sys/param.h>

#define WORD_BITS 64
#define LEAST_ROOM ((size_t)1 << 12)

struct __attribute__((packed)) stack_slot {
    uint64_t key; /* the line plus one, or 0 */
    uint32_t time;
};

/* Neighbouring lines tend to be touched together, and so share a line of the host's cache. */
static struct stack_slot *find_slot(const struct stack *stack, uint64_t line)
{
    size_t index = (line / 4 * 0x9e3779b97f4a7c15ULL >> 32) * 4 + line % 4;
    struct stack_slot *slot;
    while ((slot = &stack->slots[index++ & (stack->slot_count - 1)])->key != line + 1 &&
           slot->key != 0)
        continue;
    return slot;
}

static void grow_slots(struct stack *stack)
{
    if (stack->depth > STACK_LINES_MAX)
        sdbi_refuse("the program touches more than %d lines; give a larger -line", STACK_LINES_MAX);
    struct stack_slot *old = stack->slots;
    size_t old_count = stack->slot_count;
    stack->slot_count = MAX(LEAST_ROOM, 2 * old_count);
    stack->slots = allocate(stack->slot_count, sizeof *stack->slots);
    for (size_t i = 0; i < old_count; i++) {
        if (old[i].key != 0)
            *find_slot(stack, old[i].key - 1) = old[i];
    }
    free(old);
}

static void add_to_sums(struct stack *stack, size_t word, uint32_t amount)
{
    for (size_t node = word + 1; node <= stack->time_count / WORD_BITS; node += node & -node)
        stack->sums[node] += amount;
}

static inline size_t count_bits(uint64_t word)
{
    uint64_t count; /* every processor with XSAVE has this */
    __asm__("popcnt %1, %0" : "=r"(count) : "r"(word) : "cc");
    return count;
}

static void give_next_time(struct stack *stack, uint64_t line)
{
    size_t time = stack->now++, word = time / WORD_BITS;
    *find_slot(stack, line) = (struct stack_slot){line + 1, (uint32_t)time};
    stack->lines[time] = line;
    stack->in_use[word] |= (uint64_t)1 << time % WORD_BITS;
    if (stack->now % WORD_BITS == 0)
        add_to_sums(stack, word, (uint32_t)count_bits(stack->in_use[word]));
}

static bool is_in_use(const struct stack *stack, size_t time)
{
    return stack->in_use[time / WORD_BITS] >> time % WORD_BITS & 1;
}

static void free_times(struct stack *stack)
{
    free(stack->lines);
    free(stack->in_use);
    free(stack->sums);
}

/* Closes the gaps between the times in use, and leaves room for twice as many more. */
static void renumber(struct stack *stack)
{
    struct stack old = *stack;
    stack->now = 0;
    stack->time_count = roundup(MAX(LEAST_ROOM, 3 * stack->depth), WORD_BITS);
    stack->lines = allocate(stack->time_count, sizeof *stack->lines);
    stack->in_use = allocate(stack->time_count / WORD_BITS, sizeof *stack->in_use);
    stack->sums = allocate(stack->time_count / WORD_BITS + 1, sizeof *stack->sums);
    for (size_t time = 0; time < old.now; time++) {
        if (is_in_use(&old, time))
            give_next_time(stack, old.lines[time]);
    }
    free_times(&old);
}

/* Takes the line out, and returns how many in use have an earlier time. */
static size_t release_time(struct stack *stack, size_t time)
{
    size_t word = time / WORD_BITS;
    uint64_t bit = (uint64_t)1 << time % WORD_BITS;
    size_t earlier = count_bits(stack->in_use[word] & (bit - 1));
    for (size_t node = word; node > 0; node &= node - 1)
        earlier += stack->sums[node];
    stack->in_use[word] &= ~bit;
    if (word < stack->now / WORD_BITS)
        add_to_sums(stack, word, (uint32_t)-1);
    return earlier;
}

/* `pushed_out` has just left the front for `line`. */
static uint64_t touch_behind_front(struct stack *stack, uint64_t line, uint64_t pushed_out)
{
    if (2 * stack->depth >= stack->slot_count)
        grow_slots(stack);
    const struct stack_slot *slot = find_slot(stack, line);
    uint64_t distance =
        slot->key != 0 ? stack->depth - 1 - release_time(stack, slot->time) : NEVER_TOUCHED;
    stack->depth += distance == NEVER_TOUCHED;
    if (stack->now == stack->time_count)
        renumber(stack);
    give_next_time(stack, pushed_out);
    return distance;
}

uint64_t stack_touch(struct stack *stack, uint64_t line)
{
    uint64_t carried = line;
    size_t known = MIN(stack->depth, STACK_FRONT);
    for (size_t place = 0; place < known; place++) {
        uint64_t found = stack->front[place];
        stack->front[place] = carried;
        if (found == line)
            return place;
        carried = found;
    }
    if (known == STACK_FRONT)
        return touch_behind_front(stack, line, carried);
    stack->front[stack->depth++] = carried;
    return NEVER_TOUCHED;
}

void stack_drain(struct stack *stack, void (*take)(uint64_t line))
{
    for (size_t time = 0; take != NULL && time < stack->now; time++) {
        if (is_in_use(stack, time))
            take(stack->lines[time]);
    }
    for (size_t place = MIN(stack->depth, STACK_FRONT); take != NULL && place-- > 0;)
        take(stack->front[place]);
    free(stack->slots);
    free_times(stack);
    *stack = (struct stack){0};
}
