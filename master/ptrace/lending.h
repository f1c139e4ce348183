/* Hands one of the tracer's descriptors to a tracee, over an abstract socket. Unlike a path in
 * /proc, that needs no rights of the tracee's, and no particular root. */
#ifndef PTRACE_LENDING_H
#define PTRACE_LENDING_H

#include "master/ptrace/tracee.h"

/* During an injection, with the tracee's memory open. It maps a page at `page` for the calls'
 * arguments, and leaves it. Returns the tracee's descriptor, or -errno. */
long lending_give(struct tracee *t, int fd, guest_addr page);

/* The same way, puts a new file in memory in the place of `range`, with any bytes that were there.
 * Returns the tracer's own mapping of it, or NULL. */
uint8_t *lending_share(struct tracee *t, struct range range, guest_addr page);

#endif
