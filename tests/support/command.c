#include "tests/support/command.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glib.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_WORDS = 64,
    TIME_LIMIT_S = 120,
    LEFTOVER_LIMIT_S = 10,
};

static char scratch[] = "/tmp/superdbi-test-XXXXXX";

static void on_alarm(int signal)
{
    (void)signal;
}

static void set_time_limit(unsigned seconds)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    alarm(seconds);
}

struct command command_start(const char *const *words, void (*prepare)(void))
{
    /* Whatever the command leaves behind becomes our child. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct command command = {.output = memfd_create("output", MFD_CLOEXEC),
                              .errors = memfd_create("errors", MFD_CLOEXEC)};
    fcntl(command.output, F_SETFL, O_APPEND);
    fcntl(command.errors, F_SETFL, O_APPEND);
    command.pid = fork();
    assert_true(command.pid >= 0);
    if (command.pid > 0)
        return command;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int signal = 1; signal < NSIG; signal++)
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(command.output, STDOUT_FILENO);
    dup2(command.errors, STDERR_FILENO);
    if (prepare != NULL)
        prepare();
    execvp(words[0], (char *const *)words);
    _exit(200);
}

static char *read_all(int fd, size_t *size)
{
    *size = (size_t)lseek(fd, 0, SEEK_END);
    char *text = calloc(1, *size + 1);
    assert_int_equal(pread(fd, text, *size, 0), *size);
    close(fd);
    return text;
}

/* Returns whether all our children ended by themselves. */
static bool reap_the_rest(pid_t group)
{
    set_time_limit(LEFTOVER_LIMIT_S);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    bool none_left = errno == ECHILD;
    if (!none_left)
        kill(-group, SIGKILL);
    alarm(0);
    return none_left;
}

static struct outcome finish(struct command command, bool is_last)
{
    struct outcome outcome = {0};
    set_time_limit(TIME_LIMIT_S);
    bool in_time = waitpid(command.pid, &outcome.status, 0) == command.pid;
    if (!in_time)
        kill(-command.pid, SIGKILL);
    alarm(0);
    bool none_left = !is_last || reap_the_rest(command.pid);
    size_t size;
    outcome.output = read_all(command.output, &outcome.output_size);
    outcome.errors = read_all(command.errors, &size);
    if (!in_time)
        fail_msg("it ran for more than %d s:\n%s", TIME_LIMIT_S, outcome.errors);
    if (!none_left)
        fail_msg("it left a process behind:\n%s", outcome.errors);
    return outcome;
}

struct outcome command_finish(struct command command)
{
    return finish(command, true);
}

struct outcome run(const char *const *words)
{
    return command_finish(command_start(words, NULL));
}

char *run_script(const char *script, const char *argument)
{
    struct outcome outcome = run(WORDS("sh", "-c", script, argument));
    assert_exit_status(&outcome, 0);
    return outcome.output;
}

static json_t *take_json(const char *path)
{
    json_t *value = json_load_file(path, 0, NULL);
    unlink(path);
    return value;
}

struct outcome command_finish_alone(struct command command)
{
    struct outcome outcome = finish(command, false);
    outcome.stats = take_json("stats.json");
    outcome.report = take_json("report.json");
    return outcome;
}

static size_t append_split(const char **words, size_t count, char *text)
{
    for (const char *word; (word = strtok_r(text, " ", &text)) != NULL;)
        words[count++] = word;
    return count;
}

struct outcome run_superdbi(const char *line)
{
    const char *words[MAX_WORDS] = {SUPERDBI};
    append_split(words, 1, strdupa(line));
    return run(words);
}

struct outcome run_tool_prepared(const char *options, const char *tool, const char *const *program,
                                 void (*prepare)(void))
{
    const char *words[MAX_WORDS] = {SUPERDBI};
    size_t count = append_split(words, 1, strdupa(options));
    count = append_split(words, count, (char[]){"-stats stats.json -t"});
    const char *tool_options =
        strchrnul(strstr(tool, BUILD_DIRECTORY) ? strrchr(tool, '/') : tool, ' ');
    words[count++] = strndupa(tool, (size_t)(tool_options - tool));
    count = append_split(words, count, strdupa(tool_options));
    count = append_split(words, count, (char[]){"-json report.json --"});
    while (*program != NULL)
        words[count++] = *program++;
    struct outcome outcome = command_finish(command_start(words, prepare));
    outcome.stats = take_json("stats.json");
    outcome.report = take_json("report.json");
    return outcome;
}

struct outcome run_tool(const char *options, const char *tool, const char *const *program)
{
    return run_tool_prepared(options, tool, program, NULL);
}

struct outcome run_icount(const char *options, const char *const *program)
{
    return run_tool(options, "icount.so", program);
}

struct outcome run_record(const char *options, const char *const *program)
{
    run(WORDS("rm", "-rf", "recording"));
    const char *words[MAX_WORDS] = {SUPERDBI, "record"};
    size_t count = append_split(words, 2, strdupa(options));
    count = append_split(words, count, (char[]){"-out recording -stats stats.json --"});
    while (*program != NULL)
        words[count++] = *program++;
    struct outcome outcome = run(words);
    outcome.stats = take_json("stats.json");
    return outcome;
}

struct outcome run_replay(const char *options, const char *tool)
{
    char words[256];
    snprintf(words, sizeof words, "replay recording %s", options);
    return run_tool(words, tool, WORDS(NULL));
}

bool host_has_stub(const char *options)
{
    const char *findings = run_superdbi("doctor").output;
    return strstr(findings, "calls are logged with no stop") != NULL ||
           (strstr(findings, "-unguarded") != NULL && strstr(options, "-unguarded") != NULL);
}

int64_t number_in(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_integer(value))
        fail_msg("there is no number '%s'", key);
    return json_integer_value(value);
}

const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    if (text == NULL)
        fail_msg("there is no text '%s'", key);
    return text != NULL ? text : "";
}

static bool has_text(const json_t *object, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value != NULL && strcmp(value, text) == 0;
}

size_t signatures_verified(const struct outcome *outcome)
{
    size_t count = 0, index;
    const json_t *slice;
    json_array_foreach (json_object_get(outcome->stats, "timeline"), index, slice)
        count += has_text(slice, "position", "signature") &&
                 json_is_true(json_object_get(slice, "verified"));
    return count;
}

/* cmocka cuts a message short at 1,024 bytes, and the cause of a failure comes last. */
static const char *show_end(const char *errors)
{
    const size_t length = strlen(errors), most = 900;
    return errors + (length > most ? length - most : 0);
}

void assert_exit_status(const struct outcome *outcome, int status)
{
    if (outcome->status != W_EXITCODE(status, 0))
        fail_msg("the wait status is %#x, not an exit with %d:\n%s", outcome->status, status,
                 show_end(outcome->errors));
}

void assert_same_behaviour(const struct outcome *outcome, const struct outcome *native)
{
    if ((outcome->status & ~WCOREFLAG) != (native->status & ~WCOREFLAG))
        fail_msg("the wait status is %#x, and natively %#x:\n%s", outcome->status, native->status,
                 show_end(outcome->errors));
    assert_int_equal(outcome->output_size, native->output_size);
    assert_memory_equal(outcome->output, native->output, native->output_size);
}

/* A slice that needed a second run has gone wrong, even though the result is right. */
void assert_clean(const struct outcome *outcome)
{
    if (!json_is_true(json_object_get(outcome->stats, "complete")) ||
        strstr(outcome->errors, "was run again") != NULL)
        fail_msg("the run was not clean:\n%s", show_end(outcome->errors));
    assert_true(has_text(outcome->report, "result", "exact"));
    assert_int_equal(number_in(outcome->stats, "boundaries_missed"), 0);
}

void assert_exact(const struct outcome *outcome)
{
    assert_clean(outcome);
    assert_int_equal(number_in(outcome->stats, "boundaries_verified"),
                     number_in(outcome->stats, "slices"));
}

void forget_how_it_ran(json_t *report)
{
    json_object_del(report, "run");
    json_object_del(report, "direct_stretches");
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(report, "processes"), index, entry) {
        json_object_del(json_object_get(entry, "process"), "pid");
        json_object_del(json_object_get(entry, "process"), "parent");
    }
}

void assert_same_report(const struct outcome *a, const struct outcome *b)
{
    assert_exact(a);
    assert_exact(b);
    forget_how_it_ran(a->report);
    forget_how_it_ran(b->report);
    if (!json_equal(a->report, b->report))
        fail_msg("the reports differ:\n%s\n%s", a->errors, b->errors);
}

void assert_says(const struct outcome *outcome, const char *text)
{
    if (strstr(outcome->errors, text) == NULL)
        fail_msg("it does not say '%s':\n%s", text, outcome->errors);
}

void assert_not_whole(const struct outcome *outcome, const char *cause)
{
    assert_exit_status(outcome, 125);
    assert_says(outcome, "the result is not whole");
    assert_says(outcome, cause);
    assert_true(json_is_false(json_object_get(outcome->stats, "complete")));
    if (outcome->report != NULL)
        assert_true(has_text(outcome->report, "result", "incomplete"));
}

void write_file(const char *path, const void *bytes, size_t size, mode_t mode)
{
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT, mode);
    assert_int_equal(write(fd, bytes, size), size);
    close(fd);
}

int enter_scratch_directory(void **state)
{
    (void)state;
    return mkdtemp(scratch) == NULL || chmod(scratch, 0777) != 0 || chdir(scratch) != 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int leave_scratch_directory(void **state)
{
    (void)state;
    return chdir("/") != 0 || nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0;
}

static int terminal;

static void take_terminal(void)
{
    /* A group's leader cannot start a session, so it leaves its group first. */
    setpgid(0, getpgid(getppid()));
    setsid();
    ioctl(terminal, TIOCSCTTY, 0);
    dup2(terminal, STDERR_FILENO);
}

const char *run_on_terminal(const char *const *words)
{
    static char shown[4096];
    int screen;
    assert_int_equal(openpty(&screen, &terminal, NULL, NULL, NULL), 0);
    command_finish(command_start(words, take_terminal));
    close(terminal);
    memset(shown, 0, sizeof shown);
    assert_true(read(screen, shown, sizeof shown - 1) > 0);
    close(screen);
    return shown;
}

const json_t *function_in(const json_t *report, const char *name)
{
    size_t index;
    const json_t *function;
    json_array_foreach (json_object_get(report, "functions"), index, function) {
        if (strcmp(text_in(function, "function"), name) == 0)
            return function;
    }
    fail_msg("no function %s", name);
    return NULL;
}

int find_comment(const char *folder, const char *file, const char *comment)
{
    g_autofree char *path = g_build_filename(folder, file, NULL), *text = NULL;
    g_autofree char *pattern = g_strdup_printf("(/[*] %s [*]/|// %s)$", comment, comment);
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    int line = 0;
    while (lines[line] != NULL && !g_regex_match_simple(pattern, lines[line], 0, 0))
        line++;
    assert_non_null(lines[line]);
    return line + 1;
}
