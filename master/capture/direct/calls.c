/* The system calls of a direct process. They are the program's own, made with its registers. */
#include "master/capture/direct/direct.h"

#include "master/capture/boundaries/boundaries.h"
#include "master/capture/fallbacks/fallbacks.h"
#include "master/capture/lifecycle/lifecycle.h"
#include "master/capture/process/limits.h"
#include "master/capture/residence/residence.h"
#include "master/capture/stops/stops.h"
#include "master/capture/stub/stub.h"
#include "master/capture/transparency/call_state.h"
#include "master/capture/transparency/own_code.h"
#include "master/capture/transparency/restarts.h"
#include "master/capture/transparency/settings.h"
#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/turns.h"
#include "master/os/executable.h"
#include "master/os/processor.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static bool may_replace_image(const struct thread *t)
{
    const bool is_at = t->call.number == SYS_execveat;
    char path[CALL_PATH_BYTES];
    call_file_path(&t->tracee, is_at ? (int)t->call.args[0] : AT_FDCWD, t->call.args[is_at], path);
    return executable_inspect(path) != EXECUTABLE_ABSENT;
}

/* Why the interval must end before the call, or REASON_NONE. */
static enum reason find_reason_to_end(const struct thread *t)
{
    const struct process *p = t->process;
    switch (t->rule.handling) {
    case HANDLE_EXIT:
        return t->call.number == SYS_exit && p->thread_count > 1 ? REASON_NONE : REASON_EXIT;
    case HANDLE_EXEC:
        return may_replace_image(t) ? REASON_EXEC : REASON_NONE;
    case HANDLE_CLONE: /* the child inherits what is known at the end of an interval */
        return !(t->call.args[CLONE_FLAGS] & CLONE_THREAD) &&
                       (scheduler_hands_down_at_forks(p->tree->scheduler) ||
                        fallback_lapses_at_fork(t))
                   ? REASON_FORK
                   : REASON_NONE;
    default:
        return REASON_NONE;
    }
}

/* Whether the call would show the lane to the program, or change its mapping. */
static bool meets_lane(const struct thread *t)
{
    const struct call *call = &t->call;
    if (t->rule.transfer.from != 0)
        return t->process->direct.maps_fd == (int)call->args[t->rule.transfer.from - 1] + 1 &&
               !t->process->direct.keeps_lane;
    if (call->number == SYS_mmap && !(call->args[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)))
        return false;
    const bool names_pages = t->rule.handling == HANDLE_MAPPING || call->number == SYS_madvise ||
                             call->number == SYS_msync || call->number == SYS_mincore;
    return names_pages && (ranges_overlap(own_code_find_remapped(call, false), LANE_SPAN) ||
                           ranges_overlap(own_code_find_remapped(call, true), LANE_SPAN));
}

static void note_opened_file(const struct thread *t)
{
    const struct call *call = &t->call;
    struct direct *direct = &t->process->direct;
    char name[256] = "";
    if (call->number == SYS_close && direct->maps_fd == (int)call->args[0] + 1)
        direct->maps_fd = 0;
    if ((call->number != SYS_open && call->number != SYS_openat) || call_failed(call))
        return;
    tracee_read_some(&t->tracee, call->args[call->number == SYS_openat], name, sizeof name - 1);
    if (g_str_has_suffix(name, "maps") && g_str_has_prefix(name, "/proc/"))
        direct->maps_fd = (int)call->result + 1;
}

static void prepare_call(struct thread *t)
{
    struct mapping_state *mappings = &t->process->mappings;
    if (meets_lane(t))
        attaching_undo(t);
    if (t->call.number == SYS_mlockall) /* it would fill all of the lane */
        syscall_rule_skip(&t->rule, 0);
    t->plan = t->rule.handling == HANDLE_MAPPING
                  ? mapping_call_plan(mappings, &t->tracee, &t->call)
                  : file_call_plan_use(&mappings->views, &t->tracee, t->rule.file, &t->call);
    fallbacks_plan_call(t);
    stub_note_mapped_file(t->process->tree);
    signal_state_begin_call(t);
    unsupported_begin_call(t);
    stops_adapt_call(t);
    sandboxes_begin_call(t);
    if (t->rule.handling == HANDLE_MAPPING && limits_lane_is_in_the_way(t))
        boundary_release_at_call(t, "needs the addresses that its lane takes under `ulimit -v`");
}

void calls_begin(struct thread *t)
{
    struct process *p = t->process;
    unsupported_enter_call(t);
    if (p->mode == MODE_DIRECT && t->rule.handling == HANDLE_EXEC)
        stops_enter_exec(t);
    if (p->mode != MODE_DIRECT)
        return;
    if (t->call.number == SYS_exit && p->thread_count > 1) {
        lifecycle_exit_thread(t);
        return;
    }
    prepare_call(t);
    if (p->mode != MODE_DIRECT)
        return;
    if (p->direct.interval == NULL && fallback_lapses_at_fork(t))
        fallback_return_in_call(t);
    if (t->rule.handling == HANDLE_SKIP)
        call_skip(&t->tracee);
    if (pauses_begin(t)) {
        turn_withdraw(t);
        thread_park(t, PARKED_FOR_OTHERS);
    } else {
        tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
    }
}

void calls_on_entry(struct thread *t, bool was_interrupted)
{
    struct process *p = t->process;
    const uint64_t number = t->tracee.regs.orig_rax;
    if (number == SYS_prctl || number == SYS_execve || number == SYS_execveat)
        t->visit.reads_counter = false; /* these may bring the trap back */
    self_traps_set(!t->visit.reads_counter);

    t->tracee.at_syscall_entry = true;
    signal_state_stop_holding(t);
    /* An empty injection uses up the interruption, which would end the call with EINTR. */
    if (was_interrupted &&
        (tracee_begin_injection(&t->tracee, 0) != 0 || tracee_end_injection(&t->tracee) != 0))
        return;
    if (t->call_state == CALL_INTERRUPTED) {
        restarts_go_on(t);
        sandboxes_restart_call(t);
        tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
        return;
    }

    call_state_enter(t);
    const enum reason reason = p->direct.interval != NULL ? find_reason_to_end(t) : REASON_NONE;
    if (reason != REASON_NONE && residence_is_live(p)) {
        t->call_state = CALL_NONE;
        direct_end_interval(t, ERRAND_END_AT_CALL, reason, t->call.number);
        return;
    }
    if (reason != REASON_NONE)
        residence_seal(p, reason, t->call.number);
    p->tree->stats->syscalls++;
    affinity_note_call(&t->affinity, t->tracee.pid, p->thread_count);
    calls_begin(t);
}

static void finish_call(struct thread *t)
{
    struct process *p = t->process;
    call_state_settle(t);
    t->call_state = CALL_NONE;
    stops_log_call(t);
    sharers_finish_call(t);
    if (t->rule.handling == HANDLE_MAPPING) {
        mapping_call_finish(&p->mappings, &t->tracee, &t->call, t->plan.file, NULL);
        vforks_pass_mappings_on(p);
    }
    if (t->call.number == SYS_set_tid_address)
        t->tid_address = t->call.args[0];
    note_opened_file(t);
    if (!t->image_replaced) {
        notes_introduce(t);
        code_notes_finish_call(t);
        notes_add(p, (struct note){NOTE_RETURN, .call = stops_describe_call(&t->call)});
    }
    pauses_end(t);
}

void calls_end_interrupted(struct thread *t)
{
    restarts_call_off(t);
    finish_call(t);
}

static void start_image(struct thread *t)
{
    residence_seal(t->process, REASON_EXEC, t->call.number);
    stops_start_image(t);
    if (thread_is_followed(t))
        stops_go_on(t);
}

void calls_on_exit(struct thread *t)
{
    struct process *p = t->process;
    if (restarts_call(t)) {
        direct_go_on(t);
        return;
    }
    finish_call(t);
    signal_state_finish_call(t);
    if (t->image_replaced) {
        start_image(t);
        return;
    }
    const int err = call_state_is_foreign_rseq(t) ? rseq_unregister(&t->rseq, &t->tracee) : 0;
    if (err)
        release_after_failure(t, 0, "take its rseq area away", err);
    if (p->mode == MODE_DIRECT)
        unsupported_finish_call(t);
    if (p->mode != MODE_DIRECT)
        return;

    t->visit.is_fresh_from_signal = t->call.number == SYS_rt_sigreturn;
    t->visit.must_settle = !t->visit.is_fresh_from_signal && t->call.result != -EINTR;
    if (p->direct.mailbox != NULL) /* the tool hears of the return before anything else happens */
        p->direct.mailbox->wants_yield = direct_has_business(p);
    direct_go_on(t);
}
