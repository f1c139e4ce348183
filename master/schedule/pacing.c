#include "master/schedule/pacing.h"

#include "master/host.h"
#include "slice/contract/machine.h"

#include <math.h>
#include <sys/param.h>

#define FIRST_SLICE_NS (10 * MILLISECOND_NS)

/* A written page is copied by the master, copied by the slice, compared and freed. */
#define WRITTEN_PAGE_COST_NS 8000

enum {
    /* The master's fork is followed by the slice's, and by two exits. */
    SNAPSHOT_COST_FACTOR = 4,
    /* Beyond this many times a boundary's cost, longer slices gain nothing. */
    LONGEST_SLICE_FACTOR = 200,
    /* Memory is divided as if there were at most this many lanes; with more, some stand idle. */
    LANES_TO_FEED = 8,
    LEAST_SLOWDOWN = 2,
};

void pacing_note_interval(struct pacing *pacing, uint64_t native_ns, uint64_t snapshot_ns,
                          uint64_t written_bytes)
{
    uint64_t cost =
        SNAPSHOT_COST_FACTOR * snapshot_ns + written_bytes / PAGE_BYTES * WRITTEN_PAGE_COST_NS;
    pacing->boundary_cost_ns = (pacing->boundary_cost_ns + cost) / 2;
    pacing->native_ns += native_ns;
}

void pacing_note_slice(struct pacing *pacing, uint64_t native_ns, uint64_t slice_ns)
{
    pacing->worst_slowdown = MAX(pacing->worst_slowdown, slice_ns / (native_ns + FIRST_SLICE_NS));
    pacing->replayed_native_ns += native_ns;
    pacing->replaying_ns += slice_ns;
}

/* For a light tool, the slices are taken to be as slow as they are when they share a core. */
static double slowdown(const struct pacing *pacing)
{
    return fmax(LEAST_SLOWDOWN, (double)pacing->replaying_ns /
                                    (double)(pacing->replayed_native_ns + FIRST_SLICE_NS));
}

/* A run of length T in slices of length L pays cost * T / L for boundaries, spread over the lanes,
 * and waits about half of the last slice, L * slowdown / 2. The sum is least at
 * L = sqrt(2 * cost * T / (lanes * slowdown)). The best guess for T is twice the time so far. */
uint64_t pacing_slice_ns(const struct pacing *pacing)
{
    if (pacing->fixed_slice_ns != 0)
        return pacing->fixed_slice_ns;
    double cost = (double)pacing->boundary_cost_ns, run = 2 * (double)pacing->native_ns;
    double best = sqrt(2 * cost * run / ((double)MIN(pacing->lanes, 2) * slowdown(pacing)));
    return MAX(FIRST_SLICE_NS, (uint64_t)fmin(best, cost * LONGEST_SLICE_FACTOR));
}

uint64_t pacing_turn_ns(const struct pacing *pacing)
{
    return MIN(pacing_slice_ns(pacing), MAX(FIRST_SLICE_NS, 4 * pacing->boundary_cost_ns));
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
           backlog.unmerged < 4 * pacing->lanes + 4 &&
           backlog.held_bytes + 2 * pacing_slice_bytes(pacing) <= pacing->memory_bytes;
}

/* Too tight a budget costs a second run, and never exactness. With a certain end, only a slice
 * that has diverged into an endless loop needs one at all. */
uint64_t pacing_budget_ns(const struct pacing *pacing, uint64_t native_ns, bool end_is_certain)
{
    uint64_t budget = 2 * SECOND_NS + native_ns * MAX(200, 20 * pacing->worst_slowdown);
    return end_is_certain ? 30 * budget : budget;
}
