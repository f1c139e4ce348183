/* The API's points and actions. */
#include "slice/instrument/plan.h"
#include "tools/sdk/buffer.h"
#include "tools/sdk/filter.h"
#include "tools/sdk/tool.h"

#include <inttypes.h>

static sdbi_point make_point(void *owner, enum where where, size_t operand)
{
    if (owner == NULL)
        tool_misuse("a point was asked of a NULL instruction or function");
    return (sdbi_point){.owner_ = owner, .where_ = where, .operand_ = (uint16_t)operand};
}

sdbi_point sdbi_before(sdbi_insn *insn)
{
    return make_point(insn, AT_BEFORE, 0);
}

sdbi_point sdbi_on_access(sdbi_insn *insn, size_t operand)
{
    sdbi_point point = make_point(insn, AT_ACCESS, operand);
    sdbi_insn_memory(insn, operand); /* for its check */
    return point;
}

sdbi_point sdbi_after(sdbi_insn *insn)
{
    sdbi_point point = make_point(insn, AT_AFTER, 0);
    if (sdbi_insn_kind(insn) == SDBI_KIND_SYSCALL)
        tool_misuse("the system call at %#" PRIx64 " may return in another slice, so it has no "
                    "sdbi_after; use .after_syscall",
                    insn->instruction->pc);
    return point;
}

sdbi_point sdbi_before_step(sdbi_insn *insn)
{
    return make_point(insn, AT_STEP, 0);
}

sdbi_point sdbi_after_step(sdbi_insn *insn)
{
    sdbi_point point = sdbi_after(insn);
    if (insn->instruction->repeat != REPEAT_NONE)
        point.where_ = AT_STEP_END;
    return point;
}

sdbi_point sdbi_on_taken(sdbi_insn *insn)
{
    return make_point(insn, AT_TAKEN, 0);
}

sdbi_point sdbi_on_entry(sdbi_function *function)
{
    return make_point(function, AT_ENTRY, 0);
}

sdbi_point sdbi_on_return(sdbi_function *function)
{
    return make_point(function, AT_RETURN, 0);
}

sdbi_point sdbi_with_rank(sdbi_point point, int rank)
{
    if (rank < SDBI_FIRST_RANK || rank > SDBI_LAST_RANK)
        tool_misuse("a rank lies from %d to %d", SDBI_FIRST_RANK, SDBI_LAST_RANK);
    point.where_ = (uint16_t)((unsigned)rank << RANK_SHIFT | point.where_ % (1U << RANK_SHIFT));
    return point;
}

static void check_address(uint64_t address)
{
    if (!jit_can_read(address))
        tool_misuse("an action's routine or variable is at %#" PRIx64 ", where there is no memory",
                    address);
}

static void check_values(const sdbi_values *values)
{
    if (values->count > SDBI_MAX_VALUES)
        tool_misuse("an action takes at most %d values", SDBI_MAX_VALUES);
    for (size_t i = 0; i < values->count; i++) {
        if (values->list[i].kind_ < VALUE_CONSTANT || values->list[i].kind_ > VALUE_VARIABLE)
            tool_misuse("value %zu of an action was not made by sdbi_constant or its kin", i);
        if (values->list[i].kind_ == VALUE_VARIABLE)
            check_address(values->list[i].number_);
    }
}

static struct action make_action(enum action_kind kind, uint64_t target, size_t bytes,
                                 const sdbi_values *values)
{
    if (kind != ACTION_RECORD && kind != ACTION_FILTER)
        check_address(target);
    check_values(values);
    for (size_t i = 0; i < values->count && kind < ACTION_CALL; i++) {
        if (values->list[i].kind_ == VALUE_CONTEXT)
            tool_misuse("sdbi_all_registers can only be passed to a routine");
    }
    return (struct action){
        .kind = kind, .bytes = (uint8_t)bytes, .target = target, .values = *values};
}

static uint32_t add_action(sdbi_point point, enum action_kind kind, uint64_t target, size_t bytes,
                           const sdbi_values *values)
{
    return plan_add(point, make_action(kind, target, bytes, values));
}

void sdbi_count(sdbi_point point, uint64_t *counter, uint64_t amount)
{
    add_action(point, ACTION_COUNT, (uint64_t)counter, sizeof *counter,
               &(sdbi_values){1, {sdbi_constant(amount)}});
}

void sdbi_add(sdbi_point point, uint64_t *sum, sdbi_value value)
{
    add_action(point, ACTION_ADD, (uint64_t)sum, sizeof *sum, &(sdbi_values){1, {value}});
}

void sdbi_store(sdbi_point point, uint64_t *place, sdbi_value value)
{
    add_action(point, ACTION_STORE, (uint64_t)place, sizeof *place, &(sdbi_values){1, {value}});
}

void sdbi_record(sdbi_point point, sdbi_buffer *buffer, sdbi_values members)
{
    if (buffer == NULL)
        tool_misuse("a record has no buffer; make one with sdbi_buffer_create in .setup");
    check_values(&members);
    for (size_t i = 0; i < members.count; i++) {
        sdbi_value member = members.list[i];
        if (member.size_ == 0 || (size_t)member.offset_ + member.size_ > buffer->record_size)
            tool_misuse("member %zu of a record is no SDBI_MEMBER within its buffer's %zu bytes", i,
                        buffer->record_size);
    }
    add_action(point, ACTION_RECORD, (uint64_t)(buffer - buffers), 0, &members);
}

static sdbi_point add_filter(sdbi_point point, const sdbi_filter *filter, size_t size)
{
    if (filter == NULL || size == 0 || size > filter->line_bytes)
        tool_misuse("a filter must come from sdbi_filter_create, and tests at most a line's bytes");
    point.test_ = add_action(point, ACTION_FILTER, (uint64_t)(filter - filters), 0,
                             &(sdbi_values){1, {sdbi_constant(size)}});
    return point;
}

sdbi_point sdbi_on_new_fetch(sdbi_insn *insn, sdbi_filter *filter)
{
    sdbi_point point = sdbi_before(insn);
    return add_filter(point, filter, sdbi_insn_size(insn));
}

sdbi_point sdbi_on_new_access(sdbi_insn *insn, size_t operand, size_t size, sdbi_filter *filter)
{
    return add_filter(sdbi_on_access(insn, operand), filter, size);
}

void sdbi_call(sdbi_point point, sdbi_routine *routine, sdbi_values arguments)
{
    add_action(point, ACTION_CALL, (uint64_t)routine, 0, &arguments);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): translated code writes it */
void sdbi_call_for(sdbi_point point, uint64_t *result, sdbi_routine *routine, sdbi_values arguments)
{
    struct action call = make_action(ACTION_CALL, (uint64_t)routine, sizeof *result, &arguments);
    check_address(call.result = (uint64_t)result);
    plan_add(point, call);
}

sdbi_point sdbi_if(sdbi_point point, size_t result_size, sdbi_routine *test, sdbi_values arguments)
{
    if (!is_integer_size(result_size))
        tool_misuse("a test must return an integer of 1, 2, 4 or 8 bytes");
    point.test_ = add_action(point, ACTION_TEST, (uint64_t)test, result_size, &arguments);
    return point;
}
