/* The rules of calls that do many things. Here too, whatever is not listed is a cut. */
#include "master/record/syscall_rows.h"

#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define RULE (struct syscall_rule)

enum {
    KERNEL_TERMIOS_BYTES = 36,
    KERNEL_TERMIOS2_BYTES = 44,
    KERNEL_TCGETS2 = 0x802c542a,
    TASK_NAME_BYTES = 16,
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
        return RULE{.handling = HANDLE_SKIP, .skip_result = 1};
    case ARCH_SET_CPUID:
        return RULE REFUSED(ENODEV);
    default: /* shadow stacks and AMX among them, which slices would not share */
        return RULE REFUSED(EINVAL);
    }
}

struct syscall_rule rule_for_fcntl(const struct call *call)
{
    switch ((int)call->args[1]) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
    case F_GETFD:
    case F_SETFD:
    case F_GETFL:
    case F_SETFL:
    case F_SETLK:
    case F_SETLKW:
    case F_GETOWN:
    case F_SETOWN:
    case F_GETPIPE_SZ:
    case F_SETPIPE_SZ:
    case F_GET_SEALS:
    case F_ADD_SEALS:
        return RULE PLAIN;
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
    case FUTEX_WAKE:
    case FUTEX_WAIT_BITSET:
    case FUTEX_WAKE_BITSET:
        return RULE PLAIN;
    default:
        return RULE HANDLED(HANDLE_CUT);
    }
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
    case FIONREAD:
        return RULE WRITES(ONE(2, int));
    case TCSETS:
    case TCSETSW:
    case TCSETSF:
    case TCFLSH:
    case TIOCSPGRP:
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
    case MADV_DOFORK:
    case MADV_KEEPONFORK:
        return RULE PLAIN;
    case MADV_FREE:      /* the kernel may drop the pages at any time, or never; we choose never */
    case MADV_MERGEABLE: /* a merged page would not show as written */
        return RULE{.handling = HANDLE_SKIP};
    case MADV_DONTNEED:
    case MADV_DONTFORK:
    case MADV_WIPEONFORK:
        return RULE HANDLED(HANDLE_MAPPING);
    default:
        return RULE HANDLED(HANDLE_CUT);
    }
}

struct syscall_rule rule_for_open(const struct call *call)
{
    if (call->number == SYS_open && (call->args[1] & O_TRUNC))
        return RULE USES(FILE_TRUNCATED, 0);
    if (call->number == SYS_openat && (call->args[2] & O_TRUNC))
        return RULE USES(FILE_TRUNCATED_AT, 1);
    return RULE PLAIN;
}

struct syscall_rule rule_for_prctl(const struct call *call)
{
    switch ((int)call->args[0]) {
    case PR_SET_NAME:
    case PR_GET_DUMPABLE:
    case PR_CAPBSET_READ:
    case PR_GET_SECCOMP:
    case PR_GET_NO_NEW_PRIVS:
    case PR_SET_NO_NEW_PRIVS:
    case PR_SET_VMA:
        return RULE PLAIN;
    case PR_GET_NAME:
        return RULE WRITES(BYTES(1, TASK_NAME_BYTES));
    case PR_SET_TSC:
        return RULE REFUSED(EINVAL);
    case PR_SET_SECCOMP:
        return RULE RELEASES(FILTER_CAUSE);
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
