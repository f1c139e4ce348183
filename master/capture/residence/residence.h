/* A lane in the program's own process, for a direct run: how a process comes to run directly, its
 * intervals, and the visits of its threads to the lane. slice/contract/direct.h has the protocol.
 *
 * A thread that is outside the lane has the program's registers, so that calls, signals and a
 * release are as in any other mode. Only the turn's holder can be inside, as the tenant. */
#ifndef RESIDENCE_RESIDENCE_H
#define RESIDENCE_RESIDENCE_H

#include "master/capture/process/process.h"

/* fallback.c: the change between slices and a direct run; see also process_go_direct. */

/* For a new image that the tool is shown, and for a new process. */
void fallback_start_image(struct process *p);
void fallback_inherit(struct process *child, const struct process *parent);

/* Makes the change for all of the process's memory group, if that is due and they have paused.
 * Returns whether it has. */
bool fallback_poll(struct process *p);

/* Whether a direct process may go back to slices; and that change, once its interval is sealed. */
bool fallback_has_lapsed(const struct process *p);
void fallback_return(struct thread *t);

/* The same at the entry of a fork, which becomes a cut. Parent and child could not return later. */
bool fallback_lapses_at_fork(const struct thread *t);
void fallback_return_in_call(struct thread *t);

/* residence.c: a direct process's intervals, and their lanes. */

enum lodging {
    LODGING_READY,   /* the lane is attached, and the thread may visit it */
    LODGING_AWAITED, /* ask again later */
    LODGING_NONE,    /* the tool wants none of the program for now, so that runs natively */
    LODGING_FAILED,  /* the lane cannot be attached */
};

/* For the turn's holder, in a stop. Opens an interval if there is none. `*obstacle` is the cause of
 * a failure. */
enum lodging residence_prepare(struct thread *t, const char **obstacle);

/* Seals the open interval, if there is one. No thread may be in the lane. */
void residence_seal(struct process *p, enum reason reason, long detail);

/* Whether the interval has a lane that is still of use. */
bool residence_is_live(const struct process *p);

/* Looks at the CPU time, if it is time to. Sets `is_due`, or asks for the lane's tick. */
void residence_review(struct process *p);

void residence_note_thread_end(const struct thread *t);

/* attaching.c. These are for a process whose interval has a lane, but for the last. */

/* Returns why the lane cannot be attached, or NULL. The second gives that text for an error. */
const char *attaching_ensure(struct thread *t);
const char *attaching_explain(int err);
bool attaching_is_done(struct process *p);

/* For SYSCALL_GROW, at the call's exit. Returns 0 or -errno. */
int attaching_grow(struct thread *t, struct range extent);

/* What `lane_name` calls a lane that is this file. */
int64_t attaching_name_file(int file);

/* Takes any lane out of the address space, until the next residence_prepare. */
void attaching_undo(struct thread *t);

/* notes.c: what the lane is told at the next visit. */

/* Call before any note that concerns a thread: tells of the thread, and of its registers. */
void notes_introduce(struct thread *t);
void notes_add(struct process *p, struct note note);
void notes_add_last_thread_ends(struct process *p);
/* Moves the notes to the mailbox, or drops them if there is none. */
void notes_post(struct process *p);

/* briefing.c: what the lane is told for gdb, and how far it has come. */

void briefing_note_image(struct process *p);
void briefing_give(const struct thread *t);
void briefing_take(struct thread *t);

/* visits.c */

/* Sends a stopped thread into the lane. `signal` is that of a delivery stop, and must be held. */
void visit_begin(struct thread *t, enum errand errand, int signal);

/* In an attached process, the kernel will then skip the next call whatever the tracer does. */
void visit_resume(struct thread *t, int signal);

enum visit_stop {
    VISIT_GOES_ON,
    VISIT_HANDED_OVER, /* the thread is at a call's entry, and its registers are yet to be set */
    VISIT_TURNED_BACK, /* a signal has come before its first instruction; it is outside again */
};

/* For a stop of the tenant, whose registers have been fetched. */
enum visit_stop visit_take_stop(struct thread *t, int status);

/* After a hand-over, the first gives the program's registers. The second brings the thread to an
 * ordinary stop with those, and returns false if it has died. */
struct user_regs_struct visit_take_registers(struct thread *t);
bool visit_leave(struct thread *t);

/* Whether the tenant sleeps in a page fault that userfaultfd withholds. */
bool visit_awaits_page(struct process *p);

/* Asks the tenant to yield. Returns when to ask again. */
uint64_t visit_hurry(struct process *p);

/* Waits until the tenant, if there is one, has left the lane. It is then ready for the turn. */
void visit_cut_short(struct process *p);

/* For the rescue: brings a thread out of the lane in which the dead tracer has left it, if so. */
void visit_rescue(struct thread *t, const struct thread *record);

/* Ends the program, whose thread the lane has lost halfway through a block. */
void visit_note_loss(struct thread *t);

/* lane_calls.c: the system calls of the lane's own code. */

/* At the entry. Resumes the thread, now or once the proxy has answered. */
void lane_calls_enter(struct thread *t);
void lane_calls_take_answer(struct watcher *watcher);

/* lane_signals.c: the tracer plays the kernel for the lane's signal handler, since the program's
 * signals have actions of its own. These only set the registers. */
void lane_signals_enter_handler(struct thread *t, const siginfo_t *info);
void lane_signals_return(struct thread *t);
bool lane_signals_is_in_handler(const struct thread *t);
/* For a fault. Returns whether it was a cpuid or an rdtsc of the lane's, and has been answered. */
bool lane_signals_answer_trap(struct thread *t, const siginfo_t *info);

#endif
