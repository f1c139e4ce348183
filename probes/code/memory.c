#include "probes/code/memory.h"

#include <errno.h>
#include <superdbi.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel reads the new mask before it finds that the request is invalid. */
bool memory_is_readable(guest_addr page)
{
    return page != 0 && syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) != 0 &&
           errno == EINVAL;
}

size_t sdbi_read(uint64_t address, void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size && memory_is_readable(page_floor(address + done))) {
        size_t piece = MIN(size - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
        memmove((uint8_t *)bytes + done, (const void *)(address + done), piece);
        done += piece;
    }
    return done;
}
