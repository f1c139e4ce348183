/* A process in a ptrace stop: its memory, its registers, and system calls made in its name.
 * Functions return 0 or -errno; -ESRCH means that it has been killed. */
#ifndef PTRACE_TRACEE_H
#define PTRACE_TRACEE_H

#include "master/os/children.h"
#include "slice/contract/journal.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/user.h>
#include <sys/wait.h>

enum {
    SYSCALL_INSTRUCTION_BYTES = 2,
    SYSCALL_STOP = SIGTRAP | 0x80,
    CODE_SEGMENT_64 = 0x33,
};

/* Results of an interrupted call that only a tracer sees. The kernel then restarts the call. */
enum {
    RESTART_BY_ACTION = -512, /* the kernel's ERESTARTSYS: after a handler, only with SA_RESTART */
    RESTART_ALWAYS = -513,    /* ERESTARTNOINTR */
    RESTART_UNLESS_HANDLED = -514, /* ERESTARTNOHAND */
    RESTART_FROM_BLOCK = -516,     /* ERESTART_RESTARTBLOCK: it goes on as restart_syscall */
};

static inline bool is_restart_code(int64_t result)
{
    return result == RESTART_BY_ACTION || result == RESTART_ALWAYS ||
           result == RESTART_UNLESS_HANDLED || result == RESTART_FROM_BLOCK;
}

static inline bool is_interruption(int64_t result)
{
    return result == -EINTR || is_restart_code(result);
}

/* For the program's threads. */
#define FOLLOWING_OPTIONS                                                                    \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | \
     PTRACE_O_TRACEVFORK)

/* What injected calls disturb, saved until they are done. */
struct injection {
    bool is_open;
    struct user_regs_struct regs;
    uint64_t signal_mask;
    bool at_syscall_entry;
    bool interrupts_calls; /* each injected call is interrupted before it can wait */
    bool owes_stop;        /* a SIGSTOP came meanwhile */
    int signal;            /* of the delivery stop that it began at, to be queued again */
};

struct tracee {
    pid_t pid;  /* of the thread */
    pid_t tgid; /* of its process, if it is one of the program's; otherwise 0 */
    int memory_fd;
    struct user_regs_struct regs; /* as last fetched; changes take tracee_store_registers */
    guest_addr syscall_site;      /* somewhere with a `syscall` instruction */
    bool at_syscall_entry;
    bool ended;      /* it has died; its status is set aside for children_wait */
    bool is_foreign; /* an attached process or its copy, so no descendant of superdbi's */
    bool has_filter; /* of seccomp, which lets calls with tracee_passphrase through */
    struct injection injection; /* in a clone that the tracer has made, it stays open for good */
};

/* Needed again after each execve. */
MUST_CHECK int tracee_open_memory(struct tracee *t);

/* Closes `memory_fd`. Each access then opens one of its own, so the process must not execute. */
void tracee_spare_descriptor(struct tracee *t);

/* Returns a further descriptor for the caller to close, or -1. */
int tracee_open_memory_anew(const struct tracee *t);

/* Returns how many bytes could be read. */
size_t tracee_read_some(const struct tracee *t, guest_addr address, void *bytes, size_t size);
/* The same, and faster for whole pages. After an execve it reads the new image at once. */
size_t tracee_read_pages(const struct tracee *t, guest_addr address, void *bytes, size_t size);
MUST_CHECK int tracee_read(const struct tracee *t, guest_addr address, void *bytes, size_t size);

/* An unsigned number of up to 8 bytes; 0 if it cannot be read. */
uint64_t tracee_read_number(const struct tracee *t, guest_addr address, size_t size);

/* This goes through read-only private mappings too. */
int tracee_write(const struct tracee *t, guest_addr address, const void *bytes, size_t size);

/* On a new stack, which starts at `stack_pointer`. */
guest_addr tracee_find_auxiliary_vector(const struct tracee *t, guest_addr stack_pointer);

MUST_CHECK int tracee_fetch_registers(struct tracee *t);
int tracee_store_registers(const struct tracee *t);
void tracee_set_arguments(struct tracee *t, const uint64_t args[6]); /* in `regs` */
struct registers tracee_convert_registers(const struct user_regs_struct *regs);

/* Puts them in `t->regs`, but for the segments' bases. */
void tracee_take_registers(struct tracee *t, const struct registers *registers);

MUST_CHECK int tracee_capture(const struct tracee *t, struct state_record *state);

/* The letter that /proc gives, such as 'S' for asleep; or 0 if it is gone. */
char tracee_state(const struct tracee *t);

/* The address that the thread has given to set_robust_list, or 0. */
guest_addr tracee_find_robust_list(const struct tracee *t);

/* The kernel writes to each such lock when the thread exits. */
bool tracee_holds_robust_locks(const struct tracee *t);

uint64_t tracee_signal_mask(const struct tracee *t);
void tracee_set_signal_mask(const struct tracee *t, uint64_t mask);

/* Rewinds the thread, so that it makes its call afresh. At an entry, the present one is skipped. */
int tracee_back_out_of_call(struct tracee *t);

/* The same at an entry, and then runs the thread on to the stop at the exit. */
int tracee_leave_call(struct tracee *t);

/* At an entry: stores `regs`, and runs the thread on to the stop at the exit with no call made. */
MUST_CHECK int tracee_skip_call(struct tracee *t);

/* For a thread whose `regs` are as at a call's entry: runs it from its instruction to that stop. */
MUST_CHECK int tracee_enter_call(struct tracee *t);

/* A random number. As a call's last argument, it marks the call as the tracer's. An mmap of
 * a file needs that argument, and so has the number's high half above its descriptor. */
uint64_t tracee_passphrase(void);

/* Whether an instruction has raised a signal, and the stop for that is yet to come. */
bool tracee_has_trap_pending(const struct tracee *t);

/* Never fails: if the tracee is gone, the next wait says so. */
void tracee_resume(struct tracee *t, enum __ptrace_request how, int signal);

/* Blocks until the next stop. */
MUST_CHECK int tracee_wait(struct tracee *t, int *status);

/* Between these two, signals are blocked and calls may be injected; they do not nest. Afterwards
 * the tracee is as it was, even at a call's entry, but any PTRACE_INTERRUPT has been used up.
 * `signal` is that of a delivery stop, if it is to be queued again. */
MUST_CHECK int tracee_begin_injection(struct tracee *t, int signal);
int tracee_end_injection(struct tracee *t);

/* Returns the call's result or -errno. */
long tracee_call(struct tracee *t, long number, const uint64_t args[6]);

/* The same, where argument `pointer` is to point at a copy of `bytes`, which is read back. */
long tracee_call_with(struct tracee *t, long number, const uint64_t args[6], size_t pointer,
                      void *bytes, size_t size);

/* Reads or sets a resource limit. Once the tracee has become another user, we may lack the right;
 * a call is then injected, within an injection or not. */
int tracee_get_limit(struct tracee *t, int resource, struct rlimit *limit);
int tracee_set_limit(struct tracee *t, int resource, struct rlimit limit);

/* Raises a soft limit to the hard one, and returns them as they were. */
struct rlimit tracee_lift_limit(struct tracee *t, int resource);

/* Leaves a delivery stop, with the signal pending once more. */
void tracee_requeue_signal(struct tracee *t, int signal);

/* Injects a clone. The child is stopped, with signals blocked, and calls may be injected. */
MUST_CHECK int tracee_clone(struct tracee *parent, uint64_t flags, struct tracee *child);

/* Kills a clone that tracee_clone has made with no exit signal, and has its parent reap it. */
void tracee_end_clone(struct tracee *parent, struct tracee *clone);

/* Begins an injection, makes one call, and ends it. Returns the call's result or -errno. */
long tracee_inject(struct tracee *t, long number, const uint64_t args[6]);

#define TRACEE_INJECT(t, number, ...) tracee_inject(t, number, (const uint64_t[6]){__VA_ARGS__})
#define TRACEE_CALL(t, number, ...) tracee_call(t, number, (const uint64_t[6]){__VA_ARGS__})

#endif
