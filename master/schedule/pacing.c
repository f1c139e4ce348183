#include "master/schedule/pacing.h"

#include "master/host.h"
#include "slice/contract/machine.h"

#include <math.h>
#include <sys/param.h>

#define FIRST_SLICE_NS (10 * MILLISECOND_NS)
#define RECORDED_SCALE_NS (50 * MILLISECOND_NS)
#define DEBUGGED_SLICE_NS (25 * MILLISECOND_NS)
#define LEAST_LAG 0.5
#define SURE_SHARE 0.5

enum {
    /* The master's fork is followed by the slice's, and by two exits. */
    SNAPSHOT_COST_FACTOR = 3,
    /* Beyond this many times a boundary's cost, longer slices gain nothing. */
    LONGEST_SLICE_FACTOR = 200,
    /* Memory is divided as if there were at most this many lanes; with more, some stand idle. */
    LANES_TO_FEED = 8,
    FEW_LANES = 2,
};

void pacing_note_interval(struct pacing *pacing, uint64_t native_ns, uint64_t snapshot_ns,
                          uint64_t copying_ns)
{
    pacing->snapshot_ns = (pacing->snapshot_ns + snapshot_ns) / 2;
    pacing->copying_ns = (pacing->copying_ns + copying_ns) / 2;
    pacing->native_ns += native_ns;
}

void pacing_note_slice(struct pacing *pacing, struct slice_times slice)
{
    pacing->worst_slowdown = MAX(pacing->worst_slowdown, (slice.user_ns + slice.system_ns) /
                                                             (slice.native_ns + FIRST_SLICE_NS));
    pacing->slice_system_ns = (pacing->slice_system_ns + slice.system_ns) / 2;
    pacing->replayed_native_ns += slice.was_counted ? 0 : slice.native_ns;
    pacing->lag_ns += slice.lag_ns;
}

void pacing_note_passes(struct pacing *pacing, uint64_t counting_ns, uint64_t analysis_ns)
{
    pacing->counting_ns = pacing->counting_ns / 2 + counting_ns;
    pacing->analysis_ns = pacing->analysis_ns / 2 + analysis_ns;
}

/* Up to this ratio, the backlog that the master is allowed keeps the other lanes busy. */
bool pacing_may_skip_counting(const struct pacing *pacing)
{
    return pacing->analysis_ns < 3 * pacing->counting_ns;
}

/* A slice copies the pages that the master did, and compares them. Its own time tells more, but
 * comes later. */
static uint64_t boundary_cost_ns(const struct pacing *pacing)
{
    return SNAPSHOT_COST_FACTOR * pacing->snapshot_ns + pacing->copying_ns +
           MAX(pacing->slice_system_ns, pacing->copying_ns * 3 / 2);
}

/* For each unit of a slice's length. Even one that has kept up may meet new code. */
static double lag(const struct pacing *pacing)
{
    return fmax(LEAST_LAG,
                (double)pacing->lag_ns / (double)(pacing->replayed_native_ns + FIRST_SLICE_NS));
}

/* A recording may be replayed on any number of lanes, so it gets more slices: 280 in 1,000 s. They
 * are long enough that the master loses little to them, and that storing them keeps up. */
static uint64_t recorded_slice_ns(const struct pacing *pacing)
{
    uint64_t least = MAX(16 * (pacing->snapshot_ns + pacing->copying_ns), 2 * pacing->storing_ns);
    return MAX(MAX(FIRST_SLICE_NS, least),
               (uint64_t)sqrt((double)RECORDED_SCALE_NS * (double)pacing->native_ns));
}

/* Slices of length L = k * sqrt(t) make 2 * sqrt(T) / k boundaries in a run of any length T. Half
 * of their cost is the master's, and delays the run however many lanes there are. The last slices
 * end L * lag after the master, and about half of that is lost. The sum is least at
 * k = sqrt(2 * cost / lag). With few lanes, their half delays the run too, and few cores stand idle
 * at the end. The weight for that case is from measurement, and the optimum is flat up to 16. */
uint64_t pacing_slice_ns(const struct pacing *pacing)
{
    if (pacing->fixed_slice_ns != 0)
        return pacing->fixed_slice_ns;
    if (pacing->debugged_lanes > 0) /* each step back runs a slice again */
        return MAX(DEBUGGED_SLICE_NS, 4 * boundary_cost_ns(pacing));
    if (pacing->is_recording)
        return recorded_slice_ns(pacing);
    double cost = (double)boundary_cost_ns(pacing), weight = pacing->lanes <= FEW_LANES ? 6 : 2;
    double best = sqrt(weight * cost * (double)pacing->native_ns / lag(pacing));
    return MAX(FIRST_SLICE_NS, (uint64_t)fmin(best, cost * LONGEST_SLICE_FACTOR));
}

uint64_t pacing_turn_ns(const struct pacing *pacing)
{
    return MIN(pacing_slice_ns(pacing), MAX(FIRST_SLICE_NS, 4 * boundary_cost_ns(pacing)));
}

/* The slice that holds a window's start runs twice, and the second time without express code. So
 * slices shrink as that comes near, by steps that allow for a poor estimate. */
uint64_t pacing_approach_ns(const struct pacing *pacing, double estimated_ns, uint64_t uncounted_ns)
{
    double sure_ns = SURE_SHARE * estimated_ns - (double)uncounted_ns;
    return (uint64_t)fmin(fmax(sure_ns, (double)MAX(FIRST_SLICE_NS, boundary_cost_ns(pacing) / 2)),
                          (double)pacing_slice_ns(pacing));
}

/* Each written page is held twice: by the snapshot before, and by the slice. */
uint64_t pacing_slice_bytes(const struct pacing *pacing)
{
    return pacing->memory_bytes / (2 * (MIN(pacing->lanes, LANES_TO_FEED) + 2));
}

bool pacing_admits_master(const struct pacing *pacing, struct backlog backlog)
{
    if (backlog.unmerged == 0)
        return true;
    /* The second limit holds while one slow slice keeps the later ones from being merged. */
    return backlog.waiting < MAX(2, pacing->lanes / 4) &&
           backlog.gated <= pacing->debugged_lanes + 1 &&
           backlog.unmerged - backlog.gated < 4 * pacing->lanes + 4 &&
           backlog.held_bytes + 2 * pacing_slice_bytes(pacing) <= pacing->memory_bytes;
}

/* Too little costs a trial, and never a slice. The floor is for translating. */
uint64_t pacing_expected_ns(const struct pacing *pacing, uint64_t master_ns, bool is_wary)
{
    uint64_t slowdown = pacing->replayed_native_ns > 0 ? pacing->worst_slowdown + 1 : 4;
    return (is_wary ? SECOND_NS / 10 : SECOND_NS) + 3 * slowdown * master_ns;
}

/* Above what any processor runs: three branches a cycle at 6 GHz. */
uint64_t pacing_most_blocks(uint64_t master_ns)
{
    return 20 * (master_ns + MILLISECOND_NS);
}

/* The worst code takes half of this: a loop of one cycle, or stores in code that checks itself. */
uint64_t pacing_trial_ns(uint64_t master_ns)
{
    return SECOND_NS / 10 + 32 * master_ns;
}

uint64_t pacing_trial_total_ns(uint64_t master_ns)
{
    return 10 * SECOND_NS + 1000 * master_ns;
}

/* A slice does all that the master did in user mode, and more. The factor allows for a slower core,
 * a busy sibling and remote memory; the floor for the kernel's ticks; and the rest for traps, which
 * a virtual machine may charge to user time. */
bool pacing_explains_master(uint64_t master_user_ns, uint64_t slice_cpu_ns, uint64_t traps)
{
    return master_user_ns <= 8 * slice_cpu_ns + 40 * MILLISECOND_NS + traps * MILLISECOND_NS / 10;
}
