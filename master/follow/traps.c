#include "master/follow/traps.h"

#include "master/follow/boundaries.h"
#include "master/follow/signals.h"
#include "master/trace/cpu_model.h"
#include "master/trace/mirror.h"
#include "slice/contract/instruction.h"

#include <asm/prctl.h>
#include <elf.h>
#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
    RESUME_FLAG = 0x10000,
    RANDOM_BYTES = 16, /* at AT_RANDOM */
    CODE_SEGMENT_64 = 0x33,
};

/* On a new stack: argc, the arguments and a zero, the environment and a zero, then the vector. */
static guest_addr find_auxiliary_value(const struct tracee *t, uint64_t type)
{
    uint64_t word = 0;
    guest_addr at = t->regs.rsp;
    tracee_read_some(t, at, &word, sizeof word);
    at += (word + 2) * sizeof word;
    while (tracee_read(t, at, &word, sizeof word) == 0 && word != 0)
        at += sizeof word;
    Elf64_auxv_t entry;
    for (at += sizeof word; tracee_read(t, at, &entry, sizeof entry) == 0; at += sizeof entry) {
        if (entry.a_type == type || entry.a_type == AT_NULL)
            return entry.a_un.a_val;
    }
    return 0;
}

static long set_traps(const struct process *p, struct tracee *t, struct loan *loan, bool armed)
{
    long result =
        TRACEE_CALL(t, loan, SYS_prctl, PR_SET_TSC, armed ? PR_TSC_SIGSEGV : PR_TSC_ENABLE);
    if (result == 0 && p->traps_cpuid)
        result = TRACEE_CALL(t, loan, SYS_arch_prctl, ARCH_SET_CPUID, !armed);
    return result;
}

static int arm(struct process *p)
{
    struct tracee *t = &p->tracee;
    struct loan loan;
    p->vdso.count = 0;
    int err = t->regs.cs == CODE_SEGMENT_64 ? tracee_open_memory(t) : -ENOEXEC;
    if (err == 0)
        err = vdso_patch(&p->vdso, t, find_auxiliary_value(t, AT_SYSINFO_EHDR));
    if (err || (err = tracee_borrow(t, &loan, 0)) != 0)
        return err;
    p->mappings.program_break = (guest_addr)TRACEE_CALL(t, &loan, SYS_brk, 0);
    long result = set_traps(p, t, &loan, true);
    err = tracee_give_back(t, &loan);
    return result < 0 ? (int)result : err;
}

void traps_arm(struct process *p)
{
    p->image_replaced = false;
    views_remove(&p->mappings.views, (struct range){0, UINT64_MAX});
    int err = arm(p);
    if (err)
        process_fail(p, "take control of its clocks", err);
    else if (p->options->repeatable)
        repeatable_fill_random(&p->repeatable, &p->tracee,
                               find_auxiliary_value(&p->tracee, AT_RANDOM), RANDOM_BYTES);
}

void traps_disarm(struct process *p, int signal)
{
    struct tracee *t = &p->tracee;
    struct loan loan;
    vdso_restore(&p->vdso, t);
    if (t->regs.cs != CODE_SEGMENT_64 || tracee_borrow(t, &loan, signal) != 0)
        return;
    long result = set_traps(p, t, &loan, false);
    if ((tracee_give_back(t, &loan) != 0 || result < 0) && !t->ended)
        ledger_add_note(p->ledger, "rdtsc or cpuid may still be trapped in the program");
}

static void emulate_cpuid(struct process *p)
{
    struct user_regs_struct *regs = &p->tracee.regs;
    struct cpuid_answer answer =
        cpu_model_answer(p->options->cpu_level, (uint32_t)regs->rax, (uint32_t)regs->rcx);
    regs->rax = answer.eax;
    regs->rbx = answer.ebx;
    regs->rcx = answer.ecx;
    regs->rdx = answer.edx;
}

static void emulate_timestamp(struct process *p, bool with_core)
{
    enum {
        NODE_SHIFT = 12
    };
    struct user_regs_struct *regs = &p->tracee.regs;
    bool repeatable = p->options->repeatable;
    uint64_t ticks = repeatable ? repeatable_tick(&p->repeatable) : mirror_timestamp();
    mirror_on();
    regs->rax = (uint32_t)ticks;
    regs->rdx = ticks >> 32;
    unsigned core = 0, node = 0;
    if (with_core && !repeatable)
        getcpu(&core, &node); /* the tracer shares the program's */
    if (with_core)
        regs->rcx = node << NODE_SHIFT | core;
}

bool traps_emulate(struct process *p, const siginfo_t *info)
{
    struct tracee *t = &p->tracee;
    uint8_t code[INSTRUCTION_MAX_BYTES];
    struct instruction instruction;
    if (info->si_signo != SIGSEGV || info->si_code != SI_KERNEL || (int64_t)t->regs.orig_rax >= 0 ||
        !instruction_decode(&instruction, t->regs.rip, code,
                            tracee_read_some(t, t->regs.rip, code, sizeof code)) ||
        (instruction.flow != FLOW_CPUID && instruction.flow != FLOW_TIMESTAMP))
        return false;

    t->regs.rip = instruction_end(&instruction);
    t->regs.eflags &= ~(uint64_t)RESUME_FLAG;
    struct event_record event = {
        .kind = instruction.flow == FLOW_CPUID ? EVENT_CPUID : EVENT_TIMESTAMP,
        .before = tracee_convert_registers(&t->regs),
    };
    if (instruction.flow == FLOW_CPUID)
        emulate_cpuid(p);
    else
        emulate_timestamp(p, strcmp(instruction.mnemonic, "rdtscp") == 0);
    tracee_store_registers(t);
    signals_repair(p, SIGSEGV);
    memcpy(event.after, tracee_convert_registers(&t->regs).gpr, sizeof event.after);
    if (p->interval != NULL) {
        journal_put(&p->interval->journal, RECORD_EVENT, &event, sizeof event);
        boundary_pass_if_due(p);
    }
    process_resume(p, 0);
    return true;
}
