/* The job runner: boots lanes, starts a job in one, answers its questions, and takes the lane back.
 * slice/contract/job.h has the protocol. Its clients, the pipeline and the debugger, decide what is
 * to run where. */
#ifndef LANES_LANES_H
#define LANES_LANES_H

#include "master/base/options.h"
#include "master/os/event_loop.h"
#include "master/os/processor.h"
#include "master/ptrace/snapshot.h"
#include "slice/contract/job.h"

/* All that running a slice takes. */
struct slice_inputs {
    struct snapshot *start, *reference;
    int journal;
    uint64_t journal_bytes; /* that the slice may read */
};

/* A copy holds its snapshots and its descriptor until it is released. One with no start is empty.
 */
struct slice_inputs slice_inputs_copy(const struct slice_inputs *inputs);
void slice_inputs_release(struct slice_inputs *inputs);

struct lane;

struct lane_client {
    /* Gets what the runner cannot answer itself, and closes `fd`, which may be -1. After
     * LANE_BOOTED and LANE_FINISHED the lane is idle again, or cold if it is no longer sound. */
    void (*on_message)(struct lane *lane, const struct lane_message *message, int fd);

    /* Its process has gone without a word, so it is cold. */
    void (*on_lost)(struct lane *lane, const char *cause);
};

/* The client embeds it, and keeps it for good. */
struct lane {
    struct lanes *pool;
    const struct lane_client *client;
    bool has_tool;
    enum {
        LANE_COLD,
        LANE_BOOTING,
        LANE_IDLE,
        LANE_BUSY
    } state;
    struct lane_entry entry;
    void *segment; /* attached only to keep it alive; or NULL */
    int file;      /* in the place of that; or -1 */
    struct descriptors tool_fds;
    struct descriptor_numbers tool_numbers;

    /* Of the process that has it now. */
    pid_t pid;
    int socket; /* -1 until that connects */
    struct watcher watcher;
    struct job job;
    const struct slice_inputs *inputs; /* NULL unless it runs a slice */
    int orders;                        /* the debugger's socket, until the slice has it; or -1 */
    struct lane *clone;                /* that it is making, or NULL */

    struct lane *next;
};

struct lanes {
    const struct options *options;
    struct event_loop *loop;
    int windows_fd;
    int output; /* the standard output of a tool with sdbi_main; or -1 */

    /* What slices may ask about the program. */
    const struct files *files;
    const struct processor *recorded; /* in a replay; or NULL */
    struct stored_processor recorded_processor;
    int cpuid_core;

    struct lane *list;
    int listener, directory;
    struct watcher watcher;
    char address[64];
    GArray *lifelines; /* sockets that the processes which sdbi_main starts inherit */
};

/* lanes.c. Call with the first four members set. */
MUST_CHECK int lanes_open(struct lanes *lanes);

/* Discards all lanes, and waits for what sdbi_main has started, such as a gzip behind a pipe. */
void lanes_close(struct lanes *lanes);

/* Call for each child that has ended. */
void lanes_on_exit(struct lanes *lanes, pid_t pid);

/* The lane starts cold. */
void lanes_add(struct lanes *lanes, struct lane *lane, const struct lane_client *client,
               bool has_tool);

/* `answer` may be NULL, and `fd` -1. */
void lane_answer(const struct lane *lane, const struct lane_answer *answer, int fd);

/* Kills its process, if any, and lets its memory go. It may be booted again. */
void lane_discard(struct lane *lane);

/* launch.c. Each starts a process, whose end the client hears of. */

/* The ids are those that sdbi_main is told. `words` run from the tool's path to the program's last
 * argument; NULL stands for superdbi's own. */
MUST_CHECK int lane_boot(struct lane *lane, pid_t program, pid_t parent, char **words);

/* Both are idle again when `lane` says LANE_BOOTED. */
MUST_CHECK int lane_clone(struct lane *lane, struct lane *clone);

/* For a job that needs no snapshot. The runner fills in what is the same in all jobs. */
MUST_CHECK int lane_start_job(struct lane *lane, struct job job);

/* `process` is a fork of the start snapshot, and is killed on failure. `inputs` must last until the
 * job ends. On success the runner takes over `orders`, which may be -1. */
MUST_CHECK int lane_start_slice(struct lane *lane, struct job job, struct tracee *process,
                                const struct slice_inputs *inputs, int orders);

#endif
