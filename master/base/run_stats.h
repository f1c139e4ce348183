/* What is known about the run so far: the source of the progress line, the summary and -stats. */
#ifndef BASE_RUN_STATS_H
#define BASE_RUN_STATS_H

#include "slice/contract/job.h"
#include "slice/contract/journal.h"

#include <glib.h>
#include <sys/types.h>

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
    X(REASON_RELEASE, "release")      \
    X(REASON_DIRECT, "direct")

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
    const char *direct_cause; /* why the program ran it directly; or NULL */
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

/* A process that has been analysed, with the last of its images that was. */
struct process_entry {
    pid_t pid, parent;
    char *executable;
    char **command;
    bool has_status, has_rank;
    uint32_t rank;     /* in an MPI job */
    int status;        /* as from waitpid */
    uint64_t children; /* so far, of those that are followed */
    bool has_origin;   /* known only if windows may need it */
    struct origin origin;
    bool is_placed;
    struct position position; /* as far as it has been counted */
};

struct run_stats {
    uint64_t start_ns;
    GArray *slices;      /* struct slice_entry, by index */
    GArray *processes;   /* struct process_entry, by number */
    GPtrArray *problems; /* strings: why the result is not whole */
    GPtrArray *notes;    /* strings: what the user should know besides */
    GPtrArray *waits; /* strings: the loops that only wait, whose passes may have been left out */
    uint64_t problems_unlisted;
    uint64_t slices_merged, slices_sampled;
    uint64_t slices_left_out; /* by -sample */
    enum sighting_kind sightings[MARKS];
    uint64_t slices_cramped;  /* ended early for lack of memory */
    bool has_untrapped_cpuid; /* some process may have run one */
    uint32_t quirks;          /* that a program has used while it was recorded with -cpu */
    bool has_backtrace;       /* a problem has one, and further ones are cut off */
    uint64_t syscalls, stops_spared, cuts_spared, events_logged, sites_patched, turns, forks_failed,
        trials;
    uint64_t stops_for_want_of_guards; /* at sites that -unguarded would patch */
    uint64_t spins, spun; /* stops at spin sites; and the instructions of those loops */
    uint64_t shared_pages_compared, shared_bytes_journalled; /* at switches between processes */
    uint64_t sweeps; /* waits for any child among many threads */
    uint64_t master_waited_ns;
    uint64_t lanes_booted, lanes_cloned; /* the first includes the second */
    uint64_t execs_left_out;             /* for want of -follow_execv */
    bool has_tool_status;                /* which takes the place of the program's */
    int tool_exit_code;
    uint64_t recording_bytes; /* written so far */
    uint64_t slices_expected; /* in a replay; or 0 */
    struct slice_counters counters;
};

void stats_init(struct run_stats *stats, uint64_t start_ns);

/* The pointer lasts until the next new index is asked for. */
struct slice_entry *stats_slice(struct run_stats *stats, uint64_t index);
struct process_entry *stats_process(struct run_stats *stats, uint64_t number);

void stats_add_problem(struct run_stats *stats, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void stats_add_note(struct run_stats *stats, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void stats_add_wait(struct run_stats *stats, const char *place); /* unless it is there */
void stats_add_counters(struct run_stats *stats, const struct slice_counters *counters);

/* Successive slices of one process, which it ran directly for one cause. */
struct direct_stretch {
    uint64_t process, first_slice, last_slice;
    uint64_t start_ns, end_ns;
    const char *cause; /* it follows "the program" */
};

/* Returns struct direct_stretches, in the order of their starts. The caller frees them. */
GArray *stats_list_direct_stretches(const struct run_stats *stats);

/* Whether a process that is, or was, analysed has that id. */
bool stats_has_pid(const struct run_stats *stats, pid_t pid);

const char *stats_reason_name(enum reason reason);

bool stats_is_whole(const struct run_stats *stats);

/* "exact", "sample" or "incomplete". */
const char *stats_quality(const struct run_stats *stats);
uint64_t stats_boundaries_missed(const struct run_stats *stats);

#endif
