/* A decoded instruction. The tracer places boundaries by it and slices translate by it, so that
 * both see the same blocks. */
#ifndef X86_INSTRUCTION_H
#define X86_INSTRUCTION_H

#include "slice/contract/machine.h"

/* For sets of registers. */
#define REG_BIT(number) ((uint64_t)1 << (number))

enum {
    INSTRUCTION_MAX_BYTES = 15,
    ACCESSES_MAX = 2,
    NO_REGISTER = -1,
};

/* Every kind but FLOW_NEXT ends a block, and so does a `pause`. */
enum flow {
    FLOW_NEXT,
    FLOW_JUMP,
    FLOW_BRANCH,
    FLOW_LOOP, /* loop, loope, loopne and jrcxz: branches with no long form */
    FLOW_CALL,
    FLOW_JUMP_INDIRECT,
    FLOW_CALL_INDIRECT,
    FLOW_RETURN,
    FLOW_SYSCALL,
    FLOW_SYSCALL_32, /* int 0x80 */
    FLOW_CPUID,
    FLOW_INPUT, /* rdrand, rdseed, rdpid, lsl: they write any one register, and flags */
    FLOW_TIMESTAMP,
    FLOW_TRAP,           /* raises a signal once it has completed */
    FLOW_SAVE_X87,       /* fnstenv, fnsave */
    FLOW_SAVE_LEGACY,    /* fxsave */
    FLOW_SAVE_ALL,       /* xsave */
    FLOW_SAVE_IN_USE,    /* xsaveopt, xsavec */
    FLOW_READ_CONTROL,   /* xgetbv */
    FLOW_NOT_REPLAYABLE, /* an input that is not journalled, or a change of mode */
};

enum access_shape {
    SHAPE_PLAIN,
    SHAPE_TABLE,    /* xlat: al is added */
    SHAPE_BIT,      /* the bt family: the bit offset in general register `mask_register` moves it */
    SHAPE_LINE,     /* rounded down to its size */
    SHAPE_REPEATED, /* plain, for each repetition */
    SHAPE_MASKED,   /* elements side by side, one for each bit of the mask */
    SHAPE_PACKED,   /* as many of the first elements as the mask has bits */
    SHAPE_GATHER,   /* each element has its own index */
    SHAPE_XSAVE,    /* this and the rest: plain, with a size that depends on eax */
    SHAPE_XSAVEC,
    SHAPE_XRSTOR,
};

enum mask_kind {
    MASK_OPMASK,
    MASK_SIGNS, /* of a vector's elements */
    MASK_MMX_SIGNS,
};

enum segment {
    SEGMENT_NONE,
    SEGMENT_FS,
    SEGMENT_GS,
};

/* Data at segment + base + index * scale + displacement, by the registers before the
 * instruction. A rip-relative operand has no base. */
struct access {
    int64_t displacement;
    uint16_t size; /* of one element */
    int8_t base, index;
    uint8_t scale, segment, shape;
    bool reads, writes, on_stack, address_32;

    uint8_t elements;
    uint8_t mask_bits; /* exceeds `elements` in a broadcast: bit N is for N % elements */
    uint8_t mask_kind, mask_register;
    uint8_t index_vector, index_bytes;
};

enum repeat {
    REPEAT_NONE,
    REPEAT_COUNT,
    REPEAT_WHILE_EQUAL,
    REPEAT_WHILE_UNEQUAL,
};

struct instruction {
    guest_addr pc;
    guest_addr target; /* of a direct branch, or of a rip-relative operand */
    const char *mnemonic, *category, *extension;
    struct access accesses[ACCESSES_MAX]; /* in the order that they happen */
    uint8_t bytes[INSTRUCTION_MAX_BYTES];
    uint8_t length;
    enum flow flow;
    enum repeat repeat;
    uint8_t condition;  /* FLOW_BRANCH */
    uint16_t pop_bytes; /* FLOW_RETURN */

    /* Sets of registers and flags. In doubt, `killed` leaves one out, and the others include it. */
    uint16_t registers_named, registers_read, registers_written, registers_killed;
    uint16_t flags_read, flags_killed;
    uint16_t flags_written; /* with some inputs at least, and perhaps to no defined value */
    bool keeps_flags;       /* it surely neither reads nor writes any */
    bool writes_memory, sets_segment_base;
    bool resists_stepping; /* a single step would not finish it, or would show in its result */

    uint8_t access_count;
    bool prefetches; /* it then makes no access, but `accesses` has the operand */

    /* A tool's changes. The second is 0, or a variable that holds the ModRM operand's address. */
    bool is_skipped;
    uint64_t moved_to;

    /* The encoding of its ModRM operand. */
    bool rip_relative;
    bool loads_address; /* a lea of 32 or 64 bits */
    bool wide, address_32, base_extended, index_extended;
    uint8_t segment_prefix; /* for fs or gs; otherwise 0 */
    uint8_t modrm_offset;
    uint8_t operand_bytes; /* ModRM, SIB and displacement */
    int8_t rex_offset;     /* or -1 */
};

/* Returns false if the `available` bytes do not begin with an instruction that we know. */
bool instruction_decode(struct instruction *instruction, guest_addr pc, const uint8_t *bytes,
                        size_t available);

/* The same, but faster for a form that it has met before. It then adds one to `recalled`. */
bool instruction_recall(struct instruction *instruction, guest_addr pc, const uint8_t *bytes,
                        size_t available, uint64_t *recalled);

/* If all that the instruction does to `reg` is to add a constant, sets `step` and returns true. */
bool instruction_steps_register(const struct instruction *instruction, enum gpr reg, int32_t *step);

struct evaluation {
    struct registers registers;

    /* Reads or writes up to 8 bytes. If this is NULL, an instruction that loads is refused. */
    bool (*access)(struct evaluation *e, guest_addr address, unsigned size, uint64_t *value,
                   bool writes);

    uint16_t unsure_flags;    /* which an instruction has left as only the processor knows */
    guest_addr store_address; /* with no `access`: one store at most, which is left to the caller */
    uint64_t stored;
    unsigned store_bytes;
};

/* Carries the instruction out on `e`. Returns false, with `e` spoilt, if it is not simple. */
bool instruction_evaluate(const struct instruction *instruction, struct evaluation *e);

static inline guest_addr instruction_end(const struct instruction *instruction)
{
    return instruction->pc + instruction->length;
}

static inline bool instruction_is_pause(const struct instruction *instruction)
{
    return instruction->length == 2 && instruction->bytes[0] == 0xf3 &&
           instruction->bytes[1] == 0x90;
}

static inline bool instruction_transfers_control(const struct instruction *instruction)
{
    return instruction->flow >= FLOW_JUMP && instruction->flow <= FLOW_RETURN;
}

static inline bool instruction_is_direct(const struct instruction *instruction)
{
    return instruction->flow >= FLOW_JUMP && instruction->flow <= FLOW_CALL;
}

static inline bool instruction_is_indirect(const struct instruction *instruction)
{
    return instruction->flow >= FLOW_JUMP_INDIRECT && instruction->flow <= FLOW_RETURN;
}

#endif
