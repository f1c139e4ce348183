/* Keeps snapshots, slices and lanes within the memory that is left.
 *
 * The room is measured, and so allows for the program's growth and for others. What the intervals
 * in flight have yet to take is worked out. A process always keeps enough in hand to end its
 * interval and have that replayed, since only then can it go direct. */
#include "master/schedule/internal.h"

/* For what the program and its slices take between two surveys. */
#define RESERVE_BYTES (24 * MIB)
#define LEAST_BUDGET_BYTES (16 * MIB)
#define GROWN_LANE_BYTES (64 * MIB)    /* what any may soon take */
#define LARGEST_LANE_BYTES (512 * MIB) /* any more is likely the program's own shared memory */
/* A fork of so much is worth a wait of the master's, since schedulers count each one in full. */
#define LARGE_FORK_BYTES (128 * MIB)

enum {
    ROOM_FOR_A_LANE = 3, /* in lanes, since all of them grow */
};

/* What intervals have yet to take, by one gauge. */
struct claims {
    uint64_t snapshots, slices, largest_slice;
};

/* A lane that has grown large grows in large steps. */
static uint64_t find_reserve(const struct scheduler *s)
{
    return MAX(RESERVE_BYTES, s->memory.lane_bytes / 4);
}

/* A slice writes what the master has. If it looks ahead, it may copy as many pages again. */
static uint64_t find_slice_bytes(const struct scheduler *s, enum gauge gauge,
                                 struct amounts first_fork, const struct memory_use *use)
{
    const uint64_t copies = MIN(use->written_bytes, first_fork.bytes[GAUGE_SUMMED]);
    return use->fork.bytes[gauge] + (gauge == GAUGE_REAL     ? use->written_bytes + copies
                                     : gauge == GAUGE_SUMMED ? s->memory.lane_bytes
                                                             : 0);
}

static void add_slice(struct claims *claims, uint64_t bytes)
{
    claims->slices += bytes;
    claims->largest_slice = MAX(claims->largest_slice, bytes);
}

/* `use` is the latest that is known of the interval. */
static void add_interval(const struct scheduler *s, struct claims *claims, enum gauge gauge,
                         const struct interval *interval, const struct memory_use *use)
{
    const uint64_t bytes = find_slice_bytes(s, gauge, interval->first_fork, use);
    claims->snapshots += interval->is_sealed ? 0 : use->fork.bytes[gauge];
    if (interval->state == INTERVAL_RUNNING) /* its process has been forked */
        claims->snapshots += excess(bytes, interval->first_fork.bytes[gauge]);
    else if (interval->state < INTERVAL_DONE)
        add_slice(claims, bytes);
}

/* `timeline` and `use` may be NULL. If the process has no open interval, one is allowed for. */
static struct claims sum_claims(const struct scheduler *s, enum gauge gauge,
                                const struct timeline *timeline, const struct memory_use *use)
{
    struct claims claims = {0};
    bool is_open = false;
    EACH_INTERVAL (interval, s) {
        if (interval_is_direct(interval))
            continue;
        const bool is_own = !interval->is_sealed && interval->timeline == timeline;
        const struct memory_use known = {.fork = interval->is_sealed ? interval->end.fork
                                                                     : interval->first_fork,
                                         .written_bytes = interval->end.written_bytes};
        add_interval(s, &claims, gauge, interval, is_own ? use : &known);
        is_open |= is_own;
    }
    if (timeline != NULL && !is_open) {
        claims.snapshots += 2 * use->fork.bytes[gauge];
        add_slice(&claims, find_slice_bytes(s, gauge, use->fork, use));
    }
    if (!slicing_of(s)->keeps_state)
        claims.slices = MIN(claims.slices, s->pacing.lanes * claims.largest_slice);
    return claims;
}

/* The least that any gauge has left once all claims are met; 0 if they do not fit. They are taken
 * to grow by an eighth, and by as many more as `margin` says. */
static uint64_t find_spare_bytes(const struct scheduler *s, const struct timeline *timeline,
                                 const struct memory_use *use, uint64_t margin)
{
    struct amounts spare = s->memory.room;
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        if (spare.bytes[gauge] == BOUNDLESS)
            continue;
        const struct claims claims = sum_claims(s, gauge, timeline, use);
        const uint64_t needed = claims.snapshots + claims.slices + find_reserve(s) +
                                (use != NULL ? use->asked.bytes[gauge] : 0);
        spare.bytes[gauge] = excess(spare.bytes[gauge], needed + needed / 8 * (1 + margin));
    }
    return amounts_least(spare);
}

static bool fits(const struct scheduler *s, const struct timeline *timeline,
                 const struct memory_use *use, uint64_t margin)
{
    return find_spare_bytes(s, timeline, use, margin) > 0;
}

static const struct interval *find_latest(const struct scheduler *s)
{
    return s->intervals != NULL ? s->intervals->prev : NULL;
}

/* A recording asks before it opens its next interval, which will be much like its latest. */
bool room_admits_master(const struct scheduler *s)
{
    const struct interval *latest = find_latest(s);
    return latest != NULL && latest->is_sealed && s->rules.tells_forks_late
               ? fits(s, latest->timeline, &(struct memory_use){.fork = latest->end.fork}, 0)
               : fits(s, NULL, NULL, 1);
}

/* The open interval of a lone process starts as soon as a lane is free, and the master with it. So
 * the lanes stay busy with no interval in waiting. */
bool room_spares_backlog(const struct scheduler *s)
{
    const struct interval *latest = find_latest(s);
    return s->is_alone && s->pacing.lanes <= FEW_LANES && !slicing_of(s)->keeps_state &&
           !s->rules.sink.snapshots && s->barrier == NO_END && latest != NULL &&
           latest->first_fork.bytes[GAUGE_SUMMED] >= LARGE_FORK_BYTES &&
           !scheduler_is_placing(s, latest->timeline);
}

uint64_t room_find_spare_for_look(const struct scheduler *s)
{
    return RESERVE_BYTES / 2 + find_spare_bytes(s, NULL, NULL, 0) / (4 * s->pacing.lanes);
}

bool room_allows_lane(const struct scheduler *s)
{
    return amounts_least(s->memory.room) >=
           ROOM_FOR_A_LANE * MAX(s->memory.lane_bytes, GROWN_LANE_BYTES);
}

bool room_wants_lane_back(const struct scheduler *s)
{
    return s->memory.room.bytes[GAUGE_REAL] < RESERVE_BYTES + s->memory.lane_bytes;
}

/* As at the start, half of what there is without snapshots and slices is for those. */
void room_update_budget(struct scheduler *s)
{
    uint64_t free_bytes = s->memory.room.bytes[GAUGE_REAL] / 2;
    EACH_INTERVAL (interval, s)
        free_bytes += interval->end.held_bytes / 2;
    s->pacing.memory_bytes = MIN(s->memory.allowed_bytes, MAX(free_bytes, LEAST_BUDGET_BYTES));
}

void on_survey(struct scheduler *s, const struct event *event)
{
    s->memory.room = event->room;
    s->memory.lane_bytes = MAX(s->memory.lane_bytes, MIN(event->bytes, LARGEST_LANE_BYTES));
    room_update_budget(s);
}

void room_note_fork(struct scheduler *s, struct amounts fork)
{
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        uint64_t *room = &s->memory.room.bytes[gauge];
        *room = *room != BOUNDLESS ? excess(*room, fork.bytes[gauge]) : BOUNDLESS;
    }
}

/* A direct process takes a lane of its own. For a small one, that is more than its slices take. */
static bool saves_by_going_direct(const struct scheduler *s, const struct memory_use *use)
{
    uint64_t largest = 0;
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        if (s->memory.room.bytes[gauge] != BOUNDLESS)
            largest = MAX(largest, use->fork.bytes[gauge] + use->asked.bytes[gauge]);
    }
    return s->is_alone || slicing_of(s)->keeps_state ||
           MAX(largest, use->fork.bytes[GAUGE_SUMMED]) >= s->memory.lane_bytes;
}

enum memory_advice scheduler_advise_on_memory(const struct scheduler *s,
                                              const struct timeline *timeline,
                                              const struct memory_use *use)
{
    if (saves_by_going_direct(s, use) && !fits(s, timeline, use, 0))
        return scheduler_is_busy(s) ? MEMORY_AWAIT_SLICES : MEMORY_LACKS_ROOM;
    const bool may_have_lane = direct_count_intervals(s) == 0 || room_allows_lane(s);
    return may_have_lane && payoff_is_lost(s, timeline, use) ? MEMORY_SLOWS_SLICES
                                                             : MEMORY_SUFFICES;
}

bool scheduler_has_memory_again(const struct scheduler *s, const struct timeline *timeline,
                                const struct memory_use *use)
{
    struct memory_use sliced = *use; /* with no lane in it */
    sliced.fork.bytes[GAUGE_SUMMED] = excess(use->fork.bytes[GAUGE_SUMMED], s->memory.lane_bytes);
    return payoff_may_try_again(timeline, &sliced) && fits(s, timeline, &sliced, 4);
}

static uint64_t find_room_for_lanes(const struct scheduler *s)
{
    const struct amounts *room = &s->memory.room;
    return excess(MIN(room->bytes[GAUGE_REAL], room->bytes[GAUGE_SUMMED]), find_reserve(s));
}

bool scheduler_wants_small_lanes(const struct scheduler *s)
{
    return find_room_for_lanes(s) == 0;
}

/* The last slices before a direct run have no boundary left at which to wait for room. */
bool room_wants_small_lane(const struct scheduler *s)
{
    return find_room_for_lanes(s) <= (direct_count_intervals(s) > 0 ? GROWN_LANE_BYTES / 2 : 0);
}

uint64_t scheduler_filling_ns(const struct scheduler *s, const struct timeline *timeline,
                              const struct memory_use *use)
{
    return pacing_filling_ns(find_spare_bytes(s, timeline, use, 0));
}
