/* The system calls are made directly, since the lane has an mmap of its own. */
#include "slice/mappings.h"

#include "merge/contract/channel.h"
#include "slice/slice.h"
#include "slice/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The stand-in for the shared object whose views are being joined. They come one after another. */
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
    int fd = record->object != 0 ? source_open_file(record->object) : -1;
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
    return syscall(SYS_mremap, record->source.start, range_bytes(record->source),
                   range_bytes(record->range),
                   moves ? MREMAP_MAYMOVE | MREMAP_FIXED | record->flags : 0, record->range.start);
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
        file_write_at(shared.fd, (const void *)record->range.start, size, record->offset) != 0)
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

void mappings_apply(struct jit *jit, enum record_kind kind, const struct mapping_record *record)
{
    if (ranges_overlap(record->range, RESERVED_RANGE))
        slice_fail(OUTCOME_UNSUPPORTED, "the program uses %#" PRIx64 ", where lanes lie",
                   record->range.start);
    if (change_mappings(kind, record) == -1)
        slice_fail(OUTCOME_DIVERGED, "the master's change to the mapping at %#" PRIx64 " fails: %s",
                   record->range.start, strerror(errno));
    if (kind == RECORD_MOVE && jit_holds_code(jit, record->source))
        jit_mappings_changed(jit, (struct range){0, UINT64_MAX});
    else if ((record->protection & PROT_EXEC) || jit_holds_code(jit, record->range))
        jit_mappings_changed(jit, record->range);
}

/* It fails for a read-only view of a shared object, which the writable view has changed too. */
void mappings_force_write(struct jit *jit, guest_addr address, const void *bytes, size_t size)
{
    int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
    (void)!file_write_at(memory, bytes, size, address);
    close(memory);
    struct range pages = {page_floor(address), page_ceiling(address + size)};
    if (jit_holds_code(jit, pages))
        jit_mappings_changed(jit, pages);
}
