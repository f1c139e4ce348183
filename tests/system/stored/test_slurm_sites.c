/* -slurm within a site's limits, and from a login node that could run no job. */
#include "tests/support/cluster.h"
#include "tests/support/forbid.h"

#include <glib.h>
#include <sys/resource.h>

#define SUBMIT_JOBS(...) \
    WORDS(SUPERDBI, "batch", "jobs", "-out", "out", "-slurm", ##__VA_ARGS__, "-t", "icount")

static void write_jobs(int count)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 1; i <= count; i++)
        g_string_append_printf(text, "j%d: /bin/echo %d >>log\n", i, i);
    write_text("jobs", text->str);
}

/* With no further command. */
static void assert_each_runs_once(int count)
{
    tell_cluster("drain");
    g_autofree char *last = g_strdup_printf("%d", count);
    assert_string_equal(run_script("sort -n log", ""), run_script("seq $0", last));
    const json_t *summary = read_summary("out");
    assert_int_equal(json_array_size(summary), count);
    for (int i = 0; i < count; i++)
        assert_string_equal(text_in(json_array_get(summary, (size_t)i), "status"), "ok");
    assert_string_equal(run_script("find out -name backlog", ""), "");
}

static void check_site(const char *command, int jobs, long queued)
{
    tell_cluster(command);
    write_jobs(jobs);
    submit(SUBMIT_JOBS(), queued);
    submit(SUBMIT_JOBS(), queued);
    assert_each_runs_once(jobs);
    run_script("rm -r out log", "");
}

static void test_array_sizes(void **state)
{
    (void)state;
    check_site("site MaxArraySize=3", 4, 4 + 1);
    check_site("site SchedulerParameters=batch_sched_delay=0,max_array_tasks=2", 3, 3 + 1);
    check_site("site MaxArraySize=0", 2, 2 + 1);
    check_site("site MaxJobCount=6", 4, 3 + 1);
}

static void test_submit_limits(void **state)
{
    (void)state;
    check_site("limit qos 4", 7, 3 + 1);
    check_site("limit account 3", 3, 2 + 1);
    check_site("limit account 2", 3, 1 + 1);
    check_site("limit account 1", 2, 1);
    tell_cluster("site MaxArraySize=0");
    check_site("limit user 3", 4, 2 + 1);
}

static void test_other_jobs_count(void **state)
{
    (void)state;
    tell_cluster("limit user 4");
    write_jobs(3);
    run_script("sbatch --array=0-3 --output=/dev/null --wrap=true", "");
    struct outcome outcome = run(SUBMIT_JOBS());
    assert_exit_status(&outcome, 125);
    assert_says(&outcome, "a submit limit is reached");
    tell_cluster("cancel");

    run_script("sbatch --array=0-1 --output=/dev/null --wrap=true", "");
    outcome = submit(SUBMIT_JOBS(), 2 + 1 + 1);
    assert_says(&outcome, "no room for 2 more tasks");
    write_jobs(4);
    outcome = run(SUBMIT_JOBS());
    assert_says(&outcome, "with other work");
    assert_each_runs_once(3);
}

static void test_nodes_that_cannot_submit(void **state)
{
    (void)state;
    if (is_cluster_real())
        skip();
    tell_cluster("seal");
    check_site("limit user 3", 4, 2 + 1);
}

/* The fake runs the newest first. */
static void test_jobs_at_once_across_arrays(void **state)
{
    (void)state;
    tell_cluster("site MaxArraySize=2");
    write_jobs(3);
    submit(SUBMIT_JOBS("-jobs", "1"), 3 + 1);
    assert_each_runs_once(3);
    assert_string_equal(read_whole("log"), "1\n2\n3\n");
}

static void test_held_jobs_and_a_silent_controller(void **state)
{
    (void)state;
    write_jobs(2);
    submit(SUBMIT_JOBS("-sbatch", "--hold"), 2 + 1);
    struct outcome outcome = submit(SUBMIT_JOBS(), 2 + 1);
    assert_says(&outcome, "is held");
    tell_cluster("silence");
    outcome = run(SUBMIT_JOBS());
    tell_cluster("answer");
    assert_exit_status(&outcome, 125);
    assert_says(&outcome, "nothing was changed");
    submit(SUBMIT_JOBS(), 2 + 1);
}

static void lower_limit(enum __rlimit_resource resource, rlim_t value)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    setrlimit(resource, &(struct rlimit){value, limit.rlim_max});
}

static void become_login_node(void)
{
    static const unsigned calls[] = {SYS_ptrace,           SYS_shmget,      SYS_shmat,
                                     SYS_process_vm_readv, SYS_personality, SYS_userfaultfd,
                                     SYS_perf_event_open,  SYS_pkey_alloc,  SYS_io_uring_setup};
    for (size_t i = 0; i < LENGTH(calls); i++)
        forbid_syscall(calls[i]);
    setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20});
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
    lower_limit(RLIMIT_STACK, 9 << 20);
    setenv("TMPDIR", "/only/on/nodes", 1);
}

static struct outcome type_on_login_node(const char *const *words, int status, long queued)
{
    struct outcome outcome = command_finish(command_start(words, become_login_node));
    assert_exit_status(&outcome, status);
    assert_int_equal(count_queued(), queued);
    return outcome;
}

static void test_batch_from_login_node(void **state)
{
    (void)state;
    write_text("jobs", "Rscript fit.R\nlimits: ulimit -s; ulimit -v; /bin/true\n");
    write_text("fit.R", "");
    g_autofree char *path = g_strdup_printf("PATH=%s:.", getenv("PATH"));
    const char *const *words = WORDS("env", path, SUPERDBI, "batch", "jobs", "-out", "out",
                                     "-slurm", "-sbatch", "-c 2", "-t", "cachesim");
    type_on_login_node(words, 0, 2 + 1);
    type_on_login_node(words, 0, 2 + 1);
    run_script("cp /bin/true Rscript", "");
    tell_cluster("drain");
    assert_string_equal(read_whole("out/limits/stdout"), "9216\nunlimited\n");
    assert_int_equal(number_in(json_load_file("out/limits/stats.json", 0, NULL), "lanes"), 2);
    struct outcome outcome = type_on_login_node(words, 0, 0);
    assert_says(&outcome, "2 of 2 runs succeeded");

    outcome = type_on_login_node(SUBMIT_JOBS("-sweep", "no_such=1/2"), 125, 0);
    assert_says(&outcome, "no option '-no_such");
    type_on_login_node(SUBMIT_JOBS("-cpu", "v4"), 0, 2 + 1);
}

static void test_replay_from_login_node(void **state)
{
    (void)state;
    run_script("\"$0\" record -out rec -spmsec 5 -- " LOOP, SUPERDBI);
    tell_cluster("limit user 3");
    const char *const *words = WORDS(SUPERDBI, "replay", "rec", "-slurm", "-tasks", "3", "-t",
                                     "icount", "-json", "count.json");
    type_on_login_node(words, 0, 2 + 1);
    tell_cluster("drain");
    assert_int_equal(number_in(json_load_file("count.json", 0, NULL), "instructions"), LOOP_COUNT);
    unlink("count.json");
    type_on_login_node(words, 0, 0);
    assert_int_equal(number_in(json_load_file("count.json", 0, NULL), "instructions"), LOOP_COUNT);
}

static void test_library_only_on_nodes(void **state)
{
    (void)state;
    write_jobs(1);
    write_text("tool.c", "#include <superdbi.h>\n"
                         "static void instrument(sdbi_block *block) { (void)block; }\n"
                         "SDBI_TOOL(.name = \"tool\", .instrument = instrument);\n");
    run_script("cc -shared -xc /dev/null -o libnodes.so && cc -shared -fPIC -I\"$0\"/include tool.c"
               " -o tool.so -Wl,--no-as-needed,-rpath,\"$PWD\" -L. -lnodes && mv libnodes.so away",
               BUILD_DIRECTORY);
    struct outcome outcome =
        submit(WORDS(SUPERDBI, "batch", "jobs", "-out", "out", "-slurm", "-t", "./tool.so"), 1 + 1);
    assert_says(&outcome, "left to the jobs");
    run_script("mv away libnodes.so", "");
    assert_each_runs_once(1);
}

static void place_on_other_host(const char *time)
{
    run_script(
        "sed -i 's/\"host\": \"/&other-/; s/\"time\": [0-9]*/\"time\": '$0/ out/local/job.json",
        time);
}

/* /dev/shm stands for a node's own disk. */
static void test_inputs_only_on_nodes(void **state)
{
    (void)state;
    char *local = g_strchomp(run_script("mktemp -p /dev/shm", ""));
    run_script("echo \"local: cat $0\nshared: cat input\" >jobs; echo 1 >input", local);
    submit(SUBMIT_JOBS(), 2 + 1);
    tell_cluster("drain");
    write_text(local, "changed");
    submit(SUBMIT_JOBS(), 1 + 1);
    tell_cluster("drain");
    write_text(local, "this host's own");
    place_on_other_host("9999999999");
    submit(SUBMIT_JOBS(), 0);
    place_on_other_host("1");
    submit(SUBMIT_JOBS(), 1 + 1);
    tell_cluster("drain");
    unlink(local);
    submit(SUBMIT_JOBS(), 0);
    unlink("input");
    submit(SUBMIT_JOBS(), 1 + 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_ON_SITE(test_array_sizes),
        TEST_ON_SITE(test_submit_limits),
        TEST_ON_SITE(test_other_jobs_count),
        TEST_ON_SITE(test_nodes_that_cannot_submit),
        TEST_ON_SITE(test_jobs_at_once_across_arrays),
        TEST_ON_SITE(test_held_jobs_and_a_silent_controller),
        TEST_ON_SITE(test_batch_from_login_node),
        TEST_ON_SITE(test_replay_from_login_node),
        TEST_ON_SITE(test_library_only_on_nodes),
        TEST_ON_SITE(test_inputs_only_on_nodes),
    };
    return run_chosen_tests(tests, LENGTH(tests), set_up_cluster, argc, argv);
}
