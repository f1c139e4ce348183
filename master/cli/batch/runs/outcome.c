/* Makes a run's record. Only one that has succeeded in every way gets figures. */
#include "master/cli/batch/jobs/shell_line.h"
#include "master/cli/batch/runs/runs.h"
#include "master/os/host.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOWN_BYTES 512

static json_t *load(const struct batch_plan *plan, const struct batch_run *run, const char *name)
{
    g_autofree char *path = plan_path(plan, run, name);
    return json_load_file(path, 0, NULL);
}

/* Takes over `note`, which may be NULL. */
static void conclude(json_t *record, const char *status, char *note)
{
    json_object_set_new(record, "status", json_string(status));
    g_autofree char *valid = g_utf8_make_valid(note != NULL ? note : "", -1);
    json_object_set_new(record, "note", json_string(valid));
    g_free(note);
}

static json_t *begin_record(const struct batch_run *run)
{
    g_autofree char *id = g_uuid_string_random(), *configuration = plan_configuration(run);
    return json_pack("{ss ss ss ss ss ss}", "name", run->name, "configuration", configuration,
                     "command", run->command, "host", g_get_host_name(), "fingerprint",
                     run->fingerprint, "id", id);
}

json_t *record_make_failure(const struct batch_run *run, const char *problem)
{
    json_t *record = begin_record(run);
    conclude(record, "failed", g_strdup(problem));
    return record;
}

/* With no -stats, superdbi has refused to start, or has been killed. */
static char *explain_silence(const struct batch_plan *plan, const struct batch_run *run, int status)
{
    if (WIFSIGNALED(status))
        return g_strdup_printf("superdbi was killed by signal %d", WTERMSIG(status));
    g_autofree char *path = plan_path(plan, run, "stderr");
    char text[1024] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = lseek(fd, 0, SEEK_END), start = MAX(size - (off_t)sizeof text + 1, 0);
    (void)!pread(fd, text, sizeof text - 1, start);
    close(fd);
    const char *line = g_strrstr(text, "superdbi: ");
    if (line == NULL)
        return g_strdup_printf("superdbi ended with status %d, and no result", WEXITSTATUS(status));
    line += strlen("superdbi: ");
    return g_strndup(line, strcspn(line, "\n"));
}

/* A command that cannot be started has no process, and may leave the shell's status at 0. */
static char *find_complaint(const struct batch_plan *plan, const struct batch_run *run)
{
    static const char prefix[] = SHELL_NAME ": ";
    g_autofree char *path = plan_path(plan, run, "stderr");
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    size_t size = file != NULL ? g_mapped_file_get_length(file) : 0;
    const char *text = size > 0 ? g_mapped_file_get_contents(file) : "";
    const char *line = memmem(text, size, prefix, strlen(prefix));
    if (line == NULL)
        return NULL;
    g_autofree char *rest = g_strndup(line, MIN(SHOWN_BYTES, (size_t)(text + size - line)));
    rest[strcspn(rest, "\n")] = '\0';
    return g_strconcat("the shell passed over an error in ", rest, NULL);
}

static char *describe_end(const char *who, json_int_t status, json_int_t signal)
{
    if (signal != 0)
        return g_strdup_printf("%s was killed by signal %d (%s)", who, (int)signal,
                               strsignal((int)signal));
    return g_strdup_printf("%s ended with status %d%s", who, (int)status,
                           status == EXIT_NOT_FOUND ? ", as for a program that is not found" : "");
}

/* SIGKILL is how a job's memory limit is enforced. */
static bool is_crash(json_int_t signal, const char *command)
{
    if (signal == SIGKILL)
        return !g_regex_match_simple("\\bp?kill(all)?\\s", command, G_REGEX_RAW, 0);
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGXCPU || signal == SIGXFSZ;
}

/* A shell's status is only that of its last command. An earlier one's may be meant, as grep's is,
 * but not its crash. What the programs' own children do is for them to judge. */
static void review_programs(json_t *record, const json_t *processes)
{
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    size_t index;
    const json_t *process;
    conclude(record, "ok",
             json_array_size(processes) == 0 ? g_strdup("the shell started no program") : NULL);
    json_array_foreach (processes, index, process) {
        g_hash_table_add(pids, GSIZE_TO_POINTER(member_integer(process, "pid")));
        json_int_t status = member_integer(process, "status"),
                   signal = member_integer(process, "signal");
        const char *path = member_text(process, "executable");
        if (g_hash_table_contains(pids, GSIZE_TO_POINTER(member_integer(process, "parent"))) ||
            path == NULL || (status == 0 && !is_crash(signal, member_text(record, "command"))))
            continue;
        g_autofree char *end = describe_end(basename(path), status, signal);
        conclude(record, signal != 0 ? "failed" : "ok",
                 g_strconcat(end, ", which the shell passed over", NULL));
        if (signal != 0)
            return;
    }
}

static json_t *pick_scalars(json_t *object)
{
    json_t *scalars = json_object(), *value;
    const char *key;
    json_object_foreach (object, key, value) {
        if (!json_is_object(value) && !json_is_array(value) && strcmp(key, "result") != 0)
            json_object_set(scalars, key, value);
    }
    return scalars;
}

/* A tool such as cachesim can simulate several configurations in one run. */
static json_t *pick_figures(json_t *report)
{
    json_t *figures = json_array(), *configurations = json_object_get(report, "configurations"),
           *each;
    size_t index;
    json_array_foreach (configurations, index, each) {
        if (json_array_size(configurations) > 1 && json_is_object(each))
            json_array_append_new(figures, pick_scalars(each));
    }
    if (json_array_size(figures) == 0)
        json_array_append_new(figures, pick_scalars(report));
    return figures;
}

static void judge(json_t *record, const json_t *stats, const json_t *report, int superdbi_status)
{
    json_int_t status = member_integer(stats, "program_status"),
               signal = member_integer(stats, "program_signal");
    const char *problem = json_string_value(json_array_get(json_object_get(stats, "problems"), 0));
    json_object_set_new(record, "exit_status", json_integer(signal != 0 ? 128 + signal : status));
    if (status != 0 || signal != 0)
        conclude(record, "failed", describe_end("it", status, signal));
    else if (superdbi_status != 0 || report == NULL || !member_is_true(stats, "complete"))
        conclude(record, "incomplete",
                 g_strdup(problem != NULL ? problem : "an output was not written"));
    else
        review_programs(record, json_object_get(stats, "processes"));
}

/* Such as that the run has ended before its window. */
static void add_notes(json_t *record, const json_t *notes)
{
    GString *text = g_string_new(member_text(record, "note"));
    for (size_t i = 0; i < json_array_size(notes); i++)
        g_string_append_printf(text, "%s%s", text->len > 0 ? "; " : "",
                               json_string_value(json_array_get(notes, i)));
    conclude(record, "ok", g_string_free(text, FALSE));
}

json_t *record_make(const struct batch_plan *plan, const struct batch_run *run,
                    const struct run_ending *ending)
{
    json_t *record = begin_record(run);
    json_auto_t *stats = load(plan, run, run->stats_name),
                *report = load(plan, run, run->report_name);
    json_object_set_new(record, "wall_s",
                        json_real(to_seconds(ending->wall_ns - ending->wall_ns % MILLISECOND_NS)));
    if (ending->is_late)
        conclude(record, "timeout", g_strdup("it ran past -timeout"));
    else if (stats == NULL)
        conclude(record, "failed", explain_silence(plan, run, ending->status));
    else
        judge(record, stats, report, ending->status);
    char *complaint = record_is_ok(record) ? find_complaint(plan, run) : NULL;
    if (complaint != NULL)
        conclude(record, "failed", complaint);
    if (!record_is_ok(record))
        return record;
    add_notes(record, json_object_get(stats, "notes"));
    input_files_settle(ending->inputs, run, stats);
    if (plan->is_on_node)
        node_place_inputs(ending->inputs, plan->out);
    if (run->needs >= 0)
        json_object_set(record, "after", json_object_get(plan->runs[run->needs].record, "id"));
    json_object_set(record, "result", json_object_get(report, "result"));
    json_object_set(record, "not_sums", json_object_get(report, "not_sums"));
    json_t *figures = pick_figures(report);
    if (json_object_size(json_array_get(figures, 0)) == 0 &&
        json_object_get(report, "processes") != NULL)
        conclude(record, "ok",
                 g_strdup("the tool has no total for several processes; see its report"));
    json_object_set_new(record, "figures", figures);
    json_object_set(record, "files", ending->inputs);
    return record;
}
