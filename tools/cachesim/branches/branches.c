/* -branch-sim: Cachegrind's branch predictor, one for each core. */
#include "../../common/allocate.h"
#include "../../common/calls/calls.h"
#include "../addon.h"
#include "../events.h"
#include "outcomes.h"
#include "sites.h"

enum {
    BATCH = NOTE_MAX_BYTES / sizeof(struct branch_entry),
};

static bool is_wanted, is_in_slice;
static struct hierarchy *hierarchy;
static uint64_t own_meters[BRANCH_EVENTS], meters_at_turn[BRANCH_EVENTS];
static size_t running_core;
static struct branch_entry batch[BATCH];
static size_t batched;

static bool choose(struct hierarchy *h)
{
    static const char *const names[BRANCH_EVENTS] = {"Bc", "Bcm", "Bi", "Bim"};
    if (!is_wanted)
        return false;
    hierarchy = h;
    branch_counting.first_column = hierarchy_columns(h);
    for (enum branch_event event = 0; event < BRANCH_EVENTS; event++)
        events_add(h, names[event]);
    branch_counting.has_meters = calls_are_wanted() || has_several_cores(h);
    branch_counting.meters = calls_are_wanted()
                                 ? calls_add_meters(branch_counting.first_column, BRANCH_EVENTS)
                                 : own_meters;
    return true;
}

static void flush_log(void)
{
    const size_t size = batched * sizeof *batch;
    if (size > 0)
        memcpy(hierarchy_note(hierarchy, &branches_addon.listener, size), batch, size);
    batched = 0;
}

/* With -calls, a miss that the reduce finds needs the calls that are now under way. */
static void log_entry(const struct branch_entry *entry)
{
    const bool may_miss = entry->kind <= ENTRY_FIRST_TARGET,
               needs_calls = may_miss && calls_are_wanted();
    if (may_miss)
        hierarchy->rows[entry->place][COLUMN_LOGGED] = 1;
    if (needs_calls) {
        sdbi_deliver_records();
        calls_show_stack();
    }
    batch[batched++] = *entry;
    if (needs_calls || batched == BATCH)
        flush_log();
}

static void setup(struct hierarchy *h, const struct configs *configs)
{
    (void)h, (void)configs;
    running_setup((struct running_settings){log_entry, .logs_at_once = calls_are_wanted()});
    outcomes_setup(calls_are_wanted());
}

static void instrument(sdbi_block *block, const sdbi_row *const *rows)
{
    sdbi_insn *insn;
    branch_counting.rows = hierarchy->rows;
    for (size_t i = 0; (insn = sdbi_block_insn(block, i)) != NULL; i++)
        branch_sites_instrument(insn, rows[i]);
}

static size_t core_of(uint64_t thread)
{
    return has_several_cores(hierarchy) ? thread % hierarchy->core_count : 0;
}

static void slice_begin(void)
{
    is_in_slice = true;
    batched = 0;
    memcpy(meters_at_turn, branch_counting.meters, sizeof meters_at_turn);
    running_begin_slice(running_core = core_of(sdbi_thread_id()), sdbi_is_serial());
}

static void end_turn(void)
{
    for (size_t i = 0; i < BRANCH_EVENTS && has_several_cores(hierarchy); i++) {
        hierarchy->core_rows[running_core][branch_counting.first_column + i] +=
            branch_counting.meters[i] - meters_at_turn[i];
        meters_at_turn[i] = branch_counting.meters[i];
    }
}

static void thread_switch(uint64_t thread)
{
    if (!is_in_slice || core_of(thread) == running_core)
        return;
    end_turn();
    running_switch(running_core = core_of(thread));
}

static void slice_end(void)
{
    is_in_slice = false;
    end_turn();
    running_end_slice();
    flush_log();
}

/* With -calls, an entry stands for one branch. */
static void replay_entry(struct branch_entry entry)
{
    static struct predictor *predictors[CORES_MAX];
    if (predictors[entry.core] == NULL)
        predictors[entry.core] = allocate(1, sizeof(struct predictor));
    const uint64_t misses = predictor_replay(predictors[entry.core], &entry);
    if (misses == 0)
        return;
    const size_t column =
        branch_counting.first_column +
        (entry.kind == ENTRY_FIRST_TARGET ? INDIRECTS_MISSED : CONDITIONALS_MISSED);
    hierarchy->rows[entry.place][column] += misses;
    if (has_several_cores(hierarchy))
        hierarchy->core_rows[entry.core][column] += misses;
    if (calls_are_wanted())
        calls_charge(column);
}

static void replay(const void *note, size_t size)
{
    for (size_t i = 0; i < size / sizeof *batch; i++)
        replay_entry(((const struct branch_entry *)note)[i]);
}

const struct addon branches_addon = {
    .options = (const sdbi_option[]){{"branch-sim", SDBI_OPTION_FLAG, &is_wanted, NULL,
                                      "predict branches as Cachegrind does: Bc, Bcm, Bi and Bim"},
                                     {0}},
    .choose = choose,
    .setup = setup,
    .listener.replay = replay,
    .instrument = instrument,
    .slice_begin = slice_begin,
    .slice_end = slice_end,
    .thread_switch = thread_switch,
};
