/* A stretch of the master's run, from when it starts until its result is merged. */
#ifndef SCHEDULE_INTERVAL_H
#define SCHEDULE_INTERVAL_H

#include "master/record/journal_writer.h"
#include "master/schedule/positions/call_checks.h"
#include "master/trace/snapshot.h"
#include "slice/contract/job.h"

enum interval_state {
    INTERVAL_WAITING, /* for its end, and then for a lane */
    INTERVAL_RUNNING,
    INTERVAL_COUNTED, /* this and the next wait until those before have their positions */
    INTERVAL_UNCOUNTABLE,
    INTERVAL_UNCHECKED, /* it has finished, and waits for its guesses about calls to be checked */
    INTERVAL_DONE,
};

/* The intervals of one process. */
struct strand {
    uint64_t process; /* its number */
    pid_t pid, parent;
    const struct views *views; /* NULL in a replay */
    uint64_t opened, placed, merged;
    struct position position; /* of the first interval that is not placed */
    double ns_for_an_offset;  /* of late; or 0 */
    uint64_t awaited_legacy;  /* which gives the first position; or 0 */
    uint64_t longest_ns;      /* of the latest intervals that have ended at timer boundaries */
    struct known_calls calls;
    size_t live;
    bool has_named_outsider, has_named_loop;
    bool is_heir;       /* its lane is a copy of its parent's */
    bool is_to_exit;    /* its tool has said so */
    bool ended_at_exec; /* its latest interval */
    bool has_ended;     /* it opens no more */
    enum {
        REPORT_NOT_BEGUN,
        REPORT_RUNNING,
        REPORT_SENT
    } report;
    struct strand *prev, *next;
};

struct interval {
    struct strand *strand;
    uint64_t index, entry; /* its number in the strand, and in the ledger */
    enum interval_state state;
    enum pass pass;
    bool is_counted; /* and so needs to find its end no more */
    bool has_tally;  /* which has placed the next */
    struct tally tally;
    struct position position;
    char *cause_of_loss;  /* INTERVAL_UNCOUNTABLE */
    UT_array region_sums; /* from the run in progress */
    struct call_check calls;
    unsigned failed_runs;
    bool has_had_trial; /* in the run in progress; see watchdog.c */
    bool is_audited;
    bool has_strayed;       /* a run of it has diverged, or missed its end */
    uint64_t block_limit;   /* which the trial has shown; or 0 */
    uint64_t start_cpu_ns;  /* the master's */
    struct snapshot *start; /* in a replay, NULL if the slice need not run */
    bool is_handed_out;     /* by the outlet, which is storing it */
    bool is_before_part;    /* and so is at most counted */
    bool starts_image;      /* it is the first after an execve */
    bool awaits_turn;
    bool is_forked_within; /* so that its reference may not list all the pages that were written */
    struct journal_writer journal;
    uint64_t events_offset; /* past the records that set the slice up */

    /* For a slice that starts before it is sealed. */
    bool is_alone; /* the program has no other process */
    uint64_t published_bytes, published_ns;

    int result_fd; /* of one that is done, and is not sealed or waits for the outlet; or -1 */

    /* Known once it is sealed. */
    bool sealed;
    enum end_kind end_kind;
    bool flows_on;   /* the next interval starts in the very state that this one ends in */
    bool is_spoiled; /* by -fault miss */
    struct snapshot *reference;
    uint64_t native_ns;
    uint64_t user_ns;        /* by the kernel's ticks; 0 if it is not known */
    uint64_t longest_ns;     /* see struct interval_facts */
    uint64_t written_bytes;  /* what a slice must copy for itself */
    uint64_t retained_bytes; /* what the start snapshot alone holds */

    struct interval *prev, *next;
};

/* All that running a sealed interval takes. It holds its snapshots and its descriptor. */
struct slice_inputs {
    struct snapshot *start, *reference; /* with no start, it holds nothing */
    int journal;
    uint64_t journal_bytes;
};

struct slice_inputs slice_inputs_copy(const struct slice_inputs *inputs);
void slice_inputs_release(struct slice_inputs *inputs);
struct slice_inputs interval_copy_inputs(struct interval *interval);

/* Whether an execve has left these. After one that has failed, rax holds the error and rcx an
 * address. */
static inline bool registers_start_image(const struct registers *registers)
{
    return registers->gpr[RAX] == 0 && registers->gpr[RCX] == 0;
}

/* Starts the journal with `state`. Returns NULL and sets `err` on failure. */
struct interval *interval_open(struct strand *strand, uint64_t entry, struct snapshot *start,
                               const struct state_record *state, int *err);

/* Ends the journal. `reference` may be NULL. */
void interval_seal(struct interval *interval, struct end_record *end, struct snapshot *reference);

uint64_t interval_held_bytes(const struct interval *interval);

void interval_free(struct interval *interval);

#endif
