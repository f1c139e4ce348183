/* Joins a source of intervals, the lanes and a sink. It turns what happens to them into the
 * scheduler's events, carries out its actions, and decides nothing itself. */
#ifndef PIPELINE_PIPELINE_H
#define PIPELINE_PIPELINE_H

#include "master/lanes/lanes.h"
#include "master/os/memory/gauges.h"
#include "master/pipeline/journal_writer.h"
#include "master/schedule/scheduler.h"

/* The process that holds a direct interval's lane; see slice/contract/direct.h. */
struct proxy {
    int socket; /* -1 until the lane awaits a thread */
    pid_t pid;
    struct lane_entry entry;
    guest_addr mailbox;
    const int *file; /* the lane's descriptor, which is -1 for a segment or once the lane is lost */
};

/* What an interval holds, from its opening to its release. */
struct interval_data {
    struct proxy proxy; /* only of a direct interval, which has no journal and no inputs */
    struct journal_writer journal;
    struct slice_inputs inputs; /* in a replay, with no start if the slice need not run */
    uint64_t events_offset;     /* in the journal, past the records that set the slice up */
    uint64_t retained_bytes;    /* the memory that the start snapshot alone holds */
    uint64_t start_cpu_ns;      /* the master's */
    bool is_forked_within; /* so that its reference may not list all the pages that were written */
    bool is_spoiled;       /* by -fault miss */
    int result_fd;         /* of the latest run; or -1 */
};

/* What the debugger shares with the source. It concerns the first process alone. */
struct barrier {
    void (*on_seal)(struct barrier *barrier, const struct interval *interval,
                    const struct interval_end *end);
    int orders; /* under -sp 0, for the last interval that may pass, until that starts; or -1 */
    uint64_t kept_from, kept_to; /* the debugger may run these again; the end is excluded */
    bool must_forget;            /* all of those, since a file that they map is to change */
    bool is_waiting;             /* the debugger, for the open interval to be sealed */
};

/* See survey.h. */
struct survey {
    struct gauges gauges;
    uint64_t last_ns, gap_ns, least_gap_ns;
};

struct pipeline {
    struct scheduler scheduler;
    struct event_loop loop;
    struct lanes lanes;
    struct interval_source *source;
    struct interval_sink *sink;
    struct barrier *barrier; /* while the debugger is there; or NULL */
    bool is_controlled;      /* in its place, while the debugger holds a direct run */

    struct journal_pool journals;
    GArray *events; /* struct event: the one in hand, and those that its actions have led to */
    struct survey survey;
    uint64_t next_chores_ns;
    uint64_t actions_done;
    bool has_spoiled_signature; /* for -fault miss, which spoils only one */
    bool is_broken;             /* by an invariant */
};

/* From here on, a broken invariant ends the analysis and not the process. */
void pipeline_init(struct pipeline *p, const struct options *options, const struct windows *windows,
                   struct run_stats *stats);

/* Takes a step, and all that follow from it. If `now_ns` is 0, the clock is read. */
void pipeline_post(struct pipeline *p, struct event event);

/* Drops all that is in flight. Without a `cause`, the caller says why in the statistics. */
void pipeline_abandon(struct pipeline *p, const char *cause);

/* Lets so many of the first process's intervals pass. NO_END takes the barrier away. */
void pipeline_move_barrier(struct pipeline *p, uint64_t count);

/* NULL unless the debugger is on that timeline, which may be NULL too. */
static inline struct barrier *pipeline_barrier_of(const struct pipeline *p,
                                                  const struct timeline *timeline)
{
    return timeline != NULL && timeline->process == 0 ? p->barrier : NULL;
}

/* Starts what can be started. */
void pipeline_dispatch(struct pipeline *p);

/* The same, and then serves one descriptor, if one is ready by the deadline. */
void pipeline_wait(struct pipeline *p, uint64_t deadline_ns);

/* The same for a moment, and leaves all news of children for later. */
void pipeline_serve_lanes(struct pipeline *p);

/* The same where no program runs, as in a replay. It reaps the children that have ended. */
void pipeline_serve(struct pipeline *p, bool may_wait);

#endif
