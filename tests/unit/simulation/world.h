/* A made-up world for the scheduler: a program, lanes and a sink that act in a random order, and
 * fail at random. The world knows what each slice should be told, and checks every action. */
#ifndef SIMULATION_WORLD_H
#define SIMULATION_WORLD_H

#include "master/schedule/scheduler.h"

enum {
    PROCESSES_MAX = 6,
    INTERVALS_MAX = 40, /* of a process */
    LANES_MAX = 64,
};

/* Ends the run. The message names the rule that the scheduler has broken. */
#define REQUIRE(w, condition, rule) ((condition) ? (void)0 : world_fail(w, rule))

enum tool_kind {
    TOOL_PLAIN,
    TOOL_FORKING,   /* sdbi_main */
    TOOL_COMMITTING /* sdbi_main and slice_end */
};

/* What a seed decides before the run. Chances are in percent. */
struct scenario {
    enum tool_kind tool;
    bool is_serial, is_replay;
    struct schedule_rules rules;
    unsigned failure_chance;
    bool fails_once; /* no interval fails twice, and nothing fails that cannot be run again */
    bool is_debugged, is_shared, is_interrupted, is_surveyed;
    uint64_t forks_fail_from, forks_fail_until; /* in ns */
};

/* The truth about an interval, and what has happened to it. */
struct interval_data {
    struct process *process;
    struct interval *interval; /* NULL before it is opened, and once it is released */
    struct position start;
    struct tally tally;
    uint64_t call_at_start, call_at_end; /* the one frame that the tool's hooks need; or 0 */
    uint64_t held_bytes, slice_bytes;
    bool is_sealed, ends_at_exec;
    bool has_tool;             /* no earlier slice has sent it away */
    enum tool_request request; /* which its slice makes */
    struct process *awaited;   /* the child that it waits for before it can end; or NULL */
    unsigned runs, failures, deliveries, commits;
    bool has_good_result; /* from its latest run */
    bool is_analysed;     /* that result has become part of the total */
};

struct process {
    struct timeline timeline;
    struct process *parent;
    uint64_t fork_index; /* of the parent's first interval after the fork */
    struct interval_data intervals[INTERVALS_MAX];
    uint64_t length, opened, taken;
    struct position position;
    uint64_t call;
    bool has_tool, is_parked, has_ended, is_forgotten, is_closed;
    struct process *newest_child;
};

struct fake_lane {
    struct lane_slot *slot;
    enum {
        FAKE_COLD,
        FAKE_BOOTING,
        FAKE_IDLE,
        FAKE_RUNNING,
        FAKE_ASKING, /* to commit */
        FAKE_ENDING,
    } state;
    struct job job;
    struct interval_data *data; /* NULL unless it runs a slice */
    struct fake_lane *clone;
    enum {
        FATE_SOUND,
        FATE_SLOW,
        FATE_DIVERGES,
        FATE_CRASHES,
        FATE_VANISHES,
        FATE_HANGS,
        FATES
    } fate;
    uint64_t start_ns, call;
    bool is_stopped, may_commit, has_sent_log;
    bool holds_file; /* which the tool has opened */

    /* The tool's state, under a serial policy: it has seen that process's slices before `next`. */
    const struct process *seen;
    uint64_t next;
};

/* How often things have happened, over all runs; so that a test can tell that they do. */
#define WORLD_COUNTS(X) \
    X(exact_runs)       \
    X(slices)           \
    X(second_runs)      \
    X(lost_slices)      \
    X(wrong_guesses)    \
    X(trials)           \
    X(hangs_stopped)    \
    X(failed_forks)     \
    X(forks)            \
    X(execs)            \
    X(clones)           \
    X(warm_clones)      \
    X(lost_clones)      \
    X(commits) X(skipped) X(self_counted) X(followers) X(waits_for_memory) X(abandoned_runs)

struct world_counts {
#define DECLARE_COUNT(name) uint64_t name;
    WORLD_COUNTS(DECLARE_COUNT)
#undef DECLARE_COUNT
};

struct world {
    uint32_t seed;
    GRand *random;
    struct scenario scenario;
    struct options options;
    struct windows *windows;
    struct run_stats stats;
    struct scheduler scheduler;
    GArray *events;
    struct world_counts *counts;

    uint64_t now_ns, barrier, lanes_allowed, memory_allowed;
    struct process processes[PROCESSES_MAX];
    size_t process_count;
    struct fake_lane lanes[LANES_MAX];
    size_t lane_count;
    struct interval_data *in_sink; /* one that takes intervals in order */
    bool is_hurried, has_run_ended;
    unsigned last_reports;
};

/* world.c */

/* Fails the test if the scheduler breaks a rule. */
void world_run(uint32_t seed, struct world_counts *counts);

_Noreturn void world_fail(const struct world *w, const char *rule);
void world_post(struct world *w, struct event event);

/* From 0 to before `end`. */
static inline uint64_t roll(struct world *w, uint64_t end)
{
    return (uint64_t)g_rand_int_range(w->random, 0, (int)end);
}

static inline bool happens(struct world *w, unsigned percent)
{
    return roll(w, 100) < percent;
}

/* scenario.c */
void scenario_choose(struct world *w);

/* These let one party take one step, and return false if it has none to take. */
bool program_step(struct world *w, struct process *p);
bool fake_lane_step(struct world *w, struct fake_lane *lane);

/* program.c */
void program_start(struct world *w);
bool program_is_alone(const struct world *w);

/* Whether the tool must be shown any of it. */
bool program_must_show(const struct world *w, const struct interval_data *data);

/* fake_lanes.c: for an action that has a lane. */
void fake_lane_perform(struct world *w, const struct action *action);

#endif
