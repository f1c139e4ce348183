/* Limited hosts, an installed copy, and what superdbi leaves behind. */
#include "tests/support/command.h"
#include "tests/support/forbid.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NOBODY = 65534,
    UNUSED_ID = 61234,
    FEW_PROCESSES = 16,
};

static void check_exact_under(void (*prepare)(void), const char *program)
{
    struct outcome outcome = run_tool_prepared("-spmsec 2", "icount", WORDS(program), prepare);
    assert_exit_status(&outcome, 0);
    assert_exact(&outcome);
    assert_true(signatures_verified(&outcome) > 0);
}

static void limit_stack(void)
{
    setrlimit(RLIMIT_STACK, &(struct rlimit){8 << 20, 8 << 20});
}

static void unlimit_stack(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    setrlimit(RLIMIT_STACK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static void limit_signals(void)
{
    setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0});
}

static void limit_descriptors(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, limit.rlim_max});
}

static void close_standard_input_and_output(void)
{
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
}

static void ignore_children(void)
{
    signal(SIGCHLD, SIG_IGN);
}

static void forbid_personality(void)
{
    forbid_syscall(SYS_personality);
}

static void forbid_close_range(void)
{
    forbid_syscall(SYS_close_range);
}

static void test_unusual_settings(void **state)
{
    (void)state;
    void (*const settings[])(void) = {limit_stack,
                                      unlimit_stack,
                                      limit_signals,
                                      limit_descriptors,
                                      close_standard_input_and_output,
                                      ignore_children};
    for (size_t i = 0; i < LENGTH(settings); i++)
        check_exact_under(settings[i], PROGRAM("steady/mappings"));
    check_exact_under(forbid_close_range, PROGRAM("steady/pipes_and_locks"));
}

static void test_forced_randomisation_is_named(void **state)
{
    (void)state;
    struct outcome outcome = run_tool_prepared("", "icount", WORDS("true"), forbid_personality);
    assert_exact(&outcome);
    assert_says(&outcome, "keeps address randomisation on");
}

static unsigned forbidden_call;

static void forbid_chosen_call(void)
{
    forbid_syscall(forbidden_call);
}

static void test_a_needed_call_that_fails_ends_the_run(void **state)
{
    (void)state;
    static const struct {
        unsigned call;
        const char *message;
    } cases[] = {
        {SYS_sendmsg, "cannot start superdbi-merge: Operation not permitted"},
        {SYS_sendto, "cannot start the program: send: Operation not permitted"},
        {SYS_recvmsg, "cannot listen: Operation not permitted"},
        {SYS_poll, "cannot wait: Operation not permitted"},
        {SYS_epoll_create1, "cannot wait for events: Operation not permitted"},
        {SYS_epoll_wait, "cannot wait for events: Operation not permitted"},
        {SYS_signalfd4, "cannot wait for events: Operation not permitted"},
        {SYS_socketpair, "cannot start a process: Operation not permitted"},
        {SYS_memfd_create, "cannot pass the windows on: Operation not permitted"},
        {SYS_mremap, "a lane cannot start: Operation not permitted"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        forbidden_call = cases[i].call;
        struct outcome outcome =
            run_tool_prepared("", "icount", WORDS("echo", "has run"), forbid_chosen_call);
        assert_exit_status(&outcome, 125);
        assert_says(&outcome, cases[i].message);
        assert_null(strstr(outcome.output, "has run"));
    }
}

static void drop_privileges(void)
{
    if (getuid() == 0 && (setgroups(0, NULL) != 0 || setgid(NOBODY) != 0 || setuid(NOBODY) != 0))
        _exit(EXIT_FAILURE);
}

static void test_installed_copy_runs_unprivileged(void **state)
{
    (void)state;
    char *here = getcwd(NULL, 0), destination[4096];
    snprintf(destination, sizeof destination, "DESTDIR=%s/stage", here);
    free(here);
    struct outcome outcome =
        run(WORDS("make", "-C", (BUILD_DIRECTORY "/.."), "install", destination, "PREFIX=/a b"));
    assert_exit_status(&outcome, 0);
    run(WORDS("cp", PROGRAM("steady/shared_file"), "."));
    run(WORDS("chmod", "-R", "a+rX", "."));
    outcome = command_finish(command_start(
        WORDS("stage/a b/bin/superdbi", "-spmsec", "2", "-t", "icount", "--", "./shared_file"),
        drop_privileges));
    assert_exit_status(&outcome, 0);
    assert_says(&outcome, "every boundary verified");
}

/* Only root can become a user who has no other processes. */
static void become_user_with_few_processes(void)
{
    setrlimit(RLIMIT_NPROC, &(struct rlimit){FEW_PROCESSES, FEW_PROCESSES});
    if (setgroups(0, NULL) != 0 || setgid(UNUSED_ID) != 0 || setuid(UNUSED_ID) != 0)
        _exit(EXIT_FAILURE);
}

static void test_failing_forks_are_retried(void **state)
{
    (void)state;
    if (getuid() != 0)
        skip();
    run_script("mkdir -p few && cd few && cp -r $0/bin $0/lib "
               "$0/tests/programs/counted/processes_tally . && chmod -R a+rwX . && chmod a+x ..",
               BUILD_DIRECTORY);
    struct outcome outcome = command_finish(
        command_start(WORDS("few/bin/superdbi", "-spmsec", "1", "-spmp", "8", "-stats", "few/stats",
                            "-t", "icount", "--", "few/processes_tally"),
                      become_user_with_few_processes));
    assert_exit_status(&outcome, 0);
    assert_says(&outcome, "icount: instructions: 180000064\n");
    assert_true(number_in(json_load_file("few/stats", 0, NULL), "forks_failed") > 0);
}

/* The slice's first run is killed. Before the second, superdbi's children are forbidden to fork,
 * but for the merge and the program, which is the first. This takes 20 s, superdbi's patience. */
static void test_forks_that_keep_failing_are_explained(void **state)
{
    (void)state;
    run_script("mkdir -p none && cp -r $0/bin $0/lib none && chmod -R a+rwX none && chmod a+x .",
               BUILD_DIRECTORY);
    const char *script =
        "cd none && mkfifo in out || exit 1\n"
        "bin/superdbi -spmsec 1000000 -fault kill,0,1 -t icount -- cat <in >out &\n"
        "exec 3>in 4<out; echo >&3; read -r _ <&4\n"
        "for pid in $(cut -d' ' -f2- /proc/$!/task/$!/children); do\n"
        "    grep -qx superdbi-merge /proc/$pid/comm || prlimit --nproc=0 --pid $pid\n"
        "done\n"
        "exec 3>&-; wait $!";
    struct outcome outcome =
        command_finish(command_start(WORDS("sh", "-c", script), drop_privileges));
    assert_exit_status(&outcome, 125);
    assert_says(&outcome, "slice 0 is lost: it cannot be started in a lane: Resource temporarily");
}

static int output_pipe[2];

static void write_to_pipe(void)
{
    dup2(output_pipe[1], STDOUT_FILENO);
}

/* Returns once the program has closed its stdout, which nothing else may then hold. */
static struct command start_endless(void)
{
    assert_int_equal(pipe2(output_pipe, O_CLOEXEC), 0);
    struct command command = command_start(WORDS(SUPERDBI, "-spmsec", "2", "-spmp", "4", "-t",
                                                 "icount", "--", PROGRAM("special/endless")),
                                           write_to_pipe);
    close(output_pipe[1]);
    char text[16];
    assert_int_equal(read(output_pipe[0], text, sizeof text), strlen("started\n"));
    assert_int_equal(read(output_pipe[0], text, sizeof text), 0);
    close(output_pipe[0]);
    return command;
}

static void test_signal_to_superdbi_reaches_program(void **state)
{
    (void)state;
    struct command command = start_endless();
    kill(command.pid, SIGTERM);
    struct outcome outcome = command_finish(command);
    assert_exit_status(&outcome, 7);
    assert_says(&outcome, "every boundary verified");
}

static void expect_line(const char *line)
{
    char text[16] = "";
    alarm(60);
    assert_int_equal(read(output_pipe[0], text, strlen(line)), strlen(line));
    assert_string_equal(text, line);
}

/* A terminal and a shell signal the whole group. */
static void test_job_control(void **state)
{
    (void)state;
    assert_int_equal(pipe2(output_pipe, O_CLOEXEC), 0);
    struct command command = command_start(
        WORDS(SUPERDBI, "-t", "icount", "--", PROGRAM("special/suspends")), write_to_pipe);
    close(output_pipe[1]);
    expect_line("started\n");
    kill(-command.pid, SIGTSTP);
    int status;
    assert_int_equal(waitpid(command.pid, &status, WUNTRACED), command.pid);
    assert_int_equal(status, W_STOPCODE(SIGTSTP));
    expect_line("tidied\n");
    kill(-command.pid, SIGCONT);
    expect_line("resumed\n");
    kill(-command.pid, SIGINT);
    struct outcome outcome = command_finish(command);
    close(output_pipe[0]);
    assert_int_equal(outcome.status, SIGINT);
    assert_says(&outcome, "every boundary verified");
}

static void test_closed_pipe(void **state)
{
    (void)state;
    const char *output = run_script(
        "exec 3>&1; { $0 -t icount -- yes 2>&3; echo status $? >&3; } | head -1", SUPERDBI);
    assert_non_null(strstr(output, "every boundary verified\nstatus 141\n"));
}

/* Lanes are known by their size. */
static int count_lanes(bool are_attached)
{
    struct shm_info table;
    int count = 0, last = shmctl(0, SHM_INFO, (struct shmid_ds *)&table);
    for (int i = 0; i <= last; i++) {
        struct shmid_ds segment;
        count += shmctl(i, SHM_STAT, &segment) >= 0 && segment.shm_segsz > (size_t)32 << 30 &&
                 (segment.shm_nattch > 0) == are_attached;
    }
    return count;
}

/* command_finish fails if a process outlives superdbi. */
static void test_kill_leaves_nothing(void **state)
{
    (void)state;
    int lost_before = count_lanes(false);
    const char *listing = run(WORDS("ls", "-A")).output;
    for (unsigned delay_us = 0; delay_us < 60000; delay_us += 1500) {
        struct command command =
            delay_us % 15000 == 0
                ? start_endless()
                : command_start(WORDS(SUPERDBI, "-spmsec", "1", "-stats", "s", "-t", "icount", "-o",
                                      "o", "--", PROGRAM("special/endless")),
                                NULL);
        usleep(delay_us);
        assert_true(delay_us % 15000 != 0 || count_lanes(true) > 0);
        kill(command.pid, SIGKILL);
        assert_int_equal(command_finish(command).status, SIGKILL);
    }
    assert_int_equal(count_lanes(false), lost_before);
    assert_string_equal(run(WORDS("ls", "-A")).output, listing);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_unusual_settings),
        cmocka_unit_test(test_forced_randomisation_is_named),
        cmocka_unit_test(test_a_needed_call_that_fails_ends_the_run),
        cmocka_unit_test(test_installed_copy_runs_unprivileged),
        cmocka_unit_test(test_signal_to_superdbi_reaches_program),
        cmocka_unit_test(test_failing_forks_are_retried),
        cmocka_unit_test(test_forks_that_keep_failing_are_explained),
        cmocka_unit_test(test_job_control),
        cmocka_unit_test(test_closed_pipe),
        cmocka_unit_test(test_kill_leaves_nothing),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
