#include "ledger.h"

#include "../base/notes.h"
#include "layout.h"

#include <string.h>
#include <utarray.h>

struct thread {
    uint64_t era; /* all else is void unless this is the current one */
    struct call call;
    struct stack_place stack;
};

static UT_array told_items = {.icd.sz = sizeof(void *)}; /* by the slice's numbers */
static UT_array charged_items = {.icd.sz = sizeof(void *)};
static struct thread nobody, *running = &nobody;
static uint64_t era = 1, next_position;
static bool has_begun;
static struct note for_logged_misses;

static __attribute__((noreturn)) void refuse_damage(void)
{
    sdbi_refuse("a slice's notes for -data are damaged");
}

static struct item *told_item(uint32_t number)
{
    struct item **item = utarray_eltptr(&told_items, number);
    if (item == NULL || *item == NULL)
        refuse_damage();
    return *item;
}

static void take_item(uint32_t number, const struct item_key *key, size_t size)
{
    if (size < sizeof *key + 2 || key->kind > ITEM_UNKNOWN)
        refuse_damage();
    if (number >= utarray_len(&told_items))
        utarray_resize(&told_items, number + 1);
    *(struct item **)_utarray_eltptr(&told_items, number) = items_find(key, size);
}

/* The turn has begun within a call, so the slice takes the allocator's work for the program's. */
static bool is_in_untold_call(void)
{
    return running->call.slot != 0;
}

static uint64_t *find_charges(struct item *item, bool is_inside)
{
    if ((is_inside || is_in_untold_call()) && item->kind != ITEM_GLOBAL &&
        item != running->stack.item)
        item = items_of_allocator();
    if (!item->is_charged)
        utarray_push_back(&charged_items, &item);
    item->is_charged = true;
    return item->charges;
}

void ledger_charge(uint64_t address, size_t event)
{
    const struct note *note = &for_logged_misses;
    find_charges(note->item != NO_OWNER ? told_item(note->item) : layout_item_at(address),
                 note->is_inside)[event]++;
}

static void take_sums(const struct note *note, const uint64_t *counts, size_t count)
{
    uint64_t *charges = find_charges(told_item(note->item), false);
    for (size_t event = 0; event < MIN(count, EVENTS); event++)
        charges[event] += counts[event];
}

static void take_page(const struct note *note, const struct granule_count *counts, size_t count)
{
    for (const struct granule_count *each = counts; each < counts + count;) {
        uint64_t end, sums[2] = {0};
        struct item *item =
            layout_find(note->address + (uint64_t)each->granule * GRANULE_BYTES, &end);
        const uint64_t end_granule = howmany(end - note->address, GRANULE_BYTES);
        do {
            sums[0] += each->counts[0];
            sums[1] += each->counts[1];
        } while (++each < counts + count && each->granule < end_granule);
        uint64_t *charges = find_charges(item, note->is_inside) + note->event / 2 * 2UL;
        charges[0] += sums[0];
        charges[1] += sums[1];
    }
}

static void take_owners(uint64_t chunk, const struct owner_run *runs, size_t count)
{
    for (const struct owner_run *run = runs; run < runs + count && !is_in_untold_call(); run++) {
        const uint64_t start = chunk + (uint64_t)run->first * GRANULE_BYTES;
        layout_put_block(start, start + (uint64_t)run->count * GRANULE_BYTES, told_item(run->item));
    }
}

static void forget_all(const char *unknown_name)
{
    era++;
    running = &nobody;
    layout_reset(unknown_name);
}

static void begin_part(uint64_t position)
{
    if (sdbi_has_windows() && position != next_position)
        forget_all("memory from outside the windows");
    else if (!has_begun)
        forget_all(sdbi_is_attached() && sdbi_process_number() == 0
                       ? "memory from before the attach"
                       : "memory from before the fork");
    has_begun = true;
    next_position = position;
    for_logged_misses = (struct note){0};
}

static struct thread *find_thread(uint64_t number)
{
    static sdbi_table *threads;
    if (threads == NULL)
        threads = sdbi_total_table(sizeof(struct thread) / sizeof(uint64_t), SDBI_MAX);
    return (struct thread *)sdbi_table_row(threads, &number, sizeof number)->columns;
}

/* Where slices begin must not matter, so only a thread's first turn places its stack. */
static void begin_turn(const struct turn *turn, uint64_t stack_pointer)
{
    if (turn->starts_program)
        forget_all("memory of unknown origin");
    running = find_thread(turn->thread);
    if (running->era == era)
        return;
    *running = (struct thread){.era = era};
    if (turn->is_first_stack)
        running->stack = layout_put_first_stack(turn->stack, turn->thread);
    else if (stack_pointer >= turn->stack.start && stack_pointer < turn->stack.end)
        running->stack = layout_put_stack(turn->stack, turn->thread);
}

static void end_thread(struct thread *thread)
{
    if (thread->era == era)
        layout_remove_stack(thread->stack);
    thread->stack = (struct stack_place){0};
}

static void take_passing(const struct note *note, const struct result *result)
{
    struct call *call = &running->call;
    if (!is_in_untold_call() || note->address < call->slot)
        return;
    if (note->address == call->slot && note->amount == call->return_address) {
        const struct block block = call_block(call, *result);
        layout_put_block(block.start, block.end, told_item(note->item));
    }
    call->slot = 0;
}

static void take_mapping(const struct note *note)
{
    const uint64_t end = note->address + note->amount;
    if (note->item != NO_OWNER && (note->is_inside || is_in_untold_call()))
        layout_put_heap(note->address, end);
    else
        layout_put_mapping(note->address, end,
                           note->item != NO_OWNER ? told_item(note->item) : NULL);
}

static void take_event(const struct note *note, const void *rest)
{
    switch (note->kind) {
    case NOTE_BEGIN:
        begin_part(note->address);
        break;
    case NOTE_END:
        next_position += note->amount;
        break;
    case NOTE_TURN:
        begin_turn(rest, note->address);
        break;
    case NOTE_EXIT:
        end_thread(find_thread(note->amount));
        break;
    case NOTE_MAP:
        take_mapping(note);
        break;
    case NOTE_BREAK:
        layout_note_break(note->address);
        break;
    case NOTE_CALL:
        running->call = is_in_untold_call() ? running->call : *(const struct call *)rest;
        break;
    case NOTE_STORE:
        if (note->address == running->call.pointer)
            running->call.stored = *(const struct result *)rest;
        break;
    case NOTE_PASSING:
        take_passing(note, rest);
        break;
    default:
        refuse_damage();
    }
}

void ledger_take_note(const void *bytes, size_t size)
{
    const struct note *note = bytes;
    const void *rest = note + 1;
    if (size < sizeof *note || note->event >= EVENTS)
        refuse_damage();
    size -= sizeof *note;
    if (note->kind == NOTE_MISSES)
        for_logged_misses = *note;
    else if (note->kind == NOTE_PAGE)
        take_page(note, rest, size / sizeof(struct granule_count));
    else if (note->kind == NOTE_OWNERS)
        take_owners(note->address, rest, size / sizeof(struct owner_run));
    else if (note->kind == NOTE_COUNT)
        find_charges(layout_item_at(note->address), note->is_inside)[note->event] += note->amount;
    else if (note->kind == NOTE_SUMS)
        take_sums(note, rest, size / sizeof(uint64_t));
    else if (note->kind == NOTE_ITEM)
        take_item(note->item, rest, size);
    else
        take_event(note, rest);
}

void ledger_close_part(sdbi_table *totals)
{
    for (struct item **each = NULL; (each = utarray_next(&charged_items, each)) != NULL;) {
        struct item *item = *each;
        uint64_t *sums =
            totals != NULL ? sdbi_table_row(totals, item->key, item->key_size)->columns : NULL;
        for (size_t event = 0; sums != NULL && event < EVENTS; event++)
            sums[event] += item->charges[event];
        memset(item->charges, 0, sizeof item->charges);
        item->is_charged = false;
    }
    utarray_clear(&charged_items);
}
