/* Spares lanes the translating that another has done. A further lane starts as a copy of a warm
 * one, and a lane that has fallen far behind is replaced by such a copy.
 *
 * A lane can only be copied between two jobs, and one is wanted just when all are busy. So the
 * interval waits, if a warm lane is likely to be free well before a cold one could catch up. */
#include "master/schedule/internal.h"
#include "master/schedule/policies/policies.h"

/* Below this, a copy takes as long as the translating that it spares. */
#define LEAST_LEAD_NS (30 * MILLISECOND_NS)

static uint64_t warmth_ns(const struct lane_slot *lane)
{
    return lane != NULL ? lane->warmth.counting_ns + lane->warmth.tool_ns : 0;
}

/* `behind` is NULL for a lane that does not exist yet. One that has last run another process may
 * know other code, and is kept. */
static bool is_worth_copying(const struct scheduler *s, const struct lane_slot *lane,
                             const struct lane_slot *behind)
{
    return lane->warmth.may_be_cloned && !s->cloning_fails && !s->options->careful &&
           warmth_ns(lane) >= 2 * warmth_ns(behind) + LEAST_LEAD_NS &&
           (behind == NULL || behind->last_process == lane->last_process);
}

/* Also false for a slice that is late by more than that, since it may take any time. */
static bool ends_within(const struct scheduler *s, const struct lane_slot *lane, uint64_t ns)
{
    const struct interval *interval = lane->work.interval;
    if (interval == NULL)
        return lane->work.clone != NULL;
    if (!interval->is_sealed)
        return false;
    uint64_t start_ns = lane->work.is_launched ? run_of(s, interval)->start_ns : s->now_ns;
    uint64_t end_ns = start_ns + pacing_likely_ns(&s->pacing, interval->end.native_ns);
    return MAX(end_ns, s->now_ns) - MIN(end_ns, s->now_ns) < ns;
}

static bool waits_for_copy(struct scheduler *s, const struct lane_slot *behind)
{
    EACH_LANE (lane, s) {
        if (is_worth_copying(s, lane, behind) &&
            ends_within(s, lane, (warmth_ns(lane) - warmth_ns(behind)) / 2))
            return s->awaits_clone = true;
    }
    return false;
}

/* More lanes than cores gain nothing, so they are made only while all lanes have proved cheap. One
 * that follows the master may stand still for as long as that does, and so does not count. */
static bool may_add_lane(const struct scheduler *s)
{
    size_t count = 0;
    bool are_cheap = true;
    EACH_LANE (lane, s) {
        const struct interval *interval = lane->work.interval;
        if (lane->state == SLOT_COLD || lane->is_for_trials ||
            (interval != NULL && !interval->is_sealed))
            continue;
        count++;
        are_cheap &= lane->warmth.is_known && warmth_ns(lane) < LEAST_LEAD_NS;
    }
    return (count < s->options->cores || are_cheap) && (count == 0 || room_allows_lane(s));
}

struct lane_slot *warm_pick_lane(struct scheduler *s, struct interval *interval)
{
    struct lane_slot *lane = parallel_pick_lane(s, interval);
    return lane != NULL && waits_for_copy(s, lane) ? NULL : lane;
}

bool warm_add_lane(struct scheduler *s)
{
    return may_add_lane(s) && !waits_for_copy(s, NULL) && policies_boot_lane(s);
}

static struct lane_slot *find_warmest_idle(const struct scheduler *s)
{
    struct lane_slot *found = NULL;
    EACH_LANE (lane, s) {
        if (lane->state == SLOT_IDLE && warmth_ns(lane) > warmth_ns(found))
            found = lane;
    }
    return found;
}

/* Returns a lane to turn into a copy of `original`, or NULL if the waiting intervals need none. */
static struct lane_slot *find_place(struct scheduler *s, const struct lane_slot *original)
{
    size_t waiting = 0, ready = 0;
    struct lane_slot *behind = NULL;
    EACH_INTERVAL (interval, s)
        waiting += interval->state == INTERVAL_WAITING;
    EACH_LANE (lane, s) {
        if (lane->state == SLOT_IDLE && is_worth_copying(s, original, lane))
            behind = lane;
        else
            ready +=
                lane->state == SLOT_IDLE || lane->state == SLOT_BOOTING || lane->work.clone != NULL;
    }
    if (waiting <= ready)
        return NULL;
    return behind == NULL && may_add_lane(s) ? slots_find_cold(s) : behind;
}

/* The warmest stays. */
static void give_lanes_back(struct scheduler *s)
{
    const struct lane_slot *kept = NULL;
    EACH_LANE (lane, s) {
        const struct interval *interval = lane->work.interval;
        if (lane->state != SLOT_COLD && !lane->is_for_trials &&
            !(interval != NULL && interval_is_direct(interval)) &&
            (kept == NULL || warmth_ns(lane) > warmth_ns(kept)))
            kept = lane;
    }
    EACH_LANE (lane, s) {
        if (lane->state == SLOT_IDLE && lane != kept)
            slot_discard(s, lane);
    }
}

void warm_review(struct scheduler *s)
{
    if (room_wants_lane_back(s))
        give_lanes_back(s);
    if (!s->awaits_clone)
        return;
    s->awaits_clone = false;
    for (struct lane_slot *original, *place; (original = find_warmest_idle(s)) != NULL &&
                                             is_worth_copying(s, original, NULL) &&
                                             (place = find_place(s, original)) != NULL;) {
        slot_discard(s, place);
        slot_clone(s, original, place);
    }
}
