/* A frozen fork of the master. It holds no descriptor and shares no memory that can change. It
 * is superdbi's child, not the program's, and stays in a ptrace stop until it is killed. */
#ifndef TRACE_SNAPSHOT_H
#define TRACE_SNAPSHOT_H

#include "master/record/views.h"

struct snapshot {
    struct tracee tracee;
    struct loan loan; /* never given back */
    unsigned references;

    UT_array written; /* struct range: what may differ from the snapshot before */
    UT_array aliases; /* struct mapping_record: copies that must be joined again, by object */
    uint64_t written_bytes;
    uint64_t private_bytes; /* all that the program holds of its own */
    uint64_t copied_bytes;
};

/* `signal` is as for tracee_borrow. The new snapshot has one reference. */
MUST_CHECK int snapshot_take(struct tracee *master, const struct views *views, int signal,
                             struct snapshot **taken);

struct snapshot *snapshot_hold(struct snapshot *snapshot);

/* Takes NULL too. */
void snapshot_release(struct snapshot *snapshot);

/* Forks the snapshot. The child is stopped, with signals blocked, and calls may be injected. */
MUST_CHECK int snapshot_fork(struct snapshot *snapshot, struct tracee *child);

#endif
