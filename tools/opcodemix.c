/* Counts instructions by mnemonic, category and ISA extension. */
#include "common/allocate.h"
#include "common/rows.h"

#include <stdlib.h>
#include <string.h>
#include <superdbi.h>

enum {
    ROWS_SHOWN = 10,
};

static struct breakdown {
    const char *name, *column;
    const char *(*key_of)(const sdbi_insn *insn);
    sdbi_table *slice, *total;
} breakdowns[] = {
    {.name = "mnemonics", .column = "mnemonic", .key_of = sdbi_insn_mnemonic},
    {.name = "categories", .column = "category", .key_of = sdbi_insn_category},
    {.name = "extensions", .column = "extension", .key_of = sdbi_insn_extension},
};

#define BREAKDOWNS_END (breakdowns + sizeof breakdowns / sizeof *breakdowns)

static void setup(void)
{
    for (struct breakdown *each = breakdowns; each < BREAKDOWNS_END; each++) {
        each->slice = sdbi_slice_table(1, SDBI_SUM);
        each->total = sdbi_total_table(1, SDBI_SUM);
    }
}

static void instrument_insn(sdbi_insn *insn)
{
    for (const struct breakdown *each = breakdowns; each < BREAKDOWNS_END; each++) {
        const char *key = each->key_of(insn);
        sdbi_count(sdbi_before(insn), sdbi_table_row(each->slice, key, strlen(key))->columns, 1);
    }
}

static void reduce(void *total, const void *slice)
{
    (void)total, (void)slice;
    for (const struct breakdown *each = breakdowns; each < BREAKDOWNS_END; each++)
        sdbi_table_reduce(each->total, each->slice);
}

static int compare_rows(const void *left, const void *right)
{
    const sdbi_row *a = left, *b = right;
    if (*a->columns != *b->columns)
        return *a->columns < *b->columns ? 1 : -1;
    return strcmp(a->key, b->key);
}

static void report_breakdown(sdbi_report *out, const struct breakdown *breakdown, uint64_t sum)
{
    size_t count = 0;
    sdbi_row *rows = allocate(count_rows(breakdown->total), sizeof *rows);
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(breakdown->total, row)) != NULL;)
        rows[count++] = *row;
    qsort(rows, count, sizeof *rows, compare_rows);

    sdbi_report_list(out, breakdown->name, ROWS_SHOWN);
    for (const sdbi_row *row = rows; row < rows + count; row++) {
        sdbi_report_group(out, NULL);
        sdbi_report_count(out, "instructions", *row->columns);
        sdbi_report_real(out, "percent", 100.0 * (double)*row->columns / (double)sum);
        sdbi_report_text(out, breakdown->column, row->key);
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
    free(rows);
}

static void report(const void *total, sdbi_report *out)
{
    (void)total;
    uint64_t sum = 0;
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(breakdowns->total, row)) != NULL;)
        sum += *row->columns;
    sdbi_report_count(out, "instructions", sum);
    for (const struct breakdown *each = breakdowns; each < BREAKDOWNS_END; each++)
        report_breakdown(out, each, sum);
}

/* The tables are all there is, and they are folded already. */
static void combine(void *total, const void *process)
{
    (void)total, (void)process;
}

SDBI_TOOL(.name = "opcodemix",
          .summary = "Counts instructions by mnemonic, category and ISA extension. -o writes the "
                     "whole lists.",
          .setup = setup, .instrument_insn = instrument_insn, .reduce = reduce, .report = report,
          .combine = combine);
