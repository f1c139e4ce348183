/* The real gdb on a direct run. */
#include "tests/support/gdb.h"

#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENT BUILD_DIRECTORY "/tests/programs/special/patient"
#define BUGGY BUILD_DIRECTORY "/tests/programs/special/buggy"
#define PIN_TOOL BUILD_DIRECTORY "/tests/pin/debugged.so"
#define STOPS BUILD_DIRECTORY "/tests/tools/stops.so"
#define DIRECT "-direct -appdebug "
#define UNCHANGED "total 1498500 bonus 1 real 1.5 handled 0\n"

static int64_t count_of(const struct outcome *outcome)
{
    return number_behind(outcome->errors, "instructions: ", 0);
}

static void test_changes_to_variables_and_registers(void **state)
{
    (void)state;
    struct sitting sitting =
        debug(DIRECT "-- " PATIENT,
              WORDS("break add if number == 500", "continue", "print total", "set var total = 0",
                    "delete", "tbreak triple", "continue", "finish", "set $rax = 1", "break *show",
                    "continue", "print $xmm0.v2_double[0]", "set $xmm0.v2_double[0] = 8.25",
                    "set $cs = 1", "set *(int *)0 = 1", "continue"));
    assert_shows(sitting.console, WORDS("Breakpoint 1, add \\(number=500\\)", "= 374250$",
                                        "is \\$2 = 1500$", "= 1.5$", "\"cs\".*cannot be changed",
                                        "Cannot access memory", "exited normally"));
    assert_string_equal(sitting.superdbi.output, "total 1122751 bonus 1 real 8.25 handled 0\n");
    assert_exit_status(&sitting.superdbi, 0);
}

static void test_changes_by_calls_jumps_and_returns(void **state)
{
    (void)state;
    struct sitting sitting =
        debug(DIRECT "-- " PATIENT,
              WORDS("tbreak triple if number == 2", "continue", "print triple(14)",
                    "print halve(5)", "call add(100)", "print (int)strlen(\"seven\")",
                    "print number", "return 1000", "tbreak triple", "print triple(9)", "backtrace",
                    "continue", "tbreak patient.c:40", "continue", "jump +1"));
    assert_shows(sitting.console, WORDS("= 42$", "= 2.5$", "= 5$", "= 2$", "triple \\(number=9\\)",
                                        "<function called from gdb>", "exited normally"));
    assert_string_equal(sitting.superdbi.output, "total 1499794 bonus 0 real 1.5 handled 0\n");
}

/* The new code is mov eax, 1; ret. The old has been translated by then. */
static void test_changes_to_code(void **state)
{
    (void)state;
    struct sitting sitting =
        debug(DIRECT "-- " PATIENT, WORDS("break add if number == 10", "continue",
                                          "set *(long *)triple = 0xc300000001b8", "detach"));
    assert_string_equal(sitting.superdbi.output, "total 1125 bonus 1 real 1.5 handled 0\n");
}

static void test_every_kind_of_register_keeps_its_value(void **state)
{
    (void)state;
    const char *console =
        debug(DIRECT "-- " PATIENT,
              WORDS("break *triple", "continue", "set $r15 = 0x1234", "set $eflags |= 0x401",
                    "set $xmm9.v4_int32[3] = 77", "set $ymm7.v8_int32[6] = 88", "set $st2 = 2.5",
                    "set $mxcsr = 0x5f80", "set $mxcsr = -1", "stepi 2", "p/x $r15", "p $eflags",
                    "p $xmm9.v4_int32[3]", "p $ymm7.v8_int32[6]", "p $st2", "p/x $mxcsr"))
            .console;
    assert_shows(console,
                 WORDS("does not take that value", "= 0x1234$", "CF.* DF", "= 77$",
                       __builtin_cpu_supports("avx") ? "= 88$" : "", "= 2.5$", "= 0x5f80$"));
}

static void test_session_that_changes_nothing_leaves_the_count(void **state)
{
    (void)state;
    const struct outcome plain = run_superdbi("-t icount -- " PATIENT);
    const char *const *commands =
        WORDS("monitor position", "stepi 25", "monitor position", "break add if number % 300 == 7",
              "continue", "next", "step", "finish", "watch total", "continue", "continue", "delete",
              "tbreak write", "continue", "stepi 30", "backtrace", "tbreak _exit", "continue",
              "monitor position", "continue");
    const char *const lines[] = {DIRECT "-t icount -- " PATIENT,
                                 DIRECT "-sp 0 -t icount -- " PATIENT,
                                 DIRECT "-spmsec 10 -t icount -- " PATIENT};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        struct sitting sitting = debug(lines[i], commands);
        assert_shows(sitting.console, WORDS("At instruction 0,", "At instruction 25,", "number=7",
                                            "Old value", "Old value", "exited normally"));
        assert_string_equal(sitting.superdbi.output, UNCHANGED);
        assert_int_equal(count_of(&sitting.superdbi), count_of(&plain));
        assert_in_range(count_of(&plain) - number_behind(sitting.console, "At instruction ", 2), 1,
                        20);
    }
    struct sitting sitting = debug(lines[0], WORDS("break triple", "continue", "stepi", "detach"));
    assert_int_equal(count_of(&sitting.superdbi), count_of(&plain));
}

static void test_watchpoints(void **state)
{
    (void)state;
    assert_shows(
        debug(DIRECT "-- " BUGGY, WORDS("watch account.balance", "continue", "backtrace", "delete",
                                        "rwatch account.balance", "continue"))
            .console,
        WORDS("Old value = 100\nNew value = 97", "#0 .*rename_account", "Value = 97\n.*audit"));
    assert_shows(debug(DIRECT "-- " PATIENT " threads", WORDS("watch input", "continue")).console,
                 WORDS("New value = \"word"));
}

static void test_threads(void **state)
{
    (void)state;
    struct sitting sitting =
        debug(DIRECT "-- " PATIENT " threads", WORDS("break add", "ignore 1 119", "continue",
                                                     "print total", "delete", "next", "continue"));
    assert_shows(sitting.console, WORDS("hit Breakpoint 1, add", "= 357$", "exited normally"));
    sitting = debug(DIRECT "-- " PATIENT " threads",
                    WORDS("tbreak release", "continue", "set scheduler-locking on", "thread 2",
                          "backtrace", "print triple(4)", "thread 3", "backtrace", "stepi 5",
                          "print triple(5)", "set scheduler-locking off", "thread 1", "finish",
                          "continue"));
    assert_shows(sitting.console, WORDS("in await_input", "= 12$", "#0 .*spin", "= 15$",
                                        "run_threads", "exited normally"));
    assert_string_equal(sitting.superdbi.output,
                        "input word\ntotal 1498950 bonus 1 real 1.5 handled 0\n");
    assert_exit_status(&sitting.superdbi, 0);
}

static void test_gdb_decides_on_signals(void **state)
{
    (void)state;
    const char *line = DIRECT "-- " PATIENT " signal";
    struct sitting sitting =
        debug(line, WORDS("continue", "print handled", "stepi", "backtrace", "continue"));
    assert_shows(sitting.console, WORDS("received signal SIGUSR1", "= 0$", "#0  on_signal",
                                        "signal handler called", "in main", "exited normally"));
    assert_shows(sitting.superdbi.output, WORDS("handled 10"));
    assert_string_equal(debug(line, WORDS("continue", "signal 0")).superdbi.output, UNCHANGED);
    assert_shows(debug(line, WORDS("continue", "detach")).superdbi.output, WORDS("handled 10"));
    sitting = debug(line, WORDS("handle SIGUSR1 nostop noprint", "break show", "continue",
                                "print handled", "signal SIGTERM"));
    assert_shows(sitting.console,
                 WORDS("Breakpoint 1, show", "= 10$", "terminated with signal SIGTERM"));
}

static void test_steps_get_past_a_fast_timer(void **state)
{
    (void)state;
    assert_shows(debug(DIRECT "-- " PATIENT " timer", WORDS("tbreak add if number == 3", "continue",
                                                            "next 3", "print total", "continue"))
                     .console,
                 WORDS("= 18$", "exited normally"));
}

static void test_crash_is_shown_and_can_be_mended(void **state)
{
    (void)state;
    struct sitting sitting = debug(DIRECT "-- " PATIENT " crash",
                                   WORDS("continue", "x/i $pc", "print triple(2)", "continue"));
    assert_shows(sitting.console, WORDS("received signal SIGSEGV", "movq +\\$0x7,\\(%rax\\)",
                                        "= 6$", "terminated with signal SIGSEGV"));
    assert_true(WIFSIGNALED(sitting.superdbi.status));
    const struct outcome plain = run_superdbi("-t icount -- " PATIENT " crash");
    sitting = debug(DIRECT "-- " PATIENT " crash", WORDS("continue", "continue"));
    assert_int_equal(count_of(&sitting.superdbi), count_of(&plain));
    sitting = debug("-direct -appdebug_enable -- " PATIENT " crash",
                    WORDS("set $rax = &total", "signal 0"));
    assert_shows(sitting.superdbi.output, WORDS("total 1498507 "));
    assert_exit_status(&sitting.superdbi, 0);
}

static void read_from_pipe(void)
{
    dup2(open("pipe", O_RDWR), STDIN_FILENO);
}

/* The commands must begin by logging one `continue`. */
static struct sitting interrupt(const char *line, bool sleeps, const char *const *commands)
{
    g_autofree char *target = NULL;
    struct command superdbi = start_superdbi(line, read_from_pipe, &target);
    struct command gdb = start_gdb(target, commands);
    g_free(await_text(gdb.output, "Sending packet: \\$(vCont;)?c"));
    WAIT_UNTIL(is_tree_idle(gdb.pid) && (!sleeps || is_tree_idle(superdbi.pid)));
    kill(gdb.pid, SIGINT);
    char *console = command_finish_alone(gdb).output;
    return (struct sitting){console, command_finish(superdbi)};
}

static void test_interruptions(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("pipe", 0600), 0);
    struct sitting sitting =
        interrupt(DIRECT "-- " PATIENT " spin", false,
                  WORDS("tbreak spin", "continue", "stepi", "set debug remote 1", "continue",
                        "set debug remote 0", "backtrace", "set var is_released = 1", "continue"));
    assert_shows(sitting.console, WORDS("received signal SIGINT", "#0 .*spin", "exited normally"));
    sitting = interrupt(DIRECT "-- " PATIENT " read", true,
                        WORDS("tbreak await_input", "continue", "set debug remote 1", "continue",
                              "set debug remote 0", "backtrace", "monitor help", "print triple(7)",
                              "shell echo hello >pipe", "continue"));
    assert_shows(sitting.console,
                 WORDS("received signal SIGINT", "#0 .*read", "^position", "= 21$"));
    assert_string_equal(sitting.superdbi.output, "input hello\n" UNCHANGED);
}

static void test_execve_and_fork(void **state)
{
    (void)state;
    assert_shows(debug(DIRECT "-- " PATIENT " exec",
                       WORDS("break show", "continue", "print triple(total)", "continue"))
                     .console,
                 WORDS("executing new program: .*patient", "Breakpoint 1, show", "= 4495500$",
                       "exited normally"));
    struct sitting sitting =
        debug(DIRECT "-- " PATIENT " fork",
              WORDS("break show", "continue", "set var bonus = 2", "continue"));
    assert_string_equal(sitting.superdbi.output,
                        UNCHANGED "total 1498500 bonus 2 real 1.5 handled 0\n");
    assert_exit_status(&sitting.superdbi, 0);
}

static void test_way_back_is_refused_and_quitting_kills(void **state)
{
    (void)state;
    struct sitting sitting =
        debug(DIRECT "-- " PATIENT, WORDS("break show", "continue", "reverse-continue",
                                          "reverse-next", "monitor goto 5", "print real"));
    assert_shows(sitting.console,
                 WORDS("cannot go backwards", "cannot go backwards", "has no goto", "= 1.5$"));
    assert_string_equal(sitting.superdbi.output, "");
    assert_exit_status(&sitting.superdbi, 125);
    assert_says(&sitting.superdbi, "not whole: gdb has killed the program");
}

static void test_tools_stop_and_commands(void **state)
{
    (void)state;
    struct sitting sitting =
        debug(DIRECT "-spmsec 10 -t stackuse -limit 150000 -- " BUGGY,
              WORDS("monitor limit 170000", "continue", "backtrace 2", "monitor stack",
                    "monitor limit 190000", "print audit(90)", "continue", "monitor help",
                    "monitor mistake", "continue"));
    assert_shows(sitting.console,
                 WORDS("Thread 0 uses 17[01]... bytes of stack, past the limit of 170000",
                       "#1 .* in descend", "^Thread 0 uses 17[01]... bytes of stack.$", "= 7$",
                       "past the limit of 190000", "^limit N", "no command 'mistake'",
                       "exited with code 03"));
    assert_says(&sitting.superdbi, "times_past_limit: 1");
}

/* This tool counts each block at its start, so a block that began anew would count twice. */
static void test_block_goes_on_after_a_tools_stop(void **state)
{
    (void)state;
    struct sitting plain = debug(DIRECT "-t " PIN_TOOL " -- " PATIENT, WORDS("continue"));
    struct sitting sitting =
        debug("-direct -appdebug_enable -t " PIN_TOOL " -stop 20000 -- " PATIENT,
              WORDS("monitor position", "stepi", "monitor position", "stepi 20", "monitor position",
                    "monitor stop 30000", "continue", "monitor position", "continue"));
    const char *console = sitting.console, *errors = sitting.superdbi.errors;
    const int64_t start = number_behind(errors, "block at ", 0);
    assert_int_equal(number_behind(console, "At instruction ", 0), start);
    assert_int_equal(number_behind(console, "At instruction ", 1), start + 1);
    assert_int_equal(number_behind(console, "At instruction ", 2), start + 21);
    assert_int_equal(number_behind(console, "At instruction ", 3),
                     number_behind(console, "block at ", 0));
    assert_int_equal(number_behind(errors, "fini ", 0),
                     number_behind(plain.superdbi.errors, "fini ", 0));
}

static void test_tool_stops_before_a_system_call(void **state)
{
    (void)state;
    struct sitting sitting =
        debug(DIRECT "-t " STOPS " -- " PATIENT,
              WORDS("monitor writes", "continue", "x/i $pc", "print $rax", "set $rdx = 5", "stepi",
                    "print $rax", "continue", "print triple(1)", "continue"));
    assert_shows(sitting.console,
                 WORDS("a write", "syscall", "= 1$", "= 5$", "a write", "= 3$", "exited normally"));
    assert_string_equal(sitting.superdbi.output, UNCHANGED);
}

static void test_tool_that_crashes_is_named(void **state)
{
    (void)state;
    struct sitting sitting =
        debug(DIRECT "-t " STOPS " -- " PATIENT, WORDS("monitor crash", "continue"));
    assert_shows(sitting.console, WORDS("not whole: .*SIGABRT"));
    assert_string_equal(sitting.superdbi.output, UNCHANGED);
}

static void test_tool_that_changes_the_program(void **state)
{
    (void)state;
    struct sitting sitting =
        debug("-appdebug -t failcall -function malloc -- " PATIENT " allocate",
              WORDS("break sum", "continue", "print cell", "print triple(2)", "continue"));
    assert_shows(sitting.console, WORDS("= \\(long \\*\\) 0x0", "= 6$", "exited normally"));
    assert_string_equal(sitting.superdbi.output, "no room\n" UNCHANGED);
}

static void test_child_of_a_replayed_process_falls_back(void **state)
{
    (void)state;
    const char *script = BUILD_DIRECTORY "/tests/programs/special/confined refusals\necho $?\n";
    write_file("script", script, strlen(script), 0644);
    struct sitting sitting = debug("-appdebug -- sh script", WORDS("continue"));
    assert_shows(sitting.console, WORDS("exited normally"));
    assert_shows(sitting.superdbi.output, WORDS("done\n0\n"));
    assert_says(&sitting.superdbi, "so it ran directly");
    assert_exit_status(&sitting.superdbi, 0);
}

static void test_attached_process(void **state)
{
    (void)state;
    const char *script =
        "import ctypes, os, time; ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1))\n"
        "print('ready', flush=True)\n"
        "while os.getppid() != 0: time.sleep(0.02)";
    struct command subject = command_start(WORDS("/usr/bin/python3", "-c", script), NULL);
    g_free(await_text(subject.output, "ready"));
    g_autofree char *line = g_strdup_printf(DIRECT "-pid %d", subject.pid), *target = NULL;
    struct command superdbi = start_superdbi(line, NULL, &target);
    command_finish_alone(
        start_gdb(target, WORDS("break getppid", "continue", "finish", "set $rax = 0", "detach")));
    struct outcome analysis = command_finish_alone(superdbi), outcome = command_finish(subject);
    assert_exit_status(&outcome, 0);
    assert_exit_status(&analysis, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_changes_to_variables_and_registers),
        cmocka_unit_test(test_changes_by_calls_jumps_and_returns),
        cmocka_unit_test(test_changes_to_code),
        cmocka_unit_test(test_every_kind_of_register_keeps_its_value),
        cmocka_unit_test(test_session_that_changes_nothing_leaves_the_count),
        cmocka_unit_test(test_watchpoints),
        cmocka_unit_test(test_threads),
        cmocka_unit_test(test_gdb_decides_on_signals),
        cmocka_unit_test(test_steps_get_past_a_fast_timer),
        cmocka_unit_test(test_crash_is_shown_and_can_be_mended),
        cmocka_unit_test(test_interruptions),
        cmocka_unit_test(test_execve_and_fork),
        cmocka_unit_test(test_way_back_is_refused_and_quitting_kills),
        cmocka_unit_test(test_tools_stop_and_commands),
        cmocka_unit_test(test_block_goes_on_after_a_tools_stop),
        cmocka_unit_test(test_tool_stops_before_a_system_call),
        cmocka_unit_test(test_tool_that_crashes_is_named),
        cmocka_unit_test(test_tool_that_changes_the_program),
        cmocka_unit_test(test_child_of_a_replayed_process_falls_back),
        cmocka_unit_test(test_attached_process),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
