#include "master/ptrace/snapshot.h"

#include "master/os/proc.h"
#include "master/ptrace/affinity.h"
#include "slice/contract/job.h"
#include "slice/contract/pagemap.h"
#include "tools/base/invariant.h"
#include "tools/base/log.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* The process that a snapshot is being taken of. */
struct original {
    struct tracee *tracee;
    const struct views *views;
    struct snapshot_request request;
    struct pagemap pagemap;
    struct regions copied;      /* what a fork does not freeze */
    struct ranges left_out;     /* what it does freeze, once MADV_DONTFORK has been taken off */
    struct ranges sealed;       /* those of them that mseal keeps a fork from replacing */
    struct ranges reservations; /* what it has reserved, with no access, where lanes lie */
};

static int inject_fork(struct tracee *parent, uint64_t flags, enum role role, struct tracee *child)
{
    int err = tracee_clone(parent, flags | SIGCHLD, child);
    if (err == 0)
        children_add(child->pid, role);
    return err;
}

/* Forks through a clone that ends at once, so that the snapshot passes to superdbi, the subreaper,
 * or from an attached process to init. The clone sends no signal; only __WALL sees it. */
static int inject_orphan(struct tracee *master, struct tracee *snapshot)
{
    struct tracee middle;
    int err = tracee_clone(master, CLONE_VM | CLONE_FILES | CLONE_FS, &middle);
    if (err)
        return err;
    err = inject_fork(&middle, 0, ROLE_SNAPSHOT, snapshot);
    tracee_end_clone(master, &middle);
    return err;
}

static int close_descriptors(struct snapshot *snapshot)
{
    struct tracee *t = &snapshot->tracee;
    if (TRACEE_CALL(t, SYS_close_range, 0, UINT32_MAX) == 0)
        return 0;
    g_autoptr(DIR) listing = proc_list(t->pid, "fd");
    for (int fd; (fd = proc_next(listing)) >= 0;)
        TRACEE_CALL(t, SYS_close, (uint64_t)fd);
    return listing != NULL ? 0 : -errno;
}

/* The program's resource limits must not bind its slices, except for that on the stack. */
static void lift_limits(struct tracee *t)
{
    const int lifted[] = {RLIMIT_AS,    RLIMIT_CPU,    RLIMIT_DATA,
                          RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_NPROC};
    for (size_t i = 0; i < COUNT_OF(lifted); i++)
        tracee_lift_limit(t, lifted[i]);
    tracee_set_limit(t, RLIMIT_CORE, (struct rlimit){0});
}

/* Returns -EPERM if the region is sealed. */
static int copy_region(struct snapshot *snapshot, const struct original *master,
                       const struct region *region)
{
    long mapped = TRACEE_CALL(&snapshot->tracee, SYS_mmap, region->range.start,
                              range_bytes(region->range), (uint64_t)region->protection,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, UINT64_MAX);
    int err = mapped < 0 ? (int)mapped : 0;
    struct ranges extents = {0};
    extents_of_region(master->views, region, &master->pagemap, &extents);
    if (err == 0)
        err = snapshot_copy_extents(snapshot, master->tracee, &extents, region->protection,
                                    master->request.most_copied_bytes);
    free(extents.items);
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

static void find_aliases(struct snapshot *snapshot, const struct regions *copied)
{
    EACH_ITEM (region, copied) {
        EACH_ITEM (other, copied) {
            if (!are_aliases(region, other))
                continue;
            struct mapping_record record = {.range = region->range,
                                            .object = (region->device << 40 ^ region->inode) + 1,
                                            .offset = region->offset,
                                            .protection = (uint32_t)region->protection};
            g_array_append_val(snapshot->aliases, record);
            break;
        }
    }
    g_array_sort(snapshot->aliases, compare_objects);
}

static void advise(void *context, struct range range, int advice)
{
    struct original *master = context;
    TRACEE_CALL(master->tracee, SYS_madvise, range.start, range_bytes(range), (uint64_t)advice);
}

/* Sorts the master's regions into those to copy and the rest, and finds what it has written. */
static int classify_regions(struct snapshot *snapshot, struct original *master)
{
    struct regions all = {0}, forked = {0};
    int err = address_space_read(master->tracee->pid, &all);
    holes_find(&master->pagemap, &all, advise, master);
    /* With many libraries, a search of the views for each region is slow. */
    const bool has_copied_views = views_are_copied(master->views, (struct range){0, UINT64_MAX});
    EACH_ITEM (region, &all) {
        if (views_is_tracers(master->views, region))
            continue;
        /* If it is not writable, mseal may forbid giving it that advice again. */
        const bool is_left_out = has_copied_views && (region->protection & PROT_WRITE) &&
                                 views_are_only_left_out(master->views, region->range);
        if (is_left_out)
            ranges_append(&master->left_out, region->range);
        const bool is_copied = !is_left_out && (has_copied_views || region->shared) &&
                               views_must_copy(master->views, region);
        regions_push(is_copied ? &master->copied : &forked, *region);
        if (region->protection == PROT_NONE && ranges_overlap(region->range, RESERVED_RANGE))
            ranges_append(&master->reservations,
                          (struct range){MAX(region->range.start, LANE_START),
                                         MIN(region->range.end, RESERVED_END)});
    }
    int64_t private_bytes =
        err ? err : pagemap_find_written(&master->pagemap, &forked, &snapshot->written);
    snapshot->private_bytes = (uint64_t)private_bytes;
    EACH_ITEM (range, &snapshot->written)
        snapshot->written_bytes += range_bytes(*range);
    /* A hole in a copied view is none in the snapshot, which has the file's pages there. */
    EACH_ITEM (range, &master->pagemap.holes) {
        if (!views_are_copied(master->views, *range))
            ranges_append(&snapshot->holes, *range);
    }
    free(all.items);
    free(forked.items);
    return private_bytes < 0 ? (int)private_bytes : 0;
}

static void advise_all(struct original *master, const struct ranges *ranges, int advice)
{
    EACH_ITEM (range, ranges)
        advise(master, *range, advice);
}

static int detach_from_world(struct snapshot *snapshot)
{

    /* What is sent to the program's process group is not for snapshots and slices. */
    if (setpgid(snapshot->tracee.pid, 0) != 0)
        TRACEE_CALL(&snapshot->tracee, SYS_setpgid, 0, 0);
    int err = close_descriptors(snapshot);
    err = err ? err : tracee_open_memory(&snapshot->tracee);
    lift_limits(&snapshot->tracee);
    return err;
}

static int inject_snapshot(struct snapshot *snapshot, const struct original *master)
{
    const struct snapshot_request request = master->request;
    const bool takes_over = request.is_last && master->copied.count == 0 &&
                            TRACEE_CALL(master->tracee, SYS_set_tid_address, 0) >= 0;
    const uint64_t flags = takes_over ? CLONE_VM : 0;
    if (request.is_our_child)
        return inject_fork(master->tracee, flags | CLONE_PARENT, ROLE_SNAPSHOT, &snapshot->tracee);
    if (!takes_over)
        return inject_orphan(master->tracee, &snapshot->tracee);
    /* The master's exit makes an orphan of it. Until then it must send no signal. */
    int err = tracee_clone(master->tracee, flags, &snapshot->tracee);
    if (err == 0)
        children_add(snapshot->tracee.pid, ROLE_SNAPSHOT);
    return err;
}

/* Regions known to be sealed are left out of the fork. Returns -EPERM if it finds more of them. */
static int fork_and_copy(struct snapshot *snapshot, struct original *master)
{
    advise_all(master, &master->sealed, MADV_DONTFORK);
    advise_all(master, &master->left_out, MADV_DOFORK);
    int err = inject_snapshot(snapshot, master);
    advise_all(master, &master->left_out, MADV_DONTFORK);
    advise_all(master, &master->sealed, MADV_DOFORK);
    if (err || (err = detach_from_world(snapshot)) != 0)
        return err;
    EACH_ITEM (reservation, &master->reservations)
        TRACEE_CALL(&snapshot->tracee, SYS_munmap, reservation->start, range_bytes(*reservation));
    EACH_ITEM (region, &master->copied) {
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
    /* Tearing a process down takes a while, which should not be spent on the master's core. */
    if (snapshot->tracee.pid != 0 && !snapshot->tracee.ended)
        affinity_set_free(snapshot->tracee.pid);
    children_signal(snapshot->tracee.pid, SIGKILL);
    close_if_open(&snapshot->tracee.memory_fd);
    snapshot->tracee = (struct tracee){.memory_fd = -1};
}

static int freeze(struct snapshot *snapshot, struct original *master)
{
    int err = pagemap_open(&master->pagemap, master->tracee->pid);
    if (err == 0)
        err = classify_regions(snapshot, master);
    const size_t written_count = snapshot->written.count;
    if (err == 0)
        err = fork_and_copy(snapshot, master);
    if (err == -EPERM && master->sealed.count > 0) {
        end_process(snapshot);
        snapshot->written.count = written_count;
        g_array_set_size(snapshot->aliases, 0);
        snapshot->copied_bytes = 0;
        err = fork_and_copy(snapshot, master);
    }
    ranges_tidy(&snapshot->written);
    pagemap_close(&master->pagemap);
    return err;
}

static struct snapshot *make_snapshot(void)
{
    static uint64_t made;
    struct snapshot *snapshot = g_malloc0(sizeof *snapshot);
    *snapshot = (struct snapshot){.references = 1, .tracee.memory_fd = -1, .serial = ++made};
    snapshot->aliases = g_array_new(FALSE, FALSE, sizeof(struct mapping_record));
    return snapshot;
}

static int hand_out(struct snapshot *snapshot, int err, struct snapshot **made)
{
    if (err)
        snapshot_release(snapshot);
    *made = err ? NULL : snapshot;
    return err;
}

int snapshot_take(struct tracee *master, const struct views *views, struct snapshot_request request,
                  int *signal, struct snapshot **taken)
{
    struct snapshot *snapshot = make_snapshot();
    struct original original = {.tracee = master, .views = views, .request = request};
    int err = tracee_begin_injection(master, *signal);
    if (err)
        return hand_out(snapshot, err, taken);
    *signal = 0;
    err = freeze(snapshot, &original);
    tracee_spare_descriptor(&snapshot->tracee);
    int restore_err = tracee_end_injection(master);
    LOG(LOG_MEMORY, "%d: snapshot %d, %" PRIu64 " bytes written, %" PRIu64 " copied, error %d",
        master->pid, snapshot->tracee.pid, snapshot->written_bytes, snapshot->copied_bytes, -err);
    free(original.copied.items);
    free(original.left_out.items);
    free(original.sealed.items);
    free(original.reservations.items);
    return hand_out(snapshot, err ? err : restore_err, taken);
}

int snapshot_adopt(const struct tracee *child, struct snapshot **model)
{
    struct snapshot *snapshot = make_snapshot();
    snapshot->tracee = *child;
    int err = tracee_begin_injection(&snapshot->tracee, 0);
    if (err == 0)
        err = detach_from_world(snapshot);
    return hand_out(snapshot, err, model);
}

int snapshot_copy(struct snapshot *model, struct snapshot **copy)
{
    struct snapshot *snapshot = make_snapshot();
    int err = inject_fork(&model->tracee, CLONE_PARENT, ROLE_SNAPSHOT, &snapshot->tracee);
    tracee_spare_descriptor(&snapshot->tracee);
    return hand_out(snapshot, err, copy);
}

struct snapshot *snapshot_hold(struct snapshot *snapshot)
{
    INVARIANT(snapshot->references > 0);
    snapshot->references++;
    return snapshot;
}

void snapshot_release(struct snapshot *snapshot)
{
    if (snapshot == NULL || !INVARIANT(snapshot->references > 0) || --snapshot->references > 0)
        return;
    end_process(snapshot);
    free(snapshot->holes.items);
    free(snapshot->written.items);
    g_array_unref(snapshot->aliases);
    free(snapshot);
}

int snapshot_fork(struct snapshot *snapshot, struct tracee *child)
{
    affinity_bring_here(snapshot->tracee.pid);
    return inject_fork(&snapshot->tracee, CLONE_PARENT, ROLE_SLICE, child);
}
