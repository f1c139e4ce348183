/* The kernel makes none of these calls in the program's thread. Most go to the proxy; those that
 * concern the thread itself are answered here. */
#include "master/capture/residence/residence.h"
#include "master/capture/syscalls/descriptor.h"
#include "master/os/host.h"
#include "tools/base/channel.h"
#include "tools/base/log.h"

#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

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

static int64_t get_directory(const struct tracee *t)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/cwd", t->pid);
    g_autofree char *path = g_file_read_link(link, NULL);
    if (path == NULL)
        return -ENOENT;
    const size_t size = strlen(path) + 1;
    if (size > t->regs.rsi)
        return -ERANGE;
    const int err = tracee_write(t, t->regs.rdi, path, size);
    return err ? err : (int64_t)size;
}

/* The calls that take a descriptor first, and serve to learn about it. */
static bool is_query(long number)
{
    static const long queries[] = {SYS_fstat,      SYS_newfstatat, SYS_statx,       SYS_fstatfs,
                                   SYS_fgetxattr,  SYS_lseek,      SYS_pread64,     SYS_ioctl,
                                   SYS_fcntl,      SYS_dup,        SYS_getsockname, SYS_getpeername,
                                   SYS_getsockopt, SYS_openat,     SYS_readlinkat,  SYS_faccessat};
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        if (queries[i] == number)
            return true;
    }
    return false;
}

/* Without pidfd_getfd the copy only names the file, which is not enough for every query. */
static int copy_descriptor(const struct thread *t, int fd, long number)
{
    int process = (int)syscall(SYS_pidfd_open, t->process->pid, 0);
    int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    close_if_open(&process);
    if (copy >= 0)
        return copy;
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", t->tracee.pid, fd);
    copy = open(link, O_PATH | O_CLOEXEC);
    t->process->direct.query_by_name = copy >= 0 ? number : 0;
    return copy;
}

/* Where the name was not enough for the proxy, the thread asks itself. */
static int64_t mend_answer(struct thread *t, long number, int64_t result)
{
    const struct user_regs_struct *regs = &t->tracee.regs;
    const int request = number == SYS_fcntl ? (int)regs->rsi : -1;
    if (number == SYS_dup || request == F_DUPFD || request == F_DUPFD_CLOEXEC)
        tree_add_problem(
            t->process,
            "has a tool that copies its descriptor %d, which takes pidfd_getfd (Linux 5.6)",
            (int)regs->rdi);
    else if (number != SYS_openat &&
             (result == -EBADF || (request == F_GETFL && (result & O_PATH))))
        return TRACEE_INJECT(&t->tracee, number, regs->rdi, regs->rsi, regs->rdx, regs->r10,
                             regs->r8);
    return result;
}

/* Returns false if the call is the proxy's. */
static bool answer(struct thread *t, long number)
{
    struct process *p = t->process;
    struct user_regs_struct *regs = &t->tracee.regs;
    if (number == SYSCALL_LEAVE_HANDLER) {
        lane_signals_return(t);
    } else if (number == SYSCALL_GROW) {
        const int64_t result = attaching_grow(t, (struct range){regs->rdi, regs->rsi});
        regs->rax = (uint64_t)result;
    } else if (number == SYS_arch_prctl) {
        regs->rax = (uint64_t)set_or_get_base(&t->tracee);
    } else if (aborts(regs, number)) {
        siginfo_t info = {.si_signo = SIGABRT, .si_code = SI_TKILL};
        info.si_pid = p->direct.proxy;
        lane_signals_enter_handler(t, &info);
    } else if (number == SYS_clock_gettime) {
        regs->rax = (uint64_t)read_clock(t);
    } else if (number == SYS_getcwd && p->tree->options->tool_reads_process) {
        regs->rax = (uint64_t)get_directory(&t->tracee);
    } else if (p->direct.has_lost_proxy && number == SYS_mmap &&
               range_contains(LANE_SPAN, regs->rdi)) {
        regs->rax = regs->rdi; /* the lane grows, which now concerns the program alone */
    } else if (p->direct.has_lost_proxy) { /* the handler must still take the abort as its own */
        regs->rax = (uint64_t)(number == SYS_getpid ? p->direct.proxy : -EIO);
    } else {
        return false;
    }
    return true;
}

static void send_to_proxy(const struct thread *t, struct proxy_order *order, long number)
{
    const struct process *p = t->process;
    const int fd = (int)order->registers.gpr[RDI];
    /* A copy of its standard output is meant for the tool's own text. */
    const bool is_own = fd < 0 || (fd <= STDERR_FILENO && number == SYS_dup);
    int programs = -1;
    if (p->tree->options->tool_reads_process && is_query(number) && !is_own) {
        order->kind = PROXY_QUERY;
        programs = copy_descriptor(t, fd, number);
    }
    order->is_closed_on_exec =
        programs >= 0 && number == SYS_fcntl && (descriptor_flags(&t->tracee, fd) & O_CLOEXEC);
    (void)!channel_send(p->direct.interval->data->proxy.socket, order, sizeof *order, &programs,
                        programs >= 0);
    close_if_open(&programs);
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
    direct->query_by_name = 0;
    direct->awaits_proxy = true; /* if it is gone, its socket tells */
    send_to_proxy(t, &order, number);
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
        if (direct->query_by_name != 0)
            result = mend_answer(direct->tenant, direct->query_by_name, result);
        direct->tenant->tracee.regs.rax = (uint64_t)result;
        resume(direct->tenant);
    }
    direct->awaits_proxy = false;
}
