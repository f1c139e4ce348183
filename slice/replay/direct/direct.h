/* Runs the program itself under the JIT, in its own threads. */
#ifndef DIRECT_DIRECT_H
#define DIRECT_DIRECT_H

#include "slice/contract/direct.h"
#include "slice/contract/job.h"

#include <superdbi.h>

/* Call in the proxy. The first thread that enters calls `start`, on the stack below `stack_top`.
 * `flush` is called before each hand-over. */
struct mailbox *direct_open_door(void (*start)(void), void (*flush)(void), uint64_t stack_top);

/* Call the first before window_cursor_begin. The second is then as slice_run. */
void direct_begin(const struct sdbi_tool *tool, const struct job *job);
enum outcome direct_run(const struct sdbi_tool *tool, struct job *job);

/* Hands the thread back for good. */
_Noreturn void direct_leave(bool ends_process);

/* For the proxy, if the tracer has ended the job with no thread in the lane. The first tells
 * whether the lane is sound: it may have been killed halfway through the engine or the tool. */
bool direct_can_conclude(void);
void direct_conclude(void);

#endif
