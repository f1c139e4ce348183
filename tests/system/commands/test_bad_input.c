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
        {"-fault", "bug,"},
        {"-fault", "lanebug,1,2"},
        {"-log", "syscall"},
        {"-log", "jit,"},
        {"-log", ""},
        {"-log_to", "file"},
        {"-spsysrecs", "99999999999999999999"},
    };
    for (size_t i = 0; i < LENGTH(bad); i++)
        CHECK_REFUSAL(125, bad[i][0], bad[i][0], bad[i][1], "-t", "icount", THEN_ECHO);
    CHECK_REFUSAL(125, "unknown option '-spmpp'", "-spmpp", "2", "-t", "icount", THEN_ECHO);
    CHECK_REFUSAL(125, "-spmp needs a value", "-spmp");
    CHECK_REFUSAL(125, "no tool", THEN_ECHO);
    CHECK_REFUSAL(125, "no program", "-t", "icount", "echo");
    CHECK_REFUSAL(125, "no program", "-t", "icount", "--");
    CHECK_REFUSAL(125, "x86-64-v4 or native", "-cpu", "x86-64-native", "-t", "icount", THEN_ECHO);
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
    struct outcome crashed = run(WORDS(SUPERDBI, "-t", TOOL("crashes"), THEN_ECHO));
    unsetenv("CRASH_IN");
    assert_exit_status(&crashed, 125);
    assert_says(&crashed, "the tool got SIGILL, in its constructors or its setup\n    crashes.so");
    assert_string_equal(crashed.output, "");
}

static void test_bad_tool_options(void **state)
{
    (void)state;
    const char *const bad[][3] = {
        {TOOL("options"), "-number=-1", "whole number"},
        {TOOL("options"), "-number=18446744073709551616", "whole number"},
        {TOOL("options"), "-number=13", "-number must not be 13"},
        {TOOL("options"), "-real=inf", "takes a number"},
        {TOOL("options"), "-flag=maybe", "=yes, =no"},
        {TOOL("options"), "-text", "-text needs a value"},
        {"cachesim", "-D1=32768,8", "takes SIZE,WAYS,LINE"},
        {"cachesim", "-D1=32768,0,64", "three numbers above 0"},
        {"cachesim", "-I1=32768,8,48", "line size must be a power of two"},
        {"cachesim", "-I1=32768,8,8", "line size must be a power of two from 16"},
        {"cachesim", "-LL=30000,8,64", "not a whole number of sets"},
        {"cachesim", "-LL=64,2,64", "not a whole number of sets"},
        {"cachesim", "-LL=99999999999999999999,1,64", "more than the limit"},
        {"cachesim", "-DTLB=64,4,4000", "page size"},
        {"cachesim", "-cores=0", "-cores takes a number from 1 to 64, not '0'"},
        {"cachesim", "-cores=65", "-cores takes a number from 1 to 64"},
        {"cachesim", "-cores=all", "-cores takes a number from 1 to 64"},
        {"cachesim", "-policy=lur", "cannot load"},
        {"cachesim", "-policy=next-line", "is no policy"},
        {"cachesim", "-policy=srrip:9", "from 1 to 8"},
        {"cachesim", "-prefetcher=fifo", "is no prefetcher"},
        {"cachesim", "-like=guest", "-like takes the word host"},
        {"cachesim", "-inclusion=none", "takes non-inclusive, inclusive or exclusive"},
        {"cachesim", "-write-backs=maybe", "-write-backs takes yes or no"},
        {"cachesim", "-L2-prefetcher=stride", "-L2-prefetcher needs an L2"},
    };
    for (size_t i = 0; i < LENGTH(bad); i++)
        CHECK_REFUSAL(125, bad[i][2], "-t", bad[i][0], bad[i][1], THEN_ECHO);
    CHECK_REFUSAL(125, "power of two, not 12", "-t", "cachesim", "-LL=3M,12,64", "-policy=plru",
                  THEN_ECHO);
    CHECK_REFUSAL(125, "-inclusion needs lines of one size", "-t", "cachesim",
                  "-inclusion=exclusive", "-LL=8M,16,128", THEN_ECHO);
    CHECK_REFUSAL(125, "-L2-policy cannot load", "-t", "cachesim", "-L2=1M,16,64", "-L2-policy=lur",
                  THEN_ECHO);
    CHECK_REFUSAL(125, "cannot be repeated", "-t", "cachesim", "-cores=2", "-cores=4", THEN_ECHO);
    CHECK_REFUSAL(125, "more than the limit", "-t", "cachesim", "-cores=64", "-L2=32M,16,64",
                  THEN_ECHO);
    CHECK_REFUSAL(125, "is no plug-in", "-t", "cachesim", "-policy", TOOL("not_a_tool"), THEN_ECHO);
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
    write_file("stats", "older\n", 6, 0644);
    write_file("junk", "junk\n", 5, 0755);
    CHECK_REFUSAL(126, "#!", "-stats", "stats", "-t", "icount", "-o", "kept", "-json", "new", "--",
                  "./junk");
    assert_string_equal(run(WORDS("cat", "kept", "stats")).output, "old\nolder\n");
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

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bad_options),
        cmocka_unit_test(test_bad_tools),
        cmocka_unit_test(test_bad_outputs),
        cmocka_unit_test(test_failed_run_keeps_earlier_result),
        cmocka_unit_test(test_bad_programs),
        cmocka_unit_test(test_ptrace_forbidden),
        cmocka_unit_test(test_bad_tool_options),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
