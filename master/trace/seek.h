/* Moves a running program from wherever it was stopped to the start of a block, if it can to one
 * that overwrites the flags unread. A hardware breakpoint takes it to the block's branch, past
 * any `rep`, and a single step over that. Its memory is not touched. */
#ifndef TRACE_SEEK_H
#define TRACE_SEEK_H

#include "master/trace/tracee.h"

struct seek {
    enum {
        SEEK_IDLE,
        SEEK_RUNNING,
        SEEK_STEPPING,
        SEEK_STEPPING_BRANCH
    } state;
    unsigned blocks_left;
};

enum seek_result {
    SEEK_ARRIVED,
    SEEK_UNDER_WAY, /* resume it with seek_resume_request */
    SEEK_GAVE_UP,   /* a system call or the like comes first */
};

enum seek_result seek_begin(struct seek *seek, const struct tracee *t);

/* Whether the signal is the seek's own. If so, call seek_continue. */
bool seek_owns_signal(const struct seek *seek, const siginfo_t *info);
enum seek_result seek_continue(struct seek *seek, const struct tracee *t);

void seek_cancel(struct seek *seek, const struct tracee *t);

enum __ptrace_request seek_resume_request(const struct seek *seek);

#endif
