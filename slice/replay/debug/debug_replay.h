/* What a debug replay keeps for gdb. It runs a slice again, without the user's tool. A direct run
 * has the same breakpoints. */
#ifndef DEBUG_DEBUG_REPLAY_H
#define DEBUG_DEBUG_REPLAY_H

#include "slice/contract/orders.h"

#include <superdbi.h>
#include <utarray.h>

/* breakpoints.c */

/* The tool of a debug replay. It instruments the accesses that may be watched. */
extern const struct sdbi_tool breakpoints_tool;

/* Sets them for the next `span` instructions. Changes to memory count from now on. */
void breakpoints_set(const struct debug_point *list, size_t count, uint64_t span);

/* Its two halves. The second must wait until the block has ended. */
void breakpoints_list(const struct debug_point *list, size_t count);
void breakpoints_translate(uint64_t span);

/* Takes them out of the code too, so that blocks end as they do without gdb. */
void breakpoints_forget(void);

bool breakpoints_lie_at(guest_addr pc);

/* Call at STOP_MARK. Returns whether a breakpoint is still set there. */
bool breakpoints_stop_at(guest_addr pc);

/* Call at a system call, in which the kernel may have written anywhere. */
void breakpoints_note_event(void);

/* Whether the last instruction has met a watchpoint. A write must have changed something. */
bool breakpoints_take_watch(struct debug_point *found);

/* commands.c: returns the tool's reply, which the caller frees; NULL if it has no such command. */
char *commands_give(const struct sdbi_tool *tool, const char *command);

/* thread_views.c */

void thread_views_clear(void);

/* Call before the registers are replaced. */
void thread_views_save_registers(void);

void thread_views_apply(const struct thread_record *record);

/* An array of struct thread_view. */
const UT_array *thread_views_list(void);

#endif
