/* A slice's way through the windows: keeps its position, and changes the JIT at each edge. After
 * any of these calls, variants_jit may be another. */
#ifndef WINDOWS_COURSE_H
#define WINDOWS_COURSE_H

#include "slice/contract/job.h"

#include <superdbi.h>

/* `job` must last. */
void course_begin(const struct sdbi_tool *tool, const struct job *job);

/* Call at STOP_COUNTDOWN, and after any instruction that the engine has carried out. */
void course_review(void);

/* Call at STOP_MARK. */
void course_pass_mark(void);

/* For a job that is steered: the instructions that it has run, with all of the block in hand. */
uint64_t course_offset(void);

/* The countdown is to end there, or after the block in hand if that is later. */
void course_stop_at(uint64_t offset);

/* If the slice has been counted, has it stop where that pass did, and returns true. */
bool course_end_by_count(void);
bool course_is_at_end(void);

/* Under -sp 0, where a job may be the whole run: whether the tool has seen all that it will. */
bool course_is_over(void);

/* Says how far it has come. Fails the slice if that is not as far as it was counted. */
void course_finish(bool is_whole, struct lane_message *message);

#endif
