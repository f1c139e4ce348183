/* The names of code in reports and for -start: Rust's, those of stripped functions and stubs, and a
 * JIT compiler's. Real compilers need more packages, and run only if an argument matches them. */
#include "tests/support/command.h"

#include <glib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAMED PROGRAM("special/named")
#define NAMED_SOURCE (SOURCE_DIRECTORY "/tests/programs/special/named.c")
#define ORDINARY (SOURCE_DIRECTORY "/tests/ordinary")
#define LOOP(passes) (2 * (passes) + 2)

/* Of all functions whose names match the glob. */
static int64_t count_in(const struct outcome *outcome, const char *pattern)
{
    int64_t sum = 0;
    size_t index;
    const json_t *function;
    json_array_foreach (json_object_get(outcome->report, "functions"), index, function) {
        if (g_pattern_match_simple(pattern, text_in(function, "function")))
            sum += number_in(function, json_object_get(function, "Ir") ? "Ir" : "instructions");
    }
    return sum;
}

static int64_t count_between(const char *start, const char *stop, const char *const *program)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, SUPERDBI, "-start", start, "-stop", stop, "-t", "icount",
                            "-json", "window.json", "--", NULL);
    g_strv_builder_addv(words, (const char **)program);
    struct outcome outcome = run((const char *const *)g_strv_builder_end(words));
    assert_exit_status(&outcome, 0);
    return number_in(json_load_file("window.json", 0, NULL), "instructions");
}

static void test_rust(void **state)
{
    (void)state;
    struct outcome outcome = run_tool("", "profile", WORDS(NAMED, "rust"));
    assert_int_equal(count_in(&outcome, "old::Grid<T>::sum"), LOOP(100));
    assert_int_equal(count_in(&outcome, "<old::cold::Grid as core::ops::Add>::add"), LOOP(200));
    assert_int_equal(count_in(&outcome, "<new::Grid<u32>>::sum"), LOOP(300));
    assert_int_equal(count_in(&outcome, "new::twice::<u8>"), LOOP(400));

    /* One call lies between two of the functions. */
    const char *const *program = WORDS(NAMED, "rust");
    assert_int_equal(
        count_between("old::Grid::sum", "<old::cold::Grid as core::ops::Add>::add", program),
        LOOP(100) + 1);
    assert_int_equal(count_between("new::Grid::sum", "new::twice", program), LOOP(300) + 1);
    assert_int_equal(count_between("new::twice::<u8>", "new::twice::<f64>", program),
                     LOOP(400) + 1);

    outcome = run_tool("", g_strconcat(TOOL("calls"), " -function new::twice", NULL), program);
    assert_string_equal(text_in(json_object_get(outcome.report, "functions"), "new::twice"),
                        "2 2 0");
}

static void test_stripped_functions_and_stubs(void **state)
{
    (void)state;
    const char *const flags[] = {"-Wl,-z,now", "-no-pie -Wl,-z,now,-z,ibtplt -fcf-protection"};
    for (size_t i = 0; i < LENGTH(flags); i++) {
        run_script(
            g_strdup_printf("gcc -D_GNU_SOURCE %s -o full \"$0\" && strip -o bare full", flags[i]),
            NAMED_SOURCE);
        const char *name =
            run_script("nm full | sed -n 's/^0*\\(.*\\) t _RINvCs1_3new5twicedE/bare+0x\\1/p' |"
                       "tr -d '\\n'",
                       "");
        struct outcome outcome =
            run_tool("", i == 0 ? "profile" : "cachesim", WORDS("./bare", "rust"));
        assert_int_equal(count_in(&outcome, name), LOOP(500));
        assert_int_equal(count_in(&outcome, "getppid@plt"), i == 0 ? 7 : 2 * 7);
    }
}

static void test_zstd(void **state)
{
    (void)state;
    run_script(
        "objcopy --compress-debug-sections=zstd \"$0\" packed &&"
        "objcopy --only-keep-debug --compress-debug-sections=zstd \"$0\" apart.debug &&"
        "objcopy --strip-all --add-gnu-debuglink=apart.debug \"$0\" apart && cp \"$0\" plain",
        NAMED);
    const char *const programs[] = {"./plain", "./packed", "./apart"}, *lines[LENGTH(programs)];
    for (size_t i = 0; i < LENGTH(programs); i++) {
        run_tool("", "profile -o lines.out", WORDS(programs[i], "rust"));
        lines[i] = run_script("grep -B1 -A4 '^fn=run_rust$' lines.out", "");
        assert_non_null(strstr(lines[i], "special/named.c"));
        assert_string_equal(lines[i], lines[0]);
    }
}

/* The program has printed their paths. */
static void remove_maps(const struct outcome *outcome)
{
    g_auto(GStrv) paths = g_strsplit(outcome->output, "\n", 0);
    for (char **path = paths; *path != NULL; path++) {
        if (g_str_has_prefix(*path, "/tmp/perf-"))
            unlink(*path);
    }
}

static void assert_jit_names(const struct outcome *outcome)
{
    assert_exact(outcome);
    assert_int_equal(count_in(outcome, "hot loop(int)"), LOOP(3000000));
    assert_int_equal(count_in(outcome, "first | second"), LOOP(10) + LOOP(20));
    assert_int_equal(count_in(outcome, "survivor | ???"), LOOP(30) + LOOP(40));
    assert_int_equal(count_in(outcome, "of the child"), LOOP(60));
    assert_int_equal(count_in(outcome, "cut sho*"), 0);
}

static void test_jit(void **state)
{
    (void)state;
    const char *const settings[][2] = {
        {"-sp 0", "cachesim"}, {"-spmsec 2", "cachesim"}, {"-direct", "profile"}};
    for (size_t i = 0; i < LENGTH(settings); i++) {
        struct outcome outcome = run_tool(settings[i][0], settings[i][1], WORDS(NAMED, "jit"));
        remove_maps(&outcome);
        assert_jit_names(&outcome);
    }
}

static void test_jit_in_a_recording(void **state)
{
    (void)state;
    struct outcome recorded = run_record("-spmsec 2", WORDS(NAMED, "jit"));
    struct outcome sliced = run_replay("", "profile"), serial = run_replay("-sp 0", "profile");
    run_replay("-partial all.part", "profile");
    struct outcome merged = run_tool("merge", "profile", WORDS("all.part"));
    run_script("touch $0", recorded.output); /* as a later process with that id would */
    struct outcome late = run_replay("", "profile");
    remove_maps(&recorded);
    assert_jit_names(&sliced);
    assert_jit_names(&merged);
    assert_same_report(&sliced, &serial);
    assert_int_equal(count_in(&late, "hot loop(int)"), 0);
}

static void test_maps_of_others(void **state)
{
    (void)state;
    const char *const scenarios[] = {"stale", "foreign"};
    for (size_t i = 0; i < LENGTH(scenarios); i++) {
        struct outcome outcome = run_tool("", "profile", WORDS(NAMED, scenarios[i]));
        remove_maps(&outcome);
        if (WEXITSTATUS(outcome.status) == 77) /* only root can give a file away */
            continue;
        assert_exact(&outcome);
        assert_int_equal(count_in(&outcome, "hot loop(int)"), 0);
        const json_t *top = json_array_get(json_object_get(outcome.report, "functions"), 1);
        assert_string_equal(text_in(top, "function"), "???");
        assert_true(number_in(top, "instructions") > LOOP(3000000));
    }
}

static void real_rust(void **state)
{
    (void)state;
    const char *const flags[] = {"", "-C symbol-mangling-version=v0"};
    for (size_t i = 0; i < LENGTH(flags); i++) {
        run_script(g_strdup_printf("rustc -O %s $0/generics.rs", flags[i]), ORDINARY);
        struct outcome outcome =
            run_tool("-start generics::Grid::sum", "profile", WORDS("./generics"));
        assert_exact(&outcome);
        assert_true(count_in(&outcome, "*generics::Grid<*>::sum") > 10000);
    }
}

static void check_real_jit(const char *command, const char *pattern)
{
    struct outcome outcome = run_tool(
        "", "profile",
        WORDS("sh", "-c", g_strconcat("echo /tmp/perf-$$.map; exec ", command, NULL), ORDINARY));
    remove_maps(&outcome);
    assert_exact(&outcome);
    assert_true(count_in(&outcome, pattern) > 1000000);
}

static void real_node(void **state)
{
    (void)state;
    check_real_jit("node --perf-basic-prof $0/hot.js", "*collatz *hot.js:*");
}

static void real_java(void **state)
{
    (void)state;
    run_script("javac -d . $0/Hot.java", ORDINARY);
    check_real_jit("java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit Hot",
                   "*java.util.TreeMap.put(*");
}

int main(int argc, char **argv)
{
    enum {
        REAL_COUNT = 3
    };
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rust),
        cmocka_unit_test(test_stripped_functions_and_stubs),
        cmocka_unit_test(test_zstd),
        cmocka_unit_test(test_jit),
        cmocka_unit_test(test_jit_in_a_recording),
        cmocka_unit_test(test_maps_of_others),
        cmocka_unit_test(real_rust),
        cmocka_unit_test(real_node),
        cmocka_unit_test(real_java),
    };
    return run_chosen_tests(tests, LENGTH(tests) - (argc > 1 ? 0 : REAL_COUNT),
                            enter_scratch_directory, argc, argv);
}
