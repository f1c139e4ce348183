/* `superdbi replay -slurm`: a task for each part of the recording, and a merge of the parts. */
#include "master/cli/commands.h"

#include "master/cli/options/words.h"
#include "master/os/executable.h"
#include "master/os/host.h"
#include "master/recording/store/part.h"
#include "master/recording/store/recording.h"

#include <sys/wait.h>

/* The command line, sorted by who gets each word. The lists end with NULL. */
struct request {
    char **analysis; /* the recording, and the options that decide the parts' contents */
    char **speed;    /* also for the tasks */
    char **reports;  /* for the merge */
    char **tool;     /* from -t on, for both */
    uint64_t tasks;
    struct options options; /* of them all */
};

#define JOIN(...) join_lists((char *const *const[]){__VA_ARGS__, NULL})
#define LIST(...) ((char *const[]){__VA_ARGS__, NULL})

static char **join_lists(char *const *const *lists)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (; *lists != NULL; lists++)
        g_strv_builder_addv(words, (const char **)*lists);
    return g_strv_builder_end(words);
}

static void append(char ***list, const char *word)
{
    g_auto(GStrv) before = *list;
    *list = JOIN(before, LIST((char *)word));
}

static void sort_option(struct request *request, struct given given)
{
    const char *name = given.option->name;
    bool is_output = table_names_output(given.option);
    if (IS_AMONG(name, "slices", "partial", "dryrun", "elsewhere") ||
        (is_output && !table_offers(given.option, SUBCOMMAND_MERGE)))
        FATAL("-%s cannot go with -slurm, which makes parts and merges them", name);
    g_autofree char *whole = words_join(given);
    if (is_output || strcmp(name, "q") == 0)
        append(&request->reports, whole);
    else if (IS_AMONG(name, "spmp", "spmem", "patience", "log", "fault"))
        append(&request->speed, whole);
    else if (!IS_AMONG(name, "slurm", "sbatch", "out", "tasks", "jobs"))
        append(&request->analysis, whole);
}

static void sort_request(struct request *request, const struct options *options)
{
    *request = (struct request){.analysis = g_new0(char *, 1),
                                .speed = g_new0(char *, 1),
                                .reports = g_new0(char *, 1),
                                .tool = JOIN(LIST("-t", options->tool_path), options->tool_words),
                                .tasks = options->cluster.tasks != 0 ? options->cluster.tasks
                                                                     : USUAL_TASKS,
                                .options = *options};
    for (char **word = options->own_words; *word != NULL && !word_names(*word, "t");) {
        if (word_is_option(*word))
            sort_option(request, words_take_option(SUBCOMMAND_REPLAY, &word));
        else
            append(&request->analysis, *word++);
    }
}

static char *choose_folder(const struct request *request)
{
    g_autofree char *recording = g_canonicalize_filename(request->options.directory, NULL);
    const char *given = request->options.results_directory;
    return given != NULL ? g_canonicalize_filename(given, NULL)
                         : g_strconcat(recording, ".parts", NULL);
}

static void add_file_to_sum(GChecksum *sum, const char *path)
{
    g_autofree char *checksum = executable_checksum_at(path);
    g_checksum_update(sum, (const guchar *)checksum, -1);
}

/* Parts are named after all that decides their contents, so that none of another analysis is taken
 * for done. */
static char *name_analysis(const struct request *request, const struct recording *recording)
{
    g_autofree char *facts = g_strdup_printf(
        SUPERDBI_VERSION " %s %u", execution_name(&recording->execution), recording->slices->len);
    g_auto(GStrv) words = JOIN(LIST(facts), request->analysis, request->tool);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (char **word = words; *word != NULL; word++) {
        if (strcmp(*word, request->options.directory) != 0)
            g_checksum_update(sum, (const guchar *)*word, (gssize)strlen(*word) + 1);
    }
    add_file_to_sum(sum, request->options.tool_path);
    if (request->options.windows.regions_path != NULL)
        add_file_to_sum(sum, request->options.windows.regions_path);
    return g_strndup(g_checksum_get_string(sum), 12);
}

static double weigh(const struct recording *recording, size_t index)
{
    const struct stored_slice *slice =
        &g_array_index(recording->slices, struct stored_slice, index);
    return (double)(slice->journal.offset != 0 ? slice->boundary.native_ns + MILLISECOND_NS : 1);
}

/* The end of the first of `tasks` parts of about equal time, from `first` to the recording's end.
 */
static size_t find_end(const struct recording *recording, size_t first, size_t tasks)
{
    size_t count = recording->slices->len, end = first + 1;
    double left = 0, taken = weigh(recording, first);
    for (size_t i = first; i < count; i++)
        left += weigh(recording, i);
    while (end + tasks <= count && taken + weigh(recording, end) / 2 <= left / (double)tasks)
        taken += weigh(recording, end++);
    return tasks == 1 ? count : end;
}

static bool is_whole_part(const char *path)
{
    g_autoptr(GError) error = NULL;
    struct part *part = part_open(path, &error);
    if (part == NULL)
        return false;
    bool is_whole = part->problems[0] == NULL;
    part_free(part);
    return is_whole;
}

static struct slurm_task make_task(const struct request *request, const char *part,
                                   const char *slices)
{
    g_autofree char *self = host_own_path();
    GString *command = g_string_new(NULL);
    SLURM_QUOTE(command, self, "replay", "-slices", slices, "-partial", part);
    g_string_append(command, " " SLURM_ALLOCATION);
    g_auto(GStrv) rest = JOIN(request->speed, request->analysis, request->tool);
    slurm_quote(command, (const char *const *)rest);
    return (struct slurm_task){g_path_get_basename(part), g_string_free(command, FALSE),
                               is_whole_part(part)};
}

/* Returns the paths of the parts. */
static char **make_tasks(GArray *tasks, const struct request *request,
                         const struct recording *recording, const char *folder)
{
    g_autofree char *analysis = name_analysis(request, recording);
    g_autoptr(GStrvBuilder) parts = g_strv_builder_new();
    for (size_t left = MIN(request->tasks, recording->slices->len), first = 0; left > 0; left--) {
        size_t end = find_end(recording, first, left);
        g_autofree char *slices = g_strdup_printf("%zu-%zu", first, end - 1);
        g_autofree char *part = g_strdup_printf("%s/%s.%s.part", folder, analysis, slices);
        struct slurm_task task = make_task(request, part, slices);
        g_array_append_val(tasks, task);
        g_strv_builder_add(parts, part);
        first = end;
    }
    return g_strv_builder_end(parts);
}

/* Returns false if it has failed for lack of something on this host. */
static bool try_here(char **words, bool *has_succeeded)
{
    int status;
    g_autofree char *errors = NULL;
    GError *error = NULL;
    if (!g_spawn_sync(NULL, words, NULL, G_SPAWN_DEFAULT, NULL, NULL, NULL, &errors, &status,
                      &error))
        FATAL("%s", error->message);
    g_autofree char *complaint = WIFSIGNALED(status)
                                     ? g_strdup_printf("%ssuperdbi: %s died of SIG%s\n", errors,
                                                       words[1], sigabbrev_np(WTERMSIG(status)))
                                     : g_strdup(errors);
    *has_succeeded = status == 0;
    if (status != 0 && slurm_excuse_host(complaint))
        return false;
    fputs(complaint, stderr);
    return true;
}

static void try_options(const struct request *request)
{
    g_autofree char *self = host_own_path();
    g_auto(GStrv) words = JOIN(LIST(self, "replay", "-elsewhere", "-partial=part"), request->speed,
                               request->analysis, request->reports, request->tool);
    bool are_right;
    if (try_here(words, &are_right) && !are_right)
        FATAL("nothing was submitted");
}

static bool are_done(const GArray *tasks)
{
    for (size_t i = 0; i < tasks->len; i++) {
        if (!g_array_index(tasks, struct slurm_task, i).is_done)
            return false;
    }
    return true;
}

int slurm_replay(const struct slurm_options *slurm, const struct options *options)
{
    static struct request request;
    sort_request(&request, options);
    try_options(&request);
    GError *error = NULL;
    struct recording *recording = recording_open(request.options.directory, &error);
    if (recording == NULL)
        FATAL("cannot replay '%s': %s", request.options.directory, error->message);

    g_autofree char *folder = choose_folder(&request), *self = host_own_path();
    struct slurm_queue queue = slurm_read_queue(folder);
    g_autoptr(GArray) tasks = slurm_new_tasks();
    g_auto(GStrv) parts = make_tasks(tasks, &request, recording, folder);
    recording_free(recording);
    g_auto(GStrv) merge =
        JOIN(LIST(self, "merge"), request.reports, request.tool, LIST("--"), parts);
    bool is_merged;
    if (are_done(tasks) && !slurm_has_jobs(&queue) && try_here(merge, &is_merged))
        return is_merged ? EXIT_SUCCESS : EXIT_SUPERDBI_FAILED;
    g_autoptr(GString) command = g_string_new(NULL);
    slurm_quote(command, (const char *const *)merge);
    slurm_submit(&queue, slurm,
                 &(struct slurm_work){.name = "superdbi-replay",
                                      .tasks = (const struct slurm_task *)tasks->data,
                                      .count = tasks->len,
                                      .at_once = options->job_limit,
                                      .merge = command->str,
                                      .quiet = request.options.quiet});
    return EXIT_SUCCESS;
}
