#include "master/capture/process/limits.h"

#include "master/os/proc.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define FIRST_USER_NAMESPACE 0xeffffffdU /* the kernel's PROC_USER_INIT_INO */

/* Those whose hard limit does nothing but bound the soft one. */
static const enum __rlimit_resource noted[NOTED_LIMITS] = {RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE,
                                                           RLIMIT_NOFILE};

struct request {
    struct process *target; /* NULL if the call is left to the kernel */
    size_t index;           /* in `noted` */
    guest_addr wanted, former;
};

static struct request read_request(const struct thread *t)
{
    const struct call *call = &t->call;
    const bool is_new_form = call->number == SYS_prlimit64;
    const uint64_t *args = call->args + is_new_form;
    const struct thread *target = is_new_form && (pid_t)call->args[0] != 0
                                      ? tree_find_thread(t->process->tree, (pid_t)call->args[0])
                                      : t;
    struct request request = {.wanted = call->number != SYS_getrlimit ? args[1] : 0,
                              .former = is_new_form                     ? args[2]
                                        : call->number == SYS_getrlimit ? args[1]
                                                                        : 0};
    while (request.index < NOTED_LIMITS && noted[request.index] != (unsigned)args[0])
        request.index++;
    if (request.index < NOTED_LIMITS && target != NULL && target->process->mode != MODE_RELEASED)
        request.target = target->process;
    return request;
}

/* Fails if the process has become another user, and we lack the right. */
static bool read_limit(const struct process *p, size_t index, struct rlimit *real,
                       struct rlimit *shown)
{
    if (prlimit(p->pid, noted[index], NULL, real) != 0)
        return false;
    *shown = (struct rlimit){real->rlim_cur,
                             MIN(real->rlim_max, RLIM_INFINITY - p->limits.lowered[index])};
    if (noted[index] == RLIMIT_AS)
        shown->rlim_cur = MIN(excess(real->rlim_cur, p->limits.widening), shown->rlim_max);
    return true;
}

static uint64_t count_own_bytes(struct process *p)
{
    const struct scratch_area *area = process_scratch(p);
    uint64_t bytes = area->mapped_bytes + area->lane_bytes + (area->lane != 0 ? 2 * PAGE_BYTES : 0);
    const struct stub *stub = &process_memory_owner(p)->stub;
    for (size_t i = 0; i < COUNT_OF(stub->ranges); i++)
        bytes += range_bytes(stub->ranges[i]);
    return bytes;
}

static void write_limit(struct process *p, size_t index, struct rlimit shown, rlim_t real_hard)
{
    const uint64_t widening =
        noted[index] == RLIMIT_AS ? MIN(p->limits.room, real_hard - shown.rlim_cur) : 0;
    if (prlimit(p->pid, noted[index], &(struct rlimit){shown.rlim_cur + widening, real_hard},
                NULL) != 0)
        return;
    p->limits.lowered[index] = RLIM_INFINITY - shown.rlim_max;
    if (noted[index] == RLIMIT_AS)
        p->limits.widening = widening;
}

void limits_make_room(struct process *p, uint64_t more)
{
    const uint64_t room = count_own_bytes(p) + (more != 0 ? more + 2 * PAGE_BYTES : 0);
    struct rlimit real, shown;
    if (room == p->limits.room || p->mode == MODE_RELEASED)
        return;
    p->limits.room = room;
    if (read_limit(p, 0, &real, &shown) && shown.rlim_cur != RLIM_INFINITY)
        write_limit(p, 0, shown, real.rlim_max);
}

static bool may_raise_hard_limits(const struct thread *t)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/user", t->tracee.pid);
    struct stat status;
    return (proc_status_number(t->tracee.pid, "\nCapEff:", 16) >> CAP_SYS_RESOURCE & 1) &&
           (stat(path, &status) != 0 || status.st_ino == FIRST_USER_NAMESPACE);
}

/* prlimit64 is left to judge the caller's right, and to fill in the former limit. */
void limits_begin_call(struct thread *t)
{
    const struct request request = read_request(t);
    struct rlimit real, shown, *wanted = &t->settings.wanted_limit;
    t->settings.sets_limit = false;
    if (request.target == NULL || request.wanted == 0 ||
        !read_limit(request.target, request.index, &real, &shown) ||
        tracee_read(&t->tracee, request.wanted, wanted, sizeof *wanted) != 0 ||
        wanted->rlim_cur > wanted->rlim_max || wanted->rlim_max > real.rlim_max)
        return;
    t->settings.sets_limit = wanted->rlim_max <= shown.rlim_max || may_raise_hard_limits(t);
    if (!t->settings.sets_limit || t->call.number == SYS_setrlimit)
        syscall_rule_skip(&t->rule, t->settings.sets_limit ? 0 : -EPERM);
    else
        call_change_argument(&t->tracee, &t->call, 2, 0);
}

void limits_finish_call(struct thread *t)
{
    const struct request request = read_request(t);
    struct process *p = request.target;
    struct rlimit real, shown;
    if (p == NULL || !read_limit(p, request.index, &real, &shown))
        return;
    if (request.wanted != 0 && !t->settings.sets_limit) { /* the kernel has set it */
        p->limits.lowered[request.index] = 0;
        if (noted[request.index] == RLIMIT_AS)
            p->limits.room = p->limits.widening = 0;
        return;
    }
    if (request.former != 0)
        tracee_write(&t->tracee, request.former, &shown, sizeof shown);
    if (request.wanted != 0)
        write_limit(p, request.index, t->settings.wanted_limit, real.rlim_max);
}

struct rlimit limits_lift(const struct process *p, enum __rlimit_resource resource)
{
    struct rlimit limit = {0};
    if (prlimit(p->pid, resource, NULL, &limit) == 0)
        prlimit(p->pid, resource, &(struct rlimit){limit.rlim_max, limit.rlim_max}, NULL);
    return limit;
}

void limits_apply(struct process *p)
{
    struct rlimit real, shown;
    for (size_t i = 0; i < NOTED_LIMITS; i++) {
        if ((p->limits.lowered[i] != 0 || p->limits.widening != 0) &&
            read_limit(p, i, &real, &shown))
            prlimit(p->pid, noted[i], &shown, NULL);
    }
    p->limits = (struct own_limits){0};
}
