#include "master/ptrace/mirrors.h"

#include "master/os/host.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

enum { /* which older headers lack */
    CALL_PIDFD_OPEN = 434,
    CALL_PIDFD_GETFD = 438,
};

struct mirror {
    int memory_fd;
    struct range range;
    uint8_t *bytes;
    struct mirror *next;
};

static struct mirror *mirrors;

bool mirrors_add(const struct tracee *t, struct range range, int fd, uint64_t offset)
{
    int process = (int)syscall(CALL_PIDFD_OPEN, t->tgid, 0);
    int own = (int)syscall(CALL_PIDFD_GETFD, process, fd, 0);
    uint8_t *bytes = mmap(NULL, range_bytes(range), PROT_READ, MAP_SHARED, own, (off_t)offset);
    close_if_open(&process);
    close_if_open(&own);
    if (bytes == MAP_FAILED)
        return false;
    madvise(bytes, range_bytes(range), MADV_DONTFORK);
    struct mirror *mirror = g_new(struct mirror, 1);
    *mirror = (struct mirror){t->memory_fd, range, bytes, NULL};
    LL_PREPEND(mirrors, mirror);
    return true;
}

void mirrors_drop(int memory_fd, struct range range)
{
    for (struct mirror **link = &mirrors, *mirror; (mirror = *link) != NULL;) {
        if (mirror->memory_fd != memory_fd || !ranges_overlap(mirror->range, range)) {
            link = &mirror->next;
            continue;
        }
        *link = mirror->next;
        munmap(mirror->bytes, range_bytes(mirror->range));
        g_free(mirror);
    }
}

size_t mirrors_read(const struct tracee *t, guest_addr address, void *bytes, size_t size)
{
    EACH_NODE (mirror, mirrors) {
        if (mirror->memory_fd != t->memory_fd || !range_contains(mirror->range, address))
            continue;
        size = MIN(size, mirror->range.end - address);
        memcpy(bytes, mirror->bytes + (address - mirror->range.start), size);
        return size;
    }
    return 0;
}
