/* Programs that go direct because something writes their memory unseen, and their neighbours that
 * must stay in slices. */
#include "tests/support/subject.h"

#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>

#define KERNEL_WRITES PROGRAM("fallback/kernel_writes")
#define LAZY_PAGES PROGRAM("fallback/lazy_pages")
#define VIEWS PROGRAM("fallback/views")
#define OUTSIDER "a process that is not followed"

enum {
    EXIT_SKIP = 77,
    PAGE = 4096,
};

struct fallback {
    const char *name, *program, *scenario, *options;
    const char *cause; /* NULL if it stays in slices */
    bool is_steady, returns;
};

static const struct fallback fallbacks[] = {
    {"probing_rings_costs_nothing", KERNEL_WRITES, "probe", "", NULL, .is_steady = true},
    {"epoll_through_a_ring_is_journalled", KERNEL_WRITES, "epoll", "", NULL, .is_steady = true},
    {"ring_reads", KERNEL_WRITES, "read", "", "uses io_uring", .is_steady = true},
    {"ring_waits_beside_a_thread", KERNEL_WRITES, "thread", "", .cause = "uses io_uring"},
    {"ring_is_polled", KERNEL_WRITES, "sqpoll", "", .cause = "uses io_uring"},
    {"ring_is_inherited", KERNEL_WRITES, "child", "", "uses io_uring", .is_steady = true},
    {"aio_reads", KERNEL_WRITES, "aio", "", "uses AIO", .is_steady = true},
    {"probing_userfaultfd_costs_nothing", LAZY_PAGES, "probe", "", NULL, .is_steady = true},
    {"pages_are_filled_first", LAZY_PAGES, "first", "", "uses userfaultfd", .is_steady = true},
    {"pages_are_filled_by_a_thread", LAZY_PAGES, "thread", "", .cause = "uses userfaultfd"},
    {"pages_are_protected_through_the_device", LAZY_PAGES, "protect", "",
     .cause = "uses userfaultfd"},
    {"two_views", VIEWS, "twice", "", "both privately and", .is_steady = true, .returns = true},
    {"two_views_among_threads", VIEWS, "twice_among_threads", "", "both privately and",
     .returns = true},
    {"device", VIEWS, "device", "", "a device or the kernel", .is_steady = true, .returns = true},
    {"unfollowed_child", VIEWS, "child", "-nofollow", OUTSIDER, .returns = true},
    {"followed_child", VIEWS, "child", "", .cause = NULL},
    {"memory_shared_in_name_only", VIEWS, "own", "", .cause = NULL},
};

static bool has_stretch(const struct outcome *outcome, const char *cause)
{
    size_t index;
    const json_t *stretch;
    json_array_foreach (json_object_get(outcome->report, "direct_stretches"), index, stretch) {
        if (strstr(text_in(stretch, "cause"), cause) != NULL)
            return true;
    }
    return false;
}

static bool ends_in_slices(const struct outcome *outcome)
{
    const json_t *slices = json_object_get(outcome->stats, "timeline");
    return json_object_get(json_array_get(slices, json_array_size(slices) - 1), "direct") == NULL;
}

static struct outcome run_natively(const char *const *program)
{
    const struct outcome native = run(program);
    if (native.status == W_EXITCODE(EXIT_SKIP, 0))
        skip();
    return native;
}

static void test_fallback(void **state)
{
    const struct fallback *fallback = *state;
    const char *const *program = WORDS(fallback->program, fallback->scenario);
    const char *const settings[] = {"-direct", "", "-sp 0", "-spmsec 2 -spmp 1"};
    const struct outcome native = run_natively(program);
    int64_t count = 0;
    assert_exit_status(&native, 0);
    for (size_t i = 0; i < LENGTH(settings); i++) {
        g_autofree char *options = g_strstrip(g_strjoin(" ", settings[i], fallback->options, NULL));
        const struct outcome outcome = run_icount(options, program);
        assert_same_behaviour(&outcome, &native);
        assert_exact(&outcome);
        if (i == 0) {
            count = number_in(outcome.report, "instructions");
            continue;
        }
        assert_int_equal(has_stretch(&outcome, fallback->cause ?: ""), fallback->cause != NULL);
        assert_int_equal(ends_in_slices(&outcome), fallback->cause == NULL || fallback->returns);
        if (fallback->is_steady)
            assert_int_equal(number_in(outcome.report, "instructions"), count);
    }
}

static void test_record_names_the_cause_at_the_time(void **state)
{
    (void)state;
    for (const struct fallback *each = fallbacks; each < fallbacks + LENGTH(fallbacks); each++) {
        const char *const *program = WORDS(each->program, each->scenario);
        if (run(program).status != 0)
            continue;
        struct outcome outcome = run_record(each->options, program);
        assert_string_equal(outcome.output, "done\n");
        if (each->cause != NULL && strstr(each->cause, "RLIMIT") == NULL) {
            assert_not_whole(&outcome, each->cause);
        } else {
            outcome = run_replay("", "icount");
            assert_exact(&outcome);
        }
    }
}

/* The cost in touch_pages, and how many accesses each of its instructions makes. */
static char *measure_touching(const char *scenario)
{
    const char *const *program = WORDS(LAZY_PAGES, scenario);
    struct outcome outcome = run_tool("", "profile -o costs", program);
    assert_exact(&outcome);
    outcome = run_tool("-start touch_pages -stop check_sum", "memtrace -o trace", program);
    assert_clean(&outcome);
    return run_script("awk '/^fn=/ { is_in = /touch_pages/; next } is_in { sum += $NF } "
                      "END { print sum }' costs; awk '$5 == 0 { print $1, $2, $4 }' trace | "
                      "sort | uniq -c",
                      "");
}

static void test_instruction_that_waits_for_a_page_is_seen_once(void **state)
{
    (void)state;
    run_natively(WORDS(LAZY_PAGES, "thread"));
    const char *expected = measure_touching("first");
    assert_non_null(strstr(expected, " 16384 "));
    assert_string_equal(measure_touching("thread"), expected);
}

/* icount has a call after each `rep`. */
static void test_rep_that_waits_for_pages_is_counted(void **state)
{
    (void)state;
    run_natively(WORDS(LAZY_PAGES, "thread"));
    const struct outcome outcome =
        run_icount("-start touch_pages -stop check_sum", WORDS(LAZY_PAGES, "thread"));
    assert_clean(&outcome);
    assert_int_equal(number_in(outcome.report, "with_rep_iterations") -
                         number_in(outcome.report, "instructions"),
                     16384 - 1);
}

static void test_signal_ends_a_wait_for_a_page(void **state)
{
    (void)state;
    const struct outcome native = run_natively(WORDS(LAZY_PAGES, "never"));
    const struct outcome outcome = run_icount("", WORDS(LAZY_PAGES, "never"));
    assert_int_equal(native.status, SIGALRM);
    assert_says(&outcome, "killed by signal 14");
    assert_not_whole(&outcome, "until a signal came");
}

static long program_pid;

static struct subject start_under_icount(const char *scenario, const char *name)
{
    const struct subject subject =
        subject_start_silently(WORDS(SUPERDBI, "-stats", "stats.json", "-t", "icount", "-json",
                                     "report.json", "--", VIEWS, scenario, name));
    program_pid = strtol(subject_read_line(&subject), NULL, 10);
    assert_true(program_pid > 0);
    return subject;
}

static bool program_shows(const char *file, const char *text)
{
    g_autofree char *path = g_strdup_printf("/proc/%ld/%s", program_pid, file), *all = NULL;
    return g_file_get_contents(path, &all, NULL, NULL) && strstr(all, text) != NULL;
}

static void finish_shared_run(struct subject *subject, const char *cause)
{
    assert_string_equal(subject_read_line(subject), "done\n");
    const struct outcome outcome = command_finish_alone(subject->command);
    close(subject->input);
    close(subject->output);
    assert_exit_status(&outcome, 0);
    assert_exact(&outcome);
    assert_true(has_stretch(&outcome, cause));
    assert_true(ends_in_slices(&outcome));
}

static void make_page(const char *path)
{
    write_file(path, (char[PAGE]){0}, PAGE, 0600);
}

static volatile long *map_page(const char *path)
{
    const int fd = open(path, O_RDWR | O_CLOEXEC);
    volatile long *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_true(page != MAP_FAILED);
    close(fd);
    return page;
}

static void test_outsider_that_is_there_already(void **state)
{
    (void)state;
    make_page("page");
    volatile long *page = map_page("page");
    struct subject subject = start_under_icount("spin", "page");
    *page = 1;
    finish_shared_run(&subject, OUTSIDER);
    munmap((void *)page, PAGE);
}

static void test_outsider_with_a_descriptor(void **state)
{
    (void)state;
    make_page("page");
    const int fd = open("page", O_WRONLY | O_CLOEXEC);
    struct subject subject = start_under_icount("spin", "page");
    assert_int_equal(write(fd, "x", 1), 1);
    finish_shared_run(&subject, OUTSIDER);
    close(fd);
}

static void test_outsider_with_a_segment(void **state)
{
    (void)state;
    const int segment = shmget(IPC_PRIVATE, PAGE, 0600);
    volatile long *page = shmat(segment, NULL, 0);
    assert_int_equal(shmctl(segment, IPC_RMID, NULL), 0);
    g_autofree char *name = g_strdup_printf("%d", segment);
    struct subject subject = start_under_icount("segment", name);
    *page = 1;
    finish_shared_run(&subject, OUTSIDER);
    shmdt((void *)page);
}

static void change_first_byte(const char *path)
{
    const int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(write(fd, "x", 1), 1);
    close(fd);
}

static void test_outsider_that_comes_while_the_program_sleeps(void **state)
{
    (void)state;
    for (int maps = 0; maps <= 1; maps++) {
        make_page("page");
        struct subject subject = start_under_icount("sleep", "page");
        WAIT_UNTIL(program_shows("status", "\nState:\tS"));
        volatile long *page = maps ? map_page("page") : NULL;
        if (maps)
            *page = 1;
        else
            change_first_byte("page");
        assert_int_equal(write(subject.input, "\n", 1), 1);
        finish_shared_run(&subject, OUTSIDER);
        munmap((void *)page, maps ? PAGE : 0);
    }
}

static void test_outsider_that_the_program_polls_for(void **state)
{
    (void)state;
    make_page("page");
    struct subject subject = start_under_icount("poll", "page");
    WAIT_UNTIL(program_shows("maps", "3f0000000000-")); /* a lane */
    change_first_byte("page");
    finish_shared_run(&subject, "polls shared memory");
}

static char *name_memory(void)
{
    if (access("/dev/shm", W_OK) != 0)
        skip();
    return g_strdup_printf("/dev/shm/superdbi-test-%d", getpid());
}

static void test_outsider_that_comes_by_a_name(void **state)
{
    (void)state;
    g_autofree char *name = name_memory();
    make_page(name);
    struct subject subject = start_under_icount("spin", name);
    volatile long *page = map_page(name);
    unlink(name);
    *page = 1;
    finish_shared_run(&subject, "by a name");
    munmap((void *)page, PAGE);
}

static void test_named_memory_for_a_child_returns_to_slices(void **state)
{
    (void)state;
    g_autofree char *name = name_memory();
    const struct outcome outcome = run_icount("", WORDS(VIEWS, "named_for_child", name));
    assert_exit_status(&outcome, 0);
    assert_exact(&outcome);
    assert_int_equal(json_array_size(json_object_get(outcome.report, "direct_stretches")), 1);
    assert_true(ends_in_slices(&outcome));
}

static void check_ranks(const char *library)
{
    setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", true);
    setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", true);
    setenv("OMPI_MCA_rmaps_base_oversubscribe", "1", true);
    if (run(WORDS("sh", "-c", "command -v mpicc.$0", library)).status != 0)
        skip();
    g_autofree char *script = g_strdup_printf(
        "mpicc.$0 -O2 -o rank '%s/benchmarks/parallel/reduce.c' && mpirun.$0 -n 2 ./rank >native "
        "&& mpirun.$0 -n 2 sh -c 'exec \"$0\" -t icount -json "
        "rank$PMI_RANK$OMPI_COMM_WORLD_RANK.json -- ./rank' '%s' >analysed && cmp native "
        "analysed",
        SOURCE_DIRECTORY, SUPERDBI);
    run_script(script, library);
    for (int rank = 0; rank < 2; rank++) {
        g_autofree char *path = g_strdup_printf("rank%d.json", rank);
        const struct outcome outcome = {.report = json_load_file(path, 0, NULL)};
        assert_string_equal(text_in(outcome.report, "result"), "exact");
        assert_true(has_stretch(&outcome, "not followed"));
        unlink(path);
    }
}

static void test_one_superdbi_for_each_rank_of_mpich(void **state)
{
    (void)state;
    check_ranks("mpich");
}

static void test_one_superdbi_for_each_rank_of_open_mpi(void **state)
{
    (void)state;
    check_ranks("openmpi");
}

static void check_attachment(const char *const *program, const char *cause)
{
    struct subject subject = subject_start_silently(program);
    const bool can_run_here = *subject_read_line(&subject) != '\0';
    if (can_run_here) {
        const struct outcome outcome = attach_briefly(&subject, "-for 0.2");
        assert_true(has_stretch(&outcome, cause));
    }
    subject_finish(&subject, can_run_here ? 0 : EXIT_SKIP);
}

static void test_attaching_goes_direct(void **state)
{
    (void)state;
    check_attachment(WORDS(KERNEL_WRITES, "serve"), "uses io_uring");
    check_attachment(WORDS(LAZY_PAGES, "serve"), "uses userfaultfd");
    check_attachment(ATTACHABLE("aio"), "uses AIO");
    check_attachment(ATTACHABLE("adopts"), "adopts orphans");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest others[] = {
        cmocka_unit_test(test_record_names_the_cause_at_the_time),
        cmocka_unit_test(test_instruction_that_waits_for_a_page_is_seen_once),
        cmocka_unit_test(test_rep_that_waits_for_pages_is_counted),
        cmocka_unit_test(test_signal_ends_a_wait_for_a_page),
        SUBJECT_TEST(test_outsider_that_is_there_already),
        SUBJECT_TEST(test_outsider_with_a_descriptor),
        SUBJECT_TEST(test_outsider_with_a_segment),
        SUBJECT_TEST(test_outsider_that_comes_while_the_program_sleeps),
        SUBJECT_TEST(test_outsider_that_the_program_polls_for),
        SUBJECT_TEST(test_outsider_that_comes_by_a_name),
        cmocka_unit_test(test_named_memory_for_a_child_returns_to_slices),
        cmocka_unit_test(test_one_superdbi_for_each_rank_of_mpich),
        cmocka_unit_test(test_one_superdbi_for_each_rank_of_open_mpi),
        SUBJECT_TEST(test_attaching_goes_direct),
    };
    struct CMUnitTest tests[LENGTH(others) + LENGTH(fallbacks)];
    memcpy(tests, others, sizeof others);
    for (size_t i = 0; i < LENGTH(fallbacks); i++)
        tests[LENGTH(others) + i] = (struct CMUnitTest){fallbacks[i].name, test_fallback,
                                                        .initial_state = (void *)&fallbacks[i]};
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
