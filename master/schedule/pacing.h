/* How long slices are, and when the master must wait. Pure arithmetic, with no system calls. */
#ifndef SCHEDULE_PACING_H
#define SCHEDULE_PACING_H

#include <stdbool.h>
#include <stdint.h>

/* With so few lanes, they and not the master are what a run waits for. */
#define FEW_LANES 2

struct pacing {
    uint64_t lanes;
    uint64_t fixed_slice_ns; /* 0 for adaptive */
    uint64_t memory_bytes;
    unsigned widenings; /* each halves the number of intervals that share that memory */
    bool is_recording, is_serial;
    uint64_t debugged_lanes; /* that search ahead for gdb; 0 without -appdebug */

    uint64_t native_ns, journal_bytes; /* so far */
    /* What a boundary has cost of late, in all processes. */
    uint64_t snapshot_ns, copying_ns, slice_system_ns, storing_ns;
    uint64_t worst_slowdown;
    uint64_t replayed_native_ns, lag_ns; /* of the slices that are done */
    struct recent_runs {
        uint64_t native_ns, cpu_ns, translation_ns; /* older runs count for less */
    } recent, recent_with_tool;
    struct {
        uint64_t native_ns, user_ns; /* without translating; these fade more slowly */
    } steady;
};

struct slice_times {
    uint64_t native_ns, user_ns, system_ns;
    uint64_t lag_ns;  /* how long it ran on after the master had left its interval */
    bool was_counted; /* first, so that this is its second pass */
    bool has_tool;
    uint64_t translation_ns; /* part of the other two */
};

/* What is in flight, apart from the interval that the master is in. */
struct backlog {
    uint64_t waiting, unmerged;
    uint64_t held_bytes;
    uint64_t behind_barrier; /* of the unmerged, those that wait for gdb and not for a lane */
    bool puts_off_counting;  /* of some that wait, for want of a core */
    uint64_t running;
    bool is_costly; /* in memory, so that none is to wait */
};

/* The master stood still for `snapshot_ns` at the interval's end, and took `copying_ns` to copy the
 * pages that it wrote. */
void pacing_note_interval(struct pacing *pacing, uint64_t native_ns, uint64_t snapshot_ns,
                          uint64_t copying_ns);
void pacing_note_slice(struct pacing *pacing, struct slice_times slice);

/* Whether a slice whose position is known had better count itself as the tool runs. That saves a
 * pass, but later slices can only be counted meanwhile. */
bool pacing_may_skip_counting(const struct pacing *pacing);

/* The CPU time that a slice is likely to take. */
uint64_t pacing_likely_ns(const struct pacing *pacing, uint64_t native_ns);

uint64_t pacing_slice_ns(const struct pacing *pacing);

/* How long the tracer may leave an open interval alone, if that may write `room_bytes` more. */
uint64_t pacing_review_ns(const struct pacing *pacing, uint64_t room_bytes);

/* How soon the program and its slices may have taken so much memory. */
uint64_t pacing_filling_ns(uint64_t bytes);

/* How long a thread may run without a call while others are ready. */
uint64_t pacing_turn_ns(const struct pacing *pacing);

/* The length of a slice that starts `uncounted_ns` after the last known position, from which the
 * next window is `estimated_ns` away. */
uint64_t pacing_approach_ns(const struct pacing *pacing, double estimated_ns,
                            uint64_t uncounted_ns);

/* How much the master may write or journal before its slice is cut short. */
uint64_t pacing_slice_bytes(const struct pacing *pacing);

/* The same if all lanes are to be fed. */
uint64_t pacing_narrowest_slice_bytes(const struct pacing *pacing);

/* The likely CPU times of an interval with its boundary, and of a direct run in its place. */
struct interval_costs {
    uint64_t master_ns, slice_ns, direct_ns;
};

struct interval_costs pacing_find_costs(const struct pacing *pacing, uint64_t native_ns,
                                        uint64_t copying_ns, uint64_t written_bytes);

/* After each interval: shares the memory among fewer, or more. */
void pacing_review_width(struct pacing *pacing, struct interval_costs costs, bool is_cramped);

/* The size at which a journal ends its interval, even with memory to spare. */
uint64_t pacing_journal_bytes(const struct pacing *pacing);

bool pacing_admits_master(const struct pacing *pacing, struct backlog backlog);

/* The CPU time after which a slice is suspected of having run past its end. */
uint64_t pacing_expected_ns(const struct pacing *pacing, uint64_t master_ns, bool is_wary);

/* What no sound slice exceeds: in blocks; and with no tool, in translated code and in all. */
uint64_t pacing_most_blocks(uint64_t master_ns);
uint64_t pacing_trial_ns(uint64_t master_ns);
uint64_t pacing_trial_total_ns(uint64_t master_ns);

/* Whether a slice may have done in its time what the master did in its own. */
bool pacing_explains_master(uint64_t master_user_ns, uint64_t slice_cpu_ns, uint64_t traps);

#endif
