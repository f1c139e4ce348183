/* The program's signal masks and actions. The tracer blocks signals to hold them back, and its
 * traps reset actions; here that is tracked and undone, so that the program sees none of it. */
#ifndef TRANSPARENCY_SIGNAL_STATE_H
#define TRANSPARENCY_SIGNAL_STATE_H

#include "master/capture/process/process.h"

#define FAULT_SIGNALS                                                                     \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL) | \
     SIGNAL_BIT(SIGTRAP))
#define STOP_SIGNALS \
    (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

/* Masks of signals, as /proc has them. */
struct dispositions {
    uint64_t pending, blocked, caught;
    uint64_t ignored; /* by SIG_IGN or by default */
};

struct dispositions read_dispositions(pid_t pid);

/* Blocks `held` besides the program's own mask, until signal_state_stop_holding. */
void signal_state_hold(struct thread *t, uint64_t held);

/* Queued anew, SIGCONT would cancel a stop that has been sent since, and a stop signal a SIGCONT.
 * So a harmless signal is queued as its carrier, and delivery_note_sender changes that back. */
static inline bool signal_needs_carrier(int signal)
{
    return signal == SIGCONT || (signal != SIGSTOP && (STOP_SIGNALS & SIGNAL_BIT(signal)));
}

/* Returns false if the thread has no carrier to spare. */
bool signal_state_carry(struct thread *t, const siginfo_t *info);

/* At a signal's stop, once it is held. Returns the signal to resume the thread with, which the
 * kernel then queues anew; or 0 if a carrier has it. */
int signal_state_put_back(struct thread *t, const siginfo_t *info);

/* Sends the carried signal itself, if there is one, since its carrier may never be seen. */
void signal_state_give_up_carrier(struct thread *t);

/* Holds signals until the entry of the call that is the thread's next instruction. */
void signal_state_hold_until_call(struct thread *t);

/* Lets held signals come. */
void signal_state_stop_holding(struct thread *t);

/* At a call's entry, the first blocks the ignored signals, so that none can interrupt the call. At
 * any call's exit, the second wakes such a thread if one of them has just got a handler. */
void signal_state_hold_ignored(struct thread *t);
void signal_state_note_new_action(const struct thread *caller);

/* Whether a signal is waiting that can have woken the thread. */
bool signal_state_are_queued(const struct thread *t);

/* Whether, but for tracing, the kernel would have dropped the signal as it was sent. */
bool signal_state_is_dropped_natively(const struct thread *t, int signal);

/* At a signal's stop, in any mode. Returns true if the signal neither runs a handler nor kills. */
bool signal_state_note_arrival(struct thread *t, int signal);

/* Notes where the thread has stopped, if a pending signal will stop it again before it moves. */
void signal_state_note_stop_point(struct thread *t, enum stop_point stop_point);

/* The same with no such test, where job control or an interruption is sure to stop it. */
void signal_state_set_stop_point(struct thread *t, enum stop_point stop_point);
enum stop_point signal_state_stop_point(const struct thread *t);

/* Call after a trap of ours has raised its signal. If the signal was blocked or ignored,
 * the kernel has unblocked it and reset its action; this undoes that. */
void signal_state_repair(struct thread *t, int signal);

/* The program's action for a signal that our traps raise; NULL for any other. */
struct kernel_sigaction *signal_state_action(struct process *p, int signal);

/* These keep track of the mask and the actions. */
void signal_state_begin_call(struct thread *t);
void signal_state_finish_call(struct thread *t);
void signal_state_enter_handler(struct thread *t, int signal);
void signal_state_start_image(struct thread *t);
MUST_CHECK int signal_state_read_actions(struct thread *t);

#endif
