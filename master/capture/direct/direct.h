/* What the tracer does at each stop of a process that runs directly. Its threads take turns in one
 * lane, which lies in the process itself; see residence/residence.h. System calls, signals and
 * faults happen outside the lane, with the program's own registers, and so are the kernel's work.
 */
#ifndef DIRECT_STOPS_H
#define DIRECT_STOPS_H

#include "master/capture/process/process.h"
#include "slice/x86/instruction.h"

/* These two are for the turn's holder. The second deals with any stop that has waited. */
void direct_on_stop(struct thread *t, int status);
void direct_take_turn(struct thread *t);

/* Does what is due. Returns when to call again at the latest, or UINT64_MAX. */
uint64_t direct_poll(struct process *p);

/* Whether nothing is due before the thread's next stop. */
bool direct_runs_on(const struct thread *t);

/* The rest is for the files of this folder. All take a thread that is stopped outside the lane, and
 * resume it, park it or pass its turn on. */

/* running.c */
void direct_go_on(struct thread *t);

bool direct_turn_is_over(const struct thread *t);

/* Whether a thread that has to enter the lane for a note should yield again at once. */
bool direct_has_business(const struct process *p);

/* Sends the thread into the lane to end the interval. The process must have a live lane. */
void direct_end_interval(struct thread *t, enum errand errand, enum reason reason, long detail);

/* Attaches the open interval's lane again, if that has been hidden. Returns whether it is there. */
bool direct_has_lane(struct thread *t);

/* hand_overs.c */
void hand_overs_take(struct thread *t, bool was_interrupted);

/* holds.c: stops threads for gdb. None of these resumes the thread. */

/* Returns whether the thread has been parked. The second is for one that job control has stopped.
 */
bool holds_keep(struct thread *t);
bool holds_keep_stopped(struct thread *t);
/* After HAND_OVER_STOP. */
void holds_note_stop(struct thread *t);
/* For a signal that is about to be delivered. Returns whether gdb is to hear of it instead. */
bool holds_take_signal(struct thread *t, const siginfo_t *info);

/* calls.c. With `was_interrupted`, a PTRACE_INTERRUPT may be pending. */
void calls_on_entry(struct thread *t, bool was_interrupted);
void calls_on_exit(struct thread *t);
/* For a call that has been entered. */
void calls_begin(struct thread *t);
/* For a call that was to be restarted, when a handler runs after all. It does not resume. */
void calls_end_interrupted(struct thread *t);

/* signals.c */
void signals_on_stop(struct thread *t, const siginfo_t *info);
/* After the visits that a signal has led to. */
void signals_take_verdict(struct thread *t, bool delivers);
void signals_go_on_dying(struct thread *t);

/* page_waits.c: the first is for HAND_OVER_PAGE, and the second for each stop from then on. The
 * last returns when to call again. */
void page_waits_begin(struct thread *t, const struct instruction *instruction);
void page_waits_on_stop(struct thread *t, int status);
uint64_t page_waits_poll(struct process *p);

/* waits.c. The first two return whether the thread waits: after a yield, and after the lane has
 * offered its turn. The third tells whether the lane is to make such offers. */
bool waits_look(struct thread *t);
bool waits_confirm(struct thread *t);
bool waits_are_heeded(const struct thread *t);

/* sandboxes.c: keeps the program's seccomp filters to its own calls. These do not resume. */
void sandboxes_begin_call(struct thread *t);
void sandboxes_restart_call(struct thread *t);

/* code_notes.c: at a call's exit, tells the lanes of the code that it may have changed. */
void code_notes_finish_call(const struct thread *t);

#endif
