/* A decoded instruction. The master places boundaries by it and slices translate by it, so that
 * both see the same blocks. slice/jit/decode.c is the only file that knows the decoder. */
#ifndef CONTRACT_INSTRUCTION_H
#define CONTRACT_INSTRUCTION_H

#include "slice/contract/machine.h"

enum {
    INSTRUCTION_MAX_BYTES = 15,
};

/* Every kind but FLOW_NEXT ends a block. */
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
    FLOW_TIMESTAMP,
    FLOW_TRAP,           /* raises a signal once it has completed */
    FLOW_SAVE_X87,       /* fnstenv, fnsave */
    FLOW_SAVE_LEGACY,    /* fxsave */
    FLOW_SAVE_ALL,       /* xsave */
    FLOW_SAVE_IN_USE,    /* xsaveopt, xsavec */
    FLOW_NOT_REPLAYABLE, /* an input that is not journalled, or a change of mode */
};

struct instruction {
    guest_addr pc;
    guest_addr target; /* of a direct branch, or of a rip-relative operand */
    const char *mnemonic;
    uint8_t bytes[INSTRUCTION_MAX_BYTES];
    uint8_t length;
    enum flow flow;
    uint8_t condition;  /* FLOW_BRANCH */
    uint16_t pop_bytes; /* FLOW_RETURN */

    /* Sets of registers and flags. `killed` errs towards less, the others towards more. */
    uint16_t registers_named, registers_read, registers_killed;
    uint16_t flags_read, flags_killed;
    bool writes_memory;
    bool resists_stepping; /* a single step would not finish it, or would show in its result */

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

static inline guest_addr instruction_end(const struct instruction *instruction)
{
    return instruction->pc + instruction->length;
}

static inline bool instruction_transfers_control(const struct instruction *instruction)
{
    return instruction->flow >= FLOW_JUMP && instruction->flow <= FLOW_RETURN;
}

#endif
