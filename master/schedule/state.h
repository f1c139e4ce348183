/* All that the scheduler knows. Only scheduler_step changes it; other layers may read it. */
#ifndef SCHEDULE_STATE_H
#define SCHEDULE_STATE_H

#include "master/base/amounts.h"
#include "master/base/options.h"
#include "master/base/run_stats.h"
#include "master/schedule/pacing.h"
#include "slice/contract/call_history.h"

/* intervals.c has the table of the moves between these. */
enum interval_state {
    INTERVAL_WAITING, /* for a lane */
    INTERVAL_RUNNING,
    INTERVAL_UNCHECKED,   /* its run has ended; the earlier intervals' calls are not yet known */
    INTERVAL_COUNTED,     /* it waits until the earlier intervals have their positions */
    INTERVAL_UNCOUNTABLE, /* likewise, but both tries to count it have failed */
    INTERVAL_DONE,        /* it will not run again, and waits for its seal or for the sink */
    INTERVAL_DELIVERED,
    INTERVAL_ABANDONED,
    INTERVAL_RELEASED,
    INTERVAL_STATES,
};

/* What the source tells of an interval when it seals it. */
struct interval_end {
    enum end_kind kind;
    enum reason reason;
    long detail;   /* the number of the system call or the signal, or -1 */
    bool flows_on; /* the next interval starts in the very state that this one ends in */
    uint64_t native_ns, snapshot_ns, copying_ns; /* the master's CPU time */
    uint64_t user_ns;                            /* by the kernel's ticks; 0 if it is not known */
    uint64_t written_bytes;                      /* by the master */
    uint64_t journal_bytes, events;
    bool is_cramped;                  /* it has ended early for lack of memory */
    struct amounts fork;              /* what a fork of its reference takes */
    uint64_t held_bytes;              /* by its journal and its first snapshot */
    uint64_t slice_bytes;             /* what a slice must copy besides */
    const struct tally *stored_tally; /* from a recording; or NULL */
};

/* A run's guesses about the calls that were under way at its start; see call_history.h. */
struct call_check {
    struct call_log *log; /* of the latest run, until it is judged; or NULL */
    bool is_wrong;        /* that run has guessed wrong */
    bool is_settled;      /* what the interval adds to the history is known */
    bool guides_marks;    /* without its log, later slices may not know where an IFUNC is entered */
    bool has_truths;
    struct call_history truths; /* what its further runs are told */
};

/* A stretch of one process's run. The source allocates it, and frees it at DO_RELEASE. */
struct interval {
    struct interval_data *data; /* its journal and snapshots, which the scheduler never sees */
    struct timeline *timeline;
    bool can_run;      /* a recording may have left out its snapshot */
    bool starts_image; /* it is the first after an execve */
    /* If the program itself is to run in a lane, why; see direct.c. It is never freed. */
    const char *direct_cause;
    struct amounts first_fork; /* what a fork of its first snapshot takes */

    uint64_t index, entry; /* its number in the timeline, and in the whole run */
    enum interval_state state;
    enum pass pass;
    struct lane_slot *lane; /* while it runs */
    bool is_sealed;
    struct interval_end end;
    uint64_t longest_ns, most_written_bytes; /* see struct interval_facts */

    struct position position; /* at its start, once it is placed */
    struct tally tally;
    bool is_counted; /* the tally holds, so the tool's pass need not search for the end */
    bool is_audited;
    bool has_strayed; /* a run of it has diverged, or missed its end */
    bool has_result;
    unsigned failed_runs;
    struct call_check calls;
    GArray *region_sums;            /* struct region_sum, of the latest run */
    struct lane_message *unchecked; /* INTERVAL_UNCHECKED: what the run has ended with */
    char *cause_of_loss;            /* INTERVAL_UNCOUNTABLE */

    struct interval *prev, *next;
};

static inline bool interval_is_direct(const struct interval *interval)
{
    return interval->direct_cause != NULL;
}

/* A loop that works, and whose state recurs; see audit.c. */
struct recurring_loop {
    char *problem; /* that names it, in the run's statistics; or NULL */
    bool stays_named;
    uint64_t uncounted_ns;              /* the master's time in it, which slices did not repeat */
    uint64_t seen_until, missing_until; /* the latest intervals that ended in it, and outside it */
};

/* How a process's slices compare with a direct run; see payoff.c. */
struct payoff {
    uint64_t work_ns;   /* what it would all have taken directly */
    int64_t lead_ns;    /* of slices, since it last came to them */
    uint64_t direct_ns; /* since it left them */
};

/* What the tool wants to be started after an execve; see struct sdbi_successor. */
struct successor {
    char **words; /* NULL for superdbi's own */
    bool is_forced, is_last;
};

/* The intervals of one process. The source allocates it, and frees it after ON_FORGET. */
struct timeline {
    pid_t pid, parent;
    uint64_t awaited_inheritance; /* 0 if it has none, or has got it */

    uint64_t process;                /* its number */
    uint64_t opened, placed, merged; /* how many of its intervals have come so far */
    size_t live;                     /* how many are not released */
    struct position position;        /* as far as it has been counted */
    double ns_for_an_offset;     /* native time for each instruction in the gate, of late; or 0 */
    uint64_t longest_ns;         /* of the latest intervals that have ended at timer boundaries */
    uint64_t most_written_bytes; /* likewise */
    struct call_history calls;
    uint64_t calls_end; /* the interval at whose start those are under way */
    uint64_t last_fork; /* the inheritance that ON_FORK has made; 0 if none is needed */
    struct recurring_loop loop;
    struct payoff payoff;
    struct successor successor;
    bool has_cloned_lane; /* from its parent's */
    bool is_to_exit;      /* its tool has said so */
    bool ended_at_exec;   /* its latest interval has ended at an execve */
    bool flows_on;        /* and its reference is the next one's first snapshot */
    bool is_direct;       /* its latest interval is */
    bool has_ended;       /* it opens no more intervals */
    enum {
        REPORT_NOT_BEGUN,
        REPORT_RUNNING,
        REPORT_SENT
    } report;

    struct timeline *prev, *next;
};

/* The scheduler's record of a lane. */
struct lane_slot {
    void *runner; /* for whoever carries out the actions */
    enum {
        SLOT_COLD,
        SLOT_PROMISED, /* it is to be a clone of a parent's lane, for the child */
        SLOT_BOOTING,  /* or being cloned */
        SLOT_IDLE,
        SLOT_RESERVED, /* idle, but not for slices */
        SLOT_BUSY
    } state;
    int number;
    bool is_for_trials;     /* it has no tool, and is no part of -spmp; see watchdog.c */
    bool is_unused;         /* since it was booted */
    bool is_last_tool;      /* it has been told not to follow an execve */
    struct timeline *owner; /* the process whose tool state it holds; or NULL */
    uint64_t last_process;  /* whose code it has translated last */
    struct warmth {
        uint64_t counting_ns,
            tool_ns;   /* spent on translating, by it and the lanes that it copies */
        bool is_known; /* a slice has ended in it */
        bool may_be_cloned;
    } warmth;
    struct {
        uint64_t inheritance;          /* by which the child claims it; 0 once it has */
        const struct timeline *parent; /* NULL once it is clear that there is no lane to clone */
        uint64_t index;                /* of the parent's first interval after the fork */
    } promise;

    /* While it is busy. */
    struct job job;
    struct lane_work {
        struct interval *interval; /* for JOB_SLICE */
        struct lane_slot *clone;   /* for JOB_CLONE */
        bool is_launched, has_had_trial;
        uint64_t block_limit; /* which its trial has shown; or 0 */
        enum {
            COMMIT_NONE,
            COMMIT_ASKED,
            COMMIT_GRANTED
        } commit;
    } work;

    struct lane_slot *prev, *next;
};

/* How a sink wants its intervals. */
struct sink_needs {
    bool in_order;  /* and one at a time */
    bool snapshots; /* in the place of results, so the tool is not run */
};

/* What is fixed before the first interval. */
struct schedule_rules {
    const struct lane_policy *policy;
    struct sink_needs sink;
    uint64_t first_slice;  /* the earlier ones are at most counted */
    bool follows_calls;    /* the tool may hook functions, and so needs the calls under way */
    bool tells_forks_late; /* the source may do so after the parent's interval has run */
    /* How many waiting intervals may hold a descriptor, and how many live processes a lane. */
    size_t most_holders;
    bool has_other_processor; /* than the master had */
};

struct scheduler {
    const struct options *options;
    const struct windows *windows;
    struct run_stats *stats;

    struct schedule_rules rules;
    struct pacing pacing;
    struct {
        struct amounts room;    /* at the last survey, less the forks since */
        uint64_t allowed_bytes; /* by -spmem, or by a batch */
        uint64_t lane_bytes;    /* the most that one has been seen to take */
    } memory;
    struct timeline *timelines;
    struct interval *intervals; /* in the order of their opening */
    struct lane_slot *lanes;
    GArray *inheritances;
    size_t inheritances_known;      /* at least the first so many */
    struct region_sum *region_sums; /* by region, once there are any */
    uint64_t slices_offered;        /* to -sample */
    uint64_t barrier;     /* the first process's intervals from here on wait for gdb; or NO_END */
    bool is_alone;        /* the program is one process */
    bool is_drain_wanted; /* a call of the program's waits until some slices are gone */
    bool sink_is_busy;    /* one that takes intervals in order */

    bool awaits_clone; /* a lane is wanted, but had better be a copy of one that is busy */
    bool cloning_fails;

    /* For a tool with sdbi_main and slice_end. */
    struct lane_slot *prototype; /* of which all other lanes are clones */
    struct lane_slot *reporter;  /* which has committed last for the first process; or NULL */
    enum {
        LAST_REPORT_NONE,
        LAST_REPORT_DUE,
        LAST_REPORT_RUNNING
    } last_report;

    uint64_t forks_failing_since_ns; /* or 0 */
    uint64_t overrun_ns;             /* the CPU time of the runs that the watchdog has stopped */
    uint64_t terminated_ns;          /* when the user first sent SIGTERM; or 0 */
    unsigned slices_lost_to_crashes;
    bool has_lost_to_overrun;
    bool is_hurried;   /* the user has asked the program to end */
    bool is_abandoned; /* no more slices will run */

    /* Of the step in hand. */
    uint64_t now_ns;
    GArray *actions;
    size_t lanes_wanted;
    bool must_look_again; /* something has changed that may let more start */
};

#endif
