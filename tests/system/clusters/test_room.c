/* A run stays exact, and within what its job allows: of memory, however that is counted, and of
 * descriptors. */
#include "tests/support/command.h"
#include "tests/support/forbid.h"

#include <glib.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define HEAP(way) WORDS(PROGRAM("special/large_heap"), way)
#define NO_ROOM "needs more memory for snapshots and slices than its limit leaves"

enum {
    LIMIT_MB = 160, /* the program takes 100 */
};

static const char *const ways[] = {"private", "shared", "read", "file"};

static int64_t count_directly(const char *const *program, void (*prepare)(void))
{
    struct outcome direct = run_tool_prepared("-direct", "icount", program, prepare);
    assert_exact(&direct);
    return number_in(direct.report, "instructions");
}

static void assert_counts(const struct outcome *outcome, int64_t count)
{
    assert_exit_status(outcome, 0);
    assert_exact(outcome);
    assert_int_equal(number_in(outcome->report, "instructions"), count);
}

static void test_a_tight_spmem_leads_to_a_direct_run(void **state)
{
    (void)state;
    struct outcome tight = run_icount("-spmem 8M", HEAP("private"));
    assert_counts(&tight, count_directly(HEAP("private"), NULL));
    assert_says(&tight, "writes too much for slices to pay within -spmem");
}

static void test_a_recording_bears_a_tight_spmem(void **state)
{
    (void)state;
    const char *const *program = WORDS(PROGRAM("special/rewrites_memory"));
    struct outcome recorded = run_record("-spmem 64M -spmsec 100000", program);
    assert_says(&recorded, "a larger -spmem would be faster");
    struct outcome replayed = run_replay("-spmem 8M", "icount");
    assert_counts(&replayed, count_directly(program, NULL));
}

static void limit_resident_size(void)
{
    setrlimit(RLIMIT_RSS, &(struct rlimit){LIMIT_MB << 20, LIMIT_MB << 20});
}

static uint64_t sum_resident_mb(pid_t root)
{
    uint64_t pages = 0;
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_array_append_val(pids, root);
    for (unsigned i = 0; i < pids->len; i++) {
        const pid_t pid = g_array_index(pids, pid_t, i);
        g_autofree char *sizes_path = g_strdup_printf("/proc/%d/statm", pid), *sizes = NULL;
        g_autofree char *list_path = g_strdup_printf("/proc/%d/task/%d/children", pid, pid);
        g_autofree char *list = NULL;
        if (!g_file_get_contents(sizes_path, &sizes, NULL, NULL) ||
            !g_file_get_contents(list_path, &list, NULL, NULL))
            continue;
        pages += strtoull(strchr(sizes, ' '), NULL, 10);
        char *rest = list;
        for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
            g_array_append_val(pids, child);
    }
    return pages / 256;
}

static bool has_ended(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

/* As a scheduler would, but far more often. */
static void check_summed_sizes(const char *way, const char *mode, int64_t count)
{
    struct command command =
        command_start(WORDS(SUPERDBI, mode, "-stats", "stats.json", "-t", "icount", "-json",
                            "report.json", "--", PROGRAM("special/large_heap"), way),
                      limit_resident_size);
    uint64_t peak_mb = 0;
    for (int looks = 0; looks < 10000 && !has_ended(command.pid); looks++, usleep(2000)) {
        const uint64_t sum_mb = sum_resident_mb(command.pid);
        peak_mb = MAX(peak_mb, sum_mb);
    }
    struct outcome outcome = command_finish_alone(command);
    assert_counts(&outcome, count);
    assert_in_range(peak_mb, 1, LIMIT_MB);
}

static void test_summed_resident_sizes_stay_within_the_limit(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(ways); i++) {
        const int64_t count = count_directly(HEAP(ways[i]), NULL);
        check_summed_sizes(ways[i], "-sp=1", count);
        check_summed_sizes(ways[i], "-sp=0", count);
    }
}

static void test_slices_come_back_with_the_memory(void **state)
{
    (void)state;
    struct outcome outcome =
        run_tool_prepared("-spmsec 50", "icount", HEAP("brief"), limit_resident_size);
    assert_counts(&outcome, count_directly(HEAP("brief"), NULL));
    assert_says(&outcome, NO_ROOM);
    const json_t *stretch = json_array_get(json_object_get(outcome.stats, "direct_stretches"), 0);
    assert_true(number_in(stretch, "last_slice") + 1 < number_in(outcome.stats, "slices"));
}

static void deny_memory_to_snapshots(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_PTRACE, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOMEM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    forbid_by(steps, LENGTH(steps));
}

static void test_a_fork_that_finds_no_memory_leads_to_a_direct_run(void **state)
{
    (void)state;
    const char *const *program = WORDS("sh", "-c", "/bin/true; exec /bin/true");
    struct outcome outcome =
        run_tool_prepared("-repeatable", "icount", program, deny_memory_to_snapshots);
    struct outcome usual = run_icount("-repeatable", program);
    assert_counts(&outcome, number_in(usual.report, "instructions"));
    assert_says(&outcome, NO_ROOM);
}

/* One of our own, below the one that the tests run in. */
static char *group;

static bool set_in_group(const char *name, long value)
{
    g_autofree char *path = g_build_filename(group, name, NULL);
    FILE *file = g_file_test(path, G_FILE_TEST_EXISTS) ? fopen(path, "w") : NULL;
    return file != NULL && fprintf(file, "%ld", value) > 0 && fclose(file) == 0;
}

static void enter_group(void)
{
    if (!set_in_group("cgroup.procs", getpid()))
        _exit(201);
}

static bool make_group(void)
{
    g_autofree char *own = NULL;
    g_file_get_contents("/proc/self/cgroup", &own, NULL, NULL);
    const char *old = strstr(own, ":memory:"), *path = old != NULL ? old : strstr(own, "0::");
    if (path == NULL)
        return false;
    path = strchr(path, '/');
    group = g_strdup_printf("/sys/fs/cgroup%s%.*s/superdbi-test-%d", old != NULL ? "/memory" : "",
                            (int)strcspn(path, "\n"), path, getpid());
    return mkdir(group, 0755) == 0 &&
           set_in_group(old != NULL ? "memory.limit_in_bytes" : "memory.max", LIMIT_MB << 20);
}

static int remove_group(void **state)
{
    (void)state;
    return group != NULL && rmdir(group) != 0 && errno == EBUSY;
}

static void test_a_control_group_kills_nothing(void **state)
{
    (void)state;
    if (!make_group())
        skip();
    for (size_t i = 0; i < LENGTH(ways); i++) {
        struct outcome sliced = run_tool_prepared("", "icount", HEAP(ways[i]), enter_group);
        struct outcome serial = run_tool_prepared("-sp 0", "icount", HEAP(ways[i]), enter_group);
        assert_exact(&serial);
        assert_counts(&sliced, number_in(serial.report, "instructions"));
    }
}

static void test_doctor_says_what_to_request(void **state)
{
    (void)state;
    struct outcome outcome = run(WORDS("env", "SLURM_MEM_PER_NODE=400", SUPERDBI, "doctor"));
    assert_exit_status(&outcome, 0);
    assert_true(g_regex_match_simple("^memory +limited +400.0.MiB by SLURM_MEM_PER_NODE.*\n"
                                     " +cost: .* 100.0.MiB runs directly.*\n +remedy: request ",
                                     outcome.output, G_REGEX_MULTILINE, 0));
}

static rlim_t descriptor_limit;

static void limit_descriptors(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptor_limit, descriptor_limit});
}

static struct outcome run_children(const char *options, const char *tool, const char *way,
                                   int count)
{
    g_autofree char *word = g_strdup_printf("%d", count);
    struct outcome outcome = run_tool_prepared(
        options, tool, WORDS(PROGRAM("special/many_children"), way, word), limit_descriptors);
    assert_exit_status(&outcome, 0);
    assert_exact(&outcome);
    assert_int_equal(json_array_size(json_object_get(outcome.stats, "processes")), count + 1);
    return outcome;
}

static void test_600_children_within_1024_descriptors(void **state)
{
    (void)state;
    descriptor_limit = 1024;
    run_children("", "icount", "pipeline", 600);
}

/* The same at a smaller scale, since each child of a serial tool boots a lane. */
static void test_children_of_a_serial_tool_wait_for_lanes(void **state)
{
    (void)state;
    descriptor_limit = 256;
    struct outcome serial = run_children("-sp 0 -repeatable", "icount", "execute", 100);
    struct outcome sliced = run_children("-repeatable", "icount", "execute", 100);
    assert_counts(&sliced, number_in(serial.report, "instructions"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_tight_spmem_leads_to_a_direct_run),
        cmocka_unit_test(test_a_recording_bears_a_tight_spmem),
        cmocka_unit_test(test_summed_resident_sizes_stay_within_the_limit),
        cmocka_unit_test(test_slices_come_back_with_the_memory),
        cmocka_unit_test(test_a_fork_that_finds_no_memory_leads_to_a_direct_run),
        cmocka_unit_test_teardown(test_a_control_group_kills_nothing, remove_group),
        cmocka_unit_test(test_600_children_within_1024_descriptors),
        cmocka_unit_test(test_children_of_a_serial_tool_wait_for_lanes),
        cmocka_unit_test(test_doctor_says_what_to_request),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
