/* A slice ends at the first visit to its boundary's state. If the program comes back to that state
 * by itself, the master may have been at a later visit, and the passes between are lost.
 *
 * Such a loop lasts until a signal or another thread ends it. So where the master was interrupted,
 * the slice looks ahead: it runs on from its end with no tool, and searches for that state again.
 * It does so too at any timer boundary that it has reached suspiciously soon.
 */
#ifndef BOUNDARY_RECURRENCE_H
#define BOUNDARY_RECURRENCE_H

#include "slice/boundary/compare.h"

struct loop {
    enum recurrence kind;
    guest_addr pc;
};

/* For a slice that has come to the comparison's end in `used_ns`. It changes the program's memory.
 */
struct loop recurrence_find(const struct job *job, struct comparison *comparison, uint64_t used_ns);

#endif
