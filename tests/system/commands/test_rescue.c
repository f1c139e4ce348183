/* A process that is attached to must survive the death of superdbi. */
#include "tests/support/seed.h"
#include "tests/support/subject.h"

#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* The first few come during the attach itself. */
static void kill_at_random_moments(const struct subject *subject, bool kills_tracer, int signal)
{
    for (int i = 0; i < 20; i++) {
        struct command command = start_attachment(subject, "-unguarded -spmsec 2", "icount");
        pid_t tracer;
        WAIT_UNTIL((tracer = subject_tracer(subject)) != 0 || has_spoken(command));
        if (tracer == 0 && (tracer = subject_tracer(subject)) == 0)
            fail_msg("in round %d, %s%s", i, command_finish_alone(command).errors,
                     subject_state(subject) == 'Z' ? command_finish_alone(subject->command).errors
                                                   : "");
        usleep((useconds_t)g_random_int_range(0, i < 5 ? 3000 : 40000));
        kill(kills_tracer ? tracer : -command.pid, signal);
        struct outcome outcome = command_finish_alone(command);
        if (kills_tracer)
            assert_exit_status(&outcome, 125);
        else
            assert_int_equal(waitpid(tracer, NULL, 0), tracer);
        assert_int_equal(subject_tracer(subject), 0);
        assert_null(outcome.report);
        reap_orphans();
    }
    attach_briefly(subject, "-for 0.02");
}

static void a_server_survives_kill_9_and_crashes(void **state)
{
    (void)state;
    seed_random_choices();
    struct subject load, server = start_server_and_load(&load);
    kill_at_random_moments(&server, false, SIGKILL);
    kill_at_random_moments(&server, true, SIGABRT);
    finish_server_and_load(&server, &load);
}

static void check_survival(const char *mode)
{
    seed_random_choices();
    struct subject subject = subject_start(ATTACHABLE(mode));
    kill_at_random_moments(&subject, false, SIGKILL);
    kill_at_random_moments(&subject, true, SIGABRT);
    subject_finish(&subject, 0);
}

static void a_reader_of_the_counter_survives_them_too(void **state)
{
    (void)state;
    check_survival("counter");
}

static void planted_traps_and_guards_are_taken_out(void **state)
{
    (void)state;
    check_survival("traps");
}

/* They would kill it if the tracer got SIGKILL. */
static void a_process_that_spins_gets_no_traps(void **state)
{
    (void)state;
    struct subject subject = subject_start(ATTACHABLE("spins"));
    struct outcome outcome = attach_briefly(&subject, "-for 0.1");
    assert_true(number_in(outcome.stats, "turns") > 1);
    assert_int_equal(number_in(outcome.stats, "spins"), 0);
    subject_finish(&subject, 0);
}

/* Some 600 requests take it from the first thread's stop to the last one's detach. */
/* The tracer is killed after so many ptrace requests, some more in each round. */
static void kill_after_requests(const struct subject *subject, const char *options, int first,
                                int rounds)
{
    int rescues = 0;
    for (int i = 0; i < rounds; i++) {
        g_autofree char *requests = g_strdup_printf("%d", first + 7 * i + g_random_int_range(1, 8));
        setenv("REQUESTS_TO_LIVE", requests, true);
        setenv("LD_PRELOAD", TOOL("dies_at_request"), true);
        struct command command = start_attachment(subject, options, "icount");
        unsetenv("LD_PRELOAD");
        struct outcome outcome = finish_attachment(command);
        assert_exit_status(&outcome, outcome.report != NULL ? 0 : 125);
        if (subject_state(subject) == 'Z') {
            struct outcome end = command_finish_alone(subject->command);
            fail_msg("after request %s, the subject's status is %#x:\n%s%s", requests, end.status,
                     end.errors, outcome.errors);
        }
        assert_int_equal(subject_tracer(subject), 0);
        rescues += strstr(outcome.errors, "the process has been set free") != NULL;
    }
    assert_true(rescues > 0);
}

static void a_server_survives_kill_9_of_the_tracer(void **state)
{
    (void)state;
    seed_random_choices();
    struct subject load, server = start_server_and_load(&load);
    kill_after_requests(&server, "-for 0.005 -spmsec 2", 0, 100);
    finish_server_and_load(&server, &load);
}

static void a_process_with_the_stub_survives_them_all(void **state)
{
    (void)state;
    const bool has_stub = host_has_stub("-unguarded");
    check_survival("calls");
    struct subject subject = subject_start(ATTACHABLE("calls"));
    struct outcome outcome = attach_briefly(&subject, "-unguarded -for 0.2");
    assert_int_equal(number_in(outcome.stats, "events_logged") > 0, has_stub);
    kill_after_requests(&subject, "-unguarded -for 2 -spmsec 10000", 300, 60);
    subject_finish(&subject, 0);
}

static void a_process_that_runs_directly_survives_them_too(void **state)
{
    (void)state;
    seed_random_choices();
    struct subject subject = subject_start(ATTACHABLE("spins"));
    kill_after_requests(&subject, "-direct -for 2", 100, 60);
    subject_finish(&subject, 0);
    struct subject load, server = start_server_and_load(&load);
    kill_after_requests(&server, "-direct -for 2", 100, 60);
    finish_server_and_load(&server, &load);
}

static bool has_lane(const struct subject *subject)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", subject->command.pid), *maps = NULL;
    return g_file_get_contents(path, &maps, NULL, NULL) &&
           (strstr(maps, "3f0000000000-") != NULL || strstr(maps, "superdbi-lane") != NULL);
}

/* These are nearly always in the lane, which must first hand them back. */
static void a_thread_is_brought_out_of_its_lane(void **state)
{
    (void)state;
    seed_random_choices();
    static const char *const modes[] = {"busy", "spins", "counter", "calls"};
    for (size_t i = 0; i < 3 * LENGTH(modes); i++) {
        struct subject subject = subject_start(ATTACHABLE(modes[i % LENGTH(modes)]));
        const struct rlimit addresses = {8000000000, 8000000000}; /* which makes its lane a file */
        if (i >= 2 * LENGTH(modes))
            assert_int_equal(prlimit(subject.command.pid, RLIMIT_AS, &addresses, NULL), 0);
        struct command command = attach(&subject, "-direct");
        WAIT_UNTIL(has_lane(&subject));
        usleep((useconds_t)g_random_int_range(0, 100000));
        kill(subject_tracer(&subject), SIGKILL);
        struct outcome outcome = finish_attachment(command);
        assert_exit_status(&outcome, 125);
        assert_says(&outcome, "the process has been set free");
        subject_finish(&subject, 0);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        SUBJECT_TEST(a_server_survives_kill_9_and_crashes),
        SUBJECT_TEST(a_reader_of_the_counter_survives_them_too),
        SUBJECT_TEST(planted_traps_and_guards_are_taken_out),
        SUBJECT_TEST(a_process_that_spins_gets_no_traps),
        SUBJECT_TEST(a_server_survives_kill_9_of_the_tracer),
        SUBJECT_TEST(a_process_with_the_stub_survives_them_all),
        SUBJECT_TEST(a_process_that_runs_directly_survives_them_too),
        SUBJECT_TEST(a_thread_is_brought_out_of_its_lane),
    };
    signal(SIGPIPE, SIG_IGN);
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
