/* The steps of attaching and of the rescue. For the files of this folder only. */
#ifndef ATTACH_STEPS_H
#define ATTACH_STEPS_H

#include "master/capture/process/process.h"

struct seized {
    struct tracee tracee; /* with its registers, but no memory_fd */
    bool is_stopped;
    bool is_suspended; /* by job control */
};

struct seizure {
    pid_t pid;
    GArray *threads; /* struct seized */
    /* A thread that this rejects runs on for a moment, and is stopped again. NULL takes any. */
    bool (*is_well_placed)(const struct tracee *t);
    struct process *enlists; /* each thread is added to it before it is stopped; or NULL */
    bool drops_sigstop;
    size_t io_workers; /* which are left alone */
    pid_t obstacle;    /* the thread that a failure is due to */
};

/* Calls that are interrupted will be made again. Returns 0, -ETIME if a thread does not stop where
 * it should, or the error of ptrace. After a failure, some may still be traced. */
MUST_CHECK int seizure_stop_all(struct seizure *seizure);

/* The text follows "cannot attach to process N:". */
_Noreturn void refuse_process(pid_t pid, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Refuses the options that have no meaning with -pid. */
void refusals_check_options(const struct options *options);

/* These refuse for what /proc tells without tracing: of the process, and of one thread. */
void refusals_check_process(pid_t pid);
void refusals_check_thread(pid_t pid, pid_t tid);

/* Refuses with the likely reason why PTRACE_SEIZE has failed with errno `cause`. */
_Noreturn void refusals_explain(pid_t pid, pid_t tid, int cause);

/* Empty if the process has none. */
struct range discovery_find_vdso(pid_t pid);

/* Why the process cannot be replayed, as the rest of a sentence that starts "it"; or NULL. */
const char *discovery_find_obstacle(pid_t pid);

/* Adds the mappings of a process whose threads are all stopped, and notes its locked files. */
void discovery_add_views(struct views *views, const struct tracee *t);

/* On failure, leaves the process as it was, and exits with a line for the user. */
void takeover_root(struct tree *tree);

/* Returns only in the tracer. The front exits when the tracer has, with the same status. */
void front_split_off(void);

/* The tracer is sent SIGHUP when the front dies. */
bool front_is_gone(void);

/* Call in the tracer. A crash or an exit then first takes the stops that are waiting, since the
 * kernel would deliver the signal of a trap whose stop nobody has taken. */
void rescue_prepare_tracer(void);

/* Call in the front. The tracer held the other end of `hangup_pipe`. Returns whether all processes
 * are alive and free. */
bool rescue_all(int hangup_pipe);

#endif
