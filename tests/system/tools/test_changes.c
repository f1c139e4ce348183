/* Tools that change the program, through superdbi.h and through pin.H; and failcall. */
#include "tests/support/pin.h"

#include <signal.h>
#include <sys/wait.h>

#define CHANGED(scenario) WORDS(PROGRAM("special/changed"), scenario)
#define REPLACED "501 1004 1006 7000 2312 110 "

/* The second translates with no shortcuts, and the third counts down. */
static const char *const ways[] = {"", "-careful", "-length 100G"};

static void check_output(const struct outcome *outcome, const char *expected)
{
    assert_clean(outcome);
    assert_exit_status(outcome, 0);
    assert_string_equal(outcome->output, expected);
}

static void check(const char *scenario, const char *expected)
{
    for (size_t i = 0; i < LENGTH(ways); i++) {
        struct outcome outcome = run_tool(ways[i], TOOL("changes"), CHANGED(scenario));
        check_output(&outcome, expected);
        assert_int_equal(number_in(outcome.report, "by_instruction"),
                         number_in(outcome.report, "by_block"));
        outcome = try_pin(ways[i], "changes", CHANGED(scenario)).outcome;
        check_output(&outcome, expected);
    }
}

static void test_registers(void **state)
{
    (void)state;
    assert_string_equal(run(CHANGED("registers")).output, "1 65537 10 21 ");
    check("registers", "42 66049 11 42 ");
}

static void test_memory(void **state)
{
    (void)state;
    check("memory", "8 3 0 7 7 ");
}

static void test_skipping(void **state)
{
    (void)state;
    check("skipping", "11 0 ");
}

static void test_jumps(void **state)
{
    (void)state;
    check("jumps", "101 102 103 104 115 ");
}

static void test_moved_accesses(void **state)
{
    (void)state;
    check("moves", "7 1 2 0 7 3 0 1 0 2 80 64 1 3 72 64 0 2 ");
}

static void test_replacements(void **state)
{
    (void)state;
    check("replacements", REPLACED);
    check("children", REPLACED "0 ");
}

static void test_arguments_and_results(void **state)
{
    (void)state;
    check("references", "515 51 52 3 ");
}

static void test_call_keeps_registers_and_can_be_unwound(void **state)
{
    (void)state;
    check("calls", "551 1 ");
}

static void test_call_outlasts_the_last_window(void **state)
{
    (void)state;
    struct outcome outcome = run_tool("-stop f_unwinds", TOOL("changes"), CHANGED("calls"));
    check_output(&outcome, "551 1 ");
}

static void test_longjmp_leaves_a_wrapper(void **state)
{
    (void)state;
    check("escapes", "100100000 ");
}

static void test_wrappers_among_threads_and_signals(void **state)
{
    (void)state;
    check("threads", "20041001 20041002 20041003 20041004 ");
    check("timers", "1 ");
}

static void test_system_calls(void **state)
{
    (void)state;
    check("system_calls", "1 -5 -28 4 1 8 -5 ");
}

static void test_intercepted_signals(void **state)
{
    (void)state;
    check("signals", "12 2 ");
    assert_string_equal(run_pin("", "changes", CHANGED("unblocked")).outcome.output, "0 1 ");
}

static void test_exceptions(void **state)
{
    (void)state;
    check("exceptions", "3 8 1 0 1 4 11 2 4096 1 9 77 ");
    check("every_exception", "9 4 9 5 9 7 9 8 ");
    const char *const fatal[] = {"blocked_exception", "ignored_exception"};
    for (size_t i = 0; i < LENGTH(fatal); i++) {
        struct outcome outcome = run_tool("", TOOL("changes"), CHANGED(fatal[i]));
        assert_clean(&outcome);
        assert_string_equal(outcome.output, "");
        assert_true(WIFSIGNALED(outcome.status) && WTERMSIG(outcome.status) == SIGSEGV);
    }
}

static void test_every_access_and_branch_is_emulated(void **state)
{
    (void)state;
    const char *const *program = WORDS("sort", "-r", SOURCE_DIRECTORY "/docs/pin.md");
    struct pin_run ran = run_pin("", "changes -everywhere 1", program);
    check_output(&ran.outcome, run(program).output);
    assert_true(figure_in(ran.text, "emulated") > 100000);
}

static void build_pin_tool(const char *body)
{
    g_autofree char *source = g_strdup_printf(
        "#include \"pin.H\"\n"
        "static long word;\n"

        "static void each(INS ins, void *) { %s; }\n"
        "int main(int c, char **v) { PIN_Init(c, v); INS_AddInstrumentFunction(each, 0);\n"
        "    PIN_StartProgram(); }\n",
        body);
    write_file("tool.cpp", source, strlen(source), 0644);
    run_script("g++ -shared -fPIC tool.cpp $(PKG_CONFIG_PATH=\"$0\"/lib/pkgconfig "
               "pkg-config --cflags --libs superdbi-pin) -o tool.so",
               BUILD_DIRECTORY);
}

static void assert_refused(struct outcome outcome, const char *cause)
{
    assert_says(&outcome, cause);
    assert_exit_status(&outcome, 125);
}

static void test_recordings_and_slices_cannot_be_changed(void **state)
{
    (void)state;
    run_record("", CHANGED("registers"));
    assert_refused(run_replay("", TOOL("changes")), "a recording cannot be changed");
    assert_refused(run_replay("", "failcall -syscall read"), "a recording cannot be changed");
    assert_refused(run_replay("", BUILD_DIRECTORY "/tests/pin/changes.so"),
                   "a recording cannot be changed");
    build_pin_tool("if (word) SP_Init(0); INS_Delete(ins)");
    assert_refused(run_tool("", "./tool.so", WORDS("true")), "cannot run in SuperPin's slices");
}

/* No symbol tells of this one, so it is found out when it happens. */
static void test_unforeseen_change_asks_for_the_flag(void **state)
{
    (void)state;
    build_pin_tool("if (INS_IsRet(ins)) INS_InsertCall(ins, IPOINT_BEFORE, AFUNPTR(PIN_SafeCopy), "
                   "IARG_MEMORYREAD_EA, IARG_MEMORYREAD_EA, IARG_UINT32, 8, IARG_END)");
    assert_refused(run_tool("", "./tool.so", WORDS("true")), "give -direct");
    struct outcome outcome = run_tool("-direct", "./tool.so", WORDS("echo", "ran"));
    check_output(&outcome, "ran\n");
}

static void check_failures(const char *options, const char *expected, int64_t calls, int64_t failed)
{
    g_autofree char *tool = g_strconcat("failcall ", options, NULL);
    struct outcome outcome = run_tool("", tool, CHANGED("failures"));
    check_output(&outcome, expected);
    assert_int_equal(number_in(outcome.report, "calls"), calls);
    assert_int_equal(number_in(outcome.report, "failed"), failed);
}

/* The program calls realpath, and then chdir, three times each. It prints each errno, or 0. */
static void test_failcall(void **state)
{
    (void)state;
    check_failures("-function realpath", "12 0 0 0 0 0 ", 3, 1);
    check_failures("-function realpath -nth 0", "0 0 0 0 0 0 ", 3, 0);
    check_failures("-function chdir -nth 2 -times 0 -errno EACCES", "0 0 0 0 13 13 ", 3, 2);
    check_failures("-function chdir -result 0", "0 0 0 0 0 0 ", 3, 1);
    check_failures("-syscall chdir -nth 2 -errno ENOSPC", "0 0 0 0 28 0 ", 3, 1);
    check_failures("-syscall 80 -times 2 -errno 5", "0 0 0 5 5 0 ", 3, 2);
}

static void test_failcall_names_its_mistakes(void **state)
{
    (void)state;
    const char *const mistakes[][2] = {
        {"failcall", "either -function NAME or -syscall NAME"},
        {"failcall -syscall opne", "not 'opne'"},
        {"failcall -syscall read -errno EWHAT", "not 'EWHAT'"},
        {"failcall -syscall read -errno EIO -result 1", "either a -result or an -errno"},
        {"failcall -function read -result x", "not 'x'"},
    };
    for (size_t i = 0; i < LENGTH(mistakes); i++)
        assert_refused(run_tool("", mistakes[i][0], WORDS("true")), mistakes[i][1]);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_registers),
        cmocka_unit_test(test_memory),
        cmocka_unit_test(test_skipping),
        cmocka_unit_test(test_jumps),
        cmocka_unit_test(test_moved_accesses),
        cmocka_unit_test(test_replacements),
        cmocka_unit_test(test_arguments_and_results),
        cmocka_unit_test(test_call_keeps_registers_and_can_be_unwound),
        cmocka_unit_test(test_longjmp_leaves_a_wrapper),
        cmocka_unit_test(test_wrappers_among_threads_and_signals),
        cmocka_unit_test(test_system_calls),
        cmocka_unit_test(test_intercepted_signals),
        cmocka_unit_test(test_exceptions),
        cmocka_unit_test(test_call_outlasts_the_last_window),
        cmocka_unit_test(test_every_access_and_branch_is_emulated),
        cmocka_unit_test(test_recordings_and_slices_cannot_be_changed),
        cmocka_unit_test(test_unforeseen_change_asks_for_the_flag),
        cmocka_unit_test(test_failcall),
        cmocka_unit_test(test_failcall_names_its_mistakes),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
