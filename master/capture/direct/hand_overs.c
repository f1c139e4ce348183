/* What the lane leaves to the tracer and the kernel, when it hands its thread back. */
#include "master/capture/direct/direct.h"

#include "master/capture/residence/residence.h"
#include "master/capture/stops/stops.h"
#include "master/capture/transparency/own_code.h"
#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/turns.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
    COUNTER_READS_TRAPPED = 64,
};

/* The lane's own call becomes the one in `entry`, before the kernel has looked at it. That cannot
 * be done for int 0x80, or for a call that the kernel is bound to skip, so those start anew. */
static void turn_into_call(struct thread *t, struct user_regs_struct entry, bool is_32_bit,
                           bool was_interrupted)
{
    const bool starts_anew = is_32_bit || t->tracee.is_foreign;
    if (starts_anew && tracee_skip_call(&t->tracee) != 0)
        return;
    t->tracee.regs = entry;
    if ((starts_anew ? tracee_enter_call(&t->tracee) : tracee_store_registers(&t->tracee)) == 0)
        calls_on_entry(t, was_interrupted);
}

static void make_call(struct thread *t, bool was_interrupted)
{
    struct user_regs_struct entry = visit_take_registers(t);
    entry.orig_rax = entry.rax;
    entry.rax = (uint64_t)-ENOSYS;
    turn_into_call(t, entry, t->process->direct.mailbox->reason == HAND_OVER_CALL_32,
                   was_interrupted);
}

static bool decode(const struct thread *t, guest_addr pc, struct instruction *instruction)
{
    uint8_t code[INSTRUCTION_MAX_BYTES];
    return instruction_decode(instruction, pc, code,
                              tracee_read_some(&t->tracee, pc, code, sizeof code));
}

/* Runs the instruction at the pc natively. Returns false if the thread has been dealt with. */
static bool step(struct thread *t)
{
    siginfo_t info;
    signal_state_stop_holding(t);
    const enum step_result result = own_code_step(t, &info);
    if (result == STEP_FAULTED) {
        t->signals.program_mask = tracee_signal_mask(&t->tracee);
        signals_on_stop(t, &info);
    }
    return result == STEP_DONE;
}

/* rdtsc is trapped for the sake of slices, so a thread that will have no more may do without. */
static void untrap_counter(struct thread *t)
{
    const struct process *p = t->process;
    if (p->direct.term == TERM_LIFE && !p->tree->options->repeatable &&
        ++t->visit.counter_reads % COUNTER_READS_TRAPPED == 0)
        t->visit.reads_counter =
            TRACEE_INJECT(&t->tracee, SYS_prctl, PR_SET_TSC, PR_TSC_ENABLE) == 0;
}

static void take_input(struct thread *t)
{
    const struct registers before = tracee_convert_registers(&t->tracee.regs);
    struct instruction instruction = {0};
    decode(t, before.pc, &instruction);
    if (instruction.flow == FLOW_TIMESTAMP ||
        (instruction.flow == FLOW_CPUID && !t->process->tree->options->shows_real_cpu))
        stops_answer_trap(t, &instruction);
    else if (!step(t))
        return;
    else if (instruction.flow == FLOW_INPUT)
        stops_note_input(t, &instruction, before);
    tracee_store_registers(&t->tracee);
    if (instruction.flow == FLOW_TIMESTAMP)
        untrap_counter(t);
    t->process->tree->stats->has_untrapped_cpuid |= t->process->tree->options->shows_real_cpu;
    t->visit.must_settle = true;
    t->process->direct.mailbox->wants_yield = direct_has_business(t->process);
    direct_go_on(t);
}

/* The fault happens once more, so that the kernel describes it. */
static void take_fault(struct thread *t)
{
    const guest_addr pc = t->tracee.regs.rip;
    struct instruction instruction;
    if (page_floor(pc) == VSYSCALL_PAGE && stops_call_vsyscall(t)) {
        tracee_store_registers(&t->tracee);
    } else if (!step(t)) {
        return;
    } else if (!t->process->direct.has_run_unseen) {
        const bool is_known = decode(t, pc, &instruction);
        tree_add_problem(t->process, "ran %s at %#" PRIx64 " natively, unseen by the tool",
                         is_known ? instruction.mnemonic : "an unknown instruction", pc);
        t->process->direct.has_run_unseen = true;
    }
    direct_go_on(t);
}

static void take_page_wait(struct thread *t)
{
    struct instruction instruction = {0};
    decode(t, t->tracee.regs.rip, &instruction);
    page_waits_begin(t, &instruction);
}

static void yield(struct thread *t, bool is_offered)
{
    const struct memory_group *group = t->process->memory_group;
    const bool may_pass = t->signals.held_mask == 0 && !t->owes_stop && group->ready != NULL;
    signal_state_stop_holding(t);
    if (may_pass && (is_offered ? waits_confirm(t) : waits_look(t)))
        turn_pass(t, READY_SPINNING);
    else if (may_pass && direct_turn_is_over(t))
        turn_pass(t, READY_PREEMPTED);
    else
        direct_go_on(t);
}

static void take_stop(struct thread *t)
{
    holds_note_stop(t);
    direct_go_on(t);
}

static void put_back(struct thread *t)
{
    t->tracee.regs = t->visit.outside;
    tracee_store_registers(&t->tracee);
}

/* The job may also end unasked: after the last window, at the tool's wish, or by a crash. */
static void take_end(struct thread *t, bool was_interrupted)
{
    struct process *p = t->process;
    const struct visit *visit = &t->visit;
    const bool was_asked = visit->errand >= ERRAND_END;
    if (visit->errand != ERRAND_END_AT_CALL && !visit_leave(t))
        return;
    p->direct.noted_thread = 0;
    p->direct.is_dismissed = !was_asked;
    residence_seal(p, was_asked ? visit->reason : REASON_TIMER, was_asked ? visit->detail : -1);
    if (visit->errand == ERRAND_JUDGE || visit->errand == ERRAND_END_AT_DEATH)
        put_back(t);

    if (visit->errand == ERRAND_END_AT_CALL)
        turn_into_call(t, visit->outside, false, was_interrupted);
    else if (visit->errand == ERRAND_END_AT_DEATH)
        signals_go_on_dying(t);
    else if (visit->errand == ERRAND_JUDGE)
        signals_take_verdict(t, true);
    else
        direct_go_on(t);
}

/* A call that was to start again is over if the tool sends the thread elsewhere. */
static void take_verdict(struct thread *t)
{
    const struct registers before = tracee_convert_registers(&t->visit.outside);
    const struct user_regs_struct given = t->tracee.regs;
    struct registers after = tracee_convert_registers(&given);
    after.flags |= before.flags & FLAG_RF;
    const bool is_changed = memcmp(&before, &after, sizeof before) != 0;
    put_back(t);
    if (is_changed && t->call_state == CALL_INTERRUPTED)
        calls_end_interrupted(t);
    if (is_changed) {
        t->tracee.regs = given;
        tracee_store_registers(&t->tracee);
    }
    signals_take_verdict(t, t->process->direct.mailbox->delivers);
}

void hand_overs_take(struct thread *t, bool was_interrupted)
{
    const enum hand_over reason = t->process->direct.mailbox->reason;
    t->process->direct.awaits_return = t->process->direct.mailbox->awaits_return;

    if (reason == HAND_OVER_CALL || reason == HAND_OVER_CALL_32)
        make_call(t, was_interrupted);
    else if (reason == HAND_OVER_END)
        take_end(t, was_interrupted);
    else if (reason >= HAND_OVER_LOST)
        visit_note_loss(t);
    else if (!visit_leave(t))
        return;
    else if (reason == HAND_OVER_INPUT)
        take_input(t);
    else if (reason == HAND_OVER_FAULT)
        take_fault(t);
    else if (reason == HAND_OVER_PAGE)
        take_page_wait(t);
    else if (reason == HAND_OVER_VERDICT)
        take_verdict(t);
    else if (reason == HAND_OVER_STOP)
        take_stop(t);
    else
        yield(t, reason == HAND_OVER_SPIN);
}
