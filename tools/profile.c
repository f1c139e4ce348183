/* Counts instructions by function and source line. */
#include "common/places.h"

#include <stdlib.h>

enum {
    FUNCTIONS_SHOWN = 10,
};

static const struct event instructions = {"Ir", 0};
static sdbi_table *slice_counts, *total_counts;

static void setup(void)
{
    slice_counts = sdbi_slice_table(1, SDBI_SUM);
    total_counts = sdbi_total_table(1, SDBI_SUM);
}

static void instrument_insn(sdbi_insn *insn)
{
    sdbi_count(sdbi_before(insn), places_row(slice_counts, sdbi_insn_address(insn))->columns, 1);
}

static void reduce(void *total, const void *slice)
{
    (void)total, (void)slice;
    sdbi_table_reduce(total_counts, slice_counts);
}

static void report(const void *total, sdbi_report *out)
{
    (void)total;
    places_name_jit(total_counts, 1);
    struct place_list functions = places_by_function(total_counts, 1);
    uint64_t *sum = places_sum(functions, 1);
    places_rank(functions, &instructions, 1);
    sdbi_report_count(out, "instructions", *sum);
    sdbi_report_list(out, "functions", FUNCTIONS_SHOWN);
    for (size_t i = 0; i < functions.count; i++) {
        const struct place *function = &functions.items[i];
        sdbi_report_group(out, NULL);
        sdbi_report_count(out, "instructions", *function->counts);
        sdbi_report_real(out, "percent", 100.0 * (double)*function->counts / (double)*sum);
        sdbi_report_text(out, "function", function->function);
        sdbi_report_text(out, "image", function->image);
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
    free(sum);
    free(functions.items);

    FILE *file = sdbi_report_output(out);
    if (file == NULL)
        return;
    fprintf(file,
            "# callgrind format\nversion: 1\ncreator: superdbi\ndesc: Result: %s\n"
            "positions: line\n",
            sdbi_report_quality(out));
    places_write(file, FORMAT_CALLGRIND, total_counts, &instructions, 1);
}

/* The tables are all there is, and they are folded already. */
static void combine(void *total, const void *process)
{
    (void)total, (void)process;
}

SDBI_TOOL(.name = "profile",
          .summary = "Counts instructions by function and source line. -o writes Callgrind's "
                     "format, for\nKCachegrind and callgrind_annotate.",
          .setup = setup, .instrument_insn = instrument_insn, .reduce = reduce, .report = report,
          .combine = combine);
