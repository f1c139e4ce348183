/* Makes a system call of the lane's in the proxy. The lane is at the same address there, so most
 * calls need no change. The others name the program: its memory, or its files in /proc. */
#include "slice/lane/lane.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    COPY_BYTES = 1 << 20, /* a longer transfer is a short one */
};

/* In proxy_call.S. It makes the call with these registers, so that the child of a clone goes on at
 * their pc. */
int64_t proxy_call_with(const struct registers *registers);

static bool is_in_lane(uint64_t address)
{
    return address - LANE_START < LANE_BYTES;
}

static size_t read_program(int memory, guest_addr address, void *bytes, size_t size)
{
    const ssize_t length = pread(memory, bytes, size, (off_t)address);
    return (size_t)MAX(length, 0);
}

/* The register that holds the path which the call looks up, or RAX if there is none. */
static enum gpr find_path_register(uint64_t number)
{
    switch (number) {
    case SYS_open:
    case SYS_stat:
    case SYS_lstat:
    case SYS_access:
    case SYS_readlink:
        return RDI;
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_faccessat:
    case SYS_readlinkat:
        return RSI;
    default:
        return RAX;
    }
}

/* The rest of a path that leads into the caller's folder in /proc; or NULL. */
static const char *find_own_file(const char *path)
{
    static const char *const folders[] = {"/proc/self/", "/proc/thread-self/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) == 0)
            return path + strlen(folders[i]);
    }
    return NULL;
}

static void translate_path(int memory, pid_t thread, uint64_t *argument)
{
    static char given[PATH_MAX], translated[PATH_MAX + 32];
    if (*argument != 0 && !is_in_lane(*argument)) {
        const size_t length = read_program(memory, *argument, given, sizeof given - 1);
        given[length] = '\0';
        *argument = length > 0 ? (uint64_t)given : 0;
    }
    const char *file = *argument != 0 ? find_own_file((const char *)*argument) : NULL;
    if (file == NULL)
        return;
    snprintf(translated, sizeof translated, "/proc/%d/%s", thread, file);
    /* A descriptor that only the tool has is the proxy's. */
    if (strncmp(file, "fd/", strlen("fd/")) != 0 ||
        shared_descriptors_is_reserved((int)strtol(file + strlen("fd/"), NULL, 10)) ||
        faccessat(AT_FDCWD, translated, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        *argument = (uint64_t)translated;
}

static uint8_t copy[COPY_BYTES];

static void copy_data(int memory, uint64_t *address, uint64_t *size, size_t *used)
{
    if (is_in_lane(*address) || *size == 0)
        return;
    const size_t length =
        read_program(memory, *address, copy + *used, MIN(*size, COPY_BYTES - *used));
    *size = length > 0 || *used == COPY_BYTES ? length : *size;
    *address = length > 0 ? (uint64_t)(copy + *used) : 0;
    *used += length;
}

/* Nothing may follow a piece that has been cut short. */
static void copy_pieces(int memory, uint64_t *gpr)
{
    static struct piece {
        uint64_t address, size;
    } pieces[IOV_MAX];
    if (gpr[RDX] > IOV_MAX || !is_in_lane(gpr[RSI]))
        return;
    memcpy(pieces, (const void *)gpr[RSI], gpr[RDX] * sizeof *pieces);
    gpr[RSI] = (uint64_t)pieces;
    for (size_t i = 0, used = 0; i < gpr[RDX]; i++) {
        const uint64_t whole = pieces[i].size;
        copy_data(memory, &pieces[i].address, &pieces[i].size, &used);
        if (pieces[i].size < whole)
            gpr[RDX] = i + 1;
    }
}

static int64_t read_into_program(struct proxy_order *order, int memory)
{
    uint64_t *gpr = order->registers.gpr;
    const off_t place = (off_t)gpr[RSI];
    gpr[RSI] = (uint64_t)copy;
    gpr[RDX] = MIN(gpr[RDX], COPY_BYTES);
    const int64_t length = proxy_call_with(&order->registers);
    if (length > 0 && pwrite(memory, copy, (size_t)length, place) != length)
        return -EFAULT;
    return length;
}

int64_t proxy_make_call(struct proxy_order *order, int memory)
{
    uint64_t *gpr = order->registers.gpr;
    const uint64_t number = gpr[RAX];
    const bool grows_lane =
        number == SYS_mmap && is_in_lane(gpr[RDI]) && backing.fd >= 0 && (int)gpr[R8] == backing.fd;
    if ((number == SYS_mmap && !grows_lane) || number == SYS_mremap || number == SYS_shmat)
        return -ENOMEM; /* the address would be the proxy's, and mean other memory in the program */
    if ((number == SYS_close && shared_descriptors_is_reserved((int)gpr[RDI])) ||
        ((number == SYS_dup2 || number == SYS_dup3) &&
         shared_descriptors_is_reserved((int)gpr[RSI])))
        return -EBADF;
    if (find_path_register(number) != RAX)
        translate_path(memory, order->thread, &gpr[find_path_register(number)]);
    else if (number == SYS_write || number == SYS_pwrite64 || number == SYS_sendto)
        copy_data(memory, &gpr[RSI], &gpr[RDX], &(size_t){0});
    else if (number == SYS_writev)
        copy_pieces(memory, gpr);
    else if ((number == SYS_read || number == SYS_pread64) && !is_in_lane(gpr[RSI]))
        return read_into_program(order, memory);
    return proxy_call_with(&order->registers);
}
