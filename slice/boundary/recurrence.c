#include "slice/boundary/recurrence.h"

#include "slice/boundary/waits.h"
#include "slice/hooks/frames.h"
#include "slice/jit/context.h"
#include "slice/source.h"
#include "slice/unjournalled.h"
#include "slice/windows/variants.h"

#include <sys/param.h>
#include <time.h>

#define MILLISECOND_NS ((int64_t)1000000)
#define FIRST_CREDIT_NS (150 * MILLISECOND_NS)
#define LONGEST_LOOK_NS (3000 * MILLISECOND_NS) /* unless half of the time is unexplained */
#define MOST_DEBT_NS (1000 * MILLISECOND_NS)

enum {
    /* A pass is lost only if it is shorter than its interval. It runs up to this much slower here.
     */
    SLOWDOWN = 8,
    /* Looking ahead in vain may take one in this many parts of a lane's time. */
    TIME_SHARE = 8,
    /* Without credit, it is for this part of an interval. */
    GLANCE_SHARE = 16,
    /* Instructions between two looks at the clock. */
    FIRST_STRIDE = 1 << 12,
    LONGEST_STRIDE = 1 << 21,

    /* Of a longer pass, no more than this are looked at. */
    MOST_STEPS = 1 << 14,
};

static int64_t credit_ns = FIRST_CREDIT_NS;

struct run_on {
    const struct job *job;
    struct jit *jit;
    struct search search;
    bool has_moved;
};

static int64_t read_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 * MILLISECOND_NS + time.tv_nsec;
}

/* 0 if there is no call to look. With threads that compute, every turn ends in an interruption, so
 * most get only a glance. That finds a short loop, and a long one lasts until a longer look. */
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

/* Returns STOP_COUNTDOWN, STOP_PROBE if it is back in the state, or what else has ended the run. */
static enum stop_kind run_for(struct run_on *run, uint64_t instructions)
{
    jit_set_countdown(run->jit, instructions);
    for (;;) {
        struct jit_stop stop = jit_run(run->jit);
        run->has_moved |= jit_countdown(run->jit) != instructions;
        bool goes_on = stop.kind == STOP_MARK;
        if (stop.kind == STOP_PROBE)
            goes_on = !run->has_moved || !search_examine(&run->search);
        else if (stop.kind == STOP_INSTRUCTION)
            goes_on = unjournalled_finish(run->job, run->jit, &stop, &run->search);
        if (!goes_on)
            return stop.kind;
    }
}

/* Translating does not count: the master had none to do. */
static bool comes_back(struct run_on *run, int64_t length_ns)
{
    const uint64_t *translation_ns = &run->search.comparison->counters->translation_ns;
    int64_t deadline = read_cpu_ns() - (int64_t)*translation_ns + length_ns;
    enum stop_kind stop;
    uint64_t stride = FIRST_STRIDE;
    while ((stop = run_for(run, stride)) == STOP_COUNTDOWN &&
           read_cpu_ns() - (int64_t)*translation_ns < deadline)
        stride = MIN(2 * stride, LONGEST_STRIDE);
    return stop == STOP_PROBE;
}

static bool decode_at(guest_addr pc, struct instruction *instruction)
{
    uint8_t bytes[INSTRUCTION_MAX_BYTES];
    return instruction_decode(instruction, pc, bytes,
                              sizeof bytes - jit_copy_safely(bytes, pc, sizeof bytes));
}

/* Steps through one more pass. The loop is named by the first instruction of its outermost frame,
 * so that the name does not depend on where the boundary fell. */
static struct loop examine_pass(struct run_on *run)
{
    const struct registers *registers = jit_registers(run->jit);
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
        if (decode_at(registers->pc, &instruction) &&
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

struct loop recurrence_find(const struct job *job, struct comparison *comparison, uint64_t used_ns)
{
    struct interval_facts facts = source_interval_facts();
    struct loop loop = {RECURRENCE_NONE, 0};
    credit_ns += (int64_t)used_ns / TIME_SHARE;
    int64_t length_ns = choose_length(facts, (int64_t)used_ns);
    if (comparison->end->kind != END_AT_SIGNATURE || length_ns == 0)
        return loop;

    int64_t start_ns = read_cpu_ns();
    frames_set_aside();
    variants_begin(VARIANT_COUNTDOWN, job->careful);
    struct run_on run = {.job = job, .jit = variants_jit()};
    *jit_registers(run.jit) = comparison->end->state.registers;
    jit_registers(run.jit)->flags &= FLAGS_PROGRAM;
    *jit_vectors(run.jit) = comparison->end->state.vectors;
    search_begin(&run.search, run.jit, comparison, NULL);
    if (comes_back(&run, length_ns))
        loop = examine_pass(&run);
    variants_end();
    frames_take_back();
    int64_t spent_ns = read_cpu_ns() - start_ns;
    credit_ns -= spent_ns;
    comparison->counters->look_ahead_ns += (uint64_t)spent_ns;
    return loop;
}
