/* The tool `sharing` gives the plain answers for the programs of tests/contended/, however they are
 * sliced. */
#include "tests/support/command.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#define SOURCES SOURCE_DIRECTORY "/tests/contended"
#define EVERY_CALL "-spsysrecs 0 -spmsec 1"

/* What the worst data must be. With no kind, there must be none. */
struct answer {
    const char *name, *kind;
    const char *data; /* for a block, with %d for the line that has the case's name as a comment */
    int64_t contended_writes;
};

static const char *const slicings[] = {"-sp 0", EVERY_CALL, "-direct"};

static const struct answer false_sharing[] = {
    {"global", "false", "counters", 40000},
    {"heap", "false", "allocated at threads.c:%d in heap", 40000},
    {"aligned", "false", "allocated at threads.c:%d in aligned", 40000},
    {"mapped", "false", "mapped at threads.c:%d in mapped", 40000},
    {"neighbours", "false", "allocated at threads.c:%d in neighbours", 40000},
    {"stack", "false", "the stack of thread 0", 40000},
    {"fields", "false", "stats", 20000},
    {"late", "false", "counters", 40000},
    {"with_main", "false", "counters", 40000},
    {"peeking", "false", "counters", 40000},
    {"strings", "false", "counters", 40000},
    {"interleaved", "false", "table", 65536},
    {"before_execve", "false", "counters", 40000},
    {0},
};

static const struct answer true_sharing[] = {
    {"atomic", "true", "counters", 40000},
    {"locked", "true", "guarded", 40000},
    {"racing", "true", "counters", 40000},
    {"polled", "true", "counters", 20000},
    {0},
};

static const struct answer no_contention[] = {
    {.name = "alone"},
    {.name = "blocks"},
    {.name = "padded"},
    {.name = "only_read"},
    {.name = "one_by_one"},
    {.name = "around_threads"},
    {.name = "phases"},
    {.name = "handed_over"},
    {.name = "flagged"},
    {.name = "reused_block"},
    {.name = "reused_stack"},
    {.name = "reused_mapping"},
    {0},
};

/* These make thousands of calls, which are too many for a slice each. */
static const struct answer many_calls[] = {
    {"unpadded_barriers", "false", "counters", 60000},
    {"crowd", "true", "counters", 6000000},
    {.name = "padded_barriers"},
    {.name = "messages"},
    {0},
};

static const struct answer openmp[] = {
    {"cyclic", "false", "grid", 10007},
    {"unpadded", "false", "partial", 60000},
    {"critical", "true", "total", 60000},
    {.name = "blocks"},
    {.name = "padded"},
    {.name = "stored_once"},
    {.name = "serial_between"},
    {0},
};

static int build_programs(void **state)
{
    if (enter_scratch_directory(state) != 0)
        return 1;
    run_script("gcc -O2 -g -pthread -c \"$0\"/threads.c && gcc -pthread threads.o -o threads &&"
               "gcc -pthread -static threads.o -o static && strip threads -o stripped &&"
               "strip static -o static-stripped &&"
               "gcc -O2 -g -fopenmp \"$0\"/openmp.c -o openmp &&"
               "g++ -O2 -g -pthread \"$0\"/vectors.cc -o vectors &&"
               "g++ -O0 -g -pthread \"$0\"/vectors.cc -o unoptimised",
               SOURCES);
    return 0;
}

static const json_t *item_of(const json_t *object, const char *list, size_t index)
{
    const json_t *item = json_array_get(json_object_get(object, list), index);
    assert_non_null(item);
    return item;
}

static size_t length_of(const json_t *object, const char *list)
{
    assert_true(json_is_array(json_object_get(object, list)));
    return json_array_size(json_object_get(object, list));
}

static void assert_answer(const struct outcome *outcome, const struct answer *answer)
{
    assert_exit_status(outcome, 0);
    assert_string_equal(text_in(outcome->report, "result"), "exact");
    if (length_of(outcome->report, "data") != (answer->kind != NULL))
        fail_msg("%s gave:\n%s", answer->name, outcome->errors);
    if (answer->kind == NULL) {
        assert_int_equal(length_of(outcome->report, "lines"), 0);
        return;
    }
    g_autoptr(GString) data = g_string_new(answer->data);
    if (strstr(answer->data, "%d") != NULL)
        g_string_replace(
            data, "%d", g_strdup_printf("%d", find_comment(SOURCES, "threads.c", answer->name)), 1);
    const json_t *line = item_of(outcome->report, "lines", 0);
    assert_string_equal(text_in(line, "kind"), answer->kind);
    assert_string_equal(text_in(line, "data"), data->str);
    assert_int_equal(number_in(item_of(outcome->report, "data", 0), "contended_writes"),
                     answer->contended_writes);
}

/* `more` is a second argument, or NULL. */
static void check(const char *options, const char *program, const struct answer *answer,
                  const char *more)
{
    struct outcome outcome = run_tool(options, "sharing", WORDS(program, answer->name, more));
    assert_answer(&outcome, answer);
}

static void check_all(const char *options, const char *program, const struct answer *answers,
                      const char *more)
{
    for (const struct answer *answer = answers; answer->name != NULL; answer++)
        check(options, program, answer, more);
}

static void check_slicings(const struct answer *answers)
{
    for (size_t i = 0; i < LENGTH(slicings); i++)
        check_all(slicings[i], "./threads", answers, NULL);
}

static void test_false_sharing(void **state)
{
    (void)state;
    check_slicings(false_sharing);
}

static void test_true_sharing(void **state)
{
    (void)state;
    check_slicings(true_sharing);
}

static void test_no_contention(void **state)
{
    (void)state;
    check_slicings(no_contention);
}

static void test_many_calls(void **state)
{
    (void)state;
    check_all("-sp 0", "./threads", many_calls, NULL);
    check_all("-spmsec 1", "./threads", many_calls, NULL);
}

/* Then no join and no barrier is one of all threads. */
static void test_beside_a_thread_that_is_never_joined(void **state)
{
    (void)state;
    check_all("", "./threads", false_sharing, "sleeper");
    check_all("", "./threads", no_contention, "sleeper");
    check_all("", "./threads", many_calls, "sleeper");
}

static void test_a_line_is_described(void **state)
{
    (void)state;
    struct outcome outcome = run_tool("", "sharing", WORDS("./threads", "fields"));
    assert_int_equal(length_of(outcome.report, "lines"), 1);
    const json_t *line = item_of(outcome.report, "lines", 0);
    json_t *threads = json_loads(
        "[{\"thread\": 1, \"offsets\": [0], \"bytes_read\": \"0-7\", \"bytes_written\": \"0-7\","
        "  \"reads\": 20000, \"writes\": 20000, \"data\": \"stats\", \"data_offset\": 0},"
        " {\"thread\": 2, \"offsets\": [8], \"bytes_read\": \"8-15\", \"bytes_written\": \"\","
        "  \"reads\": 20000, \"writes\": 0, \"data\": \"stats\", \"data_offset\": 8}]",
        0, NULL);
    assert_true(json_equal(json_object_get(line, "threads"), threads));
    const json_t *source = item_of(line, "sources", 0);
    assert_string_equal(text_in(source, "file"), SOURCES "/threads.c");
    assert_int_equal(number_in(source, "line"), find_comment(SOURCES, "threads.c", "count"));
    assert_string_equal(text_in(source, "function"), "count");
    assert_string_equal(text_in(item_of(line, "sources", 1), "function"), "look");
    assert_says(&outcome, "1 writes stats+0, 2 reads stats+8");

    outcome = run_tool("", "sharing", WORDS("./threads", "strings"));
    line = item_of(outcome.report, "lines", 0);
    assert_string_equal(text_in(item_of(line, "threads", 0), "bytes_written"), "0-7");
    assert_string_equal(text_in(item_of(line, "threads", 1), "bytes_written"), "8-63");
}

static void test_libraries_are_listed_apart(void **state)
{
    (void)state;
    struct outcome outcome = run_tool("", "sharing", WORDS("./threads", "in_library"));
    assert_answer(&outcome, &(struct answer){.name = "in_library"});
    assert_string_equal(text_in(item_of(outcome.report, "library_lines", 0), "kind"), "true");
}

static void test_static_and_stripped_programs(void **state)
{
    (void)state;
    check_all("", "./static", false_sharing, NULL);
    check_all("", "./static", true_sharing, NULL);
    check_all("", "./static", no_contention, NULL);
    check_all("", "./static", many_calls, NULL);
    check("", "./stripped", &(struct answer){"global", "false", ".bss of stripped", 40000}, NULL);
    check_all("", "./stripped", no_contention, NULL);
    const struct answer bare[] = {{"global", "false", ".bss of static-stripped", 40000},
                                  {"heap", "false", "the heap", 40000},
                                  {.name = "padded"},
                                  {.name = "one_by_one"},
                                  {.name = "handed_over"},
                                  {.name = "reused_stack"},
                                  {0}};
    check_all("", "./static-stripped", bare, NULL);
}

static void test_openmp(void **state)
{
    (void)state;
    check_all("-sp 0", "./openmp", openmp, NULL);
    check_all("-spmsec 1 -env OMP_WAIT_POLICY=passive", "./openmp", openmp, NULL);
}

static void test_cplusplus_is_named_by_the_programs_own_lines(void **state)
{
    (void)state;
    const char *block = g_strdup_printf("allocated at vectors.cc:%d in main",
                                        find_comment(SOURCES, "vectors.cc", "allocates"));
    const char *const programs[] = {"./vectors", "./unoptimised"};
    for (size_t i = 0; i < LENGTH(programs); i++) {
        struct outcome outcome = run_tool(EVERY_CALL, "sharing", WORDS(programs[i]));
        assert_answer(&outcome, &(struct answer){programs[i], "false", block, 40000});
        const json_t *source = item_of(item_of(outcome.report, "lines", 0), "sources", 0);
        assert_int_equal(number_in(source, "line"), find_comment(SOURCES, "vectors.cc", "counts"));
    }
    check("", "./vectors", &(struct answer){"static", "false", "tally::counts", 40000}, NULL);
}

static void test_each_process_has_its_lines(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        struct outcome outcome =
            run_tool(slicings[i], "sharing", WORDS("./threads", "in_children", "sleeper"));
        assert_exact(&outcome);
        assert_int_equal(length_of(outcome.report, "lines"), 2);
        for (size_t child = 0; child < 2; child++) {
            const json_t *line = item_of(outcome.report, "lines", child);
            assert_int_equal(number_in(line, "process"), child + 1);
            assert_string_equal(text_in(line, "data"), "counters");
            assert_int_equal(number_in(line, "contended_writes"), 40000);
        }
    }
}

static void test_recordings_and_parts(void **state)
{
    (void)state;
    const char *const names[] = {"neighbours", "locked", "interleaved", "messages",
                                 "unpadded_barriers"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        run_record("-spmsec 1 -spsysrecs 20", WORDS("./threads", names[i], "sleeper"));
        /* With no thresholds, every difference shows. */
        struct outcome serial = run_replay("-sp 0", "sharing -min 1 -percent 0");
        struct outcome sliced = run_replay("-spmp 3", "sharing -min 1 -percent 0");
        assert_true(length_of(serial.report, "lines") > 0);
        assert_same_report(&sliced, &serial);
    }
    run_script("\"$0\" replay recording -slices 0-3 -partial a -t sharing 2>&1 &&"
               "\"$0\" replay recording -slices 4- -partial b -t sharing 2>&1",
               SUPERDBI);
    struct outcome merged = run_tool("merge", "sharing", WORDS("b", "a"));
    assert_answer(&merged, &many_calls[0]);
}

static void test_windows(void **state)
{
    (void)state;
    check("-start count", "./threads", &false_sharing[0], NULL);
    check("-start count", "./threads", &(struct answer){.name = "padded"}, NULL);
    check("-stop count", "./threads", &(struct answer){.name = "global"}, NULL);
    check("-start GOMP_barrier -env OMP_WAIT_POLICY=passive", "./openmp",
          &(struct answer){.name = "blocks"}, NULL);
}

static void test_hot_lines_outlast_a_full_memory(void **state)
{
    (void)state;
    const struct answer answer = {"amid_much_data", "false", "counters", 40000};
    struct outcome ample = run_tool("", "sharing", WORDS("./threads", answer.name));
    assert_answer(&ample, &answer);
    assert_null(json_object_get(ample.report, "times_memory_was_full"));
    struct outcome tight = run_tool("", "sharing -memory 1", WORDS("./threads", answer.name));
    assert_answer(&tight, &answer);
    assert_true(number_in(tight.report, "times_memory_was_full") > 0);
    assert_says(&tight, "raise -memory");
}

static void test_options(void **state)
{
    (void)state;
    struct outcome outcome = run_tool("", "sharing -min 40001", WORDS("./threads", "global"));
    assert_answer(&outcome, &(struct answer){.name = "global"});
    outcome = run_tool("", "sharing -min 1 -percent 0", WORDS("./openmp", "stored_once"));
    assert_says(&outcome, "0 writes partial+0, 1 writes partial+8, 2 writes partial+16");
    outcome = run_tool("", "sharing -percent 0.1", WORDS("./threads", "blocks"));
    assert_answer(&outcome, &(struct answer){"blocks", "false", "table", 256 * 8 * 4});
    const char *const mistakes[][2] = {{"sharing -min 0", "-min must be at least 1"},
                                       {"sharing -percent 101", "-percent must lie from 0 to 100"},
                                       {"sharing -memory 0", "-memory takes from 1 to"}};
    for (size_t i = 0; i < LENGTH(mistakes); i++) {
        outcome = run_tool("", mistakes[i][0], WORDS("true"));
        assert_exit_status(&outcome, 125);
        assert_says(&outcome, mistakes[i][1]);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_false_sharing),
        cmocka_unit_test(test_true_sharing),
        cmocka_unit_test(test_no_contention),
        cmocka_unit_test(test_many_calls),
        cmocka_unit_test(test_beside_a_thread_that_is_never_joined),
        cmocka_unit_test(test_a_line_is_described),
        cmocka_unit_test(test_libraries_are_listed_apart),
        cmocka_unit_test(test_static_and_stripped_programs),
        cmocka_unit_test(test_openmp),
        cmocka_unit_test(test_cplusplus_is_named_by_the_programs_own_lines),
        cmocka_unit_test(test_each_process_has_its_lines),
        cmocka_unit_test(test_recordings_and_parts),
        cmocka_unit_test(test_windows),
        cmocka_unit_test(test_hot_lines_outlast_a_full_memory),
        cmocka_unit_test(test_options),
    };
    return run_chosen_tests(tests, LENGTH(tests), build_programs, argc, argv);
}
