#include "master/capture/process/usage_meter.h"

#include "master/os/proc.h"
#include "slice/contract/machine.h"

#include <unistd.h>

/* The cost of a fault is taken from the program's system time, which has other causes too. */
#define FAULT_COST_LIMIT_NS 16000

static struct usage_counts read_counts(const struct usage_meter *meter)
{
    /* The low two bits of a CPU clock's id say what it counts; see the kernel's posix-timers.h. */
    enum {
        CPUCLOCK_VIRT = 1,
        CPUCLOCK_CLOCK_MASK = 3
    };
    uint64_t fields[STAT_FIELD_LIMIT];
    proc_read_stat(meter->pid, fields);
    return (struct usage_counts){
        .cpu_ns = clock_ns(meter->clock),
        .user_ns = clock_ns((meter->clock & ~CPUCLOCK_CLOCK_MASK) | CPUCLOCK_VIRT),
        .system_ns = fields[STAT_SYSTEM_TICKS] * (SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK)),
        .faults = fields[STAT_MINOR_FAULTS],
        .resident_pages = fields[STAT_RESIDENT_PAGES],
    };
}

void usage_meter_init(struct usage_meter *meter, pid_t pid)
{
    *meter = (struct usage_meter){.pid = pid};
    clock_getcpuclockid(pid, &meter->clock);
}

void usage_meter_restart(struct usage_meter *meter)
{
    meter->start = read_counts(meter);
    meter->events = 0;
}

/* A write to a shared page is a fault that leaves the resident size as it is. A new huge page is
 * one fault, and shows in the resident size instead. */
struct usage usage_meter_read(const struct usage_meter *meter)
{
    struct usage_counts now = read_counts(meter);
    uint64_t cpu_ns = excess(now.cpu_ns, meter->start.cpu_ns);
    uint64_t faults = excess(now.faults, meter->start.faults);
    uint64_t growth = excess(now.resident_pages, meter->start.resident_pages);
    uint64_t copies = MIN(excess(faults, growth), meter->start.resident_pages);
    uint64_t fault_ns = MIN(now.system_ns / (now.faults + 1), FAULT_COST_LIMIT_NS);
    uint64_t copying_ns = MIN(copies * fault_ns, cpu_ns - cpu_ns / 16);
    return (struct usage){
        .native_ns = cpu_ns - copying_ns,
        .user_ns = excess(now.user_ns, meter->start.user_ns),
        .copying_ns = copying_ns,
        .written_bytes = MAX(faults, growth) * PAGE_BYTES,
        .events = meter->events,
    };
}
