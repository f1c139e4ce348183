#include "slice/jit/actions/actions.h"

#include "slice/jit/actions/emitters.h"
#include "slice/jit/cache/sequences.h"

static bool fits_32_bits(uint64_t number)
{
    return number == (uint64_t)(int32_t)number;
}

static void emit_store_value(struct action_writer *w, struct memory place, unsigned bytes,
                             sdbi_value value)
{
    uint64_t number;
    uint16_t busy = w->busy;
    if (value_is_constant(w, value, &number) && (bytes < 8 || fits_32_bits(number)))
        emit_store_constant(&w->cache->hot, bytes, place, (uint32_t)number);
    else
        emit_on_memory(&w->cache->hot, OPCODE_STORE, bytes, value_fetch(w, value), place);
    w->busy = busy;
}

static struct memory reach_variable(struct action_writer *w, uint64_t variable)
{
    enum gpr address = spills_reserve(w);
    emit_constant(&w->cache->hot, address, variable);
    return memory_at(address, 0);
}

/* add [variable], amount; or where the flags are live,
 * mov sum, [variable]; lea sum, [sum + amount]; mov [variable], sum */
static void emit_sum(struct action_writer *w, const struct action *action)
{
    struct emitter *e = &w->cache->hot;
    sdbi_value value = action->values.list[0];
    uint64_t number;
    bool is_small = value_is_constant(w, value, &number) && fits_32_bits(number);
    int amount = is_small ? NO_REGISTER : (int)value_fetch(w, value);
    struct memory variable = reach_variable(w, action->target);
    if (is_small && action->bytes >= 4 && spills_flags_are_free(w)) {
        emit_on_memory(e, OPCODE_WITH_CONSTANT, action->bytes, ARITHMETIC_ADD, variable);
        emit_u32(e, (uint32_t)number);
        return;
    }
    enum gpr sum = spills_reserve(w);
    emit_on_memory(e, OPCODE_LOAD, action->bytes, sum, variable);
    /* rsp cannot be an index. */
    emit_on_memory(e, OPCODE_LEA, 8, sum,
                   is_small ? memory_at(sum, (int32_t)number)
                            : (struct memory){amount, (int)sum, 1, 0});
    emit_on_memory(e, OPCODE_STORE, action->bytes, sum, variable);
}

static void emit_record(struct action_writer *w, const struct action *action)
{
    struct memory record = spills_claim_record(w, (unsigned)action->target,
                                               (unsigned)buffers[action->target].record_size);
    for (size_t i = 0; i < action->values.count; i++) {
        sdbi_value member = action->values.list[i];
        emit_store_value(w, memory_at(record.base, record.displacement + member.offset_),
                         member.size_, member);
    }
}

static void emit_retag(struct action_writer *w, uint32_t tag)
{
    spills_store_cursor(w);
    spills_restore_all(w);
    emit_store_u32(&w->cache->hot, &w->cache->context->exit_tag, tag);
    value_emit_service(w, EXIT_RETAG, 0);
}

/* Returns the branch that skips the actions of a test, or NULL for another action. */
static uint8_t *emit_action(struct action_writer *w, const struct action *action)
{
    w->busy = 0;
    /* Reading the target may fault, and the records before it must not be lost then. */
    if (action_takes(action, VALUE_TARGET) && instruction_is_indirect(w->insn->instruction))
        spills_store_cursor(w);
    if (action->kind >= ACTION_SET) {
        change_emit(w, action);
        return NULL;
    }
    if (action->kind == ACTION_ADD)
        emit_sum(w, action);
    else if (action->kind == ACTION_STORE)
        emit_store_value(w, reach_variable(w, action->target), action->bytes,
                         action->values.list[0]);
    else if (action->kind == ACTION_RECORD)
        emit_record(w, action);
    else if (action->kind == ACTION_SWITCH_TALLY)
        tallies_emit_switch(w);
    else if (action->kind == ACTION_RETAG)
        emit_retag(w, (uint32_t)action->target);
    else if (action->kind != ACTION_NOTHING)
        call_emit(w, action);
    if (action->result != 0) {
        w->busy = 1U << RAX;
        emit_on_memory(&w->cache->hot, OPCODE_STORE, action->bytes, RAX,
                       reach_variable(w, action->result));
    }
    if (action->kind != ACTION_TEST)
        return NULL;
    spills_store_cursor(w);
    emit_on_register(&w->cache->hot, OPCODE_TEST, action->bytes, RAX, RAX);
    return emit_branch(&w->cache->hot, CONDITION_EQUAL, w->cache->hot.at);
}

/* The actions at a point that depend on `test`. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as tests are nested, within 100 actions */
static void emit_point(struct action_writer *w, enum where where, size_t operand, uint32_t test)
{
    const struct access *accesses = w->insn->instruction->accesses;
    w->where = where;
    ACTION_FOREACH (action, w->insn) {
        if (action->where != where || action->operand != operand || action->test != test)
            continue;
        if (action->kind == ACTION_TOUCH || action->kind == ACTION_TALLY) {
            if (where == AT_ACCESS && access_goes_by_element(&accesses[operand]))
                (action->kind == ACTION_TOUCH ? touches_emit_element
                                              : tallies_emit_element)(w, action);
            continue;
        }
        uint32_t name = (uint32_t)utarray_eltidx(&w->insn->block->actions, action) + 1;
        if (action->kind == ACTION_FILTER) {
            struct filter_detour detour = filter_begin_detour(w, action);
            emit_point(w, where, operand, name);
            filter_end_detour(w, detour);
            continue;
        }
        uint8_t *skip = emit_action(w, action);
        if (skip == NULL)
            continue;
        struct spills fork_state = spills_fork(w);
        emit_point(w, where, operand, name);
        spills_join(w, fork_state);
        patch_branch(skip, w->cache->hot.at);
    }
    w->busy = 0;
}

void actions_begin_block(struct action_writer *w, struct sdbi_block *plan)
{
    w->bb = plan->bb;
    w->horizon = plan->length - 1;
    while (!w->is_in_tier2 && w->horizon > 0 && plan->insns[w->horizon].first_action == 0)
        w->horizon--;
    touches_plan(w, plan);
}

void actions_go_to(struct action_writer *w, const struct sdbi_insn *insn)
{
    w->insn = insn;
    spills_move_to(w, (size_t)(insn - insn->block->insns));
}

bool actions_exist_at(const struct action_writer *w, enum where where)
{
    ACTION_FOREACH (action, w->insn) {
        if (action->where == where)
            return true;
    }
    return false;
}

static void emit_accesses(struct action_writer *w)
{
    const struct instruction *instruction = w->insn->instruction;
    for (size_t i = 0; i < instruction->access_count; i++) {
        const struct access *access = &instruction->accesses[i];
        if (!access_goes_by_element(access) || access->shape == SHAPE_REPEATED) {
            emit_point(w, AT_ACCESS, i, 0);
            continue;
        }
        struct element_loop loop = elements_begin_loop(w, access);
        emit_point(w, AT_ACCESS, i, 0);
        elements_end_loop(w, loop);
    }
}

void actions_emit_before(struct action_writer *w)
{
    const struct instruction *instruction = w->insn->instruction;
    tallies_emit_due(w);
    touches_emit_due(w);
    if (w->insn->first_action == 0)
        return;
    spills_restore(w, instruction->registers_named & instruction->registers_read);
    emit_point(w, AT_BEFORE, 0, 0);
    if (instruction->repeat != REPEAT_NONE)
        return;
    if (actions_exist_at(w, AT_ACCESS))
        emit_accesses(w);
    emit_point(w, AT_STEP, 0, 0);
}

static void emit_without_repeat(struct emitter *e, const struct instruction *instruction)
{
    /* The last byte is the opcode. A REX prefix before `rep` is ignored, and would take effect if
     * `rep` were dropped. So `rep` is replaced by a prefix that changes nothing: fs, gs or cs. */
    const uint8_t filler = instruction->segment_prefix != 0 ? instruction->segment_prefix : 0x2e;
    for (size_t i = 0; i < instruction->length; i++) {
        uint8_t byte = instruction->bytes[i];
        emit_u8(e, byte == 0xf2 || byte == 0xf3 ? filler : byte);
    }
}

/* jrcxz, or jecxz, over so many bytes */
static void emit_count_test(struct emitter *e, const struct instruction *instruction, uint8_t bytes)
{
    if (instruction->address_32)
        emit_u8(e, 0x67);
    EMIT(e, 0xe3, bytes);
}

/* jrcxz 1f; jmp 2f; 1: jmp, to be patched; 2: */
static uint8_t *emit_jump_if_spent(struct emitter *e, const struct instruction *instruction)
{
    emit_count_test(e, instruction, 2);
    EMIT(e, 0xeb, JUMP_BYTES);
    return emit_jump(e, e->at);
}

/*       if rcx is 0: jmp step
 * head: the actions of each access
 * step: those before a step
 *       if rcx is 0: jmp end
 *       the instruction, once
 *       lea rcx, [rcx - 1]
 * end:  those after a step
 *       jne out, or je out            if it compares
 *       if rcx is 0: jmp out
 *       those on a repeat
 *       jmp head
 * out:
 *
 * With no actions before a step, the first jump goes to `end`, and the second is left out. */
static void emit_repetitions_singly(struct action_writer *w)
{
    const struct instruction *instruction = w->insn->instruction;
    struct emitter *e = &w->cache->hot;
    spills_restore_all(w);
    uint8_t *if_spent = emit_jump_if_spent(e, instruction), *head = e->at, *way_out = NULL;
    emit_accesses(w);
    spills_restore_all(w);
    if (actions_exist_at(w, AT_STEP)) {
        patch_branch(if_spent, e->at);
        emit_point(w, AT_STEP, 0, 0);
        spills_restore_all(w);
        if_spent = emit_jump_if_spent(e, instruction);
    }
    const uint8_t *start = e->at;
    emit_without_repeat(e, instruction);
    w->repeats_singly = true;
    fault_sites_note(w, start, NO_REGISTER);
    w->repeats_singly = false;
    emit_on_memory(e, OPCODE_LEA, instruction->address_32 ? 4 : 8, RCX, memory_at(RCX, -1));
    patch_branch(if_spent, e->at);
    emit_point(w, AT_STEP_END, 0, 0);
    spills_restore_all(w);
    if (instruction->repeat != REPEAT_COUNT)
        way_out = emit_branch(
            e, instruction->repeat == REPEAT_WHILE_EQUAL ? CONDITION_NOT_EQUAL : CONDITION_EQUAL,
            e->at);
    if (actions_exist_at(w, AT_REPEAT)) {
        if_spent = emit_jump_if_spent(e, instruction);
        emit_point(w, AT_REPEAT, 0, 0);
        spills_restore_all(w);
        emit_jump(e, head);
        patch_branch(if_spent, e->at);
    } else {
        emit_count_test(e, instruction, JUMP_BYTES);
        emit_jump(e, head);
    }
    if (way_out != NULL)
        patch_branch(way_out, e->at);
}

/* Whether the actions of a `rep`'s steps can all be done before it. */
static bool may_repeat_at_once(const struct action_writer *w)
{
    const struct instruction *instruction = w->insn->instruction;
    bool may = !w->is_precise && instruction->repeat == REPEAT_COUNT && !instruction->address_32 &&
               instruction->segment_prefix == 0;
    ACTION_FOREACH (action, w->insn) {
        uint64_t amount;
        if (action->where >= AT_REPEAT && action->where <= AT_STEP_END)
            may &= (action->where == AT_ACCESS || action->where == AT_REPEAT) &&
                   action->test == 0 &&
                   (action->kind == ACTION_TOUCH || action->kind == ACTION_TALLY ||
                    (action->kind == ACTION_ADD &&
                     value_is_constant(w, action->values.list[0], &amount) && amount == 1));
    }
    return may;
}

static void add_at_once(struct action_writer *w, enum where where, sdbi_value amount)
{
    w->where = where;
    ACTION_FOREACH (action, w->insn) {
        if (action->where != where || action->kind != ACTION_ADD)
            continue;
        struct action all = *action;
        all.values.list[0] = amount;
        emit_action(w, &all);
    }
}

static void emit_actions_of_all_steps(struct action_writer *w)
{
    if (actions_exist_at(w, AT_REPEAT)) {
        spills_restore_all(w);
        uint8_t *if_spent = emit_jump_if_spent(&w->cache->hot, w->insn->instruction);
        add_at_once(w, AT_REPEAT, sdbi_register(SDBI_RCX));
        add_at_once(w, AT_REPEAT, sdbi_constant(UINT64_MAX));
        spills_restore_all(w);
        patch_branch(if_spent, w->cache->hot.at);
    }
    add_at_once(w, AT_ACCESS, sdbi_register(SDBI_RCX));
    tallies_emit_repetitions(w);
    touches_emit_repetitions(w);
}

/* After wrfsbase or wrgsbase: actions read the bases from the context, so it must follow. */
static void emit_segment_bases_copy(struct cache *cache)
{
    struct jit_context *context = cache->context;
    emit_store(&cache->hot, &context->scratch[R11], R11);
    emit_read_base(&cache->hot, R11, SEGMENT_FS);
    emit_store(&cache->hot, &context->saved.registers.fs_base, R11);
    emit_read_base(&cache->hot, R11, SEGMENT_GS);
    emit_store(&cache->hot, &context->saved.registers.gs_base, R11);
    emit_load(&cache->hot, R11, &context->scratch[R11]);
}

void actions_emit_instruction(struct action_writer *w, struct span *span)
{
    const struct instruction *instruction = w->insn->instruction;
    const bool has_steps = instruction->repeat != REPEAT_NONE &&
                           (actions_exist_at(w, AT_ACCESS) || actions_exist_at(w, AT_STEP) ||
                            actions_exist_at(w, AT_STEP_END) || actions_exist_at(w, AT_REPEAT));
    const uint8_t *start = NULL;
    if (has_steps && !may_repeat_at_once(w)) {
        emit_repetitions_singly(w);
    } else {
        if (has_steps)
            emit_actions_of_all_steps(w);
        spills_restore_for(w, instruction);
        span->pending = w->spills.pending;
        span->buffer = w->spills.buffer;
        start = w->cache->hot.at;
        const int borrowed = relocate_instruction(&w->cache->hot, w->cache->context->scratch,
                                                  instruction, spills_spare(w));
        fault_sites_note(w, start, borrowed);
    }
    if (instruction->sets_segment_base)
        emit_segment_bases_copy(w->cache);
    actions_emit_after(w, AT_AFTER);
    if (start != NULL)
        fault_sites_note_after_repeat(w, start);
}

void actions_emit_skipped(struct action_writer *w)
{
    if (w->insn->instruction->repeat != REPEAT_NONE) {
        emit_point(w, AT_STEP, 0, 0);
        emit_point(w, AT_STEP_END, 0, 0);
    }
    actions_emit_after(w, AT_AFTER);
}

void actions_begin_lookup(struct action_writer *w, const struct instruction *transfer)
{
    spills_store_cursor(w);
    spills_restore(w, transfer->registers_named);
    spills_reserve_these(w, REG_BIT(R11));
    fault_sites_note_here(w);
    transfer_begin_lookup(w->cache, &w->cache->hot, transfer);
    if (w->insn != NULL && actions_exist_at(w, AT_TAKEN)) {
        actions_emit_after(w, AT_TAKEN);
        spills_reserve_these(w, REG_BIT(R11));
        emit_load(&w->cache->hot, R11, &w->cache->context->indirect_target);
    }
    spills_join(w, spills_in_lookup(w->cache));
}

void actions_emit_after(struct action_writer *w, enum where where)
{
    spills_move_to(w, (size_t)(w->insn - w->insn->block->insns) + 1);
    emit_point(w, where, 0, 0);
}
