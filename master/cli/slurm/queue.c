/* Asks squeue what is under way. A job is known by its working directory, which is its submission's
 * folder. By default squeue lists each job that may yet write: one that is pending, held, requeued,
 * running, suspended or completing. Any other state is an end, so none is looked at. */
#include "master/cli/slurm/internal.h"
#include "master/os/host.h"

#include <errno.h>
#include <unistd.h>

enum field {
    FIELD_ID,    /* the array's, or the job's */
    FIELD_INDEX, /* in the array, or N/A */
    FIELD_PRIORITY,
    FIELD_DIRECTORY,
    FIELD_COUNT,
};

#define FORMAT_OPTION "--format=%F %K %Q %Z"

static char **read_keys(const char *submission)
{
    g_autofree char *path = g_build_filename(submission, KEYS_FILE, NULL), *text = NULL;
    return g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", -1);
}

static void take_job(struct slurm_queue *queue, const char *line, GHashTable *keys_by_submission)
{
    g_auto(GStrv) fields = g_strsplit(line, " ", FIELD_COUNT);
    const char *submission = g_strv_length(fields) == FIELD_COUNT ? fields[FIELD_DIRECTORY] : "";
    if (!g_str_has_prefix(submission, queue->folder) || submission[strlen(queue->folder)] != '/')
        return;
    if (!g_hash_table_contains(keys_by_submission, submission))
        g_hash_table_insert(keys_by_submission, g_strdup(submission), read_keys(submission));
    char **keys = g_hash_table_lookup(keys_by_submission, submission);
    size_t index = strtoul(fields[FIELD_INDEX], NULL, 10);
    const char *key = index < g_strv_length(keys) ? keys[index] : line;
    bool is_merge = g_str_has_prefix(key, MERGE_KEY_PREFIX);
    struct slurm_job job = {.number = strtoul(basename(submission), NULL, 10),
                            .has_backlog = g_strv_contains((const char **)keys, BACKLOG_FILE)};
    g_strlcpy(job.id, fields[FIELD_ID], sizeof job.id);
    GHashTable *jobs = is_merge ? queue->merges : queue->tasks;
    const struct slurm_job *other = g_hash_table_lookup(jobs, key);
    if (other == NULL || other->number < job.number)
        g_hash_table_insert(jobs, g_strdup(key), g_memdup2(&job, sizeof job));
    if (queue->held == NULL && strcmp(fields[FIELD_PRIORITY], "0") == 0)
        queue->held = g_strdup(job.id);
}

static struct slurm_queue make_queue(const char *folder)
{
    return (struct slurm_queue){
        .folder = g_strdup(folder),
        .tasks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .merges = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
}

void slurm_forget_queue(struct slurm_queue *queue)
{
    g_free(queue->folder);
    g_free(queue->held);
    g_hash_table_unref(queue->tasks);
    g_hash_table_unref(queue->merges);
}

/* In a federation, a job that is no array may run on a sibling. */
bool slurm_ask_queue(struct slurm_queue *queue, const char *folder, char **environment,
                     GError **error)
{
    *queue = make_queue(folder);
    g_autofree char *user = g_strdup_printf("--user=%u", getuid());
    char *words[] = {"squeue",     "--all", "--array",     "--federation",
                     "--noheader", user,    FORMAT_OPTION, NULL};
    g_autofree char *answer = slurm_call(environment, words, NULL, error);
    g_auto(GStrv) lines = g_strsplit(answer ?: "", "\n", -1);
    g_autoptr(GHashTable) keys =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev);
    for (char **line = lines; *line != NULL; line++)
        take_job(queue, *line, keys);
    return answer != NULL;
}

/* With no answer, nothing may be taken to have ended. */
static struct slurm_queue require_queue(const char *folder)
{
    g_autofree char *real = realpath(folder, NULL), *first = g_build_filename(folder, "1", NULL);
    if (real == NULL || access(first, F_OK) != 0)
        return make_queue(real);
    g_auto(GStrv) environment = slurm_make_environment();
    struct slurm_queue queue;
    GError *error = NULL;
    if (!slurm_ask_queue(&queue, real, environment, &error))
        FATAL("%s, so nothing was changed; give the same command when Slurm answers",
              error->message);
    return queue;
}

struct slurm_queue slurm_read_queue(const char *out)
{
    g_autofree char *folder = g_build_filename(out, SLURM_FOLDER, NULL);
    int fd = host_open_lock(folder);
    if (lockf(fd, F_TLOCK, 0) != 0 && (errno == EAGAIN || errno == EACCES))
        FATAL("another superdbi is submitting jobs for '%s'", out);
    struct slurm_queue queue = require_queue(folder);
    if (queue.folder == NULL || strpbrk(queue.folder, "\n%\\") != NULL)
        FATAL("Slurm cannot write logs in '%s'; give -out a path with no %%, \\ or line break",
              folder);
    return queue;
}

bool slurm_has_jobs(const struct slurm_queue *queue)
{
    return g_hash_table_size(queue->tasks) + g_hash_table_size(queue->merges) > 0;
}

/* Slurm's ids wrap around, and the folders' numbers do not. */
const struct slurm_job *slurm_find_last(GHashTable *jobs)
{
    const struct slurm_job *last = NULL;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, jobs);
    for (void *job; g_hash_table_iter_next(&iterator, NULL, &job);) {
        if (last == NULL || ((const struct slurm_job *)job)->number > last->number)
            last = job;
    }
    return last;
}

GPtrArray *slurm_list_ids(const struct slurm_queue *queue)
{
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GList) jobs = g_list_concat(g_hash_table_get_values(queue->tasks),
                                          g_hash_table_get_values(queue->merges));
    for (const GList *each = jobs; each != NULL; each = each->next) {
        struct slurm_job *job = each->data;
        if (g_hash_table_add(seen, job->id))
            g_ptr_array_add(ids, g_strdup(job->id));
    }
    return ids;
}

/* A folder may have been brought from a cluster to a host with no Slurm. */
void slurm_refuse_if_queued(const char *out)
{
    g_autofree char *folder = g_build_filename(out, SLURM_FOLDER, NULL);
    struct slurm_queue queue = require_queue(is_program("squeue") ? folder : "");
    if (slurm_has_jobs(&queue))
        FATAL("Slurm still has jobs for '%s'; wait for them, or end them with scancel", out);
    slurm_forget_queue(&queue);
}
