#include "master/capture/residence/residence.h"

#include "master/os/processor.h"
#include "slice/x86/instruction.h"

#include <elf.h>
#include <stddef.h>
#include <string.h>
#include <sys/ucontext.h>
#include <sys/uio.h>

/* It begins as the kernel's does, so that a backtrace leads through it. */
struct lane_frame {
    guest_addr restorer;
    ucontext_t context;
    siginfo_t info;
    struct user_regs_struct regs;
    size_t vector_bytes;
    uint8_t vectors[16 * KIB];
};

/* In the order of a ucontext's registers. */
/* clang-format off */
#define EACH_REGISTER(X) \
    X(R8, r8) X(R9, r9) X(R10, r10) X(R11, r11) X(R12, r12) X(R13, r13) \
    X(R14, r14) X(R15, r15) X(RDI, rdi) X(RSI, rsi) X(RBP, rbp) X(RBX, rbx) \
    X(RDX, rdx) X(RAX, rax) X(RCX, rcx) X(RSP, rsp) X(RIP, rip) X(EFL, eflags)
/* clang-format on */

bool lane_signals_is_in_handler(const struct thread *t)
{
    return range_contains(t->process->direct.mailbox->signal_stack, t->tracee.regs.rsp);
}

void lane_signals_enter_handler(struct thread *t, const siginfo_t *info)
{
    static struct lane_frame frame;
    const struct mailbox *mailbox = t->process->direct.mailbox;
    struct user_regs_struct *regs = &t->tracee.regs;
    struct iovec vectors = {frame.vectors, sizeof frame.vectors};
    ptrace(PTRACE_GETREGSET, t->tracee.pid, NT_X86_XSTATE, &vectors);
    frame.restorer = mailbox->signal_return;
    frame.info = *info;
    frame.regs = *regs;
    frame.vector_bytes = vectors.iov_len;
#define SAVE(name, member) frame.context.uc_mcontext.gregs[REG_##name] = (greg_t)regs->member;
    EACH_REGISTER(SAVE)
#undef SAVE

    const guest_addr top =
        lane_signals_is_in_handler(t) ? regs->rsp - RED_ZONE_BYTES : mailbox->signal_stack.end;
    const guest_addr place = ((top - sizeof frame) & -16UL) - sizeof frame.restorer;
    tracee_write(&t->tracee, place, &frame,
                 offsetof(struct lane_frame, vectors) + frame.vector_bytes);
    regs->rdi = (uint64_t)info->si_signo;
    regs->rsi = place + offsetof(struct lane_frame, info);
    regs->rdx = place + offsetof(struct lane_frame, context);
    regs->rsp = place;
    regs->rip = mailbox->signal_handler;
    regs->fs_base = mailbox->fs_base;
    regs->eflags &= ~(uint64_t)(FLAGS_PROGRAM | FLAG_TF);
    regs->orig_rax = UINT64_MAX;
}

void lane_signals_return(struct thread *t)
{
    static struct lane_frame frame;
    struct user_regs_struct *regs = &t->tracee.regs;
    const guest_addr place = regs->rdi - offsetof(struct lane_frame, context);
    const size_t head = offsetof(struct lane_frame, vectors);
    if (tracee_read(&t->tracee, place, &frame, head) != 0 ||
        frame.vector_bytes > sizeof frame.vectors ||
        tracee_read(&t->tracee, place + head, frame.vectors, frame.vector_bytes) != 0)
        return;
    *regs = frame.regs;
#define RESTORE(name, member) regs->member = (uint64_t)frame.context.uc_mcontext.gregs[REG_##name];
    EACH_REGISTER(RESTORE)
#undef RESTORE
    regs->orig_rax = UINT64_MAX;
    ptrace(PTRACE_SETREGSET, t->tracee.pid, NT_X86_XSTATE,
           &(struct iovec){frame.vectors, frame.vector_bytes});
}

bool lane_signals_answer_trap(struct thread *t, const siginfo_t *info)
{
    struct user_regs_struct *regs = &t->tracee.regs;
    uint8_t code[INSTRUCTION_MAX_BYTES];
    struct instruction instruction;
    if (info->si_signo != SIGSEGV || info->si_code != SI_KERNEL ||
        !instruction_decode(&instruction, regs->rip, code,
                            tracee_read_some(&t->tracee, regs->rip, code, sizeof code)))
        return false;
    if (instruction.flow == FLOW_CPUID) {
        const struct cpuid_answer answer =
            cpu_model_ask_host((uint32_t)regs->rax, (uint32_t)regs->rcx);
        regs->rax = answer.eax;
        regs->rbx = answer.ebx;
        regs->rcx = answer.ecx;
        regs->rdx = answer.edx;
    } else if (instruction.flow == FLOW_TIMESTAMP) {
        const uint64_t ticks = self_traps_timestamp();
        regs->rax = (uint32_t)ticks;
        regs->rdx = ticks >> 32;
        if (strcmp(instruction.mnemonic, "rdtscp") == 0)
            regs->rcx = (unsigned)t->affinity.core;
    } else {
        return false;
    }
    regs->rip = instruction_end(&instruction);
    return true;
}
