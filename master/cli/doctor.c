/* `superdbi doctor`: runs each probe of the host, and prints what it has found. */
#include "master/cli/commands.h"
#include "master/cli/doctor/probes.h"
#include "master/cli/options/table.h"
#include "master/os/host.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROBE_LIMIT_S = 60,
};

struct subject {
    const char *name;
    probe *probe;
};

static const struct subject proc = {"/proc", probe_proc}, test_run = {"trial run", probe_run};

static const struct subject subjects[] = {
    {"kernel", probe_kernel},
    {"ptrace", probe_ptrace},
    {"attaching", probe_attaching},
    {"rdtsc", probe_rdtsc},
    {"cpuid", probe_cpuid},
    {"stub", probe_stub},
    {"keys", probe_keys},
    {"randomisation", probe_randomisation},
    {"pinning", probe_pinning},
    {"pagemap", probe_pagemap},
    {"CPUs", probe_cpus},
    {"memory", probe_memory},
    {"addresses", probe_address_space},
    {"processes", probe_processes},
    {"descriptors", probe_descriptors},
    {"file size", probe_file_size},
    {"memfd", probe_memory_files},
    {"scratch", probe_scratch},
    {"io_uring", probe_io_uring},
};

static enum health tell(const struct subject *subject, struct probe_result result)
{
    static const char *const words[] = {
        [HEALTH_GOOD] = "ok", [HEALTH_LIMITED] = "limited", [HEALTH_BROKEN] = "broken"};
    int indent = printf("%-15s%-9s", subject->name, words[result.health]);
    puts(result.fact);
    if (result.health != HEALTH_GOOD)
        printf("%*scost: %s\n%*sremedy: %s\n", indent, "", result.cost, indent, "", result.remedy);
    fflush(stdout);
    return result.health;
}

/* In a child, since a sandbox may kill for a call that it forbids. */
static enum health examine(const struct subject *subject)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(PROBE_LIMIT_S);
        _exit((int)tell(subject, subject->probe()));
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        FATAL("cannot start a process: %s; raise `ulimit -u` or the cgroup's pids.max",
              strerror(errno));
    if (WIFEXITED(status))
        return WEXITSTATUS(status) <= HEALTH_LIMITED ? WEXITSTATUS(status) : HEALTH_BROKEN;
    int number = WTERMSIG(status);
    g_autofree char *fact = g_strdup_printf("the probe died of SIG%s", sigabbrev_np(number));
    return tell(subject,
                (struct probe_result){
                    subject == &test_run ? HEALTH_BROKEN : HEALTH_LIMITED, fact,
                    "a run that does the same dies too",
                    number == SIGSYS
                        ? "have the seccomp filter allow the call, or fail it with an error"
                        : "look for a limit or a policy that ends processes"});
}

int doctor_main(char **argv)
{
    struct options options;
    g_strfreev(options_parse_plain(SUBCOMMAND_DOCTOR, &options, argv));
    signal(SIGCHLD, SIG_DFL);
    size_t lacks = 0;
    /* Not in a child, whose namespace may be another than superdbi's. */
    enum health outcome = tell(&proc, proc.probe());
    if (outcome != HEALTH_BROKEN) { /* or else the other probes would blame the wrong things */
        for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++)
            lacks += examine(&subjects[i]) != HEALTH_GOOD;
        outcome = examine(&test_run);
    }
    if (outcome == HEALTH_BROKEN)
        puts("\nsuperdbi cannot run on this host.");
    else
        printf("\nsuperdbi runs on this host%s.\n",
               lacks > 0 || outcome != HEALTH_GOOD ? ", at the costs above" : "");
    return outcome == HEALTH_BROKEN ? EXIT_SUPERDBI_FAILED : EXIT_SUCCESS;
}
