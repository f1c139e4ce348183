/* A lane's segment or file, from the tracer's side. */
#ifndef LANES_MAPPING_H
#define LANES_MAPPING_H

#include "slice/contract/lane_memory.h"
#include <sys/types.h>

/* Maps the lane's core in this process: at its own address, or anywhere. `file` is -1 for a
 * segment. Returns MAP_FAILED, with errno, if it cannot. */
void *lane_map_core(const struct lane_entry *entry, int file, bool is_in_place);

/* The first address that the process uses and a lane needs, or 0. */
guest_addr lane_find_clash(pid_t pid);

#endif
