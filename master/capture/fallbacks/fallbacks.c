#include "master/capture/fallbacks/fallbacks.h"
#include "master/ptrace/mirrors.h"

#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

void fallbacks_enter_call(struct thread *t)
{
    struct process *p = t->process;
    p->meter.events++;
    if (p->fallbacks.loop.state != LOOP_NONE)
        loops_enter_call(t);
    p->direct.withholds_pages |= t->rule.withholds_pages;
    if (t->rule.leaves_first && p->mode == MODE_DIRECT && p->direct.term != TERM_LAPSED)
        t->rule.handling = HANDLE_CUT;
    else if (t->call.number == SYS_io_uring_enter || t->call.number == SYS_io_uring_register)
        rings_enter_call(t);
    else if (t->call.number == SYS_setrlimit || t->call.number == SYS_prlimit64)
        process_limit_enter_call(t);
    else
        memory_enter_call(t);
}

static bool starts_outsider(const struct thread *t)
{
    return t->rule.handling == HANDLE_CLONE && !(t->call.args[CLONE_FLAGS] & CLONE_THREAD) &&
           t->process->tree->options->no_follow && sharing_has_inheritance(t->process);
}

static bool maps_shared(const struct thread *t)
{
    return t->call.number == SYS_shmat ||
           (t->call.number == SYS_mmap && (t->call.args[3] & MAP_TYPE) != MAP_PRIVATE);
}

/* A snapshot after such a call might hold an outsider's stores already, so the call is a cut. */
void fallbacks_plan_call(struct thread *t)
{
    struct mapped_file *file = maps_shared(t) ? t->plan.file : NULL;
    if (file != NULL)
        sharing_examine(t->process, file);
    if (starts_outsider(t) || (file != NULL && file->outsiders != OUTSIDERS_NONE))
        t->plan.kind = MAX(t->plan.kind, PLAN_CUT);
}

/* An outsider may have opened a file while the thread slept, and woken it with a store. */
void fallbacks_settle_call(struct thread *t)
{
    const struct process *p = t->process;
    if (t->call.number == SYS_io_uring_enter && t->rule.handling == HANDLE_JOURNAL &&
        !rings_have_settled(t)) {
        t->rule = syscall_rule_for(&t->call);
        t->writes_unseen = true;
    }
    if (t->rule.waiting == WAITS_BRIEFLY || p->tree->lookout == NULL)
        return;
    lookout_take_news(p->tree);
    t->writes_unseen |= p->direct.cause != NULL && mappings_find_cause(p) != NULL;
}

void fallbacks_record_call(const struct thread *t)
{
    if (t->call.number == SYS_io_uring_enter)
        rings_record_completions(t);
}

/* The child of a vfork has executed a program by now, and has at most kept a descriptor. */
const char *fallbacks_finish_call(struct thread *t)
{
    struct process *p = t->process;
    if (call_failed(&t->call))
        return NULL;
    if ((t->call.number == SYS_wait4 && t->call.result > 0) || t->call.number == SYS_waitid)
        p->fallbacks.next_census_ns = 0;
    if (t->call.number == SYS_io_uring_setup)
        rings_finish_setup(t);
    if (starts_outsider(t) &&
        (!(t->call.args[CLONE_FLAGS] & CLONE_VFORK) || sharing_finds_heir(p))) {
        p->fallbacks.has_heir = true;
        return OUTSIDER_CAUSE;
    }
    if (t->rule.handling == HANDLE_MAPPING)
        rings_drop_mirrors(t);
    if (t->rule.handling != HANDLE_MAPPING || t->plan.kind == PLAN_JOURNAL)
        return NULL;
    if (t->call.number == SYS_mmap)
        mappings_finish_mmap(t);
    return mappings_find_cause(p);
}

void fallbacks_note_release(struct process *p)
{
    const struct tree *tree = p->tree;
    const bool goes_on = !tree->is_leaving && !tree->scheduler->is_abandoned;
    EACH_NODE (mate, goes_on ? tree->processes : NULL) {
        if (mate == p || !process_has_tool(mate) || !sharing_has_inheritance(mate) ||
            !process_may_go_direct(mate) ||
            (mate->mode == MODE_ANALYSED && mate->memory_group != p->memory_group))
            continue;
        mate->fallbacks.has_heir = true;
        process_go_direct(mate, OUTSIDER_CAUSE, TERM_LAPSED);
    }
}

void fallbacks_poll(struct process *p)
{
    if (p->timeline != NULL && p->timeline->loop.uncounted_ns != 0)
        loops_poll(p);
    if (p->mode == MODE_DIRECT && p->direct.term == TERM_LAPSED && p->threads != NULL)
        sharing_review(p);
    if (p->mode == MODE_DIRECT)
        memory_poll(p);
}

bool fallbacks_hold(const struct process *p)
{
    return p->fallbacks.loop.state != LOOP_NONE || p->fallbacks.has_heir ||
           p->fallbacks.memory.is_short || mappings_find_cause(p) != NULL;
}

void fallbacks_forget(struct process *p)
{
    mirrors_drop(p->memory_fd, ALL_ADDRESSES);
    g_clear_pointer(&p->fallbacks.rings, g_hash_table_unref);
    p->fallbacks = (struct fallback_state){0};
}
