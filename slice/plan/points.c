/* The API's points and actions. */
#include "slice/plan/changes.h"
#include "slice/plan/hooks/hooks.h"
#include "slice/x86/safe_copy.h"
#include "tools/sdk/buffer.h"
#include "tools/sdk/filter.h"
#include "tools/sdk/tool.h"

#include <inttypes.h>
#include <superdbi_tags.h>
#include <sys/param.h>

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
    if (sdbi_insn_kind(insn) == SDBI_KIND_SYSCALL && !insn->instruction->is_skipped)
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

sdbi_point sdbi_on_repeat(sdbi_insn *insn)
{
    sdbi_point point = make_point(insn, AT_REPEAT, 0);
    if (insn->instruction->repeat == REPEAT_NONE)
        tool_misuse("the %s at %#" PRIx64 " is no `rep`, so it has no sdbi_on_repeat",
                    insn->instruction->mnemonic, insn->instruction->pc);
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
    return point_with_any_rank(point, rank);
}

static void check_address(uint64_t address)
{
    if (!is_readable(address))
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
    if (kind != ACTION_RECORD && kind != ACTION_FILTER && kind != ACTION_SET &&
        kind != ACTION_RETAG)
        check_address(target);
    check_values(values);
    struct action action = {
        .kind = kind, .bytes = (uint8_t)bytes, .target = target, .values = *values};
    if ((kind < ACTION_CALL || kind == ACTION_SET) && action_takes(&action, VALUE_CONTEXT))
        tool_misuse("sdbi_all_registers can only be passed to a routine");
    return action;
}

/* Returns the action's name within its instruction's plan or its function. */
static uint32_t plan_add(sdbi_point point, struct action action)
{
    action.where = (uint8_t)(point.where_ % (1U << RANK_SHIFT));
    action.rank = (int16_t)((int16_t)point.where_ >> RANK_SHIFT);
    action.operand = (uint8_t)point.operand_;
    action.test = point.test_;
    return action.where < AT_ENTRY ? plan_add_to_instruction(point.owner_, &action)
                                   : hooks_add(point.owner_, &action);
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

/* `touch` has the members that only a touch has. */
static void add_touch(sdbi_point point, const sdbi_lru *lru, size_t size, struct action touch)
{
    const bool needs_fetches = point.where_ == AT_BEFORE && !touch.bypasses;
    if (lru == NULL || lru->fewest_sets == 0 || lru->is_for_fetches != needs_fetches)
        tool_misuse("sdbi_lru_fetch takes an LRU for fetches, and sdbi_lru_access and "
                    "sdbi_lru_bypass one for accesses; it must have a cache");
    if (size == 0 || size > MIN(lru->line_bytes, LRU_LONGEST_ACCESS))
        tool_misuse("an access to an LRU has 1 to %d bytes, and at most a line's",
                    LRU_LONGEST_ACCESS);
    touch.kind = ACTION_TOUCH;
    touch.where = (uint8_t)point.where_;
    touch.operand = (uint8_t)point.operand_;
    touch.bytes = (uint8_t)size;
    touch.target = (uint64_t)(lru - lrus);
    plan_add_touch(point.owner_, &touch);
}

void sdbi_lru_fetch(sdbi_insn *insn, sdbi_lru *lru, uint32_t label)
{
    sdbi_point point = sdbi_before(insn);
    add_touch(point, lru, sdbi_insn_size(insn), (struct action){.label = label});
}

void sdbi_lru_access(sdbi_insn *insn, size_t operand, size_t size, sdbi_lru *lru, uint32_t label)
{
    add_touch(sdbi_on_access(insn, operand), lru, size, (struct action){.label = label});
}

void sdbi_lru_bypass(sdbi_insn *insn, size_t operand, size_t size, sdbi_lru *lru, uint32_t label)
{
    const bool is_prefetch = operand == SDBI_PREFETCHED;
    const sdbi_point point =
        is_prefetch || operand == SDBI_FETCHED ? sdbi_before(insn) : sdbi_on_access(insn, operand);
    if (!is_prefetch || insn->instruction->prefetches)
        add_touch(point, lru, size,
                  (struct action){.label = label, .bypasses = true, .is_prefetch = is_prefetch});
}

static void require_tally(void)
{
    if (tally == NULL || lru_count == 0)
        tool_misuse("a tally needs sdbi_use_tally and an LRU in .setup");
}

void sdbi_tally_access(sdbi_insn *insn, size_t operand, size_t counter)
{
    require_tally();
    if (counter > 1)
        tool_misuse("a tally's counters are 0 and 1");
    plan_add_touch(sdbi_on_access(insn, operand).owner_,
                   &(struct action){.kind = ACTION_TALLY,
                                    .where = AT_ACCESS,
                                    .operand = (uint8_t)operand,
                                    .bytes = 1,
                                    .target = counter});
}

void sdbi_tally_switch(sdbi_point point)
{
    require_tally();
    if (point.where_ % (1U << RANK_SHIFT) >= AT_ENTRY)
        tool_misuse("sdbi_tally_switch takes no point of a function");
    plan_add(point, (struct action){.kind = ACTION_SWITCH_TALLY});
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

void sdbi_retag(sdbi_point point, uint32_t tag)
{
    if (point.where_ % (1U << RANK_SHIFT) > AT_STEP)
        tool_misuse("sdbi_retag takes a point before an instruction or a step");
    add_action(point, ACTION_RETAG, tag, 0, &(sdbi_values){0});
}

void sdbi_set(sdbi_point point, sdbi_reg reg, sdbi_value value)
{
    changes_require_direct("sdbi_set");
    if (reg > SDBI_R15 || point.where_ % (1U << RANK_SHIFT) == AT_ACCESS)
        tool_misuse("sdbi_set takes a general register, and no point of an access");
    add_action(point, ACTION_SET, reg, 0, &(sdbi_values){1, {value}});
}

void sdbi_change(sdbi_point point, sdbi_routine *routine, sdbi_values arguments)
{
    changes_require_direct("SDBI_CHANGE");
    if (point.where_ % (1U << RANK_SHIFT) == AT_ACCESS)
        tool_misuse("SDBI_CHANGE takes no point of an access");
    add_action(point, ACTION_CHANGE, (uint64_t)routine, 0, &arguments);
}

void sdbi_replace(sdbi_function *function, sdbi_routine *routine, sdbi_values arguments)
{
    changes_require_direct("SDBI_REPLACE");
    struct action call = make_action(ACTION_REPLACE, (uint64_t)routine, 0, &arguments);
    call.result = (uint64_t)function;
    plan_add(point_with_any_rank(sdbi_on_entry(function), RANK_OF_ENGINE), call);
}
