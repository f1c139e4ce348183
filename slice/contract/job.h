/* How the tracer boots a lane, hands it a job, and hears how that went.
 *
 * A lane is booted by `superdbi-boot LANE_PROGRAM ADDRESS WINDOWS OUTPUT PID PARENT TOOL [tool
 * options] -- PROGRAM [ARGS...]`. WINDOWS is the descriptor of the packed windows. For a tool with
 * sdbi_main, OUTPUT is its standard output (otherwise -1), and PID and PARENT are the program's. A
 * process adopts a lane by mapping its memory and jumping to its entry. It connects to the tracer's
 * abstract socket ADDRESS, and ends after LANE_FINISHED. A job that takes too long is sent SIGXCPU,
 * whose value is the number of blocks after which it must give up.
 */
#ifndef CONTRACT_JOB_H
#define CONTRACT_JOB_H

#include "merge/contract/windows.h"
#include "slice/contract/lane_memory.h"

#include <limits.h>
#include <sys/time.h>

enum {
    /* A tool's descriptors below this number pass from slice to slice. */
    LANE_DESCRIPTOR_LIMIT = 240,
    /* For a tool that looks at the program's process, the numbers below this are the program's. */
    LANE_SHARED_DESCRIPTORS = 128,
    EXPLANATION_BYTES = 3000,
};

/* The numbers that the tool knows its descriptors by. The descriptors come last in a message. */
struct descriptor_numbers {
    uint32_t count;
    uint8_t numbers[LANE_DESCRIPTOR_LIMIT];
};

enum job_kind {
    JOB_SLICE,
    JOB_REPORT, /* under -sp 0 or with sdbi_main: run the tool's report, and return it packed */
    JOB_CLOSE,  /* under -sp 0: only call the tool's slice_end */
    JOB_CLONE,  /* copy this lane, and answer as if the copy had booted */
};

enum pass {
    PASS_COUNT,  /* counts instructions with no tool, and gives a tally */
    PASS_PLACED, /* from a known position; the tool is shown what lies in the windows */
    PASS_WHOLE,  /* the tool is shown everything, and nothing is counted */
};

/* What a lane has found under the symbol of -start or -stop. A later kind overrides an earlier. */
enum sighting_kind {
    SIGHTED_NOTHING,
    SIGHTED_DATA,
    SIGHTED_CODE,
    SIGHTED_PASSING,
    SIGHTED_RESOLVER, /* only in stored files: an IFUNC that their writer could not follow */
};

/* The checksum of some of a region's instructions. The tracer adds these up. */
struct region_sum {
    uint64_t region, instructions, checksum;
};

/* The first descriptors of a job. */
enum {
    JOB_FD_DIRECTORY,
    JOB_FD_JOURNAL,
    JOB_FD_ORDERS,
    JOB_FD_COUNT,
};

/* A cpuid that the journal lacks is repeated on `cpuid_core`, or else one of these holds. */
enum {
    CPUID_JOURNALLED = -1, /* there is no such cpuid */
    CPUID_STORED = -2,     /* the recording has its answer */
};

/* Whether the debugger gives the job orders; see orders.h. */
enum steering {
    STEERED_NOT,
    STEERED_TOOL,   /* a search for the places where the tool asks to stop */
    STEERED_REPLAY, /* a debug replay: no tool, gdb's breakpoints, and a lane of its own */
};

/* What the tracer knows of an interval beside its journal. All is 0 until the interval ends. */
struct interval_facts {
    uint64_t user_ns;       /* the master's time in user mode, as far as it is known */
    uint64_t longest_ns;    /* of this interval and those that led up to it by timers alone */
    uint64_t written_bytes; /* the most that one of those has */
    uint64_t spare_bytes;   /* the memory that looking ahead may take besides */
    bool is_interrupted;    /* a signal or another thread follows its end */
    bool is_spoiled;        /* -fault miss: the slice is to miss its end */
    bool hands_down_calls;  /* a child that was forked in it needs the call history at its end */
};

/* What fxsave does to the reserved bytes after each x87 register. Emulators keep them. */
enum x87_padding {
    PADDING_AS_HERE,
    PADDING_CLEARED,
    PADDING_KEPT,
};

/* How the processor of a recording may differ from the host's. All is 0 in a live run. */
struct stored_processor {
    uint64_t xcr0;
    uint32_t mxcsr_mask; /* or 0 */
    bool is_other_model;
    enum x87_padding padding;
};

struct job {
    enum job_kind kind;
    enum steering steering;
    bool serial;           /* keep the tool's state for the next slice, and return none */
    bool is_direct;        /* the slice is the program's own run; see direct.h */
    bool is_debugged;      /* such a job, of the process that gdb holds; see briefing.h */
    bool careful;          /* translate without the shortcuts */
    bool has_strayed;      /* an earlier run of this slice diverged, or missed its end */
    bool breaks_invariant; /* on purpose, for -fault */
    bool has_calls;        /* the tracer has a call history for it: LANE_NEEDS_CALLS */
    bool spares_memory;    /* the lane is to make no more huge pages */
    bool lacks_memory;     /* and its code cache is to stay small */
    bool writes_perf_map;

    uint32_t log_mask;
    int cpuid_core;
    bool is_stored; /* it comes from a recording, so the kernel knows no names for its files */
    struct {
        uint64_t executable_inode;
        struct stored_processor processor;
    } stored;
    uint64_t process, slice;
    pid_t pid, parent;
    enum pass pass;
    struct position position; /* at its start; for PASS_WHOLE, any with settled windows */
    uint64_t length;          /* in instructions; NO_END unless it has been counted */
    uint64_t patience_s;      /* how long the tool may keep the program from making progress */
    uint64_t code_limit_ns; /* for a watchdog's trial, the time allowed in translated code; or 0 */
    char quality[16];       /* JOB_REPORT */
    int wait_status;        /* JOB_REPORT */
    uint64_t journal_bytes;
    struct interval_facts facts;
    struct descriptor_numbers tool_descriptors;
};

enum outcome {
    OUTCOME_VERIFIED,
    OUTCOME_SAMPLED,      /* the tool ended it early */
    OUTCOME_PAST_WINDOWS, /* under -sp 0, it has ended early after the last window */
    OUTCOME_MISSED,       /* it followed the journal, but never reached the master's last state */
    OUTCOME_DIVERGED,     /* it did something that the master did not */
    OUTCOME_UNSUPPORTED,  /* it met something that no slice can replay */
    OUTCOME_CRASHED,      /* after this outcome and those below, the lane cannot be used again */
    OUTCOME_STUCK,
    OUTCOME_BROKEN, /* an invariant is broken, so no further slice can be trusted */
};

/* Whether the state at a slice's end comes again. If so, the master may have gone round the loop
 * more often than the slice. */
enum recurrence {
    RECURRENCE_NONE,
    RECURRENCE_WAIT, /* the loop only looks for a change */
    RECURRENCE_WORK,
};

/* What the tool wants of its process. */
enum tool_request {
    TOOL_REQUEST_NONE,
    TOOL_REQUEST_DETACH,
    TOOL_REQUEST_EXIT, /* the lane cannot be used again */
};

/* What slices count about their own work. */
#define SLICE_COUNTERS(X)        \
    X(blocks_translated)         \
    X(blocks_translated_ahead)   \
    X(blocks_invalidated)        \
    X(blocks_revived)            \
    X(instructions_recalled)     \
    X(translation_ns)            \
    X(express_builds)            \
    X(express_blocks)            \
    X(exits_linked)              \
    X(lookup_misses)             \
    X(counters_in_dead_flags)    \
    X(counters_in_dead_register) \
    X(touches_merged)            \
    X(calls_folded)              \
    X(calls_inlined)             \
    X(calls_light)               \
    X(calls_full)                \
    X(calls_by_engine)           \
    X(full_call_switches)        \
    X(cache_flushes)             \
    X(events_passed_inline)      \
    X(huge_pages_made)           \
    X(milestones_found)          \
    X(signature_calls)           \
    X(look_ahead_ns)             \
    X(memory_comparisons)        \
    X(pages_compared)

struct slice_counters {
#define DECLARE_COUNTER(name) uint64_t name;
    SLICE_COUNTERS(DECLARE_COUNTER)
#undef DECLARE_COUNTER
};

enum lane_message_kind {
    LANE_BOOTED, /* with its file first, if it has one; the process then waits to be killed */
    LANE_NEEDS_JOURNAL,   /* answered once the journal is longer than `argument` */
    LANE_NEEDS_FILE,      /* answered with the descriptor of object `argument` */
    LANE_NEEDS_INODE,     /* the same, for the file with that inode */
    LANE_NEEDS_PATH,      /* answered with the path of the stored file with that inode */
    LANE_NEEDS_CPUID,     /* a stored answer; `argument` has ecx above eax */
    LANE_NEEDS_REFERENCE, /* answered with a descriptor whose offsets are addresses */
    LANE_NEEDS_CALLS,     /* answered with a packed call history */
    LANE_ASKS_TO_COMMIT,  /* before slice_end of a tool with sdbi_main; `argument` is the outcome */
    LANE_HAS_STREAMS,     /* under -sp 0, with a spool; answered once that is written */
    LANE_HAS_SUM,         /* not answered */
    LANE_HAS_CALLS,       /* with its packed call log; not answered */
    LANE_HAS_SUCCESSOR,   /* with its words, each ended by a zero */
    LANE_HAS_LOG_LINE,    /* of subsystem `argument`, in the explanation; not answered */
    LANE_AWAITS_THREAD,   /* with the proxy's socket; `argument` is the mailbox; not answered */
    LANE_FINISHED,        /* the result's descriptor comes first, if there is one */
};

/* The `argument` of LANE_HAS_SUCCESSOR; see struct sdbi_successor. */
enum {
    SUCCESSOR_IS_FORCED = 1,
    SUCCESSOR_IS_LAST = 2,
};

struct lane_message {
    enum lane_message_kind kind;
    uint64_t argument;
    struct lane_entry entry;
    bool commits_in_lane; /* the tool that has booted has sdbi_main and slice_end */
    bool has_children;    /* sdbi_main has started processes, which hold this socket */
    bool may_be_in_swap;  /* some of the lane, which would make it slow to copy */
    enum tool_request request;
    int exit_status;
    struct region_sum sum;
    enum outcome outcome;
    bool has_overrun;           /* the slice has failed for want of time */
    enum recurrence recurrence; /* the explanation says where */
    uint64_t traps;             /* instructions at which the master left user mode */
    uint64_t spun;              /* instructions in the passes of loops that wait */
    struct tally tally;         /* but for `has_passed`, only from PASS_COUNT */
    struct position position;   /* at its end */
    enum sighting_kind sightings[MARKS];
    char explanation[EXPLANATION_BYTES]; /* one line, and perhaps a backtrace */
    struct slice_counters counters;
    uint64_t user_ns, system_ns;
    struct descriptor_numbers tool_descriptors;
};

static inline uint64_t timeval_ns(struct timeval time)
{
    return ((uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec) * 1000;
}

struct lane_answer {
    uint64_t journal_bytes;
    struct interval_facts facts;
    bool may_commit; /* or else the slice will be dropped */
    bool has_cpuid;
    uint32_t cpuid[4];   /* eax, ebx, ecx, edx */
    char path[PATH_MAX]; /* empty if there is none */
};

#endif
