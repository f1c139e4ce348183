/* Limits on addresses and on System V memory, under which a lane is a file that grows. Strict
 * overcommit cannot be had for one process, and is in tests/kernels/. */
#include "tests/support/command.h"
#include "tests/support/forbid.h"

#include <glib.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define SLICED "-repeatable -spmsec 3 -spmp 3"
#define PYTHON WORDS("/usr/bin/python3", "-S", "-c", "print(sum(i * i for i in range(300000)))")

#define SUPERPIN_TOOL (BUILD_DIRECTORY "/tests/pin/slices.so") /* which has shared memory */

enum {
    EXIT_SKIP = 77,
};

static void set_limit(int resource, rlim_t bytes)
{
    setrlimit(resource, &(struct rlimit){bytes, bytes});
}

static void limit_addresses(void)
{
    set_limit(RLIMIT_AS, 8000000000);
}

static void limit_addresses_and_files(void)
{
    set_limit(RLIMIT_AS, 1000000000);
    set_limit(RLIMIT_FSIZE, 1000000000);
}

static void forbid_segments(void)
{
    forbid_syscall(SYS_shmget);
}

/* In a namespace of its own, whose root it is. */
static void set_kernel_limit(const char *name, const char *value)
{
    const char *const texts[][2] = {{"/proc/self/uid_map", g_strdup_printf("0 %d 1", getuid())},
                                    {g_strconcat("/proc/sys/kernel/", name, NULL), value}};
    if (unshare(CLONE_NEWUSER | CLONE_NEWIPC) != 0)
        _exit(EXIT_SKIP);
    for (size_t i = 0; i < LENGTH(texts); i++) {
        FILE *file = fopen(texts[i][0], "w");
        if (file == NULL || fputs(texts[i][1], file) < 0 || fclose(file) != 0)
            _exit(EXIT_SKIP);
    }
}

static void limit_shmmax(void)
{
    set_kernel_limit("shmmax", "65536");
}

/* The first lane gets a segment, and its copies do not. */
static void limit_shmall(void)
{
    set_kernel_limit("shmall", "30000000");
}

static struct outcome run_under(void (*limit)(void), const char *options, const char *tool,
                                const char *const *program)
{
    struct outcome outcome = run_tool_prepared(options, tool, program, limit);
    if (outcome.status == W_EXITCODE(EXIT_SKIP, 0))
        skip();
    assert_exit_status(&outcome, 0);
    return outcome;
}

static void test_counts(void **state)
{
    void (*const limit)(void) = *state;
    const char *const settings[] = {SLICED, "-repeatable -sp 0", "-repeatable -direct"};
    const char *const *const programs[] = {WORDS("lua5.4", "-e", "for i = 1, 3000000 do end"),
                                           WORDS(PROGRAM("counted/processes_tally"))};
    for (size_t i = 0; i < LENGTH(programs); i++) {
        const struct outcome free = run_icount(SLICED, programs[i]);
        for (size_t k = 0; k < LENGTH(settings); k++) {
            const struct outcome limited = run_under(limit, settings[k], "icount", programs[i]);
            assert_exact(&limited);
            assert_same_behaviour(&limited, &free);
            assert_int_equal(number_in(limited.report, "instructions"),
                             number_in(free.report, "instructions"));
        }
    }
    const struct outcome caller = run_under(
        limit, "-unguarded", "icount", WORDS("dd", "if=/dev/zero", "of=/dev/null", "count=2000"));
    assert_exact(&caller);
    assert_true(!host_has_stub("-unguarded") || number_in(caller.stats, "events_logged") > 1000);
}

/* Between them, these make every area of a lane grow, in each of its JITs. */
static void test_tools(void **state)
{
    (void)state;
    const char *const cases[][2] = {{SLICED, "cachesim -calls -data -branch-sim"},
                                    {"-repeatable -direct", "cachesim -data"},
                                    {SLICED " -skip 20M", "opcodemix"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const struct outcome free = run_tool(cases[i][0], cases[i][1], PYTHON),
                             limited = run_under(limit_addresses, cases[i][0], cases[i][1], PYTHON);
        assert_same_report(&limited, &free);
    }
}

/* A wild jump looks up a part of the table that no code has mapped. */
static void test_faults_and_changing_code(void **state)
{
    (void)state;
    const char *const programs[] = {PROGRAM("counted/faults"), PROGRAM("steady/changing_code"),
                                    PROGRAM("steady/aliased_addresses"),
                                    PROGRAM("steady/own_limits")};
    const char *const settings[] = {"-spmsec 2", "-direct"};
    for (size_t i = 0; i < LENGTH(programs) * LENGTH(settings); i++) {
        const char *const *program = WORDS(programs[i / LENGTH(settings)]);
        const struct outcome free = run_icount("-sp 0", program),
                             limited = run_under(limit_addresses, settings[i % LENGTH(settings)],
                                                 "icount", program);
        assert_exact(&limited);
        assert_int_equal(number_in(limited.report, "instructions"),
                         number_in(free.report, "instructions"));
    }
}

/* The lane must grow where the program can no longer be sent its file. */
static void test_sandboxes(void **state)
{
    (void)state;
    const char *const scenarios[] = {"few_calls", "refusals",       "namespaces",
                                     "mdwe",      "limits_of_user", "pending_fault"};
    for (size_t i = 0; i < LENGTH(scenarios); i++) {
        const char *const *program = WORDS(PROGRAM("special/confined"), scenarios[i]);
        const struct outcome native = run(program);
        if (native.status == W_EXITCODE(EXIT_SKIP, 0))
            continue;
        const struct outcome limited = run_under(limit_addresses, "", "icount", program);
        assert_exact(&limited);
        assert_same_behaviour(&limited, &native);
        if (strcmp(scenarios[i], "namespaces") ==
            0) /* nothing can reach a tool's files from there */
            continue;
        const struct outcome sharing = command_finish(command_start(
            WORDS(SUPERDBI, "-direct", "-t", SUPERPIN_TOOL, "--", program[0], program[1]),
            limit_addresses));
        assert_same_behaviour(&sharing, &native);
    }
}

static void test_a_program_may_take_nearly_all(void **state)
{
    (void)state;
    struct outcome outcome = run_under(limit_addresses, "-spmsec 2", "cachesim",
                                       WORDS(PROGRAM("special/fills_addresses"), "250"));
    assert_exact(&outcome);
    const char *const settings[] = {"-spmsec 2", "-direct"};
    for (size_t i = 0; i < LENGTH(settings); i++) {
        outcome =
            run_tool_prepared(settings[i], "icount",
                              WORDS(PROGRAM("special/fills_addresses"), "20"), limit_addresses);
        assert_not_whole(&outcome, "`ulimit -v`");
        assert_string_equal(outcome.output, "done\n");
    }
}

static void lower_soft_limits(void)
{
    const struct {
        int resource;
        rlim_t soft;
    } limits[] = {{RLIMIT_AS, 64 << 20}, {RLIMIT_DATA, 32 << 20}, {RLIMIT_FSIZE, 4096}};
    for (size_t i = 0; i < LENGTH(limits); i++) {
        struct rlimit limit;
        getrlimit(limits[i].resource, &limit);
        setrlimit(limits[i].resource, &(struct rlimit){limits[i].soft, limit.rlim_max});
    }
}

static void test_soft_limits_are_the_programs_alone(void **state)
{
    (void)state;
    const char *const *script = WORDS("sh", "-c", "ulimit -Sa; ulimit -Ha");
    const struct outcome native = command_finish(command_start(script, lower_soft_limits));
    const char *const settings[] = {"", "-direct"};
    for (size_t i = 0; i < LENGTH(settings); i++) {
        const struct outcome outcome =
            run_under(lower_soft_limits, settings[i], "cachesim", script);
        assert_exact(&outcome);
        assert_same_behaviour(&outcome, &native);
    }
}

/* Whether it is analysed, only watched or let go, a child has the limits that its parent has set.
 */
static void test_own_limits_are_inherited(void **state)
{
    (void)state;
    const char *const *script =
        WORDS("sh", "-c", "ulimit -v 50000; ulimit -f 8; prlimit --as --fsize; true");
    const struct outcome native = run(script);
    const char *const settings[] = {"", "-direct", "-only prlimit", "-nofollow",
                                    "-direct -nofollow"};
    for (size_t i = 0; i < LENGTH(settings); i++) {
        const struct outcome outcome = run_icount(settings[i], script);
        assert_exact(&outcome);
        assert_same_behaviour(&outcome, &native);
    }
}

#define UNDER(limit)                                                 \
    {                                                                \
        "test_counts_" #limit, test_counts, .initial_state = (limit) \
    }

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        UNDER(limit_addresses),
        UNDER(limit_addresses_and_files),
        UNDER(forbid_segments),
        UNDER(limit_shmmax),
        UNDER(limit_shmall),
        cmocka_unit_test(test_tools),
        cmocka_unit_test(test_faults_and_changing_code),
        cmocka_unit_test(test_sandboxes),
        cmocka_unit_test(test_a_program_may_take_nearly_all),
        cmocka_unit_test(test_soft_limits_are_the_programs_alone),
        cmocka_unit_test(test_own_limits_are_inherited),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
