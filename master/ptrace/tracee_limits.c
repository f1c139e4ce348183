#include "master/ptrace/tracee.h"

#include <errno.h>
#include <sys/syscall.h>

static int inject(struct tracee *t, long number, int resource, struct rlimit *limit)
{
    const bool was_open = t->injection.is_open;
    long err = was_open ? 0 : tracee_begin_injection(t, 0);
    if (err)
        return (int)err;
    err = tracee_call_with(t, number, (const uint64_t[6]){(uint64_t)resource}, 1, limit,
                           sizeof *limit);
    if (!was_open)
        tracee_end_injection(t);
    return (int)err;
}

int tracee_get_limit(struct tracee *t, int resource, struct rlimit *limit)
{
    if (prlimit(t->pid, (enum __rlimit_resource)resource, NULL, limit) == 0)
        return 0;
    return errno == EPERM ? inject(t, SYS_getrlimit, resource, limit) : -errno;
}

int tracee_set_limit(struct tracee *t, int resource, struct rlimit limit)
{
    if (prlimit(t->pid, (enum __rlimit_resource)resource, &limit, NULL) == 0)
        return 0;
    return errno == EPERM ? inject(t, SYS_setrlimit, resource, &limit) : -errno;
}

struct rlimit tracee_lift_limit(struct tracee *t, int resource)
{
    struct rlimit limit = {0};
    if (tracee_get_limit(t, resource, &limit) == 0 && limit.rlim_cur != limit.rlim_max)
        tracee_set_limit(t, resource, (struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit;
}
