/* cachesim against Cachegrind, and every bundled tool against its own serial run. */
#include "tests/support/command.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#define SLICED "-spmsec 1 -spmp 3"
#define SUBJECT WORDS(PROGRAM("special/subject"))
#define QUERY                                                                          \
    "with recursive r(i) as (select 1 union all select i + 1 from r where i < 30000) " \
    "select count(distinct i * i % 10007) from r"
#define SQLITE WORDS("sqlite3", ":memory:", QUERY)

static const char *const events[] = {"Ir",   "I1mr", "ILmr", "Dr",  "D1mr",
                                     "DLmr", "Dw",   "D1mw", "DLmw"};

static void compare_with_cachegrind(const char *program, const char *geometry)
{
    char script[256], tool[256];
    snprintf(
        script, sizeof script,
        "valgrind -q --tool=cachegrind --cache-sim=yes %s --cachegrind-out-file=theirs \"$0\" && "
        "sed -n 's/^summary://p' theirs",
        geometry);
    snprintf(tool, sizeof tool, "cachesim %s", geometry);
    char *theirs = run_script(script, program);
    struct outcome ours = run_tool(SLICED, tool, WORDS(program));
    assert_exact(&ours);
    for (size_t i = 0; i < LENGTH(events); i++) {
        int64_t expected = strtol(theirs, &theirs, 10);
        assert_true(expected > 0);
        /* Cachegrind counts each repetition as an instruction. */
        if (i > 0 || strstr(program, "strings") == NULL)
            assert_int_equal(number_in(ours.report, events[i]), expected);
    }
}

static void test_cachesim_equals_cachegrind(void **state)
{
    (void)state;
    glob_t programs;
    assert_int_equal(glob(PROGRAM("cached/*"), 0, NULL, &programs), 0);
    for (size_t i = 0; i < programs.gl_pathc; i++) {
        compare_with_cachegrind(programs.gl_pathv[i],
                                "--I1=32768,8,64 --D1=32768,8,64 --LL=1048576,16,64");
        compare_with_cachegrind(programs.gl_pathv[i],
                                "--I1=1024,1,32 --D1=6144,3,32 --LL=65536,4,128");
    }
}

/* Returns the sliced run's report. The main output is left in the file `sliced`. */
static json_t *check_against_serial(const char *tool, const char *const *program)
{
    char words[512];
    snprintf(words, sizeof words, "%s -o serial", tool);
    struct outcome serial = run_tool("-repeatable -sp 0", words, program);
    snprintf(words, sizeof words, "%s -o sliced", tool);
    struct outcome direct = run_tool("-repeatable -direct", words, program);
    assert_same_report(&serial, &direct);
    run_script("cmp serial sliced", "");
    struct outcome sliced = run_tool("-repeatable " SLICED, words, program);
    assert_same_report(&sliced, &serial);
    assert_true(signatures_verified(&sliced) > 0);
    run_script("cmp serial sliced", "");
    return sliced.report;
}

static const json_t *find_item(const json_t *report, const char *list, const char *key,
                               const char *name)
{
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(report, list), index, item) {
        if (strcmp(text_in(item, key), name) == 0)
            return item;
    }
    fail_msg("%s has no %s", list, name);
    return NULL;
}

static void test_cachesim_with_every_level(void **state)
{
    (void)state;
    json_t *report = check_against_serial(
        "cachesim -D1 8K,2,64 -D1 32K,8,64 -L2 64K,4,64 -L2 none -LL 256K,8,64 -STLB 64,4,4K",
        SQLITE);
    json_t *configs = json_object_get(report, "configurations");
    assert_int_equal(json_array_size(configs), 4);
    assert_int_equal(number_in(report, "D2mr"), number_in(json_array_get(configs, 0), "D2mr"));
    assert_true(number_in(report, "DSmr") > 0);

    json_t *alone = run_tool("-repeatable", "cachesim -LL 256K,8,64", SQLITE).report;
    for (size_t i = 0; i < LENGTH(events); i++)
        assert_int_equal(number_in(json_array_get(configs, 3), events[i]),
                         number_in(alone, events[i]));
    double misses = (double)(number_in(alone, "D1mr") + number_in(alone, "D1mw"));
    assert_float_equal(json_real_value(json_object_get(alone, "D1_mpki")),
                       1000 * misses / (double)number_in(alone, "Ir"), 1e-4);
    assert_int_equal(number_in(alone, "Ir"),
                     number_in(run_icount("-repeatable", SQLITE).report, "instructions"));
}

static void test_cachesim_with_plugins(void **state)
{
    (void)state;
    json_t *report = check_against_serial(
        "cachesim -LL 64K,8,64 -policy lru -policy lru.so -policy fifo -policy plru -policy srrip "
        "-prefetcher none -prefetcher next-line",
        SQLITE);
    int64_t misses[10];
    for (size_t i = 0; i < LENGTH(misses); i++) {
        const json_t *config = json_array_get(json_object_get(report, "configurations"), i);
        misses[i] =
            number_in(config, "ILmr") + number_in(config, "DLmr") + number_in(config, "DLmw");
        assert_int_equal(number_in(config, "prefetches") > 0, i % 2);
        for (size_t earlier = 0; earlier < i; earlier++) /* only the two LRUs are alike */
            assert_int_equal(misses[i] == misses[earlier], i < 4 && earlier == i - 2);
    }
}

static void test_cachesim_by_function_and_line(void **state)
{
    (void)state;
    const json_t *specimen =
        find_item(check_against_serial("cachesim", SUBJECT), "functions", "function", "specimen");
    assert_int_equal(number_in(specimen, "Ir"), 2000);
    assert_int_equal(number_in(specimen, "Dr"), 2000);
    assert_int_equal(number_in(specimen, "Dw"), 0);
    run_script("cg_annotate --show=Ir --threshold=0 --auto=yes sliced >text 2>warnings && "
               "grep -q '^ *2,000 .*:specimen$' text && grep -q '^ *[1-9],000 .* return 2 \\* a + "
               "h;' text &&"
               "! grep -i 'summary' warnings",
               "");
}

static void test_profile(void **state)
{
    (void)state;
    json_t *report = check_against_serial("profile", SUBJECT);
    assert_int_equal(number_in(report, "instructions"),
                     number_in(run_icount("-repeatable", SUBJECT).report, "instructions"));
    assert_int_equal(
        number_in(find_item(report, "functions", "function", "specimen"), "instructions"), 2000);
    run_script("callgrind_annotate --threshold=100 --auto=yes sliced >text 2>warnings && "
               "grep -q '^ *2,000 .*:specimen ' text && grep -q '^ *[1-9],000 .* return 2 \\* a + "
               "h;' text &&"
               "! grep . warnings",
               "");
}

static void test_opcodemix(void **state)
{
    (void)state;
    struct outcome outcome = run_tool(SLICED, "opcodemix", WORDS(PROGRAM("cached/scattered")));
    assert_exact(&outcome);
    const json_t *report = outcome.report;
    const struct {
        const char *list, *key, *name;
        int64_t count;
    } expected[] = {
        {"mnemonics", "mnemonic", "imul", 3 * 400000},
        {"mnemonics", "mnemonic", "syscall", 1},
        {"categories", "category", "COND_BR", 400000},
        {"extensions", "extension", "SSE2", 2 * 400000},
    };
    for (size_t i = 0; i < LENGTH(expected); i++)
        assert_int_equal(
            number_in(find_item(report, expected[i].list, expected[i].key, expected[i].name),
                      "instructions"),
            expected[i].count);
    check_against_serial("opcodemix", SQLITE);
}

/* Faults, signals, rewritten code and long repetitions, with actions on every access. */
static void test_cachesim_on_hard_programs(void **state)
{
    (void)state;
    const char *const programs[] = {PROGRAM("counted/faults"),
                                    PROGRAM("counted/rewrites_code"),
                                    PROGRAM("counted/dies_of_fault"),
                                    PROGRAM("steady/own_signals"),
                                    PROGRAM("steady/state_saves"),
                                    PROGRAM("steady/changing_code"),
                                    PROGRAM("steady/executes_itself"),
                                    PROGRAM("steady/deep_stack"),
                                    PROGRAM("steady/code_past_file_end"),
                                    PROGRAM("counted/alignment_checks")};
    for (size_t i = 0; i < LENGTH(programs); i++) {
        struct outcome serial = run_tool("-repeatable -sp 0", "cachesim", WORDS(programs[i]));
        struct outcome direct = run_tool("-repeatable -direct", "cachesim", WORDS(programs[i]));
        assert_same_report(&serial, &direct);
        struct outcome sliced = run_tool("-repeatable " SLICED, "cachesim", WORDS(programs[i]));
        assert_same_report(&sliced, &serial);
        assert_int_equal(
            number_in(sliced.report, "Ir"),
            number_in(run_icount("-repeatable", WORDS(programs[i])).report, "instructions"));
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cachesim_equals_cachegrind),
        cmocka_unit_test(test_cachesim_with_every_level),
        cmocka_unit_test(test_cachesim_with_plugins),
        cmocka_unit_test(test_cachesim_by_function_and_line),
        cmocka_unit_test(test_cachesim_on_hard_programs),
        cmocka_unit_test(test_profile),
        cmocka_unit_test(test_opcodemix),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
