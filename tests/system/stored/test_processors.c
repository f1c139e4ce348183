/* A recording is replayed on another processor, or refused with the reason. tests/kernels/models.py
 * moves recordings between machines; these tests alter them, or bring one along. */
#include "tests/support/command.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define QUIRKS PROGRAM("special/quirks")

static void assert_refused(const struct outcome *outcome, const char *cause)
{
    assert_exit_status(outcome, 125);
    assert_says(outcome, "cannot replay");
    assert_says(outcome, cause);
    assert_null(outcome->report);
}

/* Rewrites the index as master/recording/FORMAT.md specifies it, with one key of the processor
 * changed. */
static void change_processor(const char *key, json_t *value)
{
    char **lines = g_strsplit(run_script("cat recording/index", ""), "\n", 0);
    FILE *index = fopen("recording/index", "w");
    fprintf(index, "%s\n", lines[0]);
    uint64_t checksum = 0;
    for (char **line = lines + 1; **line != '\0'; line++) {
        json_t *record = json_loads(strchr(*line, ' '), 0, NULL);
        json_object_set(json_object_get(record, "processor"), key, value);
        char *text = json_dumps(record, 0);
        checksum = XXH3_64bits_withSeed(text, strlen(text), checksum);
        fprintf(index, "%016" PRIx64 " %s\n", checksum, text);
        free(text);
    }
    assert_int_equal(fclose(index), 0);
}

static void test_other_processors(void **state)
{
    (void)state;
    run_record("-spmsec 10", WORDS(PROGRAM("special/phases")));
    change_processor("vendor", json_string("CentaurHauls"));
    struct outcome outcome = run_replay("", "icount");
    assert_exact(&outcome);
    outcome = run_replay("-fault flip,1,99,0x10000000", "icount");
    assert_not_whole(&outcome, "it was recorded on another processor");

    change_processor("xcr0", json_integer(1));
    outcome = run_replay("", "icount");
    assert_refused(&outcome, "saves its vector registers in another form; record with -cpu");
    change_processor("7.0.ebx", json_integer(1 << 27)); /* only Xeon Phi has it */
    outcome = run_replay("", "icount");
    assert_refused(&outcome, "this processor lacks avx512er; record with -cpu");
    outcome = run_superdbi("journal recording");
    assert_exit_status(&outcome, 0);
    assert_non_null(strstr(outcome.output, "boundary: exit"));
}

static void test_undefined_flags_may_differ(void **state)
{
    (void)state;
    if (!__builtin_cpu_supports("avx2"))
        skip();
    run_script("rm -rf recording; cp -r \"$0\" recording",
               SOURCE_DIRECTORY "/tests/recordings/emulated");
    const char *const modes[] = {"-spmp 2", "-sp 0", "-careful"};
    for (size_t i = 0; i < LENGTH(modes); i++) {
        struct outcome outcome = run_replay(modes[i], "icount");
        assert_clean(&outcome);
        assert_true(signatures_verified(&outcome) > 0);
        assert_int_equal(number_in(outcome.report, "instructions"), 2 + 3 * 10000038 + 17);
    }
}

static void test_a_quirk_is_refused_where_it_differs(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"rcpps", "rcpps"},      {"vrcpss", "rcpps"},      {"rsqrtss", "rsqrtps"},
        {"vrsqrtps", "rsqrtps"}, {"f2xm1", "f2xm1"},       {"fyl2x", "fyl2x"},
        {"fyl2xp1", "fyl2xp1"},  {"fpatan", "fpatan"},     {"fptan", "fptan"},
        {"fsin", "fsin"},        {"fcos", "fcos"},         {"fsincos", "fsincos"},
        {"xsave", "xsave"},      {"rdfsbase", "fsgsbase"}, {"kxnorw", "avx512f"}};
    json_t *other_measures = json_object();
    for (size_t i = 0; i < LENGTH(cases); i++)
        json_object_set_new(other_measures, cases[i][1], json_integer(2));
    for (size_t i = 0; i < LENGTH(cases); i++) {
        if (run(WORDS(QUIRKS, cases[i][0])).status != 0) /* this host lacks it */
            continue;
        struct outcome outcome = run_record("-cpu v2", WORDS(QUIRKS, cases[i][0]));
        assert_string_equal(outcome.output, "done\n");
        outcome = run_replay("", "icount");
        assert_exact(&outcome);
        change_processor("quirks", other_measures);
        outcome = run_replay("", "icount");
        assert_refused(&outcome, g_strdup_printf("the program uses %s, which", cases[i][1]));
    }
    run_record("-cpu v2", WORDS(QUIRKS));
    change_processor("quirks", other_measures);
    struct outcome outcome = run_replay("", "icount");
    assert_exact(&outcome);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_other_processors),
        cmocka_unit_test(test_undefined_flags_may_differ),
        cmocka_unit_test(test_a_quirk_is_refused_where_it_differs),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
