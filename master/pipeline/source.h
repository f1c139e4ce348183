/* Where intervals come from: the live program in master/capture, or a recording. A source gives the
 * pipeline these functions, and calls those below. */
#ifndef PIPELINE_SOURCE_H
#define PIPELINE_SOURCE_H

#include "master/pipeline/pipeline.h"

struct source_status {
    bool is_alone;          /* the program is one process */
    bool is_drain_wanted;   /* see struct scheduler */
    bool has_program_ended; /* though its last slices may not have */
    bool is_exhausted;      /* no more intervals will come */
    bool is_asked_to_end;   /* by a signal of the user's */
};

struct interval_source {
    struct source_status (*get_status)(const struct interval_source *source);

    /* One round of the event loop, in which the source may open and seal intervals. */
    void (*advance)(struct interval_source *source);

    /* Only a source that runs the program has these four. */

    /* `status` is from waitpid. Returns false if `pid` is none of the program's. */
    bool (*take_status)(struct interval_source *source, pid_t pid, int status);

    /* Adds to the run's problems what may have made the slice fail. */
    void (*explain_loss)(struct interval_source *source, const struct interval *interval);

    /* For the debugger: kills the program, or detaches from one that superdbi has not started. */
    void (*end_program)(struct interval_source *source);

    struct program_control *control; /* see control.h */

    /* Only one that can go back has the rest, with which the debugger reads the first process. */

    /* How that interval ends; or NULL if there is no such. */
    const struct slice_entry *(*describe)(const struct interval_source *source, uint64_t index);

    /* The caller releases the inputs. `state` gets the registers at the start. */
    struct slice_inputs (*unpack)(struct interval_source *source, uint64_t index,
                                  struct state_record *state);

    /* Opens and seals the intervals before `end`. */
    void (*supply)(struct interval_source *source, uint64_t end);

    /* The stored file that the program knew by that name; or -1. */
    int (*open_file)(struct interval_source *source, const char *path);
};

/* `inheritance` is from source_fork, or 0. */
struct timeline *source_start_process(struct pipeline *p, pid_t pid, pid_t parent,
                                      uint64_t inheritance);
void source_end_process(struct pipeline *p, struct timeline *timeline);

/* Frees it, once scheduler_is_done_with it. */
void source_forget_process(struct pipeline *p, struct timeline *timeline);

/* Returns what the child inherits. Unless that is 0, the parent's open interval must end now.
 * `is_analysed` says that the child gets a timeline at once. */
uint64_t source_fork(struct pipeline *p, struct timeline *parent, bool is_analysed);

/* Starts a journal with `state`, which the source writes to until it seals the interval. It should
 * let the master run only while scheduler_admits_master. Returns NULL and sets `err` on failure. */
struct interval *source_open(struct pipeline *p, struct timeline *timeline, struct snapshot *start,
                             const struct state_record *state, int *err);

/* Ends the journal with `record`. The sizes and the kind in `end` are filled in here. `reference`
 * may be NULL. The interval may be freed at once. */
void source_seal(struct pipeline *p, struct interval *interval, struct end_record *record,
                 struct snapshot *reference, struct interval_end end);

/* The same for an interval that the program is to run in a lane. It may do so from when the
 * interval's proxy has a socket, and must have left the lane when the interval is sealed. */
struct interval *source_open_direct(struct pipeline *p, struct timeline *timeline,
                                    const char *cause, const struct registers *registers);
void source_seal_direct(struct pipeline *p, struct interval *interval, struct interval_end end);

/* Whether a slice that follows the master has been told all that the journal holds. */
bool source_needs_progress_point(const struct pipeline *p, const struct interval *interval);

/* Whether an execve has left these. After one that has failed, rax holds the error and rcx an
 * address. */
static inline bool registers_start_image(const struct registers *registers)
{
    return registers->gpr[RAX] == 0 && registers->gpr[RCX] == 0;
}

#endif
