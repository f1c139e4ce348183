#include "master/trace/meter.h"

#include "master/host.h"
#include "slice/contract/machine.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* The cost of a fault is taken from the program's system time, which has other causes too. */
#define FAULT_COST_LIMIT_NS 16000

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    FIRST_AFTER_NAME = 3,
    MINOR_FAULTS = 10,
    SYSTEM_TICKS = 15,
    RESIDENT_PAGES = 24,
};

/* The low two bits of a CPU clock's id say what it counts; see the kernel's posix-timers.h. */
static clockid_t find_user_clock(clockid_t cpu_clock)
{
    enum {
        CPUCLOCK_VIRT = 1,
        CPUCLOCK_CLOCK_MASK = 3
    };
    return (cpu_clock & ~CPUCLOCK_CLOCK_MASK) | CPUCLOCK_VIRT;
}

static struct meter_counts read_counts(const struct meter *meter)
{
    char text[1024];
    read_text(text, sizeof text, "/proc/%d/stat", meter->pid);
    uint64_t fields[RESIDENT_PAGES + 1] = {0};
    const char *field = strrchr(text, ')');
    for (int number = FIRST_AFTER_NAME; field != NULL && number <= RESIDENT_PAGES; number++) {
        field = strchr(field + 1, ' ');
        fields[number] = field != NULL ? strtoull(field, NULL, 10) : 0;
    }
    return (struct meter_counts){
        .cpu_ns = clock_ns(meter->clock),
        .user_ns = clock_ns(find_user_clock(meter->clock)),
        .system_ns = fields[SYSTEM_TICKS] * (SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK)),
        .faults = fields[MINOR_FAULTS],
        .resident_pages = fields[RESIDENT_PAGES],
    };
}

void meter_init(struct meter *meter, pid_t pid)
{
    *meter = (struct meter){.pid = pid};
    clock_getcpuclockid(pid, &meter->clock);
}

void meter_restart(struct meter *meter)
{
    meter->start = read_counts(meter);
}

static uint64_t excess(uint64_t value, uint64_t base)
{
    return value - MIN(value, base);
}

/* A write to a shared page is a fault that leaves the resident size as it is. A new huge page is
 * one fault, and shows in the resident size instead. */
struct usage meter_read(const struct meter *meter)
{
    struct meter_counts now = read_counts(meter);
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
    };
}
