/* Drives the real gdb. */
#include "tests/support/gdb.h"

#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define BUGGY BUILD_DIRECTORY "/tests/programs/special/buggy"
#define PIN_TOOL BUILD_DIRECTORY "/tests/pin/debugged.so"
#define NOTICE "maintenance flush register-cache", "maintenance flush dcache"
#define SOCKET "gdb.socket"

static void find_the_spoiling_write(const char *line)
{
    struct sitting sitting = debug(
        line, WORDS("break audit", "continue", "backtrace", "print account", "info sharedlibrary",
                    "monitor position", "watch account.balance", "reverse-continue", "backtrace",
                    "monitor position", "continue", "delete", "continue"));
    assert_shows(sitting.console,
                 WORDS("Breakpoint 1, audit \\(expected=100\\)", "#1 .* in main \\(argc=1",
                       "name = \"annabell\", balance = 97", "libc.so.6",
                       "Old value = 97\nNew value = 100", "#0 .*rename_account", "#1 .* in main",
                       "Old value = 100\nNew value = 97", "exited with code 03"));
    assert_true(number_behind(sitting.console, "in slice ", 1) <
                number_behind(sitting.console, "in slice ", 0));
    assert_says(&sitting.superdbi, "every boundary verified");
}

static void test_reverse_continue_finds_the_write_in_an_earlier_slice(void **state)
{
    (void)state;
    const char *const settings[] = {"-appdebug", "-appdebug_port 0 -spmp 1",
                                    "-appdebug -sp 0 -no_cpuid_trap -aslr"};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        g_autofree char *line = g_strdup_printf("%s -spmsec 5 -t icount -- " BUGGY, settings[i]);
        find_the_spoiling_write(line);
    }
}

static void test_recording_needs_no_executable(void **state)
{
    (void)state;
    run_script("cp \"$0\" buggy", BUGGY);
    run_record("-spmsec 5", WORDS("./buggy"));
    run_script("cp /bin/true buggy", "");
    find_the_spoiling_write("replay recording -appdebug -spmp 3");
    find_the_spoiling_write("replay recording -appdebug -sp 0 -t icount");
}

static void test_the_manuals_bug_is_found(void **state)
{
    (void)state;
    char *commands = run_script("page=\"$0\"/docs/debugging.md;"
                                "awk '/^```/ { inside = 0 } /^.. bank.c/ { inside = 1 } inside' "
                                "\"$page\" >bank.c && cc -g bank.c -o bank &&"
                                "sed -n '/target remote/d; s/^(gdb) //p' \"$page\"",
                                SOURCE_DIRECTORY);
    run_record("", WORDS("./bank"));
    g_auto(GStrv) lines = g_strsplit(g_strchomp(commands), "\n", 0);
    assert_shows(debug("replay recording -appdebug", (const char *const *)lines).console,
                 WORDS("= 101", "book \\(month=12\\) at bank.c:11", "= 12345678$", "detached"));
}

static void test_debugging_leaves_the_result_exact(void **state)
{
    (void)state;
    run_record("-spmsec 5", WORDS(BUGGY, "threads"));
    int64_t expected = number_in(run_replay("", "icount").report, "instructions");
    const char *const lines[] = {"replay recording -appdebug -t icount",
                                 "replay recording -appdebug -sp 0 -t icount"};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        struct sitting sitting = debug(lines[i], WORDS("break visit", "continue", "stepi 3",
                                                       "reverse-stepi 7", "next", "detach"));
        assert_exit_status(&sitting.superdbi, 0);
        assert_int_equal(number_behind(sitting.superdbi.errors, "instructions: ", 0), expected);
    }
    struct sitting sitting = debug(lines[0], WORDS("monitor goto 1000G", "continue"));
    assert_int_equal(number_behind(sitting.console, "At instruction ", 0), expected);
}

static char *list_registers(const char *console)
{
    g_autoptr(GRegex) others = g_regex_new(
        "^(?!(r[abcd]x|rsi|rip|r15|eflags|st[0-7]|ftag|fstat|mxcsr|[xyz]mm[0-9]+) ).*\n",
        G_REGEX_MULTILINE, 0, NULL);
    return g_regex_replace_literal(others, console, -1, 0, "", 0, NULL);
}

/* Native gdb is the reference, but for the vectors, which an older one cannot read on all hosts. */
static void test_registers_are_those_of_a_native_run(void **state)
{
    (void)state;
    const char *show = "info registers rbx rdx rsi r15 rip eflags";
    const char *const *steps = WORDS("stepi 10", show, "stepi 7", show, "stepi 1", show);
    g_autofree char *program = g_strconcat("file ", PROGRAM("special/registers"), NULL);
    const char *native = command_finish(start_gdb(program, WORDS("starti", steps[0], show, steps[2],
                                                                 show, steps[4], show)))
                             .output;
    const char *line = "-appdebug -- " BUILD_DIRECTORY "/tests/programs/special/registers";
    assert_shows(native, WORDS("^rbx +0x1122334455667785"));
    assert_string_equal(list_registers(debug(line, steps).console), list_registers(native));
    const char *back = debug(line, WORDS("monitor goto 30", NOTICE, "reverse-stepi 20", show,
                                         "monitor goto 17", NOTICE, show, "stepi", show,
                                         "p/x $xmm15.v4_int32", "p $st1", "p/x $ftag"))
                           .console;
    assert_string_equal(list_registers(back), list_registers(native));
    assert_shows(back, WORDS("0x0, 0x0, 0x11223344, 0x55667788", "= 3.14159265", "= 0x7ff$"));
}

static void test_any_number_of_watchpoints(void **state)
{
    (void)state;
    g_autoptr(GString) script = g_string_new("");
    for (int i = 39; i >= 10; i--)
        g_string_append_printf(script, "watch cells[%d]\n", i);
    write_file("watches", script->str, script->len, 0644);
    assert_shows(debug("-appdebug -- " BUGGY " cells",
                       WORDS("source watches", "continue", "continue", "delete 2-30", "continue",
                             "rwatch account.balance", "continue", "awatch -l account.name[2]",
                             "delete 1 31", "reverse-continue"))
                     .console,
                 WORDS("watchpoint 30: cells\\[10\\]\n\nOld value = 0\nNew value = 11",
                       "New value = 12", "New value = 40", "Value = 97\n.*audit",
                       "rename_account"));
}

static void test_write_between_two_slices_is_found(void **state)
{
    (void)state;
    assert_shows(
        debug("-appdebug -- " BUGGY " vfork",
              WORDS("tbreak audit", "continue", "watch account.balance", "reverse-continue",
                    "continue"))
            .console,
        WORDS("Old value = 55\nNew value = 97\n.*vfork", "Old value = 97\nNew value = 55"));
}

static void test_slice_that_is_lost_can_be_skipped(void **state)
{
    (void)state;
    assert_shows(
        debug("-appdebug -spmsec 5 -- " BUGGY " lost",
              WORDS("break audit", "continue", "continue", "monitor position", "reverse-continue"))
            .console,
        WORDS("cannot be replayed: .*met mov", "Breakpoint 1, audit", "leave out the slices",
              "No more reverse-execution history"));
}

/* gdb sees the program's own bytes, and steps over a planted trap in both directions. */
static void test_steps_over_inputs(void **state)
{
    (void)state;
    assert_shows(debug("-appdebug -no_cpuid_trap -cpu v2 -- " BUILD_DIRECTORY
                       "/tests/programs/special/reads_inputs steps",
                       WORDS("break *ask", "continue", "stepi 4", "x/i $pc", "stepi", "p/x $eax",
                             "break *limit_of", "continue", "stepi", "x/i $pc", "stepi", "p/x $r10",
                             "reverse-stepi", "p $r10"))
                     .console,
                 WORDS("cpuid", "= 0x65707573$", "lsl ", "= 0xffffffff$", "= 5$"));
}

static void test_threads(void **state)
{
    (void)state;
    assert_shows(debug("-appdebug -- " BUGGY " threads",
                       WORDS("break visit if number == 2", "continue", "thread apply 1 backtrace",
                             "finish", "reverse-step", "reverse-continue", "print cells[2]",
                             "delete", "break audit", "continue", "info threads", "print cells"))
                     .console,
                 WORDS("hit Breakpoint 1, visit \\(number=2\\)", "in run_threads",
                       "worker \\(number=0x2", "visit \\(number=2\\)",
                       "hit Breakpoint 1, visit \\(number=2\\)", "\\$1 = 0",
                       "Frame *\n\\* 1 .*audit.*\n\\$2 = \\{0, 2, 3, 4, 0"));
}

static void test_tools_stop_and_commands(void **state)
{
    (void)state;
    const char *const settings[] = {"-appdebug -spmp 4", "-appdebug -sp 0"};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        g_autofree char *line =
            g_strdup_printf("%s -spmsec 5 -t stackuse -limit 150000 -- " BUGGY, settings[i]);
        struct sitting sitting =
            debug(line, WORDS("continue", "backtrace 2", "monitor stack", "monitor position",
                              "monitor limit 190000", "continue", "monitor help", "monitor mistake",
                              "continue"));
        assert_shows(sitting.console,
                     WORDS("Thread 0 uses 15[01]... bytes of stack, past the limit of 150000",
                           "#1 .* in descend", "^Thread 0 uses 15[01]... bytes of stack.$",
                           "past the limit of 190000", "^goto N", "^limit N",
                           "no command 'mistake'", "exited with code 03"));
        assert_true(number_behind(sitting.console, "At instruction ", 0) > 500000000);
        assert_exit_status(&sitting.superdbi, 3);
        sitting = debug(line, WORDS("monitor limit 900000", "continue"));
        assert_says(&sitting.superdbi, "times_past_limit: 1");
    }
}

static void test_tool_that_crashes_is_named(void **state)
{
    (void)state;
    const char *parallel =
        "-appdebug -t " BUILD_DIRECTORY "/tests/tools/stops.so -- " BUGGY " threads";
    const char *serial =
        "-sp 0 -appdebug -t " BUILD_DIRECTORY "/tests/tools/stops.so -- " BUGGY " threads";
    assert_shows(debug(parallel, WORDS("continue", "backtrace", "x/i $pc", "monitor crash",
                                       "monitor crash later", "continue"))
                     .console,
                 WORDS("thread [123] ends", "#0 .*start_thread", "syscall", "has failed: .*SIGABRT",
                       "The tool fails further on .*SIGABRT"));
    assert_shows(debug(serial, WORDS("monitor crash")).console, WORDS("not whole: .*SIGABRT"));
    assert_shows(debug(serial, WORDS("monitor crash later", "continue")).console,
                 WORDS("not whole: .*SIGABRT", "The tool fails further on"));
}

static void test_earliest_of_the_tools_stops_comes_first(void **state)
{
    (void)state;
    run_record("-spmsec 2", WORDS(BUGGY, "threads"));
    const char *const *commands = WORDS("continue", "monitor position", "continue",
                                        "monitor position", "continue", "monitor position");
    const char *serial =
        debug("replay recording -appdebug -sp 0 -t stackuse -limit 30000", commands).console;
    const char *parallel =
        debug("replay recording -appdebug -spmp 8 -t stackuse -limit 30000", commands).console;
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(number_behind(parallel, "At instruction ", i),
                         number_behind(serial, "At instruction ", i));
    assert_shows(parallel, WORDS("Thread [23] uses", "Thread [23] uses", "Thread 0 uses"));
}

static void test_pin_tool_keeps_step_with_gdb(void **state)
{
    (void)state;
    struct sitting sitting =
        debug("-appdebug_enable -t " PIN_TOOL " -stop 200000000 -- " BUGGY,
              WORDS("monitor position", "monitor stop 700000000", "continue", "monitor position",
                    "tbreak audit", "continue", "stepi", "monitor count", "monitor position",
                    "p/x $pc", "monitor goto 1000G", "continue"));
    const char *console = sitting.console, *errors = sitting.superdbi.errors;
    assert_int_equal(number_behind(errors, "block at ", 0),
                     number_behind(console, "At instruction ", 0));
    assert_in_range(number_behind(console, "block at ", 0), 700000000 - 100, 700000000);
    assert_int_equal(number_behind(console, "block at ", 0),
                     number_behind(console, "At instruction ", 1));
    assert_int_equal(number_behind(console, "count ", 0),
                     number_behind(console, "At instruction ", 2));
    assert_int_equal(number_behind(console, " pc ", 0), number_behind(console, "$1 = ", 0));
    assert_int_equal(number_behind(errors, "fini ", 0),
                     number_behind(console, "At instruction ", 3));
}

static void test_signals_and_execve(void **state)
{
    (void)state;
    struct sitting sitting =
        debug("-appdebug_enable -- " BUGGY " crash",
              WORDS("x/i $pc", "print $rax", "reverse-stepi", "continue", "continue"));
    assert_shows(sitting.console,
                 WORDS("movq +\\$0x1,\\(%rax\\)", "= 97", "received signal SIGSEGV",
                       "terminated with signal SIGSEGV"));
    assert_true(WIFSIGNALED(sitting.superdbi.status));
    assert_shows(
        debug("-appdebug -- " BUGGY " signal", WORDS("continue", "break on_signal", "continue",
                                                     "backtrace", "finish", "print handled"))
            .console,
        WORDS("received signal SIGUSR1", "on_signal \\(number=10\\)", "signal handler called",
              "in main", "= 10"));
    run_record("", WORDS(BUGGY, "exec"));
    const char *const lines[] = {"-appdebug -- " BUGGY " exec", "replay recording -appdebug"};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        assert_shows(debug(lines[i], WORDS("break visit", "continue", "reverse-continue")).console,
                     WORDS("executing new program: .*buggy", "visit \\(number=0\\)",
                           "No more reverse-execution history"));
}

static void test_writes_are_refused_and_quitting_kills(void **state)
{
    (void)state;
    struct sitting sitting =
        debug("-appdebug -- " BUGGY, WORDS("break main", "continue", "set var account.balance = 5",
                                           "set $rbx = 1", "next", "print account.balance"));
    assert_shows(sitting.console,
                 WORDS("Cannot access memory", "\"rbx\".*cannot be changed",
                       "Nothing was written: .*cannot be changed.*-direct", "= 100"));
    assert_exit_status(&sitting.superdbi, 125);
    assert_says(&sitting.superdbi, "not whole: gdb has killed the program");
}

static void read_from_pipe(void)
{
    dup2(open("pipe", O_RDWR), STDIN_FILENO);
}

static void test_program_that_waits_can_be_interrupted(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("pipe", 0600), 0);
    g_autofree char *target = NULL;
    struct command superdbi =
        start_superdbi("-appdebug -- " BUGGY " read", read_from_pipe, &target);
    struct command gdb = start_gdb(
        target, WORDS("break read", "continue", "delete", "set debug remote 1", "continue",
                      "set debug remote 0", "backtrace", "shell echo hello >pipe", "break audit",
                      "continue", "print input", "detach"));
    /* Once gdb has sent its request and superdbi has done all it can, the program is in its read.
     */
    g_free(await_text(gdb.output, "Sending packet: \\$(vCont;)?c"));
    WAIT_UNTIL(is_tree_idle(gdb.pid) && is_tree_idle(superdbi.pid));
    kill(gdb.pid, SIGINT);
    assert_shows(command_finish_alone(gdb).output,
                 WORDS("received signal SIGINT", "#0 .*read", "in main", "\"hello\\\\n"));
    struct outcome outcome = command_finish(superdbi);
    assert_exit_status(&outcome, 3);
}

static void test_attached_process_that_naps(void **state)
{
    (void)state;
    const char *script =
        "import ctypes, os, time; ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1))\n"
        "print('ready', flush=True)\n"
        "while not os.path.exists('done'): time.sleep(0.02); os.getppid()";
    struct command subject = command_start(WORDS("/usr/bin/python3", "-c", script), NULL);
    g_free(await_text(subject.output, "ready"));
    g_autofree char *line = g_strdup_printf("-appdebug -pid %d", subject.pid), *target = NULL;
    struct command superdbi = start_superdbi(line, NULL, &target);
    const char *const *commands = WORDS("break getppid", "continue", "monitor position", "continue",
                                        "reverse-continue", "monitor position");
    const char *console = command_finish_alone(start_gdb(target, commands)).output;
    struct outcome analysis = command_finish_alone(superdbi);
    write_file("done", "", 0, 0644);
    struct outcome outcome = command_finish(subject);
    assert_exit_status(&outcome, 0);
    assert_exit_status(&analysis, 0);
    assert_shows(console, WORDS("Breakpoint 1, .*getppid", "Breakpoint 1, ", "Breakpoint 1, "));
    assert_int_equal(number_behind(console, "At instruction ", 1),
                     number_behind(console, "At instruction ", 0));
}

static void test_live_history_keeps_to_its_memory(void **state)
{
    (void)state;
    const char *console = debug("-appdebug -spmem 1M -- " BUGGY " pages",
                                WORDS("break audit", "continue", "monitor goto 0",
                                      "reverse-continue", "backtrace", "monitor position"))
                              .console;
    assert_shows(console, WORDS("too far back", "No more reverse-execution history", "in main"));
    assert_int_equal(number_behind(console, "At instruction ", 1),
                     number_behind(console, "open to ", 0));
    assert_true(number_behind(console, "open to ", 0) > 0);
}

static void test_program_changes_a_file_that_it_has_mapped(void **state)
{
    (void)state;
    struct sitting sitting =
        debug("-appdebug -- " BUILD_DIRECTORY "/tests/programs/steady/mapped_file_changes",
              WORDS("set breakpoint pending on", "break exit", "continue", "reverse-continue",
                    "monitor position", "delete", "continue"));
    assert_shows(sitting.console,
                 WORDS("Breakpoint 1, .*exit", "open to [1-9]", "exited normally"));
    assert_exit_status(&sitting.superdbi, 0);
}

static void test_socket_is_the_users_alone_and_is_removed(void **state)
{
    (void)state;
    g_autofree char *target = NULL;
    struct command first = start_superdbi("-appdebug_socket " SOCKET " -- echo ran", NULL, &target);
    struct stat status;
    assert_int_equal(stat(SOCKET, &status), 0);
    assert_int_equal(status.st_mode, S_IFSOCK | 0600);
    struct outcome second = command_finish_alone(
        command_start(WORDS(SUPERDBI, "-appdebug_socket", SOCKET, "--", "true"), NULL));
    assert_exit_status(&second, 125);
    assert_says(&second, "has that name already");
    kill(first.pid, SIGTERM);
    assert_string_equal(command_finish(first).output, "");
    assert_int_not_equal(access(SOCKET, F_OK), 0);

    int abandoned = socket(AF_UNIX, SOCK_STREAM, 0);
    struct sockaddr_un address = {AF_UNIX, SOCKET};
    assert_int_equal(bind(abandoned, (struct sockaddr *)&address, sizeof address), 0);
    close(abandoned);
    struct sitting sitting = debug("-appdebug_socket " SOCKET " -- echo ran",
                                   WORDS("remote get /etc/passwd taken", "disconnect"));
    assert_shows(sitting.console, WORDS("Permission denied"));
    assert_string_equal(sitting.superdbi.output, "ran\n");
    assert_exit_status(&sitting.superdbi, 0);
}

static void test_stackuse_does_not_depend_on_slices(void **state)
{
    (void)state;
    run_record("-spmsec 2", WORDS(BUGGY, "threads"));
    struct outcome serial = run_replay("-sp 0", "stackuse -limit 30000");
    struct outcome sliced = run_replay("-spmp 3", "stackuse -limit 30000");
    assert_same_report(&serial, &sliced);
    assert_int_equal(number_in(sliced.report, "times_past_limit"), 3);
    const json_t *threads = json_object_get(sliced.report, "threads");
    int64_t peaks[4];
    for (size_t i = 0; i < G_N_ELEMENTS(peaks); i++)
        peaks[i] = number_in(json_array_get(threads, i), "peak_bytes");
    /* Each thread descends by 20 frames more than the one before, and the first by 200. */
    int64_t frame = (peaks[2] - peaks[1]) / 20;
    assert_in_range(frame, 1000, 1100);
    assert_int_equal(peaks[3] - peaks[2], 20 * frame);
    assert_true(peaks[0] > 200 * frame);
    assert_int_equal(number_in(sliced.report, "peak_bytes"), peaks[0]);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_reverse_continue_finds_the_write_in_an_earlier_slice),
        cmocka_unit_test(test_recording_needs_no_executable),
        cmocka_unit_test(test_the_manuals_bug_is_found),
        cmocka_unit_test(test_debugging_leaves_the_result_exact),
        cmocka_unit_test(test_registers_are_those_of_a_native_run),
        cmocka_unit_test(test_any_number_of_watchpoints),
        cmocka_unit_test(test_write_between_two_slices_is_found),
        cmocka_unit_test(test_slice_that_is_lost_can_be_skipped),
        cmocka_unit_test(test_steps_over_inputs),
        cmocka_unit_test(test_threads),
        cmocka_unit_test(test_tools_stop_and_commands),
        cmocka_unit_test(test_tool_that_crashes_is_named),
        cmocka_unit_test(test_earliest_of_the_tools_stops_comes_first),
        cmocka_unit_test(test_pin_tool_keeps_step_with_gdb),
        cmocka_unit_test(test_signals_and_execve),
        cmocka_unit_test(test_writes_are_refused_and_quitting_kills),
        cmocka_unit_test(test_program_that_waits_can_be_interrupted),
        cmocka_unit_test(test_attached_process_that_naps),
        cmocka_unit_test(test_live_history_keeps_to_its_memory),
        cmocka_unit_test(test_program_changes_a_file_that_it_has_mapped),
        cmocka_unit_test(test_socket_is_the_users_alone_and_is_removed),
        cmocka_unit_test(test_stackuse_does_not_depend_on_slices),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
