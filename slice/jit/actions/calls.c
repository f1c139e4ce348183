/* Code that calls a tool's routine: inlined, light, full, or by way of the engine. */
#include "slice/jit/actions/copies.h"
#include "slice/jit/actions/emitters.h"
#include "slice/jit/actions/routine.h"

static void store_value(struct action_writer *w, const void *slot, sdbi_value value)
{
    emit_store(&w->cache->hot, slot, value_fetch(w, value));
    w->busy = 0;
}

/* The switch to the engine saves everything, so nothing need be spilled for it. */
static void emit_by_engine(struct action_writer *w, const struct action *action)
{
    struct jit_context *context = w->cache->context;
    spills_store_cursor(w); /* the routine may end the slice */
    for (size_t i = 0; i < action->values.count; i++)
        store_value(w, &context->arguments[i], action->values.list[i]);
    store_value(w, &context->service_value, sdbi_constant(action->target));
    if (action_takes(action, VALUE_CONTEXT)) {
        store_value(w, &context->saved.registers.pc, sdbi_register(SDBI_RIP));
        spills_restore_all(w);
    }
    value_emit_service(w, EXIT_CALL, 0);
    if (action->kind == ACTION_TEST)
        spills_reserve_flags(w);
    if (action->kind == ACTION_TEST || action->result != 0) {
        spills_reserve_these(w, REG_BIT(RAX));
        emit_load(&w->cache->hot, RAX, &context->service_value);
    }
    w->counters->calls_by_engine++;
}

static void load_arguments(struct action_writer *w, const struct action *action,
                           const struct routine_usage *usage)
{
    for (size_t i = 0; i < action->values.count && i < COUNT_OF(argument_registers); i++) {
        enum gpr reg = argument_registers[i];
        if (usage->reads & REG_BIT(reg)) {
            spills_reserve_these(w, REG_BIT(reg));
            value_load(w, reg, action->values.list[i]);
        }
    }
    if (usage->changes_flags || action->kind == ACTION_TEST)
        spills_reserve_flags(w);
    spills_reserve_these(w, usage->clobbers);
}

/* The routine's branches all lead forwards. Each `ret` but the last becomes a jump to the end. */
static void emit_inline(struct action_writer *w, const struct routine *routine)
{
    struct emitter *e = &w->cache->hot;
    const struct instruction *code = routine->code, *last = code + routine->length - 1;
    uint8_t *branches[ROUTINE_MAX_INLINED] = {0};
    struct inlined_call note = {.code = cache_offset(w->cache, e->at), .routine = code->pc};
    for (size_t i = 0; i < routine->length; i++) {
        for (size_t from = 0; from < i; from++) {
            uint64_t target = code[from].flow == FLOW_RETURN ? last->pc : code[from].target;
            if (branches[from] != NULL && target == code[i].pc)
                patch_branch(branches[from], e->at);
        }
        if (code[i].flow == FLOW_NEXT)
            relocate_instruction(e, w->cache->context->scratch, &code[i],
                                 spills_spare(w) & (uint16_t)~code[i].registers_named);
        else if (code[i].flow == FLOW_BRANCH)
            branches[i] = emit_branch(e, code[i].condition, e->at);
        else if (&code[i] != last)
            branches[i] = emit_jump(e, e->at);
    }
    note.end = cache_offset(w->cache, e->at);
    utarray_push_back(&w->cache->inlined_calls, &note);
    w->counters->calls_inlined++;
}

/* mov [rsp's place], rsp; mov rsp, [engine_stack]; lea rsp, [rsp - 8] */
static void emit_to_engine_stack(struct action_writer *w)
{
    struct emitter *e = &w->cache->hot;
    emit_store(e, &w->cache->context->spills[RSP], RSP);
    emit_load(e, RSP, &w->cache->context->engine_stack);
    emit_add(e, RSP, -LIGHT_CALL_PADDING);
}

static void emit_light(struct action_writer *w, const struct routine *routine)
{
    struct emitter *e = &w->cache->hot;
    struct jit_context *context = w->cache->context;
    routine_emit_vector_saves(e, context, &routine->usage);
    emit_to_engine_stack(w);
    emit_call_through(e, cache_add_literal(w->cache, routine->address));
    emit_load(e, RSP, &context->spills[RSP]);
    routine_emit_vector_restores(e, context, &routine->usage);
    w->counters->calls_light++;
}

/* For sdbi_all_registers. */
static void emit_context(struct action_writer *w)
{
    struct emitter *e = &w->cache->hot;
    struct jit_context *context = w->cache->context;
    struct registers *saved = &context->saved.registers;
    store_value(w, &saved->pc, sdbi_register(SDBI_RIP));
    spills_restore_all(w);
    emit_store(e, &saved->gpr[RAX], RAX);
    emit_slot_address(e, RAX, context);
    emit_to_engine_stack(w);
    emit_call_through(e, cache_add_literal(w->cache, (uint64_t)full_call_store_context));
    emit_load(e, RSP, &context->spills[RSP]);
    emit_store(e, &saved->gpr[RSP], RSP);
    emit_load(e, RAX, &saved->gpr[RAX]);
}

/* The arguments; on the engine's stack, call the copy; jnz to an EXIT_CALLED */
static void emit_full(struct action_writer *w, const struct action *action, const uint8_t *entry)
{
    static const struct routine_usage usage = {
        .reads = UINT16_MAX, .clobbers = REG_BIT(RAX), .changes_flags = true};
    struct emitter *e = &w->cache->hot;
    struct jit_context *context = w->cache->context;
    spills_store_cursor(w); /* the routine may end the slice */
    for (size_t i = COUNT_OF(argument_registers); i < action->values.count; i++)
        store_value(w, &context->arguments[i], action->values.list[i]);
    if (action_takes(action, VALUE_CONTEXT))
        emit_context(w);
    load_arguments(w, action, &usage);
    emit_to_engine_stack(w);
    emit_call(e, entry);
    emit_load(e, RSP, &context->spills[RSP]);
    uint8_t *branch = emit_branch(e, CONDITION_NOT_EQUAL, e->at);
    struct exit exit = {.kind = EXIT_CALLED,
                        .pc = w->insn->instruction->pc,
                        .branch = cache_offset(w->cache, e->at),
                        .completed = w->where > AT_ACCESS};
    patch_branch(branch, cache_add_exit(w->cache, exit));
    w->counters->calls_full++;
}

/* A stop for the debugger must know which instruction its routine was called for. */
static bool needs_engine(const struct action_writer *w)
{
    return w->careful || w->cache->copies.are_barred || sdbi_is_debugged();
}

void call_emit(struct action_writer *w, const struct action *action)
{
    const struct routine *routine = routine_analyse(action->target);
    if (routine->kind == ROUTINE_OPAQUE || action->values.count > COUNT_OF(argument_registers) ||
        action_takes(action, VALUE_CONTEXT)) {
        const uint8_t *entry =
            needs_engine(w) ? NULL
                            : copies_find_entry(w->cache, action->target, action->values.count);
        if (entry != NULL)
            emit_full(w, action, entry);
        else
            emit_by_engine(w, action);
        return;
    }
    load_arguments(w, action, &routine->usage);
    if (routine->kind == ROUTINE_INLINE && !w->careful)
        emit_inline(w, routine);
    else
        emit_light(w, routine);
}

static void emit_set(struct action_writer *w, enum gpr reg, sdbi_value value)
{
    enum gpr holder = value_fetch(w, value);
    if (holder == reg) { /* which may be a spilled register that was free to hold a copy */
        w->spills.spilled &= (uint16_t)~REG_BIT(reg);
    } else {
        spills_restore(w, REG_BIT(reg));
        emit_move(&w->cache->hot, reg, holder);
    }
    w->spills.saved &= (uint16_t)~REG_BIT(reg);
}

/* With nothing spilled or held, the code behind the exit can be entered with any registers. */
void change_emit(struct action_writer *w, const struct action *action)
{
    struct jit_context *context = w->cache->context;
    if (action->kind == ACTION_SET) {
        emit_set(w, (enum gpr)action->target, action->values.list[0]);
        return;
    }
    for (size_t i = 0; i < action->values.count; i++)
        store_value(w, &context->arguments[i], action->values.list[i]);
    store_value(w, &context->service_value, sdbi_constant(action->target));
    store_value(w, &context->replaced, sdbi_constant(action->result));
    store_value(w, &context->saved.registers.pc, sdbi_register(SDBI_RIP));
    spills_restore_all(w);
    value_emit_service(w, EXIT_CHANGE, action->insn);
    w->counters->calls_by_engine++;
}
