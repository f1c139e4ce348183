/* An entry holds minus the address of its line, so that adding an address gives the offset. */
#include "slice/weave/filters.h"

#include "slice/weave/values.h"

/* Far from any address that can be used, and no line's low half either. */
#define EMPTY_ENTRY 0x5ac3a53c69e1871d

/* The bytes that are tested, and the table that they are tested against. */
struct subject {
    const struct sdbi_filter *filter;
    uint64_t *entries;
    uint64_t *const *entries_slot;
    int32_t size;
};

void filters_forget(struct jit_context *context)
{
    for (size_t i = 0; i < filter_count; i++) {
        context->filter_tables[i] = &context->filter_entries[filters[i].first_entry];
        for (size_t entry = 0; entry < 2 * filters[i].sets; entry++)
            context->filter_tables[i][entry] = EMPTY_ENTRY;
    }
}

static struct filter_detour take_detour(struct weaver *w)
{
    struct cache *cache = w->cache;
    struct filter_detour detour = {w->loans, cache->hot};
    utarray_push_back(&cache->detours, &((struct detour){cache_offset(cache, cache->aside.at),
                                                         cache_offset(cache, cache->hot.at - 1)}));
    cache->hot = cache->aside;
    return detour;
}

void filter_end_detour(struct weaver *w, struct filter_detour detour)
{
    loans_revert(w, detour.loans);
    emit_jump(&w->cache->hot, detour.main_path.at);
    w->cache->aside = w->cache->hot;
    w->cache->hot = detour.main_path;
}

static uint32_t *halves_of_entry(struct subject subject, uint64_t line)
{
    return (uint32_t *)&subject.entries[line / subject.filter->line_bytes % subject.filter->sets];
}

/* For each line, and each of the first `halves` of its entry:
 *     cmp dword [half], what it should be; jne detour */
static struct filter_detour test_known_address(struct weaver *w, struct subject subject,
                                               uint64_t address, unsigned halves)
{
    struct emitter *e = &w->cache->hot;
    uint64_t mask = -subject.filter->line_bytes;
    const uint64_t lines[] = {address & mask, (address + (uint64_t)subject.size - 1) & mask};
    size_t count = lines[0] == lines[1] ? 1 : 2;
    for (size_t i = 0; i < count; i++) {
        for (unsigned half = 0; half < halves; half++) {
            emit_compare_u32(e, &halves_of_entry(subject, lines[i])[half],
                             (uint32_t)(-lines[i] >> 32 * half));
            emit_branch(e, CONDITION_NOT_EQUAL, w->cache->aside.at);
        }
    }
    struct filter_detour detour = take_detour(w);
    for (size_t i = 0; i < count; i++) {
        for (unsigned half = 0; half < halves; half++)
            emit_store_u32(e, &halves_of_entry(subject, lines[i])[half],
                           (uint32_t)(-lines[i] >> 32 * half));
    }
    return detour;
}

/* lea to, [address]; shr to, n; and to, mask; add to, [where the table is] */
static void emit_find_entry(struct emitter *e, struct subject subject, enum gpr to,
                            struct memory address)
{
    const size_t entry_bytes = sizeof *subject.entries;
    emit_on_memory(e, OPCODE_LEA, 8, to, address);
    emit_shift(e, SHIFT_RIGHT, to,
               (unsigned)__builtin_ctzll(subject.filter->line_bytes / entry_bytes));
    emit_with_constant(e, ARITHMETIC_AND, to, (int32_t)((subject.filter->sets - 1) * entry_bytes));
    emit_on_slot(e, OPCODE_ADD, 8, to, subject.entries_slot);
}

/* lea line, [address]; and line, -line_bytes; neg line; mov [its entry], line */
static void emit_note_line(struct emitter *e, struct subject subject, enum gpr entry, enum gpr line,
                           struct memory address)
{
    emit_find_entry(e, subject, entry, address);
    emit_on_memory(e, OPCODE_LEA, 8, line, address);
    emit_with_constant(e, ARITHMETIC_AND, line, -(int32_t)subject.filter->line_bytes);
    emit_negate(e, line);
    emit_on_memory(e, OPCODE_STORE, 8, line, memory_at(entry, 0));
}

/* mov offset, [the entry]; lea offset, [offset + address]; cmp offset, line - size; ja detour */
static struct filter_detour test_address(struct weaver *w, struct subject subject, size_t operand)
{
    struct emitter *e = &w->cache->hot;
    struct memory address = value_fetch_address(w, operand, subject.size);
    enum gpr offset = loans_take(w);
    emit_find_entry(e, subject, offset, address);
    emit_on_memory(e, OPCODE_LOAD, 8, offset, memory_at(offset, 0));
    if (address.index != NO_REGISTER)
        emit_on_memory(e, OPCODE_LEA, 8, offset,
                       (struct memory){(int)offset, address.index, address.scale, 0});
    emit_on_memory(e, OPCODE_LEA, 8, offset,
                   (struct memory){address.base, (int)offset, 1, address.displacement});
    emit_with_constant(e, ARITHMETIC_COMPARE, offset,
                       (int32_t)subject.filter->line_bytes - subject.size);
    emit_branch(e, CONDITION_ABOVE, w->cache->aside.at);

    struct filter_detour detour = take_detour(w);
    enum gpr line = loans_take(w);
    emit_note_line(e, subject, offset, line, address);
    address.displacement += subject.size - 1;
    if (subject.size > 1)
        emit_note_line(e, subject, offset, line, address);
    return detour;
}

struct filter_detour filter_begin_detour(struct weaver *w, const struct action *action)
{
    struct jit_context *context = w->cache->context;
    const struct sdbi_filter *filter = &filters[action->target];
    struct subject subject = {filter, &context->filter_entries[filter->first_entry],
                              &context->filter_tables[action->target],
                              (int32_t)action->values.list[0].number_};
    loans_commit(w);
    loans_take_flags(w);
    w->busy = 0;
    if (action->where == AT_BEFORE) {
        subject.entries += filter->sets;
        bool low_half_tells = !w->checks_targets && filter->line_bytes <= PAGE_BYTES;
        return test_known_address(w, subject, w->insn->instruction->pc, low_half_tells ? 1 : 2);
    }
    uint64_t address;
    if (value_is_constant(w, sdbi_address(action->operand), &address))
        return test_known_address(w, subject, address, 2);
    return test_address(w, subject, action->operand);
}
