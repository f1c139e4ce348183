/* Runs every tiny program natively and under many settings. Its folder says what must hold:
 *
 *   counted/   the count is the one that the program works out by arithmetic
 *   steady/    the count is the same under every setting
 *   varying/   its inputs vary, so only its behaviour and the boundaries are checked
 *   released/  it behaves as it does natively, and the result is called not whole
 *
 * The same holds when it is recorded and replayed.
 */
#include "tests/support/command.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

enum {
    EXIT_SKIP = 77,
    MAX_PROGRAMS = 256,
};

#define SHORT_SLICES "-spmsec 1 -spmp 3"

static const char *const settings[] = {
    "-sp 0",
    SHORT_SLICES,
    "-spmsec 7 -spmp 1 -careful -no_cpuid_trap",
    "-spsysrecs 0 -spmp 8",
    "-direct",
    "-direct -spmsec 10 -careful",
};

/* libc picks other code by the unfiltered cpuid, so these are compared only with each other. */
static const char *const untrapped_settings[] = {"-cpu native -sp 0", "-cpu native -spmsec 2"};

static struct outcome run_natively(const char *program)
{
    struct outcome native = run(WORDS(program));
    if (native.status == W_EXITCODE(EXIT_SKIP, 0))
        skip();
    if (!WIFSIGNALED(native.status))
        assert_exit_status(&native, 0);
    return native;
}

static struct outcome run_exactly(const char *options, const char *program)
{
    struct outcome outcome = run_icount(options, WORDS(program));
    if (outcome.stats == NULL)
        fail_msg("%s: no statistics:\n%s", options, outcome.errors);
    assert_exact(&outcome);
    return outcome;
}

static void check_announced_count(const char *options, const char *program, int native_status)
{
    struct outcome outcome = run_exactly(options, program);
    int64_t announced;
    assert_int_equal(outcome.status & ~WCOREFLAG, native_status & ~WCOREFLAG);
    assert_int_equal(outcome.output_size, sizeof announced);
    memcpy(&announced, outcome.output, sizeof announced);
    assert_int_equal(number_in(outcome.report, "instructions"), announced);
    if (strcmp(options, SHORT_SLICES) == 0 && announced > 1000000)
        assert_true(signatures_verified(&outcome) > 0);
    /* The probe turns nearly all visits away by itself. */
    assert_in_range(number_in(json_object_get(outcome.stats, "counters"), "signature_calls"), 0,
                    1000 * number_in(outcome.stats, "slices") + announced / 1000);
}

/* Returns the count. `recorded` gets the run that made the recording. */
static int64_t record_and_replay(const char *options, const char *program, struct outcome *recorded)
{
    *recorded = run_record(options, WORDS(program));
    struct outcome replayed = run_replay("-spmp 3", "icount");
    assert_exact(&replayed);
    assert_exit_status(&replayed, 0);
    assert_int_equal(replayed.output_size, 0);
    assert_int_equal(number_in(replayed.stats, "slices"), number_in(recorded->stats, "slices"));
    return number_in(replayed.report, "instructions");
}

static void test_counted(void **state)
{
    struct outcome native = run_natively(*state);
    for (size_t i = 0; i < LENGTH(settings); i++)
        check_announced_count(settings[i], *state, native.status);
    check_announced_count(untrapped_settings[1], *state, native.status);
    struct outcome recorded;
    int64_t count = record_and_replay("-spmsec 2", *state, &recorded);
    assert_int_equal(recorded.output_size, sizeof count);
    assert_memory_equal(recorded.output, &count, sizeof count);
}

static void check_settings(const char *program, const struct outcome *native,
                           const char *const *options, size_t count, bool is_steady)
{
    int64_t serial_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct outcome outcome = run_exactly(options[i], program);
        assert_same_behaviour(&outcome, native);
        if (i == 0)
            serial_count = number_in(outcome.report, "instructions");
        if (is_steady)
            assert_int_equal(number_in(outcome.report, "instructions"), serial_count);
    }
    struct outcome recorded;
    int64_t replayed_count = record_and_replay(options[1], program, &recorded);
    assert_same_behaviour(&recorded, native);
    assert_true(!is_steady || replayed_count == serial_count);
}

static void check_all_settings(const char *program, bool is_steady)
{
    struct outcome native = run_natively(program);
    check_settings(program, &native, settings, LENGTH(settings), is_steady);
    check_settings(program, &native, untrapped_settings, LENGTH(untrapped_settings), is_steady);
}

static void test_steady(void **state)
{
    check_all_settings(*state, true);
}

static void test_varying(void **state)
{
    check_all_settings(*state, false);
}

static void test_released(void **state)
{
    struct outcome native = run_natively(*state);
    for (size_t i = 0; i < LENGTH(settings); i++) {
        struct outcome outcome = run_icount(settings[i], WORDS(*state));
        assert_not_whole(&outcome, "ran natively, unanalysed");
        assert_string_equal(outcome.output, native.output);
        assert_int_equal(number_in(outcome.stats, "program_status"), 0);
    }
    struct outcome recorded = run_record("", WORDS(*state)), replayed = run_replay("", "icount");
    assert_not_whole(&recorded, "ran natively, unanalysed");
    assert_not_whole(&replayed, "ran natively, unanalysed");
}

static size_t add_folder(struct CMUnitTest *tests, size_t count, const char *pattern,
                         CMUnitTestFunction test)
{
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        assert_true(count < MAX_PROGRAMS);
        char *path = found.gl_pathv[i];
        tests[count++] = (struct CMUnitTest){
            .name = path + strlen(PROGRAM("")), .test_func = test, .initial_state = path};
    }
    return count;
}

int main(int argc, char **argv)
{
    static struct CMUnitTest tests[MAX_PROGRAMS];
    size_t count = add_folder(tests, 0, PROGRAM("counted/*"), test_counted);
    count = add_folder(tests, count, PROGRAM("steady/*"), test_steady);
    count = add_folder(tests, count, PROGRAM("varying/*"), test_varying);
    count = add_folder(tests, count, PROGRAM("released/*"), test_released);
    return run_chosen_tests(tests, count, enter_scratch_directory, argc, argv);
}
