#include "master/capture/residence/residence.h"

#include "master/capture/transparency/delivery.h"
#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/turns.h"
#include "master/os/children.h"
#include "master/os/host.h"
#include "master/ptrace/lending.h"

#include <sys/shm.h>
#include <sys/wait.h>

#define HURRY_GAP_NS (MILLISECOND_NS / 5)
#define DEADLOCK_NS (5 * SECOND_NS)

/* If the tracer dies, the kernel makes a call that has stopped at its entry, except under SYSEMU.
 */
void visit_resume(struct thread *t, int signal)
{
    tracee_resume(&t->tracee, t->tracee.is_foreign ? PTRACE_SYSEMU : PTRACE_SYSCALL, signal);
}

void visit_begin(struct thread *t, enum errand errand, int signal)
{
    struct process *p = t->process;
    struct mailbox *mailbox = p->direct.mailbox;
    struct user_regs_struct *regs = &t->tracee.regs;
    notes_post(p);
    briefing_give(t);
    t->visit.errand = errand;
    t->visit.outside = *regs;
    mailbox->faults_at = (t->settings.traps_cpuid ? FAULTS_AT_CPUID : 0) |
                         (t->settings.traps_counter ? FAULTS_AT_TIMESTAMP : 0);
    mailbox->may_read_counter = t->visit.reads_counter;
    regs->rip = mailbox->door;
    regs->fs_base = mailbox->fs_base;
    regs->eflags &= ~(uint64_t)(FLAGS_PROGRAM | FLAG_TF);
    regs->orig_rax = UINT64_MAX;
    if ((t->tracee.at_syscall_entry ? tracee_skip_call(&t->tracee)
                                    : tracee_store_registers(&t->tracee)) != 0)
        return;
    p->direct.tenant = t;
    visit_resume(t, signal);
}

static bool is_at_door(const struct thread *t)
{
    return t->tracee.regs.rip == t->process->direct.mailbox->door;
}

static void put_outside(struct thread *t)
{
    t->process->direct.tenant = NULL;
    t->tracee.regs = t->visit.outside;
    tracee_store_registers(&t->tracee);
}

/* If the signal is blocked and pending, a fault delivers that one in the place of its own. */
static bool take_fault(struct thread *t, siginfo_t info)
{
    const int signal = info.si_signo;
    const uint64_t blocked = t->signals.program_mask | t->signals.held_mask;
    if (!(FAULT_SIGNALS & SIGNAL_BIT(signal)) || is_at_door(t) ||
        (info.si_code <= 0 && !(blocked & SIGNAL_BIT(signal))))
        return false;
    if (info.si_code <= 0) {
        tracee_requeue_signal(&t->tracee, signal);
        info = (siginfo_t){.si_signo = signal, .si_code = SI_KERNEL};
    }
    if (signal_state_action(t->process, signal) != NULL)
        signal_state_repair(t, signal);
    if (!lane_signals_answer_trap(t, &info))
        lane_signals_enter_handler(t, &info);
    tracee_store_registers(&t->tracee);
    visit_resume(t, 0);
    return true;
}

/* Any signal but a fault waits until the thread has left the lane. */
static enum visit_stop take_signal(struct thread *t)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, t->tracee.pid, NULL, &info) != 0 || take_fault(t, info))
        return VISIT_GOES_ON;
    if (is_at_door(t) && t->visit.errand == ERRAND_RUN) {
        put_outside(t);
        return VISIT_TURNED_BACK;
    }
    info = *delivery_note_sender(t, &info);
    int signal = info.si_signo;
    const uint64_t bit = SIGNAL_BIT(signal);
    if (!signal_state_note_arrival(t, info.si_signo) ||
        (t->process->direct.mailbox->intercepted & bit)) {
        if (t->signals.held_mask == 0)
            t->signals.hold_until_ns = 0;
        signal_state_hold(t, t->signals.held_mask | ~FAULT_SIGNALS | bit);
        signal = signal_state_put_back(t, &info);
    }
    visit_resume(t, signal);
    return VISIT_GOES_ON;
}

static siginfo_t describe_signal_for_lane(const struct thread *t)
{
    const struct direct *direct = &t->process->direct;
    const bool is_asleep = direct->asleep_at == t->tracee.regs.rip;
    return (siginfo_t){
        .si_signo = direct->signal_for_lane,
        .si_errno = is_asleep && now_ns() - direct->asleep_since_ns > DEADLOCK_NS ? EDEADLK : 0,
        .si_code = direct->signal_for_lane == SIGNAL_OF_TICK || is_asleep ? SI_KERNEL : SI_USER};
}

static void take_interruption(struct thread *t, int signal)
{
    struct process *p = t->process;
    if (p->pid == p->tree->root)
        p->tree->root_stop_signal = signal != SIGTRAP ? signal : 0;
    t->owes_stop = signal != SIGTRAP; /* the others need the turn to stop too */
    const int given = p->direct.signal_for_lane;
    /* A fault's signal is yet to come if the thread was stopped on its way to it. */
    if (given != 0 && !is_at_door(t) && !lane_signals_is_in_handler(t) &&
        p->direct.running_since_ns != 0 && !tracee_has_trap_pending(&t->tracee)) {
        const siginfo_t info = describe_signal_for_lane(t);
        lane_signals_enter_handler(t, &info);
        tracee_store_registers(&t->tracee);
    }
    p->direct.signal_for_lane = 0;
    visit_resume(t, 0);
}

enum visit_stop visit_take_stop(struct thread *t, int status)
{
    struct direct *direct = &t->process->direct;
    if (direct->running_since_ns == 0 && direct->mailbox->note_count == 0)
        direct->running_since_ns = recent_ns();
    if (stop_event(status) != 0) {
        take_interruption(t, WSTOPSIG(status));
        return VISIT_GOES_ON;
    }
    if (WSTOPSIG(status) != SYSCALL_STOP)
        return take_signal(t);
    t->tracee.at_syscall_entry = true;
    if (t->tracee.regs.orig_rax != SYSCALL_HAND_OVER) {
        lane_calls_enter(t);
        return VISIT_GOES_ON;
    }
    direct->tenant = NULL;
    direct->mailbox->wants_yield = false;
    direct->next_hurry_ns = direct->asleep_at = 0;
    t->visit.must_settle = t->visit.is_fresh_from_signal = false;
    briefing_take(t);
    return VISIT_HANDED_OVER;
}

struct user_regs_struct visit_take_registers(struct thread *t)
{
    struct direct *direct = &t->process->direct;
    struct registers given = direct->mailbox->registers;
    struct tracee own = {.regs = t->visit.outside};
    if (direct->mailbox->has_registers) {
        given.flags = (own.regs.eflags & ~(uint64_t)(FLAGS_PROGRAM | FLAG_RF)) |
                      (given.flags & FLAGS_PROGRAM);
        tracee_take_registers(&own, &given);
        own.regs.fs_base = given.fs_base;
        own.regs.gs_base = given.gs_base;
    }
    own.regs.orig_rax = UINT64_MAX;
    direct->noted = tracee_convert_registers(&own.regs);
    return own.regs;
}

bool visit_leave(struct thread *t)
{
    t->tracee.regs = visit_take_registers(t);
    return tracee_skip_call(&t->tracee) == 0;
}

/* The kernel makes no call for a tenant, so nothing else lets it sleep but a disk. */
bool visit_awaits_page(struct process *p)
{
    struct direct *direct = &p->direct;
    const struct tracee *t = &direct->tenant->tracee;
    char text[128] = ""; /* "-1 SP PC", outside a call */
    if (direct->withholds_pages && !direct->awaits_proxy)
        read_text(text, sizeof text, "/proc/%d/syscall", t->pid);
    const guest_addr pc = g_str_has_prefix(text, "-1 ") && tracee_state(t) == 'S'
                              ? number_after(strrchr(text, ' '), " ", 16, 0)
                              : 0;
    if (pc != 0 && (pc != direct->asleep_at || p->memory_group->ready == NULL))
        direct->asleep_since_ns = now_ns();
    direct->asleep_at = pc != 0 ? pc : direct->asleep_at;
    return pc != 0;
}

/* Translated code never looks at the flag, so the lane's handler is called until it has halted. */
uint64_t visit_hurry(struct process *p)
{
    struct direct *direct = &p->direct;
    const uint64_t now = now_ns();
    direct->mailbox->wants_yield = true;
    if (direct->awaits_proxy || direct->tenant->interrupt_sent)
        return UINT64_MAX;
    if (now < direct->next_hurry_ns)
        return direct->next_hurry_ns;
    if (!visit_awaits_page(p))
        direct->asleep_at = 0;
    direct->signal_for_lane = direct->signal_for_lane ?: SIGNAL_TO_YIELD;
    thread_interrupt(direct->tenant);
    return direct->next_hurry_ns = now + HURRY_GAP_NS;
}

void visit_note_loss(struct thread *t)
{
    struct process *p = t->process;
    if (p->direct.mailbox->reason == HAND_OVER_LOST || p->tree->is_attached)
        tree_add_problem(
            p, "had to be killed, since its lane failed halfway through a block of a direct run");
    p->is_killed = true;
    kill(p->pid, SIGKILL);
    residence_seal(p, REASON_DEATH, SIGKILL);
}

/* What was to happen outside will happen there anyway, once the thread runs natively. */
static void come_to_rest(struct thread *t)
{
    const enum hand_over reason = t->process->direct.mailbox->reason;
    if (reason >= HAND_OVER_LOST) {
        visit_note_loss(t);
        return;
    }
    if (!visit_leave(t))
        return;
    if (t->visit.errand == ERRAND_END_AT_CALL) {
        t->tracee.regs = t->visit.outside;
        tracee_back_out_of_call(&t->tracee);
    } else if (t->visit.errand == ERRAND_JUDGE || t->visit.errand == ERRAND_END_AT_DEATH) {
        put_outside(t);
        tgkill(t->tracee.tgid, t->tracee.pid, t->visit.signal.si_signo);
    } else if (reason == HAND_OVER_CALL || reason == HAND_OVER_CALL_32) {
        t->tracee.regs.rip -= SYSCALL_INSTRUCTION_BYTES;
        tracee_store_registers(&t->tracee);
    }
    turn_pass(t, READY_PREEMPTED);
}

static void await_tenant(struct process *p)
{
    const uint64_t deadline = MIN(visit_hurry(p), now_ns() + MILLISECOND_NS);
    if (p->direct.has_lost_proxy) {
        usleep(HURRY_GAP_NS / 1000);
        return;
    }
    pipeline_wait(p->tree->pipeline, deadline); /* the proxy may have questions */
    children_gather_news();
}

void visit_cut_short(struct process *p)
{
    for (struct thread *t; (t = p->direct.tenant) != NULL;) {
        int status;
        const pid_t found = children_wait(t->tracee.pid, &status, WNOHANG);
        if (found == 0) {
            await_tenant(p);
            continue;
        }
        if (found < 0 || !WIFSTOPPED(status) || tracee_fetch_registers(&t->tracee) != 0) {
            if (found > 0 && !WIFSTOPPED(status))
                children_set_aside(found, status, false);
            residence_note_thread_end(t);
            return;
        }
        t->interrupt_sent = false;
        p->direct.mailbox->wants_yield = true;
        const enum visit_stop stop = visit_take_stop(t, status);
        if (stop == VISIT_HANDED_OVER) {
            come_to_rest(t);
        } else if (stop == VISIT_TURNED_BACK) {
            turn_withdraw(t);
            turn_request(t, status);
        } else if (t->tracee.ended) {
            residence_note_thread_end(t);
        }
    }
}

/* A lane's file has no name, and the processes that had it open are gone. But only the mailbox need
 * be shared. Sets `range` to what it has mapped, or returns NULL. */
static uint8_t *reach_mailbox(struct tracee *t, const struct direct *known, struct range *range)
{
    if (known->lane_name > 0) {
        uint8_t *lane = shmat((int)known->lane_name - 1, NULL, 0);
        *range = (struct range){LANE_START, LANE_END};
        return lane != MAP_FAILED ? lane : NULL;
    }
    *range = (struct range){page_floor(known->mailbox_place),
                            page_ceiling(known->mailbox_place + sizeof(struct mailbox))};
    if (tracee_begin_injection(t, 0) != 0)
        return NULL;
    uint8_t *own = lending_share(t, *range, LANE_CURSOR - PAGE_BYTES);
    tracee_end_injection(t);
    return own;
}

void visit_rescue(struct thread *t, const struct thread *record)
{
    const struct direct *known = &record->process->direct;
    struct direct *direct = &t->process->direct;
    struct user_regs_struct *regs = &t->tracee.regs;
    struct range range;
    if (regs->rip - LANE_START >= LANE_BYTES || known->core == NULL)
        return;
    regs->orig_rax = UINT64_MAX;
    tracee_store_registers(&t->tracee);
    uint8_t *own = reach_mailbox(&t->tracee, known, &range);
    if (own == NULL)
        return;
    *direct = (struct direct){.mailbox = (void *)(own + (known->mailbox_place - range.start)),
                              .proxy = known->proxy,
                              .has_lost_proxy = true,
                              .tenant = t};
    t->visit = record->visit;
    signal_state_hold(t, ~FAULT_SIGNALS);
    direct->mailbox->wants_yield = true;
    visit_resume(t, 0);
    visit_cut_short(t->process);
    *direct = (struct direct){0};
    munmap(own, range_bytes(range));
}
