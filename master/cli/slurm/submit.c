/* Decides what to submit, and in which arrays. What does not fit is the merge's backlog. */
#include "master/cli/slurm/internal.h"
#include "master/os/host.h"

#include <stdio.h>

static void clear_task(void *data)
{
    struct slurm_task *task = data;
    g_free(task->key);
    g_free(task->command);
}

GArray *slurm_new_tasks(void)
{
    GArray *tasks = g_array_new(FALSE, FALSE, sizeof(struct slurm_task));
    g_array_set_clear_func(tasks, clear_task);
    return tasks;
}

/* Of the tasks that are `left`, as the next array or job. */
static size_t count_fitting(const struct submitter *submitter, size_t left)
{
    if (submitter->site.array_size == 0)
        return slurm_find_room(submitter, 1);
    size_t with_merge = slurm_find_room(submitter, MIN(left + 1, submitter->site.array_size));
    return MAX(with_merge, 1) - 1;
}

/* Slurm limits the tasks at once only within an array. So that -jobs holds for all, an array waits
 * for an earlier one. Returns how many may run side by side. */
static size_t count_abreast(const struct submitter *submitter)
{
    size_t size = MAX(submitter->site.array_size, 2) - 1, at_once = submitter->work.at_once;
    return at_once != 0 ? MAX(at_once / size, 1) : SIZE_MAX;
}

static bool submit_arrays(const struct submitter *submitter, const struct slurm_task *tasks,
                          size_t *count, GPtrArray *awaited, GError **error)
{
    const size_t most = MIN(*count, submitter->site.job_count), earlier = awaited->len;
    const size_t abreast = count_abreast(submitter);
    *count = 0;
    for (size_t size; *count < most && (size = count_fitting(submitter, most - *count)) > 0;) {
        g_autoptr(GPtrArray) before = g_ptr_array_new();
        if (awaited->len - earlier >= abreast)
            g_ptr_array_add(before, awaited->pdata[awaited->len - abreast]);
        else if (submitter->own_id != NULL)
            g_ptr_array_add(before, submitter->own_id);
        char *id = slurm_submit_tasks(submitter, tasks + *count, size, before, error);
        if (id == NULL)
            return false;
        g_ptr_array_add(awaited, id);
        *count += size;
    }
    return true;
}

bool slurm_submit_wave(const struct submitter *submitter, const struct slurm_task *tasks,
                       size_t *count, GPtrArray *awaited, GError **error)
{
    if (submitter->site.array_size > 0 || *count == 0)
        return submit_arrays(submitter, tasks, count, awaited, error);
    /* With no arrays, Slurm cannot be asked whether a task leaves room for the merge. */
    g_autofree char *place = slurm_reserve_place(submitter, error);
    if (place == NULL) {
        *count = 0;
        return false;
    }
    bool is_done = submit_arrays(submitter, tasks, count, awaited, error);
    slurm_give_back_place(submitter, place);
    return is_done;
}

static _Noreturn void refuse_other_work(const struct slurm_job *job)
{
    FATAL("job %s is still queued for this folder, with other work; wait for it, or end it with "
          "`scancel %s`",
          job->id, job->id);
}

/* A queued task that is none of these would write where they do. The result borrows its texts. */
static GArray *choose_tasks(const struct slurm_queue *queue, const struct slurm_work *work)
{
    GArray *due = g_array_new(FALSE, FALSE, sizeof(struct slurm_task));
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    for (const struct slurm_task *task = work->tasks; task < work->tasks + work->count; task++) {
        g_hash_table_add(keys, task->key);
        if (!task->is_done && !g_hash_table_contains(queue->tasks, task->key))
            g_array_append_val(due, *task);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, queue->tasks);
    for (void *key, *job; g_hash_table_iter_next(&iterator, &key, &job);) {
        if (!g_hash_table_contains(keys, key))
            refuse_other_work(job);
    }
    return due;
}

static void tell_of_queue(const struct slurm_queue *queue, const struct slurm_work *work)
{
    if (!work->quiet && g_hash_table_size(queue->tasks) > 0)
        fprintf(stderr, "superdbi: %u of %zu tasks are still queued or running\n",
                g_hash_table_size(queue->tasks), work->count);
    if (queue->held != NULL)
        fprintf(stderr,
                "superdbi: job %s is held, and the rest waits for it; `squeue` says why, and "
                "`scontrol release %s` lets it go\n",
                queue->held, queue->held);
}

/* Returns whether a merge that is queued will see to all that is due. */
static bool is_provided_for(const struct slurm_queue *queue, const struct slurm_work *work,
                            size_t due)
{
    g_autofree char *key = slurm_make_merge_key(work);
    const struct slurm_job *own = g_hash_table_lookup(queue->merges, key);
    const struct slurm_job *merge = slurm_find_last(queue->merges);
    const struct slurm_job *task = slurm_find_last(queue->tasks);
    if (merge == NULL || !merge->has_backlog) /* a merge waits for all that was before it */
        return due == 0 && merge != NULL && own == merge &&
               (task == NULL || task->number < merge->number);
    if (own != merge)
        refuse_other_work(merge);
    if (!work->quiet)
        fprintf(stderr,
                "superdbi: job %s has more tasks to submit; any that fail meanwhile wait for the "
                "same command after that\n",
                merge->id);
    return true;
}

void slurm_submit(const struct slurm_queue *queue, const struct slurm_options *options,
                  const struct slurm_work *work)
{
    g_autoptr(GArray) due = choose_tasks(queue, work);
    tell_of_queue(queue, work);
    if (is_provided_for(queue, work, due->len))
        return;
    g_auto(GStrv) environment = slurm_make_environment();
    const struct submitter submitter = {.folder = queue->folder,
                                        .environment = environment,
                                        .sbatch_words = options->sbatch_words,
                                        .work = *work,
                                        .site = slurm_read_site(environment)};
    if (slurm_find_room(&submitter, 1) == 0)
        FATAL("Slurm takes no more jobs now, as a submit limit is reached; give the same command "
              "when some have ended");
    const struct slurm_task *tasks = (const struct slurm_task *)due->data;
    g_autoptr(GPtrArray) awaited = slurm_list_ids(queue);
    size_t count = due->len;
    GError *error = NULL;
    g_autofree char *merge =
        slurm_submit_wave(&submitter, tasks, &count, awaited, &error)
            ? slurm_submit_merge(&submitter, tasks + count, due->len - count, awaited, &error)
            : NULL;
    if (merge == NULL)
        FATAL("%s; the same command later submits what is missing", error->message);
}
