#include "master/capture/process/limits.h"

#include "master/os/proc.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define CURSOR_BYTES (LANE_SPAN.end - LANE_END) /* of a lane that is a file */
#define FIRST_USER_NAMESPACE 0xeffffffdU        /* the kernel's PROC_USER_INIT_INO */

/* Those whose hard limit does nothing but bound the soft one. */
static const int noted[NOTED_LIMITS] = {RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NOFILE};

struct request {
    struct thread *target; /* NULL if the call is left to the kernel */
    size_t index;          /* in `noted` */
    guest_addr wanted, former;
};

static struct request read_request(struct thread *t)
{
    const struct call *call = &t->call;
    const bool is_new_form = call->number == SYS_prlimit64;
    const uint64_t *args = call->args + is_new_form;
    struct thread *target = is_new_form && (pid_t)call->args[0] != 0
                                ? tree_find_thread(t->process->tree, (pid_t)call->args[0])
                                : t;
    struct request request = {.wanted = call->number != SYS_getrlimit ? args[1] : 0,
                              .former = is_new_form                     ? args[2]
                                        : call->number == SYS_getrlimit ? args[1]
                                                                        : 0};
    while (request.index < NOTED_LIMITS && noted[request.index] != (int)args[0])
        request.index++;
    if (request.index == NOTED_LIMITS || target == NULL || target->process->mode == MODE_RELEASED)
        return request;
    /* No call can be injected in another thread, which may be running. */
    if (target->process == t->process)
        request.target = t;
    else if (prlimit(target->tracee.pid, RLIMIT_AS, NULL, NULL) == 0)
        request.target = target;
    return request;
}

static bool read_limit(struct thread *t, size_t index, struct rlimit *real, struct rlimit *shown)
{
    const struct process *p = t->process;
    if (tracee_get_limit(&t->tracee, noted[index], real) != 0)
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
    uint64_t bytes = area->mapped_bytes + area->lane_bytes + (area->lane < 0 ? CURSOR_BYTES : 0);
    const struct stub *stub = &process_memory_owner(p)->stub;
    for (size_t i = 0; i < COUNT_OF(stub->ranges); i++)
        bytes += range_bytes(stub->ranges[i]);
    return bytes;
}

static void write_limit(struct thread *t, size_t index, struct rlimit shown, rlim_t real_hard)
{
    struct process *p = t->process;
    const uint64_t widening =
        noted[index] == RLIMIT_AS ? MIN(p->limits.room, real_hard - shown.rlim_cur) : 0;
    if (tracee_set_limit(&t->tracee, noted[index],
                         (struct rlimit){shown.rlim_cur + widening, real_hard}) != 0)
        return;
    p->limits.lowered[index] = RLIM_INFINITY - shown.rlim_max;
    if (noted[index] == RLIMIT_AS)
        p->limits.widening = widening;
}

void limits_make_room(struct thread *t, uint64_t more)
{
    struct process *p = t->process;
    const uint64_t room = count_own_bytes(p) + (more != 0 ? more + CURSOR_BYTES : 0);
    struct rlimit real, shown;
    if (room == p->limits.room || p->mode == MODE_RELEASED)
        return;
    p->limits.room = room;
    if (read_limit(t, 0, &real, &shown) && shown.rlim_cur != RLIM_INFINITY)
        write_limit(t, 0, shown, real.rlim_max);
}

static uint64_t find_growth(const struct thread *t)
{
    const uint64_t *args = t->call.args;
    switch (t->call.number) {
    case SYS_mmap:
        return args[3] & MAP_FIXED ? 0 : args[1];
    case SYS_mremap:
        return excess(args[2], args[1]);
    case SYS_brk:
        return excess(args[0], t->process->mappings.program_break);
    default:
        return 0;
    }
}

bool limits_lane_is_in_the_way(struct thread *t)
{
    const struct own_limits *limits = &t->process->limits;
    const uint64_t growth = page_ceiling(find_growth(t));
    struct rlimit real;
    if (growth == 0 || process_scratch(t->process)->lane >= 0 ||
        tracee_get_limit(&t->tracee, RLIMIT_AS, &real) != 0 || real.rlim_cur == RLIM_INFINITY)
        return false;
    const uint64_t left =
        excess(real.rlim_cur, proc_status_number(t->tracee.pid, "\nVmSize:", 10) * KIB);
    return growth > left && growth - left <= excess(count_own_bytes(t->process), limits->widening);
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
    struct rlimit real, shown;
    if (request.target == NULL || !read_limit(request.target, request.index, &real, &shown))
        return;
    struct process *p = request.target->process;
    if (request.wanted != 0 && !t->settings.sets_limit) { /* the kernel has set it */
        p->limits.lowered[request.index] = 0;
        if (noted[request.index] == RLIMIT_AS)
            p->limits.room = p->limits.widening = 0;
        return;
    }
    if (request.former != 0)
        tracee_write(&t->tracee, request.former, &shown, sizeof shown);
    if (request.wanted != 0)
        write_limit(request.target, request.index, t->settings.wanted_limit, real.rlim_max);
}

void limits_apply(struct thread *t)
{
    struct own_limits *limits = &t->process->limits;
    struct rlimit real, shown;
    for (size_t i = 0; i < NOTED_LIMITS; i++) {
        if ((limits->lowered[i] != 0 || limits->widening != 0) && read_limit(t, i, &real, &shown))
            tracee_set_limit(&t->tracee, noted[i], shown);
    }
    *limits = (struct own_limits){0};
}
