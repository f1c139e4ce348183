#include "slice/replay/boundary/recurrence.h"

#include "slice/plan/hooks/frames.h"
#include "slice/plan/program/runtime.h"
#include "slice/replay/base/source.h"
#include "slice/replay/base/variants.h"
#include "slice/replay/boundary/search.h"
#include "tools/base/clock.h"

#include <sys/param.h>
#include <sys/resource.h>

#define FIRST_CREDIT_NS (150 * (int64_t)MILLISECOND_NS)
#define LONGEST_LOOK_NS \
    (3000 * (int64_t)MILLISECOND_NS) /* unless half of the time is unexplained */
#define MOST_DEBT_NS (1000 * (int64_t)MILLISECOND_NS)

enum {
    /* A lost pass is shorter than its interval, and a look-ahead runs it up to this much slower. */
    SLOWDOWN = 8,
    /* Looking ahead in vain may take this fraction of a lane's time, which it earns as credit. */
    TIME_SHARE = 8,
    /* With no credit, the slice only glances ahead, for this fraction of an interval. */
    GLANCE_SHARE = 16,
    /* Instructions between two readings of the clock. */
    FIRST_STRIDE = 1 << 12,
    LONGEST_STRIDE = 1 << 21,

    /* No more instructions of one pass are examined. */
    MOST_STEPS = 1 << 14,
};

static int64_t credit_ns = FIRST_CREDIT_NS;

struct run_on {
    const struct job *job;
    struct search search;
    bool has_moved;
};

/* The CPU time so far, less that of translating: the master had none to do. */
static int64_t read_running_ns(const struct slice_counters *counters)
{
    return (int64_t)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - counters->translation_ns);
}

/* How long to look ahead, or 0. With threads that compute, every turn ends in an interruption, so
 * most get only a glance. A glance finds a short loop; a long loop lasts until a longer look. */
static int64_t choose_length(struct interval_facts facts, int64_t used_ns)
{
    int64_t master_ns = (int64_t)facts.user_ns, whole_ns = SLOWDOWN * (int64_t)facts.longest_ns;
    if (2 * used_ns < master_ns)
        return whole_ns;
    if (!facts.is_interrupted)
        return 0;
    whole_ns = MIN(whole_ns, LONGEST_LOOK_NS);
    if (4 * used_ns < 3 * master_ns && credit_ns > -MOST_DEBT_NS)
        return whole_ns;
    if (credit_ns >= MIN(whole_ns, FIRST_CREDIT_NS))
        return MIN(whole_ns, MAX(credit_ns, 3 * used_ns));
    return whole_ns / SLOWDOWN / GLANCE_SHARE;
}

/* Returns STOP_COUNTDOWN, STOP_PROBE if the end's state has come again, or what else stopped it. */
static enum stop_kind run_for(struct run_on *run, uint64_t instructions)
{
    jit_set_countdown(variants_jit(), instructions);
    for (;;) {
        struct jit_stop stop = jit_run(variants_jit());
        run->has_moved |= jit_countdown(variants_jit()) != instructions;
        bool goes_on = stop.kind == STOP_MARK;
        if (stop.kind == STOP_PROBE)
            goes_on = !run->has_moved || !search_examine(&run->search);
        else if (stop.kind == STOP_INSTRUCTION)
            goes_on = unjournalled_finish(run->job, &stop, &run->search);
        if (!goes_on)
            return stop.kind;
    }
}

/* A lost pass copies no more pages than the master has, and needs next to no new ones. */
static bool takes_too_much(const struct interval_facts *facts, const struct rusage *start)
{
    struct rusage now;
    getrusage(RUSAGE_SELF, &now);
    return (uint64_t)(now.ru_maxrss - start->ru_maxrss) * KIB > facts->spare_bytes ||
           (uint64_t)(now.ru_minflt - start->ru_minflt) * PAGE_BYTES >
               facts->written_bytes + facts->spare_bytes;
}

static bool comes_back(struct run_on *run, int64_t length_ns)
{
    struct rusage start;
    getrusage(RUSAGE_SELF, &start);
    const struct slice_counters *counters = run->search.comparison->counters;
    int64_t deadline = read_running_ns(counters) + length_ns;
    enum stop_kind stop;
    uint64_t stride = FIRST_STRIDE;
    while ((stop = run_for(run, stride)) == STOP_COUNTDOWN &&
           read_running_ns(counters) < deadline && !takes_too_much(&run->job->facts, &start))
        stride = MIN(2 * stride, LONGEST_STRIDE);
    return stop == STOP_PROBE;
}

/* Steps through one more pass. The loop is named by the first instruction of its outermost frame,
 * so that the name does not depend on where the boundary fell. */
static struct loop examine_pass(struct run_on *run)
{
    const struct registers *registers = variants_registers();
    struct loop loop = {RECURRENCE_WORK, registers->pc};
    guest_addr outermost = 0;
    struct loop_pass pass = {0};
    run->has_moved = false;
    for (uint64_t steps = 0; steps < MOST_STEPS; steps++) {
        struct instruction instruction;
        enum stop_kind stop = STOP_UNTRANSLATABLE;
        if (registers->gpr[RSP] > outermost ||
            (registers->gpr[RSP] == outermost && registers->pc < loop.pc))
            loop.pc = registers->pc;
        outermost = MAX(outermost, registers->gpr[RSP]);
        if (runtime_decode(registers->pc, &instruction) &&
            waits_add_step(&pass, &instruction, registers))
            stop = run_for(run, 1);
        if (stop == STOP_PROBE)
            break;
        if (stop != STOP_COUNTDOWN)
            return loop;
    }
    loop.kind = waits_is_wait(&pass) ? RECURRENCE_WAIT : RECURRENCE_WORK;
    return loop;
}

struct loop recurrence_find(const struct job *job, struct comparison *comparison, uint64_t used_ns,
                            guest_addr trapped_site)
{
    struct interval_facts facts = job->facts;
    struct loop loop = {RECURRENCE_NONE, 0};
    credit_ns += (int64_t)used_ns / TIME_SHARE;
    int64_t length_ns = choose_length(facts, (int64_t)used_ns);
    if (comparison->end->kind != END_AT_SIGNATURE || length_ns == 0)
        return loop;

    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    frames_set_aside();
    variants_begin(VARIANT_COUNTDOWN, job->careful);
    struct run_on run = {.job = job};
    variants_load_state(&comparison->end->state);
    if (trapped_site != 0)
        jit_add_spin_site(variants_jit(), trapped_site, 0);
    jit_await_spin(variants_jit(), trapped_site);
    search_begin(&run.search, comparison, NULL);
    if (comes_back(&run, length_ns))
        loop = examine_pass(&run);
    variants_end();
    frames_take_back();
    uint64_t spent_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    LOG(LOG_BOUNDARY, "looked ahead for %.6f s: %s", to_seconds(spent_ns),
        (const char *[]){"no loop", "a loop that waits", "a loop that works"}[loop.kind]);
    credit_ns -= (int64_t)spent_ns;
    comparison->counters->look_ahead_ns += spent_ns;
    return loop;
}
