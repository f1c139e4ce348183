/* superdbi -pid. */
#include "tests/support/pin.h"
#include "tests/support/subject.h"

#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define ANSWERS_BYTES WORDS(PROGRAM("special/answers_bytes"))

enum {
    /* Of answers_bytes. */
    INSTRUCTIONS_FOR_A_BYTE = 2 * 10000000 + 16,
    INSTRUCTIONS_TO_EXIT = 8,
};

/* Until the first thread sleeps in a call, and so is at no stop of the tracer. */
static void await_sleep(const struct subject *subject)
{
    WAIT_UNTIL(subject_state(subject) == 'S');
}

/* The call that it was waiting in is made anew, and counts. */
static void counts_exactly_between_attach_and_detach(void **state)
{
    (void)state;
    static const char *const options[] = {"-spmsec 2", "-sp 0", "-no_cpuid_trap", "-direct"};
    static const int requests[] = {SIGINT, SIGTERM, SIGHUP, SIGINT};
    struct subject subject = subject_start(ANSWERS_BYTES);
    for (size_t i = 0; i < LENGTH(options); i++) {
        subject_send_byte(&subject);
        await_sleep(&subject);
        struct command command = attach(&subject, options[i]);
        for (size_t bytes = 0; bytes <= i; bytes++)
            subject_send_byte(&subject);
        await_sleep(&subject);
        struct outcome outcome = detach(command, requests[i]);
        assert_exact(&outcome);
        assert_int_equal(number_in(outcome.report, "instructions"),
                         1 + (i + 1) * INSTRUCTIONS_FOR_A_BYTE);
        const json_t *facts = json_object_get(outcome.report, "run");
        assert_int_equal(number_in(facts, "attached"), subject.command.pid);
        assert_true(g_str_has_suffix(text_in(facts, "executable"), "/answers_bytes"));
        assert_string_equal(json_string_value(json_array_get(json_object_get(facts, "command"), 0)),
                            ANSWERS_BYTES[0]);
    }
    subject_finish(&subject, 7);
}

static void reports_when_the_process_exits(void **state)
{
    (void)state;
    struct subject subject = subject_start(ANSWERS_BYTES);
    await_sleep(&subject);
    struct command command = attach(&subject, "-timeline t.%p.json");
    close(subject.input);
    subject.input = -1;
    struct outcome outcome = finish_attachment(command);
    assert_exit_status(&outcome, 0);
    assert_exact(&outcome);
    assert_says(&outcome, "until it exited with 7");
    assert_int_equal(number_in(outcome.report, "instructions"), 1 + INSTRUCTIONS_TO_EXIT);
    g_autofree char *name = g_strdup_printf("t.%d.json", subject.command.pid);
    assert_int_equal(access(name, F_OK), 0);
    subject_finish(&subject, 7);
}

static void detaches_after_the_last_window(void **state)
{
    (void)state;
    struct subject subject = subject_start(ATTACHABLE("busy"));
    struct outcome outcome =
        finish_attachment(start_attachment(&subject, "-skip 1K -length 5K", "icount"));
    assert_exit_status(&outcome, 0);
    assert_clean(&outcome);
    assert_int_equal(number_in(outcome.report, "instructions"), 5000);
    subject_finish(&subject, 0);
}

static void runs_a_pin_tool(void **state)
{
    (void)state;
    struct subject subject = subject_start(ANSWERS_BYTES);
    await_sleep(&subject);
    assert_int_equal(symlink(BUILD_DIRECTORY "/tests/pin/counts.so", "counts.so"), 0);
    struct command command =
        start_on_pid("-pid %d -sp 0 -t ./counts.so -by block -o " PIN_OUTPUT, subject.command.pid);
    WAIT_UNTIL(has_spoken(command));
    subject_send_byte(&subject);
    await_sleep(&subject);
    detach(command, SIGINT);
    assert_int_equal(figure_in(read_pin_output(), "total"), 1 + INSTRUCTIONS_FOR_A_BYTE);
    assert_int_equal(figure_in(read_pin_output(), "attaching"), 1);
    subject_finish(&subject, 7);
}

static void records_for_a_replay(void **state)
{
    (void)state;
    struct subject subject = subject_start(ANSWERS_BYTES);
    await_sleep(&subject);
    struct command command = start_on_pid("record -out recording -pid %d", subject.command.pid);
    WAIT_UNTIL(has_spoken(command));
    subject_send_byte(&subject);
    await_sleep(&subject);
    detach(command, SIGINT);
    subject_finish(&subject, 7);
    struct outcome outcome = run_replay("", "icount");
    assert_exact(&outcome);
    assert_int_equal(number_in(outcome.report, "instructions"), 1 + INSTRUCTIONS_FOR_A_BYTE);
}

static void attach_often(const char *mode, int times)
{
    struct subject subject = subject_start(ATTACHABLE(mode));
    for (int i = 0; i < times; i++)
        attach_briefly(&subject, i % 3 == 2 ? "-for 0.05 -sp 0" : "-for 0.05 -spmsec 5");
    subject_finish(&subject, 0);
}

static void finds_the_memory_that_a_fork_does_not_freeze(void **state)
{
    (void)state;
    attach_often("memory", 3);
}

static void takes_threads_in_the_vdso_or_in_a_rep(void **state)
{
    (void)state;
    attach_often("busy", 10);
}

static void plants_traps_and_takes_them_out(void **state)
{
    (void)state;
    attach_often("traps", 6);
}

static void keeps_signals_and_their_actions(void **state)
{
    (void)state;
    attach_often("signals", 6);
}

static void delays_no_signal_that_the_process_sends_itself(void **state)
{
    (void)state;
    attach_often("raises", 6);
}

static void follows_children_and_lets_them_go(void **state)
{
    (void)state;
    static const struct {
        const char *options;
        bool has_parent, has_children;
    } cases[] = {{"", true, true},
                 {"-shell", false, true},
                 {"-only sh", false, true},
                 {"-nofollow", true, false}};
    struct subject subject = subject_start(ATTACHABLE("children"));
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct command command = attach(&subject, cases[i].options);
        subject_send_byte(&subject);
        struct outcome outcome = detach(command, SIGINT);
        assert_exact(&outcome);
        const json_t *processes = json_object_get(outcome.stats, "processes");
        bool has_parent = number_in(json_array_get(processes, 0), "pid") == subject.command.pid;
        assert_int_equal(has_parent, cases[i].has_parent);
        assert_int_equal(json_array_size(processes) > has_parent, cases[i].has_children);
    }
    subject_finish(&subject, 0);
}

/* The launcher has mapped the memory before the attach, and all are busy with it at the detach. */
static void takes_and_leaves_processes_that_share_memory(void **state)
{
    (void)state;
    for (int i = 0; i < 6; i++) {
        struct subject subject = subject_start(WORDS(PROGRAM("special/launcher"), "file", "asked"));
        struct command command = attach(&subject, i % 2 == 0 ? "-only worker" : "");
        subject_send_byte(&subject);
        const struct outcome outcome = detach(command, SIGINT);
        assert_exit_status(&outcome, 0);
        assert_exact(&outcome);
        subject_finish(&subject, 0);
    }
}

static void follows_an_execve(void **state)
{
    (void)state;
    for (int is_direct = 0; is_direct <= 1; is_direct++) {
        struct subject subject =
            subject_start(WORDS(PROGRAM("special/attachable"), "executes", ANSWERS_BYTES[0]));
        struct command command = attach(&subject, is_direct ? "-direct" : "");
        subject_send_byte(&subject);
        subject_send_byte(&subject);
        struct outcome outcome = detach(command, SIGINT);
        assert_exact(&outcome);
        assert_true(number_in(outcome.report, "instructions") > INSTRUCTIONS_FOR_A_BYTE);
        subject_send_byte(&subject);
        subject_finish(&subject, 7);
    }
}

/* Natively, the function would return to nowhere. */
static void waits_for_a_function_that_the_tool_has_called(void **state)
{
    (void)state;
    static const char *const modes[] = {"sleeps", "computes"};
    for (size_t i = 0; i < LENGTH(modes); i++) {
        struct subject subject = subject_start(WORDS(PROGRAM("special/offers_function"), modes[i]));
        struct command command = start_attachment(&subject, "", TOOL("calls_offered"));
        WAIT_UNTIL(subject_tracer(&subject) != 0 && has_spoken(command));
        const off_t spoken = lseek(command.errors, 0, SEEK_END);
        assert_int_equal(write(subject.input, "x", 1), 1);
        assert_string_equal(subject_read_line(&subject), "called\n");
        kill(command.pid, SIGINT);
        WAIT_UNTIL(lseek(command.errors, 0, SEEK_END) > spoken);
        kill(subject.command.pid, SIGUSR1);
        assert_string_equal(subject_read_line(&subject), "answered\n");
        struct outcome outcome = finish_attachment(command);
        assert_exit_status(&outcome, 0);
        assert_says(&outcome, "is detached once a function that the tool has called returns");
        subject_send_byte(&subject);
        subject_finish(&subject, 0);
    }
}

static void across_a_byte(const char *mode)
{
    struct subject subject = subject_start(ATTACHABLE(mode));
    struct command command = attach(&subject, "");
    subject_send_byte(&subject);
    struct outcome outcome = detach(command, SIGINT);
    assert_exact(&outcome);
    subject_finish(&subject, 0);
}

static void sees_old_threads_end_and_gives_new_ones_rseq(void **state)
{
    (void)state;
    across_a_byte("replaces");
}

static void lets_a_new_thread_register_rseq_itself(void **state)
{
    (void)state;
    across_a_byte("reuses");
}

static void hands_sleeps_back_to_the_kernel(void **state)
{
    (void)state;
    struct subject subject = subject_start(ATTACHABLE("sleeps"));
    struct command command = attach(&subject, "");
    subject_send_byte(&subject);
    WAIT_UNTIL(is_asleep(subject.command.pid));
    detach(command, SIGINT);
    for (int i = 0; i < 3; i++)
        attach_briefly(&subject, "-for 0.04");
    subject_finish(&subject, 0);
}

static void cuts_no_transfer_short(void **state)
{
    (void)state;
    struct subject subject = subject_start(ATTACHABLE("transfers"));
    for (int i = 0; i < 16; i++) /* the shorter time ends before each thread has had a turn */
        attach_briefly(&subject, i % 2 == 0 ? "-for 0.02" : "-for 0.001");
    subject_finish(&subject, 0);
}

static void aborts_a_critical_section_of_rseq(void **state)
{
    (void)state;
    across_a_byte("sections");
}

static void keeps_the_vdsos_getrandom_working(void **state)
{
    (void)state;
    attach_often("random", 3);
}

static void holds_no_lock_of_the_process(void **state)
{
    (void)state;
    struct subject subject = subject_start(ATTACHABLE("locks"));
    int fd = open("locked", O_RDONLY | O_CLOEXEC);
    struct command command = attach(&subject, "");
    assert_int_not_equal(flock(fd, LOCK_EX | LOCK_NB), 0);
    subject_send_byte(&subject);
    assert_int_equal(flock(fd, LOCK_EX | LOCK_NB), 0);
    close(fd);
    detach(command, SIGINT);
    subject_finish(&subject, 0);
}

static void leaves_a_stopped_process_stopped(void **state)
{
    (void)state;
    struct subject subject = subject_start(ATTACHABLE("busy"));
    kill(subject.command.pid, SIGSTOP);
    WAIT_UNTIL(subject_state(&subject) == 'T');
    struct outcome outcome = attach_briefly(&subject, "-for 0.05");
    assert_int_equal(number_in(outcome.report, "instructions"), 0);
    WAIT_UNTIL(subject_state(&subject) == 'T');

    struct command command = attach(&subject, "");
    kill(subject.command.pid, SIGCONT);
    await_sleep(&subject);
    kill(subject.command.pid, SIGSTOP);
    outcome = detach(command, SIGINT);
    assert_exact(&outcome);
    WAIT_UNTIL(subject_state(&subject) == 'T');
    kill(subject.command.pid, SIGCONT);
    subject_finish(&subject, 0);
}

static void a_server_drops_no_request_in_100_attachments(void **state)
{
    (void)state;
    struct subject load, server = start_server_and_load(&load);
    int64_t instructions = 0;
    for (int i = 0; i < 100; i++) {
        struct outcome outcome = attach_briefly(&server, "-for 0.04 -spmsec 5");
        instructions += number_in(outcome.report, "instructions");
    }
    assert_true(instructions > 0);
    finish_server_and_load(&server, &load);
}

static void assert_refused(const char *line, pid_t pid, const char *cause)
{
    struct outcome outcome = command_finish_alone(start_on_pid(line, pid));
    assert_exit_status(&outcome, 125);
    assert_says(&outcome, cause);
}

static void assert_mode_refused(const char *program, const char *mode, const char *cause)
{
    struct subject subject = subject_start_silently(WORDS(program, mode));
    bool can_run_here = *subject_read_line(&subject) != '\0';
    if (can_run_here)
        assert_refused("-pid %d -for 1 -t icount", subject.command.pid, cause);
    subject_finish(&subject, can_run_here ? 0 : 77);
}

static void refuses_options_that_cannot_apply(void **state)
{
    (void)state;
    struct subject subject = subject_start(ATTACHABLE("waits"));
    static const char *const cases[][2] = {
        {"-pid %d -repeatable -t icount", "-repeatable cannot go with -pid"},
        {"-pid %d -cpu v2 -t icount", "-cpu cannot go with -pid"},
        {"-pid %d -aslr -t icount", "-aslr cannot go with -pid"},
        {"-pid %d -length 1K -exit -t icount", "-exit cannot go with -pid"},
        {"-pid %d -t icount -- true", "-pid takes the place of a program"},
        {"-pid %d -for 1s -t icount", "-for takes seconds"},
        {"-for 1 -t icount -- true", "-for needs -pid"},
        {"-pid 0 -t icount", "-pid takes a whole number"},
        {"-pid %d -t icount -nonsense", "nonsense"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_refused(cases[i][0], subject.command.pid, cases[i][1]);
    subject_finish(&subject, 0);
}

static void explains_what_it_cannot_attach_to(void **state)
{
    (void)state;
    const char *line = "-pid %d -for 1 -t icount";
    assert_refused(line, INT32_MAX, "there is no such process");
    assert_mode_refused(PROGRAM("special/attachable"), "filter", "seccomp filter");
    /* write(1, "\\n", 1); read(0, place, 1); exit(0) */
    run_script("echo \"$0\" | cc -m32 -nostdlib -static -x assembler -o narrow -",
               ".globl _start; _start: push $10; mov $4, %eax; mov $1, %ebx; mov %esp, %ecx;"
               "mov $1, %edx; int $0x80; mov $3, %eax; dec %ebx; int $0x80; inc %eax; int $0x80");
    if (run(WORDS("./narrow")).status == 0) /* a kernel may run no such programs */
        assert_mode_refused("./narrow", NULL, "32-bit");

    struct subject subject = subject_start(ATTACHABLE("threads"));
    g_autofree char *tasks = g_strdup_printf("/proc/%d/task", subject.command.pid);
    g_autoptr(GDir) listing = g_dir_open(tasks, 0, NULL);
    g_dir_read_name(listing);
    assert_refused(line, (pid_t)strtol(g_dir_read_name(listing), NULL, 10), "the id of a thread");
    struct command command = attach(&subject, "");
    assert_refused(line, subject.command.pid, "already traced by process");
    detach(command, SIGINT);
    subject_finish(&subject, 0);
}

/* The folders on the way to the programs may be closed to that user, so it runs copies. */
static void needs_no_privileges_and_explains_their_lack(void **state)
{
    (void)state;
    run_script("mkdir copy && cp -r \"$0/bin\" \"$0/lib\" \"$0/tests/programs/special/attachable\" "
               "copy && chmod -R a+rX copy && rm -f shared written",
               BUILD_DIRECTORY);
    subject_is_unprivileged = true;
    assert_mode_refused("copy/attachable", "undumpable", "not dumpable");
    struct subject subject = subject_start(WORDS("copy/attachable", "memory"));
    attach_briefly(&subject, "-for 0.05 -spmsec 5");
    subject_is_unprivileged = false;
    if (geteuid() == 0)
        assert_refused("-pid %d -for 1 -t icount", subject.command.pid, "belongs to another user");
    subject_finish(&subject, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        SUBJECT_TEST(counts_exactly_between_attach_and_detach),
        SUBJECT_TEST(reports_when_the_process_exits),
        SUBJECT_TEST(detaches_after_the_last_window),
        SUBJECT_TEST(runs_a_pin_tool),
        SUBJECT_TEST(records_for_a_replay),
        SUBJECT_TEST(finds_the_memory_that_a_fork_does_not_freeze),
        SUBJECT_TEST(takes_threads_in_the_vdso_or_in_a_rep),
        SUBJECT_TEST(plants_traps_and_takes_them_out),
        SUBJECT_TEST(keeps_signals_and_their_actions),
        SUBJECT_TEST(delays_no_signal_that_the_process_sends_itself),
        SUBJECT_TEST(follows_children_and_lets_them_go),
        SUBJECT_TEST(takes_and_leaves_processes_that_share_memory),
        SUBJECT_TEST(follows_an_execve),
        SUBJECT_TEST(waits_for_a_function_that_the_tool_has_called),
        SUBJECT_TEST(sees_old_threads_end_and_gives_new_ones_rseq),
        SUBJECT_TEST(lets_a_new_thread_register_rseq_itself),
        SUBJECT_TEST(hands_sleeps_back_to_the_kernel),
        SUBJECT_TEST(cuts_no_transfer_short),
        SUBJECT_TEST(aborts_a_critical_section_of_rseq),
        SUBJECT_TEST(keeps_the_vdsos_getrandom_working),
        SUBJECT_TEST(holds_no_lock_of_the_process),
        SUBJECT_TEST(leaves_a_stopped_process_stopped),
        SUBJECT_TEST(a_server_drops_no_request_in_100_attachments),
        SUBJECT_TEST(refuses_options_that_cannot_apply),
        SUBJECT_TEST(explains_what_it_cannot_attach_to),
        SUBJECT_TEST(needs_no_privileges_and_explains_their_lack),
    };
    signal(SIGPIPE, SIG_IGN);
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
