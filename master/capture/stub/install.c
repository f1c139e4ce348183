/* Maps the stub and its trampolines into a process, where they move none of the program's mappings.
 * They are taken out again whenever the program might meet them or see them. */
#include "master/capture/stub/internal.h"
#include "master/capture/transparency/own_code.h"
#include "master/capture/transparency/signal_state.h"

#include "master/os/proc.h"
#include "master/ptrace/lending.h"
#include "tools/base/log.h"

#include <asm/hwcap2.h>
#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

/* It spans enough values of a displacement's third byte that one is a trap, and fits below a
 * program at 0x400000. Only the pages with trampolines cost memory. */
#define AREA_BYTES (4 * MIB - 64 * KIB)
#define STACK_GAP_BYTES (2 * MIB) /* the kernel keeps 1 MiB free below a stack */
#define REACH_BYTES (2 * GIB - 2 * AREA_BYTES)
#define LOWEST_SHARED_OBJECT ((guest_addr)0x600000000000)

enum {
    RANGE_STUB,
    RANGE_ABOVE_LIBRARIES,
    RANGE_BELOW_PROGRAM,
};

enum {
    DISPATCH_OFF,
    DISPATCH_ON,
};

const char *stub_find_host_obstacle(void)
{
    static const char *obstacle;
    static bool has_asked;
    if (has_asked)
        return obstacle;
    has_asked = true;
    if (prctl(PRCTL_SET_SYSCALL_USER_DISPATCH, DISPATCH_OFF, 0, 0, 0) != 0)
        obstacle = "syscall user dispatch (Linux 5.11)";
    else if (!(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE))
        obstacle = "the FSGSBASE instructions";
    return obstacle;
}

bool stub_is_shown_through(const struct tracee *t, int fd)
{
    char path[CALL_PATH_BYTES];
    call_descriptor_path(t, (uint64_t)fd, path);
    g_autofree char *name = g_file_read_link(path, NULL);
    return name != NULL && g_str_has_prefix(name, "/proc/") && stub_is_shown_by(name);
}

static bool would_be_shown(const struct tracee *t)
{
    g_autoptr(DIR) listing = proc_list(t->pid, "fd");
    for (int fd; (fd = proc_next(listing)) >= 0;) {
        if (stub_is_shown_through(t, fd))
            return true;
    }
    return false;
}

/* The kernel reads the selector at each call, so it lies where it outlasts the stub: in the zeros
 * between the auxiliary vector and its random bytes, which no program reads. */
static guest_addr find_selector(const struct tracee *t)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/auxv", t->pid);
    g_autofree Elf64_auxv_t *vector = NULL;
    size_t size = 0;
    g_file_get_contents(path, (char **)&vector, &size, NULL);
    for (size_t i = 0; i < size / sizeof *vector; i++) {
        const guest_addr address = vector[i].a_un.a_val - 1;
        uint8_t byte;
        if (vector[i].a_type == AT_RANDOM && tracee_read(t, address, &byte, 1) == 0 && byte == 0)
            return address;
    }
    return 0;
}

static bool keep_from_forks(struct tracee *t, struct range range)
{
    return TRACEE_CALL(t, SYS_madvise, range.start, range_bytes(range), MADV_DONTFORK) == 0;
}

static void detach_segment(struct stub *stub)
{
    if (stub->control != NULL)
        munmap((uint8_t *)stub->control - STUB_CONTROL_OFFSET, STUB_BYTES);
    stub->control = NULL;
}

static void unmap_all(struct thread *t)
{
    struct stub *stub = stub_of(t->process);
    net_remove(t);
    for (size_t i = 0; i < COUNT_OF(stub->ranges); i++) {
        if (stub->ranges[i].start != 0)
            TRACEE_CALL(&t->tracee, SYS_munmap, stub->ranges[i].start,
                        range_bytes(stub->ranges[i]));
        stub->ranges[i] = (struct range){0};
    }
}

/* These two return the tracer's mapping of what the process now has at STUB_START, or NULL. */
static uint8_t *share_segment(struct tracee *t, int *segment)
{
    *segment = shmget(IPC_PRIVATE, STUB_BYTES, IPC_CREAT | 0700);
    uint8_t *own = shmat(*segment, NULL, 0);
    shmctl(*segment, IPC_RMID, NULL); /* it lasts while it is attached */
    if (own == MAP_FAILED)
        return NULL;
    if (TRACEE_CALL(t, SYS_shmat, (uint64_t)*segment, STUB_START, SHM_EXEC) >= 0)
        return own;
    shmdt(own);
    return NULL;
}

/* For a host that allows too few segments. The front could not reach a file after a crash. */
static uint8_t *share_file(struct tracee *t)
{
    if (t->is_foreign || address_space_find(t->pid, STUB_START, &(struct region){0}) != -ENOENT)
        return NULL;
    uint8_t *own =
        lending_share(t, (struct range){STUB_START, STUB_START + STUB_BYTES}, STUB_START);
    if (own == NULL)
        TRACEE_CALL(t, SYS_munmap, STUB_START, PAGE_BYTES);
    return own;
}

bool stub_install(struct thread *thread)
{
    struct stub *stub = stub_of(thread->process);
    struct tracee *t = &thread->tracee;
    stub->selector = stub->selector ?: find_selector(t);
    if (stub->selector == 0 || would_be_shown(t))
        return false;
    uint8_t *own = share_segment(t, &stub->segment) ?: share_file(t);
    if (own == NULL)
        return false;
    madvise(own, STUB_BYTES, MADV_DONTFORK);
    memcpy(own, stub_image, (size_t)(stub_image_end - stub_image));
    LOG(LOG_SYSCALLS, "%d: gets the stub", t->pid);

    stub->control = (struct stub_control *)(own + STUB_CONTROL_OFFSET);
    stub->ranges[RANGE_STUB] = (struct range){STUB_START, STUB_START + STUB_BYTES};
    stub->plan_count = stub->drained = 0;
    /* A thread may still sleep with a ticket of an earlier stub. */
    stub->control->last_ticket = (uint64_t)stub->setbacks << 48;
    if (keep_from_forks(t, stub->ranges[RANGE_STUB]) && (!t->is_foreign || net_spread(thread)))
        return true;
    unmap_all(thread);
    detach_segment(stub);
    return false;
}

bool stub_start_dispatch(struct thread *t)
{
    t->has_dispatch =
        TRACEE_CALL(&t->tracee, SYS_prctl, PRCTL_SET_SYSCALL_USER_DISPATCH, DISPATCH_ON, STUB_START,
                    STUB_CODE_BYTES, stub_of(t->process)->selector) == 0;
    return t->has_dispatch;
}

void stub_set_dispatching(struct stub *stub, const struct tracee *t, bool dispatches)
{
    if (stub->dispatches != dispatches)
        tracee_write(t, stub->selector, &dispatches, sizeof dispatches);
    stub->dispatches = dispatches;
}

static bool maps_upwards(pid_t pid)
{
    char persona[16];
    read_text(persona, sizeof persona, "/proc/%d/personality", pid);
    return (number_after(persona, "", 16, 0) & ADDR_COMPAT_LAYOUT) ||
           read_setting("/proc/sys/vm", "legacy_va_layout", "", 0) != 0;
}

/* The kernel hands out addresses downwards from the vDSO and its neighbours, and never above them.
 */
static guest_addr find_room_above_libraries(const struct process *p, const struct regions *regions)
{
    const guest_addr vdso = p->vdso.count > 0 ? p->vdso.patches[0].range.start : UINT64_MAX;
    if (maps_upwards(p->pid))
        return 0;
    for (size_t i = 0; i + 1 < regions->count; i++) {
        const guest_addr end = regions->items[i].range.end;
        if (end > vdso && regions->items[i + 1].range.start - end > 8 * AREA_BYTES)
            return p->mappings.program_break - vdso > REACH_BYTES ? end + PAGE_BYTES : 0;
    }
    return 0;
}

/* A program that is loaded among the libraries has later mappings just below it. */
static guest_addr find_room_below_program(const struct process *p, const struct regions *regions)
{
    const struct mapped_file *image = p->mappings.views.image;
    EACH_ITEM (region, regions) {
        if (image != NULL && region->inode == image->identity.inode)
            return region->range.start > AREA_BYTES && region->range.start < LOWEST_SHARED_OBJECT
                       ? region->range.start - AREA_BYTES
                       : 0;
    }
    return 0;
}

static guest_addr find_room(const struct thread *t, int range)
{
    struct regions regions = {0};
    guest_addr start = 0;
    if (address_space_read(t->tracee.pid, &regions) == 0)
        start = range == RANGE_BELOW_PROGRAM ? find_room_below_program(t->process, &regions)
                                             : find_room_above_libraries(t->process, &regions);
    free(regions.items);
    return start;
}

bool stub_find_area(struct thread *t, guest_addr site, struct range *area)
{
    struct stub *stub = stub_of(t->process);
    for (int i = RANGE_ABOVE_LIBRARIES; i <= RANGE_BELOW_PROGRAM; i++) {
        const bool is_new = stub->ranges[i].start == 0;
        const guest_addr start = is_new ? find_room(t, i) : stub->ranges[i].start;
        *area = (struct range){start, start + AREA_BYTES};
        if (start == 0 || MAX(start, site) - MIN(start, site) > REACH_BYTES ||
            (is_new &&
             TRACEE_CALL(&t->tracee, SYS_mmap, start, AREA_BYTES, PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, UINT64_MAX) < 0))
            continue;
        stub->ranges[i] = *area;
        return !is_new || keep_from_forks(&t->tracee, *area);
    }
    return false;
}

void stub_withdraw(struct thread *t)
{
    struct stub *stub = stub_of(t->process);
    if (stub->control == NULL || tracee_begin_injection(&t->tracee, 0) != 0)
        return;
    LOG(LOG_SYSCALLS, "%d: loses the stub", t->tracee.pid);
    patches_drop(process_patches(t->process), &t->tracee, PATCH_JUMP, ALL_ADDRESSES);
    unmap_all(t);
    tracee_end_injection(&t->tracee);
    detach_segment(stub);
    stub->setbacks++;
    stub->slow_calls = 0;
}

static bool is_last_user(const struct thread *t)
{
    EACH_NODE (other, t->process->threads) {
        if (other != t && !other->is_detached)
            return false;
    }
    return t->process->vfork_parent == NULL && t->process->vfork_children == 0;
}

void stub_release(struct thread *t, int *signal)
{
    struct stub *stub = stub_of(t->process);
    stub_set_dispatching(stub, &t->tracee, false);
    if ((stub->control == NULL && !t->has_dispatch) ||
        tracee_begin_injection(&t->tracee, *signal) != 0)
        return;
    *signal = 0;
    if (t->has_dispatch)
        TRACEE_CALL(&t->tracee, SYS_prctl, PRCTL_SET_SYSCALL_USER_DISPATCH, DISPATCH_OFF);
    if (is_last_user(t))
        unmap_all(t);
    tracee_end_injection(&t->tracee);
}

void stub_forget(struct process *p)
{
    detach_segment(&p->stub);
    g_clear_pointer(&p->stub.heat, g_hash_table_unref);
    p->stub = (struct stub){0};
}

static bool has_range_in(const struct stub *stub, struct range range, uint64_t margin)
{
    for (size_t i = 0; i < COUNT_OF(stub->ranges); i++) {
        const struct range own = stub->ranges[i];
        if (own.start != 0 && ranges_overlap(range, (struct range){own.start, own.end + margin}))
            return true;
    }
    return false;
}

void stub_begin_call(struct thread *t)
{
    struct stub *stub = stub_of(t->process);
    const struct call *call = &t->call;
    stub->may_be_in_vfork |=
        t->rule.handling == HANDLE_CLONE && (call->args[CLONE_FLAGS] & CLONE_VFORK);
    learning_forget_closed(t); /* another thread may reuse the number before this call's exit */
    if (call->number == SYS_prctl && (int)call->args[0] == PRCTL_SET_SYSCALL_USER_DISPATCH)
        t->has_dispatch = false;
    const bool names_pages = t->rule.handling == HANDLE_MAPPING || call->number == SYS_msync ||
                             call->number == SYS_mincore || call->number == SYS_madvise;
    if (net_is_in_the_way(t))
        stub_withdraw(t);
    if (names_pages && (has_range_in(stub, own_code_find_remapped(call, false), 0) ||
                        has_range_in(stub, own_code_find_remapped(call, true), 0)))
        stub_withdraw(t);
    /* The child would close descriptors behind the stub's back. */
    if (t->rule.handling == HANDLE_CLONE &&
        (call->args[CLONE_FLAGS] & (CLONE_FILES | CLONE_THREAD)) != 0 &&
        (~call->args[CLONE_FLAGS] & (CLONE_FILES | CLONE_THREAD)) != 0) {
        stub_withdraw(t);
        t->process->tree->shares_descriptors_oddly = true;
    }
}

bool stub_take_fault(struct thread *t, const siginfo_t *info)
{
    const struct stub *stub = stub_of(t->process);
    const guest_addr address = (guest_addr)info->si_addr;
    const bool is_unmapped = info->si_code == SEGV_MAPERR && address > LOWEST_SHARED_OBJECT;
    if (stub->has_net && (info->si_signo == SIGSYS || info->si_signo == SIGILL)) {
        if (info->si_code <= 0 || info->si_signo == SIGSYS) /* a fault comes again by itself */
            tracee_requeue_signal(&t->tracee, info->si_signo);
        stub_withdraw(t);
        return true;
    }
    if (info->si_signo != SIGSEGV || info->si_code <= 0 ||
        !has_range_in(stub, (struct range){address, address + 1},
                      is_unmapped ? STACK_GAP_BYTES : 0))
        return false;
    signal_state_repair(t, SIGSEGV);
    stub_withdraw(t);
    return stub->control == NULL;
}
