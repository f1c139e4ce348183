/* Each mistake gets one line that names it, and the right exit status, before the program runs. */
#include "tests/support/command.h"
#include "tests/support/forbid.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define THEN_ECHO "--", "echo", "ran"

static void assert_refused(const struct outcome *outcome, int status, const char *cause)
{
    assert_exit_status(outcome, status);
    assert_says(outcome, cause);
    assert_string_equal(strchr(outcome->errors, '\n'), "\n");
    assert_string_equal(outcome->output, "");
}

#define CHECK_REFUSAL(status, cause, ...)                           \
    do {                                                            \
        struct outcome outcome = run(WORDS(SUPERDBI, __VA_ARGS__)); \
        assert_refused(&outcome, status, cause);                    \
    } while (0)

static void test_bad_options(void **state)
{
    (void)state;
    const char *const bad[][2] = {
        {"-spmp", "0"},
        {"-spmp", "two"},
        {"-spmp", "-1"},
        {"-spmp", "1025"},
        {"-spmp", "8x"},
        {"-spmp", ""},
        {"-spmsec", "0"},
        {"-spmsec", "1.5"},
        {"-spmem", "4X"},
        {"-spmem", "nan"},
        {"-spmem", "100"},
        {"-spmem", "G"},
        {"-sp", "2"},
        {"-cpu", "v5"},
        {"-cpu", "x86-64-"},
        {"-fault", "flip,1"},
        {"-spsysrecs", "99999999999999999999"},
    };
    for (size_t i = 0; i < LENGTH(bad); i++)
        CHECK_REFUSAL(125, bad[i][0], bad[i][0], bad[i][1], "-t", "icount", THEN_ECHO);
    CHECK_REFUSAL(125, "unknown option '-spmpp'", "-spmpp", "2", "-t", "icount", THEN_ECHO);
    CHECK_REFUSAL(125, "-spmp needs a value", "-spmp");
    CHECK_REFUSAL(125, "no tool", THEN_ECHO);
    CHECK_REFUSAL(125, "no program", "-t", "icount", "echo");
    CHECK_REFUSAL(125, "no program", "-t", "icount", "--");
    CHECK_REFUSAL(125, "can trap cpuid", "-no_cpuid_trap", "-cpu", "v2", "-t", "icount", THEN_ECHO);
}

static void test_bad_tools(void **state)
{
    (void)state;
    write_file("text.so", "text\n", 5, 0644);
    CHECK_REFUSAL(125, "cannot find the tool 'icont'", "-t", "icont", THEN_ECHO);
    CHECK_REFUSAL(125, "cannot load the tool", "-t", "text.so", THEN_ECHO);
    CHECK_REFUSAL(125, "is not a superdbi tool", "-t", TOOL("not_a_tool"), THEN_ECHO);
    CHECK_REFUSAL(125, "API version 1001", "-t", TOOL("future"), THEN_ECHO);
    CHECK_REFUSAL(125, "no option '-spmp'", "-t", "icount", "-spmp", "2", THEN_ECHO);
    CHECK_REFUSAL(125, "-o needs a file", "-t", "icount", "-o", THEN_ECHO);
    setenv("CRASH_IN", "constructor", 1);
    CHECK_REFUSAL(125, "died of SIGILL", "-t", TOOL("crashes"), THEN_ECHO);
    unsetenv("CRASH_IN");
}

static void test_bad_outputs(void **state)
{
    (void)state;
    CHECK_REFUSAL(125, "cannot write 'no/stats'", "-stats", "no/stats", "-t", "icount", THEN_ECHO);
    CHECK_REFUSAL(125, "Is a directory", "-t", "icount", "-json", ".", THEN_ECHO);
    struct outcome full = run(WORDS(SUPERDBI, "-t", "icount", "-o", "/dev/full", "--", "true"));
    assert_exit_status(&full, 125);
    assert_says(&full, "No space left");
}

static void test_failed_run_keeps_earlier_result(void **state)
{
    (void)state;
    write_file("kept", "old\n", 4, 0644);
    write_file("junk", "junk\n", 5, 0755);
    CHECK_REFUSAL(126, "#!", "-stats", "kept", "-t", "icount", "-o", "kept", "-json", "new", "--",
                  "./junk");
    assert_string_equal(run(WORDS("cat", "kept")).output, "old\n");
    assert_int_equal(access("new", F_OK), -1);
}

static void write_elf(const char *path, uint8_t class, uint16_t machine)
{
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, class, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = machine,
        .e_version = EV_CURRENT,
    };
    write_file(path, &header, sizeof header, 0755);
}

static void write_script(const char *path, const char *text, mode_t mode)
{
    write_file(path, text, strlen(text), mode);
}

static void test_bad_programs(void **state)
{
    (void)state;
    write_elf("i386", ELFCLASS32, EM_386);
    write_elf("arm", ELFCLASS64, EM_AARCH64);
    write_elf("stump", ELFCLASS64, EM_X86_64);
    write_script("plain", "#!/bin/sh\n", 0644);
    write_script("orphan", "#!/no/such/shell\n", 0755);
    write_script("windows", "#!/bin/sh\r\necho\r\n", 0755);
    write_script("old", "#!./i386\n", 0755);
    CHECK_REFUSAL(127, "in PATH", "-t", "icount", "--", "no-such-program");
    CHECK_REFUSAL(127, "'./none'", "-t", "icount", "--", "./none");
    const char *const bad[][2] = {
        {"./i386", "32-bit"},       {"./old", "32-bit"},     {"./arm", "another kind of processor"},
        {"./stump", "Exec format"}, {"./plain", "chmod +x"}, {"./orphan", "/no/such/shell"},
        {"./windows", "CRLF"},      {"/tmp", "directory"},
    };
    for (size_t i = 0; i < LENGTH(bad); i++)
        CHECK_REFUSAL(126, bad[i][1], "-t", "icount", "--", bad[i][0]);
}

static void forbid_ptrace(void)
{
    forbid_syscall(SYS_ptrace);
}

static void test_ptrace_forbidden(void **state)
{
    (void)state;
    struct outcome outcome = run_tool_prepared("", "icount", WORDS("echo", "ran"), forbid_ptrace);
    assert_refused(&outcome, 125, "cannot trace the program");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bad_options),  cmocka_unit_test(test_bad_tools),
        cmocka_unit_test(test_bad_outputs),  cmocka_unit_test(test_failed_run_keeps_earlier_result),
        cmocka_unit_test(test_bad_programs), cmocka_unit_test(test_ptrace_forbidden),
    };
    return cmocka_run_group_tests(tests, enter_scratch_directory, leave_scratch_directory) != 0;
}
