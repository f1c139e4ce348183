/* What makes regions stand for a whole run: work that blocks do not show, and warm caches. */
#include "tests/support/command.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SAME_CODE WORDS(PROGRAM("special/same_code"))
#define SLICED "-spmsec 1 -spmp 3"
#define SMALL_LL "cachesim -LL 256K,16,64"

enum {
    ROUND = 100000,
    FIRST_ROUND = 4,
    ARENA_BYTES = 1 << 21,
};

static void write_regions(const char *text)
{
    write_file("regions", text, strlen(text), 0644);
}

static double real_in(const json_t *object, const char *key)
{
    assert_true(json_is_real(json_object_get(object, key)));
    return json_real_value(json_object_get(object, key));
}

/* Writes "regions", and returns the weight of those in rounds that end in that digit. */
static double choose_and_weigh(const char *tool, int digit)
{
    struct outcome outcome = run_tool("-sp 0 -skip 4 -length 4M", tool, SAME_CODE);
    assert_clean(&outcome);
    run_script("cp v.bb.map serial.map", "");
    outcome = run_tool(SLICED " -skip 4 -length 4M", tool, SAME_CODE);
    assert_clean(&outcome);
    run_script("cmp v.bb.map serial.map && \"$0\" simpoint -k 4 v.bb -o regions", SUPERDBI);
    double weight = 0;
    for (char *line = run_script("grep -v '#' regions", ""); *line != '\0';) {
        long start = strtol(line, &line, 10);
        assert_int_equal(strtol(line, &line, 10), ROUND);
        weight += ((start - FIRST_ROUND) / ROUND % 10 == digit) * strtod(line, &line);
        line = strchr(line, '\n') + 1;
    }
    return weight;
}

static void test_a_long_rep_gets_a_region(void **state)
{
    (void)state;
    assert_float_equal(choose_and_weigh("bbv -interval 100K -o v.bb", 3), 0.1, 1e-6);
    assert_string_equal(run_script("grep '^# re' v.bb.map", ""),
                        "# rep 3 262143\n# rep 13 262143\n# rep 23 262143\n# rep 33 262143\n");
    struct outcome outcome = run_icount("-regions regions", SAME_CODE);
    assert_clean(&outcome);

    run_script("echo '# rep 4 many' >>v.bb.map", "");
    outcome = run(WORDS(SUPERDBI, "simpoint", "v.bb"));
    assert_exit_status(&outcome, 125);
    assert_says(&outcome, "an interval's number and 1 count should come here");
}

static void test_reuse_finds_the_misses(void **state)
{
    (void)state;
    assert_float_equal(choose_and_weigh("bbv -reuse -interval 100K -o v.bb", 7), 0.1, 1e-6);
    /* The first clearing touches the whole arena, and one line in 64 is watched. */
    long watched =
        strtol(run_script("awk '/^# reuse/ { n += $NF } END { print n }' v.bb.map", ""), NULL, 10);
    assert_in_range(watched, ARENA_BYTES / 64 / 64 - 4, ARENA_BYTES / 64 / 64 + 4);
    double whole = real_in(run_tool("", SMALL_LL, SAME_CODE).report, "LL_mpki");
    double estimate =
        real_in(run_tool("-regions regions", SMALL_LL, SAME_CODE).report, "LL_weighted_mpki");
    assert_true(fabs(estimate / whole - 1) < 0.05);
}

/* Round 3 brings the whole arena in, and round 13 finds it there. */
static void test_caches_are_warm_unless_told_otherwise(void **state)
{
    (void)state;
    write_regions("1300004 100K\n");
    struct outcome warm = run_tool(SLICED " -regions regions", "cachesim", SAME_CODE);
    assert_clean(&warm);
    assert_int_equal(number_in(warm.report, "warmup"), 1 << 30);
    assert_int_equal(number_in(warm.report, "DLmw"), 0);
    assert_int_equal(number_in(warm.report, "LL_cold_misses"), 0);
    assert_says(&warm, "weighted_result: estimate");
    assert_non_null(strstr(text_in(warm.report, "estimate"), "estimate the whole run"));

    json_t *cold = run_tool("-regions regions -warmup 0", "cachesim", SAME_CODE).report;
    assert_int_equal(number_in(cold, "warmup"), 0);
    assert_int_equal(number_in(cold, "DLmw"), ARENA_BYTES / 64);
    assert_int_equal(number_in(cold, "LL_cold_misses"), ARENA_BYTES / 64 + number_in(cold, "ILmr"));
    json_t *skipped = run_tool("-skip 1300004 -length 100K", "cachesim", SAME_CODE).report;
    assert_int_equal(number_in(skipped, "DLmw"), ARENA_BYTES / 64);
}

static void test_cold_misses_end_when_the_sets_are_full(void **state)
{
    (void)state;
    write_regions("300004 100K\n700004 100K\n");
    const char *const modes[] = {"-regions regions -warmup 0 -sp 0",
                                 "-regions regions -warmup 0 " SLICED};
    for (size_t i = 0; i < LENGTH(modes); i++) {
        assert_int_equal(
            number_in(run_tool(modes[i], SMALL_LL " -write-backs yes", SAME_CODE).report,
                      "LL_cold_misses"),
            4096);
        json_t *report =
            run_tool(modes[i], SMALL_LL " -LL 512K,8,64 -policy lru -policy fifo", SAME_CODE)
                .report;
        const json_t *configurations = json_object_get(report, "configurations");
        int64_t sum = 0;
        for (size_t each = 0; each < json_array_size(configurations); each++)
            sum += number_in(json_array_get(configurations, each), "LL_cold_misses");
        assert_int_equal(sum, 2 * (4096 + 8192));
        const json_t *regions = json_object_get(report, "regions");
        assert_int_equal(number_in(json_array_get(regions, 0), "LL_cold_misses"), 4096);
        assert_int_equal(number_in(json_array_get(regions, 1), "LL_cold_misses"), 0);
    }
}

static void test_an_estimate_is_called_one(void **state)
{
    (void)state;
    write_regions("0 100K\n");
    run_script("echo \"job: $0\" >jobs", *SAME_CODE);
    run_script("\"$0\" batch jobs -out results -regions regions -t cachesim &&"
               "grep -q '\"weighted_result\": \"estimate\"' results/summary.json",
               SUPERDBI);
    struct outcome outcome = run_tool("-regions regions -report page.html", "cachesim", SAME_CODE);
    assert_clean(&outcome);
    run_script("grep -q '<b>an estimate</b>' page.html", "");
}

/* Round 3 has 262,143 more records than instructions. It is the second region, and lies in the
 * third's warm-up. */
static void test_champsims_list_goes_by_records(void **state)
{
    (void)state;
    write_regions("200004 100K 2\n300004 100K 1\n400004 100K 1\n");
    struct outcome outcome =
        run_tool(SLICED " -regions regions -warmup 100K", "champsim -o out.trace", SAME_CODE);
    assert_clean(&outcome);
    assert_string_equal(
        run_script("cat out.trace.list", ""),
        "0.302049557 --warmup-instructions 100000 --simulation-instructions 100000 out.0.trace\n"
        "0.546925664 --warmup-instructions 100000 --simulation-instructions 362143 out.1.trace\n"
        "0.151024779 --warmup-instructions 362143 --simulation-instructions 100000 out.2.trace\n");
    run_script("cmp -i 6400000:0 -n $((64 * 362143)) out.1.trace out.2.trace &&"
               "test $(wc -c <out.1.trace) = $((64 * 462143))",
               "");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_long_rep_gets_a_region),
        cmocka_unit_test(test_reuse_finds_the_misses),
        cmocka_unit_test(test_caches_are_warm_unless_told_otherwise),
        cmocka_unit_test(test_cold_misses_end_when_the_sets_are_full),
        cmocka_unit_test(test_an_estimate_is_called_one),
        cmocka_unit_test(test_champsims_list_goes_by_records),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
