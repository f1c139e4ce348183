/* A slice's way through the windows: keeps its position, and changes the JIT at each edge. After
 * any of these calls, variants_jit may give another JIT. */
#ifndef WINDOWS_WINDOW_CURSOR_H
#define WINDOWS_WINDOW_CURSOR_H

#include "slice/contract/job.h"

#include <superdbi.h>

/* `job` must last. */
void window_cursor_begin(const struct sdbi_tool *tool, const struct job *job);

/* Call at STOP_COUNTDOWN, and after any instruction that the engine has carried out. */
void window_cursor_update(void);

/* Call at STOP_MARK. */
void window_cursor_pass_mark(void);

/* For the debugger: the instructions that the job has run, counting all of the current block. */
uint64_t window_cursor_offset(void);

/* Makes the countdown end at that offset, or after the current block if that is later. */
void window_cursor_stop_at(uint64_t offset);

/* If a counting pass has given the slice's length, makes it stop there, and returns true. */
bool window_cursor_end_by_count(void);
bool window_cursor_is_at_end(void);

/* For a job that may be the whole run, as under -sp 0: whether the tool has seen all that it will.
 */
bool window_cursor_is_over(void);

/* Puts the position into the message. Fails a whole slice whose length is not as counted. */
void window_cursor_finish(bool is_whole, struct lane_message *message);

#endif
