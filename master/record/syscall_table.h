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
    HANDLE_EXEC,
    HANDLE_EXIT,
    HANDLE_RELEASE, /* the program cannot be followed past it, because it `release_cause` */
};

/* Memory that a call may write, at the address in argument `pointer`. Naming more than is
 * written does no harm. */
struct output {
    enum {
        OUTPUT_NONE,
        OUTPUT_FIXED,   /* `unit` bytes */
        OUTPUT_ARRAY,   /* as many units as argument `count` says */
        OUTPUT_RESULT,  /* as many units as the result says, up to argument `count` */
        OUTPUT_BITS,    /* an fd_set of `count` bits */
        OUTPUT_SIZED,   /* a socklen_t at `count`, and as many bytes as it says */
        OUTPUT_IOVEC,   /* the result's bytes, over `count` struct iovec */
        OUTPUT_MESSAGE, /* a struct msghdr, and what it points to */
    } kind : 8;
    uint8_t pointer, count;
    uint16_t unit;
};

/* The file that a call changes or locks. That matters if the program has it mapped. */
struct file_use {
    enum {
        FILE_UNUSED,
        FILE_WRITTEN,      /* the descriptor in `argument` */
        FILE_LOCKED,       /* likewise, by a lock that lasts as long as any mapping does */
        FILE_TRUNCATED,    /* the path in `argument` */
        FILE_TRUNCATED_AT, /* likewise, from the directory in the argument before */
    } kind : 8;
    uint8_t argument;
};

struct syscall_rule {
    enum handling handling;
    struct output outputs[4];
    struct file_use file;
    int skip_result;
    const char *release_cause;
    /* For a call that does many things: picks the rule by the arguments. */
    struct syscall_rule (*variant)(const struct call *call);
};

struct syscall_rule syscall_rule_for(const struct call *call);

#endif
