/* A frozen fork of the master. It holds no descriptor and shares no memory that can change. It
 * is superdbi's child, not the program's, and stays in a ptrace stop until it is killed. */
#ifndef TRACE_SNAPSHOT_H
#define TRACE_SNAPSHOT_H

#include "master/memory/views.h"
#include "master/trace/tracee.h"

struct snapshot {
    struct tracee tracee;
    struct loan loan; /* never given back */
    unsigned references;

    UT_array written; /* struct range: what may differ from the snapshot before */
    UT_array aliases; /* struct mapping_record: copies that must be joined again, by object */
    uint64_t written_bytes;
    uint64_t private_bytes; /* all that the program holds of its own */
    uint64_t copied_bytes;
    char shared_names[256]; /* of the shared files that an outsider might write, for a message */
};

/* `*signal` is as for tracee_borrow, and becomes 0 once it is queued again. The new snapshot has
 * one reference. */
MUST_CHECK int snapshot_take(struct tracee *master, const struct views *views, bool is_our_child,
                             int *signal, struct snapshot **taken);

struct snapshot *snapshot_hold(struct snapshot *snapshot);

/* Takes NULL too. */
void snapshot_release(struct snapshot *snapshot);

/* Forks the snapshot. The child is stopped, with signals blocked, and calls may be injected. */
MUST_CHECK int snapshot_fork(struct snapshot *snapshot, struct tracee *child);

#endif
