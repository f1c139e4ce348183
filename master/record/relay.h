/* Keeps a call that waits from writing to the program's memory while another thread runs.
 *
 * Its outputs are pointed at scratch memory that slices never look at, and are copied home when the
 * thread has the turn again.
 */
#ifndef RECORD_RELAY_H
#define RECORD_RELAY_H

#include "master/record/syscall_table.h"

#include <utarray.h>

/* A process's. A fork inherits the mapping. */
struct scratch {
    uint64_t mapped_bytes;
    bool is_parents;      /* after vfork */
    struct relay *relays; /* of the calls in progress, in address order */
};

/* A thread's. */
struct relay {
    struct range room; /* empty unless a call is being relayed */
    UT_array pieces;
    struct relay *prev, *next;
};

/* Bytes for the call to read in place of those that `argument` points to. */
struct substitute {
    size_t argument, size;
    const void *bytes; /* NULL for none */
};

/* At the call's entry. Returns false, and changes nothing, if the outputs cannot be read or there
 * is no memory. */
bool relay_begin(struct relay *relay, struct scratch *scratch, struct tracee *t, struct call *call,
                 const struct syscall_rule *rule, struct substitute substitute);

/* Takes room for the tracer's own use, until relay_drop. */
MUST_CHECK bool relay_reserve(struct relay *relay, struct scratch *scratch, struct tracee *t,
                              uint64_t size);

/* Copies the outputs home. If they cannot be written, the result becomes -EFAULT. */
void relay_finish(struct relay *relay, struct scratch *scratch, struct tracee *t,
                  struct call *call);

/* Lists anew the pieces of a relay that another process has begun in `room`. */
void relay_recover(struct relay *relay, struct scratch *scratch, const struct tracee *t,
                   const struct call *call, const struct syscall_rule *rule, struct range room);

/* Once no call is being relayed, and none will be. */
void relay_unmap_scratch(struct scratch *scratch, struct tracee *t, struct loan *loan);

void relay_drop(struct relay *relay, struct scratch *scratch);

#endif
