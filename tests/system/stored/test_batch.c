/* `superdbi batch`: job files, sweeps, the summaries, the shared budget, and resuming. */
#include "tests/support/seed.h"
#include "tests/support/summary.h"

#include <glib.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCATTERED BUILD_DIRECTORY "/tests/programs/cached/scattered"
#define CALLS BUILD_DIRECTORY "/tests/programs/cached/calls"
#define ENDLESS BUILD_DIRECTORY "/tests/programs/special/endless"

static struct outcome count(const char *jobs, int status)
{
    write_text("jobs", jobs);
    struct outcome outcome = BATCH("jobs", "-out", "out", "-t", "icount");
    assert_exit_status(&outcome, status);
    assert_int_equal(outcome.output_size, 0);
    return outcome;
}

static void test_shell_is_left_out(void **state)
{
    (void)state;
    run_script("mkdir sub && cp \"$0\" sub/app && echo words >in", LOOP);
    count("plain: sub/app\n"
          "moved: cd sub && ./app <../in >out 2>&1\n"
          "set: A=1 exec sub/app\n"
          "piped: echo $((6 * 7)) | sub/app >/dev/null | sub/app\n"
          "looped: for i in 1 2 3; do sub/app; done; echo done; echo noise >&2\n"
          "seen: A='a b' printenv A\n"
          "none: : >made\n",
          0);
    assert_int_equal(instructions_of("out", "plain"), LOOP_COUNT);
    assert_int_equal(instructions_of("out", "moved"), LOOP_COUNT);
    assert_int_equal(instructions_of("out", "set"), LOOP_COUNT);
    assert_int_equal(instructions_of("out", "piped"), 2 * LOOP_COUNT);
    assert_int_equal(instructions_of("out", "looped"), 3 * LOOP_COUNT);
    assert_string_equal(run_script("tail -c 5 out/looped/stdout", ""), "done\n");
    assert_true(g_str_has_prefix(read_whole("out/looped/stderr"), "noise\n"));
    assert_string_equal(read_whole("out/seen/stdout"), "a b\n");
    assert_true(g_str_has_prefix(text_in(find_row("out", "none", ""), "note"),
                                 "the shell started no program"));
    const json_t *origin = json_object_get(json_load_file("out/moved/report.json", 0, NULL), "run");
    assert_true(g_str_has_suffix(text_in(origin, "executable"), "/sub/app"));

    write_text("jobs", "two: sub/app; sub/app; :\n");
    BATCH("jobs", "-out", "out", "-nofollow", "-t", "icount");
    assert_int_equal(instructions_of("out", "two"), 2 * LOOP_COUNT);
}

static void test_plain_command_counts_as_if_run_directly(void **state)
{
    (void)state;
    run_script("seq 3000 >'a b'", "");
    write_text("jobs", "z: gzip -c \"a b\" '-9' # it's the best\n");
    struct outcome direct = run_icount("-repeatable", WORDS("gzip", "-c", "a b", "-9"));
    BATCH("jobs", "-out", "out", "-repeatable", "-t", "icount");
    assert_int_equal(instructions_of("out", "z"), number_in(direct.report, "instructions"));
    assert_memory_equal(read_whole("out/z/stdout"), direct.output, direct.output_size);
}

static void test_files_as_people_save_them(void **state)
{
    (void)state;
    count("\xef\xbb\xbf# caf\xe9\r\n\r\n  first:\techo 1  \r\n\t\r\nsecond:echo 2\r"
          "\"third one\": echo 3: # x\r\nP=/a: printenv P\r\necho 5:\r\necho 5:",
          0);
    assert_string_equal(read_whole("out/first/stdout"), "1\n");
    assert_string_equal(read_whole("out/second/stdout"), "2\n");
    assert_string_equal(read_whole("out/third%20one/stdout"), "3:\n");
    assert_string_equal(run_script("cat out/printenv-*/stdout out/echo-*/stdout", ""),
                        "/a:\n5:\n5:\n");
    assert_int_equal(json_array_size(read_summary("out")), 6);
}

static void assert_refused(struct outcome outcome, const char *cause)
{
    assert_exit_status(&outcome, 125);
    assert_says(&outcome, cause);
    assert_int_not_equal(access("ran", F_OK), 0);
}

static void test_bad_lines_are_named(void **state)
{
    (void)state;
    g_autofree char *long_word = g_strnfill(70000, 'x');
    g_autofree char *long_name = g_strdup_printf("%.300s: true", long_word);
    const char *const cases[][2] = {
        {"b:", "a command must follow"},
        {"b: # later", "a command must follow"},
        {"b: echo 'open", "cannot read the command"},
        {"b: true | | true", "cannot read the command"},
        {"b: true \\", "backslash"},
        {"a: true", "clashes with 'a' (jobs, line 1)"},
        {"a/1: true", "clashes"},
        {"../b/c: true", "neither NAME nor"},
        {": true", "a name has"},
        {"b: echo \xe9", "not UTF-8"},
        {long_word, "65536 bytes"},
        {long_name, "a name has"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        g_autofree char *text = g_strdup_printf("a: touch ran\r\n\r\n%s\r\n", cases[i][0]);
        struct outcome outcome = count(text, 125);
        assert_refused(outcome, cases[i][1]);
        assert_says(&outcome, "jobs, line 3: ");
    }
    assert_refused(count("# nothing\n", 125), "has no jobs");
    run_script("seq 10001 | sed 's/.*/j&: touch ran/' >many", "");
    assert_refused(BATCH("many", "-out", "out", "-t", "icount"),
                   "line 10001: a batch may have 10000");
    assert_refused(BATCH("absent", "-out", "out", "-t", "icount"),
                   "cannot read the jobs in 'absent'");
    assert_refused(BATCH(SUPERDBI, "-out", "out", "-t", "icount"), "line 1: this is not text");
    assert_int_not_equal(access("out", F_OK), 0);
}

static void test_bad_options_are_refused_first(void **state)
{
    (void)state;
    write_text("jobs", "a: touch ran\n");
    const char *const cases[][2] = {
        {"-t icount", "needs -out"},
        {"-out o", "no tool is named"},
        {"-out o -t none", "cannot find the tool"},
        {"-out o -t icount -x", "icount has no option '-x'"},
        {"-out o -x -t icount", "batch has no option '-x'"},
        {"-out o -t icount -- true", "none after a '--'"},
        {"-out o -spmp 0 -t icount", "-spmp takes"},
        {"-out o -spmsec x -t icount", "-spmsec takes"},
        {"-out o -timeout 0 -t icount", "-timeout takes"},
        {"-out o -timeout 1:30 -t icount", "-timeout takes"},
        {"-out o -regions %n.txt -t icount", "'a.txt'"},
        {"-out o -t icount -o /tmp/all", "each job's folder"},
        {"-out o -t icount -json %p", "may have no %"},
        {"-out jobs/o -t icount", "cannot write in"},
        {"-out o -sweep LL -t cachesim", "-sweep takes"},
        {"-out o -sweep LL= -t cachesim", "empty value"},
        {"-out o -sweep LL=1M,16,64/ -t cachesim", "empty value"},
        {"-out o -sweep LL=1M,16,64/7 -t cachesim", "refused with LL=7"},
        {"-out o -sweep spmsec=5/x -t icount", "refused with spmsec=x"},
        {"-out o -sweep spmsec=5/5 -t icount", "'5' twice"},
        {"-out o -sweep sp=0/1 -sweep sp=1 -t icount", "swept twice"},
        {"-out o -sweep LL=1M,16,64 -t cachesim --LL=2M,16,64", "both given and swept"},
        {"-out o -sweep o=a/b -t icount", "cannot vary"},
        {"-out o -sweep none=1/2 -t icount", "no option '-none=1'"},
        {"-out o -sbatch -pq -t icount", "needs -slurm"},
        {"-out o -slurm -sbatch --array=1 -t icount", "cannot pass on"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        g_auto(GStrv) options = g_strsplit(cases[i][0], " ", -1);
        const char *words[16] = {SUPERDBI, "batch", "jobs"};
        memcpy(words + 3, options, g_strv_length(options) * sizeof *words);
        assert_refused(run(words), cases[i][1]);
    }
    run_script("mkdir a && echo mine >a/file", "");
    assert_refused(BATCH("jobs", "-out", ".", "-t", "icount"), "no job's folder");
    assert_string_equal(read_whole("a/file"), "mine\n");
}

static void test_failures_stop_no_other_job(void **state)
{
    (void)state;
    write_text("crash", "#!/bin/sh\nulimit -c 0; kill -SEGV $$\n");
    write_text("jobs", "b/1: " LOOP "\nb/2: " LOOP "; exit 3\nabsent: ./absent\nunknown: no-such\n"
                       "killed: ./crash\nhidden: ./crash | cat\nmeant: /bin/false || " LOOP
                       "\nlast: " LOOP "\n");
    struct outcome outcome = BATCH("jobs", "-out", "out", "-q", "-t", "icount");
    assert_exit_status(&outcome, 125);
    assert_says(&outcome, "3 of 8 runs succeeded");
    assert_null(strstr(outcome.errors, "last"));
    assert_row_failed("out", "b/2", "failed", "status 3");
    assert_row_failed("out", "b", "incomplete", "1 of 2 inputs");
    assert_row_failed("out", "absent", "failed", "cannot find the program './absent'");
    assert_row_failed("out", "unknown", "failed", "status 127");
    assert_row_failed("out", "killed", "failed", "signal 11");
    assert_row_failed("out", "hidden", "failed", "signal 11");
    assert_non_null(
        strstr(text_in(find_row("out", "meant", ""), "note"), "false ended with status 1"));
    assert_int_equal(instructions_of("out", "last"), LOOP_COUNT);

    write_text("jobs",
               "typo: ./absent | cat\nunknown: no-such; " LOOP "\ninput: " LOOP " <absent | cat\n"
               "short: " LOOP "\n");
    outcome = BATCH("jobs", "-out", "out", "-skip", "1T", "-t", "icount");
    assert_row_failed("out", "typo", "failed", "./absent");
    assert_row_failed("out", "unknown", "failed", "no-such");
    assert_row_failed("out", "input", "failed", "absent");
    assert_non_null(strstr(text_in(find_row("out", "short", ""), "note"), "saw nothing"));

    write_text("jobs", "lost: " LOOP "\n");
    outcome = BATCH("jobs", "-out", "out", "-fault", "kill,0,9", "-t", "icount");
    assert_exit_status(&outcome, 125);
    assert_row_failed("out", "lost", "incomplete", "slice 0 is lost");
}

/* With -length, superdbi lets the program go, and so cannot take it along. */
static void test_time_limit(void **state)
{
    (void)state;
    write_text("jobs", "slow: " ENDLESS " | setsid sleep 100\n");
    struct outcome outcome =
        BATCH("jobs", "-out", "out", "-timeout", "1s", "-length", "1K", "-t", "icount");
    assert_exit_status(&outcome, 125);
    assert_row_failed("out", "slow", "timeout", "-timeout");
}

static int64_t count_misses(const json_t *row)
{
    return number_in(row, "D1mr") + number_in(row, "D1mw");
}

static void test_sweeps_and_totals(void **state)
{
    (void)state;
    write_text("jobs", "b/1: " SCATTERED "\nb/2: " CALLS "\n");
    struct outcome outcome = BATCH("jobs", "-out", "out", "-sweep", "D1=1K,2,64/32K,8,64",
                                   "--sweep=-sp=0/1", "-t", "cachesim", "-o", "cg.out");
    assert_exit_status(&outcome, 0);
    assert_int_equal(json_array_size(read_summary("out")), 3 * 4);
    const json_t *first = find_row("out", "b/1", "D1=1K,2,64 sp=0");
    const json_t *second = find_row("out", "b/2", "D1=1K,2,64 sp=0");
    const json_t *total = find_row("out", "b", "D1=1K,2,64 sp=0");
    struct outcome direct = run_tool("", "cachesim -D1 1K,2,64", WORDS(SCATTERED));
    assert_int_equal(count_misses(first), count_misses(direct.report));
    assert_true(
        json_equal(json_object_get(first, "D1_mpki"), json_object_get(direct.report, "D1_mpki")));
    assert_true(count_misses(find_row("out", "b/1", "D1=32K,8,64 sp=1")) < count_misses(first));
    assert_string_equal(text_in(first, "sweep_D1"), "1K,2,64");
    assert_true(json_is_true(
        json_object_get(json_load_file("out/b/1@D1=1K,2,64@sp=0/stats.json", 0, NULL), "serial")));
    assert_non_null(strstr(read_whole("out/b/2@D1=32K,8,64@sp=1/cg.out"), "events:"));

    assert_string_equal(text_in(total, "kind"), "total");
    assert_int_equal(number_in(total, "Ir"), number_in(first, "Ir") + number_in(second, "Ir"));
    assert_int_equal(count_misses(total), count_misses(first) + count_misses(second));
    assert_float_equal(json_number_value(json_object_get(total, "D1_mpki")),
                       1000.0 * (double)count_misses(total) / (double)number_in(total, "Ir"), 1e-4);

    BATCH("jobs", "-out", "once", "-t", "cachesim", "-D1", "32K,8,64", "-D1", "1K,2,64");
    assert_int_equal(count_misses(find_row("once", "b", "D1=1024,2,64")), count_misses(total));
    BATCH("jobs", "-out", "reuse", "-t", "reuse");
    assert_int_equal(instructions_of("reuse", "b"), number_in(total, "Ir"));
    assert_null(json_object_get(find_row("reuse", "b", ""), "line_bytes"));
}

static void test_files_in_options(void **state)
{
    (void)state;
    write_text("jobs", "a: " LOOP "\nb: " LOOP "\n");
    write_text("a.regions", "10 100 1\n");
    write_text("b.regions", "10 200 1\n");
    const char *const *words = WORDS(SUPERDBI, "batch", "jobs", "-out", "out", "-regions",
                                     "%n.regions", "-t", "icount", "-json", "own.json");
    run(words);
    assert_int_equal(instructions_of("out", "a"), 100);
    assert_int_equal(number_in(json_load_file("out/b/own.json", 0, NULL), "instructions"), 200);
    write_text("b.regions", "10 300 1\n");
    struct outcome outcome = run(words);
    assert_says(&outcome, "(1 done earlier)");
    assert_int_equal(instructions_of("out", "b"), 300);

    run_script("cp \"$0\"/lib/superdbi/cachesim/fifo.so own.so", BUILD_DIRECTORY);
    write_text("jobs", "a: " CALLS "\n");
    outcome = BATCH("jobs", "-out", "out", "-t", "cachesim", "-policy", "own.so");
    assert_says(&outcome, "as ./own.so");
    outcome = BATCH("jobs", "-out", "out", "-sweep", "policy=lru/.\\/own.so", "-t", "cachesim");
    assert_exit_status(&outcome, 0);
    assert_true(
        g_str_has_suffix(text_in(find_row("out", "a", "policy=./own.so"), "policy"), "own.so"));
}

static void test_names_stay_text(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"=1+1", "'=1+1"},
        {"@SUM(A1)", "'@SUM(A1)"},
        {"-O2", "'-O2"},
        {"007", "'007"},
        {"1e5", "'1e5"},
        {"1-2", "'1-2"},
        {"SEPT2", "'SEPT2"},
        {"True", "'True"},
        {"429.mcf", "429.mcf"},
        {"x264", "x264"},
        {"a,\"b\"", "\"a,\"\"b\"\"\""},
        {"..", ".."},
        {"summary.csv", "summary.csv"},
        {"größe", "größe"},
    };
    g_autoptr(GString) jobs = g_string_new(NULL);
    for (size_t i = 0; i < LENGTH(cases); i++)
        g_string_append_printf(jobs, "%s: true\n", cases[i][0]);
    count(jobs->str, 0);
    g_auto(GStrv) lines = g_strsplit(read_whole("out/summary.csv"), "\n", -1);
    assert_true(g_str_has_prefix(lines[0],
                                 "name,benchmark,configuration,kind,status,result,instructions,"));
    for (size_t i = 0; i < LENGTH(cases); i++) {
        g_autofree char *start =
            g_strdup_printf("%s,%s,,job,ok,exact,%" G_GINT64_FORMAT ",", cases[i][1], cases[i][1],
                            instructions_of("out", cases[i][0]));
        assert_memory_equal(lines[i + 1], start, strlen(start));
    }
    assert_string_equal(run_script("ls", ""), "jobs\nout\n");
}

/* Each job notes its name in `log`. */
static void assert_runs(const char *tool, const char *option, const char *expected)
{
    write_text("log", "");
    BATCH("jobs", "-out", "out", "-jobs", "1", option, "-t", tool);
    assert_string_equal(read_whole("log"), expected);
}

static void test_only_what_has_changed_runs_again(void **state)
{
    (void)state;
    run_script(
        "mkdir sub; cp /bin/true sub/app; echo 1 >in; cp \"$0\"/lib/superdbi/tools/icount.so t.so",
        BUILD_DIRECTORY);
    write_text("jobs", "a: echo a >>log; cd sub && ./app\nb: echo b >>log; sort -o sorted <in\n"
                       "c: echo c >>log; ls fixed\necho d >>log; cat /dev/null\n");
    assert_runs("./t.so", "-q", "a\nb\nc\nd\n");
    assert_runs("./t.so", "-spmp=1", "c\n");
    run_script("touch fixed in sub/app; rm sorted; sed -i '1i # new\\necho e >>log' jobs", "");
    assert_runs("./t.so", "-timeout=1h", "e\nc\n");
    char *summary = read_whole("out/summary.json");
    assert_runs("./t.so", "-q", "");
    assert_string_equal(read_whole("out/summary.json"), summary);
    run_script("cp /bin/echo sub/app; echo 2 >in", "");
    assert_runs("./t.so", "-q", "a\nb\n");
    run_script("sed -i 's/ls fixed/ls -l fixed/' jobs; rm -r out/a; echo { >out/b/job.json", "");
    assert_runs("./t.so", "-q", "a\nb\nc\n");
    run_script("echo >>t.so", "");
    assert_runs("./t.so", "-q", "e\na\nb\nc\nd\n");
    assert_runs("./t.so", "-repeatable", "e\na\nb\nc\nd\n");
}

static void test_inputs_named_by_expansions(void **state)
{
    (void)state;
    run_script("mkdir sub; echo 1 | tee a.in sub/b.in c.in >d.in; cp "
               "\"$0\"/lib/superdbi/tools/icount.so .",
               BUILD_DIRECTORY);
    write_text("jobs",
               "a: echo a >>log; cat \"$PWD/a.in\" ${UNSET_HERE:=x} || printenv UNSET_HERE || :\n"
               "b: echo b >>log; cd \"$PWD\"/sub && cat *.in\n"
               "c: echo c >>log; cat c.in; touch c.in\n"
               "d: echo d >>log; touch d.in\n");
    assert_runs("./icount.so", "-q", "a\nb\nc\nd\n");
    assert_string_equal(read_whole("out/a/stdout"), "1\n");
    assert_runs("./icount.so", "-q", "");
    run_script("echo 2 | tee a.in sub/b.in >c.in; rm d.in", "");
    assert_runs("./icount.so", "-q", "a\nb\nc\n");
}

/* As by a job's memory limit. */
static void test_killed_within_pipeline(void **state)
{
    (void)state;
    write_text("dies", "#!/bin/sh\nkill -KILL $$\n");
    write_text("jobs", "hidden: ./dies | cat\nmeant: sleep 100 & " LOOP "; kill -9 $!\n");
    BATCH("jobs", "-out", "out", "-t", "icount");
    assert_row_failed("out", "hidden", "failed", "signal 9");
    assert_true(instructions_of("out", "meant") >= LOOP_COUNT);
}

static void test_killed_at_random_moments(void **state)
{
    (void)state;
    seed_random_choices();
    g_autoptr(GString) jobs = g_string_new(NULL);
    for (int i = 1; i <= 6; i++)
        g_string_append_printf(jobs, "b/%d: seq %d0000 >%d.in && bzip2 <%d.in\n", i, i, i, i);
    write_text("jobs", jobs->str);
    struct outcome whole = BATCH("jobs", "-out", "whole", "-repeatable", "-t", "icount");
    assert_exit_status(&whole, 0);
    const char *const *words =
        WORDS(SUPERDBI, "batch", "jobs", "-out", "out", "-repeatable", "-t", "icount");
    struct outcome outcome = {.status = SIGKILL};
    int kills = 0;
    for (; outcome.status == SIGKILL; kills++) {
        struct command command = command_start(words, NULL);
        usleep((unsigned)g_random_int_range(2000, 10000) * (unsigned)(1 + kills * kills / 2));
        kill(kills % 2 ? command.pid : -command.pid, SIGKILL);
        outcome = command_finish(command);
    }
    assert_exit_status(&outcome, 0);
    assert_true(kills > 2);
    const json_t *rows = read_summary("whole"), *row;
    size_t index;
    json_array_foreach (rows, index, row)
        assert_int_equal(instructions_of("out", text_in(row, "name")),
                         number_in(row, "instructions"));
}

/* command_finish fails if anything is left running. */
static void test_one_batch_at_a_time_and_none_left(void **state)
{
    (void)state;
    write_text("jobs", "done: " LOOP "\nslow: " ENDLESS
                       " | { read -r line; : >started; setsid sleep 100; }\n");
    const char *const *words = WORDS(SUPERDBI, "batch", "jobs", "-out", "out", "-jobs", "1",
                                     "-length", "1K", "-t", "icount");
    const int signals[] = {SIGKILL, SIGINT};
    for (size_t i = 0; i < LENGTH(signals); i++) {
        unlink("started");
        struct command first = command_start(words, NULL);
        await_file("started");
        struct command second = command_start(words, NULL);
        int status;
        assert_int_equal(waitpid(second.pid, &status, 0), second.pid);
        char complaint[256] = "";
        assert_true(pread(second.errors, complaint, sizeof complaint - 1, 0) > 0);
        kill(first.pid, signals[i]);
        assert_int_equal(command_finish(first).status, signals[i]);
        assert_int_equal(status, W_EXITCODE(125, 0));
        assert_non_null(strstr(complaint, "another batch is running"));
        assert_row_failed("out", "slow", "unfinished", "");
    }
    assert_int_equal(instructions_of("out", "done"), 1000);
}

static int64_t statistic(const char *path, const char *key)
{
    return number_in(json_load_file(path, 0, NULL), key);
}

static void test_budget_is_shared(void **state)
{
    (void)state;
    write_text("jobs", "a: : >a; until [ -e b ]; do sleep 0.1; done\n"
                       "b: : >b; until [ -e out/a/job.json ]; do sleep 0.1; done; sleep 1\n");
    struct outcome outcome =
        BATCH("jobs", "-out", "out", "-spmp", "5", "-spmem", "1G", "-t", "icount");
    assert_exit_status(&outcome, 0);
    assert_int_equal(statistic("out/a/stats.json", "lanes"), 3);
    assert_int_equal(statistic("out/a/stats.json", "memory_limit_bytes"), 512 << 20);
    assert_int_equal(statistic("out/b/stats.json", "lanes"), 5);

    write_text("jobs", "alone: mkdir held && sleep 0.2 && rmdir held\n");
    outcome = BATCH("jobs", "-out", "out", "-spmp", "2", "-sweep", "spmsec=5/6", "-t", "icount");
    assert_exit_status(&outcome, 0);
    write_text("jobs", "both: echo >>met; until [ $(wc -l <met) = 2 ]; do sleep 0.1; done\n");
    outcome = BATCH("jobs", "-out", "out", "-spmp", "2", "-independent", "-sweep", "spmsec=5/6",
                    "-t", "icount");
    assert_exit_status(&outcome, 0);
}

static void test_progress_table(void **state)
{
    (void)state;
    struct outcome outcome = count("first: " LOOP "\nsecond: " LOOP "\n", 0);
    assert_true(g_regex_match_simple(
        "^job +status +time\n.*^second +ok +[0-9.]+ s  instructions 300000018$", outcome.errors,
        G_REGEX_MULTILINE | G_REGEX_DOTALL, 0));
    assert_null(strchr(outcome.errors, '\033'));
    const char *shown = run_on_terminal(
        WORDS(SUPERDBI, "batch", "jobs", "-out", "shown", "-jobs", "1", "-t", "icount"));
    assert_non_null(strstr(shown, "first   running"));
    assert_non_null(strstr(shown, "0 ended, 1 running, 1 waiting"));
}

static void test_peaks_are_not_added_up(void **state)
{
    (void)state;
    write_text("jobs", "b/1: true\nb/2: true\n");
    BATCH("jobs", "-out", "out", "-t", "stackuse");
    assert_true(number_in(find_row("out", "b/1", ""), "peak_bytes") > 0);
    assert_string_equal(text_in(find_row("out", "b", ""), "status"), "ok");
    assert_null(json_object_get(find_row("out", "b", ""), "peak_bytes"));
}

static void test_a_tool_says_what_is_no_sum(void **state)
{
    (void)state;
    write_text("jobs", "b/1: true\nb/2: true\n");
    BATCH("jobs", "-out", "own", "-t", TOOL("options"), "-number", "7", "-flag");
    assert_int_equal(number_in(find_row("own", "b/1", ""), "number"), 7);
    assert_int_equal(number_in(find_row("own", "b", ""), "flag"), 2);
    assert_null(json_object_get(find_row("own", "b", ""), "number"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(test_shell_is_left_out),
        TEST_IN_FOLDER(test_plain_command_counts_as_if_run_directly),
        TEST_IN_FOLDER(test_files_as_people_save_them),
        TEST_IN_FOLDER(test_bad_lines_are_named),
        TEST_IN_FOLDER(test_bad_options_are_refused_first),
        TEST_IN_FOLDER(test_failures_stop_no_other_job),
        TEST_IN_FOLDER(test_time_limit),
        TEST_IN_FOLDER(test_sweeps_and_totals),
        TEST_IN_FOLDER(test_files_in_options),
        TEST_IN_FOLDER(test_names_stay_text),
        TEST_IN_FOLDER(test_only_what_has_changed_runs_again),
        TEST_IN_FOLDER(test_inputs_named_by_expansions),
        TEST_IN_FOLDER(test_killed_within_pipeline),
        TEST_IN_FOLDER(test_killed_at_random_moments),
        TEST_IN_FOLDER(test_one_batch_at_a_time_and_none_left),
        TEST_IN_FOLDER(test_budget_is_shared),
        TEST_IN_FOLDER(test_progress_table),
        TEST_IN_FOLDER(test_peaks_are_not_added_up),
        TEST_IN_FOLDER(test_a_tool_says_what_is_no_sum),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
