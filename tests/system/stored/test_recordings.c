/* A replay gives what a live run gives; and what is wrong with a recording is said. */
#include "tests/support/command.h"
#include "tests/support/forbid.h"

#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define SCATTERED WORDS(PROGRAM("cached/scattered"))
#define MARKED WORDS(PROGRAM("special/marked"), "fork")
#define BZIP2 WORDS("./own/bzip2", "-c", "own/numbers")
#define OLD_RECORDINGS SOURCE_DIRECTORY "/tests/recordings"

static void make_own_bzip2(void)
{
    run_script("mkdir -p own; cp $(command -v bzip2) own; seq 100000 >own/numbers", "");
}

static int64_t size_of_recording(void)
{
    return g_ascii_strtoll(run_script("cat recording/* | wc -c", ""), NULL, 10);
}

static size_t count_in_index(const char *text)
{
    g_autofree char *index = NULL;
    size_t count = 0;
    g_file_get_contents("recording/index", &index, NULL, NULL);
    for (const char *at = index; at != NULL && (at = strstr(at, text)) != NULL; at++)
        count++;
    return count;
}

static void assert_refused(const struct outcome *outcome, const char *cause)
{
    assert_exit_status(outcome, 125);
    assert_says(outcome, cause);
    assert_null(outcome->report);
}

static void assert_equal_results(struct outcome replayed, struct outcome expected)
{
    assert_clean(&replayed);
    assert_clean(&expected);
    const json_t *reports[] = {replayed.report, expected.report};
    for (size_t i = 0; i < LENGTH(reports); i++) {
        size_t index;
        json_t *process;
        json_object_del((json_t *)reports[i], "run");
        json_array_foreach (json_object_get(reports[i], "processes"), index, process)
            json_object_del(process, "process");
    }
    if (!json_equal(replayed.report, expected.report))
        fail_msg("the reports differ:\n%s\n%s", replayed.errors, expected.errors);
}

static void test_every_tool_after_the_files_are_gone(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"", "icount -o out"},
        {"", "profile -o out"},
        {"", "cachesim -o out"},
        {"", "coverage -o out"},
        {"", "bbv -interval 1M -o out"},
        {"-skip 20M -length 1M", "reuse -o out"},
        {"-skip 50M -length 100K -warmup 20K", "champsim -o out"},
        {"-start BZ2_blockSort -length 50K", "memtrace -o out"},
    };
    make_own_bzip2();
    struct outcome live[LENGTH(cases)];
    for (size_t i = 0; i < LENGTH(cases); i++) {
        live[i] = run_tool(g_strconcat("-repeatable ", cases[i][0], NULL), cases[i][1], BZIP2);
        run_script("mv out live.$0", g_strdup_printf("%zu", i));
    }
    struct outcome recorded = run_record("-repeatable -spmsec 3", BZIP2), native = run(BZIP2);
    assert_same_behaviour(&recorded, &native);
    assert_true(number_in(recorded.stats, "slices") > 2);
    run_script("rm -r own", "");
    const char *const modes[] = {"-spmp 1 ", "-spmp 4 ", "-sp 0 "};
    for (size_t i = 0; i < LENGTH(cases) * LENGTH(modes); i++) {
        size_t each = i / LENGTH(modes);
        const char *options = g_strconcat(modes[i % LENGTH(modes)], cases[each][0], NULL);
        assert_equal_results(run_replay(options, cases[each][1]), live[each]);
        run_script("cmp out live.$0 >&2", g_strdup_printf("%zu", each));
    }
}

static void test_report_names_the_recorded_run(void **state)
{
    (void)state;
    const char *odd = "a \"b\"\n\\\xff";
    struct outcome recorded = run_record("", WORDS("sh", "-c", "exit 7", odd));
    assert_exit_status(&recorded, 7);
    struct outcome replayed = run_replay("", "icount");
    assert_exit_status(&replayed, 0);
    assert_says(&replayed, "exit status was 7");
    assert_int_equal(number_in(replayed.stats, "program_status"), 7);
    const char *const keys[] = {"command", "executable", "executable_xxh128", "cpu", "recording"};
    for (size_t i = 0; i < LENGTH(keys); i++)
        assert_true(json_equal(json_object_get(json_object_get(recorded.stats, "run"), keys[i]),
                               json_object_get(json_object_get(replayed.report, "run"), keys[i])));
}

static void test_threads_replay_alike(void **state)
{
    (void)state;
    run_record("-spmsec 2", WORDS(PROGRAM("varying/thread_locks")));
    struct outcome serial = run_replay("-sp 0", "cachesim");
    assert_equal_results(run_replay("-spmp 1", "cachesim"), serial);
    assert_equal_results(run_replay("-spmp 5", "cachesim"), serial);
}

static void test_children_start_in_their_parents_windows(void **state)
{
    (void)state;
    const char *const windows[] = {"-start begin -stop finish", "-start begin -stop finish -sp 0",
                                   "-stop finish", "-skip 3M -length 20M"};
    run_record("-repeatable", MARKED);
    for (size_t i = 0; i < LENGTH(windows); i++)
        assert_equal_results(run_replay(windows[i], "icount"),
                             run_icount(g_strconcat("-repeatable ", windows[i], NULL), MARKED));
    run_record("-repeatable -start begin -stop finish", MARKED);
    assert_equal_results(run_replay("", "icount"),
                         run_icount("-repeatable -start begin -stop finish", MARKED));
}

static void test_only_the_slices_of_regions(void **state)
{
    (void)state;
    run_script("seq 1000000 >numbers; printf '200M 2M 1\\n900M 3M 3\\n' >regions", "");
    const char *const *command = WORDS("bzip2", "-c", "numbers");
    run_record("-repeatable -spmsec 4", command);
    int64_t whole_size = size_of_recording();
    struct outcome recorded =
        run_record("-repeatable -spmsec 4 -regions regions -warmup 5M", command);
    assert_exit_status(&recorded, 0);
    assert_true(size_of_recording() < whole_size / 2);

    struct outcome live = run_tool("-repeatable -regions regions -warmup 5M", "cachesim", command);
    assert_equal_results(run_replay("", "cachesim"), live);
    assert_equal_results(run_replay("-sp 0", "cachesim"), live);
    assert_equal_results(run_replay("-regions regions -warmup 5M -spmp 3", "cachesim"), live);
    assert_equal_results(run_replay("-warmup 0", "cachesim"),
                         run_tool("-repeatable -regions regions -warmup 0", "cachesim", command));
    assert_equal_results(run_replay("-skip 896M -length 6M", "profile"),
                         run_tool("-repeatable -skip 896M -length 6M", "profile", command));
    const char *const outside[] = {"-skip 1", "-skip 200M -length 2000001", "-warmup 6M", "-skip 0",
                                   "-start main"};
    for (size_t i = 0; i < LENGTH(outside); i++) {
        struct outcome outcome = run_replay(outside[i], "cachesim");
        assert_refused(&outcome, "keeps only the slices of its own windows");
    }
}

static void test_slices_that_fail_are_run_again(void **state)
{
    (void)state;
    const char *const *program = WORDS(PROGRAM("special/phases"));
    run_record("-spmsec 10", program);
    int64_t count = number_in(run_replay("", "icount").report, "instructions");
    const char *const faults[] = {"-fault kill,2,1", "-fault miss,2", "-fault miss,2 -skip 1"};
    for (size_t i = 0; i < LENGTH(faults); i++) {
        struct outcome outcome = run_replay(faults[i], "icount");
        assert_exit_status(&outcome, 0);
        assert_says(&outcome, "was run again");
        assert_int_equal(number_in(outcome.report, "instructions"), count - (i == 2));
    }
    struct outcome lost = run_replay("-fault kill,2,2", "icount");
    assert_not_whole(&lost, "slice 2 is lost");
}

static void test_is_private_and_stores_pages_once(void **state)
{
    (void)state;
    const char *fill = "import os, time\npage = os.urandom(4096)\nmemory = page * 16384\n"
                       "while time.process_time() < 0.3: pass";
    mode_t mask = umask(0);
    struct outcome recorded = run_record("-spmsec 20", WORDS("/usr/bin/python3", "-S", "-c", fill));
    umask(mask);
    assert_string_equal(run_script("stat -c %a recording recording/*", ""), "700\n600\n600\n");
    assert_int_equal(number_in(recorded.stats, "recording_bytes"), size_of_recording());
    assert_says(&recorded, "holds");
    /* Python's own files are most of it. Each of the snapshots has 64 MiB that do not compress. */
    assert_true(number_in(recorded.stats, "slices") > 3 && size_of_recording() < 16 << 20);
    assert_int_equal(count_in_index("/libc.so.6"), 1);
}

static void assert_keeps_a_beginning(const char *cause)
{
    struct outcome replayed = run_replay("", "icount");
    assert_not_whole(&replayed, cause);
    assert_true(number_in(replayed.stats, "slices") > 0);
    assert_int_equal(number_in(replayed.stats, "boundaries_verified"),
                     number_in(replayed.stats, "slices"));
    replayed = run_replay("-length 1000", "icount");
    assert_exit_status(&replayed, 0);
    assert_int_equal(number_in(replayed.report, "instructions"), 1000);
}

#define RANDOM_READER \
    WORDS("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=300", "status=none")

static void test_maxsize(void **state)
{
    (void)state;
    struct outcome recorded = run_record("-spsysrecs 20 -maxsize 8M", RANDOM_READER);
    assert_not_whole(&recorded, "it has reached -maxsize");
    assert_int_equal(number_in(recorded.stats, "program_status"), 0);
    assert_in_range(size_of_recording(), 6 << 20, 8 << 20);
    assert_keeps_a_beginning("it has reached -maxsize");
}

static void limit_file_size(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){8 << 20, 8 << 20});
}

static void forbid_io_uring(void)
{
    forbid_syscall(SYS_io_uring_setup);
}

static struct command start_recording(const char *script, void (*prepare)(void))
{
    run(WORDS("rm", "-rf", "recording"));
    return command_start(WORDS(SUPERDBI, "record", "-spsysrecs", "20", "-out", "recording", "--",
                               "sh", "-c", script),
                         prepare);
}

static void test_disk_that_fills(void **state)
{
    (void)state;
    const char *script = "exec dd if=/dev/urandom of=/dev/null bs=64k count=300 iflag=fullblock";
    struct outcome recorded = command_finish(start_recording(script, limit_file_size));
    assert_exit_status(&recorded, 125);
    assert_says(&recorded, "300+0 records out");
    assert_keeps_a_beginning("it cannot be written: File too large");
    recorded = command_finish(start_recording(script, forbid_io_uring));
    assert_exit_status(&recorded, 0);
    struct outcome replayed = run_replay("", "icount");
    assert_exact(&replayed);
}

static void test_killed_while_recording(void **state)
{
    (void)state;
    struct command command = start_recording("exec cat /dev/zero >/dev/null", NULL);
    WAIT_UNTIL(count_in_index("\"slice\"") >= 5);
    kill(command.pid, SIGKILL);
    assert_int_equal(command_finish(command).status, SIGKILL);
    assert_keeps_a_beginning("the recording was cut short");
    run_script(
        "printf '0123456789abcdef {\"kind\":\"sli' >>recording/index; echo junk >>recording/data",
        "");
    assert_keeps_a_beginning("the recording was cut short");
}

/* Each process has its own windows, so those that are missing would have counted. */
static void test_cut_short_before_other_processes(void **state)
{
    (void)state;
    const char *const selections[] = {"-only dd", "-shell"};
    const char *script = "dd if=/dev/urandom of=/dev/null bs=64k count=300; dd if=/dev/null";
    for (size_t i = 0; i < LENGTH(selections); i++) {
        run_record(g_strconcat("-spsysrecs 20 -maxsize 8M ", selections[i], NULL),
                   WORDS("sh", "-c", script));
        struct outcome replayed = run_replay("-length 1000", "icount");
        assert_not_whole(&replayed, "it has reached -maxsize");
    }
    run_record("",
               WORDS("sh", "-c",
                     "(exec sleep 1) & i=0; while [ $i -lt 9000 ]; do i=$((i + 1)); done; wait"));
    assert_true(count_in_index("\"children\":1") > 0);
    run_script("sed -i '/\"process\":1,/,$d' recording/index", "");
    struct outcome replayed = run_replay("-length 1000", "icount");
    assert_not_whole(&replayed, "cut short");
}

static void test_late_children_are_not_reported(void **state)
{
    (void)state;
    const char *const *command = WORDS("sh", "-c", "(:); (:); :");
    run_record("-repeatable -length 1000", command);
    struct outcome live = run_icount("-repeatable -length 1000", command);
    assert_equal_results(run_replay("-sp 0", "icount"), live);
    run_replay("", "bbv -o late");
    assert_string_equal(run_script("ls late*", ""), "late\nlate.map\n");
}

static void test_damage_is_refused(void **state)
{
    (void)state;
    run_record("-spmsec 2", SCATTERED);
    const char *const names[] = {"recording/index", "recording/data"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        char *bytes;
        size_t size;
        assert_true(g_file_get_contents(names[i], &bytes, &size, NULL));
        for (size_t at = 21; at < size - 1; at += size / 20) {
            bytes[at] ^= 0x10;
            write_file(names[i], bytes, size, 0600);
            bytes[at] ^= 0x10;
            struct outcome outcome = run_replay("", "icount");
            assert_refused(&outcome, "damaged");
        }
        write_file(names[i], bytes, size, 0600);
    }
    const char *const cases[][2] = {
        {"truncate -s -1 data", "bytes of 'data', which has"},
        {"sed -i 3d index", "line 3 of 'index' fails its checksum"},
        {"sed -i '1s/2/3/' index", "it has version 3, and this superdbi reads up to 2"},
        {"echo hello >index", "it is no superdbi recording"},
        {": >index", "it is no superdbi recording"},
        {"sed -i '2,$d' index", "before anything was recorded"},
        {"rm data", "it has no 'data'"},
    };
    run_script("mv recording whole", "");
    for (size_t i = 0; i < LENGTH(cases); i++) {
        run_script("rm -rf recording; cp -r whole recording; cd recording; eval \"$0\"",
                   cases[i][0]);
        struct outcome outcome = run_replay("", "icount");
        assert_refused(&outcome, cases[i][1]);
    }
}

static void test_first_version_still_opens(void **state)
{
    (void)state;
    run_script("rm -rf recording; cp -r \"$0/version-1\" recording", OLD_RECORDINGS);
    const char *const modes[] = {"-spmp 2", "-sp 0"};
    for (size_t i = 0; i < LENGTH(modes); i++) {
        struct outcome outcome = run_replay(modes[i], "profile -o out");
        assert_clean(&outcome);
        assert_int_equal(number_in(outcome.report, "instructions"), 90000035 - 10 + 144 - 10);
        assert_int_equal(number_in(outcome.stats, "program_status"), 3);
        run_script("grep -q 'fn=.*_start' out", "");
    }
}

/* The loop at its end makes one pass more than rdrand's low byte, which was 0x43. */
static void test_second_version_still_opens(void **state)
{
    (void)state;
    run_script("rm -rf recording; cp -r \"$0/version-2\" recording", OLD_RECORDINGS);
    struct outcome outcome = run_replay("", "icount");
    assert_clean(&outcome);
    assert_int_equal(number_in(outcome.report, "instructions"), 26 + 0x43 - 10);
    assert_int_equal(number_in(outcome.stats, "program_status"), 3);
}

/* The first region spans a boundary, and ends within a block of a loop that is already translated.
 * The second is so far off that nothing makes the slice leave that code before its end. */
static void test_end_is_found_after_a_window(void **state)
{
    (void)state;
    run_script("rm -rf recording; cp -r \"$0/version-1\" recording", OLD_RECORDINGS);
    for (int length = 1000000; length < 1000003; length++) {
        run_script("printf '24M %s\\n1T 1\\n' $0 >regions", g_strdup_printf("%d", length));
        struct outcome outcome = run_replay("-sp 0 -regions regions", "icount");
        assert_not_whole(&outcome, "process 0 ended after");
        assert_int_equal(number_in(outcome.stats, "boundaries_missed"), 0);
    }
}

static void test_mistakes(void **state)
{
    (void)state;
    run_record("", WORDS("true"));
    const char *const cases[][2] = {
        {"record -- echo ran", "no folder is named"},
        {"record -out new echo ran", "no program follows a '--'"},
        {"record -out new -t icount -- echo ran", "the tool is given to `superdbi replay`"},
        {"record -out new -sp 0 -- echo ran", "-sp is no option of record"},
        {"record -out new -maxsize lots -- echo ran", "-maxsize takes a size"},
        {"record -out new -regions absent -- echo ran", "absent"},
        {"record -out recording -- echo ran", "it is not empty"},
        {"record -out recording/index -- echo ran", "Not a directory"},
        {"record -out absent/new -- echo ran", "No such file"},
        {"-out new -t icount -- echo ran", "give it to `superdbi record`"},
        {"replay -t icount", "no recording is named"},
        {"replay recording", "no tool is named"},
        {"replay absent -t icount", "No such file"},
        {"replay . -t icount", "it has no 'index'"},
        {"replay recording -t icount -- true", "the recording holds the program"},
        {"replay recording -spmsec 5 -t icount", "give it to `superdbi record`"},
        {"replay recording -t icount -o recording/index", "no output may go there"},
        {"replay recording -partial=./recording/data -t icount", "no output may go there"},
        {"replay recording -t icount -unknown", "has no option"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct outcome outcome = run_superdbi(cases[i][0]);
        assert_refused(&outcome, cases[i][1]);
        assert_string_equal(outcome.output, "");
    }
    write_file("junk", "junk\n", 5, 0755);
    struct outcome outcome = run(WORDS(SUPERDBI, "record", "-out", "new", "--", "./junk"));
    assert_exit_status(&outcome, 126);
    assert_int_equal(access("new", F_OK), -1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_tool_after_the_files_are_gone),
        cmocka_unit_test(test_report_names_the_recorded_run),
        cmocka_unit_test(test_threads_replay_alike),
        cmocka_unit_test(test_children_start_in_their_parents_windows),
        cmocka_unit_test(test_only_the_slices_of_regions),
        cmocka_unit_test(test_slices_that_fail_are_run_again),
        cmocka_unit_test(test_is_private_and_stores_pages_once),
        cmocka_unit_test(test_maxsize),
        cmocka_unit_test(test_disk_that_fills),
        cmocka_unit_test(test_killed_while_recording),
        cmocka_unit_test(test_cut_short_before_other_processes),
        cmocka_unit_test(test_late_children_are_not_reported),
        cmocka_unit_test(test_damage_is_refused),
        cmocka_unit_test(test_first_version_still_opens),
        cmocka_unit_test(test_second_version_still_opens),
        cmocka_unit_test(test_end_is_found_after_a_window),
        cmocka_unit_test(test_mistakes),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
