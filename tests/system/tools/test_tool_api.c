/* Tools that use each part of the API get the values that follow from the programs' source. */
#include "tests/support/command.h"

#include <stdlib.h>
#include <string.h>
#include <superdbi.h>
#include <unistd.h>

#define SUBJECT PROGRAM("special/subject")
#define COUNTDOWN WORDS(PROGRAM("cached/scattered"))
#define BIT(reg) ((int64_t)1 << (reg))

static const char *const settings[] = {"-sp 0", "-spmsec 1 -spmp 3", "-spsysrecs 0 -careful",
                                       "-direct -spmsec 10"};

static void check_functions(const char *options, const char *program, bool has_lines)
{
    struct outcome outcome = run_tool(options, TOOL("functions"), WORDS(program));
    const json_t *facts = outcome.report;
    assert_exact(&outcome);
    assert_int_equal(number_in(facts, "entries"), 1000);
    assert_int_equal(number_in(facts, "first_arguments"), 999 * 1000 / 2);
    assert_int_equal(number_in(facts, "last_arguments"), 7 * 1000);
    assert_int_equal(number_in(facts, "results"), 999 * 1000 + 7 * 1000);
    assert_int_equal(number_in(facts, "words_read"), 1000);
    assert_int_equal(number_in(facts, "bad_reads"), 0);
    assert_int_equal(number_in(facts, "accesses_to_ledger"), 1000);
    assert_in_range(number_in(facts, "function_count"), 4, 20);
    assert_string_equal(basename(text_in(facts, "image")), basename(program));
    assert_string_equal(text_in(facts, "disassembly"), "add [rdi+0x08], rsi");
    assert_string_equal(text_in(facts, "mnemonic"), "add");
    assert_string_equal(text_in(facts, "category"), "BINARY");
    assert_int_equal(number_in(facts, "reads"), BIT(SDBI_RDI) | BIT(SDBI_RSI));
    assert_int_equal(number_in(facts, "writes"), BIT(SDBI_FLAGS));
    assert_string_equal(text_in(facts, "file"),
                        has_lines ? SOURCE_DIRECTORY "/tests/programs/special/subject.c" : "");
    if (!has_lines)
        return;
    struct outcome found =
        run(WORDS("grep", "-n", "noinline)) long weigh", text_in(facts, "file")));
    assert_in_range(number_in(facts, "line") - strtol(found.output, NULL, 10), 0, 3);
}

static void test_functions_and_instructions(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(settings); i++)
        check_functions(settings[i], SUBJECT, true);
    check_functions("-aslr", SUBJECT, true);
}

static void test_separate_debug_files(void **state)
{
    (void)state;
    run_script("objcopy --only-keep-debug --compress-debug-sections \"$0\" subject.debug &&"
               "strip -o by-id \"$0\" && strip -g -o no-lines \"$0\" &&"
               "objcopy -R .note.gnu.build-id --add-gnu-debuglink=subject.debug by-id by-link &&"
               "id=$(readelf -n by-id | sed -n 's,.*Build ID: \\(..\\),\\1/,p') &&"
               "install -D subject.debug store/.build-id/$id.debug",
               SUBJECT);
    check_functions("", "./by-link", true);
    check_functions("", "./no-lines", false);
    setenv("SUPERDBI_DEBUG_PATH", "/nowhere:store", 1);
    check_functions("", "./by-id", true);
    unsetenv("SUPERDBI_DEBUG_PATH");

    run_script("echo stale >>subject.debug", "");
    assert_int_equal(
        number_in(run_tool("", TOOL("functions"), WORDS("./by-link")).report, "entries"), 0);
}

static void test_system_calls(void **state)
{
    (void)state;
    int64_t checksum = 0;
    for (size_t i = 0; i < LENGTH(settings); i++) {
        struct outcome outcome = run_tool(settings[i], TOOL("syscalls"), WORDS("env", SUBJECT));
        assert_exact(&outcome);
        assert_int_equal(number_in(outcome.report, "calls"), number_in(outcome.stats, "syscalls"));
        /* All but execve and exit_group. */
        assert_int_equal(number_in(outcome.report, "returns"),
                         number_in(outcome.report, "calls") - 2);
        assert_int_equal(number_in(outcome.report, "unpaired"), 0);
        assert_int_equal(number_in(outcome.report, "ticks"), 10);
        assert_int_equal(number_in(outcome.report, "unknown_arguments"), 4500);
        checksum = i == 0 ? number_in(outcome.report, "checksum") : checksum;
        assert_int_equal(number_in(outcome.report, "checksum"), checksum);
    }
}

static void assert_odd_and_even(const json_t *report, const char *name, int64_t odd, int64_t even)
{
    assert_int_equal(number_in(json_object_get(report, name), "odd"), odd);
    assert_int_equal(number_in(json_object_get(report, name), "even"), even);
}

static void test_tables_and_data(void **state)
{
    (void)state;
    setenv("TMPDIR", ".", 1);
    for (size_t i = 0; i < LENGTH(settings); i++) {
        struct outcome outcome = run_tool(settings[i], TOOL("results"), COUNTDOWN);
        assert_exact(&outcome);
        assert_int_equal(number_in(outcome.report, "values"), 400000);
        assert_int_equal(number_in(outcome.report, "out_of_order"), 0);
        assert_int_equal(number_in(outcome.report, "misnumbered"), 0);
        assert_odd_and_even(outcome.report, "sum", 200000L * 200000, 200000L * 200001);
        assert_odd_and_even(outcome.report, "min", 1, 2);
        assert_odd_and_even(outcome.report, "max", 399999, 400000);
        assert_odd_and_even(outcome.report, "union", (1 << 19) - 1, (1 << 19) - 2);
    }
    assert_string_equal(run(WORDS("find", "-name", "superdbi-*")).output, "");
    setenv("TMPDIR", "/nowhere", 1);
    struct outcome outcome = run_tool("-spmsec 5000", TOOL("results"), COUNTDOWN);
    unsetenv("TMPDIR");
    assert_not_whole(&outcome, "cannot be kept in /nowhere");
}

static void test_sampling(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2; i++) {
        struct outcome outcome = run_tool(settings[i], TOOL("sampler"), WORDS(SUBJECT));
        assert_exit_status(&outcome, 0);
        assert_string_equal(text_in(outcome.report, "result"), "sample");
        assert_says(&outcome, "the result is a sample");
        int64_t counted = number_in(outcome.report, "by_call");
        assert_int_equal(number_in(outcome.report, "by_block"), counted);
        assert_in_range(counted, i == 0 ? 1000 : 10000,
                        i == 0 ? 1000 : 1000 * number_in(outcome.stats, "slices"));
    }
}

static void test_routine_may_use_any_library(void **state)
{
    (void)state;
    const char *const programs[] = {SUBJECT, PROGRAM("steady/machine_state")};
    for (size_t i = 0; i < 2 * LENGTH(programs); i++) {
        struct outcome outcome =
            run_tool(settings[i % 2], TOOL("libraries"), WORDS(programs[i / 2]));
        assert_exact(&outcome);
        assert_true(number_in(outcome.report, "done") > 100);
        assert_int_equal(number_in(outcome.report, "done"), number_in(outcome.report, "expected"));
    }
}

/* The program runs code that it cannot read. */
static void test_full_calls(void **state)
{
    (void)state;
    const char *source = "#include <sys/mman.h>\n"
                         "int main(void) {"
                         "    char *code = mmap(0, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);"
                         "    *code = 0xc3;"
                         "    mprotect(code, 1, PROT_EXEC);"
                         "    ((void (*)(void))code)();"
                         "}";
    write_file("unreadable.c", source, strlen(source), 0644);
    run_script("cc \"$0\".c -o \"$0\"", "unreadable");
    run_script("for n in 0 1; do echo \"long number(void) { return $n; }\" |"
               "cc -shared -fPIC -x c - -o plugin$n.so; done",
               "");
    int64_t calls = 0;
    for (size_t i = 0; i < 2; i++) {
        struct outcome outcome = run_tool(i == 0 ? "-sp 0" : "-sp 0 -careful", TOOL("full_calls"),
                                          WORDS("./unreadable"));
        assert_exact(&outcome);
        calls = i == 0 ? number_in(outcome.report, "calls") : calls;
        assert_true(calls > 10000);
        assert_int_equal(number_in(outcome.report, "calls"), calls);
        assert_int_equal(number_in(outcome.report, "bad_reads"), 0);
        assert_int_equal(number_in(outcome.report, "stale_calls"), 0);
        assert_int_equal(number_in(outcome.report, "wrong_plugins"), 0);
        const json_t *counters = json_object_get(outcome.stats, "counters");
        assert_int_equal(number_in(counters, "calls_full") > 0, i == 0);
    }
}

static void test_options_and_report(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2; i++) {
        struct outcome outcome =
            run(WORDS(SUPERDBI, "-sp", i == 0 ? "0" : "1", "-t", TOOL("options"), "-flag",
                      "--on=no", "-number", "0x10", "--real=-1e3", "-text", "a\033[2J\xff\"",
                      "-item", "x", "-item=-o", "-json=r.json", "-o", "r.txt", "--", "true"));
        assert_exit_status(&outcome, 0);
        assert_says(&outcome,
                    "options: text: a?[2J\xef\xbf\xbd\"\noptions: items:\noptions:   - x\n"
                    "options: program: true\n");
        json_t *report = json_load_file("r.json", 0, NULL);
        forget_how_it_ran(report);
        assert_string_equal(
            json_dumps(report, JSON_COMPACT | JSON_ENSURE_ASCII),
            "{\"flag\":1,\"on\":0,\"number\":16,\"real\":-1000.0,\"text\":\"a\\u001B["
            "2J\\uFFFD\\\"\","
            "\"items\":[\"x\",\"-o\"],\"program\":\"true\",\"awkward\":{\"twice\":"
            "\"18446744073709551615\",\"twice "
            "(2)\":null},\"not_sums\":[\"number\"],\"result\":\"exact\",\"problems\":[]}");
        assert_non_null(strstr(run(WORDS("cat", "r.txt")).output, "items:\n  - x\n  - -o\n"));
    }
}

static void test_help(void **state)
{
    (void)state;
    struct outcome outcome = run(WORDS(SUPERDBI, "-t", TOOL("options"), "-help"));
    assert_exit_status(&outcome, 0);
    const char *const lines[] = {"Shows its options.\n",
                                 "  -real R                 a fraction (default: 0.5)\n",
                                 "a whole number (default: 42)\n", "  -json FILE"};
    for (size_t i = 0; i < LENGTH(lines); i++)
        assert_non_null(strstr(outcome.output, lines[i]));
}

static void test_tool_that_goes_wrong_is_explained(void **state)
{
    (void)state;
    const char *const cases[][5] = {
        {"instrument", "", "slice 0 is lost: the tool got SIGILL",
         "crashes.c:", "program at pc 0x"},
        {"instrument", "-sp 0", "the tool got SIGILL", "crashes.c:", "program at pc 0x"},
        {"inline", "", "SIGSEGV at address 0x8", "(weigh)\n", " in store_at at "},
        {"light", "", "SIGSEGV at address 0x8", "(weigh)\n", " in store_in_loop at "},
        {"library", "", "SIGSEGV at address 0x8", "(weigh)\n    libc", " in measure_text at "},
        {"loop", "-patience 1", "did not return for 1 s", "(weigh)\n", " in spin at "},
        {"copy", "", "SIGSEGV at address 0x8", "(weigh)\n", " in store_and_print at "},
        {"copy-loop", "-patience 1", "did not return for 1 s", "(weigh)\n",
         " in spin_and_print at "},
        {"operand", "", "misuses the API", "has no memory operand 5", "slice 0"},
        {"variable", "", "at 0x100000, where there is no memory", "as the slice began", "slice 0"},
        {"reduce", "", "the merge process has stopped", "in its reduce of slice 0", "crashes.c:"},
        {"names", "", "the merge process has stopped", "sdbi_function_at works only in a slice",
         "crashes.c:"},
        {"report", "", "report was not written", "SIGILL, in its report", "crashes.c:"},
        {"report", "-sp 0", "the tool got SIGILL", "crashes.c:", "state is lost"},
    };
    struct outcome native = run(WORDS(SUBJECT));
    for (size_t i = 0; i < LENGTH(cases); i++) {
        setenv("CRASH_IN", cases[i][0], 1);
        struct outcome outcome = run_tool(cases[i][1], TOOL("crashes"), WORDS(SUBJECT));
        unsetenv("CRASH_IN");
        assert_not_whole(&outcome, cases[i][2]);
        assert_says(&outcome, cases[i][3]);
        assert_says(&outcome, cases[i][4]);
        assert_string_equal(outcome.output, native.output);
        assert_int_equal(number_in(outcome.stats, "program_status"), 0);
    }
}

/* Together, the mappings are larger than a lane's heap. */
static void test_unmapped_memory_is_used_again(void **state)
{
    (void)state;
    const char *source =
        "#include <sys/mman.h>\n"
        "int sdbi_main(int argc, char **argv) {"
        "    for (long size = (1 << 30) + 1; size < (1 << 30) + 100000; size += 1000)"
        "        if (munmap(mmap(0, size, PROT_READ, MAP_PRIVATE | MAP_ANON, -1, 0), size) != 0)"
        "            return 1;"
        "    return 7;"
        "}";
    write_file("maps.c", source, strlen(source), 0644);
    run_script("cc -shared -fPIC \"$0\".c -o \"$0\".so", "maps");
    struct outcome outcome = run(WORDS(SUPERDBI, "-t", "./maps.so", "--", "true"));
    assert_exit_status(&outcome, 7);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_functions_and_instructions),
        cmocka_unit_test(test_separate_debug_files),
        cmocka_unit_test(test_system_calls),
        cmocka_unit_test(test_tables_and_data),
        cmocka_unit_test(test_sampling),
        cmocka_unit_test(test_routine_may_use_any_library),
        cmocka_unit_test(test_full_calls),
        cmocka_unit_test(test_options_and_report),
        cmocka_unit_test(test_help),
        cmocka_unit_test(test_tool_that_goes_wrong_is_explained),
        cmocka_unit_test(test_unmapped_memory_is_used_again),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
