/* The parts of a lane's window, as addresses. */
#ifndef LANE_WINDOW_H
#define LANE_WINDOW_H

#include "slice/contract/job.h"

#define WINDOW_ARENA WINDOW_START
#define WINDOW_STACK_GUARD (WINDOW_START + 17 * GIB)
#define WINDOW_STACK_TOP (WINDOW_STACK_GUARD + 64 * MIB)
#define WINDOW_HEAP (WINDOW_START + 18 * GIB)
#define WINDOW_HEAP_BYTES (32 * GIB)

/* The lane's program, its libraries and the tool. Private memory until the boot is over. */
#define WINDOW_IMAGE (WINDOW_HEAP + WINDOW_HEAP_BYTES)
#define WINDOW_END (WINDOW_START + WINDOW_BYTES)

#endif
