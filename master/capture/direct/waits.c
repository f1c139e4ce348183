/* A thread that spins waits for one that is kept from running, so it should give up its turn. The
 * lane offers that at a `pause`, and at the branch of each loop that a look has found to be a wait.
 * A dry run has the last word. A wrong verdict costs time, and no exactness. */
#include "master/capture/direct/direct.h"

#include "master/capture/residence/residence.h"
#include "master/capture/spins/dry_run.h"
#include "master/capture/turns/turns.h"
#include "master/os/host.h"

enum {
    SPINS_FOR_AN_EXAMINATION = 8,
};

/* The lane counts the site's passes from then on, to the end of the interval. */
static void name_site(struct thread *t, const struct dry_run *loop)
{
    t->spin_site = loop->site;
    t->visit.spin_length = loop->length;
    notes_add(t->process, (struct note){NOTE_SPIN_SITE, .spin = {loop->site, loop->length}});
}

bool waits_look(struct thread *t)
{
    struct memory_group *group = t->process->memory_group;
    const uint64_t now = now_ns();
    if (now < group->next_look_ns || group->rest.lets_spin)
        return false;
    group->next_look_ns = now + MAX(FIRST_LOOK_NS, now - group->turn_start_ns);
    const struct dry_run loop = looks_foresee(t);
    if (loop.site != 0)
        name_site(t, &loop);
    t->visit.works &= loop.site == 0;
    return loop.site != 0;
}

bool waits_confirm(struct thread *t)
{
    t->process->tree->stats->spins++;
    if (t->visit.spins++ % SPINS_FOR_AN_EXAMINATION != 0)
        return true;
    const struct dry_run pass = dry_run_pass(t, false);
    if (pass.prospect >= PROSPECT_TALLIES)
        name_site(t, &pass);
    t->visit.works = pass.prospect == PROSPECT_WORKS;
    t->visit.spins *= !t->visit.works;
    return !t->visit.works;
}

bool waits_are_heeded(const struct thread *t)
{
    const struct memory_group *group = t->process->memory_group;
    return group->ready != NULL && !group->rest.lets_spin && !t->visit.works;
}
