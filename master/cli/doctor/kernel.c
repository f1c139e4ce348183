/* The probe of what newer kernels offer. It tries each, since vendors add some to older ones. */
#include "master/cli/doctor/probes.h"

#include "master/os/host.h"
#include "master/os/processor.h"
#include "master/ptrace/write_tracker.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define OLDEST_TESTED "4.18"

static bool tells_rseq_areas(void)
{
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0 || raise(SIGSTOP) != 0);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
        return true; /* another probe explains that */
    const bool tells = ptrace(PTRACE_GET_RSEQ_CONFIGURATION, child, 0, NULL) >= 0 || errno != EIO;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return tells;
}

static bool has_fsgsbase(void)
{
    return quirk_measure(QUIRK_FSGSBASE) != 0;
}

static bool collapses_pages(void)
{
    enum {
        ADVICE_COLLAPSE = 25,
    };
    return madvise(NULL, 0, ADVICE_COLLAPSE) == 0;
}

static const struct {
    bool (*is_there)(void);
    const char *name, *cost;
} features[] = {
    {host_can_copy_descriptors, "pidfd_getfd (5.6)",
     "a Pin tool cannot dup the program's descriptors"},
    {has_fsgsbase, "FSGSBASE (5.9)", "direct runs meet new code several times more slowly"},
    {tells_rseq_areas, "PTRACE_GET_RSEQ_CONFIGURATION (5.13)",
     "-pid refuses a process whose rseq areas are not the usual ones"},
    {collapses_pages, "MADV_COLLAPSE (6.1)", "slices start more slowly"},
    {write_tracker_is_available, "userfaultfd's asynchronous write protection (6.7)",
     "processes that share much memory are slower"},
};

struct probe_result probe_kernel(void)
{
    struct utsname system = {0};
    uname(&system);
    GString *lacks = g_string_new(""), *costs = g_string_new("");
    if (strverscmp(system.release, OLDEST_TESTED) < 0)
        g_string_append(costs, "no kernel before " OLDEST_TESTED " is tested");
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++) {
        if (features[i].is_there())
            continue;
        g_string_append_printf(lacks, "%s%s", lacks->len > 0 ? ", " : " lacks or forbids ",
                               features[i].name);
        g_string_append_printf(costs, "%s%s", costs->len > 0 ? "; " : "", features[i].cost);
    }
    const char *fact = g_strconcat("Linux ", system.release, lacks->str, NULL);
    if (costs->len == 0)
        return probe_passes(fact);
    return (struct probe_result){
        HEALTH_LIMITED, fact, costs->str,
        "none is needed, since results stay exact; else use a newer kernel"};
}
