/* What each system call does to the program, stated once. A call with no row is a cut, so a
 * missing row costs time and never exactness. */
#ifndef SYSCALLS_SYSCALL_TABLE_H
#define SYSCALLS_SYSCALL_TABLE_H

#include "master/capture/syscalls/call.h"

enum handling {
    HANDLE_CUT,
    HANDLE_JOURNAL,   /* its result and its outputs are all that it changes */
    HANDLE_REGISTERS, /* it sets registers too */
    HANDLE_MAPPING,   /* see mapping_calls.h */
    HANDLE_SKIP,      /* it is not made, and returns `skip_result` */
    HANDLE_CLONE,
    HANDLE_EXEC,
    HANDLE_EXIT,
    HANDLE_RELEASE, /* a cut; if it succeeds, the process leaves slices for `release_cause` */
    HANDLE_FILTER,  /* the same, but it leaves first: the filter would see injected calls */
    HANDLE_TRACE,   /* it gives a thread a tracer */
};

/* Memory that a call may write, at the address in argument `pointer`. Naming too much does no harm,
 * unless the call waits: copying its scratch buffer back would undo other threads' stores. */
struct output {
    enum {
        OUTPUT_NONE,
        OUTPUT_FIXED,    /* `unit` bytes */
        OUTPUT_POLLED,   /* `revents`, in as many struct pollfd as argument `count` says */
        OUTPUT_RESULT,   /* as many units as the result says, up to argument `count` */
        OUTPUT_BITS,     /* an fd_set of `count` bits, as far as the descriptor table goes */
        OUTPUT_SIZED,    /* a socklen_t at `count`, and as many bytes as it says */
        OUTPUT_IOVEC,    /* the result's bytes, over `count` struct iovec */
        OUTPUT_MESSAGE,  /* a struct msghdr, and what it points to */
        OUTPUT_RECEIVED, /* the same and its length, in as many struct mmsghdr as the result says */
        OUTPUT_SENT,     /* only the length in each of those */
        OUTPUT_ETHTOOL, /* `unit` bytes at a struct ifreq's `ifr_data`, once its command is known */
    } kind : 8;
    uint8_t pointer, count;
    uint16_t unit;
    enum occasion {
        WRITTEN_ALWAYS, /* in full, whatever the result says */
        WRITTEN_ON_SUCCESS,
        WRITTEN_ON_FAILURE, /* such as the time left of an interrupted sleep */
    } occasion : 8;
};

/* The file that a call changes or locks. That matters if any process has it mapped. */
struct file_use {
    enum {
        FILE_UNUSED,
        FILE_WRITTEN,
        FILE_LOCKED, /* by a lock that lasts as long as any mapping does */
        FILE_OPENED, /* for writing */
    } kind : 8;
    uint8_t argument;
    enum {
        BY_DESCRIPTOR,
        BY_PATH,
        BY_PATH_AT, /* from the directory in the argument before */
    } named_by : 8;
};

/* Whether other threads may run during a call. Without outputs, they may once it is asleep. */
enum waiting {
    WAITS_BRIEFLY, /* its outputs are written in place, so others run only as a last resort */
    WAITS_AT_TIMES,
    WAITS_MOSTLY,   /* so the turn passes on at once */
    WAITS_FOR_LOCK, /* its output must stay in place, and is recorded when it falls asleep too */
    WAITS_IN_PLACE, /* in no row: it got no scratch buffer, so it is a cut if others run */
};

/* How a call moves data, and on which descriptor it waits. A signal can end it halfway. */
struct transfer {
    enum {
        MOVES_NOTHING,
        MOVES_BUFFER,   /* at argument `data`, with its size in the next */
        MOVES_VECTOR,   /* likewise, of struct iovec */
        MOVES_MESSAGE,  /* a struct msghdr */
        MOVES_MESSAGES, /* an array of struct mmsghdr, which the result counts */
        MOVES_ENTRIES,  /* of a directory, to a buffer whose size is an int */
        MOVES_BETWEEN,  /* two descriptors, as many bytes as argument `data` says */
    } shape : 8;
    uint8_t data;
    uint8_t flags;    /* the argument with MSG_WAITALL and its kin, or 0 */
    uint8_t from, to; /* 1 more than the argument with the descriptor, or 0 */
};

/* The descriptor that is written to, if there are two; -1 if there is none. */
static inline int transfer_descriptor(struct transfer transfer, const uint64_t *args)
{
    int argument = transfer.to != 0 ? transfer.to : transfer.from;
    return argument != 0 ? (int)args[argument - 1] : -1;
}

#define LARGE_TRANSFER_BYTES (4 * MIB)

/* Whether the call may fill so much memory that the tracer has to see it first. */
static inline bool transfer_is_large_read(struct transfer transfer, const uint64_t *args)
{
    return transfer.shape == MOVES_BUFFER && transfer.from != 0 &&
           args[transfer.data + 1] >= LARGE_TRANSFER_BYTES;
}

static inline int transfer_flags(struct transfer transfer, const uint64_t *args)
{
    return transfer.flags != 0 ? (int)args[transfer.flags] : 0;
}

/* A timeout that the kernel does not carry over a restart. Those of sockets and terminals come with
 * the transfer's descriptor. */
struct timeout_rule {
    enum {
        TIMEOUT_NONE,
        TIMEOUT_MILLISECONDS,
        TIMEOUT_TIMESPEC,
        TIMEOUT_COUNTS_DOWN, /* a timespec, which recvmmsg shortens after each message */
        TIMEOUT_TELLS_REST,  /* the kernel keeps it, but writes the time left to this timespec */
        TIMEOUT_UPDATED_TIMESPEC, /* carried over only if the kernel can write the rest there */
        TIMEOUT_UPDATED_TIMEVAL,
    } kind : 8;
    uint8_t argument;
    int16_t result; /* of the call, once the time has run out */
};

static inline bool timeout_is_updated(struct timeout_rule rule)
{
    return rule.kind == TIMEOUT_UPDATED_TIMESPEC || rule.kind == TIMEOUT_UPDATED_TIMEVAL;
}

struct syscall_rule {
    enum handling handling;
    struct output outputs[4];
    struct file_use file;
    enum waiting waiting;
    struct transfer transfer;
    struct timeout_rule timeout;
    uint8_t open_flags;       /* the argument that may ask for O_DIRECT, or 0 */
    uint8_t request;          /* the argument that has chosen this rule, or 0 */
    bool is_logged;           /* the stub may make it: the tracer needs nothing of it but its row */
    bool has_own_mask;        /* of signals, while it waits */
    bool closes;              /* a descriptor, whose number may then stand for another file */
    bool sets_low_water_mark; /* after which reads may wait for more than one byte */
    bool sets_linger;         /* after which closing a socket may wait */
    bool is_setting;          /* it touches one that superdbi needs otherwise; see settings.h */
    bool is_limit;            /* that setting is a resource limit */
    bool ends_with_image;     /* what `release_cause` names does not outlast an execve */
    bool leaves_first;        /* the process leaves slices before the call, which may wait */
    bool withholds_pages;     /* from then on, a page fault may wait for another thread */
    bool bars_lanes;          /* none can be attached afterwards */
    bool bars_direct;         /* a lane's own calls would not reach the tracer */
    bool moves_thread;        /* to namespaces or a root, perhaps those that it is in already */
    enum {
        SERVES_NOTHING,
        SERVES_MOUNT, /* whoever has /dev/fuse open becomes a file server */
        SERVES_ITSELF,
    } serves : 8; /* whether the call makes a file server; see unsupported.c */
    int skip_result;
    const char *release_cause;
    /* For a call that does many things: picks the rule by the arguments. */
    struct syscall_rule (*variant)(const struct call *call);
};

struct syscall_rule syscall_rule_for(const struct call *call);

/* The tracer answers the call in the kernel's place. */
static inline void syscall_rule_skip(struct syscall_rule *rule, int result)
{
    rule->handling = HANDLE_SKIP;
    rule->skip_result = result;
}

/* syscall_outputs.c: copies what a call has written into the journal. */
void syscall_outputs_record(struct journal_writer *journal, const struct tracee *t,
                            const struct syscall_rule *rule, const struct call *call);

/* Whether the data that the call is to send overlap any of the ranges. */
bool syscall_sends_from(const struct tracee *t, struct transfer transfer, const uint64_t *args,
                        const struct range *ranges, size_t count);

#endif
