/* Scratch buffers keep a call that waits from writing the program's memory while another thread
 * runs. Its outputs are pointed at memory that slices never look at, and are copied back when the
 * thread has the turn again. */
#ifndef SYSCALLS_SCRATCH_H
#define SYSCALLS_SCRATCH_H

#include "master/capture/syscalls/syscall_table.h"

#include <glib.h>

/* The mapping that holds a process's buffers. A fork inherits it. */
struct scratch_area {
    uint64_t mapped_bytes;
    bool is_parents; /* after vfork */
    int64_t lane;    /* the `lane_name` of the lane that is attached below, in a direct run; or 0 */
    uint64_t lane_bytes;            /* of its extents, those that are mapped there */
    struct scratch_buffer *buffers; /* of the calls in progress, in address order */
    struct scratch_buffer *rover;   /* one of them that likely has a gap below it, or NULL */
    uint64_t used_bytes;
};

/* A thread's share of that area. */
struct scratch_buffer {
    struct range room; /* empty unless the buffer is in use */
    GArray *pieces;    /* kept from call to call, and freed with the thread; or NULL */
    struct scratch_buffer *prev, *next;
};

/* Bytes for the call to read in place of those that `argument` points to. */
struct substitute {
    size_t argument, size;
    const void *bytes; /* NULL for none */
};

/* At the call's entry: points its outputs at the buffer. Returns false, and changes nothing, if the
 * outputs cannot be read or there is no memory. */
bool scratch_redirect(struct scratch_buffer *buffer, struct scratch_area *area, struct tracee *t,
                      struct call *call, const struct syscall_rule *rule,
                      struct substitute substitute);

/* Takes room for the tracer's own use, until scratch_free. */
MUST_CHECK bool scratch_reserve(struct scratch_buffer *buffer, struct scratch_area *area,
                                struct tracee *t, uint64_t size);

/* Frees the buffer too. If the outputs cannot be written, the result becomes -EFAULT. */
void scratch_copy_back(struct scratch_buffer *buffer, struct scratch_area *area, struct tracee *t,
                       struct call *call);

/* For the rescue: lists anew the pieces of a buffer that the dead tracer had set up in `room`. */
void scratch_recover(struct scratch_buffer *buffer, struct scratch_area *area,
                     const struct tracee *t, const struct call *call,
                     const struct syscall_rule *rule, struct range room);

/* Call during an injection, once no buffer is in use and none will be. */
void scratch_unmap(struct scratch_area *area, struct tracee *t);

void scratch_free(struct scratch_buffer *buffer, struct scratch_area *area);

#endif
