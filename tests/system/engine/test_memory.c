/* Vast mappings cost by the pages that are touched, and a lost slice blames only what happened. */
#include "tests/support/command.h"
#include "tests/support/forbid.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define SPARSE PROGRAM("special/sparse")

/* As on a kernel before 6.7, which has no PAGEMAP_SCAN. */
static void forbid_ioctl(void)
{
    forbid_syscall(SYS_ioctl);
}

static void check_sparse(const char *way, void (*prepare)(void))
{
    struct outcome native = run(WORDS(SPARSE, way));
    assert_exit_status(&native, 0);
    struct outcome serial = run_tool_prepared("-sp 0", "icount", WORDS(SPARSE, way), prepare);
    struct outcome sliced = run_tool_prepared("", "icount", WORDS(SPARSE, way), prepare);
    assert_exact(&serial);
    assert_exact(&sliced);
    assert_same_behaviour(&sliced, &native);
    int64_t count = number_in(serial.report, "instructions");
    assert_int_equal(number_in(sliced.report, "instructions"), count);
    assert_in_range(count, 8 * 3 * 3000000, 8 * 3 * 3100000);

    run_script("rm -rf \"$0\"", "recording");
    struct outcome recorded = command_finish(
        command_start(WORDS(SUPERDBI, "record", "-out", "recording", "--", SPARSE, way), prepare));
    assert_same_behaviour(&recorded, &native);
    struct outcome replayed = run_replay("", "icount");
    assert_exact(&replayed);
    assert_int_equal(number_in(replayed.report, "instructions"), count);
}

static void test_sparse_mappings(void **state)
{
    (void)state;
    const char *const ways[] = {"private", "shared", "zero",         "wiped",      "segment",
                                "file",    "twice",  "private_file", "steady_file"};
    for (size_t i = 0; i < LENGTH(ways); i++)
        check_sparse(ways[i], NULL);
}

static void test_sparse_mappings_on_an_older_kernel(void **state)
{
    (void)state;
    check_sparse("private", forbid_ioctl);
    check_sparse("wiped", forbid_ioctl);
}

/* ThreadSanitizer also fences off the lanes' addresses. */
static void test_sanitizers(void **state)
{
    (void)state;
    const char *const sanitizers[] = {"address", "thread"};
    for (size_t i = 0; i < LENGTH(sanitizers); i++) {
        run_script("echo 'int main(void) { return 3; }' | gcc -fsanitize=$0 -x c - -o sanitized",
                   sanitizers[i]);
        struct outcome outcome =
            run_icount("-spmsec 1", WORDS("env", "ASAN_OPTIONS=detect_leaks=0", "./sanitized"));
        assert_exit_status(&outcome, 3);
        assert_clean(&outcome);
    }
}

static void test_outsider_is_named_only_if_there_is_one(void **state)
{
    (void)state;
    const char *blame = "a process that superdbi does not follow";
    const char *const *program = WORDS(PROGRAM("special/polls_child"));
    struct outcome outcome = run_icount("-nofollow", program);
    assert_not_whole(&outcome, blame);
    assert_says(&outcome, "System V segment");

    write_file("mapped", "1", 1, 0600);
    outcome = run_icount("-spmsec 50 -fault miss,0,2",
                         WORDS("/usr/bin/python3", "-Sc",
                               "import mmap; file = open('mapped', 'r+b'); "
                               "shared = mmap.mmap(file.fileno(), 0); sum(range(20000000))"));
    assert_not_whole(&outcome, "is lost");
    assert_null(strstr(outcome.errors, blame));
}

static void test_every_slice_names_a_clash_with_the_lanes(void **state)
{
    (void)state;
    struct outcome outcome = run_icount(
        "-spmsec 5",
        WORDS("/usr/bin/python3", "-Sc",
              "import ctypes as c; c.CDLL(None).mmap(c.c_long(0x3f0000001000), c.c_long(4096), 3, "
              "0x32, -1, c.c_long(0)); print(sum(range(3000000)))"));
    assert_not_whole(&outcome, "where lanes lie");
    assert_string_equal(outcome.output, "4499998500000\n");
    const json_t *problems = json_object_get(outcome.report, "problems");
    assert_true(json_array_size(problems) > 1);
    for (size_t i = 0; i < json_array_size(problems); i++)
        assert_non_null(strstr(json_string_value(json_array_get(problems, i)),
                               "uses 0x3f0000001000, where lanes lie"));
}

static void test_mapped_file_that_an_outsider_changes_is_named(void **state)
{
    (void)state;
    run_script("echo a > \"$0\"", "steady");
    struct outcome outcome =
        run_icount("-nofollow -sp 0",
                   WORDS("/usr/bin/python3", "-Sc",
                         "import mmap, os; file = open('steady', 'rb'); "
                         "own = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ); "
                         "first = own[0]; os.system('echo b 1<> steady'); "
                         "os._exit(first + own[0])"));
    assert_exit_status(&outcome, 125);
    assert_says(&outcome, "has changed a file that the program has mapped");
    assert_says(&outcome, "/steady");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sparse_mappings),
        cmocka_unit_test(test_sparse_mappings_on_an_older_kernel),
        cmocka_unit_test(test_sanitizers),
        cmocka_unit_test(test_outsider_is_named_only_if_there_is_one),
        cmocka_unit_test(test_mapped_file_that_an_outsider_changes_is_named),

        cmocka_unit_test(test_every_slice_names_a_clash_with_the_lanes),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
