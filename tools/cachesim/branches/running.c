#include "running.h"

#include "../../common/allocate.h"
#include "../model/hierarchy.h"

enum {
    ALL_STARTS = (1 << COUNTER_VALUES) - 1,
};

struct doubt {
    struct branch_entry entry;
    uint32_t next; /* of the same counter: its index plus one, or 0 */
};

struct core {
    struct predictor aside; /* while another runs */
    uint8_t outlooks[COUNTERS];
    uint32_t first_doubts[COUNTERS];
    unsigned early_branches;
    bool has_begun;
};

struct predictor running;

static struct running_settings settings;
static struct core *cores[CORES_MAX];
static size_t core_number;
static bool is_cold;
static struct doubt *doubts;
static size_t doubt_count, doubt_room;

void running_setup(struct running_settings given)
{
    settings = given;
}

static void take_up(size_t number)
{
    if (cores[number] == NULL)
        cores[number] = allocate(1, sizeof(struct core));
    struct core *core = cores[core_number = number];
    running = core->aside;
    if (core->has_begun || !is_cold)
        return;
    core->has_begun = true;
    core->early_branches = 0;
    memset(core->outlooks, UNTOUCHED_OUTLOOK, sizeof core->outlooks);
    memset(core->first_doubts, 0, sizeof core->first_doubts);
    memset(running.counters, UNKNOWN_COUNTER, sizeof running.counters);
    for (size_t i = 0; i < TARGETS; i++)
        running.targets[i] = UNKNOWN_TARGET;
}

void running_switch(size_t core)
{
    cores[core_number]->aside = running;
    take_up(core);
}

void running_begin_slice(size_t core, bool is_serial)
{
    is_cold = !is_serial;
    doubt_count = 0;
    for (size_t i = 0; i < CORES_MAX; i++) {
        if (cores[i] != NULL)
            cores[i]->has_begun = false;
    }
    take_up(core);
}

static struct branch_entry make_entry(enum entry_kind kind, size_t index, uint64_t value,
                                      uint32_t place)
{
    return (struct branch_entry){place, (uint16_t)index, (uint8_t)core_number, kind, 0, value};
}

static void log_entry(enum entry_kind kind, size_t index, uint64_t value, uint32_t place)
{
    const struct branch_entry entry = make_entry(kind, index, value, place);
    settings.log(&entry);
}

static void add_doubt(size_t index, unsigned starts, uint32_t place)
{
    uint32_t *first = &cores[core_number]->first_doubts[index];
    for (uint32_t each = *first; each != 0; each = doubts[each - 1].next) {
        struct branch_entry *known = &doubts[each - 1].entry;
        if (known->place == place && known->starts == starts) {
            known->value++;
            return;
        }
    }
    struct branch_entry entry = make_entry(ENTRY_DOUBT, index, 1, place);
    entry.starts = starts & ALL_STARTS;
    if (settings.logs_at_once) {
        settings.log(&entry);
        return;
    }
    doubts = grow_array(doubts, &doubt_room, doubt_count, sizeof *doubts);
    doubts[doubt_count++] = (struct doubt){entry, *first};
    *first = (uint32_t)doubt_count;
}

static bool settle_branch(uint64_t address, uint64_t history, bool is_taken, uint32_t place)
{
    struct core *core = cores[core_number];
    if (core->early_branches < HISTORY_BITS) {
        core->early_branches++;
        log_entry(ENTRY_EARLY, address % ADDRESSES, is_taken, place);
        return false;
    }
    const size_t index = counter_index(address, history);
    unsigned outlook = 0, starts = 0;
    for (unsigned start = 0; start < COUNTER_VALUES; start++) {
        const unsigned counter = outlook_from(core->outlooks[index], start);
        starts |= (unsigned)counter_misses(counter, is_taken) << start;
        outlook |= (unsigned)counter_after(counter, is_taken) << 2 * start;
    }
    core->outlooks[index] = (uint8_t)outlook;
    /* A counter that starts higher never ends lower. */
    if (outlook_from(outlook, 0) == outlook_from(outlook, STRONGLY_TAKEN))
        running.counters[index] = (uint8_t)outlook_from(outlook, 0);
    if (starts != 0 && starts != ALL_STARTS)
        add_doubt(index, starts, place);
    return starts == ALL_STARTS;
}

void running_log_target(size_t slot, uint32_t place)
{
    log_entry(ENTRY_FIRST_TARGET, slot, running.targets[slot], place);
}

bool running_branch(uint64_t address, bool is_taken, uint32_t place)
{
    const uint64_t history = running.history;
    uint8_t *counter = &running.counters[counter_index(address, history)];
    running.history = history << 1 | is_taken;
    if (*counter == UNKNOWN_COUNTER)
        return settle_branch(address, history, is_taken, place);
    const bool is_missed = counter_misses(*counter, is_taken);
    *counter = counter_after(*counter, is_taken);
    return is_missed;
}

uint64_t running_repeat(uint64_t address, uint64_t times_taken, uint32_t place)
{
    uint64_t misses = 0;
    for (uint64_t i = 0; i < times_taken; i++)
        misses += running_branch(address, true, place);
    return misses + running_branch(address, false, place);
}

static void log_what_is_known(const struct core *core)
{
    const struct predictor *known = &core->aside;
    const uint64_t untouched = UINT64_MAX / UINT8_MAX * UNTOUCHED_OUTLOOK;
    for (size_t first = 0; first < COUNTERS; first += sizeof untouched) {
        uint64_t outlooks = 0;
        for (size_t i = 0; i < sizeof outlooks; i++) {
            const uint64_t counter = known->counters[first + i];
            outlooks |= (counter == UNKNOWN_COUNTER ? core->outlooks[first + i]
                                                    : counter * (UINT8_MAX / STRONGLY_TAKEN))
                        << 8 * i;
        }
        if (outlooks != untouched)
            log_entry(ENTRY_OUTLOOKS, first, outlooks, 0);
    }
    for (size_t i = 0; i < TARGETS; i++) {
        if (known->targets[i] != UNKNOWN_TARGET)
            log_entry(ENTRY_TARGET, i, known->targets[i], 0);
    }
    if (core->early_branches == HISTORY_BITS)
        log_entry(ENTRY_HISTORY, 0, known->history % HISTORIES, 0);
}

void running_end_slice(void)
{
    cores[core_number]->aside = running;
    for (size_t i = 0; i < doubt_count; i++)
        settings.log(&doubts[i].entry);
    for (core_number = 0; core_number < CORES_MAX; core_number++) {
        if (cores[core_number] != NULL && cores[core_number]->has_begun)
            log_what_is_known(cores[core_number]);
    }
}
