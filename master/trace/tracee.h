/* A process in a ptrace stop: its memory, its registers, and system calls made in its name.
 * Functions return 0 or -errno; -ESRCH means that it has been killed. */
#ifndef TRACE_TRACEE_H
#define TRACE_TRACEE_H

#include "merge/contract/channel.h"
#include "slice/contract/journal.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

enum {
    SYSCALL_INSTRUCTION_BYTES = 2,
    SYSCALL_STOP = SIGTRAP | 0x80,
    CODE_SEGMENT_64 = 0x33,
};

/* For the program's threads. */
#define FOLLOWING_OPTIONS                                                                    \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | \
     PTRACE_O_TRACEVFORK)

/* What an injected call would disturb. */
struct loan {
    struct user_regs_struct regs;
    uint64_t signal_mask;
    bool at_syscall_entry;
    bool interrupts_calls; /* as a signal would, before they can wait */
    bool owes_stop;        /* a SIGSTOP came meanwhile */
    int signal;            /* of the stop that it was borrowed at, to be queued again */
};

struct tracee {
    pid_t pid;   /* of the thread */
    pid_t group; /* of its process, if it is one of the program's; otherwise 0 */
    int memory_fd;
    struct user_regs_struct regs; /* as last fetched; changes take tracee_store_registers */
    guest_addr syscall_site;      /* somewhere with a `syscall` instruction */
    bool at_syscall_entry;
    bool ended;      /* children_wait is yet to tell how */
    bool is_foreign; /* no descendant of superdbi's, since it comes of an attached process */
    bool is_lent;
    struct loan lent; /* a copy, for whoever finds it so after the tracer's death */
};

static inline int stop_event(int status)
{
    return status >> 16;
}

/* Needed again after each execve. */
MUST_CHECK int tracee_open_memory(struct tracee *t);

/* Returns how many bytes could be read. */
size_t tracee_read_some(const struct tracee *t, guest_addr address, void *bytes, size_t size);
MUST_CHECK int tracee_read(const struct tracee *t, guest_addr address, void *bytes, size_t size);

/* This goes through read-only private mappings too. */
int tracee_write(const struct tracee *t, guest_addr address, const void *bytes, size_t size);

/* On a new stack, which starts at `stack_pointer`. */
guest_addr tracee_find_auxiliary_vector(const struct tracee *t, guest_addr stack_pointer);

MUST_CHECK int tracee_fetch_registers(struct tracee *t);
int tracee_store_registers(const struct tracee *t);
void tracee_set_arguments(struct tracee *t, const uint64_t args[6]); /* in `regs` */
struct registers tracee_convert_registers(const struct user_regs_struct *regs);

/* Into `t->regs`; the segments' bases stay. */
void tracee_take_registers(struct tracee *t, const struct registers *registers);

MUST_CHECK int tracee_capture(const struct tracee *t, struct state_record *state);

/* The letter that /proc gives, such as 'S' for asleep; or 0 if it is gone. */
char tracee_state(const struct tracee *t);

/* The address that it has given to set_robust_list, or 0. */
guest_addr tracee_find_robust_list(const struct tracee *t);

uint64_t tracee_signal_mask(const struct tracee *t);
void tracee_set_signal_mask(const struct tracee *t, uint64_t mask);

/* The call is made afresh once the tracee runs. If it is at its entry, this one is skipped. */
int tracee_back_out_of_call(struct tracee *t);

/* The same at an entry, and it moves on to the stop at the exit. */
int tracee_leave_call(struct tracee *t);

/* Whether the processor has raised SIGSEGV or SIGTRAP, and the stop for that is yet to come. */
bool tracee_has_trap_pending(const struct tracee *t);

/* If the tracee is gone, waiting tells. */
void tracee_resume(struct tracee *t, enum __ptrace_request how, int signal);

/* Blocks until the next stop. */
MUST_CHECK int tracee_wait(struct tracee *t, int *status);

/* Between these two, signals are blocked and calls may be injected. The tracee then is as it
 * was, at a system call's entry too, and any PTRACE_INTERRUPT has been used up. `signal` is that
 * of a delivery stop, if it is to be kept. */
MUST_CHECK int tracee_borrow(struct tracee *t, struct loan *loan, int signal);
MUST_CHECK int tracee_give_back(struct tracee *t, struct loan *loan);

/* Returns the call's result or -errno. */
long tracee_call(struct tracee *t, struct loan *loan, long number, const uint64_t args[6]);

/* The same, where argument `pointer` is to point at a copy of `bytes`, which is read back. */
long tracee_call_with(struct tracee *t, struct loan *loan, long number, const uint64_t args[6],
                      size_t pointer, void *bytes, size_t size);

/* Makes it clone itself. The child is stopped, with signals blocked, and calls may be injected. */
MUST_CHECK int tracee_clone(struct tracee *parent, struct loan *loan, uint64_t flags,
                            struct tracee *child);

#define TRACEE_CALL(t, loan, number, ...) \
    tracee_call(t, loan, number, (const uint64_t[6]){__VA_ARGS__})

#endif
