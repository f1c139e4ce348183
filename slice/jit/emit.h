/* One small function for each instruction form that the JIT writes. They know bytes, not
 * meaning. A `slot` lies in the arena, within reach of rip. None changes the flags unless it
 * says so. */
#ifndef JIT_EMIT_H
#define JIT_EMIT_H

#include "slice/contract/machine.h"

struct emitter {
    uint8_t *at;
};

enum {
    JUMP_BYTES = 5,
    CONDITION_EQUAL = 0x4,
    CONDITION_NOT_EQUAL = 0x5,
};

void emit_bytes(struct emitter *e, const void *bytes, size_t size);
void emit_u8(struct emitter *e, unsigned value);
void emit_u32(struct emitter *e, uint32_t value);

#define EMIT(e, ...) \
    emit_bytes(e, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

/* The ModRM byte and displacement for [slot], before an immediate of `immediate_bytes`. */
void emit_slot_operand(struct emitter *e, unsigned reg, const void *slot, int immediate_bytes);

void emit_load(struct emitter *e, enum gpr reg, const void *slot);
void emit_store(struct emitter *e, const void *slot, enum gpr reg);
void emit_store_u32(struct emitter *e, const void *slot, uint32_t value);
void emit_slot_address(struct emitter *e, enum gpr reg, const void *slot);
void emit_constant(struct emitter *e, enum gpr reg, uint64_t value);
void emit_move(struct emitter *e, enum gpr to, enum gpr from);
void emit_add(struct emitter *e, enum gpr reg, int32_t amount); /* as lea */
void emit_pop(struct emitter *e, enum gpr reg);
void emit_push_slot(struct emitter *e, const void *slot);
void emit_push_constant(struct emitter *e, int32_t value);
void emit_jump_through(struct emitter *e, const void *slot);

/* These change the flags. */
void emit_increment(struct emitter *e, const uint64_t *slot); /* all but CF */
void emit_compare(struct emitter *e, enum gpr reg, const void *slot);

/* These return the place of the displacement, for patch_branch. */
uint8_t *emit_jump(struct emitter *e, const uint8_t *target);
uint8_t *emit_branch(struct emitter *e, unsigned condition, const uint8_t *target);
void patch_branch(uint8_t *displacement, const uint8_t *target);

/* Stores the named vector register, `bytes` wide, at a slot aligned to 64. */
void emit_store_vector(struct emitter *e, const void *slot, unsigned number, unsigned bytes,
                       bool has_avx);
void emit_store_mask(struct emitter *e, const void *slot, unsigned number);
void emit_fxsave(struct emitter *e, const void *slot);

#endif
