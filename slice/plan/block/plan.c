#include "slice/plan/block/plan.h"

#include "tools/sdk/results/result.h"
#include "tools/sdk/tool.h"

#include <inttypes.h>

enum {
    ACTIONS_OF_AN_INSTRUCTION = 100, /* so that an instruction's code stays under 64 KiB */
    TOUCHES_OF_AN_INSTRUCTION = 300,
    ADDS_TO_LOOK_BACK = 4,
};

const enum gpr argument_registers[6] = {RDI, RSI, RDX, RCX, R8, R9};

struct sdbi_block *plan_begin(struct basic_block *bb, size_t length, UT_array *adds)
{
    static struct sdbi_block block = {.actions.icd.sz = sizeof(struct action)};
    utarray_clear(&block.actions);
    block.bb = bb;
    block.length = length;
    block.adds = adds;
    block.has_changes = false;
    block.first_add = adds != NULL ? utarray_len(adds) : 0;
    block.peeked = 0;
    bb->passes_tags = false;
    bb->peeked_to = bb->taken_tag = bb->next_tag = 0;
    bb_observe_nothing(bb);
    for (size_t i = 0; i < length; i++)
        block.insns[i] = (struct sdbi_insn){.block = &block, .instruction = &bb->instructions[i]};
    for (size_t i = 0; i < lru_count; i++)
        block.fetched_lines[i] = NO_LINE_FETCHED;
    return &block;
}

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

static void check_value(sdbi_value value, const struct action *action, const struct sdbi_insn *insn)
{
    const struct instruction *instruction = insn->instruction;
    bool is_of_access = value.kind_ == VALUE_ADDRESS || value.kind_ == VALUE_SIZE;
    if (is_of_access)
        sdbi_insn_memory(insn, value.number_); /* for its check */
    if (is_of_access && action->where > AT_ACCESS)
        tool_misuse("sdbi_address and sdbi_size are known only before the instruction");
    if ((value.kind_ == VALUE_TARGET || value.kind_ == VALUE_TAKEN) &&
        !instruction_transfers_control(instruction))
        tool_misuse("the %s at %#" PRIx64 " is no branch, so it has no sdbi_target or sdbi_taken",
                    instruction->mnemonic, instruction->pc);
}

static void note_observed(struct basic_block *bb, size_t point, sdbi_value value)
{
    bool is_register = value.kind_ == VALUE_REGISTER;
    if (is_register && value.number_ < GPR_COUNT)
        bb->observed_registers[point] |= 1U << value.number_;
    if (value.kind_ == VALUE_ARGUMENT && value.number_ < COUNT_OF(argument_registers))
        bb->observed_registers[point] |= 1U << argument_registers[value.number_];
    if (value.kind_ == VALUE_CONTEXT)
        bb->observed_registers[point] = UINT16_MAX;
    if (value.kind_ == VALUE_CONTEXT || (is_register && value.number_ == SDBI_FLAGS))
        bb->observed_flags[point] = FLAGS_STATUS;
}

/* Keeps the registers that the action reads alive. Those of operands and branches are already. */
static void note_all_observed(struct basic_block *bb, const struct action *action)
{
    size_t point = (size_t)action->insn + (action->where > AT_ACCESS);
    for (size_t i = 0; i < action->values.count; i++)
        note_observed(bb, point, action->values.list[i]);
    if (action->kind >= ACTION_CHANGE || action->kind == ACTION_RETAG)
        note_observed(bb, point, sdbi_all_registers());
    if (action->where == AT_STEP_END) /* the flags may end the repetitions */
        bb->observed_flags[point] = FLAGS_STATUS;
}

static size_t count_used_bytes(const struct action *action)
{
    return offsetof(struct action, values.list) + action->values.count * sizeof(sdbi_value);
}

/* Returns room for an action. Most have few values, so it is not cleared. */
static struct action *extend(struct sdbi_block *block)
{
    utarray_reserve(&block->actions, 1);
    return _utarray_eltptr(&block->actions, block->actions.i++);
}

/* Puts the action into its instruction's list, behind all whose rank is no higher. */
static void link_action(struct sdbi_block *block, uint32_t name)
{
    struct action *action = plan_action(block, name);
    struct sdbi_insn *insn = &block->insns[action->insn];
    struct action *last = plan_action(block, insn->last_action), *other;
    uint32_t *link = last != NULL && last->rank <= action->rank ? &last->next : &insn->first_action;
    while ((other = plan_action(block, *link)) != NULL && other->rank <= action->rank)
        link = &other->next;
    action->next = *link;
    *link = name;
    if (action->next == 0)
        insn->last_action = name;
}

static uint32_t append(struct sdbi_insn *insn, struct action *action)
{
    struct sdbi_block *block = insn->block;
    action->insn = (uint8_t)(insn - block->insns);
    block->has_changes |= action->kind >= ACTION_SET;
    memcpy(extend(block), action, count_used_bytes(action));
    note_all_observed(block->bb, action);
    link_action(block, utarray_len(&block->actions));
    return utarray_len(&block->actions);
}

static struct sdbi_block *block_of(const struct sdbi_insn *insn)
{
    if (insn->block == NULL)
        tool_misuse("an instruction from sdbi_decode takes no actions");
    return insn->block;
}

/* A fetch from the line that was fetched last is sure to hit, and changes nothing. */
static bool is_repeated_fetch(const struct sdbi_insn *insn, size_t lru)
{
    guest_addr *fetched = &insn->block->fetched_lines[lru], mask = -lrus[lru].line_bytes;
    const guest_addr before = *fetched;
    *fetched = (instruction_end(insn->instruction) - 1) & mask;
    return *fetched == before && (insn->instruction->pc & mask) == before;
}

void plan_add_touch(struct sdbi_insn *insn, struct action *action)
{
    block_of(insn);
    if (action->where == AT_BEFORE && !action->bypasses && is_repeated_fetch(insn, action->target))
        return;
    if (++insn->touch_count > TOUCHES_OF_AN_INSTRUCTION)
        tool_misuse("the instruction at %#" PRIx64 " touches LRUs more than %d times",
                    insn->instruction->pc, TOUCHES_OF_AN_INSTRUCTION);
    append(insn, action);
}

uint32_t plan_add_to_instruction(struct sdbi_insn *insn, struct action *action)
{
    struct sdbi_block *block = block_of(insn);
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
    for (size_t i = 0; i < action->values.count; i++)
        check_value(action->values.list[i], action, insn);
    return append(insn, action);
}

static void put_bytes(UT_array *bytes, const void *more, size_t size)
{
    utarray_reserve(bytes, size);
    memcpy(_utarray_eltptr(bytes, bytes->i), more, size);
    bytes->i += size;
}

/* The number of actions; then each one's head, its number of values in one byte, and the values. */
void plan_save(const struct sdbi_block *plan, UT_array *bytes)
{
    put_bytes(bytes, &(uint32_t){utarray_len(&plan->actions)}, sizeof(uint32_t));
    UT_FOREACH (const struct action, action, &plan->actions) {
        put_bytes(bytes, action, offsetof(struct action, values) + 1);
        put_bytes(bytes, action->values.list, action->values.count * sizeof(sdbi_value));
    }
}

struct sdbi_block *plan_load(struct basic_block *bb, const uint8_t *bytes)
{
    struct sdbi_block *plan = plan_begin(bb, bb->length, NULL);
    uint32_t count;
    memcpy(&count, bytes, sizeof count);
    bytes += sizeof count;
    for (uint32_t name = 1; name <= count; name++) {
        struct action *action = extend(plan);
        memcpy(action, bytes, offsetof(struct action, values));
        bytes += offsetof(struct action, values);
        action->values.count = *bytes++;
        memcpy(action->values.list, bytes, action->values.count * sizeof(sdbi_value));
        bytes += action->values.count * sizeof(sdbi_value);
        note_all_observed(bb, action);
        link_action(plan, name);
    }
    return plan;
}
