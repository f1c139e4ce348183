#include "master/attach/front.h"

#include "master/attach/rescue.h"
#include "master/host.h"
#include "master/os/signals.h"
#include "master/report/summary.h"
#include "master/tree/roster.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static pid_t front;

bool front_is_gone(void)
{
    return getppid() != front;
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* The process may share superdbi's process group, and signal that. */
static bool is_traced_by(pid_t sender, pid_t tracer)
{
    g_autofree char *status = read_status(sender);
    return number_after(status, "\nTracerPid:", 10, 0) == (uint64_t)tracer;
}

/* Any other signal that would end superdbi has it detach and report, as SIGTERM does. Returns 0 for
 * one that asks nothing. */
static int find_request(int number)
{
    if (number == SIGINT || number == SIGTERM || number == SIGQUIT)
        return number;
    if (number == SIGCHLD || is_ignored(number))
        return 0;
    return number == SIGHUP ? SIGHUP : SIGTERM;
}

static int await_tracer(pid_t tracer, const sigset_t *awaited)
{
    int status;
    while (waitpid(tracer, &status, WNOHANG) != tracer) {
        siginfo_t info;
        int request = sigwaitinfo(awaited, &info) > 0 ? find_request(info.si_signo) : 0;
        if (request != 0 && !is_traced_by(info.si_pid, tracer))
            kill(tracer, request);
    }
    return status;
}

static _Noreturn void be_front(pid_t tracer, const sigset_t *awaited, int witness)
{
    signal(SIGPIPE, SIG_IGN);
    int status = await_tracer(tracer, awaited);
    bool needs_rescue = roster_next_thread(NULL) != NULL;
    bool is_rescued = needs_rescue && rescue_all(witness);
    const char *outcome = !needs_rescue ? ""
                          : is_rescued
                              ? "; the process has been set free"
                              : "; the process or a child has ended, or could not be set free";
    if (WIFSIGNALED(status))
        fatal(EXIT_SUPERDBI_FAILED, "the tracer died of SIG%s, so there is no result%s",
              sigabbrev_np(WTERMSIG(status)), outcome);
    if (needs_rescue)
        fatal(EXIT_SUPERDBI_FAILED, "the tracer has failed, so there is no result%s", outcome);
    exit(WEXITSTATUS(status));
}

void front_split_off(void)
{
    static const int harmless[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH, SIGURG};
    sigset_t awaited, before;
    sigfillset(&awaited);
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        sigdelset(&awaited, harmless[i]);
    signals_ignore_reserved();
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    front = getpid();
    int witness[2] = {-1, -1};
    pid_t tracer = roster_share() == 0 && pipe2(witness, O_CLOEXEC) == 0 ? fork() : -1;
    if (tracer < 0)
        fatal(EXIT_SUPERDBI_FAILED, "cannot start a process: %s", strerror(errno));
    close(witness[tracer > 0]);
    if (tracer > 0)
        be_front(tracer, &awaited, witness[0]);
    summary_speak_for_front(getpgrp());
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN);
    prctl(PR_SET_NAME, "sdbi-tracer"); /* which `pkill -9 superdbi` passes over */
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    if (front_is_gone())
        _exit(EXIT_SUPERDBI_FAILED);
    sigprocmask(SIG_SETMASK, &before, NULL);
}
