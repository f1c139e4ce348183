/* The code that counts accesses in a tool's tally. What it cannot count takes a detour, which calls
 * the stub of lru/tally.h. */
#include "slice/jit/actions/emitters.h"
#include "slice/jit/actions/routine.h"
#include "slice/jit/actions/runs.h"
#include "slice/jit/lru/tally.h"

#include <stdlib.h>

enum {
    OPCODE_WITH_BYTE = 0x83, /* as OPCODE_WITH_CONSTANT */
    WORD_BYTES = sizeof(uint64_t),
    NEAR_BYTES = SDBI_TALLY_CHUNK / 2,
};

_Static_assert((uint64_t)SDBI_TALLY_CHUNK *SDBI_TALLY_SLOTS == 4 * GIB,
               "the low half of an address gives its slot");

static void check_quick_routine(void)
{
    static bool is_checked;
    if (is_checked || tally->count_quickly == NULL)
        return;
    is_checked = true;
    const struct routine *routine = routine_analyse((uint64_t)tally->count_quickly);
    if (routine->kind != ROUTINE_OPAQUE && routine->usage.vectors == 0 &&
        !routine->usage.computes_floats)
        tally_allow_quick_routine();
}

static struct tally_site *add_site(struct action_writer *w, const struct action *action,
                                   int64_t offset)
{
    struct tally_site *site = cache_add_data(w->cache, sizeof *site);
    *site = (struct tally_site){w->bb->instructions[action->insn].pc, (int32_t)offset,
                                .counter = (uint8_t)action->target};
    check_quick_routine();
    return site;
}

static uint32_t offset_of(const struct action_writer *w, const struct tally_site *site)
{
    return cache_offset(w->cache, (const uint8_t *)site);
}

static const struct tally_site *add_sites(struct action_writer *w, const struct run *run)
{
    struct tally_site *site = NULL;
    for (uint32_t i = 0, number = run->first; i < run->count;
         i++, number = member_at(number)->next) {
        site = add_site(w, member_at(number)->action, member_at(number)->offset - run->low);
        site->is_last = i + 1 == run->count;
    }
    return site + 1 - run->count;
}

static void emit_by_one(struct emitter *e, unsigned operation, struct memory counter)
{
    emit_on_memory(e, OPCODE_WITH_BYTE, sizeof(uint16_t), operation, counter);
    emit_u8(e, 1);
}

/* The registers and the sites of one run's code. */
struct counting {
    struct memory address;
    enum gpr offset;
    struct memory pair; /* of the run's first granule */
    const struct tally_site *sites;
    const uint8_t *call; /* takes the first site that is left in `offset` */
    uint8_t *way_back;
};

static void emit_detour(struct action_writer *w, struct counting *c)
{
    struct emitter *aside = &w->cache->aside;
    c->call = aside->at;
    emit_store(aside, &w->cache->context->scratch[c->offset], c->offset);
    emit_on_memory(aside, OPCODE_LEA, 8, c->offset, c->address);
    touches_begin_stub_call(w, aside);
    emit_push(aside, c->offset);
    emit_push_slot(aside, &w->cache->context->scratch[c->offset]);
    touches_call_stub(w, aside, w->cache->tally_stub);
    c->way_back = emit_jump(aside, aside->at);
}

/* Half of an address's low half is the place of its pair, give or take the three bits that the mask
 * sets.
 *
 *     rorx offset32, base32, 1                  if the rest is whole granules
 * or  lea offset32, [address]; shr offset32, 1
 *     or offset, [mask] */
static void emit_find_flat_pair(struct action_writer *w, struct counting *c)
{
    _Static_assert(SDBI_TALLY_GRANULE == 2 * PAIR_BYTES, "the shift is by one");
    struct emitter *e = &w->cache->hot;
    const int32_t rest = c->address.displacement;
    c->pair = memory_at(c->offset, -WITHIN_PAIR);
    if (c->address.index == NO_REGISTER && rest % SDBI_TALLY_GRANULE == 0 &&
        abs(rest) < NEAR_BYTES && __builtin_cpu_supports("bmi2")) {
        emit_rotate_32(e, c->offset, (enum gpr)c->address.base, 1);
        c->pair.displacement += rest / 2;
    } else {
        emit_on_memory(e, OPCODE_LEA, 4, c->offset, c->address);
        emit_shift(e, SHIFT_RIGHT, c->offset, 1);
    }
    emit_on_slot(e, OPCODE_OR, 8, c->offset, &w->cache->context->flat_mask);
    value_note_detour(w);
}

/* mov slot32, offset32; shr slot32, 16; add slot, [map]; sub offset, [start]
 * cmp offset, chunk - size; ja detour; mov slot, [counters]; shr offset32, 3 */
static void emit_find_pair(struct action_writer *w, struct counting *c, int64_t size)
{
    const enum gpr slot = spills_reserve(w);
    struct emitter *e = &w->cache->hot;
    struct memory entry = {NO_REGISTER, (int)slot, WORD_BYTES, offsetof(sdbi_tally_map, starts)};
    emit_on_register(e, OPCODE_LOAD, 4, slot, c->offset);
    emit_shift(e, SHIFT_RIGHT, slot, __builtin_ctz(SDBI_TALLY_CHUNK));
    emit_on_slot(e, OPCODE_ADD, 8, slot, &w->cache->context->tally_map);
    emit_on_memory(e, OPCODE_SUBTRACT, 8, c->offset, entry);
    emit_with_constant(e, ARITHMETIC_COMPARE, c->offset, (int32_t)(SDBI_TALLY_CHUNK - size));
    emit_branch(e, CONDITION_ABOVE, w->cache->aside.at);
    value_note_detour(w);
    emit_constant(&w->cache->aside, c->offset, offset_of(w, c->sites));
    entry.displacement = offsetof(sdbi_tally_map, counters);
    emit_on_memory(e, OPCODE_LOAD, 8, slot, entry);
    emit_shift(e, SHIFT_RIGHT, c->offset, __builtin_ctz(SDBI_TALLY_GRANULE));
    c->pair = (struct memory){(int)slot, (int)c->offset, PAIR_BYTES, 0};
}

/* sub [counter], 1; jb to put it back, and have the stub count from this site on */
static void emit_count(struct action_writer *w, const struct counting *c,
                       const struct tally_site *site)
{
    struct emitter *aside = &w->cache->aside;
    struct memory counter = c->pair;
    counter.displacement +=
        site->offset / SDBI_TALLY_GRANULE * PAIR_BYTES + site->counter * (int32_t)sizeof(uint16_t);
    emit_by_one(&w->cache->hot, ARITHMETIC_SUBTRACT, counter);
    emit_branch(&w->cache->hot, CONDITION_BELOW, aside->at);
    emit_by_one(aside, ARITHMETIC_ADD, counter);
    emit_constant(aside, c->offset, offset_of(w, site));
    emit_jump(aside, c->call);
}

/* Returns the run's address, in busy registers. */
static struct memory fetch_address(struct action_writer *w, const struct run *run)
{
    const uint16_t registers = run_registers(run);
    spills_restore(w, registers);
    w->busy = registers;
    if (registers != 0)
        return (struct memory){run->base, run->index, run->scale, (int32_t)run->low};
    if (run->is_simple)
        return memory_at(value_fetch(w, sdbi_constant((uint64_t)run->low)), 0);
    w->where = AT_ACCESS;
    return memory_at(value_fetch(w, sdbi_address(member_at(run->first)->action->operand)), 0);
}

static void emit_run(struct action_writer *w, const struct run *run, bool may_be_taken_back)
{
    struct emitter *e = &w->cache->hot;
    spills_reserve_flags(w);
    struct counting c = {.address = fetch_address(w, run), .sites = add_sites(w, run)};
    spills_hold_clock(w);
    c.offset = spills_reserve(w);
    if (tally->is_flat && !w->is_precise) {
        emit_find_flat_pair(w, &c);
    } else {
        emit_on_memory(e, OPCODE_LEA, 8, c.offset, c.address);
        if (may_be_taken_back) {
            const size_t operand = member_at(run->first)->action->operand;
            emit_store(e, &w->cache->context->tallied_addresses[operand], c.offset);
            emit_store_u32(e, &w->cache->context->tallied_sites[operand], offset_of(w, c.sites));
        }
        emit_find_pair(w, &c, run->high - run->low);
    }
    emit_detour(w, &c);
    for (size_t i = 0; i < run->count; i++)
        emit_count(w, &c, &c.sites[i]);
    patch_branch(c.way_back, e->at);
    w->busy = 0;
}

void tallies_emit_due(struct action_writer *w)
{
    UT_FOREACH (const struct run, run, &tally_runs) {
        if (run->place == w->point)
            emit_run(w, run, w->is_precise);
    }
}

/* An element stays counted if it faults, as it does in sdbi_count. */
void tallies_emit_element(struct action_writer *w, const struct action *action)
{
    const uint32_t number = utarray_len(&run_members);
    utarray_push_back(&run_members, &((struct run_member){.action = action}));
    emit_run(w,
             &(struct run){
                 .base = NO_REGISTER, .index = NO_REGISTER, .high = 1, .count = 1, .first = number},
             false);
}

void tallies_emit_repetitions(struct action_writer *w)
{
    struct tally_site *first = NULL, *last = NULL;
    ACTION_FOREACH (action, w->insn) {
        if (action->kind != ACTION_TALLY)
            continue;
        const struct access *access = &w->insn->instruction->accesses[action->operand];
        last = add_site(w, action, access->base);
        last->step = (uint8_t)access->size;
        first = first != NULL ? first : last;
    }
    if (last == NULL)
        return;
    last->is_last = true;
    touches_call_for_repetitions(w, first, w->cache->tally_stub);
}

void tallies_emit_switch(struct action_writer *w)
{
    struct emitter *e = &w->cache->hot;
    spills_reserve_flags(w);
    const enum gpr map = spills_reserve(w), flat = spills_reserve(w);
    value_load(w, map, sdbi_variable((const uint64_t *)&tally->map));
    emit_on_memory(e, OPCODE_LOAD, 8, flat, memory_at(map, offsetof(sdbi_tally_map, flat)));
    emit_shift(e, SHIFT_RIGHT, map, __builtin_ctz(WORD_BYTES));
    emit_add(e, flat, WITHIN_PAIR);
    emit_store(e, &w->cache->context->tally_map, map);
    emit_store(e, &w->cache->context->flat_mask, flat);
}
