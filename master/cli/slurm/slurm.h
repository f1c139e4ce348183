/* Submits tasks as job arrays, and a merge that waits for them. Slurm's queue is the only record of
 * what is under way, so a submission may be cut off at any moment. */
#ifndef SLURM_SLURM_H
#define SLURM_SLURM_H

#include "master/base/options.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Within the folder of -out: a numbered folder for each submission, with its scripts and logs. */
#define SLURM_FOLDER "@slurm"

/* Stands in a task's command for -spmp and -spmem, as its allocation allows. */
#define SLURM_ALLOCATION "\"$@\""

struct slurm_options {
    bool is_wanted;
    char **sbatch_words; /* the user's, ending with NULL */
};

/* Mistakes end superdbi, as they do in all that follows. */
struct slurm_options slurm_read_options(const struct cluster_options *given);

struct slurm_job {
    char id[16];   /* of the array, if it is in one */
    size_t number; /* of its submission */
    bool has_backlog;
};

/* Our jobs for one folder that are waiting or running. */
struct slurm_queue {
    char *folder;
    GHashTable *tasks, *merges; /* each one's job, by its key */
    char *held;                 /* the id of one that waits to be released, or NULL */
};

/* Holds a lock against other submitters from here on. Ask before looking what is done, or a task
 * that ends between the two is taken to have failed. */
struct slurm_queue slurm_read_queue(const char *out);

bool slurm_has_jobs(const struct slurm_queue *queue);
void slurm_refuse_if_queued(const char *out);

struct slurm_task {
    char *key;     /* one word, which stands for all that the task does */
    char *command; /* for the shell */
    bool is_done;
};

/* An empty array of those, which frees their texts. */
GArray *slurm_new_tasks(void);

struct slurm_work {
    const char *name;
    const struct slurm_task *tasks;
    size_t count;
    uint64_t at_once;  /* 0 for as many as Slurm allows */
    const char *merge; /* for the shell */
    bool quiet;
};

/* Submits what is neither done nor queued. The commands run in the present directory. */
void slurm_submit(const struct slurm_queue *queue, const struct slurm_options *options,
                  const struct slurm_work *work);

/* Adds each of `words`, which end with NULL, to a command for the shell. */
void slurm_quote(GString *command, const char *const *words);

#define SLURM_QUOTE(command, ...) slurm_quote(command, (const char *const[]){__VA_ARGS__, NULL})

/* `superdbi batch -backlog FILE` is a merge that has tasks to see to first. Returns the exit
 * status.
 */
#define SLURM_BACKLOG_WORD "-backlog"
int slurm_work_off(const char *path);

/* Whether a dry run or a merge has failed for lack of what the nodes may well have: a library, an
 * instruction, memory or a process. If so, tells the user. */
bool slurm_excuse_host(const char *complaint);

#endif
