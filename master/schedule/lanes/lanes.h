/* The master's side of the lanes: booting them, and handing them from process to process. */
#ifndef SCHEDULE_LANES_H
#define SCHEDULE_LANES_H

#include "master/options.h"
#include "master/schedule/interval.h"
#include "slice/contract/job.h"

struct lane {
    enum {
        LANE_COLD,
        LANE_PROMISED, /* to a child process, as a copy of its parent's */
        LANE_BOOTING,  /* or being copied */
        LANE_IDLE,
        LANE_KEPT, /* it gets no slices */
        LANE_BUSY
    } state;
    int number;
    bool is_for_trials;    /* it has no tool, and is no part of -spmp; see watchdog.c */
    struct strand *owner;  /* under -sp 0, whose state it holds; or NULL */
    uint64_t last_process; /* whose code it has translated last */
    struct lane_entry entry;
    void *segment; /* attached only to keep it alive */
    struct descriptors tool_fds;
    struct {
        uint64_t legacy;             /* which the child's strand will come with */
        const struct strand *parent; /* NULL once it is clear that it has none to give */
        uint64_t index;              /* of the parent's first interval after the fork */
    } promise;
    struct descriptor_numbers tool_numbers;

    /* Of the process that has it now. */
    pid_t pid;
    int socket; /* -1 until that connects */
    struct job job;
    struct interval *interval; /* NULL if it is reporting, or its interval has been dropped */
    struct lane *copy;         /* that it is making, or NULL */
    bool awaits_journal;
    enum {
        TURN_NONE,
        TURN_AWAITED,
        TURN_HELD
    } turn;
    uint64_t start_ns;

    struct lane *prev, *next;
};

struct lanes {
    struct lane *list;
    size_t count, limit;
    int poller; /* an epoll descriptor; a lane's socket is added with the lane as its data */
    int listener;
    int directory, windows_fd;
    int output;         /* for a tool with sdbi_main; or -1 */
    UT_array lifelines; /* sockets that the processes which sdbi_main starts inherit */
    char address[64];
    const struct options *options;
};

/* Makes the first lane, which is cold. */
MUST_CHECK int lanes_init(struct lanes *lanes, const struct options *options, int windows_fd,
                          int output, int poller);

struct lane *lanes_add(struct lanes *lanes);

/* Returns a cold lane, or NULL if there is none and the limit allows no more. */
struct lane *lanes_find_cold(struct lanes *lanes);

/* There is one, which is made when it is first asked for. */
struct lane *lanes_for_trials(struct lanes *lanes);

/* Call when the listener is readable. Returns the lane whose process has connected, or NULL. */
struct lane *lanes_accept(struct lanes *lanes);

struct lane *lanes_find_process(const struct lanes *lanes, pid_t pid);

/* The ids are those that sdbi_main is told. */
MUST_CHECK int lane_boot(struct lanes *lanes, struct lane *lane, pid_t program, pid_t parent);
MUST_CHECK int lane_copy(struct lane *from, struct lane *to);

/* Call for LANE_BOOTED, which may come from a lane that has made a copy. */
MUST_CHECK int lane_finish_boot(struct lanes *lanes, struct lane *lane,
                                const struct lane_message *message, struct descriptors *received);

/* Sends `process`, a stopped child of a snapshot, to the lane's entry. Kills it on failure. */
MUST_CHECK int lane_hand_to(struct lane *lane, struct tracee *process);

/* Starts a process that is no slice in the lane. */
MUST_CHECK int lane_hand_to_new_process(struct lane *lane);

/* Sends `job` to the lane's process, which has connected. The descriptors may be -1. */
void lane_send_job(const struct lanes *lanes, struct lane *lane, int journal_fd, int orders);

/* `answer` may be NULL, and `fd` -1. */
void lane_answer(const struct lane *lane, const struct lane_answer *answer, int fd);

/* Takes the lane back with the tool's descriptors. Returns the result's descriptor, or -1. */
int lane_take_back(struct lanes *lanes, struct lane *lane, const struct lane_message *message,
                   struct descriptors *received);

/* Discards all lanes, and waits for what sdbi_main has started, such as a gzip behind a pipe. */
void lanes_finish(struct lanes *lanes);

/* Kills its process, if any, and lets its memory go. It may be booted again. */
void lane_discard(struct lanes *lanes, struct lane *lane);

#endif
