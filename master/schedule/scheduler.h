/* Takes intervals from the master, runs each in a lane until it is verified or given up, and
 * keeps it until the merge has passed it. */
#ifndef SCHEDULE_SCHEDULER_H
#define SCHEDULE_SCHEDULER_H

#include "master/ledger.h"
#include "master/memory/files.h"
#include "master/schedule/gate.h"
#include "master/schedule/lanes/lanes.h"
#include "master/schedule/merge_link.h"
#include "master/schedule/pacing.h"

/* How long forks may keep failing before they are given up. */
#define FORK_PATIENCE_NS (20 * SECOND_NS)

/* What takes intervals in the place of the merge: a recording, or a part. */
struct outlet {
    bool keeps_snapshots; /* so that the tool is not run */
    /* Gets each strand's intervals in order, once they are done. Returns false to be given the same
     * one again later. */
    bool (*take)(struct outlet *outlet, struct interval *interval);
};

struct scheduler {
    const struct options *options;
    struct ledger *ledger;
    struct lanes lanes;
    struct merge_link *merge;
    struct outlet *outlet;            /* or NULL */
    struct gate *gate;                /* while the debugger is there; or NULL */
    const struct processor *recorded; /* in a replay; or NULL */
    struct region_sum *region_sums;   /* by region, once there are any */
    struct pacing pacing;
    const struct files *files;
    const struct windows *windows;
    UT_array *legacies;    /* NULL until there are any */
    size_t legacies_known; /* at least the first so many */
    struct strand *strands;
    struct interval *intervals; /* in order */
    uint64_t failing_since_ns;  /* forks for slices or lanes; or 0 */
    uint64_t slices_offered;    /* to -sample */
    bool serial;
    bool follows_calls; /* the tool may hook functions, and so need the calls under way */

    /* For a tool with sdbi_main and slice_end. */
    struct lane *original; /* of which all others are copies; NULL for any other tool */
    struct lane *reporter; /* which has had the latest turn of the first process; or NULL */
    enum {
        LAST_REPORT_NOT_DUE,
        LAST_REPORT_DUE,
        LAST_REPORT_RUNNING,
        LAST_REPORT_SENT
    } last_report;

    int cpuid_core;
    unsigned slices_lost_to_crashes;
    uint64_t overrun_ns; /* the CPU time of the runs that were stopped */
    bool has_lost_to_overrun;
    bool is_hurried;            /* the user has asked the program to end */
    uint64_t terminated_ns;     /* when that was first by SIGTERM; or 0 */
    bool has_spoiled_signature; /* for -fault: the first from its slice on */
    bool has_more_to_start;     /* than scheduler_dispatch has just looked at */
    bool abandoned;             /* no more slices will run */
};

static inline bool scheduler_is_recording(const struct scheduler *s)
{
    return s->outlet != NULL && s->outlet->keeps_snapshots;
}

/* Whether a child process starts with a copy of its parent's lane. */
static inline bool scheduler_copies_at_forks(const struct scheduler *s)
{
    return s->options->tool_has_main && s->original == NULL;
}

/* NULL unless the debugger is on that strand, which may be NULL too. */
static inline struct gate *scheduler_gate_of(const struct scheduler *s, const struct strand *strand)
{
    return strand != NULL && strand->process == 0 ? s->gate : NULL;
}

/* What is the same in all jobs for a slice of that process that starts from this snapshot. */
struct job scheduler_describe_job(const struct scheduler *s, uint64_t process,
                                  const struct snapshot *start);

/* For a message in which a slice asks for one of its inputs, other than the journal. */
void scheduler_answer_question(const struct scheduler *s, const struct lane *lane,
                               const struct lane_message *message,
                               const struct snapshot *reference);

/* For the master. An open interval is the master's to write to, until it is sealed. */

/* The strand lasts until the master removes it, once it has ended and the scheduler is done. */
struct strand *scheduler_add_strand(struct scheduler *s, pid_t pid, pid_t parent, uint64_t legacy);
bool scheduler_is_done_with(const struct scheduler *s, const struct strand *strand);
void scheduler_remove_strand(struct scheduler *s, struct strand *strand);

/* A child starts inside or outside the windows, as its parent is when its open interval ends.
 * Returns the legacy to start the child's strand with. If that is 0, the interval need not end.
 * `is_analysed` says that the child gets a strand at once. */
uint64_t scheduler_bequeath(struct scheduler *s, const struct strand *parent, bool is_analysed);

/* Whether the strand's next interval must be counted, or may have to be. */
bool scheduler_is_placing(const struct scheduler *s, const struct strand *strand);

/* Whether the tool will see none of the intervals that are still to come. Takes NULL too. */
bool scheduler_is_past_windows(const struct scheduler *s, const struct strand *strand);

/* Whether it is, or may turn out to be once its intervals are counted. */
bool scheduler_may_pass_windows(const struct scheduler *s, const struct strand *strand);

MUST_CHECK int scheduler_open(struct scheduler *s, struct strand *strand, struct snapshot *start,
                              const struct state_record *state, struct interval **opened);
void scheduler_seal(struct scheduler *s, struct interval *interval, struct end_record *end,
                    struct snapshot *reference);

/* How long the open interval should be, in native time. */
uint64_t scheduler_slice_ns(const struct scheduler *s, const struct interval *interval);

/* Whether a slice that follows the master has been told all that its journal holds. */
bool scheduler_wants_milestone(const struct scheduler *s, const struct interval *interval);

bool scheduler_admits_master(const struct scheduler *s);

/* Whether any slice can run, or be merged, without the master. */
bool scheduler_is_busy(const struct scheduler *s);

/* For the event loop. */

void scheduler_on_connection(struct scheduler *s);
void scheduler_on_lane_input(struct scheduler *s, struct lane *lane);
void scheduler_on_merge_input(struct scheduler *s);
void scheduler_on_exit(struct scheduler *s, pid_t pid);

/* Starts what can be started. */
void scheduler_dispatch(struct scheduler *s);

/* Call a few times a second. */
void scheduler_enforce_budgets(struct scheduler *s, bool has_program_ended);

/* For the user's SIGINT, SIGQUIT or SIGTERM. */
void scheduler_on_request_to_end(struct scheduler *s, int signal, bool has_program_ended);

/* Drops all that is in flight. The caller says why in the ledger. */
void scheduler_abandon(struct scheduler *s);

#endif
