#include "slice/replay/boundary/search.h"

#include "slice/replay/base/source.h"
#include "slice/replay/base/variants.h"
#include "slice/replay/boundary/poison.h"

#include <string.h>
#include <sys/param.h>

/* The cheapest to compare comes first. */
enum stage {
    STAGE_REGISTERS,
    STAGE_VECTORS,
    STAGE_MEMORY,
    STAGES,
};

static void probe_with(struct search *search, struct probe_test first, struct probe_test second)
{
    search->probed[0] = first;
    search->probed[1] = second;
    jit_set_probe(variants_jit(), search->goal->pc, search->probed);
}

/* Starts from a test that passes often, to learn soon which items tell the visits apart. */
static void start_afresh(struct search *search)
{
    search->item_count = GPR_COUNT;
    search->discriminators_taken = 0;
    probe_with(search, search->items[RSP].test, search->items[RSP].test);
}

void search_begin(struct search *search, struct comparison *comparison,
                  const struct registers *progress_point)
{
    *search = (struct search){.comparison = comparison,
                              .goal = progress_point != NULL ? progress_point
                                                             : &comparison->end->state.registers,
                              .is_for_end = progress_point == NULL};
    LOG(LOG_BOUNDARY, "searching for %s at pc %#" PRIx64,
        search->is_for_end ? "the end" : "a progress point", search->goal->pc);
    comparison->is_searching |= search->is_for_end;
    for (size_t i = 0; i < GPR_COUNT; i++)
        search->items[i].test = (struct probe_test){PROBE_REGISTER, i, search->goal->gpr[i]};
    start_afresh(search);
}

static uint64_t current_value(const struct probe_test *test)
{
    if (test->kind == PROBE_REGISTER)
        return variants_registers()->gpr[test->place];
    const uint8_t *base = test->kind == PROBE_VECTOR ? jit_vectors(variants_jit())->bytes : NULL;
    uint32_t word;
    memcpy(&word, (const void *)((uint64_t)base + test->place), sizeof word);
    return word;
}

static bool holds_poison(const struct probe_test *test, struct range stored)
{
    uint64_t value = current_value(test);
    if (value != test->expected && poison_explains(value, test->expected))
        return true;
    return test->kind == PROBE_MEMORY &&
           ranges_overlap(stored, (struct range){test->place, test->place + sizeof(uint32_t)});
}

/* Until the slice first poisons a place, it holds the master's bytes of an earlier save, and so may
 * have been taken for a discriminator. */
void search_note_poison(struct search *search, struct range stored)
{
    bool spoiled = !search->has_met_poison;
    search->has_met_poison = true;
    for (size_t i = 0; i < COUNT_OF(search->probed); i++)
        spoiled |= holds_poison(&search->probed[i], stored);
    for (size_t i = GPR_COUNT; i < search->item_count; i++)
        spoiled |= holds_poison(&search->items[i].test, stored);
    if (spoiled)
        start_afresh(search);
}

/* Of the items that differ, the one that was equal longest ago; or NULL. */
static const struct item *find_best_item(struct search *search)
{
    const struct item *best = NULL;
    for (size_t i = 0; i < search->item_count; i++) {
        struct item *item = &search->items[i];
        if (poison_explains(current_value(&item->test), item->test.expected))
            item->last_equal = search->calls;
        else if (best == NULL || item->last_equal < best->last_equal)
            best = item;
    }
    return best;
}

/* Returns whether any of the differences could be taken. */
static bool take_discriminators(struct search *search, const struct differences *differences)
{
    const size_t taken_before = search->discriminators_taken;
    for (size_t i = 0; i < differences->count; i++) {
        const struct difference *difference = &differences->list[i];
        if (!difference->testable)
            continue;
        size_t slot = GPR_COUNT + search->discriminators_taken++ % SEARCH_MAX_DISCRIMINATORS;
        search->items[slot] = (struct item){.test = difference->test};
        search->item_count = MAX(search->item_count, slot + 1);
        probe_with(search, difference->test, search->probed[0]);
    }
    return search->discriminators_taken != taken_before;
}

static struct differences compare_stage(const struct search *search, enum stage stage)
{
    struct differences differences = {0};
    if (stage == STAGE_REGISTERS)
        compare_registers(search->comparison, variants_registers(), search->goal,
                          jit_probe_flags(variants_jit()), &differences);
    else if (stage == STAGE_VECTORS)
        compare_vectors(search->comparison, jit_vectors(variants_jit()), &differences);
    else
        compare_memory(search->comparison, &differences);
    return differences;
}

/* A difference that no probe can test, such as a flag's, may last for millions of visits. So the
 * comparison goes on past it to find a discriminator, ever more rarely if that is in vain. */
static bool compare_state(struct search *search)
{
    bool is_equal = true;
    for (enum stage stage = 0; stage < STAGES; stage++) {
        struct differences differences = compare_stage(search, stage);
        if (differences.count == 0)
            continue;
        search->last_difference = differences.list[0];
        LOG(LOG_BOUNDARY, "visit %" PRIu64 ": %s", search->calls, search_describe(search));
        is_equal = false;
        if (take_discriminators(search, &differences) ||
            search->calls < search->next_full_comparison)
            return false;
    }
    search->next_full_comparison = 2 * search->calls;
    return is_equal;
}

bool search_examine(struct search *search)
{
    search->calls++;
    search->comparison->counters->signature_calls++;
    const struct item *best = find_best_item(search);
    if (best != NULL) {
        search->last_difference =
            (struct difference){.test = best->test, .actual = current_value(&best->test)};
        /* Patching running code is slow, so it is done ever more rarely. */
        if (search->calls >= search->next_patch) {
            probe_with(search, best->test, search->probed[0]);
            search->next_patch = search->calls + search->calls / 16;
        }
        return false;
    }
    LOG(LOG_BOUNDARY, "visit %" PRIu64 ": the general registers match", search->calls);
    if (!search->is_for_end)
        return true;
    poison_note_stack_pointer(variants_registers()->gpr[RSP]);
    return compare_state(search);
}

const char *search_describe(const struct search *search)
{
    return search->calls > 0 ? difference_describe(&search->last_difference)
                             : "it never came with the master's stack pointer";
}
