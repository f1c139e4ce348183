/* The kernel makes none of these calls in the program's thread. Most go to the proxy; those that
 * concern the thread itself are answered here. */
#include "master/capture/residence/residence.h"
#include "master/os/host.h"
#include "tools/base/log.h"

#include <asm/prctl.h>
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static void resume(struct thread *t)
{
    tracee_store_registers(&t->tracee);
    visit_resume(t, 0);
}

static int64_t set_or_get_base(struct tracee *t)
{
    struct user_regs_struct *regs = &t->regs;
    const int request = (int)regs->rdi;
    unsigned long long *base =
        request == ARCH_SET_FS || request == ARCH_GET_FS ? &regs->fs_base : &regs->gs_base;
    if (request == ARCH_GET_FS || request == ARCH_GET_GS)
        return tracee_write(t, regs->rsi, base, sizeof *base);
    if (request != ARCH_SET_FS && request != ARCH_SET_GS)
        return -EINVAL;
    *base = regs->rsi;
    return 0;
}

/* To end the process would end the program, so that too counts as a crash. */
static bool aborts(const struct user_regs_struct *regs, long number)
{
    return number == SYS_exit || number == SYS_exit_group ||
           (number == SYS_tgkill && (int)regs->rdx == SIGABRT);
}

/* The lane's CPU time is the program's. */
static int64_t read_clock(const struct thread *t)
{
    const clockid_t asked = (clockid_t)t->tracee.regs.rdi;
    const bool is_own = asked == CLOCK_THREAD_CPUTIME_ID || asked == CLOCK_PROCESS_CPUTIME_ID;
    struct timespec time;
    if (clock_gettime(is_own ? t->process->meter.clock : asked, &time) != 0)
        return -errno;
    return tracee_write(&t->tracee, t->tracee.regs.rsi, &time, sizeof time);
}

/* Returns false if the call is the proxy's. */
static bool answer(struct thread *t, long number)
{
    struct process *p = t->process;
    struct user_regs_struct *regs = &t->tracee.regs;
    if (number == SYSCALL_LEAVE_HANDLER) {
        lane_signals_return(t);
    } else if (number == SYS_arch_prctl) {
        regs->rax = (uint64_t)set_or_get_base(&t->tracee);
    } else if (aborts(regs, number)) {
        siginfo_t info = {.si_signo = SIGABRT, .si_code = SI_TKILL};
        info.si_pid = p->direct.proxy;
        lane_signals_enter_handler(t, &info);
    } else if (number == SYS_clock_gettime) {
        regs->rax = (uint64_t)read_clock(t);
    } else if (p->direct.has_lost_proxy) { /* the handler must still take the abort as its own */
        regs->rax = (uint64_t)(number == SYS_getpid ? p->direct.proxy : -EIO);
    } else {
        return false;
    }
    return true;
}

void lane_calls_enter(struct thread *t)
{
    struct direct *direct = &t->process->direct;
    struct proxy_order order = {PROXY_CALL, t->tracee.pid,
                                .registers = tracee_convert_registers(&t->tracee.regs)};
    order.registers.gpr[RAX] = t->tracee.regs.orig_rax;
    const long number = (long)order.registers.gpr[RAX];
    if (tracee_skip_call(&t->tracee) != 0)
        return;
    if (answer(t, number)) {
        resume(t);
        return;
    }
    LOG(LOG_LANES, "%d: the proxy makes call %ld", t->tracee.pid, number);
    direct->awaits_proxy = true; /* if it is gone, its socket tells */
    send(direct->interval->data->proxy.socket, &order, sizeof order, MSG_NOSIGNAL);
}

void lane_calls_take_answer(struct watcher *watcher)
{
    struct process *p = CONTAINER_OF(watcher, struct process, direct.watcher);
    struct direct *direct = &p->direct;
    const int socket = direct->interval->data->proxy.socket;
    int64_t result = -EIO;
    if (recv(socket, &result, sizeof result, MSG_DONTWAIT) != sizeof result) {
        event_loop_forget(&p->tree->pipeline->loop, socket);
        direct->has_lost_proxy = true;
    }
    if (direct->awaits_proxy && direct->tenant != NULL) {
        direct->tenant->tracee.regs.rax = (uint64_t)result;
        resume(direct->tenant);
    }
    direct->awaits_proxy = false;
}
