/* The signals of a process that has adopted a lane: the program's faults, the master's word that
 * its time is up, and the tool's crashes and endless loops. */
#ifndef LANE_SIGNALS_H
#define LANE_SIGNALS_H

#include "slice/contract/job.h"

/* `job` must last. */
void signals_catch(const struct job *job);

#endif
