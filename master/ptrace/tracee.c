#include "master/ptrace/tracee.h"

#include "master/os/host.h"
#include "master/ptrace/mirrors.h"
#include "slice/contract/address_space.h"
#include "tools/base/invariant.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static const uint8_t syscall_instruction[SYSCALL_INSTRUCTION_BYTES] = {0x0f, 0x05};

enum {
    OPENED_ON_DEMAND = -2,
};

int tracee_open_memory_anew(const struct tracee *t)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", t->pid);
    return open(path, O_RDWR | O_CLOEXEC);
}

int tracee_open_memory(struct tracee *t)
{
    close_if_open(&t->memory_fd);
    t->memory_fd = tracee_open_memory_anew(t);
    return t->memory_fd < 0 ? -errno : 0;
}

void tracee_spare_descriptor(struct tracee *t)
{
    close_if_open(&t->memory_fd);
    t->memory_fd = OPENED_ON_DEMAND;
}

static int borrow_memory(const struct tracee *t)
{
    return t->memory_fd == OPENED_ON_DEMAND ? tracee_open_memory_anew(t) : t->memory_fd;
}

static void give_memory_back(const struct tracee *t, int fd)
{
    if (t->memory_fd == OPENED_ON_DEMAND)
        close_if_open(&fd);
}

size_t tracee_read_some(const struct tracee *t, guest_addr address, void *bytes, size_t size)
{
    const size_t done = mirrors_read(t, address, bytes, size);
    const int fd = borrow_memory(t);
    const ssize_t length =
        done < size ? pread(fd, (uint8_t *)bytes + done, size - done, (off_t)(address + done)) : 0;
    give_memory_back(t, fd);
    return done + (size_t)MAX(length, 0);
}

size_t tracee_read_pages(const struct tracee *t, guest_addr address, void *bytes, size_t size)
{
    const ssize_t length = process_vm_readv(t->pid, &(struct iovec){bytes, size}, 1,
                                            &(struct iovec){(void *)address, size}, 1, 0);
    const size_t done = (size_t)MAX(length, 0);
    return done < size
               ? done + tracee_read_some(t, address + done, (uint8_t *)bytes + done, size - done)
               : done;
}

int tracee_read(const struct tracee *t, guest_addr address, void *bytes, size_t size)
{
    const int fd = borrow_memory(t), err = file_read_at(fd, bytes, size, address);
    give_memory_back(t, fd);
    return err;
}

uint64_t tracee_read_number(const struct tracee *t, guest_addr address, size_t size)
{
    uint64_t number = 0;
    tracee_read_some(t, address, &number, size);
    return number;
}

int tracee_write(const struct tracee *t, guest_addr address, const void *bytes, size_t size)
{
    const int fd = borrow_memory(t), err = file_write_at(fd, bytes, size, address);
    give_memory_back(t, fd);
    return err;
}

/* The vector follows argc, the arguments and a zero, and the environment and a zero. */
guest_addr tracee_find_auxiliary_vector(const struct tracee *t, guest_addr stack_pointer)
{
    const size_t word = sizeof(uint64_t);
    guest_addr at = stack_pointer + (tracee_read_number(t, stack_pointer, word) + 2) * word;
    for (uint64_t words[64];; at += sizeof words) {
        memset(words, 0, sizeof words);
        tracee_read_some(t, at, words, sizeof words);
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            if (words[i] == 0)
                return at + (i + 1) * word;
        }
    }
}

int tracee_fetch_registers(struct tracee *t)
{
    return ptrace(PTRACE_GETREGS, t->pid, NULL, &t->regs) == 0 ? 0 : -errno;
}

int tracee_store_registers(const struct tracee *t)
{
    return ptrace(PTRACE_SETREGS, t->pid, NULL, &t->regs) == 0 ? 0 : -errno;
}

void tracee_set_arguments(struct tracee *t, const uint64_t args[6])
{
    t->regs.rdi = args[0];
    t->regs.rsi = args[1];
    t->regs.rdx = args[2];
    t->regs.r10 = args[3];
    t->regs.r8 = args[4];
    t->regs.r9 = args[5];
}

struct registers tracee_convert_registers(const struct user_regs_struct *r)
{
    return (struct registers){
        .gpr = {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi, r->r8, r->r9,
                r->r10, r->r11, r->r12, r->r13, r->r14, r->r15},
        .pc = r->rip,
        .flags = r->eflags,
        .fs_base = r->fs_base,
        .gs_base = r->gs_base,
    };
}

void tracee_take_registers(struct tracee *t, const struct registers *registers)
{
    struct user_regs_struct *r = &t->regs;
    unsigned long long *const in_order[GPR_COUNT] = {
        &r->rax, &r->rcx, &r->rdx, &r->rbx, &r->rsp, &r->rbp, &r->rsi, &r->rdi,
        &r->r8,  &r->r9,  &r->r10, &r->r11, &r->r12, &r->r13, &r->r14, &r->r15};
    for (size_t i = 0; i < GPR_COUNT; i++)
        *in_order[i] = registers->gpr[i];
    r->rip = registers->pc;
    r->eflags = registers->flags;
}

int tracee_capture(const struct tracee *t, struct state_record *state)
{
    *state = (struct state_record){.registers = tracee_convert_registers(&t->regs)};
    struct iovec vectors = {state->vectors.bytes, sizeof state->vectors.bytes};
    return ptrace(PTRACE_GETREGSET, t->pid, NT_X86_XSTATE, &vectors) == 0 ? 0 : -errno;
}

char tracee_state(const struct tracee *t)
{
    char text[128];
    read_text(text, sizeof text, "/proc/%d/task/%d/stat", t->tgid, t->pid);
    const char *name_end = strrchr(text, ')');
    return (char)(name_end != NULL ? name_end[2] : 0);
}

guest_addr tracee_find_robust_list(const struct tracee *t)
{
    guest_addr address = 0;
    syscall(SYS_get_robust_list, t->pid, &address, &(size_t){0});
    return address;
}

bool tracee_holds_robust_locks(const struct tracee *t)
{
    guest_addr address = tracee_find_robust_list(t);
    struct robust_list_head head;
    return address != 0 && tracee_read(t, address, &head, sizeof head) == 0 &&
           ((guest_addr)head.list.next != address || head.list_op_pending != NULL);
}

uint64_t tracee_signal_mask(const struct tracee *t)
{
    uint64_t mask = 0;
    ptrace(PTRACE_GETSIGMASK, t->pid, sizeof mask, &mask);
    return mask;
}

void tracee_set_signal_mask(const struct tracee *t, uint64_t mask)
{
    ptrace(PTRACE_SETSIGMASK, t->pid, sizeof mask, &mask);
}

void tracee_resume(struct tracee *t, enum __ptrace_request how, int signal)
{
    t->at_syscall_entry = false;
    ptrace(how, t->pid, NULL, (long)signal);
}

int tracee_wait(struct tracee *t, int *status)
{
    /* The death of a process's first thread is reported only once the others have been reaped. */
    if (t->ended || (t->pid == t->tgid ? children_wait_among_all(t->pid, status)
                                       : children_wait(t->pid, status, 0)) != t->pid)
        return -ESRCH;
    if (WIFSTOPPED(*status))
        return 0;
    t->ended = true;
    children_set_aside(t->pid, *status, false);
    return -ESRCH;
}

static int run_to_syscall_stop(struct tracee *t)
{
    for (;;) {
        /* The kernel queues a signal again if it is blocked by the time that it is passed on. */
        tracee_resume(t, PTRACE_SYSCALL, t->injection.signal);
        t->injection.signal = 0;
        int status;
        int err = tracee_wait(t, &status);
        if (err || WSTOPSIG(status) == SYSCALL_STOP)
            return err;
        if (stop_event(status) != 0)
            continue;
        if (WSTOPSIG(status) != SIGSTOP)
            return -EFAULT;
        t->injection.owes_stop = true;
    }
}

static guest_addr search_region(const struct tracee *t, struct range range)
{
    uint8_t page[PAGE_BYTES];
    for (guest_addr address = range.start; address < range.end; address += sizeof page) {
        size_t size = tracee_read_some(t, address, page, sizeof page);
        const uint8_t *found = memmem(page, size, syscall_instruction, sizeof syscall_instruction);
        if (found != NULL)
            return address + (uint64_t)(found - page);
    }
    return 0;
}

/* The two bytes will do wherever they lie in code, even inside another instruction. The highest
 * code is tried first: the vDSO or the dynamic linker, which stay. */
static int find_syscall_site(struct tracee *t)
{
    uint8_t bytes[SYSCALL_INSTRUCTION_BYTES];
    if (tracee_read(t, t->syscall_site, bytes, sizeof bytes) == 0 &&
        memcmp(bytes, syscall_instruction, sizeof bytes) == 0)
        return 0;
    struct regions regions = {0};
    int err = address_space_read(t->pid, &regions);
    t->syscall_site = 0;
    for (size_t i = regions.count; i-- > 0 && t->syscall_site == 0;) {
        const struct region *region = &regions.items[i];
        if (region->protection == (PROT_READ | PROT_EXEC))
            t->syscall_site = search_region(t, region->range);
    }
    free(regions.items);
    return err ? err : t->syscall_site != 0 ? 0 : -ENOEXEC;
}

int tracee_begin_injection(struct tracee *t, int signal)
{
    int err = INVARIANT(!t->injection.is_open) ? find_syscall_site(t) : -EDEADLK;
    if (err)
        return err;
    t->injection = (struct injection){.regs = t->regs,
                                      .signal_mask = tracee_signal_mask(t),
                                      .at_syscall_entry = t->at_syscall_entry,
                                      .signal = signal};
    atomic_signal_fence(
        memory_order_release); /* the rescue may read it after a crash at any point */
    t->injection.is_open = true;
    tracee_set_signal_mask(t, UINT64_MAX);
    if (!t->at_syscall_entry)
        return 0;
    t->regs.orig_rax = UINT64_MAX; /* skips the call */
    t->regs.rip = t->syscall_site; /* shows the rescue that the registers are not the program's */
    if ((err = tracee_store_registers(t)) == 0)
        err = run_to_syscall_stop(t);
    t->injection.is_open = err == 0;
    return err;
}

int tracee_back_out_of_call(struct tracee *t)
{
    t->regs.rip -= SYSCALL_INSTRUCTION_BYTES;
    t->regs.rax = t->regs.orig_rax;
    t->regs.orig_rax = UINT64_MAX;
    return tracee_store_registers(t);
}

int tracee_leave_call(struct tracee *t)
{
    int err = tracee_back_out_of_call(t);
    return err ? err : run_to_syscall_stop(t);
}

int tracee_skip_call(struct tracee *t)
{
    t->regs.orig_rax = UINT64_MAX;
    int err = tracee_store_registers(t);
    return err ? err : run_to_syscall_stop(t);
}

int tracee_enter_call(struct tracee *t)
{
    int err = tracee_begin_injection(t, 0);
    if (err)
        return err;
    t->injection.at_syscall_entry = true;
    return tracee_end_injection(t);
}

/* It is a whole number of pages, which mmap takes as an offset. */
uint64_t tracee_passphrase(void)
{
    static uint64_t passphrase;
    while (passphrase == 0 && getrandom(&passphrase, sizeof passphrase, 0) > 0)
        passphrase = page_floor(passphrase >> 2);
    return passphrase;
}

bool tracee_has_trap_pending(const struct tracee *t)
{
    siginfo_t pending[32];
    struct __ptrace_peeksiginfo_args first = {.nr = COUNT_OF(pending)};
    long count = ptrace(PTRACE_PEEKSIGINFO, t->pid, &first, pending);
    for (const siginfo_t *info = pending; info < pending + MAX(count, 0); info++) {
        const int signal = info->si_signo;
        if ((signal == SIGSEGV || signal == SIGTRAP || signal == SIGILL || signal == SIGBUS ||
             signal == SIGSYS) &&
            info->si_code > 0)
            return !(tracee_signal_mask(t) >> (info->si_signo - 1) & 1);
    }
    return false;
}

int tracee_end_injection(struct tracee *t)
{
    if (t->injection.signal != 0) /* only a call passes it on, and so queues it again */
        TRACEE_CALL(t, SYS_getpid, 0);
    t->regs = t->injection.regs;
    int err =
        t->injection.at_syscall_entry ? tracee_back_out_of_call(t) : tracee_store_registers(t);
    if (err == 0 && t->injection.at_syscall_entry) {
        err = run_to_syscall_stop(t);
        t->regs = t->injection.regs;
        t->at_syscall_entry = true;
    }
    tracee_set_signal_mask(t, t->injection.signal_mask);
    t->injection.is_open = false;
    t->injection.signal = 0;
    if (t->injection.owes_stop)
        tgkill(t->tgid, t->pid, SIGSTOP);
    return err;
}

long tracee_call(struct tracee *t, long number, const uint64_t args[6])
{
    if (!INVARIANT(t->injection.is_open)) /* or the program's registers would be lost */
        return -EINVAL;
    struct user_regs_struct *regs = &t->regs;
    regs->rip = t->syscall_site;
    regs->rax = (uint64_t)number;
    regs->orig_rax = UINT64_MAX; /* or the kernel might restart the call that was interrupted */
    regs->eflags &= FLAGS_STATUS;
    tracee_set_arguments(t, args);
    if (t->has_filter && (number != SYS_mmap || (args[3] & MAP_ANONYMOUS)))
        regs->r9 = tracee_passphrase();
    else if (t->has_filter)
        regs->r8 = (tracee_passphrase() & ~(uint64_t)UINT32_MAX) | (uint32_t)regs->r8;
    int err = tracee_store_registers(t);
    if (err == 0)
        err = run_to_syscall_stop(t);
    if (err == 0 && t->injection.interrupts_calls)
        ptrace(PTRACE_INTERRUPT, t->pid, NULL, NULL);
    if (err == 0)
        err = run_to_syscall_stop(t);
    if (err == 0)
        err = tracee_fetch_registers(t);
    return err ? err : (long)regs->rax;
}

long tracee_call_with(struct tracee *t, long number, const uint64_t args[6], size_t pointer,
                      void *bytes, size_t size)
{
    uint8_t displaced[64];
    if (size > sizeof displaced)
        return -E2BIG;
    guest_addr place = (t->injection.regs.rsp - RED_ZONE_BYTES - size) & ~(guest_addr)15;
    /* With no room below, the live stack serves as well: its bytes are put back. */
    if (tracee_read(t, place, displaced, size) != 0)
        place = t->injection.regs.rsp;
    int err = tracee_read(t, place, displaced, size);
    if (err)
        return err;
    uint64_t all[6];
    memcpy(all, args, sizeof all);
    all[pointer] = place;
    tracee_write(t, place, bytes, size);
    long result = tracee_call(t, number, all);
    tracee_read_some(t, place, bytes, size);
    tracee_write(t, place, displaced, size);
    return result;
}

int tracee_clone(struct tracee *parent, uint64_t flags, struct tracee *child)
{
    long pid;
    do
        pid = TRACEE_CALL(parent, SYS_clone, flags | CLONE_PTRACE);
    while (is_restart_code(pid));
    if (pid < 0)
        return (int)pid;
    *child = (struct tracee){.pid = (pid_t)pid,
                             .memory_fd = -1,
                             .regs = parent->regs,
                             .syscall_site = parent->syscall_site,
                             .is_foreign = parent->is_foreign,
                             .has_filter = parent->has_filter,
                             .injection.is_open = true};
    int status, err = tracee_wait(child, &status);
    /* An attached process outlives superdbi, but its clones must not. Until this option is set, a
     * clone that ran would exit by the code after the call; see vdso.h. */
    if (err == 0 && child->is_foreign)
        ptrace(PTRACE_SETOPTIONS, child->pid, NULL, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
    return err;
}

long tracee_inject(struct tracee *t, long number, const uint64_t args[6])
{
    int err = tracee_begin_injection(t, 0);
    if (err)
        return err;
    long result = tracee_call(t, number, args);
    err = tracee_end_injection(t);
    return result >= 0 && err ? err : result;
}

void tracee_requeue_signal(struct tracee *t, int signal)
{
    if (tracee_begin_injection(t, signal) == 0)
        tracee_end_injection(t);
}

void tracee_end_clone(struct tracee *parent, struct tracee *clone)
{
    int status;
    if (!clone->ended)
        kill(clone->pid, SIGKILL);
    while (children_wait(clone->pid, &status, 0) == clone->pid && WIFSTOPPED(status))
        continue;
    while (is_restart_code(TRACEE_CALL(parent, SYS_wait4, (uint64_t)clone->pid, 0, __WALL)))
        continue;
}
