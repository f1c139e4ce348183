/* A thread that gdb wants to stand still is parked outside the lane, where it has the program's
 * registers. master/capture/tracer/control.c lets it go on. */
#include "master/capture/direct/direct.h"

#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/turns.h"

static void park(struct thread *t)
{
    if (!t->hold.is_midway)
        turn_withdraw(t);
    thread_park(t, PARKED_FOR_GDB);
}

bool holds_keep(struct thread *t)
{
    const bool keeps = thread_is_to_be_held(t) && t->call_state != CALL_ENTERED &&
                       !t->visit.must_settle && !t->visit.owes_call && !t->visit.is_dying &&
                       !t->hold.carries_command;
    if (keeps)
        park(t);
    return keeps;
}

bool holds_keep_stopped(struct thread *t)
{
    t->owes_stop = thread_is_to_be_held(t);
    if (t->owes_stop)
        park(t);
    return t->owes_stop;
}

static void arrive(struct thread *t, struct arrival arrival)
{
    if (t->hold.has_arrival)
        g_free(t->hold.arrival.message);
    t->hold.arrival = arrival;
    t->hold.arrival.thread = t->tracee.pid;
    t->hold.has_arrival = t->process->tree->debugging.is_stopping = true;
}

void holds_note_stop(struct thread *t)
{
    const struct briefing *briefing = &t->process->direct.mailbox->briefing;
    const struct discovery found = briefing->discovery;
    if (!process_is_controlled(t->process))
        return;
    if (found.kind == FOUND_TOOL_STOP)
        arrive(t, (struct arrival){ARRIVED_AT_TOOL_STOP,
                                   .message = g_strndup(briefing->text, sizeof briefing->text)});
    else if (found.kind == FOUND_WATCHPOINT && found.watchpoint.kind >= POINT_WRITE &&
             found.watchpoint.kind <= POINT_ACCESS)
        arrive(t, (struct arrival){ARRIVED_AT_WATCHPOINT, .watchpoint = found.watchpoint});
    else if (found.kind == FOUND_BREAKPOINT)
        arrive(t, (struct arrival){.kind = ARRIVED_AT_BREAKPOINT});
    else if (!thread_is_to_be_held(t) && t->hold.steps && t->hold.has_stepped)
        arrive(t, (struct arrival){.kind = ARRIVED});
}

bool holds_take_signal(struct thread *t, const siginfo_t *info)
{
    struct hold *hold = &t->hold;
    if (!process_is_controlled(t->process))
        return false;
    const uint64_t bit = SIGNAL_BIT(info->si_signo);
    const struct dispositions dispositions = read_dispositions(t->tracee.pid);
    const bool kills = !(bit & (dispositions.caught | dispositions.ignored | STOP_SIGNALS));
    if (hold->given == info->si_signo) {
        hold->given = 0;
        hold->has_stepped |= (bit & dispositions.caught) != 0; /* to the handler's start */
        return false;
    }
    const bool is_passed = bit & t->process->tree->debugging.passed_signals;
    if (is_passed && !kills && (!hold->steps || (bit & dispositions.ignored)))
        return false;
    hold->signal = *info;
    hold->owes_step |= hold->steps;
    t->process->wakings++;
    arrive(t, (struct arrival){ARRIVED_AT_SIGNAL, .signal = info->si_signo});
    return true;
}
