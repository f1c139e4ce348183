/* While a thread does not run alone, it is stopped now and then for a look: its turn may be over,
 * or it may spin in a loop that has no spin site yet. A wrong guess costs only a boundary. */
#include "master/capture/spins/spins.h"
#include "master/capture/turns/journalling.h"
#include "master/capture/turns/turns.h"
#include "master/os/host.h"
#include "tools/base/log.h"

#include <inttypes.h>

/* Looks come further and further apart, up to the first of these if others are ready. */
#define LONGEST_GAP_NS (10 * MILLISECOND_NS)
#define LONGEST_LONELY_GAP_NS (40 * MILLISECOND_NS)
#define LONELY_DELAY_NS MILLISECOND_NS
#define LEAST_RUN_NS (MILLISECOND_NS / 10)

/* Dry runs that find work may take this share of the time, and this much at once. */
#define DRY_RUN_SHARE 64
#define DRY_RUN_BURST_NS (4 * MILLISECOND_NS)

/* A loop that is taken for work may be a wait after all, so even a long turn has a bound. */
#define LONG_TURN_FACTOR 40

enum {
    /* A thread that was seen to work is taken to go on for this many looks that tell nothing. */
    LOOKS_IN_DOUBT = 3,
};

uint64_t looks_next_ns(const struct process *p)
{
    const struct memory_group *group = p->memory_group;
    if (group->ready != NULL)
        return MIN(group->next_look_ns,
                   group->last_look_ns + MAX(LONGEST_GAP_NS, group->shortest_turn_ns));
    return spins_are_wanted(p) && !group->rest.lets_spin ? group->next_look_ns + LONELY_DELAY_NS
                                                         : UINT64_MAX;
}

/* A thread that has woken is soon given the turn. Threads that compute change at the boundaries
 * that are due in any case. */
static uint64_t find_longest_turn_ns(const struct process *p, bool is_busy)
{
    const struct pacing *pacing = &p->tree->scheduler->pacing;
    const uint64_t turn_ns = pacing_turn_ns(pacing);
    return is_busy && p->memory_group->ready_as[READY_WOKEN] == 0
               ? MIN(pacing_slice_ns(pacing), LONG_TURN_FACTOR * turn_ns)
               : turn_ns;
}

/* With no time to spare for a dry run, the thread is taken to work, as the last ones have. */
struct dry_run looks_foresee(const struct thread *t)
{
    static const char *const verdicts[] = {"cannot be foreseen", "works", "tallies", "spins",
                                           "repeats"};
    struct memory_group *group = t->process->memory_group;
    const uint64_t now = now_ns();
    if (group->dry_runs_paid_ns > now + DRY_RUN_SHARE * DRY_RUN_BURST_NS)
        return (struct dry_run){.prospect = PROSPECT_WORKS};
    const uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const struct dry_run loop = dry_run_find_loop(t);
    if (loop.site == 0)
        group->dry_runs_paid_ns = MAX(group->dry_runs_paid_ns, now) +
                                  DRY_RUN_SHARE * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    LOG(LOG_THREADS, "%d: is looked at, at %#llx: it %s, as far as %#" PRIx64, t->tracee.pid,
        t->tracee.regs.rip, verdicts[loop.prospect], loop.last_pc);
    return loop;
}

static bool is_trapped(const struct thread *t, guest_addr site)
{
    const struct patch *known = patches_find(process_patches(t->process), site);
    return known != NULL && known->kind == PATCH_SPIN && known->is_laid;
}

/* Returns whether the thread waits, and no trap will stop it. A new site takes a boundary before
 * it can be laid, and so ends the turn. */
static bool take_loop(struct thread *t, const struct dry_run *loop, bool is_stuck)
{
    if (is_trapped(t, loop->site))
        return false;
    t->process->memory_group->turn_is_over |= loop->site != 0 && spins_add_loop(t, loop);
    return loop->site != 0 || is_stuck;
}

void looks_name_last_loop(const struct thread *t)
{
    const struct dry_run loop =
        process_runs_alone(t->process) ? (struct dry_run){0} : dry_run_find_loop(t);
    if (loop.site != 0)
        journalling_name_spin_site(t, loop.site, loop.length,
                                   is_trapped(t, loop.site)     ? SPIN_IS_TRAPPED
                                   : loop.watches_shared_memory ? SPIN_POLLS
                                                                : SPIN_UNKNOWN);
}

/* How long the thread has run since the last look. On a busy machine that is far less than the time
 * which has passed, and it would seem stuck, or to make no calls. The kernel may keep no figures.
 */
static uint64_t measure_run_ns(const struct thread *t, uint64_t now)
{
    struct memory_group *group = t->process->memory_group;
    char text[128];
    read_text(text, sizeof text, "/proc/%d/schedstat", t->tracee.pid);
    const uint64_t before_ns = group->last_ran_ns, passed_ns = now - group->last_look_ns;
    group->last_ran_ns = number_after(text, "", 10, 0);
    if (group->last_seen.pc == 0)
        return MIN(passed_ns, FIRST_LOOK_NS);
    return group->last_ran_ns != 0 ? group->last_ran_ns - before_ns : passed_ns;
}

void looks_take(struct thread *t)
{
    struct process *p = t->process;
    struct memory_group *group = p->memory_group;
    if (now_ns() < looks_next_ns(p))
        return;
    const uint64_t ran_ns = measure_run_ns(t, now_ns());
    group->turn_ran_ns += ran_ns;
    if (ran_ns < LEAST_RUN_NS && group->last_seen.pc != 0) {
        group->last_look_ns = now_ns();
        group->next_look_ns =
            group->last_look_ns + MIN(group->last_look_ns - group->turn_start_ns, LONGEST_GAP_NS);
        return;
    }
    const struct registers seen = tracee_convert_registers(&t->tracee.regs);
    const bool is_stuck =
        group->last_seen.pc != 0 && memcmp(seen.gpr, group->last_seen.gpr, sizeof seen.gpr) == 0;
    bool is_busy = true, waits = false;
    if (!group->turn_is_over && group->rest.lets_spin && group->ready_as[READY_WOKEN] == 0) {
        /* A true wait may have followed the delay. */
        waits = !group->rest.needs_cpu_time && looks_foresee(t).prospect == PROSPECT_REPEATS;
    } else if (!group->turn_is_over) {
        const struct dry_run loop = looks_foresee(t);
        is_busy = loop.prospect == PROSPECT_WORKS ||
                  (loop.prospect == PROSPECT_UNKNOWN && group->busy_looks > 0);
        group->busy_looks =
            loop.prospect == PROSPECT_WORKS ? LOOKS_IN_DOUBT : group->busy_looks - is_busy;
        waits = take_loop(t, &loop, is_stuck);
    }
    const uint64_t now = now_ns(), held_ns = now - group->turn_start_ns;
    const uint64_t left_ns = group->ready != NULL
                                 ? excess(find_longest_turn_ns(p, is_busy), group->turn_ran_ns)
                                 : LONGEST_LONELY_GAP_NS;
    group->turn_is_over |= group->ready != NULL && (waits || left_ns == 0);
    group->last_seen = seen;
    group->last_look_ns = now;
    group->next_look_ns = now + MAX(FIRST_LOOK_NS, MIN(held_ns, left_ns));
}
