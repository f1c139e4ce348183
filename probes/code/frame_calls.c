/* The calls of a framed stage. */
#include "probes/code/frames.h"
#include "probes/code/memory.h"
#include "probes/code/stages.h"
#include "slice/x86/xstate.h"

#include <sys/param.h>

enum {
    /* How many words are passed on in any case, since the function may be variadic. */
    USUAL_STACK_WORDS = 32,
    ARGUMENT_VECTORS = 8,
};

_Static_assert(offsetof(sdbi_context, registers.flags) == FRAME_FLAGS &&
                   offsetof(sdbi_context, vectors) == FRAME_VECTORS &&
                   sizeof(sdbi_context) <= FRAME_BYTES && FRAME_XMM - FRAME_VECTORS == XSAVE_XMM &&
                   FRAME_HEADER - FRAME_VECTORS == XSAVE_IN_USE,
               "frames.S knows the frame");

static __thread const sdbi_context *current_frame;

const sdbi_context *sdbi_current_context(void)
{
    return current_frame;
}

static uint64_t *find_vectors(sdbi_context *frame)
{
    return (uint64_t *)(frame->vectors.bytes + XSAVE_XMM);
}

static inline sdbi_result make_call(const struct probe_call *call, const struct probe_view *view)
{
    uint64_t values[PROBE_VALUES_MAX] = {0};
    for (size_t i = 0; i < call->count; i++) {
        struct probe_value value = call->values[i];
        values[i] = value.kind == PROBE_ARGUMENT ? view->entry_registers[stage_saved[value.number]]
                    : value.kind == PROBE_CONSTANT ? value.number
                    : value.kind == PROBE_RESULT   ? view->registers[RAX]
                    : value.kind == PROBE_VIEW
                        ? (uint64_t)view
                        : ((const uint64_t *)view->entry_registers[RSP])[value.number];
    }
    typedef sdbi_result any_routine(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
    return ((any_routine *)call->routine)(values[0], values[1], values[2], values[3], values[4],
                                          values[5]);
}

/* Returns the result of the last. */
static sdbi_result make_calls(const struct framed_stage *stage, sdbi_context *frame,
                              const uint64_t *entry_registers, const uint64_t *entry_vectors)
{
    struct probe_view view = {frame->registers.gpr, find_vectors(frame), entry_registers,
                              entry_vectors};
    frame->registers.pc = stage->address;
    frame->registers.fs_base = (guest_addr)__builtin_thread_pointer();
    frame->registers.gs_base = 0;
    const sdbi_context *outer = current_frame;
    sdbi_result result = {0};
    for (size_t i = 0; i < stage->count; i++) {
        current_frame = frame;
        result = make_call(&stage->calls[i], &view);
    }
    current_frame = outer;
    return result;
}

/* The stack may end before the usual number of words, as a coroutine's does. */
static size_t count_stack_words(const struct framed_stage *stage, guest_addr first)
{
    static __thread guest_addr readable_page;
    size_t count = roundup(MAX(stage->stack_words, USUAL_STACK_WORDS), 2);
    guest_addr last_page = page_floor(first + count * sizeof(uint64_t) - 1);
    if (last_page == page_floor(first - 1) || last_page == readable_page)
        return count;
    if (!memory_is_readable(last_page))
        return (last_page - first) / sizeof(uint64_t) & ~(size_t)1;
    readable_page = last_page;
    return count;
}

static void forward(const struct framed_stage *stage, sdbi_context *frame, guest_addr target)
{
    guest_addr first = frame->registers.gpr[RSP] + sizeof(guest_addr);
    frame_forward(frame, target, stage->components, (const uint64_t *)first,
                  count_stack_words(stage, first));
}

static void run_after(const struct framed_stage *stage, sdbi_context *frame)
{
    uint64_t registers[GPR_COUNT], vectors[2 * ARGUMENT_VECTORS];
    memcpy(registers, frame->registers.gpr, sizeof registers);
    memcpy(vectors, find_vectors(frame), sizeof vectors);
    forward(stage, frame, stage->inner);
    make_calls(stage, frame, registers, vectors);
}

static void take_vector(sdbi_context *to, const sdbi_context *from, size_t number)
{
    static const unsigned parts[] = {COMPONENT_SSE, COMPONENT_YMM_HIGH, COMPONENT_ZMM_HIGH};
    const struct xstate_layout *layout = xstate_layout();
    for (size_t i = 0; i < COUNT_OF(parts) && (layout->registers >> parts[i] & 1); i++) {
        size_t size = layout->components[parts[i]].size / 16;
        size_t offset = layout->components[parts[i]].offset + number * size;
        memcpy(to->vectors.bytes + offset, from->vectors.bytes + offset, size);
        to->vectors.bytes[XSAVE_IN_USE] |= from->vectors.bytes[XSAVE_IN_USE] & 1 << parts[i];
    }
}

/* Apart, so that only this role has a second frame on the stack. */
static __attribute__((noinline)) void run_as_is(const struct framed_stage *stage,
                                                sdbi_context *frame)
{
    sdbi_context after = *frame;
    forward(stage, &after, stage->calls[0].routine);
    for (size_t reg = 0; reg < GPR_COUNT; reg++) {
        if (stage->results & REG_BIT(reg))
            frame->registers.gpr[reg] = after.registers.gpr[reg];
    }
    for (size_t number = 0; number < 2; number++) {
        if (stage->results & REG_BIT(SDBI_VECTOR0 + number))
            take_vector(frame, &after, number);
    }
    memcpy(frame->vectors.bytes + XSAVE_MXCSR, after.vectors.bytes + XSAVE_MXCSR, sizeof(uint32_t));
}

static void run_in_place(const struct framed_stage *stage, sdbi_context *frame)
{
    sdbi_result result = make_calls(stage, frame, frame->registers.gpr, find_vectors(frame));
    if (stage->results & REG_BIT(SDBI_RAX))
        frame->registers.gpr[RAX] = result.integer;
    if (stage->results & REG_BIT(SDBI_VECTOR0))
        memcpy(find_vectors(frame), &result.real, sizeof result.real);
    __asm__ volatile("stmxcsr %0" : "=m"(*(uint32_t *)(frame->vectors.bytes + XSAVE_MXCSR)));
}

void frame_run(const struct framed_stage *stage, sdbi_context *frame)
{
    switch (stage->calls[0].role) {
    case PROBE_BEFORE:
        make_calls(stage, frame, frame->registers.gpr, find_vectors(frame));
        break;
    case PROBE_AFTER:
        run_after(stage, frame);
        break;
    case PROBE_IN_PLACE:
        run_in_place(stage, frame);
        break;
    case PROBE_IN_PLACE_AS_IS:
        run_as_is(stage, frame);
        break;
    }
}
