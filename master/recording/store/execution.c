#include "master/recording/store/execution.h"

#include "master/base/options.h"

#include <inttypes.h>

enum {
    /* With these, the end record fits END_RECORD_MAX_BYTES even if every byte is escaped. */
    END_LINES_MAX = 5,
    END_LINE_MAX_BYTES = 512,
    STATUS_MAX = 0xffff,
};

struct fields record_new(const char *kind)
{
    return fields_to_write(json_pack("{ss}", "kind", kind));
}

bool record_is(struct fields record, const char *kind)
{
    return g_strcmp0(member_text(record.object, "kind"), kind) == 0;
}

static void answer_fields(struct fields fields, struct recorded_answer *recorded)
{
    FIELD_NUMBER(fields, "leaf", recorded->leaf, UINT32_MAX);
    FIELD_NUMBER(fields, "subleaf", recorded->subleaf, UINT32_MAX);
    FIELD_NUMBER(fields, "eax", recorded->answer.eax, UINT32_MAX);
    FIELD_NUMBER(fields, "ebx", recorded->answer.ebx, UINT32_MAX);
    FIELD_NUMBER(fields, "ecx", recorded->answer.ecx, UINT32_MAX);
    FIELD_NUMBER(fields, "edx", recorded->answer.edx, UINT32_MAX);
}

static void measure_fields(struct fields fields, struct processor *processor)
{
    for (enum quirk quirk = 0; quirk < QUIRK_COUNT; quirk++) {
        if (fields_have(fields, quirk_name(quirk), true)) {
            processor->measured |= 1U << quirk;
            FIELD_NUMBER(fields, quirk_name(quirk), processor->measures[quirk], UINT64_MAX);
        }
    }
}

static void processor_fields(struct fields fields, struct processor *processor)
{
    static const char *const word_keys[FEATURE_WORDS] = {"1.ecx",   "7.0.ebx", "7.0.ecx",
                                                         "7.0.edx", "7.1.eax", "80000001.ecx"};
    struct vector_layout *layout = &processor->layout;
    field_text(fields, "name", &processor->name);
    field_text(fields, "vendor", &processor->vendor);
    FIELD_NUMBER(fields, "level", processor->level, 4);
    if (fields_have(fields, "signature", processor->signature != 0)) {
        FIELD_NUMBER(fields, "signature", processor->signature, UINT32_MAX);
        FIELD_NUMBER(fields, "mxcsr_mask", processor->fxsave.mxcsr_mask, UINT32_MAX);
        field_flag(fields, "fxsave_skips_padding", &processor->fxsave.skips_padding);
    }
    if (fields_have(fields, "quirks", processor->measured != 0))
        measure_fields(field_object(fields, "quirks"), processor);
    for (size_t i = 0; i < FEATURE_WORDS; i++)
        FIELD_NUMBER(fields, word_keys[i], processor->features[i], UINT32_MAX);
    FIELD_NUMBER(fields, "xcr0", layout->enabled, UINT64_MAX);
    field_length(fields, "components", VECTOR_COMPONENTS, SIZE_MAX);
    for (size_t i = 0; i < VECTOR_COMPONENTS; i++) {
        struct fields component = field_element(fields, "components", i);
        FIELD_NUMBER(component, "at", layout->offsets[i], sizeof(struct vector_state));
        FIELD_NUMBER(component, "bytes", layout->sizes[i],
                     sizeof(struct vector_state) - layout->offsets[i]);
    }
    GArray *answers = processor->answers;
    g_array_set_size(answers, (unsigned)field_length(fields, "cpuid", answers->len, INT32_MAX));
    for (size_t i = 0; i < answers->len; i++)
        answer_fields(field_element(fields, "cpuid", i),
                      &g_array_index(answers, struct recorded_answer, i));
}

bool execution_fits(const struct execution *execution, const struct processor *host, GError **error)
{
    const struct processor *recorded = &execution->processor;
    g_autofree char *misfit = processor_explain_misfit(recorded, host);
    if (misfit != NULL)
        return store_fail(error,
                          "it was recorded on %s, and this processor %s; record with -cpu and a "
                          "level that all your hosts have",
                          recorded->name, misfit);
    g_autofree char *quirks = processor_list_quirks(recorded, execution->quirks);
    return quirks == NULL ||
           store_fail(error,
                      "the program uses %s, which this host lacks or carries out otherwise than %s "
                      "did; replay it on such a processor, or record it here",
                      quirks, recorded->name);
}

static void start_fields(struct fields record, struct execution *execution)
{
    FIELD_NUMBER(record, "id", execution->id, UINT64_MAX);
    field_texts(record, "options", &execution->options);
    field_texts(record, "command", &execution->command);
    if (fields_have(record, "environment", execution->variables != NULL))
        field_texts(record, "environment", &execution->variables);
    field_text(record, "executable", &execution->executable);
    field_text(record, "executable_xxh128", &execution->checksum);
    processor_fields(field_object(record, "processor"), &execution->processor);
    field_flag(record, "selective", &execution->is_selective);
    if (fields_have(record, "start_ns", execution->start_ns != 0)) {
        FIELD_NUMBER(record, "start_ns", execution->start_ns, INT64_MAX);
        FIELD_NUMBER(record, "host", execution->host, UINT32_MAX);
    }
    if (fields_have(record, "windows", execution->windows != NULL))
        field_windows(record, "windows", &execution->windows);
    fields_require(record, "command",
                   execution->command[0] != NULL && g_str_is_ascii(execution->checksum));
}

json_t *execution_describe_start(const struct execution *execution)
{
    struct execution copy = *execution;
    json_t *record = json_pack("{ss ss}", "kind", "start", "superdbi", SUPERDBI_VERSION);
    start_fields(fields_to_write(record), &copy);
    return record;
}

static void take_start(struct execution *execution, struct fields record)
{
    execution->processor.answers = g_array_new(FALSE, TRUE, sizeof(struct recorded_answer));
    execution->processes = g_array_new(FALSE, TRUE, sizeof(struct process_entry));
    execution->records = json_pack("[O]", record.object);
    start_fields(record, execution);
}

static void process_fields(struct fields record, struct process_entry *process)
{
    FIELD_NUMBER(record, "pid", process->pid, INT32_MAX);
    FIELD_NUMBER(record, "parent", process->parent, INT32_MAX);
    field_text(record, "executable", &process->executable);
    field_texts(record, "command", &process->command);
    if ((process->has_status = fields_have(record, "status", process->has_status)))
        FIELD_NUMBER(record, "status", process->status, STATUS_MAX);
    if ((process->has_rank = fields_have(record, "rank", process->has_rank)))
        FIELD_NUMBER(record, "rank", process->rank, INT32_MAX);
    if (fields_have(record, "children", process->children > 0))
        FIELD_NUMBER(record, "children", process->children, INT32_MAX);
    if ((process->has_origin = fields_have(record, "forked_by", process->has_origin))) {
        FIELD_NUMBER(record, "forked_by", process->origin.process, INT32_MAX);
        FIELD_NUMBER(record, "forked_before", process->origin.index, INT64_MAX);
    }
}

json_t *execution_describe_process(uint64_t number, const struct process_entry *process)
{
    struct process_entry copy = *process;
    struct fields record = record_new("process");
    field_number(record, "process", number, INT32_MAX);
    process_fields(record, &copy);
    return record.object;
}

static void clear_process(struct process_entry *process)
{
    g_free(process->executable);
    g_strfreev(process->command);
    *process = (struct process_entry){0};
}

/* A later record of a process takes the place of the earlier. */
static void take_process(struct execution *execution, struct fields record)
{
    uint64_t number = field_number(record, "process", 0, execution->processes->len);
    if (number == execution->processes->len) {
        g_array_set_size(execution->processes, (unsigned)number + 1);
        json_array_append(execution->records, json_null());
    }
    json_array_set(execution->records, number + 1, record.object);
    struct process_entry *process =
        &g_array_index(execution->processes, struct process_entry, number);
    clear_process(process);
    process_fields(record, process);
    fields_require(record, "forked_by", !process->has_origin || process->origin.process < number);
}

void field_sightings(struct fields fields, enum sighting_kind sightings[MARKS])
{
    FIELD_NUMBER(fields, "start_seen", sightings[MARK_START], SIGHTED_RESOLVER);
    FIELD_NUMBER(fields, "stop_seen", sightings[MARK_STOP], SIGHTED_RESOLVER);
}

char **lines_copy(const GPtrArray *lines, size_t most_lines, size_t most_bytes)
{
    char **copy = g_new0(char *, lines->len + 1);
    for (size_t i = 0; i < MIN(lines->len, most_lines); i++)
        copy[i] = g_strndup(lines->pdata[i], strnlen(lines->pdata[i], most_bytes));
    return copy;
}

static void quirk_fields(struct fields fields, uint32_t *quirks)
{
    for (enum quirk quirk = 0; quirk < QUIRK_COUNT; quirk++) {
        bool is_used = *quirks >> quirk & 1;
        field_flag(fields, quirk_name(quirk), &is_used);
        *quirks |= (uint32_t)is_used << quirk;
    }
}

static void end_fields(struct fields record, struct execution *execution)
{
    FIELD_NUMBER(record, "status", execution->status, STATUS_MAX);
    field_texts(record, "problems", &execution->problems);
    field_texts(record, "notes", &execution->notes);
    field_sightings(record, execution->sightings);
    field_flag(record, "cpuid_trapped", &execution->has_trapped_cpuid);
    if (fields_have(record, "quirks", execution->quirks != 0))
        quirk_fields(field_object(record, "quirks"), &execution->quirks);
    if (fields_have(record, "end_ns", true))
        FIELD_NUMBER(record, "end_ns", execution->end_ns, INT64_MAX);
}

json_t *execution_describe_end(const struct run_stats *stats, int status)
{
    g_auto(GStrv) problems = lines_copy(stats->problems, END_LINES_MAX, END_LINE_MAX_BYTES);
    g_auto(GStrv) notes = lines_copy(stats->notes, END_LINES_MAX, END_LINE_MAX_BYTES);
    struct execution end = {.has_trapped_cpuid = !stats->has_untrapped_cpuid,
                            .quirks = stats->quirks,
                            .end_ns = (uint64_t)g_get_real_time() * 1000,
                            .status = status,
                            .problems = problems,
                            .notes = notes};
    memcpy(end.sightings, stats->sightings, sizeof end.sightings);
    struct fields record = record_new("end");
    end_fields(record, &end);
    return record.object;
}

static void take_end(struct execution *execution, struct fields record)
{
    execution->has_end = true;
    end_fields(record, execution);
    json_array_append(execution->records, record.object);
}

void execution_take(struct execution *execution, struct fields record)
{
    bool is_open = execution->records != NULL && !execution->has_end;
    if (execution->records == NULL && record_is(record, "start"))
        take_start(execution, record);
    else if (is_open && record_is(record, "process"))
        take_process(execution, record);
    else if (is_open && record_is(record, "end"))
        take_end(execution, record);
    else
        fields_require(record, "kind", false);
}

const char *execution_name(const struct execution *execution)
{
    static char name[2 * sizeof execution->id + 1];
    snprintf(name, sizeof name, "%016" PRIx64, execution->id);
    return name;
}

void execution_free(struct execution *execution)
{
    for (size_t i = 0; execution->processes != NULL && i < execution->processes->len; i++)
        clear_process(&g_array_index(execution->processes, struct process_entry, i));
    g_clear_pointer(&execution->processes, g_array_unref);
    g_strfreev(execution->options);
    g_strfreev(execution->command);
    g_strfreev(execution->variables);
    g_strfreev(execution->problems);
    g_strfreev(execution->notes);
    g_free(execution->executable);
    g_free(execution->checksum);
    g_free(execution->windows);
    processor_free(&execution->processor);
    json_decref(execution->records);
}

static bool all_are_past(const struct windows *windows, const struct run_stats *stats)
{
    GARRAY_FOREACH (const struct process_entry, process, stats->processes) {
        if (!windows_are_over(windows, process->position))
            return false;
    }
    return stats->processes->len > windows->process;
}

/* Each process has windows of its own, unless they are from a file. */
static bool may_lack_processes(const struct execution *execution, const struct windows *windows)
{
    uint64_t started = 1;
    for (size_t i = 0; i < execution->processes->len; i++)
        started += g_array_index(execution->processes, struct process_entry, i).children;
    return !windows->is_from_file &&
           (execution->is_selective || started > execution->processes->len);
}

void execution_add_problems(const struct execution *execution, const struct windows *windows,
                            struct run_stats *stats)
{
    for (enum mark mark = 0; mark < MARKS && execution->windows != NULL; mark++)
        stats->sightings[mark] = MAX(stats->sightings[mark], execution->sightings[mark]);
    for (char **note = execution->notes; note != NULL && *note != NULL; note++)
        stats_add_note(stats, "when it was recorded, %s", *note);
    if (all_are_past(windows, stats) && !may_lack_processes(execution, windows))
        return;
    for (char **problem = execution->problems; problem != NULL && *problem != NULL; problem++)
        stats_add_problem(stats, "%s", *problem);
    if (!execution->has_end)
        stats_add_problem(stats, "the recording was cut short, or is still being made, so its "
                                 "slices are not all of the run");
}

void field_boundary(struct fields fields, struct slice_entry *slice)
{
    if (!fields_are_read(fields))
        json_object_set_new(fields.object, "reason", json_string(stats_reason_name(slice->reason)));
    for (enum reason reason = REASON_NONE; reason < REASON_COUNT; reason++) {
        if (g_strcmp0(member_text(fields.object, "reason"), stats_reason_name(reason)) == 0)
            slice->reason = reason; /* one of a later release stays REASON_NONE */
    }
    FIELD_NUMBER(fields, "detail", slice->detail, UINT64_MAX);
    FIELD_NUMBER(fields, "end_kind", slice->end_kind, END_CUT_SHORT);
    FIELD_NUMBER(fields, "native_ns", slice->native_ns, INT64_MAX);
    if (fields_have(fields, "user_ns", true))
        FIELD_NUMBER(fields, "user_ns", slice->user_ns, INT64_MAX);
    FIELD_NUMBER(fields, "written_bytes", slice->written_bytes, INT64_MAX);
}
