/* The scripts that go to sbatch, each in a numbered folder with its logs. */
#include "master/cli/slurm/internal.h"
#include "master/os/host.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

struct script {
    const char *folder, *body, *keys, *log;
    const char *option; /* one more for sbatch, or NULL */
};

static char *make_folder(const struct submitter *submitter, GError **error)
{
    static unsigned number;
    for (;;) {
        g_autofree char *path = g_strdup_printf("%s/%u", submitter->folder, ++number);
        if (mkdir(path, 0777) == 0)
            return g_steal_pointer(&path);
        if (errno != EEXIST) {
            g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot make '%s': %s", path,
                        strerror(errno));
            return NULL;
        }
    }
}

/* Takes over `builder`. */
static char *call_sbatch(const struct submitter *submitter, GStrvBuilder *builder, GError **error)
{
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_strv_builder_unref(builder);
    g_autofree char *answer = slurm_call(submitter->environment, words, NULL, error);
    if (answer == NULL)
        return NULL;
    /* A site's wrapper may print more before it, and a cluster's name may follow. */
    const char *id = strrchr(g_strchomp(answer), '\n') != NULL ? strrchr(answer, '\n') + 1 : answer;
    size_t length = strspn(id, G_CSET_DIGITS);
    if (length > 0 && (id[length] == '\0' || id[length] == ';'))
        return g_strndup(id, length);
    g_set_error(error, G_SPAWN_ERROR, G_SPAWN_ERROR_FAILED,
                "sbatch has answered '%s', which is no job's id", answer);
    return NULL;
}

/* It starts however the others have ended. */
static char *make_dependency(const GPtrArray *awaited)
{
    GString *option = g_string_new("--dependency=afterany");
    for (size_t i = 0; i < awaited->len; i++)
        g_string_append_printf(option, ":%s", (const char *)awaited->pdata[i]);
    return g_string_free(option, awaited->len == 0);
}

/* The options that superdbi relies on come after the user's. A requeued job adds to its log. */
static char *submit_script(const struct submitter *submitter, struct script script,
                           const GPtrArray *awaited, GError **error)
{
    g_autofree char *here = g_get_current_dir(), *quoted = g_shell_quote(here);
    g_autofree char *text =
        g_strdup_printf("#!/bin/sh\ncd %s || exit 125\n%s", quoted, script.body);
    g_autofree char *path = g_build_filename(script.folder, "job.sh", NULL);
    g_autofree char *keys_path = g_build_filename(script.folder, KEYS_FILE, NULL);
    if (!g_file_set_contents(keys_path, script.keys, -1, error) ||
        !g_file_set_contents(path, text, -1, error))
        return NULL;
    g_autofree char *directory = g_strconcat("--chdir=", script.folder, NULL);
    g_autofree char *output = g_strdup_printf("--output=%s/%s", script.folder, script.log);
    g_autofree char *dependency = make_dependency(awaited);
    GStrvBuilder *words = slurm_begin_sbatch(submitter);
    g_strv_builder_add_many(words, "--parsable", "--open-mode=append", directory, output,
                            script.option, NULL);
    if (dependency != NULL)
        g_strv_builder_add(words, dependency);
    g_strv_builder_add(words, path);
    return call_sbatch(submitter, words, error);
}

char *slurm_submit_tasks(const struct submitter *submitter, const struct slurm_task *tasks,
                         size_t count, const GPtrArray *awaited, GError **error)
{
    g_autoptr(GString) body = g_string_new(TAKE_ALLOCATION "case ${SLURM_ARRAY_TASK_ID:-0} in\n");
    g_autoptr(GString) keys = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        g_string_append_printf(body, "%zu) exec %s ;;\n", i, tasks[i].command);
        g_string_append_printf(keys, "%s\n", tasks[i].key);
    }
    g_string_append(body, "esac\nexit 125\n");
    g_autoptr(GString) range = g_string_new(NULL);
    g_string_printf(range, "--array=0-%zu", count - 1);
    if (submitter->work.at_once != 0)
        g_string_append_printf(range, "%%%" G_GUINT64_FORMAT, submitter->work.at_once);
    g_autofree char *folder = make_folder(submitter, error);
    bool is_array = submitter->site.array_size > 0;
    struct script script = {folder, body->str, keys->str, is_array ? "task-%a.log" : "task-0.log",
                            is_array ? range->str : NULL};
    char *id = folder != NULL ? submit_script(submitter, script, awaited, error) : NULL;
    if (id != NULL && !submitter->work.quiet)
        fprintf(stderr, "superdbi: job %s%s has %zu task%s; its logs go to %s\n",
                is_array ? "array " : "", id, count, count == 1 ? "" : "s", folder);
    return id;
}

char *slurm_make_merge_key(const struct slurm_work *work)
{
    g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, work->merge, -1);
    return g_strconcat(MERGE_KEY_PREFIX, sum, NULL);
}

char *slurm_submit_merge(const struct submitter *submitter, const struct slurm_task *backlog,
                         size_t count, const GPtrArray *awaited, GError **error)
{
    g_autofree char *folder = make_folder(submitter, error);
    if (folder == NULL)
        return NULL;
    g_autofree char *path = g_build_filename(folder, BACKLOG_FILE, NULL), *self = host_own_path();
    if (count > 0 && !slurm_write_backlog(path, submitter, backlog, count, error))
        return NULL;
    g_autoptr(GString) resumption = g_string_new(NULL);
    SLURM_QUOTE(resumption, self, "batch", SLURM_BACKLOG_WORD, path);
    g_autofree char *body =
        g_strdup_printf("exec %s\n", count > 0 ? resumption->str : submitter->work.merge);
    g_autofree char *key = slurm_make_merge_key(&submitter->work);
    g_autofree char *keys = g_strjoin("\n", key, count > 0 ? BACKLOG_FILE : NULL, NULL);
    g_autofree char *name = g_strconcat(submitter->work.name, "-merge", NULL);
    struct submitter renamed = *submitter;
    renamed.work.name = name;
    char *id = submit_script(&renamed, (struct script){folder, body, keys, "merge.log", NULL},
                             awaited, error);
    if (id == NULL || submitter->work.quiet)
        return id;
    if (count > 0)
        fprintf(stderr,
                "superdbi: the site's limits leave no room for %zu more task%s, so job %s goes on "
                "when these have ended; see %s/merge.log\n",
                count, count == 1 ? "" : "s", id, folder);
    else
        fprintf(stderr, "superdbi: job %s merges when the tasks have ended; see %s/merge.log\n", id,
                folder);
    return id;
}

/* If superdbi is cut off, it goes by itself. */
char *slurm_reserve_place(const struct submitter *submitter, GError **error)
{
    GStrvBuilder *words = slurm_begin_sbatch(submitter);
    g_strv_builder_add_many(words, "--parsable", "--begin=now+1hour",
                            "--dependency=", "--mail-type=NONE", "--output=/dev/null",
                            "--wrap=true", NULL);
    return call_sbatch(submitter, words, error);
}

void slurm_give_back_place(const struct submitter *submitter, char *id)
{
    g_free(slurm_call(submitter->environment, (char *[]){"scancel", id, NULL}, NULL, NULL));
}
