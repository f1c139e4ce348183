#include "master/capture/transparency/restarts.h"

#include "master/capture/transparency/call_state.h"
#include "master/capture/transparency/own_code.h"
#include "master/capture/transparency/signal_state.h"
#include "master/os/host.h"
#include "tools/base/log.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static void report_owed_error(struct thread *t)
{
    const struct owed_error owed = t->owed_error;
    const struct transfer transfer = t->rule.transfer;
    if (transfer.shape == MOVES_NOTHING || transfer_descriptor(transfer, t->call.args) != owed.fd)
        return;
    t->owed_error.result = 0;
    if (descriptor_inode(&t->tracee, owed.fd) == owed.inode)
        t->rule = (struct syscall_rule){.handling = HANDLE_SKIP, .skip_result = owed.result};
}

static bool asks_to_linger(const struct thread *t)
{
    struct linger linger;
    return tracee_read(&t->tracee, t->call.args[3], &linger, sizeof linger) == 0 &&
           linger.l_onoff != 0 && linger.l_linger != 0;
}

/* A close that lingers cannot be made again, as its descriptor is gone. So let no signal end it. */
static void shelter_close(struct thread *t)
{
    int fd = (int)t->call.args[t->call.number == SYS_close ? 0 : 1];
    if (t->call.number == SYS_close_range || descriptor_kind(&t->tracee, fd) == DESCRIPTOR_SOCKET)
        signal_state_hold_ignored(t);
}

void restarts_note_entry(struct thread *t)
{
    struct process *p = t->process;
    struct restart *r = &t->restart;
    *r = (struct restart){.wakings = p->wakings, .job_stops = p->job_stops};
    timeout_begin(&r->timeout, &t->tracee, &t->call, &t->rule);
    remainder_note_entry(&r->remainder, &t->tracee, &t->call, t->rule.transfer);
    if (t->owed_error.result != 0)
        report_owed_error(t);
    if (t->rule.closes)
        p->plain_input = 0;
    if (t->rule.closes && p->tree->has_lingering_sockets)
        shelter_close(t);
    if (t->rule.sets_linger)
        p->tree->has_lingering_sockets |= asks_to_linger(t);
    if (t->rule.sets_low_water_mark)
        p->tree->has_low_water_marks |=
            t->call.number != SYS_ioctl || descriptor_modes_set_mark(&t->tracee, t->call.args[2]);
}

static void set_result(struct thread *t, int64_t result)
{
    t->call.result = result;
    t->tracee.regs.rax = (uint64_t)result;
    t->tracee.regs.orig_rax = t->call.before.gpr[RAX];
    tracee_store_registers(&t->tracee);
}

/* The call keeps `result`, in case a handler ends it after all. Returns true. */
static bool rewind_call(struct thread *t, int64_t result)
{
    t->call.result = result;
    tracee_back_out_of_call(&t->tracee);
    return true;
}

/* The kernel acts on a restart code only on its way from a signal, and a call that we have injected
 * since may have used that way up. */
static bool restart_as_kernel_would(struct thread *t)
{
    const uint64_t number_for_int_0x80 = 0;
    if (t->call.result == RESTART_FROM_BLOCK)
        t->tracee.regs.orig_rax = t->call.number == -1 ? number_for_int_0x80 : SYS_restart_syscall;
    return rewind_call(t, t->call.result);
}

/* Where threads take no turns, another may be stopped at a signal that we have yet to hear of. */
static bool is_any_at_signal(const struct process *p)
{
    siginfo_t info;
    EACH_NODE (t, !process_has_tool(p) ? p->threads : NULL) {
        if (ptrace(PTRACE_GETSIGINFO, t->tracee.pid, NULL, &info) == 0 && info.si_signo != SIGTRAP)
            return true;
    }
    return false;
}

/* Whatever woke the thread is still pending, or another thread has taken it since. */
static bool was_woken(const struct thread *t)
{
    return t->restart.wakings != t->process->wakings || signal_state_are_queued(t) ||
           is_any_at_signal(t->process);
}

/* Short reads are common, and must cost nothing. Few can be a signal's doing: those that wait for
 * a certain amount, and those of a device that fills whole pages until a signal comes. */
static bool may_wait_for_more(struct thread *t)
{
    struct process *p = t->process;
    const struct transfer transfer = t->rule.transfer;
    const int flags = transfer_flags(transfer, t->call.args);
    bool has_file_flags = t->call.number == SYS_preadv2 || t->call.number == SYS_pwritev2;
    if (transfer.shape == MOVES_NOTHING || (flags & (MSG_DONTWAIT | MSG_WAITFORONE)) ||
        (has_file_flags && (t->call.args[5] & RWF_NOWAIT)))
        return false;
    if (transfer.to != 0 || transfer.from == 0 || transfer.shape == MOVES_MESSAGES ||
        (flags & MSG_WAITALL) || p->tree->has_low_water_marks)
        return true;
    const int fd = transfer_descriptor(transfer, t->call.args);
    if (transfer.flags != 0 || t->call.result % PAGE_BYTES != 0 || p->plain_input == fd + 1 ||
        !remainder_exists(&t->tracee, &t->call, transfer))
        return false;
    if (descriptor_kind(&t->tracee, fd) == DESCRIPTOR_GENERATOR)
        return true;
    p->plain_input = fd + 1;
    return false;
}

static bool begins_remainder(struct thread *t)
{
    const struct transfer transfer = t->rule.transfer;
    if (!may_wait_for_more(t) || !remainder_exists(&t->tracee, &t->call, transfer) || !was_woken(t))
        return false;
    /* A peek has taken nothing, and so starts over. */
    if (transfer_flags(transfer, t->call.args) & MSG_PEEK)
        return (t->call.args[transfer.flags] & MSG_WAITALL) && rewind_call(t, t->call.result);
    remainder_begin(&t->restart.remainder, &t->tracee, &t->call);
    t->restart.has_just_moved = true;
    return rewind_call(t, t->call.result);
}

/* A call that has moved some data leaves a connection's error for the next call to report. A step
 * that has moved none uses it up, so we report it in the kernel's place. */
static void keep_error(struct thread *t)
{
    const struct descriptor *d = &t->restart.descriptor;
    const int64_t result = t->call.result;
    if (result >= 0 || result == -EAGAIN || result == -EPIPE || result == -EFAULT ||
        d->kind != DESCRIPTOR_SOCKET || d->is_local)
        return;
    int fd = transfer_descriptor(t->rule.transfer, t->call.args);
    t->owed_error = (struct owed_error){descriptor_inode(&t->tracee, fd), fd, (int)result};
}

static bool continues_remainder(struct thread *t)
{
    struct restart *r = &t->restart;
    bool was_interrupted = is_interruption(t->call.result);
    if (!was_interrupted && r->remainder.step != STEP_NONE)
        keep_error(t);
    enum step_outcome outcome =
        remainder_end_step(&r->remainder, &t->tracee, &t->call, t->rule.transfer);
    if (t->call.result > 0)
        timeout_note_progress(&r->timeout, &t->rule, &r->descriptor);
    bool goes_on =
        was_interrupted || outcome == STEP_WAS_WHOLE || (outcome == STEP_WAS_SHORT && was_woken(t));
    if (goes_on && !timeout_has_run_out(&r->timeout))
        return rewind_call(t, (int64_t)r->remainder.done);
    set_result(t, (int64_t)r->remainder.done);
    return false;
}

/* Snapshots and slices count against the user's limit on processes, and the commit limit. */
static bool retries_clone(struct thread *t)
{
    struct tree *tree = t->process->tree;
    if (t->rule.handling != HANDLE_CLONE ||
        (t->call.result != -EAGAIN && t->call.result != -ENOMEM) || t->restart.has_restarted)
        return false;
    tree_wait_for_room(tree, &(uint64_t){0});
    return rewind_call(t, RESTART_ALWAYS);
}

/* A file system or a seccomp filter may answer EINTR of its own accord, and do so for ever. And
 * close is never repeated: its descriptor is gone even if it fails. */
static bool has_failed_for_tracing(const struct thread *t)
{
    const struct timeout_rule timeout = t->rule.timeout;
    return t->call.result == -EINTR && !t->rule.closes &&
           ((timeout.kind != TIMEOUT_NONE && !timeout_is_updated(timeout)) || was_woken(t));
}

/* Without tracing, the kernel would have dropped the signal before sigtimedwait could see it. */
static bool has_taken_ignored_signal(const struct thread *t)
{
    return t->call.number == SYS_rt_sigtimedwait && t->call.result > 0 &&
           signal_state_is_dropped_natively(t, (int)t->call.result);
}

/* When a handler ends a recvmmsg, the socket keeps that interruption as its next error. */
static bool reports_earlier_interruption(const struct thread *t)
{
    return t->call.number == SYS_recvmmsg && is_interruption(t->call.result) && !was_woken(t);
}

static bool decide_restart(struct thread *t)
{
    struct restart *r = &t->restart;
    if (r->remainder.done > 0)
        return continues_remainder(t);
    if (r->is_skipped) {
        set_result(t, r->skipped_result);
        return false;
    }
    if (reports_earlier_interruption(t))
        return false;
    if (has_taken_ignored_signal(t))
        t->call.result = -EINTR;
    if (is_interruption(t->call.result) && timeout_has_run_out(&r->timeout)) {
        timeout_empty_sets(&t->tracee, &t->rule);
        set_result(t, r->timeout.result);
        return false;
    }
    if (own_code_has_failed_call(t))
        return rewind_call(t, RESTART_ALWAYS);
    if (has_failed_for_tracing(t))
        return rewind_call(t, -EINTR);
    if (t->call.result > 0)
        return !timeout_has_run_out(&r->timeout) && begins_remainder(t);
    return is_restart_code(t->call.result) ? restart_as_kernel_would(t) : retries_clone(t);
}

bool restarts_call(struct thread *t)
{
    struct restart *r = &t->restart;
    t->call.result = (int64_t)t->tracee.regs.rax;
    if (t->call.number == SYS_rt_sigreturn || t->rule.handling == HANDLE_SKIP)
        return false;
    if (decide_restart(t)) {
        LOG(LOG_SYSCALLS, "%d: call %ld is to be restarted", t->tracee.pid, t->call.number);
        t->call_state = CALL_INTERRUPTED;
        return true;
    }
    if (r->has_restarted) {
        timeout_finish(&r->timeout, &t->tracee, &t->call, &t->rule);
        set_result(t, t->call.result);
    }
    scratch_free(&r->scratch, process_scratch(t->process));
    return false;
}

/* A call between two descriptors waits for its output; or if that is a pipe, for its input. */
static void study_descriptor(struct thread *t)
{
    struct restart *r = &t->restart;
    struct tracee *tracee = &t->tracee;
    struct transfer transfer = t->rule.transfer;
    if (transfer.from == 0 && transfer.to == 0 && r->remainder.done == 0)
        return;
    if (transfer.shape == MOVES_BETWEEN && r->remainder.done == 0 &&
        descriptor_kind(tracee, transfer_descriptor(transfer, t->call.args)) == DESCRIPTOR_PIPE)
        transfer.to = 0;
    const int fd = transfer_descriptor(transfer, t->call.args);
    const enum descriptor_kind kind = descriptor_kind(tracee, fd);
    if (kind != DESCRIPTOR_SOCKET && kind != DESCRIPTOR_DEVICE && r->remainder.done == 0)
        return;
    if (r->remainder.scratch == 0 && thread_may_inject(t) &&
        scratch_reserve(&r->scratch, process_scratch(t->process), tracee, REMAINDER_SCRATCH_BYTES))
        r->remainder.scratch = r->scratch.room.start;
    r->descriptor = descriptor_study(tracee, fd, transfer.to != 0, r->remainder.scratch);
    if (r->has_just_moved)
        timeout_note_progress(&r->timeout, &t->rule, &r->descriptor);
}

static void skip_call(struct thread *t)
{
    t->restart.is_skipped = true;
    t->restart.skipped_result = t->call.result;
    t->tracee.regs.rax = (uint64_t)t->call.result;
    call_skip(&t->tracee);
}

/* A driver, or a call that the table lacks, may have a timeout that we cannot know. */
static bool may_have_unknown_timeout(const struct thread *t)
{
    const struct syscall_rule *rule = &t->rule;
    const struct descriptor *d = &t->restart.descriptor;
    return rule->timeout.kind == TIMEOUT_NONE && !rule->has_own_mask &&
           d->kind != DESCRIPTOR_SOCKET && !d->is_terminal &&
           t->call.result != RESTART_FROM_BLOCK &&
           (t->call.result == -EINTR || rule->handling == HANDLE_CUT ||
            t->call.number == SYS_ioctl || d->kind == DESCRIPTOR_DEVICE);
}

void restarts_go_on(struct thread *t)
{
    struct process *p = t->process;
    struct restart *r = &t->restart;
    if (!r->has_restarted || r->has_just_moved)
        study_descriptor(t);
    t->call_state = CALL_ENTERED;
    r->has_restarted = true;
    r->has_just_moved = false;
    r->wakings = p->wakings;
    bool has_moved = r->remainder.done > 0;
    bool is_ended_by_stop = r->job_stops != p->job_stops && !is_restart_code(t->call.result);
    r->job_stops = p->job_stops;
    bool is_whole_peek = t->call.result > 0 && !has_moved && !r->descriptor.is_stream;
    if (is_ended_by_stop || is_whole_peek ||
        !timeout_take_over(&r->timeout, &t->tracee, &t->call, &t->rule, &r->descriptor,
                           has_moved) ||
        (has_moved && !remainder_begin_step(&r->remainder, &t->tracee, &t->call, t->rule.transfer,
                                            &r->descriptor)))
        skip_call(t);
    else if (r->timeout.deadline_ns != 0)
        p->next_timeout_ns = MIN(p->next_timeout_ns, r->timeout.deadline_ns);
    else if (may_have_unknown_timeout(t))
        signal_state_hold_ignored(t);
}

void restarts_take_over(struct thread *t)
{
    const struct user_regs_struct *regs = &t->tracee.regs;
    if ((int64_t)regs->orig_rax < 0 || (int64_t)regs->rax <= 0 || t->owes_stop)
        return;
    call_state_enter(t);
    t->call.result = (int64_t)regs->rax;
    t->rule.waiting = WAITS_IN_PLACE;
    t->process->wakings++;
    t->call_state = CALL_INTERRUPTED;
    if (!begins_remainder(t))
        t->call_state = CALL_NONE;
}

bool restarts_take_stop(struct thread *t)
{
    if (t->call_state == CALL_ENTERED)
        return restarts_call(t);
    if (t->call_state == CALL_NONE)
        return false;
    t->tracee.at_syscall_entry = true;
    signal_state_stop_holding(t);
    restarts_go_on(t);
    return true;
}

uint64_t restarts_poll(struct process *p)
{
    if (p->next_timeout_ns == UINT64_MAX || now_ns() < p->next_timeout_ns)
        return p->next_timeout_ns;
    p->next_timeout_ns = UINT64_MAX;
    EACH_NODE (t, p->threads) {
        const struct timeout *timeout = &t->restart.timeout;
        if (t->call_state != CALL_ENTERED || t->is_ready || t->is_detached ||
            timeout->deadline_ns == 0)
            continue;
        if (timeout_has_run_out(timeout))
            thread_wake(t);
        else
            p->next_timeout_ns = MIN(p->next_timeout_ns, timeout->deadline_ns);
    }
    return p->next_timeout_ns;
}

void restarts_call_off(struct thread *t)
{
    t->tracee.regs.rip = t->call.before.pc;
    set_result(t, t->call.result);
    scratch_free(&t->restart.scratch, process_scratch(t->process));
}

static uint64_t find_time_left_ms(const struct thread *t, int timeout_ms)
{
    uint64_t now = now_ns(), waited_ns = excess(now, t->restart.timeout.began_ns);
    return (uint64_t)timeout_ms - MIN((uint64_t)timeout_ms, waited_ns / MILLISECOND_NS);
}

/* Injects the same call for the time that is left, and interrupts it at once. */
void restarts_renew_block(struct thread *t, int *signal)
{
    long number = t->call.number;
    uint64_t args[COUNT_OF(t->call.args)];
    memcpy(args, t->call.args, sizeof args);
    if (number == SYS_nanosleep && args[1] != 0)
        args[0] = args[1];
    else if (number == SYS_clock_nanosleep && args[3] != 0)
        args[2] = args[3];
    else if (number != SYS_poll)
        return;
    else if ((int)args[2] > 0)
        args[2] = find_time_left_ms(t, (int)args[2]);
    if (tracee_begin_injection(&t->tracee, *signal) != 0)
        return;
    *signal = 0;
    t->tracee.injection.interrupts_calls = true;
    t->tracee.injection.regs.rax = (uint64_t)tracee_call(&t->tracee, number, args);
    tracee_end_injection(&t->tracee);
}

void restarts_hand_over(struct thread *t, int *signal)
{
    struct call *call = &t->call;
    struct remainder *remainder = &t->restart.remainder;
    if (t->call_state == CALL_ENTERED)
        call->result = (int64_t)t->tracee.regs.rax;
    if (remainder->done > 0) {
        remainder_end_step(remainder, &t->tracee, call, t->rule.transfer);
        call->result = (int64_t)remainder->done;
    }
    if (t->call_state == CALL_INTERRUPTED || t->restart.is_skipped || remainder->done > 0)
        restarts_call_off(t);
    bool was_redirected = range_bytes(t->buffer.room) != 0;
    call_state_settle(t);
    if (was_redirected && call->result == RESTART_FROM_BLOCK)
        restarts_renew_block(t, signal);
}
