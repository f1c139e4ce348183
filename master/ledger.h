/* What is known about the run so far: the source of the progress line, the summary and -stats. */
#ifndef MASTER_LEDGER_H
#define MASTER_LEDGER_H

#include "slice/contract/job.h"
#include "slice/contract/journal.h"

#include <sys/types.h>
#include <utarray.h>

/* Why a slice ends where it does. */
#define BOUNDARY_REASONS(X)           \
    X(REASON_NONE, "none")            \
    X(REASON_TIMER, "timer")          \
    X(REASON_CALL_LIMIT, "spsysrecs") \
    X(REASON_MEMORY, "memory")        \
    X(REASON_THREAD, "thread")        \
    X(REASON_FORK, "fork")            \
    X(REASON_PAUSE, "pause")          \
    X(REASON_SYSCALL, "syscall")      \
    X(REASON_SIGNAL, "signal")        \
    X(REASON_DEATH, "death")          \
    X(REASON_EXEC, "exec")            \
    X(REASON_EXIT, "exit")            \
    X(REASON_RELEASE, "release")

enum reason {
#define DECLARE_REASON(constant, name) constant,
    BOUNDARY_REASONS(DECLARE_REASON)
#undef DECLARE_REASON
    REASON_COUNT
};

/* Why the tool has not run on all of a slice. */
enum omission {
    OMITTED_NOT,
    OMITTED_IN_PART, /* under -sp 0, it was left after the last window */
    OMITTED_BY_WINDOWS,
    OMITTED_BY_SAMPLE,
    OMITTED_BY_PART, /* it lies before -slices */
};

/* The last run of one pass. */
struct slice_run {
    int lane; /* -1 if there was none */
    uint64_t start_ns, end_ns;
    uint64_t user_ns, system_ns;
};

struct slice_entry {
    enum reason reason;
    enum end_kind end_kind;
    pid_t pid;
    uint64_t process; /* its number */
    long detail;      /* the number of the system call or the signal, or -1 */
    uint64_t master_start_ns, master_end_ns;     /* when the master ran it */
    uint64_t native_ns, copying_ns, snapshot_ns; /* the master's CPU time */
    uint64_t user_ns;                            /* by the kernel's ticks; 0 if it is not known */
    struct slice_run counting, analysis;
    uint64_t written_bytes;
    enum omission omission;
    unsigned runs;
    bool verified, missed, lost;
    bool is_stored; /* in the recording that is being made */
    bool sampled;   /* the tool ended it early */
    bool joined;    /* a stored part says that it ran as one with an earlier slice */
};

/* Where a process was forked: before this slice of that process. */
struct origin {
    uint64_t process, index;
};

/* One that has been analysed, with its last image that was. */
struct process_entry {
    pid_t pid, parent;
    char *executable;
    char **command;
    bool has_status;
    int status;        /* as from waitpid */
    uint64_t children; /* so far, of those that are followed */
    bool has_origin;   /* known only if windows may need it */
    struct origin origin;
    bool is_placed;
    struct position position; /* as far as it has been counted */
};

struct ledger {
    uint64_t start_ns;
    UT_array slices;    /* struct slice_entry, by index */
    UT_array processes; /* struct process_entry, by number */
    UT_array problems;  /* strings: why the result is not whole */
    UT_array notes;     /* strings: what the user should know besides */
    UT_array waits;     /* strings: the loops that only wait, whose passes may have been left out */
    uint64_t problems_unlisted;
    uint64_t slices_merged, slices_sampled;
    uint64_t slices_left_out; /* by -sample */
    enum sighting_kind sightings[MARKS];
    uint64_t slices_cramped; /* ended early by -spmem */
    bool has_backtrace;      /* one is enough */
    uint64_t syscalls, stops_spared, turns, forks_failed, trials;
    uint64_t master_waited_ns;
    uint64_t lanes_booted;
    uint64_t execs_left_out; /* for want of -follow_execv */
    bool has_tool_status;    /* which takes the place of the program's */
    int tool_status;
    uint64_t recording_bytes; /* written so far */
    uint64_t slices_expected; /* in a replay; or 0 */
    struct slice_counters counters;
};

void ledger_init(struct ledger *ledger);

/* The pointer lasts until the next new index is asked for. */
struct slice_entry *ledger_slice(struct ledger *ledger, uint64_t index);
struct process_entry *ledger_process(struct ledger *ledger, uint64_t number);

void ledger_add_problem(struct ledger *ledger, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void ledger_add_note(struct ledger *ledger, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void ledger_add_wait(struct ledger *ledger, const char *place); /* unless it is there */
void ledger_add_counters(struct ledger *ledger, const struct slice_counters *counters);

bool ledger_lists(const UT_array *lines, const char *text);

const char *ledger_reason_name(enum reason reason);

bool ledger_is_whole(const struct ledger *ledger);

/* "exact", "sample" or "incomplete". */
const char *ledger_quality(const struct ledger *ledger);
uint64_t ledger_boundaries_missed(const struct ledger *ledger);

#endif
