/* A process runs directly while memory has no room for its snapshots and slices, or so little that
 * they would be slower. master/schedule/room.c decides; this tells it what the process uses. */
#include "master/capture/fallbacks/fallbacks.h"

#include "master/os/children.h"
#include "master/os/proc.h"
#include "master/pipeline/survey.h"

#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define NO_ROOM_CAUSE "needs more memory for snapshots and slices than its limit leaves"
#define SLOW_CAUSE "writes too much for slices to pay within -spmem and its memory limit"
#define ABSURD_BYTES (MIB * GIB) /* so that sums cannot overflow */
#define RETURN_REVIEW_NS (100 * MILLISECOND_NS)

static struct memory_use find_use(const struct process *p, struct usage usage)
{
    struct memory_use use = {gauges_weigh_fork(p->pid), .written_bytes = usage.written_bytes,
                             .native_ns = usage.native_ns, .copying_ns = usage.copying_ns,
                             .events = usage.events};
    use.fork.bytes[GAUGE_REAL] += p->fallbacks.memory.copied_bytes;
    if (usage.written_bytes > 0 && views_are_copied(&p->mappings.views, ALL_ADDRESSES)) {
        const uint64_t shared_bytes = proc_status_number(p->pid, "\nRssShmem:", 10) * KIB;
        use.fork.bytes[GAUGE_REAL] += MIN(usage.written_bytes, shared_bytes);
    }
    return use;
}

/* Those that share its memory get the same term, so that they can all return. */
static void go_direct(struct process *p, const char *cause)
{
    EACH_NODE (mate, p->tree->processes) {
        if (mate->memory_group != p->memory_group || !process_has_tool(mate))
            continue;
        mate->fallbacks.memory.is_short = true;
        mate->direct.cause = mate->direct.cause ?: cause;
    }
}

static bool is_heeded(const struct process *p)
{
    return p->mode == MODE_ANALYSED && p->direct.cause == NULL && process_may_go_direct(p);
}

static enum memory_advice ask_after_survey(const struct process *p, const struct memory_use *use)
{
    survey_take(p->tree->pipeline);
    return scheduler_advise_on_memory(p->tree->scheduler, p->timeline, use);
}

/* A lack counts only once the processes that have been killed are gone. */
static enum memory_advice ask(struct process *p, const struct memory_use *use)
{
    uint64_t *filling_ns = &p->fallbacks.memory.filling_ns;
    survey_take_if_older(p->tree->pipeline, *filling_ns / 2);
    *filling_ns = scheduler_filling_ns(p->tree->scheduler, p->timeline, use);
    const enum memory_advice advice =
        scheduler_advise_on_memory(p->tree->scheduler, p->timeline, use);
    if (advice != MEMORY_LACKS_ROOM)
        return advice;
    children_await_dying();
    return ask_after_survey(p, use);
}

/* For a process that stands still. */
static enum memory_advice ask_patiently(struct process *p, const struct memory_use *use)
{
    const enum memory_advice advice = ask(p, use);
    if (advice != MEMORY_AWAIT_SLICES)
        return advice;
    tree_await_slices(p->tree);
    return ask_after_survey(p, use);
}

static void follow(struct process *p, enum memory_advice advice)
{
    if (advice != MEMORY_SUFFICES)
        go_direct(p, advice == MEMORY_SLOWS_SLICES ? SLOW_CAUSE : NO_ROOM_CAUSE);
}

/* A serial tool's interval ends between calls only for a pause. */
bool fallbacks_review_memory(struct process *p, struct usage usage)
{
    if (p->direct.cause != NULL)
        return false;
    const struct memory_use use = find_use(p, usage);
    const enum memory_advice advice = ask(p, &use);
    const bool may_cut = advice == MEMORY_AWAIT_SLICES && !p->tree->scheduler->pacing.is_serial;
    if (!may_cut && is_heeded(p))
        follow(p, advice);
    return may_cut;
}

void fallbacks_expect_snapshot(struct process *p)
{
    if (!is_heeded(p))
        return;
    const struct memory_use use = find_use(p, (struct usage){0});
    follow(p, ask_patiently(p, &use));
}

uint64_t fallbacks_limit_copies(const struct process *p)
{
    const struct amounts *room = &p->tree->scheduler->memory.room;
    return process_may_go_direct(p) ? MIN(room->bytes[GAUGE_REAL], room->bytes[GAUGE_SUMMED]) / 2
                                    : UINT64_MAX;
}

void fallbacks_do_without_snapshot(struct process *p)
{
    p->fallbacks.memory.cannot_fork = true;
    go_direct(p, NO_ROOM_CAUSE);
}

/* Pipes and sockets give little at a time. */
static uint64_t find_read_bytes(const struct thread *t)
{
    const struct transfer transfer = t->rule.transfer;
    if (!transfer_is_large_read(transfer, t->call.args))
        return 0;
    const uint64_t asked = MIN(t->call.args[transfer.data + 1], ABSURD_BYTES);
    char link[64];
    struct stat status;
    snprintf(link, sizeof link, "/proc/%d/fd/%d", t->tracee.pid,
             (int)t->call.args[transfer.from - 1]);
    return stat(link, &status) != 0 || S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) ? 0
           : S_ISREG(status.st_mode) ? MIN(asked, (uint64_t)status.st_size)
                                     : asked;
}

static uint64_t find_writable_bytes(const struct thread *t)
{
    const uint64_t *args = t->call.args;
    switch (t->call.number) {
    case SYS_mmap:
    case SYS_mprotect:
        return args[2] & PROT_WRITE ? args[1] : 0;
    case SYS_mremap:
        return excess(args[2], args[1]);
    case SYS_brk:
        return excess(args[0], t->process->mappings.program_break ?: UINT64_MAX);
    default:
        return 0;
    }
}

static bool populates(const struct call *call)
{
    return call->number == SYS_mmap && (call->args[3] & (MAP_POPULATE | MAP_LOCKED));
}

/* What the call takes at one stroke, with no review in between. */
static struct amounts find_demand(const struct thread *t)
{
    if (t->rule.handling == HANDLE_CLONE && !(t->call.args[CLONE_FLAGS] & CLONE_VM))
        return gauges_weigh_fork(t->process->pid);
    const uint64_t writable = MIN(find_writable_bytes(t), ABSURD_BYTES);
    const uint64_t filled = populates(&t->call) ? writable : find_read_bytes(t);
    return (struct amounts){
        {[GAUGE_REAL] = filled, [GAUGE_SUMMED] = filled, [GAUGE_COMMITTED] = writable}};
}

static bool is_worth_a_look(struct process *p, struct amounts demand)
{
    uint64_t *unseen = &p->fallbacks.memory.unseen_bytes;
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++)
        *unseen +=
            p->tree->scheduler->memory.room.bytes[gauge] != BOUNDLESS ? demand.bytes[gauge] : 0;
    if (*unseen < LARGE_TRANSFER_BYTES)
        return false;
    *unseen = 0;
    return true;
}

/* Whether the process has to leave slices first. The slice and the next snapshot take as much
 * again; but a child is another's, and the journal takes what a read brings. */
static bool overflows(struct thread *t, struct amounts demand)
{
    struct process *p = t->process;
    struct memory_use use = find_use(p, usage_meter_read(&p->meter));
    use.asked = demand;
    if (t->rule.handling != HANDLE_CLONE) {
        use.asked.bytes[GAUGE_REAL] *= 2;
        use.written_bytes += demand.bytes[GAUGE_REAL];
        use.fork.bytes[GAUGE_SUMMED] += demand.bytes[GAUGE_SUMMED];
        use.fork.bytes[GAUGE_COMMITTED] += demand.bytes[GAUGE_COMMITTED];
    }
    survey_take(p->tree->pipeline);
    const enum memory_advice advice = ask_patiently(p, &use);
    return advice == MEMORY_LACKS_ROOM || advice == MEMORY_AWAIT_SLICES;
}

void memory_enter_call(struct thread *t)
{
    struct process *p = t->process;
    const struct amounts demand = find_demand(t);
    if (!is_worth_a_look(p, demand))
        return;
    if (p->mode == MODE_DIRECT) {
        children_await_dying(); /* its last snapshots */
    } else if (t->rule.release_cause == NULL && process_may_go_direct(p) && overflows(t, demand)) {
        go_direct(p, NO_ROOM_CAUSE);
        t->rule.leaves_first = true;
    }
}

void memory_poll(struct process *p)
{
    struct memory_stay *stay = &p->fallbacks.memory;
    if (p->direct.mailbox != NULL)
        p->direct.mailbox->lacks_memory = scheduler_wants_small_lanes(p->tree->scheduler);
    else if (stay->is_short)
        children_await_dying(); /* its last snapshots, before it grows */
    if (!stay->is_short || recent_ns() < stay->next_review_ns)
        return;
    stay->next_review_ns = recent_ns() + RETURN_REVIEW_NS;
    const struct memory_use use = find_use(p, (struct usage){0});
    if (scheduler_has_memory_again(p->tree->scheduler, p->timeline, &use))
        stay->is_short = stay->cannot_fork = false;
}
