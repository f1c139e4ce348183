/* sdbi_on_return would have every call in the program tracked. So only the images that have an
 * allocator are watched, and their returns are told by rsp.
 *
 * A turn may begin within a call, which only the ledger knows. Such a call can end only where rsp
 * is higher than at any such point so far. There the slice flushes, and tells what it sees. */
#include "heap.h"

#include "../../../common/allocators.h"
#include "../base/notes.h"
#include "counts.h"
#include "sites.h"

#include <string.h>

enum {
    ENTRIES_MAX = 64,
};

/* What one image has of allocators. */
struct entries {
    bool are_listed, are_glibcs;
    size_t count;
    struct entry {
        uint64_t address;
        const struct allocator *allocator;
    } list[ENTRIES_MAX];
};

static struct call call;
static uint64_t untold_slots; /* a call from before the turn has no slot below this */
static uint64_t lowest_slot;  /* at which a return is of interest */
static uint64_t store_address;

bool heap_is_inside(void)
{
    return call.slot != 0;
}

void heap_begin_turn(uint64_t stack_pointer)
{
    call = (struct call){0};
    lowest_slot = untold_slots = stack_pointer;
}

void heap_end_turn(void)
{
    if (heap_is_inside())
        notes_send((struct note){.kind = NOTE_CALL}, &call, sizeof call);
}

static struct result read_result(uint64_t address)
{
    struct result result = {address, 0};
    sdbi_read(address - sizeof result.header, &result.header, sizeof result.header);
    return result;
}

/* `caller` is NULL for an entry. No miss is left waiting. */
static __attribute__((noinline)) void pass(uint64_t slot, const struct caller *caller, uint64_t rax)
{
    struct note note = {NOTE_PASSING, .address = slot};
    const struct result result = read_result(rax);
    counts_flush();
    if (caller != NULL) {
        note.item = notes_name(sites_find(ITEM_HEAP, *caller));
        note.amount = caller->pc;
    }
    notes_send(note, &result, sizeof result);
    untold_slots = slot + 1;
}

/* A call at the same slot is a tail call, and one above shows that the last was abandoned. */
static void enter(const sdbi_miss *next, uint64_t slot, uint64_t flags, uint64_t size,
                  uint64_t count, uint64_t pointer)
{
    if (slot < call.slot)
        return;
    if (slot >= untold_slots) {
        pass(slot, NULL, 0);
        next = NULL;
    }
    call.slot = lowest_slot = slot;
    call.return_address = *(const uint64_t *)slot;
    call.flags = flags;
    call.size = size * count;
    call.pointer = pointer;
    call.stored.address = 0;
    counts_enter_allocator(next);
}

static uint64_t may_end_call(uint64_t slot)
{
    return slot >= lowest_slot;
}

/* As read_result, for the call's own. Its block's page is sure to be there. */
static struct result find_result(uint64_t rax)
{
    if (rax == 0 || call.flags != (CALL_ALLOCATES | CALL_OF_GLIBC))
        return (struct result){rax, 0};
    return rax % PAGE_BYTES >= sizeof(uint64_t) ? (struct result){rax, ((const uint64_t *)rax)[-1]}
                                                : read_result(rax);
}

static void leave(const sdbi_miss *next, uint64_t slot, uint64_t rbp, uint64_t rax,
                  uint64_t return_address)
{
    const struct caller caller = {return_address, slot + sizeof return_address, rbp};
    struct block block = {0};
    if (slot >= untold_slots) {
        pass(slot, &caller, rax);
        next = NULL;
    } else if (slot == call.slot && return_address == call.return_address) {
        block = call_block(&call, find_result(rax));
    }
    counts_leave_allocator(next, block,
                           block.start < block.end ? sites_find(ITEM_HEAP, caller) : NULL);
    call.slot = 0;
    lowest_slot = untold_slots;
}

static void note_store(void)
{
    uint64_t address = 0;
    sdbi_read(store_address, &address, sizeof address);
    const struct result result = read_result(address);
    if (heap_is_inside() && store_address == call.pointer)
        call.stored = result;
    notes_send((struct note){NOTE_STORE, .address = store_address}, &result, sizeof result);
}

/* Where `malloc` lies elsewhere, operator new only calls that. */
static const struct entries *list_entries(sdbi_image *image)
{
    static sdbi_table *images;
    if (images == NULL)
        images = sdbi_total_table(sizeof(struct entries) / sizeof(uint64_t), SDBI_MAX);
    struct entries *entries =
        (struct entries *)sdbi_table_row(images, &image, sizeof(void *))->columns;
    if (entries->are_listed)
        return entries;
    entries->are_listed = true;
    if (image == NULL || sdbi_image_find_symbol(image, "malloc") == 0)
        return entries;
    entries->are_glibcs =
        sdbi_image_find_symbol(image, "_int_malloc") != 0 ||
        (!sdbi_image_is_main(image) && sdbi_image_find_symbol(image, "gnu_get_libc_version") != 0);
    sdbi_symbol symbol;
    for (size_t i = 0; entries->count < ENTRIES_MAX && sdbi_image_symbol(image, i, &symbol); i++) {
        const struct allocator *allocator = symbol.is_function ? allocator_find(symbol.name) : NULL;
        if (allocator != NULL &&
            (entries->count == 0 || entries->list[entries->count - 1].address != symbol.address))
            entries->list[entries->count++] = (struct entry){symbol.address, allocator};
    }
    return entries;
}

static sdbi_value argument_or_one(int number)
{
    return number != NO_ARGUMENT ? sdbi_argument((size_t)number) : sdbi_constant(1);
}

static void instrument_entry(sdbi_insn *insn, const struct allocator *allocator, bool is_glibcs)
{
    const uint64_t flags = (allocator->size != NO_ARGUMENT ? CALL_ALLOCATES : 0) |
                           (allocator->stores_result ? CALL_STORES_RESULT : 0) |
                           (is_glibcs ? CALL_OF_GLIBC : 0);
    SDBI_CALL(sdbi_before(insn), enter, sdbi_next_miss(), sdbi_register(SDBI_RSP),
              sdbi_constant(flags), argument_or_one(allocator->size),
              argument_or_one(allocator->count), sdbi_argument(0));
    sdbi_tally_switch(sdbi_before(insn));
}

static void instrument_return(sdbi_insn *insn)
{
    const sdbi_point point = SDBI_IF(sdbi_before(insn), may_end_call, sdbi_register(SDBI_RSP));
    SDBI_CALL(point, leave, sdbi_next_miss(), sdbi_register(SDBI_RSP), sdbi_register(SDBI_RBP),
              sdbi_register(SDBI_RAX), sdbi_target());
    sdbi_tally_switch(point);
}

void heap_instrument(sdbi_block *block, sdbi_image *image)
{
    const struct entries *entries = list_entries(image);
    sdbi_insn *insn;
    for (size_t i = 0; entries->count > 0 && (insn = sdbi_block_insn(block, i)) != NULL; i++) {
        const uint64_t pc = sdbi_insn_address(insn);
        for (const struct entry *entry = entries->list;
             entry < entries->list + entries->count && entry->address <= pc; entry++) {
            if (entry->address == pc)
                instrument_entry(insn, entry->allocator, entries->are_glibcs);
        }
        if (sdbi_insn_kind(insn) == SDBI_KIND_RETURN)
            instrument_return(insn);
        if (allocator_may_store_result(insn)) {
            sdbi_store(sdbi_before(insn), &store_address, sdbi_address(0));
            SDBI_CALL(sdbi_after(insn), note_store);
        }
    }
}
