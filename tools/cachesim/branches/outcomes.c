#include "outcomes.h"

#include <sys/param.h>

enum {
    BATCH = 1024,
    PLACE_SHIFT = 8,
};

struct passage {
    uint32_t site; /* its place, and in the low byte its address modulo ADDRESSES */
    uint8_t outcome;
};

struct arrival {
    uint64_t target;
    uint32_t place, slot;
};

struct branch_counting branch_counting;
static sdbi_buffer *passages, *arrivals; /* NULL if each branch is predicted at once */

/* By twice a counter plus an outcome: counter_after, and counter_misses. */
static struct {
    uint8_t after[OUTCOME_REPEATED];
    size_t misses[OUTCOME_REPEATED];
} steps;

static void predict(uint32_t site, unsigned outcome)
{
    const uint32_t place = site >> PLACE_SHIFT;
    branch_count(place, CONDITIONALS_MISSED,
                 outcome >= OUTCOME_REPEATED
                     ? running_repeat(site, outcome - OUTCOME_REPEATED, place)
                     : running_branch(site, outcome, place));
}

/* The same for up to BATCH, with no branch that the host would mispredict along with the model.
 * Stops at a `rep`, or at a counter that is not known. */
static const struct passage *predict_plain(const struct passage *next, const struct passage *end)
{
    static const struct passage *missed[BATCH];
    size_t misses = 0, row = counter_index(0, running.history);
    for (; next < end; next++) {
        uint8_t *counter = &running.counters[row + (uint8_t)next->site];
        const size_t outcome = next->outcome, step = 2 * (size_t)*counter + outcome;
        if (__builtin_expect(step >= OUTCOME_REPEATED, false))
            break;
        *counter = steps.after[step];
        row = (2 * row + outcome * ADDRESSES) % COUNTERS;
        missed[misses] = next;
        misses += steps.misses[step];
    }
    running.history = row / ADDRESSES;
    for (size_t i = 0; i < misses; i++)
        branch_count(missed[i]->site >> PLACE_SHIFT, CONDITIONALS_MISSED, 1);
    return next;
}

static void take_passages(const void *records, size_t count)
{
    for (const struct passage *next = records, *end = next + count; next < end;) {
        const struct passage *stop = next + MIN(end - next, BATCH);
        if ((next = predict_plain(next, stop)) == stop)
            continue;
        predict(next->site, next->outcome);
        next++;
    }
}

static inline bool misses_target(uint32_t place, uint32_t slot, uint64_t target)
{
    const uint64_t predicted = running.targets[slot];
    running.targets[slot] = target;
    if (__builtin_expect(predicted != UNKNOWN_TARGET, true))
        return predicted != target;
    running_log_target(slot, place);
    return false;
}

static void predict_target(uint32_t place, uint32_t slot, uint64_t target)
{
    branch_count(place, INDIRECTS_MISSED, misses_target(place, slot, target));
}

static void take_arrivals(const void *records, size_t count)
{
    uint64_t *const *const rows = branch_counting.rows, misses = 0;
    const size_t column = branch_counting.first_column + INDIRECTS_MISSED;
    for (const struct arrival *each = records, *end = each + count; each < end; each++) {
        const bool is_missed = misses_target(each->place, each->slot, each->target);
        rows[each->place][column] += is_missed;
        misses += is_missed;
    }
    branch_counting.meters[INDIRECTS_MISSED] += misses;
}

void outcomes_setup(bool predicts_at_once)
{
    for (unsigned step = 0; step < OUTCOME_REPEATED; step++) {
        steps.after[step] = counter_after(step / 2, step % 2);
        steps.misses[step] = counter_misses(step / 2, step % 2);
    }
    if (predicts_at_once)
        return;
    passages = sdbi_buffer_create(sizeof(struct passage), take_passages);
    arrivals = sdbi_buffer_create(sizeof(struct arrival), take_arrivals);
}

void outcomes_add(const sdbi_insn *insn, sdbi_point point, const sdbi_row *row, sdbi_value outcome)
{
    const sdbi_value site =
        sdbi_constant(row->number << PLACE_SHIFT | sdbi_insn_address(insn) % ADDRESSES);
    if (passages == NULL)
        SDBI_CALL(point, predict, site, outcome);
    else
        SDBI_RECORD(point, passages, SDBI_MEMBER(struct passage, site, site),
                    SDBI_MEMBER(struct passage, outcome, outcome));
}

void outcomes_add_target(sdbi_insn *insn, const sdbi_row *row)
{
    const sdbi_value place = sdbi_constant(row->number),
                     slot = sdbi_constant(sdbi_insn_address(insn) % TARGETS);
    if (arrivals == NULL)
        SDBI_CALL(sdbi_on_taken(insn), predict_target, place, slot, sdbi_target());
    else
        SDBI_RECORD(
            sdbi_on_taken(insn), arrivals, SDBI_MEMBER(struct arrival, target, sdbi_target()),
            SDBI_MEMBER(struct arrival, place, place), SDBI_MEMBER(struct arrival, slot, slot));
}
