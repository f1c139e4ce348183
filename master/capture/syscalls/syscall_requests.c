/* The rules of calls that do many things, by the request that one argument makes. */
#include "master/capture/syscalls/syscall_rows.h"

#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sockios.h>
#include <linux/userfaultfd.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

enum {
    KERNEL_TERMIOS_BYTES = 36,
    KERNEL_TERMIOS2_BYTES = 44,
    KERNEL_TCGETS2 = 0x802c542a,
    KERNEL_TCSETS2 = 0x402c542b,
    KERNEL_TCSETSW2,
    KERNEL_TCSETSF2,
    KERNEL_FICLONE = 0x40049409,
    KERNEL_FICLONERANGE = 0x4020940d,
    TASK_NAME_BYTES = 16,
    ARCH_XCOMP_SUPPORTED = 0x1021,
    ARCH_XCOMP_PERMITTED,
    ARCH_XCOMP_REQUEST,
    PRCTL_SET_MDWE = 65,
    PTRACE_REQUEST_SYSCALL_INFO = 0x420e,
};

struct request {
    long number;
    uint64_t request;
    struct syscall_rule rule;
};

/* clang-format off */
static const struct request requests[] = {
    {SYS_arch_prctl, ARCH_SET_FS,              HANDLED(HANDLE_REGISTERS)},
    {SYS_arch_prctl, ARCH_SET_GS,              HANDLED(HANDLE_REGISTERS)},
    {SYS_arch_prctl, ARCH_GET_FS,              WRITES(ONE(1, uint64_t))},
    {SYS_arch_prctl, ARCH_GET_GS,              WRITES(ONE(1, uint64_t))},
    {SYS_arch_prctl, ARCH_GET_CPUID,           SETTING(NOTHING)},
    {SYS_arch_prctl, ARCH_SET_CPUID,           SETTING(NOTHING)},
    {SYS_arch_prctl, ARCH_XCOMP_SUPPORTED,     SETTING(ONE(1, uint64_t))},
    {SYS_arch_prctl, ARCH_XCOMP_PERMITTED,     SETTING(ONE(1, uint64_t))},
    {SYS_arch_prctl, ARCH_XCOMP_REQUEST,       REFUSED(EOPNOTSUPP)}, /* for AMX, whose tiles slices would not share */

    {SYS_fcntl, F_DUPFD,                       LOGS(NOTHING)},
    {SYS_fcntl, F_DUPFD_CLOEXEC,               LOGS(NOTHING)},
    {SYS_fcntl, F_GETFD,                       LOGS(NOTHING)},
    {SYS_fcntl, F_SETFD,                       LOGS(NOTHING)},
    {SYS_fcntl, F_GETFL,                       LOGS(NOTHING)},
    {SYS_fcntl, F_SETLK,                       LOGS(NOTHING)},
    {SYS_fcntl, F_SETLKW,                      PLAIN},
    {SYS_fcntl, F_GETOWN,                      PLAIN},
    {SYS_fcntl, F_SETOWN,                      PLAIN},
    {SYS_fcntl, F_GETPIPE_SZ,                  PLAIN},
    {SYS_fcntl, F_SETPIPE_SZ,                  PLAIN},
    {SYS_fcntl, F_GET_SEALS,                   PLAIN},
    {SYS_fcntl, F_ADD_SEALS,                   PLAIN},
    {SYS_fcntl, F_SETFL,                       HAS(.open_flags = 2)},
    {SYS_fcntl, F_OFD_SETLK,                   USES(FILE_LOCKED, 0)},
    {SYS_fcntl, F_OFD_SETLKW,                  USES(FILE_LOCKED, 0)},
    {SYS_fcntl, F_GETLK,                       LOGS(ONE(2, struct flock))},
    {SYS_fcntl, F_OFD_GETLK,                   WRITES(ONE(2, struct flock))},

    {SYS_futex, FUTEX_WAIT,                    SLEEPS(NOTHING)},
    {SYS_futex, FUTEX_WAIT_BITSET,             SLEEPS(NOTHING)},
    {SYS_futex, FUTEX_WAKE,                    LOGS(NOTHING)},
    {SYS_futex, FUTEX_WAKE_BITSET,             LOGS(NOTHING)},
    {SYS_futex, FUTEX_REQUEUE,                 PLAIN},
    {SYS_futex, FUTEX_CMP_REQUEUE,             PLAIN},
    {SYS_futex, FUTEX_WAKE_OP,                 WRITES(ONE(4, uint32_t))},
    {SYS_futex, FUTEX_CMP_REQUEUE_PI,          WRITES(ONE(4, uint32_t))},
    {SYS_futex, FUTEX_UNLOCK_PI,               WRITES(ONE(0, uint32_t))},
    {SYS_futex, FUTEX_TRYLOCK_PI,              WRITES(ONE(0, uint32_t))},
    {SYS_futex, FUTEX_LOCK_PI,                 LOCKS(ONE(0, uint32_t))},
    {SYS_futex, FUTEX_LOCK_PI2,                LOCKS(ONE(0, uint32_t))},
    {SYS_futex, FUTEX_WAIT_REQUEUE_PI,         LOCKS(ONE(4, uint32_t))},

    {SYS_ioctl, TCGETS,                        LOGS(BYTES(2, KERNEL_TERMIOS_BYTES))},
    {SYS_ioctl, KERNEL_TCGETS2,                LOGS(BYTES(2, KERNEL_TERMIOS2_BYTES))},
    {SYS_ioctl, TIOCGWINSZ,                    LOGS(ONE(2, struct winsize))},
    {SYS_ioctl, TIOCGPGRP,                     WRITES(ONE(2, int))},
    {SYS_ioctl, TIOCGSID,                      WRITES(ONE(2, int))},
    {SYS_ioctl, TIOCGPTN,                      WRITES(ONE(2, int))},
    {SYS_ioctl, TIOCOUTQ,                      WRITES(ONE(2, int))},
    {SYS_ioctl, FIONREAD,                      LOGS(ONE(2, int))},
    {SYS_ioctl, SIOCGIFNAME,                   LOGS(ONE(2, struct ifreq))},
    {SYS_ioctl, SIOCGIFFLAGS,                  LOGS(ONE(2, struct ifreq))},
    {SYS_ioctl, SIOCGIFADDR,                   LOGS(ONE(2, struct ifreq))},
    {SYS_ioctl, SIOCGIFBRDADDR,                LOGS(ONE(2, struct ifreq))},
    {SYS_ioctl, SIOCGIFNETMASK,                LOGS(ONE(2, struct ifreq))},
    {SYS_ioctl, SIOCGIFMTU,                    LOGS(ONE(2, struct ifreq))},
    {SYS_ioctl, SIOCGIFHWADDR,                 LOGS(ONE(2, struct ifreq))},
    {SYS_ioctl, SIOCGIFINDEX,                  LOGS(ONE(2, struct ifreq))},
    {SYS_ioctl, SIOCETHTOOL,                   WRITES(ETHTOOL(2), ONE(2, struct ifreq))},
    {SYS_ioctl, TCSETS,                        HAS(.sets_low_water_mark = true)},
    {SYS_ioctl, TCSETSW,                       HAS(.sets_low_water_mark = true)},
    {SYS_ioctl, TCSETSF,                       HAS(.sets_low_water_mark = true)},
    {SYS_ioctl, KERNEL_TCSETS2,                HAS(.sets_low_water_mark = true)},
    {SYS_ioctl, KERNEL_TCSETSW2,               HAS(.sets_low_water_mark = true)},
    {SYS_ioctl, KERNEL_TCSETSF2,               HAS(.sets_low_water_mark = true)},
    {SYS_ioctl, TCFLSH,                        PLAIN},
    {SYS_ioctl, TCXONC,                        PLAIN},
    {SYS_ioctl, TCSBRK,                        PLAIN},
    {SYS_ioctl, TIOCSCTTY,                     PLAIN},
    {SYS_ioctl, TIOCNOTTY,                     PLAIN},
    {SYS_ioctl, TIOCSPTLCK,                    PLAIN},
    {SYS_ioctl, TIOCGPTPEER,                   PLAIN},
    {SYS_ioctl, TIOCSPGRP,                     PLAIN},
    {SYS_ioctl, FIOASYNC,                      PLAIN},
    {SYS_ioctl, TIOCSWINSZ,                    PLAIN},
    {SYS_ioctl, FIONBIO,                       PLAIN},
    {SYS_ioctl, FIOCLEX,                       LOGS(NOTHING)},
    {SYS_ioctl, FIONCLEX,                      LOGS(NOTHING)},
    {SYS_ioctl, UFFDIO_REGISTER,               WRITES_LATER(USERFAULTFD_CAUSE, .withholds_pages = true)},
    {SYS_ioctl, KERNEL_FICLONE,                USES(FILE_WRITTEN, 0)},
    {SYS_ioctl, KERNEL_FICLONERANGE,           USES(FILE_WRITTEN, 0)},

    {SYS_madvise, MADV_NORMAL,                 PLAIN},
    {SYS_madvise, MADV_RANDOM,                 PLAIN},
    {SYS_madvise, MADV_SEQUENTIAL,             PLAIN},
    {SYS_madvise, MADV_WILLNEED,               PLAIN},
    {SYS_madvise, MADV_HUGEPAGE,               PLAIN},
    {SYS_madvise, MADV_NOHUGEPAGE,             PLAIN},
    {SYS_madvise, MADV_DONTDUMP,               PLAIN},
    {SYS_madvise, MADV_DODUMP,                 PLAIN},
    {SYS_madvise, MADV_COLD,                   PLAIN},
    {SYS_madvise, MADV_PAGEOUT,                PLAIN},
    {SYS_madvise, MADV_POPULATE_READ,          PLAIN},
    {SYS_madvise, MADV_POPULATE_WRITE,         PLAIN},
    {SYS_madvise, MADV_UNMERGEABLE,            PLAIN},
    {SYS_madvise, MADV_DOFORK,                 HANDLED(HANDLE_MAPPING)},
    {SYS_madvise, MADV_KEEPONFORK,             PLAIN},
    {SYS_madvise, MADV_FREE,                   SETTING(NOTHING)},
    {SYS_madvise, MADV_MERGEABLE,              SETTING(NOTHING)},
    {SYS_madvise, MADV_DONTNEED,               HANDLED(HANDLE_MAPPING)},
    {SYS_madvise, MADV_DONTNEED_LOCKED,        HANDLED(HANDLE_MAPPING)},
    {SYS_madvise, MADV_DONTFORK,               HANDLED(HANDLE_MAPPING)},
    {SYS_madvise, MADV_WIPEONFORK,             HANDLED(HANDLE_MAPPING)},

    {SYS_prctl, PR_SET_NAME,                   PLAIN},
    {SYS_prctl, PR_CAPBSET_READ,               PLAIN},
    {SYS_prctl, PR_GET_SECCOMP,                PLAIN},
    {SYS_prctl, PR_GET_NO_NEW_PRIVS,           PLAIN},
    {SYS_prctl, PR_SET_NO_NEW_PRIVS,           PLAIN},
    {SYS_prctl, PR_SET_VMA,                    PLAIN},
    {SYS_prctl, PR_SET_PTRACER,                PLAIN},
    {SYS_prctl, PR_GET_TIMERSLACK,             PLAIN},
    {SYS_prctl, PR_SET_TIMERSLACK,             PLAIN},
    {SYS_prctl, PR_GET_THP_DISABLE,            PLAIN},
    {SYS_prctl, PR_SET_THP_DISABLE,            PLAIN},
    {SYS_prctl, PR_GET_NAME,                   WRITES(BYTES(1, TASK_NAME_BYTES))},
    {SYS_prctl, PR_SET_DUMPABLE,               SETTING(NOTHING)},
    {SYS_prctl, PR_GET_DUMPABLE,               SETTING(NOTHING)},
    {SYS_prctl, PR_SET_TSC,                    SETTING(NOTHING)},
    {SYS_prctl, PR_SET_PDEATHSIG,              SETTING(NOTHING)},
    {SYS_prctl, PRCTL_SET_MEMORY_MERGE,        SETTING(NOTHING)},
    {SYS_prctl, PRCTL_GET_MEMORY_MERGE,        SETTING(NOTHING)},
    {SYS_prctl, PR_GET_TSC,                    SETTING(ONE(1, int))},
    {SYS_prctl, PR_GET_PDEATHSIG,              SETTING(ONE(1, int))},
    {SYS_prctl, PRCTL_SET_SYSCALL_USER_DISPATCH, FILTERS("has its calls sent to a handler, which would get superdbi's too", .bars_direct = true)},
    {SYS_prctl, PRCTL_SET_MDWE,                RELEASES("forbids memory that is writable and executable, as a lane is", .bars_lanes = true)},
    {SYS_prctl, PR_SET_CHILD_SUBREAPER,        RELEASES(SUBREAPER_CAUSE)},
    {SYS_prctl, PR_SET_SECCOMP,                FILTERS(FILTER_CAUSE)},

    {SYS_shmctl, IPC_STAT,                     WRITES(ONE(2, struct shmid_ds))},
    {SYS_shmctl, IPC_RMID,                     PLAIN},

    /* A debugger under superdbi makes many of these calls, on a process that has been released. */
    {SYS_ptrace, PTRACE_TRACEME,               HANDLED(HANDLE_TRACE)},
    {SYS_ptrace, PTRACE_ATTACH,                HANDLED(HANDLE_TRACE)},
    {SYS_ptrace, PTRACE_SEIZE,                 HANDLED(HANDLE_TRACE)},
    {SYS_ptrace, PTRACE_PEEKTEXT,              WRITES(ONE(3, long))},
    {SYS_ptrace, PTRACE_PEEKDATA,              WRITES(ONE(3, long))},
    {SYS_ptrace, PTRACE_PEEKUSER,              WRITES(ONE(3, long))},
    {SYS_ptrace, PTRACE_GETEVENTMSG,           WRITES(ONE(3, long))},
    {SYS_ptrace, PTRACE_GETREGS,               WRITES(ONE(3, struct user_regs_struct))},
    {SYS_ptrace, PTRACE_GETSIGINFO,            WRITES(ONE(3, siginfo_t))},
    {SYS_ptrace, PTRACE_REQUEST_SYSCALL_INFO,  WRITES(RESULT(3, 2, char))},
    {SYS_ptrace, PTRACE_POKETEXT,              PLAIN},
    {SYS_ptrace, PTRACE_POKEDATA,              PLAIN},
    {SYS_ptrace, PTRACE_POKEUSER,              PLAIN},
    {SYS_ptrace, PTRACE_SETREGS,               PLAIN},
    {SYS_ptrace, PTRACE_SETOPTIONS,            PLAIN},
    {SYS_ptrace, PTRACE_CONT,                  PLAIN},
    {SYS_ptrace, PTRACE_SYSCALL,               PLAIN},
    {SYS_ptrace, PTRACE_SINGLESTEP,            PLAIN},
    {SYS_ptrace, PTRACE_LISTEN,                PLAIN},
    {SYS_ptrace, PTRACE_INTERRUPT,             PLAIN},
    {SYS_ptrace, PTRACE_DETACH,                PLAIN},
};
/* clang-format on */

static struct syscall_rule find_rule(long number, uint64_t request, struct syscall_rule otherwise)
{
    for (const struct request *row = requests; row < requests + COUNT_OF(requests); row++) {
        if (row->number == number && row->request == request)
            return row->rule;
    }
    return otherwise;
}

struct syscall_rule rule_for_request(const struct call *call)
{
    const struct syscall_rule cut = HANDLED(HANDLE_CUT), plain = PLAIN;
    const uint64_t *args = call->args;
    struct syscall_rule rule;
    switch (call->number) {
    case SYS_arch_prctl: /* shadow stacks are among those refused */
        return find_rule(call->number, (uint32_t)args[0], (struct syscall_rule)REFUSED(EINVAL));
    case SYS_madvise:
        return find_rule(call->number, (uint32_t)args[2], cut);
    case SYS_prctl: /* to turn such a setting off is harmless */
        rule = find_rule(call->number, (uint32_t)args[0], cut);
        return rule.release_cause != NULL && args[1] == 0 && (int)args[0] != PR_SET_SECCOMP ? plain
                                                                                            : rule;
    case SYS_ptrace:
        return find_rule(call->number, args[0], cut);
    default:
        rule = find_rule(call->number,
                         (uint32_t)(call->number == SYS_futex ? args[1] & FUTEX_CMD_MASK : args[1]),
                         cut);
        rule.request = 1;
        return rule;
    }
}
