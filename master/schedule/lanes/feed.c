/* A slice may start while the master is still in its interval, and follow it. This tells its lane
 * how far it may go: in batches, since each answer costs the master a message and a wake-up. */
#include "master/host.h"
#include "master/schedule/scheduler_parts.h"

#include <inttypes.h>
#include <sys/param.h>

#define BATCH_NS (15 * MILLISECOND_NS)

uint64_t feed_publish(struct scheduler *s, struct interval *interval)
{
    interval->published_bytes = interval->journal.bytes;
    interval->published_ns = now_ns();
    int err = journal_flush(&interval->journal);
    if (err == 0)
        return interval->journal.bytes;
    ledger_add_problem(s->ledger, "the journal of slice %" PRIu64 " cannot be written: %s",
                       interval->entry, strerror(-err));
    return 0;
}

struct interval_facts feed_tell_facts(const struct scheduler *s, const struct lane *lane)
{
    const struct interval *interval = lane->interval;
    struct interval_facts facts = {.is_spoiled =
                                       interval->is_spoiled && !interval->is_counted &&
                                       interval->failed_runs < s->options->fault.attempts};
    facts.hands_down_calls = legacies_need_calls(s, interval);
    if (interval->sealed && !interval->is_audited && !lane->is_for_trials) {
        facts.user_ns = MIN(interval->native_ns, interval->user_ns ?: UINT64_MAX);
        facts.longest_ns = interval->longest_ns;
        facts.is_interrupted = !interval->flows_on;
    }
    return facts;
}

static bool batch_is_due(const struct interval *interval)
{
    return recent_ns() - interval->published_ns >= BATCH_NS;
}

void feed_waiting_lanes(struct scheduler *s)
{
    EACH_LANE (lane, s) {
        struct interval *interval = lane->interval;
        if (interval == NULL || !lane->awaits_journal ||
            !(interval->sealed ||
              (interval->journal.bytes > interval->published_bytes && batch_is_due(interval))))
            continue;
        lane->awaits_journal = false;
        lane_answer(lane,
                    &(struct lane_answer){.journal_bytes = feed_publish(s, interval),
                                          .facts = feed_tell_facts(s, lane)},
                    -1);
    }
}

/* One is kept in reserve, so that the lane need not wait for it. -sp 0 is the yardstick for
 * sliced runs, so it does without, but for the tools that have no other way to run. */
bool scheduler_wants_milestone(const struct scheduler *s, const struct interval *interval)
{
    bool may_follow = !s->serial || (s->options->tool_has_main && interval->is_alone);
    return may_follow && interval->state == INTERVAL_RUNNING &&
           interval->journal.bytes == interval->published_bytes && batch_is_due(interval);
}
