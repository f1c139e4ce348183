/* Carries out a trapped rdtsc or cpuid for the program, and journals the answer. */
#include "master/capture/stops/stops.h"

#include "master/capture/boundaries/boundaries.h"
#include "master/capture/inputs/rdtsc_loop.h"
#include "master/capture/stub/stub.h"
#include "master/capture/transparency/settings.h"
#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/journalling.h"
#include "master/capture/turns/turns.h"
#include "master/os/processor.h"

#include <string.h>

enum {
    READS_AT_A_STOP = 64,
    NODE_SHIFT = 12, /* in what rdtscp gives */
};

static void emulate_cpuid(struct thread *t)
{
    struct user_regs_struct *regs = &t->tracee.regs;
    struct cpuid_answer answer = cpu_model_answer(t->process->tree->options->cpu_level,
                                                  (uint32_t)regs->rax, (uint32_t)regs->rcx);
    regs->rax = answer.eax;
    regs->rbx = answer.ebx;
    regs->rcx = answer.ecx;
    regs->rdx = answer.edx;
}

static void emulate_timestamp(struct thread *t, bool with_core)
{
    struct user_regs_struct *regs = &t->tracee.regs;
    bool repeatable = t->process->tree->options->repeatable;
    uint64_t ticks = repeatable ? repeatable_tick(&t->process->repeatable) : self_traps_timestamp();
    self_traps_set(true);
    regs->rax = (uint32_t)ticks;
    regs->rdx = ticks >> 32;
    const int core = t->affinity.core;
    if (with_core)
        regs->rcx = repeatable ? 0 : affinity_find_node(core) << NODE_SHIFT | (unsigned)core;
}

void stops_answer_trap(struct thread *t, const struct instruction *instruction)
{
    struct user_regs_struct *regs = &t->tracee.regs;
    regs->rip = instruction_end(instruction);
    regs->eflags &= ~(uint64_t)FLAG_RF;
    struct event_record event = {
        .kind = instruction->flow == FLOW_CPUID ? EVENT_CPUID : EVENT_TIMESTAMP,
        .before = tracee_convert_registers(regs),
    };
    if (instruction->flow == FLOW_CPUID)
        emulate_cpuid(t);
    else
        emulate_timestamp(t, strcmp(instruction->mnemonic, "rdtscp") == 0);
    memcpy(event.after, tracee_convert_registers(regs).gpr, sizeof event.after);
    if (t->process->interval != NULL)
        journalling_put(t->process, RECORD_EVENT, &event, sizeof event);
}

static void carry_out_further_reads(struct thread *t, const struct instruction *site)
{
    struct rdtsc_loop loop;
    const struct instruction *read;
    rdtsc_loop_open(&loop, process_patches(t->process), &t->tracee, site);
    for (int i = 0; i < READS_AT_A_STOP && (read = rdtsc_loop_advance(&loop, &t->tracee)) != NULL;
         i++) {
        stops_answer_trap(t, read);
        t->process->tree->stats->stops_spared++;
    }
}

bool stops_emulate_trap(struct thread *t, const siginfo_t *info)
{
    struct instruction instruction;
    /* If the program keeps a SIGSEGV blocked and pending, the kernel delivers it for the trap. */
    const bool stands_in = info->si_signo == SIGSEGV && info->si_code <= 0 &&
                           t->call_state == CALL_NONE &&
                           ((t->signals.program_mask | t->signals.held_mask) & SIGNAL_BIT(SIGSEGV));
    const siginfo_t trap = {.si_signo = SIGSEGV, .si_code = SI_KERNEL};
    if (!traps_own_signal(t, stands_in ? &trap : info, &instruction))
        return false;
    if (stands_in)
        tracee_requeue_signal(&t->tracee, SIGSEGV);
    signal_state_repair(t, SIGSEGV);
    const struct patch *patch = patches_find(process_patches(t->process), instruction.pc);
    if (patch != NULL && patch->kind == PATCH_SPIN) {
        stops_on_spin_site(t, &instruction);
        return true;
    }
    const bool is_emulated = instruction.flow == FLOW_CPUID || instruction.flow == FLOW_TIMESTAMP;
    if (is_emulated)
        stops_answer_trap(t, &instruction);
    else if (!stops_take_input(t, &instruction))
        return true;
    if (is_emulated && !t->process->tree->options->careful)
        carry_out_further_reads(t, &instruction);
    tracee_store_registers(&t->tracee);
    if (instruction.flow == FLOW_TIMESTAMP)
        stub_learn_timestamp(t, &instruction);
    affinity_note_call(&t->affinity, t->tracee.pid, t->process->thread_count);
    if (t->process->interval != NULL)
        boundary_pass_if_due(t);
    /* Pass the turn here: a loop that waits on rdtsc never reaches a timer boundary. */
    if (thread_is_followed(t) && (turn_is_due_at_call(t->process->memory_group) || t->owes_stop)) {
        signal_state_stop_holding(t);
        turn_pass(t, READY_PREEMPTED);
    } else {
        stops_resume(t, 0);
    }
    return true;
}
