/* When all ready threads spin in vain, they wait for one that sleeps, and more passes would only
 * add to the counts. So the group rests between their turns, as if the kernel had nothing to run.
 *
 * But a loop may also end by itself, after so many passes or so much CPU time. Such a loop is
 * let spin once the rests have lasted too long, and the next gets less patience. */
#include "master/capture/spins/dry_run.h"
#include "master/capture/turns/turns.h"
#include "master/os/host.h"
#include "master/os/signals.h"
#include "tools/base/log.h"

#define SHORTEST_REST_NS (MILLISECOND_NS / 20)
#define LONGEST_REST_NS (2 * MILLISECOND_NS)
#define PATIENCE_NS (20 * MILLISECOND_NS)
#define PATIENCE_WITH_PROCESSES_NS (4 * SECOND_NS)
#define SURELY_FRUITFUL_NS MILLISECOND_NS /* a turn that was longer has done more than one pass */

enum {
    MOST_IMPATIENCE = 16,
    MOST_TRUST = 127,
};

uint64_t rests_until_ns(const struct memory_group *group)
{
    return group->ready_as[READY_SPINNING] == group->ready_count ? group->rest.until_ns : 0;
}

static void end_rests(struct rest *rest, bool has_paid)
{
    const unsigned impatience = rest->impatience - (has_paid && rest->impatience > 0);
    *rest = (struct rest){.impatience = impatience};
}

static void let_spin(struct rest *rest, const struct thread *t, bool needs_cpu_time)
{
    LOG(LOG_THREADS, "%d: is let spin", t->tracee.pid);
    *rest = (struct rest){.impatience = MIN(rest->impatience + 2, MOST_IMPATIENCE),
                          .lets_spin = true,
                          .needs_cpu_time = needs_cpu_time};
}

/* Such a timer stands still while the group rests. A CPU clock has a negative number. */
static bool may_have_cpu_timer(const struct process *p)
{
    const uint64_t signals = SIGNAL_BIT(SIGVTALRM) | SIGNAL_BIT(SIGPROF) | SIGNAL_BIT(SIGXCPU);
    g_autofree char *status = read_status(p->pid);
    char timers[PAGE_BYTES];
    read_text(timers, sizeof timers, "/proc/%d/timers", p->pid);
    return (number_after(status, "\nSigCgt:", 16, 0) & signals) || strstr(timers, "ClockID: -");
}

/* For a thread whose turn will most likely be in vain. */
static void rest_or_let_spin(struct thread *t, enum prospect prospect, uint64_t patience_ns)
{
    struct memory_group *group = t->process->memory_group;
    struct rest *rest = &group->rest;
    const uint64_t now = now_ns();
    if (rest->futile_turns % group->ready_count == 0 &&
        rest->futile_turns > 2 * group->ready_count) {
        rest->since_ns = rest->since_ns != 0 ? rest->since_ns : now;
        rest->until_ns = now + CLAMP((now - rest->since_ns) / 4, SHORTEST_REST_NS, LONGEST_REST_NS);
    }
    if (rest->since_ns != 0 && now - rest->since_ns >= patience_ns >> rest->impatience &&
        (prospect != PROSPECT_REPEATS || may_have_cpu_timer(t->process)))
        let_spin(rest, t, prospect == PROSPECT_REPEATS);
    else
        t->has_futile_turn = prospect >= PROSPECT_SPINS;
}

/* A tally is no news to the others if the thread keeps it in each pass of its wait. A search may
 * come to a `pause` on its way round. */
static bool only_tallies(const struct thread *t, const struct dry_run *pass,
                         const struct patch *site)
{
    if (pass->prospect != PROSPECT_TALLIES)
        return false;
    if (site == NULL)
        return t->process->mode == MODE_DIRECT && pass->site == t->spin_site &&
               pass->length == t->visit.spin_length;
    const bool is_round = pass->site == site->range.start;
    return site->spin.searches ? !is_round || !pass->moves_on
                               : is_round && pass->length == site->spin.length;
}

void rests_note_turn(struct thread *t)
{
    struct memory_group *group = t->process->memory_group;
    struct rest *rest = &group->rest;
    /* A snapshot or a busy machine makes even a futile turn long. */
    const bool has_worked = t->last_turn_ns > SURELY_FRUITFUL_NS && !t->has_futile_turn;
    t->has_futile_turn = false;
    if (t->readiness != READY_SPINNING || has_worked) {
        end_rests(rest, t->readiness == READY_WOKEN && rest->since_ns != 0);
        return;
    }
    rest->lets_spin = false;
    if (rest->trusted_turns > 0) {
        rest->trusted_turns--;
        return;
    }
    if (++rest->futile_turns <= group->ready_count) /* each may have news from before */
        return;
    const struct patch *site = patches_find(process_patches(t->process), t->spin_site);
    const bool watches_shared_memory = site != NULL && site->spin.watches_shared_memory;
    const struct dry_run pass = dry_run_pass(t, watches_shared_memory);
    const enum prospect prospect = only_tallies(t, &pass, site) ? PROSPECT_SPINS : pass.prospect;
    if (prospect == PROSPECT_WORKS || (prospect < PROSPECT_SPINS && group->ready_count > 1)) {
        /* Threads that keep each other busy should seldom pay for a dry run. */
        const unsigned trust = rest->since_ns == 0 ? MIN(2 * rest->trust + 1, MOST_TRUST) : 0;
        end_rests(rest, false);
        rest->trust = rest->trusted_turns = trust;
        return;
    }
    rest_or_let_spin(t, prospect, watches_shared_memory ? PATIENCE_WITH_PROCESSES_NS : PATIENCE_NS);
}
