/* Starts a run: its supervisor, and under that superdbi, which dies with its parent. */

#include "master/cli/batch/jobs/shell_line.h"
#include "master/cli/batch/runs/runs.h"
#include "master/cli/options/environment.h"
#include "master/os/host.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

/* With no shell, the program is given just what it would be by `superdbi -- PROGRAM`. Returns NULL
 * if the command needs one, if only for a built-in such as `cd`. */
static char **split_plain_command(const struct batch_run *run)
{
    char **words = NULL;
    if (run->is_of_spec || shell_line_plain_length(run->command) == 0 ||
        !g_shell_parse_argv(run->command, NULL, &words, NULL))
        return NULL;
    if (!is_program(words[0]) && strchr(words[0], '/') == NULL)
        g_clear_pointer(&words, g_strfreev);
    return words;
}

/* The environment goes by a file of the user's own, since everyone can see a command line. */
static char *make_script(const struct batch_plan *plan, const struct batch_run *run, GError **error)
{
    if (*run->environment == '\0')
        return g_strdup(run->command);
    g_autofree char *path = plan_path(plan, run, "environment"), *quoted = g_shell_quote(path);
    if (!g_file_set_contents_full(path, run->environment, -1, G_FILE_SET_CONTENTS_NONE, 0600,
                                  error))
        return NULL;
    return g_strdup_printf(". %s; %s", quoted, run->command);
}

static GStrvBuilder *begin_command(const char *folder)
{
    GStrvBuilder *words = g_strv_builder_new();
    g_autofree char *self = host_own_path();
    g_strv_builder_add_many(words, self, "-outdir", folder, NULL);
    return words;
}

static char **make_command(const struct batch_plan *plan, const struct batch_run *run,
                           struct share share, GError **error)
{
    g_autofree char *folder = plan_path(plan, run, NULL), *script = make_script(plan, run, error);
    g_autofree char *lanes = g_strdup_printf("-spmp=%" PRIu64, share.lanes);
    g_autofree char *memory = g_strdup_printf("-spmem=%" PRIu64, share.memory_bytes);
    g_auto(GStrv) plain = split_plain_command(run);
    g_autoptr(GStrvBuilder) words = begin_command(folder);
    g_strv_builder_add_many(words, "-share=" SHARE_FILE, lanes, memory,
                            plain == NULL ? "-shell" : NULL, NULL);
    g_strv_builder_addv(words, (const char **)run->words);
    g_strv_builder_add(words, "--");
    if (plain != NULL)
        g_strv_builder_addv(words, (const char **)plain);
    else
        g_strv_builder_add_many(words, SHELL_PATH, "-c", "--", script, SHELL_NAME, NULL);
    return script != NULL ? g_strv_builder_end(words) : NULL;
}

static void prepare_child(void *parent)
{
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != *(const pid_t *)parent)
        _exit(EXIT_SUPERDBI_FAILED);
}

/* What the program sends to its process group must not reach the supervisor. */
static void prepare_job(void *parent)
{
    setsid();
    prepare_child(parent);
}

static int open_output(const struct batch_plan *plan, const struct batch_run *run, const char *name,
                       GError **error)
{
    g_autofree char *path = plan_path(plan, run, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot write '%s': %s", path,
                    strerror(errno));
    return fd;
}

bool start_superdbi(const struct batch_plan *plan, const struct batch_run *run, struct share share,
                    pid_t *pid, GError **error)
{
    g_auto(GStrv) command = make_command(plan, run, share, error);
    int output = command != NULL ? open_output(plan, run, "stdout", error) : -1;
    int errors = output >= 0 ? open_output(plan, run, "stderr", error) : -1;
    g_auto(GStrv) environment = run->variables != NULL ? environment_restore(run->variables) : NULL;
    return errors >= 0 &&
           g_spawn_async_with_fds(run->directory, command, environment, G_SPAWN_DO_NOT_REAP_CHILD,
                                  prepare_job, &(pid_t){getpid()}, pid, -1, output, errors, error);
}

static void advise_on_files(char *const *words, const char *complaint)
{
    for (; *words != NULL; words++) {
        const char *name = strchr(*words, '=') != NULL ? strchr(*words, '=') + 1 : *words;
        if (strchr(name, '/') == NULL && strstr(complaint, name) != NULL &&
            g_file_test(name, G_FILE_TEST_IS_REGULAR))
            fprintf(stderr, "superdbi: in a batch, a tool finds a file of this directory as ./%s\n",
                    name);
    }
}

/* Returns what is wrong, or NULL. It works within -out, since TMPDIR may exist only on the nodes.
 */
static char *run_dry(const struct batch_plan *plan, const struct batch_run *run, bool is_for_nodes)
{
    g_autofree char *folder = g_build_filename(plan->out, ".dryrun-XXXXXX", NULL);
    if (g_mkdtemp(folder) == NULL)
        FATAL("no job was run: cannot write in '%s': %s", plan->out, strerror(errno));
    g_autoptr(GStrvBuilder) words = begin_command(folder);
    g_strv_builder_add_many(words, is_for_nodes ? "-elsewhere" : "-dryrun", "-q", NULL);
    g_strv_builder_addv(words, (const char **)run->words);
    g_strv_builder_add_many(words, "--", SHELL_PATH, NULL);
    g_auto(GStrv) command = g_strv_builder_end(words);
    g_autofree char *complaint = NULL;
    g_autoptr(GError) error = NULL;
    int status = -1;
    if (!g_spawn_sync(NULL, command, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, prepare_child,
                      &(pid_t){getpid()}, NULL, &complaint, &status, &error))
        complaint = g_strdup_printf("superdbi: %s\n", error->message);
    folder_empty(folder, NULL);
    rmdir(folder);
    return status != 0 ? g_steal_pointer(&complaint) : NULL;
}

void start_dry_runs(const struct batch_plan *plan, bool is_for_nodes)
{
    g_autoptr(GHashTable) tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const struct batch_run *run = plan->runs; run < plan->runs + plan->count; run++) {
        if (record_is_ok(run->record) || !g_hash_table_add(tried, g_strjoinv("\n", run->words)))
            continue;
        g_autofree char *complaint = run_dry(plan, run, is_for_nodes);
        if (complaint == NULL)
            continue;
        if (is_for_nodes && slurm_excuse_host(complaint))
            return;
        g_autofree char *configuration = plan_configuration(run);
        fputs(complaint, stderr);
        advise_on_files(run->words, complaint);
        FATAL("no job was run: the options were refused%s%s",
              *configuration != '\0' ? " with " : "", configuration);
    }
}
