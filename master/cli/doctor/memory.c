/* The probe of memory: how much a run may take, who says so, and what that means for a program. */
#include "master/cli/doctor/probes.h"
#include "master/os/host.h"
#include "master/os/memory/gauges.h"

#define LITTLE_MEMORY_BYTES GIB

/* The program, a snapshot at each end of an interval, and a slice. */
enum {
    LEAST_COPIES = 4,
};

/* So that each lane has a slice and its snapshot, while the program runs on. */
static unsigned count_copies(void)
{
    return LEAST_COPIES + 2 * host_usable_cpu_count();
}

static struct probe_result tell_of_sum(const struct gauges *gauges)
{
    return (struct probe_result){
        HEALTH_LIMITED,
        g_strdup_printf("%s by %s, which no cgroup enforces, so resident sizes may be added up",
                        name_size(gauges->summed_limit), gauges->summed_source),
        g_strdup_printf("a program of more than about %s runs directly, on one core",
                        name_size(gauges->summed_limit / LEAST_COPIES)),
        g_strdup_printf("request %u times the program's memory, and 200 MB a lane",
                        count_copies())};
}

static struct probe_result tell_of_commits(uint64_t room)
{
    return (struct probe_result){
        HEALTH_LIMITED,
        g_strdup_printf("%s can be committed under vm.overcommit_memory=2, and each fork counts",
                        name_size(room)),
        g_strdup_printf("a program that allocates more than about %s runs directly, on one core",
                        name_size(room / LEAST_COPIES)),
        g_strdup_printf("choose a host with room for %u times what the program allocates",
                        count_copies())};
}

struct probe_result probe_memory(void)
{
    const struct gauges gauges = gauges_open("", 0);
    const struct amounts room = gauges_read_room(&gauges);
    const uint64_t usable = room.bytes[GAUGE_REAL];
    if (gauges.summed_limit < MIN(usable * LEAST_COPIES, room.bytes[GAUGE_COMMITTED]))
        return tell_of_sum(&gauges);
    if (gauges.is_strict)
        return tell_of_commits(room.bytes[GAUGE_COMMITTED]);
    /* The host's own figure moves a little between two readings. */
    const bool is_confined =
        usable + usable / 16 < read_setting("/proc", "meminfo", "MemAvailable:", 0) * KIB;
    char *fact = g_strdup_printf("%s available%s; half is the default of -spmem", name_size(usable),
                                 is_confined ? " under a cgroup's limit" : "");
    if (usable >= LITTLE_MEMORY_BYTES)
        return probe_passes(fact);
    return (struct probe_result){
        HEALTH_LIMITED, fact, "a program that writes much memory runs directly, on one core",
        is_confined
            ? g_strdup_printf("raise memory.max, as with Docker's --memory or sbatch's --mem: add "
                              "%u times what the program keeps rewriting, and 200 MB a lane",
                              2 * count_copies())
            : "end other programs, or lower -spmp"};
}
