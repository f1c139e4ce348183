#include "tools/sdk/report.h"

#include "tools/sdk/tool.h"

#include <inttypes.h>
#include <string.h>

struct sdbi_report {
    json_t *findings;
};

void sdbi_report_count(sdbi_report *report, const char *name, uint64_t count)
{
    if (strcmp(name, "result") == 0 || strcmp(name, "problems") == 0 || strcmp(name, "run") == 0)
        tool_misuse("the report key \"%s\" is superdbi's own", name);
    if (count > INT64_MAX)
        tool_misuse("the count \"%s\" is %" PRIu64 ", and a report holds 63 bits", name, count);
    if (json_object_set_new(report->findings, name, json_integer((json_int_t)count)) != 0)
        tool_misuse("a report key is not UTF-8");
}

json_t *report_collect(const struct sdbi_tool *tool, const void *total)
{
    struct sdbi_report report = {.findings = json_object()};
    if (tool->report != NULL)
        tool->report(total, &report);
    return report.findings;
}

void report_print(FILE *stream, const char *prefix, json_t *findings)
{
    const char *name;
    json_t *value;
    json_object_foreach (findings, name, value)
        fprintf(stream, "%s%s: %" JSON_INTEGER_FORMAT "\n", prefix, name,
                json_integer_value(value));
}
