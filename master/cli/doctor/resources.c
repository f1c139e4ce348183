/* Probes of processors, memory and processes. */
#include "master/cli/doctor/probes.h"
#include "master/os/host.h"
#include "slice/contract/job.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#define STRICT_OVERCOMMIT 2

/* A lane that boots reserves every gap in its address space. There is always one this wide. */
#define WIDE_GAP_BYTES (16 * KIB * GIB)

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

static const char *explain_lack_of_addresses(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        return "lift the limit with `ulimit -v unlimited`; -spmem bounds superdbi's real memory";
    if (read_setting("/proc/sys/vm", "overcommit_memory", "", 0) == STRICT_OVERCOMMIT)
        return "set vm.overcommit_memory to 0 with sysctl";
    return "have the sandbox allow large mappings";
}

static const char *explain_lack_of_segments(int cause)
{
    if (cause == EINVAL)
        return g_strdup_printf("set kernel.shmmax to %" PRIu64 " or more with sysctl", LANE_BYTES);
    if (cause == ENOSPC)
        return "raise kernel.shmall and kernel.shmmni with sysctl";
    if (cause == ENOMEM)
        return explain_lack_of_addresses();
    return "allow the calls shmget, shmat and shmctl, on a kernel with CONFIG_SYSVIPC";
}

/* As a lane makes it. It lasts until this process ends. Returns 0 or errno. */
static int attach_segment(void)
{
    int segment = shmget(IPC_PRIVATE, LANE_BYTES, IPC_CREAT | SHM_NORESERVE | 0700);
    if (segment < 0)
        return errno;
    int cause = (intptr_t)shmat(segment, NULL, SHM_EXEC) == -1 ? errno : 0;
    shmctl(segment, IPC_RMID, NULL);
    return cause;
}

struct probe_result probe_segments(void)
{
    unsigned wanted = host_usable_cpu_count(), count = 0;
    int cause = 0;
    while (count < wanted && (cause = attach_segment()) == 0)
        count++;
    if (count == wanted)
        return probe_passes(g_strdup_printf(
            "each lane can have a System V segment of %s, overcommitted", name_size(LANE_BYTES)));
    return (struct probe_result){
        count == 0 ? HEALTH_BROKEN : HEALTH_LIMITED,
        g_strdup_printf("only %u of %u lanes can have a System V segment of %s: %s", count, wanted,
                        name_size(LANE_BYTES), strerror(cause)),
        count == 0 ? COST_OF_ALL : g_strdup_printf("-spmp can be %u at most", count),
        explain_lack_of_segments(cause)};
}

struct probe_result probe_address_space(void)
{
    if (mmap(NULL, WIDE_GAP_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) !=
        MAP_FAILED)
        return probe_passes("terabytes can be reserved");
    int cause = errno;
    return (struct probe_result){
        HEALTH_BROKEN, g_strdup_printf("terabytes cannot be reserved: %s", strerror(cause)),
        COST_OF_ALL, explain_lack_of_addresses()};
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
