#include "tests/support/cluster.h"

#include <glib.h>
#include <stdlib.h>

int set_up_cluster(void **state)
{
    if (enter_scratch_directory(state) != 0)
        return 1;
    if (is_cluster_real())
        return 0;
    g_autofree char *here = g_get_current_dir();
    g_autofree char *path = g_strjoin(":", here, getenv("PATH"), NULL);
    setenv("CLUSTER", SOURCE_DIRECTORY "/tests/slurm/fake.sh", 1);
    setenv("FAKE_QUEUE", here, 1);
    run_script("for name in sbatch squeue scontrol scancel; do ln -s \"$CLUSTER\" $name; done", "");
    return setenv("PATH", path, 1);
}

bool is_cluster_real(void)
{
    return getenv("CLUSTER_HOME") != NULL;
}

void tell_cluster(const char *what)
{
    run_script("\"$CLUSTER\" $0", what);
}

long count_queued(void)
{
    return strtol(run_script("squeue --array --noheader | wc -l", ""), NULL, 10);
}

struct outcome submit(const char *const *words, long queued)
{
    struct outcome outcome = run(words);
    assert_exit_status(&outcome, 0);
    assert_int_equal(count_queued(), queued);
    return outcome;
}

int restore_cluster(void **state)
{
    (void)state;
    tell_cluster("cancel");
    tell_cluster("site");
    return 0;
}
