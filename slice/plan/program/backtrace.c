/* Unwinds the program's stack through libdwfl, which is told of each image when a stack first leads
 * there. */
#include "slice/plan/program/images.h"
#include "slice/plan/program/runtime.h"
#include "tools/sdk/symbols/elf_file.h"
#include "tools/sdk/tool.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    ANY_THREAD = 1,
    READS_KEPT = 32, /* more than a frame has saved registers */
    SYSCALL_CODE = 0x050f,
    DWARF_RBP = 6,
    DWARF_RSP = 7,
    DWARF_RIP = 16,
};

static Dwfl *unwinder;
static struct elf_file offered; /* to libdwfl, which then owns its Elf */

static struct walk {
    const uint64_t *registers;
    sdbi_frame *frames;
    size_t count, limit;
    sdbi_frame reads[READS_KEPT]; /* since the last frame: a word, and its address */
    size_t read_count;
    struct sdbi_image *unknown; /* at which it has stopped */
} walk;

static int find_elf(Dwfl_Module *module, void **image, const char *name, Dwarf_Addr base,
                    char **path, Elf **elf)
{
    (void)module, (void)image, (void)name, (void)base, (void)path;
    *elf = offered.elf;
    return -1;
}

static int find_no_debug_file(Dwfl_Module *module, void **image, const char *name, Dwarf_Addr base,
                              const char *path, const char *link, GElf_Word sum, char **found)
{
    (void)module, (void)image, (void)name, (void)base, (void)path, (void)link, (void)sum,
        (void)found;
    return -1;
}

static pid_t find_next_thread(Dwfl *dwfl, void *unused, void **thread)
{
    (void)dwfl, (void)unused, (void)thread;
    return ANY_THREAD;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *unused)
{
    (void)dwfl, (void)unused;
    if (sdbi_read(address, word, sizeof *word) != sizeof *word)
        return false;
    walk.reads[walk.read_count++ % READS_KEPT] = (sdbi_frame){*word, address};
    return true;
}

static bool give_registers(Dwfl_Thread *thread, void *unused)
{
    (void)unused;
    const uint64_t *r = walk.registers;
    const Dwarf_Word by_dwarfs_number[] = {r[RAX], r[RDX], r[RCX], r[RBX], r[RSI],     r[RDI],
                                           r[RBP], r[RSP], r[R8],  r[R9],  r[R10],     r[R11],
                                           r[R12], r[R13], r[R14], r[R15], r[SDBI_RIP]};
    return dwfl_thread_state_registers(thread, 0, COUNT_OF(by_dwarfs_number), by_dwarfs_number);
}

static void **find_owner(Dwfl_Module *module)
{
    void **owner = NULL;
    dwfl_module_info(module, &owner, NULL, NULL, NULL, NULL, NULL, NULL);
    return owner;
}

static int note_overlap(Dwfl_Module *module, void **owner, const char *name, Dwarf_Addr start,
                        void *image)
{
    (void)module, (void)name, (void)start;
    return ranges_overlap(((struct sdbi_image *)*owner)->range,
                          ((struct sdbi_image *)image)->range);
}

static void add_module(struct sdbi_image *image)
{
    static const Dwfl_Callbacks files = {.find_elf = find_elf,
                                         .find_debuginfo = find_no_debug_file};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = find_next_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = give_registers};
    /* An image that has taken the place of another makes it start anew. */
    if (unwinder == NULL || dwfl_getmodules(unwinder, note_overlap, image, 0) != 0) {
        dwfl_end(unwinder);
        unwinder = dwfl_begin(&files);
    }
    dwfl_report_begin_add(unwinder);
    Dwfl_Module *module =
        dwfl_report_module(unwinder, image->path, image->range.start, image->range.end);
    dwfl_report_end(unwinder, NULL, NULL);
    if (module == NULL)
        sdbi_refuse("%s cannot be unwound: %s", image->path, dwfl_errmsg(-1));
    *find_owner(module) = image;

    /* All that it will need must be read while the file is open. */
    offered = elf_file_open(image->file);
    Dwarf_Addr bias;
    if (dwfl_module_eh_cfi(module, &bias) == NULL)
        dwfl_module_dwarf_cfi(module, &bias);
    if (dwfl_pid(unwinder) < 0)
        dwfl_attach_state(unwinder, NULL, ANY_THREAD, &threads, NULL);
    elf_file_keep(offered);
    offered.elf = NULL;
}

/* libdwfl does not tell where it has found a return address, but it has just read it. */
static void add_frame(guest_addr pc)
{
    for (size_t i = 0; walk.count > 0 && i < MIN(walk.read_count, READS_KEPT); i++) {
        if (walk.reads[i].pc == pc)
            walk.frames[walk.count - 1].return_slot = walk.reads[i].return_slot;
    }
    walk.read_count = 0;
    walk.frames[walk.count++] = (sdbi_frame){pc, 0};
}

/* A new thread stands after `clone`, where libc has no unwind table, with its parent's rbp. */
static bool is_new_thread(Dwfl_Module *module, guest_addr pc)
{
    uint16_t code = 0;
    sdbi_read(pc - sizeof code, &code, sizeof code);
    if (module == NULL || code != SYSCALL_CODE || walk.registers[RAX] != 0)
        return false;
    Dwarf_Addr bias;
    Dwarf_CFI *table = dwfl_module_eh_cfi(module, &bias);
    Dwarf_Frame *rules = NULL;
    const bool has_rules = table != NULL && dwarf_cfi_addrframe(table, pc - bias, &rules) == 0;
    free(rules);
    return !has_rules;
}

static Dwfl_Module *find_module(const struct sdbi_image *image)
{
    Dwfl_Module *module = unwinder != NULL ? dwfl_addrmodule(unwinder, image->range.start) : NULL;
    return module != NULL && *find_owner(module) == image ? module : NULL;
}

static int take_frame(Dwfl_Frame *frame, void *unused)
{
    (void)unused;
    Dwarf_Addr pc;
    if (!dwfl_frame_pc(frame, &pc, NULL) || (walk.count > 0 && !images_hold_code(pc - 1)))
        return DWARF_CB_ABORT;
    struct sdbi_image *image = sdbi_image_at(walk.count > 0 ? pc - 1 : pc);
    add_frame(pc);
    Dwfl_Module *module = image != NULL ? find_module(image) : NULL;
    if (image != NULL && module == NULL)
        walk.unknown = image;
    const bool is_last = walk.unknown != NULL || walk.count == walk.limit ||
                         (walk.count == 1 && is_new_thread(module, pc));
    return is_last ? DWARF_CB_ABORT : DWARF_CB_OK;
}

/* libdwfl learns the processor from a module. */
static void add_first_module(void)
{
    struct sdbi_image **first = utarray_front(images_list());
    if (first != NULL)
        add_module(*first);
}

static size_t unwind(const uint64_t *registers, sdbi_frame *frames, size_t limit)
{
    if (limit == 0 || !runtime.has_program)
        return 0;
    if (unwinder == NULL)
        add_first_module();
    /* Each try gets a frame further, unless images lie over each other. */
    for (size_t tries = 0; tries < 2 * limit; tries++) {
        walk = (struct walk){.registers = registers, .frames = frames, .limit = limit};
        dwfl_getthread_frames(unwinder, ANY_THREAD, take_frame, NULL);
        if (walk.unknown == NULL)
            break;
        add_module(walk.unknown);
    }
    if (walk.count == 0)
        frames[0] = (sdbi_frame){registers[SDBI_RIP], 0};
    return MAX(walk.count, 1);
}

size_t sdbi_backtrace(const uint64_t *registers, uint64_t *pcs, size_t limit)
{
    sdbi_frame *frames = tool_allocate(limit * sizeof *frames);
    const size_t count = unwind(registers, frames, limit);
    for (size_t i = 0; i < count; i++)
        pcs[i] = frames[i].pc;
    free(frames);
    return count;
}

size_t sdbi_call_stack(const sdbi_context *context, sdbi_frame *frames, size_t limit)
{
    if (context == NULL)
        return 0;
    uint64_t registers[SDBI_RIP + 1];
    for (sdbi_reg reg = 0; reg <= SDBI_RIP; reg++)
        sdbi_context_read(context, reg, &registers[reg], sizeof *registers);
    return unwind(registers, frames, limit);
}

/* Sets `offset` to where the register is saved, from the caller's rsp; or to 0 if it is not. */
static bool find_saved(Dwarf_Frame *frame, int number, int32_t *offset)
{
    Dwarf_Op room[3], *steps;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &steps, &count) != 0)
        return false;
    *offset = count == 2 ? (int32_t)steps[1].number : 0;
    return count == 0 || (count == 2 && steps[0].atom == DW_OP_call_frame_cfa &&
                          steps[1].atom == DW_OP_plus_uconst);
}

static bool read_rule(Dwarf_Frame *frame, sdbi_frame_rule *rule)
{
    Dwarf_Op *steps;
    size_t count;
    int32_t return_address;
    if (dwarf_frame_cfa(frame, &steps, &count) != 0 || count != 1 || steps->atom != DW_OP_bregx ||
        (steps->number != DWARF_RSP && steps->number != DWARF_RBP))
        return false;
    rule->base = steps->number == DWARF_RSP ? SDBI_RSP : SDBI_RBP;
    rule->size = (int32_t)steps->number2;
    return find_saved(frame, DWARF_RBP, &rule->saved_rbp) &&
           find_saved(frame, DWARF_RIP, &return_address) &&
           return_address == -(int32_t)sizeof(guest_addr);
}

bool sdbi_frame_rule_at(uint64_t pc, sdbi_frame_rule *rule)
{
    struct sdbi_image *image = runtime.has_program ? sdbi_image_at(pc) : NULL;
    if (image != NULL && find_module(image) == NULL)
        add_module(image);
    Dwfl_Module *module = image != NULL ? find_module(image) : NULL;
    Dwarf_Addr bias;
    Dwarf_CFI *table = module != NULL ? dwfl_module_eh_cfi(module, &bias) : NULL;
    if (module != NULL && table == NULL)
        table = dwfl_module_dwarf_cfi(module, &bias);
    Dwarf_Frame *frame = NULL;
    const bool is_known = table != NULL && dwarf_cfi_addrframe(table, pc - bias, &frame) == 0 &&
                          read_rule(frame, rule);
    free(frame);
    return is_known;
}
