/* The master: the program's processes and threads, running natively, whose stops are turned into
 * intervals. The files of follow/ and tree/ share these structs. */
#ifndef FOLLOW_PROCESS_H
#define FOLLOW_PROCESS_H

#include "master/follow/waits/remainder.h"
#include "master/follow/waits/timeouts.h"
#include "master/memory/mapping_calls.h"
#include "master/record/relay.h"
#include "master/record/repeatable.h"
#include "master/schedule/scheduler.h"
#include "master/trace/affinity.h"
#include "master/trace/inputs/rseq.h"
#include "master/trace/inputs/vdso.h"
#include "master/trace/meter.h"
#include "master/trace/seek.h"
#include "master/trace/tripwire.h"

#define UNKNOWN_TID_ADDRESS UINT64_MAX

struct kernel_sigaction {
    uint64_t handler, flags, restorer, mask;
};

/* What is known of where a thread stands, beyond its registers. */
enum standing {
    STANDING_ANYWHERE,
    STANDING_AT_BLOCK,  /* at the start of a block */
    STANDING_AT_RECORD, /* it has run no instruction since the journal's last record */
};

struct signal_state {
    uint64_t program_mask;
    uint64_t held_mask; /* blocked by us, until the thread is where a slice can end */
    uint64_t hold_until_ns;
    enum standing standing;             /* at the next stop, if that is for a signal */
    struct registers standing_at;       /* and if it still has these */
    struct kernel_sigaction new_action; /* of the rt_sigaction in progress */
    siginfo_t sent_on;                  /* the last that another thread took in its place */
};

/* For a call that tracing may interrupt; see waits/restarts.h. */
struct restart {
    uint64_t wakings, job_stops; /* the process's, at the call's latest entry */
    bool has_restarted;
    bool has_just_moved; /* its first data, before it was cut short */
    bool is_skipped;     /* at its latest entry, and so returns `skipped_result` */
    int64_t skipped_result;
    struct descriptor descriptor;
    struct timeout timeout;
    struct remainder remainder;
    struct relay scratch;
};

/* Of a socket, for the thread's next transfer on it. */
struct owed_error {
    uint64_t inode;
    int fd;
    int result; /* 0 for none */
};

/* What the program takes these to be; see settings.h. */
struct thread_settings {
    bool traps_counter, traps_cpuid;
    bool hides_death_signal;    /* which ends it with superdbi */
    bool keeps_addresses_fixed; /* each execve gets ADDR_NO_RANDOMIZE, whatever it asks for */
    bool hides_fixed_addresses; /* it has that flag now, and has not asked for it */
    bool has_own_persona;       /* so it has that flag only during an execve */
    bool reads_imply_exec;
};

struct memory_settings {
    bool is_undumpable, merges_pages;
};

/* While it waits for something other than its turn, a thread stays in its stop. */
enum parking {
    PARKED_NOT,
    PARKED_FOR_ROOM,
    PARKED_FOR_OTHERS, /* at a call's entry, until the processes that it affects have paused */
    PARKED_IN_PAUSE,   /* with no interval, for another's call */
};

/* How a thread was last interrupted to be detached. */
enum hurry {
    HURRY_NONE,
    HURRY_UNLESS_TRANSFER,
    HURRY_ANYWAY,
};

struct thread {
    struct process *process;
    struct tracee tracee;
    uint64_t number;
    guest_addr tid_address; /* which the kernel clears when it ends */
    bool is_in_journal;     /* slices have heard of its start */

    enum {
        CALL_NONE,
        CALL_ENTERED,
        CALL_INTERRUPTED
    } call_state;
    struct call call;
    uint64_t call_entered_ns;
    struct syscall_rule rule;
    struct demand demand;
    struct relay relay;
    struct restart restart;
    struct owed_error owed_error;
    pid_t vfork_child;  /* that the call waits for, or 0 */
    bool writes_unseen; /* the call, or that child, may write memory while another thread runs */
    bool has_asked_for_tracer;
    bool image_replaced; /* by the execve in progress */

    bool is_pauser, pauses_for_kill;
    pid_t victim; /* as kill takes it */

    bool is_ready;      /* it waits for its turn */
    int waiting_status; /* the stop that is to be dealt with then, or 0 */
    enum parking parked;
    uint64_t parked_since_ns;
    bool is_listening; /* stopped by job control */
    bool owes_stop;    /* job control has stopped it, but it is being moved to a boundary first */
    bool interrupt_sent;
    bool is_detached;
    enum hurry hurry; /* once it is released */
    struct seek seek;
    struct signal_state signals;
    struct thread_settings settings;
    struct affinity affinity;
    struct rseq_area rseq; /* this and the next only if it is foreign */
    struct tripwire tripwire;

    UT_hash_handle hh;          /* in the tree, by tid */
    struct thread *prev, *next; /* in the process */
    struct thread *ready_prev, *ready_next;
    struct thread *next_pauser;
};

/* Threads that share memory, and so take turns: those of a process, or of several. */
struct crew {
    struct thread *holder; /* or NULL */
    struct thread *ready;
    size_t process_count;
    struct process *last_process; /* to have held the turn, or NULL */
    uint64_t turn_start_ns, next_look_ns;
    uint64_t shortest_turn_ns; /* before it passes at a call */
    bool turn_is_over;
    bool waits_for_room;        /* before the next turn */
    struct registers last_seen; /* of the holder, to tell whether it spins */
};

enum mode {
    MODE_ANALYSED,
    MODE_WATCHED,  /* traced only to find the programs that -only names or -shell starts */
    MODE_RELEASED, /* each thread is detached at its next stop */
};

struct process {
    struct tree *tree;
    pid_t pid, parent;
    enum mode mode;
    bool has_traps; /* as opposed to a watched process */
    bool is_shell;  /* it runs the image that -shell leaves out */
    bool is_dying, has_ended;
    bool is_killed; /* by superdbi, for -exit */
    bool serves_files;
    uint64_t leave_by_ns;  /* once it is released and hurried; otherwise UINT64_MAX */
    uint64_t legacy;       /* for its strand, from the nearest analysed ancestor */
    char *pending_problem; /* which is none if it turns out to lie past the last window */
    struct {
        uint64_t entry, journal_bytes, since_ns;
    } quiet; /* for how long its open interval has not grown */
    int memory_fd;
    pid_t last_forker; /* the thread that started its latest child */
    struct thread *threads;
    size_t thread_count;
    uint64_t threads_made;
    struct crew *crew;
    struct process *owner; /* of the address space, after vfork; otherwise NULL */
    size_t guests;         /* the processes whose owner it is */
    struct strand *strand; /* NULL until it is first analysed */

    struct interval *interval; /* NULL during a cut */
    /* The thread that the journal has running. With NULL it is at rest, with these registers. */
    struct thread *replayed;
    struct registers resting;
    struct event_record cut_call; /* which has returned, if its pc is not 0; for the next journal */
    UT_array ended_threads;       /* struct thread_record; likewise */
    struct meter meter;
    uint64_t calls_recorded;
    enum reason boundary_due;
    uint64_t next_review_ns;
    uint64_t last_snapshot_ns; /* how long it took */
    uint64_t swept_to;

    uint64_t wakings;         /* signals and interruptions so far, any of which can wake a call */
    uint64_t job_stops;       /* those signals that stop the process */
    uint64_t next_timeout_ns; /* the first that the tracer keeps for a call, or UINT64_MAX */
    bool may_hold_ignored;    /* signals, in one of its threads */
    int plain_input;          /* 1 more than a descriptor that is known to be no generator, or 0 */

    struct kernel_sigaction segv_action, trap_action; /* which our own traps can reset */
    struct mapping_state mappings;
    UT_array digest;        /* of its shared memory, while another process has the turn */
    struct scratch scratch; /* this and the next: with an owner, the owner's are used */
    struct memory_settings settings;
    struct repeatable repeatable;
    struct vdso vdso;

    struct process *prev, *next;
};

struct tree {
    const struct options *options;
    struct scheduler *scheduler;
    struct ledger *ledger;
    bool traps_cpuid;
    bool is_attached;         /* the root was running before superdbi, and must outlive it */
    bool is_leaving;          /* each process is let go once its interval has ended */
    bool has_low_water_marks; /* a read of a socket or a terminal may wait for several bytes */
    bool has_direct_io;       /* some descriptor may have O_DIRECT */
    bool has_lingering_sockets;
    bool has_file_servers;
    struct files files;
    struct process *processes;
    struct thread *threads;
    struct thread *pausers; /* whose calls others pause for */

    pid_t root;
    bool root_has_started, root_has_ended;
    int root_status;
    bool root_is_detached; /* which counts as its end */
    bool has_exited;       /* -exit applies to a process, so the status is 0 */
    int root_stop_signal;  /* while job control has it stopped */
    struct {
        int number;
        pid_t sender;
        uint64_t at_ns;
    } root_signal; /* the last that it got */
    struct {
        uint64_t since_ns, cpu_ns, slices;
    } idle; /* of the processes that outlive the root */

    /* Serves the lanes and the merge for a moment, and leaves the program's stops waiting. */
    void (*serve_slices)(void *loop);
    void *loop;
};

static inline struct scratch *process_scratch(struct process *p)
{
    return &(p->owner != NULL ? p->owner : p)->scratch;
}

#endif
