/* Tells the tool of the program's system calls. */
#ifndef SLICE_SYSCALL_CALLBACKS_H
#define SLICE_SYSCALL_CALLBACKS_H

#include "slice/contract/journal.h"
#include "slice/jit/jit.h"

/* With the pc past the instruction. */
void syscall_callbacks_before(const struct sdbi_tool *tool, struct jit *jit, enum flow flow);

/* Once the call's effects have been applied. */
void syscall_callbacks_after(const struct sdbi_tool *tool, const struct event_record *event);

#endif
