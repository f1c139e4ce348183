/* The cache is out of reach of the program's rip-relative operands. Each is turned into another
 * form by editing its ModRM byte; the rest of the instruction's bytes stay as they were. */
#include "slice/emit/relocate.h"

enum {
    MODRM_REG_FIELD = 0x38,
    MODRM_SIB = 0x04,
    SIB_ABSOLUTE = 0x25,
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

/* mov base, target; op [base] */
static void copy_with_base(struct emitter *e, const struct instruction *instruction, enum gpr base)
{
    emit_constant(e, base, instruction->target);
    uint8_t *start = e->at;
    copy_with_operand(e, instruction, base & 7, instruction->bytes, 0);
    if (instruction->rex_offset >= 0)
        start[instruction->rex_offset] = (start[instruction->rex_offset] & ~REX_B) | base >> 3;
}

static uint16_t possible_bases(const struct instruction *instruction)
{
    if (instruction->rex_offset >= 0)
        return PLAIN_BASES;
    return PLAIN_BASES & (instruction->base_extended ? 0xff00 : 0x00ff);
}

static enum gpr highest_register(uint16_t set)
{
    return (enum gpr)(31 - __builtin_clz(set));
}

void relocate_instruction(struct emitter *e, struct jit_context *context,
                          const struct instruction *instruction, uint16_t dead_registers)
{
    uint16_t bases = possible_bases(instruction);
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
        emit_store(e, &context->spills[base], base);
        copy_with_base(e, instruction, base);
        emit_load(e, base, &context->spills[base]);
    }
}

/* mov r11, operand or lea r11, operand */
static void emit_with_operand(struct emitter *e, const struct instruction *instruction,
                              unsigned opcode)
{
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

void relocate_operand_value(struct emitter *e, const struct instruction *instruction)
{
    emit_with_operand(e, instruction, OPCODE_LOAD);
}

void relocate_operand_address(struct emitter *e, const struct instruction *instruction)
{
    emit_with_operand(e, instruction, OPCODE_LEA);
}
