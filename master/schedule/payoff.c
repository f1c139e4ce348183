/* Whether slices still pay, for a process that may write more than an interval is allowed to.
 *
 * Each interval's time is set against what a direct run of it would have taken. The process goes
 * direct once it has lost a sixteenth of its time so far, and tries slices again when it has run
 * for sixteen times that loss. So all such tries together cost about an eighth. Times are CPU
 * times, on which other users of the host have little effect. */
#include "master/schedule/internal.h"

#define LEAST_LOSS_NS (20 * MILLISECOND_NS)
#define DIRECT_CALL_NS 20000 /* for its two stops */

enum {
    TIME_FOR_A_LOSS = 16,
    BYTES_UNPROTECTED_IN_NS = 8, /* after a fork, each page takes a fault even with no copy */
};

static uint64_t count_lanes(const struct scheduler *s)
{
    uint64_t count = 0;
    EACH_LANE (lane, s)
        count += lane->state != SLOT_COLD && !lane->is_for_trials;
    return room_allows_lane(s) ? s->pacing.lanes : MAX(count, 1);
}

static struct interval_costs find_costs(const struct scheduler *s, const struct memory_use *use)
{
    struct interval_costs costs =
        pacing_find_costs(&s->pacing, use->native_ns, use->copying_ns, use->written_bytes);
    costs.direct_ns += use->events * DIRECT_CALL_NS;
    return costs;
}

/* Slices that are only a little slower are kept, since they can run again if they fail. */
static int64_t find_gain_ns(const struct scheduler *s, const struct memory_use *use)
{
    const struct interval_costs costs = find_costs(s, use);
    const uint64_t in_flight = s->pacing.memory_bytes / (2 * use->written_bytes + 1);
    const uint64_t lanes = CLAMP(in_flight, 1, count_lanes(s));
    const uint64_t sliced_ns = MAX(MAX(costs.master_ns, costs.slice_ns / lanes),
                                   (costs.master_ns + costs.slice_ns) / s->options->cores);
    return (int64_t)(costs.direct_ns + costs.direct_ns / 8) - (int64_t)sliced_ns;
}

static int64_t find_bearable_loss_ns(const struct payoff *payoff)
{
    return (int64_t)(LEAST_LOSS_NS + payoff->work_ns / TIME_FOR_A_LOSS);
}

static bool is_tight(const struct scheduler *s, const struct memory_use *use)
{
    return !slicing_of(s)->keeps_state &&
           use->fork.bytes[GAUGE_SUMMED] > pacing_narrowest_slice_bytes(&s->pacing);
}

void payoff_note_interval(struct scheduler *s, const struct interval *interval)
{
    struct payoff *payoff = &interval->timeline->payoff;
    const struct interval_end *end = &interval->end;
    if (interval_is_direct(interval)) {
        payoff->work_ns += end->native_ns;
        payoff->direct_ns += end->native_ns;
        return;
    }
    const struct memory_use use = {end->fork, .written_bytes = end->written_bytes,
                                   .native_ns = end->native_ns, .copying_ns = end->copying_ns,
                                   .events = end->events};
    const struct interval_costs costs = find_costs(s, &use);
    const int64_t gain_ns = find_gain_ns(s, &use);
    payoff->work_ns += costs.direct_ns;
    if (gain_ns > 0 || end->is_cramped || is_tight(s, &use))
        payoff->lead_ns = MIN(payoff->lead_ns + gain_ns, find_bearable_loss_ns(payoff));
    pacing_review_width(&s->pacing, costs, end->is_cramped);
}

void payoff_note_opening(const struct interval *interval)
{
    struct payoff *payoff = &interval->timeline->payoff;
    if (!interval_is_direct(interval) && payoff->direct_ns > 0)
        *payoff = (struct payoff){.work_ns = payoff->work_ns};
}

bool payoff_is_lost(const struct scheduler *s, const struct timeline *timeline,
                    const struct memory_use *use)
{
    const struct payoff *payoff = &timeline->payoff;
    const int64_t gain_ns = use->native_ns > 0 && is_tight(s, use) ? find_gain_ns(s, use) : 0;
    return payoff->direct_ns == 0 && payoff->lead_ns + gain_ns < -find_bearable_loss_ns(payoff);
}

bool payoff_may_try_again(const struct timeline *timeline, const struct memory_use *use)
{
    const struct payoff *payoff = &timeline->payoff;
    const uint64_t loss_ns = (uint64_t)MAX(-payoff->lead_ns, (int64_t)LEAST_LOSS_NS) +
                             use->fork.bytes[GAUGE_SUMMED] / BYTES_UNPROTECTED_IN_NS;
    return payoff->direct_ns >= TIME_FOR_A_LOSS * loss_ns;
}
