/* A ring of io_uring costs no slices until the kernel has work of it in hand while the program
 * runs. libuv sends its epoll_ctls through one, and those are done when the call returns. */
#include "master/capture/fallbacks/fallbacks.h"

#include "master/capture/syscalls/descriptor.h"
#include "master/capture/syscalls/syscall_rows.h"
#include "master/ptrace/mirrors.h"

#include <linux/io_uring.h>
#include <sys/syscall.h>

enum {
    SETUP_NO_SQARRAY = 1 << 16, /* which older headers lack */
    /* With no other flags, entries have their usual size and complete within the call. */
    PLAIN_SETUP_FLAGS = IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP | SETUP_NO_SQARRAY |
                        1 << 7 /* SUBMIT_ALL */ | 1 << 12 /* SINGLE_ISSUER */,
    SETUP_NO_MMAP = 1 << 14,
};

enum area {
    AREA_QUEUES,
    AREA_ENTRIES,
    AREAS,
};

struct ring {
    struct io_uring_params params;
    struct {
        guest_addr start;
        uint64_t object; /* of its view, which may have gone since */
    } areas[AREAS];
};

static struct ring *find_ring(const struct process *p, uint64_t inode)
{
    GHashTable *rings = p->fallbacks.rings;
    return rings != NULL ? g_hash_table_lookup(rings, GSIZE_TO_POINTER(inode)) : NULL;
}

static struct ring *find_ring_at(const struct thread *t, uint64_t fd)
{
    return find_ring(t->process, descriptor_inode(&t->tracee, (int)fd));
}

static bool is_ring(const struct thread *t, uint64_t fd)
{
    char path[CALL_PATH_BYTES];
    call_descriptor_path(&t->tracee, fd, path);
    g_autofree char *name = g_file_read_link(path, NULL);
    return name != NULL && g_str_has_suffix(name, "[io_uring]");
}

void rings_finish_setup(struct thread *t)
{
    struct process *p = t->process;
    struct ring ring = {0};
    if (tracee_read(&t->tracee, t->call.args[1], &ring.params, sizeof ring.params) != 0 ||
        (ring.params.flags & (IORING_SETUP_SQPOLL | SETUP_NO_MMAP))) {
        t->rule = (struct syscall_rule)RELEASES(RING_CAUSE, .ends_with_image = true);
        return;
    }
    if (p->fallbacks.rings == NULL)
        p->fallbacks.rings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_hash_table_insert(p->fallbacks.rings,
                        GSIZE_TO_POINTER(descriptor_inode(&t->tracee, (int)t->call.result)),
                        g_memdup2(&ring, sizeof ring));
}

/* A snapshot needs a ring's contents. The mapping may be longer than the ring, and a mirror would
 * fault there, so only its known size is mirrored. */
static bool make_readable(const struct thread *t, const struct ring *ring, struct range range)
{
    const struct io_uring_params *params = &ring->params;
    const uint64_t offset = t->call.args[5];
    const uint64_t queues_bytes =
        MAX(params->cq_off.cqes + params->cq_entries * sizeof(struct io_uring_cqe),
            params->sq_off.array + params->sq_entries * sizeof(uint32_t));
    const uint64_t bytes =
        offset == IORING_OFF_SQES ? params->sq_entries * sizeof(struct io_uring_sqe) : queues_bytes;
    range.end = MIN(range.end, range.start + page_ceiling(bytes));
    return (offset <= IORING_OFF_SQES &&
            mirrors_add(&t->tracee, range, (int)t->call.args[4], offset)) ||
           tracee_read_some(&t->tracee, range.start, &(uint8_t){0}, 1) == 1;
}

void rings_drop_mirrors(const struct thread *t)
{
    const struct call *call = &t->call;
    const guest_addr result = (guest_addr)call->result;
    const int memory_fd = process_memory_owner(t->process)->memory_fd;
    if (call->number == SYS_munmap || call->number == SYS_mremap)
        mirrors_drop(memory_fd, (struct range){call->args[0], call->args[0] + call->args[1]});
    if (call->number == SYS_mmap || call->number == SYS_mremap)
        mirrors_drop(memory_fd,
                     (struct range){result, result + call->args[call->number == SYS_mmap ? 1 : 2]});
}

bool rings_take_view(const struct thread *t, const struct view *view)
{
    struct ring *ring = find_ring_at(t, t->call.args[4]);
    const uint64_t offset = t->call.args[5];
    if (ring == NULL || !is_ring(t, t->call.args[4]) || !make_readable(t, ring, view->range))
        return false;
    if (offset == IORING_OFF_SQ_RING || offset == IORING_OFF_SQES) {
        const enum area area = offset == IORING_OFF_SQES ? AREA_ENTRIES : AREA_QUEUES;
        ring->areas[area].start = view->range.start;
        ring->areas[area].object = view->anonymous_object;
    }
    return true;
}

/* Whether both areas are where they were mapped, and nowhere else. */
static bool is_mapped_once(const struct process *p, const struct ring *ring)
{
    for (size_t i = 0; i < AREAS; i++) {
        const guest_addr start = ring->areas[i].start;
        const struct view *view = views_find(&p->mappings.views, (struct range){start, start + 1});
        if (view == NULL || view->range.start != start ||
            view->anonymous_object != ring->areas[i].object)
            return false;
    }
    return ring->params.features & IORING_FEAT_SINGLE_MMAP;
}

static uint32_t read_word(const struct thread *t, const struct ring *ring, uint64_t offset)
{
    return (uint32_t)tracee_read_number(&t->tracee, ring->areas[AREA_QUEUES].start + offset,
                                        sizeof(uint32_t));
}

static bool is_done_at_once(const struct thread *t, const struct ring *ring, uint32_t position)
{
    const struct io_uring_params *params = &ring->params;
    uint32_t index = position & (params->sq_entries - 1);
    if (!(params->flags & SETUP_NO_SQARRAY))
        index = read_word(t, ring, params->sq_off.array + index * sizeof index);
    struct io_uring_sqe entry;
    return index < params->sq_entries &&
           tracee_read_some(&t->tracee, ring->areas[AREA_ENTRIES].start + index * sizeof entry,
                            &entry, sizeof entry) == sizeof entry &&
           entry.flags == 0 &&
           (entry.opcode == IORING_OP_NOP || entry.opcode == IORING_OP_EPOLL_CTL);
}

static bool completes_within_call(const struct thread *t, const struct ring *ring)
{
    const struct io_uring_params *params = &ring->params;
    const uint64_t *args = t->call.args;
    if ((params->flags & ~(uint32_t)PLAIN_SETUP_FLAGS) != 0 || !is_mapped_once(t->process, ring) ||
        ((uint32_t)args[3] & ~IORING_ENTER_GETEVENTS) != 0 || args[4] != 0)
        return false;
    const uint32_t head = read_word(t, ring, params->sq_off.head);
    const uint32_t count = MIN((uint32_t)args[1], read_word(t, ring, params->sq_off.tail) - head);
    const uint32_t completions = head + count - read_word(t, ring, params->cq_off.head);
    if (count > params->sq_entries || completions > params->cq_entries ||
        completions < (uint32_t)args[2])
        return false;
    for (uint32_t i = 0; i < count; i++) {
        if (!is_done_at_once(t, ring, head + i))
            return false;
    }
    return true;
}

/* The process that has set a ring up may have passed it on, and have it mapped still. */
static void warn_maker(const struct thread *t)
{
    const struct tree *tree = t->process->tree;
    const uint64_t inode = descriptor_inode(&t->tracee, (int)t->call.args[0]);
    EACH_NODE (p, tree->processes) {
        if (p != t->process && process_has_tool(p) && find_ring(p, inode) != NULL &&
            process_may_go_direct(p))
            process_go_direct(p, RING_CAUSE, TERM_IMAGE);
    }
}

/* A ring can be registered, and so go without a descriptor, only by a process that runs directly.
 * The empty output makes the call a cut if it sleeps while other threads run. */
void rings_enter_call(struct thread *t)
{
    const struct ring *ring = find_ring_at(t, t->call.args[0]);
    const bool enters = t->call.number == SYS_io_uring_enter;
    if (!is_ring(t, t->call.args[0]) ||
        (!enters && (unsigned)t->call.args[1] == IORING_REGISTER_PROBE))
        t->rule = (struct syscall_rule)HANDLED(HANDLE_CUT);
    else if (enters && ring != NULL && t->process->mode == MODE_ANALYSED &&
             completes_within_call(t, ring))
        t->rule = (struct syscall_rule)WRITES(BYTES(4, 0));
    else
        warn_maker(t);
}

/* A contended epoll leaves its entry to a thread of the kernel's. */
bool rings_have_settled(const struct thread *t)
{
    const struct ring *ring = find_ring_at(t, t->call.args[0]);
    return ring != NULL && read_word(t, ring, ring->params.sq_off.head) ==
                               read_word(t, ring, ring->params.cq_off.tail);
}

void rings_record_completions(const struct thread *t)
{
    const struct ring *ring = find_ring_at(t, t->call.args[0]);
    const struct io_uring_params *params = &ring->params;
    const guest_addr start = ring->areas[AREA_QUEUES].start;
    const uint32_t tail = read_word(t, ring, params->cq_off.tail);
    struct journal_writer *journal = t->process->journal;
    record_memory(journal, RECORD_FORCE, &t->tracee, start, params->cq_off.cqes);
    for (int64_t back = t->call.result; back > 0; back--) {
        const uint32_t index = (tail - (uint32_t)back) & (params->cq_entries - 1);
        record_memory(journal, RECORD_FORCE, &t->tracee,
                      start + params->cq_off.cqes + index * sizeof(struct io_uring_cqe),
                      sizeof(struct io_uring_cqe));
    }
}
