/* Settings that the program may not have as it likes, since superdbi needs them otherwise. It reads
 * back what it has set all the same, and gets that for real when it is let go. */
#ifndef FOLLOW_SETTINGS_H
#define FOLLOW_SETTINGS_H

#include "master/follow/process.h"

/* For the program's first thread, which has some from its launch. */
void settings_begin(struct thread *t);

/* For a new thread or process; and after an execve. */
void settings_inherit(struct thread *child, const struct thread *parent);
void settings_start_image(struct thread *t);

/* At the entry of an execve that is to be followed; and once the new image's memory is open. */
void settings_enter_exec(struct thread *t);
void settings_finish_exec(struct thread *t);

/* At the entry of a call with `is_setting` in its rule. It may change the arguments, or skip it. */
void settings_begin_call(struct thread *t);

/* At its exit. It may change the result. */
void settings_finish_call(struct thread *t);

/* For a thread that is analysed from here on; and for one that no longer is, and has no traps left.
 */
void settings_take_over(struct thread *t, struct loan *loan);
void settings_apply(struct thread *t, struct loan *loan);

/* For a process that is about to die of a signal, which is queued again if need be. Returns the
 * signal that is still to be passed on. */
int settings_prepare_death(struct thread *t, int signal);

/* Whether the kernel would keep that thread from tracing `p`, as it is not dumpable. */
bool settings_forbid_tracing(const struct process *p, const struct thread *tracer);

#endif
