/* What the program looks like at the debugger's place. Each returns NULL if that cannot be shown,
 * and the caller frees the rest. */
#ifndef REPLAY_INSPECT_H
#define REPLAY_INSPECT_H

#include "master/debug/replay/travel.h"

/* Of struct thread_view, and never NULL. `running` gets the id of the thread whose turn it is. */
GArray *inspect_threads(struct journey *j, int32_t *running);

/* As many bytes as can be read. */
GBytes *inspect_memory(struct journey *j, guest_addr address, uint64_t size);

GBytes *inspect_executable(struct journey *j);
GBytes *inspect_auxiliary_vector(struct journey *j);

/* In the form of /proc/PID/maps. */
GBytes *inspect_mappings(struct journey *j);

/* monitor.c: prints the answer on gdb's console. Returns whether the command has worked. */
bool monitor_run(struct journey *j, const char *command);

#endif
