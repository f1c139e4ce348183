#include "master/capture/memory/mapping_calls.h"

#include "master/capture/syscalls/descriptor.h"
#include "master/os/proc.h"
#include "master/ptrace/memory/views.h"
#include "slice/contract/job.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Up to here, the contents of shared memory cost less in the journal than a cut does. */
#define MOST_JOURNALLED_BYTES (16 * MIB)

enum {
    PROTECTIONS = PROT_READ | PROT_WRITE | PROT_EXEC,
};

static struct range pages_at(guest_addr start, uint64_t size)
{
    return (struct range){start, start + page_ceiling(size)};
}

static bool discards(const struct call *call)
{
    return (int)call->args[2] == MADV_DONTNEED || (int)call->args[2] == MADV_DONTNEED_LOCKED;
}

/* Slices have a copy in the place of shared memory, which the journal can fill. But only a snapshot
 * tells them which views are of one object, and only a snapshot brings them code. */
static struct call_plan spare_cut(const struct views *views, struct call_plan plan, uint64_t bytes,
                                  bool is_plain)
{
    if (plan.kind == PLAN_CUT && plan.file != NULL && is_plain && bytes <= MOST_JOURNALLED_BYTES &&
        !views_map(views, plan.file))
        plan.kind = PLAN_JOURNAL;
    return plan;
}

static struct call_plan plan_mmap(struct mapping_state *state, struct tracee *t, struct call *call)
{
    uint64_t flags = call->args[3];
    if (flags & MAP_ANONYMOUS)
        return (struct call_plan){.kind = flags & MAP_HUGETLB ? PLAN_CUT : PLAN_JOURNAL};
    const bool is_shared = (flags & MAP_TYPE) != MAP_PRIVATE;
    return spare_cut(&state->views, file_call_plan_map(&state->views, t, call->args[4], is_shared),
                     call->args[1], is_shared && !(call->args[2] & PROT_EXEC));
}

static struct call_plan plan_shmat(struct mapping_state *state, const struct call *call)
{
    struct shmid_ds status = {0};
    const bool is_known = shmctl((int)call->args[0], IPC_STAT, &status) == 0;
    return spare_cut(&state->views, file_call_plan_attach(&state->views, (int)call->args[0]),
                     status.shm_segsz, is_known && !(call->args[2] & SHM_EXEC));
}

/* The kernel detaches all pieces of the segment that was attached at that address. */
static const struct view *find_attached(const struct views *views, guest_addr address)
{
    EACH_NODE (view, views->list) {
        if (view->file != NULL && view->file->identity.device == SEGMENT_DEVICE &&
            view->range.start - view->offset == address)
            return view;
    }
    return NULL;
}

static bool is_cut(const struct mapping_state *state, const struct call *call)
{
    struct range range = pages_at(call->args[0], call->args[1] != 0 ? call->args[1] : 1);
    switch (call->number) {
    case SYS_mprotect:
        return (call->args[2] & ~(uint64_t)PROTECTIONS) != 0;
    case SYS_madvise:
        return discards(call) && views_are_copied(&state->views, range) &&
               !views_are_only_left_out(&state->views, range);
    case SYS_mremap:
        return call->args[1] == 0 || views_are_copied(&state->views, range);
    case SYS_shmdt:
        return find_attached(&state->views, call->args[0]) == NULL;
    default:
        return false;
    }
}

struct call_plan mapping_call_plan(struct mapping_state *state, struct tracee *t, struct call *call)
{
    if (call->number == SYS_mmap)
        return plan_mmap(state, t, call);
    if (call->number == SYS_shmat)
        return plan_shmat(state, call);
    return (struct call_plan){.kind = is_cut(state, call) ? PLAN_CUT : PLAN_JOURNAL};
}

bool mapping_call_claims_scratch(const struct call *call, uint64_t scratch_bytes)
{
    bool is_fixed = call->number == SYS_mmap && (call->args[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE));
    bool protects = is_fixed || call->number == SYS_mprotect;
    guest_addr end =
        protects && call->args[2] != PROT_NONE ? RESERVED_END : SCRATCH_START + scratch_bytes;
    return (protects || call->number == SYS_munmap) && end > SCRATCH_START &&
           ranges_overlap(pages_at(call->args[0], call->args[1]),
                          (struct range){SCRATCH_START, end});
}

/* Some runtimes pick their addresses at random, and may ask for those of the lanes. The kernel is
 * free to pass over such a hint, so it is dropped. */
void mapping_call_begin(struct tracee *t, struct call *call)
{
    if (call->number == SYS_mmap && call->args[0] != 0 &&
        !(call->args[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) &&
        ranges_overlap(pages_at(call->args[0], call->args[1]), RESERVED_RANGE))
        call_change_argument(t, call, 0, 0);
}

bool mapping_call_failed_midway(const struct call *call)
{
    bool replaces = (call->number == SYS_mmap && (call->args[3] & MAP_FIXED)) ||
                    (call->number == SYS_mremap && (call->args[3] & MREMAP_FIXED));
    return call_failed(call) &&
           (replaces || call->number == SYS_mprotect || call->number == SYS_madvise);
}

static void put(struct journal_writer *journal, enum record_kind kind, struct mapping_record record)
{
    if (journal != NULL && record.range.start < record.range.end)
        journal_put(journal, kind, &record, sizeof record);
}

static void finish_brk(struct mapping_state *state, guest_addr new_break,
                       struct journal_writer *journal)
{
    guest_addr old_end = page_ceiling(state->program_break), new_end = page_ceiling(new_break);
    state->program_break = new_break;
    put(journal, RECORD_UNMAP, (struct mapping_record){.range = {new_end, old_end}});
    put(journal, RECORD_MAP,
        (struct mapping_record){.range = {old_end, new_end}, .protection = PROT_READ | PROT_WRITE});
}

static struct mapped_file *map_memfd(struct views *views, struct tracee *t, struct range range,
                                     uint64_t protection)
{
    char name[] = "/dev/zero", path[CALL_PATH_BYTES]; /* the name that /proc/PID/maps had */
    long fd = tracee_call_with(t, SYS_memfd_create, (const uint64_t[6]){0, MFD_CLOEXEC}, 0, name,
                               sizeof name);
    if (fd < 0)
        return NULL;
    call_descriptor_path(t, (uint64_t)fd, path);
    struct stat status;
    struct mapped_file *file = NULL;
    if (truncate(path, (off_t)range_bytes(range)) == 0 && stat(path, &status) == 0 &&
        TRACEE_CALL(t, SYS_mmap, range.start, range_bytes(range), protection,
                    MAP_SHARED | MAP_FIXED, (uint64_t)fd) >= 0) {
        file = files_add(views->files, (struct file_identity){status.st_dev, status.st_ino}, NULL);
        files_keep_place(views->files, file, path);
        file->written = file->stored_to = true;
    }
    TRACEE_CALL(t, SYS_close, (uint64_t)fd);
    return file;
}

/* A mapping of /dev/zero is the older way to ask for anonymous memory. */
static bool is_anonymous(const struct tracee *t, const struct call *call)
{
    char path[CALL_PATH_BYTES];
    call_descriptor_path(t, call->args[4], path);
    return (call->args[3] & MAP_ANONYMOUS) ||
           (call->args[5] == 0 && proc_is_open_for_writing(path) &&
            descriptor_is_memory_device(t, (int)call->args[4], ZERO_DEVICE));
}

/* Anonymous shared memory cannot be asked for its holes. So if the call has just mapped a large
 * `range` of it, this puts a memfd in its place. Returns the file, or NULL. */
static struct mapped_file *back_with_memfd(struct views *views, struct tracee *t,
                                           const struct call *call, struct range range,
                                           uint64_t protection)
{
    const uint64_t flags = call->args[3];
    if ((flags & MAP_TYPE) != MAP_SHARED || (flags & (MAP_HUGETLB | MAP_LOCKED | MAP_POPULATE)) ||
        range_bytes(range) < SPARSE_BYTES || t->has_filter || !is_anonymous(t, call) ||
        tracee_begin_injection(t, 0) != 0)
        return NULL;
    struct mapped_file *file = map_memfd(views, t, range, protection);
    tracee_end_injection(t); /* it fails only if the process is gone */
    return file;
}

/* The kernel rounds a mapping of huge pages up to their size. */
static struct range find_whole_mapping(const struct tracee *t, struct range range)
{
    struct region found;
    if (address_space_find(t->pid, range.start, &found) == 0 && found.range.start == range.start)
        range.end = found.range.end;
    return range;
}

/* For the only view of its file: has the slices map a copy. */
static void add_copied_view(struct views *views, const struct tracee *t, struct view view,
                            uint32_t protection, struct journal_writer *journal)
{
    if (journal != NULL)
        view.range = find_whole_mapping(t, view.range);
    views_remove(views, view.range);
    views_add(views, view);
    if (journal == NULL)
        return;
    put(journal, RECORD_MAP, (struct mapping_record){view.range, .protection = protection});
    struct ranges extents = {0};
    struct pagemap map;
    (void)!pagemap_open(&map, t->pid); /* on failure, all pages are read */
    extents_of_view(&view, &map, &extents);
    EACH_ITEM (extent, &extents)
        record_memory(journal, RECORD_FORCE, t, extent->start, range_bytes(*extent));
    pagemap_close(&map);
    free(extents.items);
}

static void finish_mmap(struct mapping_state *state, struct tracee *t, const struct call *call,
                        struct mapped_file *file, struct journal_writer *journal)
{
    uint64_t flags = call->args[3];
    struct mapping_record record = {
        .range = pages_at((guest_addr)call->result, call->args[1]),
        .object = file != NULL ? file->object : 0,
        .offset = file != NULL ? call->args[5] : 0,
        .protection = call->args[2] & PROTECTIONS,
        .flags = flags & MAP_GROWSDOWN,
    };
    bool shared = (flags & MAP_TYPE) != MAP_PRIVATE;
    if (file != NULL && shared && (record.protection & PROT_WRITE))
        file->stored_to = true;
    if (file != NULL && shared && !file->steady) {
        add_copied_view(&state->views, t,
                        (struct view){record.range, file, record.offset, .shared = true},
                        record.protection, journal);
        return;
    }
    views_remove(&state->views, record.range);
    if (file == NULL)
        file = back_with_memfd(&state->views, t, call, record.range, record.protection);
    if (file != NULL || shared)
        views_add(&state->views,
                  (struct view){record.range, file, record.offset, .shared = shared});
    put(journal, RECORD_MAP, record);
}

static void finish_mremap(struct mapping_state *state, const struct call *call,
                          struct journal_writer *journal)
{
    struct mapping_record record = {
        .source = pages_at(call->args[0], call->args[1]),
        .range = pages_at((guest_addr)call->result, call->args[2]),
        .flags = call->args[3] & MREMAP_DONTUNMAP,
    };
    views_move(&state->views, record.source, record.range, record.flags != 0);
    put(journal, RECORD_MOVE, record);
}

static void finish_shmat(struct mapping_state *state, const struct tracee *t,
                         const struct call *call, struct mapped_file *file,
                         struct journal_writer *journal)
{
    struct shmid_ds status = {0};
    shmctl((int)call->args[0], IPC_STAT, &status);
    struct range range = pages_at((guest_addr)call->result, status.shm_segsz);
    add_copied_view(&state->views, t, (struct view){.range = range, .file = file, .shared = true},
                    call->args[2] & SHM_RDONLY ? PROT_READ : PROT_READ | PROT_WRITE, journal);
}

static void finish_shmdt(struct views *views, guest_addr address, struct journal_writer *journal)
{
    const struct view *view = views_find(views, pages_at(address, 1));
    if (find_attached(views, address) == NULL && view != NULL) /* it was there before superdbi */
        views_remove(views, view->range);
    while ((view = find_attached(views, address)) != NULL) {
        put(journal, RECORD_UNMAP, (struct mapping_record){.range = view->range});
        views_remove(views, view->range);
    }
}

static bool is_private_and_anonymous(const struct tracee *t, struct range range)
{
    struct regions regions = {0};
    bool is_so = address_space_read(t->pid, &regions) == 0;
    EACH_ITEM (region, &regions)
        is_so &= !ranges_overlap(region->range, range) || (!region->shared && region->inode == 0);
    free(regions.items);
    return is_so;
}

/* After MADV_DONTFORK or MADV_WIPEONFORK. */
static void note_unforked(struct mapping_state *state, const struct tracee *t, struct range range,
                          int advice)
{
    const bool is_only_left_out = advice == MADV_DONTFORK && range.start >= state->program_break &&
                                  views_find(&state->views, range) == NULL &&
                                  is_private_and_anonymous(t, range);
    if (advice != MADV_DONTFORK)
        views_doubt_left_out(&state->views, range);
    if (!views_are_copied(&state->views, range))
        views_add(&state->views, (struct view){range, .is_only_left_out = is_only_left_out});
}

void mapping_call_finish(struct mapping_state *state, struct tracee *t, const struct call *call,
                         struct mapped_file *file, struct journal_writer *journal)
{
    struct mapping_record record = {.range = pages_at(call->args[0], call->args[1])};
    const bool restores_forking = call->number == SYS_madvise && (int)call->args[2] == MADV_DOFORK;
    if (restores_forking || mapping_call_failed_midway(call))
        views_doubt_left_out(&state->views,
                             restores_forking ? record.range : (struct range){0, UINT64_MAX});
    if (restores_forking || call_failed(call))
        return;
    switch (call->number) {
    case SYS_brk:
        finish_brk(state, (guest_addr)call->result, journal);
        break;
    case SYS_mmap:
        finish_mmap(state, t, call, file, journal);
        break;
    case SYS_shmat:
        finish_shmat(state, t, call, file, journal);
        break;
    case SYS_shmdt:
        finish_shmdt(&state->views, call->args[0], journal);
        break;
    case SYS_mremap:
        finish_mremap(state, call, journal);
        break;
    case SYS_munmap:
        views_remove(&state->views, record.range);
        put(journal, RECORD_UNMAP, record);
        break;
    case SYS_mprotect:
        record.protection = (uint32_t)call->args[2];
        if (record.protection & PROT_WRITE)
            views_note_writable(&state->views, record.range);
        put(journal, RECORD_PROTECT, record);
        break;
    default:
        if (discards(call))
            put(journal, RECORD_DISCARD, record);
        else
            note_unforked(state, t, record.range, (int)call->args[2]);
    }
}

struct call_plan mapping_call_plan_watched(struct mapping_state *state, const struct tracee *t,
                                           const struct call *call)
{
    const struct call_plan no_file = {.kind = is_cut(state, call) ? PLAN_CUT : PLAN_JOURNAL};
    if (call->number == SYS_shmat)
        return file_call_plan_attach(&state->views, (int)call->args[0]);
    if (call->number != SYS_mmap || (call->args[3] & MAP_ANONYMOUS) ||
        (call->args[3] & MAP_TYPE) == MAP_PRIVATE)
        return no_file;
    char path[CALL_PATH_BYTES];
    call_descriptor_path(t, call->args[4], path);
    return proc_is_open_for_writing(path)
               ? file_call_plan_map(&state->views, t, call->args[4], true)
               : no_file;
}

void mapping_call_finish_watched(struct mapping_state *state, struct tracee *t,
                                 const struct call *call, struct mapped_file *file)
{
    if (call_failed(call) || call->number == SYS_brk || call->number == SYS_madvise)
        return;
    if (call->number == SYS_mmap && file == NULL)
        views_remove(&state->views, pages_at((guest_addr)call->result, call->args[1]));
    else
        mapping_call_finish(state, t, call, file, NULL);
}
