#include "slice/jit/actions/spills.h"

#include "slice/jit/cache/sequences.h"

static bool flags_are_dead(const struct action_writer *w)
{
    return w->dead_flags == FLAGS_STATUS;
}

bool spills_flags_are_free(const struct action_writer *w)
{
    return flags_are_dead(w) || w->spills.flags_spilled;
}

static uint16_t bit_of(int reg)
{
    return reg != NO_REGISTER ? (uint16_t)REG_BIT(reg) : 0;
}

/* The registers that hold something of the engine's. */
static uint16_t held_in(const struct spills *spills)
{
    return bit_of(spills->cursor) | bit_of(spills->clock) |
           (spills->flags_in_rax ? REG_BIT(RAX) : 0);
}

static uint16_t used_by(const struct instruction *instruction)
{
    return instruction->registers_read | instruction->registers_named;
}

static void note_dead(struct action_writer *w, uint16_t registers, uint16_t flags)
{
    w->dead_registers = registers;
    w->dead_flags = flags;
    w->busy = 0;
    w->spills.spilled &= (uint16_t)~registers;
    w->spills.flags_spilled &= !flags_are_dead(w);
    w->spills.flags_in_rax &= w->spills.flags_spilled;
}

void spills_move_to(struct action_writer *w, size_t point)
{
    w->point = point;
    note_dead(w, w->bb->dead_registers[point], w->bb->dead_flags[point]);
}

void spills_move_to_edge(struct action_writer *w, uint16_t live_flags)
{
    note_dead(w, 0, FLAGS_STATUS & ~live_flags);
}

uint16_t spills_spare(const struct action_writer *w)
{
    return (w->dead_registers | w->spills.spilled) & (uint16_t) ~(w->busy | held_in(&w->spills));
}

/* lea cursor, [cursor + pending]; mov [its place], cursor */
void spills_store_cursor(struct action_writer *w)
{
    struct spills *spills = &w->spills;
    if (spills->cursor == NO_REGISTER)
        return;
    emit_add(&w->cache->hot, spills->cursor, (int32_t)spills->pending);
    emit_store(&w->cache->hot, &w->cache->context->saved.cursors[spills->buffer], spills->cursor);
    spills->cursor = NO_REGISTER;
    spills->pending = 0;
}

/* Stores the cursor, the clock and the saved flags, if they are held in any of these registers. */
static void vacate(struct action_writer *w, uint16_t registers)
{
    if (registers & bit_of(w->spills.cursor))
        spills_store_cursor(w);
    if (registers & bit_of(w->spills.clock)) {
        emit_store(&w->cache->hot, &w->cache->context->clock, w->spills.clock);
        w->spills.clock = NO_REGISTER;
    }
    if ((registers & REG_BIT(RAX)) && w->spills.flags_in_rax) {
        emit_store(&w->cache->hot, &w->cache->context->spilled_flags, RAX);
        w->spills.flags_in_rax = false;
    }
}

static void spill(struct action_writer *w, uint16_t registers)
{
    registers &= (uint16_t)~w->dead_registers;
    for (unsigned left = registers & ~w->spills.saved; left != 0; left &= left - 1)
        emit_store(&w->cache->hot, &w->cache->context->spills[__builtin_ctz(left)],
                   __builtin_ctz(left));
    w->spills.spilled |= registers;
    w->spills.saved |= registers;
}

void spills_reserve_these(struct action_writer *w, uint16_t registers)
{
    vacate(w, registers);
    spill(w, registers);
    w->busy |= registers;
}

/* Those of the candidates that the program leaves alone longest, up to instruction `last`. */
static uint16_t keep_unused(const struct action_writer *w, uint16_t candidates, size_t last)
{
    for (size_t i = w->point; i <= last && i < w->bb->length; i++) {
        uint16_t left = candidates & (uint16_t)~used_by(&w->bb->instructions[i]);
        if (left == 0)
            break;
        candidates = left;
    }
    return candidates;
}

static uint16_t list_candidates(const struct action_writer *w)
{
    uint16_t candidates = (uint16_t) ~(REG_BIT(RAX) | REG_BIT(RSP) | w->busy | held_in(&w->spills));
    INVARIANT(candidates != 0);
    return candidates;
}

static uint16_t prefer(uint16_t candidates, uint16_t preferred)
{
    return candidates & preferred ? candidates & preferred : candidates;
}

static enum gpr take_one_of(struct action_writer *w, uint16_t candidates)
{
    candidates = prefer(prefer(candidates, spills_spare(w)), w->wanted.spilled);
    candidates = prefer(candidates, w->spills.saved);
    /* These are seldom wanted for arguments, or by the code that comes next. */
    candidates = prefer(candidates, REG_BIT(R8) | REG_BIT(R9) | REG_BIT(R10) | REG_BIT(R11));
    enum gpr reg = 31 - __builtin_clz(candidates);
    spills_reserve_these(w, REG_BIT(reg));
    return reg;
}

enum gpr spills_reserve(struct action_writer *w)
{
    uint16_t candidates = list_candidates(w);
    if (!(candidates & spills_spare(w)))
        candidates = keep_unused(w, candidates, w->horizon);
    return take_one_of(w, candidates);
}

enum gpr spills_hold_clock(struct action_writer *w)
{
    if (w->spills.clock == NO_REGISTER) {
        uint16_t candidates = keep_unused(w, list_candidates(w), w->horizon);
        w->spills.clock = (int)take_one_of(w, prefer(candidates, bit_of(w->wanted.clock)));
        emit_load(&w->cache->hot, w->spills.clock, &w->cache->context->clock);
    }
    return (enum gpr)w->spills.clock;
}

struct spills spills_in_lookup(const struct cache *cache)
{
    const int clock = cache->keeps_clock ? LOOKUP_CLOCK : NO_REGISTER;
    return spills_between_blocks(REG_BIT(R10) | REG_BIT(R11) | bit_of(clock), clock);
}

void spills_copy(struct action_writer *w, enum gpr to, enum gpr reg)
{
    if (w->spills.spilled & REG_BIT(reg))
        emit_load(&w->cache->hot, to, &w->cache->context->spills[reg]);
    else
        emit_move(&w->cache->hot, to, reg);
}

enum gpr spills_read(struct action_writer *w, enum gpr reg)
{
    if (!(w->spills.spilled & REG_BIT(reg))) {
        w->busy |= REG_BIT(reg);
        return reg;
    }
    enum gpr copy = spills_reserve(w);
    spills_copy(w, copy, reg);
    return copy;
}

void spills_reserve_flags(struct action_writer *w)
{
    if (spills_flags_are_free(w))
        return;
    spills_reserve_these(w, REG_BIT(RAX));
    emit_flags_to_rax(&w->cache->hot);
    w->spills.flags_spilled = w->spills.flags_in_rax = true;
}

static void fetch_flags_to_rax(struct action_writer *w)
{
    if (w->spills.flags_in_rax)
        return;
    spills_reserve_these(w, REG_BIT(RAX));
    emit_load(&w->cache->hot, RAX, &w->cache->context->spilled_flags);
    w->spills.flags_in_rax = true;
}

void spills_restore_flags(struct action_writer *w)
{
    if (!w->spills.flags_spilled)
        return;
    fetch_flags_to_rax(w);
    emit_flags_from_rax(&w->cache->hot);
    w->spills.flags_spilled = w->spills.flags_in_rax = false;
}

void spills_restore(struct action_writer *w, uint16_t registers)
{
    vacate(w, registers);
    for (unsigned left = registers & w->spills.spilled; left != 0; left &= left - 1)
        emit_load(&w->cache->hot, __builtin_ctz(left),
                  &w->cache->context->spills[__builtin_ctz(left)]);
    w->spills.spilled &= (uint16_t)~registers;
    w->busy = 0;
}

void spills_restore_for(struct action_writer *w, const struct instruction *instruction)
{
    if (!instruction->keeps_flags)
        spills_restore_flags(w);
    vacate(w, instruction->registers_killed);
    spills_restore(w, used_by(instruction));
    w->spills.saved &= (uint16_t)~instruction->registers_written;
}

void spills_restore_all(struct action_writer *w)
{
    spills_restore_flags(w);
    spills_restore(w, UINT16_MAX);
    w->spills.saved = 0;
}

/* A buffer is aligned so that its cursor's third byte is zero until a batch is full.
 *
 *     mov reg, [cursor]; test reg, that byte; jne deliver    where the flags may change
 *
 *     mov reg, rcx; movzx ecx, byte [that byte]              elsewhere
 *     jrcxz 1f; jmp deliver; 1: mov rcx, reg; mov reg, [cursor] */
static void emit_load_cursor(struct action_writer *w, unsigned buffer, enum gpr reg)
{
    _Static_assert(BATCH_BYTES == 1 << 16, "the test is of the third byte");
    struct emitter *e = &w->cache->hot;
    uint8_t *const *cursor = &w->cache->context->saved.cursors[buffer];
    bool keeps_flags = !spills_flags_are_free(w);
    uint8_t *branch, *resumption;
    if (keeps_flags) {
        emit_move(e, reg, RCX);
        emit_on_slot(e, OPCODE_LOAD_UNSIGNED_8, 4, RCX, (const uint8_t *)cursor + 2);
        EMIT(e, 0xe3, JUMP_BYTES);
        branch = emit_jump(e, e->at);
        resumption = e->at;
        emit_move(e, RCX, reg);
        emit_load(e, reg, cursor);
    } else {
        emit_load(e, reg, cursor);
        emit_test_bits(e, reg, 0xff * BATCH_BYTES);
        branch = emit_branch(e, CONDITION_NOT_EQUAL, e->at);
        resumption = e->at;
    }
    struct exit exit = {.kind = EXIT_BATCH,
                        .cursor = (int8_t)(keeps_flags ? NO_REGISTER : (int)reg),
                        .pc = w->insn->instruction->pc,
                        .branch = cache_offset(w->cache, resumption),
                        .detail = (uint8_t)buffer,
                        .completed = w->where > AT_ACCESS};
    patch_branch(branch, cache_add_exit(w->cache, exit));
}

struct memory spills_claim_record(struct action_writer *w, unsigned buffer, unsigned size)
{
    struct spills *spills = &w->spills;
    if (spills->buffer != buffer || spills->pending + size > SPAN_MAX_PENDING)
        spills_store_cursor(w);
    if (spills->cursor == NO_REGISTER) {
        enum gpr reg = take_one_of(w, keep_unused(w, list_candidates(w), w->horizon));
        emit_load_cursor(w, buffer, reg);
        spills->cursor = (int)reg;
        spills->buffer = buffer;
    }
    spills->pending += size;
    return memory_at(spills->cursor, (int32_t)(spills->pending - size));
}

struct spills spills_fork(struct action_writer *w)
{
    spills_store_cursor(w);
    if (w->insn != NULL && w->insn->block->has_changes) /* one path may set a register */
        w->spills.saved &= w->spills.spilled;
    return w->spills;
}

static void move_clock(struct action_writer *w, int to)
{
    const int from = w->spills.clock;
    if (to == from)
        return;
    if (to == NO_REGISTER) {
        vacate(w, bit_of(from));
        return;
    }
    spill(w, bit_of(to));
    if (from == NO_REGISTER)
        emit_load(&w->cache->hot, to, &w->cache->context->clock);
    else
        emit_move(&w->cache->hot, to, from);
    w->spills.clock = to;
}

void spills_join(struct action_writer *w, struct spills state)
{
    spills_store_cursor(w);
    if (!state.flags_spilled)
        spills_restore_flags(w);
    if (state.flags_in_rax) {
        spills_reserve_flags(w);
        fetch_flags_to_rax(w);
    } else if (state.flags_spilled) {
        spills_reserve_flags(w);
        vacate(w, REG_BIT(RAX));
    }
    move_clock(w, state.clock);
    spill(w, state.spilled);
    spills_restore(w, (uint16_t) ~(state.spilled | held_in(&state)));
    w->spills = state;
}

bool spills_agree(const struct action_writer *w, struct spills state)
{
    const struct spills *own = &w->spills;
    return own->spilled == state.spilled && own->clock == state.clock && !own->flags_spilled &&
           own->cursor == NO_REGISTER;
}
