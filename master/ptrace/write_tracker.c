#include "master/ptrace/write_tracker.h"

#include "master/os/host.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Older headers lack these. With USER_MODE_ONLY it takes no privilege; that restricts only the
 * faults which need a handler, and none here does. */
enum {
    USER_MODE_ONLY = 1,
    FEATURE_WP_ASYNC = 1 << 15,
    REGISTER_MODE_WP = 1 << 1,
    CALL_PIDFD_OPEN = 434,
    CALL_PIDFD_GETFD = 438,
};

static bool ask_for_feature(int fd)
{
    return ioctl(fd, UFFDIO_API, &(struct uffdio_api){UFFD_API, .features = FEATURE_WP_ASYNC}) == 0;
}

bool write_tracker_is_available(void)
{
    int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | USER_MODE_ONLY);
    const bool has_feature = fd >= 0 && ask_for_feature(fd);
    close_if_open(&fd);
    return has_feature;
}

/* A userfaultfd serves the address space in which it was made, whoever holds it. */
static int make_descriptor(struct tracee *t)
{
    int process = (int)syscall(CALL_PIDFD_OPEN, t->tgid, 0), fd = -1;
    if (process >= 0 && tracee_begin_injection(t, 0) == 0) {
        long theirs = TRACEE_CALL(t, SYS_userfaultfd, O_CLOEXEC | USER_MODE_ONLY);
        if (theirs >= 0) {
            fd = (int)syscall(CALL_PIDFD_GETFD, process, theirs, 0);
            TRACEE_CALL(t, SYS_close, (uint64_t)theirs);
        }
        tracee_end_injection(t); /* it fails only if the process is gone */
    }
    close_if_open(&process);
    return fd;
}

struct write_tracker *write_tracker_open(struct tracee *t)
{
    if (!write_tracker_is_available())
        return NULL;
    struct write_tracker *tracker = g_new(struct write_tracker, 1);
    tracker->fd = make_descriptor(t);
    /* Most descriptors are left for what cannot do without. */
    if (pagemap_open(&tracker->pagemap, t->pid) == 0 && tracker->fd >= 0 &&
        tracker->pagemap.fd < sysconf(_SC_OPEN_MAX) / 2 && ask_for_feature(tracker->fd))
        return tracker;
    write_tracker_close(tracker);
    return NULL;
}

void write_tracker_close(struct write_tracker *tracker)
{
    if (tracker == NULL)
        return;
    close_if_open(&tracker->fd);
    pagemap_close(&tracker->pagemap);
    g_free(tracker);
}

int write_tracker_add(const struct write_tracker *tracker, struct range range)
{
    struct uffdio_register request = {{range.start, range_bytes(range)}, .mode = REGISTER_MODE_WP};
    return ioctl(tracker->fd, UFFDIO_REGISTER, &request) == 0 ? 0 : -errno;
}

int write_tracker_collect(const struct write_tracker *tracker, struct range range,
                          struct ranges *written)
{
    return pagemap_protect_written(&tracker->pagemap, range, written);
}
