/* Reports its options, and some awkward things. */
#include <math.h>
#include <superdbi.h>

static bool flag, on_by_default = true;
static uint64_t number = 42;
static double real = 0.5;
static const char *text = "plain";
static sdbi_list list;

static const sdbi_option options[] = {
    {"flag", SDBI_OPTION_FLAG, &flag, NULL, "a switch"},
    {"on", SDBI_OPTION_FLAG, &on_by_default, NULL, "another"},
    {"number", SDBI_OPTION_NUMBER, &number, NULL, "a whole number"},
    {"real", SDBI_OPTION_REAL, &real, "R", "a fraction"},
    {"text", SDBI_OPTION_TEXT, &text, NULL, "any words"},
    {"item", SDBI_OPTION_LIST, &list, NULL, "as often as you like"},
    {0},
};

static void setup(void)
{
    if (number == 13)
        sdbi_refuse("-number must not be %d", 13);
}

static void reduce(void *total, const void *slice)
{
    (void)total, (void)slice;
}

static void report(const void *total, sdbi_report *out)
{
    (void)total;
    sdbi_report_count(out, "flag", flag);
    sdbi_report_count(out, "on", on_by_default);
    sdbi_report_integer(out, "number", number);
    sdbi_report_real(out, "real", real);
    sdbi_report_text(out, "text", text);
    sdbi_report_list(out, "items", 1);
    for (size_t i = 0; i < list.count; i++)
        sdbi_report_text(out, NULL, list.items[i]);
    sdbi_report_close(out);
    sdbi_report_text(out, "program", sdbi_command()[0]);
    sdbi_report_group(out, "awkward");
    sdbi_report_count(out, "twice", UINT64_MAX);
    sdbi_report_real(out, "twice", NAN);
}

SDBI_TOOL(.name = "options", .summary = "Shows its options.", .options = options, .setup = setup,
          .reduce = reduce, .report = report);
