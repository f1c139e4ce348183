/* The master: the program, running natively, whose stops are turned into intervals.
 *
 * The files of this folder share this struct. process.c takes each stop and passes it to
 * syscalls.c, signals.c or traps.c; boundaries.c ends one interval and starts the next.
 */
#ifndef FOLLOW_PROCESS_H
#define FOLLOW_PROCESS_H

#include "master/record/mapping_calls.h"
#include "master/record/repeatable.h"
#include "master/schedule/scheduler.h"
#include "master/trace/affinity.h"
#include "master/trace/meter.h"
#include "master/trace/seek.h"
#include "master/trace/vdso.h"

struct kernel_sigaction {
    uint64_t handler, flags, restorer, mask;
};

/* What is known of where the program stands, beyond its registers. */
enum standing {
    STANDING_ANYWHERE,
    STANDING_AT_BLOCK,  /* at the start of a block */
    STANDING_AT_RECORD, /* it has run no instruction since the journal's last record */
};

struct signal_state {
    uint64_t program_mask;
    uint64_t held_mask; /* blocked by us, until the program is where a slice can end */
    uint64_t hold_until_ns;
    enum standing standing; /* at the next stop, if that is for a signal */
    struct kernel_sigaction segv_action, trap_action; /* which our own traps can reset */
    struct kernel_sigaction new_action;               /* of the rt_sigaction in progress */
};

struct process {
    const struct options *options;
    struct scheduler *scheduler;
    struct ledger *ledger;
    struct tracee tracee;
    bool released; /* it runs on untraced */
    bool traps_cpuid;

    struct interval *interval; /* NULL during a cut */
    struct meter meter;
    uint64_t calls_recorded;
    enum reason boundary_due;
    uint64_t next_review_ns;
    uint64_t last_snapshot_ns; /* how long it took */
    bool interrupt_sent;
    struct seek seek;

    /* While it waits for the scheduler, it stays in its stop. */
    enum {
        PARKED_NOT,
        PARKED_FOR_ROOM,
        PARKED_FOR_DRAIN
    } parked;
    uint64_t parked_since_ns;

    enum {
        CALL_NONE,
        CALL_ENTERED,
        CALL_INTERRUPTED
    } call_state;
    struct call call;
    struct syscall_rule rule;
    bool image_replaced;          /* by the execve in progress */
    struct event_record cut_call; /* which has returned, if its pc is not 0; for the next journal */

    struct signal_state signals;
    struct mapping_state mappings;
    struct repeatable repeatable;
    struct affinity affinity;
    struct vdso vdso;
};

/* Takes over the tracee, which is stopped inside its first execve. */
void process_begin(struct process *p);

/* `status` is from waitpid, and may be that of its end. */
void process_on_status(struct process *p, int status);

/* Lets it go on if it is parked and may, and stops it if a boundary is due. Returns when to call
 * again at the latest, or UINT64_MAX. */
uint64_t process_poll(struct process *p);

/* For the other files of this folder. */

/* Resumes it. After a new interval has been opened, it may be parked instead. */
void process_resume(struct process *p, int signal);
void process_park(struct process *p, unsigned waiting_for);

/* Gives up on following it: ends the interval, undoes all that tracing changed, and detaches.
 * `cause` finishes a sentence that starts "the program"; with NULL, the ledger has the cause. */
void process_release(struct process *p, int signal, const char *cause);

/* The same, after a failure of ours. Does nothing if the cause is that it has been killed. */
void process_fail(struct process *p, const char *action, int err);

#endif
