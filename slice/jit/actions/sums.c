/* Joins and defers a block's additions to variables, where no routine could notice. */
#include "slice/jit/actions/actions.h"
#include "slice/jit/actions/routine.h"

/* The additions that later ones may still join. */
struct open_sums {
    size_t count;
    struct {
        struct action *action;
        size_t index;
    } list[8];
};

static bool is_plain_sum(const struct action *action, const struct instruction *instruction)
{
    bool is_once = action->where == AT_BEFORE ||
                   (action->where == AT_ACCESS &&
                    !access_goes_by_element(&instruction->accesses[action->operand]));
    return action->kind == ACTION_ADD && action->test == 0 && is_once &&
           action->values.list[0].kind_ == VALUE_CONSTANT;
}

static void fold_call(struct slice_counters *counters, struct action *action)
{
    if (action->kind != ACTION_CALL)
        return;
    routine_fold(action);
    counters->calls_folded += action->kind != ACTION_CALL;
}

/* Returns whether no action of the instruction can look at a variable. */
static bool fold_calls(struct action_writer *w, const struct sdbi_insn *insn)
{
    bool is_blind = true;
    ACTION_FOREACH (action, insn) {
        fold_call(w->counters, action);
        is_blind &= action->kind == ACTION_NOTHING || action->kind == ACTION_TOUCH ||
                    action->kind == ACTION_TALLY || is_plain_sum(action, insn->instruction) ||
                    (action->kind == ACTION_RECORD && !action_takes(action, VALUE_VARIABLE));
    }
    return is_blind;
}

/* Notes that the addition of instruction `index` is made before instruction `placed_at`. */
static void note_early(struct cache *cache, struct action *action, size_t index, size_t placed_at)
{
    struct early_add add = {.address = action->target,
                            .amount = action->values.list[0].number_,
                            .translation = utarray_len(&cache->translations),
                            .bytes = action->bytes,
                            .placed_at = (uint8_t)placed_at,
                            .first = (uint8_t)index,
                            .last = (uint8_t)index};
    struct early_add *last = utarray_back(&cache->early_adds);
    if (last != NULL && last->translation == add.translation && last->address == add.address &&
        last->amount == add.amount && last->placed_at == add.placed_at &&
        last->last + 1 == add.first)
        last->last = add.last;
    else
        utarray_push_back(&cache->early_adds, &add);
}

static void join_or_open(struct action_writer *w, struct open_sums *open, struct action *action,
                         size_t index)
{
    for (size_t i = 0; i < open->count; i++) {
        struct action *first = open->list[i].action;
        if (first->target != action->target || first->bytes != action->bytes)
            continue;
        first->values.list[0].number_ += action->values.list[0].number_;
        action->kind = ACTION_NOTHING;
        note_early(w->cache, action, index, open->list[i].index);
        return;
    }
    if (open->count < COUNT_OF(open->list)) {
        open->list[open->count].action = action;
        open->list[open->count++].index = index;
    }
}

void sums_simplify(struct action_writer *w, struct sdbi_block *plan)
{
    struct open_sums open = {0};
    for (size_t i = 0; i < plan->length; i++) {
        if (!fold_calls(w, &plan->insns[i])) {
            open.count = 0;
            continue;
        }
        ACTION_FOREACH (action, &plan->insns[i]) {
            if (action->kind == ACTION_ADD)
                join_or_open(w, &open, action, i);
        }
    }
}

bool sums_are_all(struct sdbi_block *plan, struct slice_counters *counters)
{
    UT_FOREACH (struct action, action, &plan->actions) {
        fold_call(counters, action);
        if (action->kind != ACTION_NOTHING && !action->is_engines &&
            (action->kind != ACTION_ADD || action->values.list[0].kind_ != VALUE_CONSTANT))
            return false;
    }
    return true;
}

static void defer(struct cache *cache, size_t first_add, struct action *action, size_t index)
{
    uint64_t amount = action->values.list[0].number_;
    plan_join_add(&cache->adds, first_add, (struct block_add){(uint64_t *)action->target, amount});
    action->kind = ACTION_NOTHING;
    if (index > 0)
        note_early(cache, action, index, 0);
}

size_t sums_defer(struct cache *cache, struct sdbi_block *plan)
{
    size_t first_add = utarray_len(&cache->adds);
    bool has_actions = false;
    for (size_t i = 0; i < plan->length; i++) {
        ACTION_FOREACH (action, &plan->insns[i]) {
            if (action->where == AT_BEFORE && action->bytes == sizeof(uint64_t) &&
                is_plain_sum(action, plan->insns[i].instruction))
                defer(cache, first_add, action, i);
            has_actions |= action->kind != ACTION_NOTHING;
        }
    }
    for (size_t i = 0; i < plan->length && !has_actions; i++)
        plan->insns[i].first_action = 0;
    if (!has_actions)
        utarray_clear(&plan->actions);
    return utarray_len(&cache->adds) - first_add;
}

void sums_take_back(struct cache *cache, const struct translation *translation, size_t index)
{
    size_t number = (size_t)utarray_eltidx(&cache->translations, translation);
    UT_FOREACH (const struct early_add, add, &cache->early_adds) {
        if (add->translation != number || add->placed_at > index || add->last <= index)
            continue;
        uint64_t times = add->last - (add->first > index ? add->first - 1U : index);
        runtime_add((void *)add->address, add->bytes, -times * add->amount);
    }
}
