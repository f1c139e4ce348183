/* A system call that the program is making. */
#ifndef RECORD_CALL_H
#define RECORD_CALL_H

#include "master/trace/tracee.h"

#include <sys/stat.h>

#define LARGEST_TRANSFER (2 * GIB - PAGE_BYTES) /* the kernel's */

struct call {
    long number;
    uint64_t args[6];
    struct registers before;
    int64_t result;
    uint32_t set_bits;          /* of each of select's sets, that it may write */
    bool has_changed_arguments; /* in the registers; `args` stay the program's */
};

/* What must happen before a call may go ahead, from least to most. */
enum plan {
    PLAN_JOURNAL,
    PLAN_CUT,   /* end the slice at the call, and start the next after it */
    PLAN_DRAIN, /* and make the call wait until no slice is left that sees its file */
};

enum {
    CALL_PATH_BYTES = 4096 + 64,
};

/* The arguments of fork, vfork, clone and clone3 are all given in this order. */
enum {
    CLONE_FLAGS,
    CLONE_PARENT_TID = 2,
    CLONE_CHILD_TID,
    CLONE_PIDFD_PLACE,
};

enum {
    RESTART_ALWAYS = -513,         /* the kernel's ERESTARTNOINTR */
    RESTART_UNLESS_HANDLED = -514, /* ERESTARTNOHAND */
    RESTART_FROM_BLOCK = -516,     /* ERESTART_RESTARTBLOCK: it goes on as restart_syscall */
};

enum { /* which older headers lack */
    PRCTL_SET_MEMORY_MERGE = 67,
    PRCTL_GET_MEMORY_MERGE,
};

/* Reads a call from the registers at its entry. */
struct call call_from_entry(const struct tracee *t);

/* The kernel gets other arguments, and the program finds its own again afterwards. */
void call_change_arguments(struct tracee *t, struct call *call, const uint64_t args[6]);
void call_restore_arguments(struct tracee *t, struct call *call);

/* At an entry: the kernel makes no call, and leaves rax as it is. */
void call_skip(struct tracee *t);

static inline bool call_failed(const struct call *call)
{
    return call->result < 0 && call->result > -4096;
}

/* A signal has come, and the kernel will start the call again unless a handler runs. */
bool call_will_restart(int64_t result);

/* For a thread that the tracer has interrupted. A call that has failed with EINTR for it is made
 * again, unless a handler runs first. */
void call_undo_interruption(struct tracee *t);

/* Returns how many bytes could be read. Unlike tracee_read_some, it stops at memory that the
 * program can neither read nor write, where no call can have written. */
size_t call_read_output(const struct tracee *t, guest_addr address, void *bytes, size_t size);

/* The kernel reads and writes an fd_set in words. */
static inline uint64_t call_set_bytes(uint32_t bits)
{
    return ((uint64_t)bits + 63) / 64 * sizeof(uint64_t);
}

/* The size of the thread's descriptor table. */
uint32_t call_descriptor_slots(const struct tracee *t);

/* Each writes a path by which the tracer reaches what the program means. */
void call_descriptor_path(const struct tracee *t, uint64_t fd, char path[CALL_PATH_BYTES]);
void call_file_path(const struct tracee *t, int directory_fd, guest_addr name,
                    char path[CALL_PATH_BYTES]);

#endif
