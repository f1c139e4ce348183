/* The planted traps on rdrand, its kin, quirks, and calls of the vsyscall page. The thread runs the
 * real instruction, so that results, flags and faults are those of its own core. */
#include "master/capture/stops/stops.h"

#include "master/capture/transparency/own_code.h"
#include "master/capture/turns/journalling.h"
#include "master/os/host.h"
#include "master/os/processor.h"

#include <sys/syscall.h>

enum {
    CPU_NUMBER_SEGMENT = 15, /* in Linux's GDT; its limit is the CPU and the node */
    VSYSCALL_ENTRY_BYTES = 0x400,
    OPERAND_SIZE_PREFIX = 0x66,
    REX_R = 4,
};

static enum input_instruction identify(const struct instruction *instruction)
{
    enum input_instruction kind = INPUT_RDRAND;
    while (kind < INPUT_LSL && strcmp(instruction->mnemonic, input_mnemonics[kind]) != 0)
        kind++;
    return kind;
}

/* The register in ModRM's r/m field, and that in its reg field. */
static enum gpr find_rm(const struct instruction *instruction)
{
    return (instruction->bytes[instruction->modrm_offset] & 7) | instruction->base_extended << 3;
}

static enum gpr find_reg(const struct instruction *instruction)
{
    const bool is_extended =
        instruction->rex_offset >= 0 && (instruction->bytes[instruction->rex_offset] & REX_R);
    return (instruction->bytes[instruction->modrm_offset] >> 3 & 7) | is_extended << 3;
}

static uint16_t read_selector(const struct tracee *t, const struct instruction *lsl,
                              const struct registers *before)
{
    if (lsl->access_count == 0)
        return (uint16_t)before->gpr[find_rm(lsl)];
    const struct access *access = &lsl->accesses[0];
    const guest_addr bases[] = {[SEGMENT_FS] = before->fs_base, [SEGMENT_GS] = before->gs_base};
    guest_addr address = (guest_addr)access->displacement;
    address += access->base != NO_REGISTER ? before->gpr[access->base] : 0;
    address += access->index != NO_REGISTER ? before->gpr[access->index] * access->scale : 0;
    address = bases[access->segment] + (access->address_32 ? (uint32_t)address : address);
    return (uint16_t)tracee_read_number(t, address, sizeof(uint16_t));
}

/* Under -repeatable the generators never fail, and every thread is on CPU 0, as getcpu says. */
static void make_repeatable(struct thread *t, const struct instruction *instruction,
                            struct event_record *event)
{
    struct input_result *input = &event->input;
    uint64_t value = 0;
    if (input->instruction == INPUT_LSL &&
        read_selector(&t->tracee, instruction, &event->before) >> 2 != CPU_NUMBER_SEGMENT << 1)
        return;
    if (input->instruction == INPUT_RDRAND || input->instruction == INPUT_RDSEED) {
        value = repeatable_draw(&t->process->repeatable);
        input->flags = FLAG_CF;
    }
    if (instruction->wide || input->instruction == INPUT_RDPID)
        input->value = value;
    else if (memchr(instruction->bytes, OPERAND_SIZE_PREFIX, instruction->modrm_offset) != NULL)
        input->value = (input->value & ~(uint64_t)UINT16_MAX) | (uint16_t)value;
    else
        input->value = (uint32_t)value;
    struct registers after = tracee_convert_registers(&t->tracee.regs);
    after.gpr[input->gpr] = input->value;
    after.flags = (after.flags & ~(uint64_t)FLAGS_STATUS) | input->flags;
    tracee_take_registers(&t->tracee, &after);
}

void stops_note_input(struct thread *t, const struct instruction *instruction,
                      struct registers before)
{
    const struct registers after = tracee_convert_registers(&t->tracee.regs);
    const enum input_instruction kind = identify(instruction);
    const enum gpr gpr = kind == INPUT_LSL ? find_reg(instruction) : find_rm(instruction);
    struct event_record event = {.kind = EVENT_INPUT,
                                 .before = before,
                                 .input = {kind, gpr, after.gpr[gpr], after.flags & FLAGS_STATUS}};
    event.before.pc = after.pc;
    if (t->process->tree->options->repeatable)
        make_repeatable(t, instruction, &event);
    if (t->process->interval != NULL)
        journalling_put(t->process, RECORD_EVENT, &event, sizeof event);
}

/* The thread is at an entry of the page. Makes the call that the kernel would make there, and
 * returns from it. Where the kernel would send a signal, the thread is left to get that. */
bool stops_call_vsyscall(struct thread *t)
{
    static const long numbers[] = {SYS_gettimeofday, SYS_time, SYS_getcpu};
    struct process *p = t->process;
    struct tracee *tracee = &t->tracee;
    const uint64_t offset = tracee->regs.rip - VSYSCALL_PAGE;
    guest_addr caller;
    if (offset % VSYSCALL_ENTRY_BYTES != 0 || offset / VSYSCALL_ENTRY_BYTES >= COUNT_OF(numbers) ||
        !host_has_vsyscall_page() ||
        tracee_read(tracee, tracee->regs.rsp, &caller, sizeof caller) != 0)
        return false;
    struct call call = {.number = numbers[offset / VSYSCALL_ENTRY_BYTES],
                        .args = {tracee->regs.rdi, tracee->regs.rsi}};
    call.result = tracee_inject(tracee, call.number, call.args);
    if (call_failed(&call))
        return false;
    if (p->tree->options->repeatable)
        repeatable_finish_call(&p->repeatable, tracee, &call);
    struct event_record event = {.kind = EVENT_VSYSCALL,
                                 .before = tracee_convert_registers(&tracee->regs)};
    memcpy(event.after, event.before.gpr, sizeof event.after);
    event.after[RAX] = tracee->regs.rax = (uint64_t)call.result;
    tracee->regs.rip = caller;
    tracee->regs.rsp += sizeof caller;
    const struct syscall_rule rule = syscall_rule_for(&call);
    if (p->interval != NULL) {
        journalling_put(p, RECORD_EVENT, &event, sizeof event);
        syscall_outputs_record(p->journal, tracee, &rule, &call);
    }
    return true;
}

bool stops_take_input(struct thread *t, const struct instruction *instruction)
{
    const struct registers before = tracee_convert_registers(&t->tracee.regs);
    siginfo_t info;
    const enum step_result result = own_code_step(t, &info);
    if (result == STEP_FAULTED)
        stops_on_signal(t, &info);
    if (result != STEP_DONE)
        return false;
    if (instruction->flow == FLOW_INPUT) {
        stops_note_input(t, instruction, before);
        return true;
    }
    t->process->tree->stats->quirks |= quirks_of_mnemonic(instruction->mnemonic);
    /* A quirk need only be seen once, and a call may only share the function. */
    if (page_floor(t->tracee.regs.rip) != VSYSCALL_PAGE)
        patches_drop(process_patches(t->process), &t->tracee, PATCH_TRAP,
                     (struct range){instruction->pc, instruction_end(instruction)});
    else if (stops_call_vsyscall(t))
        return true;
    stops_resume(t, 0);
    return false;
}
