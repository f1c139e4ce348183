#include "slice/weave/loans.h"

#include <assert.h>

#define BIT(reg) (1U << (reg))

static uint16_t dead_registers(const struct weaver *w)
{
    return w->draft->dead_registers[w->position];
}

static bool flags_are_dead(const struct weaver *w)
{
    return w->draft->dead_flags[w->position] == FLAGS_STATUS;
}

static uint16_t cursor_bit(const struct weaver *w)
{
    return w->loans.cursor != NO_REGISTER ? (uint16_t)BIT(w->loans.cursor) : 0;
}

static uint16_t used_by(const struct instruction *instruction)
{
    return instruction->registers_read | instruction->registers_named;
}

void loans_move_to(struct weaver *w, size_t position)
{
    w->position = position;
    w->busy = 0;
    w->loans.borrowed &= (uint16_t)~dead_registers(w);
    w->loans.flags_borrowed &= !flags_are_dead(w);
    w->loans.flags_in_rax &= w->loans.flags_borrowed;
}

uint16_t loans_spare(const struct weaver *w)
{
    uint16_t in_use = w->busy | cursor_bit(w) | (w->loans.flags_in_rax ? BIT(RAX) : 0);
    return (dead_registers(w) | w->loans.borrowed) & (uint16_t)~in_use;
}

/* lea cursor, [cursor + pending]; mov [its place], cursor */
void loans_commit(struct weaver *w)
{
    struct loans *loans = &w->loans;
    if (loans->cursor == NO_REGISTER)
        return;
    emit_add(&w->cache->hot, loans->cursor, (int32_t)loans->pending);
    emit_store(&w->cache->hot, &w->cache->context->cursors[loans->buffer], loans->cursor);
    loans->cursor = NO_REGISTER;
    loans->pending = 0;
}

/* Puts away what the loans themselves keep in these registers. */
static void vacate(struct weaver *w, uint16_t registers)
{
    if (registers & cursor_bit(w))
        loans_commit(w);
    if ((registers & BIT(RAX)) && w->loans.flags_in_rax) {
        emit_store(&w->cache->hot, &w->cache->context->loaned_flags, RAX);
        w->loans.flags_in_rax = false;
    }
}

void loans_take_these(struct weaver *w, uint16_t registers)
{
    vacate(w, registers);
    unsigned to_save = registers & ~(dead_registers(w) | w->loans.borrowed);
    w->loans.borrowed |= to_save;
    w->busy |= registers;
    for (; to_save != 0; to_save &= to_save - 1)
        emit_store(&w->cache->hot, &w->cache->context->loans[__builtin_ctz(to_save)],
                   __builtin_ctz(to_save));
}

/* Those of the candidates that the program leaves alone longest, up to instruction `last`. */
static uint16_t keep_unused(const struct weaver *w, uint16_t candidates, size_t last)
{
    for (size_t i = w->position; i <= last && i < w->draft->length; i++) {
        uint16_t left = candidates & (uint16_t)~used_by(&w->draft->instructions[i]);
        if (left == 0)
            break;
        candidates = left;
    }
    return candidates;
}

static uint16_t list_candidates(const struct weaver *w)
{
    uint16_t candidates = (uint16_t) ~(BIT(RAX) | BIT(RSP) | w->busy | cursor_bit(w));
    assert(candidates != 0);
    return candidates;
}

static enum gpr take_one_of(struct weaver *w, uint16_t candidates)
{
    if (candidates & loans_spare(w))
        candidates &= loans_spare(w);
    /* The high ones are seldom wanted for arguments, or by the code that comes next. */
    const uint16_t preferred = BIT(R8) | BIT(R9) | BIT(R10) | BIT(R11);
    enum gpr reg = 31 - __builtin_clz(candidates & preferred ? candidates & preferred : candidates);
    loans_take_these(w, BIT(reg));
    return reg;
}

enum gpr loans_take(struct weaver *w)
{
    uint16_t candidates = list_candidates(w);
    if (!(candidates & loans_spare(w)))
        candidates = keep_unused(w, candidates, w->last_with_actions);
    return take_one_of(w, candidates);
}

void loans_copy(struct weaver *w, enum gpr to, enum gpr reg)
{
    if (w->loans.borrowed & BIT(reg))
        emit_load(&w->cache->hot, to, &w->cache->context->loans[reg]);
    else
        emit_move(&w->cache->hot, to, reg);
}

enum gpr loans_read(struct weaver *w, enum gpr reg)
{
    if (!(w->loans.borrowed & BIT(reg))) {
        w->busy |= BIT(reg);
        return reg;
    }
    enum gpr copy = loans_take(w);
    loans_copy(w, copy, reg);
    return copy;
}

void loans_take_flags(struct weaver *w)
{
    if (flags_are_dead(w) || w->loans.flags_borrowed)
        return;
    loans_take_these(w, BIT(RAX));
    emit_flags_to_rax(&w->cache->hot);
    w->loans.flags_borrowed = w->loans.flags_in_rax = true;
}

static void fetch_flags_to_rax(struct weaver *w)
{
    if (w->loans.flags_in_rax)
        return;
    loans_take_these(w, BIT(RAX));
    emit_load(&w->cache->hot, RAX, &w->cache->context->loaned_flags);
    w->loans.flags_in_rax = true;
}

void loans_give_back_flags(struct weaver *w)
{
    if (!w->loans.flags_borrowed)
        return;
    fetch_flags_to_rax(w);
    emit_flags_from_rax(&w->cache->hot);
    w->loans.flags_borrowed = w->loans.flags_in_rax = false;
}

void loans_give_back(struct weaver *w, uint16_t registers)
{
    vacate(w, registers);
    for (unsigned left = registers & w->loans.borrowed; left != 0; left &= left - 1)
        emit_load(&w->cache->hot, __builtin_ctz(left),
                  &w->cache->context->loans[__builtin_ctz(left)]);
    w->loans.borrowed &= (uint16_t)~registers;
    w->busy = 0;
}

void loans_give_back_for(struct weaver *w, const struct instruction *instruction)
{
    if (!instruction->keeps_flags)
        loans_give_back_flags(w);
    vacate(w, instruction->registers_killed);
    loans_give_back(w, used_by(instruction));
}

void loans_give_back_all(struct weaver *w)
{
    loans_give_back_flags(w);
    loans_give_back(w, UINT16_MAX);
}

/* A buffer is aligned so that its cursor's third byte is zero until a batch is full.
 *
 *     mov reg, [cursor]; test reg, that byte; jne deliver    where the flags may change
 *
 *     mov reg, rcx; movzx ecx, byte [that byte]              elsewhere
 *     jrcxz 1f; jmp deliver; 1: mov rcx, reg; mov reg, [cursor] */
static void emit_load_cursor(struct weaver *w, unsigned buffer, enum gpr reg)
{
    _Static_assert(BATCH_BYTES == 1 << 16, "the test is of the third byte");
    struct emitter *e = &w->cache->hot;
    uint8_t *const *cursor = &w->cache->context->cursors[buffer];
    bool keeps_flags = !flags_are_dead(w) && !w->loans.flags_borrowed;
    uint8_t *branch, *resumption = e->at;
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
    }
    struct exit exit = {.kind = EXIT_BATCH,
                        .pc = w->insn->instruction->pc,
                        .branch = cache_offset(w->cache, resumption),
                        .detail = (uint8_t)buffer,
                        .completed = w->where > AT_ACCESS};
    patch_branch(branch, cache_add_exit(w->cache, exit));
}

struct memory loans_claim_record(struct weaver *w, unsigned buffer, unsigned size)
{
    struct loans *loans = &w->loans;
    if (loans->buffer != buffer || loans->pending + size > SPAN_MAX_PENDING)
        loans_commit(w);
    if (loans->cursor == NO_REGISTER) {
        enum gpr reg = take_one_of(w, keep_unused(w, list_candidates(w), w->last_with_actions));
        emit_load_cursor(w, buffer, reg);
        loans->cursor = (int)reg;
        loans->buffer = buffer;
    }
    loans->pending += size;
    return memory_at(loans->cursor, (int32_t)(loans->pending - size));
}

struct loans loans_mark(struct weaver *w)
{
    loans_commit(w);
    return w->loans;
}

/* What was given back since the mark is still in the context, and so counts as borrowed. */
void loans_revert(struct weaver *w, struct loans mark)
{
    loans_commit(w);
    if (!mark.flags_borrowed)
        loans_give_back_flags(w);
    if (mark.flags_in_rax) {
        loans_take_flags(w);
        fetch_flags_to_rax(w);
    } else {
        vacate(w, BIT(RAX));
    }
    loans_give_back(w, (uint16_t) ~(mark.borrowed | (mark.flags_in_rax ? BIT(RAX) : 0)));
    w->loans = mark;
}
