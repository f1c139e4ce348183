/* Has the kernel stop a thread when the tracer dies, however it dies.
 *
 * A tracer's death lets its tracees run on as they are, in the middle of an injected call too. But
 * its descriptors are closed before that, and closing one end of a pipe signals the owner of the
 * other. That owner is the thread, and the signal is SIGSTOP.
 */
#ifndef TRACE_TRIPWIRE_H
#define TRACE_TRIPWIRE_H

#include <stdbool.h>
#include <sys/types.h>

struct tripwire {
    bool is_set;
    int ends[2];
};

/* It may be set already. If descriptors are short, those of the other threads must serve. */
void tripwire_set(struct tripwire *wire, pid_t thread);
void tripwire_remove(struct tripwire *wire);

/* No tripwire works while a child has copies of its descriptors, and even posix_spawn returns
 * before they are closed. These two go around the start of a child that soon closes all, or
 * executes. */
struct tripwire_copies {
    bool are_made;
    int witness[2];
};

struct tripwire_copies tripwire_expect_copies(void);
void tripwire_await_closing(struct tripwire_copies copies);

#endif
