#include "slice/jit/tier1/translate.h"

#include "slice/jit/actions/actions.h"
#include "slice/jit/cache/sequences.h"
#include "slice/plan/instrument.h"
#include "slice/plan/marks.h"
#include "slice/plan/program/runtime.h"
#include "slice/x86/xstate.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* Limits on a run: blocks laid end to end, past branches and calls. The later ones may
     * never execute, so a run is shorter where actions make blocks costly. */
    RUN_MAX_BLOCKS = 16,
    RUN_MAX_BYTES = 1024,
};

struct counter_place {
    enum {
        COUNT_IN_FLAGS,
        COUNT_IN_REGISTER,
        COUNT_IN_LOOKUP,
        COUNT_NOWHERE,
    } way;
    size_t index; /* the counter goes before this instruction */
    uint64_t *count;
};

/* Finds the cheapest place for the counter. Any is right, since faults correct the counts. */
static struct counter_place place_counter(const struct basic_block *bb, uint64_t *count)
{
    const unsigned changed_by_inc = FLAGS_STATUS & ~FLAG_CF;
    for (size_t i = 0; i < bb->length; i++) {
        if ((bb->dead_flags[i] & changed_by_inc) == changed_by_inc)
            return (struct counter_place){COUNT_IN_FLAGS, i, count};
    }
    if (instruction_is_indirect(bb_last(bb)) && !bb_last(bb)->is_skipped)
        return (struct counter_place){COUNT_IN_LOOKUP, bb->length, count};
    for (size_t i = 0; i < bb->length; i++) {
        if (bb->dead_registers[i] != 0)
            return (struct counter_place){COUNT_IN_REGISTER, i, count};
    }
    return (struct counter_place){COUNT_IN_REGISTER, 0, count};
}

static void emit_counter(struct translator *t, struct counter_place place)
{
    struct action_writer *w = &t->writer;
    if (place.way == COUNT_IN_FLAGS) {
        emit_increment(&t->cache.hot, place.count);
        t->counters->counters_in_dead_flags++;
        return;
    }
    uint16_t spare = spills_spare(w);
    emit_count_in(&t->cache.hot, spare != 0 ? (enum gpr)__builtin_ctz(spare) : spills_reserve(w),
                  place.count);
    t->counters->counters_in_dead_register += spare != 0;
}

static void emit_linked_jump(struct translator *t, guest_addr target, uint32_t tag)
{
    cache_link(&t->cache, emit_jump(&t->cache.hot, t->cache.hot.at), target, tag);
}

static void emit_lookup(struct translator *t, const struct instruction *transfer,
                        struct counter_place place)
{
    actions_begin_lookup(&t->writer, transfer);
    transfer_finish_lookup(&t->cache, &t->cache.hot,
                           place.way == COUNT_IN_LOOKUP ? place.count : NULL, t->bb.taken_tag);
    t->writer.spills = NO_SPILLS;
}

static void emit_last_actions(struct translator *t, enum where where)
{
    actions_emit_after(&t->writer, where);
    spills_restore_all(&t->writer);
}

static code_offset emit_pad(struct translator *t, guest_addr pc)
{
    struct cache *cache = &t->cache;
    code_offset pad = cache_offset(cache, cache->hot.at);
    transfer_begin_pad(cache, &cache->hot, pc, t->checks_targets);
    transfer_finish_pad(cache, &cache->hot);
    return pad;
}

/* For each word of the block's own bytes:
 *     mov rcx, address; mov ecx, [rcx]; lea ecx, [rcx - bytes]; jrcxz 1f; jmp stale; 1: */
static void emit_staleness_check(struct cache *cache, struct range code, uint32_t tag)
{
    struct emitter *e = &cache->hot;
    const uint64_t *scratch = &cache->context->scratch[RCX];
    uint8_t *exit =
        cache_add_exit(cache, (struct exit){.kind = EXIT_STALE, .pc = code.start, .tag = tag});
    uint8_t *stale = cache->cold.at;
    emit_load(&cache->cold, RCX, scratch);
    emit_jump(&cache->cold, exit);

    emit_store(e, scratch, RCX);
    uint64_t width = range_bytes(code) >= 4 ? 4 : 1;
    for (guest_addr next = code.start; next < code.end; next += width) {
        guest_addr piece = MIN(next, code.end - width);
        uint32_t bytes = 0;
        memcpy(&bytes, (const void *)piece, width);
        emit_constant(e, RCX, piece);
        if (width == 4)
            EMIT(e, 0x8b, 0x09);
        else
            EMIT(e, 0x0f, 0xb6, 0x09);
        EMIT(e, 0x8d, 0x89);
        emit_u32(e, -bytes);
        EMIT(e, 0xe3, JUMP_BYTES);
        emit_jump(e, stale);
    }
    emit_load(e, RCX, scratch);
}

/* The engine carries the instruction out, and comes back for the actions after it, if any. Returns
 * whether control can also fall out of the end, past an event that was on offer. */
static bool emit_exit_after(struct translator *t, const struct instruction *instruction)
{
    struct cache *cache = &t->cache;
    struct exit exit = {.kind = EXIT_INSTRUCTION,
                        .detail = instruction->flow,
                        .pc = instruction_end(instruction),
                        .tag = t->bb.next_tag};
    exit.has_actions_after = actions_exist_at(&t->writer, AT_AFTER);
    bool is_syscall = instruction->flow == FLOW_SYSCALL;
    if (!exit.has_actions_after && (is_syscall || instruction->flow == FLOW_TIMESTAMP)) {
        cache_emit_event(cache, exit, is_syscall ? EVENT_SYSCALL : EVENT_TIMESTAMP);
        return true;
    }
    cache_emit_exit(cache, exit);
    if (!exit.has_actions_after)
        return false;
    emit_last_actions(t, AT_AFTER);
    cache_emit_exit(cache, (struct exit){.kind = EXIT_FINISHED, .pc = exit.pc});
    return false;
}

/* For each x87 slot: mov r11, [operand_address]; mov r11, its second half; mov [overwritten], r11
 */
static void emit_note_of_padding(struct cache *cache)
{
    for (int32_t at = sizeof(uint64_t); at < X87_REGISTER_BYTES; at += X87_SLOT_BYTES) {
        emit_load(&cache->hot, R11, &cache->context->operand_address);
        emit_on_memory(&cache->hot, OPCODE_LOAD, 8, R11, memory_at(R11, XSAVE_X87_REGISTERS + at));
        emit_store(&cache->hot, cache->context->overwritten + at, R11);
    }
}

/* mov [operand_address], where it stores; the instruction */
static void emit_state_save(struct action_writer *w, const struct instruction *instruction)
{
    struct cache *cache = w->cache;
    struct jit_context *context = cache->context;
    emit_store(&cache->hot, &context->scratch[R11], R11);
    relocate_operand(&cache->hot, instruction, OPCODE_LEA);
    if (instruction->segment_prefix != 0)
        emit_constant(&cache->hot, R11, 0); /* not known */
    emit_store(&cache->hot, &context->operand_address, R11);
    if (runtime.notes_overwritten && instruction->flow == FLOW_SAVE_LEGACY &&
        instruction->segment_prefix == 0)
        emit_note_of_padding(cache);
    emit_load(&cache->hot, R11, &context->scratch[R11]);
    const uint8_t *start = cache->hot.at;
    fault_sites_note(w, start, relocate_instruction(&cache->hot, context->scratch, instruction, 0));
}

static void emit_taken_path(struct translator *t, const struct instruction *instruction)
{
    const struct spin_site *site = spins_find(t, instruction->pc);
    emit_last_actions(t, AT_TAKEN);
    if (site != NULL)
        spins_emit_pass(t, site, instruction->target, t->bb.taken_tag);
    emit_linked_jump(t, instruction->target, t->bb.taken_tag);
}

/*     jcc target
 * or  jncc 1f; the taken path; 1:
 * or  loop 2f; jmp 1f; 2: the taken path; 1: */
static void emit_conditional(struct translator *t, const struct instruction *instruction)
{
    struct emitter *e = &t->cache.hot;
    uint8_t *not_taken = NULL;
    if (instruction->flow == FLOW_LOOP) {
        emit_bytes(e, instruction->bytes, instruction->length - 1);
        emit_u8(e, JUMP_BYTES);
        not_taken = emit_jump(e, e->at);
    } else if (actions_exist_at(&t->writer, AT_TAKEN) || spins_find(t, instruction->pc) != NULL) {
        not_taken = emit_branch(e, instruction->condition ^ 1U, e->at);
    } else {
        cache_link(&t->cache, emit_branch(e, instruction->condition, e->at), instruction->target,
                   t->bb.taken_tag);
    }
    if (not_taken != NULL) {
        emit_taken_path(t, instruction);
        patch_branch(not_taken, e->at);
    }
    emit_last_actions(t, AT_AFTER);
}

/* For an instruction that ends its block. Returns whether control can fall out of the end. */
static bool emit_last(struct translator *t, const struct instruction *instruction,
                      struct counter_place place)
{
    if (instruction_is_indirect(instruction)) {
        emit_lookup(t, instruction, place);
        return false;
    }
    spills_restore_all(&t->writer);
    fault_sites_note_here(&t->writer);
    const struct spin_site *yield =
        instruction->flow == FLOW_SYSCALL ? spins_find(t, instruction->pc) : NULL;
    if (yield != NULL && !t->is_direct) /* it is an event, and so never awaited as a site */
        spins_emit_pass(t, yield, instruction->pc, 0);
    switch (instruction->flow) {
    case FLOW_TRAP:
        emit_bytes(&t->cache.hot, instruction->bytes, instruction->length);
        return true;
    case FLOW_BRANCH:
    case FLOW_LOOP:
        emit_conditional(t, instruction);
        return true;
    case FLOW_CALL:
        transfer_push_return_address(&t->cache, &t->cache.hot, instruction_end(instruction));
        emit_taken_path(t, instruction);
        return false;
    case FLOW_JUMP:
        emit_taken_path(t, instruction);
        return false;
    case FLOW_SAVE_X87:
    case FLOW_SAVE_LEGACY:
    case FLOW_SAVE_ALL:
    case FLOW_SAVE_IN_USE:
        emit_state_save(&t->writer, instruction);
        break;
    case FLOW_READ_CONTROL:
        emit_bytes(&t->cache.hot, instruction->bytes, instruction->length);
        break;
    default:
        break;
    }
    return emit_exit_after(t, instruction);
}

/* Writes one instruction with its actions, whose span begins at `start`. Returns whether control
 * can fall out of the end. */
static bool emit_span(struct translator *t, const struct sdbi_insn *insn,
                      struct counter_place place, const uint8_t *start)
{
    struct span span = {0};
    bool falls_through = true;
    if (t->last_is_slow)
        cache_provide_ahead(&t->cache);
    actions_go_to(&t->writer, insn);
    if (t->writer.point == place.index)
        emit_counter(t, place);
    actions_emit_before(&t->writer);
    if (insn->instruction->is_skipped)
        actions_emit_skipped(&t->writer);
    else if (insn->instruction->flow == FLOW_NEXT)
        actions_emit_instruction(&t->writer, &span);
    else
        falls_through = emit_last(t, insn->instruction, place);
    if (t->writer.point == t->bb.length)
        spills_restore_all(&t->writer);
    const struct spin_site *site =
        instruction_is_pause(insn->instruction) ? spins_find(t, insn->instruction->pc) : NULL;
    if (site != NULL || (t->is_direct && instruction_is_pause(insn->instruction)))
        spins_emit_pass(t, site, t->bb.code.end, t->bb.next_tag);
    INVARIANT(t->cache.hot.at - start <= UINT16_MAX);
    span.bytes = (uint16_t)(t->cache.hot.at - start);
    utarray_push_back(&t->cache.spans, &span);
    return falls_through;
}

/* Writes what precedes a block's first instruction. Returns false if tier 2 must not copy it. */
static bool emit_entrance(struct translator *t, struct block *block)
{
    struct cache *cache = &t->cache;
    const struct basic_block *bb = &t->bb;
    block->flags_live = t->traits.keeps_flags || bb->dead_flags[0] != FLAGS_STATUS;
    /* If no branch ends the block, the next instruction has, so its bytes matter too. */
    uint64_t beyond = bb_last(bb)->flow == FLOW_NEXT ? INSTRUCTION_MAX_BYTES : 0;
    code_pages_note_block(cache, &t->map, block, MAX(bb->code.end + beyond, bb->peeked_to));
    if (bb->is_volatile)
        emit_staleness_check(cache, bb->code, bb->tag);
    enum mark mark = marks_find(block->pc);
    bool stops = mark != MARK_NONE && t->traits.stops_at[mark];
    if (stops)
        cache_emit_exit(cache, (struct exit){.kind = EXIT_MARK,
                                             .detail = (uint8_t)mark,
                                             .pc = block->pc,
                                             .tag = bb->tag});
    if (t->traits.counts_down) {
        const struct exit exit = countdown_make_exit(block, bb->length, block->flags_live);
        countdown_emit(cache, exit, cache_add_exit(cache, exit), 0);
    }
    return !stops && !t->traits.keeps_to_tier1;
}

static struct sdbi_block *plan_block(struct translator *t, size_t *deferred)
{
    struct sdbi_block *plan = instrument_block(t->tool, &t->bb, t->bb.length, &t->cache.adds);
    t->defers_sums = t->defers_sums && (t->careful || sums_are_all(plan, t->counters));
    *deferred = t->defers_sums && !t->careful ? sums_defer(&t->cache, plan) : 0;
    t->has_deferred |= *deferred > 0;
    const bool has_actions = utarray_len(&plan->actions) > 0;
    t->last_is_slow = has_actions || t->traits.counts_down;
    t->has_actions |= t->last_is_slow;
    t->writer =
        (struct action_writer){.cache = &t->cache,
                               .counters = t->counters,
                               .careful = t->careful,
                               .checks_targets = t->checks_targets,
                               .is_precise = t->careful || t->is_direct ||
                                             (has_actions && precise_is_needed(t, t->bb.code)),
                               .is_direct = t->is_direct,
                               .spills = NO_SPILLS,
                               .wanted = spills_in_lookup(&t->cache)};
    if (has_actions && !t->careful && !plan->has_changes)
        sums_simplify(&t->writer, plan);
    bb_find_liveness(&t->bb, t->careful, FLAGS_STATUS);
    return plan;
}

static struct block_summary summarise(struct translator *t, const struct sdbi_block *plan)
{
    struct block_summary summary = bb_summarise(&t->bb);
    summary.has_actions = utarray_len(&plan->actions) > 0;
    summary.fits_tier2 &= t->is_direct ? !t->careful && !instruction_is_pause(bb_last(&t->bb))
                                       : !t->writer.is_precise;
    summary.fits_tier2 &= spins_find(t, bb_last(&t->bb)->pc) == NULL;
    summary.fits_tier2 &= !plan->has_changes;
    summary.first_fetches = touches_list_first_fetches(plan);
    summary.ends_fetched = true;
    for (size_t i = 0; i < lru_count; i++) {
        if (lrus[i].is_for_fetches)
            summary.ends_fetched &=
                plan->fetched_lines[i] == ((t->bb.code.end - 1) & -lrus[i].line_bytes);
    }
    return summary;
}

/* test dword [count], from HOT_RUNS up; jne exit */
static void emit_heat_test(struct translator *t, const struct block *block, const uint64_t *count)
{
    struct cache *cache = &t->cache;
    const struct instruction *last = bb_last(&t->bb);
    const bool loops = last->flow == FLOW_BRANCH && last->target <= last->pc;
    if (block->flags_live || (!loops && utarray_len(&cache->translations) % HOT_SAMPLING != 0))
        return;
    const struct exit exit = {.kind = EXIT_HOT,
                              .pc = block->pc,
                              .tag = block->tag,
                              .branch = cache_offset(cache, cache->hot.at)};
    emit_test_slot(&cache->hot, count, -(uint32_t)HOT_RUNS);
    emit_branch(&cache->hot, CONDITION_NOT_EQUAL, cache_add_exit(cache, exit));
}

/* Notes what tier 2 needs to write the block again. `before` is the cache as it was before. */
static void keep_for_tier2(struct cache *cache, const struct sdbi_block *plan,
                           const uint8_t *const before[4], size_t first_exit)
{
    struct translation *translation = utarray_back(&cache->translations);
    const uint8_t *const after[] = {cache->hot.at, cache->aside.at, cache->cold.at,
                                    (const uint8_t *)cache->next_literal};
    ptrdiff_t most = 0;
    for (size_t i = 0; i < COUNT_OF(after); i++)
        most = MAX(most, after[i] - before[i]);
    translation->summary.code_bytes = (uint16_t)most;
    translation->summary.fits_tier2 &= most <= UINT16_MAX;
    for (size_t i = first_exit; i < utarray_len(&cache->exits); i++) {
        const struct exit *exit = _utarray_eltptr(&cache->exits, i);
        translation->summary.may_reinstrument |=
            exit->kind >= EXIT_CALL && exit->kind <= EXIT_BATCH;
    }
    translation->plan = utarray_len(&cache->plans);
    if (translation->summary.fits_tier2)
        plan_save(plan, &cache->plans);
}

/* Writes t->bb at the end of the hot code; `block` is NULL for a piece. Returns whether control can
 * fall out of it. */
static bool emit_block(struct translator *t, struct block *block, bool is_probed)
{
    struct cache *cache = &t->cache;
    struct basic_block *bb = &t->bb;
    const uint8_t *const before[] = {cache->hot.at, cache->aside.at, cache->cold.at,
                                     (const uint8_t *)cache->next_literal};
    const size_t first_exit = utarray_len(&cache->exits);
    size_t deferred;
    struct sdbi_block *plan = plan_block(t, &deferred);
    struct block_summary summary = summarise(t, plan);
    summary.fits_tier2 &= block != NULL && emit_entrance(t, block);
    struct counter_place place = {COUNT_NOWHERE, UINT8_MAX, NULL};
    if (!t->traits.keeps_to_tier1 || utarray_len(&cache->adds) > plan->first_add)
        place = place_counter(bb, &cache->counts[utarray_len(&cache->translations)]);
    struct translation translation = {
        .pc = bb->code.start,
        .tag = bb->tag,
        .code = cache_offset(cache, cache->hot.at),
        .first_add = (uint32_t)plan->first_add,
        .first_span = utarray_len(&cache->spans),
        .length = (uint8_t)bb->length,
        .counted_from = (uint8_t)place.index,
        .origin_back = (uint16_t)(bb->code.start - bb->origin),
        .deferred = (uint16_t)deferred,
        .summary = summary,
    };
    utarray_push_back(&cache->translations, &translation);
    const uint8_t *start = cache->hot.at;
    if (block != NULL && summary.fits_tier2 && !is_probed)
        emit_heat_test(t, block, place.count);

    actions_begin_block(&t->writer, plan);
    bool falls_through = false;
    for (size_t i = 0; i < bb->length; i++, start = cache->hot.at)
        falls_through = emit_span(t, &plan->insns[i], place, start);
    INVARIANT(spills_agree(&t->writer, NO_SPILLS));
    if (summary.has_actions)
        keep_for_tier2(cache, plan, before, first_exit);
    LOG(LOG_JIT, "translated %#" PRIx64 ": %zu instructions, %u actions, at %p", translation.pc,
        bb->length, utarray_len(&plan->actions), cache_code(cache, translation.code));
    t->counters->blocks_translated++;
    return falls_through;
}

/* Writes a translation that is no block's entry, and returns where. */
static code_offset emit_replacement(struct translator *t, struct block *block, bool is_probed)
{
    code_offset start = cache_offset(&t->cache, t->cache.hot.at);
    if (block != NULL)
        t->bb.tag = block->tag;
    if (emit_block(t, block, is_probed))
        emit_linked_jump(t, t->bb.code.end, t->bb.next_tag);
    return start;
}

/* Whether to translate the code after t->bb before it is reached, which saves an exit if it ever
 * runs. A tool that hears of images may list all the code that it is shown, so it is spared this.
 */
static bool is_worth_translating_ahead(const struct translator *t)
{
    enum flow flow = bb_last(&t->bb)->flow;
    if (t->bb.passes_tags)
        return false;
    if (t->last_is_slow) /* it is costly, so a call's target gets the next place */
        return flow == FLOW_BRANCH;
    return (flow == FLOW_BRANCH || flow == FLOW_CALL || flow == FLOW_CALL_INDIRECT) &&
           !t->careful && !t->bb.is_volatile && !images_matter_to(t->tool);
}

/* Writes t->bb, which may have a `pad` just before it, and the new blocks that follow it. */
static void emit_run(struct translator *t, uint32_t tag, code_offset pad)
{
    struct cache *cache = &t->cache;
    const uint8_t *limit = cache->hot.at + RUN_MAX_BYTES;
    for (size_t count = 1;; count++) {
        t->bb.tag = tag;
        struct block *block = cache_add_block(cache, t->bb.code.start, tag);
        block->entry = block->body = cache_offset(cache, cache->hot.at);
        block->pad = pad;
        bool falls_through = emit_block(t, block, false);
        guest_addr next = t->bb.code.end;
        tag = t->bb.next_tag;
        if (count == RUN_MAX_BLOCKS || cache->hot.at >= limit || !is_worth_translating_ahead(t) ||
            cache_find_block(cache, next, tag) != NULL || !bb_decode_ahead(&t->bb, &t->map, next)) {
            if (falls_through)
                emit_linked_jump(t, next, tag);
            return;
        }
        t->counters->blocks_translated_ahead++;
        pad = falls_through ? 0 : emit_pad(t, next); /* for the call's return */
        if (pad != 0)
            cache_set_pad(cache, next, tag, pad);
    }
}

struct block *translate_block(struct translator *t, guest_addr pc, uint32_t tag, bool indirect)
{
    struct cache *cache = &t->cache;
    struct block *block = cache_find_block(cache, pc, tag);
    if (block != NULL && block->body == 0)
        t->counters->blocks_revived += code_pages_revive(cache, &t->map, pc);
    if ((block == NULL || block->body == 0) && !bb_decode(&t->bb, &t->map, pc))
        return NULL;
    if (block == NULL) {
        emit_run(t, tag, indirect ? emit_pad(t, pc) : 0);
        block = cache_find_block(cache, pc, tag);
    } else if (block->body == 0) {
        block->body = emit_replacement(t, block, false);
        cache_redirect(cache, block, cache_code(cache, block->body));
    }
    if (indirect && block->pad == 0) {
        block->pad = emit_pad(t, pc);
        emit_jump(&cache->hot, cache_code(cache, block->entry));
    }
    return block;
}

code_offset translate_piece(struct translator *t, uint32_t tag, bool ends_block)
{
    struct cache *cache = &t->cache;
    t->bb.tag = tag;
    if (ends_block)
        return emit_replacement(t, NULL, false);
    code_offset start = cache_offset(cache, cache->hot.at);
    emit_block(t, NULL, false);
    emit_jump(&cache->hot,
              cache_add_exit(cache, (struct exit){.pc = t->bb.code.end, .tag = t->bb.next_tag}));
    return start;
}

bool translate_over_jump(struct translator *t, guest_addr pc, uint32_t tag,
                         code_offset displacement)
{
    struct cache *cache = &t->cache;
    uint8_t *jump = cache_code(cache, displacement) - 1;
    if (jump + JUMP_BYTES != cache->hot.at || *jump != OPCODE_JUMP ||
        cache_find_block(cache, pc, tag) != NULL || !bb_decode(&t->bb, &t->map, pc))
        return false;
    cache->hot.at = jump;
    emit_run(t, tag, 0);
    return true;
}

uint64_t translate_drop_holders(struct translator *t, guest_addr pc, bool needs_actions)
{
    struct cache *cache = &t->cache;
    code_pages_forget_dormant(cache);
    uint64_t dropped = 0;
    for (guest_addr start = pc; pc - start < PAGE_BYTES; start--) {
        EACH_BLOCK_AT (block, cache, start) {
            const struct translation *translation =
                block->body != 0 ? cache_translation_of(cache, block) : NULL;
            if (translation != NULL && (translation->summary.has_actions || !needs_actions) &&
                pc - start < translation->summary.bytes) {
                cache_drop(cache, block);
                dropped++;
            }
        }
    }
    return dropped;
}

bool translate_probed(struct translator *t, struct block *block)
{
    if (!bb_decode(&t->bb, &t->map, block->pc))
        return false;
    t->cache.hot.at += PROBE_COLD_BYTES + PROBE_HOT_BYTES;
    block->probed = emit_replacement(t, block, true);
    return true;
}
