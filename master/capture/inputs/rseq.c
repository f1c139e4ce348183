#include "master/capture/inputs/rseq.h"

#include "tools/base/macros.h"

#include <errno.h>
#include <glib.h>
#include <linux/rseq.h>
#include <sys/syscall.h>

enum {
    USUAL_SIGNATURE = 0x53053053,
    USUAL_BYTES = 32,
    FARTHEST_BYTES = 64 * KIB, /* from the thread pointer */
    CPU_LIMIT = 8192,
};

/* Returns false if the kernel does not tell, as before Linux 5.13. */
static bool ask_kernel(const struct tracee *t, struct rseq_area *area)
{
    struct __ptrace_rseq_configuration found = {0};
    const long result = ptrace(PTRACE_GET_RSEQ_CONFIGURATION, t->pid, sizeof found, &found);
    *area = (struct rseq_area){found.rseq_abi_pointer, found.rseq_abi_size, found.signature, false};
    return result >= 0 || errno != EIO;
}

/* The addresses around the thread pointer that hold something like an area, the nearest first. The
 * caller frees them. */
static GArray *list_candidates(const struct tracee *t)
{
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(guest_addr));
    const guest_addr middle = t->regs.fs_base & -(guest_addr)USUAL_BYTES;
    static uint32_t pages[2][PAGE_BYTES / sizeof(uint32_t)];
    guest_addr held[2] = {1, 1};
    for (guest_addr step = 0; step < 2 * FARTHEST_BYTES / USUAL_BYTES; step++) {
        const bool is_below = step % 2;
        const guest_addr at = middle + (is_below ? ~(step / 2) : step / 2) * USUAL_BYTES;
        if (held[is_below] != page_floor(at) &&
            tracee_read(t, held[is_below] = page_floor(at), pages[is_below], PAGE_BYTES) != 0)
            memset(pages[is_below], UINT8_MAX, PAGE_BYTES);
        const uint32_t *cpus = &pages[is_below][at % PAGE_BYTES / sizeof(uint32_t)];
        if (cpus[0] == cpus[1] && cpus[0] < CPU_LIMIT)
            g_array_append_val(candidates, at);
    }
    return candidates;
}

/* As the kernel does, it believes only a section whose handler follows the signature. */
static bool abort_section_of(struct tracee *t, guest_addr area, uint32_t signature)
{
    const guest_addr descriptor =
        tracee_read_number(t, area + offsetof(struct rseq, rseq_cs), sizeof area);
    struct rseq_cs section;
    if (descriptor == 0 || tracee_read(t, descriptor, &section, sizeof section) != 0 ||
        t->regs.rip - section.start_ip >= section.post_commit_offset ||
        tracee_read_number(t, section.abort_ip - sizeof signature, sizeof signature) != signature)
        return false;
    t->regs.rip = section.abort_ip;
    tracee_store_registers(t);
    return true;
}

void rseq_abort_section(struct tracee *t)
{
    struct rseq_area area;
    if (ask_kernel(t, &area)) {
        if (area.address != 0)
            abort_section_of(t, area.address, area.signature);
        return;
    }
    if ((int64_t)t->regs.orig_rax >= 0) /* no section makes a call */
        return;
    g_autoptr(GArray) candidates = list_candidates(t);
    GARRAY_FOREACH (const guest_addr, candidate, candidates) {
        if (abort_section_of(t, *candidate, USUAL_SIGNATURE))
            return;
    }
}

/* A thread that has an area is refused any other as invalid, and may unregister only its own. */
static int unregister_by_trial(struct rseq_area *area, struct tracee *t)
{
    if (TRACEE_CALL(t, SYS_rseq, -(uint64_t)PAGE_BYTES, USUAL_BYTES) != -EINVAL)
        return 0;
    g_autoptr(GArray) candidates = list_candidates(t);
    GARRAY_FOREACH (const guest_addr, candidate, candidates) {
        *area = (struct rseq_area){*candidate, USUAL_BYTES, USUAL_SIGNATURE, false};
        if (TRACEE_CALL(t, SYS_rseq, area->address, area->size, RSEQ_FLAG_UNREGISTER,
                        area->signature) == 0)
            return 0;
    }
    *area = (struct rseq_area){0};
    return -EOPNOTSUPP;
}

int rseq_unregister(struct rseq_area *area, struct tracee *t)
{
    if (ask_kernel(t, area))
        return area->address == 0 ? 0
                                  : (int)TRACEE_INJECT(t, SYS_rseq, area->address, area->size,
                                                       RSEQ_FLAG_UNREGISTER, area->signature);
    int err = tracee_begin_injection(t, 0);
    if (err)
        return err;
    err = unregister_by_trial(area, t);
    const int end_err = tracee_end_injection(t);
    return err ? err : end_err;
}

/* A guessed area is believed only if glibc has marked that very place as left unregistered. Until
 * the thread has its robust list, the mark may be from an earlier thread with the same stack. */
static bool is_real(const struct rseq_area *area, const struct tracee *t)
{
    int32_t cpu = 0;
    if (area->is_guess && tracee_find_robust_list(t) != 0) /* glibc sets it right after the mark */
        tracee_read_some(t, area->address + offsetof(struct rseq, cpu_id), &cpu, sizeof cpu);
    return area->address != 0 && (!area->is_guess || cpu == RSEQ_CPU_ID_REGISTRATION_FAILED);
}

void rseq_register(const struct rseq_area *area, struct tracee *t)
{
    if (is_real(area, t))
        TRACEE_CALL(t, SYS_rseq, area->address, area->size, 0, area->signature);
}

void rseq_register_for_call(const struct rseq_area *area, struct tracee *t)
{
    if (!is_real(area, t) || tracee_begin_injection(t, 0) != 0)
        return;
    rseq_register(area, t);
    tracee_end_injection(t);
}

struct rseq_area rseq_guess(const struct rseq_area *creators, const struct tracee *creator,
                            const struct tracee *t)
{
    if (creators->address == 0)
        return *creators;
    return (struct rseq_area){creators->address - creator->regs.fs_base + t->regs.fs_base,
                              creators->size, creators->signature, true};
}
