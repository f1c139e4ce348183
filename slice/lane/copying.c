/* Filling a lane's memory: from the process that has booted, or from another lane. */
#include "slice/contract/address_space.h"
#include "slice/contract/pagemap.h"
#include "slice/lane/lane.h"
#include "slice/replay/base/variants.h"

#include <stdlib.h>
#include <string.h>

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    IMAGE_MAX_REGIONS = 4096,
    PAGES_AT_ONCE = 4096,
    PAGES_FOR_A_HUGE_PAGE = HUGE_PAGE_BYTES / PAGE_BYTES * 3 / 4, /* that are in use */
};

/* Where the lane's program, its libraries and the tool lie. */
static struct range image[IMAGE_MAX_REGIONS];
static size_t image_count;

static int list_image(const struct regions *regions)
{
    EACH_ITEM (region, regions) {
        if (!range_contains((struct range){LANE_IMAGE, LANE_END}, region->range.start) ||
            !(region->protection & PROT_READ))
            continue;
        if (image_count == IMAGE_MAX_REGIONS)
            return -ENOMEM;
        image[image_count] = region->range;
        guest_addr frame = (guest_addr)__builtin_frame_address(0);
        if (range_contains(region->range, frame)) /* the stack is mostly untouched */
            image[image_count].start = page_floor(frame);
        image_count++;
    }
    return 0;
}

/* What is being filled. It lies just above the lane: a segment whole, and of a file one huge page
 * at a time, so that a large lane needs few more addresses. */
static struct {
    struct backing backing;
    uint64_t window;
    int err;
} target;

static void *find_in_target(uint64_t address)
{
    const uint64_t window = address & -HUGE_PAGE_BYTES;
    if (target.backing.fd >= 0 && window != target.window && target.err == 0) {
        if (target.window != 0)
            syscall(SYS_munmap, target.window + LANE_BYTES, HUGE_PAGE_BYTES);
        target.window = window;
        target.err = backing_map(&target.backing, (struct range){window, window + HUGE_PAGE_BYTES},
                                 LANE_BYTES);
    }
    return target.err == 0 ? (void *)(address + LANE_BYTES) : NULL;
}

/* Returns false for a zero page. */
static bool copy_page(uint64_t page)
{
    bool has_bytes = !bytes_are_zero((const uint8_t *)page, PAGE_BYTES);
    void *copy = has_bytes ? find_in_target(page) : NULL;
    if (copy != NULL)
        memcpy(copy, (const void *)page, PAGE_BYTES);
    return has_bytes;
}

static void copy_range(struct range range)
{
    for (uint64_t page = range.start; page < range.end; page += PAGE_BYTES)
        copy_page(page);
}

/* For a part of the target that is still empty. */
static bool make_huge_page(uint64_t start)
{
    volatile char *copy = find_in_target(start);
    if (copy == NULL)
        return false;
    *copy = 0; /* the kernel wants a page to start from */
    return syscall(SYS_madvise, copy, HUGE_PAGE_BYTES, ADVICE_COLLAPSE) == 0;
}

/* Gives the target huge pages where the libraries will lie, if the kernel has any. They are
 * quicker to make and to free, and each slice then maps the engine with a few page faults. */
static void make_huge_pages(const struct regions *regions)
{
    uint64_t done_to =
        LANE_IMAGE + HUGE_PAGE_BYTES; /* the dynamic linker lies apart, and is small */
    EACH_ITEM (region, regions) {
        if (region->inode == 0 || region->range.end > LANE_END)
            continue;
        for (done_to = MAX(done_to, region->range.start & -HUGE_PAGE_BYTES);
             done_to < region->range.end; done_to += HUGE_PAGE_BYTES) {
            if (!make_huge_page(done_to))
                return;
        }
    }
}

static bool copy_if_touched(void *unused, guest_addr page, uint64_t entry)
{
    (void)unused;
    (void)entry;
    copy_page(page);
    return true;
}

/* Most of the anonymous memory has never been touched, and reading it would take a fault a page. */
static void copy_booted_image(const struct regions *regions)
{
    struct pagemap map;
    const bool has_map = pagemap_open(&map, 0) == 0;
    const struct range *part = image;
    EACH_ITEM (region, regions) {
        if (part == image + image_count || part->end != region->range.end)
            continue;
        if (region->inode != 0 || !has_map ||
            pagemap_visit(&map, *part, copy_if_touched, NULL) != 0)
            copy_range(*part);
        part++;
    }
    pagemap_close(&map);
}

/* What is allocated here stays so: freeing it would change the allocator after it has been copied.
 */
int copying_fill(void)
{
    struct regions regions = {0};
    int err = address_space_read(0, &regions);
    if (err == 0)
        err = list_image(&regions);
    if (err || (err = backing_add_core(image[image_count - 1].end, &lane.entry.core)) != 0)
        return err;
    lane.entry.segment = backing.segment;
    target = (__typeof__(target)){.backing = backing};
    make_huge_pages(&regions);
    copy_booted_image(&regions);
    return target.err; /* NOLINT(clang-analyzer-unix.Malloc) */
}

/* Reading a page that was never written would allocate it, and most of a lane is such pages. */
static void copy_resident_part(uint64_t start)
{
    uint8_t is_resident[HUGE_PAGE_BYTES / PAGE_BYTES];
    size_t count = 0;
    backing_find_written(start, is_resident);
    if (bytes_are_zero(is_resident, sizeof is_resident))
        return;
    for (size_t i = 0; i < sizeof is_resident; i++)
        count += is_resident[i] & 1;
    if (count >= PAGES_FOR_A_HUGE_PAGE && !lane.job->careful)
        make_huge_page(start);
    for (size_t i = 0; i < sizeof is_resident; i++) {
        if (is_resident[i] & 1)
            copy_page(start + i * PAGE_BYTES);
    }
}

/* Ranges come in order, and neighbours may share a huge page. */
static uint64_t copied_to;

static void copy_resident(struct range range)
{
    for (copied_to = MAX(copied_to, range.start & -HUGE_PAGE_BYTES); copied_to < range.end;
         copied_to += HUGE_PAGE_BYTES)
        copy_resident_part(copied_to);
}

static void copy_all(struct range range)
{
    for (uint64_t at = range.start; at < range.end; at += PAGES_AT_ONCE * PAGE_BYTES) {
        uint64_t end = MIN(range.end, at + PAGES_AT_ONCE * PAGE_BYTES);
        bool has_bytes = false;
        for (uint64_t page = at; page < end; page += PAGE_BYTES)
            has_bytes |= copy_page(page);
        if (!has_bytes)
            syscall(SYS_madvise, at, end - at, MADV_REMOVE);
    }
}

/* mincore cannot tell a page in swap from one that was never written. A page that it has missed is
 * still in swap afterwards, since nobody else touches the lane. */
bool copying_may_meet_swap(void)
{
    struct shm_info usage;
    return backing.fd < 0 &&
           (shmctl(0, SHM_INFO, (struct shmid_ds *)&usage) < 0 || usage.shm_swp > 0);
}

static void each_part(void (*take)(struct range range), bool with_arenas)
{
    if (with_arenas)
        variants_each_used(take);
    heap_each_used(take);
    for (size_t i = 0; i < image_count; i++)
        take(image[i]);
}

static int copy_lane(struct backing to, bool with_arenas)
{
    target = (__typeof__(target)){.backing = to};
    copied_to = 0;
    each_part(copy_resident, with_arenas);
    if (copying_may_meet_swap())
        each_part(copy_all, with_arenas);
    return target.err;
}

int copying_clone(struct backing *clone, bool with_arenas)
{
    int err = backing_create(clone);
    if (err)
        return err;
    const struct lane own = lane;
    lane.has_lost_arenas |= !with_arenas;
    lane.entry.segment = clone->segment;
    err = copy_lane(*clone, with_arenas);
    lane = own;
    return err;
}

/* Copies the lane to an empty backing, and puts that in its place. Nothing may change the stack
 * between its copying and the switch. */
static int move(struct backing to)
{
    const struct extent core = lane.entry.core;
    const struct range stack = {LANE_STACK_GUARD + HUGE_PAGE_BYTES, LANE_STACK_TOP};
    int err = copy_lane(to, true);
    copied_to = 0;
    (copying_may_meet_swap() ? copy_range : copy_resident)(stack);
    if (err == 0 && (err = target.err) == 0 && to.fd >= 0)
        err = backing_map(&to, core.range, LANE_BYTES) ?: backing_map_rest(&to, core);
    if (err)
        return err;
    const uint64_t bytes = range_bytes(core.range);
    long result = SYS_mremap;
    __asm__ volatile("movabs %[shift], %%r8; lea -128(%%rsp), %%rsi; lea (%%rsi, %%r8), %%rdi;"
                     "mov %[top], %%rcx; sub %%rsi, %%rcx; rep movsb;"
                     "lea (%%rbx, %%r8), %%rdi; mov %%rdx, %%rsi; mov %[flags], %%r10d;"
                     "mov %%rbx, %%r8; syscall"
                     : "+a"(result)
                     : "b"(core.range.start), "d"(bytes), [shift] "i"(LANE_BYTES),
                       [top] "i"(LANE_STACK_TOP), [flags] "i"(MREMAP_MAYMOVE | MREMAP_FIXED)
                     : "rcx", "rsi", "rdi", "r8", "r10", "r11", "memory", "cc");
    if (result < 0)
        return (int)result;
    backing = to;
    return outside_lay_all();
}

int copying_move_to_file(int fd)
{
    return move((struct backing){-1, fcntl(fd, F_DUPFD_CLOEXEC, LANE_DESCRIPTOR_LIMIT)});
}

int copying_move_back(struct backing home)
{
    const bool is_empty = home.fd >= 0
                              ? fallocate(home.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                                          (off_t)extents.bytes) == 0
                              : segment_attach(home.segment, LANE_END, SHM_EXEC | SHM_REMAP) == 0 &&
                                    syscall(SYS_madvise, LANE_END, LANE_BYTES, MADV_REMOVE) == 0;
    return is_empty ? move(home) : -errno;
}
