/* Puts an interval's lane into the program's address space, and takes it out again. */
#include "master/capture/residence/residence.h"

#include "master/capture/process/limits.h"
#include "master/lanes/mapping.h"
#include "master/os/host.h"
#include "master/os/proc.h"
#include "master/ptrace/lending.h"
#include "slice/contract/address_space.h"
#include "tools/base/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static bool has_other_segments(pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/ipc", tid);
    struct stat its, own;
    return stat(path, &its) == 0 && stat("/proc/self/ns/ipc", &own) == 0 &&
           its.st_ino != own.st_ino;
}

static long attach_segment(struct tracee *t, int segment, guest_addr address)
{
    const uint64_t args[6] = {(uint64_t)segment, address, SHM_EXEC | SHM_REMAP};
    long result = tracee_call(t, SYS_shmat, args);
    struct shmid_ds own;
    if (result != -EACCES || shmctl(segment, IPC_STAT, &own) != 0)
        return result;

    /* The process has become another user, and so is lent the segment. Its creator keeps all
     * rights. */
    struct shmid_ds lent = own;
    lent.shm_perm.uid = (uid_t)TRACEE_CALL(t, SYS_geteuid, 0);
    shmctl(segment, IPC_SET, &lent);
    result = tracee_call(t, SYS_shmat, args);
    shmctl(segment, IPC_SET, &own);
    return result;
}

static long map_outside(struct tracee *t, pid_t proxy, struct outside_mapping mapping)
{
    const uint64_t start = mapping.range.start;
    if (mapping.fd < 0)
        return TRACEE_CALL(t, SYS_shmat, (uint64_t)mapping.segment, start,
                           SHM_REMAP | (mapping.protection & PROT_WRITE ? 0 : SHM_RDONLY));
    char path[40] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", proxy, mapping.fd);
    const uint64_t flags = (mapping.protection & PROT_WRITE ? O_RDWR : O_RDONLY) | O_CLOEXEC;
    int own = open(path, (int)flags);
    long fd = lending_give(t, own, start);
    close_if_open(&own);
    if (fd < 0) /* as in another network's namespace */
        fd = tracee_call_with(t, SYS_open, (const uint64_t[6]){0, flags}, 0, path, sizeof path);
    if (fd < 0)
        return fd;
    const long result =
        TRACEE_CALL(t, SYS_mmap, start, range_bytes(mapping.range), (uint64_t)mapping.protection,
                    MAP_SHARED | MAP_FIXED, (uint64_t)fd, mapping.offset);
    TRACEE_CALL(t, SYS_close, (uint64_t)fd);
    return result;
}

/* What the tool shares with other processes lies over the heap. */
static long attach_shared(struct thread *t)
{
    const struct direct *direct = &t->process->direct;
    const struct proxy *proxy = &direct->interval->data->proxy;
    const struct mailbox *mailbox = direct->mailbox;
    long result = 0;
    if (proxy->entry.shared_segment >= 0)
        result = attach_segment(&t->tracee, proxy->entry.shared_segment, mailbox->shared_memory);
    for (size_t i = 0; i < MIN(mailbox->outside.count, OUTSIDE_MAPPINGS_MAX) && result >= 0; i++)
        result = map_outside(&t->tracee, proxy->pid, mailbox->outside.list[i]);
    return result;
}

/* The program may keep no descriptor of the lane's file, and may later be unable to open one. But
 * mremap with no old size maps a shared page's file anew, from that page on. So the page at
 * LANE_CURSOR maps the file where the next extent starts. */
static long lay_extent(struct thread *thread, struct range range)
{
    const uint64_t flags = MREMAP_MAYMOVE | MREMAP_FIXED;
    struct tracee *t = &thread->tracee;
    limits_make_room(thread, range_bytes(range));
    long result =
        TRACEE_CALL(t, SYS_mremap, LANE_CURSOR, 0, range_bytes(range), flags, range.start);
    if (result >= 0)
        result = TRACEE_CALL(t, SYS_mremap, range.end - PAGE_BYTES, 0, 2 * PAGE_BYTES, flags,
                             LANE_CURSOR - PAGE_BYTES);
    process_scratch(thread->process)->lane_bytes += result >= 0 ? range_bytes(range) : 0;
    return result;
}

static long lay_new_extents(struct thread *t)
{
    const struct extents *extents = t->process->direct.extents;
    long result = 0;
    for (size_t i = 0; i < MIN(extents->count, EXTENTS_MAX) && result >= 0; i++) {
        if (extents->list[i].offset >= process_scratch(t->process)->lane_bytes)
            result = lay_extent(t, extents->list[i].range);
    }
    return result;
}

int attaching_grow(struct thread *t, struct range extent)
{
    if (extent.start < LANE_START || extent.start >= extent.end || extent.end > LANE_END)
        return -EINVAL;
    const int err = tracee_begin_injection(&t->tracee, 0);
    if (err)
        return err;
    const long result = lay_extent(t, extent);
    return tracee_end_injection(&t->tracee) ?: (int)MIN(result, 0);
}

int64_t attaching_name_file(int file)
{
    struct stat status = {0};
    fstat(file, &status);
    return -(int64_t)status.st_ino;
}

/* Has the proxy copy the lane into the file, and follows it there. */
static int move_lane(struct direct *direct, int file)
{
    const struct proxy *proxy = &direct->interval->data->proxy;
    const struct extent core = proxy->entry.core;
    const struct proxy_order order = {.kind = PROXY_MOVE};
    const off_t size = *proxy->file >= 0 ? lseek(*proxy->file, 0, SEEK_END) : (off_t)LANE_BYTES;
    int64_t result = -EPIPE;
    if (ftruncate(file, size) != 0)
        return -errno;
    if (channel_send(proxy->socket, &order, sizeof order, &file, 1) == 0)
        (void)!TEMP_FAILURE_RETRY(recv(proxy->socket, &result, sizeof result, 0));
    if (result < 0)
        return (int)result;
    direct->has_moved = true;
    direct->lane_name = attaching_name_file(file);
    if (mmap(direct->core, range_bytes(core.range), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
             file, (off_t)core.offset) == MAP_FAILED)
        FATAL("cannot map a lane: %s", strerror(errno));
    madvise(direct->core, range_bytes(core.range), MADV_DONTFORK);
    return 0;
}

/* Closes `fd`. */
static long attach_file(struct thread *thread, long fd)
{
    struct tracee *t = &thread->tracee;

    const long result = TRACEE_CALL(t, SYS_mmap, LANE_CURSOR, PAGE_BYTES, LANE_PROTECTION,
                                    MAP_SHARED | MAP_FIXED, (uint64_t)fd, 0);
    TRACEE_CALL(t, SYS_close, (uint64_t)fd);
    TRACEE_CALL(t, SYS_madvise, LANE_CURSOR, PAGE_BYTES,
                MADV_DONTDUMP); /* its copies inherit that */
    return result < 0 ? result : lay_new_extents(thread);
}

/* Another IPC namespace lacks the segment, and another network's cannot be sent the file.
 * So the process makes a file in memory, to which the lane moves for the rest of the interval. */
static long attach_by_moving(struct thread *thread)
{
    struct tracee *t = &thread->tracee;
    struct direct *direct = &thread->process->direct;
    if (has_other_segments(t->pid) && (direct->interval->data->proxy.entry.shared_segment >= 0 ||
                                       direct->mailbox->outside.count > 0))
        return -EXDEV;
    char name[] = "superdbi", path[CALL_PATH_BYTES];
    const long fd = tracee_call_with(t, SYS_memfd_create, (const uint64_t[6]){0, MFD_CLOEXEC}, 0,
                                     name, sizeof name);
    if (fd < 0)
        return fd;
    call_descriptor_path(t, (uint64_t)fd, path);
    int file = open(path, O_RDWR | O_CLOEXEC);

    const int err = file >= 0 ? move_lane(direct, file) : -errno;
    close_if_open(&file);
    if (err == 0)
        return attach_file(thread, fd);
    TRACEE_CALL(t, SYS_close, (uint64_t)fd);
    return err;
}

static long attach_whole(struct thread *thread, int segment)
{
    limits_make_room(thread, LANE_BYTES);
    const long result = attach_segment(&thread->tracee, segment, LANE_START);
    if (result < 0)
        return result;
    process_scratch(thread->process)->lane_bytes = LANE_BYTES;
    TRACEE_CALL(&thread->tracee, SYS_madvise, LANE_START, LANE_BYTES, MADV_DONTDUMP);
    return result;
}

static long attach_anew(struct thread *thread)
{
    struct tracee *t = &thread->tracee;
    struct process *p = thread->process;
    const struct proxy *proxy = &p->direct.interval->data->proxy;
    const bool is_file = proxy->entry.segment < 0;
    if (is_file || p->direct.has_moved)
        TRACEE_CALL(t, SYS_munmap, LANE_START, range_bytes(LANE_SPAN));
    process_scratch(p)->lane_bytes = 0;
    limits_make_room(thread, PAGE_BYTES);
    const bool stays = !p->direct.has_moved;
    const long fd = stays && is_file ? lending_give(t, *proxy->file, LANE_CURSOR) : -1;
    const long result = fd >= 0 ? attach_file(thread, fd)
                        : stays && !is_file && !has_other_segments(t->pid)
                            ? attach_whole(thread, proxy->entry.segment)
                            : attach_by_moving(thread);
    return result < 0 ? result : attach_shared(thread);
}

/* A lane that is there already may have grown in another process. */
static int attach(struct thread *thread, int64_t attached)
{
    struct tracee *t = &thread->tracee;
    struct process *p = thread->process;
    int err = tracee_begin_injection(t, 0);
    if (err)
        return err;
    /* After mlockall, the kernel would fill all of the lane. */
    if (attached == 0 && proc_status_number(t->pid, "\nVmLck:", 10) != 0)
        TRACEE_CALL(t, SYS_munlockall, 0);
    const struct rlimit descriptors = tracee_lift_limit(t, RLIMIT_NOFILE);
    const long result =
        attached == p->direct.lane_name ? lay_new_extents(thread) : attach_anew(thread);
    if (descriptors.rlim_cur != descriptors.rlim_max)
        tracee_set_limit(t, RLIMIT_NOFILE, descriptors);
    err = tracee_end_injection(t);
    return result < 0 ? (int)result : err;
}

const char *attaching_explain(int err)
{
    const char *why =
        err == -EXDEV ? "the tool's shared memory is out of its reach" : strerror(-err);
    g_autofree char *cause = g_strdup_printf("cannot attach a lane to run in (%s)", why);
    return g_intern_string(cause);
}

const char *attaching_ensure(struct thread *t)
{
    struct process *p = t->process;
    struct scratch_area *area = process_scratch(p);
    if (attaching_is_done(p))
        return NULL;
    if (area->lane == 0 && lane_find_clash(t->tracee.pid) != 0)
        return "uses the addresses where lanes lie";
    const int err = attach(t, area->lane);
    area->lane = p->direct.lane_name; /* after a failure too, some of it may be there */
    return err ? attaching_explain(err) : NULL;
}

bool attaching_is_done(struct process *p)
{
    const struct scratch_area *area = process_scratch(p);
    return area->lane == p->direct.lane_name && area->lane_bytes >= p->direct.extents->bytes;
}

void attaching_undo(struct thread *t)
{
    struct scratch_area *area = process_scratch(t->process);
    if (area->lane != 0 &&
        TRACEE_INJECT(&t->tracee, SYS_munmap, LANE_START, range_bytes(LANE_SPAN)) == 0)
        area->lane_bytes = area->lane = 0;
    limits_make_room(t, 0);
}
