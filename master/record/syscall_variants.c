/* The rules of calls that do many things. Here too, whatever is not listed is a cut. */
#include "master/record/syscall_rows.h"

#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/fanotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define RULE (struct syscall_rule)

enum {
    KERNEL_TERMIOS_BYTES = 36,
    KERNEL_TERMIOS2_BYTES = 44,
    KERNEL_TCGETS2 = 0x802c542a,
    KERNEL_TCSETS2 = 0x402c542b,
    KERNEL_TCSETSW2,
    KERNEL_TCSETSF2,
    TASK_NAME_BYTES = 16,
    FIRST_FIREWALL_OPTION = 64,
    ARCH_XCOMP_SUPPORTED = 0x1021,
    ARCH_XCOMP_PERMITTED,
    ARCH_XCOMP_REQUEST,
    PRCTL_SET_SYSCALL_USER_DISPATCH = 59,
    PRCTL_SET_MDWE = 65,
    PTRACE_REQUEST_SYSCALL_INFO = 0x420e,
};

struct syscall_rule rule_for_arch_prctl(const struct call *call)
{
    switch ((int)call->args[0]) {
    case ARCH_SET_FS:
    case ARCH_SET_GS:
        return RULE HANDLED(HANDLE_REGISTERS);
    case ARCH_GET_FS:
    case ARCH_GET_GS:
        return RULE WRITES(ONE(1, uint64_t));
    case ARCH_GET_CPUID:
    case ARCH_SET_CPUID:
        return RULE SETTING(NOTHING);
    case ARCH_XCOMP_SUPPORTED:
    case ARCH_XCOMP_PERMITTED:
        return RULE SETTING(ONE(1, uint64_t));
    case ARCH_XCOMP_REQUEST: /* for AMX, whose tiles slices would not share */
        return RULE REFUSED(EOPNOTSUPP);
    default: /* shadow stacks among them */
        return RULE REFUSED(EINVAL);
    }
}

struct syscall_rule rule_for_clock_nanosleep(const struct call *call)
{
    if (call->args[1] & TIMER_ABSTIME)
        return RULE SLEEPS(NOTHING);
    return RULE HAS(TIMEOUT(TIMEOUT_TELLS_REST, 3, 0), .waiting = WAITS_MOSTLY,
                    .outputs = {REMAINDER(3)});
}

struct syscall_rule rule_for_clone(const struct call *call)
{
    const uint64_t namespaces = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                                CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWTIME;
    uint64_t flags = call->args[CLONE_FLAGS];
    const char *cause = NULL;
    if (flags & namespaces)
        cause = NAMESPACE_CAUSE;
    else if (flags & CLONE_UNTRACED)
        cause = "starts a child that may not be traced";
    else if ((flags & CLONE_VM) && !(flags & (CLONE_THREAD | CLONE_VFORK)))
        cause = "shares all its memory with a child that is no thread";
    return RULE{.handling = HANDLE_CLONE,
                .outputs = {ONE(CLONE_PARENT_TID, pid_t), ONE(CLONE_CHILD_TID, pid_t),
                            ONE(CLONE_PIDFD_PLACE, int)},
                .release_cause = cause};
}

/* With these classes, whoever opens a file waits for its permission. */
struct syscall_rule rule_for_fanotify_init(const struct call *call)
{
    bool permits = call->args[0] & (FAN_CLASS_CONTENT | FAN_CLASS_PRE_CONTENT);
    return RULE HAS(.serves = permits ? SERVES_ITSELF : SERVES_NOTHING);
}

struct syscall_rule rule_for_fcntl(const struct call *call)
{
    switch ((int)call->args[1]) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
    case F_GETFD:
    case F_SETFD:
    case F_GETFL:
    case F_SETLK:
    case F_SETLKW:
    case F_GETOWN:
    case F_SETOWN:
    case F_GETPIPE_SZ:
    case F_SETPIPE_SZ:
    case F_GET_SEALS:
    case F_ADD_SEALS:
        return RULE PLAIN;
    case F_SETFL:
        return RULE HAS(.open_flags = 2);
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        return RULE USES(FILE_LOCKED, 0);
    case F_GETLK:
    case F_OFD_GETLK:
        return RULE WRITES(ONE(2, struct flock));
    default:
        return RULE HANDLED(HANDLE_CUT);
    }
}

struct syscall_rule rule_for_futex(const struct call *call)
{
    switch ((int)call->args[1] & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        return RULE SLEEPS(NOTHING);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
        return RULE PLAIN;
    case FUTEX_WAKE_OP:
    case FUTEX_CMP_REQUEUE_PI:
        return RULE WRITES(ONE(4, uint32_t));
    case FUTEX_UNLOCK_PI:
    case FUTEX_TRYLOCK_PI:
        return RULE WRITES(ONE(0, uint32_t));
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
        return RULE{HANDLE_JOURNAL, {ONE(0, uint32_t)}, .waiting = WAITS_FOR_LOCK};
    case FUTEX_WAIT_REQUEUE_PI:
        return RULE{HANDLE_JOURNAL, {ONE(4, uint32_t)}, .waiting = WAITS_FOR_LOCK};
    default:
        return RULE HANDLED(HANDLE_CUT);
    }
}

/* Others may write more than the length that they return, or through pointers in their value: the
 * firewall's options, a filter, whose length is in instructions, and those of other protocols. */
static bool is_plain_socket_option(int level, int option)
{
    switch (level) {
    case SOL_SOCKET:
        return option != SO_GET_FILTER;
    case SOL_TCP:
        return option != TCP_ZEROCOPY_RECEIVE;
    case SOL_IP:
    case SOL_IPV6:
        return option < FIRST_FIREWALL_OPTION;
    default:
        return level == IPPROTO_UDP || level == SOL_NETLINK;
    }
}

struct syscall_rule rule_for_getsockopt(const struct call *call)
{
    return is_plain_socket_option((int)call->args[1], (int)call->args[2])
               ? RULE WRITES(SIZED(3, 4))
               : RULE HANDLED(HANDLE_CUT);
}

struct syscall_rule rule_for_ioctl(const struct call *call)
{
    switch ((unsigned)call->args[1]) {
    case TCGETS:
        return RULE WRITES(BYTES(2, KERNEL_TERMIOS_BYTES));
    case KERNEL_TCGETS2:
        return RULE WRITES(BYTES(2, KERNEL_TERMIOS2_BYTES));
    case TIOCGWINSZ:
        return RULE WRITES(ONE(2, struct winsize));
    case TIOCGPGRP:
    case TIOCGSID:
    case TIOCGPTN:
    case TIOCOUTQ:
    case FIONREAD:
        return RULE WRITES(ONE(2, int));
    case TCSETS:
    case TCSETSW:
    case TCSETSF:
    case KERNEL_TCSETS2:
    case KERNEL_TCSETSW2:
    case KERNEL_TCSETSF2:
        return RULE HAS(.sets_low_water_mark = true);
    case TCFLSH:
    case TCXONC:
    case TCSBRK:
    case TIOCSCTTY:
    case TIOCNOTTY:
    case TIOCSPTLCK:
    case TIOCGPTPEER:
    case TIOCSPGRP:
    case FIOASYNC:
    case TIOCSWINSZ:
    case FIONBIO:
    case FIOCLEX:
    case FIONCLEX:
        return RULE PLAIN;
    default:
        return RULE HANDLED(HANDLE_CUT);
    }
}

struct syscall_rule rule_for_madvise(const struct call *call)
{
    switch ((int)call->args[2]) {
    case MADV_NORMAL:
    case MADV_RANDOM:
    case MADV_SEQUENTIAL:
    case MADV_WILLNEED:
    case MADV_HUGEPAGE:
    case MADV_NOHUGEPAGE:
    case MADV_DONTDUMP:
    case MADV_DODUMP:
    case MADV_COLD:
    case MADV_PAGEOUT:
    case MADV_POPULATE_READ:
    case MADV_POPULATE_WRITE:
    case MADV_UNMERGEABLE:
    case MADV_DOFORK:
    case MADV_KEEPONFORK:
        return RULE PLAIN;
    case MADV_FREE:
    case MADV_MERGEABLE:
        return RULE SETTING(NOTHING);
    case MADV_DONTNEED:
    case MADV_DONTNEED_LOCKED:
    case MADV_DONTFORK:
    case MADV_WIPEONFORK:
        return RULE HANDLED(HANDLE_MAPPING);
    default:
        return RULE HANDLED(HANDLE_CUT);
    }
}

struct syscall_rule rule_for_open(const struct call *call)
{
    bool is_at = call->number == SYS_openat;
    uint64_t flags = call->args[1 + is_at];
    if (!(flags & (O_TRUNC | O_WRONLY | O_RDWR)))
        return RULE HAS(.open_flags = 1 + is_at);
    return RULE NAMES(flags & O_TRUNC ? FILE_WRITTEN : FILE_OPENED, is_at,
                      is_at ? BY_PATH_AT : BY_PATH, .open_flags = 1 + is_at);
}

struct syscall_rule rule_for_prctl(const struct call *call)
{
    switch ((int)call->args[0]) {
    case PR_SET_NAME:
    case PR_CAPBSET_READ:
    case PR_GET_SECCOMP:
    case PR_GET_NO_NEW_PRIVS:
    case PR_SET_NO_NEW_PRIVS:
    case PR_SET_VMA:
    case PR_SET_PTRACER:
    case PR_GET_TIMERSLACK:
    case PR_SET_TIMERSLACK:
    case PR_GET_THP_DISABLE:
    case PR_SET_THP_DISABLE:
        return RULE PLAIN;
    case PR_GET_NAME:
        return RULE WRITES(BYTES(1, TASK_NAME_BYTES));
    case PR_SET_DUMPABLE:
    case PR_GET_DUMPABLE:
    case PR_SET_TSC:
    case PR_SET_PDEATHSIG:
    case PRCTL_SET_MEMORY_MERGE:
    case PRCTL_GET_MEMORY_MERGE:
        return RULE SETTING(NOTHING);
    case PR_GET_TSC:
    case PR_GET_PDEATHSIG:
        return RULE SETTING(ONE(1, int));
    case PRCTL_SET_SYSCALL_USER_DISPATCH:
        return call->args[1] != 0
                   ? RULE FILTERS("has its calls sent to a handler, which would get superdbi's too")
                   : RULE PLAIN;
    case PRCTL_SET_MDWE:
        return call->args[1] != 0
                   ? RULE RELEASES("forbids memory that is writable and executable, as a lane is")
                   : RULE PLAIN;
    case PR_SET_CHILD_SUBREAPER:
        return call->args[1] != 0 ? RULE RELEASES("adopts orphans, and would get the snapshots too")
                                  : RULE PLAIN;
    case PR_SET_SECCOMP:
        return RULE FILTERS(FILTER_CAUSE);
    default:
        return RULE HANDLED(HANDLE_CUT);
    }
}

/* A debugger makes many of these, on a process that has been let go. */
struct syscall_rule rule_for_ptrace(const struct call *call)
{
    switch (call->args[0]) {
    case PTRACE_TRACEME:
    case PTRACE_ATTACH:
    case PTRACE_SEIZE:
        return RULE HANDLED(HANDLE_TRACE);
    case PTRACE_PEEKTEXT:
    case PTRACE_PEEKDATA:
    case PTRACE_PEEKUSER:
    case PTRACE_GETEVENTMSG:
        return RULE WRITES(ONE(3, long));
    case PTRACE_GETREGS:
        return RULE WRITES(ONE(3, struct user_regs_struct));
    case PTRACE_GETSIGINFO:
        return RULE WRITES(ONE(3, siginfo_t));
    case PTRACE_REQUEST_SYSCALL_INFO:
        return RULE WRITES(RESULT(3, 2, char));
    case PTRACE_POKETEXT:
    case PTRACE_POKEDATA:
    case PTRACE_POKEUSER:
    case PTRACE_SETREGS:
    case PTRACE_SETOPTIONS:
    case PTRACE_CONT:
    case PTRACE_SYSCALL:
    case PTRACE_SINGLESTEP:
    case PTRACE_LISTEN:
    case PTRACE_INTERRUPT:
    case PTRACE_DETACH:
        return RULE PLAIN;
    default:
        return RULE HANDLED(HANDLE_CUT);
    }
}

/* A slice's stack must be able to grow as far as the master's, and inherits its limit. */
struct syscall_rule rule_for_rlimit(const struct call *call)
{
    bool old_form = call->number == SYS_setrlimit;
    const uint64_t *args = old_form ? call->args : call->args + 1;
    if ((int)args[0] == RLIMIT_STACK && args[1] != 0)
        return RULE HANDLED(HANDLE_CUT);
    return old_form ? RULE PLAIN : RULE WRITES(ONE(3, struct rlimit));
}

/* Libraries ask what the kernel has by installing no filter at all. */
struct syscall_rule rule_for_seccomp(const struct call *call)
{
    bool installs = (unsigned)call->args[0] == SECCOMP_SET_MODE_STRICT
                        ? call->args[1] == 0
                        : (unsigned)call->args[0] == SECCOMP_SET_MODE_FILTER && call->args[2] != 0;
    return installs ? RULE FILTERS(FILTER_CAUSE) : RULE HANDLED(HANDLE_CUT);
}

/* Replacing a table of the firewall writes its old counters, through a pointer in the value. */
struct syscall_rule rule_for_setsockopt(const struct call *call)
{
    const int level = (int)call->args[1], option = (int)call->args[2];
    if ((level == SOL_IP && option >= FIRST_FIREWALL_OPTION) ||
        (level == SOL_IPV6 && option == FIRST_FIREWALL_OPTION))
        return RULE HANDLED(HANDLE_CUT);
    return RULE HAS(.sets_low_water_mark = level == SOL_SOCKET && option == SO_RCVLOWAT,
                    .sets_linger = level == SOL_SOCKET && option == SO_LINGER);
}

struct syscall_rule rule_for_setuid(const struct call *call)
{
    uid_t effective = (uid_t)call->args[call->number == SYS_setuid ? 0 : 1];
    bool changes = effective != geteuid() && effective != (uid_t)-1;
    return changes ? RULE RELEASES("becomes another user, who may not use the lanes") : RULE PLAIN;
}
