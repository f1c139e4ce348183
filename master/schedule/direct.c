/* A direct interval is one in which the program itself runs in the lane. It cannot be run again, so
 * it starts only once all is known that a slice might guess: its position, and the calls under way.
 * And it holds its lane for as long as the program likes, so that lane is one beyond -spmp. */
#include "master/schedule/internal.h"

enum {
    MOST_UNMERGED = 4, /* of one process; the program then waits for the merge */
};

bool direct_may_start(const struct scheduler *s, const struct interval *interval)
{
    const struct timeline *timeline = interval->timeline;
    if (slicing_of(s)->keeps_state)
        return slicing_of(s)->may_start(s, interval);
    EACH_INTERVAL (other, s) {
        if (other->timeline == timeline && other->index < interval->index &&
            other->state < INTERVAL_DONE)
            return false;
    }
    return timeline->awaited_inheritance == 0 && interval->index <= timeline->placed &&
           interval->index < timeline->merged + MOST_UNMERGED;
}

size_t direct_count_intervals(const struct scheduler *s)
{
    size_t count = 0;
    EACH_INTERVAL (interval, s)
        count += interval_is_direct(interval) && interval->state <= INTERVAL_RUNNING;
    return count;
}

bool scheduler_tell_calls(const struct scheduler *s, const struct interval *interval,
                          struct call_history *told)
{
    const struct timeline *timeline = interval->timeline;
    if (!interval_is_direct(interval) || slicing_of(s)->keeps_state ||
        timeline->calls_end != interval->index)
        return slicing_of(s)->tell_calls(interval, told);
    *told = timeline->calls;
    return !call_history_is_empty(told);
}
