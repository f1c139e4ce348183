/* The parts of a lane, as addresses. */
#ifndef LANE_LAYOUT_H
#define LANE_LAYOUT_H

#include "slice/contract/job.h"

#define LANE_ARENAS LANE_START
#define LANE_HEAP (LANE_START + 68 * GIB)
#define LANE_HEAP_BYTES (32 * GIB)

/* The end of the heap. A segment that all lanes share may lie over it. */
#define LANE_SHARED_BYTES (8 * GIB)
#define LANE_SHARED (LANE_HEAP + LANE_HEAP_BYTES - LANE_SHARED_BYTES)

#define LANE_STACK_GUARD (LANE_HEAP + LANE_HEAP_BYTES)
#define LANE_STACK_TOP (LANE_STACK_GUARD + 64 * MIB)

/* The lane's program, its libraries and the tool. Private memory until the boot is over. */
#define LANE_IMAGE LANE_STACK_TOP

#define HUGE_PAGE_BYTES (2 * MIB)
#define ADVICE_COLLAPSE 25 /* MADV_COLLAPSE, of Linux 6.1 */

#endif
