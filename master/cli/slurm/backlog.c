/* A merge with a backlog: the tasks that the site's limits had no room for. It submits as many as
 * fit now, and a merge with the rest. While it can submit none, it runs them itself, so the work
 * also ends where a user may have only one job, or where nodes may submit none. */
#include "master/cli/slurm/internal.h"
#include "master/os/host.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* The environment, sbatch's words, the keys, the commands, the name, the merge, at_once, quiet. */
#define BACKLOG_FORMAT "(^aay^aay^aay^aay^ay^aytb)"
#define BACKLOG_TYPE G_VARIANT_TYPE("(aayaayaayaayayaytb)")

/* Later tasks get the user's environment, and not a job's. It makes the file private. */
bool slurm_write_backlog(const char *path, const struct submitter *submitter,
                         const struct slurm_task *tasks, size_t count, GError **error)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_autoptr(GPtrArray) commands = g_ptr_array_new();
    for (size_t i = 0; i <= count; i++) {
        g_ptr_array_add(keys, i < count ? tasks[i].key : NULL);
        g_ptr_array_add(commands, i < count ? tasks[i].command : NULL);
    }
    const struct slurm_work *work = &submitter->work;
    g_autoptr(GVariant) whole = g_variant_new(
        BACKLOG_FORMAT, submitter->environment, submitter->sbatch_words, keys->pdata,
        commands->pdata, work->name, work->merge, work->at_once, (gboolean)work->quiet);
    return g_file_set_contents_full(path, g_variant_get_data(whole),
                                    (gssize)g_variant_get_size(whole),
                                    G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

static GArray *read_backlog(const char *path, struct submitter *submitter)
{
    char *data;
    size_t size;
    GError *error = NULL;
    if (!g_file_get_contents(path, &data, &size, &error))
        FATAL("%s", error->message);
    g_autoptr(GVariant) whole =
        g_variant_new_from_data(BACKLOG_TYPE, data, size, FALSE, g_free, data);
    g_autofree char **keys = NULL, **commands = NULL;
    struct slurm_work *work = &submitter->work;
    gboolean quiet;
    g_variant_get(whole, BACKLOG_FORMAT, &submitter->environment, &submitter->sbatch_words, &keys,
                  &commands, &work->name, &work->merge, &work->at_once, &quiet);
    work->quiet = quiet;
    if (*work->merge == '\0' || g_strv_length(keys) != g_strv_length(commands))
        FATAL("'%s' is damaged; submit the work again", path);
    GArray *tasks = slurm_new_tasks();
    for (size_t i = 0; keys[i] != NULL; i++)
        g_array_append_vals(tasks, &(struct slurm_task){keys[i], commands[i], false}, 1);
    return tasks;
}

/* Returns its exit status. */
static int run_here(const char *command)
{
    g_autofree char *script = g_strconcat(TAKE_ALLOCATION "exec ", command, NULL);
    int status;
    GError *error = NULL;
    if (!g_spawn_sync(NULL, (char *[]){"/bin/sh", "-c", script, NULL}, NULL, G_SPAWN_DEFAULT, NULL,
                      NULL, NULL, NULL, &status, &error))
        FATAL("%s", error->message);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SUPERDBI_FAILED;
}

/* This job may have been requeued, or an sbatch may have got through although it has failed. */
static void drop_queued(GArray *tasks, const struct slurm_queue *queue)
{
    for (unsigned i = tasks->len; i-- > 0;) {
        if (g_hash_table_contains(queue->tasks, g_array_index(tasks, struct slurm_task, i).key))
            g_array_remove_index(tasks, i);
    }
}

/* Returns whether another job has taken over. Removes the tasks that have been submitted. Once this
 * job `has_worked`, it is worth handing on even with no task: the next has its time limit anew. */
static bool hand_on(struct submitter *submitter, const struct slurm_queue *queue, GArray *tasks,
                    bool has_worked, GError **error)
{
    const struct slurm_job *last = slurm_find_last(queue->merges);
    if (last != NULL && strcmp(last->id, submitter->own_id) != 0)
        return true;
    drop_queued(tasks, queue);
    submitter->site = slurm_read_site(submitter->environment);
    if (slurm_find_room(submitter, 1) == 0)
        return false;
    g_autoptr(GPtrArray) awaited = slurm_list_ids(queue);
    size_t count = tasks->len;
    bool is_done =
        slurm_submit_wave(submitter, (struct slurm_task *)tasks->data, &count, awaited, error);
    g_array_remove_range(tasks, 0, (unsigned)count);
    if (count == 0 && !has_worked && g_hash_table_size(queue->tasks) == 0)
        return false;
    g_autofree char *next = slurm_submit_merge(submitter, (struct slurm_task *)tasks->data,
                                               tasks->len, awaited, is_done ? error : NULL);
    return next != NULL;
}

static bool try_to_hand_on(struct submitter *submitter, GArray *tasks, bool has_worked)
{
    struct slurm_queue queue;
    g_autoptr(GError) error = NULL;
    bool is_done = slurm_ask_queue(&queue, submitter->folder, submitter->environment, &error) &&
                   hand_on(submitter, &queue, tasks, has_worked, &error);
    slurm_forget_queue(&queue);
    if (error != NULL)
        fprintf(stderr, "superdbi: note: %s\n", error->message);
    return is_done;
}

int slurm_work_off(const char *path)
{
    static struct submitter submitter;
    submitter.own_id = getenv("SLURM_JOB_ID");
    if (submitter.own_id == NULL)
        FATAL(SLURM_BACKLOG_WORD " is for the jobs that -slurm submits");
    if (access(path, F_OK) != 0) /* it was requeued as it ended */
        return EXIT_SUCCESS;
    g_autofree char *submission = g_path_get_dirname(path);
    submitter.folder = g_path_get_dirname(submission);
    g_autoptr(GArray) tasks = read_backlog(path, &submitter);
    int status = EXIT_SUCCESS;
    for (bool has_worked = false; !try_to_hand_on(&submitter, tasks, has_worked);
         has_worked = true) {
        if (tasks->len > 0) {
            run_here(g_array_index(tasks, struct slurm_task, 0).command);
            g_array_remove_index(tasks, 0);
            /* In case this job is requeued. */
            slurm_write_backlog(path, &submitter, (struct slurm_task *)tasks->data, tasks->len,
                                NULL);
        }
        if (tasks->len == 0) {
            status = run_here(submitter.work.merge);
            break;
        }
    }
    unlink(path);
    return status;
}
