/* In a direct run nobody else knows the program's registers at a fault. So wherever code may fault,
 * the cache notes which of them are spilled, and the engine puts those back. */
#include "slice/jit/actions/spills.h"

#include "slice/jit/actions/actions.h"
#include "slice/plan/block/plan.h"

enum {
    LAHF_SHIFT = 8,
};

static bool is_in_tier2(const struct cache *cache, code_offset code)
{
    return cache_code(cache, code) >= cache_tier2_area(cache, TIER2_MAIN);
}

static bool holds_nothing(const struct fault_site *site)
{
    return site->spilled == 0 && !site->flags_spilled && site->borrowed == NO_REGISTER &&
           site->pc == 0 && site->code == site->end;
}

/* The load of a target or an argument, for an action, is a site with no bytes. */
static bool owes_actions(const struct action_writer *w, bool has_bytes)
{
    bool owes = w->insn->block->has_changes;
    ACTION_FOREACH (action, w->insn)
        owes |= (action->where >= AT_STEP_END && action->where <= AT_TAKEN) ||
                (!has_bytes &&
                 (action_takes(action, VALUE_TARGET) || action_takes(action, VALUE_ARGUMENT)));
    return owes;
}

void fault_sites_note(struct action_writer *w, const uint8_t *start, int borrowed)
{
    struct cache *cache = w->cache;
    if (!w->is_direct || start >= cache_tier2_area(cache, TIER2_WARM))
        return;
    const bool has_actions = w->insn != NULL && utarray_len(&w->insn->block->actions) > 0;
    const struct fault_site site = {
        .pc = has_actions ? w->insn->instruction->pc : 0,
        .code = cache_offset(cache, start),
        .end = cache_offset(cache, cache->hot.at),
        .spilled = w->spills.spilled,
        .pending = (uint16_t)w->spills.pending,
        .buffer = (uint8_t)w->spills.buffer,
        .clock = (int8_t)w->spills.clock,
        .borrowed = (int8_t)borrowed,
        .flags_spilled = w->spills.flags_spilled,
        .flags_in_rax = w->spills.flags_in_rax,
        .owes_actions = has_actions && owes_actions(w, start != cache->hot.at),
        .is_one_step = has_actions && w->repeats_singly,
    };
    UT_array *sites = &cache->fault_sites[w->is_in_tier2];
    const struct fault_site *last = utarray_back(sites);
    if (last == NULL || !holds_nothing(last) || !holds_nothing(&site))
        utarray_push_back(sites, &site);
}

void fault_sites_note_after_repeat(struct action_writer *w, const uint8_t *start)
{
    const struct instruction *instruction = w->insn->instruction;
    if (!w->is_direct || start >= cache_tier2_area(w->cache, TIER2_WARM) ||
        instruction->repeat != REPEAT_COUNT || instruction->address_32 ||
        !instruction->writes_memory || w->insn->block->has_changes ||
        !actions_exist_at(w, AT_AFTER))
        return;
    struct fault_site *own =
        (struct fault_site *)fault_sites_find(w->cache, cache_offset(w->cache, start));
    own->element_bytes = (uint8_t)instruction->accesses[0].size;
    own->copies = instruction->access_count > 1;
    fault_sites_note_here(w);
    const UT_array *sites = &w->cache->fault_sites[w->is_in_tier2];
    struct fault_site *after = _utarray_eltptr(sites, utarray_len(sites) - 1);
    after->is_after_repeat = true;
}

const struct fault_site *fault_sites_find(const struct cache *cache, code_offset code)
{
    const UT_array *list = &cache->fault_sites[is_in_tier2(cache, code)];
    const struct fault_site *sites = utarray_front(list);
    size_t low = 0, high = utarray_len(list);
    while (sites != NULL && low < high) {
        const size_t middle = (low + high) / 2;
        if (sites[middle].code <= code)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &sites[low - 1] : NULL;
}

void fault_sites_restore(const struct fault_site *site, code_offset code,
                         struct jit_context *context)
{
    struct registers *registers = &context->saved.registers;
    if (site->flags_spilled) { /* as emit_flags_to_rax has left them */
        const uint64_t saved = site->flags_in_rax ? registers->gpr[RAX] : context->spilled_flags;
        registers->flags = (registers->flags & ~(uint64_t)FLAGS_STATUS) |
                           (saved >> LAHF_SHIFT & FLAGS_STATUS & ~FLAG_OF) |
                           ((uint8_t)saved != 0 ? FLAG_OF : 0);
    }
    if (site->clock != NO_REGISTER)
        context->clock = registers->gpr[site->clock];
    if (site->borrowed != NO_REGISTER && code < site->end)
        registers->gpr[site->borrowed] = context->scratch[site->borrowed];
    for (unsigned left = site->spilled; left != 0; left &= left - 1)
        registers->gpr[__builtin_ctz(left)] = context->spills[__builtin_ctz(left)];
}
