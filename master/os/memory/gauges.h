/* How much more memory a run may take: by the host, its control groups, the job's scheduler and the
 * kernel's commit limit. */
#ifndef MEMORY_GAUGES_H
#define MEMORY_GAUGES_H

#include "master/base/amounts.h"

#include <stdbool.h>
#include <sys/types.h>

struct gauges {
    const char *root;     /* before /proc and /sys; empty but in tests */
    char **groups;        /* the folders of the control groups that have a limit */
    uint64_t group_limit; /* the least of those; or BOUNDLESS */
    /* A limit that the job is told of, and that no control group enforces; or BOUNDLESS. */
    uint64_t summed_limit;
    const char *summed_source; /* the name of its variable or resource limit */
    bool is_strict;            /* the kernel does not overcommit */
};

/* `attached` is a process whose control groups count too, or 0. */
struct gauges gauges_open(const char *root, pid_t attached);

/* The sum is that of this process and its descendants. */
struct amounts gauges_read_room(const struct gauges *gauges);

/* The least room by any gauge of this host. */
uint64_t gauges_available_memory(void);

/* What one more fork of the process takes, before either side writes. */
struct amounts gauges_weigh_fork(pid_t pid);

#endif
