/* Leaving a block midway: signals in translated code, and keeping the tool's counts exact. */
#include "slice/jit/engine.h"
#include "slice/weave/sums.h"

enum {
    /* Blocks that count down may have no counters. */
    INSTRUCTIONS_FOR_A_BLOCK = 8,
};

struct location {
    const struct translation *translation; /* NULL if the code is no block's */
    size_t index;
    struct span span;
    const struct block *express_block; /* if it is express code */
};

static struct location locate(struct jit *jit, code_offset code)
{
    const struct cache *cache = &jit->translator.cache;
    struct location found = {0};
    found.express_block = express_locate(jit->express, code, &found.index);
    code = found.express_block != NULL ? found.express_block->body : cache_find_site(cache, code);
    found.translation = cache_find_translation(cache, code);
    if (found.translation == NULL || found.express_block != NULL)
        return found;
    const struct span *spans = _utarray_eltptr(&cache->spans, found.translation->first_span);
    for (code_offset end = found.translation->code; found.index < found.translation->length;
         found.index++) {
        end += spans[found.index].bytes;
        if (code < end) {
            found.span = spans[found.index];
            break;
        }
    }
    return found;
}

static guest_addr find_pc(struct translator *t, const struct translation *translation, size_t index)
{
    draft_decode(&t->draft, &t->map, translation->pc);
    return index < t->draft.length ? t->draft.instructions[index].pc : t->draft.code.end;
}

void account_for_leaving(struct jit *jit, code_offset code, bool completed, bool at_instruction)
{
    struct translator *t = &jit->translator;
    struct cache *cache = &t->cache;
    struct location at = locate(jit, code);
    if (at.translation == NULL)
        return;
    if (at.express_block != NULL)
        express_leave(jit->express, at.express_block);
    else if (at.index >= at.translation->counted_from)
        cache->counts[utarray_eltidx(&cache->translations, at.translation)]--;
    if (at_instruction)
        cache->context->cursors[at.span.buffer] += at.span.pending;
    size_t end_add = harvest_end_of_adds(cache, at.translation);
    size_t end_count = end_add - at.translation->deferred;
    harvest_adds(cache, end_count, end_add, 1);
    sums_take_back(cache, at.translation, at.index);

    size_t done = at.index + completed;
    cache->context->registers.pc = find_pc(t, at.translation, done);
    t->draft.origin -= at.translation->origin_back;
    jit->split.origin = 0;
    if (t->traits.counts_down)
        cache->context->countdowns[0] += (int64_t)(at.translation->length - done);
    if (done > 0 && end_count > at.translation->first_add) {
        size_t first = plan_make(t->tool, &t->draft, done, &cache->adds)->first_add;
        harvest_adds(cache, first, utarray_len(&cache->adds), 1);
        utarray_resize(&cache->adds, first);
    }
}

bool jit_is_in_action(const struct jit *jit)
{
    return jit->served_pc != 0;
}

uint64_t jit_instructions_ahead(struct jit *jit)
{
    if (!jit_is_in_action(jit))
        return 0;
    struct location at = locate(jit, jit->served.branch - 1);
    return at.translation != NULL ? at.translation->length - at.index - jit->served.completed : 0;
}

struct jit_stop account_for_fault(struct jit *jit)
{
    struct jit_stop stop = {
        .kind = STOP_FAULT, .signal = jit->fault.signal, .address = jit->fault.address};
    jit->fault.signal = 0;
    /* A trap is reported after its instruction, a fault at it. */
    bool completed = stop.signal == SIGTRAP;
    account_for_leaving(jit, jit->fault.code - completed, completed, true);
    return stop;
}

static uint64_t find_inlined_routine(const struct cache *cache, uint64_t address)
{
    const struct inlined_call *call;
    ARRAY_FOREACH (call, &cache->inlined_calls) {
        if (address - (uint64_t)cache_code(cache, call->code) < call->end - call->code)
            return call->routine;
    }
    return 0;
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

void jit_expect_fault(struct jit *jit, guest_addr pc)
{
    jit->expected_fault = pc;
}

bool is_trapped_by_program(struct jit *jit, struct exit exit)
{
    if (jit->expected_fault == 0 || (exit.detail != FLOW_TIMESTAMP && exit.detail != FLOW_CPUID))
        return false;
    struct location at = locate(jit, exit.branch - 1);
    if (at.translation == NULL ||
        find_pc(&jit->translator, at.translation, at.index) != jit->expected_fault)
        return false;
    jit->fault.signal = SIGSEGV;
    jit->fault.address = 0;
    jit->fault.code = exit.branch - 1;
    return true;
}

/* A program may turn alignment checks on, as Java does to tell a 386. The accesses of translated
 * code and of tools are let through, one step at a time. */
static bool step_past_alignment_check(struct jit *jit, const siginfo_t *info,
                                      ucontext_t *interrupted)
{
    bool has_stepped = jit->steps_unaligned && info->si_signo == SIGTRAP;
    jit->steps_unaligned = info->si_signo == SIGBUS && info->si_code == BUS_ADRALN &&
                           jit_locate(jit, interrupted).pc != jit->expected_fault;
    if (has_stepped || jit->steps_unaligned)
        interrupted->uc_mcontext.gregs[REG_EFL] ^= FLAG_AC | FLAG_TF;
    return has_stepped || jit->steps_unaligned;
}

bool jit_catch_fault(struct jit *jit, const siginfo_t *info, ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    if (step_past_alignment_check(jit, info, interrupted))
        return true;
    /* Unless it is the tool's own buffer that is bad. */
    if (registers[REG_RIP] == (greg_t)jit_copy_instruction &&
        page_floor((guest_addr)info->si_addr) != page_floor((guest_addr)registers[REG_RDI])) {
        registers[REG_RIP] = (greg_t)jit_copy_end;
        return true;
    }
    if (find_inlined_routine(&jit->translator.cache, (uint64_t)registers[REG_RIP]) != 0 ||
        !divert_to_engine(jit, interrupted))
        return false;
    jit->fault.signal = info->si_signo;
    jit->fault.address = (guest_addr)info->si_addr;
    return true;
}

static uint64_t count_blocks_run(const struct jit *jit)
{
    const struct cache *cache = &jit->translator.cache;
    uint64_t blocks = jit->blocks_harvested + express_progress(jit->express) +
                      (jit->counted_for - jit_countdown(jit)) / INSTRUCTIONS_FOR_A_BLOCK;
    for (size_t i = 0; i < utarray_len(&cache->translations); i++)
        blocks += cache->counts[i];
    return blocks;
}

uint64_t jit_progress(const struct jit *jit)
{
    return count_blocks_run(jit) + jit->services;
}

void jit_interrupt(struct jit *jit, ucontext_t *interrupted, uint64_t block_limit)
{
    if (block_limit > 0 && count_blocks_run(jit) < block_limit)
        return;
    jit->interrupted = true;
    divert_to_engine(jit, interrupted);
}

bool jit_runs_translated_code(const struct jit *jit)
{
    return jit->in_cache;
}

struct jit_whereabouts jit_locate(struct jit *jit, const ucontext_t *interrupted)
{
    const struct cache *cache = &jit->translator.cache;
    uint64_t code = (uint64_t)interrupted->uc_mcontext.gregs[REG_RIP];
    struct jit_whereabouts found = {
        .pc = jit->served_pc != 0 ? jit->served_pc : cache->context->registers.pc,
        .routine = find_inlined_routine(cache, code),
    };
    if (jit->in_cache && !cache_holds_code(cache, code)) /* go by the routine's return address */
        code = ((const uint64_t *)(cache->context->engine_stack - LIGHT_CALL_PADDING))[-1];
    if (jit->in_cache && cache_holds_code(cache, code)) {
        struct location at = locate(jit, cache_offset(cache, (const uint8_t *)code));
        if (at.translation != NULL)
            found.pc = find_pc(&jit->translator, at.translation, at.index);
    }
    return found;
}
