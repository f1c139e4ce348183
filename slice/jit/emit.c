#include "slice/jit/emit.h"

#include <string.h>

enum {
    REX = 0x40,
    REX_W = 0x48,
};

void emit_bytes(struct emitter *e, const void *bytes, size_t size)
{
    memcpy(e->at, bytes, size);
    e->at += size;
}

void emit_u8(struct emitter *e, unsigned value)
{
    *e->at++ = (uint8_t)value;
}

void emit_u32(struct emitter *e, uint32_t value)
{
    emit_bytes(e, &value, sizeof value);
}

void emit_slot_operand(struct emitter *e, unsigned reg, const void *slot, int immediate_bytes)
{
    emit_u8(e, (reg & 7) << 3 | 5);
    emit_u32(e, (uint32_t)((const uint8_t *)slot - (e->at + 4 + immediate_bytes)));
}

static void emit_wide_with_slot(struct emitter *e, unsigned opcode, unsigned reg, const void *slot)
{
    emit_u8(e, REX_W | (reg >> 3) << 2);
    emit_u8(e, opcode);
    emit_slot_operand(e, reg, slot, 0);
}

void emit_load(struct emitter *e, enum gpr reg, const void *slot)
{
    emit_wide_with_slot(e, 0x8b, reg, slot);
}

void emit_store(struct emitter *e, const void *slot, enum gpr reg)
{
    emit_wide_with_slot(e, 0x89, reg, slot);
}

void emit_slot_address(struct emitter *e, enum gpr reg, const void *slot)
{
    emit_wide_with_slot(e, 0x8d, reg, slot);
}

void emit_increment(struct emitter *e, const uint64_t *slot)
{
    emit_wide_with_slot(e, 0xff, 0, slot);
}

void emit_compare(struct emitter *e, enum gpr reg, const void *slot)
{
    emit_wide_with_slot(e, 0x3b, reg, slot);
}

void emit_store_u32(struct emitter *e, const void *slot, uint32_t value)
{
    emit_u8(e, 0xc7);
    emit_slot_operand(e, 0, slot, sizeof value);
    emit_u32(e, value);
}

void emit_constant(struct emitter *e, enum gpr reg, uint64_t value)
{
    bool wide = value > UINT32_MAX;
    if (wide || reg >= R8)
        emit_u8(e, (wide ? REX_W : REX) | reg >> 3);
    emit_u8(e, 0xb8 | (reg & 7));
    emit_bytes(e, &value, wide ? 8 : 4);
}

void emit_move(struct emitter *e, enum gpr to, enum gpr from)
{
    emit_u8(e, REX_W | (to >> 3) << 2 | from >> 3);
    emit_u8(e, 0x8b);
    emit_u8(e, 0xc0 | (to & 7) << 3 | (from & 7));
}

void emit_add(struct emitter *e, enum gpr reg, int32_t amount)
{
    bool is_short = amount == (int8_t)amount;
    emit_u8(e, REX_W | (reg >> 3) << 2 | reg >> 3);
    emit_u8(e, 0x8d);
    emit_u8(e, (is_short ? 0x40 : 0x80) | (reg & 7) << 3 | (reg & 7));
    if ((reg & 7) == RSP)
        emit_u8(e, 0x24);
    emit_bytes(e, &amount, is_short ? 1 : 4);
}

void emit_pop(struct emitter *e, enum gpr reg)
{
    if (reg >= R8)
        emit_u8(e, REX | 1);
    emit_u8(e, 0x58 | (reg & 7));
}

void emit_push_slot(struct emitter *e, const void *slot)
{
    emit_u8(e, 0xff);
    emit_slot_operand(e, 6, slot, 0);
}

void emit_push_constant(struct emitter *e, int32_t value)
{
    emit_u8(e, 0x68);
    emit_u32(e, (uint32_t)value);
}

void emit_jump_through(struct emitter *e, const void *slot)
{
    emit_u8(e, 0xff);
    emit_slot_operand(e, 4, slot, 0);
}

void patch_branch(uint8_t *displacement, const uint8_t *target)
{
    int32_t distance = (int32_t)(target - (displacement + sizeof distance));
    memcpy(displacement, &distance, sizeof distance);
}

static uint8_t *emit_displacement(struct emitter *e, const uint8_t *target)
{
    uint8_t *displacement = e->at;
    e->at += 4;
    patch_branch(displacement, target);
    return displacement;
}

uint8_t *emit_jump(struct emitter *e, const uint8_t *target)
{
    emit_u8(e, 0xe9);
    return emit_displacement(e, target);
}

uint8_t *emit_branch(struct emitter *e, unsigned condition, const uint8_t *target)
{
    emit_u8(e, 0x0f);
    emit_u8(e, 0x80 | condition);
    return emit_displacement(e, target);
}

/* movups or vmovups. Legacy SSE is slow among AVX code, and EVEX is needed only for 64 bytes. */
void emit_store_vector(struct emitter *e, const void *slot, unsigned number, unsigned bytes,
                       bool has_avx)
{
    unsigned bit_3_inverted = (~number >> 3 & 1) << 7;
    if (bytes == 64) {
        emit_u8(e, 0x62);
        emit_u8(e, bit_3_inverted | (~number >> 4 & 1) << 4 | 0x61);
        EMIT(e, 0x7c, 0x48);
    } else if (has_avx) {
        emit_u8(e, 0xc5);
        emit_u8(e, bit_3_inverted | 0x78 | (bytes == 32) << 2);
    } else {
        emit_u8(e, REX | (number >> 3) << 2);
        emit_u8(e, 0x0f);
    }
    emit_u8(e, 0x11);
    emit_slot_operand(e, number, slot, 0);
}

void emit_store_mask(struct emitter *e, const void *slot, unsigned number)
{
    EMIT(e, 0xc4, 0xe1, 0xf8, 0x91); /* kmovq */
    emit_slot_operand(e, number, slot, 0);
}

void emit_fxsave(struct emitter *e, const void *slot)
{
    EMIT(e, 0x0f, 0xae);
    emit_slot_operand(e, 0, slot, 0);
}
