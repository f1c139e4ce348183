/* One small function for each instruction form that the JIT writes. They know bytes, not
 * meaning. A `slot` is data within reach of rip. None changes the flags unless it
 * says so. */
#ifndef X86_EMIT_H
#define X86_EMIT_H

#include "slice/x86/instruction.h"

struct emitter {
    uint8_t *at;
};

enum {
    OPCODE_JUMP = 0xe9,
    JUMP_BYTES = 5,
    CONDITION_BELOW = 0x2,
    CONDITION_EQUAL = 0x4,
    CONDITION_NOT_EQUAL = 0x5,
    CONDITION_ABOVE = 0x7,
    CONDITION_SIGN = 0x8,
};

/* Those above 0xff follow the escape byte 0x0f. Each takes a register and a ModRM operand. */
enum opcode {
    OPCODE_ADD = 0x03,
    OPCODE_OR = 0x0b,
    OPCODE_SUBTRACT = 0x2b,
    OPCODE_XOR = 0x33,
    OPCODE_COMPARE = 0x3b,
    OPCODE_LOAD_SIGNED_32 = 0x63,
    OPCODE_MULTIPLY_BY_BYTE = 0x6b, /* which follows */
    OPCODE_WITH_CONSTANT = 0x81, /* of 32 bits, which follow; an enum arithmetic is the register */
    OPCODE_TEST = 0x85,
    OPCODE_EXCHANGE = 0x87,
    OPCODE_STORE = 0x89,
    OPCODE_LOAD = 0x8b,
    OPCODE_LEA = 0x8d,
    OPCODE_LOAD_VECTOR = 0x0f10,
    OPCODE_STORE_VECTOR = 0x0f11,
    OPCODE_MOVE_IF = 0x0f40,     /* plus a condition */
    OPCODE_SET_IF = 0x0f90,      /* plus a condition */
    OPCODE_GROUP_STATE = 0x0fae, /* ldmxcsr and its kin, chosen by the register's number */
    OPCODE_MULTIPLY = 0x0faf,
    OPCODE_BIT_RESET = 0x0fb3,
    OPCODE_LOAD_UNSIGNED_8 = 0x0fb6,
    OPCODE_LOAD_UNSIGNED_16 = 0x0fb7,
    OPCODE_BIT_SCAN = 0x0fbc,
    OPCODE_LOAD_SIGNED_16 = 0x0fbf,
};

enum shift {
    SHIFT_LEFT = 4,
    SHIFT_RIGHT = 5,
    SHIFT_RIGHT_SIGNED = 7,
};

enum arithmetic {
    ARITHMETIC_ADD = 0,
    ARITHMETIC_AND = 4,
    ARITHMETIC_SUBTRACT = 5,
    ARITHMETIC_XOR = 6,
    ARITHMETIC_COMPARE = 7,
};

/* [base + index * scale + displacement]; either register may be NO_REGISTER. */
struct memory {
    int base, index;
    unsigned scale;
    int32_t displacement;
};

struct vex_form {
    unsigned map, prefix, opcode;
    bool wide, long_vector;
};

static inline struct memory memory_at(enum gpr base, int32_t displacement)
{
    return (struct memory){(int)base, NO_REGISTER, 1, displacement};
}

void emit_bytes(struct emitter *e, const void *bytes, size_t size);
void emit_u8(struct emitter *e, unsigned value);
void emit_u32(struct emitter *e, uint32_t value);

#define EMIT(e, ...) \
    emit_bytes(e, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

/* The ModRM byte and displacement for [slot], before an immediate of `immediate_bytes`. */
void emit_slot_operand(struct emitter *e, unsigned reg, const void *slot, int immediate_bytes);

/* The general forms, with operands `bytes` wide. They change the flags if the opcode does. */
void emit_on_memory(struct emitter *e, unsigned opcode, unsigned bytes, unsigned reg,
                    struct memory memory);
void emit_on_register(struct emitter *e, unsigned opcode, unsigned bytes, unsigned reg,
                      unsigned other);
void emit_on_slot(struct emitter *e, unsigned opcode, unsigned bytes, unsigned reg,
                  const void *slot);

/* op reg, other [, third] */
void emit_vex(struct emitter *e, struct vex_form form, unsigned reg, unsigned other,
              unsigned third);

/* For 8 bytes, `value` is sign-extended. */
void emit_store_constant(struct emitter *e, unsigned bytes, struct memory memory, uint32_t value);

/* rdfsbase or rdgsbase. */
void emit_read_base(struct emitter *e, enum gpr reg, enum segment segment);

void emit_load(struct emitter *e, enum gpr reg, const void *slot);
void emit_store(struct emitter *e, const void *slot, enum gpr reg);
void emit_store_u32(struct emitter *e, const void *slot, uint32_t value);
void emit_slot_address(struct emitter *e, enum gpr reg, const void *slot);
void emit_constant(struct emitter *e, enum gpr reg, uint64_t value);
void emit_move(struct emitter *e, enum gpr to, enum gpr from);
void emit_add(struct emitter *e, enum gpr reg, int32_t amount);            /* as lea */
void emit_count_in(struct emitter *e, enum gpr reg, const uint64_t *slot); /* adds one to it */
void emit_nop(struct emitter *e, size_t bytes);                            /* from 1 to 5 */
void emit_rotate_32(struct emitter *e, enum gpr to, enum gpr from,
                    unsigned count); /* BMI2's rorx */
void emit_push(struct emitter *e, enum gpr reg);
void emit_pop(struct emitter *e, enum gpr reg);
void emit_push_slot(struct emitter *e, const void *slot);
void emit_push_constant(struct emitter *e, int32_t value);
void emit_jump_through(struct emitter *e, const void *slot);
void emit_call_through(struct emitter *e, const void *slot);
void emit_call(struct emitter *e, const uint8_t *target);
void emit_return(struct emitter *e);

/* The status flags to and from ax. */
void emit_flags_to_rax(struct emitter *e);
void emit_flags_from_rax(struct emitter *e);

/* These change the flags. */
void emit_increment(struct emitter *e, const uint64_t *slot); /* all but CF */
void emit_compare(struct emitter *e, enum gpr reg, const void *slot);
void emit_compare_u32(struct emitter *e, const void *slot, uint32_t value);
void emit_with_constant(struct emitter *e, enum arithmetic operation, enum gpr reg, int32_t value);
void emit_test_bits(struct emitter *e, enum gpr reg, uint32_t bits);
void emit_test_slot(struct emitter *e, const void *slot, uint32_t bits);
void emit_increment_register(struct emitter *e, enum gpr reg); /* all but CF */
void emit_multiply(struct emitter *e, enum gpr to, enum gpr from, int32_t factor);
void emit_negate(struct emitter *e, enum gpr reg);
void emit_shift(struct emitter *e, enum shift shift, enum gpr reg, unsigned count);

/* These return the place of the displacement, for patch_branch. */
uint8_t *emit_jump(struct emitter *e, const uint8_t *target);
uint8_t *emit_branch(struct emitter *e, unsigned condition, const uint8_t *target);
void patch_branch(uint8_t *displacement, const uint8_t *target);
const uint8_t *branch_target(const uint8_t *displacement);

/* Stores the named vector register, `bytes` wide, at a slot aligned to 64. */
void emit_store_vector(struct emitter *e, const void *slot, unsigned number, unsigned bytes,
                       bool has_avx);
void emit_store_mask(struct emitter *e, const void *slot, unsigned number);
void emit_fxsave(struct emitter *e, const void *slot);

/* relocate.c */

/* For an instruction that transfers no control. It may clobber one of `dead_registers`, or keep a
 * register in its slot of `scratch` for a moment. Returns that register, or NO_REGISTER. */
int relocate_instruction(struct emitter *e, const uint64_t *scratch,
                         const struct instruction *instruction, uint16_t dead_registers);

/* The same for an access through fs, so that it goes to `fs_base` whatever fs holds. */
bool relocate_can_drop_fs(const struct instruction *instruction);
void relocate_without_fs(struct emitter *e, const uint64_t *scratch,
                         const struct instruction *instruction, uint64_t fs_base);

/* Puts in r11 what the instruction's ModRM operand holds, with OPCODE_LOAD; or with OPCODE_LEA
 * where the operand lies, less the base of its segment. */
void relocate_operand(struct emitter *e, const struct instruction *instruction, enum opcode opcode);

#endif
