#include "master/cli/batch/runs/runs.h"

#include <unistd.h>

static const char *text_in(const json_t *record, const char *key)
{
    const char *text = member_text(record, key);
    return text != NULL ? text : "";
}

bool record_write(const struct batch_plan *plan, const struct batch_run *run, const json_t *record,
                  GError **error)
{
    g_autofree char *path = plan_path(plan, run, RECORD_FILE);
    g_autofree char *text = json_dumps(record, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0666, error);
}

json_t *record_read(const struct batch_plan *plan, const struct batch_run *run)
{
    g_autofree char *path = plan_path(plan, run, RECORD_FILE);
    json_auto_t *record = json_load_file(path, 0, NULL);
    return strcmp(text_in(record, "fingerprint"), run->fingerprint) == 0 ? json_incref(record)
                                                                         : NULL;
}

bool record_is_ok(const json_t *record)
{
    return strcmp(text_in(record, "status"), "ok") == 0;
}

/* A command of a run directory may have read what the one before it wrote. */
static bool is_still_true(const struct batch_plan *plan, const struct batch_run *run)
{
    const struct batch_run *needed = run->needs >= 0 ? &plan->runs[run->needs] : NULL;
    if (needed != NULL && !record_is_ok(needed->record))
        return false;
    if (!record_is_ok(run->record))
        return true;
    g_autofree char *report = plan_path(plan, run, run->report_name);
    return (needed == NULL ||
            strcmp(text_in(run->record, "after"), text_in(needed->record, "id")) == 0) &&
           access(report, F_OK) == 0 &&
           input_files_are_unchanged(json_object_get(run->record, "files"));
}

void record_load_all(struct batch_plan *plan, long chain)
{
    for (struct batch_run *run = plan->runs; run < plan->runs + plan->count; run++) {
        run->record = chain < 0 || run->chain == chain ? record_read(plan, run) : NULL;
        if (run->record != NULL && !is_still_true(plan, run))
            g_clear_pointer(&run->record, json_decref);
    }
}

/* The failed run that keeps this one from starting, or NULL. */
static const struct batch_run *find_obstacle(const struct batch_plan *plan,
                                             const struct batch_run *run)
{
    while (run->record == NULL && run->needs >= 0)
        run = &plan->runs[run->needs];
    return run->record != NULL && !record_is_ok(run->record) ? run : NULL;
}

const char *record_status(const struct batch_plan *plan, const struct batch_run *run)
{
    if (run->record != NULL)
        return text_in(run->record, "status");
    return find_obstacle(plan, run) != NULL ? "skipped" : "unfinished";
}

char *record_explain(const struct batch_plan *plan, const struct batch_run *run)
{
    const struct batch_run *obstacle = run->record == NULL ? find_obstacle(plan, run) : NULL;
    if (obstacle != NULL)
        return g_strdup_printf("it comes after %s, which did not succeed", obstacle->name);
    return run->record != NULL ? g_strdup(text_in(run->record, "note"))
                               : node_explain_end(plan, run);
}
