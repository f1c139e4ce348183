/* Copies of the program's instructions that mean in the cache what they meant in place.
 *
 * The cache is out of reach of the program's rip-relative operands. Each is turned into another
 * form by editing its ModRM byte; the rest of the instruction's bytes stay as they were. */
#include "slice/x86/emit.h"

#include <string.h>

enum {
    MODRM_REG_FIELD = 0x38,
    MODRM_SIB = 0x04,
    SIB_ABSOLUTE = 0x25,
    PREFIX_FS = 0x64,
    PREFIX_GS = 0x65,
    PREFIX_ADDRESS_32 = 0x67,
    PREFIX_DS = 0x3e, /* it changes nothing */
    REX_B = 0x1,
    REX_R = 0x4,
    /* The registers that [reg] can name with no SIB byte and no displacement. */
    PLAIN_BASES = 0xffff & ~(1 << RSP | 1 << RBP | 1 << R12 | 1 << R13),
};

static void copy_with_operand(struct emitter *e, const struct instruction *instruction, unsigned rm,
                              const uint8_t *rest, size_t rest_size)
{
    size_t modrm = instruction->modrm_offset;
    size_t after = modrm + instruction->operand_bytes;
    emit_bytes(e, instruction->bytes, modrm);
    emit_u8(e, (instruction->bytes[modrm] & MODRM_REG_FIELD) | rm);
    emit_bytes(e, rest, rest_size);
    emit_bytes(e, instruction->bytes + after, instruction->length - after);
}

/* op [disp32] */
static void copy_with_absolute(struct emitter *e, const struct instruction *instruction)
{
    uint8_t rest[5];
    struct emitter operand = {rest};
    emit_u8(&operand, SIB_ABSOLUTE);
    emit_u32(&operand, (uint32_t)instruction->target);
    copy_with_operand(e, instruction, MODRM_SIB, rest, sizeof rest);
}

/* op [base] */
static void copy_through(struct emitter *e, const struct instruction *instruction, enum gpr base)
{
    uint8_t *start = e->at;
    copy_with_operand(e, instruction, base & 7, instruction->bytes, 0);
    if (instruction->rex_offset >= 0)
        start[instruction->rex_offset] = (start[instruction->rex_offset] & ~REX_B) | base >> 3;
}

/* mov base, target; op [base] */
static void copy_with_base(struct emitter *e, const struct instruction *instruction, enum gpr base)
{
    emit_constant(e, base, instruction->target);
    copy_through(e, instruction, base);
}

static uint16_t list_bases(const struct instruction *instruction)
{
    uint16_t half = instruction->base_extended ? 0xff00 : 0x00ff; /* only a REX can be edited */
    return instruction->rex_offset >= 0 ? PLAIN_BASES : PLAIN_BASES & half;
}

static enum gpr highest_register(uint16_t set)
{
    return (enum gpr)(31 - __builtin_clz(set));
}

/* mov [scratch], base; mov base, variable; mov base, [base]; op [base]; mov base, [scratch] */
static enum gpr copy_moved(struct emitter *e, const uint64_t *scratch,
                           const struct instruction *instruction)
{
    static const char legacy_prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
    enum gpr base = highest_register(list_bases(instruction) & ~instruction->registers_named);
    emit_store(e, &scratch[base], base);
    emit_constant(e, base, instruction->moved_to);
    emit_on_memory(e, OPCODE_LOAD, 8, base, memory_at(base, 0));
    uint8_t *byte = e->at;
    copy_through(e, instruction, base);
    for (; memchr(legacy_prefixes, *byte, sizeof legacy_prefixes - 1) != NULL; byte++) {
        if (*byte == PREFIX_FS || *byte == PREFIX_GS || *byte == PREFIX_ADDRESS_32)
            *byte = PREFIX_DS;
    }
    emit_load(e, base, &scratch[base]);
    return base;
}

int relocate_instruction(struct emitter *e, const uint64_t *scratch,
                         const struct instruction *instruction, uint16_t dead_registers)
{
    uint16_t bases = list_bases(instruction);
    if (instruction->moved_to != 0)
        return (int)copy_moved(e, scratch, instruction);
    if (!instruction->rip_relative) {
        emit_bytes(e, instruction->bytes, instruction->length);
    } else if (instruction->loads_address) {
        emit_constant(e, highest_register(instruction->registers_killed),
                      instruction->wide ? instruction->target : (uint32_t)instruction->target);
    } else if (instruction->target <= INT32_MAX && !instruction->index_extended &&
               instruction->length < INSTRUCTION_MAX_BYTES) {
        copy_with_absolute(e, instruction);
    } else if (bases & dead_registers) {
        copy_with_base(e, instruction, highest_register(bases & dead_registers));
    } else {
        enum gpr base = highest_register(bases & ~instruction->registers_named);
        emit_store(e, &scratch[base], base);
        copy_with_base(e, instruction, base);
        emit_load(e, base, &scratch[base]);
        return (int)base;
    }
    return NO_REGISTER;
}

bool relocate_can_drop_fs(const struct instruction *instruction)
{
    const struct access *access = &instruction->accesses[0];
    const uint8_t *bytes = instruction->bytes;
    const uint8_t *prefix = memchr(bytes, PREFIX_FS, instruction->modrm_offset);
    return instruction->flow == FLOW_NEXT && instruction->access_count == 1 &&
           access->segment == SEGMENT_FS && access->shape == SHAPE_PLAIN && !access->address_32 &&
           !instruction->rip_relative && prefix != NULL &&
           prefix == memrchr(bytes, PREFIX_FS, instruction->modrm_offset) &&
           (list_bases(instruction) & ~instruction->registers_named) != 0;
}

/* mov reg, fs_base + displacement; lea reg, [reg + base]; lea reg, [reg + index * scale]; op [reg]
 */
void relocate_without_fs(struct emitter *e, const uint64_t *scratch,
                         const struct instruction *instruction, uint64_t fs_base)
{
    const struct access *access = &instruction->accesses[0];
    enum gpr reg = highest_register(list_bases(instruction) & ~instruction->registers_named);
    emit_store(e, &scratch[reg], reg);
    emit_constant(e, reg, fs_base + (uint64_t)access->displacement);
    if (access->base != NO_REGISTER)
        emit_on_memory(e, OPCODE_LEA, 8, reg, (struct memory){access->base, (int)reg, 1, 0});
    if (access->index != NO_REGISTER)
        emit_on_memory(e, OPCODE_LEA, 8, reg,
                       (struct memory){(int)reg, access->index, access->scale, 0});
    uint8_t *start = e->at;
    copy_through(e, instruction, reg);
    *(uint8_t *)memchr(start, PREFIX_FS, instruction->modrm_offset) = PREFIX_DS;
    emit_load(e, reg, &scratch[reg]);
}

void relocate_operand(struct emitter *e, const struct instruction *instruction, enum opcode opcode)
{
    if (instruction->moved_to != 0) {
        emit_constant(e, R11, instruction->moved_to);
        emit_on_memory(e, OPCODE_LOAD, 8, R11, memory_at(R11, 0));
        emit_on_memory(e, opcode, 8, R11, memory_at(R11, 0));
        return;
    }
    if (instruction->rip_relative)
        emit_constant(e, R11, instruction->target);
    if (instruction->segment_prefix != 0)
        emit_u8(e, instruction->segment_prefix);
    if (instruction->rip_relative) {
        EMIT(e, 0x4d, (uint8_t)opcode, 0x1b); /* r11, [r11] */
        return;
    }
    if (instruction->address_32)
        emit_u8(e, 0x67);
    const uint8_t *operand = instruction->bytes + instruction->modrm_offset;
    emit_u8(e, 0x48 | REX_R | instruction->index_extended << 1 | instruction->base_extended);
    emit_u8(e, opcode);
    emit_u8(e, (operand[0] & ~MODRM_REG_FIELD) | (R11 & 7) << 3);
    emit_bytes(e, operand + 1, instruction->operand_bytes - 1);
}
