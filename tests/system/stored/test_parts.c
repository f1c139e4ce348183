/* Parts of a replay merge to the whole replay's result, and the wrong parts are refused by name. */
#include "tests/support/command.h"

#include <glib.h>
#include <inttypes.h>
#include <unistd.h>

#define BZIP2 WORDS("bzip2", "-c", "numbers")
#define STORED SOURCE_DIRECTORY "/tests/recordings"

/* Of `length` slices each. Returns their names, the last first. */
static const char *const *make_parts(const char *options, const char *tool, int64_t slices,
                                     int64_t length)
{
    GPtrArray *names = g_ptr_array_new();
    for (int64_t first = 0; first < slices; first += length) {
        char *name = g_strdup_printf("part.%u", names->len);
        struct outcome outcome =
            run_replay(g_strdup_printf("%s -slices %" PRId64 "-%" PRId64 " -partial %s", options,
                                       first, MIN(first + length, slices) - 1, name),
                       tool);
        assert_exit_status(&outcome, 0);
        assert_null(outcome.report);
        g_ptr_array_insert(names, 0, name);
    }
    g_ptr_array_add(names, NULL);
    return (const char *const *)g_ptr_array_free(names, FALSE);
}

static void check_parts(const char *options, const char *tool, int64_t slices, int64_t length)
{
    struct outcome whole = run_replay(options, tool);
    run_script("rm -rf whole; mkdir whole; mv out* whole", "");
    const char *const *parts = make_parts(options, tool, slices, length);
    assert_string_equal(run_script("find . -maxdepth 1 -name 'out*' -o -name '*.partial'", ""), "");
    struct outcome merged = run_tool("merge", tool, parts);
    assert_exit_status(&whole, 0);
    assert_exit_status(&merged, 0);
    json_object_del(json_object_get(whole.report, "run"), "options");
    json_object_del(json_object_get(merged.report, "run"), "options");
    if (!json_equal(whole.report, merged.report))
        fail_msg("%s %s: the reports differ:\n%s\n%s", options, tool, whole.errors, merged.errors);
    run_script("rm -rf merged; mkdir merged; mv out* merged; diff -r whole merged >&2", "");
}

static int64_t record(const char *options, const char *const *program)
{
    int64_t slices = number_in(run_record(options, program).stats, "slices");
    assert_true(slices >= 4);
    return slices;
}

static void test_every_kind_of_result(void **state)
{
    (void)state;
    int64_t slices = record("-spmsec 4", BZIP2), third = slices / 3 + 1;
    check_parts("", "icount -o out", slices, 1);
    check_parts("", "cachesim -LL 256K,8,64 -o out", slices, third);
    check_parts("", "profile -o out", slices, slices);
    check_parts("", "bbv -reuse -interval 3M -o out.gz", slices, third);
    check_parts("-sample 50", "icount -o out", slices, third);
    check_parts("-regions regions -warmup 1M", "cachesim -o out", slices, third);
    check_parts("-regions regions", "cachesim -LL 256K,8,64 -o out", slices, third);
    check_parts("-regions short -warmup 10K", "champsim -o out.xz", slices, third);
    check_parts("-start BZ2_blockSort -length 40M", "opcodemix -o out", slices, third);
}

static void test_processes_and_threads(void **state)
{
    (void)state;
    int64_t slices = record("", WORDS(PROGRAM("special/marked"), "fork"));
    check_parts("", "cachesim -o out.%p", slices, 7);
    check_parts("-start begin -stop finish", "icount -o out.%p", slices, 7);
    check_parts("-stop finish", "icount -o out.%p", slices, 7);
    slices = record("-spmsec 2", WORDS(PROGRAM("varying/thread_locks")));
    check_parts("", "cachesim -o out", slices, slices / 3);
}

static void test_slices_that_run_again_or_are_lost(void **state)
{
    (void)state;
    int64_t slices = record("-spmsec 10", WORDS(PROGRAM("special/phases")));
    int64_t count = number_in(run_replay("", "icount").report, "instructions");
    struct outcome merged =
        run_tool("merge", "icount", make_parts("-fault miss,1", "icount", slices, slices - 1));
    assert_exit_status(&merged, 0);
    assert_int_equal(number_in(merged.stats, "boundaries_missed"), 1);
    assert_int_equal(number_in(merged.report, "instructions"), count);

    struct outcome lost = run_replay("-fault kill,1,2 -partial lossy", "icount");
    assert_not_whole(&lost, "slice 1 is lost");
    merged = run_tool("merge", "icount", WORDS("lossy"));
    assert_not_whole(&merged, "in 'lossy', slice 1 is lost");
}

static void test_what_the_recording_lacks_is_said_by_the_merge(void **state)
{
    (void)state;
    int64_t slices = record("-spmsec 4", BZIP2);
    const char *drifted = "1M 200M 1 0x123\n";
    write_file("drifted", drifted, strlen(drifted), 0644);
    struct outcome merged =
        run_tool("merge", "icount", make_parts("-regions drifted", "icount", slices, 1));
    assert_not_whole(&merged, "has drifted");
    run_script("sed -i '$d' recording/index", "");
    merged = run_tool("merge", "icount", make_parts("", "icount", slices, slices - 1));
    assert_not_whole(&merged, "the recording was cut short");
}

static void test_parts_serve_a_rebuilt_plug_in(void **state)
{
    (void)state;
    const char *plug_ins = BUILD_DIRECTORY "/lib/superdbi/cachesim";
    const char *tool = "cachesim -LL 256K,8,64 -policy ./own.so";
    int64_t slices = record("-spmsec 4", BZIP2);
    run_script("cp \"$0\"/lru.so own.so", plug_ins);
    const char *const *parts = make_parts("", tool, slices, slices / 2);
    int64_t before = number_in(run_tool("merge", tool, parts).report, "DLmr");
    run_script("cp \"$0\"/fifo.so own.so", plug_ins);
    int64_t after = number_in(run_tool("merge", tool, parts).report, "DLmr");
    assert_int_not_equal(after, before);
    assert_int_equal(after, number_in(run_replay("", tool).report, "DLmr"));
}

static void test_wrong_parts(void **state)
{
    (void)state;
    record("-spmsec 4", BZIP2);
    run_replay("-slices 1-2 -partial foreign", "cachesim");
    record("-spmsec 4", BZIP2);
    run_replay("-slices 0 -partial a", "cachesim");
    run_replay("-slices 1-2 -partial b", "cachesim");
    run_replay("-slices 3- -partial c", "cachesim");
    run_replay("-slices 2-3 -partial overlap", "cachesim");
    run_replay("-slices 1-2 -partial by-icount", "icount");
    run_replay("-slices 1-2 -partial small", "cachesim -LL 256K,8,64");
    run_replay("-slices 1-2 -skip 5 -partial skipped", "cachesim");
    run_replay("-length 1K -partial trace", "memtrace -o trace.gz");
    run_script("head -c -1 b >short.b; sed '1s/part 1/part 2/' b >newer; : >empty; cp b flipped\n"
               "printf xx | dd of=flipped bs=1 seek=100 conv=notrunc status=none\n"
               "cp b unfinished; head -c 16 /dev/zero | dd of=unfinished bs=1 seek=24 conv=notrunc "
               "status=none\n"
               "cp \"$0\" rebuilt.so; echo >>rebuilt.so",
               BUILD_DIRECTORY "/lib/superdbi/tools/cachesim.so");
    run_replay("-slices 1-2 -partial by-own", "./rebuilt.so");
    const char *const cases[][2] = {
        {"cachesim -- a c", "the part with slices 1-2 is missing, after 'a'"},
        {"cachesim -- b c", "the part with slices 0-0 is missing, before 'b'"},
        {"cachesim -- a b", "is missing, after 'b'"},
        {"cachesim -- a b c b", "slices 1-2 are given twice, in 'b' and in 'b'"},
        {"cachesim -- a b c overlap", "slices 2-2 are given twice, in 'b' and in 'overlap'"},
        {"cachesim -- foreign a c", "'foreign' is from another recording than"},
        {"cachesim -- a skipped c", "'skipped' has other windows"},
        {"cachesim -- a by-icount c", "'by-icount' was made by icount, not by cachesim"},
        {"cachesim -- a small c", "'small' was made with -LL 256K,8,64"},
        {"cachesim -LL 256K,8,64 -- a b c", "and this has -LL 256K,8,64"},
        {"cachesim -cores 2 -- a b c", "with -cores not given, and this has -cores 2"},
        {"./rebuilt.so -- a b c", "'a' was made by another build of cachesim"},
        {"cachesim -- a by-own c", "'by-own' was made by another build of cachesim\n"},
        {"memtrace -o trace.xz -- trace", "'trace' was made with a .gz file for its output"},
        {"cachesim -- a short.b c", "'short.b': it is damaged"},
        {"cachesim -- a flipped c", "'flipped': it is damaged"},
        {"cachesim -- a unfinished c", "'unfinished': it was not finished"},
        {"cachesim -- a newer c", "'newer': it has version 2"},
        {"cachesim -- a empty c", "'empty': it is no superdbi part"},
        {"cachesim -- a absent c", "'absent': No such file"},
        {"cachesim -- recording", "'recording': Is a directory"},
        {"cachesim --", "no parts follow"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct outcome outcome = run_superdbi(g_strconcat("merge -t ", cases[i][0], NULL));
        assert_exit_status(&outcome, 125);
        assert_says(&outcome, cases[i][1]);
        assert_null(strstr(outcome.errors, "cachesim: Ir"));
    }
    struct outcome outcome =
        run_superdbi("merge -report page.html -t cachesim -o elsewhere -- c a b");
    assert_exit_status(&outcome, 0);
    run_script("test -s page.html -a -s elsewhere", "");
}

static void test_first_version_merges_with_the_bundled_tools(void **state)
{
    (void)state;
    const char *const tools[] = {"icount",   "cachesim", "profile", "opcodemix", "reuse",
                                 "stackuse", "coverage", "bbv",     "memtrace",  "champsim"};
    run_script("rm -rf recording out*; cp -r \"$0/version-1\" recording; cp \"$0\"/parts-1/* .",
               STORED);
    for (size_t i = 0; i < LENGTH(tools); i++) {
        const char *tool = g_strconcat(tools[i], " -o out.gz", NULL);
        struct outcome whole = run_replay("-skip 10 -length 100", tool);
        run_script("rm -rf whole; mkdir whole; mv out* whole", "");
        struct outcome merged =
            run_tool("merge", tool, WORDS(g_strconcat(tools[i], ".part", NULL)));
        assert_exit_status(&merged, 0);
        assert_says(&merged, "the parts were made by another build");
        json_object_del(whole.report, "run");
        json_object_del(merged.report, "run");
        assert_true(json_equal(whole.report, merged.report));
        run_script("rm -rf merged; mkdir merged; mv out* merged; diff -r whole merged >&2", "");
    }
    struct outcome lines = run_tool("merge", "coverage -lcov lines.info", WORDS("lines.part"));
    assert_int_equal(number_in(lines.report, "lines"), 41);
    assert_int_equal(number_in(lines.report, "lines_hit"), 3);
}

static void test_mistakes(void **state)
{
    (void)state;
    run_record("", WORDS("true"));
    const char *const cases[][2] = {
        {"-slices 0-0", "-slices needs -partial"},
        {"-slices 2-1 -partial p", "-slices takes the first slice and the last"},
        {"-slices -1 -partial p", "-slices takes the first slice and the last"},
        {"-slices 0-999 -partial p", "'recording' has the slices 0-"},
        {"-sp 0 -partial p", "cannot go with -sp 0"},
        {"-partial absent/p", "cannot write 'absent/p'"},
        {"-partial /dev/null", "needs an ordinary file"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct outcome outcome = run_replay(cases[i][0], "icount");
        assert_exit_status(&outcome, 125);
        assert_says(&outcome, cases[i][1]);
        assert_int_equal(access("p", F_OK), -1);
    }
}

static void test_part_may_have_the_name_of_the_tool(void **state)
{
    (void)state;
    run_record("", WORDS("true"));
    run_replay("-partial icount", "icount");
    struct outcome outcome = run_tool("merge", "icount", WORDS("icount"));
    assert_exit_status(&outcome, 0);
    const char *const clashes[] = {"merge -stats ./icount -t icount -- icount",
                                   "merge -t icount -json=icount -- icount"};
    for (size_t i = 0; i < LENGTH(clashes); i++) {
        outcome = run_superdbi(clashes[i]);
        assert_exit_status(&outcome, 125);
        assert_says(&outcome, "is being read, so no output may go there");
    }
    assert_int_equal(unlink("icount"), 0);
}

static void test_share_of_sample_is_of_the_part(void **state)
{
    (void)state;
    int64_t first = record("-spmsec 4", BZIP2) - 2;
    struct outcome outcome =
        run_replay(g_strdup_printf("-sample 50 -slices %" PRId64 "-%" PRId64 " -partial end", first,
                                   first + 1),
                   "icount");
    double sampled = 0, all = 0;
    for (size_t i = (size_t)first; i < (size_t)first + 2; i++) {
        const json_t *slice = json_array_get(json_object_get(outcome.stats, "timeline"), i);
        double seconds = json_real_value(json_object_get(slice, "native_s"));
        sampled += json_is_true(json_object_get(slice, "skipped")) ? 0 : seconds;
        all += seconds;
    }
    const char *said = strstr(outcome.errors, "a sample, of ");
    assert_non_null(said);
    assert_float_equal(strtod(said + strlen("a sample, of "), NULL), 100 * sampled / all, 0.1);
}

static int prepare_inputs(void **state)
{
    if (enter_scratch_directory(state) != 0)
        return 1;
    run_script("seq 150000 >numbers; printf '5M 100M 1\\n200M 10M 2\\n' >regions\n"
               "printf '5M 50K 1\\n200M 50K 2\\n' >short",
               "");
    return 0;
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_kind_of_result),
        cmocka_unit_test(test_processes_and_threads),
        cmocka_unit_test(test_slices_that_run_again_or_are_lost),
        cmocka_unit_test(test_what_the_recording_lacks_is_said_by_the_merge),
        cmocka_unit_test(test_parts_serve_a_rebuilt_plug_in),
        cmocka_unit_test(test_wrong_parts),
        cmocka_unit_test(test_first_version_merges_with_the_bundled_tools),
        cmocka_unit_test(test_mistakes),
        cmocka_unit_test(test_part_may_have_the_name_of_the_tool),
        cmocka_unit_test(test_share_of_sample_is_of_the_part),
    };
    return run_chosen_tests(tests, LENGTH(tests), prepare_inputs, argc, argv);
}
