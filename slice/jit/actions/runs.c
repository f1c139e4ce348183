/* Groups touches, and moves them up to where the flags are dead.
 *
 * Both are sound only if no instruction in between faults. A slice knows of the master's faults
 * before it gets there, and has those blocks translated as precise.
 *
 * Successive accesses from one base that span at most a line's bytes lie in two lines at most,
 * which are in different sets. So if both are present, it is enough to stamp each once.
 */
#include "slice/jit/actions/runs.h"

#include <sys/param.h>

enum {
    NEAR_DISPLACEMENT = 1 << 29,
    /* Bytes straddle two lines seldom enough if a line has this many times as many. */
    SELDOM_STRADDLES = 32,
    WORD_BYTES = 8,
    WIDEST_TALLY = 512, /* wider runs would often straddle two chunks */
};

UT_array runs = {.icd.sz = sizeof(struct run)}, run_members = {.icd.sz = sizeof(struct run_member)};
UT_array tally_runs = {.icd.sz = sizeof(struct run)};

struct planner {
    const struct action_writer *w;
    const struct basic_block *bb;
    size_t floor;      /* the earliest place left */
    size_t first_open; /* the first run that may still be joined */
    size_t first_open_tally;
};

static struct run *run_at(size_t number)
{
    return _utarray_eltptr(&runs, number);
}

static bool is_near(int64_t displacement)
{
    return displacement > -NEAR_DISPLACEMENT && displacement < NEAR_DISPLACEMENT;
}

/* Restates the run by the registers one instruction earlier, if it can. */
static bool move_up(const struct basic_block *bb, struct run *run)
{
    const struct instruction *passed = &bb->instructions[run->place - 1];
    int32_t step = 0, index_step = 0;
    if (!run->is_simple ||
        (run->base != NO_REGISTER && !instruction_steps_register(passed, run->base, &step)) ||
        (run->index != NO_REGISTER && !instruction_steps_register(passed, run->index, &index_step)))
        return false;
    const int64_t change = step + (int64_t)index_step * run->scale;
    if (change != 0 && !is_near(run->low + change))
        return false;
    run->low += change;
    run->high += change;
    run->place--;
    return true;
}

static void add_member(struct run *run, const struct action *action, int64_t offset)
{
    const uint32_t number = utarray_len(&run_members);
    utarray_push_back(&run_members, &((struct run_member){action, offset, 0}));
    if (run->count++ == 0)
        run->first = number;
    else
        ((struct run_member *)_utarray_eltptr(&run_members, run->last))->next = number;
    run->last = number;
}

static struct run *find_last_run(size_t lru, size_t first)
{
    for (size_t i = utarray_len(&runs); i-- > first;) {
        if (run_at(i)->lru == lru)
            return run_at(i);
    }
    return NULL;
}

static bool is_wide(const struct run *run)
{
    const struct sdbi_lru *lru = &lrus[run->lru];
    return lru->fewest_sets > 1 &&
           (uint64_t)(run->high - run->low) * SELDOM_STRADDLES > lru->line_bytes;
}

/* A test for a write fails on each line that has only been read. So it stands only for reads that
 * lie between written bytes. */
static bool suit_one_test(const struct run *a, const struct run *b)
{
    const struct run *write = a->notes_write ? a : b, *other = a->notes_write ? b : a;
    return a->notes_write == b->notes_write ||
           (write->low <= other->low && other->high <= write->high);
}

static bool join(const struct planner *p, struct run own, const struct action *action)
{
    const struct sdbi_lru *lru = &lrus[own.lru];
    struct run *open = find_last_run(own.lru, p->first_open);
    if (open == NULL || !open->is_simple || !own.is_simple || lru->fewest_sets == 1 ||
        open->base != own.base || open->index != own.index || open->scale != own.scale)
        return false;
    while (own.place > open->place) {
        if (!move_up(p->bb, &own))
            return false;
    }
    const int64_t low = MIN(own.low, open->low), high = MAX(own.high, open->high);
    if ((uint64_t)high - (uint64_t)low > lru->line_bytes || !suit_one_test(open, &own))
        return false;
    const bool has_grown = high - low > MAX(open->high - open->low, own.high - own.low);
    open->low = low;
    open->high = high;
    open->notes_write |= own.notes_write;
    open->may_straddle |= own.may_straddle || (has_grown && is_wide(open));
    add_member(open, action, own.low);
    return true;
}

/* The latest place with dead flags; or else that of the run before, to share its saving of them. */
static struct run choose_place(const struct planner *p, struct run run)
{
    struct run moved = run;
    while (p->bb->dead_flags[moved.place] != FLAGS_STATUS) {
        if (moved.place == p->floor)
            return utarray_len(&runs) > 0 ? moved : run;
        if (!move_up(p->bb, &moved))
            return run;
    }
    return moved;
}

/* Whether the instruction faults unless its operand is aligned to its size. */
static bool demands_alignment(const struct instruction *instruction)
{
    const char *name = instruction->mnemonic + (instruction->mnemonic[0] == 'v');
    return strncmp(name, "movap", 5) == 0 || strncmp(name, "movdqa", 6) == 0;
}

static struct run describe(const struct instruction *instruction, const struct action *action)
{
    struct run run = {action->target,
                      action->insn,
                      NO_REGISTER,
                      NO_REGISTER,
                      1,
                      .is_fetch = action->where == AT_BEFORE && !action->is_prefetch,
                      .bypasses = action->bypasses,
                      .is_simple = true,
                      .notes_write = is_noted_write(instruction, action)};
    const struct access *access = &instruction->accesses[action->operand];
    if (run.is_fetch) {
        run.low = (int64_t)instruction->pc;
    } else if (access->shape != SHAPE_PLAIN || access->segment != SEGMENT_NONE ||
               access->address_32 ||
               ((access->base != NO_REGISTER || access->index != NO_REGISTER) &&
                !is_near(access->displacement))) {
        run.is_simple = false;
    } else {
        run.base = (int)access->base;
        run.index = (int)access->index;
        run.scale = access->index != NO_REGISTER ? access->scale : 1;
        run.low = access->displacement;
    }
    run.high = (int64_t)((uint64_t)run.low + action->bytes);
    run.may_straddle = !run.is_fetch && action->bytes > WORD_BYTES && is_wide(&run) &&
                       !demands_alignment(instruction);
    return run;
}

static void plan_touch(struct planner *p, const struct action *action)
{
    struct run run = describe(&p->bb->instructions[action->insn], action);
    if (run.is_fetch && !run.bypasses) {
        const struct run *before = find_last_run(run.lru, 0);
        const uint64_t differing = before != NULL ? (uint64_t)((before->high - 1) ^ run.low) : ~0UL;
        run.is_onward = differing < lrus[run.lru].line_bytes;
    }
    if (!p->w->is_precise && !run.is_fetch && !run.bypasses && join(p, run, action))
        return;
    if (!p->w->is_precise)
        run = choose_place(p, run);
    add_member(&run, action, run.low);
    utarray_push_back(&runs, &run);
    p->floor = run.place;
    if (run.is_fetch || run.bypasses) /* the levels below must see them in order */
        p->first_open = utarray_len(&runs);
}

static bool join_tally(const struct planner *p, struct run *open, struct run own,
                       const struct action *action)
{
    if (!open->is_simple || !own.is_simple || open->base != own.base || open->index != own.index ||
        open->scale != own.scale || open->place > own.place)
        return false;
    while (own.place > open->place) {
        if (!move_up(p->bb, &own))
            return false;
    }
    const int64_t low = MIN(own.low, open->low), high = MAX(own.high, open->high);
    if ((own.low - open->low) % SDBI_TALLY_GRANULE != 0 ||
        (uint64_t)high - (uint64_t)low > WIDEST_TALLY)
        return false;
    open->low = low;
    open->high = high;
    add_member(open, action, own.low);
    return true;
}

/* Counts need no order, so an access may join any run since the last barrier. */
static void plan_tally(const struct planner *p, const struct action *action)
{
    struct run run = describe(&p->bb->instructions[action->insn], action);
    for (size_t i = utarray_len(&tally_runs); !p->w->is_precise && i-- > p->first_open_tally;) {
        if (join_tally(p, _utarray_eltptr(&tally_runs, i), run, action))
            return;
    }
    if (!p->w->is_precise)
        run = choose_place(p, run);
    add_member(&run, action, run.low);
    utarray_push_back(&tally_runs, &run);
}

void runs_plan(const struct action_writer *w, const struct sdbi_block *plan)
{
    struct planner p = {w, plan->bb, 0, 0, 0};
    utarray_clear(&tally_runs);
    utarray_clear(&runs);
    utarray_clear(&run_members);
    for (size_t i = 0; i < plan->length && lru_count > 0; i++) {
        const struct sdbi_insn *insn = &plan->insns[i];
        bool is_barrier = false; /* a routine may end the slice; elements have their own loop */
        ACTION_FOREACH (action, insn) {
            if (action->kind == ACTION_TOUCH && action->where == AT_BEFORE)
                plan_touch(&p, action);
            is_barrier |= action->kind == ACTION_CALL || action->kind == ACTION_TEST ||
                          action->kind == ACTION_SWITCH_TALLY;
        }
        for (size_t operand = 0; operand < insn->instruction->access_count; operand++) {
            const bool by_element = access_goes_by_element(&insn->instruction->accesses[operand]);
            is_barrier |= by_element;
            ACTION_FOREACH (action, insn) {
                if (action->kind == ACTION_TOUCH && action->where == AT_ACCESS &&
                    action->operand == operand && !by_element)
                    plan_touch(&p, action);
                else if (action->kind == ACTION_TALLY && action->operand == operand && !by_element)
                    plan_tally(&p, action);
            }
        }
        if (is_barrier) {
            p.floor = i + 1;
            p.first_open = utarray_len(&runs);
            p.first_open_tally = utarray_len(&tally_runs);
        }
    }
}
