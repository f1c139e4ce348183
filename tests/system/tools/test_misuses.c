/* A tool that breaks a rule of the API is told which, and never gives a result that looks whole. */
#include "tests/support/command.h"

#include <glib.h>

static void test_rules_that_a_call_breaks(void **state)
{
    (void)state;
    const char *const rules[][2] = {
        {"buffer", "a tool may have 8 buffers"},
        {"lru-line", "whose lines are a power of two"},
        {"lru-writes", "sdbi_lru_note_writes takes an LRU for accesses"},
        {"lru-sets", "caches, each of 1 to"},
        {"filter", "a tool may have 8 filters"},
        {"tally", "which needs a .map and a .count"},
        {"table", "a table has from 1 to"},
        {"interval", "an interval has from 1"},
        {"region", "there is no region 0"},
        {"output", "more outputs, each with a name"},
        {"stream", "each of one of the three kinds"},
        {"beside", "sdbi_stream_beside needs a stream"},
        {"lane-only", "sdbi_reinstrument works only in a slice"},
        {"target", "is no branch"},
        {"address", "known only before the instruction"},
        {"values", "at most 12 values"},
        {"value", "was not made by sdbi_constant"},
        {"context", "can only be passed to a routine"},
        {"vector", "is no value of 64 bits"},
        {"argument", "takes an index below"},
        {"member-size", "has 1, 2, 4 or 8 bytes"},
        {"member", "is no SDBI_MEMBER"},
        {"no-buffer", "a record has no buffer"},
        {"test", "a test must return an integer"},
        {"field", "lies outside .state_size"},
        {"no-insn", "of a NULL instruction"},
        {"no-tally", "a tally needs sdbi_use_tally"},
        {"lru-side", "sdbi_lru_fetch takes an LRU for fetches"},
        {"lru-set", "there is no set 4"},
        {"no-filter", "must come from sdbi_filter_create"},
        {"decoded", "takes no actions"},
        {"after-syscall", "use .after_syscall"},
        {"actions", "more than 100 actions"},
        {"function", "only in instrument_image"},
        {"late", "may only be called in .setup"},
        {"register", "there is no register"},
        {"plot", "sdbi_plot is for `reduce`"},
        {"axis", "sdbi_plot_instructions is for `reduce`"},
        {"jit", "sdbi_jit_code is for `report`"},
        {"data-read", "sdbi_data_read is for `reduce`"},
        {"row", "sdbi_table_row needs a table"},
        {"stream-writer", "either by slices or by reduce"},
        {"detach", "is for a tool with sdbi_main"},
        {"shared", "may only be called in sdbi_main"},
        {"data-write", "sdbi_data_write is for slices"},
        {"close", "has no part to close"},
        {"own-name", "the report's name"},
        {"line", "sdbi_report_line must follow the counts"},
        {"file", "needs an output from sdbi_output_create"},
        {"depth", "lie at most"},
    };
    assert_exit_status((struct outcome[]){run_tool("", TOOL("misuses"), WORDS("true"))}, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        struct outcome outcome =
            run(WORDS(SUPERDBI, "-t", TOOL("misuses"), "-rule", rules[i][0], "--", "true"));
        assert_says(&outcome, rules[i][1]);
        assert_exit_status(&outcome, 125);
    }
}

static void test_definitions_that_are_refused(void **state)
{
    (void)state;
    const char *const definitions[][2] = {
        {"SDBI_TOOL(.summary = \"\");", "has no name"},
        {"SDBI_TOOL(.name = \"t\", .state_size = 2UL << 30);", "within 1 GiB"},
        {"SDBI_TOOL(.name = \"t\", .thread_state_size = 2 << 20);", "within 1 MiB"},
        {"OPTION(\"json\", SDBI_OPTION_FLAG, &list)", "is superdbi's own"},
        {"OPTION(\"x\", SDBI_OPTION_FLAG, NULL)", "lacks a variable or a type"},
        {"OPTION(\"x\", SDBI_OPTION_LIST, &list)", "must be empty at first"},
        {"int sdbi_main(int c, char **v) { sdbi_shared_memory(9UL << 30); return 0; }",
         "more than 8 GiB"},
        {"static void f(void) {} SDBI_TOOL(.name = \"t\", .setup = f);"
         "int sdbi_main(int c, char **v) { sdbi_start(&sdbi_tool_definition); }",
         "has no options, setup"},
        {"__attribute__((constructor)) static void f(void) { raise(SIGKILL); }", "died of SIGKILL"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(definitions); i++) {
        g_autofree char *source =
            g_strconcat("#include <signal.h>\n#include <superdbi_main.h>\nsdbi_list list = {1};\n"
                        "#define OPTION(...) SDBI_TOOL(.name = \"t\", .options = "
                        "(sdbi_option[]){{__VA_ARGS__}, {0}});\n",
                        definitions[i][0], NULL);
        write_file("tool.c", source, strlen(source), 0644);
        run_script("cc -shared -fPIC -I\"$0\"/include tool.c -o tool.so", BUILD_DIRECTORY);
        struct outcome outcome = run(WORDS(SUPERDBI, "-t", "./tool.so", "--", "echo", "ran"));
        assert_says(&outcome, definitions[i][1]);
        assert_exit_status(&outcome, 125);
        assert_string_equal(outcome.output, "");
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rules_that_a_call_breaks),
        cmocka_unit_test(test_definitions_that_are_refused),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
