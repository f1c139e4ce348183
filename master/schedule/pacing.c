#include "master/schedule/pacing.h"

#include "slice/contract/machine.h"
#include "tools/base/macros.h"

#include <glib.h>
#include <math.h>

#define FIRST_SLICE_NS (10 * MILLISECOND_NS)
#define RECORDED_SCALE_NS (50 * MILLISECOND_NS)
#define DEBUGGED_SLICE_NS (25 * MILLISECOND_NS)
#define REVIEW_COST_NS (500 * 1000)
#define SHORTEST_REVIEW_NS (10 * MILLISECOND_NS)
#define LONGEST_REVIEW_NS (50 * MILLISECOND_NS)
#define FIRST_JOURNAL_BYTES (6 * MIB)
#define LARGEST_JOURNAL_BYTES (256 * MIB)
#define NEW_JOURNALS_NS_A_BYTE 1.5 /* to make and free the pages of three */
#define LEAST_LAG 0.5
#define SURE_SHARE 0.5

enum {
    /* The master's fork is followed by the slice's, and by two exits. */
    SNAPSHOT_COST_FACTOR = 3,
    /* Beyond this many times a boundary's cost, longer slices gain nothing. */
    LONGEST_SLICE_FACTOR = 200,
    /* Memory is divided as if there were at most this many lanes; with more, some stand idle. */
    LANES_TO_FEED = 8,
    /* Up to this many times the master's time, a tool is light. Counting takes about 1.5. */
    LIGHT_TOOL_SLOWDOWN = 4,
    LIGHT_TOOL_SLOWDOWN_IN_FEW_LANES = 6,
    /* So many more may wait, if the master's core is the only one left to count them on. */
    INTERVALS_BEFORE_COUNTING = 3,
    MOST_BYTES_WRITTEN_IN_NS = 10, /* to pages that must first be copied or cleared */
    BYTES_COMPARED_IN_NS = 4,
    FEWEST_SHARES = 2, /* of the memory: the open interval's, and that of the one before */
};

void pacing_note_interval(struct pacing *pacing, uint64_t native_ns, uint64_t snapshot_ns,
                          uint64_t copying_ns)
{
    pacing->snapshot_ns = (pacing->snapshot_ns + snapshot_ns) / 2;
    pacing->copying_ns = (pacing->copying_ns + copying_ns) / 2;
    pacing->native_ns += native_ns;
}

static void add_run(struct recent_runs *runs, struct slice_times slice)
{
    uint64_t cpu_ns = slice.user_ns + slice.system_ns;
    runs->native_ns = runs->native_ns / 2 + slice.native_ns;
    runs->cpu_ns = runs->cpu_ns / 2 + cpu_ns;
    runs->translation_ns = runs->translation_ns / 2 + MIN(slice.translation_ns, cpu_ns);
}

void pacing_note_slice(struct pacing *pacing, struct slice_times slice)
{
    add_run(&pacing->recent, slice);
    if (slice.has_tool)
        add_run(&pacing->recent_with_tool, slice);
    pacing->steady.native_ns += slice.native_ns - pacing->steady.native_ns / 8;
    pacing->steady.user_ns +=
        excess(slice.user_ns, slice.translation_ns) - pacing->steady.user_ns / 8;
    pacing->worst_slowdown = MAX(pacing->worst_slowdown, (slice.user_ns + slice.system_ns) /
                                                             (slice.native_ns + FIRST_SLICE_NS));
    pacing->slice_system_ns = (pacing->slice_system_ns + slice.system_ns) / 2;
    pacing->replayed_native_ns += slice.was_counted ? 0 : slice.native_ns;
    pacing->lag_ns += slice.lag_ns;
}

/* Up to this slowdown, the backlog that the master is allowed keeps the other lanes busy. The first
 * slices are short and cold, and say little. */
bool pacing_may_skip_counting(const struct pacing *pacing)
{
    const struct recent_runs *runs = &pacing->recent_with_tool;
    uint64_t slowdown =
        pacing->lanes <= FEW_LANES ? LIGHT_TOOL_SLOWDOWN_IN_FEW_LANES : LIGHT_TOOL_SLOWDOWN;
    return pacing->lanes == 1 ||
           runs->cpu_ns - runs->translation_ns < slowdown * (runs->native_ns + 3 * FIRST_SLICE_NS);
}

uint64_t pacing_likely_ns(const struct pacing *pacing, uint64_t native_ns)
{
    return (uint64_t)((double)native_ns * (double)pacing->recent.cpu_ns /
                      (double)(pacing->recent.native_ns + 1));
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
 * at the end. The optimum for that case is flat, and the flatter the less the slices lag. Its long
 * end is taken, which spares the master copy-on-write faults. */
uint64_t pacing_slice_ns(const struct pacing *pacing)
{
    if (pacing->fixed_slice_ns != 0)
        return pacing->fixed_slice_ns;
    if (pacing->debugged_lanes > 0) /* each step back runs a slice again */
        return MAX(DEBUGGED_SLICE_NS, 4 * boundary_cost_ns(pacing));
    if (pacing->is_recording)
        return recorded_slice_ns(pacing);
    double cost = (double)boundary_cost_ns(pacing);
    double weight = pacing->lanes <= FEW_LANES ? fmax(6, 12 / lag(pacing)) : 2;
    double best = sqrt(weight * cost * (double)pacing->native_ns / lag(pacing));
    return MAX(FIRST_SLICE_NS, (uint64_t)fmin(best, cost * LONGEST_SLICE_FACTOR));
}

/* A look that journals a progress point costs the master a time C, and a run ends half a period P
 * after its last one. In a run of length T, the sum of the two is least at P = sqrt(2 * C * T). */
uint64_t pacing_review_ns(const struct pacing *pacing, uint64_t room_bytes)
{
    uint64_t best = (uint64_t)sqrt(2.0 * REVIEW_COST_NS * (double)pacing->native_ns);
    return CLAMP(MIN(best, room_bytes / MOST_BYTES_WRITTEN_IN_NS), SHORTEST_REVIEW_NS,
                 LONGEST_REVIEW_NS);
}

/* By summed resident sizes, a new page counts in the master, a snapshot and a slice. And a busy
 * host may wake the tracer late. */
uint64_t pacing_filling_ns(uint64_t bytes)
{
    return MAX(MILLISECOND_NS, bytes / 8 / MOST_BYTES_WRITTEN_IN_NS);
}

uint64_t pacing_turn_ns(const struct pacing *pacing)
{
    return MIN(pacing_slice_ns(pacing), MAX(FIRST_SLICE_NS, 4 * boundary_cost_ns(pacing)));
}

/* The slice that holds a window's start runs twice, and the second time without tier 2. So
 * slices shrink as that comes near, by steps that allow for a poor estimate. */
uint64_t pacing_approach_ns(const struct pacing *pacing, double estimated_ns, uint64_t uncounted_ns)
{
    double sure_ns = SURE_SHARE * estimated_ns - (double)uncounted_ns;
    return (uint64_t)fmin(fmax(sure_ns, (double)MAX(FIRST_SLICE_NS, boundary_cost_ns(pacing) / 2)),
                          (double)pacing_slice_ns(pacing));
}

static uint64_t count_shares(const struct pacing *pacing, unsigned widenings)
{
    return MAX(FEWEST_SHARES, (MIN(pacing->lanes, LANES_TO_FEED) + 2) >> widenings);
}

/* Each written page is held twice: by the snapshot before, and by the slice. */
uint64_t pacing_slice_bytes(const struct pacing *pacing)
{
    return pacing->memory_bytes / (2 * count_shares(pacing, pacing->widenings));
}

uint64_t pacing_narrowest_slice_bytes(const struct pacing *pacing)
{
    return pacing->memory_bytes / (2 * count_shares(pacing, 0));
}

struct interval_costs pacing_find_costs(const struct pacing *pacing, uint64_t native_ns,
                                        uint64_t copying_ns, uint64_t written_bytes)
{
    const double slowdown = (double)(pacing->steady.user_ns + FIRST_SLICE_NS) /
                            (double)(pacing->steady.native_ns + FIRST_SLICE_NS);
    const uint64_t direct_ns = (uint64_t)(fmax(1, slowdown) * (double)native_ns);
    return (struct interval_costs){.master_ns = native_ns + copying_ns + pacing->snapshot_ns,
                                   .slice_ns = direct_ns + copying_ns * 3 / 2 +
                                               SNAPSHOT_COST_FACTOR * pacing->snapshot_ns +
                                               written_bytes / BYTES_COMPARED_IN_NS,
                                   .direct_ns = direct_ns};
}

/* A program mostly writes the same pages again, so an interval that may write twice as much is far
 * more than twice as long. Where boundaries cost much, that gains more than the further lanes do.
 */
void pacing_review_width(struct pacing *pacing, struct interval_costs costs, bool is_cramped)
{
    const uint64_t boundary_ns = costs.slice_ns - costs.direct_ns;
    if (is_cramped && boundary_ns > costs.direct_ns / 2)
        pacing->widenings += count_shares(pacing, pacing->widenings) > FEWEST_SHARES;
    else if (is_cramped && boundary_ns < costs.direct_ns / 32)
        pacing->widenings -= pacing->widenings > 0;
}

/* A journal's file is used again, so the master pays for new pages only in the few that are in
 * flight. That cost goes with their size S, and that of boundaries with 1 / S. The upper limit
 * keeps the lanes busy with a program that only reads. */
uint64_t pacing_journal_bytes(const struct pacing *pacing)
{
    if (pacing->fixed_slice_ns != 0 || pacing->is_recording || pacing->is_serial)
        return LARGEST_JOURNAL_BYTES;
    double cost = (double)(2 * pacing->snapshot_ns + pacing->copying_ns);
    uint64_t best = (uint64_t)sqrt((double)pacing->journal_bytes * cost / NEW_JOURNALS_NS_A_BYTE);
    return CLAMP(best, FIRST_JOURNAL_BYTES, LARGEST_JOURNAL_BYTES);
}

bool pacing_admits_master(const struct pacing *pacing, struct backlog backlog)
{
    if (backlog.unmerged == 0)
        return true;
    if (backlog.is_costly && backlog.running + backlog.waiting >= pacing->lanes)
        return false;
    /* The second limit holds while one slow slice keeps the later ones from being merged. */
    return backlog.waiting < MAX(2, pacing->lanes / 4) +
                                 (backlog.puts_off_counting ? INTERVALS_BEFORE_COUNTING : 0) &&
           backlog.behind_barrier <= pacing->debugged_lanes + 1 &&
           backlog.unmerged - backlog.behind_barrier < 4 * pacing->lanes + 4 &&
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
