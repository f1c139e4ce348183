/* A JIT's life, and what it is told of the program between two runs. */
#include "slice/jit/actions/actions.h"
#include "slice/jit/actions/copies.h"
#include "slice/jit/engine.h"
#include "slice/jit/lru/lru.h"
#include "slice/plan/hooks/hooks.h"
#include "slice/plan/instrument.h"
#include "slice/x86/xstate.h"

#include <asm/hwcap2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

struct jit *jit_create(void *arena, const struct sdbi_tool *tool, struct jit_traits traits,
                       struct slice_counters *counters)
{
    struct jit *jit = xstate_layout()->enabled != 0 ? calloc(1, sizeof *jit) : NULL;
    if (jit == NULL)
        return NULL;
    struct translator *t = &jit->translator;
    t->tool = tool;
    t->traits = traits;
    t->counters = counters;
    t->has_actions = images_matter_to(tool);
    t->defers_sums = tool->defers_sums && !traits.counts_down;
    t->faulting_pcs.icd.sz = sizeof(guest_addr);
    cache_init(&t->cache, arena, traits.has_lrus);
    if (traits.has_lrus)
        lru_prepare(&t->cache);
    copies_reset(&t->cache, counters);
    struct jit_context *context = t->cache.context;
    context->vector_mask = xstate_layout()->registers;
    context->has_fsgsbase = (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0;
    context->full_call.knows_in_use =
        xstate_layout()->tells_in_use && (context->vector_mask & XSTATE_AVX);
    context->engine_fs_base = (uint64_t)__builtin_thread_pointer();
    context->counts_down = traits.counts_down;
    context->default_mxcsr = DEFAULT_MXCSR;
    jit->tier2 = tier2_create(t);
    return jit;
}

struct registers *jit_registers(struct jit *jit)
{
    return &jit->translator.cache.context->saved.registers;
}

const sdbi_context *jit_context(const struct jit *jit)
{
    return &jit->translator.cache.context->saved;
}

struct vector_state *jit_vectors(struct jit *jit)
{
    return &jit->translator.cache.context->saved.vectors;
}

static void detach_lrus(const struct jit *jit)
{
    if (jit->translator.traits.has_lrus)
        lru_attach(NULL);
}

void engine_flush(struct jit *jit)
{
    LOG(LOG_JIT, "flushed %u translations", utarray_len(&jit->translator.cache.translations));
    deliver_pending(jit);
    detach_lrus(jit);
    cache_clear(&jit->translator.cache);
    if (jit->translator.traits.has_lrus)
        lru_prepare(&jit->translator.cache);
    copies_reset(&jit->translator.cache, jit->translator.counters);
    code_map_forget_past(&jit->translator.map);
    tier2_forget(jit->tier2);
    jit->probe.just_stopped = false;
    jit->flushes++;
    jit->past_mark = 0;
    jit->pieces = jit->translations_delivered = jit->blocks_outdated = 0;
    jit->translator.has_deferred = false;
    jit->translator.counters->cache_flushes++;
}

/* A block may be instrumented by more than its own image if the tool has hooks or hears of images.
 * A page with no code cannot be reached, since the master would have faulted there, unless it did.
 * But a JIT that counts down may run past the journal's end, and a direct run has none. */
static enum keeping choose_keeping(const struct jit *jit)
{
    const struct translator *t = &jit->translator;
    if (t->careful || images_matter_to(t->tool) || hooks_need_history())
        return KEEP_NOTHING;
    return jit->expected_fault != 0 || t->traits.counts_down || t->is_direct ? KEEP_DORMANT
                                                                             : KEEP_UNREACHABLE;
}

static void note_drops(struct jit *jit, uint64_t dropped)
{
    jit->translator.counters->blocks_invalidated += dropped;
    if (dropped > 0) {
        LOG(LOG_JIT, "invalidated %" PRIu64 " blocks, whose pages have changed", dropped);
        tier2_note_drops(jit->tier2);
    }
}

void jit_mappings_changed(struct jit *jit, struct range range)
{
    struct translator *t = &jit->translator;
    jit_deliver_records(jit); /* while their addresses mean what they did */
    runtime.since.has_new_code = true;
    code_map_reload(&t->map);
    filters_forget(t->cache.context);
    /* The lookup table still leads to the blocks of code that is gone. */
    if (!t->checks_targets && code_map_has_had_aliases(&t->map)) {
        t->checks_targets = code_map_has_aliases(&t->map);
        engine_flush(jit);
    }
    /* Only the engine can read execute-only code, so routines must be called from there. */
    t->cache.copies.are_barred |= t->map.is_guarded;
    if (t->cache.copies.are_barred && utarray_len(&t->cache.copies.routines) > 0)
        engine_flush(jit);
    note_drops(jit, code_pages_drop_changed(&t->cache, &t->map, range, choose_keeping(jit)));
    instrument_note_mappings(&t->map);
    jit->mapping_changes++;
}

void jit_expect_fault(struct jit *jit, guest_addr pc)
{
    jit->expected_fault = pc;
    note_drops(jit, code_pages_drop_spared(&jit->translator.cache) +
                        precise_note_fault(&jit->translator, pc));
}

void jit_add_spin_site(struct jit *jit, guest_addr site, uint32_t length)
{
    struct translator *t = &jit->translator;
    struct spin_site *known = spins_find(t, site);
    if (known == NULL && t->spin_site_count == SPIN_SITES_MAX) {
        jit->spun += spins_take_instructions(t);
        t->spin_site_count = 0;
        engine_flush(jit);
    }
    if (known == NULL) {
        known = &t->spin_sites[t->spin_site_count++];
        known->pc = site;
        note_drops(jit, translate_drop_holders(t, site, false));
    }
    if (known->length == 0) /* only a lane that knew the site has counted earlier passes */
        t->cache.context->spin_passes[known - t->spin_sites] = 0;
    known->length = length;
}

void jit_await_spin(struct jit *jit, guest_addr site)
{
    jit->awaited_site = site;
    jit->translator.cache.context->awaited_site = (uint32_t)site;
}

void jit_await_any_spin(struct jit *jit, bool awaits)
{
    jit->translator.cache.context->awaited_site = awaits ? ANY_SPIN_SITE : 0;
}

uint64_t jit_take_spun(struct jit *jit)
{
    const uint64_t spun = jit->spun + spins_take_instructions(&jit->translator);
    jit->spun = 0;
    return spun;
}

void jit_set_direct(struct jit *jit, const volatile uint32_t *wants_halt)
{
    struct translator *t = &jit->translator;
    jit->wants_halt = wants_halt;
    jit->faulting_flows = 0;
    if (t->is_direct == (wants_halt != NULL))
        return;
    t->is_direct = t->bb.keeps_registers = wants_halt != NULL;
    if (utarray_len(&t->cache.translations) > 0)
        engine_flush(jit);
}

void jit_set_faulting_flows(struct jit *jit, unsigned flows)
{
    jit->faulting_flows = flows;
}

void jit_let_engine_read(const struct jit *jit, bool lets)
{
    code_map_let_engine_read(&jit->translator.map, lets);
}

void jit_begin(struct jit *jit, bool careful)
{
    struct translator *t = &jit->translator;
    jit->interrupted = false;
    jit->blocks_delivered = 0;
    jit->actions_after = 0;
    jit->expected_fault = 0;
    jit->mapping_changes = 0;
    jit_await_spin(jit, 0);
    jit_take_spun(jit);
    jit_withdraw_events(jit);
    jit_start_afresh(jit);
    jit_set_countdown(jit, 0);
    jit->counted_for = 0;
    if (careful != t->careful) {
        t->careful = careful;
        t->checks_targets = careful || t->cache.looks_up_tags;
        engine_flush(jit);
    }
    t->bb.recalled = careful ? NULL : &t->counters->instructions_recalled;
    jit_mappings_changed(jit, (struct range){0, UINT64_MAX});
    if (tier2_is_due(jit->tier2))
        tier2_rebuild(jit->tier2);
}

void jit_take_over(struct jit *jit, struct jit *from)
{
    if (jit->mapping_changes != from->mapping_changes)
        jit_mappings_changed(jit, (struct range){0, UINT64_MAX});
    jit->mapping_changes = from->mapping_changes;
    *jit_registers(jit) = *jit_registers(from);
    *jit_vectors(jit) = *jit_vectors(from);
    jit->translator.cache.context->saved.thread = from->translator.cache.context->saved.thread;
    if (from->expected_fault != 0)
        jit_expect_fault(jit, from->expected_fault);
    if (from->awaited_site != 0)
        jit_add_spin_site(jit, from->awaited_site,
                          spins_find(&from->translator, from->awaited_site)->length);
    jit_await_spin(jit, from->awaited_site);
    INVARIANT(from->split.origin == 0 || jit->translator.traits.counts_down);
    jit->split = from->split;
    jit->past_mark = from->past_mark = 0;
    jit->probe.just_stopped = false;
    if (jit->probe.version == from->probe.version)
        return;
    if (jit->probe.pc != from->probe.pc)
        jit_remove_probe(jit);
    if (from->probe.wanted)
        jit_set_probe(jit, from->probe.pc, from->probe.tests);
    jit->probe.version = from->probe.version;
}

void jit_start_afresh(struct jit *jit)
{
    jit->past_mark = 0;
    jit->split.origin = 0;
}

bool jit_holds_code(const struct jit *jit, struct range range)
{
    return code_map_overlaps(&jit->translator.map, range);
}

bool jit_holds_code_of(const struct jit *jit, uint64_t inode)
{
    EACH_ITEM (region, &jit->translator.map.regions) {
        if (region->inode == inode)
            return true;
    }
    return false;
}

void jit_end(struct jit *jit)
{
    jit_remove_probe(jit);
    deliver_pending(jit);
    detach_lrus(jit);
}
