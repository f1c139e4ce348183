/* Carries out a function's return actions without translating them. After a tail call any `ret` in
 * the program may be that function's, and the actions' code cannot be put at every `ret`. */
#include "slice/plan/block/plan.h"
#include "slice/plan/hooks/tracking.h"
#include "slice/plan/program/runtime.h"
#include "tools/sdk/tool.h"

#include <inttypes.h>
#include <limits.h>

static uint64_t evaluate(sdbi_value value, const sdbi_context *context)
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
        return runtime_read_word(registers->gpr[RSP]);
    case VALUE_TAKEN:
        return true;
    case VALUE_ARGUMENT:
        return number < COUNT_OF(argument_registers)
                   ? registers->gpr[argument_registers[number]]
                   : runtime_read_word(registers->gpr[RSP] +
                                       8 * (number - COUNT_OF(argument_registers) + 1));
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

static void write_record(const struct action *action, const uint64_t *values, sdbi_context *context)
{
    uint8_t **cursor = &context->cursors[action->target];
    if ((uint64_t)*cursor % BUFFER_STRIDE >= BATCH_BYTES)
        runtime_deliver_records(context, action->target);
    for (size_t i = 0; i < action->values.count; i++)
        memcpy(*cursor + action->values.list[i].offset_, &values[i], action->values.list[i].size_);
    *cursor += buffers[action->target].record_size;
}

/* Returns whether the action is a test that has passed. */
static bool carry_out(const struct action *action, sdbi_context *context)
{
    uint64_t v[SDBI_MAX_VALUES] = {0}, word = 0;
    for (size_t i = 0; i < action->values.count; i++)
        v[i] = evaluate(action->values.list[i], context);
    if (action->kind == ACTION_SET) {
        context->registers.gpr[action->target] = v[0];
        return false;
    }
    if (action->kind == ACTION_RECORD)
        write_record(action, v, context);
    else if (action->kind == ACTION_STORE)
        memcpy((void *)action->target, v, sizeof *v);
    else if (action->kind < ACTION_RECORD)
        runtime_add((void *)action->target, sizeof *v, v[0]);
    if (action->kind <= ACTION_RECORD)
        return false;
    uint64_t result = runtime_call(action->target, v);
    if (action->result != 0)
        memcpy((void *)action->result, &result, sizeof result);
    memcpy(&word, &result, action->bytes);
    return action->kind == ACTION_TEST && word != 0;
}

/* The actions that depend on `test`, by rank and then in the order that they were put. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tool has nested its tests */
static void run_point(const UT_array *actions, uint32_t test, sdbi_context *context)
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

void interpret_return_actions(const struct sdbi_function *function, sdbi_context *context)
{
    if (function->actions != NULL)
        run_point(function->actions, 0, context);
}
