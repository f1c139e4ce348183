/* A frozen fork of the master. It holds no descriptor and shares no memory that can change. It
 * is not the program's child, and stays in a ptrace stop until it is killed. */
#ifndef TRACE_SNAPSHOT_H
#define TRACE_SNAPSHOT_H

#include "master/memory/views.h"
#include "master/trace/tracee.h"

struct snapshot {
    struct tracee tracee;
    struct loan loan; /* never given back */
    unsigned references;

    UT_array written; /* struct range: what may differ from the snapshot before */
    UT_array holes;   /* struct range: known to be empty; see holes.h */
    UT_array aliases; /* struct mapping_record: copies that must be joined again, by object */
    uint64_t written_bytes;
    uint64_t private_bytes; /* all that the program holds of its own */
    uint64_t copied_bytes;
    uint64_t serial;           /* no other has it */
    uint64_t executable_inode; /* of one that was stored */
};

/* `*signal` is as for tracee_borrow, and becomes 0 once it is queued again. The new snapshot has
 * one reference. */
MUST_CHECK int snapshot_take(struct tracee *master, const struct views *views, bool is_our_child,
                             int *signal, struct snapshot **taken);

/* For a replay, where `model` is a snapshot whose memory is made that of each stored one in turn.
 * The first makes it of superdbi's own stopped child, and the second is a fork of it as it is. */
MUST_CHECK int snapshot_adopt(const struct tracee *child, struct snapshot **model);
MUST_CHECK int snapshot_copy(struct snapshot *model, struct snapshot **copy);

struct snapshot *snapshot_hold(struct snapshot *snapshot);

/* Takes NULL too. */
void snapshot_release(struct snapshot *snapshot);

/* Forks the snapshot. The child is stopped, with signals blocked, and calls may be injected. */
MUST_CHECK int snapshot_fork(struct snapshot *snapshot, struct tracee *child);

#endif
