#include "master/capture/turns/turns.h"

#include "master/capture/turns/journalling.h"
#include "master/os/host.h"
#include "tools/base/invariant.h"
#include "tools/base/log.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <utlist.h>

/* A switch at a call is cheap, and so comes soon. Elsewhere it costs a boundary. */
#define TURN_AT_CALL_NS (2 * MILLISECOND_NS)
#define TURN_FOR_A_SPINNER_NS (MILLISECOND_NS / 4) /* if all that are ready spin */
#define SLEEP_CHECK_NS (MILLISECOND_NS / 10)
#define USUAL_EXEC_NS (5 * MILLISECOND_NS)

/* A switch costs the child of a vfork two snapshots, and most such children are done sooner. */
#define TURN_AFTER_VFORK_NS (20 * MILLISECOND_NS)

/* How long a call that waits may keep the turn. BLOCKED is for a disk or a lock of the kernel's.
 * UNSEEN is for a call that would write memory unseen, which can cost a slice. */
#define BLOCKED_NS (10 * MILLISECOND_NS)
#define UNSEEN_ASLEEP_NS (200 * MILLISECOND_NS)
#define UNSEEN_BLOCKED_NS (5 * SECOND_NS)

void turn_restart_clock(struct memory_group *group)
{
    group->turn_start_ns = group->last_look_ns = now_ns();
    bool is_vfork_child = group->holder != NULL && group->holder->process->vfork_parent != NULL;
    group->shortest_turn_ns = is_vfork_child ? TURN_AFTER_VFORK_NS : TURN_AT_CALL_NS;
    group->next_look_ns =
        group->turn_start_ns + (is_vfork_child ? TURN_AFTER_VFORK_NS : FIRST_LOOK_NS);
    group->turn_is_over = false;
    group->last_seen.pc = group->turn_ran_ns = 0;
    group->busy_looks = 0;
}

static void end_sleep(struct thread *t)
{
    if (t->sleeper_prev == NULL)
        return;
    t->process->sleepers.next_in_line = t->sleeper_next;
    DL_DELETE2(t->process->sleepers.list, t, sleeper_prev, sleeper_next);
    t->sleeper_prev = NULL;
}

void turn_withdraw(struct thread *t)
{
    struct memory_group *group = t->process->memory_group;
    end_sleep(t);
    if (t->is_ready) {
        DL_DELETE2(group->ready, t, ready_prev, ready_next);
        group->ready_count--;
        group->ready_as[t->readiness]--;
    }
    t->is_ready = false;
    if (group->holder == t)
        group->holder = NULL;
}

static void enqueue(struct thread *t, int status, enum readiness readiness)
{
    struct memory_group *group = t->process->memory_group;
    end_sleep(t);
    t->waiting_status = status;
    if (t->is_ready)
        return;
    DL_APPEND2(group->ready, t, ready_prev, ready_next);
    group->ready_count++;
    group->ready_as[t->readiness = readiness]++;
    t->is_ready = true;
}

void turn_request(struct thread *t, int status)
{
    const bool has_yielded = t->call_state == CALL_ENTERED && t->call.number == SYS_sched_yield;
    enqueue(t, status, has_yielded ? READY_SPINNING : READY_WOKEN);
}

void memory_group_leave(struct process *p)
{
    struct memory_group *group = p->memory_group;
    EACH_NODE (t, p->threads)
        turn_withdraw(t);
    if (group->last_process == p)
        group->last_process = NULL;
    if (--group->process_count == 0)
        free(group);
    p->memory_group = NULL;
}

void memory_group_enter(struct process *p, struct memory_group *group)
{
    struct thread *holder = p->memory_group != NULL ? p->memory_group->holder : NULL;
    if (holder != NULL && holder->process != p)
        holder = NULL;
    if (p->memory_group != NULL)
        memory_group_leave(p);
    p->memory_group = group != NULL ? group : g_malloc0(sizeof *group);
    p->memory_group->process_count++;
    if (group == NULL) {
        p->memory_group->holder = holder;
        p->memory_group->last_process = p;
        turn_restart_clock(p->memory_group);
    }
}

bool memory_group_is_analysed(const struct process *member)
{
    EACH_NODE (p, member->memory_group->process_count > 1 ? member->tree->processes : NULL) {
        if (p->memory_group == member->memory_group && p->mode == MODE_ANALYSED)
            return true;
    }
    return member->mode == MODE_ANALYSED;
}

/* Threads of a watched process run side by side until it joins. Those that are in the kernel will
 * stop before their next instruction. */
static void halt_watched(const struct tree *tree, const struct memory_group *group)
{
    g_autoptr(GPtrArray) running = g_ptr_array_new();
    EACH_NODE (p, tree->processes) {
        EACH_NODE (t, p->memory_group == group && p->mode == MODE_WATCHED ? p->threads : NULL) {
            if (t->call_state != CALL_NONE || t == group->holder || tracee_state(&t->tracee) == 't')
                continue;
            thread_interrupt(t);
            g_ptr_array_add(running, &t->tracee);
        }
    }
    for (guint i = 0; i < running->len; i++) {
        while (tracee_state(running->pdata[i]) == 'R')
            usleep(100);
    }
}

void memory_group_absorb(struct tree *tree, struct memory_group *group, struct memory_group *other)
{
    if (other->holder != NULL && other->holder->parked != PARKED_NOT)
        turn_request(other->holder, 0);
    DL_CONCAT2(group->ready, other->ready, ready_prev, ready_next);
    group->ready_count += other->ready_count;
    for (size_t i = 0; i < READINESSES; i++)
        group->ready_as[i] += other->ready_as[i];
    group->process_count += other->process_count;
    EACH_NODE (p, tree->processes) {
        INVARIANT(p->memory_group != other || p->interval == NULL);
        if (p->memory_group == other)
            p->memory_group = group;
    }
    halt_watched(tree, group);
    free(other);
    files_doubt_all(&tree->files); /* the last turn in `other` has had no switch */
}

static void take_turn(struct thread *t)
{
    struct memory_group *group = t->process->memory_group;
    INVARIANT(group->holder == NULL);
    LOG(LOG_THREADS, "%d: has the turn", t->tracee.pid);
    end_sleep(t);
    group->holder = t;
    turn_restart_clock(group);
    struct process *last = group->last_process, *p = t->process;
    group->last_process = p;
    if (last == p || p->mode == MODE_DIRECT)
        return;
    vforks_take_over(p);
    sharers_switch(last, p);
}

static struct thread *grant(struct thread *t)
{
    rests_note_turn(t);
    turn_withdraw(t);
    take_turn(t);
    t->process->tree->stats->turns++;
    return t;
}

void turn_give_up(struct thread *t)
{
    journalling_switch_out(t);
    t->signals.stop_point = STOPPED_ANYWHERE;
    t->spins_in_a_row = 0;
    t->last_turn_ns = now_ns() - t->process->memory_group->turn_start_ns;
    turn_withdraw(t);
}

/* Whichever thread is next takes over the wait for room. */
void turn_pass(struct thread *t, enum readiness why)
{
    struct memory_group *group = t->process->memory_group;
    bool needs_room = t->parked == PARKED_FOR_ROOM;
    turn_give_up(t);
    if (needs_room)
        t->parked = PARKED_NOT;
    group->waits_for_room |= needs_room;
    enqueue(t, 0, why);
}

void turn_lend(struct thread *parent, struct thread *child)
{
    struct memory_group *group = child->process->memory_group;
    turn_give_up(parent);
    if (!child->is_ready)
        return;
    DL_DELETE2(group->ready, child, ready_prev, ready_next);
    DL_PREPEND2(group->ready, child, ready_prev, ready_next);
}

void turn_take_back(struct thread *t)
{
    if (t->process->memory_group->holder == NULL && !t->is_ready)
        take_turn(t);
}

/* An exit or an execve ends the other threads, wherever they are. */
static bool may_let_others_run(const struct thread *t)
{
    bool ends_others = t->rule.handling == HANDLE_EXIT || t->rule.handling == HANDLE_EXEC;
    return t->call_state == CALL_ENTERED && t->parked == PARKED_NOT &&
           !(ends_others && t->process->thread_count > 1);
}

/* Whether the call changes nothing that slices see until it has the turn again. */
static bool is_contained(const struct thread *t)
{
    const struct syscall_rule *rule = &t->rule;
    return rule->handling == HANDLE_JOURNAL && !t->plan.takes_turns && !t->writes_unseen &&
           ((rule->waiting != WAITS_BRIEFLY && rule->waiting != WAITS_IN_PLACE) ||
            rule->outputs[0].kind == OUTPUT_NONE);
}

/* The state in /proc of the thread, or of the child of vfork that it waits for. */
static char find_writers_state(const struct thread *t)
{
    const struct tracee child = {.pid = t->vfork_child, .tgid = t->vfork_child};
    return tracee_state(t->vfork_child != 0 && !t->is_ready ? &child : &t->tracee);
}

/* How long the call may keep the turn. It may be waiting for what another thread has to do. */
static uint64_t find_patience_ns(const struct thread *t)
{
    char state = find_writers_state(t);
    if (state != 'S' && state != 'D' && t->vfork_child == 0)
        return UINT64_MAX;
    if (t->process->mode == MODE_DIRECT) /* no slice has to know what the call writes */
        return 0;
    if (state != 'S')
        return is_contained(t) ? BLOCKED_NS : UNSEEN_BLOCKED_NS;
    if (t->vfork_child != 0)
        return TURN_AFTER_VFORK_NS;
    bool is_meant_to_wait = t->rule.handling == HANDLE_CUT || t->rule.waiting == WAITS_IN_PLACE;
    return is_contained(t) || is_meant_to_wait || t->writes_unseen ? 0 : UNSEEN_ASLEEP_NS;
}

/* Returns when to look again. */
static uint64_t give_up_if_asleep(struct thread *t)
{
    const struct memory_group *group = t->process->memory_group;
    uint64_t now = now_ns(), waited_ns = now - MAX(t->call_entered_ns, group->turn_start_ns);
    uint64_t usual_ns = t->rule.handling == HANDLE_EXEC ? USUAL_EXEC_NS : SLEEP_CHECK_NS;
    if (t->rule.waiting != WAITS_MOSTLY && waited_ns < usual_ns)
        return now - waited_ns + usual_ns;
    if (t->rule.waiting != WAITS_MOSTLY && waited_ns < find_patience_ns(t))
        return now + MIN(waited_ns, MILLISECOND_NS);
    t->writes_unseen = !is_contained(t);
    sharers_note_sleep(t);
    turn_give_up(t);
    DL_APPEND2(t->process->sleepers.list, t, sleeper_prev, sleeper_next);
    return UINT64_MAX;
}

/* Such a call may write anywhere once it wakes. Memory then cannot serve as a reference until it
 * has returned, and made its cut. */
bool turn_has_unknown_writer(const struct thread *holder)
{
    const struct process *own = holder->process;
    EACH_NODE (p, own->tree->processes) {
        EACH_NODE (t, process_memory_owner(p) == process_memory_owner(own) ? p->threads : NULL) {
            if (t != holder && t->call_state != CALL_NONE && t->writes_unseen &&
                find_writers_state(t) != 'S')
                return true;
        }
    }
    return false;
}

/* Two groups may have been joined while each waited for the other. */
static struct thread *find_ready_requester(const struct memory_group *group)
{
    struct thread *t;
    DL_SEARCH_SCALAR2(group->ready, t, parked, PARKED_FOR_OTHERS, ready_next);
    return t;
}

struct thread *turn_poll(struct process *p, uint64_t *deadline)
{
    struct memory_group *group = p->memory_group;
    if (group->ready != NULL && group->holder != NULL && may_let_others_run(group->holder))
        *deadline = give_up_if_asleep(group->holder);
    struct thread *requester = group->holder != NULL && group->holder->parked == PARKED_IN_PAUSE
                                   ? find_ready_requester(group)
                                   : NULL;
    if (requester != NULL) {
        turn_pass(group->holder, READY_PREEMPTED);
        return grant(requester);
    }
    if (group->ready == NULL || group->holder != NULL)
        return NULL;
    if (group->waits_for_room && !scheduler_admits_master(p->tree->scheduler))
        return NULL;
    group->waits_for_room = false;
    if (rests_until_ns(group) > now_ns()) {
        *deadline = rests_until_ns(group);
        return NULL;
    }
    return grant(group->ready);
}

bool turn_is_due_at_call(const struct memory_group *group)
{
    const bool all_spin = group->ready_as[READY_SPINNING] == group->ready_count;
    const uint64_t shortest_ns =
        MAX(group->shortest_turn_ns, all_spin ? group->ready_count * TURN_FOR_A_SPINNER_NS : 0);
    return group->ready != NULL &&
           (group->turn_is_over || now_ns() - group->turn_start_ns >= shortest_ns);
}
