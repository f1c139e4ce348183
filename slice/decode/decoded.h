/* Zydis's view of an instruction. Only the files of this folder know the decoder. */
#ifndef DECODE_DECODED_H
#define DECODE_DECODED_H

#include "slice/contract/instruction.h"

#include <Zydis/Zydis.h>

struct decoded {
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

bool decode_bytes(struct decoded *d, const uint8_t *bytes, size_t available);

/* The general register that `reg` is part of, or NO_REGISTER. */
int decode_gpr(ZydisRegister reg);

/* Fills in the accesses. The rest of `out` is ready. */
void decode_accesses(struct instruction *out, const struct decoded *d);

#endif
