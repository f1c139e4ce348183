/* Tells which pages of its shared mappings a process has written, or the kernel has written for it.
 *
 * It uses userfaultfd's asynchronous write protection, of Linux 6.7: a first write takes a minor
 * fault, which the kernel handles by itself. The process holds no descriptor for it, and closing
 * ours ends it. */
#ifndef PTRACE_WRITE_TRACKER_H
#define PTRACE_WRITE_TRACKER_H

#include "master/ptrace/tracee.h"
#include "slice/contract/pagemap.h"

struct write_tracker {
    int fd;
    struct pagemap pagemap;
};

bool write_tracker_is_available(void);

/* Injects calls into `t`. Returns NULL if the kernel cannot do this, or will not. */
struct write_tracker *write_tracker_open(struct tracee *t);

/* Takes NULL too. */
void write_tracker_close(struct write_tracker *tracker);

/* Starts on a mapping. Returns 0; -EPERM if that can never be written; or another -errno. */
MUST_CHECK int write_tracker_add(const struct write_tracker *tracker, struct range range);

/* Appends the pages of `range` that may have been written since the last call, and protects them
 * again. That gives all of `range` page tables. A page that has lost its entry there, as on its way
 * to swap, counts as written; and so does any that is asked about for the first time.
 * Returns 0, or -errno if the mapping has been replaced or the process is gone. */
MUST_CHECK int write_tracker_collect(const struct write_tracker *tracker, struct range range,
                                     struct ranges *written);

#endif
