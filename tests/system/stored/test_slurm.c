/* -slurm: submitting, resuming and merging. */
#include "tests/support/cluster.h"

#include <unistd.h>

#define TWO_CPUS "--cpus-per-task=2 --mem 2G"

static void test_batch(void **state)
{
    (void)state;
    write_text("jobs", "b/1: echo 1 >>log; " LOOP "\nb/2: echo 2 >>log; [ -e fixed ] && " LOOP "\n"
                       "it's;$(x): printf %s \"it's\" '$(touch hurt)'\n");
    const char *const *words =
        WORDS(SUPERDBI, "batch", "jobs", "-out", "out", "-slurm", "-sbatch", TWO_CPUS,
              "-sbatch=--comment='a b'", "-t", "icount", "-o", "`touch hurt`");
    submit(words, 3 + 1);
    assert_row_failed("out", "b/1", "unfinished", "");
    submit(words, 3 + 1);
    struct outcome outcome = BATCH("jobs", "-out", "out", "-t", "icount");
    assert_says(&outcome, "Slurm still has jobs");
    outcome = BATCH("jobs", "-out", "out", "-slurm", "-t", "opcodemix");
    assert_says(&outcome, "with other work");
    assert_int_equal(count_queued(), 3 + 1);

    run_script("mv jobs away", "");
    tell_cluster("drain");
    assert_int_equal(instructions_of("out", "b/1"), LOOP_COUNT);
    assert_row_failed("out", "b/2", "failed", "status 1");
    assert_row_failed("out", "b", "incomplete", "1 of 2");
    assert_string_equal(run_script("cat out/it*/stdout", ""), "it's$(touch hurt)");
    assert_int_equal(access("out/b/1/`touch hurt`", F_OK), 0);
    assert_int_not_equal(access("hurt", F_OK), 0);
    const json_t *stats = json_load_file("out/b/1/stats.json", 0, NULL);
    assert_int_equal(number_in(stats, "lanes"), 2);
    assert_int_equal(number_in(stats, "memory_limit_bytes"), 1 << 30);
    run_script("grep -q '2 of 3 runs succeeded' out/@slurm/2/merge.log", "");

    run_script("mv away jobs; touch fixed; : >log", "");
    submit(words, 1 + 1);
    tell_cluster("cancel");
    submit(words, 1 + 1);
    tell_cluster("drain");
    assert_string_equal(read_whole("log"), "2\n");
    assert_int_equal(instructions_of("out", "b"), 2 * LOOP_COUNT);
    submit(words, 0);
}

static void test_jobs_added_while_others_wait(void **state)
{
    (void)state;
    const char *const *words =
        WORDS(SUPERDBI, "batch", "jobs", "-out", "out", "-slurm", "-sbatch",
              "-c 1 --mem-per-cpu=600", "-jobs", "1", "-timeout", "5", "-t", "icount");
    write_text("jobs", "a: " LOOP "\n");
    submit(words, 1 + 1);
    write_text("jobs", "slow: sleep 100\na: " LOOP "\n");
    submit(words, 2 + 2);
    submit(words, 2 + 2);
    tell_cluster("drain");
    assert_int_equal(instructions_of("out", "a"), LOOP_COUNT);
    assert_row_failed("out", "slow", "timeout", "");
    const json_t *stats = json_load_file("out/a/stats.json", 0, NULL);
    assert_int_equal(number_in(stats, "lanes"), 1);
    assert_int_equal(number_in(stats, "memory_limit_bytes"), 300 << 20);
}

static void test_refusals(void **state)
{
    (void)state;
    write_text("jobs", "a: true\n");
    struct outcome outcome =
        BATCH("jobs", "-out", "out", "-slurm", "-sbatch", "--no-such", "-t", "icount");
    assert_exit_status(&outcome, 125);
    assert_says(&outcome, "--no-such");
    outcome = BATCH("jobs", "-out", "out", "-slurm", "-t", "icount", "-x");
    assert_says(&outcome, "no option '-x'");
    outcome = run(WORDS("env", "PATH=/none", SUPERDBI, "batch", "jobs", "-out", "new", "-slurm",
                        "-t", "icount"));
    assert_says(&outcome, "cannot run Slurm's sbatch");
    outcome = run(WORDS(SUPERDBI, "replay", "absent", "-slurm", "-t", "icount"));
    assert_says(&outcome, "cannot replay 'absent'");
    outcome = run(WORDS(SUPERDBI, "replay", "absent", "-slurm", "-slices", "1-2", "-t", "icount"));
    assert_says(&outcome, "-slices cannot go with -slurm");
    assert_int_equal(count_queued(), 0);
}

static json_t *take_report(const char *path)
{
    json_t *report = json_load_file(path, 0, NULL);
    assert_string_equal(text_in(report, "result"), "exact");
    json_object_del(report, "run");
    unlink(path);
    return report;
}

static void test_replay(void **state)
{
    (void)state;
    run_script("seq 60000 >in && \"$0\" record -out rec -spmsec 2 -- bzip2 -c in && rm in &&"
               "\"$0\" replay rec -t cachesim -LL 64K,4,64 -json here.json",
               SUPERDBI);
    const json_t *expected = take_report("here.json");
    struct outcome outcome =
        run(WORDS(SUPERDBI, "replay", "rec", "-slurm", "-t", "cachesim", "-LL", "7"));
    assert_says(&outcome, "nothing was submitted");
    const char *const *words =
        WORDS(SUPERDBI, "replay", "-slurm", "rec", "-tasks", "3", "-sbatch", "--mem=1G", "-stats",
              "my stats", "-t", "cachesim", "-LL", "64K,4,64", "-json", "it's.json");
    submit(words, 3 + 1);
    submit(words, 3 + 1);
    tell_cluster("drain");
    assert_true(json_equal(take_report("it's.json"), expected));
    assert_true(json_is_true(json_object_get(json_load_file("my stats", 0, NULL), "complete")));

    run_script("set -- rec.parts/*.part && [ $# = 3 ] && rm \"$1\" && truncate -s -1 \"$2\"", "");
    submit(words, 2 + 1);
    tell_cluster("drain");
    assert_true(json_equal(take_report("it's.json"), expected));
    submit(words, 0);
    assert_true(json_equal(take_report("it's.json"), expected));

    submit(WORDS(SUPERDBI, "replay", "rec", "-slurm", "-tasks", "3", "-t", "cachesim"), 3 + 1);
    tell_cluster("cancel");
}

static void test_replay_with_windows_and_a_stream(void **state)
{
    (void)state;
    run_script("\"$0\" record -out rec -spmsec 5 -- " LOOP " &&"
               "\"$0\" replay rec -skip 50M -length 200M -t bbv -interval 10M -o here.bb",
               SUPERDBI);
    submit(WORDS(SUPERDBI, "replay", "rec", "-slurm", "-out", "parts", "-tasks", "2", "-skip",
                 "50M", "-length=200M", "-t", "bbv", "-interval", "10M", "-o", "there.bb"),
           2 + 1);
    tell_cluster("drain");
    assert_string_equal(read_whole("there.bb"), read_whole("here.bb"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(test_batch),
        TEST_IN_FOLDER(test_jobs_added_while_others_wait),
        TEST_IN_FOLDER(test_refusals),
        TEST_IN_FOLDER(test_replay),
        TEST_IN_FOLDER(test_replay_with_windows_and_a_stream),
    };
    return run_chosen_tests(tests, LENGTH(tests), set_up_cluster, argc, argv);
}
