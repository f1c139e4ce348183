#include "master/cli/batch/plan/plan.h"

#include "master/cli/batch/jobs/jobs.h"
#include "master/cli/options/environment.h"
#include "master/cli/options/words.h"
#include "master/os/host.h"
#include "merge/contract/listing.h"

#include <limits.h>

/* Every job would write the same file, unless it lies in the job's folder. */
static const char *check_output(char *const *words, const char *option, const char *otherwise)
{
    static const char *const taken[] = {"stdout",      "stderr",    "job.json",
                                        "environment", "slurm.log", NULL};
    const char *name = batch_find_option(words, option);
    if (name == NULL || (otherwise == NULL && strcmp(name, "/dev/null") == 0))
        return name != NULL ? name : otherwise;
    if (strchr(name, '/') != NULL || name[0] == '.' || g_strv_contains(taken, name))
        FATAL("-%s %s: in a batch it goes into each job's folder, so give a plain name of its own",
              option, name);
    if (otherwise != NULL && strchr(name, '%') != NULL)
        FATAL("-%s %s: a batch reads this file, so its name may have no %%", option, name);
    return name;
}

/* The tool works in the job's folder, so a path to a file that exists here is made absolute. A
 * plug-in's path may have a colon and an argument after it. */
static void anchor_path(GString *word)
{
    const char *equals = word->str[0] == '-' ? strchr(word->str, '=') : NULL;
    const char *value = equals != NULL ? equals + 1 : word->str;
    g_autofree char *file = g_strndup(value, strcspn(value, ":"));
    if (*file == '/' || strchr(file, '/') == NULL || !g_file_test(file, G_FILE_TEST_EXISTS))
        return;
    g_autofree char *here = g_get_current_dir(), *prefix = g_strconcat(here, "/", NULL);
    g_string_insert(word, value - word->str, prefix);
}

static void add_word(GStrvBuilder *words, const char *dash, const char *text, const char *name,
                     bool is_tools)
{
    g_autoptr(GString) word = g_string_append(g_string_new(dash), text);
    g_string_replace(word, "%n", name, 0);
    if (is_tools)
        anchor_path(word);
    g_strv_builder_add(words, word->str);
}

static void add_options(GStrvBuilder *words, char *const *given, const struct batch_run *run,
                        bool are_tools)
{
    for (char *const *word = given; *word != NULL; word++)
        add_word(words, "", *word, run->name, are_tools);
    for (char *const *setting = run->settings; *setting != NULL; setting++) {
        g_autofree char *option = g_strndup(*setting, strcspn(*setting, "="));
        if ((words_find_live_option(option) == NULL) == are_tools)
            add_word(words, "-", *setting, run->name, are_tools);
    }
    if (batch_find_option(given, are_tools ? "json" : "stats") == NULL)
        add_word(words,
                 are_tools ? "-json=" : "-stats=", are_tools ? run->report_name : run->stats_name,
                 run->name, false);
}

static char **make_words(const struct batch_request *request, const struct batch_run *run)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    add_options(words, (char **)request->run_words->pdata, run, false);
    g_strv_builder_add_many(words, "-t", request->tool_path, NULL);
    add_options(words, request->tool_words, run, true);
    return g_strv_builder_end(words);
}

/* A batch has put superdbi's options in one form, and before -t. */
static char **take_variables(char *const *words)
{
    g_autoptr(GPtrArray) requests = g_ptr_array_new();
    bool is_repeatable = false;
    for (; strcmp(*words, "-t") != 0; words++) {
        is_repeatable |= strcmp(*words, "-repeatable") == 0;
        if (g_str_has_prefix(*words, "-env="))
            g_ptr_array_add(requests, *words + strlen("-env="));
    }
    g_ptr_array_add(requests, NULL);
    return is_repeatable ? environment_take((char **)requests->pdata) : NULL;
}

static char *make_fingerprint(const struct batch_run *run)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    const char *const facts[] = {SUPERDBI_VERSION, run->command, run->directory, run->environment};
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        g_checksum_update(sum, (const guchar *)facts[i], (gssize)strlen(facts[i]) + 1);
    for (char *const *word = run->words; *word != NULL; word++)
        g_checksum_update(sum, (const guchar *)*word, (gssize)strlen(*word) + 1);
    for (char *const *each = run->variables; each != NULL && *each != NULL; each++)
        g_checksum_update(sum, (const guchar *)*each, (gssize)strlen(*each) + 1);
    return g_strdup(g_checksum_get_string(sum));
}

/* No two texts give one name, and none gives a hidden file's or a summary's. */
static char *make_file_name(const char *text, const char *configuration)
{
    g_autofree char *escaped = g_uri_escape_string(text, "+,=", TRUE);
    g_autofree char *suffix = g_uri_escape_string(configuration, "+,=: ", TRUE);
    GString *name = g_string_new(escaped);
    if (*text == '.' || strcmp(text, "summary.csv") == 0 || strcmp(text, "summary.json") == 0)
        g_string_printf(name, "%%%02X%s", *text, escaped + 1);
    if (*suffix != '\0')
        g_string_append_printf(name, "@%s", g_strdelimit(suffix, " ", '@'));
    if (name->len > NAME_MAX) {
        g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name->str, -1);
        g_string_truncate(name,
                          (size_t)(g_utf8_find_prev_char(name->str, name->str + 200) - name->str));
        g_string_append_printf(name, "@%.16s", sum);
    }
    return g_string_free(name, FALSE);
}

static char *make_folder(const struct batch_run *run)
{
    g_autofree char *benchmark = job_benchmark(run->name), *configuration = plan_configuration(run);
    if (benchmark == NULL)
        return make_file_name(run->name, configuration);
    g_autofree char *above = make_file_name(benchmark, "");
    g_autofree char *own = make_file_name(strchr(run->name, '/') + 1, configuration);
    return g_build_filename(above, own, NULL);
}

/* `model` has what all runs have in common. */
static void add_runs(struct batch_plan *plan, const struct batch_request *request,
                     struct batch_run model, struct batch_job *const *jobs, size_t count)
{
    model.needs = -1;
    for (size_t i = 0; i < count; i++) {
        struct batch_run *run = &plan->runs[plan->count];
        *run = model;
        run->name = jobs[i]->name;
        run->command = jobs[i]->command;
        run->directory = jobs[i]->directory;
        run->environment = jobs[i]->environment != NULL ? jobs[i]->environment : "";
        run->is_of_spec = jobs[i]->is_of_spec;
        run->words = make_words(request, run);
        run->variables = take_variables(run->words);
        run->folder = make_folder(run);
        run->fingerprint = make_fingerprint(run);
        if (!jobs[i]->may_fail)
            model.needs = (long)plan->count;
        plan->count++;
    }
}

static struct batch_run make_model(const struct batch_request *request)
{
    char *const *own = (char **)request->run_words->pdata;
    OPTION_FOREACH (option) {
        if (table_names_output(option))
            check_output(own, option->name, NULL);
    }
    check_output(request->tool_words, "o", NULL);
    for (size_t i = 0; i < REPORT_FORMAT_COUNT; i++)
        check_output(request->tool_words, format_options[i].name, NULL);
    return (struct batch_run){.tool_path = request->tool_path,
                              .stats_name = check_output(own, "stats", "stats.json"),
                              .report_name =
                                  check_output(request->tool_words, "json", "report.json"),
                              .chain = -1};
}

struct batch_plan plan_make(const struct batch_request *request)
{
    struct batch_run model = make_model(request);
    const GPtrArray *configurations = sweep_expand(request);
    const GPtrArray *list = job_sources_read((char **)request->sources->pdata).jobs;
    if ((size_t)list->len * configurations->len > RUNS_MAX)
        FATAL("%u jobs under %u configurations are more than %d runs, the limit", list->len,
              configurations->len, RUNS_MAX);
    struct batch_plan plan = {.out = request->out,
                              .runs =
                                  g_new(struct batch_run, (size_t)list->len * configurations->len)};
    for (char **setting = configurations->pdata[0]; *setting != NULL; setting++)
        plan.sweeps_budget |=
            g_str_has_prefix(*setting, "spmp=") || g_str_has_prefix(*setting, "spmem=");

    struct batch_job *const *jobs = (struct batch_job **)list->pdata;
    for (size_t first = 0, end = 1; first < list->len; first = end++) {
        while (end < list->len && jobs[end]->continues)
            end++;
        for (size_t i = 0; i < configurations->len; i++) {
            model.chain +=
                i == 0 || (request->own.batch.is_independent && !jobs[first]->is_of_spec);
            model.settings = configurations->pdata[i];
            add_runs(&plan, request, model, jobs + first, end - first);
        }
    }
    return plan;
}

char *plan_path(const struct batch_plan *plan, const struct batch_run *run, const char *file)
{
    return g_build_filename(plan->out, run->folder, file, NULL);
}

char *plan_configuration(const struct batch_run *run)
{
    return g_strjoinv(" ", run->settings);
}
