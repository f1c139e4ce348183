/* The options, outputs and exit statuses of the main command line. */
#include "tests/support/command.h"

#include <asm/prctl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOWS(what) WORDS(PROGRAM("special/shows_inputs"), what)

static int64_t boundaries_for(const struct outcome *outcome, const char *reason)
{
    return number_in(json_object_get(outcome->stats, "boundaries_by_reason"), reason);
}

static void test_help_and_version(void **state)
{
    (void)state;
    struct outcome help = run(WORDS(SUPERDBI, "--help"));
    assert_exit_status(&help, 0);
    assert_non_null(strstr(help.output, "-spsysrecs N"));
    assert_string_equal(run(WORDS(SUPERDBI, "-help")).output, help.output);
    assert_memory_equal(run(WORDS(SUPERDBI, "--version")).output, "superdbi 0.", 11);
}

static void test_spellings_and_tool_name_change_nothing(void **state)
{
    (void)state;
    struct outcome plain = run_icount("", WORDS("true"));
    struct outcome other = run_tool("--spmp=3 --spmem 1.5GiB -sp 1 -xyzzy",
                                    BUILD_DIRECTORY "/lib/superdbi/tools/icount.so", WORDS("true"));
    assert_exact(&other);
    assert_int_equal(number_in(other.stats, "lanes"), 3);
    assert_int_equal(number_in(other.stats, "memory_limit_bytes"), 3 << 29);
    assert_int_equal(number_in(other.report, "instructions"),
                     number_in(plain.report, "instructions"));
}

static void test_exit_statuses(void **state)
{
    (void)state;
    struct outcome outcome = run_icount("", WORDS("sh", "-c", "exit 42"));
    assert_exit_status(&outcome, 42);
    assert_says(&outcome, "every boundary verified");
    outcome = run_icount("", WORDS("sh", "-c", "kill -TERM $$"));
    assert_int_equal(outcome.status, SIGTERM);
    assert_exact(&outcome);
}

static void test_script_runs(void **state)
{
    (void)state;
    const char script[] = "#!/usr/bin/env sh\necho \"$1\"\n";
    write_file("script", script, strlen(script), 0755);
    struct outcome outcome = run_icount("", WORDS("./script", "-- a b"));
    assert_exact(&outcome);
    assert_string_equal(outcome.output, "-- a b\n");
}

static void test_output_files(void **state)
{
    (void)state;
    struct outcome outcome =
        run(WORDS(SUPERDBI, "-q", "-t", "icount", "-o", "count.%p", "--", "sh", "-c", "printf $$"));
    char name[64];
    snprintf(name, sizeof name, "count.%s", outcome.output);
    assert_memory_equal(outcome.errors, "icount: instructions: ", 22);
    assert_string_equal(run(WORDS("sed", "s/^/icount: /", name)).output, outcome.errors);
    outcome = run(WORDS(SUPERDBI, "-t", "icount", "-json", "/dev/stdout", "--", "true"));
    assert_true(number_in(json_loads(outcome.output, 0, NULL), "instructions") > 0);
}

static void test_json_says_how_it_came_about(void **state)
{
    (void)state;
    struct outcome outcome = run_icount("-spmp 2", WORDS("true", "caf\xe9 \"\xc3\xa9\""));
    const char *option, *argument, *checksum, *ignored;
    assert_int_equal(json_unpack(outcome.report, "{s{ss ss ss s[s] s[ss]}}", "run", "version",
                                 &ignored, "cpu", &ignored, "executable_xxh128", &checksum,
                                 "options", &option, "command", &ignored, &argument),
                     0);
    assert_string_equal(option, "-spmp");
    assert_string_equal(argument, "caf\xef\xbf\xbd \"\xc3\xa9\"");
    assert_int_equal(strlen(checksum), 32);
    double seconds, start, end;
    int lane;
    assert_int_equal(json_unpack(outcome.stats, "{sf sf sf s[{si sf sf ss}]}", "wall_s", &seconds,
                                 "master_cpu_s", &seconds, "lanes_cpu_s", &seconds, "timeline",
                                 "lane", &lane, "start", &start, "end", &end, "reason", &ignored),
                     0);
    assert_true(lane == 0 && start < end);
}

static void test_call_limit(void **state)
{
    (void)state;
    const char *const *program = WORDS(PROGRAM("counted/file_offset")); /* 304 and an exit */
    struct outcome outcome = run_icount("-spsysrecs 50 -spmsec 100000", program);
    assert_exact(&outcome);
    assert_int_equal(boundaries_for(&outcome, "spsysrecs"), 6);
    outcome = run_icount("-spsysrecs 0 -spmsec 100000", program);
    assert_int_equal(boundaries_for(&outcome, "spsysrecs"), 304);
}

static void test_memory_limit_cuts_early(void **state)
{
    (void)state;
    const char *const *program = WORDS(PROGRAM("special/rewrites_memory"));
    struct outcome roomy = run_icount("-spmsec 100000", program);
    struct outcome tight = run_icount("-spmsec 100000 -spmem 32M", program);
    assert_exact(&tight);
    assert_int_equal(number_in(roomy.stats, "slices"), 1);
    assert_true(boundaries_for(&tight, "memory") > 1);
    assert_says(&tight, "-spmem");
    assert_null(strstr(roomy.errors, "-spmem"));
    assert_int_equal(number_in(tight.report, "instructions"),
                     number_in(roomy.report, "instructions"));
}

static bool outputs_repeat(const char *options, const char *const *program)
{
    struct outcome first = run_icount(options, program), second = run_icount(options, program);
    assert_exit_status(&first, 0);
    assert_exact(&first);
    return strcmp(first.output, second.output) == 0;
}

static void test_repeatable(void **state)
{
    (void)state;
    assert_true(outputs_repeat("-repeatable", SHOWS("inputs")));
    assert_false(outputs_repeat("", SHOWS("inputs")));
    assert_true(outputs_repeat("-repeatable", SHOWS("deadline")));
}

static void test_address_randomisation(void **state)
{
    (void)state;
    if (strcmp(run(SHOWS("addresses")).output, run(SHOWS("addresses")).output) == 0 ||
        strstr(run_icount("", WORDS("true")).errors, "keeps address randomisation on") != NULL)
        skip();
    assert_true(outputs_repeat("", SHOWS("addresses")));
    assert_false(outputs_repeat("-aslr", SHOWS("addresses")));
}

static void test_rseq_is_refused(void **state)
{
    (void)state;
    struct outcome outcome = run_icount("", SHOWS("rseq"));
    assert_exit_status(&outcome, 0);
}

static void test_cpu_levels(void **state)
{
    (void)state;
    assert_memory_equal(run_icount("", SHOWS("cpu")).output, "rdrand 0", 8);
    const char *const levels[][2] = {
        {"-cpu x86-64-v2", "rdrand 0 avx2 0 avx512 0 level-2 cache 1048576\n"},
        {"-cpu v3", "rdrand 0 avx2 1 avx512 0 level-2 cache 1048576\n"},
        {"-cpu v4", "rdrand 0 avx2 1 avx512 1 level-2 cache 1048576\n"},
    };
    size_t supported = 1 + !!__builtin_cpu_supports("avx2") + !!__builtin_cpu_supports("avx512bw");
    for (size_t i = 0; i < LENGTH(levels); i++) {
        struct outcome outcome = run_icount(levels[i][0], SHOWS("cpu"));
        if (i < supported) {
            assert_exact(&outcome);
            assert_string_equal(outcome.output, levels[i][1]);
        } else {
            assert_says(&outcome, "this processor lacks");
        }
    }
}

static void test_slices_are_reduced_in_order(void **state)
{
    (void)state;
    struct outcome outcome =
        run_tool("-spmsec 1 -spmp 8", TOOL("order"), WORDS(PROGRAM("counted/rising_addresses")));
    assert_exact(&outcome);
    assert_int_equal(number_in(outcome.report, "slices"), number_in(outcome.stats, "slices"));
    assert_true(number_in(outcome.report, "rises") > 3);
    assert_int_equal(number_in(outcome.report, "falls"), 0);
}

static void test_tool_without_reduce_keeps_its_state(void **state)
{
    (void)state;
    const char *const *program = WORDS("sh", "-c", "cd /; echo a; echo b");
    struct outcome outcome = run_tool("-repeatable -spsysrecs 3", TOOL("serial"), program);
    assert_exact(&outcome);
    assert_says(&outcome, "has no reduce");
    assert_true(number_in(outcome.stats, "slices") > 5);
    struct stat log;
    assert_int_equal(stat("blocks.log", &log), 0);
    assert_int_equal(log.st_size, 17 * number_in(outcome.report, "blocks"));
    assert_int_equal(number_in(outcome.report, "blocks"),
                     number_in(json_object_get(outcome.stats, "counters"), "blocks_translated"));
}

static void test_progress_line_only_on_terminal(void **state)
{
    (void)state;
    const char *const *words = WORDS(SUPERDBI, "-t", "icount", "--", "sleep", "2");
    assert_non_null(strstr(run_on_terminal(words), "slices merged"));
    assert_null(strstr(run(words).errors, "slices merged"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_help_and_version),
        cmocka_unit_test(test_spellings_and_tool_name_change_nothing),
        cmocka_unit_test(test_exit_statuses),
        cmocka_unit_test(test_script_runs),
        cmocka_unit_test(test_output_files),
        cmocka_unit_test(test_json_says_how_it_came_about),
        cmocka_unit_test(test_call_limit),
        cmocka_unit_test(test_memory_limit_cuts_early),
        cmocka_unit_test(test_repeatable),
        cmocka_unit_test(test_address_randomisation),
        cmocka_unit_test(test_rseq_is_refused),
        cmocka_unit_test(test_cpu_levels),
        cmocka_unit_test(test_slices_are_reduced_in_order),
        cmocka_unit_test(test_tool_without_reduce_keeps_its_state),
        cmocka_unit_test(test_progress_line_only_on_terminal),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
