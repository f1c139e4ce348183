#include "slice/hooks/interpret.h"

#include "slice/instrument/plan.h"
#include "slice/instrument/runtime.h"
#include "tools/sdk/tool.h"

#include <inttypes.h>

typedef uint64_t any_routine(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                             uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

static uint64_t read_stack(const struct registers *registers, uint64_t index)
{
    uint64_t word = 0;
    sdbi_read(registers->gpr[RSP] + index * sizeof word, &word, sizeof word);
    return word;
}

static uint64_t evaluate(sdbi_value value, const struct jit_context *context)
{
    const struct registers *registers = &context->registers;
    uint64_t number = value.number_;
    switch (value.kind_) {
    case VALUE_REGISTER:
        return ((const uint64_t *)registers)[number];
    case VALUE_ADDRESS:
    case VALUE_SIZE:
        if (number != 0)
            tool_misuse("the ret at %#" PRIx64 " has no memory operand %" PRIu64, registers->pc,
                        number);
        return value.kind_ == VALUE_ADDRESS ? registers->gpr[RSP] : sizeof(guest_addr);
    case VALUE_TARGET:
        return read_stack(registers, 0);
    case VALUE_TAKEN:
        return true;
    case VALUE_ARGUMENT:
        return number < COUNT_OF(argument_registers)
                   ? registers->gpr[argument_registers[number]]
                   : read_stack(registers, number - COUNT_OF(argument_registers) + 1);
    case VALUE_THREAD:
        return context->thread;
    case VALUE_CONTEXT:
        return (uint64_t)context;
    case VALUE_VARIABLE:
        memcpy(&number, (const void *)number, sizeof number);
        return number;
    default:
        return number;
    }
}

static void write_record(const struct action *action, const uint64_t *values,
                         struct jit_context *context)
{
    const struct sdbi_buffer *buffer = &buffers[action->target];
    uint8_t **cursor = &context->cursors[action->target];
    size_t filled = (uint64_t)*cursor % BUFFER_STRIDE;
    if (filled >= BATCH_BYTES) {
        *cursor -= filled;
        buffer->take(*cursor, filled / buffer->record_size);
    }
    for (size_t i = 0; i < action->values.count; i++)
        memcpy(*cursor + action->values.list[i].offset_, &values[i], action->values.list[i].size_);
    *cursor += buffer->record_size;
}

/* Returns whether it is a test that has passed. */
static bool carry_out(const struct action *action, struct jit_context *context)
{
    uint64_t v[SDBI_MAX_VALUES] = {0}, word = 0;
    for (size_t i = 0; i < action->values.count; i++)
        v[i] = evaluate(action->values.list[i], context);
    if (action->kind == ACTION_RECORD) {
        write_record(action, v, context);
        return false;
    }
    if (action->kind < ACTION_RECORD) {
        if (action->kind != ACTION_STORE)
            memcpy(&word, (const void *)action->target, sizeof word);
        word += v[0];
        memcpy((void *)action->target, &word, sizeof word);
        return false;
    }
    uint64_t result = ((any_routine *)action->target)(v[0], v[1], v[2], v[3], v[4], v[5], v[6],
                                                      v[7], v[8], v[9], v[10], v[11]);
    if (action->result != 0)
        memcpy((void *)action->result, &result, sizeof result);
    memcpy(&word, &result, action->bytes);
    return action->kind == ACTION_TEST && word != 0;
}

/* The actions that depend on `test`, by rank and then in the order that they were put. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tool has nested its tests */
static void run_point(const UT_array *actions, uint32_t test, struct jit_context *context)
{
    for (int rank = RANK_OF_ENGINE, next; rank != INT_MAX; rank = next) {
        next = INT_MAX;
        for (uint32_t i = 0; i < utarray_len(actions) && !runtime.ended; i++) {
            const struct action *action = _utarray_eltptr(actions, i);
            if (action->where != AT_RETURN || action->test != test)
                continue;
            if (action->rank > rank && action->rank < next)
                next = action->rank;
            if (action->rank == rank && carry_out(action, context))
                run_point(actions, i + 1, context);
        }
    }
}

void interpret_return_actions(const struct sdbi_function *function, struct jit_context *context)
{
    if (function->actions != NULL)
        run_point(function->actions, 0, context);
}
