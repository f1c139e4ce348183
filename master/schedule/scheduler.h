/* Decides which interval runs in which lane, what becomes of each run, and when the master waits.
 *
 * It is a function of its state and one event. It makes no system call and reads no clock, but
 * answers with actions, which master/pipeline carries out and tests/unit/simulation pretends to. */
#ifndef SCHEDULE_SCHEDULER_H
#define SCHEDULE_SCHEDULER_H

#include "master/schedule/state.h"

/* How long forks may keep failing before they are given up. */
#define FORK_PATIENCE_NS (20 * SECOND_NS)

/* Each comment names the members of the event that go with it. */
enum event_type {
    /* From whoever runs the scheduler. */
    ON_PREPARE,  /* pid, parent: boot the first lane, whose tool may decide the policy */
    ON_BEGIN,    /* rules */
    ON_DISPATCH, /* is_alone, is_drain_wanted: start what can be. No other event starts a slice */
    ON_TICK,     /* a few times a second */
    ON_SHARE,    /* count (of lanes), bytes: a batch has more to give */
    ON_SURVEY,   /* room, bytes (of the largest lane that is at work) */
    ON_BARRIER,  /* count: how many intervals gdb lets pass; NO_END once it has left */
    ON_HURRY,    /* cause (a signal's name), is_final, has_program_ended: the user wants an end */
    ON_ABANDON,  /* cause, or NULL if the statistics have it already */
    ON_RUN_END,

    /* From the source. */
    ON_PROCESS_START, /* timeline */
    ON_FORK,          /* timeline (the parent's), is_analysed: the child gets a timeline at once */
    ON_OPEN,          /* interval */
    ON_SEAL,          /* interval, end */
    ON_PROCESS_END,   /* timeline */
    ON_FORGET,        /* timeline, once scheduler_is_done_with it */

    /* From the sink. */
    ON_TAKEN, /* process, count (of its intervals so far), storing_ns */

    /* From a lane. */
    ON_LAUNCHED,       /* lane: its process is there */
    ON_LAUNCH_FAILED,  /* lane, is_transient, outcome, cause, blame */
    ON_BOOTED,         /* lane, message; it may have made a clone instead */
    ON_ASKS_TO_COMMIT, /* lane, outcome */
    ON_REGION_SUM,     /* lane, message */
    ON_CALL_LOG,       /* lane, log, which the scheduler frees */
    ON_SUCCESSOR,      /* lane, successor, whose words the scheduler frees */
    ON_MEASURED,       /* lane, used_ns, master_ns (in an open interval), has_program_ended */
    ON_FINISHED,       /* lane, message, has_result, blame */
    ON_LOST,           /* lane, cause, blame */
};

struct event {
    enum event_type type;
    uint64_t now_ns;
    struct timeline *timeline;
    struct interval *interval;
    struct lane_slot *lane;
    const struct schedule_rules *rules;
    const struct interval_end *end;
    const struct lane_message *message;
    struct call_log *log;
    struct successor successor;
    struct amounts room;
    enum outcome outcome;
    const char *cause;
    const char *blame; /* a likelier cause, should the next run crash too; or NULL */
    pid_t pid, parent;
    uint64_t process, count, bytes, used_ns, master_ns, storing_ns;
    bool is_alone, is_drain_wanted, is_analysed, is_transient, is_final, has_result,
        has_program_ended;
};

/* The first three are answered with ON_LAUNCHED or ON_LAUNCH_FAILED before the next ON_DISPATCH. */
enum action_type {
    DO_BOOT,         /* lane; for sdbi_main, pid, parent and perhaps words */
    DO_CLONE,        /* lane, into `clone` */
    DO_START,        /* lane, with the job in its slot; interval, unless it is to report */
    DO_DISCARD,      /* lane: kill its process, and free its memory */
    DO_ALLOW_COMMIT, /* lane */
    DO_DENY_COMMIT,  /* lane */
    DO_MEASURE,      /* lane: answered with ON_MEASURED, unless gdb steers it */
    DO_BOUND,        /* lane, blocks: its slice must give up once it has run so many */
    DO_DELIVER,      /* interval, to the sink: answered with ON_TAKEN */
    DO_CLOSE,        /* timeline: the sink has had all its intervals */
    DO_EXPLAIN_LOSS, /* interval: the source may know why it is lost */
    DO_RELEASE,      /* interval: the scheduler has forgotten it */
};

struct action {
    enum action_type type;
    struct lane_slot *lane, *clone;
    struct interval *interval;
    struct timeline *timeline;
    pid_t pid, parent;
    char **words;
    uint64_t blocks;
};

void scheduler_init(struct scheduler *s, const struct options *options,
                    const struct windows *windows, struct run_stats *stats);

/* Returns struct actions. They must be carried out in order, and all before the next step. */
const GArray *scheduler_step(struct scheduler *s, const struct event *event);

/* The rest only look at the state. */

/* Whether the master may run on; if not, it must wait for the slices. */
bool scheduler_admits_master(const struct scheduler *s);

/* Whether any slice can run, or be merged, without the master. */
bool scheduler_is_busy(const struct scheduler *s);

bool scheduler_is_done_with(const struct scheduler *s, const struct timeline *timeline);

/* When the process's open interval should end. UINT64_MAX stands for no limit. */
struct interval_limits {
    uint64_t native_ns;
    uint64_t bytes; /* that the master has written, or journalled */
};

struct interval_limits scheduler_limit_interval(const struct scheduler *s,
                                                const struct timeline *timeline);

/* A process as it is now, and its open interval so far. */
struct memory_use {
    struct amounts fork;  /* what a snapshot of it would take */
    struct amounts asked; /* what the call that it is about to make takes besides */
    uint64_t written_bytes, native_ns, copying_ns, events;
};

enum memory_advice {
    MEMORY_SUFFICES,
    MEMORY_AWAIT_SLICES, /* those in flight hold what it needs */
    MEMORY_LACKS_ROOM,   /* this and the next: it had better run directly */
    MEMORY_SLOWS_SLICES,
};

enum memory_advice scheduler_advise_on_memory(const struct scheduler *s,
                                              const struct timeline *timeline,
                                              const struct memory_use *use);

/* Whether a process that has gone direct on that advice may return to slices. */
bool scheduler_has_memory_again(const struct scheduler *s, const struct timeline *timeline,
                                const struct memory_use *use);

/* Whether direct runs had better translate their code anew than keep it all. */
bool scheduler_wants_small_lanes(const struct scheduler *s);

/* How soon the process may have used up what it can spare. */
uint64_t scheduler_filling_ns(const struct scheduler *s, const struct timeline *timeline,
                              const struct memory_use *use);

/* Whether the open interval's slice holds a lane that another process may need. */
bool scheduler_is_followed(const struct interval *interval);

/* Whether a slice runs in the open interval, and would gain by progress points. */
bool scheduler_wants_progress_points(const struct scheduler *s, const struct interval *interval);

/* Whether a child starts with a clone of its parent's lane, so that a fork must be a cut. */
bool scheduler_clones_at_forks(const struct scheduler *s);

/* Whether a child may inherit anything from its parent's intervals, so that a fork must end one. */
bool scheduler_hands_down_at_forks(const struct scheduler *s);

/* Whether a vfork or a signal may lie within an interval. Function hooks, windows, recordings and
 * the debugger all learn of those from a boundary. */
bool scheduler_may_spare_cuts(const struct scheduler *s);

/* Whether the process's next interval must be counted, or may have to be. */
bool scheduler_is_placing(const struct scheduler *s, const struct timeline *timeline);

/* Whether the tool will see none of the intervals that are still to come. Takes NULL too. */
bool scheduler_is_past_windows(const struct scheduler *s, const struct timeline *timeline);

/* Whether that is so, or may turn out so once the process's intervals are counted. */
bool scheduler_may_pass_windows(const struct scheduler *s, const struct timeline *timeline);

/* Whether the interval's run is told of the calls under way. If so, `told` gets a shallow copy. */
bool scheduler_tell_calls(const struct scheduler *s, const struct interval *interval,
                          struct call_history *told);

/* What the slice in the lane is told beside its journal. */
struct interval_facts scheduler_tell_facts(const struct scheduler *s, const struct lane_slot *lane,
                                           const struct interval *interval);

/* audit.c: whether the latest intervals have ended in a loop whose state recurs. The process may
 * then run the rest of it directly, tell for how long it has, and tell when it is done. */
bool audit_is_in_loop(const struct timeline *timeline);
void audit_credit_loop(struct run_stats *stats, struct timeline *timeline, uint64_t counted_ns);
void audit_leave_loop(struct timeline *timeline);

/* drift.c: adds to `*sums`, which is NULL at first. If that completes a region that is not as
 * profiled, notes a problem and returns false. */
bool drift_add(const struct windows *windows, struct run_stats *stats, struct region_sum **sums,
               struct region_sum piece);

#endif
