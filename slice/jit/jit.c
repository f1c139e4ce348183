/* The dispatcher: finds or translates the next block, enters it, and deals with the exit. */
#include "slice/jit/jit.h"

#include "slice/jit/probe.h"
#include "slice/jit/translate.h"
#include "slice/jit/xstate.h"
#include "tools/sdk/block.h"

#include <asm/hwcap2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

struct jit {
    struct translator translator;
    uint8_t *state;

    struct {
        bool wanted, installed;
        bool just_stopped; /* so this visit to its block is over with */
        guest_addr pc;
        struct probe_test tests[2];
    } probe;

    /* Set by signal handlers. */
    volatile sig_atomic_t interrupted;
    volatile struct {
        int signal;
        guest_addr address;
        code_offset code;
    } fault;
};

struct jit *jit_create(void *arena, const struct sdbi_tool *tool, void *state,
                       struct slice_counters *counters)
{
    struct jit *jit = xstate_layout()->enabled != 0 ? calloc(1, sizeof *jit) : NULL;
    if (jit == NULL)
        return NULL;
    struct translator *t = &jit->translator;
    jit->state = state;
    t->tool = tool;
    t->counters = counters;
    cache_init(&t->cache, arena);
    code_map_init(&t->map);
    struct jit_context *context = t->cache.context;
    context->vector_mask = xstate_layout()->registers;
    context->has_fsgsbase = (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0;
    context->engine_fs_base = (uint64_t)__builtin_thread_pointer();
    return jit;
}

struct registers *jit_registers(struct jit *jit)
{
    return &jit->translator.cache.context->registers;
}

struct vector_state *jit_vectors(struct jit *jit)
{
    return &jit->translator.cache.context->vectors;
}

static void apply_adds(struct jit *jit, size_t first, size_t end, uint64_t times)
{
    const struct block_add *adds = utarray_front(&jit->translator.cache.adds);
    for (size_t i = first; adds != NULL && i < end; i++) {
        uint64_t sum;
        memcpy(&sum, jit->state + adds[i].state_offset, sizeof sum);
        sum += adds[i].amount * times;
        memcpy(jit->state + adds[i].state_offset, &sum, sizeof sum);
    }
}

static void harvest_counts(struct jit *jit)
{
    struct cache *cache = &jit->translator.cache;
    const struct translation *translations = utarray_front(&cache->translations);
    size_t count = utarray_len(&cache->translations);
    for (size_t i = 0; i < count; i++) {
        if (cache->counts[i] == 0)
            continue;
        size_t end = i + 1 < count ? translations[i + 1].first_add : utarray_len(&cache->adds);
        apply_adds(jit, translations[i].first_add, end, cache->counts[i]);
        cache->counts[i] = 0;
    }
}

static void flush(struct jit *jit)
{
    harvest_counts(jit);
    cache_clear(&jit->translator.cache);
    code_map_clear(&jit->translator.map);
    jit->probe.installed = false;
    jit->translator.counters->cache_flushes++;
}

void jit_mappings_changed(struct jit *jit, struct range range)
{
    struct translator *t = &jit->translator;
    code_map_reload(&t->map);
    if (!t->checks_targets && code_map_has_aliases(&t->map)) {
        t->checks_targets = true;
        flush(jit);
    }
    t->counters->blocks_invalidated += code_map_drop_changed(&t->map, &t->cache, range);
}

void jit_begin(struct jit *jit, bool careful)
{
    struct translator *t = &jit->translator;
    jit->interrupted = false;
    if (careful != t->careful) {
        t->careful = t->checks_targets = careful;
        flush(jit);
    }
    jit_mappings_changed(jit, (struct range){0, UINT64_MAX});
}

bool jit_holds_code(const struct jit *jit, struct range range)
{
    return code_map_overlaps(&jit->translator.map, range);
}

void jit_set_probe(struct jit *jit, guest_addr pc, const struct probe_test tests[2])
{
    jit->probe.wanted = true;
    jit->probe.installed = false;
    jit->probe.pc = pc;
    memcpy(jit->probe.tests, tests, sizeof jit->probe.tests);
}

uint64_t jit_probe_flags(const struct jit *jit)
{
    const struct block *block = cache_find_block(&jit->translator.cache, jit->probe.pc);
    return block->flags_live ? FLAGS_PROGRAM : FLAGS_PROGRAM & ~FLAGS_STATUS;
}

/* Installs the probe if its block has a translation; it is tried again until then. */
static void maintain_probe(struct jit *jit)
{
    struct translator *t = &jit->translator;
    struct block *block = cache_find_block(&t->cache, jit->probe.pc);
    if (block == NULL || block->body == 0 || (block->probed != 0 && jit->probe.installed))
        return;
    if (block->probed == 0 && !translate_probed(t, block)) {
        cache_drop(&t->cache, block);
        return;
    }
    probe_install(&t->cache, block, jit->probe.tests);
    jit->probe.installed = true;
}

void jit_end(struct jit *jit)
{
    struct cache *cache = &jit->translator.cache;
    struct block *block = jit->probe.wanted ? cache_find_block(cache, jit->probe.pc) : NULL;
    if (block != NULL && block->body != 0)
        cache_redirect(cache, block, cache_code(cache, block->body));
    memset(&jit->probe, 0, sizeof jit->probe);
    harvest_counts(jit);
}

/* Makes the code at the pc ready, and spares the engine the exit that it came by from now on. */
static bool prepare_entry(struct jit *jit, struct exit came_by)
{
    struct translator *t = &jit->translator;
    struct cache *cache = &t->cache;
    guest_addr pc = cache->context->registers.pc;
    if (cache_is_full(cache)) {
        flush(jit);
        came_by.branch = 0;
    }
    struct block *block = translate_block(t, pc, came_by.kind == EXIT_MISS);
    if (block == NULL)
        return false;
    if (came_by.kind == EXIT_MISS) {
        cache->lookup[(uint32_t)pc] = block->pad - cache_offset(cache, cache->miss_stub);
        t->counters->lookup_misses++;
    } else if (came_by.branch != 0) {
        patch_branch(cache_code(cache, came_by.branch), cache_code(cache, block->entry));
        t->counters->exits_linked++;
    }
    if (jit->probe.wanted)
        maintain_probe(jit);
    bool skips_probe = jit->probe.just_stopped && block->probed != 0;
    cache->context->resume_address = cache_code(cache, skips_probe ? block->probed : block->entry);
    jit->probe.just_stopped = false;
    return true;
}

/* Counts the part of the faulting block that completed, and finds the program's pc. */
static struct jit_stop account_for_fault(struct jit *jit)
{
    struct translator *t = &jit->translator;
    struct cache *cache = &t->cache;
    struct jit_stop stop = {
        .kind = STOP_FAULT, .signal = jit->fault.signal, .address = jit->fault.address};
    jit->fault.signal = 0;
    /* A trap is reported after its instruction, a fault at it. */
    bool completed = stop.signal == SIGTRAP;
    code_offset code = jit->fault.code - completed;
    const struct translation *translation = cache_find_translation(cache, code);
    if (translation == NULL)
        return stop;

    const uint8_t *spans = utarray_eltptr(&cache->spans, translation->first_span);
    size_t index = 0;
    for (code_offset end = translation->code; spans != NULL && index < translation->length;) {
        end += spans[index];
        if (code < end)
            break;
        index++;
    }
    if (index >= translation->counted_from)
        cache->counts[utarray_eltidx(&cache->translations, translation)]--;

    size_t done = index + completed;
    draft_decode(&t->draft, &t->map, translation->pc);
    cache->context->registers.pc =
        done < t->draft.length ? t->draft.instructions[done].pc : t->draft.code.end;
    if (done > 0) {
        size_t first = utarray_len(&cache->adds);
        translate_ask_tool(t, translation->pc, done, &cache->adds);
        apply_adds(jit, first, utarray_len(&cache->adds), 1);
        utarray_resize(&cache->adds, first);
    }
    return stop;
}

struct jit_stop jit_run(struct jit *jit)
{
    struct translator *t = &jit->translator;
    struct jit_context *context = t->cache.context;
    struct exit exit = {.kind = EXIT_LINK};
    while (!jit->interrupted) {
        if (!prepare_entry(jit, exit))
            return (struct jit_stop){.kind = STOP_UNTRANSLATABLE, .obstacle = t->draft.obstacle};
        jit_enter(context);
        exit = *(const struct exit *)_utarray_eltptr(&t->cache.exits, context->exit_index);
        context->registers.pc = exit.pc;
        switch (exit.kind) {
        case EXIT_MISS:
            context->registers.pc = context->indirect_target;
            break;
        case EXIT_STALE:
            cache_drop(&t->cache, cache_find_block(&t->cache, exit.pc));
            t->counters->blocks_invalidated++;
            break;
        case EXIT_INSTRUCTION:
            return (struct jit_stop){
                .kind = STOP_INSTRUCTION, .flow = exit.flow, .address = context->operand_address};
        case EXIT_PROBE:
            context->registers.pc = jit->probe.pc;
            jit->probe.just_stopped = true;
            return (struct jit_stop){.kind = STOP_PROBE};
        case EXIT_SIGNAL:
            if (jit->fault.signal != 0)
                return account_for_fault(jit);
            break;
        default:
            break;
        }
    }
    return (struct jit_stop){.kind = STOP_INTERRUPTED};
}

static bool divert_to_engine(struct jit *jit, ucontext_t *interrupted)
{
    const struct cache *cache = &jit->translator.cache;
    greg_t *registers = interrupted->uc_mcontext.gregs;
    uint64_t pc = (uint64_t)registers[REG_RIP];
    if (!cache_holds_code(cache, pc))
        return false;
    /* The stubs that lead in and out hold the context in rax for a moment; that does no harm,
     * since registers are not trusted after a signal. */
    jit->fault.code = cache_offset(cache, (const uint8_t *)pc);
    registers[REG_RIP] = (greg_t)cache->signal_stub;
    registers[REG_EFL] &= FLAGS_STATUS;
    return true;
}

bool jit_catch_fault(struct jit *jit, const siginfo_t *info, ucontext_t *interrupted)
{
    if (!divert_to_engine(jit, interrupted))
        return false;
    jit->fault.signal = info->si_signo;
    jit->fault.address = (guest_addr)info->si_addr;
    return true;
}

void jit_interrupt(struct jit *jit, ucontext_t *interrupted)
{
    jit->interrupted = true;
    divert_to_engine(jit, interrupted);
}
