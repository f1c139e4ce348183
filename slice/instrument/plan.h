/* What a tool wants done in a block: the API fills a plan, and slice/weave/ turns it into code. */
#ifndef INSTRUMENT_PLAN_H
#define INSTRUMENT_PLAN_H

#include "slice/translate/draft.h"
#include "tools/sdk/value.h"

enum where {
    AT_BEFORE,
    AT_STEP,
    AT_ACCESS,
    AT_STEP_END, /* from here on the instruction has run; this one is only a `rep`'s */
    AT_AFTER,
    AT_TAKEN,
    AT_ENTRY, /* these two are a function's, and become AT_BEFORE */
    AT_RETURN,
};

enum action_kind {
    ACTION_NOTHING,
    ACTION_COUNT, /* it becomes a block_add or an ACTION_ADD */
    ACTION_ADD,
    ACTION_STORE,
    ACTION_RECORD,
    ACTION_FILTER, /* a test; its one value is the number of bytes */
    ACTION_CALL,
    ACTION_TEST,
};

enum {
    /* A point's `where_` holds its rank above its enum where. */
    RANK_SHIFT = 4,
    RANK_OF_ENGINE = SDBI_FIRST_RANK - 1,
};

/* Actions are named by their place in the plan plus one; 0 is none. */
struct action {
    uint8_t kind, where, operand;
    uint8_t bytes; /* of a sum, or of a test's result */
    int16_t rank;
    bool is_engines; /* it keeps track of calls, and sees none of the tool's variables */
    uint32_t test;   /* that must pass */
    uint32_t next;   /* of the same instruction */
    uint64_t target; /* an address, a routine, or a buffer's or a filter's number */
    uint64_t result; /* where a call's goes, or 0 */
    sdbi_values values;
};

struct sdbi_insn {
    struct sdbi_block *block; /* NULL if it is only decoded */
    const struct instruction *instruction;
    uint32_t first_action, last_action, action_count;
};

struct sdbi_block {
    struct draft *draft;
    size_t length; /* less than the draft's, after a fault */
    struct sdbi_insn insns[BLOCK_MAX_LENGTH];
    UT_array actions;
    UT_array *adds; /* of struct block_add; the block's are appended from `first_add` on */
    size_t first_add;
};

/* Asks the tool about the draft's first `length` instructions, and notes in the draft which
 * registers the actions look at. The plan lasts until the next call. */
struct sdbi_block *plan_make(const struct sdbi_tool *tool, struct draft *draft, size_t length,
                             UT_array *adds);

static inline struct action *plan_action(const struct sdbi_block *plan, uint32_t name)
{
    return name != 0 ? _utarray_eltptr(&plan->actions, name - 1) : NULL;
}

#define ACTION_FOREACH(action, insn)                                                    \
    for ((action) = plan_action((insn)->block, (insn)->first_action); (action) != NULL; \
         (action) = plan_action((insn)->block, (action)->next))

static inline bool access_goes_by_element(const struct access *access)
{
    return access->shape >= SHAPE_REPEATED && access->shape <= SHAPE_GATHER;
}

/* The System V ABI's registers for arguments. */
extern const enum gpr argument_registers[6];

/* Appends it, unless it can join one of the last few from `first` on. */
void plan_join_add(UT_array *adds, size_t first, struct block_add add);

/* For points.c. Returns the action's name within its instruction's plan or its function. */
uint32_t plan_add(sdbi_point point, struct action action);

/* For slice/hooks/. Returns its name, or 0 if it has become a count. */
uint32_t plan_add_to_instruction(struct sdbi_insn *insn, struct action *action);

#endif
