/* Gives each interval its position, from the tallies of those before it, and so decides whether the
 * tool runs on it. */
#include "master/schedule/scheduler_parts.h"

#include <sys/param.h>

bool scheduler_is_placing(const struct scheduler *s, const struct strand *strand)
{
    return strand->awaited_legacy != 0 || !(windows_are_over(s->windows, strand->position) ||
                                            windows_are_settled(s->windows, strand->position));
}

bool scheduler_is_past_windows(const struct scheduler *s, const struct strand *strand)
{
    return strand != NULL && strand->awaited_legacy == 0 &&
           windows_are_over(s->windows, strand->position);
}

bool scheduler_may_pass_windows(const struct scheduler *s, const struct strand *strand)
{
    return strand->awaited_legacy != 0 || !windows_are_settled(s->windows, strand->position);
}

uint64_t scheduler_slice_ns(const struct scheduler *s, const struct interval *interval)
{
    const struct strand *strand = interval->strand;
    struct stretch stretch = windows_find_stretch(s->windows, strand->position.offset);
    if (strand->ns_for_an_offset == 0 || stretch_is_shown(stretch) || stretch.end == NO_END ||
        s->pacing.fixed_slice_ns != 0)
        return pacing_slice_ns(&s->pacing);
    uint64_t uncounted_ns = 0;
    const struct interval *other;
    DL_FOREACH (s->intervals, other)
        uncounted_ns +=
            other->strand == strand && other->index >= strand->placed ? other->native_ns : 0;
    return pacing_approach_ns(
        &s->pacing, strand->ns_for_an_offset * (double)(stretch.end - strand->position.offset),
        uncounted_ns);
}

/* Evenly spread over those that the tool would see, from the first on. */
static bool is_in_sample(struct scheduler *s)
{
    uint64_t share = s->options->sample_ppm;
    return share == 0 || s->slices_offered++ * share % MILLION < share;
}

static void skip(struct scheduler *s, struct interval *interval, enum omission omission)
{
    ledger_slice(s->ledger, interval->entry)->omission = omission;
    s->ledger->slices_left_out += omission == OMITTED_BY_SAMPLE;
    scheduler_send_result(s, interval, -1);
}

static void hand_to_tool(struct scheduler *s, struct interval *interval, enum pass pass,
                         struct position position)
{
    interval->pass = pass;
    interval->is_counted = pass == PASS_PLACED && !s->serial;
    interval->position = position;
    interval->state = INTERVAL_WAITING;
    interval->failed_runs = 0;
    bool is_chosen = is_in_sample(s);
    if (interval->is_before_part)
        skip(s, interval, OMITTED_BY_PART);
    else if (!is_chosen)
        skip(s, interval, OMITTED_BY_SAMPLE);
    else if (interval->start == NULL)
        recovery_give_up_on(s, interval, "the recording has left it out");
    else if (scheduler_is_recording(s))
        scheduler_send_result(s, interval, -1);
}

static void move_on(struct scheduler *s, struct strand *strand, struct position position)
{
    strand->position = position;
    struct process_entry *process = ledger_process(s->ledger, strand->process);
    process->position = position;
    process->is_placed = true;
}

static void place_counted(struct scheduler *s, struct interval *interval)
{
    struct strand *strand = interval->strand;
    struct position start = strand->position;
    /* A recording keeps such a slice without its tally, so that each replay counts it again. */
    bool is_needed = scheduler_is_recording(s) && interval->calls.guides_marks;
    interval->has_tally = !is_needed;
    move_on(s, strand, windows_advance(start, &interval->tally));
    uint64_t offsets = strand->position.offset - start.offset;
    strand->ns_for_an_offset = offsets > 0 ? (double)interval->native_ns / (double)offsets : 0;
    if (is_needed || windows_touch(s->windows, start, &interval->tally))
        hand_to_tool(s, interval, PASS_PLACED, start);
    else
        skip(s, interval, OMITTED_BY_WINDOWS);
}

/* Nothing after it has a position, so nothing more is shown. */
static void place_lost(struct scheduler *s, struct interval *interval)
{
    interval->strand->position.is_late = true;
    recovery_give_up_on(s, interval, interval->cause_of_loss);
}

void placement_drop(struct scheduler *s, struct interval *interval)
{
    EACH_LANE (lane, s) {
        if (lane->interval == interval)
            lane_discard(&s->lanes, lane);
    }
    skip(s, interval, OMITTED_BY_WINDOWS);
}

/* For the first interval that has no place. Returns whether it has got one; it may then be gone. */
static bool try_to_place(struct scheduler *s, struct interval *interval)
{
    struct strand *strand = interval->strand;
    bool is_over = windows_are_over(s->windows, strand->position);
    bool is_settled = windows_are_settled(s->windows, strand->position);
    bool is_idle = interval->state == INTERVAL_WAITING,
         is_counted = !is_idle && (interval->state == INTERVAL_COUNTED ||
                                   interval->state == INTERVAL_UNCOUNTABLE);
    if (s->serial ? interval->index != strand->merged
                  : !is_over && !is_counted && !(is_settled && is_idle))
        return false;
    strand->placed = interval->index + 1;
    if (is_over)
        placement_drop(s, interval);
    else if (is_settled || (s->serial && interval->state != INTERVAL_COUNTED))
        hand_to_tool(s, interval, is_settled ? PASS_WHOLE : PASS_PLACED, strand->position);
    else if (interval->state == INTERVAL_COUNTED)
        place_counted(s, interval);
    else
        place_lost(s, interval);
    return true;
}

void placement_review(struct scheduler *s)
{
    struct strand *strand;
    DL_FOREACH (s->legacies != NULL ? s->strands : NULL, strand) {
        if (strand->awaited_legacy != 0)
            legacies_inherit(s, strand);
        /* Under -sp 0, the position is the lane's to tell. */
        if (!s->serial || strand->placed == strand->merged || !scheduler_is_placing(s, strand))
            legacies_hand_down(s, strand, false);
    }
    struct interval *interval, *following;
    DL_FOREACH_SAFE (s->intervals, interval, following) {
        strand = interval->strand;
        if (interval->index == strand->placed && strand->awaited_legacy == 0 &&
            try_to_place(s, interval) && !s->serial)
            legacies_hand_down(s, strand, false);
    }
}

void placement_choose_pass(const struct scheduler *s, struct interval *interval)
{
    const struct strand *strand = interval->strand;
    if (interval->pass != PASS_COUNT || interval->index != strand->placed ||
        strand->awaited_legacy != 0 || !interval->sealed || !strand->position.is_open ||
        !stretch_is_shown(windows_find_stretch(s->windows, strand->position.offset)) ||
        ledger_slice(s->ledger, interval->entry)->runs > 0 || s->windows->is_sample ||
        interval->is_before_part || scheduler_is_recording(s) || s->ledger->slices_sampled > 0 ||
        !pacing_may_skip_counting(&s->pacing))
        return;
    interval->pass = PASS_PLACED;
    interval->position = strand->position;
}

bool placement_counts_itself(const struct interval *interval)
{
    return interval->pass == PASS_PLACED && interval->index == interval->strand->placed;
}

bool placement_take_back(struct interval *interval)
{
    if (!placement_counts_itself(interval))
        return false;
    interval->pass = PASS_COUNT;
    interval->state = INTERVAL_WAITING;
    return true;
}

void placement_note_pass(struct scheduler *s, struct interval *interval,
                         const struct lane_message *message)
{
    for (enum mark mark = 0; mark < MARKS; mark++) {
        enum sighting_kind *kind = &s->ledger->sightings[mark];
        *kind = MAX(*kind, message->sightings[mark]);
        *kind = MAX(*kind, message->tally.has_passed[mark] ? SIGHTED_PASSING : SIGHTED_NOTHING);
    }
    if (interval->pass == PASS_COUNT) {
        interval->tally = message->tally;
        interval->state = INTERVAL_COUNTED;
    } else if (interval->pass == PASS_PLACED && !interval->is_counted) {
        interval->strand->placed = interval->index + 1;
        move_on(s, interval->strand, message->position);
        interval->strand->position.is_late |= message->outcome == OUTCOME_SAMPLED;
        legacies_hand_down(s, interval->strand, false);
    }
}
