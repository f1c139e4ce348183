/* cachesim as a tool: turns the program's accesses into records, and slices' logs into a total. */
#include "../common/allocate.h"
#include "../common/places.h"
#include "report.h"

#include <stdlib.h>
#include <sys/param.h>

static struct configs configs;
static struct hierarchy hierarchy = {.write_log = sdbi_data_write};
static sdbi_table *slice_counts, *total_counts;
static sdbi_buffer *records;

static void take(const void *batch, size_t count)
{
    hierarchy_run(&hierarchy, batch, count);
}

static void setup(void)
{
    configs_build(&configs, &hierarchy);
    hierarchy.rows = allocate(PLACES_MAX, sizeof *hierarchy.rows);
    slice_counts = sdbi_slice_table(hierarchy_columns(&hierarchy), SDBI_SUM);
    total_counts = sdbi_total_table(hierarchy_columns(&hierarchy), SDBI_SUM);
    records = sdbi_buffer_create(hierarchy.record_size, take);
}

static void add_record(sdbi_point point, uint64_t pc, sdbi_value address, uint32_t what)
{
    sdbi_values members = {configs.has_plugins ? 3 : 2,
                           {SDBI_MEMBER(struct record, address, address),
                            SDBI_MEMBER(struct record, what, sdbi_constant(what)),
                            SDBI_MEMBER(struct record, pc, sdbi_constant(pc))}};
    sdbi_record(point, records, members);
}

static void instrument_data(sdbi_insn *insn, const sdbi_row *row)
{
    for (size_t i = 0; i < sdbi_insn_memory_count(insn); i++) {
        sdbi_memory operand = sdbi_insn_memory(insn, i);
        sdbi_cache_kind kind = operand.reads ? SDBI_CACHE_READ : SDBI_CACHE_WRITE;
        unsigned size = operand.size != 0 ? MIN(operand.size, ACCESS_MAX_BYTES) : ACCESS_MAX_BYTES;
        sdbi_count(sdbi_on_access(insn, i), &row->columns[kind], 1);
        add_record(sdbi_on_access(insn, i), sdbi_insn_address(insn), sdbi_address(i),
                   record_what(row->number, kind, size));
    }
}

/* A fetch from the line that was fetched last is sure to hit, and changes nothing. */
static void instrument(sdbi_block *block)
{
    uint64_t fetched_line = UINT64_MAX;
    sdbi_insn *insn;
    for (size_t i = 0; (insn = sdbi_block_insn(block, i)) != NULL; i++) {
        uint64_t pc = sdbi_insn_address(insn), size = sdbi_insn_size(insn);
        const sdbi_row *row = places_row(slice_counts, pc);
        if (row->number >= PLACES_MAX)
            sdbi_refuse("the program has more than %d source lines", PLACES_MAX);
        hierarchy.rows[row->number] = row->columns;
        sdbi_count(sdbi_before(insn), &row->columns[SDBI_CACHE_FETCH], 1);
        uint64_t last_line = (pc + size - 1) / configs.fetch_bytes;
        if (last_line != fetched_line)
            add_record(sdbi_before(insn), pc, sdbi_constant(pc),
                       record_what(row->number, SDBI_CACHE_FETCH, (unsigned)size));
        fetched_line = last_line;
        instrument_data(insn, row);
    }
}

/* Under -sp 0 the caches truly are empty at first, and nothing is logged. */
static void slice_begin(void *state)
{
    (void)state;
    if (!sdbi_is_serial())
        hierarchy_start_cold(&hierarchy);
}

static void slice_end(void *state)
{
    (void)state;
    if (!sdbi_is_serial())
        hierarchy_finish_log(&hierarchy);
}

static void reduce(void *total, const void *slice)
{
    (void)total, (void)slice;
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(slice_counts, row)) != NULL;)
        hierarchy.rows[row->number] = row->columns;
    static struct log_entry entries[LOG_BATCH];
    for (size_t size; (size = sdbi_data_read(entries, sizeof entries)) > 0;)
        hierarchy_replay(&hierarchy, entries, size / sizeof *entries);
    sdbi_table_reduce(total_counts, slice_counts);
}

static void report(const void *total, sdbi_report *out)
{
    (void)total;
    report_write(out, &configs, total_counts, hierarchy_columns(&hierarchy));
}

SDBI_TOOL(.name = "cachesim",
          .summary =
              "Simulates caches and TLBs by Cachegrind's model. Sizes are bytes, and may end "
              "in K, M or G.\nRepeated options simulate every combination of their values. "
              "-o writes counts by\nfunction and line, for cg_annotate and KCachegrind.",
          .options = config_options, .setup = setup, .instrument = instrument,
          .slice_begin = slice_begin, .slice_end = slice_end, .reduce = reduce, .report = report);
