#include "master/follow/traps.h"

#include "master/follow/boundaries.h"
#include "master/follow/settings.h"
#include "master/follow/signals.h"
#include "master/follow/thread.h"
#include "master/trace/inputs/bridge.h"
#include "master/trace/inputs/cpu_model.h"
#include "master/trace/inputs/mirror.h"
#include "master/tree/turns.h"
#include "slice/contract/instruction.h"

#include <asm/prctl.h>
#include <elf.h>
#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <utlist.h>

enum {
    RESUME_FLAG = 0x10000,
    RANDOM_BYTES = 16, /* at AT_RANDOM */
    READS_AT_A_STOP = 64,
};

guest_addr traps_find_auxiliary_value(const struct tracee *t, uint64_t type)
{
    Elf64_auxv_t entry;
    for (guest_addr at = tracee_find_auxiliary_vector(t, t->regs.rsp);
         tracee_read(t, at, &entry, sizeof entry) == 0; at += sizeof entry) {
        if (entry.a_type == type || entry.a_type == AT_NULL)
            return entry.a_un.a_val;
    }
    return 0;
}

static long set_traps(const struct process *p, struct tracee *t, struct loan *loan, bool armed)
{
    long result =
        TRACEE_CALL(t, loan, SYS_prctl, PR_SET_TSC, armed ? PR_TSC_SIGSEGV : PR_TSC_ENABLE);
    if (result == 0 && p->tree->traps_cpuid)
        result = TRACEE_CALL(t, loan, SYS_arch_prctl, ARCH_SET_CPUID, !armed);
    return result;
}

int traps_arm_thread(struct thread *thread)
{
    struct process *p = thread->process;
    struct tracee *t = &thread->tracee;
    struct loan loan;
    if (p->vdso.syscall_site != 0)
        t->syscall_site = p->vdso.syscall_site;
    int err = tracee_borrow(t, &loan, 0);
    if (err)
        return err;
    p->mappings.program_break = (guest_addr)TRACEE_CALL(t, &loan, SYS_brk, 0);
    long result = set_traps(p, t, &loan, true);
    settings_take_over(thread, &loan);
    err = tracee_give_back(t, &loan);
    return result < 0 ? (int)result : err;
}

int traps_arm(struct thread *thread)
{
    struct process *p = thread->process;
    struct tracee *t = &thread->tracee;
    int err = t->regs.cs == CODE_SEGMENT_64
                  ? vdso_plan(&p->vdso, t, traps_find_auxiliary_value(t, AT_SYSINFO_EHDR), false)
                  : -ENOEXEC;
    if (err || (err = vdso_patch(&p->vdso, t)) != 0)
        return err;
    if (p->tree->options->repeatable)
        repeatable_fill_random(&p->repeatable, t, traps_find_auxiliary_value(t, AT_RANDOM),
                               RANDOM_BYTES);
    return traps_arm_thread(thread);
}

static bool is_last_to_go(const struct thread *thread)
{
    const struct thread *other;
    DL_FOREACH (thread->process->threads, other) {
        if (other != thread && !other->is_detached)
            return false;
    }
    return true;
}

void traps_disarm(struct thread *thread, int signal)
{
    struct process *p = thread->process;
    struct tracee *t = &thread->tracee;
    struct loan loan;
    vdso_restore(&p->vdso, t);
    if (t->regs.cs != CODE_SEGMENT_64 || tracee_borrow(t, &loan, signal) != 0)
        return;
    long result = set_traps(p, t, &loan, false);
    rseq_register(&thread->rseq, t, &loan);
    settings_apply(thread, &loan);
    if (is_last_to_go(thread) && p->guests == 0)
        relay_unmap_scratch(&p->scratch, t, &loan);
    if ((tracee_give_back(t, &loan) != 0 || result < 0) && !t->ended)
        ledger_add_note(p->tree->ledger, "rdtsc or cpuid may still be trapped in process %d",
                        p->pid);
}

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
    enum {
        NODE_SHIFT = 12
    };
    struct user_regs_struct *regs = &t->tracee.regs;
    bool repeatable = t->process->tree->options->repeatable;
    uint64_t ticks = repeatable ? repeatable_tick(&t->process->repeatable) : mirror_timestamp();
    mirror_on();
    regs->rax = (uint32_t)ticks;
    regs->rdx = ticks >> 32;
    unsigned core = 0, node = 0;
    if (with_core && !repeatable)
        getcpu(&core, &node); /* the tracer mostly shares the program's */
    if (with_core)
        regs->rcx = node << NODE_SHIFT | core;
}

/* Unless the program has asked for that trap itself. */
static bool find_trapped(const struct thread *thread, const siginfo_t *info,
                         struct instruction *instruction)
{
    const struct tracee *t = &thread->tracee;
    uint8_t code[INSTRUCTION_MAX_BYTES];
    return info->si_signo == SIGSEGV && info->si_code == SI_KERNEL &&
           (int64_t)t->regs.orig_rax < 0 &&
           instruction_decode(instruction, t->regs.rip, code,
                              tracee_read_some(t, t->regs.rip, code, sizeof code)) &&
           ((instruction->flow == FLOW_CPUID && !thread->settings.traps_cpuid) ||
            (instruction->flow == FLOW_TIMESTAMP && !thread->settings.traps_counter));
}

bool traps_own_signal(const struct thread *t, const siginfo_t *info)
{
    return t->process->has_traps && find_trapped(t, info, &(struct instruction){0});
}

static void carry_out(struct thread *t, const struct instruction *instruction)
{
    struct user_regs_struct *regs = &t->tracee.regs;
    regs->rip = instruction_end(instruction);
    regs->eflags &= ~(uint64_t)RESUME_FLAG;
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
        journal_put(&t->process->interval->journal, RECORD_EVENT, &event, sizeof event);
}

static void carry_out_further_reads(struct thread *t, guest_addr site)
{
    struct bridge bridge;
    const struct instruction *read;
    bridge_open(&bridge, &t->tracee, site);
    for (int i = 0; i < READS_AT_A_STOP && (read = bridge_cross(&bridge, &t->tracee)) != NULL;
         i++) {
        carry_out(t, read);
        t->process->tree->ledger->stops_spared++;
    }
}

bool traps_emulate(struct thread *t, const siginfo_t *info)
{
    struct instruction instruction;
    if (!find_trapped(t, info, &instruction))
        return false;
    carry_out(t, &instruction);
    if (instruction.flow == FLOW_TIMESTAMP && !t->process->tree->options->careful)
        carry_out_further_reads(t, instruction.pc);
    tracee_store_registers(&t->tracee);
    signals_repair(t, SIGSEGV);
    affinity_note_call(&t->affinity, t->tracee.pid);
    if (t->process->interval != NULL)
        boundary_pass_if_due(t);
    /* A loop that waits on the counter never comes to a boundary of its own. */
    if (thread_is_followed(t) && (turn_is_due_at_call(t->process->crew) || t->owes_stop)) {
        signals_stop_holding(t);
        turn_pass(t);
    } else {
        thread_resume(t, 0);
    }
    return true;
}
