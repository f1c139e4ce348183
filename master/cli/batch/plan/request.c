#include "master/cli/batch/plan/request.h"

#include "master/cli/options/table.h"
#include "master/cli/options/words.h"
#include "master/os/host.h"

const char *batch_find_option(char *const *words, const char *name)
{
    const char *value = NULL;
    for (; *words != NULL; words++) {
        if (!word_names(*words, name))
            continue;
        const char *sign = strchr(*words, '=');
        value = sign != NULL ? sign + 1 : words[1] != NULL ? words[1] : "";
    }
    return value;
}

/* Those of a single run are read only there, once %n has been filled in. */
static void take_option(struct batch_request *request, struct given given)
{
    if (IS_AMONG(given.option->name, "spmp", "spmem", "q"))
        g_ptr_array_add(request->pool_words, words_join(given));
    else if (table_is_passed_to_jobs(given.option))
        g_ptr_array_add(request->run_words, words_join(given));
    else
        words_apply(&request->own, given);
}

/* Has superdbi's own parser find the tool and the budget. */
static void parse_as_a_run(struct batch_request *request, char *tool)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    g_ptr_array_add(words, "superdbi");
    g_ptr_array_extend(words, request->pool_words, NULL, NULL);
    char *const last[] = {"-t", tool, "--", "true", NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(last); i++)
        g_ptr_array_add(words, last[i]);
    if (batch_find_option(request->tool_words, "help") != NULL)
        g_ptr_array_insert(words, (int)words->len - 3, "-help");
    struct options options;
    options_parse_for(SUBCOMMAND_NONE, &options, (char **)words->pdata);
    if (options.probes)
        FATAL("%s uses probes, and so gives a batch no result to collect; run each job yourself",
              options.tool_path);
    request->tool_path = options.tool_path;
    request->budget = (struct share){options.lanes, options.memory_bytes};
    request->quiet = options.quiet;
}

struct batch_request batch_request_parse(char **argv)
{
    struct batch_request request = {.sources = g_ptr_array_new(),
                                    .own = table_defaults(SUBCOMMAND_BATCH),
                                    .pool_words = g_ptr_array_new(),
                                    .run_words = g_ptr_array_new()};
    if (g_strv_contains((const char *const *)argv, "--"))
        FATAL("batch takes its programs from JOBS, and none after a '--'");
    char **word = argv + 1;
    mistake_check_order(SUBCOMMAND_BATCH, word);
    while (*word != NULL && !word_names(*word, "t")) {
        if (word_is_option(*word))
            take_option(&request, words_take_option(SUBCOMMAND_BATCH, &word));
        else
            g_ptr_array_add(request.sources, *word++);
    }
    request.slurm = slurm_read_options(&request.own.cluster);
    request.chain = request.own.batch.chain != NO_END ? (long)request.own.batch.chain : -1;
    if (*word == NULL || strchr(*word, '=') != NULL || word[1] == NULL)
        mistake_in_usage(SUBCOMMAND_BATCH, "no tool is named");
    request.tool_words = word + 2;
    parse_as_a_run(&request, word[1]);
    if (request.sources->len == 0 && request.own.batch.plan_path == NULL)
        mistake_in_usage(SUBCOMMAND_BATCH, "no jobs are named before -t");
    const char *out = request.own.results_directory;
    if (out == NULL || *out == '\0')
        FATAL("batch needs -out DIR before -t, for its results");
    request.out = g_canonicalize_filename(out, NULL);
    g_ptr_array_add(request.sources, NULL);
    g_ptr_array_add(request.pool_words, NULL);
    g_ptr_array_add(request.run_words, NULL);
    return request;
}
