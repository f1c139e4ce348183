/* What a tool wants done in a block: the API fills a plan, and slice/jit/actions/ turns it into
 * code. */
#ifndef BLOCK_PLAN_H
#define BLOCK_PLAN_H

#include "slice/x86/instruction.h"
#include "tools/sdk/lru.h"
#include "tools/sdk/value.h"

#include <utarray.h>

enum {
    BLOCK_MAX_LENGTH = 250,
};

_Static_assert((uint64_t)(BLOCK_MAX_LENGTH + 1) * INSTRUCTION_MAX_BYTES < PAGE_BYTES,
               "a block and the instruction after it lie in at most two pages");

struct basic_block {
    size_t length;
    struct range code;
    guest_addr origin; /* where the whole block starts, if this is only a piece */
    const struct code_map *map;
    uint32_t tag; /* see superdbi_tags.h */
    bool is_volatile;
    bool is_cut_short;
    bool keeps_registers; /* none counts as dead, since a fault's handler sees them all */
    const char *obstacle; /* why the length is 0 */
    struct instruction instructions[BLOCK_MAX_LENGTH];
    uint64_t *recalled; /* the counter for instruction_recall; or NULL, to do without that */

    /* From the tool. */
    bool passes_tags;
    uint32_t taken_tag, next_tag;
    guest_addr peeked_to; /* its actions depend on the code up to here; or 0 */

    /* These have an entry for the point before each instruction, and one for the block's end.
     * Dead means overwritten within the block before the program or the tool looks at it. */
    uint16_t observed_registers[BLOCK_MAX_LENGTH + 1], observed_flags[BLOCK_MAX_LENGTH + 1];
    uint16_t dead_registers[BLOCK_MAX_LENGTH + 1], dead_flags[BLOCK_MAX_LENGTH + 1];
};

static inline const struct instruction *bb_last(const struct basic_block *bb)
{
    return &bb->instructions[bb->length - 1];
}

static inline bool bb_decode_instruction(const struct basic_block *bb,
                                         struct instruction *instruction, guest_addr pc,
                                         size_t available)
{
    const uint8_t *bytes = (const uint8_t *)pc;
    return bb->recalled != NULL
               ? instruction_recall(instruction, pc, bytes, available, bb->recalled)
               : instruction_decode(instruction, pc, bytes, available);
}

static inline void bb_observe_nothing(struct basic_block *bb)
{
    memset(bb->observed_registers, 0, (bb->length + 1) * sizeof *bb->observed_registers);
    memset(bb->observed_flags, 0, (bb->length + 1) * sizeof *bb->observed_flags);
}

/* What each run of a block adds to one of the tool's counters. */
struct block_add {
    uint64_t *counter;
    uint64_t amount;
};

enum where {
    AT_BEFORE,
    AT_REPEAT, /* only a `rep` has it */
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
    ACTION_TOUCH, /* of an LRU's lines; at AT_BEFORE it is a fetch */
    ACTION_TALLY, /* its target is the counter's number */
    ACTION_SWITCH_TALLY,
    ACTION_RETAG,
    ACTION_SET, /* this and the rest change the program */
    ACTION_CHANGE,
    ACTION_REPLACE, /* its `result` is the function */
};

enum {
    /* A point's `where_` holds its rank above its enum where. */
    RANK_SHIFT = 4,
    RANK_OF_ENGINE = SDBI_FIRST_RANK - 1,
};

static inline sdbi_point point_with_any_rank(sdbi_point point, int rank)
{
    point.where_ = (uint16_t)((unsigned)rank << RANK_SHIFT | point.where_ % (1U << RANK_SHIFT));
    return point;
}

/* Actions are named by their place in the plan plus one; 0 is none. */
struct action {
    uint8_t kind, where, operand;
    uint8_t bytes; /* of a sum, of a test's result, or that are touched */
    int16_t rank;
    bool is_engines; /* the engine's own, for hooks; it reads none of the tool's variables */
    uint8_t insn;    /* its index in the block */
    uint32_t test;   /* the name of the test that must pass first, or 0 */
    uint32_t next;   /* the next action of the same instruction */
    uint64_t target; /* an address, a routine, a tag, or a register, buffer, filter or LRU */
    union {
        uint64_t result; /* the address for a call's result, or 0 */
        struct {         /* ACTION_TOUCH */
            uint32_t label;
            bool bypasses;
            bool is_prefetch; /* a bypass at AT_BEFORE, of the instruction's operand */
        };
    };
    sdbi_values values;
};

struct sdbi_insn {
    struct sdbi_block *block; /* NULL if it is only decoded */
    const struct instruction *instruction;
    uint32_t first_action, last_action, action_count, touch_count;
};

struct sdbi_block {
    struct basic_block *bb;
    size_t length; /* less than the basic block's, after a fault */
    struct sdbi_insn insns[BLOCK_MAX_LENGTH];
    size_t peeked; /* instructions past its end */
    UT_array actions;
    UT_array *adds; /* of struct block_add; the block's are appended from `first_add` on */
    size_t first_add;
    bool has_changes;                   /* so its code is tier 1's, and no addition is made early */
    guest_addr fetched_lines[LRUS_MAX]; /* by LRU: the line that the block has fetched last */
};

#define NO_LINE_FETCHED ((guest_addr)1)

static inline struct action *plan_action(const struct sdbi_block *plan, uint32_t name)
{
    return name != 0 ? _utarray_eltptr(&plan->actions, name - 1) : NULL;
}

#define ACTION_FOREACH(action, insn)                                                  \
    for (struct action * (action) = plan_action((insn)->block, (insn)->first_action); \
         (action) != NULL; (action) = plan_action((insn)->block, (action)->next))

static inline bool action_takes(const struct action *action, enum value_kind kind)
{
    bool takes = false;
    for (size_t i = 0; i < action->values.count; i++)
        takes |= action->values.list[i].kind_ == kind;
    return takes;
}

static inline bool access_goes_by_element(const struct access *access)
{
    return access->shape >= SHAPE_REPEATED && access->shape <= SHAPE_GATHER;
}

/* The System V ABI's registers for arguments. */
extern const enum gpr argument_registers[6];

/* Appends `add`, or joins it to one of the last few from `first` on with the same counter. */
void plan_join_add(UT_array *adds, size_t first, struct block_add add);

/* Starts an empty plan for the first `length` instructions. There is one plan at a time. */
struct sdbi_block *plan_begin(struct basic_block *bb, size_t length, UT_array *adds);

/* Appends the plan's actions to `bytes`. plan_load makes them the plan of `bb`, with no counts. */
void plan_save(const struct sdbi_block *plan, UT_array *bytes);
struct sdbi_block *plan_load(struct basic_block *bb, const uint8_t *bytes);

void plan_add_touch(struct sdbi_insn *insn, struct action *action);

/* Returns the action's name, or 0 if it has become a count. */
uint32_t plan_add_to_instruction(struct sdbi_insn *insn, struct action *action);

#endif
