#include "master/os/memory/gauges.h"

#include "master/os/proc.h"
#include "slice/contract/machine.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>

#define JOB_SCRIPT_BYTES (8 * MIB) /* the job's processes above superdbi */

enum {
    STRICT_OVERCOMMIT = 2,
    BYTES_FOR_A_TABLE_BYTE = PAGE_BYTES / sizeof(uint64_t),
};

/* Version 1 shows "no limit" as a number, and tells of ancestors that a container hides. */
static uint64_t read_group_limit(const char *folder, const char *stat)
{
    const uint64_t limits[] = {read_setting(folder, "memory.max", "", BOUNDLESS),
                               read_setting(folder, "memory.high", "", BOUNDLESS),
                               read_setting(folder, "memory.limit_in_bytes", "", BOUNDLESS),
                               number_after(stat, "\nhierarchical_memory_limit ", 10, BOUNDLESS)};
    uint64_t least = BOUNDLESS;
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        least = limits[i] < (uint64_t)INT64_MAX / 2 ? MIN(least, limits[i]) : least;
    return least;
}

struct group_state {
    uint64_t limit, used;
};

/* The page cache does not count as used, since the kernel reclaims it. Lanes and journals are
 * shared memory, which it cannot. */
static struct group_state read_group(const char *folder)
{
    char stat[8192] = "\n";
    read_text(stat + 1, sizeof stat - 1, "%s/memory.stat", folder);
    static const char *const version_1[] = {"\ntotal_rss ", "\ntotal_shmem ", NULL};
    static const char *const version_2[] = {"\nanon ", "\nshmem ", "\npagetables ",
                                            "\nkernel_stack ", NULL};
    struct group_state state = {.limit = read_group_limit(folder, stat)};
    for (const char *const *label = strstr(stat, version_1[0]) != NULL ? version_1 : version_2;
         *label != NULL; label++)
        state.used += number_after(stat, *label, 10, 0);
    return state;
}

static void add_groups(struct gauges *gauges, GStrvBuilder *limited, pid_t pid)
{
    g_auto(GStrv) folders = host_list_groups(gauges->root, pid, "memory");
    for (char **folder = folders; *folder != NULL; folder++) {
        const uint64_t limit = read_group(*folder).limit;
        gauges->group_limit = MIN(gauges->group_limit, limit);
        if (limit != BOUNDLESS)
            g_strv_builder_add(limited, *folder);
    }
}

static uint64_t read_variable(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    guint64 number;
    return text != NULL && g_ascii_string_to_unsigned(text, 10, 1, UINT32_MAX, &number, NULL)
               ? number
               : otherwise;
}

/* Slurm gives MiB, and 0 for all that a node has. It also sets RLIMIT_RSS, as PBS, Grid Engine
 * and LSF do, but a user's own limit may take the place of that. */
static void find_summed_limit(struct gauges *gauges)
{
    struct rlimit resident = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_RSS, &resident);
    const struct {
        const char *source;
        uint64_t bytes;
    } told[] = {
        {"SLURM_MEM_PER_NODE", read_variable("SLURM_MEM_PER_NODE", 0) * MIB},
        {"SLURM_MEM_PER_CPU",
         read_variable("SLURM_MEM_PER_CPU", 0) * read_variable("SLURM_CPUS_ON_NODE", 1) * MIB},
        {"ulimit -m", resident.rlim_cur},
    };
    for (size_t i = 0; i < COUNT_OF(told); i++) {
        /* A site may let its control groups allow somewhat more than a job has asked for. */
        if (told[i].bytes == 0 ||
            told[i].bytes >= MIN(gauges->summed_limit, gauges->group_limit / 2))
            continue;
        gauges->summed_limit = told[i].bytes;
        gauges->summed_source = told[i].source;
    }
    if (gauges->summed_limit != BOUNDLESS) /* srun's tasks on a node have one limit together */
        gauges->summed_limit /= howmany(read_variable("SLURM_STEP_NUM_TASKS", 1),
                                        read_variable("SLURM_STEP_NUM_NODES", 1));
}

struct gauges gauges_open(const char *root, pid_t attached)
{
    struct gauges gauges = {root, .group_limit = BOUNDLESS, .summed_limit = BOUNDLESS};
    g_autoptr(GStrvBuilder) limited = g_strv_builder_new();
    add_groups(&gauges, limited, getpid());
    find_summed_limit(&gauges);
    if (attached != 0)
        add_groups(&gauges, limited, attached);
    gauges.groups = g_strv_builder_end(limited);
    gauges.is_strict =
        read_setting(root, "proc/sys/vm/overcommit_memory", "", 0) == STRICT_OVERCOMMIT;
    return gauges;
}

struct sizes {
    uint64_t resident, writable;
};

static struct sizes read_sizes(pid_t pid)
{
    char text[256];
    read_text(text, sizeof text, "/proc/%d/statm", pid);
    uint64_t pages[6];
    char *rest = text;
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        pages[i] = strtoull(rest, &rest, 10);
    return (struct sizes){pages[1] * PAGE_BYTES, pages[5] * PAGE_BYTES};
}

static uint64_t sum_resident_sizes(void)
{
    uint64_t sum = 0;
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_array_append_val(pids, (pid_t){getpid()});
    for (unsigned i = 0; i < pids->len; i++) {
        const pid_t pid = g_array_index(pids, pid_t, i);
        sum += read_sizes(pid).resident;
        proc_list_children(pid, pids);
    }
    return sum;
}

/* The kernel keeps back two reserves from a user's process. */
static uint64_t read_commit_room(const char *root, const char *meminfo)
{
    const uint64_t limit = number_after(meminfo, "CommitLimit:", 10, 0);
    const uint64_t kept =
        read_setting(root, "proc/sys/vm/admin_reserve_kbytes", "", 0) +
        MIN(limit / 32, read_setting(root, "proc/sys/vm/user_reserve_kbytes", "", 0));
    return excess(limit, number_after(meminfo, "Committed_AS:", 10, 0) + kept) * KIB;
}

struct amounts gauges_read_room(const struct gauges *gauges)
{
    char meminfo[8192];
    read_text(meminfo, sizeof meminfo, "%s/proc/meminfo", gauges->root);
    uint64_t real = number_after(meminfo, "MemAvailable:", 10, BOUNDLESS / KIB) * KIB;
    for (char **folder = gauges->groups; *folder != NULL; folder++) {
        const struct group_state group = read_group(*folder);
        real = MIN(real, excess(group.limit, group.used));
    }
    return (struct amounts){{
        [GAUGE_REAL] = real,
        [GAUGE_SUMMED] = gauges->summed_limit != BOUNDLESS
                             ? excess(gauges->summed_limit, sum_resident_sizes() + JOB_SCRIPT_BYTES)
                             : BOUNDLESS,
        [GAUGE_COMMITTED] = gauges->is_strict ? read_commit_room(gauges->root, meminfo) : BOUNDLESS,
    }};
}

uint64_t gauges_available_memory(void)
{
    const struct gauges gauges = gauges_open("", 0);
    const struct amounts room = gauges_read_room(&gauges);
    g_strfreev(gauges.groups);
    return amounts_least(room);
}

struct amounts gauges_weigh_fork(pid_t pid)
{
    const struct sizes sizes = read_sizes(pid);
    return (struct amounts){{[GAUGE_REAL] = sizes.resident / BYTES_FOR_A_TABLE_BYTE,
                             [GAUGE_SUMMED] = sizes.resident,
                             [GAUGE_COMMITTED] = sizes.writable}};
}
