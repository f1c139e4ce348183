/* What the files of this folder share. */
#ifndef SLURM_INTERNAL_H
#define SLURM_INTERNAL_H

#include "master/cli/slurm/slurm.h"

/* The files in a submission's folder. */
#define KEYS_FILE "keys"       /* line N has the key of task N */
#define BACKLOG_FILE "backlog" /* of a merge that has tasks to submit first */

/* A merge has one key. BACKLOG_FILE follows it if it had one, since that file may go between
 * squeue's answer and a look at the folder. */
#define MERGE_KEY_PREFIX "merge-"

/* Half of the memory is for snapshots and slices, as on any host. Slurm gives it in MiB. */
#define TAKE_ALLOCATION                                                    \
    "lanes=${SLURM_CPUS_ON_NODE:-${SLURM_CPUS_PER_TASK:-1}}\n"             \
    "memory=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * lanes))}\n" \
    "set -- -spmp \"$lanes\"\n"                                            \
    "[ \"$memory\" -lt 2 ] || set -- \"$@\" -spmem \"$((memory / 2))M\"\n"

/* commands.c */

/* This process's, made fit for Slurm's commands. */
char **slurm_make_environment(void);

/* Returns the command's output, or NULL if it has failed. With `complaint` NULL, the user sees what
 * it writes to stderr. */
char *slurm_call(char **environment, char **words, char **complaint, GError **error);

/* queue.c: `folder` is the real path of SLURM_FOLDER. */
bool slurm_ask_queue(struct slurm_queue *queue, const char *folder, char **environment,
                     GError **error);
void slurm_forget_queue(struct slurm_queue *queue);

/* The job that was submitted last among the values of the table, or NULL. */
const struct slurm_job *slurm_find_last(GHashTable *jobs);

/* site.c */

struct slurm_site {
    size_t array_size; /* the most tasks in one; 0 if there are no arrays */
    size_t job_count;  /* the most to submit at a time */
    const char *propagation;
};

struct slurm_site slurm_read_site(char **environment);

/* All that it takes to submit work, from the login node or from a job. */
struct submitter {
    const char *folder;
    char **environment, **sbatch_words;
    struct slurm_work work;
    struct slurm_site site;
    char *own_id; /* in a job, whose end its tasks wait for; or NULL */
};

/* sbatch with the user's options, to which the caller adds its own. */
GStrvBuilder *slurm_begin_sbatch(const struct submitter *submitter);

/* How many of `wanted` jobs Slurm would take now. More than one are asked for as an array. */
size_t slurm_find_room(const struct submitter *submitter, size_t wanted);

/* jobs.c: each returns the job's id, or NULL. `awaited` holds ids. */

char *slurm_submit_tasks(const struct submitter *submitter, const struct slurm_task *tasks,
                         size_t count, const GPtrArray *awaited, GError **error);

/* It first sees to the `count` tasks that there was no room for. */
char *slurm_submit_merge(const struct submitter *submitter, const struct slurm_task *backlog,
                         size_t count, const GPtrArray *awaited, GError **error);

char *slurm_make_merge_key(const struct slurm_work *work);

/* A job that does nothing but take up a place until it is given back. */
char *slurm_reserve_place(const struct submitter *submitter, GError **error);
void slurm_give_back_place(const struct submitter *submitter, char *id);

/* submit.c: submits the first tasks that fit beside a merge, and says in `count` how many, even if
 * it then fails. Adds their ids to `awaited`. */
bool slurm_submit_wave(const struct submitter *submitter, const struct slurm_task *tasks,
                       size_t *count, GPtrArray *awaited, GError **error);

/* The ids of all that is queued. */
GPtrArray *slurm_list_ids(const struct slurm_queue *queue);

/* backlog.c */
bool slurm_write_backlog(const char *path, const struct submitter *submitter,
                         const struct slurm_task *tasks, size_t count, GError **error);

#endif
