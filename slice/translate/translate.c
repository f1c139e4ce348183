#include "slice/translate/translate.h"

#include "slice/emit/relocate.h"
#include "slice/emit/transfers.h"
#include "slice/instrument/marks.h"
#include "slice/translate/countdown.h"
#include "slice/weave/sums.h"
#include "slice/weave/weave.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* Blocks laid end to end along the branches not taken. Later ones may never run, so a run is
     * shorter where actions make blocks costly. */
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
    size_t index; /* before this instruction */
    uint64_t *count;
};

/* The cheapest place in the block. Any will do, as a fault is accounted for exactly. */
static struct counter_place place_counter(const struct draft *draft, uint64_t *count)
{
    const unsigned changed_by_inc = FLAGS_STATUS & ~FLAG_CF;
    for (size_t i = 0; i < draft->length; i++) {
        if ((draft->dead_flags[i] & changed_by_inc) == changed_by_inc)
            return (struct counter_place){COUNT_IN_FLAGS, i, count};
    }
    if (instruction_is_indirect(draft_last(draft)))
        return (struct counter_place){COUNT_IN_LOOKUP, draft->length, count};
    for (size_t i = 0; i < draft->length; i++) {
        if (draft->dead_registers[i] != 0)
            return (struct counter_place){COUNT_IN_REGISTER, i, count};
    }
    return (struct counter_place){COUNT_IN_REGISTER, 0, count};
}

static void emit_counter(struct translator *t, struct counter_place place)
{
    struct weaver *w = &t->weaver;
    if (place.way == COUNT_IN_FLAGS) {
        emit_increment(&t->cache.hot, place.count);
        t->counters->counters_in_dead_flags++;
        return;
    }
    uint16_t spare = loans_spare(w);
    emit_count_in(&t->cache.hot, spare != 0 ? (enum gpr)__builtin_ctz(spare) : loans_take(w),
                  place.count);
    t->counters->counters_in_dead_register += spare != 0;
}

static void emit_linked_jump(struct translator *t, guest_addr target)
{
    cache_link(&t->cache, emit_jump(&t->cache.hot, t->cache.hot.at), target);
}

static void emit_lookup(struct translator *t, const struct instruction *transfer,
                        struct counter_place place)
{
    struct cache *cache = &t->cache;
    struct jit_context *context = cache->context;
    struct emitter *e = &cache->hot;
    transfer_begin_lookup(cache, e, transfer);
    if (weave_has_actions(&t->weaver, AT_TAKEN)) {
        emit_load(e, R11, &context->spills[R11]);
        weave_after(&t->weaver, AT_TAKEN);
        emit_store(e, &context->spills[R11], R11);
        emit_load(e, R11, &context->indirect_target);
    }
    transfer_finish_lookup(cache, e, place.way == COUNT_IN_LOOKUP ? place.count : NULL);
}

static code_offset emit_pad(struct translator *t, guest_addr pc)
{
    struct cache *cache = &t->cache;
    code_offset pad = cache_offset(cache, cache->hot.at);
    transfer_begin_pad(cache, &cache->hot, pc, t->checks_targets);
    transfer_finish_pad(cache, &cache->hot);
    return pad;
}

/* For each piece of the block's own bytes:
 *     mov rcx, address; mov ecx, [rcx]; lea ecx, [rcx - bytes]; jrcxz 1f; jmp stale; 1: */
static void emit_staleness_check(struct cache *cache, struct range code)
{
    struct emitter *e = &cache->hot;
    const uint64_t *spill = &cache->context->spills[RCX];
    uint8_t *exit = cache_add_exit(cache, (struct exit){.kind = EXIT_STALE, .pc = code.start});
    uint8_t *stale = cache->cold.at;
    emit_load(&cache->cold, RCX, spill);
    emit_jump(&cache->cold, exit);

    emit_store(e, spill, RCX);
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
    emit_load(e, RCX, spill);
}

/* The engine carries the instruction out, and comes back for the actions after it, if any. */
static void emit_exit_after(struct translator *t, const struct instruction *instruction)
{
    struct cache *cache = &t->cache;
    struct exit exit = {
        .kind = EXIT_INSTRUCTION, .detail = instruction->flow, .pc = instruction_end(instruction)};
    exit.branch = cache_offset(cache, cache->hot.at + JUMP_BYTES);
    exit.has_actions_after = weave_has_actions(&t->weaver, AT_AFTER);
    emit_jump(&cache->hot, cache_add_exit(cache, exit));
    if (!exit.has_actions_after)
        return;
    weave_after(&t->weaver, AT_AFTER);
    emit_jump(&cache->hot,
              cache_add_exit(cache, (struct exit){.kind = EXIT_FINISHED, .pc = exit.pc}));
}

/* mov [operand_address], where it stores; the instruction */
static void emit_state_save(struct cache *cache, const struct instruction *instruction)
{
    struct jit_context *context = cache->context;
    emit_store(&cache->hot, &context->spills[R11], R11);
    relocate_operand_address(&cache->hot, instruction);
    if (instruction->segment_prefix != 0)
        emit_constant(&cache->hot, R11, 0); /* not known */
    emit_store(&cache->hot, &context->operand_address, R11);
    emit_load(&cache->hot, R11, &context->spills[R11]);
    relocate_instruction(&cache->hot, context, instruction, 0);
}

/* Actions take the bases from the context. */
static void emit_segment_bases_copy(struct cache *cache)
{
    struct jit_context *context = cache->context;
    emit_store(&cache->hot, &context->spills[R11], R11);
    emit_read_base(&cache->hot, R11, SEGMENT_FS);
    emit_store(&cache->hot, &context->registers.fs_base, R11);
    emit_read_base(&cache->hot, R11, SEGMENT_GS);
    emit_store(&cache->hot, &context->registers.gs_base, R11);
    emit_load(&cache->hot, R11, &context->spills[R11]);
}

static void emit_plain(struct translator *t, const struct instruction *instruction,
                       struct span *span)
{
    struct weaver *w = &t->weaver;
    if (!weave_repetitions(w)) {
        loans_give_back_for(w, instruction);
        span->pending = w->loans.pending;
        span->buffer = w->loans.buffer;
        relocate_instruction(&t->cache.hot, t->cache.context, instruction, loans_spare(w));
    }
    if (instruction->sets_segment_base)
        emit_segment_bases_copy(&t->cache);
    weave_after(w, AT_AFTER);
}

static void emit_taken_path(struct translator *t, const struct instruction *instruction)
{
    weave_after(&t->weaver, AT_TAKEN);
    emit_linked_jump(t, instruction->target);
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
    } else if (weave_has_actions(&t->weaver, AT_TAKEN)) {
        not_taken = emit_branch(e, instruction->condition ^ 1U, e->at);
    } else {
        cache_link(&t->cache, emit_branch(e, instruction->condition, e->at), instruction->target);
    }
    if (not_taken != NULL) {
        emit_taken_path(t, instruction);
        patch_branch(not_taken, e->at);
    }
    weave_after(&t->weaver, AT_AFTER);
}

/* For an instruction that ends its block. Returns whether control can fall out of the end. */
static bool emit_last(struct translator *t, const struct instruction *instruction,
                      struct counter_place place)
{
    loans_give_back_all(&t->weaver);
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
    case FLOW_JUMP_INDIRECT:
    case FLOW_CALL_INDIRECT:
    case FLOW_RETURN:
        emit_lookup(t, instruction, place);
        return false;
    case FLOW_SAVE_X87:
    case FLOW_SAVE_LEGACY:
    case FLOW_SAVE_ALL:
    case FLOW_SAVE_IN_USE:
        emit_state_save(&t->cache, instruction);
        emit_exit_after(t, instruction);
        return false;
    case FLOW_READ_CONTROL:
        emit_bytes(&t->cache.hot, instruction->bytes, instruction->length);
        emit_exit_after(t, instruction);
        return false;
    default:
        emit_exit_after(t, instruction);
        return false;
    }
}

/* Writes one instruction with its actions. Returns whether control can fall out of the end. */
static bool emit_span(struct translator *t, const struct sdbi_insn *insn,
                      struct counter_place place)
{
    const uint8_t *start = t->cache.hot.at;
    struct span span = {0};
    bool falls_through = true;
    weave_go_to(&t->weaver, insn);
    if (t->weaver.position == place.index)
        emit_counter(t, place);
    weave_before(&t->weaver);
    if (insn->instruction->flow == FLOW_NEXT)
        emit_plain(t, insn->instruction, &span);
    else
        falls_through = emit_last(t, insn->instruction, place);
    assert(t->cache.hot.at - start <= UINT16_MAX);
    span.bytes = (uint16_t)(t->cache.hot.at - start);
    utarray_push_back(&t->cache.spans, &span);
    return falls_through;
}

/* What comes before a block's first instruction. Returns whether the block is still plain. */
static bool emit_entrance(struct translator *t, struct block *block)
{
    struct cache *cache = &t->cache;
    const struct draft *draft = &t->draft;
    block->flags_live = t->traits.keeps_flags || draft->dead_flags[0] != FLAGS_STATUS;
    /* What follows a block without a branch has decided where it ends. */
    uint64_t beyond = draft_last(draft)->flow == FLOW_NEXT ? INSTRUCTION_MAX_BYTES : 0;
    code_map_note_block(&t->map, (struct range){draft->code.start, draft->code.end + beyond});
    if (draft->is_volatile)
        emit_staleness_check(cache, draft->code);
    enum mark mark = marks_find(block->pc);
    bool stops = mark != MARK_NONE && t->traits.stops_at[mark];
    if (stops) {
        struct exit exit = {.kind = EXIT_MARK,
                            .detail = (uint8_t)mark,
                            .pc = block->pc,
                            .branch = cache_offset(cache, cache->hot.at + JUMP_BYTES)};
        emit_jump(&cache->hot, cache_add_exit(cache, exit));
    }
    if (t->traits.counts_down)
        countdown_emit(cache, block->pc, draft->length, block->flags_live);
    return !stops && !t->traits.counts_down;
}

/* Writes the draft at the end of the hot code; `block` is NULL for a piece. Returns whether control
 * can fall out of it. */
static bool emit_draft(struct translator *t, struct block *block)
{
    struct cache *cache = &t->cache;
    struct draft *draft = &t->draft;
    struct sdbi_block *plan = plan_make(t->tool, draft, draft->length, &cache->adds);
    t->defers_sums = t->defers_sums && (t->careful || sums_are_all(plan, t->counters));
    size_t deferred = t->defers_sums && !t->careful ? sums_defer(cache, plan) : 0;
    t->has_deferred |= deferred > 0;
    t->last_is_slow = utarray_len(&plan->actions) > 0 || t->traits.counts_down;
    t->has_actions |= t->last_is_slow;
    draft_find_liveness(draft, t->careful);
    bool is_plain = block != NULL && emit_entrance(t, block);

    t->weaver = (struct weaver){.cache = cache,
                                .counters = t->counters,
                                .careful = t->careful,
                                .checks_targets = t->checks_targets};
    weave_begin_block(&t->weaver, plan);
    struct counter_place place = {COUNT_NOWHERE, UINT8_MAX, NULL};
    if (!t->traits.counts_down || utarray_len(&cache->adds) > plan->first_add)
        place = place_counter(draft, &cache->counts[utarray_len(&cache->translations)]);
    struct translation translation = {
        .pc = draft->code.start,
        .code = cache_offset(cache, cache->hot.at),
        .first_add = (uint32_t)plan->first_add,
        .first_span = utarray_len(&cache->spans),
        .length = (uint8_t)draft->length,
        .counted_from = (uint8_t)place.index,
        .origin_back = (uint16_t)(draft->code.start - draft->origin),
        .deferred = (uint16_t)deferred,
        .outline = draft_outline(draft),
    };
    translation.outline.is_plain &= is_plain && !t->careful && !t->last_is_slow;
    utarray_push_back(&cache->translations, &translation);

    bool falls_through = false;
    for (size_t i = 0; i < draft->length; i++)
        falls_through = emit_span(t, &plan->insns[i], place);
    t->counters->blocks_translated++;
    return falls_through;
}

/* Writes a copy that is no block's entry, and returns where. */
static code_offset emit_replacement(struct translator *t, struct block *block)
{
    code_offset start = cache_offset(&t->cache, t->cache.hot.at);
    if (emit_draft(t, block))
        emit_linked_jump(t, t->draft.code.end);
    return start;
}

/* Writes the draft and the new blocks that it falls into. */
static void emit_run(struct translator *t)
{
    struct cache *cache = &t->cache;
    const uint8_t *limit = cache->hot.at + RUN_MAX_BYTES;
    for (size_t count = 1;; count++) {
        struct block *block = cache_add_block(cache, t->draft.code.start);
        block->entry = block->body = cache_offset(cache, cache->hot.at);
        if (!emit_draft(t, block))
            return;
        guest_addr next = t->draft.code.end;
        bool goes_on = t->last_is_slow && count < RUN_MAX_BLOCKS && cache->hot.at < limit &&
                       draft_last(&t->draft)->flow == FLOW_BRANCH &&
                       page_floor(next + INSTRUCTION_MAX_BYTES) == page_floor(next - 1) &&
                       cache_find_block(cache, next) == NULL;
        if (goes_on)
            draft_decode(&t->draft, &t->map, next);
        if (!goes_on || t->draft.length == 0) {
            emit_linked_jump(t, next);
            return;
        }
    }
}

struct block *translate_block(struct translator *t, guest_addr pc, bool indirect)
{
    struct cache *cache = &t->cache;
    struct block *block = cache_find_block(cache, pc);
    if (block == NULL || block->body == 0) {
        draft_decode(&t->draft, &t->map, pc);
        if (t->draft.length == 0)
            return NULL;
    }
    if (block == NULL) {
        code_offset pad = indirect ? emit_pad(t, pc) : 0;
        emit_run(t);
        block = cache_find_block(cache, pc);
        block->pad = pad;
    } else if (block->body == 0) {
        block->body = emit_replacement(t, block);
        cache_redirect(cache, block, cache_code(cache, block->body));
    }
    if (indirect && block->pad == 0) {
        block->pad = emit_pad(t, pc);
        emit_jump(&cache->hot, cache_code(cache, block->entry));
    }
    return block;
}

code_offset translate_piece(struct translator *t, bool ends_block)
{
    struct cache *cache = &t->cache;
    if (ends_block)
        return emit_replacement(t, NULL);
    code_offset start = cache_offset(cache, cache->hot.at);
    emit_draft(t, NULL);
    emit_jump(&cache->hot, cache_add_exit(cache, (struct exit){.pc = t->draft.code.end}));
    return start;
}

bool translate_over_jump(struct translator *t, guest_addr pc, code_offset displacement)
{
    struct cache *cache = &t->cache;
    uint8_t *jump = cache_code(cache, displacement) - 1;
    if (jump + JUMP_BYTES != cache->hot.at || *jump != OPCODE_JUMP ||
        cache_find_block(cache, pc) != NULL)
        return false;
    draft_decode(&t->draft, &t->map, pc);
    if (t->draft.length == 0)
        return false;
    cache->hot.at = jump;
    emit_run(t);
    return true;
}

bool translate_probed(struct translator *t, struct block *block)
{
    draft_decode(&t->draft, &t->map, block->pc);
    if (t->draft.length == 0)
        return false;
    t->cache.hot.at += PROBE_HOT_BYTES;
    block->probed = emit_replacement(t, block);
    return true;
}
