/* A tool's changes to system calls. */
#ifndef REPLAY_SYSCALL_CHANGES_H
#define REPLAY_SYSCALL_CHANGES_H

#include <superdbi.h>

/* These run the tool's callbacks, if it has them. The first returns whether the call is still to be
 * made; if not, the registers are as after it. */
bool syscall_changes_before(const struct sdbi_tool *tool, const sdbi_syscall *call);
void syscall_changes_after(const struct sdbi_tool *tool, const sdbi_syscall *call);

/* Call first, before and after each call: gives the program back the arguments of its own. */
void syscall_changes_undo(void);

#endif
