#include "master/options/values.h"

#include "master/host.h"
#include "merge/contract/count.h"
#include "slice/contract/machine.h"

#include <ctype.h>
#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TIMEOUT_MAX_S = 1000000000,
};

static void *find_member(struct options *options, const struct option *option)
{
    return (char *)options + option->offset;
}

static const char *advise_on_commas(const char *value)
{
    return strchr(value, ',') != NULL ? "; write it without commas" : "";
}

static void check_range(const struct option *option, const char *value, bool is_number,
                        uint64_t number)
{
    if (!is_number || number < option->least || number > option->most)
        fatal(EXIT_SUPERDBI_FAILED,
              "-%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'%s", option->name,
              option->least, option->most, value, advise_on_commas(value));
}

static uint64_t read_number(const struct option *option, const char *value)
{
    guint64 number = 0;
    bool is_number = g_ascii_string_to_unsigned(value, 10, 0, UINT64_MAX, &number, NULL);
    check_range(option, value, is_number, number);
    return number;
}

void value_number(struct options *options, const struct option *option, const char *value)
{
    *(uint64_t *)find_member(options, option) = read_number(option, value);
}

void value_count(struct options *options, const struct option *option, const char *value)
{
    uint64_t *count = find_member(options, option);
    bool is_number = count_parse(value, count);
    check_range(option, value, is_number, *count);
}

void value_clusters(struct options *options, const struct option *option, const char *value)
{
    value_count(options, option, value);
    options->simpoint.is_fixed = strcmp(option->name, "k") == 0;
}

void value_pid(struct options *options, const struct option *option, const char *value)
{
    options->pid = (int)read_number(option, value);
}

void value_mode(struct options *options, const struct option *option, const char *value)
{
    options->serial = read_number(option, value) == 0;
}

void value_port(struct options *options, const struct option *option, const char *value)
{
    options->debug.has_port = true;
    options->debug.port = read_number(option, value);
}

void value_list(struct options *options, const struct option *option, const char *value)
{
    char ***list = find_member(options, option);
    size_t count = *list != NULL ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, count + 2);
    (*list)[count] = g_strdup(value);
    (*list)[count + 1] = NULL;
}

void value_program_name(struct options *options, const struct option *option, const char *value)
{
    if (*value == '\0' || strchr(value, '/') != NULL)
        fatal(EXIT_SUPERDBI_FAILED,
              "-%s takes a program's name without its folder, such as cc1, not '%s'", option->name,
              value);
    value_list(options, option, value);
}

void value_variable(struct options *options, const struct option *option, const char *value)
{
    size_t length = strcspn(value, "=");
    if (length == 0 || strcspn(value, " ,*") < length)
        fatal(EXIT_SUPERDBI_FAILED, "-%s takes one variable, as NAME or NAME=VALUE, not '%s'",
              option->name, value);
    value_list(options, option, value);
}

void value_timeout(struct options *options, const struct option *option, const char *value)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
    char *unit;
    double amount = g_ascii_strtod(value, &unit);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        double seconds = amount * units[i].seconds;
        if (strspn(value, "0123456789.") == (size_t)(unit - value) &&
            strcmp(unit, units[i].name) == 0 && seconds >= 0.001 && seconds <= TIMEOUT_MAX_S) {
            options->batch.timeout_ns = (uint64_t)(seconds * (double)SECOND_NS);
            return;
        }
    }
    fatal(EXIT_SUPERDBI_FAILED,
          "-%s takes a time above 0 in seconds, or such as 30m, 1.5h or 2d, not '%s'", option->name,
          value);
}

void value_duration(struct options *options, const struct option *option, const char *value)
{
    char *end;
    double seconds = strtod(value, &end);
    if (value[strspn(value, "0123456789.")] != '\0' || *end != '\0' ||
        !(seconds >= 0.001 && seconds <= INT32_MAX))
        fatal(EXIT_SUPERDBI_FAILED, "-%s takes seconds from 0.001 up, such as 10 or 0.5, not '%s'",
              option->name, value);
    options->attach_ns = (uint64_t)(seconds * (double)SECOND_NS);
}

void value_size(struct options *options, const struct option *option, const char *value)
{
    static const char units[] = "KMGT";
    char *unit;
    double bytes = strtod(value, &unit);
    bool is_decimal = strspn(value, "0123456789.") == (size_t)(unit - value);
    const char *place = *unit != '\0' ? strchr(units, toupper((unsigned char)*unit)) : NULL;
    if (place != NULL) {
        bytes *= (double)(KIB << 10 * (place - units));
        unit += strcasecmp(unit + 1, "iB") == 0 ? 2 : 1;
    }
    if (!is_decimal || (*unit != '\0' && strcasecmp(unit, "B") != 0) || bytes < (double)MIB ||
        bytes > (double)(MIB * GIB))
        fatal(EXIT_SUPERDBI_FAILED,
              "-%s takes a size from 1M to 1024T, such as 512M or 4G, not '%s'", option->name,
              value);
    *(uint64_t *)find_member(options, option) = (uint64_t)bytes;
}

void value_cpu(struct options *options, const struct option *option, const char *value)
{
    const char *level =
        strncmp(value, "x86-64-", strlen("x86-64-")) == 0 ? strchr(value, 'v') : value;
    if (level == NULL || level[0] != 'v' || level[1] < '2' || level[1] > '4' || level[2] != '\0')
        fatal(EXIT_SUPERDBI_FAILED, "-%s takes x86-64-v2, x86-64-v3 or x86-64-v4, not '%s'",
              option->name, value);
    options->cpu_level = (unsigned)(level[1] - '0');
}

void value_switch(struct options *options, const struct option *option, const char *value)
{
    (void)value;
    *(bool *)find_member(options, option) = true;
}

void value_pin_switch(struct options *options, const struct option *option, const char *value)
{
    *(bool *)find_member(options, option) = value == NULL || strcmp(value, "0") != 0;
}

void value_path(struct options *options, const struct option *option, const char *value)
{
    *(const char **)find_member(options, option) = value;
}

void value_instructions(struct options *options, const struct option *option, const char *value)
{
    uint64_t *count = find_member(options, option);
    options->windows.has_skip |= count == &options->windows.skip;
    options->windows.has_warmup |= count == &options->windows.warmup;
    if (!count_parse(value, count) || (*count == 0 && count == &options->windows.length))
        fatal(EXIT_SUPERDBI_FAILED,
              "-%s takes a whole number of instructions " COUNT_EXAMPLES ", not '%s'%s",
              option->name, value, advise_on_commas(value));
}

void value_symbol(struct options *options, const struct option *option, const char *value)
{
    const char **symbol = find_member(options, option);
    if (*value == '\0' || strlen(value) >= SYMBOL_MAX_BYTES || *symbol != NULL)
        fatal(EXIT_SUPERDBI_FAILED, "-%s takes one function or label, of 1 to %d bytes",
              option->name, SYMBOL_MAX_BYTES - 1);
    *symbol = value;
}

void value_sample(struct options *options, const struct option *option, const char *value)
{
    char *end;
    double ppm = strtod(value, &end) * MILLION / 100;
    if (!isdigit((unsigned char)value[value[0] == '.']) || end[*end == '%'] != '\0' ||
        !(ppm >= 1 && ppm <= MILLION))
        fatal(EXIT_SUPERDBI_FAILED, "-%s takes a percentage from 0.0001 to 100, not '%s'",
              option->name, value);
    options->sample_ppm = (uint64_t)lround(ppm) % MILLION;
}

void value_slices(struct options *options, const struct option *option, const char *value)
{
    g_auto(GStrv) ends = g_strsplit(value, "-", 2);
    const char *first = ends[0] != NULL ? ends[0] : "",
               *last = g_strv_length(ends) > 1 ? ends[1] : first;
    options->has_slices = true;
    options->last_slice = NO_END;
    if (!g_ascii_string_to_unsigned(first, 10, 0, INT64_MAX, &options->first_slice, NULL) ||
        (*last != '\0' && !g_ascii_string_to_unsigned(last, 10, options->first_slice, INT64_MAX,
                                                      &options->last_slice, NULL)))
        fatal(EXIT_SUPERDBI_FAILED, "-%s takes the first slice and the last, such as 0-9, not '%s'",
              option->name, value);
}

void value_fault(struct options *options, const struct option *option, const char *value)
{
    static const char *const kinds[] = {
        [FAULT_FLIP] = "flip,", [FAULT_MISS] = "miss,", [FAULT_KILL] = "kill,"};
    struct fault *fault = &options->fault;
    *fault = (struct fault){.attempts = 1};
    for (unsigned kind = FAULT_FLIP; kind < COUNT_OF(kinds); kind++) {
        if (strncmp(value, kinds[kind], strlen(kinds[kind])) == 0)
            fault->kind = kind;
    }
    uint64_t *const fields[] = {&fault->slice, &fault->attempts, &fault->address};
    char *rest = strchrnul(value, ',');
    size_t given = 0;
    while (given < COUNT_OF(fields) && rest[0] == ',' && isdigit((unsigned char)rest[1]))
        *fields[given++] = strtoull(rest + 1, &rest, 0);
    size_t needed = fault->kind == FAULT_FLIP ? 3 : fault->kind == FAULT_KILL ? 2 : 1;
    given -= fault->kind == FAULT_MISS && given == 2; /* its runs may be left out */
    if (fault->kind == FAULT_NONE || *rest != '\0' || given != needed)
        fatal(EXIT_SUPERDBI_FAILED,
              "-%s takes miss,SLICE[,RUNS] or kill,SLICE,RUNS or flip,SLICE,RUNS,ADDRESS, not '%s'",
              option->name, value);
}

void value_ignored(struct options *options, const struct option *option, const char *value)
{
    (void)options, (void)option, (void)value;
}
