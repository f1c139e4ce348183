/* Turns Zydis's view of an instruction into ours.
 *
 * Zydis says "writes" of operands and flags that some inputs leave as they were, so a value is
 * taken for killed only by the few instructions listed here.
 */
#include "slice/x86/decoded.h"

#include <string.h>

const struct mnemonic_facts mnemonic_facts[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    [ZYDIS_MNEMONIC_JMP] = {.flow = FLOW_JUMP},
    [ZYDIS_MNEMONIC_CALL] = {.flow = FLOW_CALL},
    [ZYDIS_MNEMONIC_RET] = {.flow = FLOW_RETURN},
    [ZYDIS_MNEMONIC_LOOP] = {.flow = FLOW_LOOP},
    [ZYDIS_MNEMONIC_LOOPE] = {.flow = FLOW_LOOP},
    [ZYDIS_MNEMONIC_LOOPNE] = {.flow = FLOW_LOOP},
    [ZYDIS_MNEMONIC_JRCXZ] = {.flow = FLOW_LOOP},
    [ZYDIS_MNEMONIC_JECXZ] = {.flow = FLOW_LOOP},
    [ZYDIS_MNEMONIC_SYSCALL] = {.flow = FLOW_SYSCALL},
    [ZYDIS_MNEMONIC_INT] = {.flow = FLOW_TRAP},
    [ZYDIS_MNEMONIC_INT1] = {.flow = FLOW_TRAP},
    [ZYDIS_MNEMONIC_INT3] = {.flow = FLOW_TRAP},
    [ZYDIS_MNEMONIC_CPUID] = {.flow = FLOW_CPUID},
    [ZYDIS_MNEMONIC_RDTSC] = {.flow = FLOW_TIMESTAMP},
    [ZYDIS_MNEMONIC_RDTSCP] = {.flow = FLOW_TIMESTAMP},
    [ZYDIS_MNEMONIC_XGETBV] = {.flow = FLOW_READ_CONTROL},
    [ZYDIS_MNEMONIC_FNSTENV] = {.flow = FLOW_SAVE_X87},
    [ZYDIS_MNEMONIC_FNSAVE] = {.flow = FLOW_SAVE_X87},
    [ZYDIS_MNEMONIC_FXSAVE] = {.flow = FLOW_SAVE_LEGACY},
    [ZYDIS_MNEMONIC_FXSAVE64] = {.flow = FLOW_SAVE_LEGACY},
    [ZYDIS_MNEMONIC_XSAVE] = {.flow = FLOW_SAVE_ALL, .shape = SHAPE_XSAVE},
    [ZYDIS_MNEMONIC_XSAVE64] = {.flow = FLOW_SAVE_ALL, .shape = SHAPE_XSAVE},
    [ZYDIS_MNEMONIC_XSAVEOPT] = {.flow = FLOW_SAVE_IN_USE, .shape = SHAPE_XSAVE},
    [ZYDIS_MNEMONIC_XSAVEOPT64] = {.flow = FLOW_SAVE_IN_USE, .shape = SHAPE_XSAVE},
    [ZYDIS_MNEMONIC_XSAVEC] = {.flow = FLOW_SAVE_IN_USE, .shape = SHAPE_XSAVEC},
    [ZYDIS_MNEMONIC_XSAVEC64] = {.flow = FLOW_SAVE_IN_USE, .shape = SHAPE_XSAVEC},
    [ZYDIS_MNEMONIC_XRSTOR] = {.shape = SHAPE_XRSTOR},
    [ZYDIS_MNEMONIC_XRSTOR64] = {.shape = SHAPE_XRSTOR},
    [ZYDIS_MNEMONIC_XLAT] = {.shape = SHAPE_TABLE},
    [ZYDIS_MNEMONIC_IRET] = {.flow = FLOW_NOT_REPLAYABLE},
    [ZYDIS_MNEMONIC_IRETD] = {.flow = FLOW_NOT_REPLAYABLE},
    [ZYDIS_MNEMONIC_IRETQ] = {.flow = FLOW_NOT_REPLAYABLE},
    [ZYDIS_MNEMONIC_LFS] = {.flow = FLOW_NOT_REPLAYABLE},
    [ZYDIS_MNEMONIC_LGS] = {.flow = FLOW_NOT_REPLAYABLE},
    [ZYDIS_MNEMONIC_LSL] = {.flow = FLOW_INPUT},
    [ZYDIS_MNEMONIC_RDPID] = {.flow = FLOW_INPUT},
    [ZYDIS_MNEMONIC_RDPMC] = {.flow = FLOW_NOT_REPLAYABLE},
    [ZYDIS_MNEMONIC_RDPRU] = {.flow = FLOW_NOT_REPLAYABLE},
    [ZYDIS_MNEMONIC_RDRAND] = {.flow = FLOW_INPUT},
    [ZYDIS_MNEMONIC_RDSEED] = {.flow = FLOW_INPUT},
    [ZYDIS_MNEMONIC_SYSENTER] = {.flow = FLOW_NOT_REPLAYABLE},
    [ZYDIS_MNEMONIC_TPAUSE] = {.flow = FLOW_NOT_REPLAYABLE},
    [ZYDIS_MNEMONIC_UMWAIT] = {.flow = FLOW_NOT_REPLAYABLE},
    [ZYDIS_MNEMONIC_XBEGIN] = {.flow = FLOW_NOT_REPLAYABLE},
    [ZYDIS_MNEMONIC_MOV] = {.kills_destination = true},
    [ZYDIS_MNEMONIC_MOVSX] = {.kills_destination = true},
    [ZYDIS_MNEMONIC_MOVSXD] = {.kills_destination = true},
    [ZYDIS_MNEMONIC_MOVZX] = {.kills_destination = true},
    [ZYDIS_MNEMONIC_LEA] = {.kills_destination = true, .keeps_flags = true},
    [ZYDIS_MNEMONIC_POP] = {.kills_destination = true, .keeps_flags = true},
    [ZYDIS_MNEMONIC_PUSH] = {.keeps_flags = true},
    [ZYDIS_MNEMONIC_INC] = {.flags_killed = FLAGS_STATUS & ~FLAG_CF},
    [ZYDIS_MNEMONIC_DEC] = {.flags_killed = FLAGS_STATUS & ~FLAG_CF},
    [ZYDIS_MNEMONIC_ADC] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_ADD] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_CMP] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_NEG] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_SBB] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_SUB] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_POPCNT] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_COMISD] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_COMISS] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_UCOMISD] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_UCOMISS] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_VCOMISD] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_VCOMISS] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_VUCOMISD] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_VUCOMISS] = {.flags_killed = FLAGS_STATUS},
    /* The manuals leave AF undefined after these four; every x86-64 processor clears it. */
    [ZYDIS_MNEMONIC_AND] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_OR] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_TEST] = {.flags_killed = FLAGS_STATUS},
    [ZYDIS_MNEMONIC_XOR] = {.flags_killed = FLAGS_STATUS},
};

static const ZydisDecoder *decoder(void)
{
    static ZydisDecoder instance;
    static bool ready;
    if (!ready) {
        ZydisDecoderInit(&instance, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
        /* Linux never turns MPX on, so its instructions run as the nops that they overlay. */
        ZydisDecoderEnableMode(&instance, ZYDIS_DECODER_MODE_MPX, ZYAN_FALSE);
        ready = true;
    }
    return &instance;
}

bool decode_bytes(struct decoded *d, const uint8_t *bytes, size_t available)
{
    ZydisDecoderContext context;
    d->operands[0] = (ZydisDecodedOperand){0};
    /* In two steps, since ZydisDecoderDecodeFull spends much of its time clearing operands. */
    return ZYAN_SUCCESS(
               ZydisDecoderDecodeInstruction(decoder(), &context, bytes, available, &d->head)) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeOperands(decoder(), &context, &d->head, d->operands,
                                                   d->head.operand_count));
}

int decode_gpr(ZydisRegister reg)
{
    if (reg < ZYDIS_REGISTER_AL || reg > ZYDIS_REGISTER_R15)
        return NO_REGISTER;
    if (reg < ZYDIS_REGISTER_RAX)
        reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    return (int)reg - ZYDIS_REGISTER_RAX;
}

static uint16_t gpr_bit(ZydisRegister reg)
{
    int gpr = decode_gpr(reg);
    return gpr == NO_REGISTER ? 0 : (uint16_t)(1U << gpr);
}

static enum flow classify_transfer(const struct decoded *d, enum flow flow)
{
    /* With a size prefix, AMD cuts the target to 16 bits and Intel does not. */
    bool narrow = (d->head.attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !d->head.raw.rex.W;
    if (narrow || d->head.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return FLOW_NOT_REPLAYABLE;
    if (d->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE || flow == FLOW_RETURN)
        return flow;
    return flow == FLOW_CALL ? FLOW_CALL_INDIRECT : FLOW_JUMP_INDIRECT;
}

static bool loads_segment_register(const struct decoded *d)
{
    const ZydisDecodedOperand *first = &d->operands[0];
    return mnemonic_facts[d->head.mnemonic].kills_destination &&
           first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           (first->reg.value == ZYDIS_REGISTER_FS || first->reg.value == ZYDIS_REGISTER_GS);
}

static enum flow classify(const struct decoded *d)
{
    ZydisMnemonic mnemonic = d->head.mnemonic;
    enum flow flow = mnemonic_facts[mnemonic].flow;
    /* Zydis lists xend among the conditional branches. */
    if (flow == FLOW_NEXT && d->head.meta.category == ZYDIS_CATEGORY_COND_BR &&
        mnemonic != ZYDIS_MNEMONIC_XEND)
        flow = FLOW_BRANCH;
    if (flow >= FLOW_JUMP && flow <= FLOW_RETURN)
        return classify_transfer(d, flow);
    if (mnemonic == ZYDIS_MNEMONIC_INT && d->operands[0].imm.value.u == 0x80)
        return FLOW_SYSCALL_32;
    /* No boundary holds AMX's tiles. */
    if (loads_segment_register(d) || d->head.meta.category == ZYDIS_CATEGORY_AMX_TILE)
        return FLOW_NOT_REPLAYABLE;
    return flow == FLOW_SAVE_X87 && d->head.operand_width == 16 ? FLOW_NEXT : flow;
}

/* Zydis leaves some registers of these out of the operands. */
static bool hides_registers(const struct decoded *d)
{
    return d->head.meta.category == ZYDIS_CATEGORY_STRINGOP ||
           d->head.meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
           d->head.meta.category == ZYDIS_CATEGORY_SYSTEM ||
           d->head.meta.category == ZYDIS_CATEGORY_MISC;
}

static bool surely_keeps_flags(const struct decoded *d)
{
    ZydisInstructionCategory category = d->head.meta.category;
    return category == ZYDIS_CATEGORY_DATAXFER || category == ZYDIS_CATEGORY_NOP ||
           category == ZYDIS_CATEGORY_WIDENOP || mnemonic_facts[d->head.mnemonic].keeps_flags;
}

static uint16_t find_flags_written(const ZydisAccessedFlags *flags)
{
    return flags != NULL
               ? (flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & FLAGS_STATUS
               : 0;
}

/* The last prefix decides, as in the processor, which also takes repne on movs for rep. */
static enum repeat find_repeat(const struct decoded *d)
{
    enum repeat repeat = REPEAT_NONE;
    if (d->head.meta.category != ZYDIS_CATEGORY_STRINGOP)
        return repeat;
    bool compares = (d->head.opcode & 0xf6) == 0xa6; /* cmps and scas */
    for (size_t i = 0; i < d->head.raw.prefix_count; i++) {
        if (d->head.raw.prefixes[i].value == 0xf3)
            repeat = compares ? REPEAT_WHILE_EQUAL : REPEAT_COUNT;
        if (d->head.raw.prefixes[i].value == 0xf2)
            repeat = compares ? REPEAT_WHILE_UNEQUAL : REPEAT_COUNT;
    }
    return repeat;
}

static void describe_operands(struct instruction *out, const struct decoded *d)
{
    bool kills_first = mnemonic_facts[d->head.mnemonic].kills_destination &&
                       d->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                       d->operands[0].size >= 32;
    for (size_t i = 0; i < d->head.operand_count; i++) {
        const ZydisDecodedOperand *operand = &d->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            if (i == 0 && kills_first)
                out->registers_killed = gpr_bit(operand->reg.value);
            else
                out->registers_read |= gpr_bit(operand->reg.value);
            if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                out->registers_written |= gpr_bit(operand->reg.value);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            out->registers_read |= gpr_bit(operand->mem.base) | gpr_bit(operand->mem.index);
            out->writes_memory |= (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
            if (operand->mem.base == ZYDIS_REGISTER_RIP ||
                operand->mem.base == ZYDIS_REGISTER_EIP) {
                out->rip_relative = true;
                out->target = instruction_end(out) + (uint64_t)operand->mem.disp.value;
                if (out->address_32)
                    out->target = (uint32_t)out->target;
            }
        } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative) {
            out->target = instruction_end(out) + operand->imm.value.u;
        }
    }
    out->registers_named = out->registers_read | out->registers_killed;
    if (!kills_first && hides_registers(d))
        out->registers_read = out->registers_written = UINT16_MAX;
}

static void describe_encoding(struct instruction *out, const struct decoded *d)
{
    const ZydisDecodedInstructionRaw *raw = &d->head.raw;
    out->address_32 = d->head.address_width == 32;
    out->wide = d->head.operand_width == 64;
    out->loads_address = d->head.mnemonic == ZYDIS_MNEMONIC_LEA && d->head.operand_width >= 32;
    out->modrm_offset = raw->modrm.offset;
    out->operand_bytes =
        (uint8_t)(1 + !!(d->head.attributes & ZYDIS_ATTRIB_HAS_SIB) + raw->disp.size / 8);
    if (d->head.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS)
        out->segment_prefix = 0x64;
    if (d->head.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS)
        out->segment_prefix = 0x65;

    /* VEX, XOP and EVEX store these bits inverted. */
    out->rex_offset = -1;
    if (d->head.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX) {
        out->base_extended = !raw->vex.B;
        out->index_extended = !raw->vex.X;
    } else if (d->head.encoding == ZYDIS_INSTRUCTION_ENCODING_XOP) {
        out->base_extended = !raw->xop.B;
        out->index_extended = !raw->xop.X;
    } else if (d->head.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX) {
        out->base_extended = !raw->evex.B;
        out->index_extended = !raw->evex.X;
    } else if (d->head.attributes & ZYDIS_ATTRIB_HAS_REX) {
        out->rex_offset = (int8_t)raw->rex.offset;
        out->base_extended = raw->rex.B;
        out->index_extended = raw->rex.X;
    }
}

bool decode_describe(struct instruction *out, guest_addr pc, const uint8_t *bytes,
                     const struct decoded *d)
{
    /* Knights Corner's encodings mean something else on every other processor. */
    if (d->head.encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX ||
        d->head.meta.isa_ext == ZYDIS_ISA_EXT_KNC || d->head.meta.isa_ext == ZYDIS_ISA_EXT_KNCV)
        return false;

    *out = (struct instruction){
        .pc = pc,
        .mnemonic = ZydisMnemonicGetString(d->head.mnemonic),
        .category = ZydisCategoryGetString(d->head.meta.category),
        .extension = ZydisISAExtGetString(d->head.meta.isa_ext),
        .length = d->head.length,
        .flow = classify(d),
        .condition = d->head.opcode & 0xf,
        .flags_read = d->head.cpu_flags != NULL ? d->head.cpu_flags->tested & FLAGS_STATUS : 0,
        .flags_killed = mnemonic_facts[d->head.mnemonic].flags_killed,
        .flags_written = find_flags_written(d->head.cpu_flags),
        .keeps_flags = surely_keeps_flags(d),
        .sets_segment_base = d->head.mnemonic == ZYDIS_MNEMONIC_WRFSBASE ||
                             d->head.mnemonic == ZYDIS_MNEMONIC_WRGSBASE,
        .repeat = find_repeat(d),
    };
    memcpy(out->bytes, bytes, out->length);
    if (out->flow == FLOW_RETURN && d->head.operand_count_visible > 0)
        out->pop_bytes = (uint16_t)d->operands[0].imm.value.u;

    bool pushes_flags =
        d->head.mnemonic == ZYDIS_MNEMONIC_PUSHF || d->head.mnemonic == ZYDIS_MNEMONIC_PUSHFQ;
    out->resists_stepping = pushes_flags || out->repeat != REPEAT_NONE;
    describe_encoding(out, d);
    describe_operands(out, d);
    decode_accesses(out, d);
    return true;
}

bool instruction_decode(struct instruction *out, guest_addr pc, const uint8_t *bytes,
                        size_t available)
{
    struct decoded d;
    return decode_bytes(&d, bytes, available) && decode_describe(out, pc, bytes, &d);
}
