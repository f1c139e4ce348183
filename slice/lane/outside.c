/* Memory that a tool with sdbi_main shares with other processes: a file, or a System V segment. It
 * lies over a part of the heap, and each process that runs the lane lays it there again. */
#include "slice/lane/lane.h"

#include "slice/plan/program/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <superdbi.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FIRST_OWN_DESCRIPTOR = LANE_DESCRIPTOR_LIMIT - 1 - OUTSIDE_MAPPINGS_MAX,
};

static struct outside_mappings mappings;

const struct outside_mappings *outside_list(void)
{
    return &mappings;
}

static int lay(const struct outside_mapping *m)
{
    const long result = m->fd >= 0
                            ? syscall(SYS_mmap, m->range.start, range_bytes(m->range),
                                      m->protection, MAP_SHARED | MAP_FIXED, m->fd, m->offset)
                            : syscall(SYS_shmat, m->segment, m->range.start,
                                      SHM_REMAP | (m->protection & PROT_WRITE ? 0 : SHM_RDONLY));
    return result == -1 ? -errno : 0;
}

int outside_lay_all(void)
{
    int err = 0;
    for (size_t i = 0; i < mappings.count && err == 0; i++)
        err = lay(&mappings.list[i]);
    return err;
}

bool outside_can_map(void)
{
    return (lane.job == NULL || !runtime.is_direct) && mappings.count < OUTSIDE_MAPPINGS_MAX;
}

static void *add(struct outside_mapping mapping, size_t size)
{
    if (lane.job != NULL && runtime.is_direct)
        sdbi_refuse("a tool that runs directly can map shared memory only in its main");
    if (mappings.count == OUTSIDE_MAPPINGS_MAX)
        sdbi_refuse("the tool has more than %d shared mappings", OUTSIDE_MAPPINGS_MAX);
    void *place = heap_cover(size);
    mapping.range = mapping.taken =
        (struct range){(uint64_t)place, (uint64_t)place + page_ceiling(size)};
    const int err = place != MAP_FAILED ? lay(&mapping) : -ENOMEM;
    if (err == 0) {
        mappings.list[mappings.count++] = mapping;
        return place;
    }
    if (mapping.fd >= 0)
        close(mapping.fd);
    if (place != MAP_FAILED)
        heap_uncover(mapping.range);
    errno = -err;
    return MAP_FAILED;
}

void *outside_map(size_t size, int protection, int fd, off_t offset)
{
    const int own = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_OWN_DESCRIPTOR);
    if (own < 0)
        return MAP_FAILED;
    if ((fcntl(own, F_GETFL) & O_ACCMODE) == O_RDWR) /* mprotect does nothing in the heap */
        protection |= PROT_WRITE;
    protection |= PROT_READ;
    return add(
        (struct outside_mapping){.offset = (uint64_t)offset, .protection = protection, .fd = own},
        size);
}

void *outside_map_zeros(size_t size)
{
    const int fd = memfd_create("superdbi", MFD_CLOEXEC);
    if (fd < 0)
        return MAP_FAILED;
    void *place = ftruncate(fd, (off_t)page_ceiling(size)) == 0
                      ? outside_map(size, PROT_READ | PROT_WRITE, fd, 0)
                      : MAP_FAILED;
    close(fd);
    return place;
}

static struct outside_mapping *find(struct range range)
{
    for (size_t i = 0; i < mappings.count; i++) {
        if (ranges_overlap(mappings.list[i].range, range))
            return &mappings.list[i];
    }
    return NULL;
}

bool outside_overlaps(struct range range)
{
    return find(range) != NULL;
}

void *outside_map_again(const void *address, size_t size)
{
    const struct outside_mapping *m =
        find((struct range){(uint64_t)address, (uint64_t)address + 1});
    errno = EINVAL;
    return m != NULL && m->fd >= 0
               ? outside_map(size, m->protection, m->fd,
                             (off_t)(m->offset + (uint64_t)address - m->range.start))
               : MAP_FAILED;
}

bool outside_unmap(struct range range)
{
    struct outside_mapping *m = find(range);
    if (m == NULL)
        return false;
    const bool takes_start = range.start <= m->range.start, takes_end = range.end >= m->range.end;
    if (takes_start && takes_end) {
        if (m->fd >= 0)
            close(m->fd);
        heap_uncover(m->taken);
        *m = mappings.list[--mappings.count];
    } else if (takes_start && m->fd >= 0) {
        m->offset += range.end - m->range.start;
        m->range.start = range.end;
    } else if (takes_end && m->fd >= 0) {
        m->range.end = range.start;
    }
    return true;
}

SDBI_PUBLIC void *shmat(int segment, const void *address, int flags)
{

    if (address != NULL || !lane.has_main) {
        errno = EINVAL;
        return MAP_FAILED;
    }
    struct shmid_ds facts;
    if (shmctl(segment, IPC_STAT, &facts) != 0)
        return MAP_FAILED;
    const int protection = PROT_READ | (flags & SHM_RDONLY ? 0 : PROT_WRITE);
    return add((struct outside_mapping){.protection = protection, .fd = -1, .segment = segment},
               facts.shm_segsz);
}

SDBI_PUBLIC int shmdt(const void *address)
{
    for (size_t i = 0; i < mappings.count; i++) {
        if (mappings.list[i].range.start == (uint64_t)address &&
            outside_unmap(mappings.list[i].range))
            return 0;
    }
    errno = EINVAL;
    return -1;
}
