#include "slice/weave/sums.h"

#include "slice/weave/routine.h"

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

/* Returns whether no action of the instruction can look at a variable. */
static bool fold_calls(struct weaver *w, const struct sdbi_insn *insn)
{
    bool is_blind = true;
    struct action *action;
    ACTION_FOREACH (action, insn) {
        if (action->kind == ACTION_CALL) {
            routine_fold(action);
            w->counters->calls_folded += action->kind != ACTION_CALL;
        }
        is_blind &= action->kind == ACTION_NOTHING || action->kind == ACTION_RECORD ||
                    is_plain_sum(action, insn->instruction);
    }
    return is_blind;
}

static void note_early(struct cache *cache, struct early_add add)
{
    struct early_add *last = utarray_back(&cache->early_adds);
    if (last != NULL && last->translation == add.translation && last->address == add.address &&
        last->amount == add.amount && last->placed_at == add.placed_at &&
        last->last + 1 == add.first)
        last->last = add.last;
    else
        utarray_push_back(&cache->early_adds, &add);
}

static void join_or_open(struct weaver *w, struct open_sums *open, struct action *action,
                         size_t index)
{
    for (size_t i = 0; i < open->count; i++) {
        struct action *first = open->list[i].action;
        if (first->target != action->target || first->bytes != action->bytes)
            continue;
        uint64_t amount = action->values.list[0].number_;
        first->values.list[0].number_ += amount;
        action->kind = ACTION_NOTHING;
        note_early(w->cache, (struct early_add){.address = action->target,
                                                .amount = amount,
                                                .translation = utarray_len(&w->cache->translations),
                                                .bytes = action->bytes,
                                                .placed_at = (uint8_t)open->list[i].index,
                                                .first = (uint8_t)index,
                                                .last = (uint8_t)index});
        return;
    }
    if (open->count < COUNT_OF(open->list)) {
        open->list[open->count].action = action;
        open->list[open->count++].index = index;
    }
}

void sums_simplify(struct weaver *w, struct sdbi_block *plan)
{
    struct open_sums open = {0};
    for (size_t i = 0; i < plan->length; i++) {
        if (!fold_calls(w, &plan->insns[i])) {
            open.count = 0;
            continue;
        }
        struct action *action;
        ACTION_FOREACH (action, &plan->insns[i]) {
            if (action->kind == ACTION_ADD)
                join_or_open(w, &open, action, i);
        }
    }
}

void sums_take_back(struct cache *cache, const struct translation *translation, size_t index)
{
    size_t number = (size_t)utarray_eltidx(&cache->translations, translation);
    const struct early_add *add;
    ARRAY_FOREACH (add, &cache->early_adds) {
        if (add->translation != number || add->placed_at > index || add->last <= index)
            continue;
        uint64_t sum = 0, times = add->last - (add->first > index ? add->first - 1U : index);
        memcpy(&sum, (const void *)add->address, add->bytes);
        sum -= times * add->amount;
        memcpy((void *)add->address, &sum, add->bytes);
    }
}
