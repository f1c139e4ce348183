/* How the tracer and a lane take turns in a thread of the program, for a direct job.
 *
 * The lane is a coroutine. The tracer sends a stopped thread to its door, with the program's vector
 * registers in place and all else in the mailbox's notes. The lane hands the thread back by the
 * call SYSCALL_HAND_OVER, again with the program's vector registers. It may go on in any thread.
 *
 * Every other system call of the lane's is made by the proxy: the process that has adopted the lane
 * for this job, and holds its descriptors. The proxy also finishes the job.
 */
#ifndef CONTRACT_DIRECT_H
#define CONTRACT_DIRECT_H

/* No kernel has these. The lane repeats them until a tracer has taken them. */
#define SYSCALL_HAND_OVER 0x5db1
#define SYSCALL_LEAVE_HANDLER 0x5db2 /* with its ucontext */

/* With the start and the end of a further extent, which the tracer is to map in the program. */
#define SYSCALL_GROW 0x5db3

#ifndef __ASSEMBLER__

#include "slice/contract/briefing.h"
#include "slice/contract/journal.h"

#include <signal.h>

/* Why the lane hands its thread back. */
enum hand_over {
    HAND_OVER_CALL,    /* the pc is past a `syscall`, which is yet to be made */
    HAND_OVER_CALL_32, /* the same for int 0x80 */
    HAND_OVER_INPUT,   /* cpuid, rdtsc or their kin is at the pc, and has been counted */
    HAND_OVER_FAULT,   /* the instruction at the pc faults, or cannot be translated */
    HAND_OVER_PAGE,    /* the instruction at the pc waits for a page; see enum page_task */
    HAND_OVER_YIELD,   /* as the tracer has asked */
    HAND_OVER_SPIN,    /* the thread waits for another */
    HAND_OVER_VERDICT, /* on a NOTE_SIGNAL */
    HAND_OVER_STOP,    /* for gdb */
    HAND_OVER_END,     /* the job is over */
    HAND_OVER_LOST,    /* the same, but amid a block, so the program's registers are not known */
    HAND_OVER_EXIT,    /* the same again, since the tool wants the process ended */
};

/* What the thread is to do natively, after HAND_OVER_PAGE. */
enum page_task {
    PAGE_TASK_FINISH,        /* the instruction, which has been counted */
    PAGE_TASK_FINISH_UNSEEN, /* the same, though the tool had more to do there */
    PAGE_TASK_STEP,          /* one repetition, and the lane does the rest */
};

/* What has happened since the lane last ran. */
struct note {
    enum {
        NOTE_REGISTERS,
        NOTE_THREAD,
        NOTE_RETURN,  /* of a system call */
        NOTE_CODE,    /* the range has changed. It may have been, or may have become, executable */
        NOTE_FILE,    /* the file with that inode has been written */
        NOTE_SIGNAL,  /* one that the lane intercepts is about to be delivered */
        NOTE_HANDLER, /* the thread is about to run a signal's handler */
        NOTE_SPIN_SITE, /* as in a journal */
        NOTE_END,
    } kind;
    union {
        struct registers registers;
        struct thread_record thread;
        struct event_record call;
        struct mapping_record code;
        uint64_t inode;
        struct {
            guest_addr site;
            uint32_t length;
        } spin;
        struct {
            siginfo_t info;
            bool has_handler;
        } signal;
        struct {
            struct range frame;
            bool is_for_fault;
        } handler;
        struct {
            bool hands_down_calls;
        } end;
    };
};

enum {
    OUTSIDE_MAPPINGS_MAX = 32,
    NOTES_MAX = 1 << 16, /* each thread takes one when its process ends */
};

enum {
    FAULTS_AT_CPUID = 1,
    FAULTS_AT_TIMESTAMP = 2,
};

/* What the tool shares with other processes. It lies over a part of the lane. */
struct outside_mappings {
    size_t count;
    struct outside_mapping {
        struct range range;
        struct range taken; /* that, before any of it was unmapped */
        uint64_t offset;
        int protection;
        int fd;      /* of the proxy; or -1 */
        int segment; /* if there is no file */
    } list[OUTSIDE_MAPPINGS_MAX];
};

/* It lies in the lane, which the tracer has attached too. */
struct mailbox {
    /* From the lane, once. */
    uint64_t door, fs_base;
    uint64_t signal_handler, signal_return; /* as for sigaction; the tracer plays the kernel */
    struct range signal_stack;
    guest_addr shared_memory; /* where the tool's shared segment belongs, if it has one */
    struct outside_mappings outside;
    guest_addr extents; /* the lane's struct extents */

    /* From the lane, at each hand-over. */
    enum hand_over reason;
    bool has_registers; /* or else the thread keeps those that it came with */
    struct registers registers;
    volatile bool is_at_rest; /* until the next thread has come in */
    uint64_t intercepted;     /* a mask of signals */
    enum page_task page_task;
    bool awaits_return; /* of a function that the tool has called, which cannot return natively */
    bool delivers;      /* HAND_OVER_VERDICT */

    /* From the tracer, at any time. */
    volatile uint32_t wants_yield;
    volatile bool heeds_spins;  /* it wants HAND_OVER_SPIN */
    volatile bool lacks_memory; /* the code cache is to stay small */

    /* From the tracer, before each entry. The lane empties the list. */
    uint32_t faults_at;    /* the instructions that the program has asked the kernel to trap */
    bool may_read_counter; /* the lane itself carries out rdtsc, which is not trapped */
    size_t note_count;
    struct note notes[NOTES_MAX];

    struct briefing briefing; /* in a job that is debugged */
};

/* The tracer's own signals for the lane's handler. The first makes translated code look at
 * `wants_yield` soon; with SI_KERNEL, the thread sleeps in a page fault, and yields at once. */
#define SIGNAL_TO_YIELD SIGURG
#define SIGNAL_OF_TICK SIGPROF

/* Over the socket that comes with LANE_AWAITS_THREAD. A call is answered with its int64_t result.
 */
struct proxy_order {
    enum {
        PROXY_TAKE_MEMORY, /* with a descriptor whose offsets are the program's addresses */
        PROXY_MOVE, /* the lane, which is at rest, to the file that comes with this; answered */
        PROXY_CALL,
        PROXY_QUERY, /* a call about a descriptor; with the program's of that number, if it has one
                      */
        PROXY_FINISH,
    } kind;
    pid_t thread;               /* which has made the call */
    struct registers registers; /* just after the `syscall` */

    bool is_closed_on_exec; /* the program's descriptor; its copy has a flag of its own */
};

#endif

#endif
