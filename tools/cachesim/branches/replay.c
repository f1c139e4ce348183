#include "predictor.h"

static bool replay_branch(struct predictor *predictor, uint64_t address, bool is_taken)
{
    uint8_t *counter = &predictor->counters[counter_index(address, predictor->history)];
    const bool is_missed = counter_misses(*counter, is_taken);
    *counter = counter_after(*counter, is_taken);
    predictor->history = predictor->history << 1 | is_taken;
    return is_missed;
}

uint64_t predictor_replay(struct predictor *predictor, const struct branch_entry *entry)
{
    uint8_t *counters = &predictor->counters[entry->index % COUNTERS];
    uint64_t *target = &predictor->targets[entry->index % TARGETS];
    switch (entry->kind) {
    case ENTRY_EARLY:
        return replay_branch(predictor, entry->index, entry->value != 0);
    case ENTRY_DOUBT:
        return entry->starts >> *counters & 1 ? entry->value : 0;
    case ENTRY_FIRST_TARGET:
        return *target != entry->value;
    case ENTRY_TARGET:
        *target = entry->value;
        return 0;
    case ENTRY_OUTLOOKS:
        for (size_t i = 0; i < sizeof entry->value; i++)
            counters[i] = (uint8_t)outlook_from((uint8_t)(entry->value >> 8 * i), counters[i]);
        return 0;
    default:
        predictor->history = entry->value;
        return 0;
    }
}
