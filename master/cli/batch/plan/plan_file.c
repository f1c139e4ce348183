/* A plan as JSON. */
#include "master/base/options.h"
#include "master/cli/batch/plan/plan.h"
#include "master/os/host.h"

#define RUN_FORMAT "{ss ss ss ss sb so so ss ss ss ss ss sI sI}"

static json_t *pack_words(char *const *words)
{
    json_t *list = json_array();
    for (; *words != NULL; words++) {
        if (json_array_append_new(list, json_string(*words)) != 0)
            FATAL("-slurm needs options and variables in UTF-8, and '%s' is not", *words);
    }
    return list;
}

char *plan_to_text(const struct batch_plan *plan)
{
    json_t *runs = json_array();
    for (const struct batch_run *run = plan->runs; run < plan->runs + plan->count; run++) {
        json_t *entry =
            json_pack(RUN_FORMAT, "name", run->name, "command", run->command, "directory",
                      run->directory, "environment", run->environment, "spec", run->is_of_spec,
                      "settings", pack_words(run->settings), "words", pack_words(run->words),
                      "tool", run->tool_path, "stats", run->stats_name, "report", run->report_name,
                      "folder", run->folder, "fingerprint", run->fingerprint, "chain",
                      (json_int_t)run->chain, "needs", (json_int_t)run->needs);
        if (run->variables != NULL)
            json_object_set_new(entry, "variables", pack_words(run->variables));
        if (json_array_append_new(runs, entry) != 0)
            FATAL("-slurm needs paths in UTF-8, and '%s' is not", run->directory);
    }
    json_auto_t *whole = json_pack("{ss sb so}", "version", SUPERDBI_VERSION, "sweeps_budget",
                                   plan->sweeps_budget, "runs", runs);
    return json_dumps(whole, JSON_INDENT(1));
}

static char **unpack_words(const json_t *list)
{
    char **words = g_new0(char *, json_array_size(list) + 1);
    for (size_t i = 0; i < json_array_size(list); i++)
        words[i] = g_strdup(json_string_value(json_array_get(list, i)));
    return words;
}

static bool unpack_run(struct batch_run *run, json_t *entry, size_t index)
{
    json_t *settings, *words;
    json_int_t chain, needs;
    int is_of_spec;
    if (json_unpack(entry, RUN_FORMAT, "name", &run->name, "command", &run->command, "directory",
                    &run->directory, "environment", &run->environment, "spec", &is_of_spec,
                    "settings", &settings, "words", &words, "tool", &run->tool_path, "stats",
                    &run->stats_name, "report", &run->report_name, "folder", &run->folder,
                    "fingerprint", &run->fingerprint, "chain", &chain, "needs", &needs) != 0)
        return false;
    run->is_of_spec = is_of_spec;
    run->settings = unpack_words(settings);
    run->words = unpack_words(words);
    const json_t *variables = json_object_get(entry, "variables");
    run->variables = variables != NULL ? unpack_words(variables) : NULL;
    run->chain = chain;
    run->needs = needs;
    return needs >= -1 && needs < (json_int_t)index;
}

struct batch_plan plan_load(const char *path, const char *out)
{
    json_error_t error;
    json_t *whole = json_load_file(path, 0, &error), *runs;
    const char *version;
    int sweeps_budget;
    if (whole == NULL || json_unpack_ex(whole, &error, 0, "{ss sb so}", "version", &version,
                                        "sweeps_budget", &sweeps_budget, "runs", &runs) != 0)
        FATAL("cannot read the plan '%s': %s", path, error.text);
    if (strcmp(version, SUPERDBI_VERSION) != 0)
        FATAL("'%s' was planned by superdbi %s; submit it again", path, version);
    struct batch_plan plan = {.out = out,
                              .runs = g_new0(struct batch_run, json_array_size(runs)),
                              .count = json_array_size(runs),
                              .sweeps_budget = sweeps_budget,
                              .is_on_node = true};
    for (size_t i = 0; i < plan.count; i++) {
        if (!unpack_run(&plan.runs[i], json_array_get(runs, i), i))
            FATAL("the plan '%s' is damaged; submit it again", path);
    }
    return plan;
}
