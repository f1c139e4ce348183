/* The system calls are made directly, since the lane has an mmap of its own. */
#include "slice/lane/backing.h"

#include "slice/lane/lane.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Extents are made of these, so that they can become huge pages. */
#define UNIT_BYTES HUGE_PAGE_BYTES

/* Twice what a program usually has. The addresses below it, which are not mapped, are its guard. */
#define MAPPED_STACK_BYTES (16 * MIB)
#define LEAST_FILE_BYTES (200 * MIB)

struct backing backing = {-1, -1};
struct extents extents;

static uint8_t is_mapped[howmany(LANE_BYTES / UNIT_BYTES, NBBY)];
static uint64_t capacity = LANE_BYTES;
static bool is_file_full;

int segment_attach(int segment, uint64_t address, int flags)
{
    return syscall(SYS_shmat, segment, address, flags) != -1 ? 0 : -errno;
}

int segment_create(int *segment, uint64_t address, uint64_t size, int flags)
{
    const int made = shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | 0700);
    const int err = made >= 0 ? segment_attach(made, address, flags) : -errno;
    shmctl(made, IPC_RMID, NULL);
    *segment = err ? -1 : made;
    return err;
}

static uint64_t find_limit(enum __rlimit_resource resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static bool is_whole(void)
{
    return extents.bytes == LANE_BYTES;
}

/* Under any limit on addresses, a segment might leave the program too few of them. */
int backing_create(struct backing *made)
{
    *made = (struct backing){-1, -1};
    if ((extents.count == 0 ? find_limit(RLIMIT_AS) == RLIM_INFINITY : is_whole()) &&
        segment_create(&made->segment, LANE_END, LANE_BYTES, SHM_EXEC | SHM_REMAP) == 0)
        return 0;
    capacity = MIN(capacity, MAX(extents.bytes, find_limit(RLIMIT_FSIZE)));
    const int fd = memfd_create("superdbi-lane", MFD_CLOEXEC);
    made->fd = fd >= 0 ? tracer_move_aside(fd) : -1;
    return made->fd >= 0 && ftruncate(made->fd, (off_t)capacity) == 0 ? 0 : -errno;
}

bool backing_holds(uint64_t address)
{
    return is_whole() || isset(is_mapped, (address - LANE_START) / UNIT_BYTES);
}

static void add_extent(struct range range)
{
    extents.list[extents.count++] = (struct extent){range, extents.bytes};
    extents.bytes += range_bytes(range);
    for (uint64_t at = range.start; at < range.end && !is_whole(); at += UNIT_BYTES)
        setbit(is_mapped, (at - LANE_START) / UNIT_BYTES);
}

/* The image is in the way of the segment, so only what lies below it is put in place. With no old
 * size, mremap maps it a second time, and so leaves no gap. */
bool backing_begin(void)
{
    const uint64_t below_image = LANE_IMAGE - LANE_START;
    if (backing.segment >= 0 || backing.fd >= 0)
        return is_whole();
    int err = backing_create(&backing);
    if (err == 0 && backing.segment >= 0) {
        add_extent((struct range){LANE_START, LANE_END});
        if (syscall(SYS_mremap, LANE_END, 0, below_image, MREMAP_MAYMOVE | MREMAP_FIXED,
                    LANE_START) == -1)
            err = -errno;
    }
    if (err)
        lane_fail_to_start(strerror(-err));
    if (capacity < LEAST_FILE_BYTES)
        lane_fail_to_start("under `ulimit -v`, or with little System V memory, it is a file, and "
                           "needs `ulimit -f` to allow 200 MiB");
    return is_whole();
}

static int map_extent(const struct backing *from, struct extent extent, uint64_t shift)
{
    const long result = syscall(SYS_mmap, extent.range.start + shift, range_bytes(extent.range),
                                LANE_PROTECTION, MAP_SHARED | MAP_FIXED, from->fd, extent.offset);
    return result != -1 ? 0 : -errno;
}

static int check_room(struct range range)
{
    return extents.count == EXTENTS_MAX                    ? -ENOMEM
           : range_bytes(range) > capacity - extents.bytes ? -EFBIG
                                                           : 0;
}

/* In a thread of the program, the mmap is the proxy's, and the thread needs the extent too. */
static bool grow(struct range range)
{
    const int err =
        check_room(range) ?: map_extent(&backing, (struct extent){range, extents.bytes}, 0);
    is_file_full |= err == -EFBIG;
    if (err)
        return false;
    if (proxy_is_serving() && syscall(SYSCALL_GROW, range.start, range.end) != 0) {
        syscall(SYS_munmap, range.start, range_bytes(range));
        return false;
    }
    add_extent(range);
    return true;
}

/* An area grows by a quarter if it can, so that it has few extents. */
bool backing_provide(uint64_t start, uint64_t bytes)
{

    const uint64_t needed_end = roundup(start + bytes, UNIT_BYTES);
    if (backing_begin() || bytes == 0 || backing_holds(needed_end - 1))
        return true;
    uint64_t first = start & -UNIT_BYTES, end = needed_end;
    while (backing_holds(first))
        first += UNIT_BYTES;
    const uint64_t wanted_end = MIN(first + (MAX(first, start) - start) / 4, LANE_STACK_GUARD);
    while (end < wanted_end && !backing_holds(end))
        end += UNIT_BYTES;
    return grow((struct range){first, end}) ||
           (end > needed_end && grow((struct range){first, needed_end}));
}

void backing_explain_lack(int cause, char *text, size_t size)
{
    const uint64_t limit = is_file_full ? capacity : find_limit(RLIMIT_AS);
    const size_t length = strlen(text);
    if ((is_file_full || cause == ENOMEM) && limit != RLIM_INFINITY)
        snprintf(text + length, size - length,
                 "; `ulimit -%c` allows %" PRIu64 " MiB, and the lane has taken %" PRIu64
                 " of them",
                 is_file_full ? 'f' : 'v', limit / MIB, extents.bytes / MIB);
}

int backing_add_core(uint64_t image_end, struct extent *core)
{
    const struct range range = {LANE_STACK_TOP - MAPPED_STACK_BYTES,
                                roundup(image_end, UNIT_BYTES)};
    const int err = is_whole() ? 0 : check_room(range);
    if (err == 0 && !is_whole())
        add_extent(range);
    *core = extents.list[extents.count - 1];
    return err;
}

static uint64_t find_offset(uint64_t address)
{
    const struct extent *extent = extents.list;
    while (!range_contains(extent->range, address))
        extent++;
    return extent->offset + (address - extent->range.start);
}

int backing_map(const struct backing *from, struct range range, uint64_t shift)
{
    return map_extent(from, (struct extent){range, find_offset(range.start)}, shift);
}

int backing_map_rest(const struct backing *from, struct extent core)
{
    int err = 0;
    for (size_t i = 0; i < extents.count && err == 0; i++) {
        if (extents.list[i].offset != core.offset)
            err = map_extent(from, extents.list[i], 0);
    }
    return err;
}

int backing_adopt(int fd, struct extent core)
{
    backing = (struct backing){lane.entry.segment, fd >= 0 ? tracer_move_aside(fd) : -1};
    return backing_map_rest(&backing, core);
}

/* A file tells of its pages in swap too. */
void backing_find_written(uint64_t start, uint8_t *is_written)
{
    enum {
        PAGES = UNIT_BYTES / PAGE_BYTES
    };
    memset(is_written, 0, PAGES);
    if (!backing_holds(start))
        return;
    if (backing.fd < 0) {
        if (mincore((void *)start, UNIT_BYTES, is_written) != 0)
            memset(is_written, 1, PAGES);
        return;
    }
    const off_t first = (off_t)find_offset(start), end = first + (off_t)UNIT_BYTES;
    for (off_t data, hole = first;
         hole < end && (data = lseek(backing.fd, hole, SEEK_DATA)) >= 0 && data < end;) {
        hole = lseek(backing.fd, data, SEEK_HOLE);
        hole = hole > data && hole < end ? hole : end;
        memset(is_written + (data - first) / PAGE_BYTES, 1, (size_t)(hole - data) / PAGE_BYTES);
    }
}
