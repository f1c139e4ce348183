/* Repeats the master's changes to its address space. Nothing mapped here reaches outside the
 * slice: files are mapped privately.
 *
 * The system calls are made directly, since the lane has an mmap of its own. */
#include "slice/contract/pagemap.h"
#include "slice/replay/base/source.h"
#include "slice/replay/base/variants.h"
#include "slice/replay/effects.h"
#include "slice/x86/safe_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* The memory file that replaces a shared object in this slice. Its views' records come together. */
static struct {
    uint64_t object;
    int fd;
} shared;

void mappings_begin(void)
{
    shared.object = 0;
    shared.fd = -1;
}

static long map_privately(const struct mapping_record *record)
{
    int fd = record->object != 0 ? source->open_file(record->object) : -1;
    long flags = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE | record->flags |
                 (record->object == 0 ? MAP_ANONYMOUS : 0);
    long result = syscall(SYS_mmap, record->range.start, range_bytes(record->range),
                          record->protection, flags, fd, record->offset);
    if (fd >= 0)
        close(fd);
    return result;
}

static long move(const struct mapping_record *record)
{
    bool moves = record->source.start != record->range.start;
    const long result = syscall(
        SYS_mremap, record->source.start, range_bytes(record->source), range_bytes(record->range),
        moves ? MREMAP_MAYMOVE | MREMAP_FIXED | record->flags : 0, record->range.start);
    if (result < 0 && errno == EINVAL && record->flags != 0)
        slice_fail(OUTCOME_UNSUPPORTED, "the program has used MREMAP_DONTUNMAP, which this kernel "
                                        "lacks (Linux 5.7, and 5.13 for files)");
    return result;
}

/* The snapshot's copy has no pages where the object has holes. */
static int fill_shared(const struct mapping_record *record)
{
    struct pagemap map;
    struct ranges pieces = {0};
    off_t end = (off_t)(record->offset + range_bytes(record->range));
    int err = pagemap_open(&map, 0);
    if (err == 0)
        err = pagemap_find_touched(&map, record->range, &pieces);
    if (err == 0 && lseek(shared.fd, 0, SEEK_END) < end)
        err = ftruncate(shared.fd, end);
    EACH_ITEM (piece, &pieces) {
        if (err == 0)
            err = file_write_at(shared.fd, (const void *)piece->start, range_bytes(*piece),
                                record->offset + piece->start - record->range.start);
    }
    pagemap_close(&map);
    free(pieces.items);
    return err;
}

static long share(const struct mapping_record *record)
{
    if (shared.object != record->object) {
        if (shared.fd >= 0)
            close(shared.fd);
        int fd = memfd_create("superdbi", 0);
        shared.object = record->object;
        shared.fd = fcntl(fd, F_DUPFD, LANE_DESCRIPTOR_LIMIT);
        close(fd);
    }
    uint64_t size = range_bytes(record->range);
    if (syscall(SYS_mprotect, record->range.start, size, PROT_READ) != 0 ||
        fill_shared(record) != 0)
        return -1;
    return syscall(SYS_mmap, record->range.start, size, record->protection, MAP_SHARED | MAP_FIXED,
                   shared.fd, record->offset);
}

static long change_mappings(enum record_kind kind, const struct mapping_record *record)
{
    guest_addr start = record->range.start;
    uint64_t size = range_bytes(record->range);
    switch (kind) {
    case RECORD_MAP:
        return map_privately(record);
    case RECORD_UNMAP:
        return syscall(SYS_munmap, start, size);
    case RECORD_PROTECT:
        return syscall(SYS_mprotect, start, size, record->protection);
    case RECORD_MOVE:
        return move(record);
    case RECORD_DISCARD:
        return syscall(SYS_madvise, start, size, MADV_DONTNEED);
    case RECORD_SHARE:
        return share(record);
    default:
        slice_fail(OUTCOME_UNSUPPORTED, "the journal has a record of unknown kind %d", kind);
    }
}

static void apply(enum record_kind kind, const struct mapping_record *record)
{
    if (change_mappings(kind, record) == -1)
        slice_fail(OUTCOME_DIVERGED, "the master's change to the mapping at %#" PRIx64 " fails: %s",
                   record->range.start, strerror(errno));
    if (kind == RECORD_MOVE && jit_holds_code(variants_jit(), record->source))
        jit_mappings_changed(variants_jit(), (struct range){0, UINT64_MAX});
    else if ((record->protection & PROT_EXEC) || jit_holds_code(variants_jit(), record->range))
        jit_mappings_changed(variants_jit(), record->range);
}

/* Sanitizers reserve all the addresses that they do not use. Slices leave the lane's range out. */
void mappings_apply(enum record_kind kind, const struct mapping_record *record)
{
    if (!ranges_overlap(record->range, RESERVED_RANGE)) {
        apply(kind, record);
        return;
    }
    if (record->protection != PROT_NONE || record->object != 0 || kind == RECORD_MOVE)
        slice_fail(OUTCOME_UNSUPPORTED, "the program uses %#" PRIx64 ", where lanes lie",
                   MAX(record->range.start, LANE_START));
    const struct range sides[] = {{record->range.start, LANE_START},
                                  {RESERVED_END, record->range.end}};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        if (sides[i].start < sides[i].end)
            apply(kind, &(struct mapping_record){.range = sides[i]});
    }
}

/* The tracer may have recorded more than the kernel wrote, even where the program has no access. */
void mappings_write(guest_addr address, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0, length; done < size; done += length) {
        guest_addr at = address + done;
        length = MIN(size - done, page_floor(at) + PAGE_BYTES - at);
        if (is_readable(at) && memcmp((const void *)at, bytes + done, length) != 0)
            memcpy((void *)at, bytes + done, length);
    }
}

/* /proc/self/mem cannot force a write to a shared view. A slice's are its own, so it unprotects. */
static void write_shared_views(struct range range, const uint8_t *bytes)
{
    struct regions regions = {0};
    if (address_space_read(0, &regions) != 0)
        abort();
    EACH_ITEM (region, &regions) {
        struct range overlap = {MAX(range.start, region->range.start),
                                MIN(range.end, region->range.end)};
        guest_addr first = page_floor(overlap.start);
        if (!region->shared || overlap.start >= overlap.end ||
            syscall(SYS_mprotect, first, overlap.end - first, PROT_READ | PROT_WRITE) != 0)
            continue;
        mappings_write(overlap.start, bytes + (overlap.start - range.start), range_bytes(overlap));
        syscall(SYS_mprotect, first, overlap.end - first, region->protection);
    }
    free(regions.items);
}

/* Returns false if some of the range is not writable. */
static bool try_to_write(guest_addr address, const void *bytes, size_t size)
{
    return process_vm_writev(getpid(), &(struct iovec){(void *)bytes, size}, 1,
                             &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

void mappings_force_write(guest_addr address, const void *bytes, size_t size)
{
    if (!try_to_write(address, bytes, size)) {
        int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
        if (file_write_at(memory, bytes, size, address) != 0)
            write_shared_views((struct range){address, address + size}, bytes);
        close(memory);
    }
    struct range pages = {page_floor(address), page_ceiling(address + size)};
    if (jit_holds_code(variants_jit(), pages))
        jit_mappings_changed(variants_jit(), pages);
}
