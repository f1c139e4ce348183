/* Filling a lane's segment: from the process that has booted, or from another lane. */
#include "slice/contract/address_space.h"
#include "slice/contract/pagemap.h"
#include "slice/lane/lane.h"
#include "slice/replay/base/variants.h"
#include "tools/sdk/tool.h"

#include <stdlib.h>
#include <string.h>
#include <superdbi_main.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum {
    IMAGE_MAX_REGIONS = 4096,
    PAGES_AT_ONCE = 4096,
    PAGES_FOR_A_HUGE_PAGE = HUGE_PAGE_BYTES / PAGE_BYTES * 3 / 4, /* that are in use */
    SHARED_ALIGNMENT = 64,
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

/* Copies to the new segment, which lies just above the lane. Returns false for a zero page. */
static bool copy_page(uint64_t page)
{
    bool has_bytes = !bytes_are_zero((const uint8_t *)page, PAGE_BYTES);
    if (has_bytes)
        memcpy((void *)(page + LANE_BYTES), (const void *)page, PAGE_BYTES);
    return has_bytes;
}

static void copy_range(struct range range)
{
    for (uint64_t page = range.start; page < range.end; page += PAGE_BYTES)
        copy_page(page);
}

/* For a part of the new segment that is still empty. */
static bool make_huge_page(uint64_t start)
{
    *(volatile char *)(start + LANE_BYTES) = 0; /* the kernel wants a page to start from */
    return syscall(SYS_madvise, start + LANE_BYTES, HUGE_PAGE_BYTES, ADVICE_COLLAPSE) == 0;
}

/* Gives the new segment huge pages where the libraries will lie, if the kernel has any. They are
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
int segments_fill(int segment)
{
    struct regions regions = {0};
    int err = address_space_read(0, &regions);
    if (err == 0)
        err = list_image(&regions);
    if (err || (err = segment_attach(segment, LANE_END, SHM_REMAP)) != 0)
        return err;
    make_huge_pages(&regions);
    copy_booted_image(&regions);
    return 0; /* NOLINT(clang-analyzer-unix.Malloc) */
}

/* Reading a page that was never written would allocate it, and most of a lane is such pages. */
static void copy_resident_part(uint64_t start)
{
    uint8_t is_resident[HUGE_PAGE_BYTES / PAGE_BYTES];
    size_t count = 0;
    if (mincore((void *)start, HUGE_PAGE_BYTES, is_resident) != 0)
        memset(is_resident, 1, sizeof is_resident);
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
bool segments_may_be_in_swap(void)
{
    struct shm_info usage;
    return shmctl(0, SHM_INFO, (struct shmid_ds *)&usage) < 0 || usage.shm_swp > 0;
}

static void each_part(void (*take)(struct range range), bool with_arenas)
{
    if (with_arenas)
        variants_each_used(take);
    heap_each_used(take);
    for (size_t i = 0; i < image_count; i++)
        take(image[i]);
}

int segments_copy(int *segment, bool with_arenas)
{
    int err = segment_create(segment, LANE_END, LANE_BYTES, SHM_REMAP);
    if (err)
        return err;
    bool had_lost_arenas = lane.has_lost_arenas;
    lane.has_lost_arenas |= !with_arenas;
    copied_to = 0;
    each_part(copy_resident, with_arenas);
    if (segments_may_be_in_swap())
        each_part(copy_all, with_arenas);
    lane.has_lost_arenas = had_lost_arenas;
    return 0;
}

/* Copies the lane to the empty memory just above it, and puts that in its place. Nothing may change
 * the stack between its copying and the switch. */
static int move(void)
{
    struct sysinfo memory;
    copied_to = 0;
    if (sysinfo(&memory) != 0 || memory.freeswap != memory.totalswap) {
        each_part(copy_all, true);
        copy_range((struct range){LANE_STACK_GUARD + MIB, LANE_STACK_TOP});
    } else {
        each_part(copy_resident, true);
        copied_to = 0;
        copy_resident((struct range){LANE_STACK_GUARD + HUGE_PAGE_BYTES, LANE_STACK_TOP});
    }
    const uint64_t bytes = LANE_BYTES, start = LANE_START;
    long result = SYS_mremap;
    __asm__ volatile(
        "lea -128(%%rsp), %%rsi; lea (%%rsi, %%rdx), %%rdi;"
        "mov %[top], %%rcx; sub %%rsi, %%rcx; rep movsb;"
        "lea (%%rbx, %%rdx), %%rdi; mov %%rdx, %%rsi; mov %[flags], %%r10d;"
        "mov %%rbx, %%r8; syscall"
        : "+a"(result)
        : "b"(start),
          "d"(bytes), [top] "i"(LANE_STACK_TOP), [flags] "i"(MREMAP_MAYMOVE | MREMAP_FIXED)
        : "rcx", "rsi", "rdi", "r8", "r10", "r11", "memory", "cc");
    return (int)MIN(result, 0);
}

int segments_move_to_file(int fd, uint64_t offset)
{
    const long mapped = syscall(SYS_mmap, LANE_END, LANE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                                MAP_SHARED | MAP_FIXED, fd, offset);
    return mapped < 0 ? -errno : move();
}

int segments_move_back(void)
{
    const int err = segment_attach(lane.job->segment, LANE_END, SHM_EXEC | SHM_REMAP);
    if (err)
        return err;
    return syscall(SYS_madvise, LANE_END, LANE_BYTES, MADV_REMOVE) != 0 ? -errno : move();
}

int segments_attach_shared(void)
{
    int segment = lane.entry.shared_segment;
    return segment >= 0 ? segment_attach(segment, LANE_SHARED, SHM_REMAP) : 0;
}

void *sdbi_shared_memory(size_t size)
{
    static uint64_t used;
    if (!lane.has_main || tool_has_started())
        tool_misuse("sdbi_shared_memory may only be called in sdbi_main");
    if (size > LANE_SHARED_BYTES - used)
        sdbi_refuse("the tool asks for more than 8 GiB of shared memory");
    if (lane.entry.shared_segment < 0) {
        int err = heap_give_up((struct range){LANE_SHARED, LANE_SHARED + LANE_SHARED_BYTES})
                      ? segment_create(&lane.entry.shared_segment, LANE_SHARED, LANE_SHARED_BYTES,
                                       SHM_REMAP)
                      : -ENOMEM;
        if (err)
            sdbi_refuse("there is no shared memory for the tool: %s", strerror(-err));
    }
    void *memory = (void *)(LANE_SHARED + used);
    used += roundup(size, SHARED_ALIGNMENT);
    return memory;
}
