/* `superdbi doctor` names what has been taken away, and fails just when a run does. */
#include "tests/support/command.h"
#include "tests/support/forbid.h"

#include <asm/prctl.h>
#include <glib.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static unsigned forbidden_call;

static void forbid(void)
{
    forbid_syscall(forbidden_call);
}

/* `expected` is a pattern for the subject's three lines. */
static void check_doctor(void (*prepare)(void), const char *expected, bool can_run)
{
    struct outcome outcome = command_finish(command_start(WORDS(SUPERDBI, "doctor"), prepare));
    if (!g_regex_match_simple(expected, outcome.output, G_REGEX_MULTILINE, 0))
        fail_msg("nothing is like '%s' in:\n%s", expected, outcome.output);
    assert_exit_status(&outcome, can_run ? 0 : 125);
    assert_non_null(strstr(outcome.output, can_run ? "superdbi runs on" : "superdbi cannot run"));
    struct outcome real = run_tool_prepared("", "icount", WORDS("true"), prepare);
    assert_exit_status(&real, can_run ? 0 : 125);
}

#define LACK(subject, health, remedy) "^" subject " +" health " .+\n +cost: .+\n +remedy: .*" remedy

static void test_this_host(void **state)
{
    (void)state;
    struct outcome outcome = run(WORDS(SUPERDBI, "doctor"));
    assert_exit_status(&outcome, 0);
    assert_null(strstr(outcome.output, "broken"));
    assert_non_null(strstr(outcome.output, "every boundary verified"));
    const json_t *stats = run_icount("", WORDS("true")).stats;
    g_autofree char *cpus = g_strdup_printf(" %d usable", (int)number_in(stats, "lanes"));
    assert_non_null(strstr(outcome.output, cpus));
    assert_int_equal(g_regex_match_simple("^cpuid +ok", outcome.output, G_REGEX_MULTILINE, 0),
                     syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1) == 0);
    assert_true(json_is_true(json_object_get(stats, "cpuid_trapped")));
}

static void test_forbidden_calls(void **state)
{
    (void)state;
    const struct {
        unsigned call;
        bool can_run;
        const char *expected;
    } cases[] = {
        {SYS_ptrace, false,
         LACK("ptrace", "broken", "SYS_PTRACE") ".*\n" LACK("attaching", "limited", "ptrace")},
        {SYS_shmget, true, "^trial run +ok"},
        {SYS_shmat, true, "^trial run +ok"},
        {SYS_memfd_create, false, LACK("memfd", "broken", "memfd_create")},
        {SYS_signalfd4, false, "^trial run +broken +cannot wait for events"},
        {SYS_prctl, false, LACK("rdtsc", "broken", "PR_SET_TSC")},
        {SYS_personality, true, LACK("randomisation", "limited", "personality")},
        {SYS_pkey_alloc, true, LACK("stub", "limited", "use a host")},
        {SYS_io_uring_setup, true, LACK("io_uring", "limited", "io_uring_disabled")},
        {SYS_io_uring_enter, true, LACK("io_uring", "limited", "io_uring_disabled")},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        forbidden_call = cases[i].call;
        check_doctor(forbid, cases[i].expected, cases[i].can_run);
    }
}

static void test_an_old_kernel(void **state)
{
    (void)state;
    const char *const lacks[] = {"^kernel +limited .*pidfd_getfd.*RSEQ.*COLLAPSE.*userfaultfd",
                                 "^stub +limited .*dispatch", "^trial run +ok"};
    struct outcome outcome = run(WORDS(PROGRAM("special/old_kernel"), "4.18", SUPERDBI, "doctor"));
    assert_exit_status(&outcome, 0);
    for (size_t i = 0; i < LENGTH(lacks); i++)
        assert_true(g_regex_match_simple(lacks[i], outcome.output, G_REGEX_MULTILINE, 0));
}

static void forbid_cpuid_trap(void)
{
    forbid_syscall_with(SYS_arch_prctl, ARCH_SET_CPUID);
}

static void limit_addresses(void)
{
    setrlimit(RLIMIT_AS, &(struct rlimit){1UL << 40, 1UL << 40});
}

static void starve_of_addresses(void)
{
    setrlimit(RLIMIT_AS, &(struct rlimit){64 << 20, 64 << 20});
}

static void forbid_filters(void)
{
    limit_addresses();
    forbid_syscall_with(SYS_prctl, PR_SET_SECCOMP);
}

static void limit_descriptors(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){512, 512});
}

static void starve_of_descriptors(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
}

static void limit_data(void)
{
    setrlimit(RLIMIT_DATA, &(struct rlimit){1UL << 32, 1UL << 32});
}

static void limit_files(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1UL << 36, 1UL << 36});
}

static void keep_to_one_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void lose_scratch_folder(void)
{
    setenv("TMPDIR", "absent", 1);
}

static void test_limits(void **state)
{
    (void)state;
    check_doctor(forbid_keys, LACK("keys", "limited", "ospke"), true);
    check_doctor(forbid_cpuid_trap, LACK("cpuid", "limited", "cpuid_fault"), true);
    check_doctor(limit_addresses, "^addresses +ok +at most", true);
    check_doctor(starve_of_addresses, LACK("addresses", "broken", "ulimit -Hv"), false);
    check_doctor(forbid_filters, LACK("addresses", "broken", "CONFIG_SECCOMP_FILTER"), false);
    check_doctor(limit_descriptors, LACK("descriptors", "limited", "ulimit -Hn"), true);
    check_doctor(starve_of_descriptors,
                 LACK("descriptors", "broken", "ulimit -Hn") "(?s).*needs 256", false);
    check_doctor(limit_data, "^addresses +ok", true);
    check_doctor(limit_files, LACK("file size", "limited", "ulimit -Hf"), true);
    check_doctor(keep_to_one_cpu, "^CPUs +limited +1 usable", true);
    check_doctor(lose_scratch_folder, LACK("scratch", "limited", "TMPDIR"), true);
}

/* Only root can become a user who has no other processes. */
static void test_limit_on_processes(void **state)
{
    (void)state;
    if (getuid() != 0)
        skip();
    const char *output =
        run_script("cp -r \"$0\"/bin \"$0\"/lib . && chmod -R a+rX . && setpriv --reuid 61235 "
                   "--regid 61235 --clear-groups prlimit --nproc=14 bin/superdbi doctor",
                   BUILD_DIRECTORY);
    assert_true(g_regex_match_simple(LACK("processes", "limited", "ulimit -u"), output,
                                     G_REGEX_MULTILINE, 0));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_this_host),          cmocka_unit_test(test_forbidden_calls),
        cmocka_unit_test(test_an_old_kernel),      cmocka_unit_test(test_limits),
        cmocka_unit_test(test_limit_on_processes),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
