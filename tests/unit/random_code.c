#include "tests/unit/random_code.h"

#include <Zydis/Zydis.h>
#include <stdlib.h>
#include <string.h>

enum {
    POOL_SIZE = 6000,
};

struct piece {
    uint8_t bytes[32];
    uint8_t length;
    uint8_t displacement_offset; /* of a rip-relative operand, or 0 */
    uint8_t displacement_from;   /* the end of its instruction */
};

unsigned short random_seed[3] = {1, 2, 3};
static struct piece pool[POOL_SIZE];

static unsigned below(unsigned limit)
{
    return (unsigned)nrand48(random_seed) % limit;
}

/* Random bytes, steered towards prefixes and operands that are of use. */
static void make_candidate(uint8_t bytes[16])
{
    for (size_t i = 0; i < 16; i++)
        bytes[i] = (uint8_t)below(256);
    uint8_t *at = bytes;
    unsigned form = below(10);
    if (form == 0) {
        *at++ = 0xc4;
        *at++ = (uint8_t)(below(8) << 5 | (1 + below(3)));
        *at++ |= below(2) * 0x78;
    } else if (form == 1) {
        *at++ = 0x62;
        *at++ = (uint8_t)(below(16) << 4 | (1 + below(3)));
        *at++ |= 0x04;
        at++;
    } else {
        if (below(4) == 0)
            *at++ = (const uint8_t[]){0x66, 0xf2, 0xf3}[below(3)];
        if (below(3) != 0)
            *at++ = (uint8_t)(0x40 + below(16));
        if (form < 5)
            *at++ = 0x0f;
    }
    at++;
    static const uint8_t operands[] = {0xc0, 0xc0, 0x05, 0x05, 0x44};
    uint8_t operand = operands[below(LENGTH(operands))];
    at[0] = operand == 0xc0 ? at[0] | operand : (at[0] & 0x38) | operand;
    if (operand == 0x44)
        at[1] = 0x24;
}

static bool category_is_wanted(ZydisInstructionCategory category)
{
    static const ZydisInstructionCategory wanted[] = {
        ZYDIS_CATEGORY_ADOX_ADCX, ZYDIS_CATEGORY_AVX,       ZYDIS_CATEGORY_AVX2,
        ZYDIS_CATEGORY_AVX512,    ZYDIS_CATEGORY_BINARY,    ZYDIS_CATEGORY_BITBYTE,
        ZYDIS_CATEGORY_BMI1,      ZYDIS_CATEGORY_BMI2,      ZYDIS_CATEGORY_BROADCAST,
        ZYDIS_CATEGORY_CMOV,      ZYDIS_CATEGORY_CONVERT,   ZYDIS_CATEGORY_DATAXFER,
        ZYDIS_CATEGORY_FLAGOP,    ZYDIS_CATEGORY_KMASK,     ZYDIS_CATEGORY_LOGICAL,
        ZYDIS_CATEGORY_LZCNT,     ZYDIS_CATEGORY_NOP,       ZYDIS_CATEGORY_POP,
        ZYDIS_CATEGORY_PUSH,      ZYDIS_CATEGORY_ROTATE,    ZYDIS_CATEGORY_SEMAPHORE,
        ZYDIS_CATEGORY_SETCC,     ZYDIS_CATEGORY_SHIFT,     ZYDIS_CATEGORY_SSE,
        ZYDIS_CATEGORY_STTNI,     ZYDIS_CATEGORY_LOGICAL_FP};
    for (size_t i = 0; i < LENGTH(wanted); i++) {
        if (wanted[i] == category)
            return true;
    }
    return false;
}

/* It may touch the data and the stack, and must leave rsp, segments and the trap flag alone. */
static bool operand_is_safe(const ZydisDecodedOperand *operand, ZydisMnemonic mnemonic)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return mnemonic == ZYDIS_MNEMONIC_LEA || (operand->mem.index == ZYDIS_REGISTER_NONE &&
                                                  operand->mem.segment != ZYDIS_REGISTER_FS &&
                                                  (operand->mem.base == ZYDIS_REGISTER_RIP ||
                                                   operand->mem.base == ZYDIS_REGISTER_RSP));
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return true;
    ZydisRegisterClass class = ZydisRegisterGetClass(operand->reg.value);
    bool is_stack_pointer =
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) ==
        ZYDIS_REGISTER_RSP;
    return class != ZYDIS_REGCLASS_SEGMENT && class != ZYDIS_REGCLASS_MMX &&
           (!is_stack_pointer || operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN);
}

static bool make_piece(struct piece *piece, const ZydisDecoder *decoder)
{
    *piece = (struct piece){0};
    make_candidate(piece->bytes);
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(decoder, piece->bytes, 16, &head, operands)))
        return false;
    const char *name = ZydisMnemonicGetString(head.mnemonic);
    if ((head.mnemonic != ZYDIS_MNEMONIC_LEA && !category_is_wanted(head.meta.category)) ||
        strncmp(name, "pushf", 5) == 0 || strncmp(name, "popf", 4) == 0 ||
        strstr(name, "fxs") != NULL || strstr(name, "fxr") != NULL)
        return false;
    for (size_t i = 0; i < head.operand_count; i++) {
        if (!operand_is_safe(&operands[i], head.mnemonic))
            return false;
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operands[i].mem.base == ZYDIS_REGISTER_RIP)
            piece->displacement_offset = head.raw.disp.offset;
    }
    piece->length = piece->displacement_from = head.length;
    return true;
}

static size_t append_piece(uint8_t *code, size_t size, const struct piece *piece)
{
    memcpy(code + size, piece->bytes, piece->length);
    int32_t distance =
        (int32_t)(RIG_CODE_BYTES + 64 * (size_t)below(32) - size - piece->displacement_from);
    if (piece->displacement_offset != 0)
        memcpy(code + size + piece->displacement_offset, &distance, sizeof distance);
    return size + piece->length;
}

int random_code_set_up(void **state)
{
    const char *chosen = getenv("SEED");
    random_seed[2] = chosen != NULL ? (unsigned short)strtoul(chosen, NULL, 10) : random_seed[2];
    if (rig_set_up(state) != 0)
        return 1;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t count = 0; count < POOL_SIZE;) {
        if (!make_piece(&pool[count], &decoder))
            continue;
        uint8_t code[32];
        struct machine machine;
        rig_load(RIG_HIGH, code, append_piece(code, 0, &pool[count]), false);
        rig_randomise(&machine, random_seed);
        rig_run_natively(&machine, false);
        count += machine.signal == 0;
    }
    return 0;
}

/* A transfer that may skip the `skipped` bytes after it. */
static struct piece make_transfer(uint8_t skipped)
{
    uint8_t reg = (uint8_t)(8 + below(8)), low = reg & 7;
    uint8_t lea = (uint8_t)(low << 3 | 5);
    const struct piece transfers[] = {
        {{(uint8_t)(0x70 + below(16)), skipped}, 2, 0, 0},
        {{0x0f, (uint8_t)(0x80 + below(16)), skipped, 0, 0, 0}, 6, 0, 0},
        {{(uint8_t)(0xe0 + below(4)), skipped}, 2, 0, 0},       /* loop and jrcxz */
        {{0x67, (uint8_t)(0xe0 + below(4)), skipped}, 3, 0, 0}, /* the same, on ecx */
        {{0xeb, skipped}, 2, 0, 0},
        {{0xe8, skipped, 0, 0, 0}, 5, 0, 0},
        /* lea reg, [target], then jmp reg; call reg; push reg and ret, ret 8 or call [rsp] */
        {{0x4c, 0x8d, lea, skipped + 3, 0, 0, 0, 0x41, 0xff, 0xe0 | low}, 10, 0, 0},
        {{0x4c, 0x8d, lea, skipped + 3, 0, 0, 0, 0x41, 0xff, 0xd0 | low}, 10, 0, 0},
        {{0x4c, 0x8d, lea, skipped + 3, 0, 0, 0, 0x41, 0x50 | low, 0xc3}, 10, 0, 0},
        {{0x4c, 0x8d, lea, skipped + 5, 0, 0, 0, 0x41, 0x50 | low, 0xc2, 8, 0}, 12, 0, 0},
        {{0x4c, 0x8d, lea, skipped + 5, 0, 0, 0, 0x41, 0x50 | low, 0xff, 0x14, 0x24}, 12, 0, 0},
    };
    return transfers[below(2) == 0 ? 0 : below(LENGTH(transfers))];
}

/* lea base, [data]; mov index, small; op reg, [base + index * scale + displacement] */
static struct piece make_indexed_access(void)
{
    static const uint8_t opcodes[] = {0x03, 0x01, 0x89, 0x8b, 0x87, 0x3b};
    unsigned base = (5 + below(15)) % 16, reg = (5 + below(15)) % 16, index;
    do
        index = (5 + below(15)) % 16;
    while (index == base);
    /* clang-format off */
    return (struct piece){{
        0x48 | base >> 3 << 2, 0x8d, (base & 7) << 3 | 5, 0, 0, 0, 0,
        0x40 | index >> 3, 0xb8 | (index & 7), below(256), 0, 0, 0,
        0x48 | reg >> 3 << 2 | index >> 3 << 1 | base >> 3, opcodes[below(LENGTH(opcodes))],
        0x44 | (reg & 7) << 3, below(4) << 6 | (index & 7) << 3 | (base & 7), below(128),
    }, 18, 3, 7};
    /* clang-format on */
}

size_t random_code_make_one(uint8_t *code)
{
    return append_piece(code, 0, &pool[below(POOL_SIZE)]);
}

size_t random_code_make_sequence(uint8_t *code)
{
    size_t size = 0;
    for (unsigned left = 1 + below(LONGEST_SEQUENCE); left > 0; left--) {
        struct piece indexed = make_indexed_access();
        const struct piece *piece = below(8) == 0 ? &indexed : &pool[below(POOL_SIZE)];
        if (below(4) == 0) {
            struct piece transfer = make_transfer((uint8_t)(below(2) * piece->length));
            size = append_piece(code, size, &transfer);
        }
        size = append_piece(code, size, piece);
    }
    return size;
}
