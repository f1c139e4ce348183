/* Probes of what it takes to follow a program. */
#include "master/doctor/probes.h"
#include "master/host.h"
#include "master/trace/affinity.h"
#include "master/trace/inputs/cpu_model.h"
#include "master/trace/launch.h"
#include "slice/contract/pagemap.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define NO_YAMA UINT64_MAX

static uint64_t read_yama_scope(void)
{
    char text[16];
    read_text(text, sizeof text, "/proc/sys/kernel/yama/ptrace_scope");
    return number_after(text, "", 10, NO_YAMA);
}

static char *with_yama(const char *fact)
{
    uint64_t scope = read_yama_scope();
    return scope == NO_YAMA
               ? format_text("%s (no Yama)", fact)
               : format_text("%s (kernel.yama.ptrace_scope is %" PRIu64 ")", fact, scope);
}

/* Returns 0 or -errno. */
static int seize_from_sibling(pid_t target)
{
    pid_t sibling = fork();
    if (sibling == 0)
        _exit(-launch_seize(target));
    int status;
    if (sibling < 0 || waitpid(sibling, &status, 0) < 0)
        return -errno;
    return WIFEXITED(status) ? -WEXITSTATUS(status) : -EPERM;
}

static int try_on_child(int (*seize)(pid_t pid))
{
    pid_t child = fork();
    if (child < 0)
        return -errno;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(EXIT_SUCCESS);
    }
    int err = seize(child);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return err;
}

static struct finding for_want_of_processes(void)
{
    return (struct finding){HEALTH_LIMITED, "not tried, since no process could be started",
                            "unknown", "see `processes` below"};
}

struct finding probe_ptrace(void)
{
    int err = try_on_child(launch_seize);
    if (err == 0)
        return finding_good(with_yama("children can be traced"));
    if (err == -EAGAIN)
        return for_want_of_processes();
    return (struct finding){HEALTH_BROKEN,
                            with_yama(format_text("a child cannot be traced: %s", strerror(-err))),
                            "no program can be run or recorded", launch_explain_refusal()};
}

struct finding probe_attaching(void)
{
    int err = try_on_child(seize_from_sibling);
    if (err == 0)
        return finding_good("your other processes can be traced");
    if (err == -EAGAIN)
        return for_want_of_processes();
    return (struct finding){
        HEALTH_LIMITED, format_text("your other processes cannot be traced: %s", strerror(-err)),
        "-pid is refused",
        try_on_child(launch_seize) != 0 ? "see `ptrace` above"
        : read_yama_scope() == 1
            ? "start the program under superdbi, or set kernel.yama.ptrace_scope to 0 with sysctl"
            : "start the program under superdbi, or have the security policy allow ptrace"};
}

struct finding probe_rdtsc(void)
{
    if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0 && prctl(PR_SET_TSC, PR_TSC_ENABLE) == 0)
        return finding_good("can be trapped");
    return (struct finding){HEALTH_BROKEN, format_text("cannot be trapped: %s", strerror(errno)),
                            COST_OF_ALL, "allow the call prctl(PR_SET_TSC)"};
}

struct finding probe_cpuid(void)
{
    if (!host_can_trap_cpuid())
        return (struct finding){
            HEALTH_LIMITED, format_text("cannot be trapped: %s", strerror(errno)),
            "-cpu is refused, a program's processes share one core, and slices that run rdrand "
            "are lost",
            "use a host that has cpuid_fault in /proc/cpuinfo, and allows arch_prctl"};
    unsigned level = 4;
    while (level > 1 && !cpu_model_fits_host(level))
        level--;
    return finding_good(level > 1 ? format_text("can be trapped; -cpu goes up to x86-64-v%u", level)
                                  : "can be trapped, but the processor is below every -cpu");
}

struct finding probe_randomisation(void)
{
    if (launch_fix_addresses())
        return finding_good("can be turned off");
    return (struct finding){
        HEALTH_LIMITED, format_text("cannot be turned off: %s", strerror(errno)),
        "addresses, and so cache misses and some counts, differ from run to run",
        "allow the personality call, as with Docker's --security-opt seccomp=unconfined; or record "
        "once, and replay"};
}

struct finding probe_pinning(void)
{
    cpu_set_t cpus = *host_cpus();
    affinity_pin_tracer();
    if (sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1)
        return finding_good("a process can be held to one core");
    return (struct finding){HEALTH_LIMITED, "a process cannot be held to one core",
                            "each system call of the program costs up to ten times as much, and "
                            "slices may diverge if cpuid is not trapped",
                            "allow the sched_setaffinity call"};
}

struct finding probe_pagemap(void)
{
    UT_array regions, written;
    utarray_init(&regions, &region_icd);
    utarray_init(&written, &range_icd);
    struct pagemap map;
    int64_t result = pagemap_open(&map, 0);
    if (result == 0)
        result = address_space_read(0, &regions);
    if (result == 0)
        result = pagemap_find_written(&map, &regions, &written);
    pagemap_close(&map);
    bool has_found = utarray_len(&written) > 0;
    utarray_done(&regions);
    utarray_done(&written);
    if (result >= 0 && has_found)
        return finding_good("shows the pages that a process has written");
    return (struct finding){HEALTH_BROKEN,
                            result < 0 ? format_text("cannot be read: %s", strerror((int)-result))
                                       : "shows no written page",
                            "boundaries cannot be verified",
                            "mount /proc, on a Linux kernel with CONFIG_PROC_PAGE_MONITOR"};
}

struct finding probe_proc(void)
{
    struct proc_fault fault = host_examine_proc();
    if (fault.fact != NULL)
        return (struct finding){HEALTH_BROKEN, fault.fact, COST_OF_ALL, fault.remedy};
    return finding_good("it shows the processes of this PID namespace");
}
