#include "master/trace/snapshot.h"

#include "master/children.h"
#include "master/host.h"
#include "master/memory/extents.h"
#include "master/trace/affinity.h"
#include "slice/contract/holes.h"
#include "slice/contract/job.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static const UT_icd mapping_icd = {.sz = sizeof(struct mapping_record)};

/* The process that a snapshot is being taken of. */
struct original {
    struct tracee *tracee;
    struct loan loan;
    const struct views *views;
    struct pagemap pagemap;
    UT_array copied; /* struct region: what a fork does not freeze */
    UT_array sealed; /* struct range: those of them that a fork could not replace */
    UT_array fences; /* struct range: what it has reserved, with no access, where lanes lie */
};

static int inject_fork(struct tracee *parent, struct loan *loan, uint64_t flags, enum role role,
                       struct tracee *child)
{
    int err = tracee_clone(parent, loan, flags | SIGCHLD, child);
    if (err == 0)
        children_add(child->pid, role);
    return err;
}

/* The snapshot's parent ends at once, so that it passes to superdbi as the subreaper, or from an
 * attached process to init. That parent sends no signal, and only a wait for clones could see it.
 */
static int inject_orphan(struct tracee *master, struct loan *loan, struct tracee *snapshot)
{
    struct tracee middle;
    int err = tracee_clone(master, loan, CLONE_VM | CLONE_FILES | CLONE_FS, &middle), status;
    if (err)
        return err;
    err = inject_fork(&middle, &(struct loan){0}, 0, ROLE_SNAPSHOT, snapshot);
    if (!middle.ended)
        kill(middle.pid, SIGKILL);
    while (children_wait(middle.pid, &status, 0) == middle.pid && WIFSTOPPED(status))
        continue;
    while (call_will_restart(TRACEE_CALL(master, loan, SYS_wait4, (uint64_t)middle.pid, 0, __WALL)))
        continue;
    return err;
}

static int close_descriptors(struct snapshot *snapshot)
{
    struct tracee *t = &snapshot->tracee;
    if (TRACEE_CALL(t, &snapshot->loan, SYS_close_range, 0, UINT32_MAX) == 0)
        return 0;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", t->pid);
    DIR *listing = opendir(path);
    if (listing == NULL)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (entry->d_name[0] != '.')
            TRACEE_CALL(t, &snapshot->loan, SYS_close, strtoul(entry->d_name, NULL, 10));
    }
    closedir(listing);
    return 0;
}

/* The program's limits, the stack's aside, are not for slices. */
static void lift_limits(pid_t pid)
{
    const enum __rlimit_resource lifted[] = {RLIMIT_AS,    RLIMIT_CPU,    RLIMIT_DATA,
                                             RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_NPROC};
    struct rlimit limit;
    for (size_t i = 0; i < COUNT_OF(lifted); i++) {
        if (prlimit(pid, lifted[i], NULL, &limit) == 0 && limit.rlim_cur != limit.rlim_max)
            prlimit(pid, lifted[i], &(struct rlimit){limit.rlim_max, limit.rlim_max}, NULL);
    }
    prlimit(pid, RLIMIT_CORE, &(struct rlimit){0}, NULL);
}

/* A page that cannot be read, as past the end of a file, stays zero and is not compared. */
static int copy_extent(struct snapshot *snapshot, const struct tracee *master, struct range extent,
                       bool is_compared)
{
    static uint8_t buffer[256 * KIB];
    const uint64_t longest_guard_bytes = MIB; /* after so much, it is taken for the file's end */
    for (guest_addr at = extent.start, read_to = at;
         at < extent.end && at - read_to <= longest_guard_bytes;) {
        size_t size = tracee_read_some(master, at, buffer, MIN(sizeof buffer, extent.end - at));
        if (size > 0 && (buffer[0] != 0 || memcmp(buffer, buffer + 1, size - 1) != 0)) {
            int err = tracee_write(&snapshot->tracee, at, buffer, size);
            if (err)
                return err;
            snapshot->copied_bytes += size;
        }
        if (size > 0 && is_compared)
            ranges_append(&snapshot->written, (struct range){at, at + size});
        read_to = size > 0 ? at + size : read_to;
        at += MAX(size, PAGE_BYTES);
    }
    return 0;
}

/* Returns -EPERM if the region is sealed. */
static int copy_region(struct snapshot *snapshot, const struct original *master,
                       const struct region *region)
{
    long mapped = TRACEE_CALL(&snapshot->tracee, &snapshot->loan, SYS_mmap, region->range.start,
                              range_bytes(region->range), (uint64_t)region->protection,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, UINT64_MAX);
    int err = mapped < 0 ? (int)mapped : 0;
    UT_array extents = {.icd = range_icd};
    extents_of_region(master->views, region, &master->pagemap, &extents);
    const struct range *extent;
    ARRAY_FOREACH (extent, &extents) {
        if (err == 0)
            err = copy_extent(snapshot, master->tracee, *extent, region->protection & PROT_READ);
    }
    utarray_done(&extents);
    return err;
}

static bool are_aliases(const struct region *a, const struct region *b)
{
    return a != b && a->shared && b->shared && a->device == b->device && a->inode == b->inode &&
           ranges_overlap((struct range){a->offset, a->offset + range_bytes(a->range)},
                          (struct range){b->offset, b->offset + range_bytes(b->range)});
}

static int compare_objects(const void *a, const void *b)
{
    uint64_t left = ((const struct mapping_record *)a)->object;
    uint64_t right = ((const struct mapping_record *)b)->object;
    return (left > right) - (left < right);
}

static void find_aliases(struct snapshot *snapshot, const UT_array *copied)
{
    const struct region *region, *other;
    ARRAY_FOREACH (region, copied) {
        ARRAY_FOREACH (other, copied) {
            if (!are_aliases(region, other))
                continue;
            struct mapping_record record = {.range = region->range,
                                            .object = (region->device << 40 ^ region->inode) + 1,
                                            .offset = region->offset,
                                            .protection = (uint32_t)region->protection};
            utarray_push_back(&snapshot->aliases, &record);
            break;
        }
    }
    if (utarray_len(&snapshot->aliases) > 0)
        utarray_sort(&snapshot->aliases, compare_objects);
}

static void advise(void *context, struct range range, int advice)
{
    struct original *master = context;
    TRACEE_CALL(master->tracee, &master->loan, SYS_madvise, range.start, range_bytes(range),
                (uint64_t)advice);
}

/* Sorts the master's regions into those to copy and the rest, and finds what it has written. */
static int survey(struct snapshot *snapshot, struct original *master)
{
    UT_array all = {.icd = region_icd}, forked = {.icd = region_icd};
    int err = address_space_read(master->tracee->pid, &all);
    holes_find(&master->pagemap, &all, advise, master);
    const struct region *region;
    ARRAY_FOREACH (region, &all) {
        UT_array *kind = views_must_copy(master->views, region) ? &master->copied : &forked;
        utarray_push_back(kind, region);
        if (region->protection == PROT_NONE && ranges_overlap(region->range, RESERVED_RANGE))
            ranges_append(&master->fences, (struct range){MAX(region->range.start, LANE_START),
                                                          MIN(region->range.end, RESERVED_END)});
    }
    int64_t private_bytes =
        err ? err : pagemap_find_written(&master->pagemap, &forked, &snapshot->written);
    snapshot->private_bytes = (uint64_t)private_bytes;
    const struct range *range;
    ARRAY_FOREACH (range, &snapshot->written)
        snapshot->written_bytes += range_bytes(*range);
    /* A copy has pages where the master has yet to touch its file. */
    ARRAY_FOREACH (range, &master->pagemap.holes) {
        if (!views_are_copied(master->views, *range))
            ranges_append(&snapshot->holes, *range);
    }
    utarray_done(&all);
    utarray_done(&forked);
    return private_bytes < 0 ? (int)private_bytes : 0;
}

static void advise_sealed(struct original *master, int advice)
{
    const struct range *range;
    ARRAY_FOREACH (range, &master->sealed)
        advise(master, *range, advice);
}

static int detach_from_world(struct snapshot *snapshot)
{
    lift_limits(snapshot->tracee.pid);
    /* What is sent to the program's process group is not for snapshots and slices. */
    TRACEE_CALL(&snapshot->tracee, &snapshot->loan, SYS_setpgid, 0, 0);
    int err = close_descriptors(snapshot);
    return err ? err : tracee_open_memory(&snapshot->tracee);
}

/* What is known to be sealed is left out of the fork. Returns -EPERM if it finds more of that. */
static int fork_and_copy(struct snapshot *snapshot, struct original *master, bool is_our_child)
{
    advise_sealed(master, MADV_DONTFORK);
    int err = is_our_child ? inject_fork(master->tracee, &master->loan, CLONE_PARENT, ROLE_SNAPSHOT,
                                         &snapshot->tracee)
                           : inject_orphan(master->tracee, &master->loan, &snapshot->tracee);
    advise_sealed(master, MADV_DOFORK);
    if (err || (err = detach_from_world(snapshot)) != 0)
        return err;
    const struct range *fence;
    ARRAY_FOREACH (fence, &master->fences)
        TRACEE_CALL(&snapshot->tracee, &snapshot->loan, SYS_munmap, fence->start,
                    range_bytes(*fence));
    const struct region *region;
    ARRAY_FOREACH (region, &master->copied) {
        int own_err = copy_region(snapshot, master, region);
        if (own_err == -EPERM)
            ranges_append(&master->sealed, region->range);
        err = err ? err : own_err;
    }
    find_aliases(snapshot, &master->copied);
    return err;
}

static void end_process(struct snapshot *snapshot)
{
    /* Tearing it down takes a while, which should not be the master's. */
    if (snapshot->tracee.pid != 0 && !snapshot->tracee.ended)
        affinity_set_free(snapshot->tracee.pid);
    children_signal(snapshot->tracee.pid, SIGKILL);
    if (snapshot->tracee.memory_fd >= 0)
        close(snapshot->tracee.memory_fd);
    snapshot->tracee = (struct tracee){.memory_fd = -1};
}

static int freeze(struct snapshot *snapshot, struct original *master, bool is_our_child)
{
    int err = pagemap_open(&master->pagemap, master->tracee->pid);
    if (err == 0)
        err = survey(snapshot, master);
    const unsigned written_count = utarray_len(&snapshot->written);
    if (err == 0)
        err = fork_and_copy(snapshot, master, is_our_child);
    if (err == -EPERM && utarray_len(&master->sealed) > 0) {
        end_process(snapshot);
        utarray_resize(&snapshot->written, written_count);
        utarray_clear(&snapshot->aliases);
        snapshot->copied_bytes = 0;
        err = fork_and_copy(snapshot, master, is_our_child);
    }
    ranges_tidy(&snapshot->written);
    pagemap_close(&master->pagemap);
    return err;
}

static struct snapshot *make_snapshot(void)
{
    static uint64_t made;
    struct snapshot *snapshot = allocate(sizeof *snapshot);
    *snapshot = (struct snapshot){.references = 1, .tracee.memory_fd = -1, .serial = ++made};
    utarray_init(&snapshot->written, &range_icd);
    utarray_init(&snapshot->holes, &range_icd);
    utarray_init(&snapshot->aliases, &mapping_icd);
    return snapshot;
}

static int hand_out(struct snapshot *snapshot, int err, struct snapshot **made)
{
    if (err)
        snapshot_release(snapshot);
    *made = err ? NULL : snapshot;
    return err;
}

int snapshot_take(struct tracee *master, const struct views *views, bool is_our_child, int *signal,
                  struct snapshot **taken)
{
    struct snapshot *snapshot = make_snapshot();
    struct original original = {.tracee = master,
                                .views = views,
                                .copied.icd = region_icd,
                                .sealed.icd = range_icd,
                                .fences.icd = range_icd};
    int err = tracee_borrow(master, &original.loan, *signal);
    if (err)
        return hand_out(snapshot, err, taken);
    *signal = 0;
    err = freeze(snapshot, &original, is_our_child);
    int restore_err = tracee_give_back(master, &original.loan);
    utarray_done(&original.copied);
    utarray_done(&original.sealed);
    utarray_done(&original.fences);
    return hand_out(snapshot, err ? err : restore_err, taken);
}

int snapshot_adopt(const struct tracee *child, struct snapshot **model)
{
    struct snapshot *snapshot = make_snapshot();
    snapshot->tracee = *child;
    int err = tracee_borrow(&snapshot->tracee, &snapshot->loan, 0);
    if (err == 0)
        err = detach_from_world(snapshot);
    return hand_out(snapshot, err, model);
}

int snapshot_copy(struct snapshot *model, struct snapshot **copy)
{
    struct snapshot *snapshot = make_snapshot();
    int err =
        inject_fork(&model->tracee, &model->loan, CLONE_PARENT, ROLE_SNAPSHOT, &snapshot->tracee);
    return hand_out(snapshot, err ? err : tracee_open_memory(&snapshot->tracee), copy);
}

struct snapshot *snapshot_hold(struct snapshot *snapshot)
{
    snapshot->references++;
    return snapshot;
}

void snapshot_release(struct snapshot *snapshot)
{
    if (snapshot == NULL || --snapshot->references > 0)
        return;
    end_process(snapshot);
    utarray_done(&snapshot->holes);
    utarray_done(&snapshot->written);
    utarray_done(&snapshot->aliases);
    free(snapshot);
}

int snapshot_fork(struct snapshot *snapshot, struct tracee *child)
{
    affinity_bring_here(snapshot->tracee.pid);
    return inject_fork(&snapshot->tracee, &snapshot->loan, CLONE_PARENT, ROLE_SLICE, child);
}
