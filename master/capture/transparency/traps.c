/* Traps the inputs that are not system calls: the vDSO, rdtsc and cpuid. */

#include "master/capture/transparency/settings.h"

#include <asm/prctl.h>
#include <elf.h>
#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
    RANDOM_BYTES = 16,          /* at AT_RANDOM */
    AUXILIARY_ENTRIES_MAX = 64, /* twice what the kernel has room for */
};

guest_addr traps_find_auxiliary_value(const struct tracee *t, uint64_t type)
{
    Elf64_auxv_t entries[AUXILIARY_ENTRIES_MAX] = {0};
    tracee_read_some(t, tracee_find_auxiliary_vector(t, t->regs.rsp), entries, sizeof entries);
    for (size_t i = 0; i < COUNT_OF(entries) && entries[i].a_type != AT_NULL; i++) {
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    }
    return 0;
}

static long set_traps(const struct process *p, struct tracee *t, bool armed)
{
    long result = TRACEE_CALL(t, SYS_prctl, PR_SET_TSC, armed ? PR_TSC_SIGSEGV : PR_TSC_ENABLE);
    if (result == 0 && p->tree->traps_cpuid)
        result = TRACEE_CALL(t, SYS_arch_prctl, ARCH_SET_CPUID, !armed);
    return result;
}

int traps_arm_thread(struct thread *thread)
{
    struct process *p = thread->process;
    struct tracee *t = &thread->tracee;
    if (p->vdso.syscall_site != 0)
        t->syscall_site = p->vdso.syscall_site;
    int err = tracee_begin_injection(t, 0);
    if (err)
        return err;
    p->mappings.program_break = (guest_addr)TRACEE_CALL(t, SYS_brk, 0);
    long result = set_traps(p, t, true);
    settings_take_over(thread);
    err = tracee_end_injection(t);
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
    EACH_NODE (other, thread->process->threads) {
        if (other != thread && !other->is_detached)
            return false;
    }
    return true;
}

void traps_disarm(struct thread *thread, int signal)
{
    struct process *p = thread->process;
    struct tracee *t = &thread->tracee;
    patches_lift(process_patches(p), t, PATCH_ANY);
    vdso_restore(&p->vdso, t);
    if (t->regs.cs != CODE_SEGMENT_64 || tracee_begin_injection(t, signal) != 0)
        return;
    long result = set_traps(p, t, false);
    guards_open(process_patches(p), t, ALL_ADDRESSES);
    rseq_register(&thread->rseq, t);
    settings_apply(thread);
    if (is_last_to_go(thread) && p->vfork_children == 0) {
        scratch_unmap(&p->scratch, t);
        guards_free_key(p->patches, t);
    }
    if (thread->settings.is_strict) /* no call can follow */
        TRACEE_CALL(t, SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    if ((tracee_end_injection(t) != 0 || result < 0) && !t->ended)
        stats_add_note(p->tree->stats, "rdtsc or cpuid may still be trapped in process %d", p->pid);
}

static bool is_trapped_for_us(const struct thread *t, const struct instruction *instruction)
{
    if (instruction->flow == FLOW_CPUID)
        return !t->settings.traps_cpuid;
    if (instruction->flow == FLOW_TIMESTAMP)
        return !t->settings.traps_counter;
    const struct patch *patch = patches_find(process_patches(t->process), instruction->pc);
    return patch != NULL && patch->kind != PATCH_JUMP && patch->range.start == instruction->pc;
}

bool traps_own_signal(const struct thread *thread, const siginfo_t *info,
                      struct instruction *instruction)
{
    const struct tracee *t = &thread->tracee;
    uint8_t code[INSTRUCTION_MAX_BYTES];
    return thread->process->has_traps && info->si_signo == SIGSEGV && info->si_code == SI_KERNEL &&
           (int64_t)t->regs.orig_rax < 0 &&
           instruction_decode(instruction, t->regs.rip, code,
                              patches_read_original(process_patches(thread->process), t,
                                                    t->regs.rip, code, sizeof code)) &&
           is_trapped_for_us(thread, instruction);
}
