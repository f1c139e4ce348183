/* One run of a batch: its folder, its start, and the record of how it went. A run that has a record
 * has ended, and one that was cut off has none. */
#ifndef RUNS_RUNS_H
#define RUNS_RUNS_H

#include "master/cli/batch/plan/plan.h"
#include <sys/types.h>

#define RECORD_FILE "job.json"

/* How a run has ended, as its supervisor saw it. */
struct run_ending {
    int status; /* of superdbi, as from waitpid */
    bool is_late;
    uint64_t wall_ns;
    json_t *inputs;
};

/* Judges the run by its ending and its files. */
json_t *record_make(const struct batch_plan *plan, const struct batch_run *run,
                    const struct run_ending *ending);

/* For a run that could not be started or followed. */
json_t *record_make_failure(const struct batch_run *run, const char *problem);

bool record_write(const struct batch_plan *plan, const struct batch_run *run, const json_t *record,
                  GError **error);

/* NULL if there is none of this very run. */
json_t *record_read(const struct batch_plan *plan, const struct batch_run *run);

/* Gives the runs of this chain, or with -1 all, the records that are still true. */
void record_load_all(struct batch_plan *plan, long chain);

/* `record` may be NULL. */
bool record_is_ok(const json_t *record);

/* "ok", "failed", "timeout" or "incomplete"; or with no record, "skipped" or "unfinished". */
const char *record_status(const struct batch_plan *plan, const struct batch_run *run);

/* Why it is not ok, or what to know although it is; or "". The caller frees it. */
char *record_explain(const struct batch_plan *plan, const struct batch_run *run);

/* input_files.c */

/* Before the run. */
json_t *input_files_list(const struct batch_run *run);

/* After it: adds the programs that its -stats list, and drops what it has written itself. */
void input_files_settle(json_t *inputs, const struct batch_run *run, const json_t *stats);

/* Whether each file that can be seen from here still has its contents. */
bool input_files_are_unchanged(json_t *inputs);

/* nodes.c */

/* Notes which inputs other hosts may lack, or have others of the same name for. */
void node_place_inputs(json_t *inputs, const char *out);

/* Whether it is such a one, and so cannot be checked from here. */
bool node_hides_input(const char *path, const json_t *input);

/* The second reads the task's log through the link that the first leaves in the run's folder. It
 * says why a run has no record, or "". The caller frees it. */
void node_link_log(const struct batch_plan *plan, const struct batch_run *run);
char *node_explain_end(const struct batch_plan *plan, const struct batch_run *run);

/* start.c */

/* In the run's folder; see pipeline/share.h. */
#define SHARE_FILE ".share"

bool start_superdbi(const struct batch_plan *plan, const struct batch_run *run, struct share share,
                    pid_t *pid, GError **error);

/* Tries the options of each run that is still to do, and ends the batch if any are refused. */
void start_dry_runs(const struct batch_plan *plan, bool is_for_nodes);

/* supervisor.c: returns the supervisor's pid, or -1. The run's folder must be ready. */
pid_t supervisor_start(const struct batch_plan *plan, const struct batch_run *run,
                       struct share share, uint64_t timeout_ns);

/* folder.c */

/* Makes the folder. Refuses if another batch is at work in it, and waits for the jobs of one that
 * was killed to go. Slurm's tasks share it with each other, and with a batch that only submits. */
void folder_lock(const char *out, bool is_shared);

/* For a child of the process that has the lock, for as long as it lives. */
void folder_mark_busy(void);

/* Refuses a plan that would put a job where files of the user's lie. */
void folder_check_ours(const struct batch_plan *plan);

/* Leaves the run's folder with nothing of an earlier attempt. */
bool folder_prepare(const struct batch_plan *plan, const struct batch_run *run, GError **error);

/* Removes all files but the mark that makes it a job's, and leaves folders. */
bool folder_empty(const char *path, GError **error);

#endif
