/* Memory that no other process can read through /proc, as the rings of io_uring before Linux 6.10.
 * superdbi maps the same object itself, and reads of the tracee go to that mirror. */
#ifndef PTRACE_MIRRORS_H
#define PTRACE_MIRRORS_H

#include "master/ptrace/tracee.h"

/* For a shared mapping of the tracee's descriptor `fd`. Returns whether it could be mirrored. */
bool mirrors_add(const struct tracee *t, struct range range, int fd, uint64_t offset);

/* Drops those that overlap `range`, in the address space that `memory_fd` is of. */
void mirrors_drop(int memory_fd, struct range range);

/* Returns 0 unless `address` is mirrored; and otherwise how many bytes it has read. */
size_t mirrors_read(const struct tracee *t, guest_addr address, void *bytes, size_t size);

#endif
