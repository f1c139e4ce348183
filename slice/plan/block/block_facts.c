/* The API's view of blocks and instructions. */
#include "slice/plan/block/plan.h"
#include "slice/x86/inspect.h"
#include "tools/sdk/tool.h"

#include <inttypes.h>

uint64_t sdbi_block_address(const sdbi_block *block)
{
    return block->bb->code.start;
}

uint64_t sdbi_block_origin(const sdbi_block *block)
{
    return block->bb->origin;
}

size_t sdbi_block_length(const sdbi_block *block)
{
    return block->length;
}

sdbi_insn *sdbi_block_insn(sdbi_block *block, size_t index)
{
    return index < block->length ? &block->insns[index] : NULL;
}

const sdbi_insn *sdbi_decode(uint64_t address, const uint8_t *bytes, size_t size)
{
    static struct instruction instruction;
    static const struct sdbi_insn insn = {.instruction = &instruction};
    return instruction_decode(&instruction, address, bytes, size) ? &insn : NULL;
}

uint64_t sdbi_insn_address(const sdbi_insn *insn)
{
    return insn->instruction->pc;
}

size_t sdbi_insn_size(const sdbi_insn *insn)
{
    return insn->instruction->length;
}

const uint8_t *sdbi_insn_bytes(const sdbi_insn *insn)
{
    return insn->instruction->bytes;
}

sdbi_kind sdbi_insn_kind(const sdbi_insn *insn)
{
    static const sdbi_kind kinds[] = {
        [FLOW_NEXT] = SDBI_KIND_PLAIN,      [FLOW_RETURN] = SDBI_KIND_RETURN,
        [FLOW_JUMP] = SDBI_KIND_JUMP,       [FLOW_JUMP_INDIRECT] = SDBI_KIND_JUMP,
        [FLOW_BRANCH] = SDBI_KIND_BRANCH,   [FLOW_LOOP] = SDBI_KIND_BRANCH,
        [FLOW_CALL] = SDBI_KIND_CALL,       [FLOW_CALL_INDIRECT] = SDBI_KIND_CALL,
        [FLOW_SYSCALL] = SDBI_KIND_SYSCALL, [FLOW_SYSCALL_32] = SDBI_KIND_SYSCALL};
    size_t flow = insn->instruction->flow;
    return flow < COUNT_OF(kinds) ? kinds[flow] : SDBI_KIND_PLAIN;
}

uint64_t sdbi_insn_repeat_mask(const sdbi_insn *insn)
{
    if (insn->instruction->repeat == REPEAT_NONE)
        return 0;
    return insn->instruction->address_32 ? UINT32_MAX : UINT64_MAX;
}

uint64_t sdbi_insn_target(const sdbi_insn *insn)
{
    return instruction_is_direct(insn->instruction) ? insn->instruction->target : 0;
}

const char *sdbi_insn_mnemonic(const sdbi_insn *insn)
{
    return insn->instruction->mnemonic;
}

const char *sdbi_insn_category(const sdbi_insn *insn)
{
    return insn->instruction->category;
}

const char *sdbi_insn_extension(const sdbi_insn *insn)
{
    return insn->instruction->extension;
}

const char *sdbi_insn_disassembly(const sdbi_insn *insn)
{
    static char text[256];
    instruction_disassemble(insn->instruction, text, sizeof text);
    return text;
}

uint64_t sdbi_insn_reads(const sdbi_insn *insn)
{
    return instruction_inspect(insn->instruction).reads;
}

uint64_t sdbi_insn_writes(const sdbi_insn *insn)
{
    return instruction_inspect(insn->instruction).writes;
}

void sdbi_insn_encoding(const sdbi_insn *insn, sdbi_encoding *encoding)
{
    instruction_describe_encoding(insn->instruction, encoding);
}

size_t sdbi_insn_memory_count(const sdbi_insn *insn)
{
    return insn->instruction->access_count;
}

bool sdbi_insn_plain_address(const sdbi_insn *insn, size_t operand, sdbi_reg *base,
                             uint64_t *offset)
{
    sdbi_insn_memory(insn, operand); /* for its check */
    const struct access *access = &insn->instruction->accesses[operand];
    *base = access->base != NO_REGISTER ? (sdbi_reg)access->base : SDBI_RIP;
    *offset = (uint64_t)access->displacement;
    return access->shape == SHAPE_PLAIN && access->index == NO_REGISTER &&
           access->segment == SEGMENT_NONE && !access->address_32;
}

bool sdbi_insn_may_load_stack(const sdbi_insn *insn)
{
    const sdbi_kind kind = sdbi_insn_kind(insn);
    int32_t step;
    return kind != SDBI_KIND_CALL && strcmp(insn->instruction->mnemonic, "ret") != 0 &&
           strcmp(insn->instruction->mnemonic, "push") != 0 &&
           !instruction_steps_register(insn->instruction, RSP, &step);
}

sdbi_memory sdbi_insn_memory(const sdbi_insn *insn, size_t operand)
{
    const struct instruction *instruction = insn->instruction;
    if (operand >= instruction->access_count)
        tool_misuse("the %s at %#" PRIx64 " has no memory operand %zu", instruction->mnemonic,
                    instruction->pc, operand);
    const struct access *access = &instruction->accesses[operand];
    return (sdbi_memory){.size = access->size,
                         .reads = access->reads,
                         .writes = access->writes,
                         .on_stack = access->on_stack,
                         .by_element = access_goes_by_element(access)};
}
