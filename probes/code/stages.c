/* Where callers keep to the ABI, a replacement is a jump and calls before are generated code. All
 * else gets a frame. */
#include "probes/code/stages.h"

#include "probes/code/frames.h"
#include "slice/x86/xstate.h"
#include "tools/sdk/tool.h"

#include <sys/param.h>

enum {
    WORD_BYTES = 8,
    VECTOR_BYTES = 16,
    ARGUMENT_VECTORS = 8,
    GENERATED_CALLS_MAX = 64,
};

static struct memory find_saved(enum gpr base, size_t index)
{
    return memory_at(base, -WORD_BYTES * (int32_t)(index + 1));
}

/* The arguments are saved below `base`, and the return address lies `gap` bytes above it. */
static void emit_values(struct emitter *e, const struct probe_call *call, enum gpr base,
                        int32_t gap)
{
    for (size_t i = 0; i < call->count; i++) {
        struct probe_value value = call->values[i];
        if (value.kind == PROBE_CONSTANT)
            emit_constant(e, stage_saved[i], value.number);
        else
            emit_on_memory(e, OPCODE_LOAD, WORD_BYTES, stage_saved[i],
                           value.kind == PROBE_ARGUMENT
                               ? find_saved(base, value.number)
                               : memory_at(base, gap + WORD_BYTES * (int32_t)value.number));
    }
}

/* mov [rsp - 8 * n], argument...; mov argument, value...; jmp routine */
static void emit_in_place(struct emitter *e, struct areas *areas, const struct probe_call *call)
{
    for (size_t i = 0; i < call->count; i++) {
        uint64_t number = call->values[i].number;
        if (call->values[i].kind == PROBE_ARGUMENT)
            emit_on_memory(e, OPCODE_STORE, WORD_BYTES, stage_saved[number],
                           find_saved(RSP, number));
    }
    emit_values(e, call, RSP, 0);
    emit_jump_through(e, areas_add_slot(areas, call->routine));
}

static void emit_moves(struct emitter *e, enum opcode general, enum opcode vector)
{
    for (size_t i = 0; i < COUNT_OF(stage_saved); i++)
        emit_on_memory(e, general, WORD_BYTES, stage_saved[i], find_saved(RBP, i));
    for (unsigned i = 0; i < ARGUMENT_VECTORS; i++)
        emit_on_memory(e, vector, 4, i, memory_at(RSP, (int32_t)(VECTOR_BYTES * i)));
}

/* push rbp; mov rbp, rsp; sub rsp, n; and rsp, -16; (save); (calls); (restore); leave; jmp inner */
static void emit_before(struct emitter *e, struct areas *areas, const struct probe_call *calls,
                        size_t count, guest_addr inner)
{
    emit_push(e, RBP);
    emit_move(e, RBP, RSP);
    emit_add(e, RSP,
             -(int32_t)(COUNT_OF(stage_saved) * WORD_BYTES) - ARGUMENT_VECTORS * VECTOR_BYTES);
    emit_with_constant(e, ARITHMETIC_AND, RSP, -VECTOR_BYTES);
    emit_moves(e, OPCODE_STORE, OPCODE_STORE_VECTOR);
    for (size_t i = 0; i < count; i++) {
        emit_values(e, &calls[i], RBP, WORD_BYTES);
        emit_call_through(e, areas_add_slot(areas, calls[i].routine));
    }
    emit_moves(e, OPCODE_LOAD, OPCODE_LOAD_VECTOR);
    EMIT(e, 0xc9); /* leave */
    emit_jump_through(e, areas_add_slot(areas, inner));
}

static uint32_t choose_components(const struct stage_site *site, bool reads_all)
{
    uint32_t all = xstate_layout()->registers;
    if (site->convention.is_abi && !site->convention.has_wide_vectors && !reads_all)
        return 0;
    if (all == 0)
        sdbi_refuse("the processor lacks XSAVE");
    /* At a function's entry the x87 holds nothing, and at its return only the result. */
    return site->is_instruction ? all : all & ~(1U << COMPONENT_X87);
}

static struct framed_stage *make_framed(const struct stage_site *site,
                                        const struct probe_call *calls, size_t count,
                                        guest_addr inner)
{
    struct framed_stage *stage = tool_allocate(sizeof *stage + count * sizeof *calls);
    memcpy(stage->calls, calls, count * sizeof *calls);
    stage->count = count;
    stage->address = site->address;
    stage->inner = inner;
    stage->results = site->convention.results | calls[0].results;
    bool reads_all = false;
    for (size_t i = 0; i < count; i++) {
        reads_all |= calls[i].reads_all_registers;
        stage->stack_words = MAX(stage->stack_words, calls[i].stack_words);
    }
    stage->components = choose_components(site, reads_all);
    return stage;
}

/* lea rsp, [rsp - 128]; push stage; call frame_enter; lea rsp, [rsp + 136]; jmp inner, or ret */
static void emit_framed(struct emitter *e, struct areas *areas, const struct framed_stage *stage)
{
    emit_add(e, RSP, -RED_ZONE_BYTES);
    emit_push_slot(e, areas_add_slot(areas, (uint64_t)stage));
    emit_call_through(e, areas_add_slot(areas, (uint64_t)frame_enter));
    emit_add(e, RSP, RED_ZONE_BYTES + WORD_BYTES);
    if (stage->calls[0].role == PROBE_BEFORE)
        emit_jump_through(e, areas_add_slot(areas, stage->inner));
    else
        emit_return(e);
}

static bool needs_frame(const struct stage_site *site, const struct probe_call *calls, size_t count)
{
    bool needs = !site->convention.is_abi || count > GENERATED_CALLS_MAX ||
                 calls[0].role == PROBE_AFTER ||
                 (calls[0].role == PROBE_BEFORE && site->convention.has_wide_vectors);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < calls[i].count; j++)
            needs |= calls[i].values[j].kind == PROBE_VIEW;
    }
    return needs;
}

guest_addr stage_of_calls(const struct stage_site *site, const struct probe_call *calls,
                          size_t count, guest_addr inner)
{
    if (count == 0)
        return inner;
    bool is_framed = needs_frame(site, calls, count);
    if (!is_framed && calls[0].role == PROBE_IN_PLACE_AS_IS)
        return calls[0].routine;
    struct emitter e = areas_begin(site->areas);
    if (is_framed)
        emit_framed(&e, site->areas, make_framed(site, calls, count, inner));
    else if (calls[0].role == PROBE_BEFORE)
        emit_before(&e, site->areas, calls, count, inner);
    else
        emit_in_place(&e, site->areas, calls);
    return areas_end(site->areas, e);
}

guest_addr stage_of_slot(struct areas *areas, guest_addr target, uint64_t **slot)
{
    struct emitter e = areas_begin(areas);
    *slot = areas_add_slot(areas, target);
    emit_jump_through(&e, *slot);
    return areas_end(areas, e);
}

/* push rax; call inner; pop rcx; ret */
guest_addr stage_of_no_caller(struct areas *areas, guest_addr inner)
{
    struct emitter e = areas_begin(areas);
    emit_push(&e, RAX);
    emit_call_through(&e, areas_add_slot(areas, inner));
    emit_pop(&e, RCX);
    emit_return(&e);
    return areas_end(areas, e);
}
