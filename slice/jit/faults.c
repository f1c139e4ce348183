/* Leaving a block midway: signals in translated code, and keeping the tool's counts exact. */
#include "slice/jit/actions/actions.h"
#include "slice/jit/actions/copies.h"
#include "slice/jit/actions/spills.h"
#include "slice/jit/engine.h"
#include "slice/jit/lru/tally.h"
#include "slice/plan/instrument.h"
#include "slice/x86/safe_copy.h"

enum {
    /* An estimate, for the watchdog: blocks that count down may have no counters. */
    INSTRUCTIONS_FOR_A_BLOCK = 8,
};

struct location {
    const struct translation *translation; /* NULL if the code is no block's */
    size_t index;
    struct span span;
    const struct block *tier2_block; /* if it is tier-2 code */
    bool is_counted;                 /* otherwise: whether its counter has gone up */
};

static struct location locate_straggler(struct jit *jit, guest_addr pc)
{
    struct translator *t = &jit->translator;
    struct location found = {_utarray_eltptr(&t->cache.translations, jit->straggler.translation),
                             .is_counted = jit->straggler.is_counted};
    bb_decode(&t->bb, &t->map, found.translation->pc);
    while (found.index + 1 < found.translation->length && t->bb.instructions[found.index].pc != pc)
        found.index++;
    return found;
}

static struct location locate(struct jit *jit, code_offset code, guest_addr pc)
{
    const struct cache *cache = &jit->translator.cache;
    if (jit->straggler.exists && cache_code(cache, code) >= cache_tier2_area(cache, TIER2_MAIN) &&
        cache_code(cache, code) < cache_tier2_area(cache, TIER2_AREAS))
        return locate_straggler(jit, pc);
    struct location found = {0};
    found.tier2_block = tier2_locate(jit->tier2, code, pc, &found.index);
    if (found.tier2_block != NULL) {
        found.translation = cache_translation_of(cache, found.tier2_block);
        return found;
    }
    code = cache_find_site(cache, code);
    found.translation = cache_find_translation(cache, code);
    if (found.translation == NULL)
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
    found.is_counted = found.index >= found.translation->counted_from;
    return found;
}

static guest_addr find_pc(struct translator *t, const struct translation *translation, size_t index)
{
    bb_decode(&t->bb, &t->map, translation->pc);
    return index < t->bb.length ? t->bb.instructions[index].pc : t->bb.code.end;
}

void account_for_leaving(struct jit *jit, code_offset code, guest_addr pc, bool completed,
                         bool at_instruction)
{
    struct translator *t = &jit->translator;
    struct cache *cache = &t->cache;
    struct location at = locate(jit, code, pc);
    if (at.translation == NULL)
        return;
    if (at.tier2_block != NULL)
        tier2_count_early_exits(jit->tier2, at.tier2_block, 1);
    else if (at.is_counted)
        cache->counts[utarray_eltidx(&cache->translations, at.translation)]--;
    if (at_instruction)
        cache->context->saved.cursors[at.span.buffer] += at.span.pending;
    size_t end_add = deliver_end_of_adds(cache, at.translation);
    size_t end_count = end_add - at.translation->deferred;
    deliver_adds(cache, end_count, end_add, 1);
    sums_take_back(cache, at.translation, at.index);

    runtime.since.has_fault = true;
    size_t done = at.index + completed;
    cache->context->saved.registers.pc = find_pc(t, at.translation, done);
    t->bb.origin -= at.translation->origin_back;
    t->bb.tag = at.translation->tag;
    jit->split.origin = 0;
    if (t->traits.counts_down)
        cache->context->countdowns[0] += (int64_t)(at.translation->length - done);
    if (done > 0 && end_count > at.translation->first_add) {
        size_t first = instrument_block(t->tool, &t->bb, done, &cache->adds)->first_add;
        deliver_adds(cache, first, utarray_len(&cache->adds), 1);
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
    struct location at = locate(jit, jit->served.branch - 1, jit->served.pc);
    return at.translation != NULL ? at.translation->length - at.index - jit->served.completed : 0;
}

guest_addr jit_last_instruction(struct jit *jit)
{
    const struct location at = locate(jit, jit->last_instruction, 0);
    return find_pc(&jit->translator, at.translation, at.index);
}

bool jit_is_amid_block(const struct jit *jit)
{
    return jit->in_cache || jit_is_in_action(jit);
}

void jit_give_up_block(struct jit *jit)
{
    jit->in_cache = false;
    jit->interrupted = true;
    halts_lift(jit);
}

static const struct fault_site *find_site(const struct jit *jit, code_offset code)
{
    const struct cache *cache = &jit->translator.cache;
    return fault_sites_find(cache, tier2_find_first_copy(jit->tier2, code));
}

/* Returns the instruction's pc if its block has actions, and otherwise 0. */
static guest_addr restore_registers(struct jit *jit, code_offset code)
{
    struct cache *cache = &jit->translator.cache;
    const struct fault_site *site = find_site(jit, code);
    if (jit->fault.flags != 0)
        cache->context->saved.registers.flags = jit->fault.flags;
    jit->fault.flags = 0;
    if (site == NULL)
        return 0;
    fault_sites_restore(site, code, cache->context);
    if (cache_code(cache, code) >= cache_tier2_area(cache, TIER2_MAIN)) /* it has no spans */
        cache->context->saved.cursors[site->buffer] += site->pending;
    return site->pc;
}

/* A `rep` that goes as a loop has had the actions of one step. It comes back for any others. */
static enum page_task choose_page_task(const struct jit *jit, code_offset code)
{
    const struct fault_site *site = find_site(jit, code);
    if (site == NULL || !site->is_one_step || site->owes_actions)
        return site != NULL && site->owes_actions ? PAGE_TASK_FINISH_UNSEEN : PAGE_TASK_FINISH;
    struct instruction instruction;
    if (!runtime_decode(site->pc, &instruction) || instruction.repeat != REPEAT_COUNT ||
        instruction.address_32)
        return PAGE_TASK_FINISH_UNSEEN;
    return jit->translator.cache.context->saved.registers.gpr[RCX] > 1 ? PAGE_TASK_STEP
                                                                       : PAGE_TASK_FINISH;
}

/* Leaves the block after the `rep`, with the registers that it had when it began to wait. */
static struct jit_stop account_for_foreseen_repeat(struct jit *jit)
{
    struct jit_context *context = jit->translator.cache.context;
    struct registers *registers = &context->saved.registers;
    const struct foreseen_repeat repeat = jit->foreseen;
    const struct fault_site after = *repeat.after;
    registers->flags = jit->fault.flags;
    jit->foreseen.after = NULL;
    jit->fault.signal = 0;
    jit->fault.flags = 0;
    fault_sites_restore(&after, after.code, context);
    context->saved.cursors[after.buffer] += after.pending;
    account_for_leaving(jit, repeat.code, after.pc, true, false);
    registers->pc = after.pc;
    registers->gpr[RCX] = repeat.count;
    registers->gpr[RSI] = repeat.source;
    registers->gpr[RDI] = repeat.target;
    return (struct jit_stop){STOP_FAULT, .signal = SIGNAL_TO_YIELD, .page_task = PAGE_TASK_FINISH};
}

struct jit_stop account_for_fault(struct jit *jit)
{
    jit->tag = 0;
    if (jit->foreseen.after != NULL)
        return account_for_foreseen_repeat(jit);
    struct jit_stop stop = {.kind = STOP_FAULT,
                            .signal = jit->fault.signal,
                            .cause = jit->fault.cause,
                            .address = jit->fault.address};
    jit->fault.signal = 0;
    /* A trap is reported after its instruction, a fault at it. */
    bool completed = stop.signal == SIGTRAP;
    const code_offset code = jit->last_instruction = jit->fault.code - completed;
    const guest_addr pc = jit->translator.is_direct ? restore_registers(jit, code) : 0;
    if (stop.signal == SIGNAL_TO_YIELD) {
        stop.page_task = choose_page_task(jit, code);
        completed = stop.page_task != PAGE_TASK_STEP;
    }
    account_for_leaving(jit, code, pc, completed, true);
    if (!completed)
        tally_take_back(&jit->translator.cache, jit_registers(jit)->pc);
    if (stop.signal == SIGNAL_TO_YIELD) /* the pc stays at the instruction */
        jit_registers(jit)->pc = jit->translator.bb.instructions[locate(jit, code, pc).index].pc;
    return stop;
}

static uint64_t find_inlined_routine(const struct jit *jit, uint64_t address)
{
    const struct cache *cache = &jit->translator.cache;
    const UT_array *const lists[] = {&cache->inlined_calls, tier2_list_inlined_calls(jit->tier2)};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        UT_FOREACH (const struct inlined_call, call, lists[i]) {
            if (address - (uint64_t)cache_code(cache, call->code) < call->end - call->code)
                return call->routine;
        }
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
    jit->fault.flags = (uint64_t)registers[REG_EFL];
    registers[REG_RIP] = (greg_t)cache->signal_stub;
    registers[REG_EFL] &= FLAGS_STATUS;
    return true;
}

bool is_trapped_by_program(struct jit *jit, struct exit exit)
{
    const bool always_faults = jit->faulting_flows >> exit.detail & 1;
    if ((jit->expected_fault == 0 && !always_faults) || exit.detail < FLOW_CPUID ||
        exit.detail > FLOW_TIMESTAMP)
        return false;
    struct location at = locate(jit, exit.branch - 1, 0);
    if (at.translation == NULL || (!always_faults && find_pc(&jit->translator, at.translation,
                                                             at.index) != jit->expected_fault))
        return false;
    jit->fault.signal = exit.detail == FLOW_INPUT ? SIGILL : SIGSEGV;
    jit->fault.address = jit->fault.flags = 0;
    jit->fault.code = exit.branch - 1;
    return true;
}

static bool is_programs_access(struct jit *jit, const ucontext_t *interrupted)
{
    const struct cache *cache = &jit->translator.cache;
    const uint8_t *code = (const uint8_t *)interrupted->uc_mcontext.gregs[REG_RIP];
    if (!jit->translator.is_direct)
        return jit_locate(jit, interrupted).pc == jit->expected_fault;
    if (!cache_holds_code(cache, (uint64_t)code))
        return false;
    const struct fault_site *site = find_site(jit, cache_offset(cache, code));
    return site != NULL && cache_offset(cache, code) < site->end;
}

/* A program may turn alignment checks on, as Java does to detect a 386. Unaligned accesses of the
 * engine's and the tool's code are let through by single steps with the checks off. */
static bool step_past_alignment_check(struct jit *jit, const siginfo_t *info,
                                      ucontext_t *interrupted)
{
    bool has_stepped = jit->steps_unaligned && info->si_signo == SIGTRAP;
    jit->steps_unaligned = info->si_signo == SIGBUS && info->si_code == BUS_ADRALN &&
                           !is_programs_access(jit, interrupted);
    if (has_stepped || jit->steps_unaligned)
        interrupted->uc_mcontext.gregs[REG_EFL] ^= FLAG_AC | FLAG_TF;
    return has_stepped || jit->steps_unaligned;
}

/* The tracer may have recorded more than the kernel wrote, even where the program has no access. */
static bool leave_event_to_engine(greg_t *registers)
{
    if (!range_contains((struct range){(uint64_t)jit_writes_start, (uint64_t)jit_writes_end},
                        (uint64_t)registers[REG_RIP]))
        return false;
    registers[REG_RIP] = (greg_t)jit_leave_saved;
    return true;
}

static bool end_foreseen_repeat(struct jit *jit, ucontext_t *interrupted)
{
    const struct foreseen_repeat *repeat = &jit->foreseen;
    if (repeat->after == NULL ||
        interrupted->uc_mcontext.gregs[REG_RIP] != (greg_t)(repeat->trap + 1))
        return false;
    *repeat->trap = repeat->byte;
    jit->fault.signal = SIGNAL_TO_YIELD;
    return divert_to_engine(jit, interrupted);
}

bool jit_catch_fault(struct jit *jit, const siginfo_t *info, ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    if ((info->si_signo == SIGTRAP && end_foreseen_repeat(jit, interrupted)) ||
        (info->si_signo == SIGSEGV && cache_catch_lookup(&jit->translator.cache, registers)))
        return true;
    uint64_t original = copies_find_original(&jit->translator.cache, (uint64_t)registers[REG_RIP]);
    if (step_past_alignment_check(jit, info, interrupted) ||
        safe_copy_catch_fault(info, interrupted, original) || leave_event_to_engine(registers))
        return true;
    if (find_inlined_routine(jit, (uint64_t)registers[REG_RIP]) != 0 ||
        !divert_to_engine(jit, interrupted))
        return false;
    jit->fault.signal = info->si_signo;
    jit->fault.cause = info->si_code;
    jit->fault.address = (guest_addr)info->si_addr;
    return true;
}

/* The registers after a `rep` that stores or copies are known beforehand. So its actions can run
 * now, up to a trap, while no other thread has touched the tool's variables. */
static void foresee_repeat(struct jit *jit, const struct fault_site *site, greg_t *registers)
{
    struct foreseen_repeat *repeat = &jit->foreseen;
    uint8_t *start = (uint8_t *)registers[REG_RIP];
    const struct fault_site *after = site;
    while (!after->is_after_repeat)
        after++;
    *repeat = (struct foreseen_repeat){after,
                                       start + (after->code - site->code),
                                       .code = cache_offset(&jit->translator.cache, start),
                                       (uint64_t)registers[REG_RCX],
                                       (uint64_t)registers[REG_RSI],
                                       (uint64_t)registers[REG_RDI]};
    const greg_t distance =
        registers[REG_RCX] * site->element_bytes * (registers[REG_EFL] & FLAG_DF ? -1 : 1);
    registers[REG_RDI] += distance;
    registers[REG_RSI] += site->copies ? distance : 0;
    registers[REG_RCX] = 0;
    registers[REG_RIP] += site->end - site->code;
    repeat->byte = *repeat->trap;
    *repeat->trap = 0xcc; /* int3 */
}

bool jit_catch_wait(struct jit *jit, ucontext_t *interrupted)
{
    const struct cache *cache = &jit->translator.cache;
    greg_t *registers = interrupted->uc_mcontext.gregs;
    const uint64_t code = (uint64_t)registers[REG_RIP];
    if (!cache_holds_code(cache, code) || find_inlined_routine(jit, code) != 0 ||
        copies_find_original(cache, code) != 0 || jit->foreseen.after != NULL)
        return false;
    const struct fault_site *site = find_site(jit, cache_offset(cache, (const uint8_t *)code));
    if (site != NULL && site->element_bytes != 0) {
        foresee_repeat(jit, site, registers);
        return true;
    }
    jit->fault.signal = SIGNAL_TO_YIELD;
    return divert_to_engine(jit, interrupted);
}

static uint64_t count_blocks_run(const struct jit *jit)
{
    const struct cache *cache = &jit->translator.cache;
    uint64_t blocks = jit->blocks_delivered + tier2_progress(jit->tier2) +
                      (jit->counted_for - jit_countdown(jit)) / INSTRUCTIONS_FOR_A_BLOCK;
    for (size_t i = 0; i < utarray_len(&cache->translations); i++)
        blocks += cache->counts[i];
    return blocks;
}

uint64_t jit_progress(const struct jit *jit)
{
    return count_blocks_run(jit) + jit->services +
           jit->translator.cache.context->full_call.crossings;
}

void jit_interrupt(struct jit *jit, ucontext_t *interrupted, uint64_t block_limit)
{
    if (block_limit > 0 && count_blocks_run(jit) < block_limit)
        return;
    jit->interrupted = true;
    runtime.wants_engine = true;
    jit_withdraw_events(jit);
    divert_to_engine(jit, interrupted);
}

bool jit_runs_translated_code(const struct jit *jit)
{
    return jit->in_cache && jit->translator.cache.context->full_call.crossings % 2 == 0;
}

uint64_t engine_find_running_code(const struct jit *jit, const ucontext_t *interrupted)
{
    const struct cache *cache = &jit->translator.cache;
    const uint64_t code = (uint64_t)interrupted->uc_mcontext.gregs[REG_RIP];
    if (!jit->in_cache || cache_holds_code(cache, code) || cache->context->engine_stack == 0)
        return code;
    return ((const uint64_t *)(cache->context->engine_stack - LIGHT_CALL_PADDING))[-1];
}

struct jit_whereabouts jit_locate(struct jit *jit, const ucontext_t *interrupted)
{
    const struct cache *cache = &jit->translator.cache;
    uint64_t code = (uint64_t)interrupted->uc_mcontext.gregs[REG_RIP];
    struct jit_whereabouts found = {
        .pc = jit->served_pc != 0 ? jit->served_pc : cache->context->saved.registers.pc,
        .routine = find_inlined_routine(jit, code),
        .original = copies_find_original(cache, code),
    };
    code = engine_find_running_code(jit, interrupted);
    if (jit->in_cache && cache_holds_code(cache, code)) {
        struct location at =
            locate(jit, cache_offset(cache, (const uint8_t *)code), jit->served_pc);
        if (at.translation != NULL)
            found.pc = find_pc(&jit->translator, at.translation, at.index);
    }
    return found;
}
