/* Counts instructions by function and source line. */
#include "common/calls/calls.h"
#include "common/lines.h"

#include <stdlib.h>

enum {
    FUNCTIONS_SHOWN = 10,
};

static const struct event instructions = {"Ir", 0}, instructions_in_full = {"instructions", 0};
static const sdbi_option options[] = {CALLS_OPTIONS, {0}};
static sdbi_table *slice_counts, *total_counts;

static void begin_slice(void *state)
{
    (void)state;
    calls_slice_begin();
}

static void end_slice(void *state)
{
    (void)state;
    calls_slice_end();
}

static void setup(void)
{
    slice_counts = sdbi_slice_table(1, SDBI_SUM);
    total_counts = sdbi_total_table(1, SDBI_SUM);
    if (!calls_are_wanted())
        return;
    calls_setup((struct calls_settings){.meters = 1, .columns = 1, .write_log = sdbi_data_write});
    struct sdbi_tool *tool = sdbi_this_tool();
    tool->instrument = calls_instrument;
    tool->slice_begin = begin_slice;
    tool->slice_end = end_slice;
    tool->thread_resume = calls_thread_resume;
}

static void instrument_insn(sdbi_insn *insn)
{
    sdbi_count(sdbi_before(insn), places_row(slice_counts, sdbi_insn_address(insn))->columns, 1);
}

static void reduce(void *total, const void *slice)
{
    (void)total, (void)slice;
    sdbi_table_reduce(total_counts, slice_counts);
    if (!calls_are_wanted())
        return;
    static uint8_t log[CALLS_WRITE_MAX];
    calls_begin_replay(true);
    for (size_t size; (size = sdbi_data_read(log, sizeof log)) > 0;)
        calls_replay(log, size);
}

static void report(const void *total, sdbi_report *out)
{
    (void)total;
    places_name_jit(total_counts, 1);
    if (calls_are_wanted())
        calls_finish();
    struct place_list functions = places_by_function(total_counts, 1);
    struct place_list lines = lines_list(out, total_counts);
    uint64_t *sum = places_sum(functions, 1);
    places_rank(functions, &instructions, 1);
    sdbi_report_count(out, "instructions", *sum);
    sdbi_report_list(out, "functions", FUNCTIONS_SHOWN);
    for (size_t i = 0; i < functions.count; i++) {
        const struct place *function = &functions.items[i];
        sdbi_report_group(out, NULL);
        sdbi_report_count(out, "instructions", *function->counts);
        lines_report(out, lines, function, &instructions, 1);
        sdbi_report_real(out, "percent", 100.0 * (double)*function->counts / (double)*sum);
        sdbi_report_text(out, "function", function->function);
        sdbi_report_text(out, "image", function->image);
        if (calls_are_wanted())
            calls_report_function(out, function, &instructions_in_full, 1);
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
    if (calls_are_wanted())
        calls_report(out, &instructions_in_full, 1, (struct ranking){&instructions, 1});
    free(sum);
    free(lines.items);
    free(functions.items);

    FILE *file = sdbi_report_output(out);
    if (file == NULL)
        return;
    places_write_callgrind_head(file);
    fprintf(file, "desc: Result: %s\n", sdbi_report_quality(out));
    places_write(file, FORMAT_CALLGRIND, total_counts, &instructions, 1,
                 calls_are_wanted() ? calls_write : NULL);
}

/* The tables are all there is, and they are folded already. */
static void combine(void *total, const void *process)
{
    (void)total, (void)process;
}

SDBI_TOOL(.name = "profile",
          .summary = "Counts instructions by function and source line. -o writes Callgrind's "
                     "format, for\nKCachegrind and callgrind_annotate.",
          .options = options, .setup = setup, .instrument_insn = instrument_insn, .reduce = reduce,
          .report = report, .combine = combine);
