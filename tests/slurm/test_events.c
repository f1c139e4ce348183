/* What Slurm does to jobs that run. These need the real one: `make test-slurm`. */
#include "tests/support/cluster.h"

#include <glib.h>

/* `second` waits for the file `go`, and ends with status 0 at SIGTERM, as many programs do. */
#define TWO_STEPS                                                                        \
    "first: /bin/echo first >>log\n"                                                     \
    "second: sh -c 'trap \"exit 0\" TERM; echo second >>log; until [ -e go ]; do sleep " \
    "0.1; done'; " LOOP "\n"

#define SUBMIT_JOBS(...)                                                                       \
    WORDS(SUPERDBI, "batch", "jobs", "-out", "out", "-slurm", "-jobs", "1", "-sbatch", "-c 2", \
          "-only", "register_loop", "-only", "echo", ##__VA_ARGS__, "-t", "icount")

#define RUNNING "$(squeue --noheader --states=R,S --partition=main --format=%i)"

static void await_log(const char *text)
{
    await_file("log");
    WAIT_UNTIL(strcmp(read_whole("log"), text) == 0);
}

static void await_success(const char *script)
{
    WAIT_UNTIL(run(WORDS("sh", "-c", script)).status == 0);
}

static void start_second(const char *const *words)
{
    write_text("jobs", TWO_STEPS);
    submit(words, 2 + 1);
    tell_cluster("open");
    await_log("first\nsecond\n");
}

static void finish(const char *log)
{
    write_text("go", "");
    tell_cluster("drain");
    assert_string_equal(read_whole("log"), log);
    assert_int_equal(instructions_of("out", "second"), LOOP_COUNT);
}

static void assert_requeued_by(const char *script)
{
    start_second(SUBMIT_JOBS());
    run_script(script, "");
    await_log("first\nsecond\nsecond\n");
    submit(SUBMIT_JOBS(), 1 + 1);
    finish("first\nsecond\nsecond\n");
}

static void assert_ended_by(const char *script, const char *cause)
{
    start_second(SUBMIT_JOBS("-sbatch", "--no-requeue"));
    run_script(script, "");
    tell_cluster("drain");
    assert_row_failed("out", "second", "unfinished", cause);
    submit(SUBMIT_JOBS(), 1 + 1);
    finish("first\nsecond\nsecond\n");
}

#define PREEMPT "srun --partition=urgent --cpus-per-task=2 true"
#define FAIL_NODE                                                                        \
    "node=$(sinfo --noheader --format=%N) && scontrol update NodeName=$node State=DOWN " \
    "Reason=test && until scontrol update NodeName=$node State=IDLE; do sleep 0.2; done"

static void test_preemption_requeues(void **state)
{
    (void)state;
    assert_requeued_by(PREEMPT);
}

static void test_preemption_cancels_after_grace(void **state)
{
    (void)state;
    run_script("scontrol update PartitionName=main PreemptMode=CANCEL GraceTime=2", "");
    assert_ended_by(PREEMPT, "preempted");
}

static void test_node_failure(void **state)
{
    (void)state;
    assert_requeued_by(FAIL_NODE);
}

static void test_time_limit(void **state)
{
    (void)state;
    assert_ended_by("scontrol update JobId=" RUNNING " EndTime=now+2", "time limit");
}

static void test_requeued_and_held(void **state)
{
    (void)state;
    start_second(SUBMIT_JOBS());
    char *id = g_strchomp(run_script("echo " RUNNING, ""));
    run_script("scontrol requeuehold State=SpecialExit $0", id);
    struct outcome outcome = submit(SUBMIT_JOBS(), 1 + 1);
    assert_says(&outcome, "is held");
    await_success("[ -z \"$(squeue --noheader --states=CG)\" ]");
    run_script("scontrol release $0", id);
    finish("first\nsecond\nsecond\n");
}

/* Preemption by suspension sends the same signals. */
static void test_suspension_is_no_timeout(void **state)
{
    (void)state;
    const char *const *words = SUBMIT_JOBS("-timeout", "10");
    start_second(words);
    run_script("scontrol suspend " RUNNING, "");
    submit(words, 1 + 1);
    run_script("sleep 14 && scontrol resume " RUNNING, "");
    finish("first\nsecond\n");
}

/* The merge runs the tasks itself, as there is no room beside it. */
static void test_backlog_outlasts_requeueing_and_silence(void **state)
{
    (void)state;
    tell_cluster("limit user 1");
    write_text("jobs", TWO_STEPS "third: /bin/echo third >>log\n");
    submit(SUBMIT_JOBS(), 1);
    tell_cluster("open");
    await_log("first\nsecond\n");
    run_script("scontrol requeue " RUNNING, "");
    await_log("first\nsecond\nsecond\n");
    tell_cluster("silence");
    write_text("go", "");
    await_log("first\nsecond\nsecond\nthird\n");
    tell_cluster("answer");
    finish("first\nsecond\nsecond\nthird\n");
}

static void test_memory_limit(void **state)
{
    (void)state;
    tell_cluster("site JobAcctGatherType=jobacct_gather/linux JobAcctGatherFrequency=task=1 "
                 "JobAcctGatherParams=OverMemoryKill");
    write_text("jobs", "fits: perl -e '$x = \"a\" x 50e6; $x =~ tr/a/b/ for 1 .. 60'\n"
                       "large: perl -e '$x = \"a\" x 800e6; sleep 100'\n");
    submit(WORDS(SUPERDBI, "batch", "jobs", "-out", "out", "-slurm", "-sbatch", "-c 2 --mem=1G",
                 "-t", "icount"),
           2 + 1);
    tell_cluster("drain");
    assert_true(instructions_of("out", "fits") > 60 * 50e6);
    assert_row_failed("out", "large", "unfinished", "--mem");
}

static void test_one_superdbi_for_each_rank(void **state)
{
    (void)state;
    run_script("srun --partition=urgent --ntasks=2 \"$0\" -t icount -json rank.%p.json -- " LOOP,
               SUPERDBI);
    g_auto(GStrv) reports = g_strsplit(g_strchomp(run_script("ls rank.*", "")), "\n", -1);
    assert_int_equal(g_strv_length(reports), 2);
    for (char **path = reports; *path != NULL; path++)
        assert_int_equal(number_in(json_load_file(*path, 0, NULL), "instructions"), LOOP_COUNT);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_ON_SITE(test_preemption_requeues),
        TEST_ON_SITE(test_preemption_cancels_after_grace),
        TEST_ON_SITE(test_node_failure),
        TEST_ON_SITE(test_time_limit),
        TEST_ON_SITE(test_requeued_and_held),
        TEST_ON_SITE(test_suspension_is_no_timeout),
        TEST_ON_SITE(test_backlog_outlasts_requeueing_and_silence),
        TEST_ON_SITE(test_memory_limit),
        TEST_ON_SITE(test_one_superdbi_for_each_rank),
    };
    return run_chosen_tests(tests, LENGTH(tests), set_up_cluster, argc, argv);
}
