#include "master/follow/restarts.h"

#include "master/follow/signals.h"
#include "master/follow/syscalls.h"
#include "master/host.h"
#include "master/tree/tree.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/syscall.h>

bool restarts_shorten_timeout(const struct call *call)
{
    return call->number == SYS_epoll_wait || call->number == SYS_epoll_pwait;
}

/* Even an ignored signal wakes a traced thread, and these then fail with EINTR. */
static bool may_be_woken_by_tracing(const struct thread *t)
{
    long number = t->call.number;
    return restarts_shorten_timeout(&t->call) || number == SYS_epoll_pwait2 ||
           number == SYS_semop || number == SYS_semtimedop || number == SYS_rt_sigtimedwait ||
           (number != SYS_close && t->rule.handling == HANDLE_JOURNAL && signals_are_pending(t));
}

static uint64_t find_time_left_ms(const struct thread *t, int timeout_ms)
{
    uint64_t waited_ms = (now_ns() - t->call_entered_ns) / MILLISECOND_NS;
    return (uint64_t)timeout_ms - MIN((uint64_t)timeout_ms, waited_ms);
}

static void shorten_timeout(struct thread *t)
{
    int timeout_ms = (int)t->call.args[3];
    if (!restarts_shorten_timeout(&t->call) || timeout_ms <= 0)
        return;
    struct call now = call_from_entry(&t->tracee);
    now.args[3] = find_time_left_ms(t, timeout_ms);
    call_change_arguments(&t->tracee, &t->call, now.args);
}

/* Snapshots and slices count against the user's limit on processes. */
static bool retries_clone(struct thread *t)
{
    struct tree *tree = t->process->tree;
    if (t->rule.handling != HANDLE_CLONE || t->call.result != -EAGAIN || t->is_retrying)
        return false;
    t->is_retrying = true;
    tree_wait_for_room(tree, &(uint64_t){0});
    tracee_back_out_of_call(&t->tracee);
    return true;
}

bool restarts_call(struct thread *t)
{
    if (t->call.number == SYS_rt_sigreturn)
        return false;
    if (t->call.result == -EINTR && may_be_woken_by_tracing(t)) {
        shorten_timeout(t);
        t->tracee.regs.rax = (uint64_t)RESTART_UNLESS_HANDLED;
        tracee_store_registers(&t->tracee);
        return true;
    }
    return call_will_restart(t->call.result) || retries_clone(t);
}

/* By a call for the time that is left, which is interrupted at once. */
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
    struct loan loan;
    if (tracee_borrow(&t->tracee, &loan, *signal) != 0)
        return;
    *signal = 0;
    loan.interrupts_calls = true;
    loan.regs.rax = (uint64_t)tracee_call(&t->tracee, &loan, number, args);
    (void)!tracee_give_back(&t->tracee, &loan);
}

void restarts_undo_rewind(struct thread *t)
{
    t->tracee.regs.rip = t->call.before.pc;
    t->tracee.regs.orig_rax = (uint64_t)t->call.number;
    t->tracee.regs.rax = (uint64_t)t->call.result;
    tracee_store_registers(&t->tracee);
}

void restarts_hand_over(struct thread *t, int *signal)
{
    struct call *call = &t->call;
    if (t->call_state == CALL_ENTERED)
        call->result = (int64_t)t->tracee.regs.rax;
    else if (call->result == -EINTR || call_will_restart(call->result))
        restarts_undo_rewind(t);
    bool was_relayed = range_bytes(t->relay.room) != 0;
    syscalls_settle(t);
    if (was_relayed && call->result == RESTART_FROM_BLOCK)
        restarts_renew_block(t, signal);
}
