#include "master/capture/direct/direct.h"
#include "master/capture/residence/residence.h"
#include "master/capture/tracer/control.h"
#include "slice/contract/address_space.h"
#include "slice/x86/xstate.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

enum {
    LEGACY_REGISTERS_END = 416, /* in XSAVE's image */
    HEADER_END = 576,
};

struct process *control_find_process(struct program_control *control)
{
    EACH_NODE (p, control_tree(control)->processes) {
        if (process_is_controlled(p) && !p->has_ended)
            return p;
    }
    return NULL;
}

static bool is_dealt_with(const struct thread *t)
{
    return t->parked == PARKED_FOR_GDB || (t->is_ready && t->waiting_status == 0);
}

/* A call that is to start again is shown as the program has made it, and not as the kernel would go
 * on with it. gdb may save these registers, run a function, and have the call made anew. */
static bool capture(struct thread *t, struct state_record *state)
{
    if (tracee_fetch_registers(&t->tracee) != 0 || tracee_capture(&t->tracee, state) != 0)
        return false;
    if (t->call_state == CALL_INTERRUPTED && is_dealt_with(t))
        memcpy(state->registers.gpr, t->call.before.gpr, sizeof state->registers.gpr);
    return true;
}

GArray *control_list_threads(struct program_control *control)
{
    const struct process *p = control_find_process(control);
    GArray *views = g_array_new(FALSE, FALSE, sizeof(struct thread_view));
    EACH_NODE (t, p != NULL ? p->threads : NULL) {
        struct thread_view view = {.number = t->number, .system_id = t->tracee.pid};
        if (capture(t, &view.state))
            g_array_append_val(views, view);
    }
    return views;
}

/* The memory at `address`, up to what is superdbi's. */
static size_t count_reachable(guest_addr address, size_t size)
{
    if (range_contains(RESERVED_RANGE, address))
        return 0;
    return address < RESERVED_RANGE.start ? MIN(size, RESERVED_RANGE.start - address) : size;
}

size_t control_read(struct program_control *control, guest_addr address, void *bytes, size_t size)
{
    const struct process *p = control_find_process(control);
    return p != NULL && p->threads != NULL ? tracee_read_some(&p->threads->tracee, address, bytes,
                                                              count_reachable(address, size))
                                           : 0;
}

static bool holds_code(pid_t tid, struct range pages)
{
    struct region region;
    for (guest_addr at = pages.start; at < pages.end; at = region.range.end) {
        if (address_space_find(tid, at, &region) != 0 || (region.protection & PROT_EXEC))
            return true;
    }
    return false;
}

const char *control_write(struct program_control *control, guest_addr address, const void *bytes,
                          size_t size)
{
    struct process *p = control_find_process(control);
    void *old = g_malloc(size);
    const size_t present = control_read(control, address, old, size);
    g_free(old);
    if (p == NULL || p->threads == NULL || present != size)
        return "the program has no memory there";
    const struct tracee *tracee = &p->threads->tracee;
    const struct range pages = {page_floor(address), page_ceiling(address + size)};
    if (holds_code(tracee->pid, pages))
        notes_add(p, (struct note){NOTE_CODE, .code = {pages}});
    return tracee_write(tracee, address, bytes, size) == 0 ? NULL : "that memory cannot be written";
}

/* The kernel takes only a whole image, and ignores what its header does not call in use. */
static bool store_vectors(const struct tracee *t, const struct vector_state *vectors)
{
    static uint8_t image[16 * KIB];
    struct iovec whole = {image, sizeof image};
    if (ptrace(PTRACE_GETREGSET, t->pid, NT_X86_XSTATE, &whole) != 0)
        return false;
    memcpy(image, vectors->bytes, LEGACY_REGISTERS_END);
    memcpy(image + HEADER_END, vectors->bytes + HEADER_END, sizeof vectors->bytes - HEADER_END);
    image[XSAVE_IN_USE] |= (uint8_t)xstate_layout()->registers;
    return ptrace(PTRACE_SETREGSET, t->pid, NT_X86_XSTATE, &whole) == 0;
}

static bool store_registers(struct thread *t, const struct registers *registers)
{
    if (t->call_state == CALL_INTERRUPTED)
        calls_end_interrupted(t);
    tracee_take_registers(&t->tracee, registers);
    t->tracee.regs.fs_base = registers->fs_base;
    t->tracee.regs.gs_base = registers->gs_base;
    t->tracee.regs.orig_rax = UINT64_MAX;
    return tracee_store_registers(&t->tracee) == 0;
}

const char *control_set_state(struct program_control *control, int32_t thread,
                              const struct state_record *state)
{
    struct thread *t = tree_find_thread(control_tree(control), thread);
    struct state_record old;
    if (t == NULL || !capture(t, &old))
        return "that thread has ended";
    const bool sets_general = memcmp(&old.registers, &state->registers, sizeof old.registers) != 0;
    if (sets_general && !is_dealt_with(t))
        return "that thread is in a system call, while the tool has stopped another";
    if (sets_general && t->call_state == CALL_INTERRUPTED && t->restart.remainder.done > 0)
        return "that thread is halfway through the data of a system call";
    control_tree(control)->debugging.changed = thread;
    if (memcmp(&old.vectors, &state->vectors, sizeof old.vectors) != 0 &&
        !store_vectors(&t->tracee, &state->vectors))
        return "the processor does not take that value";
    if (!sets_general || store_registers(t, &state->registers))
        return NULL;
    store_registers(t, &old.registers);
    return "the processor does not take that value";
}
