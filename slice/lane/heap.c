/* The lane's own mmap and its kin, which take the place of libc's for mimalloc and for tools.
 * They hand out parts of the lane, since nothing outside it reaches the next slice. */
#include "slice/lane/lane.h"

#include <errno.h>
#include <string.h>
#include <superdbi.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GRANULE_BYTES (256 * KIB)
#define GRANULE_PAGES (GRANULE_BYTES / PAGE_BYTES)
#define GRANULE_COUNT (LANE_HEAP_BYTES / GRANULE_BYTES)

/* mimalloc wants its segments aligned, and would otherwise ask for twice as much. */
#define SEGMENT_BYTES (32 * MIB)

/* For each granule, how many of its first pages are in use. No two mappings share a granule. */
static uint8_t pages_used[GRANULE_COUNT];
/* In the place of that: a shared mapping has lain there, and still hides the heap in some
 * process. Only another may take it. */
#define COVERED UINT8_MAX
static size_t granule_limit = GRANULE_COUNT;

static bool in_heap(const void *address)
{
    return (uint64_t)address - LANE_HEAP < LANE_HEAP_BYTES;
}

static size_t granules_for(uint64_t bytes)
{
    return bytes / GRANULE_BYTES + (bytes % GRANULE_BYTES != 0);
}

static void *take_granules(size_t size, bool to_cover)
{
    size_t count = granules_for(size), run = 0;
    const size_t alignment = size % SEGMENT_BYTES == 0 ? SEGMENT_BYTES / GRANULE_BYTES : 1;
    for (size_t i = 0; i < granule_limit; i++) {
        const bool is_free = pages_used[i] == 0 || (to_cover && pages_used[i] == COVERED);
        run = is_free && (run > 0 || i % alignment == 0) ? run + 1 : 0;
        if (run == count && count > 0) {
            if (!backing_provide(LANE_HEAP, (i + 1) * GRANULE_BYTES))
                break;
            memset(&pages_used[i + 1 - count], GRANULE_PAGES, count - 1);
            pages_used[i] = (uint8_t)((size - 1) % GRANULE_BYTES / PAGE_BYTES + 1);
            return (void *)(LANE_HEAP + (i + 1 - count) * GRANULE_BYTES);
        }
    }
    errno = ENOMEM;
    return MAP_FAILED;
}

/* Marks the granules whose used pages all lie in the range. */
static void free_granules(struct range range, uint8_t mark)
{
    const uint64_t start = range.start - LANE_HEAP, end = page_ceiling(range.end - LANE_HEAP);
    for (size_t i = granules_for(start); i < MIN(granules_for(end), GRANULE_COUNT); i++) {
        if (pages_used[i] != COVERED && i * GRANULE_BYTES + pages_used[i] * PAGE_BYTES <= end)
            pages_used[i] = mark;
    }
}

void *heap_cover(size_t size)
{
    return take_granules(size, true);
}

void heap_uncover(struct range range)
{
    free_granules(range, COVERED);
}

bool heap_give_up(struct range range)
{
    size_t first = granules_for(range.start - LANE_HEAP), count = granules_for(range_bytes(range));
    for (size_t i = first; i < first + count; i++) {
        if (pages_used[i] != 0)
            return false;
    }
    granule_limit = first;
    return true;
}

void heap_each_used(void (*take)(struct range range))
{
    for (size_t i = 0; i < granule_limit; i++) {
        size_t first = i;
        while (i < granule_limit && pages_used[i] != 0)
            i++;
        if (i > first)
            take((struct range){LANE_HEAP + first * GRANULE_BYTES, LANE_HEAP + i * GRANULE_BYTES});
    }
}

static struct range range_at(const void *address, size_t size)
{
    return (struct range){(uint64_t)address, page_ceiling((uint64_t)address + size)};
}

static int zero_pages(void *address, size_t size)
{
    return (int)syscall(SYS_madvise, address, size, MADV_REMOVE);
}

/* A file is read, not mapped, unless it is to be shared. Only a tool with sdbi_main may do that,
 * since any other's slices may run twice. */
SDBI_PUBLIC void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    bool of_file = !(flags & MAP_ANONYMOUS);
    if (lane.has_main && (flags & (MAP_SHARED | MAP_FIXED)) == MAP_SHARED &&
        ((protection & PROT_WRITE) || outside_can_map()))
        return of_file ? outside_map(size, protection, fd, offset) : outside_map_zeros(size);
    if (((flags & MAP_FIXED) && !in_heap(address)) ||
        (of_file && (flags & MAP_SHARED) && (protection & PROT_WRITE))) {
        errno = ENODEV;
        return MAP_FAILED;
    }
    if ((flags & MAP_FIXED) && outside_overlaps(range_at(address, size)))
        sdbi_refuse("MAP_FIXED cannot replace a shared mapping of the tool's");
    if (flags & MAP_FIXED)
        zero_pages(address, size);
    else
        address = take_granules(size, false);
    int err = address != MAP_FAILED && of_file ? file_read_at(fd, address, size, offset) : 0;
    if (err != 0 && err != -EIO) {
        munmap(address, size);
        errno = -err;
        return MAP_FAILED;
    }
    return address;
}

SDBI_PUBLIC void *mmap64(void *address, size_t size, int protection, int flags, int fd,
                         off_t offset) __attribute__((alias("mmap")));

SDBI_PUBLIC int munmap(void *address, size_t size)
{
    if (!in_heap(address)) {
        errno = EINVAL;
        return -1;
    }
    if (outside_unmap(range_at(address, size)))
        return 0;
    free_granules(range_at(address, size), 0);
    return zero_pages(address, size);
}

/* The kernel's would take the pages out of the lane. */
SDBI_PUBLIC void *mremap(void *address, size_t size, size_t new_size, int flags, ...)
{
    const size_t kept = page_ceiling(new_size);
    const bool grows = kept > page_ceiling(size);
    if (!in_heap(address) || (flags & ~MREMAP_MAYMOVE) != 0 || (grows && flags == 0)) {
        errno = grows && flags == 0 ? ENOMEM : EINVAL;
        return MAP_FAILED;
    }
    if (!grows) {
        if (kept < size)
            munmap((uint8_t *)address + kept, size - kept);
        return address;
    }
    const bool is_shared = outside_overlaps(range_at(address, size));
    void *moved = is_shared ? outside_map_again(address, new_size) : take_granules(new_size, false);
    if (moved != MAP_FAILED && !is_shared)
        memcpy(moved, address, page_ceiling(size));
    if (moved != MAP_FAILED)
        munmap(address, size);
    return moved;
}

SDBI_PUBLIC int madvise(void *address, size_t size, int advice)
{
    /* On shared memory, these two would neither zero nor free the pages. */
    if (in_heap(address) && (advice == MADV_DONTNEED || advice == MADV_FREE))
        return outside_overlaps(range_at(address, size)) ? 0 : zero_pages(address, size);
    return (int)syscall(SYS_madvise, address, size, advice);
}

/* A protection would last only to the end of the slice. */
SDBI_PUBLIC int mprotect(void *address, size_t size, int protection)
{
    return in_heap(address) ? 0 : (int)syscall(SYS_mprotect, address, size, protection);
}
