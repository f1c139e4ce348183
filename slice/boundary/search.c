#include "slice/boundary/search.h"

#include "slice/boundary/noise.h"

#include <string.h>
#include <sys/param.h>

/* The cheapest to compare comes first. */
enum state_part {
    STATE_REGISTERS,
    STATE_VECTORS,
    STATE_MEMORY,
    STATE_PARTS,
};

static void probe_with(struct search *search, struct probe_test first, struct probe_test second)
{
    search->probed[0] = first;
    search->probed[1] = second;
    jit_set_probe(search->jit, search->goal->pc, search->probed);
}

/* Starts from a test that passes often, to learn soon which items tell the visits apart. */
static void start_afresh(struct search *search)
{
    search->item_count = GPR_COUNT;
    search->witnesses_taken = 0;
    probe_with(search, search->items[RSP].test, search->items[RSP].test);
}

void search_begin(struct search *search, struct jit *jit, struct comparison *comparison,
                  const struct registers *milestone)
{
    *search =
        (struct search){.jit = jit,
                        .comparison = comparison,
                        .goal = milestone != NULL ? milestone : &comparison->end->state.registers,
                        .is_for_end = milestone == NULL};
    comparison->is_searching |= search->is_for_end;
    for (size_t i = 0; i < GPR_COUNT; i++)
        search->items[i].test = (struct probe_test){PROBE_REGISTER, i, search->goal->gpr[i]};
    start_afresh(search);
}

static uint64_t current_value(const struct search *search, const struct probe_test *test)
{
    if (test->kind == PROBE_REGISTER)
        return jit_registers(search->jit)->gpr[test->place];
    const uint8_t *base = test->kind == PROBE_VECTOR ? jit_vectors(search->jit)->bytes : NULL;
    uint32_t word;
    memcpy(&word, (const void *)((uint64_t)base + test->place), sizeof word);
    return word;
}

static bool holds_noise(const struct search *search, const struct probe_test *test,
                        struct range stored)
{
    uint64_t value = current_value(search, test);
    if (value != test->expected && noise_explains(value, test->expected))
        return true;
    return test->kind == PROBE_MEMORY &&
           ranges_overlap(stored, (struct range){test->place, test->place + sizeof(uint32_t)});
}

/* Before the first noise, a place that is going to get some holds the master's, and so may have
 * been taken for a witness. */
void search_note_noise(struct search *search, struct range stored)
{
    bool spoiled = !search->has_met_noise;
    search->has_met_noise = true;
    for (size_t i = 0; i < COUNT_OF(search->probed); i++)
        spoiled |= holds_noise(search, &search->probed[i], stored);
    for (size_t i = GPR_COUNT; i < search->item_count; i++)
        spoiled |= holds_noise(search, &search->items[i].test, stored);
    if (spoiled)
        start_afresh(search);
}

/* Of the items that differ, the one that was equal longest ago; or NULL. */
static const struct item *find_best_item(struct search *search)
{
    const struct item *best = NULL;
    for (size_t i = 0; i < search->item_count; i++) {
        struct item *item = &search->items[i];
        if (noise_explains(current_value(search, &item->test), item->test.expected))
            item->last_equal = search->calls;
        else if (best == NULL || item->last_equal < best->last_equal)
            best = item;
    }
    return best;
}

/* Returns whether it took any. */
static bool take_witnesses(struct search *search, const struct differences *differences)
{
    const size_t taken_before = search->witnesses_taken;
    for (size_t i = 0; i < differences->count; i++) {
        const struct difference *difference = &differences->list[i];
        if (!difference->testable)
            continue;
        size_t slot = GPR_COUNT + search->witnesses_taken++ % SEARCH_MAX_WITNESSES;
        search->items[slot] = (struct item){.test = difference->test};
        search->item_count = MAX(search->item_count, slot + 1);
        probe_with(search, difference->test, search->probed[0]);
    }
    return search->witnesses_taken != taken_before;
}

static struct differences compare_part(const struct search *search, enum state_part part)
{
    struct differences differences = {0};
    if (part == STATE_REGISTERS)
        compare_registers(jit_registers(search->jit), search->goal, jit_probe_flags(search->jit),
                          &differences);
    else if (part == STATE_VECTORS)
        compare_vectors(search->comparison, jit_vectors(search->jit), &differences);
    else
        compare_memory(search->comparison, &differences);
    return differences;
}

/* A difference that no probe can test, such as a flag's, may last for millions of visits. So the
 * comparison goes on past it to find a witness, though ever more rarely if that is in vain. */
static bool compare_state(struct search *search)
{
    bool is_equal = true;
    for (enum state_part part = 0; part < STATE_PARTS; part++) {
        struct differences differences = compare_part(search, part);
        if (differences.count == 0)
            continue;
        search->last_difference = differences.list[0];
        is_equal = false;
        if (take_witnesses(search, &differences) || search->calls < search->next_full_comparison)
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
            (struct difference){.test = best->test, .actual = current_value(search, &best->test)};
        /* Patching running code is slow, so it is done ever more rarely. */
        if (search->calls >= search->next_patch) {
            probe_with(search, best->test, search->probed[0]);
            search->next_patch = search->calls + search->calls / 16;
        }
        return false;
    }
    if (!search->is_for_end)
        return true;
    noise_note_stack_pointer(jit_registers(search->jit)->gpr[RSP]);
    return compare_state(search);
}

const char *search_describe(const struct search *search)
{
    return search->calls > 0 ? difference_describe(&search->last_difference)
                             : "it never came with the master's stack pointer";
}
