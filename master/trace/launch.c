#include "master/trace/launch.h"

#include "master/children.h"
#include "master/executable.h"
#include "master/host.h"
#include "merge/contract/output_file.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <unistd.h>

#define QUERY_PERSONALITY 0xffffffff

static _Noreturn void become_program(const char *path, char *const *command,
                                     char *const *environment, int socket)
{
    /* Tracing ends the program with superdbi; this does so after a release too. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    char word;
    if (TEMP_FAILURE_RETRY(read(socket, &word, sizeof word)) == sizeof word) {
        execve(path, command, environment);
        int cause = errno;
        (void)!write(socket, &cause, sizeof cause);
    }
    _exit(EXIT_CANNOT_RUN);
}

/* The program has been forked, and so stays where it was. */
static void enter_output_directory(struct launch *launch, const char *directory)
{
    launch->path = g_canonicalize_filename(launch->path, NULL);
    if (chdir(directory) == 0)
        return;
    int cause = errno;
    fatal(EXIT_SUPERDBI_FAILED, "cannot enter '%s' of -outdir: %s%s", directory, strerror(cause),
          output_file_remedy(directory, cause, false));
}

bool launch_fix_addresses(void)
{
    return personality((unsigned)personality(QUERY_PERSONALITY) | ADDR_NO_RANDOMIZE) >= 0;
}

void launch_prepare(struct launch *launch, const char *path, const struct options *options,
                    char *const *environment, struct ledger *ledger)
{
    int persona = personality(QUERY_PERSONALITY);
    if (!options->aslr && !launch_fix_addresses())
        ledger_add_note(ledger, "this host keeps address randomisation on, so runs may differ");

    int socket;
    pid_t pid = children_fork(ROLE_PROGRAM, &socket);
    if (pid == 0)
        become_program(path, options->command, environment, socket);
    personality((unsigned)persona);
    *launch = (struct launch){.path = path, .pid = pid, .socket = socket};
    if (options->output_directory != NULL)
        enter_output_directory(launch, options->output_directory);
}

int launch_seize(pid_t pid)
{
    long features = FOLLOWING_OPTIONS | PTRACE_O_EXITKILL;
    return ptrace(PTRACE_SEIZE, pid, NULL, features) == 0 ? 0 : -errno;
}

const char *launch_explain_refusal(void)
{
    char text[16];
    const char *remedy = "a container or a security policy forbids it; allow ptrace there, as "
                         "with Docker's --cap-add SYS_PTRACE";
    read_text(text, sizeof text, "/proc/sys/kernel/yama/ptrace_scope");
    if (number_after(text, "", 10, 0) > 1)
        remedy = "ask an administrator to set kernel.yama.ptrace_scope to 1";
    g_autofree char *status = read_status(getpid());
    if (number_after(status, "TracerPid:", 10, 0) != 0)
        remedy = "superdbi is being traced itself; run it outside the debugger or strace -f";
    return remedy;
}

void launch_start(struct launch *launch, struct tracee *tracee, bool traced)
{
    *tracee = (struct tracee){.pid = launch->pid, .group = launch->pid, .memory_fd = -1};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int err = traced ? launch_seize(launch->pid) : 0;
    if (err)
        fatal(EXIT_SUPERDBI_FAILED, "cannot trace the program: ptrace: %s; %s", strerror(-err),
              launch_explain_refusal());
    if (send(launch->socket, "", 1, MSG_NOSIGNAL) < 0 && errno != EPIPE)
        fatal(EXIT_SUPERDBI_FAILED, "cannot start the program: send: %s", strerror(errno));

    int status;
    while (traced && tracee_wait(tracee, &status) == 0 && stop_event(status) != PTRACE_EVENT_EXEC)
        tracee_resume(tracee, PTRACE_CONT, stop_event(status) == 0 ? WSTOPSIG(status) : 0);
    int cause;
    if (read(launch->socket, &cause, sizeof cause) == sizeof cause)
        executable_fail(launch->path, cause);
    if (tracee->ended)
        fatal(EXIT_CANNOT_RUN, "'%s' was killed while it was being loaded; it may be damaged",
              launch->path);
    close(launch->socket);
}
