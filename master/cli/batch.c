/* `superdbi batch`: many jobs under many configurations, resumed where it was left. */
#include "master/cli/batch/pool.h"
#include "master/cli/batch/runs/runs.h"
#include "master/cli/batch/summary/summary.h"
#include "master/cli/commands.h"
#include "master/os/host.h"

#include <signal.h>
#include <stdio.h>

static size_t count_ok(const struct batch_plan *plan)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++)
        count += record_is_ok(plan->runs[i].record);
    return count;
}

/* `kept` runs were done before. Returns the exit status. */
static int conclude(const struct batch_plan *plan, size_t kept, bool quiet)
{
    GError *error = NULL;
    if (!summary_write(plan, &error))
        FATAL("%s", error->message);
    size_t ok = count_ok(plan);
    g_autofree char *earlier = g_strdup_printf(" (%zu done earlier)", kept);
    if (!quiet || ok < plan->count)
        fprintf(stderr, "superdbi: %zu of %zu runs succeeded%s; see %s/summary.csv\n", ok,
                plan->count, kept > 0 ? earlier : "", plan->out);
    if (ok < plan->count)
        fputs("superdbi: the batch is not whole; the same command runs the others again\n", stderr);
    return ok == plan->count ? EXIT_SUCCESS : EXIT_SUPERDBI_FAILED;
}

static int run_here(struct batch_plan *plan, const struct batch_request *request)
{
    folder_lock(plan->out, false);
    slurm_refuse_if_queued(plan->out);
    record_load_all(plan, -1);
    start_dry_runs(plan, false);
    size_t kept = count_ok(plan);
    int signal = pool_run(plan, request);
    int status = conclude(plan, kept, request->quiet);
    raise_unblocked(signal);
    return status;
}

static int submit(struct batch_plan *plan, const struct batch_request *request)
{
    folder_lock(plan->out, true);
    struct slurm_queue queue = slurm_read_queue(plan->out);
    record_load_all(plan, -1);
    if (count_ok(plan) == plan->count)
        return conclude(plan, plan->count, request->quiet);
    start_dry_runs(plan, true);
    GError *error = NULL;
    if (!slurm_has_jobs(&queue) && !summary_write(plan, &error))
        FATAL("%s", error->message);
    slurm_submit_batch(&queue, plan, request);
    return EXIT_SUCCESS;
}

static int serve_slurm(const struct batch_request *request)
{
    struct batch_plan plan = plan_load(request->own.batch.plan_path, request->out);
    folder_lock(plan.out, true);
    record_load_all(&plan, request->chain);
    if (request->chain < 0)
        return conclude(&plan, 0, false);
    raise_unblocked(pool_run(&plan, request));
    for (const struct batch_run *run = plan.runs; run < plan.runs + plan.count; run++) {
        if (run->chain == request->chain && !record_is_ok(run->record))
            return EXIT_SUPERDBI_FAILED;
    }
    return EXIT_SUCCESS;
}

/* Jansson would leave out what does not fit, and so lose rows or take runs for unfinished. */
static void *allocate_json(size_t bytes)
{
    void *memory = malloc(bytes);
    if (memory == NULL)
        FATAL("there is no memory for the records of so many runs; raise `ulimit -v`, or split the "
              "batch");
    return memory;
}

int batch_main(char **argv)
{
    json_set_alloc_funcs(allocate_json, free);
    signal(SIGCHLD, SIG_DFL);
    if (g_strcmp0(argv[1], SLURM_BACKLOG_WORD) == 0 && argv[2] != NULL)
        return slurm_work_off(argv[2]);
    struct batch_request request = batch_request_parse(argv);
    if (request.own.batch.plan_path != NULL)
        return serve_slurm(&request);
    struct batch_plan plan = plan_make(&request);
    folder_check_ours(&plan);
    return request.slurm.is_wanted ? submit(&plan, &request) : run_here(&plan, &request);
}
