/* A slice that ends in the master's state may still have taken a shorter way there. */
#include "master/schedule/internal.h"

#include <string.h>

#define MOMENT_NS MILLISECOND_NS /* so short an interval tells nothing of a loop */

enum {
    /* A loop's count stands if the time that it ran natively is at most this many times the rest.
     */
    MOST_UNCOUNTED = 3,
};

static void note_wait(struct scheduler *s, const struct timeline *timeline, const char *place)
{
    const char *executable = stats_process(s->stats, timeline->process)->executable;
    g_autofree char *text = g_strdup_printf("%s in %s", place, basename(executable));
    stats_add_wait(s->stats, text);
}

static void note_loop(struct scheduler *s, const struct interval *interval, const char *place,
                      uint64_t used_ns)
{
    struct recurring_loop *loop = &interval->timeline->loop;
    GPtrArray *problems = s->stats->problems;
    const guint listed = problems->len;
    loop->seen_until = MAX(loop->seen_until, interval->index + 1);
    loop->uncounted_ns += MAX(excess(interval->end.native_ns, used_ns), MOMENT_NS);
    if (loop->problem != NULL || loop->stays_named)
        return;
    stats_add_problem(s->stats,
                      "from %s on, passes of the loop at %s may be missing: each leaves the same "
                      "state, so they cannot be counted; -direct counts them all",
                      interval_name(s, interval).text, place);
    loop->stays_named = problems->len == listed;
    loop->problem = loop->stays_named ? NULL : problems->pdata[listed];
}

bool audit_is_in_loop(const struct timeline *timeline)
{
    const struct recurring_loop *loop = &timeline->loop;
    return !loop->stays_named && loop->seen_until > loop->missing_until;
}

/* Without the passes that ran natively, the run is one in which the program stood still for that
 * time, and so its counts are those of a true execution. But they would mislead if that were all
 * but the whole loop. */
void audit_credit_loop(struct run_stats *stats, struct timeline *timeline, uint64_t counted_ns)
{
    struct recurring_loop *loop = &timeline->loop;
    if (loop->problem == NULL || MOST_UNCOUNTED * counted_ns < loop->uncounted_ns)
        return;
    g_ptr_array_remove(stats->problems, g_steal_pointer(&loop->problem));
    stats_add_note(stats,
                   "process %d ran a loop whose state recurs for %.2f s before that was noticed; "
                   "the counts are those of a run that stood still for that time",
                   timeline->pid, to_seconds(loop->uncounted_ns));
}

void audit_leave_loop(struct timeline *timeline)
{
    timeline->loop = (struct recurring_loop){.stays_named = timeline->loop.problem != NULL ||
                                                            timeline->loop.stays_named};
}

void audit_slice(struct scheduler *s, struct interval *interval, const struct lane_message *message)
{
    struct timeline *timeline = interval->timeline;
    uint64_t used_ns = message->user_ns + message->system_ns;
    if (interval->is_audited || interval->end.kind == END_CUT_SHORT)
        return;
    interval->is_audited = true;
    s->stats->spun += message->spun;
    if (message->recurrence != RECURRENCE_WORK &&
        (interval->end.native_ns >= MOMENT_NS || interval->end.reason != REASON_PAUSE))
        timeline->loop.missing_until = MAX(timeline->loop.missing_until, interval->index + 1);
    if (message->recurrence == RECURRENCE_WAIT) {
        note_wait(s, timeline, message->explanation);
    } else if (message->recurrence == RECURRENCE_WORK) {
        note_loop(s, interval, message->explanation, used_ns);
    } else if (!pacing_explains_master(MIN(interval->end.user_ns, interval->end.native_ns), used_ns,
                                       message->traps)) {
        stats_add_problem(s->stats,
                          "%s has done less than the program: that computed for %.3f s, and the "
                          "slice came to the same state in %.3f s",
                          interval_name(s, interval).text, to_seconds(interval->end.user_ns),
                          to_seconds(used_ns));
    }
}
