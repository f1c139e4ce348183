#include "slice/jit/actions/copies.h"

#include "slice/jit/actions/routine.h"
#include "tools/sdk/loader/loader.h"

#include <sys/param.h>

enum {
    INSTRUCTIONS_MAX =
        4096,            /* of one routine; a longer one gains little, and runs faster in place */
    TARGETS_MAX = 16,    /* of one indirect branch or return */
    WRAPPER_BYTES = 320, /* for a prologue, and for an epilogue */
    HEADROOM_BYTES = 4096,
    STACK_ARGUMENTS = SDBI_MAX_VALUES - COUNT_OF(argument_registers),
};

struct copied_routine {
    uint64_t address;
    struct routine_usage usage; /* the vectors and floats of its first copy so far */
    bool has_stack_arguments;
    uint8_t *prologue, *body, *epilogue;
    uint8_t *landing; /* its return address */
    uint8_t *vector_epilogue;
    uint32_t instructions, last_instruction; /* the latter is a place in the list, plus one */
};

/* One of the two copies of a routine. */
struct copy {
    uint32_t routine;
    bool has_saved_vectors;
};

struct copied_instruction {
    uint64_t original;
    code_offset code;
    uint32_t previous; /* of the same routine; as its `last_instruction` */
    bool has_saved_vectors;
};

/* A branch of a copy that leads to a stub, since it has not been taken yet. */
struct edge {
    uint64_t target; /* 0 if the branch is indirect */
    code_offset displacement, stub;
    struct copy copy;
    uint32_t targets_tested; /* by an indirect branch, before it gets here */
};

/* Besides rax, those that a function may change. */
static const enum gpr pushed[] = {RCX, RDX, RSI, RDI, R8, R9, R10, R11};

static struct full_call *state_of(const struct cache *cache)
{
    return &cache->context->full_call;
}

static struct copied_routine *routine_at(const struct cache *cache, uint32_t number)
{
    return _utarray_eltptr(&cache->copies.routines, number);
}

static bool is_full(const struct cache *cache)
{
    const uint8_t *limit = cache_copies_area(cache) + COPIES_AREA_BYTES - HEADROOM_BYTES;
    return cache->copies.code.at > limit || cache->copies.stubs.at > limit + COPIES_AREA_BYTES;
}

static bool can_grow(const struct cache *cache, struct copy copy)
{
    return !is_full(cache) && routine_at(cache, copy.routine)->instructions < INSTRUCTIONS_MAX;
}

/* A branch whose target is in r11 also needs rcx, to compare with no change to the flags. */
static void emit_borrow(const struct cache *cache, struct emitter *e)
{
    emit_store(e, &state_of(cache)->scratch[R11], R11);
    emit_store(e, &state_of(cache)->scratch[RCX], RCX);
}

static void emit_give_back(const struct cache *cache, struct emitter *e)
{
    emit_load(e, R11, &state_of(cache)->scratch[R11]);
    emit_load(e, RCX, &state_of(cache)->scratch[RCX]);
}

static void emit_call_of_switch(struct cache *cache, struct emitter *e, void (*function)(void))
{
    emit_slot_address(e, R11, cache->context);
    emit_call_through(e, cache_add_literal(cache, (uint64_t)function));
}

/* With rcx and r11 borrowed: lea rsp, [rsp - 128]; call; lea rsp, [rsp + 128] */
static void emit_call_midway(struct cache *cache, struct emitter *e, void (*function)(void))
{
    emit_add(e, RSP, -RED_ZONE_BYTES);
    emit_call_of_switch(cache, e, function);
    emit_add(e, RSP, RED_ZONE_BYTES);
}

/* Switches to the lane's state, and goes on at r11:
 *     mov [target], r11; count; call the switch; give rcx and r11 back; jmp [target] */
static void write_way_out(struct cache *cache, bool has_saved_vectors)
{
    struct emitter *e = &cache->copies.stubs;
    cache->copies.ways_out[has_saved_vectors] = e->at;
    emit_store(e, &state_of(cache)->target, R11);
    emit_constant(e, R11, (uint64_t)cache->copies.switches);
    emit_on_memory(e, OPCODE_LOAD, 8, RCX, memory_at(R11, 0));
    emit_add(e, RCX, 1);
    emit_on_memory(e, OPCODE_STORE, 8, RCX, memory_at(R11, 0));
    if (!has_saved_vectors)
        emit_call_midway(cache, e, full_call_save_vectors);
    emit_call_midway(cache, e, full_call_switch);
    emit_give_back(cache, e);
    emit_jump_through(e, &state_of(cache)->target);
}

/* Goes on in the original at `target`; or if that is 0, at r11, which has been borrowed. */
static void emit_leave(const struct cache *cache, struct emitter *e, struct copy copy,
                       uint64_t target)
{
    if (target != 0) {
        emit_borrow(cache, e);
        emit_constant(e, R11, target);
    }
    emit_jump(e, cache->copies.ways_out[copy.has_saved_vectors]);
}

void copies_reset(struct cache *cache, struct slice_counters *counters)
{
    struct copies *copies = &cache->copies;
    copies->routines.icd.sz = sizeof(struct copied_routine);
    copies->instructions.icd.sz = sizeof(struct copied_instruction);
    copies->edges.icd.sz = sizeof(struct edge);
    utarray_clear(&copies->routines);
    utarray_clear(&copies->instructions);
    utarray_clear(&copies->edges);
    copies->code.at = cache_copies_area(cache);
    copies->stubs.at = copies->code.at + COPIES_AREA_BYTES;
    copies->switches = &counters->full_call_switches;
    state_of(cache)->edge = 0;
}

static int32_t frame_bytes(const struct copied_routine *routine)
{
    return (int32_t)sizeof(uint64_t) * (1 + (routine->has_stack_arguments ? STACK_ARGUMENTS : 0));
}

/*     push each; inc [crossings]; [save xmm registers and MXCSR]
 *     lea rsp, [rsp - 8]; [push the arguments]; push landing; jmp body */
static void write_prologue(struct cache *cache, const struct copied_routine *routine)
{
    struct emitter e = {routine->prologue};
    for (size_t i = 0; i < COUNT_OF(pushed); i++)
        emit_push(&e, pushed[i]);
    emit_increment(&e, (const uint64_t *)&state_of(cache)->crossings);
    routine_emit_vector_saves(&e, cache->context, &routine->usage);
    if (routine->usage.computes_floats)
        emit_store_u32(&e, &state_of(cache)->has_own_mxcsr, true);
    emit_add(&e, RSP, -(int32_t)sizeof(uint64_t));
    for (size_t i = 1; routine->has_stack_arguments && i <= STACK_ARGUMENTS; i++)
        emit_push_slot(&e, &cache->context->arguments[SDBI_MAX_VALUES - i]);
    emit_push_slot(&e, cache_add_literal(cache, (uint64_t)routine->landing));
    emit_jump(&e, routine->body);
    INVARIANT(e.at <= routine->prologue + WRAPPER_BYTES);
}

/*     lea rsp, [rsp + frame]; [restore xmm registers and MXCSR]; inc [crossings]
 *     mov rcx, &runtime.ended; movzx ecx, word [rcx]; or ecx, [edge]; pop each; ret */
static void write_epilogue(const struct cache *cache, const struct copied_routine *routine)
{
    _Static_assert(offsetof(struct runtime, wants_engine) == offsetof(struct runtime, ended) + 1,
                   "one load reads both");
    struct emitter e = {routine->epilogue};
    emit_add(&e, RSP, frame_bytes(routine));
    routine_emit_vector_restores(&e, cache->context, &routine->usage);
    if (routine->usage.computes_floats)
        emit_store_u32(&e, &state_of(cache)->has_own_mxcsr, false);
    emit_increment(&e, (const uint64_t *)&state_of(cache)->crossings);
    emit_constant(&e, RCX, (uint64_t)&runtime.ended);
    emit_on_memory(&e, OPCODE_LOAD_UNSIGNED_16, 4, RCX, memory_at(RCX, 0));
    emit_on_slot(&e, OPCODE_OR, 4, RCX, &state_of(cache)->edge);
    for (size_t i = COUNT_OF(pushed); i-- > 0;)
        emit_pop(&e, pushed[i]);
    emit_return(&e);
    INVARIANT(e.at <= routine->epilogue + WRAPPER_BYTES);
}

/* They are rewritten in place as the copy grows, which it never does during a call. */
static void write_wrapper(struct cache *cache, const struct copied_routine *routine)
{
    write_prologue(cache, routine);
    write_epilogue(cache, routine);
}

static uint8_t *find_code(const struct cache *cache, struct copy copy, uint64_t original)
{
    const struct copied_routine *routine = routine_at(cache, copy.routine);
    if (original == (uint64_t)routine->landing)
        return copy.has_saved_vectors ? routine->vector_epilogue : routine->epilogue;
    for (uint32_t place = routine->last_instruction; place != 0;) {
        const struct copied_instruction *each =
            _utarray_eltptr(&cache->copies.instructions, place - 1);
        if (each->original == original && each->has_saved_vectors == copy.has_saved_vectors)
            return cache_code(cache, each->code);
        place = each->previous;
    }
    return NULL;
}

/* Says that the code of the instruction comes next. */
static void note_code(struct cache *cache, struct copy copy, uint64_t original)
{
    struct copied_routine *routine = routine_at(cache, copy.routine);
    struct copied_instruction note = {original, cache_offset(cache, cache->copies.code.at),
                                      routine->last_instruction, copy.has_saved_vectors};
    utarray_push_back(&cache->copies.instructions, &note);
    routine->last_instruction = utarray_len(&cache->copies.instructions);
    routine->instructions++;
}

/* Aims the branch at a new stub: mov dword [edge], its number; leave the copy */
static void add_edge(struct cache *cache, uint8_t *displacement, struct edge edge)
{
    struct copies *copies = &cache->copies;
    edge.displacement = cache_offset(cache, displacement);
    edge.stub = cache_offset(cache, copies->stubs.at);
    utarray_push_back(&copies->edges, &edge);
    patch_branch(displacement, copies->stubs.at);
    emit_store_u32(&copies->stubs, &state_of(cache)->edge, utarray_len(&copies->edges));
    emit_leave(cache, &copies->stubs, edge.copy, edge.target);
}

static void link_branch(struct cache *cache, struct copy copy, uint8_t *displacement,
                        uint64_t target)
{
    const uint8_t *code = find_code(cache, copy, target);
    if (code != NULL)
        patch_branch(displacement, code);
    else
        add_edge(cache, displacement, (struct edge){.target = target, .copy = copy});
}

/* Returns NEEDS_ALL if it cannot be copied. `usage` takes in what it uses. */
static enum routine_need decode_for_copy(struct instruction *instruction, uint64_t address,
                                         struct routine_usage *usage)
{
    size_t available = MIN(tool_lasting_code_bytes(address), INSTRUCTION_MAX_BYTES);
    if (available == 0 ||
        !instruction_decode(instruction, address, (const uint8_t *)address, available) ||
        instruction->flow > FLOW_RETURN || instruction->flow == FLOW_LOOP ||
        strcmp(instruction->mnemonic, "ud2") == 0)
        return NEEDS_ALL;
    enum routine_need need = routine_note_usage(usage, instruction);
    return usage->uses_thread_data && !relocate_can_drop_fs(instruction) ? NEEDS_ALL : need;
}

/* Puts the target into r11, and has the branch's effect on the stack. */
static void copy_indirect(struct cache *cache, struct copy copy,
                          const struct instruction *instruction)
{
    struct emitter *e = &cache->copies.code;
    emit_borrow(cache, e);
    if (instruction->flow == FLOW_RETURN)
        emit_pop(e, R11);
    else
        relocate_operand(e, instruction, OPCODE_LOAD);
    if (instruction->flow == FLOW_RETURN && instruction->pop_bytes != 0)
        emit_add(e, RSP, instruction->pop_bytes);
    if (instruction->flow == FLOW_CALL_INDIRECT)
        emit_push_slot(e, cache_add_literal(cache, instruction_end(instruction)));
    add_edge(cache, emit_jump(e, e->at), (struct edge){.copy = copy});
}

/* Returns the instruction that is sure to run next, or 0. */
static uint64_t copy_instruction(struct cache *cache, struct copy copy,
                                 const struct instruction *instruction, bool uses_thread_data)
{
    struct emitter *e = &cache->copies.code;
    const uint64_t *scratch = state_of(cache)->scratch;
    switch (instruction->flow) {
    case FLOW_NEXT:
        if (uses_thread_data)
            relocate_without_fs(e, scratch, instruction, cache->context->engine_fs_base);
        else
            relocate_instruction(e, scratch, instruction, 0);
        return instruction_end(instruction);
    case FLOW_CALL:
        emit_push_slot(e, cache_add_literal(cache, instruction_end(instruction)));
        return instruction->target;
    case FLOW_JUMP:
        return instruction->target;
    case FLOW_BRANCH:
        link_branch(cache, copy, emit_branch(e, instruction->condition, e->at),
                    instruction->target);
        link_branch(cache, copy, emit_jump(e, e->at), instruction_end(instruction));
        return 0;
    default:
        copy_indirect(cache, copy, instruction);
        return 0;
    }
}

/* Copies up to the next branch that may go more than one way. So nothing is copied that has not
 * run, and the wrapper saves nothing for it. */
static void copy_from(struct cache *cache, struct copy copy, uint64_t address)
{
    struct emitter *e = &cache->copies.code;
    struct routine_usage *in_wrapper = &routine_at(cache, copy.routine)->usage;
    while (address != 0) {
        const uint8_t *code = find_code(cache, copy, address);
        if (code != NULL) {
            emit_jump(e, code);
            return;
        }
        struct instruction instruction;
        struct routine_usage usage = {0};
        enum routine_need need =
            can_grow(cache, copy) ? decode_for_copy(&instruction, address, &usage) : NEEDS_ALL;
        note_code(cache, copy, address);
        if (need == NEEDS_ALL) {
            emit_leave(cache, e, copy, address);
            return;
        }
        if (need == NEEDS_VECTORS && !copy.has_saved_vectors) {
            emit_borrow(cache, e);
            emit_call_midway(cache, e, full_call_save_vectors);
            emit_give_back(cache, e);
            copy.has_saved_vectors = true;
            continue;
        }
        if (!copy.has_saved_vectors) {
            in_wrapper->vectors |= usage.vectors;
            in_wrapper->computes_floats |= usage.computes_floats;
        }
        address = copy_instruction(cache, copy, &instruction, usage.uses_thread_data);
    }
}

/*     mov rcx, -target; lea rcx, [rcx + r11]; jrcxz 1f; jmp the next test
 * 1:  give rcx and r11 back */
static void emit_target_test(struct cache *cache, struct edge edge, uint64_t target)
{
    struct emitter *e = &cache->copies.code;
    emit_constant(e, RCX, -target);
    emit_on_memory(e, OPCODE_LEA, 8, RCX, (struct memory){RCX, R11, 1, 0});
    EMIT(e, 0xe3, JUMP_BYTES);
    edge.targets_tested++;
    add_edge(cache, emit_jump(e, e->at), edge);
    emit_give_back(cache, e);
}

void copies_extend(struct cache *cache)
{
    struct full_call *call = state_of(cache);
    struct emitter *e = &cache->copies.code;
    if (call->edge == 0)
        return;
    struct edge edge = *(const struct edge *)_utarray_eltptr(&cache->copies.edges, call->edge - 1);
    call->edge = 0;
    if (!can_grow(cache, edge.copy) ||
        edge.targets_tested == TARGETS_MAX) { /* the stub need not ask again */
        emit_store_u32(&(struct emitter){cache_code(cache, edge.stub)}, &call->edge, 0);
        return;
    }
    uint8_t *displacement = cache_code(cache, edge.displacement);
    const uint8_t *code = edge.target != 0 ? find_code(cache, edge.copy, edge.target) : NULL;
    if (code != NULL) {
        patch_branch(displacement, code);
        return;
    }
    if (displacement - 1 + JUMP_BYTES == e->at && displacement[-1] == OPCODE_JUMP)
        e->at -= JUMP_BYTES;
    else
        patch_branch(displacement, e->at);
    if (edge.target == 0)
        emit_target_test(cache, edge, call->target);
    struct copied_routine *routine = routine_at(cache, edge.copy.routine);
    struct routine_usage before = routine->usage;
    copy_from(cache, edge.copy, edge.target != 0 ? edge.target : call->target);
    if (routine->usage.vectors != before.vectors ||
        routine->usage.computes_floats != before.computes_floats)
        write_wrapper(cache, routine);
}

/* landing:         call full_call_switch_back         the original returns here,
 * vector_epilogue: call full_call_restore_vectors     the second copy here,
 * epilogue:        ...                                and the first here
 * prologue:        ...
 * body:            ... */
static struct copied_routine *add_routine(struct cache *cache, uint64_t address)
{
    struct copies *copies = &cache->copies;
    uint32_t number = utarray_len(&copies->routines);
    if (number == 0) {
        cache_provide(cache_copies_area(cache), 2 * (uint64_t)COPIES_AREA_BYTES);
        write_way_out(cache, false);
        write_way_out(cache, true);
    }
    struct copied_routine routine = {.address = address, .landing = copies->code.at};
    emit_call_of_switch(cache, &copies->code, full_call_switch_back);
    routine.vector_epilogue = copies->code.at;
    emit_call_of_switch(cache, &copies->code, full_call_restore_vectors);
    routine.epilogue = copies->code.at;
    routine.prologue = routine.epilogue + WRAPPER_BYTES;
    routine.body = copies->code.at = routine.prologue + WRAPPER_BYTES;
    utarray_push_back(&copies->routines, &routine);
    copy_from(cache, (struct copy){.routine = number}, address);
    write_wrapper(cache, routine_at(cache, number));
    return routine_at(cache, number);
}

const uint8_t *copies_find_entry(struct cache *cache, uint64_t routine, size_t arguments)
{
    struct copied_routine *found = NULL;
    UT_FOREACH (struct copied_routine, each, &cache->copies.routines) {
        if (each->address == routine)
            found = each;
    }
    if (found == NULL && is_full(cache))
        return NULL;
    if (found == NULL)
        found = add_routine(cache, routine);
    if (arguments > COUNT_OF(argument_registers) && !found->has_stack_arguments) {
        found->has_stack_arguments = true;
        write_wrapper(cache, found);
    }
    return found->prologue;
}

uint64_t copies_find_original(const struct cache *cache, uint64_t address)
{
    if (address < (uint64_t)cache_copies_area(cache) || address >= (uint64_t)cache->copies.code.at)
        return 0;
    uint64_t original = 0;
    UT_FOREACH (const struct copied_instruction, each, &cache->copies.instructions) {
        if ((uint64_t)cache_code(cache, each->code) <= address)
            original = each->original;
    }
    return original;
}
