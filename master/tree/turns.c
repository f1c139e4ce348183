#include "master/tree/turns.h"

#include "master/follow/boundaries.h"
#include "master/follow/thread.h"
#include "master/host.h"
#include "master/memory/digest.h"
#include "master/tree/vforks.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

/* A switch at a call is cheap, and one elsewhere costs a boundary. */
#define TURN_AT_CALL_NS (2 * MILLISECOND_NS)
#define FIRST_LOOK_NS (MILLISECOND_NS / 2)
#define SLEEP_CHECK_NS (MILLISECOND_NS / 10)

/* A switch costs the child of a vfork two snapshots, and it is mostly done sooner. */
#define TURN_AFTER_VFORK_NS (20 * MILLISECOND_NS)

/* How long a call keeps the turn if it waits for a disk or a lock of the kernel's; and if it would
 * write to memory unseen, which can cost a slice, while it sleeps or waits so. */
#define BLOCKED_NS (10 * MILLISECOND_NS)
#define UNSEEN_ASLEEP_NS (200 * MILLISECOND_NS)
#define UNSEEN_BLOCKED_NS (5 * SECOND_NS)

void turn_restart_clock(struct crew *crew)
{
    crew->turn_start_ns = now_ns();
    bool is_guest = crew->holder != NULL && crew->holder->process->owner != NULL;
    crew->shortest_turn_ns = is_guest ? TURN_AFTER_VFORK_NS : TURN_AT_CALL_NS;
    crew->next_look_ns = crew->turn_start_ns + (is_guest ? TURN_AFTER_VFORK_NS : FIRST_LOOK_NS);
    crew->turn_is_over = false;
    crew->last_seen.pc = 0;
}

void turn_withdraw(struct thread *t)
{
    struct crew *crew = t->process->crew;
    if (t->is_ready)
        DL_DELETE2(crew->ready, t, ready_prev, ready_next);
    t->is_ready = false;
    if (crew->holder == t)
        crew->holder = NULL;
}

static void make_ready(struct crew *crew, struct thread *t, int status)
{
    t->waiting_status = status;
    if (!t->is_ready)
        DL_APPEND2(crew->ready, t, ready_prev, ready_next);
    t->is_ready = true;
}

void crew_leave(struct process *p)
{
    struct crew *crew = p->crew;
    struct thread *t;
    DL_FOREACH (p->threads, t)
        turn_withdraw(t);
    if (crew->last_process == p)
        crew->last_process = NULL;
    if (--crew->process_count == 0)
        free(crew);
    p->crew = NULL;
}

void crew_enter(struct process *p, struct crew *crew)
{
    struct thread *holder = p->crew != NULL ? p->crew->holder : NULL;
    if (holder != NULL && holder->process != p)
        holder = NULL;
    if (p->crew != NULL)
        crew_leave(p);
    p->crew = crew != NULL ? crew : allocate(sizeof *crew);
    p->crew->process_count++;
    if (crew == NULL) {
        p->crew->holder = holder;
        p->crew->last_process = p;
        turn_restart_clock(p->crew);
    }
}

void crew_absorb(struct tree *tree, struct crew *crew, struct crew *other)
{
    if (other->holder != NULL && other->holder->parked != PARKED_NOT)
        make_ready(other, other->holder, 0);
    DL_CONCAT2(crew->ready, other->ready, ready_prev, ready_next);
    crew->process_count += other->process_count;
    struct process *p;
    DL_FOREACH (tree->processes, p) {
        if (p->crew == other)
            p->crew = crew;
    }
    free(other);
}

/* Slices of a process must learn what the others of its crew have written meanwhile. */
static void switch_process(struct crew *crew, const struct thread *t)
{
    struct process *last = crew->last_process, *p = t->process;
    crew->last_process = p;
    if (last == p)
        return;
    vforks_take_over(p);
    if (last != NULL && last->interval != NULL && last->threads != NULL)
        digest_take(&last->digest, &last->mappings.views, &last->threads->tracee);
    if (p->interval != NULL)
        digest_record_changes(&p->interval->journal, &p->digest, &p->mappings.views, &t->tracee);
}

static void grant(struct thread *t)
{
    struct crew *crew = t->process->crew;
    int status = t->waiting_status;
    turn_withdraw(t);
    crew->holder = t;
    turn_restart_clock(crew);
    switch_process(crew, t);
    t->process->tree->ledger->turns++;
    if (status != 0)
        thread_on_stop(t, status);
    else
        thread_go_on(t);
}

void turn_request(struct thread *t, int status)
{
    if (t->process->crew->holder == t)
        thread_on_stop(t, status);
    else
        make_ready(t->process->crew, t, status);
}

void turn_give_up(struct thread *t)
{
    boundary_let_rest(t);
    t->signals.standing = STANDING_ANYWHERE;
    turn_withdraw(t);
}

/* Whichever thread is next takes over the wait for room. */
void turn_pass(struct thread *t)
{
    struct crew *crew = t->process->crew;
    bool needs_room = t->parked == PARKED_FOR_ROOM;
    turn_give_up(t);
    if (needs_room)
        t->parked = PARKED_NOT;
    crew->waits_for_room |= needs_room;
    make_ready(crew, t, 0);
}

void turn_lend(struct thread *parent, struct thread *child)
{
    struct crew *crew = child->process->crew;
    turn_give_up(parent);
    if (!child->is_ready)
        return;
    DL_DELETE2(crew->ready, child, ready_prev, ready_next);
    DL_PREPEND2(crew->ready, child, ready_prev, ready_next);
}

void turn_take_back(struct thread *t)
{
    struct crew *crew = t->process->crew;
    if (crew->holder != NULL || t->is_ready)
        return;
    crew->holder = t;
    turn_restart_clock(crew);
    switch_process(crew, t);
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
    return rule->handling == HANDLE_JOURNAL && !t->demand.takes_turns && !t->writes_unseen &&
           ((rule->waiting != WAITS_BRIEFLY && rule->waiting != WAITS_UNRELAYED) ||
            rule->outputs[0].kind == OUTPUT_NONE);
}

/* That of the thread, or of the child that it waits for. */
static char find_writers_state(const struct thread *t)
{
    const struct tracee child = {.pid = t->vfork_child, .group = t->vfork_child};
    return tracee_state(t->vfork_child != 0 && !t->is_ready ? &child : &t->tracee);
}

/* Returns how long the call may keep the turn. Whatever it waits for may be another thread's doing.
 */
static uint64_t find_patience_ns(const struct thread *t)
{
    char state = find_writers_state(t);
    if (state != 'S' && state != 'D' && t->vfork_child == 0)
        return UINT64_MAX;
    if (state != 'S')
        return is_contained(t) ? BLOCKED_NS : UNSEEN_BLOCKED_NS;
    if (t->vfork_child != 0)
        return TURN_AFTER_VFORK_NS;
    bool is_meant_to_wait = t->rule.handling == HANDLE_CUT || t->rule.waiting == WAITS_UNRELAYED;
    return is_contained(t) || is_meant_to_wait || t->writes_unseen ? 0 : UNSEEN_ASLEEP_NS;
}

/* Returns when to look again. */
static uint64_t give_up_if_asleep(struct thread *t)
{
    const struct crew *crew = t->process->crew;
    uint64_t now = now_ns(), waited_ns = now - MAX(t->call_entered_ns, crew->turn_start_ns);
    if (t->rule.waiting != WAITS_MOSTLY && waited_ns < SLEEP_CHECK_NS)
        return now - waited_ns + SLEEP_CHECK_NS;
    if (t->rule.waiting != WAITS_MOSTLY && waited_ns < find_patience_ns(t))
        return now + MIN(waited_ns, MILLISECOND_NS);
    t->writes_unseen = !is_contained(t);
    turn_give_up(t);
    return UINT64_MAX;
}

/* Such a call may write anywhere once it wakes. Memory then cannot serve as a reference until it
 * has returned, and made its cut. */
bool turn_has_unknown_writer(const struct thread *holder)
{
    const struct process *own = holder->process, *p;
    DL_FOREACH (own->tree->processes, p) {
        const struct thread *t;
        DL_FOREACH (vforks_have_same_memory(p, own) ? p->threads : NULL, t) {
            if (t != holder && t->call_state != CALL_NONE && t->writes_unseen &&
                find_writers_state(t) != 'S')
                return true;
        }
    }
    return false;
}

/* Two crews may have been joined while each waited for the other. */
static struct thread *find_ready_pauser(const struct crew *crew)
{
    struct thread *t;
    DL_SEARCH_SCALAR2(crew->ready, t, parked, PARKED_FOR_OTHERS, ready_next);
    return t;
}

uint64_t turn_poll(struct process *p)
{
    struct crew *crew = p->crew;
    uint64_t deadline = UINT64_MAX;
    if (crew->ready != NULL && crew->holder != NULL && may_let_others_run(crew->holder))
        deadline = give_up_if_asleep(crew->holder);
    struct thread *pauser = crew->holder != NULL && crew->holder->parked == PARKED_IN_PAUSE
                                ? find_ready_pauser(crew)
                                : NULL;
    if (pauser != NULL) {
        turn_pass(crew->holder);
        grant(pauser);
        return 0;
    }
    if (crew->ready == NULL || crew->holder != NULL)
        return deadline;
    if (crew->waits_for_room && !scheduler_admits_master(p->tree->scheduler))
        return UINT64_MAX;
    crew->waits_for_room = false;
    grant(crew->ready);
    return 0;
}

bool turn_is_due_at_call(const struct crew *crew)
{
    return crew->ready != NULL &&
           (crew->turn_is_over || now_ns() - crew->turn_start_ns >= crew->shortest_turn_ns);
}

uint64_t turn_next_look_ns(const struct crew *crew)
{
    return crew->ready != NULL ? crew->next_look_ns : UINT64_MAX;
}

bool turn_wants_look(const struct crew *crew)
{
    return crew->ready != NULL && now_ns() >= crew->next_look_ns;
}

static bool is_at_pause(const struct tracee *t)
{
    const uint8_t pause[] = {0xf3, 0x90};
    uint8_t code[2 * sizeof pause];
    return tracee_read(t, t->regs.rip - sizeof pause, code, sizeof code) == 0 &&
           (memcmp(code, pause, sizeof pause) == 0 ||
            memcmp(code + sizeof pause, pause, sizeof pause) == 0);
}

/* A wrong guess costs only a boundary. */
void turn_look_for_spinning(struct thread *t)
{
    struct crew *crew = t->process->crew;
    if (!turn_wants_look(crew))
        return;
    struct registers seen = tracee_convert_registers(&t->tracee.regs);
    bool is_stuck =
        crew->last_seen.pc != 0 && memcmp(seen.gpr, crew->last_seen.gpr, sizeof seen.gpr) == 0;
    crew->last_seen = seen;
    uint64_t now = now_ns(), held_ns = now - crew->turn_start_ns;
    uint64_t longest_ns = pacing_turn_ns(&t->process->tree->scheduler->pacing);
    crew->turn_is_over |= is_stuck || is_at_pause(&t->tracee) || held_ns >= longest_ns;
    crew->next_look_ns =
        now + MAX(FIRST_LOOK_NS, MIN(held_ns, longest_ns - MIN(longest_ns, held_ns)));
}
