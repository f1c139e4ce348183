/* The signals that a tool intercepts, and the faults that it raises.
 *
 * To raise one, the thread is sent to an instruction that faults so. The kernel then treats it as
 * any fault, even if it is blocked or ignored. The lane intercepts it to put the registers back,
 * and writes the tool's description into the handler's frame.
 */
#ifndef DIRECT_INTERCEPTION_H
#define DIRECT_INTERCEPTION_H

#include "slice/contract/machine.h"

#include <signal.h>

/* For `mailbox.intercepted`; and whether such a signal is to be delivered. */
uint64_t interception_mask(void);
bool interception_judge(const siginfo_t *info, bool has_handler);

/* Call after STOP_RAISED. */
void interception_aim_at_fault(void);

/* If a signal ends a system call, the handler's frame is built before the tool hears of the return.
 * Call the first once it has, and the second before the program runs. */
void interception_note_return(const struct registers *before);
void interception_forget_return(void);

/* Call when a handler is about to run. */
void interception_mend_frame(guest_addr frame, bool is_for_fault);

/* Tells the tool if the thread now stands in such a frame. */
void interception_announce_handler(void);

#endif
