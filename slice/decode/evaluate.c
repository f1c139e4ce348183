/* Carries out moves, plain arithmetic and direct branches on a copy of the registers. */
#include "slice/decode/decoded.h"

#include <string.h>

enum {
    KEPT_DECODINGS = 64
};

/* NULL unless it is a general register of 32 or 64 bits. */
static uint64_t *find_register(struct evaluation *e, ZydisRegister name)
{
    bool is_whole = name >= ZYDIS_REGISTER_EAX && name <= ZYDIS_REGISTER_R15;
    return is_whole ? &e->registers.gpr[decode_gpr(name)] : NULL;
}

static bool find_address(struct evaluation *e, const struct decoded *d, size_t index,
                         uint64_t *address)
{
    const ZydisDecodedOperandMem *memory = &d->operands[index].mem;
    const uint64_t *base = find_register(e, memory->base);
    const uint64_t *scaled = find_register(e, memory->index);
    if (base == NULL || d->head.address_width != 64 || memory->segment == ZYDIS_REGISTER_FS ||
        memory->segment == ZYDIS_REGISTER_GS)
        return false;
    *address =
        *base + (scaled != NULL ? *scaled * memory->scale : 0) + (uint64_t)memory->disp.value;
    return true;
}

static bool read_operand(struct evaluation *e, const struct decoded *d, size_t index,
                         uint64_t *value)
{
    const ZydisDecodedOperand *operand = &d->operands[index];
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return d->head.mnemonic == ZYDIS_MNEMONIC_LEA && find_address(e, d, index, value);
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        *value = operand->imm.value.u;
        return true;
    }
    const uint64_t *source = find_register(e, operand->reg.value);
    *value = source != NULL ? *source : 0;
    return source != NULL;
}

static bool write_result(struct evaluation *e, const struct decoded *d, uint64_t value)
{
    const ZydisDecodedOperand *operand = &d->operands[0];
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        uint64_t *target = find_register(e, operand->reg.value);
        if (target != NULL)
            *target = operand->size == 32 ? (uint32_t)value : value;
        return target != NULL;
    }
    if (e->store_bytes != 0 || !find_address(e, d, 0, &e->store_address))
        return false;
    e->store_bytes = operand->size / 8;
    e->stored = value;
    return true;
}

/* The processor works out the flags, the undefined ones too. */
#define CALCULATE(operation)                                                                       \
    if (is_wide)                                                                                   \
        __asm__(operation " %q2, %q0; lahf; seto %%al" : "+r"(result), "=&a"(ax) : "r"(b) : "cc"); \
    else                                                                                           \
        __asm__(operation " %k2, %k0; lahf; seto %%al" : "+r"(result), "=&a"(ax) : "r"(b) : "cc"); \
    break

static uint64_t calculate(ZydisMnemonic mnemonic, bool is_wide, uint64_t *a, uint64_t b)
{
    uint64_t ax, result = *a;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_INC:
        CALCULATE("add");
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_TEST:
        CALCULATE("and");
    case ZYDIS_MNEMONIC_OR:
        CALCULATE("or");
    case ZYDIS_MNEMONIC_XOR:
        CALCULATE("xor");
    default:
        CALCULATE("sub");
    }
    *a = result;
    return (ax >> 8 & FLAGS_STATUS & ~FLAG_OF) | (ax & 1 ? FLAG_OF : 0);
}

static bool do_arithmetic(struct evaluation *e, const struct decoded *d)
{
    ZydisMnemonic mnemonic = d->head.mnemonic;
    bool is_by_one = mnemonic == ZYDIS_MNEMONIC_INC || mnemonic == ZYDIS_MNEMONIC_DEC;
    uint64_t a, b = 1, changed = FLAGS_STATUS & ~(is_by_one ? FLAG_CF : 0);
    if (!read_operand(e, d, 0, &a) || (!is_by_one && !read_operand(e, d, 1, &b)))
        return false;
    uint64_t flags = calculate(mnemonic, d->head.operand_width == 64, &a, b);
    e->registers.flags = (e->registers.flags & ~changed) | (flags & changed);
    e->flags_are_unsure &= is_by_one;
    return mnemonic == ZYDIS_MNEMONIC_CMP || mnemonic == ZYDIS_MNEMONIC_TEST ||
           write_result(e, d, a);
}

static bool do_shift(struct evaluation *e, const struct decoded *d)
{
    uint64_t value, count;
    if (!read_operand(e, d, 0, &value) || !read_operand(e, d, 1, &count))
        return false;
    count %= d->head.operand_width;
    value = d->head.operand_width == 32 ? (uint32_t)value : value;
    e->flags_are_unsure = true;
    return write_result(e, d,
                        d->head.mnemonic == ZYDIS_MNEMONIC_SHL ? value << count : value >> count);
}

static bool do_plain(struct evaluation *e, const struct decoded *d)
{
    uint64_t value;
    switch (d->head.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_LFENCE:
    case ZYDIS_MNEMONIC_MFENCE:
        return true;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_LEA:
        return read_operand(e, d, 1, &value) && write_result(e, d, value);
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHR:
        return do_shift(e, d);
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_XOR:
        return do_arithmetic(e, d);
    default:
        return false;
    }
}

/* The low bit of a condition's code negates it. */
static bool holds(unsigned condition, uint64_t flags)
{
    bool is_less = !(flags & FLAG_SF) != !(flags & FLAG_OF);
    const bool outcomes[] = {
        flags & FLAG_OF, flags & FLAG_CF, flags & FLAG_ZF, flags & (FLAG_CF | FLAG_ZF),
        flags & FLAG_SF, flags & FLAG_PF, is_less,         is_less || (flags & FLAG_ZF)};
    return outcomes[condition / 2] != condition % 2;
}

/* The same loop is evaluated again and again. Its bytes alone decide what Zydis makes of it. */
static const struct decoded *recall(const struct instruction *instruction)
{
    static struct kept {
        size_t length;
        uint8_t bytes[INSTRUCTION_MAX_BYTES];
        struct decoded decoded;
    } all[KEPT_DECODINGS];
    struct kept *kept = &all[instruction->pc % KEPT_DECODINGS];
    size_t length = instruction->length;
    if (kept->length != length || memcmp(kept->bytes, instruction->bytes, length) != 0) {
        memcpy(kept->bytes, instruction->bytes, length);
        kept->length = decode_bytes(&kept->decoded, kept->bytes, length) ? length : 0;
    }
    return kept->length != 0 ? &kept->decoded : NULL;
}

bool instruction_evaluate(const struct instruction *instruction, struct evaluation *e)
{
    const struct decoded *d;
    bool jumps = instruction->flow == FLOW_JUMP;
    if (instruction->flow == FLOW_BRANCH && !e->flags_are_unsure)
        jumps = holds(instruction->condition, e->registers.flags);
    else if (!jumps && (instruction->flow != FLOW_NEXT || (d = recall(instruction)) == NULL ||
                        !do_plain(e, d)))
        return false;
    e->registers.pc = jumps ? instruction->target : instruction_end(instruction);
    return true;
}
