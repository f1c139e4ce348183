/* The delivery of a signal. The kernel builds the frame in the master; that is journalled, or the
 * next slice starts at the handler. A signal that comes at an arbitrary instruction is held until a
 * system call, or until the thread has been advanced to the start of a block. */
#include "master/capture/stops/stops.h"

#include "master/capture/boundaries/boundaries.h"
#include "master/capture/transparency/delivery.h"
#include "master/capture/transparency/settings.h"
#include "master/capture/transparency/signal_state.h"
#include "master/os/host.h"
#include "tools/base/log.h"

#include <sys/syscall.h>
#include <sys/ucontext.h>

enum {
    /* Between two held signals, the program runs for this many times a snapshot's cost. */
    HOLD_FACTOR = 4,
};

static void hold(struct thread *t, const siginfo_t *info)
{
    const int signal = info->si_signo;
    struct signal_state *state = &t->signals;
    LOG(LOG_SIGNALS, "%d: signal %d is held at %#llx", t->tracee.pid, signal, t->tracee.regs.rip);
    if (state->held_mask == 0)
        state->hold_until_ns =
            stats_slice(t->process->tree->stats, t->process->interval->entry)->master_start_ns +
            HOLD_FACTOR * t->process->last_snapshot_ns;
    signal_state_hold(t, state->held_mask | ~FAULT_SIGNALS | SIGNAL_BIT(signal));
    stops_resume(t, signal_state_put_back(t, info));
}

/* `may_inject` is false while a call's own signal mask may be in force. */
static void deliver(struct thread *t, int signal, struct end_record *end, bool may_inject)
{
    const int first = signal;
    signal = delivery_enter_handler(t, signal);
    const bool is_fatal = signal > 0;
    if (signal == 0) {
        end->signal_frame = delivery_find_frame(&t->tracee);
        boundary_at_handler(t, end, first);
        signal_state_note_stop_point(t, STOPPED_AT_RECORD);
    } else if (signal > 0 && t->process->interval != NULL) {
        boundary_at_death(t, end, signal, may_inject);
        signal = may_inject ? 0 : signal;
    }
    if (is_fatal && thread_is_followed(t))
        signal = settings_prepare_death(t, signal);
    if (signal >= 0)
        stops_resume(t, signal);
}

void stops_on_signal(struct thread *t, const siginfo_t *info)
{
    info = delivery_note_sender(t, info);
    struct tracee *tracee = &t->tracee;
    int signal = info->si_signo;
    enum stop_point stop_point = signal_state_stop_point(t);
    t->signals.stop_point = STOPPED_ANYWHERE;

    bool is_harmless = signal_state_note_arrival(t, signal);
    if (is_harmless || delivery_send_on(t, info)) {
        LOG(LOG_SIGNALS, "%d: signal %d runs no handler in this thread", t->tracee.pid, signal);
        signal = is_harmless && (STOP_SIGNALS & SIGNAL_BIT(signal)) ? signal : 0;
        /* Until the call starts again, its own mask does not keep other signals back. */
        if (t->call_state == CALL_INTERRUPTED && t->rule.has_own_mask && signal == 0)
            signal_state_hold_until_call(t);
        signal_state_note_stop_point(t, stop_point);
        stops_resume(t, signal);
        return;
    }

    struct end_record end = {.kind = END_AT_ONCE};
    bool is_from_timer = info->si_code == SI_TIMER || info->si_code == SI_KERNEL;
    bool after_call = (int64_t)tracee->regs.orig_rax >= 0 || t->call_state == CALL_INTERRUPTED;
    if ((FAULT_SIGNALS & SIGNAL_BIT(signal)) && info->si_code > 0 && !after_call) {
        end.kind = END_AT_FAULT;
        end.fault_address = (guest_addr)info->si_addr;
    } else if (stop_point == STOPPED_AT_BLOCK) {
        end.kind = END_AT_SIGNATURE;
    } else if (!after_call && t->process->interval != NULL &&
               (stop_point == STOPPED_ANYWHERE || is_from_timer)) {
        /* A fast timer would otherwise keep the program from ever leaving its handler. */
        hold(t, info);
        return;
    }
    signal_state_stop_holding(t);
    if (t->call_state == CALL_INTERRUPTED)
        stops_end_interrupted_call(t);
    bool was_interrupted = after_call && is_interruption((int64_t)tracee->regs.rax);
    if (tracee_capture(tracee, &end.state) == 0)
        deliver(t, signal, &end, !was_interrupted);
}
