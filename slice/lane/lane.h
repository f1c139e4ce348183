/* What a lane keeps from slice to slice, and what the files of this folder share. */
#ifndef LANE_LANE_H
#define LANE_LANE_H

#include "slice/contract/direct.h"
#include "slice/jit/jit.h"
#include "slice/lane/backing.h"
#include "slice/replay/base/source.h"

struct lane {
    const struct sdbi_tool *tool;
    struct job *job; /* NULL while the lane boots */
    struct slice_counters counters;
    pid_t tracer;
    struct lane_entry entry;
    bool has_main;
    bool shares_descriptors; /* see shared_descriptors.c */
    bool has_lost_arenas;    /* it is a new copy, made without them */
};

extern struct lane lane;

static inline bool lane_commits(void)
{
    return lane.has_main && lane.tool->slice_end != NULL;
}

/* Where an adopting process starts: on the lane's stack, with its fs and every signal
 * blocked. `file` is the lane's, or -1. */
_Noreturn void lane_adopt(int file);

/* Call these around the run of a slice. */
void lane_begin_slice(void);
_Noreturn void lane_end_slice(enum outcome outcome);

/* Ends the job. `result_fd` may be -1. */
_Noreturn void lane_finish(struct lane_message *message, int result_fd);

/* Whether a tool with a main has a thread of the kernel's, which cannot follow the lane. */
bool lane_has_stray_thread(void);
#define STRAY_THREAD                                                            \
    "the tool has left a thread running, which would be lost; join it, or use " \
    "PIN_SpawnInternalThread"

/* For a lane that cannot boot, even before main. */
_Noreturn void lane_fail_to_start(const char *cause);

/* Ends the job, or the boot, with no result. */
void lane_fail(enum outcome outcome, const char *text) __attribute__((noreturn));

/* `words` is `[tool options] -- PROGRAM [ARGS...]`. `output` is the standard output of a tool with
 * sdbi_main, and otherwise -1. That function's stack frames must last, so `finish_boot` is called
 * from within it, and does not return. */
_Noreturn void boot_tool(const char *path, char **words, int output, void (*finish_boot)(void));

/* Call the first once at boot, and the others in each process that adopts the lane. */
void sources_connect(void);
void sources_begin_job(void);
void signals_catch(void);

/* For a direct job, in place of signals_catch: tells the tracer how to call the handler. */
void signals_offer_handler(struct mailbox *mailbox);

/* proxy.c */

/* Has the program's threads run the job, makes their system calls, and finishes the job. */
_Noreturn void proxy_serve(int orders_fd);

/* Whether the caller runs in a thread of the program. */
bool proxy_is_serving(void);

/* In a thread of the program, leaves the rest of lane_finish to the proxy. Otherwise it returns. */
void proxy_take_over(const struct lane_message *message, int result_fd);

/* proxy_writes.c. The proxy calls these three, the second before each call that it makes. The last
 * returns the errno of any gathered write that has failed, or 0. */
void proxy_writes_begin(void);
void proxy_writes_flush(long next_call);
int proxy_writes_end(void);
/* In a thread of the program. */
void proxy_writes_request_flush(void);

/* proxy_calls.c: makes a call that the lane's code has begun in a thread of the program. */
int64_t proxy_make_call(struct proxy_order *order, int memory);

/* shared_descriptors.c. Call the first before the tool runs in a process. The last gives the
 * descriptor that the tool means by `fd`, or -1; `programs` is a copy of the program's, or -1. */
void shared_descriptors_reserve(void);
bool shared_descriptors_is_reserved(int fd);
int shared_descriptors_choose(int fd, int programs);

/* tracer.c */

void tracer_set_address(const char *address);

/* Moves a descriptor of the engine's above the low numbers, which are the tool's. */
int tracer_move_aside(int fd);

/* This and the rest end the process if the tracer is gone. */
void tracer_connect(void);

/* Lets child programs inherit the socket, so that the tracer can tell when they have ended. */
void tracer_lend_to_children(void);

/* Puts the tool's descriptors back under their numbers, and gives the job's own. */
void tracer_receive_job(struct job *job, int fds[JOB_FD_COUNT]);

/* Sends a message, with `fd` unless that is -1, and closes `fd`. */
void tracer_tell(const struct lane_message *message, int fd);

/* These return the descriptor that comes with the answer, or -1. */
int tracer_await_answer(struct lane_answer *answer);
int tracer_ask(enum lane_message_kind kind, uint64_t argument, struct lane_answer *answer);

/* Announces the lane, and waits until the tracer holds its memory. `file` is -1 for a segment.
 * Allocates nothing. */
_Noreturn void tracer_finish_boot(struct lane_entry entry, int file, bool commits_in_lane);

/* Sends `message` with the result, unless that is -1, and the tool's descriptors. */
_Noreturn void tracer_finish_job(struct lane_message *message, int result_fd);

/* heap.c */

/* Addresses for a shared mapping. The first returns MAP_FAILED if there is no room. */
void *heap_cover(size_t size);
void heap_uncover(struct range range);

/* Hands out no more of `range`, which ends the heap. Returns false if some of it is in use. */
bool heap_give_up(struct range range);

void heap_each_used(void (*take)(struct range range));

/* outside.c */

bool outside_can_map(void);

/* These answer as mmap does. */
void *outside_map(size_t size, int protection, int fd, off_t offset);
void *outside_map_zeros(size_t size);
void *outside_map_again(const void *address, size_t size); /* the file that is mapped there */

/* Returns false if `range` touches no such mapping. A hole in one stays mapped. */
bool outside_unmap(struct range range);
bool outside_overlaps(struct range range);

/* Call in each process that adopts the lane, unless to copy it. Returns 0 or -errno. */
int outside_lay_all(void);
const struct outside_mappings *outside_list(void);

/* huge_pages.c */

/* Call the first before a slice, and the second after it, with the page faults of its process. */
void huge_pages_make(void);
void huge_pages_note_job(uint64_t faults);

/* For a copy of a lane that lacks the arenas. */
void huge_pages_forget(void);

/* copying.c. Functions that return an int return 0 or -errno. */

/* Copies the booted image to where the heap already is. Nothing may allocate after this, or the
 * copied allocator would not match the heap. */
int copying_fill(void);

/* Makes a copy of the lane that this process has adopted, but for its stack. */
int copying_clone(struct backing *clone, bool with_arenas);

/* In a proxy: the lane goes on in a copy of itself, in that file; and then at home again. */
int copying_move_to_file(int fd);
int copying_move_back(struct backing home);

/* Whether copying would have to read all of the lane. */
bool copying_may_meet_swap(void);

/* shared_memory.c: call in each process that adopts the lane. Returns 0 or -errno. */
int shared_memory_attach(void);

#endif
