/* -calls and -folded, on programs whose calls are known, and against Callgrind. */
#include "tests/support/command.h"

#include <glib.h>
#include <string.h>

#define SLICED "-spmsec 1 -spmp 3"
#define SHAPES PROGRAM("special/call_shapes")
#define NO_CALLER "(no caller)"
#define SMALL_CACHES "-I1 1K,2,64 -D1 4K,2,64 -L2 16K,4,64 -LL 64K,4,64"

enum {
    WORK = 200001, /* the instructions of one call of `work` */
};

static int64_t inclusive_of(const json_t *report, const char *function, const char *event)
{
    return number_in(json_object_get(function_in(report, function), "inclusive"), event);
}

/* Over the calls between the two; NULL is any. */
static int64_t sum_calls(const json_t *report, const char *caller, const char *callee,
                         const char *key)
{
    size_t index;
    const json_t *call;
    int64_t sum = 0;
    json_array_foreach (json_object_get(report, "calls"), index, call) {
        if ((caller == NULL || strcmp(text_in(call, "caller"), caller) == 0) &&
            (callee == NULL || strcmp(text_in(call, "callee"), callee) == 0))
            sum += number_in(call, key);
    }
    return sum;
}

/* For every event: all of it lies under some root, and each function has at least its own. */
static void assert_consistent(const json_t *report)
{
    const json_t *functions = json_object_get(report, "functions"), *function;
    const char *event;
    json_t *value;
    size_t index;
    json_object_foreach (json_object_get(json_array_get(functions, 0), "inclusive"), event, value) {
        assert_int_equal(sum_calls(report, NO_CALLER, NULL, event), number_in(report, event));
        json_array_foreach (functions, index, function)
            assert_in_range(number_in(json_object_get(function, "inclusive"), event),
                            number_in(function, event), number_in(report, event));
    }
}

/* Without recursion, a function's cost is just its own and that of its calls. */
static void assert_adds_up(const json_t *report, const char *name)
{
    const json_t *function = function_in(report, name);
    const char *event;
    json_t *value;
    json_object_foreach (json_object_get(function, "inclusive"), event, value)
        assert_int_equal(json_integer_value(value),
                         number_in(function, event) + sum_calls(report, name, NULL, event));
}

static void assert_shapes(const json_t *report, const char *event)
{
    /* Each has so many calls, with so many calls of `work` under them. */
    static const struct {
        const char *name;
        int64_t calls, works;
    } known[] = {
        {"descend", 20000, 20},    {"ping", 10, 10},           {"pong", 9, 9},
        {"first_of_tail", 20, 40}, {"middle_of_tail", 20, 20}, {"last_of_tail", 20, 20},
        {"throw_from", 120, 20},   {"on_signal", 60, 60},      {"signals", 1, 20},
        {"fault", 21, 1},          {"probes", 1, 2},           {"recover", 0, 1},
        {"coroutine", 2, 40},      {"yield", 40, 0},           {"coroutines", 1, 42},
        {"in_thread", 3, 60},      {"threads", 1, 1},
    };
    for (size_t i = 0; i < LENGTH(known); i++) {
        const int64_t own = number_in(function_in(report, known[i].name), event);
        assert_int_equal(number_in(function_in(report, known[i].name), "calls"), known[i].calls);
        assert_int_equal((inclusive_of(report, known[i].name, event) - own) / WORK, known[i].works);
    }
    assert_int_equal(inclusive_of(report, "descend", event),
                     number_in(function_in(report, "descend"), event) + (int64_t)20 * WORK);
    assert_int_equal(sum_calls(report, "even", "odd", "calls"), 500000);
    assert_int_equal(sum_calls(report, "tail_loop", "work", event), WORK);
    assert_int_equal(sum_calls(report, "library", "getppid", "calls"), 1000);
    assert_int_equal(sum_calls(report, "getppid@plt", NULL, "calls"), 0);
    const char *const plain[] = {"work",       "recursion", "tail_calls", "first_of_tail",
                                 "long_jumps", "library",   "signals",    "on_signal",
                                 "coroutines", "in_thread"};
    for (size_t i = 0; i < LENGTH(plain); i++)
        assert_adds_up(report, plain[i]);
    assert_consistent(report);
}

static void test_known_answers(void **state)
{
    (void)state;
    const char *const options[] = {SLICED, "-sp 0", "-direct"};
    for (size_t i = 0; i < LENGTH(options); i++) {
        struct outcome outcome = run_tool(options[i], "profile -folded stacks", WORDS(SHAPES));
        assert_exact(&outcome);
        assert_shapes(outcome.report, "instructions");
        run_script("grep -q ';main;recursion;descend;work 4000020$' stacks && "
                   "grep -q ';main;tail_calls;first_of_tail;work 8000040$' stacks && "
                   "grep -q '^on_signal;work 12000060$' stacks && "
                   "grep -q '^coroutine;work 8000040$' stacks",
                   "");
    }
}

static void compare_slicings(const char *windows, const char *tool, const char *folded_event)
{
    char *serial = g_strconcat("-sp 0 ", windows, NULL),
         *sliced = g_strconcat("-spmp 3 ", windows, NULL);
    struct outcome expected = run_replay(serial, tool);
    const char *sum =
        run_script("mv stacks expected; awk '{ n += $NF } END { print n }' expected", "");
    struct outcome outcome = run_replay(sliced, tool);
    assert_clean(&outcome);
    assert_consistent(outcome.report);
    assert_adds_up(outcome.report, "work");
    assert_true(json_equal(json_object_get(outcome.report, "functions"),
                           json_object_get(expected.report, "functions")));
    assert_true(json_equal(json_object_get(outcome.report, "calls"),
                           json_object_get(expected.report, "calls")));
    assert_int_equal(g_ascii_strtoll(sum, NULL, 10), number_in(outcome.report, folded_event));
    run_script("cmp stacks expected", "");
    if (*windows == '\0')
        assert_shapes(outcome.report, "Ir");
    g_free(serial);
    g_free(sliced);
}

static void test_slicing_changes_nothing(void **state)
{
    (void)state;
    assert_true(number_in(run_record("-spmsec 1", WORDS(SHAPES)).stats, "slices") > 10);
    const char regions[] = "2000000 3000000 0.5\n30000000 20000000 0.5\n";
    write_file("regions", regions, strlen(regions), 0600);
    compare_slicings("", "cachesim -folded stacks " SMALL_CACHES, "Ir");
    compare_slicings("", "cachesim -folded stacks -folded-event DLmr -cores 2 -policy srrip",
                     "DLmr");
    compare_slicings("-regions regions -warmup 1M", "cachesim -folded stacks", "Ir");
}

static void test_a_window_finds_its_callers(void **state)
{
    (void)state;
    struct outcome outcome =
        run_tool(SLICED " -start throw_from -stop library", "profile -calls", WORDS(SHAPES));
    assert_clean(&outcome);
    assert_consistent(outcome.report);
    assert_int_equal(inclusive_of(outcome.report, "main", "instructions"),
                     number_in(outcome.report, "instructions"));
    assert_int_equal(sum_calls(outcome.report, "main", "long_jumps", "calls"), 0);
    assert_adds_up(outcome.report, "long_jumps");
}

static void test_a_window_opens_in_a_handler(void **state)
{
    (void)state;
    struct outcome outcome =
        run_tool(SLICED " -start on_signal -stop probes", "profile -calls", WORDS(SHAPES));
    assert_clean(&outcome);
    assert_consistent(outcome.report);
    assert_int_equal(inclusive_of(outcome.report, "on_signal", "instructions") / WORK, 60);
    assert_int_equal(inclusive_of(outcome.report, "signals", "instructions") / WORK, 20);
}

/* No scene may seem to lie under the one that ran when the last slice of the sample ended. */
static void test_a_sample_has_true_stacks(void **state)
{
    (void)state;
    assert_true(number_in(run_record("-spsysrecs 20 -spmsec 1", WORDS(SHAPES)).stats, "slices") >
                20);
    run_replay("-sample 30", "profile -folded stacks");
    run_script(
        "scene='(recursion|tail_calls|long_jumps|library|tail_loop|signals|coroutines|threads)' && "
        "grep -Eq \";main;$scene\" stacks && ! grep -E \"$scene;.*$scene\" stacks",
        "");
}

static void test_fork_and_exec(void **state)
{
    (void)state;
    struct outcome outcome = run_tool(SLICED, "profile -calls", WORDS(SHAPES, "fork"));
    assert_exact(&outcome);
    assert_consistent(outcome.report);
    assert_int_equal(sum_calls(outcome.report, "processes", "work", "instructions"), WORK);
    assert_int_equal(inclusive_of(outcome.report, "processes", "instructions") / WORK, 1);
    assert_int_equal(inclusive_of(outcome.report, "main", "instructions") / WORK, 3);
}

static void test_exceptions(void **state)
{
    (void)state;
    struct outcome outcome =
        run_tool(SLICED, "cachesim -calls", WORDS(PROGRAM("special/call_throws")));
    assert_exact(&outcome);
    assert_consistent(outcome.report);
    assert_int_equal(sum_calls(outcome.report, "catcher", "thrower", "calls"), 30);
    assert_true(inclusive_of(outcome.report, "thrower", "Ir") <
                number_in(function_in(outcome.report, "catcher"), "Ir") / 4);
    assert_adds_up(outcome.report, "main");
}

/* Callgrind's own file has a second function for the deeper levels of a recursion. */
static void test_inclusive_counts_are_callgrinds(void **state)
{
    (void)state;
    const char *program = PROGRAM("special/call_shapes-static");
    struct outcome outcome = run_tool(SLICED, "cachesim -calls -o ours", WORDS(program, "plain"));
    assert_exact(&outcome);
    run_script(
        "valgrind -q --tool=callgrind --callgrind-out-file=theirs \"$0\" plain && "
        "for file in ours theirs; do "
        "callgrind_annotate --inclusive=yes --show=Ir --threshold=100 --auto=no $file 2>>warnings "
        "| "
        "sed -n 's/^ *\\([0-9,]*\\) .*:\\(work\\|descend\\|p[io]ng\\|[a-z]*_of_tail\\|tail_calls\\|"
        "throw_from\\|long_jumps\\|recursion\\|library\\) \\[.*/\\2 \\1/p' | sort -u >$file.txt; "
        "done && "
        "cmp ours.txt theirs.txt && test $(wc -l <ours.txt) = 12 && test ! -s warnings",
        program);
}

/* `work` is called at the depths 1,000, 2,000 and so on. */
static void test_any_tool_gets_the_call_stack(void **state)
{
    (void)state;
    struct outcome outcome = run_tool(SLICED, TOOL("stack_depths"), WORDS(SHAPES, "plain"));
    assert_exact(&outcome);
    assert_int_equal(number_in(outcome.report, "frames"), 1000 * 20 * 21 / 2);
}

/* A row misses once in 16 numbers, and a column at each. */
static void test_the_readmes_example(void **state)
{
    (void)state;
    struct outcome outcome =
        run_tool(SLICED, "cachesim -calls -data", WORDS(PROGRAM("special/shop")));
    assert_exact(&outcome);
    const json_t *data = json_array_get(json_object_get(outcome.report, "data"), 0);
    assert_string_equal(text_in(data, "name"), "sales");
    assert_int_equal(number_in(data, "D1mr"), 2048 * 2048);
    assert_in_range(sum_calls(outcome.report, "by_item", "sum", "D1mr"), 2048 * 2048, 2048 * 2050);
    assert_in_range(sum_calls(outcome.report, "by_day", "sum", "D1mr"), 2048 * 128, 2048 * 130);
}

static void test_an_unknown_event_is_refused(void **state)
{
    (void)state;
    struct outcome outcome =
        run_tool("", "cachesim -folded stacks -folded-event D2mr", WORDS("true"));
    assert_exit_status(&outcome, 125);
    assert_says(&outcome, "no such event");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_known_answers),
        cmocka_unit_test(test_slicing_changes_nothing),
        cmocka_unit_test(test_a_window_finds_its_callers),
        cmocka_unit_test(test_a_window_opens_in_a_handler),
        cmocka_unit_test(test_a_sample_has_true_stacks),
        cmocka_unit_test(test_fork_and_exec),
        cmocka_unit_test(test_exceptions),
        cmocka_unit_test(test_inclusive_counts_are_callgrinds),
        cmocka_unit_test(test_any_tool_gets_the_call_stack),
        cmocka_unit_test(test_the_readmes_example),
        cmocka_unit_test(test_an_unknown_event_is_refused),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
