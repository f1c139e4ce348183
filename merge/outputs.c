#include "merge/outputs.h"

#include <glib.h>
#include <string.h>

enum {
    PROCESSES_SHOWN = 10,
};

/* Writes the report of one process, or with WHOLE_RUN that of all. */
#define WHOLE_RUN SIZE_MAX
typedef void writer(FILE *stream, const struct reports *reports, size_t process, size_t output);

static bool prepare(struct destination *destination, const char *name, pid_t program)
{
    destination->name = name;
    return name == NULL || output_file_prepare(&destination->file, name, program);
}

bool outputs_prepare(struct outputs *outputs, const char *json_name, pid_t program)
{
    return prepare(outputs->files, tool_outputs[0].name, program) &&
           prepare(&outputs->json, json_name, program);
}

bool outputs_prepare_more(struct outputs *outputs, pid_t program)
{
    outputs->files[0].name = tool_outputs[0].name; /* a stream may have taken it */
    for (size_t i = 1; i < OUTPUTS_MAX; i++) {
        outputs->files[i].number = i;
        if (!prepare(&outputs->files[i], tool_outputs[i].name, program))
            return false;
    }
    for (const struct destination *each = outputs->files; each < outputs->files + OUTPUTS_MAX;
         each++) {
        if (each->name != NULL && !output_file_claim(each->file.path))
            return false;
    }
    return outputs->json.name == NULL || output_file_claim(outputs->json.file.path);
}

/* Those that are listed beside the total. */
static size_t count_listed(const struct reports *reports)
{
    size_t count = json_array_size(reports->processes);
    return count > 1 ? count : 0;
}

static struct findings read_findings(const struct reports *reports, size_t process)
{
    return findings_read(process == WHOLE_RUN ? reports->total : reports->of_processes[process]);
}

static json_int_t pid_of(const struct reports *reports, size_t process)
{
    return json_integer_value(json_object_get(json_array_get(reports->processes, process), "pid"));
}

static void print_quality(FILE *stream, const char *prefix, const struct reports *reports)
{
    const char *quality = json_string_value(json_object_get(reports->verdict, "result"));
    if (strcmp(quality, "exact") != 0)
        fprintf(stream, "%sresult: %s\n", prefix, quality);
}

/* The caller frees it. */
static char *make_heading(const char *prefix, const struct reports *reports, size_t process)
{
    const json_t *path = json_object_get(json_array_get(reports->processes, process), "executable");
    char *name = findings_make_printable(basename(json_string_value(path)), SIZE_MAX);
    char *heading = g_strdup_printf("%sprocess %" JSON_INTEGER_FORMAT " (%s): ", prefix,
                                    pid_of(reports, process), name);
    g_free(name);
    return heading;
}

static uint64_t first_count(const struct findings *findings)
{
    const struct finding *item = findings_first_count(findings);
    return item != NULL ? item->header.count : 0;
}

static int compare_by_first_count(const void *left, const void *right, void *findings)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    uint64_t count_a = first_count((const struct findings *)findings + a);
    uint64_t count_b = first_count((const struct findings *)findings + b);
    return count_a != count_b ? (count_a < count_b ? 1 : -1) : (a > b) - (a < b);
}

/* Returns whether there is one. */
static bool write_own_text(FILE *stream, struct output_text text)
{
    if (text.bytes != NULL)
        fwrite(text.bytes, 1, text.size, stream);
    return text.bytes != NULL;
}

/* Beside a total, the terminal shows only the first count of those where it is largest. */
static void print_processes(FILE *stream, const char *prefix, const struct reports *reports)
{
    size_t count = count_listed(reports);
    bool is_terse = stream == stderr && reports->total.bytes != NULL;
    struct findings *findings = g_new(struct findings, count);
    size_t *order = g_new(size_t, count);
    for (size_t i = 0; i < count; i++)
        findings[order[i] = i] = read_findings(reports, i);
    if (is_terse && count > 0)
        qsort_r(order, count, sizeof *order, compare_by_first_count, findings);
    for (size_t i = 0; i < (is_terse ? MIN(count, PROCESSES_SHOWN) : count); i++) {
        char *heading = make_heading(prefix, reports, order[i]);
        if (is_terse)
            findings_print_first_count(stream, &findings[order[i]], heading);
        else if (stream == stderr || !write_own_text(stream, findings[order[i]].outputs[0]))
            findings_print(stream, &findings[order[i]], heading, stream == stderr);
        g_free(heading);
    }
    if (is_terse && count > PROCESSES_SHOWN)
        fprintf(stream, "%sand %zu more processes, which -json lists\n", prefix,
                count - PROCESSES_SHOWN);
    g_free(order);
    g_free(findings);
}

static void write_text(FILE *stream, const struct reports *reports, size_t process, size_t output)
{
    struct findings findings = read_findings(reports, process);
    if (write_own_text(stream, findings.outputs[output]))
        return;
    if (output > 0) {
        for (size_t i = 0; process == WHOLE_RUN && i < count_listed(reports); i++)
            write_own_text(stream, read_findings(reports, i).outputs[output]);
        return;
    }
    findings_print(stream, &findings, "", false);
    if (process == WHOLE_RUN)
        print_processes(stream, "", reports);
    print_quality(stream, "", reports);
}

static json_t *describe(const struct reports *reports, size_t process)
{
    struct findings findings = read_findings(reports, process);
    json_t *object = findings_to_json(&findings);
    if (process != WHOLE_RUN)
        json_object_set(object, "process", json_array_get(reports->processes, process));
    return object;
}

static void write_json(FILE *stream, const struct reports *reports, size_t process, size_t output)
{
    (void)output;
    json_t *whole = describe(reports, process);
    json_object_update(whole, reports->verdict);
    if (process == WHOLE_RUN && count_listed(reports) > 0) {
        json_t *list = json_array();
        for (size_t i = 0; i < count_listed(reports); i++)
            json_array_append_new(list, describe(reports, i));
        json_object_set_new(whole, "processes", list);
    }
    json_dumpf(whole, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    json_decref(whole);
    fputc('\n', stream);
}

static bool write_file(struct destination *to, writer *write, const struct reports *reports,
                       size_t process)
{
    if (!output_file_open(&to->file))
        return false;
    write(to->file.stream, reports, process, to->number);
    return output_file_close(&to->file);
}

static bool write_labelled(const struct destination *pattern, const char *label, writer *write,
                           const struct reports *reports, size_t process)
{
    struct destination to = {.number = pattern->number,
                             .file.path = output_file_expand(pattern->name, "%p", label)};
    bool written = write_file(&to, write, reports, process);
    free(to.file.path);
    return written;
}

static bool write_all(struct destination *destination, writer *write, const struct reports *reports)
{
    if (destination->name == NULL)
        return true;
    if (json_array_size(reports->processes) == 0 || strstr(destination->name, "%p") == NULL)
        return write_file(destination, write, reports, WHOLE_RUN);
    bool written = true;
    for (size_t i = 0; i < json_array_size(reports->processes); i++) {
        char pid[24];
        snprintf(pid, sizeof pid, "%" JSON_INTEGER_FORMAT, pid_of(reports, i));
        written &= write_labelled(destination, pid, write, reports,
                                  count_listed(reports) > 0 ? i : WHOLE_RUN);
    }
    if (count_listed(reports) > 0 && reports->total.bytes != NULL)
        written &= write_labelled(destination, "total", write, reports, WHOLE_RUN);
    return written;
}

bool outputs_write(struct outputs *outputs, const struct reports *reports)
{
    char prefix[128];
    snprintf(prefix, sizeof prefix, "%s: ", outputs->tool_name);
    struct findings total = read_findings(reports, WHOLE_RUN);
    findings_print(stderr, &total, prefix, true);
    print_processes(stderr, prefix, reports);
    print_quality(stderr, prefix, reports);
    bool written = true;
    for (size_t i = 0; i < OUTPUTS_MAX; i++)
        written &= write_all(&outputs->files[i], write_text, reports);
    return write_all(&outputs->json, write_json, reports) && written;
}
