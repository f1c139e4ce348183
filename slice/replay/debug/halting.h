/* Stops a direct run for gdb; see slice/contract/briefing.h. In a job that is not debugged, none of
 * this does anything.
 *
 * Steps, breakpoints and watchpoints end their block, as in a debug replay. But the tool asks for
 * its stops from within a block that it has been shown whole, so that block must go on afterwards.
 */
#ifndef DEBUG_HALTING_H
#define DEBUG_HALTING_H

#include "slice/contract/briefing.h"
#include "slice/contract/job.h"

#include <superdbi.h>

/* Hands the thread over with HAND_OVER_STOP. Returns whether the same thread has come back to the
 * same pc, and all notes are applied. If not, jit_run is about to return. */
typedef bool halting_pause(void);

/* Call before window_cursor_begin. */
void halting_begin(const struct sdbi_tool *tool, const struct job *job, struct briefing *briefing,
                   halting_pause *pause);

/* Call when a thread has entered and the notes are applied, and before it is handed over. */
void halting_note_entry(void);
void halting_note_hand_over(void);

/* Call before jit_run. Returns whether to hand the thread over with HAND_OVER_STOP instead. */
bool halting_is_due(void);

/* Call at STOP_MARK and STOP_UNTRANSLATABLE. Returns whether a breakpoint lies at the pc. */
bool halting_take_mark(void);

/* Call before a system call is handed over. Returns false if the call is not to be made. */
bool halting_lets_call(void);

/* For sdbi_debug_stop. */
bool halting_is_wanted(void);
void halting_ask(const char *message);

#endif
