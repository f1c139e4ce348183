/* Two kinds of access cost nothing, since their item is known beforehand: those by a constant
 * address in the code's own image, and those by rsp, for as long as every thread keeps to its own
 * stack. The tally takes the rest. */
#include "watch.h"

#include "../base/notes.h"
#include "counts.h"
#include "flat.h"
#include "globals.h"
#include "heap.h"
#include "sites.h"

#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    ERRNO_MAX = 4095,
    FRAME_MAX_BYTES = 1 << 16,   /* an access that lies further from rsp goes by its address */
    FIRST_STACK_BYTES = 1 << 26, /* below that, other memory may have been mapped since */
};

static bool is_in_slice, is_in_turn;
static uint64_t instructions;
static uint64_t era, claimed_in; /* it counts up when all memory may have changed unseen */

static bool stacks_have_been_left;
static sdbi_stack own_stack;
static uint64_t stack_counts[2], address_on_stack;

static uint64_t read_register(sdbi_reg reg)
{
    uint64_t value;
    sdbi_context_read(sdbi_current_context(), reg, &value, sizeof value);
    return value;
}

static uint64_t is_off_stack(uint64_t stack_pointer)
{
    return stack_pointer - own_stack.start >= own_stack.end - own_stack.start;
}

static void stop_trusting_stacks(void)
{
    if (!stacks_have_been_left)
        sdbi_reinstrument();
    stacks_have_been_left = true;
}

static void instrument_access(sdbi_insn *insn, size_t operand, sdbi_image *image, bool trusts_stack)
{
    const size_t event = !sdbi_insn_memory(insn, operand).reads;
    sdbi_reg base;
    uint64_t offset;
    const bool is_plain = sdbi_insn_plain_address(insn, operand, &base, &offset);
    if (is_plain && base == SDBI_RSP && trusts_stack &&
        offset + FRAME_MAX_BYTES < 2UL * FRAME_MAX_BYTES)
        sdbi_count(sdbi_on_access(insn, operand), &stack_counts[event], 1);
    else if (is_plain && base == SDBI_RIP && image != NULL && offset >= sdbi_image_start(image) &&
             offset < sdbi_image_end(image))
        sdbi_count(sdbi_on_access(insn, operand),
                   &globals_find(image, offset, &(uint64_t){0})->fixed_counts[event], 1);
    else
        sdbi_tally_access(insn, operand, event);
}

/* sdbi_reinstrument leaves the rest of a block as it is. */
void watch_instrument(sdbi_block *block)
{
    sdbi_image *image = sdbi_image_at(sdbi_block_address(block));
    bool trusts_stack = !stacks_have_been_left;
    sdbi_insn *insn;
    for (size_t i = 0; (insn = sdbi_block_insn(block, i)) != NULL; i++) {
        for (size_t operand = 0; operand < sdbi_insn_memory_count(insn); operand++)
            instrument_access(insn, operand, image, trusts_stack);
        if (stacks_have_been_left || sdbi_insn_kind(insn) != SDBI_KIND_PLAIN ||
            !sdbi_insn_may_load_stack(insn))
            continue;
        SDBI_CALL(SDBI_IF(sdbi_after(insn), is_off_stack, sdbi_register(SDBI_RSP)),
                  stop_trusting_stacks);
        trusts_stack = false;
    }
    if (sdbi_has_windows())
        sdbi_count(sdbi_before(sdbi_block_insn(block, 0)), &instructions, sdbi_block_length(block));
    heap_instrument(block, image);
}

static bool is_first_thread(void)
{
    return sdbi_thread_system_id() == sdbi_process_system_id();
}

/* Other run times than the C library's put their stacks elsewhere, and have no such pointer. */
static bool is_pthread(void)
{
    const uint64_t thread_pointer = read_register(SDBI_FS_BASE);
    uint64_t itself = 0;
    return sdbi_read(thread_pointer, &itself, sizeof itself) > 0 && itself == thread_pointer;
}

static sdbi_stack find_stack(void)
{
    static sdbi_table *threads;
    struct found {
        uint64_t era;
        sdbi_stack stack;
    };
    if (threads == NULL)
        threads = sdbi_total_table(sizeof(struct found) / sizeof(uint64_t), SDBI_MAX);
    const uint64_t thread = sdbi_thread_id();
    struct found *found = (struct found *)sdbi_table_row(threads, &thread, sizeof thread)->columns;
    if (found->era != era)
        *found = (struct found){era, is_first_thread() || is_pthread() ? sdbi_thread_stack()
                                                                       : (sdbi_stack){0}};
    return found->stack;
}

static bool is_at_programs_start(void)
{
    const uint64_t pc = read_register(SDBI_RIP);
    const sdbi_image *image = sdbi_image_at(pc);
    return image != NULL && sdbi_image_header(image).entry == pc &&
           sdbi_image_header(image).interpreter == NULL;
}

static void begin_turn(void)
{
    struct turn turn = {sdbi_thread_id(), .is_first_stack = is_first_thread(),
                        .starts_program = is_at_programs_start()};
    if (turn.starts_program) {
        era++;
        sites_forget_addresses();
    }
    if (claimed_in != era) {
        flat_claim_all();
        counts_heed_claims();
    }
    claimed_in = era;
    own_stack = turn.stack = find_stack();
    if (turn.is_first_stack && own_stack.end - own_stack.start > FIRST_STACK_BYTES)
        own_stack.start = own_stack.end - FIRST_STACK_BYTES;
    address_on_stack = read_register(SDBI_RSP);
    notes_send((struct note){NOTE_TURN, .address = address_on_stack}, &turn, sizeof turn);
    counts_begin_turn(turn.stack);
    heap_begin_turn(address_on_stack);
    is_in_turn = true;
}

/* The counts must have arrived. */
static void end_turn(void)
{
    counts_flush();
    for (uint8_t event = 0; event < 2; event++) {
        if (stack_counts[event] != 0)
            notes_send((struct note){NOTE_COUNT, event, .address = address_on_stack,
                                     .amount = stack_counts[event]},
                       NULL, 0);
        stack_counts[event] = 0;
    }
    heap_end_turn();
    is_in_turn = false;
}

void watch_thread_resume(void)
{
    if (is_in_slice && !is_in_turn)
        begin_turn();
    if (is_in_slice && is_off_stack(read_register(SDBI_RSP)))
        stop_trusting_stacks();
}

void watch_thread_switch(uint64_t thread)
{
    (void)thread;
    if (!is_in_turn)
        return;
    sdbi_deliver_counts();
    end_turn();
}

void watch_thread_exit(uint64_t thread)
{
    if (is_in_slice)
        notes_send((struct note){NOTE_EXIT, .amount = thread}, NULL, 0);
}

void watch_slice_begin(void)
{
    is_in_slice = true;
    is_in_turn = false;
    instructions = stack_counts[0] = stack_counts[1] = 0;
    era++;
    for (uint32_t number = 1; number <= item_count; number++)
        items[number]->fixed_counts[0] = items[number]->fixed_counts[1] = 0;
    notes_begin_slice();
    counts_begin_slice();
    sites_forget_addresses();
    notes_send((struct note){NOTE_BEGIN, .address = sdbi_this_part().position}, NULL, 0);
}

void watch_slice_end(void)
{
    if (is_in_turn)
        end_turn();
    for (uint32_t number = 1; number <= item_count; number++) {
        struct item *item = items[number];
        if ((item->fixed_counts[0] | item->fixed_counts[1]) != 0)
            notes_send((struct note){NOTE_SUMS, .item = notes_name(item)}, item->fixed_counts,
                       sizeof item->fixed_counts);
    }
    notes_send((struct note){NOTE_END, .amount = instructions}, NULL, 0);
    is_in_slice = false;
}

/* An image comes and goes with its code, and then takes all its pages at once. */
void watch_before_syscall(const sdbi_syscall *call)
{
    const bool protects = call->number == SYS_mmap || call->number == SYS_mprotect ||
                          call->number == SYS_pkey_mprotect;
    if (!protects && call->number != SYS_munmap && call->number != SYS_mremap)
        return;
    if ((protects && (call->arguments[2] & PROT_EXEC)) ||
        sdbi_image_at(call->arguments[0]) != NULL) {
        counts_flush();
        sites_forget_addresses();
    }
}

static void note_mapping(const sdbi_syscall *call, uint64_t start, uint64_t size, bool is_made)
{
    struct note note = {NOTE_MAP, .is_inside = heap_is_inside(), .address = start,
                        .amount = roundup(size, PAGE_BYTES)};
    const struct caller caller = {call->address, read_register(SDBI_RSP), read_register(SDBI_RBP)};
    counts_flush_range(start, start + note.amount);
    if (is_made)
        note.item = notes_name(sites_find(ITEM_MAPPING, caller));
    notes_send(note, NULL, 0);
}

static void claim_new_memory(const sdbi_syscall *call)
{
    const uint64_t *arguments = call->arguments, result = (uint64_t)call->result;
    const bool protects = call->number == SYS_mprotect || call->number == SYS_pkey_mprotect;
    if (call->number == SYS_shmat || call->number == SYS_io_setup)
        sdbi_each_mapping(flat_claim);
    else if (call->number == SYS_brk)
        flat_claim_heap(result);
    else if (call->number == SYS_mremap)
        flat_claim(result, result + arguments[2]);
    else if (call->number == SYS_mmap && arguments[2] != PROT_NONE)
        flat_claim(result, result + arguments[1]);
    else if (protects && arguments[2] != PROT_NONE)
        flat_claim(arguments[0], arguments[0] + arguments[1]);
    counts_heed_claims();
}

void watch_after_syscall(const sdbi_syscall *call)
{
    const uint64_t *arguments = call->arguments, result = (uint64_t)call->result;
    const bool maps = call->number == SYS_mmap || call->number == SYS_mremap;
    if (!is_in_slice || result >= (uint64_t)-ERRNO_MAX)
        return;
    if (claimed_in == era)
        claim_new_memory(call);
    if (!is_in_turn && (maps || call->number == SYS_munmap || call->number == SYS_brk))
        begin_turn();
    if (call->number == SYS_munmap ||
        (call->number == SYS_mremap && !(arguments[3] & MREMAP_DONTUNMAP)))
        note_mapping(call, arguments[0], arguments[1], false);
    if (maps)
        note_mapping(call, result, arguments[call->number == SYS_mmap ? 1 : 2], true);
    if (call->number == SYS_brk)
        notes_send((struct note){NOTE_BREAK, .address = result}, NULL, 0);
}
