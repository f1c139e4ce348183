/* Estimates how long the program has run, and how much it has written, since its last snapshot. */
#ifndef PROCESS_USAGE_METER_H
#define PROCESS_USAGE_METER_H

#include <stdint.h>
#include <sys/types.h>

struct usage_counts {
    uint64_t cpu_ns, user_ns, system_ns, faults, resident_pages;
};

struct usage_meter {
    pid_t pid;
    clockid_t clock;
    struct usage_counts start;
    uint64_t events; /* calls and clock readings since then, which its user counts */
};

struct usage {
    uint64_t native_ns; /* CPU time, without that of copying the pages that a snapshot shares */
    uint64_t user_ns;   /* counted in ticks, so a pause of the virtual machine adds one at most */
    uint64_t copying_ns;
    uint64_t written_bytes, events;
};

void usage_meter_init(struct usage_meter *meter, pid_t pid);
void usage_meter_restart(struct usage_meter *meter);
struct usage usage_meter_read(const struct usage_meter *meter);

#endif
