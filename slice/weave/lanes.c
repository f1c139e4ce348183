#include "slice/weave/lanes.h"

#include "slice/weave/values.h"

#include <sys/param.h>

enum {
    MAP_0F = 1,
    MAP_0F38 = 2,
    PREFIX_66 = 1,
    PREFIX_F2 = 3,
};

struct vex_form {
    unsigned map, prefix, opcode;
    bool wide, long_vector;
};

/* op reg, other [, third] */
static void emit_vex(struct emitter *e, struct vex_form form, unsigned reg, unsigned other,
                     unsigned third)
{
    emit_u8(e, 0xc4);
    emit_u8(e, (~reg >> 3 & 1) << 7 | 0x40 | (~other >> 3 & 1) << 5 | form.map);
    emit_u8(e, form.wide << 7 | (~third & 15) << 3 | form.long_vector << 2 | form.prefix);
    emit_u8(e, form.opcode);
    emit_u8(e, 0xc0 | (reg & 7) << 3 | (other & 7));
}

/* kmovw or kmovq; pmovmskb; vmovmskps or vmovmskpd */
static void emit_read_mask(struct emitter *e, enum gpr to, const struct access *access)
{
    if (access->mask_kind == MASK_OPMASK) {
        bool wide = access->mask_bits > 16;
        emit_vex(e, (struct vex_form){MAP_0F, wide ? PREFIX_F2 : 0, 0x93, wide, false}, to,
                 access->mask_register, 0);
    } else if (access->size == 1) {
        if (access->mask_kind == MASK_SIGNS)
            emit_u8(e, 0x66);
        emit_on_register(e, 0x0fd7, 4, to, access->mask_register);
    } else {
        emit_vex(e, (struct vex_form){MAP_0F, access->size == 8 ? PREFIX_66 : 0, 0x50, false, true},
                 to, access->mask_register, 0);
    }
}

static void keep_low_bits(struct emitter *e, enum gpr reg, unsigned count)
{
    emit_shift(e, SHIFT_LEFT, reg, 64 - count);
    emit_shift(e, SHIFT_RIGHT, reg, 64 - count);
}

/* Leaves in `lanes` a bit for each lane that is accessed. */
static void emit_active_lanes(struct emitter *e, enum gpr lanes, enum gpr other,
                              const struct access *access)
{
    emit_read_mask(e, lanes, access);
    keep_low_bits(e, lanes, access->mask_bits);
    for (unsigned half = access->mask_bits / 2U; half >= access->lanes; half /= 2) {
        emit_move(e, other, lanes);
        emit_shift(e, SHIFT_RIGHT, other, half);
        emit_on_register(e, OPCODE_OR, 8, lanes, other);
        keep_low_bits(e, lanes, half);
    }
    if (access->shape == SHAPE_PACKED) { /* popcnt lanes, lanes; bzhi lanes, -1, lanes */
        emit_u8(e, 0xf3);
        emit_on_register(e, 0x0fb8, 8, lanes, lanes);
        emit_constant(e, other, UINT64_MAX);
        emit_vex(e, (struct vex_form){MAP_0F38, 0, 0xf5, true, false}, lanes, other, lanes);
    }
}

/* Turns the lane's number into its distance from the operand's address. */
static void emit_lane_offset(struct weaver *w, enum gpr lane, enum gpr other,
                             const struct access *access)
{
    struct emitter *e = &w->cache->hot;
    unsigned scale = access->size;
    if (access->shape == SHAPE_GATHER) {
        emit_slot_address(e, other, w->cache->context->lane_indices);
        emit_on_memory(e, access->index_bytes == 4 ? OPCODE_LOAD_SIGNED_32 : OPCODE_LOAD, 8, lane,
                       (struct memory){(int)other, (int)lane, access->index_bytes, 0});
        scale = access->scale;
    }
    emit_shift(e, SHIFT_LEFT, lane, (unsigned)__builtin_ctz(scale));
}

/*       mov [lanes_left], the active lanes; mov [lane_base], the operand's address
 * head: bsf lane, [lanes_left]; jz out
 *       clear that bit
 *       mov [lane_address], [lane_base] + the lane's offset + the segment's base */
struct lane_loop lanes_begin_loop(struct weaver *w, const struct access *access)
{
    struct emitter *e = &w->cache->hot;
    struct jit_context *context = w->cache->context;
    loans_commit(w);
    loans_take_flags(w);
    enum gpr lane = loans_take(w), other = loans_take(w);
    value_load_offset(w, other, access);
    emit_store(e, &context->lane_base, other);
    emit_active_lanes(e, lane, other, access);
    emit_store(e, &context->lanes_left, lane);
    if (access->shape == SHAPE_GATHER)
        emit_store_vector(e, context->lane_indices, access->index_vector,
                          access->mask_kind == MASK_OPMASK ? 64 : 32, true);

    struct lane_loop loop = {.loans = loans_mark(w), .head = e->at};
    emit_on_slot(e, OPCODE_BIT_SCAN, 8, lane, &context->lanes_left);
    loop.way_out = emit_branch(e, CONDITION_EQUAL, e->at);
    emit_load(e, other, &context->lanes_left);
    emit_on_register(e, OPCODE_BIT_RESET, 8, lane, other);
    emit_store(e, &context->lanes_left, other);
    emit_lane_offset(w, lane, other, access);
    emit_on_slot(e, OPCODE_ADD, access->address_32 ? 4 : 8, lane, &context->lane_base);
    value_add_segment(w, lane, access);
    emit_store(e, &context->lane_address, lane);
    return loop;
}

void lanes_end_loop(struct weaver *w, struct lane_loop loop)
{
    loans_revert(w, loop.loans);
    emit_jump(&w->cache->hot, loop.head);
    patch_branch(loop.way_out, w->cache->hot.at);
}
