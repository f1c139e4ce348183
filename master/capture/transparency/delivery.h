/* The steps of delivering a signal as the kernel would have, had the threads not taken turns. */
#ifndef TRANSPARENCY_DELIVERY_H
#define TRANSPARENCY_DELIVERY_H

#include "master/capture/process/process.h"

/* Call first at a signal's stop. Returns the signal as it was sent. */
const siginfo_t *delivery_note_sender(struct thread *t, const siginfo_t *info);

/* Returns whether the signal has been passed to another thread, which is to get it instead. */
bool delivery_send_on(const struct thread *t, const siginfo_t *info);

/* Returns 0 at the handler's first instruction; the signal that is to kill the process, at its
 * stop; or -errno. */
int delivery_enter_handler(struct thread *t, int signal);
struct range delivery_find_frame(const struct tracee *t);

#endif
