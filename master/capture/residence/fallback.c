#include "master/capture/residence/residence.h"

#include "master/capture/fallbacks/fallbacks.h"
#include "master/capture/stub/stub.h"
#include "master/capture/transparency/planting.h"
#include "master/capture/turns/turns.h"
#include "tools/base/log.h"

#include <linux/sched.h>

void fallback_start_image(struct process *p)
{
    const struct options *options = p->tree->options;
    if (p->direct.term != TERM_LIFE) {
        p->direct.cause = NULL;
        p->direct.term = TERM_LAPSED;
    }
    p->direct.maps_fd = 0;
    p->direct.awaits_return = false;
    briefing_note_image(p);
    if (options->tool_changes_program)
        process_go_direct(p, "has a tool that changes it", TERM_LIFE);
    else if (options->tool_reads_process)
        process_go_direct(p, "has a tool that looks at its descriptors, or at it in /proc",
                          TERM_LIFE);
    else if (options->is_direct)
        process_go_direct(p, "was given -direct", TERM_LIFE);
}

void fallback_inherit(struct process *child, const struct process *parent)
{
    child->direct.cause = parent->direct.cause;
    child->direct.term = parent->direct.term;
    child->direct.is_prepared = parent->direct.is_prepared;
    child->direct.withholds_pages = parent->direct.withholds_pages;
    child->direct.keeps_lane = parent->direct.keeps_lane;
    child->direct.awaits_return = parent->direct.awaits_return;
}

/* Direct processes need no turns for shared memory, but those in one address space take turns at
 * the lane's addresses. */
static void convert(struct process *p, struct memory_group *group)
{
    LOG(LOG_THREADS, "%d: the process runs directly, since it %s", p->pid, p->direct.cause);
    g_autoptr(GPtrArray) stopped = g_ptr_array_new();
    EACH_NODE (t, p->threads) {
        t->waiting_status = t->is_ready ? t->waiting_status : 0;
        if (t->parked != PARKED_FOR_OTHERS && (t->is_ready || t->parked != PARKED_NOT)) {
            t->parked = PARKED_NOT;
            g_ptr_array_add(stopped, t);
        }
        turn_withdraw(t);
    }
    if (p->threads != NULL)
        stub_turn_off(p->threads);
    p->mode = MODE_DIRECT;
    p->direct.is_prepared = false;
    shared_memory_forget(&p->shared_memory);
    memory_group_enter(p, group);
    for (guint i = 0; i < stopped->len; i++) {
        struct thread *t = stopped->pdata[i];
        turn_request(t, t->waiting_status);
    }
}

bool fallback_poll(struct process *p)
{
    if (p->mode != MODE_ANALYSED || p->direct.cause == NULL)
        return false;
    process_go_direct(p, p->direct.cause, p->direct.term); /* others may have joined since */
    g_autoptr(GPtrArray) mates = g_ptr_array_new();
    EACH_NODE (mate, p->tree->processes) {
        if (mate->memory_group == p->memory_group &&
            (mate->interval != NULL || process_is_replayed_for_gdb(mate)))
            return false;
        if (mate->memory_group == p->memory_group && mate->mode == MODE_ANALYSED)
            g_ptr_array_add(mates, mate);
    }
    for (guint i = 0; i < mates->len; i++) { /* parents are listed before their children */
        struct process *mate = mates->pdata[i];
        const struct process *owner = process_memory_owner(mate);
        convert(mate, owner->mode == MODE_DIRECT ? owner->memory_group : NULL);
    }
    return true;
}

static bool shares_with_direct_process(const struct process *p)
{
    EACH_NODE (view, p->mappings.views.list) {
        EACH_NODE (other, view_is_open_to_others(view) ? p->tree->processes : NULL) {
            if (other != p && !other->has_ended &&
                (view->file == NULL || views_map(&other->mappings.views, view->file)))
                return true;
        }
    }
    return false;
}

/* Whether a thread that does not have the turn is where one of an analysed process could be. */
static bool may_come_along(const struct thread *t)
{
    const enum handling handling = t->rule.handling;
    if (t->parked != PARKED_NOT || t->is_listening || t->owes_stop || t->visit.owes_call ||
        t->visit.has_raised || t->signals.held_mask != 0)
        return false;
    if (t->call_state == CALL_NONE)
        return t->is_ready && t->waiting_status == 0;
    return t->call_state == CALL_ENTERED && !t->plan.takes_turns &&
           (handling == HANDLE_JOURNAL || handling == HANDLE_CUT);
}

bool fallback_has_lapsed(const struct process *p)
{
    if (p->direct.term != TERM_LAPSED || p->memory_group->process_count > 1 || fallbacks_hold(p) ||
        shares_with_direct_process(p))
        return false;
    EACH_NODE (t, p->threads) {
        if (t != p->memory_group->holder && !may_come_along(t))
            return false;
    }
    return true;
}

/* A thread that sleeps in a call has no scratch buffer, so that call becomes a cut. */
static void change_to_slices(struct thread *holder)
{
    struct process *p = holder->process;
    LOG(LOG_THREADS, "%d: the process returns to slices", p->pid);
    attaching_undo(holder);
    p->mode = MODE_ANALYSED;
    p->direct.cause = NULL;
    planting_start(holder, false);
    EACH_NODE (t, p->threads) {
        t->visit.must_settle = false;
        if (t == holder || t->call_state == CALL_NONE ||
            (t->rule.handling == HANDLE_JOURNAL && t->rule.outputs[0].kind == OUTPUT_NONE))
            continue;
        t->rule.waiting = WAITS_IN_PLACE;
        t->writes_unseen = true;
    }
}

bool fallback_lapses_at_fork(const struct thread *t)
{
    struct process *p = t->process;
    if (t->rule.handling != HANDLE_CLONE || t->rule.release_cause != NULL ||
        (t->call.args[CLONE_FLAGS] & CLONE_THREAD) || p->direct.term != TERM_LAPSED ||
        p->tree->options->no_follow)
        return false;
    fallbacks_expect_child(p);
    return fallback_has_lapsed(p);
}

void fallback_return_in_call(struct thread *t)
{
    change_to_slices(t);
    t->plan.kind = PLAN_CUT;
}

void fallback_return(struct thread *t)
{
    change_to_slices(t);
    turn_pass(t, READY_PREEMPTED);
}
