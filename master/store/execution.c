#include "master/store/execution.h"

#include "master/options.h"

#include <inttypes.h>

enum {
    /* With these, the end fits its room even if every byte is escaped. */
    FINDINGS_KEPT = 5,
    FINDING_BYTES = 512,
    STATUS_MAX = 0xffff,
};

static const char *const sighting_keys[MARKS] = {"start_seen", "stop_seen"};

bool record_is(struct fields record, const char *kind)
{
    return g_strcmp0(json_string_value(json_object_get(record.object, "kind")), kind) == 0;
}

static void put_words(json_t *object, const char *key, char **words)
{
    put_texts(object, key, words, g_strv_length(words));
}

json_t *execution_describe_start(const struct execution *execution)
{
    json_t *record = json_pack("{ss ss}", "kind", "start", "superdbi", SUPERDBI_VERSION);
    put_number(record, "id", execution->id);
    put_words(record, "options", execution->options);
    put_words(record, "command", execution->command);
    if (execution->variables != NULL)
        put_words(record, "environment", execution->variables);
    put_text(record, "executable", execution->executable);
    put_text(record, "executable_xxh128", execution->checksum);
    put_processor(record, "processor", &execution->processor);
    put_flag(record, "selective", execution->is_selective);
    if (execution->windows != NULL)
        put_windows(record, "windows", execution->windows);
    return record;
}

static void take_start(struct execution *execution, struct fields record)
{
    *execution = (struct execution){
        .id = field_number(record, "id", UINT64_MAX),
        .options = field_texts(record, "options"),
        .command = field_texts(record, "command"),
        .variables = fields_have(record, "environment") ? field_texts(record, "environment") : NULL,
        .executable = field_text(record, "executable"),
        .checksum = field_text(record, "executable_xxh128"),
        .processor = field_processor(record, "processor"),
        .windows = fields_have(record, "windows") ? field_windows(record, "windows") : NULL,
        .is_selective = field_flag(record, "selective"),
        .processes = g_array_new(FALSE, TRUE, sizeof(struct process_entry)),
        .records = json_pack("[O]", record.object),
    };
    if (execution->command[0] == NULL || !g_str_is_ascii(execution->checksum))
        fields_reject(record, "command");
}

json_t *execution_describe_process(uint64_t number, const struct process_entry *process)
{
    json_t *record = json_pack("{ss}", "kind", "process");
    put_number(record, "process", number);
    put_number(record, "pid", (uint64_t)process->pid);
    put_number(record, "parent", (uint64_t)process->parent);
    put_text(record, "executable", process->executable);
    put_words(record, "command", process->command);
    if (process->has_status)
        put_number(record, "status", (uint64_t)process->status);
    if (process->children > 0)
        put_number(record, "children", process->children);
    if (process->has_origin) {
        put_number(record, "forked_by", process->origin.process);
        put_number(record, "forked_before", process->origin.index);
    }
    return record;
}

static void free_process(struct process_entry *process)
{
    g_free(process->executable);
    g_strfreev(process->command);
}

/* A later record of a process takes the place of the earlier. */
static void take_process(struct execution *execution, struct fields record)
{
    uint64_t number = field_number(record, "process", execution->processes->len);
    if (number == execution->processes->len) {
        g_array_set_size(execution->processes, (unsigned)number + 1);
        json_array_append(execution->records, json_null());
    }
    json_array_set(execution->records, number + 1, (json_t *)record.object);
    struct process_entry *process =
        &g_array_index(execution->processes, struct process_entry, number);
    free_process(process);
    *process = (struct process_entry){
        .pid = (pid_t)field_number(record, "pid", INT32_MAX),
        .parent = (pid_t)field_number(record, "parent", INT32_MAX),
        .executable = field_text(record, "executable"),
        .command = field_texts(record, "command"),
        .has_status = fields_have(record, "status"),
        .has_origin = fields_have(record, "forked_by"),
    };
    if (process->has_status)
        process->status = (int)field_number(record, "status", STATUS_MAX);
    if (fields_have(record, "children"))
        process->children = field_number(record, "children", INT32_MAX);
    if (process->has_origin)
        process->origin = (struct origin){field_number(record, "forked_by", INT32_MAX),
                                          field_number(record, "forked_before", INT64_MAX)};
    if (process->has_origin && process->origin.process >= number)
        fields_reject(record, "forked_by");
}

static void put_findings(json_t *record, const char *key, const UT_array *lines)
{
    char *kept[FINDINGS_KEPT] = {0};
    size_t count = MIN(FINDINGS_KEPT, utarray_len(lines));
    for (size_t i = 0; i < count; i++)
        kept[i] = g_strndup(*(char **)_utarray_eltptr(lines, i), FINDING_BYTES);
    put_texts(record, key, kept, count);
    for (size_t i = 0; i < count; i++)
        g_free(kept[i]);
}

void put_sightings(json_t *object, const enum sighting_kind sightings[MARKS])
{
    for (enum mark mark = 0; mark < MARKS; mark++)
        put_number(object, sighting_keys[mark], sightings[mark]);
}

void field_sightings(struct fields fields, enum sighting_kind sightings[MARKS])
{
    for (enum mark mark = 0; mark < MARKS; mark++) {
        enum sighting_kind kind = field_number(fields, sighting_keys[mark], SIGHTED_RESOLVER);
        sightings[mark] = MAX(sightings[mark], kind);
    }
}

json_t *execution_describe_end(const struct ledger *ledger, int status)
{
    json_t *record = json_pack("{ss si}", "kind", "end", "status", status);
    put_findings(record, "problems", &ledger->problems);
    put_findings(record, "notes", &ledger->notes);
    put_sightings(record, ledger->sightings);
    return record;
}

static void take_end(struct execution *execution, struct fields record)
{
    execution->has_end = true;
    execution->status = (int)field_number(record, "status", STATUS_MAX);
    execution->problems = field_texts(record, "problems");
    execution->notes = field_texts(record, "notes");
    field_sightings(record, execution->sightings);
    json_array_append(execution->records, (json_t *)record.object);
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
        fields_reject(record, "kind");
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
        free_process(&g_array_index(execution->processes, struct process_entry, i));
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

static bool all_are_past(const struct windows *windows, const struct ledger *ledger)
{
    const struct process_entry *process;
    ARRAY_FOREACH (process, &ledger->processes) {
        if (!windows_are_over(windows, process->position))
            return false;
    }
    return utarray_len(&ledger->processes) > windows->process;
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

void execution_add_findings(const struct execution *execution, const struct windows *windows,
                            struct ledger *ledger)
{
    for (enum mark mark = 0; mark < MARKS && execution->windows != NULL; mark++)
        ledger->sightings[mark] = MAX(ledger->sightings[mark], execution->sightings[mark]);
    for (char **note = execution->notes; note != NULL && *note != NULL; note++)
        ledger_add_note(ledger, "when it was recorded, %s", *note);
    if (all_are_past(windows, ledger) && !may_lack_processes(execution, windows))
        return;
    for (char **problem = execution->problems; problem != NULL && *problem != NULL; problem++)
        ledger_add_problem(ledger, "%s", *problem);
    if (!execution->has_end)
        ledger_add_problem(ledger, "the recording was cut short, or is still being made, so its "
                                   "slices are not all of the run");
}

void put_boundary(json_t *object, const struct slice_entry *slice)
{
    put_text(object, "reason", ledger_reason_name(slice->reason));
    put_number(object, "detail", (uint64_t)slice->detail);
    put_number(object, "end_kind", slice->end_kind);
    put_number(object, "native_ns", slice->native_ns);
    put_number(object, "user_ns", slice->user_ns);
    put_number(object, "written_bytes", slice->written_bytes);
}

void field_boundary(struct fields fields, struct slice_entry *slice)
{
    const char *reason = json_string_value(json_object_get(fields.object, "reason"));
    slice->reason = REASON_COUNT - 1;
    while (slice->reason != REASON_NONE &&
           g_strcmp0(reason, ledger_reason_name(slice->reason)) != 0)
        slice->reason--;
    slice->detail = (long)field_number(fields, "detail", UINT64_MAX);
    slice->end_kind = field_number(fields, "end_kind", END_CUT_SHORT);
    slice->native_ns = field_number(fields, "native_ns", INT64_MAX);
    if (fields_have(fields, "user_ns"))
        slice->user_ns = field_number(fields, "user_ns", INT64_MAX);
    slice->written_bytes = field_number(fields, "written_bytes", INT64_MAX);
}
