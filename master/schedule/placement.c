/* Gives each interval its position, from the tallies of those before it, and so decides whether the
 * tool runs on it. This is all that the scheduler knows of windows. */
#include "master/schedule/internal.h"

enum {
    LONG_WINDOW_SLICES = 8,
};

bool scheduler_may_pass_windows(const struct scheduler *s, const struct timeline *timeline)
{
    return timeline->awaited_inheritance != 0 ||
           !windows_are_settled(s->windows, timeline->position);
}

bool scheduler_is_past_windows(const struct scheduler *s, const struct timeline *timeline)
{
    return timeline != NULL && timeline->awaited_inheritance == 0 &&
           windows_are_over(s->windows, timeline->position);
}

bool scheduler_is_placing(const struct scheduler *s, const struct timeline *timeline)
{
    return scheduler_may_pass_windows(s, timeline) && !scheduler_is_past_windows(s, timeline);
}

uint64_t placement_interval_ns(const struct scheduler *s, const struct timeline *timeline)
{
    struct window_segment segment = windows_find_segment(s->windows, timeline->position.offset);
    if (timeline->ns_for_an_offset == 0 || window_segment_is_shown(segment) ||
        segment.end == NO_END || s->pacing.fixed_slice_ns != 0)
        return pacing_slice_ns(&s->pacing);
    uint64_t uncounted_ns = 0;
    EACH_INTERVAL (other, s) {
        if (other->timeline == timeline && other->index >= timeline->placed)
            uncounted_ns += other->end.native_ns;
    }
    return pacing_approach_ns(
        &s->pacing, timeline->ns_for_an_offset * (double)(segment.end - timeline->position.offset),
        uncounted_ns);
}

/* Evenly spread over those that the tool would see, from the first on. */
static bool is_in_sample(struct scheduler *s)
{
    uint64_t share = s->options->sample_ppm;
    return share == 0 || s->slices_offered++ * share % MILLION < share;
}

void placement_skip(struct scheduler *s, struct interval *interval, enum omission omission)
{
    entry_of(s, interval)->omission = omission;
    s->stats->slices_left_out += omission == OMITTED_BY_SAMPLE;
    interval_finish(s, interval, false);
}

static void hand_to_tool(struct scheduler *s, struct interval *interval, enum pass pass,
                         struct position position)
{
    interval->pass = pass;
    interval->position = position;
    interval->failed_runs = 0;
    bool is_chosen = is_in_sample(s);
    if (interval->entry < s->rules.first_slice)
        placement_skip(s, interval, OMITTED_BY_PART);
    else if (!is_chosen)
        placement_skip(s, interval, OMITTED_BY_SAMPLE);
    else if (!interval->can_run)
        recovery_give_up_on(s, interval, "the recording has left it out");
    else if (s->rules.sink.snapshots)
        interval_finish(s, interval, false);
    else if (interval->state != INTERVAL_WAITING)
        interval_move(interval, INTERVAL_WAITING);
}

/* `position` is that at the interval's end. */
static void move_on(struct scheduler *s, const struct interval *interval, struct position position)
{
    struct timeline *timeline = interval->timeline;
    INVARIANT(position.instructions >= timeline->position.instructions);
    uint64_t offsets = position.offset - timeline->position.offset;
    timeline->ns_for_an_offset =
        offsets > 0 ? (double)interval->end.native_ns / (double)offsets : 0;
    timeline->position = position;
    struct process_entry *process = stats_process(s->stats, timeline->process);
    process->position = position;
    process->is_placed = true;
}

static void place_counted(struct scheduler *s, struct interval *interval)
{
    struct timeline *timeline = interval->timeline;
    struct position start = timeline->position;
    /* A recording keeps such a slice without its tally, so that each replay counts it again. */
    bool is_needed = s->rules.sink.snapshots && interval->calls.guides_marks;
    interval->is_counted = !is_needed;
    move_on(s, interval, windows_advance(start, &interval->tally));
    if (is_needed || windows_touch(s->windows, start, &interval->tally))
        hand_to_tool(s, interval, PASS_PLACED, start);
    else
        placement_skip(s, interval, OMITTED_BY_WINDOWS);
}

static void place(struct scheduler *s, struct interval *interval)
{
    struct timeline *timeline = interval->timeline;
    timeline->placed++;
    if (scheduler_is_past_windows(s, timeline)) {
        placement_skip(s, interval, OMITTED_BY_WINDOWS);
    } else if (!scheduler_may_pass_windows(s, timeline)) {
        hand_to_tool(s, interval, PASS_WHOLE, timeline->position);
    } else if (interval->state == INTERVAL_COUNTED) {
        place_counted(s, interval);
    } else if (interval->state == INTERVAL_UNCOUNTABLE) {
        timeline->position.shows_no_more = true; /* nothing after it has a position */
        recovery_give_up_on(s, interval, interval->cause_of_loss);
    } else { /* its lane counts as it goes */
        hand_to_tool(s, interval, PASS_PLACED, timeline->position);
    }
}

void placement_review(struct scheduler *s)
{
    inheritance_review(s);
    struct interval *interval, *following;
    DL_FOREACH_SAFE (s->is_abandoned ? NULL : s->intervals, interval, following) {
        struct timeline *timeline = interval->timeline;
        if (interval->index == timeline->placed && timeline->awaited_inheritance == 0 &&
            slicing_of(s)->may_place(s, interval)) {
            place(s, interval);
            inheritance_hand_down(s, timeline);
        }
    }
}

/* Whether the tool is shown the start of the process's first interval that has no position, and
 * can afford to count as it goes. */
static bool may_count_with_tool(const struct scheduler *s, const struct interval *interval)
{
    const struct timeline *timeline = interval->timeline;
    return interval->pass == PASS_COUNT && timeline->awaited_inheritance == 0 &&
           timeline->position.is_open && !timeline->position.shows_no_more &&
           window_segment_is_shown(windows_find_segment(s->windows, timeline->position.offset)) &&
           entry_of(s, interval)->runs == 0 && !s->windows->is_sample &&
           interval->entry >= s->rules.first_slice && !s->rules.sink.snapshots &&
           s->stats->slices_sampled == 0 && pacing_may_skip_counting(&s->pacing);
}

/* Whether the window that the process is in is likely to last for the next few slices. */
static bool is_in_long_window(const struct scheduler *s, const struct timeline *timeline)
{
    uint64_t offset = timeline->position.offset;
    uint64_t end = s->windows->regions[windows_find_segment(s->windows, offset).first_region].end;
    return !windows_have_mark(s->windows, MARK_STOP) &&
           (end == NO_END || timeline->ns_for_an_offset * (double)(end - offset) >
                                 (double)(LONG_WINDOW_SLICES * pacing_slice_ns(&s->pacing)));
}

/* A short window may lie anywhere in an open interval, and says little of the tool's cost. */
static bool may_count_itself(const struct scheduler *s, const struct interval *interval)
{
    if (interval_is_direct(interval))
        return interval->pass == PASS_COUNT;
    return interval->index == interval->timeline->placed && may_count_with_tool(s, interval) &&
           (is_in_long_window(s, interval->timeline) ||
            (interval->is_sealed && s->pacing.recent_with_tool.cpu_ns > 0));
}

bool placement_runs_tool(const struct scheduler *s, const struct interval *interval)
{
    return interval->pass != PASS_COUNT || may_count_itself(s, interval);
}

void placement_choose_pass(const struct scheduler *s, struct interval *interval)
{
    if (!may_count_itself(s, interval))
        return;
    interval->pass = PASS_PLACED;
    interval->position = interval->timeline->position;
}

static bool is_being_placed(const struct scheduler *s, const struct timeline *timeline)
{
    EACH_LANE (lane, s) {
        const struct interval *interval = lane->work.interval;
        if (interval != NULL && interval->timeline == timeline && placement_counts_itself(interval))
            return true;
    }
    return false;
}

bool placement_may_spare_counting(const struct scheduler *s, const struct interval *interval)
{
    return !slicing_of(s)->keeps_state && scheduler_is_placing(s, interval->timeline) &&
           may_count_with_tool(s, interval) && is_in_long_window(s, interval->timeline);
}

/* Slices that count themselves run one after the other. A counting pass lets two run at once, but
 * is extra work, and so needs a free core. With few lanes it is of no use for the last interval,
 * and would keep the first lane waiting if it took the very next. */
bool placement_puts_off_counting(const struct scheduler *s, const struct interval *interval)
{
    const struct timeline *timeline = interval->timeline;
    if (!placement_may_spare_counting(s, interval) || !is_being_placed(s, timeline))
        return false;
    bool is_last = timeline->has_ended && interval->index + 1 == timeline->opened;
    return !slots_have_free_core(s) ||
           (s->pacing.lanes <= FEW_LANES && (is_last || interval->index == timeline->placed + 1));
}

bool placement_counts_itself(const struct interval *interval)
{
    return interval->pass == PASS_PLACED && interval->index == interval->timeline->placed;
}

bool placement_lacks_count(const struct interval *interval, enum outcome outcome)
{
    return outcome == OUTCOME_SAMPLED && placement_counts_itself(interval) &&
           !interval_is_direct(interval);
}

void placement_run_again(struct interval *interval)
{
    if (placement_counts_itself(interval))
        interval->pass = PASS_COUNT;
    interval_move(interval, INTERVAL_WAITING);
}

void placement_note_pass(struct scheduler *s, struct interval *interval,
                         const struct lane_message *message)
{
    struct timeline *timeline = interval->timeline;
    for (enum mark mark = 0; mark < MARKS; mark++) {
        enum sighting_kind *kind = &s->stats->sightings[mark];
        *kind = MAX(*kind, message->sightings[mark]);
        *kind = MAX(*kind, message->tally.has_passed[mark] ? SIGHTED_PASSING : SIGHTED_NOTHING);
    }
    if (interval->pass == PASS_COUNT) {
        interval->tally = message->tally;
        interval_move(interval, INTERVAL_COUNTED);
    } else if (interval->pass == PASS_PLACED && !interval->is_counted) {
        timeline->placed = interval->index + 1;
        move_on(s, interval, message->position);
        timeline->position.shows_no_more |= message->outcome == OUTCOME_SAMPLED;
        inheritance_hand_down(s, timeline);
    }
}
