#include "master/store/part.h"

#include "master/options.h"
#include "master/store/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static void describe_slice(json_t *record, const struct part_slice *slice)
{
    const struct slice_entry *entry = &slice->entry;
    put_number(record, "process", entry->process);
    put_number(record, "index", slice->index);
    put_number(record, "last_index", slice->last_index);
    put_boundary(record, entry);
    put_number(record, "omission", entry->omission);
    put_number(record, "runs", entry->runs);
    put_flag(record, "verified", entry->verified);
    put_flag(record, "missed", entry->missed);
    put_flag(record, "lost", entry->lost);
    put_flag(record, "sampled", entry->sampled);
    put_flag(record, "joined", entry->joined);
    put_blob(record, "result", slice->result);
    for (size_t i = 0; slice->sums != NULL && i < slice->sums->len; i++) {
        const struct region_sum *sum = &g_array_index(slice->sums, struct region_sum, i);
        json_t *element = put_element(record, "sums");
        put_number(element, "region", sum->region);
        put_number(element, "instructions", sum->instructions);
        put_number(element, "checksum", sum->checksum);
    }
}

static struct part_slice read_slice(const struct part *part, struct fields record)
{
    struct part_slice slice = {
        .entry = {.process = field_number(record, "process", INT32_MAX),
                  .omission = field_number(record, "omission", OMITTED_BY_SAMPLE),
                  .runs = (unsigned)field_number(record, "runs", INT32_MAX),
                  .verified = field_flag(record, "verified"),
                  .missed = field_flag(record, "missed"),
                  .lost = field_flag(record, "lost"),
                  .sampled = field_flag(record, "sampled"),
                  .joined = field_flag(record, "joined"),
                  .counting.lane = -1,
                  .analysis.lane = -1},
        .index = field_number(record, "index", part->total),
        .last_index = field_number(record, "last_index", part->total),
        .result = field_blob(record, "result"),
        .sums = g_array_new(FALSE, FALSE, sizeof(struct region_sum)),
    };
    field_boundary(record, &slice.entry);
    if (slice.entry.process >= part->execution.processes->len || slice.last_index < slice.index)
        fields_reject(record, "process");
    if (slice.result.offset != 0 && !frames_may_hold(&part->frames, slice.result, NULL))
        fields_reject(record, "result");
    for (size_t i = 0, count = field_length(record, "sums", SIZE_MAX); i < count; i++) {
        struct fields element = field_element(record, "sums", i);
        struct region_sum sum = {
            field_number(element, "region", part->analysis.windows->region_count - 1),
            field_number(element, "instructions", INT64_MAX),
            field_number(element, "checksum", UINT64_MAX)};
        g_array_append_val(slice.sums, sum);
    }
    return slice;
}

static void put_lines(json_t *object, const char *key, const UT_array *lines)
{
    put_texts(object, key, (char *const *)lines->d, utarray_len(lines));
}

json_t *part_describe(const struct part *part, const struct execution *execution,
                      const struct ledger *ledger)
{
    const struct analysis *analysis = &part->analysis;
    json_t *contents =
        json_pack("{ss sO}", "superdbi", SUPERDBI_VERSION, "recording", execution->records);
    put_text(contents, "tool", analysis->tool_name);
    put_text(contents, "tool_xxh128", analysis->tool_checksum);
    put_flag(contents, "outside_tool", analysis->is_outside_tool);
    put_texts(contents, "settings", analysis->settings, g_strv_length(analysis->settings));
    put_windows(contents, "windows", analysis->windows);
    put_number(contents, "sample_ppm", analysis->sample_ppm);
    put_number(contents, "first", part->first);
    put_number(contents, "total", part->total);
    for (size_t i = 0; i < part->slices->len; i++)
        describe_slice(put_element(contents, "slices"),
                       &g_array_index(part->slices, struct part_slice, i));
    put_lines(contents, "problems", &ledger->problems);
    put_lines(contents, "notes", &ledger->notes);
    put_lines(contents, "waits_cut_short", &ledger->waits);
    put_sightings(contents, ledger->sightings);
    const struct process_entry *process;
    ARRAY_FOREACH (process, &ledger->processes) {
        json_t *position = put_element(contents, "positions");
        put_number(position, "instructions", process->position.instructions);
        put_number(position, "offset", process->position.offset);
        put_flag(position, "open", process->position.is_open);
        put_flag(position, "late", process->position.is_late);
        put_flag(position, "placed", process->is_placed);
    }
    return contents;
}

static void read_positions(GArray *processes, struct fields contents)
{
    for (size_t i = 0, count = field_length(contents, "positions", processes->len); i < count;
         i++) {
        struct fields position = field_element(contents, "positions", i);
        struct process_entry *process = &g_array_index(processes, struct process_entry, i);
        process->position =
            (struct position){field_number(position, "instructions", INT64_MAX),
                              field_number(position, "offset", INT64_MAX),
                              field_flag(position, "open"), field_flag(position, "late")};
        process->is_placed = field_flag(position, "placed");
    }
}

static void read_contents(struct part *part, struct fields contents)
{
    for (size_t i = 0, count = field_length(contents, "recording", SIZE_MAX); i < MAX(count, 1);
         i++)
        execution_take(&part->execution, field_element(contents, "recording", i));
    part->analysis = (struct analysis){
        .tool_name = field_text(contents, "tool"),
        .tool_checksum = field_text(contents, "tool_xxh128"),
        .is_outside_tool = field_flag(contents, "outside_tool"),
        .settings = field_texts(contents, "settings"),
        .windows = field_windows(contents, "windows"),
        .sample_ppm = field_number(contents, "sample_ppm", MILLION),
    };
    part->total = field_number(contents, "total", INT32_MAX);
    part->first = field_number(contents, "first", part->total);
    part->problems = field_texts(contents, "problems");
    part->notes = field_texts(contents, "notes");
    part->waits = field_texts(contents, "waits_cut_short");
    field_sightings(contents, part->sightings);
    size_t count = field_length(contents, "slices", part->total - part->first);
    if (count == 0)
        fields_reject(contents, "slices");
    if (*contents.bad_key != NULL)
        return;
    read_positions(part->execution.processes, contents);
    for (size_t i = 0; i < count; i++) {
        struct part_slice slice = read_slice(part, field_element(contents, "slices", i));
        g_array_append_val(part->slices, slice);
        if (slice.last_index - slice.index >= count - i)
            fields_reject(contents, "last_index");
    }
}

static bool read_part(struct part *part, GError **error)
{
    struct part_header header = {0};
    ssize_t size = pread(part->frames.fd, &header, sizeof header, 0);
    if (size < 0)
        return store_fail(error, "%s", strerror(errno));
    if (store_read_heading((const char *)&header, (size_t)size, PART_HEADING, PART_VERSION,
                           error) == 0)
        return false;
    if (header.contents.offset == 0)
        return store_fail(error, "it was not finished");
    part->frames.seed = header.seed;
    g_autoptr(GByteArray) text = frames_read_blob(&part->frames, header.contents, error);
    if (text == NULL) {
        g_prefix_error(error, "it is damaged: ");
        return false;
    }
    const char *bad_key = NULL;
    json_t *contents = json_loadb((const char *)text->data, text->len, 0, NULL);
    read_contents(part, (struct fields){contents, &bad_key});
    json_decref(contents);
    return bad_key == NULL || store_fail(error, "it is damaged: it has no sound '%s'", bad_key);
}

struct part *part_parse(int fd, GError **error)
{
    struct part *part = g_new0(struct part, 1);
    part->frames = (struct frames){.fd = fd, .size = (uint64_t)MAX(lseek(fd, 0, SEEK_END), 0)};
    part->slices = g_array_new(FALSE, FALSE, sizeof(struct part_slice));
    if (read_part(part, error))
        return part;
    part_free(part);
    return NULL;
}

struct part *part_open(const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd >= 0 || store_fail(error, "%s", strerror(errno)) ? part_parse(fd, error) : NULL;
}

void part_free(struct part *part)
{
    for (size_t i = 0; i < part->slices->len; i++)
        g_array_unref(g_array_index(part->slices, struct part_slice, i).sums);
    g_array_unref(part->slices);
    execution_free(&part->execution);
    g_free(part->analysis.tool_name);
    g_free(part->analysis.tool_checksum);
    g_strfreev(part->analysis.settings);
    g_free(part->analysis.windows);
    g_strfreev(part->problems);
    g_strfreev(part->notes);
    g_strfreev(part->waits);
    close(part->frames.fd);
    g_free(part);
}
