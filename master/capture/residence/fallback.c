#include "master/capture/residence/residence.h"

#include "master/capture/stub/stub.h"
#include "master/capture/transparency/planting.h"
#include "master/capture/turns/turns.h"
#include "tools/base/log.h"

void fallback_start_image(struct process *p)
{
    const struct options *options = p->tree->options;
    if (p->direct.term != TERM_LIFE) {
        p->direct.cause = NULL;
        p->direct.term = TERM_LAPSED;
    }
    p->direct.maps_fd = 0;
    briefing_note_image(p);
    if (options->tool_changes_program)
        process_go_direct(p, "has a tool that changes it", TERM_LIFE);
    else if (options->is_direct)
        process_go_direct(p, "was given -direct", TERM_LIFE);
}

void fallback_inherit(struct process *child, const struct process *parent)
{
    child->direct.cause = parent->direct.cause;
    child->direct.term = parent->direct.term;
    child->direct.is_prepared = parent->direct.is_prepared;
    child->direct.keeps_lane = parent->direct.keeps_lane;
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
        if (mate->memory_group == p->memory_group && mate->interval != NULL)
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

/* A thread that sleeps in a call has no scratch buffer, so the process must have no other. */
bool fallback_has_lapsed(const struct process *p)
{
    return p->direct.term == TERM_LAPSED && process_runs_alone(p) && !shares_with_direct_process(p);
}

void fallback_return(struct thread *t)
{
    struct process *p = t->process;
    LOG(LOG_THREADS, "%d: the process returns to slices", p->pid);
    residence_hide(t);
    p->mode = MODE_ANALYSED;
    p->direct.cause = NULL;
    planting_start(t, false);
    turn_pass(t, READY_PREEMPTED);
}
