/* What each system call does to the program, stated once. A call with no row is a cut, so a
 * missing row costs time and never exactness. */
#ifndef RECORD_SYSCALL_TABLE_H
#define RECORD_SYSCALL_TABLE_H

#include "master/record/call.h"

enum handling {
    HANDLE_CUT,
    HANDLE_JOURNAL,   /* its result and its outputs are all that it changes */
    HANDLE_REGISTERS, /* it sets registers too */
    HANDLE_MAPPING,   /* see mapping_calls.h */
    HANDLE_SKIP,      /* it is not made, and returns `skip_result` */
    HANDLE_CLONE,
    HANDLE_EXEC,
    HANDLE_EXIT,
    HANDLE_RELEASE, /* the program cannot be followed past it, because it `release_cause` */
};

/* Memory that a call may write, at the address in argument `pointer`. Naming more than is written
 * does no harm, unless the call waits: a relay would then undo what other threads have stored. */
struct output {
    enum {
        OUTPUT_NONE,
        OUTPUT_FIXED,   /* `unit` bytes */
        OUTPUT_ARRAY,   /* as many units as argument `count` says */
        OUTPUT_POLLED,  /* the same, of struct pollfd, of which it writes `revents` alone */
        OUTPUT_RESULT,  /* as many units as the result says, up to argument `count` */
        OUTPUT_BITS,    /* an fd_set of `count` bits */
        OUTPUT_SIZED,   /* a socklen_t at `count`, and as many bytes as it says */
        OUTPUT_IOVEC,   /* the result's bytes, over `count` struct iovec */
        OUTPUT_MESSAGE, /* a struct msghdr, and what it points to */
    } kind : 8;
    uint8_t pointer, count;
    uint16_t unit;
    enum occasion {
        WRITTEN_ALWAYS,
        WRITTEN_ON_SUCCESS,
        WRITTEN_ON_FAILURE, /* as is what remains of an interrupted sleep */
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
    WAITS_BRIEFLY, /* its outputs are written in place, so they may not */
    WAITS_AT_TIMES,
    WAITS_MOSTLY,   /* so the turn passes on at once */
    WAITS_FOR_LOCK, /* its output must stay in place, and is recorded when it falls asleep too */
};

struct syscall_rule {
    enum handling handling;
    struct output outputs[4];
    struct file_use file;
    enum waiting waiting;
    int skip_result;
    const char *release_cause;
    /* For a call that does many things: picks the rule by the arguments. */
    struct syscall_rule (*variant)(const struct call *call);
};

struct syscall_rule syscall_rule_for(const struct call *call);

#endif
