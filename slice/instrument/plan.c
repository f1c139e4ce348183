#include "slice/instrument/plan.h"

#include "slice/hooks/hooks.h"
#include "tools/sdk/results/result.h"
#include "tools/sdk/results/table.h"
#include "tools/sdk/tool.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    ACTIONS_OF_AN_INSTRUCTION = 100, /* so that its code stays under 64 KiB */
    ADDS_TO_LOOK_BACK = 4,
};

const enum gpr argument_registers[6] = {RDI, RSI, RDX, RCX, R8, R9};

static const UT_icd action_icd = {.sz = sizeof(struct action)};

void plan_join_add(UT_array *adds, size_t first, struct block_add add)
{
    size_t end = utarray_len(adds);
    for (size_t i = end; i-- > first && end - i <= ADDS_TO_LOOK_BACK;) {
        struct block_add *earlier = _utarray_eltptr(adds, i);
        if (earlier->counter == add.counter) {
            earlier->amount += add.amount;
            return;
        }
    }
    utarray_push_back(adds, &add);
}

static void add_count(struct sdbi_block *block, uint64_t *counter, uint64_t amount)
{
    plan_join_add(block->adds, block->first_add, (struct block_add){counter, amount});
}

void sdbi_block_add(sdbi_block *block, sdbi_field field, uint64_t amount)
{
    size_t size = result_state_size();
    if (field.offset > size || size - field.offset < sizeof(uint64_t))
        tool_misuse("the field at offset %zu lies outside .state_size, which is %zu", field.offset,
                    size);
    add_count(block, (uint64_t *)((uint8_t *)sdbi_state() + field.offset), amount);
}

/* Whether the point is passed exactly once each time that the instruction completes. */
static bool always_runs(const struct action *action, const struct instruction *instruction)
{
    if (action->test != 0)
        return false;
    if (action->where == AT_ACCESS)
        return !access_goes_by_element(&instruction->accesses[action->operand]);
    return action->where == AT_BEFORE ||
           (action->where == AT_AFTER && instruction->flow == FLOW_NEXT);
}

static void check_value(sdbi_value value, const struct action *action,
                        const struct instruction *instruction)
{
    bool is_of_access = value.kind_ == VALUE_ADDRESS || value.kind_ == VALUE_SIZE;
    if (is_of_access && value.number_ >= instruction->access_count)
        tool_misuse("the %s at %#" PRIx64 " has no memory operand %" PRIu64, instruction->mnemonic,
                    instruction->pc, value.number_);
    if (is_of_access && action->where > AT_ACCESS)
        tool_misuse("sdbi_address and sdbi_size are known only before the instruction");
    if ((value.kind_ == VALUE_TARGET || value.kind_ == VALUE_TAKEN) &&
        !instruction_transfers_control(instruction))
        tool_misuse("the %s at %#" PRIx64 " is no branch, so it has no sdbi_target or sdbi_taken",
                    instruction->mnemonic, instruction->pc);
}

/* A branch reads its own condition, and an operand its own registers. */
static void note_observed(struct draft *draft, size_t position, sdbi_value value)
{
    bool is_register = value.kind_ == VALUE_REGISTER;
    if (is_register && value.number_ < GPR_COUNT)
        draft->observed_registers[position] |= 1U << value.number_;
    if (value.kind_ == VALUE_ARGUMENT && value.number_ < COUNT_OF(argument_registers))
        draft->observed_registers[position] |= 1U << argument_registers[value.number_];
    if (value.kind_ == VALUE_CONTEXT)
        draft->observed_registers[position] = UINT16_MAX;
    if (value.kind_ == VALUE_CONTEXT || (is_register && value.number_ == SDBI_FLAGS))
        draft->observed_flags[position] = FLAGS_STATUS;
}

/* Behind all whose rank is no higher. */
static void link_action(struct sdbi_insn *insn, uint32_t name)
{
    struct action *action = plan_action(insn->block, name);
    struct action *last = plan_action(insn->block, insn->last_action), *other;
    uint32_t *link = last != NULL && last->rank <= action->rank ? &last->next : &insn->first_action;
    while ((other = plan_action(insn->block, *link)) != NULL && other->rank <= action->rank)
        link = &other->next;
    action->next = *link;
    *link = name;
    if (action->next == 0)
        insn->last_action = name;
}

uint32_t plan_add_to_instruction(struct sdbi_insn *insn, struct action *action)
{
    struct sdbi_block *block = insn->block;
    if (block == NULL)
        tool_misuse("an instruction from sdbi_decode takes no actions");
    if (action->kind == ACTION_COUNT && always_runs(action, insn->instruction)) {
        add_count(block, (uint64_t *)action->target, action->values.list[0].number_);
        return 0;
    }
    if (action->kind == ACTION_COUNT)
        action->kind = ACTION_ADD;
    insn->action_count += !action->is_engines;
    if (insn->action_count > ACTIONS_OF_AN_INSTRUCTION)
        tool_misuse("the instruction at %#" PRIx64 " has more than %d actions",
                    insn->instruction->pc, ACTIONS_OF_AN_INSTRUCTION);
    size_t position = (size_t)(insn - block->insns) + (action->where > AT_ACCESS);
    for (size_t i = 0; i < action->values.count; i++) {
        check_value(action->values.list[i], action, insn->instruction);
        note_observed(block->draft, position, action->values.list[i]);
    }
    if (action->where == AT_STEP_END) /* they may end the repetitions */
        block->draft->observed_flags[position] = FLAGS_STATUS;
    utarray_push_back(&block->actions, action);
    uint32_t name = utarray_len(&block->actions);
    link_action(insn, name);
    return name;
}

uint32_t plan_add(sdbi_point point, struct action action)
{
    action.where = (uint8_t)(point.where_ % (1U << RANK_SHIFT));
    action.rank = (int16_t)((int16_t)point.where_ >> RANK_SHIFT);
    action.operand = (uint8_t)point.operand_;
    action.test = point.test_;
    return action.where < AT_ENTRY ? plan_add_to_instruction(point.owner_, &action)
                                   : hooks_add(point.owner_, &action);
}

struct sdbi_block *plan_make(const struct sdbi_tool *tool, struct draft *draft, size_t length,
                             UT_array *adds)
{
    static struct sdbi_block block;
    if (block.draft == NULL)
        utarray_init(&block.actions, &action_icd);
    utarray_clear(&block.actions);
    block.draft = draft;
    block.length = length;
    block.adds = adds;
    block.first_add = utarray_len(adds);
    draft_observe_nothing(draft);
    for (size_t i = 0; i < length; i++)
        block.insns[i] =
            (struct sdbi_insn){.block = &block, .instruction = &draft->instructions[i]};
    hooks_instrument(&block, images_matter_to(tool));

    bool pinned = tables_pin_rows(true);
    if (tool->instrument != NULL)
        tool->instrument(&block);
    for (size_t i = 0; tool->instrument_insn != NULL && i < length; i++)
        tool->instrument_insn(&block.insns[i]);
    tables_pin_rows(pinned);
    return &block;
}
