/* Stops and resumes the threads of a direct process for gdb; see master/pipeline/control.h. They
 * are parked by direct/holds.c. */
#include "master/capture/tracer/control.h"
#include "master/capture/direct/direct.h"
#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/turns.h"

enum {
    /* The thread that has stopped goes on first, but now and then the others must get a turn. */
    RESUMPTIONS_PER_ROUND = 32,
};

static void take(struct program_control *control)
{
    struct tree *tree = control_tree(control);
    tree->pipeline->is_controlled = true;
    tree->debugging = (struct debugging){
        .is_stopping = true,
        .version = 1,
        .points = g_array_new(FALSE, FALSE, sizeof(struct debug_point)),
        .commands = g_string_new(""),
    };
}

/* A thread that sleeps is woken, and its call starts again later. While one thread is midway, the
 * others wait for the turn in whatever stop they have come to. */
static bool bring_to_rest(struct process *p)
{
    const struct thread *holder = p->memory_group->holder;
    const bool is_frozen = holder != NULL && holder->parked == PARKED_FOR_GDB;
    bool all_rest = p->threads != NULL;
    EACH_NODE (t, p->threads) {
        const bool waits = t->is_ready || t->parked != PARKED_NOT;
        all_rest &= t->parked == PARKED_FOR_GDB || (is_frozen && waits);
        if (!waits && thread_is_to_be_held(t) && (t->call_state == CALL_ENTERED || t->is_listening))
            thread_wake(t);
    }
    /* This fails for threads that another's exit or execve is ending. */
    EACH_NODE (t, all_rest ? p->threads : NULL)
        all_rest &= tracee_fetch_registers(&t->tracee) == 0;
    return all_rest;
}

static bool is_chosen(const struct thread *t)
{
    return t->hold.is_chosen || t->process->tree->debugging.chooses_new_threads;
}

static struct thread *find_shown(const struct process *p)
{
    struct thread *t = tree_find_thread(p->tree, p->tree->debugging.shown);
    return t != NULL && t->process == p ? t : p->threads;
}

/* gdb expects no news of a thread that it has not resumed. One that is midway comes first. */
static struct thread *find_arrived(const struct process *p)
{
    struct thread *found = NULL;
    EACH_NODE (t, p->threads) {
        if (t->hold.has_arrival && is_chosen(t) && (found == NULL || t->hold.is_midway))
            found = t;
    }
    return found;
}

static struct arrival take_arrival(struct process *p, bool interrupts)
{
    struct debugging *debugging = &p->tree->debugging;
    struct thread *t = find_arrived(p);
    struct arrival arrival = {.kind = interrupts ? ARRIVED_INTERRUPTED : ARRIVED,
                              .thread = find_shown(p)->tracee.pid};
    if (debugging->has_new_image) {
        arrival.kind = ARRIVED_IN_NEW_IMAGE;
    } else if (t != NULL) {
        arrival = t->hold.arrival;
        t->hold.has_arrival = false;
    } else if (!debugging->is_stopping) {
        arrival.message = g_strdup("All the threads that gdb has resumed have ended.");
    }
    debugging->has_new_image = false;
    debugging->is_stopping = true;
    debugging->shown = arrival.thread;
    return arrival;
}

static bool has_exited(const struct tree *tree)
{
    return tree->stats->processes->len > 0 && stats_process(tree->stats, 0)->has_status;
}

static bool is_beyond_reach(const struct tree *tree, const struct process *p)
{
    if (p == NULL)
        return tree->stats->processes->len > 0 || tree_has_ended(tree);
    return p->mode == MODE_RELEASED || (!p->is_killed && !p->timeline->is_to_exit &&
                                        scheduler_is_past_windows(tree->scheduler, p->timeline));
}

static bool poll_program(struct program_control *control, bool interrupts, struct arrival *arrival)
{
    struct tree *tree = control_tree(control);
    struct process *p = control_find_process(control);
    tree->debugging.is_stopping |= interrupts;
    if (has_exited(tree))
        *arrival = (struct arrival){.kind = ARRIVED_AT_EXIT};
    else if (is_beyond_reach(tree, p))
        *arrival = (struct arrival){.kind = ARRIVED_AT_END};
    else if (p != NULL && p->mode == MODE_DIRECT && bring_to_rest(p))
        *arrival = take_arrival(p, interrupts);
    else
        return false;
    return true;
}

/* The thread has left the stop for its signal, so that is sent once more. */
static void give_signal(struct thread *t, int signal)
{
    t->visit.signal = t->hold.signal;
    if (signal != t->hold.signal.si_signo) {
        t->visit.signal = (siginfo_t){.si_signo = signal, .si_code = SI_USER};
        t->visit.signal.si_pid = getpid();
        t->visit.signal.si_uid = getuid();
    }
    t->hold.given = signal;
    t->visit.has_raised = true;
    tgkill(t->tracee.tgid, t->tracee.pid, signal);
}

static void unpark(struct thread *t)
{
    if (t->parked != PARKED_FOR_GDB)
        return;
    t->visit.must_settle |= t->hold.is_midway;
    t->parked = t->hold.is_midway ? PARKED_FOR_LANE : PARKED_NOT;
    if (!t->hold.is_midway)
        turn_request(t, 0);
}

static void give_up_block(struct thread *t)
{
    if (t->hold.is_midway)
        turn_withdraw(t);
    t->hold.is_midway = false;
}

static void follow_orders(struct thread *t, const struct resumption *resumption)
{
    const struct thread_order *order = resumption->orders, *end = order + resumption->order_count;
    while (order < end && order->thread != 0 && order->thread != t->tracee.pid)
        order++;
    t->hold.is_chosen = order < end;
    t->hold.steps = order < end && order->steps;
    t->hold.has_stepped = t->call_state != CALL_NONE; /* once that call has returned */
    if (order < end && order->signal != 0)
        give_signal(t, order->signal);
    if (order < end && !t->hold.has_arrival) /* gdb has dealt with it */
        t->hold.arrival.kind = ARRIVED;
}

static void unpark_chosen(struct process *p, struct thread *stopped, bool goes_first)
{
    if (goes_first && stopped->hold.is_chosen)
        unpark(stopped);
    EACH_NODE (t, p->threads) {
        if (!t->hold.is_chosen)
            give_up_block(t);
        else if (t != stopped)
            unpark(t);
    }
    if (stopped->hold.is_chosen)
        unpark(stopped);
}

static void resume(struct program_control *control, const struct resumption *resumption)
{
    struct debugging *debugging = &control_tree(control)->debugging;
    struct process *p = control_find_process(control);
    debugging->passed_signals = resumption->passed_signals;
    g_array_set_size(debugging->points, 0);
    g_array_append_vals(debugging->points, resumption->points->data, resumption->points->len);
    debugging->version++;
    if (p == NULL || p->threads == NULL)
        return;
    debugging->chooses_new_threads = resumption->orders[resumption->order_count - 1].thread == 0;
    struct thread *stopped = find_shown(p);
    size_t chosen = 0;
    EACH_NODE (t, p->threads) {
        follow_orders(t, resumption);
        chosen += t->hold.is_chosen;
        stopped = t->hold.steps || t->tracee.pid == debugging->changed ? t : stopped;
    }
    if (find_arrived(p) != NULL)
        return;
    debugging->is_stopping = false;
    unpark_chosen(p, stopped,
                  debugging->changed != 0 || chosen == 1 ||
                      ++debugging->resumptions % RESUMPTIONS_PER_ROUND != 0);
    debugging->changed = 0;
}

/* As under gdb's own detach, a trap is not passed on. */
static void let_go(struct program_control *control)
{
    struct tree *tree = control_tree(control);
    struct process *p = control_find_process(control);
    tree->pipeline->is_controlled = false;
    g_array_set_size(tree->debugging.points, 0);
    tree->debugging.version++;
    EACH_NODE (t, p != NULL ? p->threads : NULL) {
        const struct hold *hold = &t->hold;
        const bool is_owed =
            hold->arrival.kind == ARRIVED_AT_SIGNAL && hold->arrival.signal != SIGTRAP;
        if (is_owed)
            give_signal(t, hold->arrival.signal);
        t->hold.steps = t->hold.carries_command = false;
        unpark(t);
    }
}

static struct thread *choose_messenger(const struct process *p)
{
    struct thread *holder = p->memory_group->holder;
    return holder != NULL && holder->parked == PARKED_FOR_GDB ? holder : find_shown(p);
}

/* A thread takes the command to the lane, with no instruction allowed and no signal. */
static enum command_outcome ask_tool(struct program_control *control, const char *command,
                                     char **reply)
{
    struct interval_source *source = control_tree(control)->pipeline->source;
    struct debugging *debugging = &control_tree(control)->debugging;
    struct process *p = control_find_process(control);
    struct thread *t = p != NULL && p->threads != NULL ? choose_messenger(p) : NULL;
    *reply = NULL;
    if (t == NULL || t->parked != PARKED_FOR_GDB || t->owes_stop ||
        debugging->commands->len + strlen(command) >= DEBUG_TEXT_BYTES)
        return COMMAND_FAILED;
    debugging->command = command;
    debugging->outcome = COMMAND_FAILED;
    t->hold.carries_command = t->visit.must_settle = true;
    signal_state_hold_until_call(t);
    unpark(t);
    do {
        source->advance(source);
        p = control_find_process(control);
    } while (p != NULL && !is_beyond_reach(p->tree, p) && !bring_to_rest(p));
    if (debugging->outcome == COMMAND_DONE)
        g_string_append_len(debugging->commands, command, (ssize_t)strlen(command) + 1);
    *reply = g_steal_pointer(&debugging->reply);
    return debugging->outcome;
}

static uint64_t count_instructions(struct program_control *control)
{
    return control_tree(control)->debugging.instructions;
}

void control_connect(struct tracer *tracer)
{
    tracer->control = (struct program_control){take,
                                               let_go,
                                               poll_program,
                                               resume,
                                               control_list_threads,
                                               count_instructions,
                                               control_read,
                                               control_write,
                                               control_set_state,
                                               ask_tool};
    tracer->source.control = &tracer->control;
}
