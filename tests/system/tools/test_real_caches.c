/* cachesim's odd geometries and its detailed model: on a program with known answers, against a
 * plain model, and together with its other options. */
#include "tests/support/command.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

#define SLICED "-spmsec 1 -spmp 3 -spsysrecs 2"
#define PHASES WORDS(PROGRAM("special/cache_phases"))
#define HINTS WORDS(PROGRAM("special/cache_hints"))
#define THREADS WORDS(PROGRAM("special/passes_lines"), "jumble")

/* L2 and the last level both have 256 sets. */
#define FOR_PHASES "cachesim -D1 4K,4,64 -L2 64K,4,64 -LL 128K,8,64 "
#define AS_THE_PLAIN_MODEL                                                           \
    "cachesim -I1 512,2,64 -D1 3K,4,64 -L2 12K,8,64 -LL 30K,16,64 -write-backs yes " \
    "-software-prefetch yes -non-temporal yes"

struct answer {
    const char *function, *event;
    int64_t count;
};

#define ANSWERS(...) ((const struct answer[]){__VA_ARGS__, {NULL}})

static int64_t count_in(const json_t *report, const char *name, const char *event)
{
    return number_in(function_in(report, name), event);
}

static void check_phases(const char *tool, const struct answer *answers)
{
    struct outcome outcome = run_tool(SLICED, tool, PHASES);
    assert_exit_status(&outcome, 0);
    assert_exact(&outcome);
    assert_true(number_in(outcome.stats, "slices") > 5);
    for (const struct answer *answer = answers; answer->function != NULL; answer++) {
        const int64_t count = count_in(outcome.report, answer->function, answer->event);
        if (count != answer->count)
            fail_msg("%s: %s has %s %ld, not %ld", tool, answer->function, answer->event, count,
                     answer->count);
    }
}

static void test_write_backs(void **state)
{
    (void)state;
    check_phases(FOR_PHASES "-write-backs yes",
                 ANSWERS({"write", "D1_fills", 32}, {"write", "D1_writebacks", 0},
                         {"displace", "D1_fills", 16384}, {"displace", "D1_writebacks", 32},
                         {"displace", "L2_writebacks", 32}, {"displace", "LL_writebacks", 32},
                         {"displace", "memory_writes", 32}, {"use_t0", "DLmr", 16},
                         {"stream", "DLmw", 100}, {"use_streamed", "D2mr", 0}, {"hot", "D1mr", 1},
                         {"second_cycle", "DLmr", 2560}));
}

/* The hot line leaves the last level after each 8 of the 63 others of its set. Of the ten lines
 * that the cycle has in a set, L2 holds four and an exclusive level the rest. */
static void test_inclusion(void **state)
{
    (void)state;
    check_phases(FOR_PHASES "-inclusion inclusive",
                 ANSWERS({"hot", "D1mr", 1 + 63 / 8}, {"hot", "DLmr", 1 + 63 / 8}));
    check_phases(FOR_PHASES "-inclusion exclusive",
                 ANSWERS({"hot", "D1mr", 1}, {"first_cycle", "DLmr", 2560},
                         {"second_cycle", "D2mr", 2560}, {"second_cycle", "DLmr", 0}));
}

static void test_hints(void **state)
{
    (void)state;
    check_phases(FOR_PHASES "-software-prefetch yes -non-temporal yes -write-backs yes",
                 ANSWERS({"ask_t0", "software_prefetches", 16}, {"ask_t0", "D1_fills", 16},
                         {"ask_t0", "Dr", 0}, {"ask_t0", "D1mr", 0}, {"use_t0", "D1mr", 0},
                         {"use_w", "D1mr", 0}, {"use_nta", "D1mr", 0}, {"use_t1", "D1mr", 16},
                         {"use_t1", "D2mr", 0}, {"use_t2", "D2mr", 16}, {"use_t2", "DLmr", 0},
                         {"stream", "non_temporal_stores", 400}, {"stream", "Dw", 400},
                         {"stream", "D1mw", 0}, {"stream", "memory_writes", 100},
                         {"use_streamed", "DLmr", 100}));
}

/* It takes three accesses to see a stride twice. */
static void test_stride_prefetcher(void **state)
{
    (void)state;
    check_phases(FOR_PHASES "-prefetcher stride",
                 ANSWERS({"stride", "D2mr", 1000}, {"stride", "DLmr", 3}));
    check_phases(FOR_PHASES "-L2-prefetcher stride:4",
                 ANSWERS({"stride", "D1mr", 1000}, {"stride", "D2mr", 3},
                         {"stride", "L2_prefetches", 1000 - 3 + 4}));
}

static void test_inclusion_with_a_prefetcher_is_serial_unless_slices_are_asked_for(void **state)
{
    (void)state;
    const char *tool = FOR_PHASES "-inclusion inclusive -prefetcher stride";
    struct outcome usual = run_tool("-repeatable", tool, PHASES),
                   sliced = run_tool("-repeatable " SLICED, tool, PHASES);
    assert_says(&usual, "runs in one lane");
    assert_true(json_is_true(json_object_get(usual.stats, "serial")));
    assert_true(json_is_false(json_object_get(sliced.stats, "serial")));
    assert_same_report(&usual, &sliced);
}

/* The L2's 1,024 ways are filled once, and no more. A line that is left out still reaches memory.
 */
static void test_a_policy_that_bypasses(void **state)
{
    (void)state;
    assert_int_equal(symlink(TOOL("hoarder"), "hoarder.so"), 0);
    const json_t *report =
        run_tool(SLICED, FOR_PHASES "-write-backs yes -cores 2 -L2-policy ./hoarder.so", PHASES)
            .report;
    const json_t *plugins = json_object_get(report, "L2_plugins");
    const int64_t fetches = number_in(report, "I2mr"), /* each may be of two lines */
        misses = fetches + number_in(report, "D2mr") + number_in(report, "D2mw");
    assert_int_equal(number_in(report, "L2_fills"), 1024);
    assert_in_range(number_in(json_array_get(plugins, 0), "bypasses") + 1024, misses,
                    misses + fetches);
    assert_int_equal(number_in(json_array_get(plugins, 1), "bypasses"), 0);
    assert_int_equal(number_in(report, "memory_writes"), 100);

    struct outcome outcome =
        run_tool(SLICED, FOR_PHASES "-inclusion inclusive -policy ./hoarder.so", PHASES);
    assert_exit_status(&outcome, 125);
    assert_says(&outcome, "the policy has bypassed a line that a core needs");
}

/* 2,560 lines are 6 or 7 for each of 384 sets, and 8 or 9 for each of 300. */
static void test_any_number_of_sets(void **state)
{
    (void)state;
    check_phases("cachesim -LL 192K,8,64",
                 ANSWERS({"second_cycle", "D1mr", 2560}, {"second_cycle", "DLmr", 0}));
    check_phases("cachesim -D1 150K,8,64 -cores 2",
                 ANSWERS({"second_cycle", "D1mr", 9L * (2560 % 300)}));
}

/* cachesim leaves out the events that cannot occur. */
static void assert_has_counts(const json_t *counts, json_t *expected)
{
    const char *event;
    json_t *value;
    json_object_foreach (expected, event, value) {
        if (json_integer_value(json_object_get(counts, event)) != json_integer_value(value))
            fail_msg("%s differs in\n%s\n%s", event, json_dumps(counts, 0),
                     json_dumps(expected, 0));
    }
}

static void compare_with_plain_model(const char *windows, int cores, size_t inclusion,
                                     bool has_plugins)
{
    static const char *const inclusions[] = {"non-inclusive", "inclusive", "exclusive"};
    g_autofree char *plain = g_strdup_printf("%s -cores %d -inclusion %zu -plugins=%d",
                                             TOOL("plain_machine"), cores, inclusion, has_plugins);
    g_autofree char *tool = g_strdup_printf(
        AS_THE_PLAIN_MODEL " -cores %d -inclusion %s%s", cores, inclusions[inclusion],
        has_plugins ? " -L2-policy srrip -L2-prefetcher next-line" : "");
    const json_t *expected = json_object_get(run_replay(windows, plain).report, "cores");
    assert_int_equal(json_array_size(expected), cores);
    g_autofree char *sliced = g_strconcat("-partial part ", windows, NULL),
                    *serial = g_strconcat("-sp 0 ", windows, NULL);
    run_replay(sliced, tool);
    const struct outcome outcomes[] = {run_tool("merge", tool, WORDS("part")),
                                       run_replay(serial, tool)};
    for (size_t i = 0; i < LENGTH(outcomes); i++) {
        assert_clean(&outcomes[i]);
        for (size_t core = 0; core < (size_t)cores; core++)
            assert_has_counts(json_array_get(json_object_get(outcomes[i].report, "cores"), core),
                              json_array_get(expected, core));
    }
}

static void test_counts_are_the_plain_models(void **state)
{
    (void)state;
    assert_true(number_in(run_record("-spsysrecs 5", HINTS).stats, "slices") > 5);
    for (size_t inclusion = 0; inclusion < 3; inclusion++)
        compare_with_plain_model("", 1, inclusion, inclusion == 2);
    assert_true(number_in(run_record("-spmsec 1 -spsysrecs 20", THREADS).stats, "slices") > 5);
    compare_with_plain_model("", 4, 0, true);
    compare_with_plain_model("-skip 400K -length 900K", 3, 1, true);
}

/* Write-backs only add events, and so does another configuration's need of the detailed model. */
static void test_sweeps_tlbs_regions_and_parts(void **state)
{
    (void)state;
    const char *usual = "cachesim -cores 3 -D1 6K,2,64 -L2 24K,4,64 -LL 48K,8,64 -DTLB 12,4,4K "
                        "-policy srrip -prefetcher stride";
    g_autofree char *sweep = g_strconcat(
        usual, " -write-backs yes -D1 8K,8,64 -inclusion non-inclusive -inclusion exclusive", NULL);
    const char regions[] = "300000 200000 0.5\n900000 300000 0.5\n";
    write_file("regions", regions, strlen(regions), 0600);
    run_record("-spmsec 1 -spsysrecs 20", THREADS);
    json_t *whole = run_replay("-regions regions -warmup 100K -sp 0", sweep).report;
    run_replay("-regions regions -warmup 100K -slices 0-3 -partial a", sweep);
    run_replay("-regions regions -warmup 100K -slices 4- -partial b", sweep);
    json_t *merged = run_tool("merge", sweep, WORDS("b", "a")).report;
    const char *const lists[] = {"cores", "configurations", "functions", "regions"};
    for (size_t i = 0; i < LENGTH(lists); i++)
        assert_true(
            json_equal(json_object_get(whole, lists[i]), json_object_get(merged, lists[i])));
    assert_int_equal(json_array_size(json_object_get(merged, "configurations")), 4);

    json_t *alone = run_replay("-regions regions -warmup 100K", usual).report;
    assert_true(number_in(alone, "coherence_misses") > 0);
    assert_true(number_in(merged, "D1_writebacks") > 0);
    assert_has_counts(merged, json_array_get(json_object_get(alone, "configurations"), 0));
}

/* A part that was made like the host is one that was made with its caches spelled out. */
static void test_like_host(void **state)
{
    (void)state;
    run_record("-spsysrecs 5", HINTS);
    struct outcome like = run_replay("", "cachesim -like host -LL 36M,12,64");
    if (strstr(like.errors, "does not describe this machine's") != NULL)
        skip();
    assert_exact(&like);
    assert_says(&like, "like: host");
    assert_string_equal(text_in(like.report, "LL"), "37748736,12,64");
    run_script("for cache in /sys/devices/system/cpu/cpu*/cache/index*; do "
               "[ $(cat $cache/type) != Data ] || echo $(($(tr -d K <$cache/size) * 1024)); "
               "done | sort -n | tail -1 | grep -qx \"${0%%,*}\"",
               text_in(like.report, "D1"));

    const json_t *l2 = json_object_get(like.report, "L2");
    g_autofree char *spelled =
        g_strdup_printf("cachesim -I1 %s -D1 %s -L2 %s -LL 36M,12,64", text_in(like.report, "I1"),
                        text_in(like.report, "D1"), l2 != NULL ? json_string_value(l2) : "none");
    run_replay("-partial part", "cachesim -like host -LL 36M,12,64");
    assert_true(
        json_equal(json_object_get(run_tool("merge", spelled, WORDS("part")).report, "functions"),
                   json_object_get(like.report, "functions")));
    struct outcome unlike =
        run_tool("merge", "cachesim -like host -LL 36M,12,64 -D1 3K,4,64", WORDS("part"));
    assert_says(&unlike, "was made with -D1");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_write_backs),
        cmocka_unit_test(test_inclusion),
        cmocka_unit_test(test_hints),
        cmocka_unit_test(test_stride_prefetcher),
        cmocka_unit_test(test_inclusion_with_a_prefetcher_is_serial_unless_slices_are_asked_for),
        cmocka_unit_test(test_a_policy_that_bypasses),
        cmocka_unit_test(test_any_number_of_sets),
        cmocka_unit_test(test_counts_are_the_plain_models),
        cmocka_unit_test(test_sweeps_tlbs_regions_and_parts),
        cmocka_unit_test(test_like_host),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
