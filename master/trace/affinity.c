#include "master/trace/affinity.h"

#include "master/host.h"

#include <sys/param.h>
#include <sys/syscall.h>

#define REVIEW_AFTER_NS (200 * MILLISECOND_NS)

static void put_on_core(pid_t pid, int core)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(core, &only);
    sched_setaffinity(pid, sizeof only, &only);
}

void affinity_bring_here(pid_t pid)
{
    put_on_core(pid, sched_getcpu());
}

void affinity_set_free(pid_t pid)
{
    sched_setaffinity(pid, sizeof(cpu_set_t), host_cpus());
}

static void pin_both(const struct affinity *affinity, pid_t program)
{
    put_on_core(0, affinity->core);
    put_on_core(program, affinity->core);
}

void affinity_pin(struct affinity *affinity, pid_t program, bool fixed)
{
    *affinity = (struct affinity){.shown = *host_cpus(), .core = sched_getcpu(), .fixed = fixed};
    pin_both(affinity, program);
}

/* At random, so that two runs that meet on a core do not move in step. */
static void move_on(struct affinity *affinity, pid_t program)
{
    if (!affinity->fixed) {
        uint64_t steps = now_ns() / 1000 % (uint64_t)CPU_COUNT(&affinity->shown);
        for (affinity->core = 0; !CPU_ISSET(affinity->core, &affinity->shown) || steps-- > 0;)
            affinity->core++;
    }
    pin_both(affinity, program);
}

void affinity_review(struct affinity *affinity, pid_t program)
{
    char text[128];
    read_text(text, sizeof text, "/proc/%d/schedstat", program);
    uint64_t ran = number_after(text, "", 10, 0) - affinity->ran_ns;
    uint64_t queued = number_after(text, " ", 10, 0) - affinity->queued_ns;
    if (ran + queued < REVIEW_AFTER_NS)
        return;
    affinity->ran_ns += ran;
    affinity->queued_ns += queued;
    if (queued > ran / 2)
        move_on(affinity, program);
}

void affinity_finish_call(struct affinity *affinity, const struct tracee *t,
                          const struct call *call)
{
    pid_t subject = (pid_t)call->args[0];
    if (call->result < 0 || (subject != 0 && subject != t->pid))
        return;
    if (call->number == SYS_sched_getaffinity) {
        tracee_write(t, call->args[2], &affinity->shown,
                     MIN((size_t)call->result, sizeof affinity->shown));
    } else if (call->number == SYS_sched_setaffinity) {
        sched_getaffinity(t->pid, sizeof affinity->shown, &affinity->shown);
        move_on(affinity, t->pid);
    }
}

void affinity_restore(const struct affinity *affinity, pid_t program)
{
    sched_setaffinity(program, sizeof affinity->shown, &affinity->shown);
    affinity_set_free(0);
}
