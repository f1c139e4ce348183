#include "master/trace/affinity.h"

#include "master/host.h"

#include <sys/param.h>
#include <sys/syscall.h>

#define REVIEW_AFTER_NS (200 * MILLISECOND_NS)

enum {
    CALLS_AWAY_LIMIT = 200,
};

static int tracer_core;

static void put_on_core(pid_t pid, int core)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(core, &only);
    sched_setaffinity(pid, sizeof only, &only);
}

void affinity_bring_here(pid_t pid)
{
    put_on_core(pid, tracer_core);
}

void affinity_set_free(pid_t pid)
{
    sched_setaffinity(pid, sizeof(cpu_set_t), host_cpus());
}

int affinity_pin_tracer(void)
{
    tracer_core = sched_getcpu();
    put_on_core(0, tracer_core);
    return tracer_core;
}

void affinity_pin(struct affinity *affinity, pid_t thread, bool fixed)
{
    *affinity = (struct affinity){.core = tracer_core, .fixed = fixed};
    sched_getaffinity(thread, sizeof affinity->shown, &affinity->shown);
    put_on_core(thread, tracer_core);
}

struct affinity affinity_inherit(const struct affinity *parent)
{
    return (struct affinity){.shown = parent->shown, .core = parent->core, .fixed = parent->fixed};
}

/* At random, so that two runs that meet on a core do not move in step. */
static void choose_core(struct affinity *affinity)
{
    uint64_t steps = now_ns() / 1000 % (uint64_t)CPU_COUNT(&affinity->shown);
    for (affinity->core = 0; !CPU_ISSET(affinity->core, &affinity->shown) || steps-- > 0;)
        affinity->core++;
    affinity->calls_away = 0;
}

void affinity_review(struct affinity *affinity, pid_t thread, bool brings_tracer)
{
    char text[128];
    read_text(text, sizeof text, "/proc/%d/schedstat", thread);
    uint64_t ran = number_after(text, "", 10, 0) - affinity->ran_ns;
    uint64_t queued = number_after(text, " ", 10, 0) - affinity->queued_ns;
    if (ran + queued < REVIEW_AFTER_NS)
        return;
    affinity->ran_ns += ran;
    affinity->queued_ns += queued;
    if (queued <= ran / 2 || affinity->fixed)
        return;
    choose_core(affinity);
    put_on_core(thread, affinity->core);
    if (brings_tracer)
        put_on_core(0, tracer_core = affinity->core);
}

void affinity_note_call(struct affinity *affinity, pid_t thread)
{
    if (affinity->core == tracer_core || ++affinity->calls_away < CALLS_AWAY_LIMIT)
        return;
    affinity->calls_away = 0;
    if (CPU_ISSET(tracer_core, &affinity->shown))
        put_on_core(thread, affinity->core = tracer_core);
}

void affinity_finish_call(struct affinity *affinity, pid_t thread, const struct tracee *caller,
                          const struct call *call)
{
    if (call->number == SYS_sched_getaffinity) {
        tracee_write(caller, call->args[2], &affinity->shown,
                     MIN((size_t)call->result, sizeof affinity->shown));
        return;
    }
    sched_getaffinity(thread, sizeof affinity->shown, &affinity->shown);
    if (!affinity->fixed && !CPU_ISSET(affinity->core, &affinity->shown))
        choose_core(affinity);
    put_on_core(thread, affinity->core);
}

void affinity_restore(const struct affinity *affinity, pid_t thread)
{
    sched_setaffinity(thread, sizeof affinity->shown, &affinity->shown);
}
