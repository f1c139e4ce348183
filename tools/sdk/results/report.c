#include "tools/sdk/results/report.h"

#include "tools/sdk/options.h"
#include "tools/sdk/results/plots.h"
#include "tools/sdk/results/result.h"
#include "tools/sdk/results/table.h"
#include "tools/sdk/streams/streams.h"
#include "tools/sdk/tool.h"
#include "tools/sdk/tool_windows.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    DEPTH_LIMIT = 32,
};

struct sdbi_report {
    FILE *log;
    unsigned depth;
    size_t counts_in_a_row; /* among the latest items */
    const char *quality;
    unsigned wanted_outputs;
    FILE *outputs[OUTPUTS_MAX];
    struct report_log output_texts[OUTPUTS_MAX];
};

static bool is_being_made;

bool report_is_being_made(void)
{
    return is_being_made;
}

static FILE *open_in_memory(struct report_log *log)
{
    FILE *stream = open_memstream(&log->bytes, &log->size);
    if (stream == NULL)
        sdbi_refuse("there is no memory for the report");
    return stream;
}

static void close_in_memory(FILE *stream)
{
    if (ferror(stream) || fclose(stream) != 0)
        sdbi_refuse("there is no memory for the report");
}

static void put_item(FILE *log, struct item_header header, const char *name, const void *text)
{
    header.name_size = strlen(name);
    fwrite(&header, sizeof header, 1, log);
    fwrite(name, 1, header.name_size + 1, log);
    fwrite(text, 1, header.text_size, log);
    fputc('\0', log);
}

static void put(sdbi_report *report, struct item_header header, const char *name, const char *text)
{
    name = name != NULL ? name : "";
    static const char *const reserved[] = {
        "result",           "problems",        "run",
        "not_sums",         "process",         "processes",
        "direct_stretches", "waits_cut_short", "instructions_in_waits"};
    for (size_t i = 0; report->depth == 0 && i < sizeof reserved / sizeof *reserved; i++) {
        if (strcmp(name, reserved[i]) == 0)
            tool_misuse("the report's name \"%s\" is superdbi's own", name);
    }
    report->counts_in_a_row = header.kind == ITEM_COUNT ? report->counts_in_a_row + 1 : 0;
    put_item(report->log, header, name, text);
}

void sdbi_report_count(sdbi_report *report, const char *name, uint64_t count)
{
    put(report, (struct item_header){.kind = ITEM_COUNT, .count = count}, name, "");
}

void sdbi_report_integer(sdbi_report *report, const char *name, uint64_t number)
{
    put(report, (struct item_header){.kind = ITEM_COUNT, .is_no_sum = true, .count = number}, name,
        "");
}

void sdbi_report_real(sdbi_report *report, const char *name, double number)
{
    put(report, (struct item_header){.kind = ITEM_REAL, .real = number}, name, "");
}

void sdbi_report_text(sdbi_report *report, const char *name, const char *text)
{
    text = text != NULL ? text : "";
    put(report, (struct item_header){.kind = ITEM_TEXT, .text_size = strlen(text)}, name, text);
}

bool sdbi_report_has_page(const sdbi_report *report)
{
    (void)report;
    return tool_windows()->has_page;
}

void sdbi_report_line(sdbi_report *report, sdbi_source source, const uint64_t *shares, size_t count)
{
    if (report->depth == 0 || count == 0 || count > report->counts_in_a_row)
        tool_misuse("sdbi_report_line must follow the counts that it divides, in their group");
    if (sdbi_report_has_page(report) && source.file != NULL && source.line != 0)
        put_item(report->log,
                 (struct item_header){
                     .kind = ITEM_LINE, .count = source.line, .text_size = count * sizeof *shares},
                 source.file, shares);
}

static void open_section(sdbi_report *report, struct item_header header, const char *name)
{
    put(report, header, name, "");
    if (++report->depth > DEPTH_LIMIT)
        tool_misuse("a report's parts lie at most %d deep; close each with sdbi_report_close",
                    DEPTH_LIMIT);
}

void sdbi_report_group(sdbi_report *report, const char *name)
{
    open_section(report, (struct item_header){.kind = ITEM_GROUP}, name);
}

void sdbi_report_list(sdbi_report *report, const char *name, size_t shown)
{
    open_section(report, (struct item_header){.kind = ITEM_LIST, .count = shown}, name);
}

void sdbi_report_close(sdbi_report *report)
{
    if (report->depth-- == 0)
        tool_misuse("sdbi_report_close has no part to close");
    put(report, (struct item_header){.kind = ITEM_CLOSE}, NULL, "");
}

FILE *sdbi_report_file(sdbi_report *report, const sdbi_output *output)
{
    if (output == NULL)
        tool_misuse("sdbi_report_file needs an output from sdbi_output_create");
    size_t number = (size_t)(output - tool_outputs);
    if ((report->wanted_outputs >> number & 1) && report->outputs[number] == NULL)
        report->outputs[number] = open_in_memory(&report->output_texts[number]);
    return report->outputs[number];
}

FILE *sdbi_report_output(sdbi_report *report)
{
    return sdbi_report_file(report, tool_outputs);
}

const char *sdbi_report_quality(const sdbi_report *report)
{
    return report->quality;
}

static void put_points(FILE *log, enum item_kind kind, const char *name, const UT_array *points)
{
    size_t size = utarray_len(points) * sizeof(struct plot_point);
    if (size > 0)
        put_item(log, (struct item_header){.kind = kind, .text_size = size}, name,
                 utarray_front(points));
}

static struct report_log collect(const struct sdbi_tool *tool, const void *total,
                                 const char *quality, unsigned wanted_outputs)
{
    struct report_log log;
    struct sdbi_report report = {
        .log = open_in_memory(&log), .quality = quality, .wanted_outputs = wanted_outputs};
    streams_note_reducing(is_being_made = true);
    if (tool->report != NULL)
        tool->report(total, &report);
    streams_flush_all();
    while (report.depth > 0)
        sdbi_report_close(&report);
    for (size_t i = 0; i < OUTPUTS_MAX; i++) {
        if (report.outputs[i] == NULL)
            continue;
        close_in_memory(report.outputs[i]);
        struct report_log text = report.output_texts[i];
        put(&report, (struct item_header){.kind = ITEM_OUTPUT, .count = i, .text_size = text.size},
            NULL, text.bytes);
        free(text.bytes);
    }
    for (const struct plot *plot = plots; plot < plots + PLOTS_MAX && plot->name != NULL; plot++)
        put_points(report.log, ITEM_PLOT, plot->name, &plot->points);
    put_points(report.log, ITEM_INSTRUCTIONS, "", &plotted_instructions);
    close_in_memory(report.log);
    return log;
}

static void require(bool succeeded)
{
    if (!succeeded)
        sdbi_refuse("a report cannot be passed on: %s", strerror(errno));
}

int report_pack(const struct sdbi_tool *tool, const void *total, const char *quality,
                unsigned wanted_outputs)
{
    struct report_log log = collect(tool, total, quality, wanted_outputs);
    int fd = memfd_create("superdbi", MFD_CLOEXEC);
    FILE *stream = fdopen(dup(fd), "w");
    require(stream != NULL);
    fwrite(&log.size, sizeof log.size, 1, stream);
    fwrite(log.bytes, 1, log.size, stream);
    free(log.bytes);
    if (tool->combine != NULL) {
        fwrite(total, 1, result_total_size(tool), stream);
        tables_write_totals(stream);
    }
    require(!ferror(stream) && fclose(stream) == 0);
    return fd;
}

/* Leaves the stream at the log. */
static FILE *open_packed(int fd, size_t *log_size)
{
    FILE *stream = fdopen(fd, "r");
    require(stream != NULL && fseeko(stream, 0, SEEK_SET) == 0 &&
            fread(log_size, sizeof *log_size, 1, stream) == 1);
    return stream;
}

struct report_log report_unpack_log(int fd)
{
    struct report_log log;
    FILE *stream = open_packed(dup(fd), &log.size);
    log.bytes = tool_allocate(log.size);
    require(fread(log.bytes, 1, log.size, stream) == log.size);
    fclose(stream);
    return log;
}

void report_combine_packed(const struct sdbi_tool *tool, void *total, int fd)
{
    size_t log_size, size = result_total_size(tool);
    FILE *stream = open_packed(fd, &log_size);
    void *other = result_make_total(tool);
    require(fseeko(stream, (off_t)log_size, SEEK_CUR) == 0 &&
            fread(other, 1, size, stream) == size && tables_fold_totals(stream));
    tool->combine(total, other);
    free(other);
    fclose(stream);
}
