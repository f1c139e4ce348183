/* Pin's probes: the code that they move, the values that they pass, and the program's life. */
#include "tests/support/pin.h"

#include <stdio.h>
#include <sys/wait.h>

#define PIN_TOOL(name) BUILD_DIRECTORY "/tests/pin/probe_" name ".so"
#define SHAPES WORDS(PROGRAM("probed/shapes"))
#define SIGNATURES WORDS(PROGRAM("probed/signatures"))
#define THROWING WORDS(PROGRAM("probed/throwing"))
#define LIVES(scenario) WORDS(PROGRAM("probed/lives"), scenario)
#define SCRIPT(text) WORDS("sh", "-c", text, PROGRAM("probed/lives"))

/* `tool` is the end of a tool's name, and its options. */
static struct pin_run try_probes(const char *options, const char *tool, const char *const *program)
{
    g_auto(GStrv) parts = g_strsplit(tool, " ", 2);
    g_autofree char *line = g_strdup_printf("%s %s -t " PIN_TOOL("%s") " %s --", SUPERDBI, options,
                                            parts[0], parts[1] != NULL ? parts[1] : "");
    g_auto(GStrv) own = g_regex_split_simple(" +", line, 0, 0);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)own);
    g_strv_builder_addv(builder, (const char **)program);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    remove(PIN_OUTPUT);
    struct outcome outcome = run((const char *const *)words);
    return (struct pin_run){outcome, read_pin_output()};
}

static struct pin_run run_probes(const char *options, const char *tool, const char *const *program)
{
    struct pin_run ran = try_probes(options, tool, program);
    assert_exit_status(&ran.outcome, 0);
    return ran;
}

/* The program must not notice. Returns what the tool has written. */
static char *watch(const char *tool, const char *const *program)
{
    struct outcome native = run(program);
    struct pin_run ran = try_probes("", tool, program);
    assert_string_equal(ran.outcome.errors, native.errors);
    assert_string_equal(ran.outcome.output, native.output);
    assert_int_equal(ran.outcome.status, native.status);
    return ran.text;
}

static void assert_refused(struct outcome outcome, const char *cause)
{
    assert_exit_status(&outcome, 125);
    assert_says(&outcome, cause);
    assert_string_equal(outcome.output, "");
}

static void test_first_instructions_are_moved(void **state)
{
    (void)state;
    assert_string_equal(
        watch("counts -count loads -count compares -count branches -count counts_down "
              "-count calls_at_once -count calls_pointer -count tiny -count neighbour",
              SHAPES),
        "main\nfini 0 branches=2/2 calls_at_once=1/1 calls_pointer=1/1 compares=1/1 "
        "counts_down=2/2 loads=1/1 neighbour=1/1 tiny=1/1\n");
}

static void test_a_loop_to_the_start_is_no_entry(void **state)
{
    (void)state;
    assert_string_equal(
        watch("counts -count loops_to_start -count loops_in_head -count loops_and_calls", SHAPES),
        "main\nunsafe loops_and_calls\nfini 0 loops_in_head=1/1 loops_to_start=1/1\n");
    assert_string_equal(watch("counts -count loops_and_calls -do relocate", SHAPES),
                        "main\nfini 0 loops_and_calls=1/1\n");
}

static void test_unsafe_functions(void **state)
{
    (void)state;
    assert_string_equal(
        watch("counts -count crowded -count shared -count shared_afar -do relocate", SHAPES),
        "main\nunsafe crowded\nunsafe shared\nunsafe shared_afar\nfini 0\n");
    assert_refused(try_probes("", "counts -count shared -do force", SHAPES).outcome,
                   "a branch goes into its first five bytes");
    assert_string_equal(watch("counts -count vfork", LIVES("twice")), "main\nfini 0 vfork=0/0\n");
}

static void test_registers_that_callers_count_on_are_kept(void **state)
{
    (void)state;
    assert_string_equal(watch("counts -count twice", SHAPES), "main\nfini 0 twice=2/2\n");
    assert_string_equal(watch("counts -count in_midway -do label", SHAPES),
                        "main\nfini 0 in_midway=1/0\n");
    assert_string_equal(watch("counts -count in_midway -do create", SHAPES),
                        "main\nfini 0 in_midway=1/0\n");
    struct pin_run ran = run_probes("-probe", "values -do replace", SHAPES);
    assert_string_equal(ran.text, "twice 1\ntwice 1\n");
    assert_string_equal(ran.outcome.output, "42 1 8 5 6 1004 2 16 3 3 2 3 2 11 2 12 10 1028 7 6\n");
}

static void test_replacements(void **state)
{
    (void)state;
    assert_string_equal(run(SIGNATURES).output, "kept 36 7 4.75 2.5 45 4\n");
    assert_string_equal(run_probes("-probe", "values -do replace", SIGNATURES).outcome.output,
                        "kept 836 80 4.75 3.5 45 4\n");
}

static void test_replacements_with_other_signatures(void **state)
{
    (void)state;
    struct pin_run ran = run_probes("-probe", "values -do sign", SIGNATURES);
    assert_string_equal(ran.outcome.output, "kept 224 93 6.5 2.5 45 -4\n");
    assert_string_equal(ran.text, "from main\n");
}

static void test_arguments_of_inserted_calls(void **state)
{
    (void)state;
    struct pin_run ran = run_probes("-probe", "values -do watch", SIGNATURES);
    assert_string_equal(ran.outcome.output, run(SIGNATURES).output);
    assert_string_equal(ran.text, "first 6 7\nsecond 8 1\nafter 3 36\nregisters 10 3\n"
                                  "scale 1.5 0.25 4.75\nhalve 5 1110\nvariadic 9 45\n");
}

static void test_references_and_calls_of_the_program(void **state)
{
    (void)state;
    assert_string_equal(run_probes("-probe", "values -do change", SIGNATURES).outcome.output,
                        "kept 1036 9 30.25 2.5 1045 1004\n");
}

static void test_exceptions_pass(void **state)
{
    (void)state;
    assert_string_equal(watch("counts -count may_throw", THROWING), "main\nfini 0 may_throw=4/2\n");
    struct pin_run ran = run_probes("-probe", "values -do replace", THROWING);
    assert_string_equal(ran.outcome.output, "odd 2 odd 4 ");
    assert_string_equal(ran.text, "caught left\ncaught left\ncaught left\ncaught left\n");
}

static void test_libraries_that_come_and_go(void **state)
{
    (void)state;
    char *text = watch("counts -count cbrt -count cos -count dlopen -do images", LIVES("loads"));
    assert_string_equal(lines_matching(text, "lives|libm|start|fini"),
                        "load lives\nprobed lives\nstart\n"
                        "load libm.so.6\nprobed libm.so.6\nunload libm.so.6\n"
                        "load libm.so.6\nprobed libm.so.6\nunload libm.so.6\n"
                        "load libm.so.6\nprobed libm.so.6\nunload libm.so.6\n"
                        "unload lives\nfini 0 cbrt=3/3 cos=6/6 dlopen=3/3\n");
    struct pin_run ran = run_probes("-probe", "values -do replace", LIVES("loads"));
    assert_string_equal(ran.outcome.output, "3 2 2\n3 2 2\n3 2 2\n");
    assert_string_equal(ran.text, "opened libm.so.6\nopened libm.so.6\nopened libm.so.6\n");
}

static void test_probes_after_an_images_callback(void **state)
{
    (void)state;
    assert_string_equal(watch("counts -count marked -count strpbrk -do late", LIVES("thrice")),
                        "main\nunsafe strpbrk\nfini 0 marked=3/3\n");
}

static void test_threads_run_at_once(void **state)
{
    (void)state;
    assert_string_equal(watch("counts -count marked -do meet", LIVES("pair")),
                        "main\nfini 0 marked=2/2\n");
}

static void test_malloc_in_threads(void **state)
{
    (void)state;
    assert_string_equal(watch("malloc", LIVES("threads")),
                        "777.0B 40000\nmutex 40000\nclient 40000\nwriter 40000\nlocal 40000\n"
                        "pin_key 40000\nown_key 40000\ntorn 0\n");
}

static void test_fork_and_exit_while_threads_are_in_the_tool(void **state)
{
    (void)state;
    char *text = watch("malloc", LIVES("busy"));
    assert_true(figure_in(text, "mutex") > 0);
    assert_int_equal(figure_in(text, "writer"), figure_in(text, "mutex"));
    assert_int_equal(figure_in(text, "local"), figure_in(text, "mutex"));
}

static void test_a_child_has_a_copy_of_the_tool(void **state)
{
    (void)state;
    char *text = watch("counts -count marked", LIVES("forks"));
    assert_string_equal(lines_matching(text, "main|before|child|fini"),
                        "main\nfork before none 1\nfork child self 1\nfini 3 marked=3/3\n"
                        "fini 0 marked=2/2\n");
    assert_string_equal(lines_matching(text, "parent"), "fork parent other 1\n");
}

static void test_execve(void **state)
{
    (void)state;
    struct pin_run ran = run_probes("", "counts -count marked", LIVES("executes"));
    assert_string_equal(ran.text, "main\nmain\nfini 0 marked=3/3\n");
    assert_says(&ran.outcome, "-follow_execv starts it anew");
    assert_says(&ran.outcome, "so the tool starts anew there");

    ran = run_probes("-follow_execv", "counts -count marked", LIVES("executes"));
    assert_string_equal(lines_matching(ran.text, "fini"), "fini 0 marked=2/2\nfini 0 marked=3/3\n");
    assert_string_equal(ran.outcome.errors, "");

    ran = run_probes("-follow_execv", "counts -count marked -do choose", LIVES("executes"));
    assert_string_equal(lines_matching(ran.text, "fini"), "fini 0 marked=3/3\n");

    ran = run_probes("-follow_execv", "counts -count marked", SCRIPT("env -i $0 twice | cat"));
    assert_string_equal(lines_matching(ran.text, "marked=[^0]"), "fini 0 marked=2/2\n");
}

static void test_the_program_sees_nothing_of_the_tool(void **state)
{
    (void)state;
    assert_string_equal(watch("counts", WORDS("env")), "main\nfini 0\n");
    struct pin_run ran = run_probes("", "counts -count marked -do print", LIVES("closes"));
    assert_string_equal(ran.outcome.output, run(LIVES("closes")).output);
    assert_string_equal(ran.outcome.errors, "printed\n");
    assert_string_equal(ran.text, "main\nfini 0 marked=1/1\n");
}

/* Such data must lie at a fixed distance from the thread pointer, as jemalloc's does. */
static void test_a_library_with_much_thread_local_data(void **state)
{
    (void)state;
    run_script("echo '__thread char data[50000]; char *find(void) { return data; }' |"
               "cc -shared -fPIC -ftls-model=initial-exec -x c - -o large.so",
               "");
    struct pin_run ran =
        run_probes("-env LD_PRELOAD=./large.so", "counts -count marked", SCRIPT("exec $0 pair"));
    assert_string_equal(lines_matching(ran.text, "fini"), "fini 0 marked=2/2\n");
}

static void test_ends(void **state)
{
    (void)state;
    assert_string_equal(watch("counts -count write", LIVES("flushes")), "main\nfini 0 write=1/1\n");
    assert_string_equal(watch("counts -count marked", LIVES("quits")), "main\nfini 7 marked=1/1\n");
    assert_string_equal(watch("counts -count marked -do detach", LIVES("thrice")),
                        "main\ndetached marked=1/1\n");
    assert_string_equal(watch("counts", SCRIPT("kill -TERM $$")), "");

    struct pin_run ran = try_probes("", "counts -count marked -do exit", LIVES("thrice"));
    assert_exit_status(&ran.outcome, 9);
    assert_string_equal(ran.text, "main\nfini 9 marked=1/0\n");
    ran = try_probes("", "counts -do return", WORDS("echo", "ran"));
    assert_exit_status(&ran.outcome, 5);
    assert_string_equal(ran.outcome.output, "");
}

static void test_a_tool_that_can_start_either_way(void **state)
{
    (void)state;
    assert_string_equal(run_probes("", "values", WORDS("true")).text, "translated\n");
    assert_string_equal(run_probes("-probe", "values", WORDS("true")).text, "");
    assert_refused(try_probes("", "values -do sign", SIGNATURES).outcome, "put -probe before -t");
    assert_refused(try_probes("-probe", "values -do translate", SIGNATURES).outcome,
                   "leave out -probe");
    assert_refused(run_superdbi("-probe -t icount -- true"), "never calls PIN_StartProgramProbed");
}

static void test_refusals(void **state)
{
    (void)state;
    const char *const *echo = WORDS("echo", "ran");
    struct outcome recorded = run_record("", WORDS("true"));
    assert_exit_status(&recorded, 0);
    assert_refused(run_superdbi("replay recording -t " PIN_TOOL("counts")),
                   "cannot analyse a recording");
    assert_refused(try_probes("-skip 5", "counts", echo).outcome, "leave out -skip");
    assert_refused(try_probes("", "counts -json run.json", echo).outcome, "leave out -json");
    assert_refused(try_probes("", "counts -do translate", echo).outcome,
                   "INS_AddInstrumentFunction does not work with probes");
    write_file("jobs", "true\n", strlen("true\n"), 0644);
    assert_refused(run_superdbi("batch jobs -out results -t " PIN_TOOL("counts")), "uses probes");
    assert_string_equal(run_probes("-dryrun", "counts", echo).outcome.output, "");
}

static void test_programs_that_cannot_load_the_tool(void **state)
{
    (void)state;
    assert_refused(try_probes("", "counts", WORDS(PROGRAM("stepped/sorting-static"))).outcome,
                   "is linked statically");
    assert_refused(try_probes("", "counts", WORDS(PROGRAM("stepped/sorting-musl"))).outcome,
                   "has a C library other than the system's");
    struct pin_run ran = try_probes("", "counts", WORDS("env", PROGRAM("stepped/sorting-static")));
    assert_int_equal(ran.outcome.status, run(WORDS(PROGRAM("stepped/sorting-static"))).status);
    assert_says(&ran.outcome, "is linked statically, so it runs without probes");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_first_instructions_are_moved),
        cmocka_unit_test(test_a_loop_to_the_start_is_no_entry),
        cmocka_unit_test(test_unsafe_functions),
        cmocka_unit_test(test_registers_that_callers_count_on_are_kept),
        cmocka_unit_test(test_replacements),
        cmocka_unit_test(test_replacements_with_other_signatures),
        cmocka_unit_test(test_arguments_of_inserted_calls),
        cmocka_unit_test(test_references_and_calls_of_the_program),
        cmocka_unit_test(test_exceptions_pass),
        cmocka_unit_test(test_libraries_that_come_and_go),
        cmocka_unit_test(test_probes_after_an_images_callback),
        cmocka_unit_test(test_threads_run_at_once),
        cmocka_unit_test(test_malloc_in_threads),
        cmocka_unit_test(test_fork_and_exit_while_threads_are_in_the_tool),
        cmocka_unit_test(test_a_child_has_a_copy_of_the_tool),
        cmocka_unit_test(test_execve),
        cmocka_unit_test(test_the_program_sees_nothing_of_the_tool),
        cmocka_unit_test(test_a_library_with_much_thread_local_data),
        cmocka_unit_test(test_ends),
        cmocka_unit_test(test_a_tool_that_can_start_either_way),
        cmocka_unit_test(test_refusals),
        cmocka_unit_test(test_programs_that_cannot_load_the_tool),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
