/* Copies of the program's instructions that mean in the cache what they meant in place. */
#ifndef EMIT_RELOCATE_H
#define EMIT_RELOCATE_H

#include "slice/contract/instruction.h"
#include "slice/emit/emit.h"
#include "slice/jit/context.h"

/* For an instruction that transfers no control. It may clobber one of `dead_registers`. */
void relocate_instruction(struct emitter *e, struct jit_context *context,
                          const struct instruction *instruction, uint16_t dead_registers);

/* Each puts in r11 what the instruction's ModRM operand holds, or where it lies. The second
 * leaves out the base of a segment. */
void relocate_operand_value(struct emitter *e, const struct instruction *instruction);
void relocate_operand_address(struct emitter *e, const struct instruction *instruction);

#endif
