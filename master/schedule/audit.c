/* A slice that ends in the master's state may still have taken a shorter way there. */
#include "master/host.h"
#include "master/schedule/scheduler_parts.h"

#include <glib.h>

static void note_wait(struct scheduler *s, const struct strand *strand, const char *place)
{
    const char *executable = ledger_process(s->ledger, strand->process)->executable;
    g_autofree char *text = g_strdup_printf("%s in %s", place, basename(executable));
    ledger_add_wait(s->ledger, text);
}

void audit_slice(struct scheduler *s, struct interval *interval, const struct lane_message *message)
{
    struct strand *strand = interval->strand;
    uint64_t used_ns = message->user_ns + message->system_ns;
    if (interval->is_audited || interval->end_kind == END_CUT_SHORT)
        return;
    interval->is_audited = true;
    if (message->recurrence == RECURRENCE_WAIT) {
        note_wait(s, strand, message->explanation);
    } else if (message->recurrence == RECURRENCE_WORK) {
        if (!strand->has_named_loop)
            ledger_add_problem(s->ledger,
                               "from %s on, passes of the loop at %s may be missing: each leaves "
                               "the same state, so they cannot be counted; a counter in the loop "
                               "would tell them apart",
                               scheduler_name_slice(s, interval).text, message->explanation);
        strand->has_named_loop = true;
    } else if (!pacing_explains_master(MIN(interval->user_ns, interval->native_ns), used_ns,
                                       message->traps)) {
        ledger_add_problem(s->ledger,
                           "%s has done less than the program: that computed for %.3f s, and the "
                           "slice came to the same state in %.3f s",
                           scheduler_name_slice(s, interval).text, to_seconds(interval->user_ns),
                           to_seconds(used_ns));
    }
}
