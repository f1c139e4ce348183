/* Estimates how long the program has run, and how much it has written, since its last snapshot. */
#ifndef TRACE_METER_H
#define TRACE_METER_H

#include <stdint.h>
#include <sys/types.h>

struct meter_counts {
    uint64_t cpu_ns, user_ns, system_ns, faults, resident_pages;
};

struct meter {
    pid_t pid;
    clockid_t clock;
    struct meter_counts start;
};

struct usage {
    uint64_t native_ns; /* CPU time, without that of copying the pages that a snapshot shares */
    uint64_t user_ns;   /* by ticks, so a pause of the whole virtual machine is one at most */
    uint64_t copying_ns;
    uint64_t written_bytes;
};

void meter_init(struct meter *meter, pid_t pid);
void meter_restart(struct meter *meter);
struct usage meter_read(const struct meter *meter);

#endif
