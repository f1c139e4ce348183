/* The tool's descriptors are high ones, so that the program's get their usual numbers and it writes
 * over none of the tool's. Its stdout and stderr are copies, since many programs close theirs. */
#include "probes/process/process.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    DESCRIPTOR_LIMIT = 1024, /* select takes no more */
    TOOLS_MAX = 128,
};

static int first, end;
static bool is_filler[DESCRIPTOR_LIMIT];
static struct identity {
    bool is_open;
    dev_t device;
    ino_t inode;
} inherited[TOOLS_MAX], own[TOOLS_MAX];

static struct identity identify(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (struct identity){true, status.st_dev, status.st_ino}
                                   : (struct identity){0};
}

void descriptors_begin_tools(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    end = (int)MIN(limit.rlim_cur, DESCRIPTOR_LIMIT);
    first = end - MIN(TOOLS_MAX, end / 4);
    for (int fd = first; fd < end; fd++)
        inherited[fd - first] = identify(fd);
    stdout->_fileno = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, first);
    stderr->_fileno = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, first);
    int fd = open("/", O_PATH | O_CLOEXEC);
    for (; fd >= 0 && fd < first; fd = fcntl(fd, F_DUPFD_CLOEXEC, fd))
        is_filler[fd] = true;
    if (fd >= 0)
        close(fd);
}

void descriptors_end_tools(void)
{
    for (int fd = 0; fd < first; fd++) {
        if (is_filler[fd])
            close(fd);
    }
    for (int fd = first; fd < end; fd++) {
        if (!inherited[fd - first].is_open && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0)
            own[fd - first] = identify(fd);
    }
}

/* The tool may have closed it, and the program have got the number since. */
bool descriptor_is_tools(int fd)
{
    if (fd < first || fd >= end || !own[fd - first].is_open)
        return false;
    struct identity now = identify(fd);
    return now.device == own[fd - first].device && now.inode == own[fd - first].inode;
}

int descriptors_find_tools(unsigned fd)
{
    for (fd = MAX(fd, (unsigned)first); fd < (unsigned)end; fd++) {
        if (descriptor_is_tools((int)fd))
            return (int)fd;
    }
    return -1;
}
