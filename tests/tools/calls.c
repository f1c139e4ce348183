/* Counts the entries and returns of functions, and adds up their results. A return takes an action
 * of each kind, and the report says if those disagree. */
#include <inttypes.h>
#include <string.h>
#include <superdbi.h>

enum column {
    ENTRIES,
    RETURNS,
    RESULTS,
    ODD_RESULTS,
    RECORDED_ODD_RESULTS,
    COLUMNS
};

struct record {
    uint64_t *columns;
    uint8_t result;
};

static sdbi_list names;
static bool skips_returns, walks;
static sdbi_table *slice_calls, *total_calls;
static sdbi_buffer *buffer;
static uint64_t last_result;

static const sdbi_option options[] = {
    {"function", SDBI_OPTION_LIST, &names, "NAME", "a function to find by its name"},
    {"walk", SDBI_OPTION_FLAG, &walks, NULL, "take all functions whose names start with h_"},
    {"entries", SDBI_OPTION_FLAG, &skips_returns, NULL, "put no actions at returns"},
    {0},
};

static void take(const void *records, size_t count)
{
    for (const struct record *record = records; count-- > 0; record++)
        record->columns[RECORDED_ODD_RESULTS] += record->result % 2;
}

static void setup(void)
{
    slice_calls = sdbi_slice_table(COLUMNS, SDBI_SUM);
    total_calls = sdbi_total_table(COLUMNS, SDBI_SUM);
    buffer = sdbi_buffer_create(sizeof(struct record), take);
}

static bool is_odd(uint64_t number)
{
    return number % 2 != 0;
}

static void increment(uint64_t *counter)
{
    ++*counter;
}

static void hook(sdbi_function *function, const char *name)
{
    uint64_t *columns = sdbi_table_row(slice_calls, name, strlen(name))->columns;
    sdbi_count(sdbi_on_entry(function), &columns[ENTRIES], 1);
    if (skips_returns)
        return;
    sdbi_point point = sdbi_on_return(function);
    sdbi_count(point, &columns[RETURNS], 1);
    sdbi_store(point, &last_result, sdbi_return_value());
    sdbi_add(point, &columns[RESULTS], sdbi_variable(&last_result));
    SDBI_CALL(SDBI_IF(point, is_odd, sdbi_return_value()), increment,
              sdbi_pointer(&columns[ODD_RESULTS]));
    SDBI_RECORD(point, buffer, SDBI_MEMBER(struct record, columns, sdbi_pointer(columns)),
                SDBI_MEMBER(struct record, result, sdbi_return_value()));
}

/* The dynamic linker has private copies of some of libc's functions. */
static void instrument_image(sdbi_image *image)
{
    for (size_t i = 0; i < names.count && strstr(sdbi_image_path(image), "/ld-") == NULL; i++) {
        sdbi_function *function = sdbi_image_find_function(image, names.items[i]);
        if (function != NULL)
            hook(function, names.items[i]);
    }
}

static void instrument_function(sdbi_function *function)
{
    if (walks && strncmp(sdbi_function_symbol(function), "h_", strlen("h_")) == 0)
        hook(function, sdbi_function_symbol(function));
}

static void reduce(void *total, const void *slice)
{
    (void)total, (void)slice;
    sdbi_table_reduce(total_calls, slice_calls);
}

static void combine(void *total, const void *process)
{
    (void)total, (void)process;
}

static void report(const void *total, sdbi_report *out)
{
    (void)total;
    sdbi_report_group(out, "functions");
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(total_calls, row)) != NULL;) {
        const uint64_t *columns = row->columns;
        char line[100];
        snprintf(line, sizeof line, "%" PRIu64 " %" PRIu64 " %" PRIu64 "%s", columns[ENTRIES],
                 columns[RETURNS], columns[RESULTS],
                 columns[ODD_RESULTS] != columns[RECORDED_ODD_RESULTS] ? ", in disagreement" : "");
        sdbi_report_text(out, row->key, line);
    }
    sdbi_report_close(out);
}

SDBI_TOOL(.name = "calls", .options = options, .setup = setup, .instrument_image = instrument_image,
          .instrument_function = instrument_function, .reduce = reduce, .report = report,
          .combine = combine);
