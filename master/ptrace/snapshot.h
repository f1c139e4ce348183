/* A frozen fork of the master. It holds no descriptor and shares no memory that can change. It
 * is not the program's child, and stays in a ptrace stop until it is killed. */
#ifndef PTRACE_SNAPSHOT_H
#define PTRACE_SNAPSHOT_H

#include "master/ptrace/memory/views.h"
#include "master/ptrace/tracee.h"

struct snapshot {
    struct tracee tracee;
    unsigned references;

    struct ranges written; /* what may differ from the snapshot before */
    struct ranges holes;   /* known to be empty; see holes.c */
    GArray *aliases;       /* struct mapping_record, by object: copies that slices share again */
    uint64_t written_bytes;
    uint64_t private_bytes; /* all of the program's private memory */
    uint64_t copied_bytes;
    uint64_t serial;           /* unique among the run's snapshots */
    uint64_t executable_inode; /* only in a snapshot from a recording */
};

struct snapshot_request {
    bool is_our_child; /* the master is superdbi's own child */
    /* The master has its memory to itself, and is about to exit without writing to it, except for
     * its tid address. The snapshot may then take that memory over, and copy nothing. */
    bool is_last;
    uint64_t most_copied_bytes; /* beyond which it fails with -ENOMEM */
};

/* `*signal` is as for tracee_begin_injection, and becomes 0 once it is queued again. The new
 * snapshot has one reference. */
MUST_CHECK int snapshot_take(struct tracee *master, const struct views *views,
                             struct snapshot_request request, int *signal, struct snapshot **taken);

/* For a replay, where `model` is a snapshot that is given the memory of each stored one in turn.
 * The first makes the model of superdbi's stopped child; the second forks it as it is now. */
MUST_CHECK int snapshot_adopt(const struct tracee *child, struct snapshot **model);
MUST_CHECK int snapshot_copy(struct snapshot *model, struct snapshot **copy);

/* snapshot_pages.c: fills an all-zero region of the snapshot with the master's `extents`. */
MUST_CHECK int snapshot_copy_extents(struct snapshot *snapshot, const struct tracee *master,
                                     const struct ranges *extents, int protection,
                                     uint64_t most_bytes);

struct snapshot *snapshot_hold(struct snapshot *snapshot);

/* Drops a reference; the last kills the process. Takes NULL too. */
void snapshot_release(struct snapshot *snapshot);

/* Forks the snapshot. The child is stopped, with signals blocked, and calls may be injected. */
MUST_CHECK int snapshot_fork(struct snapshot *snapshot, struct tracee *child);

#endif
