#include "master/trace/inputs/rseq.h"

#include <linux/rseq.h>
#include <sys/syscall.h>

static struct rseq_area find_registered(const struct tracee *t)
{
    struct __ptrace_rseq_configuration found = {0};
    ptrace(PTRACE_GET_RSEQ_CONFIGURATION, t->pid, sizeof found, &found);
    return (struct rseq_area){found.rseq_abi_pointer, found.rseq_abi_size, found.signature, false};
}

void rseq_abort_section(struct tracee *t)
{
    guest_addr area = find_registered(t).address, descriptor = 0;
    struct rseq_cs section;
    if (area == 0 ||
        tracee_read(t, area + offsetof(struct rseq, rseq_cs), &descriptor, sizeof descriptor) !=
            0 ||
        descriptor == 0 || tracee_read(t, descriptor, &section, sizeof section) != 0 ||
        t->regs.rip - section.start_ip >= section.post_commit_offset)
        return;
    t->regs.rip = section.abort_ip;
    tracee_store_registers(t);
}

int rseq_unregister(struct rseq_area *area, struct tracee *t)
{
    *area = find_registered(t);
    struct loan loan;
    int err = area->address != 0 ? tracee_borrow(t, &loan, 0) : 0;
    if (err || area->address == 0)
        return err;
    long result = TRACEE_CALL(t, &loan, SYS_rseq, area->address, area->size, RSEQ_FLAG_UNREGISTER,
                              area->signature);
    err = tracee_give_back(t, &loan);
    return result < 0 ? (int)result : err;
}

/* glibc gives a new thread its list of robust locks just after it has dealt with the area. */
static bool has_started(const struct tracee *t)
{
    return tracee_find_robust_list(t) != 0;
}

/* A guess is believed only if the library has marked that very place as one that it left out. Until
 * the thread has started, the mark may be that of an earlier one, which had the same stack. */
static bool is_real(const struct rseq_area *area, const struct tracee *t)
{
    int32_t cpu = 0;
    if (area->is_guess && has_started(t))
        tracee_read_some(t, area->address + offsetof(struct rseq, cpu_id), &cpu, sizeof cpu);
    return area->address != 0 && (!area->is_guess || cpu == RSEQ_CPU_ID_REGISTRATION_FAILED);
}

void rseq_register(const struct rseq_area *area, struct tracee *t, struct loan *loan)
{
    if (is_real(area, t))
        TRACEE_CALL(t, loan, SYS_rseq, area->address, area->size, 0, area->signature);
}

void rseq_lend_to_call(const struct rseq_area *area, struct tracee *t)
{
    struct loan loan;
    if (!is_real(area, t) || tracee_borrow(t, &loan, 0) != 0)
        return;
    rseq_register(area, t, &loan);
    (void)!tracee_give_back(t, &loan);
}

struct rseq_area rseq_guess(const struct rseq_area *creators, const struct tracee *creator,
                            const struct tracee *t)
{
    if (creators->address == 0)
        return *creators;
    return (struct rseq_area){creators->address - creator->regs.fs_base + t->regs.fs_base,
                              creators->size, creators->signature, true};
}
