/* Counts each thread's instructions in three ways, and its starts and exits. It has no combine. */
#include <superdbi.h>

enum {
    BY_STATE,
    BY_RECORD,
    BY_VALUE,
    STARTS,
    EXITS,
    COLUMNS,
};

static const char *const names[COLUMNS] = {"by_state", "by_record", "by_value", "starts", "exits"};
static sdbi_table *slice, *total;
static sdbi_buffer *buffer;

static uint64_t *row_of(sdbi_table *table, uint64_t thread)
{
    return sdbi_table_row(table, &thread, sizeof thread)->columns;
}

static void take(const void *records, size_t count)
{
    uint64_t *row = row_of(slice, sdbi_thread_id());
    row[BY_RECORD] += count;
    for (size_t i = 0; i < count; i++)
        row[BY_VALUE] += ((const uint64_t *)records)[i] == sdbi_thread_id();
}

static void setup(void)
{
    slice = sdbi_slice_table(COLUMNS, SDBI_SUM);
    total = sdbi_total_table(COLUMNS, SDBI_SUM);
    buffer = sdbi_buffer_create(sizeof(uint64_t), take);
}

static void instrument_insn(sdbi_insn *insn)
{
    sdbi_count(sdbi_before(insn), sdbi_thread_state(), 1);
    SDBI_RECORD(sdbi_before(insn), buffer, sdbi_member(0, sizeof(uint64_t), sdbi_thread()));
}

static void thread_start(uint64_t thread)
{
    row_of(slice, thread)[STARTS] += thread == sdbi_thread_id() && sdbi_thread_system_id() > 0;
}

static void thread_exit(uint64_t thread)
{
    row_of(slice, thread)[EXITS] += thread == sdbi_thread_id();
}

static void reduce(void *unused_total, const void *unused_slice)
{
    (void)unused_total, (void)unused_slice;
    sdbi_table_reduce(total, slice);
}

static void reduce_thread(void *unused, uint64_t thread, const void *state)
{
    (void)unused;
    row_of(total, thread)[BY_STATE] += *(const uint64_t *)state;
}

static void report(const void *unused, sdbi_report *out)
{
    (void)unused;
    sdbi_report_list(out, "threads", 4);
    for (uint64_t thread = 0; row_of(total, thread)[STARTS] > 0; thread++) {
        sdbi_report_group(out, NULL);
        for (size_t i = 0; i < COLUMNS; i++)
            sdbi_report_count(out, names[i], row_of(total, thread)[i]);
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
}

SDBI_TOOL(.name = "threads", .setup = setup, .instrument_insn = instrument_insn, .reduce = reduce,
          .report = report, .thread_start = thread_start, .thread_exit = thread_exit,
          .thread_state_size = sizeof(uint64_t), .reduce_thread = reduce_thread);
