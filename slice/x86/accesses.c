/* Which data an instruction reads and writes. Zydis lists operands; this file mends the cases in
 * which an operand is no access, lies elsewhere, or is only partly touched. */
#include "slice/x86/decoded.h"

#include <string.h>
#include <sys/param.h>

enum {
    CACHE_LINE_BYTES = 64,
};

static bool touches_no_data(const ZydisDecodedInstruction *head)
{
    switch (head->meta.category) {
    case ZYDIS_CATEGORY_CLDEMOTE:
    case ZYDIS_CATEGORY_CLFLUSHOPT:
    case ZYDIS_CATEGORY_CLWB:
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
    case ZYDIS_CATEGORY_WIDENOP:
        return true;
    default:
        return head->mnemonic == ZYDIS_MNEMONIC_CLFLUSH || head->mnemonic == ZYDIS_MNEMONIC_UD0 ||
               head->mnemonic == ZYDIS_MNEMONIC_UD1 ||
               head->meta.exception_class == ZYDIS_EXCEPTION_CLASS_E12NP; /* gather prefetches */
    }
}

static struct access describe_plainly(const struct instruction *instruction,
                                      const ZydisDecodedOperand *operand)
{
    ZydisRegister base = operand->mem.base, segment = operand->mem.segment;
    bool from_pc = base == ZYDIS_REGISTER_RIP || base == ZYDIS_REGISTER_EIP;
    bool on_stack =
        operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && segment == ZYDIS_REGISTER_SS;
    return (struct access){
        .displacement = from_pc ? (int64_t)instruction->target : operand->mem.disp.value,
        .size = operand->size / 8,
        .base = (int8_t)decode_gpr(base),
        .index = (int8_t)decode_gpr(operand->mem.index),
        .scale = MAX(operand->mem.scale, 1),
        .segment = segment == ZYDIS_REGISTER_FS   ? SEGMENT_FS
                   : segment == ZYDIS_REGISTER_GS ? SEGMENT_GS
                                                  : SEGMENT_NONE,
        .reads = (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0,
        .writes = (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0,
        .on_stack = on_stack,
        .address_32 = instruction->address_32 && !on_stack,
    };
}

static void split_into_elements(struct access *access, unsigned elements, enum mask_kind kind,
                                ZydisRegister mask)
{
    access->shape = SHAPE_MASKED;
    access->size /= elements;
    access->elements = access->mask_bits = (uint8_t)elements;
    access->mask_kind = kind;
    access->mask_register = (uint8_t)ZydisRegisterGetId(mask);
}

static void describe_gather(struct access *access, const struct decoded *d,
                            const ZydisDecodedOperand *operand)
{
    access->index_bytes = d->head.opcode & 1 ? 8 : 4;
    unsigned elements = d->head.avx.vector_length / 8 / MAX(access->index_bytes, access->size);
    access->size *= elements;
    if (d->head.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX)
        split_into_elements(access, elements, MASK_OPMASK, d->head.avx.mask.reg);
    else
        split_into_elements(access, elements, MASK_SIGNS, d->operands[2].reg.value);
    access->shape = SHAPE_GATHER;
    access->index_vector = (uint8_t)ZydisRegisterGetId(operand->mem.index);
}

/* Under other exception classes, such as a permutation's, all is read whatever the mask. */
static bool mask_suppresses_accesses(const ZydisDecodedInstruction *head)
{
    switch (head->meta.exception_class) {
    case ZYDIS_EXCEPTION_CLASS_E1:
    case ZYDIS_EXCEPTION_CLASS_E2:
    case ZYDIS_EXCEPTION_CLASS_E3:
    case ZYDIS_EXCEPTION_CLASS_E4:
    case ZYDIS_EXCEPTION_CLASS_E5:
    case ZYDIS_EXCEPTION_CLASS_E6:
    case ZYDIS_EXCEPTION_CLASS_E10:
    case ZYDIS_EXCEPTION_CLASS_E11:
        /* Zydis gives this instruction such a class, wrongly. */
        return head->mnemonic != ZYDIS_MNEMONIC_VCVTNE2PS2BF16;
    default:
        return false;
    }
}

static uint8_t count_broadcast_elements(ZydisBroadcastMode mode)
{
    static const uint8_t elements[ZYDIS_BROADCAST_MODE_MAX_VALUE + 1] = {
        [ZYDIS_BROADCAST_MODE_1_TO_2] = 2,   [ZYDIS_BROADCAST_MODE_1_TO_4] = 4,
        [ZYDIS_BROADCAST_MODE_1_TO_8] = 8,   [ZYDIS_BROADCAST_MODE_1_TO_16] = 16,
        [ZYDIS_BROADCAST_MODE_1_TO_32] = 32, [ZYDIS_BROADCAST_MODE_1_TO_64] = 64,
        [ZYDIS_BROADCAST_MODE_2_TO_4] = 4,   [ZYDIS_BROADCAST_MODE_2_TO_8] = 8,
        [ZYDIS_BROADCAST_MODE_2_TO_16] = 16, [ZYDIS_BROADCAST_MODE_4_TO_8] = 8,
        [ZYDIS_BROADCAST_MODE_4_TO_16] = 16, [ZYDIS_BROADCAST_MODE_8_TO_16] = 16,
    };
    return elements[mode];
}

static void describe_opmask(struct access *access, const struct decoded *d,
                            const ZydisDecodedOperand *operand)
{
    /* A bit of the mask goes with an element of the destination, which may need several here. */
    unsigned elements = MAX(1, MIN(operand->element_count, d->operands[0].element_count));
    split_into_elements(access, elements, MASK_OPMASK, d->head.avx.mask.reg);
    access->mask_bits = MAX(access->elements, count_broadcast_elements(d->head.avx.broadcast.mode));
    if (d->head.meta.category == ZYDIS_CATEGORY_COMPRESS ||
        d->head.meta.category == ZYDIS_CATEGORY_EXPAND)
        access->shape = SHAPE_PACKED;
}

static void mend_by_mnemonic(struct access *access, const struct decoded *d,
                             const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperand *second = &d->operands[1];
    switch (d->head.mnemonic) {
    case ZYDIS_MNEMONIC_POP: /* its destination is worked out after rsp has moved */
        access->displacement += !access->on_stack && access->base == RSP ? access->size : 0;
        break;
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
        if (second->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            access->shape = SHAPE_BIT;
            access->mask_register = (uint8_t)decode_gpr(second->reg.value);
        }
        break;
    case ZYDIS_MNEMONIC_MASKMOVQ:
        split_into_elements(access, access->size, MASK_MMX_SIGNS, second->reg.value);
        break;
    case ZYDIS_MNEMONIC_MASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
        split_into_elements(access, access->size, MASK_SIGNS, second->reg.value);
        break;
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
        split_into_elements(access, operand->element_count, MASK_SIGNS, second->reg.value);
        break;
    default:
        access->shape = mnemonic_facts[d->head.mnemonic].shape;
    }
}

static struct access describe_operand(const struct instruction *instruction,
                                      const struct decoded *d, const ZydisDecodedOperand *operand)
{
    struct access access = describe_plainly(instruction, operand);
    if (access.on_stack && access.writes)
        access.displacement -= access.size;
    if (instruction->repeat != REPEAT_NONE)
        access.shape = SHAPE_REPEATED;
    else if (operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB)
        describe_gather(&access, d, operand);
    else if (d->head.avx.mask.mode > ZYDIS_MASK_MODE_DISABLED && mask_suppresses_accesses(&d->head))
        describe_opmask(&access, d, operand);
    else
        mend_by_mnemonic(&access, d, operand);
    if (access.shape >= SHAPE_XSAVE)
        access.size = 0;
    return access;
}

/* `enter` copies the frame pointers of the levels above, and pushes two more. */
static void mend_enter(struct instruction *out, unsigned levels)
{
    struct access push = out->accesses[0], copy = push;
    copy.base = RBP;
    copy.reads = true;
    copy.writes = false;
    copy.size = (uint16_t)(push.size * (MAX(levels, 1) - 1));
    copy.displacement = -copy.size;
    push.size *= levels + 1;
    push.displacement = -push.size;
    out->access_count = 0;
    if (copy.size > 0)
        out->accesses[out->access_count++] = copy;
    out->accesses[out->access_count++] = push;
}

void decode_accesses(struct instruction *out, const struct decoded *d)
{
    for (size_t i = 0; i < d->head.operand_count && out->access_count < ACCESSES_MAX; i++) {
        const ZydisDecodedOperand *operand = &d->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !touches_no_data(&d->head) &&
            (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM ||
             operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB))
            out->accesses[out->access_count++] = describe_operand(out, d, operand);
    }
    out->prefetches = (d->head.meta.category == ZYDIS_CATEGORY_PREFETCH ||
                       d->head.meta.category == ZYDIS_CATEGORY_PREFETCHWT1) &&
                      d->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                      d->operands[0].mem.type == ZYDIS_MEMOP_TYPE_MEM;
    if (out->prefetches)
        out->accesses[0] = describe_plainly(out, &d->operands[0]);
    /* The manuals give cmps no order. Valgrind reads at rdi first. */
    bool compares = out->access_count == 2 && !out->accesses[0].writes && !out->accesses[1].writes;
    if (out->access_count == 2 && (!out->accesses[0].reads || compares)) {
        struct access later = out->accesses[0];
        out->accesses[0] = out->accesses[1];
        out->accesses[1] = later;
    }
    if (d->head.mnemonic == ZYDIS_MNEMONIC_ENTER)
        mend_enter(out, d->operands[1].imm.value.u % 32);
    if (d->head.mnemonic == ZYDIS_MNEMONIC_CLZERO)
        out->accesses[out->access_count++] = (struct access){.size = CACHE_LINE_BYTES,
                                                             .base = RAX,
                                                             .index = NO_REGISTER,
                                                             .writes = true,
                                                             .address_32 = out->address_32,
                                                             .shape = SHAPE_LINE};
}

/* It knows push and pop of a register, and add and sub of an immediate, all of 64 bits. */
bool instruction_steps_register(const struct instruction *instruction, enum gpr reg, int32_t *step)
{
    const uint8_t *bytes = instruction->bytes, last = bytes[instruction->length - 1];
    const bool is_extended = instruction->length == 2 && bytes[0] == 0x41;
    *step = 0;
    if (!(instruction->registers_written & REG_BIT(reg)))
        return true;
    if ((instruction->length == 1 || is_extended) && (last & 0xf0) == 0x50) {
        *step = last & 8 ? 8 : -8;
        return reg == RSP && (is_extended || last != (0x58 | RSP));
    }
    const unsigned operation = bytes[2] & 0xf8, add = 0xc0, subtract = 0xe8;
    if ((bytes[0] & 0xfe) != 0x48 || (bytes[1] | 2) != 0x83 ||
        (operation != add && operation != subtract))
        return false;
    int32_t amount = (int32_t)(int8_t)last;
    if (bytes[1] == 0x81)
        memcpy(&amount, bytes + 3, sizeof amount);
    if (amount == INT32_MIN)
        return false;
    *step = operation == add ? amount : -amount;
    return true;
}
