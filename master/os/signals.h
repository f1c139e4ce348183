/* superdbi is in the program's process group, and must outlive whatever is sent to that. */
#ifndef OS_SIGNALS_H
#define OS_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>

/* Returns all signals that can be blocked and read from a signalfd, and makes the others harmless.
 * A fault of superdbi's own still ends it, blocked or not. Call after mirror_init. */
sigset_t signals_take_all(void);

/* The tracer's own traps need SIGSEGV unblocked, so one that a process sends is fetched here.
 * Returns whether one has come. */
bool signals_fetch_sent_fault(struct signalfd_siginfo *info);

/* Whether this one has come, and is yet to be read or fetched. */
bool signals_have_waiting(int number);

/* The C library keeps the first real-time signals for itself, and will not block them. */
void signals_ignore_reserved(void);

/* Ends this process by any signal that can, with no core dump. */
_Noreturn void signals_die_of(int number);

#endif
