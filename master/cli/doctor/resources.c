/* Probes of processors, memory and processes. */
#include "master/cli/doctor/probes.h"
#include "master/os/host.h"

#include <errno.h>
#include <glib.h>

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The addresses of a lane that maps only what it uses; see docs/clusters.md. */
#define USUAL_LANE_BYTES (250 * MIB)

enum {
    /* A slice and up to four snapshots; see schedule/pacing.c. */
    PROCESSES_FOR_A_LANE = 5,
    PROCESSES_BESIDES = 8,
};

struct probe_result probe_cpus(void)
{
    unsigned usable = host_usable_cpu_count(), allowed = (unsigned)CPU_COUNT(host_cpus());
    unsigned online = (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    char *fact = g_strdup_printf("%u usable of %u%s, which is the default of -spmp", usable,
                                 MAX(online, allowed),
                                 usable < allowed   ? " under a cgroup's quota"
                                 : allowed < online ? " under a CPU set"
                                                    : "");
    if (usable > 1)
        return probe_passes(fact);
    return (struct probe_result){
        HEALTH_LIMITED, fact, "the program and its slices take turns, so nothing runs in parallel",
        usable < allowed   ? "raise cpu.max, as with Docker's --cpus"
        : allowed < online ? "widen the set, as with taskset or sbatch's -c"
                           : "record here, and replay on a host with more cores"};
}

/* Under a limit, lanes boot with one; see slice/lane/boot/steering.c. With no filter to read, a
 * kernel that allows them gives EFAULT. */
static bool allows_filters(void)
{
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) != 0 && errno == EFAULT;
}

struct probe_result probe_address_space(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_max == RLIM_INFINITY)
        return probe_passes("unlimited");
    if (!allows_filters())
        return (struct probe_result){
            HEALTH_BROKEN, "limited, and no seccomp filter can be installed", COST_OF_ALL,
            "lift `ulimit -Hv`, or use a kernel with CONFIG_SECCOMP_FILTER"};
    char *fact = g_strdup_printf(
        "at most %s for each process, of which a slice needs some %s more than the program",
        name_size(limit.rlim_max), name_size(USUAL_LANE_BYTES));
    if (limit.rlim_max >= 2 * USUAL_LANE_BYTES)
        return probe_passes(fact);
    const bool fits = limit.rlim_max > USUAL_LANE_BYTES;
    return (struct probe_result){
        fits ? HEALTH_LIMITED : HEALTH_BROKEN, fact,
        fits ? "only small programs can be analysed" : COST_OF_ALL,
        "raise the hard limit, `ulimit -Hv`, or request more memory for the job"};
}

/* A child that has ended still counts against the limits until it is reaped. */
struct probe_result probe_processes(void)
{
    unsigned wanted = PROCESSES_FOR_A_LANE * host_usable_cpu_count() + PROCESSES_BESIDES, count = 0;
    for (pid_t child; count < wanted && (child = fork()) >= 0; count++) {
        if (child == 0)
            _exit(EXIT_SUCCESS);
    }
    while (wait(NULL) > 0)
        continue;
    if (count == wanted)
        return probe_passes(g_strdup_printf("the %u that a run may want can be started", wanted));
    return (struct probe_result){
        HEALTH_LIMITED,
        g_strdup_printf("only %u of the %u that a run may want can be started", count, wanted),
        "snapshots wait for each other, and a program is let go if none can be taken for 20 s",
        "raise `ulimit -u` or the cgroup's pids.max, or lower -spmp"};
}
