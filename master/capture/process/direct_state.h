/* The state of a process that runs directly, and of its threads; see residence/residence.h. */
#ifndef PROCESS_DIRECT_STATE_H
#define PROCESS_DIRECT_STATE_H

#include "master/base/run_stats.h"
#include "master/os/event_loop.h"
#include "slice/contract/direct.h"

#include <sys/user.h>

#define SHARING_CAUSE "shares memory with a process that runs directly"

/* For how long a process has to run directly. A later one overrides an earlier. */
enum term {
    TERM_LAPSED, /* it goes back to slices once it runs alone */
    TERM_IMAGE,  /* until it executes another program */
    TERM_LIFE,   /* and so do all its later descendants */
};

/* Why a thread is sent into the lane. */
enum errand {
    ERRAND_RUN,
    ERRAND_JUDGE, /* a signal that the tool intercepts */
    ERRAND_END,   /* the interval; this and the following */
    ERRAND_END_AT_CALL,
    ERRAND_END_AT_DEATH,
};

/* A thread's stay in the lane. */
struct visit {
    enum errand errand;
    struct user_regs_struct outside; /* what it came with */
    enum reason reason;              /* for which it ends the interval */
    long detail;
    siginfo_t signal;     /* which it was about to get */
    bool is_dying;        /* of that signal */
    bool runs_natively;   /* since its last stop */
    unsigned spins;       /* that have been taken for waits, in a row */
    uint16_t spin_length; /* of a pass of its latest wait */
    bool works;           /* in what seemed a wait, for the rest of its turn */
    bool has_raised;      /* that signal again, after the visit */
    bool must_settle;     /* the lane has an instruction to finish, before any signal's handler */
    bool is_fresh_from_signal; /* it has not run since it entered a handler, or left one */
    struct range page_wait;    /* the instruction that it finishes natively; see page_waits.c */
    bool steps_once;
    unsigned counter_reads; /* that the tracer has answered */
    bool reads_counter;     /* with no trap */
    bool owes_call;         /* it stands at the entry of a call that has made it go direct */
};

struct direct {
    const char *cause; /* NULL unless it runs directly, or is about to; it follows "the program" */
    enum term term;
    bool is_prepared;     /* its code has no patches */
    bool keeps_lane;      /* it could attach no other */
    bool withholds_pages; /* by userfaultfd, so that a page fault may wait for another thread */
    bool has_run_unseen;  /* an instruction that the JIT cannot run; a problem names the first */

    bool awaits_return; /* as in the mailbox, at the last hand-over */
    bool has_told_of_wait;
    int maps_fd; /* 1 more than a descriptor of its `maps` in /proc; or 0 */

    struct interval *interval; /* that is open; or NULL */
    uint64_t next_review_ns, start_cpu_ns, tick_cpu_ns;
    bool is_due; /* that interval is to end */
    /* Where the tool wants none of it: since the job has ended by itself, and until when. */
    bool is_dismissed;
    uint64_t native_until_ns;

    /* Once the interval has a lane. */
    uint8_t *core; /* of the lane, where the tracer has mapped it; or NULL */
    struct mailbox *mailbox;
    guest_addr mailbox_place; /* in the process */
    const struct extents *extents;
    pid_t proxy;
    int64_t lane_name;      /* 1 more than its segment, or the negated inode of its file */
    bool has_moved;         /* to a file that the process has made */
    struct watcher watcher; /* of the proxy */
    bool awaits_proxy, has_lost_proxy;
    long query_by_name;    /* the call for which the proxy has got only the name of a file; or 0 */
    struct thread *tenant; /* the thread that is in the lane; or NULL */
    uint64_t running_since_ns; /* when it was first seen to have got past its notes; or 0 */
    uint64_t next_hurry_ns;
    guest_addr asleep_at;     /* where the tenant sleeps in a page fault; or 0 */
    uint64_t asleep_since_ns; /* there, while others were ready */
    int signal_for_lane;      /* to be given at the tenant's next stop; or 0 */

    GArray *notes;          /* struct note, for the next visit; or NULL */
    uint64_t noted_thread;  /* 1 more than the number of the one that the lane knows; or 0 */
    struct registers noted; /* as it knows them */
};

#endif
