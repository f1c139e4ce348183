/* The stop at a spin site: journals the pass, and passes the turn on. */
#include "master/capture/stops/stops.h"

#include "master/capture/boundaries/boundaries.h"
#include "master/capture/inputs/rdtsc_loop.h"
#include "master/capture/spins/spins.h"
#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/journalling.h"
#include "master/capture/turns/turns.h"
#include "master/os/host.h"
#include "master/os/processor.h"

enum {
    /* More in a row are no back-off, but a delay. */
    PAUSES_AT_A_STOP = 2048,
};

/* A loop may pause many times between two looks at memory, and the turn should pass only before a
 * look. Returns the passes of the site at which that leaves the thread. */
static uint32_t carry_out_further_pauses(struct thread *t, const struct instruction *site,
                                         bool *is_delay)
{
    static guest_addr passed[PAUSES_AT_A_STOP];
    struct patches *patches = process_patches(t->process);
    struct rdtsc_loop loop;
    size_t count = 1;
    passed[0] = site->pc;
    rdtsc_loop_open(&loop, patches, &t->tracee, site);
    for (const struct instruction *next;
         count < PAUSES_AT_A_STOP && (next = rdtsc_loop_advance(&loop, &t->tracee)) != NULL;) {
        t->tracee.regs.rip = instruction_end(next);
        passed[count++] = next->pc;
    }
    t->process->tree->stats->stops_spared += count - 1;
    t->spin_site = passed[count - 1];
    *is_delay = count == PAUSES_AT_A_STOP;
    uint32_t passes = 0;
    for (size_t i = 0; i < count; i++)
        passes += passed[i] == t->spin_site;
    return passes;
}

/* A held signal is let in here, since the traps would cut short any advance to a block's start. */
static void go_on(struct thread *t, bool is_waiting)
{
    const struct memory_group *group = t->process->memory_group;
    const bool takes_signal = t->signals.held_mask != 0 && now_ns() >= t->signals.hold_until_ns;
    const bool passes_turn = is_waiting || turn_is_due_at_call(group) || t->owes_stop;
    if (takes_signal || passes_turn)
        signal_state_stop_holding(t);
    if (takes_signal)
        signal_state_note_stop_point(t, STOPPED_AT_BLOCK);
    if (passes_turn && !takes_signal)
        turn_pass(t, is_waiting ? READY_SPINNING : READY_PREEMPTED);
    else
        stops_resume(t, 0);
}

void stops_on_spin_site(struct thread *t, const struct instruction *site)
{
    struct process *p = t->process;
    struct evaluation e = {.registers = tracee_convert_registers(&t->tracee.regs)};
    self_traps_set(true);
    if ((e.registers.flags & FLAG_TF) || !instruction_evaluate(site, &e)) {
        patches_drop(process_patches(p), &t->tracee, PATCH_SPIN,
                     (struct range){site->pc, site->pc + 1});
        stops_resume(t, 0);
        return;
    }
    t->tracee.regs.rip = e.registers.pc;
    t->tracee.regs.eflags &= ~(uint64_t)FLAG_RF;
    t->spins_in_a_row = t->spin_site == site->pc ? t->spins_in_a_row + 1 : 1;
    t->spin_site = site->pc;
    const bool has_passed = instruction_is_pause(site) || e.registers.pc == site->target;
    bool is_delay = false;
    const uint32_t passes = instruction_is_pause(site) && !p->tree->options->careful
                                ? carry_out_further_pauses(t, site, &is_delay)
                                : 1;
    tracee_store_registers(&t->tracee);
    const bool is_waiting = has_passed && spins_is_waiting(t) && !is_delay;
    p->memory_group->rest.lets_spin |= is_delay;
    p->tree->stats->spins++;
    if (has_passed)
        journalling_put_spin(t, passes);
    if (!is_waiting && !is_delay)
        spins_note_idle_stop(t, t->spin_site);
    if (!has_passed) {
        stops_resume(t, 0);
        return;
    }
    affinity_note_call(&t->affinity, t->tracee.pid, t->process->thread_count);
    boundary_pass_if_due(t);
    if (thread_is_followed(t))
        go_on(t, is_waiting);
}
