/* Reads a frozen snapshot's mappings and pages into a recording. */
#ifndef RECORDER_CAPTURE_H
#define RECORDER_CAPTURE_H

#include "master/recorder/vault.h"

#include <sys/types.h>

struct capture {
    pid_t pid;
    int memory_fd;
    const json_t *holes; /* pairs of addresses; see holes.h */
    /* An earlier snapshot, which it equals outside `changed`; or NULL, to read every page. */
    const struct stored_memory *earlier;
    GArray *changed; /* struct range, in any order */
};

/* Into an empty `memory`. */
MUST_CHECK bool capture_snapshot(struct vault *vault, const struct capture *capture,
                                 struct stored_memory *memory, GError **error);

#endif
