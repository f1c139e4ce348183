/* cpuid, rdrand, rdseed, rdpid, lsl and the vsyscall page are inputs on a host that traps none. */
#include "tests/support/command.h"
#include "tests/support/forbid.h"

#include <cpuid.h>
#include <glib.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

#define READS(mode) WORDS(PROGRAM("special/reads_inputs"), mode)
#define PLANTED "-no_cpuid_trap -cpu v2"

static struct features {
    unsigned eax, ebx, ecx, edx;
} leaf_7;

static bool has_keys(void)
{
    return leaf_7.ecx & bit_OSPKE;
}

static void skip_without_keys(void)
{
    if (!has_keys())
        skip();
}

static void skip_without_vsyscalls(void)
{
    if (run(READS("vsyscalls")).status != 0)
        skip();
}

static void skip_without_generators(void)
{
    if (!(leaf_7.ebx & bit_RDSEED))
        skip();
}

static bool is_all_trapped(const struct outcome *outcome)
{
    return json_is_true(json_object_get(outcome->stats, "cpuid_trapped"));
}

/* Runs the mode sliced in two ways and from a recording. `output` may be NULL. The program has
 * bytes that may be data, so all of it is trapped only where those can be guarded. */
static void check_mode(const char *mode, const char *output, bool is_trapped)
{
    const struct outcome outcomes[] = {run_icount(PLANTED " -sp 0", READS(mode)),
                                       run_icount(PLANTED " -spmsec 1", READS(mode)),
                                       run_record(PLANTED " -spmsec 2", READS(mode))};
    const struct outcome replayed = run_replay("", "icount");
    for (size_t i = 0; i < LENGTH(outcomes); i++) {
        assert_exit_status(&outcomes[i], 0);
        if (output != NULL)
            assert_string_equal(outcomes[i].output, output);
        assert_int_equal(is_all_trapped(&outcomes[i]), is_trapped);
        if (!is_trapped)
            assert_says(&outcomes[i], "-cpu does not hold there");
    }
    assert_exact(&outcomes[0]);
    assert_exact(&outcomes[1]);
    assert_exact(&replayed);
    assert_int_equal(is_all_trapped(&replayed), is_trapped);
}

static void assert_journal_has(const char *pattern)
{
    const char *text = run_superdbi("journal recording").output;
    if (!g_regex_match_simple(pattern, text, 0, 0))
        fail_msg("the journal lacks '%s'", pattern);
}

static void test_random_numbers(void **state)
{
    (void)state;
    skip_without_generators();
    check_mode("numbers", NULL, has_keys());
    assert_string_not_equal(run_icount("", READS("numbers")).output,
                            run_icount("", READS("numbers")).output);
    g_auto(GStrv) drawn = g_strsplit(run_record("", READS("numbers")).output, " ", 0);
    assert_journal_has(g_strdup_printf("rdrand gives r13=0x%s flags=0x1;", drawn[0]));
    assert_journal_has(g_strdup_printf("rdseed gives rbx=0x%s flags=0x1;", drawn[3]));
}

static void test_cpu_numbers_follow_affinity(void **state)
{
    (void)state;
    check_mode("cpus", run(READS("cpus")).output, has_keys());
    assert_journal_has("lsl gives r10=0xffffffff ");
}

static void test_vsyscalls(void **state)
{
    (void)state;
    skip_without_vsyscalls();
    check_mode("vsyscalls", "1 1 1 ", has_keys());
    assert_journal_has(
        "vsyscall\\(0x[0-9a-f]+, 0\\) = 0; at .* rip=0xffffffffff600000 .*\n +\\d+ write");
    assert_string_equal(run_icount("-repeatable", READS("vsyscalls")).output, "0 0 0 ");
}

static void check_repeats(const char *mode)
{
    const struct outcome first = run_tool("-repeatable -sp 0", TOOL("fingerprint"), READS(mode));
    const struct outcome second =
        run_tool("-repeatable -spmsec 1", TOOL("fingerprint"), READS(mode));
    assert_exit_status(&first, 0);
    assert_string_equal(first.output, second.output);
    assert_same_report(&first, &second);
}

static void test_repeatable(void **state)
{
    (void)state;
    check_repeats("cpus");
    assert_string_equal(run_icount("-repeatable", READS("cpu")).output, "0 ");
    skip_without_generators();
    check_repeats("numbers");
}

/* A window starts and ends at each of the instructions around the inputs. */
static void test_windows_end_at_inputs(void **state)
{
    (void)state;
    run_script("rm -rf recording; cp -r \"$0\" recording",
               SOURCE_DIRECTORY "/tests/recordings/version-2");
    for (int skipped = 10; skipped < 24; skipped++) {
        g_autofree char *options = g_strdup_printf("-skip %d -length 2", skipped);
        const struct outcome outcome = run_replay(options, "icount");
        assert_clean(&outcome);
        assert_int_equal(number_in(outcome.report, "instructions"), 2);
    }
}

static void test_actions_see_what_was_before_and_what_came(void **state)
{
    (void)state;
    run_script("rm -rf recording; cp -r \"$0\" recording",
               SOURCE_DIRECTORY "/tests/recordings/version-2");
    const struct outcome outcome = run_replay("", TOOL("around_inputs"));
    assert_clean(&outcome);
    assert_int_equal(number_in(outcome.report, "r12_before"), 0);
    assert_int_equal(number_in(outcome.report, "r12_after"), 0x2086c65c91eee243);
}

static void test_program_reads_its_own_bytes(void **state)
{
    (void)state;
    skip_without_keys();
    check_mode("reads", "trapped trapped trapped ", true);
    check_mode("signals", "trapped ", true);
    check_mode("look-alikes", "trapped ", true);
}

static void test_page_that_is_read_all_the_time_loses_its_traps(void **state)
{
    (void)state;
    skip_without_keys();
    const struct outcome outcome = run_icount(PLANTED, READS("rereads"));
    assert_exact(&outcome);
    assert_string_equal(outcome.output, "trapped real trapped ");
    assert_false(is_all_trapped(&outcome));
}

static void test_code_that_changes(void **state)
{
    (void)state;
    skip_without_keys();
    check_mode("rewrites", "trapped trapped trapped ", true);
    check_mode("generates", "trapped trapped ", true);
    check_mode("loads", "avx 0 avx 0 ", true);
}

static void test_writable_code_sees_its_own_core(void **state)
{
    (void)state;
    const char *cpus = run(READS("cpus")).output;
    check_mode("writable", g_strconcat(cpus, "real trapped ", NULL), false);
    if (strchr(cpus, ' ')[1] != '\0')
        assert_journal_has("core with \\d+ answers of its own, to the leaves 0x1\\b");
}

static void test_threads_children_and_blocked_signals(void **state)
{
    (void)state;
    skip_without_keys();
    check_mode("others", "trapped trapped trapped ", true);
}

static void test_release_takes_all_out(void **state)
{
    (void)state;
    const struct outcome outcome = run_record(PLANTED, READS("released"));
    assert_not_whole(&outcome, "adopts orphans");
    assert_string_equal(outcome.output, "trapped real real ");
    assert_int_equal(number_in(outcome.stats, "program_status"), 0);
}

static void test_core_file_has_the_programs_code(void **state)
{
    (void)state;
    const struct outcome outcome = run_icount(PLANTED, READS("dumps"));
    assert_exact(&outcome);
    assert_string_equal(outcome.output, "trapped ");
    if (run_script("ls | grep '^core' || true", "")[0] == '\0') /* the host puts it elsewhere */
        skip();
    const char *shown = run_script("gdb -nx -batch -ex 'x/6i ask' \"$0\" core* 2>&1; rm core*",
                                   PROGRAM("special/reads_inputs"));
    assert_non_null(strstr(shown, "cpuid"));
}

/* What may be data gets no trap. */
static void test_without_protection_keys(void **state)
{
    (void)state;
    const struct outcome outcome =
        run_tool_prepared(PLANTED, "icount", READS("look-alikes"), forbid_keys);
    assert_exact(&outcome);
    assert_exit_status(&outcome, 0);
    assert_string_equal(outcome.output, "trapped ");
    assert_false(is_all_trapped(&outcome));
}

/* The traps are taken out first, which takes no call where there is no guard. */
static void test_fatal_signal_is_kept_without_keys(void **state)
{
    (void)state;
    const struct outcome outcome = run_tool_prepared(PLANTED, "icount", READS("ends"), forbid_keys);
    assert_clean(&outcome);
    assert_string_equal(outcome.output, "trapped ");
    assert_int_equal(outcome.status, SIGTERM);
}

static void test_processes_spread_over_cores(void **state)
{
    (void)state;
    cpu_set_t cpus;
    skip_without_keys();
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) < 2)
        skip();
    const struct outcome outcome = run_icount("-no_cpuid_trap -spmsec 20", READS("spreads"));
    assert_exit_status(&outcome, 0);
    assert_exact(&outcome);
}

static void test_cpuids_in_a_row_share_a_stop(void **state)
{
    (void)state;
    const struct outcome quick = run_icount(PLANTED, READS("row"));
    const struct outcome careful = run_icount(PLANTED " -careful", READS("row"));
    assert_same_report(&quick, &careful);
    assert_string_equal(quick.output, careful.output);
    assert_true(number_in(quick.stats, "stops_spared") > 900);
    assert_int_equal(number_in(careful.stats, "stops_spared"), 0);
}

static void test_native_cpu_hides_nothing(void **state)
{
    (void)state;
    const char *const *program = WORDS(PROGRAM("special/shows_inputs"), "cpu");
    const struct outcome outcome = run_icount("-cpu native", program);
    assert_exact(&outcome);
    assert_string_equal(outcome.output, run(program).output);
    assert_false(is_all_trapped(&outcome));
}

int main(int argc, char **argv)
{
    __get_cpuid_count(7, 0, &leaf_7.eax, &leaf_7.ebx, &leaf_7.ecx, &leaf_7.edx);
    if (leaf_7.ecx & bit_RDPID)
        setenv("HAS_RDPID", "1", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_numbers),
        cmocka_unit_test(test_cpu_numbers_follow_affinity),
        cmocka_unit_test(test_vsyscalls),
        cmocka_unit_test(test_repeatable),
        cmocka_unit_test(test_windows_end_at_inputs),
        cmocka_unit_test(test_actions_see_what_was_before_and_what_came),
        cmocka_unit_test(test_program_reads_its_own_bytes),
        cmocka_unit_test(test_page_that_is_read_all_the_time_loses_its_traps),
        cmocka_unit_test(test_code_that_changes),
        cmocka_unit_test(test_writable_code_sees_its_own_core),
        cmocka_unit_test(test_threads_children_and_blocked_signals),
        cmocka_unit_test(test_release_takes_all_out),
        cmocka_unit_test(test_core_file_has_the_programs_code),
        cmocka_unit_test(test_without_protection_keys),
        cmocka_unit_test(test_fatal_signal_is_kept_without_keys),
        cmocka_unit_test(test_processes_spread_over_cores),
        cmocka_unit_test(test_cpuids_in_a_row_share_a_stop),
        cmocka_unit_test(test_native_cpu_hides_nothing),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
