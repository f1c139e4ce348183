/* cachesim -data gives the known counts of the programs in tests/placed/, however they are sliced.
 */
#include "tests/support/command.h"

#include <glib.h>
#include <string.h>

#define SOURCES SOURCE_DIRECTORY "/tests/placed"
#define EVERY_CALL "-spsysrecs 0 -spmsec 1"
#define PLAIN_CASES "globals", "blocks", "mappings", "strings", "faults"
#define ALL_LEVELS "cachesim -data -L2 64K,4,64 -DTLB 16,4,4096 -STLB 64,4,4096"

enum {
    SLACK = 200, /* for what libraries add to a count that is not exact */
};

/* With a function, `name` is the comment on the line that allocates or maps. */
struct answer {
    const char *kind, *name, *function;
    int64_t reads, writes;
    bool is_least;
};

#define EXACTLY(reads, writes) (reads), (writes), false
#define AT_LEAST(reads, writes) (reads), (writes), true
#define USED(times) EXACTLY(times, 2L * (times))

static const struct answer of_globals[] = {
    {"global", "first", NULL, EXACTLY(100, 207)},
    {"global", "second", NULL, USED(200)},
    {"global", "third", NULL, USED(500)},
    {"global", "table", NULL, USED(8192 + 70000)},
    {"global", "direct", NULL, EXACTLY(1000, 1000)},
    {0},
};

static const struct answer of_blocks[] = {
    {"heap", "a", "blocks", USED(100)},
    {"heap", "b", "blocks", USED(200)},
    {"heap", "again", "blocks", USED(300)},
    {"heap", "grown", "blocks", USED(3000)},
    {"heap", "large", "blocks", USED(1 << 17)},
    {"heap", "stored", "blocks", USED(50)},
    {"heap", "aligned", "blocks", USED(128)},
    {"heap", "tail", "by_tail_call", USED(60)},
    {"heap", "slack", "blocks", USED(9)},
    {"heap", "copied", "blocks", AT_LEAST(100000, 200000)},
    {"heap", "from", "strings", EXACTLY(5000, 0)},
    {"heap", "to", "strings", EXACTLY(1, 5600)},
    {0},
};

static const struct answer of_mappings[] = {
    {"mapping", "mapped", "mappings", USED(1024 + 256)},
    {"mapping", "over", "mappings", USED(256)},
    {0},
};

static const struct answer of_faults[] = {{"mapping", "read_only", "faults", EXACTLY(5, 0)}, {0}};

static const char *const slicings[] = {"-sp 0", EVERY_CALL};

static int build_programs(void **state)
{
    if (enter_scratch_directory(state) != 0)
        return 1;
    run_script("gcc -D_GNU_SOURCE -O2 -g -pthread -c \"$0\"/objects.c && gcc -pthread objects.o -o "
               "objects &&"
               "gcc -pthread -static objects.o -o static 2>&1 && strip objects -o stripped &&"
               "strip static -o static-stripped &&"
               "gcc -O2 -g -shared -fPIC \"$0\"/library.c -o one.so && cp one.so other.so",
               SOURCES);
    return 0;
}

/* `image` may be NULL. Returns NULL if there is none. */
static const json_t *find_item(const json_t *report, const char *name, const char *image)
{
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(report, "data"), i, item) {
        if (strcmp(text_in(item, "name"), name) == 0 &&
            (image == NULL || g_str_has_suffix(text_in(item, "image"), image)))
            return item;
    }
    return NULL;
}

static char *name_answer(const char *file, const struct answer *answer)
{
    if (answer->function == NULL)
        return g_strdup(answer->name);
    return g_strdup_printf("%s at %s:%d in %s",
                           strcmp(answer->kind, "heap") == 0 ? "allocated" : "mapped", file,
                           find_comment(SOURCES, file, answer->name), answer->function);
}

static void assert_item(const json_t *report, const char *file, const char *image,
                        const struct answer *answer)
{
    g_autofree char *name = name_answer(file, answer);
    const json_t *item = find_item(report, name, image);
    if (item == NULL)
        fail_msg("there is no \"%s\" in %s", name, json_dumps(json_object_get(report, "data"), 0));
    const int64_t reads = number_in(item, "Dr"), writes = number_in(item, "Dw"),
                  slack = answer->is_least ? SLACK + answer->reads / 20 : 0;
    assert_string_equal(text_in(item, "kind"), answer->kind);
    if (reads < answer->reads || reads > answer->reads + slack || writes < answer->writes ||
        writes > answer->writes + slack)
        fail_msg("%s has %ld reads and %ld writes", name, reads, writes);
}

static void assert_items(const json_t *report, const struct answer *answers)
{
    for (const struct answer *answer = answers; answer->name != NULL; answer++)
        assert_item(report, "objects.c", NULL, answer);
}

static void assert_sums(const json_t *report)
{
    json_t *data = json_object_get(report, "data"), *value;
    const char *event;
    size_t events = 0;
    json_object_foreach (json_array_get(data, 0), event, value) {
        if (!json_is_integer(value))
            continue;
        int64_t sum = 0;
        for (size_t i = 0; i < json_array_size(data); i++)
            sum += number_in(json_array_get(data, i), event);
        if (sum != number_in(report, event))
            fail_msg("the data has %ld %s, and the run %ld", sum, event, number_in(report, event));
        events++;
    }
    assert_true(events >= 6);
}

static struct outcome run_data(const char *options, const char *const *program)
{
    struct outcome outcome = run_tool(options, "cachesim -data", program);
    assert_exit_status(&outcome, 0);
    assert_string_equal(text_in(outcome.report, "result"), "exact");
    assert_sums(outcome.report);
    return outcome;
}

static void assert_plain_cases(const json_t *report)
{
    assert_items(report, of_globals);
    assert_items(report, of_blocks);
    assert_items(report, of_mappings);
    assert_items(report, of_faults);
}

static void test_each_kind_has_its_accesses(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(slicings); i++)
        assert_plain_cases(run_data(slicings[i], WORDS("./objects", PLAIN_CASES)).report);
    assert_plain_cases(run_data("-careful", WORDS("./static", PLAIN_CASES)).report);
    assert_plain_cases(run_data("-direct", WORDS("./static", PLAIN_CASES)).report);
}

static void test_addresses_with_one_low_half(void **state)
{
    (void)state;
    const struct answer answers[] = {
        {"mapping", "lower", "twins", USED(1024)},
        {"mapping", "upper", "twins", USED(1536)},
        {0},
    };
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        const json_t *report =
            run_data(slicings[i], WORDS("./static", "twins", PLAIN_CASES)).report;
        assert_items(report, answers);
        assert_plain_cases(report);
    }
}

static void test_most_misses_come_first(void **state)
{
    (void)state;
    struct outcome outcome = run_data(EVERY_CALL, WORDS("./objects", "globals", "blocks"));
    const json_t *data = json_object_get(outcome.report, "data"), *large = json_array_get(data, 0);
    g_autofree char *name = name_answer("objects.c", &of_blocks[4]);
    assert_string_equal(text_in(large, "name"), name);
    assert_says(&outcome, name);
    /* The allocator has brought in the first line, which then leaves D1 alone. */
    assert_int_equal(number_in(large, "D1mr"), (1 << 17) - 1);
    assert_int_equal(number_in(large, "DLmr"), (1 << 16) - 1);
    assert_int_equal(number_in(large, "D1mw"), 0);
    assert_string_equal(text_in(json_array_get(data, 1), "name"), "table");
}

static void test_stripped_programs(void **state)
{
    (void)state;
    struct outcome outcome = run_data("", WORDS("./stripped", "globals", "blocks"));
    assert_item(outcome.report, NULL, NULL,
                &(struct answer){"global", ".bss of stripped", NULL, AT_LEAST(79192, 157384)});
    const json_t *large = json_array_get(json_object_get(outcome.report, "data"), 0);
    assert_true(g_str_has_prefix(text_in(large, "name"), "allocated at stripped+0x"));
    assert_int_equal(number_in(large, "Dr"), 1 << 17);

    outcome = run_data("", WORDS("./static-stripped", "strings"));
    assert_true(number_in(find_item(outcome.report, "the heap, outside known blocks", NULL), "Dr") >
                5000);
}

static void test_stacks(void **state)
{
    (void)state;
    const struct answer threads[] = {
        {"stack", "the stack of thread 1", NULL, AT_LEAST(100000, 100000)},
        {"stack", "the stack of thread 2", NULL, AT_LEAST(100000, 100000)},
        {"stack", "the stack of thread 3", NULL, AT_LEAST(100000, 100000)},
        {"heap", "shared", "threads", USED(6 * 64)},
        {"heap", "of_thread", "work", USED(6 * 64)},
        {0},
    };
    const struct answer others[] = {
        {"heap", "for_signals", "on_signal_stack", AT_LEAST(100000, 100000)},
        {"heap", "for_coroutine", "in_coroutine", AT_LEAST(100000, 100000)},
    };
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        assert_items(run_data(slicings[i], WORDS("./static", "threads")).report, threads);
        for (const struct answer *other = others; other < others + LENGTH(others); other++)
            assert_item(run_data(slicings[i], WORDS("./static", other->function)).report,
                        "objects.c", NULL, other);
    }
}

static void test_libraries_at_one_address(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        const json_t *report = run_data(slicings[i], WORDS("./objects", "libraries")).report;
        assert_item(report, NULL, "/one.so",
                    &(struct answer){"global", "variable", NULL, USED(200)});
        assert_item(report, NULL, "/other.so",
                    &(struct answer){"global", "variable", NULL, USED(100)});
        assert_item(report, "library.c", "/one.so",
                    &(struct answer){"heap", "in_library", "make", USED(20)});
    }
}

static void test_cplusplus_is_named_by_the_programs_own_lines(void **state)
{
    (void)state;
    const char *const flags[] = {"-O0", "-O2 -static"};
    const struct answer answers[] = {
        {"heap", "vector", "main", AT_LEAST(10000, 100)},
        {"heap", "string", "main", AT_LEAST(20000, 0)},
        {"heap", "map", "main", AT_LEAST(30000, 0)},
        {"heap", "aligned", "main", AT_LEAST(50000, 0)},
    };
    for (size_t i = 0; i < LENGTH(flags); i++) {
        run_script("g++ -std=c++17 -g $0 " SOURCES "/containers.cc -o containers", flags[i]);
        const json_t *report = run_data("", WORDS("./containers")).report;
        for (size_t j = 0; j < LENGTH(answers); j++)
            assert_item(report, "containers.cc", NULL, &answers[j]);
    }
}

static void test_a_child_does_not_know_its_parents_blocks(void **state)
{
    (void)state;
    const struct answer answers[] = {
        {"heap", "inherited", "forks", USED(100)},
        {"heap", "of_child", "forks", USED(30)},
        {"unknown", "memory from before the fork", NULL, AT_LEAST(100000, 200000)},
        {0},
    };
    for (size_t i = 0; i < LENGTH(slicings); i++) {
        const json_t *report = run_data(slicings[i], WORDS("./static", "forks")).report;
        assert_items(report, answers);
        assert_items(report, of_mappings);
    }
}

static void test_windows_give_no_wrong_site(void **state)
{
    (void)state;
    const struct answer answers[] = {
        {"heap", "seen", "windows", USED(200)},
        {"unknown", "memory from outside the windows", NULL, AT_LEAST(20100, 40200)},
        {0},
    };
    assert_items(run_data("-start show -stop hide -sp 0", WORDS("./static", "windows")).report,
                 answers);
    assert_items(
        run_data("-start show -stop hide " EVERY_CALL, WORDS("./static", "windows")).report,
        answers);
}

static void test_warm_up_shows_blocks(void **state)
{
    (void)state;
    const char *const *program = WORDS("./static", "blocks");
    const int64_t instructions = number_in(run_icount("", program).report, "instructions");
    g_autofree char *options =
        g_strdup_printf("-skip %ld -warmup 1G " EVERY_CALL, instructions - 100000);
    g_autofree char *name = name_answer("objects.c", &of_blocks[9]);
    const json_t *report = run_data(options, program).report;
    assert_in_range(number_in(find_item(report, name, NULL), "Dr"), 5000, 30000);
}

static void test_slices_that_begin_inside_the_allocator(void **state)
{
    (void)state;
    const struct answer answers[] = {
        {"heap", "even", "churn", EXACTLY(0, 100000)},
        {"heap", "odd", "churn", EXACTLY(0, 200000)},
        {0},
    };
    run_record("-spmsec 1", WORDS("./static", "churn", "threads", PLAIN_CASES));
    const char *const tools[] = {
        ALL_LEVELS " -calls", ALL_LEVELS " -cores 2",
        "cachesim -data -policy srrip -policy lru -LL 64K,8,64 -write-backs yes"};
    struct outcome serial;
    for (size_t i = 0; i < LENGTH(tools); i++) {
        serial = run_replay("-sp 0", tools[i]);
        struct outcome sliced = run_replay("-spmp 2", tools[i]);
        assert_sums(sliced.report);
        assert_items(sliced.report, answers);
        assert_same_report(&sliced, &serial);
    }
    run_script("\"$0\" replay recording -slices 0-3 -partial a -t cachesim -data 2>&1 &&"
               "\"$0\" replay recording -slices 4- -partial b -t cachesim -data 2>&1",
               SUPERDBI);
    struct outcome merged = run_tool("merge", "cachesim -data", WORDS("b", "a"));
    assert_sums(merged.report);
    assert_items(merged.report, answers);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_kind_has_its_accesses),
        cmocka_unit_test(test_addresses_with_one_low_half),
        cmocka_unit_test(test_most_misses_come_first),
        cmocka_unit_test(test_stripped_programs),
        cmocka_unit_test(test_stacks),
        cmocka_unit_test(test_libraries_at_one_address),
        cmocka_unit_test(test_cplusplus_is_named_by_the_programs_own_lines),
        cmocka_unit_test(test_a_child_does_not_know_its_parents_blocks),
        cmocka_unit_test(test_windows_give_no_wrong_site),
        cmocka_unit_test(test_warm_up_shows_blocks),
        cmocka_unit_test(test_slices_that_begin_inside_the_allocator),
    };
    return run_chosen_tests(tests, LENGTH(tests), build_programs, argc, argv);
}
