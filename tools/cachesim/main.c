/* cachesim as a tool: feeds the program's accesses to the first levels, and turns slices' logs into
 * a total. */
#include "../common/allocate.h"
#include "../common/places.h"
#include "addon.h"
#include "detailed/taps.h"
#include "feeds.h"
#include "model/cores.h"
#include "model/turns.h"
#include "region_report.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>

static struct configs configs;
static struct hierarchy hierarchy = {.write_log = sdbi_data_write};
static sdbi_table *slice_counts, *total_counts, *region_counts;
static bool is_in_slice, has_threads;

/* These are for several cores. The tables have a row for each. */
static struct turns turns = {&hierarchy, .take_set = sdbi_lru_take_set};
static sdbi_table *slice_core_counts, *total_core_counts;
static uint64_t accesses_of_turn[KINDS];

static void run_misses(const sdbi_miss *misses, size_t count)
{
    if (has_several_cores(&hierarchy))
        turns_run(&turns, misses, count);
    else
        hierarchy_run(&hierarchy, misses, count);
}

static void run_with_taps(const sdbi_miss *misses, size_t count)
{
    taps_run(misses, count, run_misses);
}

static void take_misses(const sdbi_miss *misses, size_t count)
{
    addons_run(&hierarchy, misses, count, configs.detailed != NULL ? run_with_taps : run_misses);
}

static void setup(void)
{
    configs_build(&configs, &hierarchy);
    addons_start(&hierarchy, &configs);
    slice_counts = sdbi_slice_table(hierarchy_columns(&hierarchy), SDBI_SUM);
    total_counts = sdbi_total_table(hierarchy_columns(&hierarchy), SDBI_SUM);
    region_counts = sdbi_total_table(hierarchy_columns(&hierarchy), SDBI_SUM);
    region_report_setup(&configs);
    feeds_create(&hierarchy);
    if (configs.detailed != NULL)
        taps_create(configs.detailed);
    sdbi_lru_take_misses(take_misses);
    if (!has_several_cores(&hierarchy))
        return;
    slice_core_counts = sdbi_slice_table(hierarchy_columns(&hierarchy), SDBI_SUM);
    total_core_counts = sdbi_total_table(hierarchy_columns(&hierarchy), SDBI_SUM);
    turns_prepare(&turns, WRITE_SETS, WRITE_WAYS);
}

static void count_access(sdbi_point point, const sdbi_row *row, sdbi_cache_kind kind)
{
    sdbi_count(point, &row->columns[kind], 1);
    if (has_several_cores(&hierarchy))
        sdbi_count(point, &accesses_of_turn[kind], 1);
}

static void index_row(const sdbi_row *row)
{
    static size_t room;
    if (row->number >= PLACES_MAX)
        sdbi_refuse("the program has more than %d source lines", PLACES_MAX);
    hierarchy.rows = grow_array(hierarchy.rows, &room, row->number, sizeof *hierarchy.rows);
    hierarchy.rows[row->number] = row->columns;
}

static void instrument_access(sdbi_insn *insn, size_t index, const sdbi_row *row)
{
    sdbi_memory operand = sdbi_insn_memory(insn, index);
    sdbi_cache_kind kind = kind_of_access(operand);
    count_access(sdbi_on_access(insn, index), row, kind);
    feeds_add_access(insn, index, row->number, kind, size_of_access(operand));
}

static void instrument(sdbi_block *block)
{
    const sdbi_row **rows = allocate(sdbi_block_length(block), sizeof(const sdbi_row *));
    sdbi_insn *insn;
    for (size_t i = 0; (insn = sdbi_block_insn(block, i)) != NULL; i++) {
        const sdbi_row *row = rows[i] = places_row(slice_counts, sdbi_insn_address(insn));
        index_row(row);
        count_access(sdbi_before(insn), row, SDBI_CACHE_FETCH);
        feeds_add_fetch(insn, row->number);
        for (size_t index = 0; index < sdbi_insn_memory_count(insn); index++)
            instrument_access(insn, index, row);
    }
    if (configs.detailed != NULL)
        taps_instrument(block, rows);
    ADDONS_CALL(instrument, block, rows);
    free(rows);
}

static void find_core_rows(void)
{
    for (size_t core = 0; core < hierarchy.core_count; core++)
        hierarchy.core_rows[core] = sdbi_table_row(slice_core_counts, &core, sizeof core)->columns;
}

/* The counts must have arrived. */
static void end_turn(void)
{
    turns_end(&turns);
    if (configs.detailed != NULL)
        taps_end_turn();
    for (unsigned kind = 0; kind < KINDS; kind++)
        hierarchy.core_rows[hierarchy.core][kind] += accesses_of_turn[kind];
    memset(accesses_of_turn, 0, sizeof accesses_of_turn);
}

static void thread_switch(uint64_t thread)
{
    has_threads |= thread != 0;
    ADDONS_CALL(thread_switch, thread);
    if (!is_in_slice || !has_several_cores(&hierarchy) ||
        thread % hierarchy.core_count == hierarchy.core)
        return;
    sdbi_deliver_counts();
    end_turn();
    cores_switch(&hierarchy, thread % hierarchy.core_count);
}

/* Under -sp 0 the caches truly are empty at first, and nothing is logged. */
static void slice_begin(void *state)
{
    (void)state;
    is_in_slice = true;
    has_threads = sdbi_thread_id() != 0;
    if (has_several_cores(&hierarchy)) {
        find_core_rows();
        turns_reset(&turns);
        memset(accesses_of_turn, 0, sizeof accesses_of_turn);
        hierarchy.core = sdbi_thread_id() % hierarchy.core_count;
    }
    if (!sdbi_is_serial()) {
        sdbi_lru_clear();
        hierarchy_start_cold(&hierarchy);
        if (configs.detailed != NULL)
            sieve_clear(&configs.detailed->sieve);
    }
    ADDONS_CALL(slice_begin);
}

static void slice_end(void *state)
{
    (void)state;
    is_in_slice = false;
    ADDONS_CALL(slice_end);
    if (has_threads)
        sdbi_data_write(&(struct log_entry){.kind = LOG_THREADS}, sizeof(struct log_entry));
    if (has_several_cores(&hierarchy))
        end_turn();
    else if (configs.detailed != NULL)
        sieve_end_turn(&configs.detailed->sieve);
    if (sdbi_is_serial()) {
        hierarchy_flush_log(&hierarchy);
        return;
    }
    if (!has_several_cores(&hierarchy))
        feeds_read_back(&hierarchy);
    hierarchy_finish_log(&hierarchy);
}

static void count_prefetches(struct total *total, bool is_counted)
{
    static uint64_t before[CONFIGS_MAX];
    for (size_t i = 0; i < configs.count; i++) {
        const struct plugged_cache *plugged = configs.list[i].levels[PART_LL]->plugged;
        uint64_t now = plugged != NULL ? plugged->prefetches : 0;
        total->prefetches[i] += is_counted ? now - before[i] : 0;
        before[i] = now;
    }
}

static void count_part(size_t region)
{
    size_t columns = hierarchy_columns(&hierarchy);
    uint64_t *sums = allocate(columns, sizeof *sums);
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(slice_counts, row)) != NULL;) {
        for (size_t i = 0; i < columns; i++)
            sums[i] += row->columns[i];
    }
    uint64_t *of_region = sdbi_table_row(region_counts, &region, sizeof region)->columns;
    for (size_t i = 0; i < columns; i++)
        of_region[i] += sums[i];
    report_plot(configs.list, sums);
    free(sums);
    sdbi_table_reduce(total_counts, slice_counts);
    if (has_several_cores(&hierarchy))
        sdbi_table_reduce(total_core_counts, slice_core_counts);
}

static void replay_log(void)
{
    static _Alignas(uint64_t) struct log_entry entries[LOG_BATCH];
    for (size_t kept = 0, size;
         (size = sdbi_data_read(entries + kept, (LOG_BATCH - kept) * sizeof *entries)) > 0;) {
        const size_t count = kept + size / sizeof *entries;
        kept = count - hierarchy_replay(&hierarchy, entries, count);
        memmove(entries, entries + count - kept, kept * sizeof *entries);
    }
}

static void reduce(void *total, const void *slice)
{
    (void)slice;
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(slice_counts, row)) != NULL;)
        index_row(row);
    if (has_several_cores(&hierarchy))
        find_core_rows();
    ADDONS_CALL(before_reduce);
    replay_log();
    ADDONS_CALL(reduce);
    sdbi_part part = sdbi_this_part();
    if (part.is_counted)
        count_part(part.first_region);
    region_report_end_part(&configs);
    count_prefetches(total, part.is_counted);
    ((struct total *)total)->has_threads = hierarchy.has_threads;
}

static void combine(void *total, const void *process)
{
    struct total *sum = total;
    sum->is_of_processes = true;
    sum->has_threads |= ((const struct total *)process)->has_threads;
    for (size_t i = 0; i < configs.count; i++)
        sum->prefetches[i] += ((const struct total *)process)->prefetches[i];
}

static void report(const void *total, sdbi_report *out)
{
    places_name_jit(total_counts, hierarchy_columns(&hierarchy));
    report_write(out, &configs, total,
                 (struct totals){total_counts, region_counts, total_core_counts,
                                 hierarchy_columns(&hierarchy)});
}

SDBI_TOOL(.name = "cachesim",
          .summary =
              "Simulates caches and TLBs by Cachegrind's model. Sizes are bytes, and may end "
              "in K, M or G.\nRepeated options simulate every combination of their values. "
              "-o writes counts by\nfunction and line, for cg_annotate and KCachegrind.",
          .options = addon_options, .setup = setup, .total_size = sizeof(struct total),
          .instrument = instrument, .slice_begin = slice_begin, .slice_end = slice_end,
          .reduce = reduce, .report = report, .combine = combine, .thread_switch = thread_switch);
