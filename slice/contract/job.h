/* How the master boots a lane, hands it a slice, and hears how that went.
 *
 * A lane is one shared segment, which lies at LANE_START in whichever process runs it. It is
 * booted by `superdbi-boot LANE_PROGRAM ADDRESS WINDOWS OUTPUT PID PARENT TOOL [tool options] --
 * PROGRAM [ARGS...]`. WINDOWS is the descriptor of the packed windows. OUTPUT is -1, or for a tool
 * with sdbi_main its standard output; the two ids are for that. To adopt it, a process attaches the
 * segment and goes to its entry. Every such process connects to the master's abstract socket
 * ADDRESS, and ends after LANE_FINISHED. One that takes long is sent SIGXCPU, whose value is the
 * number of blocks after which it must give up.
 */
#ifndef CONTRACT_JOB_H
#define CONTRACT_JOB_H

#include "merge/contract/windows.h"
#include "slice/contract/machine.h"

#include <limits.h>
#include <sys/time.h>

/* Far from every place where the kernel puts a program's mappings, at any stack limit. */
#define LANE_START ((uint64_t)0x3f0000000000)
#define LANE_BYTES (103 * GIB)

/* Above it, the master has scratch memory for calls that wait. Slices leave that alone. */
#define SCRATCH_START (LANE_START + 128 * GIB)
#define RESERVED_END (SCRATCH_START + 256 * GIB)
#define RESERVED_RANGE ((struct range){LANE_START, RESERVED_END})

enum {
    /* A tool's descriptors below this number pass from slice to slice. */
    LANE_DESCRIPTOR_LIMIT = 240,
    EXPLANATION_BYTES = 3000,
};

struct lane_entry {
    int segment;
    int shared_segment; /* of sdbi_shared_memory, or -1 */
    uint64_t pc, stack_pointer, fs_base;
};

/* The numbers that the tool knows its descriptors by. They travel last in a message. */
struct descriptor_numbers {
    uint32_t count;
    uint8_t numbers[LANE_DESCRIPTOR_LIMIT];
};

enum job_kind {
    JOB_SLICE,
    JOB_REPORT, /* under -sp 0 or with sdbi_main: run the report; the result is that, packed */
    JOB_CLOSE,  /* under -sp 0: only end the one slice */
    JOB_COPY,   /* make another lane like this one, and answer as if that had booted */
};

enum pass {
    PASS_COUNT,  /* with no tool; it gives a tally */
    PASS_PLACED, /* from a known position; the tool is shown what lies in the windows */
    PASS_WHOLE,  /* the tool is shown everything, and nothing is counted */
};

/* What a lane has found by a mark's symbol. A later kind says more than an earlier. */
enum sighting_kind {
    SIGHTED_NOTHING,
    SIGHTED_DATA,
    SIGHTED_CODE,
    SIGHTED_PASSING,
    SIGHTED_RESOLVER, /* only in stored files: an IFUNC, which their maker could not follow */
};

/* Of some of a region's instructions. */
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

/* In the place of the core whose answers the master got. */
enum {
    CPUID_JOURNALLED = -1,
    CPUID_STORED = -2,
};

/* Whether the debugger gives it orders; see orders.h. */
enum steering {
    STEERED_NOT,
    STEERED_TOOL,   /* it stops where the tool says */
    STEERED_VIEWER, /* it has no tool, and stops at gdb's points; its lane runs nothing else */
};

/* What the master knows of an interval beside its journal. All is 0 until the interval has ended.
 */
struct interval_facts {
    uint64_t user_ns;    /* the master's, as far as it is known */
    uint64_t longest_ns; /* of this and the intervals that led up to it by timer boundaries alone */
    bool is_interrupted; /* the program does not go on by itself from its end */
    bool is_spoiled;     /* by -fault miss */
    bool hands_down_calls; /* a child that was forked in it needs the call history at its end */
};

struct job {
    enum job_kind kind;
    enum steering steering;
    bool serial;      /* keep the tool's state for the next slice, and return none */
    bool careful;     /* translate without the shortcuts */
    bool has_strayed; /* in an earlier run */
    bool has_calls;   /* a call history, to be asked for */
    bool writes_perf_map;
    int cpuid_core;
    bool is_stored; /* it comes from a recording, so the kernel knows no names for its files */
    struct {
        uint64_t executable_inode, xcr0;
    } stored;
    uint64_t process, slice;
    pid_t pid, parent;
    enum pass pass;
    struct position position; /* for PASS_WHOLE, one that is settled */
    uint64_t length;          /* in instructions; NO_END unless it has been counted */
    uint64_t patience_s;      /* for a tool that lets the program make no progress */
    uint64_t code_limit_ns;   /* for a trial: its time in translated code; otherwise 0 */
    char quality[16];         /* JOB_REPORT */
    int wait_status;          /* likewise */
    uint64_t journal_bytes;
    struct interval_facts facts;
    struct descriptor_numbers tool_descriptors;
};

enum outcome {
    OUTCOME_VERIFIED,
    OUTCOME_SAMPLED,      /* the tool ended it early */
    OUTCOME_PAST_WINDOWS, /* under -sp 0, it has ended early after the last */
    OUTCOME_MISSED,       /* it followed the journal, but never matched the signature */
    OUTCOME_DIVERGED,     /* it did something that the master did not */
    OUTCOME_UNSUPPORTED,  /* it met something that no slice can replay */
    OUTCOME_CRASHED,      /* after this and the next, the lane is no longer sound */
    OUTCOME_STUCK,
};

/* Whether the state at a slice's end comes again. If so, the master may have gone round the loop
 * more often than the slice. */
enum recurrence {
    RECURRENCE_NONE,
    RECURRENCE_WAIT, /* the loop only looks for a change */
    RECURRENCE_WORK,
};

/* What the tool wants of its process. */
enum parting {
    PARTING_NONE,
    PARTING_DETACH,
    PARTING_EXIT, /* the lane is no longer sound */
};

/* What slices count about their own work. */
#define SLICE_COUNTERS(X)        \
    X(blocks_translated)         \
    X(blocks_invalidated)        \
    X(translation_ns)            \
    X(express_builds)            \
    X(express_blocks)            \
    X(exits_linked)              \
    X(lookup_misses)             \
    X(counters_in_dead_flags)    \
    X(counters_in_dead_register) \
    X(calls_folded)              \
    X(calls_inlined)             \
    X(calls_light)               \
    X(calls_by_engine)           \
    X(cache_flushes)             \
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
    LANE_BOOTED,          /* the process then waits to be killed */
    LANE_NEEDS_JOURNAL,   /* answered once there is more than it has been told of */
    LANE_NEEDS_FILE,      /* answered with the descriptor of object `argument` */
    LANE_NEEDS_INODE,     /* the same, by its inode */
    LANE_NEEDS_PATH,      /* of a stored file, by its inode */
    LANE_NEEDS_CPUID,     /* a stored answer; `argument` has ecx above eax */
    LANE_NEEDS_REFERENCE, /* answered with a descriptor whose offsets are addresses */
    LANE_NEEDS_CALLS,     /* answered with a packed call history */
    LANE_NEEDS_TURN,      /* for the slice_end of a tool with sdbi_main; with the outcome to come */
    LANE_HAS_STREAMS,     /* under -sp 0, with a spool; answered once that is written */
    LANE_HAS_SUM,         /* not answered */
    LANE_HAS_CALLS,       /* with its packed call log; not answered */
    LANE_FINISHED,        /* the result's descriptor comes first, if there is one */
};

struct lane_message {
    enum lane_message_kind kind;
    uint64_t argument;
    struct lane_entry entry;
    bool takes_turns;  /* the tool that has booted has sdbi_main and slice_end */
    bool has_children; /* which its sdbi_main has started, and which hold this socket */
    enum parting parting;
    int exit_status;
    struct region_sum sum;
    enum outcome outcome;
    bool has_overrun;           /* it has failed for want of time */
    enum recurrence recurrence; /* the explanation says where */
    uint64_t traps;             /* instructions at which the master left user mode */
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
    bool has_turn; /* or else the slice will be dropped */
    bool has_cpuid;
    uint32_t cpuid[4];   /* eax, ebx, ecx, edx */
    char path[PATH_MAX]; /* empty if there is none */
};

#endif
