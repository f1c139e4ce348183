/* Records r13 before every `dec`, and passes the values on through each kind of table and as data.
 * The programs in cached/ count r13 down to 1. */
#include <string.h>
#include <superdbi.h>

enum {
    REDUCERS = SDBI_UNION + 1,
    PADDING = 9, /* so that the data outgrows memory */
};

struct datum {
    uint64_t value, padding[PADDING];
};

struct total {
    uint64_t values, out_of_order, last, slices, misnumbered;
};

static sdbi_table *slice_tables[REDUCERS], *total_tables[REDUCERS];
static sdbi_buffer *buffer;

static void take(const void *records, size_t count)
{
    for (const uint32_t *value = records; count-- > 0; value++) {
        const char *key = *value % 2 ? "odd" : "even";
        uint64_t *cells[REDUCERS];
        for (size_t i = 0; i < REDUCERS; i++)
            cells[i] = sdbi_table_row(slice_tables[i], key, strlen(key))->columns;
        *cells[SDBI_SUM] += *value;
        *cells[SDBI_MIN] = *value < *cells[SDBI_MIN] ? *value : *cells[SDBI_MIN];
        *cells[SDBI_MAX] = *value > *cells[SDBI_MAX] ? *value : *cells[SDBI_MAX];
        *cells[SDBI_UNION] |= *value;
        sdbi_data_write(&(struct datum){.value = *value}, sizeof(struct datum));
    }
}

static void setup(void)
{
    buffer = sdbi_buffer_create(sizeof(uint32_t), take);
    for (sdbi_reducer reducer = 0; reducer <= SDBI_UNION; reducer++) {
        slice_tables[reducer] = sdbi_slice_table(1, reducer);
        total_tables[reducer] = sdbi_total_table(1, reducer);
    }
}

static void instrument_insn(sdbi_insn *insn)
{
    if (strcmp(sdbi_insn_mnemonic(insn), "dec") == 0)
        SDBI_RECORD(sdbi_before(insn), buffer,
                    sdbi_member(0, sizeof(uint32_t), sdbi_register(SDBI_R13)));
}

static void slice_begin(void *state)
{
    *(uint64_t *)state += sdbi_slice_number();
}

static void reduce(void *total_bytes, const void *slice)
{
    struct total *total = total_bytes;
    total->misnumbered += *(const uint64_t *)slice != total->slices++;
    for (struct datum datum; sdbi_data_read(&datum, sizeof datum) > 0; total->last = datum.value)
        total->out_of_order += total->values++ > 0 && datum.value != total->last - 1;
    for (size_t i = 0; i < REDUCERS; i++)
        sdbi_table_reduce(total_tables[i], slice_tables[i]);
}

static void report(const void *total_bytes, sdbi_report *out)
{
    static const char *const names[REDUCERS] = {"sum", "min", "max", "union"};
    const struct total *total = total_bytes;
    sdbi_report_count(out, "values", total->values);
    sdbi_report_count(out, "out_of_order", total->out_of_order);
    sdbi_report_count(out, "misnumbered", total->misnumbered);
    for (size_t i = 0; i < REDUCERS; i++) {
        sdbi_report_group(out, names[i]);
        for (const sdbi_row *row = NULL; (row = sdbi_table_next(total_tables[i], row)) != NULL;)
            sdbi_report_count(out, row->key, *row->columns);
        sdbi_report_close(out);
    }
}

SDBI_TOOL(.name = "results", .setup = setup, .state_size = sizeof(uint64_t),
          .total_size = sizeof(struct total), .instrument_insn = instrument_insn,
          .slice_begin = slice_begin, .reduce = reduce, .report = report);
