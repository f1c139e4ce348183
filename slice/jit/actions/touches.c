/* The code that touches an LRU's lines. It tests in line whether they are present, and stamps them
 * with the clock. Anything else takes a detour, which calls a stub of lru/lru.h. */
#include "slice/jit/actions/actions.h"
#include "slice/jit/actions/emitters.h"
#include "slice/jit/actions/runs.h"
#include "slice/jit/lru/lru.h"

#define ENTRY_SHIFT 4
#define TABLE_BYTES sizeof(struct lru_entry[LRU_SLOTS])

_Static_assert(sizeof(struct lru_entry) == 1 << ENTRY_SHIFT, "slots are found by a shift");

static size_t next_run;

/* One `or` with this turns a slot's offset, with any bits around it, into an address near the
 * tables: it has all the other bits of the low half, and a high half. */
static uint64_t find_mask(const struct cache *cache)
{
    const uint64_t end = (uint64_t)(cache_lru_table(cache, 0) + LRU_SLOTS);
    return ((end + 2 * GIB - 1) & -(4 * GIB)) - 1 - (TABLE_BYTES - sizeof(struct lru_entry));
}

void touches_plan(struct action_writer *w, const struct sdbi_block *plan)
{
    runs_plan(w, plan);
    next_run = 0;
    w->stamped_lrus = UINT64_MAX;
    if (lru_count > 0)
        w->cache->context->lru_mask = find_mask(w->cache);
}

/* Only the stamps of one LRU must differ, so several can share a value of the clock. */
static void emit_tick(struct action_writer *w, size_t lru)
{
    const uint64_t bit = (uint64_t)1 << lru % 64;
    if (w->stamped_lrus & bit) {
        emit_increment_register(&w->cache->hot, w->spills.clock);
        w->stamped_lrus = 0;
    }
    w->stamped_lrus |= bit;
}

/* mov [above its stack], rsp; lea rsp, [there]; push clock */
void touches_begin_stub_call(const struct action_writer *w, struct emitter *e)
{
    emit_store(e, &w->cache->context->rsp_above_lru_stack, RSP);
    emit_slot_address(e, RSP, &w->cache->context->rsp_above_lru_stack);
    emit_push(e, w->spills.clock);
}

/* call stub; pop clock; pop rsp */
void touches_call_stub(const struct action_writer *w, struct emitter *e, const uint8_t *stub)
{
    emit_call(e, stub);
    emit_pop(e, w->spills.clock);
    emit_pop(e, RSP);
}

static void finish_stub_call(const struct action_writer *w, struct emitter *e,
                             const struct lru_site *sites, const uint8_t *stub)
{
    emit_push_constant(e, (int32_t)cache_offset(w->cache, (const uint8_t *)sites));
    touches_call_stub(w, e, stub);
}

static struct lru_site *add_site(struct action_writer *w, const struct action *action,
                                 uint64_t offset, size_t lead)
{
    struct lru_site *site = cache_add_data(w->cache, sizeof *site);
    const struct instruction *instruction = &w->bb->instructions[action->insn];
    *site = lru_describe(action->target, instruction->pc, action->label, action->bytes, lead,
                         is_noted_write(instruction, action), action->bypasses);
    site->miss.address = offset;
    return site;
}

/* `low` is the run's address, which `spare` is free to hold; or NULL if that is known. */
static void emit_detour(struct action_writer *w, const struct run *run, const struct memory *low,
                        enum gpr spare)
{
    struct emitter *aside = &w->cache->aside;
    const uint64_t line_bytes = lrus[run->lru].line_bytes;
    const bool has_lead = run->is_onward && (uint64_t)(run->low ^ (run->high - 1)) >= line_bytes;
    const uint64_t lead = has_lead ? -(uint64_t)run->low % line_bytes : 0,
                   passed = (uint64_t)member_at(run->first)->offset + lead;
    struct lru_site *site = NULL;
    for (uint32_t i = 0, number = run->first; i < run->count;
         i++, number = member_at(number)->next) {
        site = add_site(w, member_at(number)->action, (uint64_t)member_at(number)->offset - passed,
                        lead);
        site->is_last = i + 1 == run->count;
    }
    value_note_detour(w);
    if (low != NULL) {
        struct memory address = *low;
        address.displacement += (int32_t)(passed - (uint64_t)run->low);
        emit_on_memory(aside, OPCODE_LEA, 8, spare, address);
    }
    touches_begin_stub_call(w, aside);
    if (low == NULL)
        emit_constant(aside, spare, passed);
    emit_push(aside, spare);
    finish_stub_call(w, aside, site + 1 - run->count,
                     run->bypasses ? w->cache->bypass_stub : lru_find_stub(w->cache, run->lru));
    emit_jump(aside, w->cache->hot.at);
}

/* Doubling the difference from a tag drops its highest bit, which says that the line is clean. */
static bool overlooks_clean(const struct run *run)
{
    return lrus[run->lru].notes_writes && !run->notes_write;
}

/* cmp [tag], line; jne detour; mov [stamp], clock */
static void emit_known_test(struct action_writer *w, const struct run *run, guest_addr line,
                            int spare)
{
    struct emitter *e = &w->cache->hot;
    const struct lru_entry *entry = lru_find_entry(w->cache, run->lru, line);
    if (spare == NO_REGISTER) {
        emit_compare_u32(e, &entry->tag, (uint32_t)line);
    } else if (overlooks_clean(run)) {
        emit_constant(e, spare, line);
        emit_on_slot(e, OPCODE_SUBTRACT, 8, spare, &entry->tag);
        emit_on_register(e, OPCODE_ADD, 8, spare, spare);
    } else {
        emit_constant(e, spare, line);
        emit_compare(e, spare, &entry->tag);
    }
    emit_branch(e, CONDITION_NOT_EQUAL, w->cache->aside.at);
    emit_store(e, &entry->stamp, w->spills.clock);
}

static void emit_known_run(struct action_writer *w, const struct run *run)
{
    const struct sdbi_lru *lru = &lrus[run->lru];
    const guest_addr first = (guest_addr)run->low & -lru->line_bytes,
                     last = ((guest_addr)run->high - 1) & -lru->line_bytes;
    const bool low_half_tells =
        run->is_fetch && !w->checks_targets && lru->line_bytes <= PAGE_BYTES;
    spills_hold_clock(w);
    if (run->bypasses) {
        emit_jump(&w->cache->hot, w->cache->aside.at);
        emit_detour(w, run, NULL, w->spills.clock);
        return;
    }
    const int spare = low_half_tells ? NO_REGISTER : (int)spills_reserve(w);
    emit_tick(w, run->lru);
    emit_known_test(w, run, run->is_onward ? last : first, spare);
    if (first != last && !run->is_onward) {
        if (lru->fewest_sets == 1)
            emit_tick(w, run->lru);
        emit_known_test(w, run, last, spare);
    }
    emit_detour(w, run, NULL, w->spills.clock); /* which is pushed by then */
}

/*     [mov slot, address; shr slot, n; imul slot, slot, scatter; add slot, address]
 *     rorx slot32, address32, n; or slot, [mask]
 * Returns the slot's tag. */
static struct memory emit_find_slot(struct action_writer *w, size_t lru, enum gpr slot,
                                    enum gpr address)
{
    struct emitter *e = &w->cache->hot;
    const unsigned line_shift = (unsigned)__builtin_ctzll(lrus[lru].line_bytes);
    const bool low_half_tells = line_shift + LRU_SLOT_BITS <= 32;
    if (lru_scatter(lru) != 0) {
        emit_move(e, slot, address);
        emit_shift(e, SHIFT_RIGHT, slot, line_shift + LRU_SLOT_BITS);
        emit_multiply(e, slot, slot, (int32_t)(lru_scatter(lru) << line_shift));
        emit_on_register(e, OPCODE_ADD, 8, slot, address);
        address = slot;
    }
    if (low_half_tells && __builtin_cpu_supports("bmi2") && !w->careful) {
        emit_rotate_32(e, slot, address, line_shift - ENTRY_SHIFT);
    } else {
        emit_on_register(e, OPCODE_LOAD, low_half_tells ? 4 : 8, slot, address);
        emit_shift(e, SHIFT_RIGHT, slot, line_shift - ENTRY_SHIFT);
        if (!low_half_tells)
            emit_on_register(e, OPCODE_LOAD, 4, slot, slot);
    }
    emit_on_slot(e, OPCODE_OR, 8, slot, &w->cache->context->lru_mask);
    return memory_at(slot,
                     (int32_t)((uint64_t)cache_lru_table(w->cache, lru) - find_mask(w->cache)));
}

/* lea offset, [address]; find its slot; sub offset, [tag]; cmp offset, line - size; ja detour
 * mov [stamp], clock */
static void emit_test(struct action_writer *w, const struct run *run, struct memory address,
                      int64_t size, enum gpr offset, enum gpr slot)
{
    struct emitter *e = &w->cache->hot;
    if (address.index == NO_REGISTER && address.displacement == 0)
        emit_move(e, offset, address.base);
    else
        emit_on_memory(e, OPCODE_LEA, 8, offset, address);
    struct memory entry = emit_find_slot(w, run->lru, slot, offset);
    int64_t last_offset = (int64_t)lrus[run->lru].line_bytes - size;
    emit_on_memory(e, OPCODE_SUBTRACT, 8, offset, entry);
    if (overlooks_clean(run)) {
        emit_on_register(e, OPCODE_ADD, 8, offset, offset);
        last_offset *= 2;
    }
    emit_with_constant(e, ARITHMETIC_COMPARE, offset, (int32_t)last_offset);
    emit_branch(e, CONDITION_ABOVE, w->cache->aside.at);
    entry.displacement += offsetof(struct lru_entry, stamp);
    emit_on_memory(e, OPCODE_STORE, 8, w->spills.clock, entry);
}

/* The registers of `address`, which is that of `low`, are busy. */
static void emit_run_at(struct action_writer *w, const struct run *run, struct memory address)
{
    spills_hold_clock(w);
    const enum gpr offset = spills_reserve(w);
    if (run->bypasses) {
        emit_jump(&w->cache->hot, w->cache->aside.at);
        emit_detour(w, run, &address, offset);
        return;
    }
    const enum gpr slot = spills_reserve(w);
    emit_tick(w, run->lru);
    emit_test(w, run, address, run->may_straddle ? 1 : run->high - run->low, offset, slot);
    if (run->may_straddle) {
        struct memory last = address;
        last.displacement += (int32_t)(run->high - run->low - 1);
        emit_test(w, run, last, 1, offset, slot);
    }
    emit_detour(w, run, &address, offset);
}

static void emit_run(struct action_writer *w, struct run *run)
{
    const uint16_t registers = run_registers(run);
    spills_reserve_flags(w);
    spills_restore(w, registers);
    w->busy = registers;
    if (!run->is_simple) {
        w->where = AT_ACCESS;
        emit_run_at(
            w, run,
            memory_at(value_fetch(w, sdbi_address(member_at(run->first)->action->operand)), 0));
    } else if (registers == 0) {
        emit_known_run(w, run);
    } else {
        emit_run_at(w, run, (struct memory){run->base, run->index, run->scale, (int32_t)run->low});
    }
    w->busy = 0;
    w->counters->touches_merged += run->count - 1;
    run->is_written = true;
}

void touches_emit_due(struct action_writer *w)
{
    for (; next_run < utarray_len(&runs); next_run++) {
        struct run *run = _utarray_eltptr(&runs, next_run);
        if (run->place != w->point)
            break;
        if (!run->is_written)
            emit_run(w, run);
        if (next_run + 1 == utarray_len(&runs)) /* while they are still in rax */
            spills_restore_flags(w);
    }
}

static bool is_first_fetch(const struct sdbi_insn *first, const struct action *action)
{
    const struct instruction *instruction = first->instruction;
    return action->kind == ACTION_TOUCH && action->where == AT_BEFORE && !action->bypasses &&
           action->insn == 0 &&
           (instruction->pc ^ (instruction_end(instruction) - 1)) < lrus[action->target].line_bytes;
}

uint32_t touches_list_first_fetches(const struct sdbi_block *plan)
{
    uint32_t sizes = 0;
    ACTION_FOREACH (action, plan->insns)
        sizes |=
            is_first_fetch(plan->insns, action) ? (uint32_t)lrus[action->target].line_bytes : 0;
    return sizes;
}

void touches_emit_first_fetches(struct action_writer *w, uint64_t line_bytes)
{
    UT_FOREACH (struct run, run, &runs) {
        if (is_first_fetch(w->insn, member_at(run->first)->action) &&
            lrus[run->lru].line_bytes >= line_bytes)
            emit_run(w, run);
    }
    w->stamped_lrus = UINT64_MAX;
}

void touches_emit_element(struct action_writer *w, const struct action *action)
{
    const uint32_t number = utarray_len(&run_members);
    utarray_push_back(&run_members, &((struct run_member){.action = action}));
    w->stamped_lrus = UINT64_MAX; /* the loop may come here again, or never */
    emit_run(w, &(struct run){action->target, .base = NO_REGISTER, .index = NO_REGISTER,
                              .high = action->bytes, .bypasses = action->bypasses,
                              .notes_write = is_noted_write(w->insn->instruction, action),
                              .count = 1, .first = number});
    w->stamped_lrus = UINT64_MAX;
}

/* Returns the sites of the instruction's accesses in that LRU, or NULL if it has none. */
static const struct lru_site *add_repeated_sites(struct action_writer *w, size_t lru)
{
    const struct instruction *instruction = w->insn->instruction;
    struct lru_site *first = NULL, *last = NULL;
    for (size_t operand = 0; operand < instruction->access_count; operand++) {
        ACTION_FOREACH (action, w->insn) {
            if (action->kind != ACTION_TOUCH || action->where != AT_ACCESS ||
                action->operand != operand || action->target != lru)
                continue;
            last = add_site(w, action, (uint64_t)instruction->accesses[operand].base, 0);
            last->step = (uint8_t)instruction->accesses[operand].size;
            first = first != NULL ? first : last;
        }
    }
    if (last != NULL)
        last->is_last = true;
    return first;
}

void touches_call_for_repetitions(struct action_writer *w, const void *sites, const uint8_t *stub)
{
    const uint16_t operands = REG_BIT(RCX) | REG_BIT(RSI) | REG_BIT(RDI);
    struct emitter *e = &w->cache->hot;
    spills_reserve_flags(w);
    spills_restore(w, operands);
    w->busy = operands;
    spills_hold_clock(w);
    touches_begin_stub_call(w, e);
    emit_u8(e, 0x9c); /* pushf */
    finish_stub_call(w, e, sites, stub);
}

void touches_emit_repetitions(struct action_writer *w)
{
    for (size_t lru = 0; lru < lru_count; lru++) {
        const struct lru_site *sites = add_repeated_sites(w, lru);
        if (sites == NULL)
            continue;
        touches_call_for_repetitions(w, sites, w->cache->repetition_stub);
        w->stamped_lrus = UINT64_MAX;
    }
}
