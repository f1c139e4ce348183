/* The program's threads and processes as the tracer knows them, and the tree that holds them all.
 * Every folder from here up shares these structs. */
#ifndef PROCESS_PROCESS_H
#define PROCESS_PROCESS_H

#include "master/capture/inputs/repeatable.h"
#include "master/capture/inputs/rseq.h"
#include "master/capture/inputs/vdso.h"
#include "master/capture/memory/mapping_calls.h"
#include "master/capture/memory/shared_memory.h"
#include "master/capture/patches/patches.h"
#include "master/capture/process/debug_state.h"
#include "master/capture/process/direct_state.h"
#include "master/capture/process/fallback_state.h"
#include "master/capture/process/usage_meter.h"
#include "master/capture/syscalls/remainder.h"
#include "master/capture/syscalls/scratch.h"
#include "master/capture/syscalls/timeouts.h"
#include "master/os/dead_man_switch.h"
#include "master/os/signals.h"
#include "master/pipeline/source.h"
#include "master/ptrace/advance.h"
#include "master/ptrace/affinity.h"
#include <sys/resource.h>

#define UNKNOWN_TID_ADDRESS UINT64_MAX

enum {
    TRAP_SIGNALS = 5,
};

/* What is known of where a thread has stopped, beyond its registers. */
enum stop_point {
    STOPPED_ANYWHERE,
    STOPPED_AT_BLOCK,  /* at the start of a block */
    STOPPED_AT_RECORD, /* it has run no instruction since the journal's last record */
};

struct signal_state {
    uint64_t program_mask;
    uint64_t held_mask; /* blocked by us, until the thread is where a slice can end */
    uint64_t hold_until_ns;
    enum stop_point stop_point;         /* holds at the next stop, if that is for a signal, */
    struct registers stop_registers;    /* and if the thread still has these */
    struct kernel_sigaction new_action; /* of the rt_sigaction in progress */
    siginfo_t sent_on;                  /* the last signal that was passed on to this thread */
    siginfo_t carried;                  /* if si_signo is not 0; see signal_needs_carrier */
    int carrier;
};

/* The state of a call that tracing may interrupt; see restarts.h. */
struct restart {
    uint64_t wakings, job_stops; /* the process's counts, at the call's latest entry */
    bool has_restarted;
    bool has_just_moved; /* the call had moved its first data when it was cut short */
    bool is_skipped;     /* at its latest entry, and so returns `skipped_result` */
    int64_t skipped_result;
    struct descriptor descriptor;
    struct timeout timeout;
    struct remainder remainder;
    struct scratch_buffer scratch;
};

/* A socket's error that the tracer has used up, and owes to the thread's next transfer on it. */
struct owed_error {
    uint64_t inode;
    int fd;
    int result; /* 0 for none */
};

/* The settings as the program believes them to be; see settings.h. */
struct thread_settings {
    bool traps_counter, traps_cpuid;
    bool hides_death_signal;    /* the PDEATHSIG that ends it with superdbi */
    bool keeps_addresses_fixed; /* each execve gets ADDR_NO_RANDOMIZE, whatever it asks for */
    bool hides_fixed_addresses; /* it has that flag now, and has not asked for it */
    bool has_own_persona;       /* it has called personality, so gets that flag only for execve */
    bool reads_imply_exec;
    bool is_strict;  /* in seccomp's strict mode; see direct/sandboxes.c */
    bool sets_limit; /* its call is to set `wanted_limit`, which the tracer does for it */
    struct rlimit wanted_limit;
};

enum {
    NOTED_LIMITS = 4,
};

/* See limits.h. */
struct own_limits {
    uint64_t lowered[NOTED_LIMITS]; /* RLIM_INFINITY, less the hard limit that it has set */
    uint64_t room,
        widening; /* of the soft limit on addresses: what is wanted, and what it has got */
};

struct memory_settings {
    bool is_undumpable, merges_pages;
};

/* While it waits for something other than its turn, a thread stays in its stop. */
enum parking {
    PARKED_NOT,
    PARKED_FOR_ROOM,
    PARKED_FOR_LANE,   /* in a process that runs directly */
    PARKED_FOR_GDB,    /* likewise */
    PARKED_FOR_OTHERS, /* at a call's entry, until the processes that it affects have paused */
    PARKED_IN_PAUSE,   /* with no interval, during another process's call */
};

/* What a released thread was last interrupted for. */
enum detach_request {
    DETACH_UNASKED,
    DETACH_AFTER_TRANSFER,
    DETACH_NOW,
};

/* Why a thread waits for the turn. */
enum readiness {
    READY_WOKEN,     /* it is new, or a call has returned */
    READY_PREEMPTED, /* its time was up */
    READY_SPINNING,  /* it has given the turn up, in a loop that waits */
    READINESSES,
};

struct thread {
    struct process *process;
    struct tracee tracee;
    uint64_t number;
    guest_addr tid_address; /* which the kernel clears when the thread ends */
    bool is_in_journal;     /* slices have heard of its start */

    enum {
        CALL_NONE,
        CALL_ENTERED,
        CALL_INTERRUPTED
    } call_state;
    struct call call;
    uint64_t call_entered_ns;
    struct syscall_rule rule;
    struct call_plan plan;
    struct scratch_buffer buffer;
    struct restart restart;
    struct owed_error owed_error;
    pid_t vfork_child;  /* the child that its vfork waits for, or 0 */
    bool writes_unseen; /* the call, or that child, may write memory while another thread runs */
    bool has_asked_for_tracer;
    bool image_replaced; /* by the execve in progress */

    bool requests_pause, pauses_for_kill;
    pid_t victim; /* whom its call kills or overwrites, as kill's argument */

    bool is_ready; /* it waits for its turn */
    enum readiness readiness;
    uint64_t last_turn_ns;   /* how long it had the turn */
    guest_addr spin_site;    /* the last that it has stopped at, or 0 */
    unsigned spins_in_a_row; /* there, in this turn */
    bool has_futile_turn;    /* a dry run has foreseen that its latest turn is one pass */
    int waiting_status;      /* the stop that is to be dealt with then, or 0 */
    enum parking parked;
    uint64_t parked_since_ns;
    bool is_listening; /* in a group stop, by PTRACE_LISTEN */
    bool owes_stop;    /* job control has stopped it, but it goes on to a boundary first */
    bool interrupt_sent;
    bool has_dispatch; /* syscall user dispatch is on; see stub.h */
    bool is_at_site;   /* of a call or an rdtsc that the stub has left to the tracer */
    enum {
        STUB_UNUSED,
        STUB_IN_USE,
        STUB_CALL_CLAIMED
    } stub_use;                             /* until its next stop */
    bool steps_own_code, has_dropped_traps; /* see own_code.c */
    bool is_detached;
    enum detach_request detach_request; /* once it is released */
    struct visit visit;
    struct hold hold;
    struct advance advance;
    struct signal_state signals;
    struct thread_settings settings;
    struct affinity affinity;
    struct rseq_area rseq; /* this and the next: only in an attached process */
    struct dead_man_switch dead_man_switch;

    struct thread *prev, *next; /* in the process */
    struct thread *ready_prev, *ready_next;
    struct thread *sleeper_prev, *sleeper_next; /* the first is NULL unless it is a sleeper */
    struct thread *next_requester;
};

/* While all ready threads spin in vain, none is given the turn for a time; see rests.c. */
struct rest {
    size_t futile_turns; /* in a row */
    uint64_t since_ns, until_ns;
    unsigned trust,
        trusted_turns;   /* taken for fruitful with no dry run: in all, and still to come */
    unsigned impatience; /* grows with each rest that nobody has ended */
    bool lets_spin;      /* the holder runs with no traps at its spin sites */
    bool needs_cpu_time; /* and does so even if its state repeats, for the sake of a timer */
};

/* A shared-memory group: the threads, of one process or several, that must take turns. */
struct memory_group {
    struct thread *holder; /* of the turn, or NULL */
    struct thread *ready;
    size_t ready_count, ready_as[READINESSES];
    struct rest rest;
    size_t process_count;
    struct process *last_process; /* whose thread last had the turn, or NULL */
    uint64_t turn_start_ns, last_look_ns, next_look_ns;
    uint64_t shortest_turn_ns; /* before the turn passes at a call */
    uint64_t dry_runs_paid_ns; /* when the time that they have taken in vain is made up for */
    uint64_t turn_ran_ns;      /* the holder's CPU time, up to the last look */
    unsigned busy_looks;       /* for which the holder is still taken to work */
    bool turn_is_over;
    bool waits_for_room;        /* no turn starts until the scheduler has room */
    struct registers last_seen; /* of the holder, to tell whether it spins */
    uint64_t last_ran_ns;       /* its CPU time then */
};

/* A vfork across which the parent's interval stays open; see vforks.c. */
struct open_vfork {
    struct state_record state;    /* the parent's, at the call */
    struct snapshot *start, *end; /* of the child's first interval; NULL until they are taken */
};

/* The state of an address space's stub; see stub.h. */
struct stub {
    struct stub_control *control; /* NULL unless it is installed */
    struct range ranges[TRACER_RANGES];
    guest_addr selector; /* of syscall user dispatch */
    int segment;
    bool has_net;     /* in an attached process */
    bool dispatches;  /* the selector's value */
    uint64_t drained; /* how much of the buffer is in the journal */
    size_t plan_count;
    GHashTable *heat; /* by site: its stops so far; NULL before the first */
    int slow_calls;   /* that it could have logged */
    unsigned setbacks;
    int credit;           /* the stops that it has saved lately */
    bool is_idle;         /* for want of credit */
    bool may_be_in_vfork; /* any thread; it spares looking at them all */
};

enum mode {
    MODE_ANALYSED, /* by slices */
    MODE_DIRECT,   /* it runs in a lane itself, and has no journal; see direct/direct.h */
    MODE_WATCHED,  /* left out by -only or -shell, but traced; see watched.c */
    MODE_RELEASED, /* each thread is detached at its next stop */
};

struct process {
    struct tree *tree;
    pid_t pid, parent;
    enum mode mode;
    bool has_traps; /* rdtsc and cpuid are trapped, and the vDSO is patched */
    bool is_shell;  /* it runs the image that -shell leaves out */
    bool is_dying, has_ended;
    bool is_killed;          /* by superdbi, for -exit */
    bool has_named_outsider; /* as the cause of a lost slice */
    bool serves_files;
    uint64_t leave_by_ns;  /* when transfers stop delaying its detach; or UINT64_MAX */
    uint64_t inheritance;  /* for its timeline, from the nearest analysed ancestor */
    char *pending_problem; /* reported only if it lies before the last window's end */
    struct {
        uint64_t entry, journal_bytes, since_ns;
    } quiet; /* for how long its open interval has not grown */
    int memory_fd;
    pid_t last_forker; /* the thread that started its latest child */
    struct thread *threads;
    size_t thread_count;
    struct {
        struct thread *list;         /* those that have given up the turn in a call, oldest first */
        struct thread *next_in_line; /* after the last that woke; or NULL */
    } sleepers;
    uint64_t threads_made;
    struct memory_group *memory_group;
    struct process *vfork_parent;  /* whose address space it runs in, or NULL */
    size_t vfork_children;         /* how many have it as `vfork_parent` */
    struct open_vfork *open_vfork; /* or NULL */
    struct timeline *timeline;     /* NULL until it is first analysed */

    struct interval *interval;      /* NULL during a cut */
    struct journal_writer *journal; /* of that interval */
    /* The thread that the journal has running; or NULL, and the journal ends at `resting`. */
    struct thread *journalled;
    struct registers resting;
    bool is_at_checkpoint;        /* that thread has not run since the journal's last */
    int journalled_core;          /* or -1; see planting.h */
    struct event_record cut_call; /* for the next journal: the cut's return, unless its pc is 0 */
    GArray *ended_threads;        /* struct thread_record, likewise for the next journal */
    struct direct direct;
    struct fallback_state fallbacks;
    struct usage_meter meter;
    uint64_t calls_recorded;
    int64_t yields; /* in the interval; negative once slices know the length of their loop */
    enum reason boundary_due;
    uint64_t next_review_ns;
    uint64_t last_snapshot_ns; /* the cost of the last snapshot */
    uint64_t swept_to;

    uint64_t wakings;         /* signals and interruptions so far, any of which can wake a call */
    uint64_t job_stops;       /* how many of those signals stop the process */
    uint64_t next_timeout_ns; /* the next deadline that the tracer keeps, or UINT64_MAX */
    bool may_hold_ignored;    /* some thread may have had signal_state_hold_ignored */
    int plain_input;          /* 1 more than a descriptor known not to be a generator, or 0 */

    struct kernel_sigaction trap_actions[TRAP_SIGNALS]; /* which our own traps can reset */
    struct mapping_state mappings;
    struct shared_memory shared_memory;
    bool may_write_asleep;       /* the kernel may, for one of its threads; see sharers.c */
    struct scratch_area scratch; /* this and the next: a vfork's child uses its parent's */
    struct own_limits limits;
    struct memory_settings settings;
    struct stub stub;
    struct patches *patches; /* likewise */
    struct repeatable repeatable;
    struct vdso vdso;

    struct process *prev, *next;
};

struct tree {
    const struct options *options;
    struct pipeline *pipeline;
    const struct scheduler *scheduler; /* the pipeline's */
    struct run_stats *stats;
    bool traps_cpuid;         /* the kernel does; or else planted traps do */
    bool is_attached;         /* the root was running before superdbi, and must outlive it */
    bool is_leaving;          /* each process is released once its interval has ended */
    bool has_low_water_marks; /* a read of a socket or a terminal may wait for several bytes */
    bool has_direct_io;       /* some descriptor may have O_DIRECT */
    bool has_lingering_sockets;
    bool has_file_servers;
    bool shares_descriptors_oddly; /* processes share a table of them, or threads do not */
    uint64_t files_told_to_stubs;
    struct files files;
    struct lookout *lookout; /* see fallbacks/lookout.c; NULL until a file is mapped shared */
    struct process *processes;
    GHashTable *threads; /* by tid; NULL before the first */
    size_t thread_count;
    struct thread *pause_requesters; /* the threads whose calls others pause for */
    struct debugging debugging;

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
    } root_signal; /* the last that a process sent to the root */
    struct {
        uint64_t since_ns, cpu_ns, slices;
    } idle; /* of the processes that outlive the root */
};

/* The process whose address space this one runs in: itself, unless it is the child of a vfork. */
static inline struct process *process_memory_owner(const struct process *p)
{
    return p->vfork_parent != NULL ? p->vfork_parent : (struct process *)p;
}

static inline struct scratch_area *process_scratch(struct process *p)
{
    return &process_memory_owner(p)->scratch;
}

static inline struct patches *process_patches(const struct process *p)
{
    return process_memory_owner(p)->patches;
}

/* Whether no other thread can write the memory of the process's only thread. */
static inline bool process_runs_alone(const struct process *p)
{
    return p->thread_count == 1 && p->memory_group->process_count == 1;
}

static inline bool tree_is_one_process(const struct tree *tree)
{
    return tree->processes != NULL && tree->processes->next == NULL;
}

/* Whether the tool is shown the process, by slices or directly. */
static inline bool process_has_tool(const struct process *p)
{
    return p->mode == MODE_ANALYSED || p->mode == MODE_DIRECT;
}

/* Whether gdb holds the process in a direct run. A rescue has no timeline, and no pipeline. */
static inline bool process_is_controlled(const struct process *p)
{
    return p->timeline != NULL && p->timeline->process == 0 && p->tree->pipeline->is_controlled;
}

/* Whether gdb wants the thread to stand still. */
static inline bool thread_is_to_be_held(const struct thread *t)
{
    const struct debugging *debugging = &t->process->tree->debugging;
    return process_is_controlled(t->process) &&
           (debugging->is_stopping || !(t->hold.is_chosen || debugging->chooses_new_threads));
}

/* Whether the thread is alive, and its process still analysed. */
static inline bool thread_is_followed(const struct thread *t)
{
    return t->process->mode == MODE_ANALYSED && !t->tracee.ended;
}

struct thread *tree_find_thread(const struct tree *tree, pid_t tid);

/* Reports why the result is not whole. The text follows "the program", or a child's name. */
void tree_add_problem(struct process *p, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Lets the slices in flight finish, and their processes die. */
void tree_await_slices(struct tree *tree);

/* The same after a fork has failed. `*failing_since_ns` is 0 at first.
 * Returns false once it is of no use to try again. */
bool tree_wait_for_room(struct tree *tree, uint64_t *failing_since_ns);

/* Whether gdb travels through its slices, or is about to. */
bool process_is_replayed_for_gdb(const struct process *p);

/* Whether a process that slices cannot follow may run directly. If not, it has to be released. */
bool process_may_go_direct(const struct process *p);

/* Has a process that the tool is shown go direct, and with it all that share its memory. They end
 * their intervals first. `cause` must last, and finishes a sentence that starts "the program". */
void process_go_direct(struct process *p, const char *cause, enum term term);

/* Interrupts a thread that waits in a call. The call then goes on, if it has time left. */
void thread_wake(struct thread *t);

/* Stops a thread that runs the program's code. */
void thread_interrupt(struct thread *t);

/* Leaves the thread in its stop until what it waits for has come. */
void thread_park(struct thread *t, enum parking waiting_for);

/* A process that is not analysed may have a seccomp filter that would kill it for a call of ours.
 */
bool thread_may_inject(const struct thread *t);

/* Whether -only, if it is given, names the program at `path`. */
bool tree_analyses_program(const struct tree *tree, const char *path);

/* shared_records.c: allocates these structs where the rescue can read them. */

/* Call before the front forks the tracer. */
MUST_CHECK int shared_records_start(void);

/* Call in the front before the rescue, whose own structs must not mix with the tracer's. */
void shared_records_stop(void);

/* Zeroed memory for a struct thread or a struct process. */
void *shared_records_alloc(size_t size);
void shared_records_free(void *entry);

/* The same for an empty list of patches. */
struct patches *shared_records_alloc_patches(void);
void shared_records_free_patches(struct patches *patches);

/* The first thread in shared memory that is not detached, if `after` is NULL; then the next; and
 * NULL after the last. It is safe in a signal handler. */
struct thread *shared_records_next_thread(const struct thread *after);

#endif
