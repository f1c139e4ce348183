/* The registers and signals as gdb knows them. */
#ifndef GDB_REGISTERS_H
#define GDB_REGISTERS_H

#include "master/os/processor.h"
#include "slice/contract/journal.h"

/* Appends the XML of a target description. */
void registers_describe(GString *out, const struct vector_layout *layout);

/* Appends all that it describes, in hex. */
void registers_encode(GString *out, const struct vector_layout *layout,
                      const struct state_record *state);

/* Sets the register of that number in the description, or with ALL_REGISTERS each. Returns false
 * if the size is wrong, or a register would change that `state` has no room for. */
#define ALL_REGISTERS UINT64_MAX
bool registers_decode(struct state_record *state, const struct vector_layout *layout,
                      uint64_t number, const void *bytes, size_t size);

/* gdb's number for one of Linux's signals; and the reverse, which gives 0 if Linux has none. */
int signal_for_gdb(int number);
int signal_from_gdb(int number);

#endif
