/* In a direct run nobody else knows the program's registers at a fault. So wherever code may fault,
 * the cache notes which of them are spilled, and the engine puts those back. */
#include "slice/jit/actions/spills.h"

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
    };
    UT_array *sites = &cache->fault_sites[w->is_in_tier2];
    const struct fault_site *last = utarray_back(sites);
    if (last == NULL || !holds_nothing(last) || !holds_nothing(&site))
        utarray_push_back(sites, &site);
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
