/* All that a batch is to run: each job under each configuration. */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include "master/cli/batch/plan/request.h"
#include "tools/base/json_members.h"

enum {
    RUNS_MAX = 100000,
    CONFIGURATIONS_MAX = 1000,
};

struct batch_run {
    const char *name, *command, *directory;
    const char *environment; /* a script that exports it, or "" */
    bool is_of_spec;
    char **settings;  /* its configuration: each OPTION=VALUE */
    char **words;     /* superdbi's, from its options to the tool's, without the budget */
    char **variables; /* what -repeatable takes from the batch's environment; NULL without it */
    const char *tool_path, *stats_name, *report_name;
    const char *folder;      /* within the batch's */
    const char *fingerprint; /* of all that decides its result, the contents of files aside */

    /* The runs of a chain lie together, and go one after the other, as they may share files. */
    long chain;
    long needs; /* the earlier run that must have succeeded, or -1 */

    json_t *record; /* of its outcome; NULL until it has one that is still true */
};

struct batch_plan {
    const char *out;
    struct batch_run *runs;
    size_t count;
    bool sweeps_budget; /* so that each run needs the host for itself */
    bool is_on_node;    /* in a job of Slurm's */
};

/* sweep.c: every combination of the values of -sweep, each as a list of OPTION=VALUE that ends with
 * NULL. With no sweep there is one, which is empty. Mistakes end superdbi. */
GPtrArray *sweep_expand(const struct batch_request *request);

/* Reads the jobs. Mistakes end superdbi. */
struct batch_plan plan_make(const struct batch_request *request);

/* So that Slurm's tasks run what was submitted, whatever has become of the job files since. */
char *plan_to_text(const struct batch_plan *plan);
struct batch_plan plan_load(const char *path, const char *out);

/* The caller frees these. `file` may be NULL. */
char *plan_path(const struct batch_plan *plan, const struct batch_run *run, const char *file);
char *plan_configuration(const struct batch_run *run);

#endif
