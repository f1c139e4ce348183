/* Once a slice has found a loop whose state recurs, the rest of that loop runs directly, where each
 * pass is counted. Such a loop makes no call, so the next call of its thread shows that it is over.
 * master/schedule/audit.c decides whether that makes up for the passes before. */
#include "master/capture/fallbacks/fallbacks.h"

#include "master/os/host.h"

#include <sys/syscall.h>

/* After a signal, a thread that makes no call for so long is taken to have left the loop. */
#define PATIENCE_NS SECOND_NS

static uint64_t read_stay_ns(const struct process *p)
{
    return excess(clock_ns(p->meter.clock), p->fallbacks.loop.start_cpu_ns);
}

static void credit_stay(struct process *p)
{
    p->fallbacks.loop.known_ns = read_stay_ns(p);
    audit_credit_loop(p->tree->stats, p->timeline, p->fallbacks.loop.known_ns);
}

static void end_stay(struct process *p)
{
    p->fallbacks.loop.state = LOOP_NONE;
    audit_leave_loop(p->timeline);
}

static void begin_stay(struct process *p)
{
    const struct thread *t = p->memory_group->holder;
    const bool is_known = t != NULL && t->process == p && t->call_state == CALL_NONE;
    p->fallbacks.loop =
        (struct loop_stay){LOOP_AWAITS_LANE, .thread = is_known ? t->tracee.pid : 0};
    process_go_direct(p, "has a loop whose state recurs", TERM_LAPSED);
}

/* A direct interval starts only once all the slices before it have been audited. */
void loops_poll(struct process *p)
{
    struct loop_stay *stay = &p->fallbacks.loop;
    if (stay->state == LOOP_NONE) {
        if (p->mode == MODE_ANALYSED && process_may_go_direct(p) && audit_is_in_loop(p->timeline))
            begin_stay(p);
    } else if (stay->state == LOOP_RUNS) {
        credit_stay(p);
    } else if (stay->state == LOOP_WAS_SIGNALLED) {
        if (read_stay_ns(p) > stay->known_ns + PATIENCE_NS)
            end_stay(p);
    } else if (p->direct.mailbox != NULL && !audit_is_in_loop(p->timeline)) {
        end_stay(p);
    } else if (p->direct.mailbox != NULL) {
        stay->state = LOOP_RUNS;
        stay->start_cpu_ns = clock_ns(p->meter.clock);
    }
}

void loops_enter_call(const struct thread *t)
{
    struct process *p = t->process;
    struct loop_stay *stay = &p->fallbacks.loop;
    const bool leaves_handler = t->call.number == SYS_rt_sigreturn;
    if (stay->thread != 0 && stay->thread != t->tracee.pid && t->rule.handling != HANDLE_EXIT)
        return;
    if (stay->state == LOOP_RUNS || (stay->state == LOOP_WAS_SIGNALLED && leaves_handler))
        credit_stay(p);
    if (!leaves_handler)
        end_stay(p);
    else if (stay->state == LOOP_RUNS)
        stay->state = LOOP_WAS_SIGNALLED;
}
