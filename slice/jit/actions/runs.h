/* A block's touches of LRUs, grouped into runs that one or two tests stand for. */
#ifndef ACTIONS_RUNS_H
#define ACTIONS_RUNS_H

#include "slice/jit/actions/spills.h"

/* Bytes from `low` to `high` past base + index * scale, by the registers at point `place`. */
struct run {
    size_t lru, place;
    int base, index;
    unsigned scale;
    int64_t low, high;
    bool is_fetch;
    bool bypasses;     /* it has one member, and no test */
    bool is_simple;    /* otherwise it is one access, whose address takes more than a `lea` */
    bool may_straddle; /* so often that its first and last byte are tested apart */
    bool is_onward;    /* a fetch whose first line is the one fetched last */
    bool notes_write;  /* of its first and its last byte, at least */
    bool is_written;
    uint32_t count, first, last; /* of its members */
};

struct run_member {
    const struct action *action;
    int64_t offset; /* as `low` is */
    uint32_t next;
};

/* Of the block that was planned last, in the order of their places. */
extern UT_array runs, run_members;

/* Its accesses for the tally, in no order. A run's members lie whole granules apart. */
extern UT_array tally_runs;

static inline const struct run_member *member_at(uint32_t number)
{
    return _utarray_eltptr(&run_members, number);
}

static inline uint16_t run_registers(const struct run *run)
{
    return (run->base != NO_REGISTER ? REG_BIT(run->base) : 0) |
           (run->index != NO_REGISTER ? REG_BIT(run->index) : 0);
}

static inline bool is_noted_write(const struct instruction *instruction,
                                  const struct action *action)
{
    return action->kind == ACTION_TOUCH && lrus[action->target].notes_writes &&
           action->where == AT_ACCESS && instruction->accesses[action->operand].writes;
}

void runs_plan(const struct action_writer *w, const struct sdbi_block *plan);

#endif
