/* Replaying one interval of the master. */
#ifndef SLICE_SLICE_H
#define SLICE_SLICE_H

#include "slice/jit/jit.h"

/* Runs this process, a child of the snapshot, to the end of the journal; its course has begun.
 * Returns OUTCOME_VERIFIED if it got there in the master's state, or why it ended sooner. */
enum outcome slice_run(const struct sdbi_tool *tool, const struct job *job, int journal_fd,
                       struct slice_counters *counters);

/* For one that is verified, once the tool is done with its memory: adds to the message, which has
 * its CPU time, what tells whether the master has done more. */
void slice_audit(struct lane_message *message);

/* Whether it is failing for want of time. */
bool slice_has_overrun(void);

/* Ends the slice with no result. The text says what it found, for the user. */
_Noreturn void slice_fail(enum outcome outcome, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
