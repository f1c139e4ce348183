#include "master/capture/syscalls/syscall_rows.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/fanotify.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define RULE (struct syscall_rule)

enum {
    FIRST_FIREWALL_OPTION = 64,
    KERNEL_SIGACTION_BYTES = 32,
    KERNEL_SIGSET_BYTES = 8,
    CAPABILITIES_BYTES = 24,
    CHILD_INFO_BYTES = offsetof(siginfo_t, si_status) + sizeof(int), /* all that waitid fills in */
};

static struct syscall_rule rule_for_clock_nanosleep(const struct call *call)
{
    if (call->args[1] & TIMER_ABSTIME)
        return RULE SLEEPS(NOTHING);
    return RULE HAS(TIMEOUT(TIMEOUT_TELLS_REST, 3, 0), .waiting = WAITS_MOSTLY,
                    .outputs = {REMAINDER(3)});
}

static struct syscall_rule rule_for_clone(const struct call *call)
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
static struct syscall_rule rule_for_fanotify_init(const struct call *call)
{
    bool permits = call->args[0] & (FAN_CLASS_CONTENT | FAN_CLASS_PRE_CONTENT);
    return RULE HAS(.serves = permits ? SERVES_ITSELF : SERVES_NOTHING);
}

/* Other options may write more than their length says, or through pointers in their value: those of
 * the firewall and of other protocols, and a filter, whose length is in instructions. */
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

static struct syscall_rule rule_for_getsockopt(const struct call *call)
{
    return is_plain_socket_option((int)call->args[1], (int)call->args[2])
               ? RULE WRITES(SIZED(3, 4))
               : RULE HANDLED(HANDLE_CUT);
}

static struct syscall_rule rule_for_open(const struct call *call)
{
    bool is_at = call->number == SYS_openat;
    uint64_t flags = call->args[1 + is_at];
    if (!(flags & (O_TRUNC | O_WRONLY | O_RDWR)))
        return RULE HAS(LOGGED, .open_flags = 1 + is_at);
    return RULE NAMES(flags & O_TRUNC ? FILE_WRITTEN : FILE_OPENED, is_at,
                      is_at ? BY_PATH_AT : BY_PATH, .open_flags = 1 + is_at);
}

/* A slice's stack must be able to grow as far as the master's, and inherits its limit. */
static struct syscall_rule rule_for_rlimit(const struct call *call)
{
    bool old_form = call->number == SYS_setrlimit;
    const uint64_t *args = old_form ? call->args : call->args + 1;
    if ((int)args[0] == RLIMIT_STACK && args[1] != 0)
        return RULE HANDLED(HANDLE_CUT);
    return old_form ? RULE LIMIT(NOTHING) : RULE LIMIT(ONE(3, struct rlimit));
}

/* The kernel fills a mask of as many bits as are asked for. libnuma asks for 1,024 or so. */
static struct syscall_rule rule_for_get_mempolicy(const struct call *call)
{
    enum {
        MASK_BYTES = 256
    };
    return call->args[2] <= (uint64_t)MASK_BYTES * CHAR_BIT
               ? RULE WRITES(ONE(0, int), BYTES(1, MASK_BYTES))
               : RULE HANDLED(HANDLE_CUT);
}

/* Libraries ask what the kernel has by installing no filter at all. */
static struct syscall_rule rule_for_seccomp(const struct call *call)
{
    bool installs = (unsigned)call->args[0] == SECCOMP_SET_MODE_STRICT
                        ? call->args[1] == 0
                        : (unsigned)call->args[0] == SECCOMP_SET_MODE_FILTER && call->args[2] != 0;
    return installs ? RULE FILTERS(FILTER_CAUSE) : RULE HANDLED(HANDLE_CUT);
}

/* Replacing a table of the firewall writes its old counters, through a pointer in the value. */
static struct syscall_rule rule_for_setsockopt(const struct call *call)
{
    const int level = (int)call->args[1], option = (int)call->args[2];
    if ((level == SOL_IP && option >= FIRST_FIREWALL_OPTION) ||
        (level == SOL_IPV6 && option == FIRST_FIREWALL_OPTION))
        return RULE HANDLED(HANDLE_CUT);
    return RULE HAS(.sets_low_water_mark = level == SOL_SOCKET && option == SO_RCVLOWAT,
                    .sets_linger = level == SOL_SOCKET && option == SO_LINGER);
}

static struct syscall_rule rule_for_setuid(const struct call *call)
{
    uid_t effective = (uid_t)call->args[call->number == SYS_setuid ? 0 : 1];
    bool changes = effective != geteuid() && effective != (uid_t)-1;
    return changes ? RULE RELEASES("becomes another user, whose slices could not use the lanes")
                   : RULE PLAIN;
}

/* clang-format off */
static const struct syscall_rule rules[] = {
    /* Reading and writing */
    [SYS_read]            = HAS(LOGGED, INPUT(MOVES_BUFFER, 0), .waiting = WAITS_AT_TIMES, .outputs = {RESULT(1, 2, char)}),
    [SYS_pread64]         = HAS(LOGGED, INPUT(MOVES_BUFFER, 0), .outputs = {RESULT(1, 2, char)}),
    [SYS_readv]           = HAS(LOGGED, INPUT(MOVES_VECTOR, 0), .waiting = WAITS_AT_TIMES, .outputs = {IOVEC(1, 2)}),
    [SYS_preadv]          = HAS(LOGGED, INPUT(MOVES_VECTOR, 0), .outputs = {IOVEC(1, 2)}),
    [SYS_preadv2]         = HAS(LOGGED, INPUT(MOVES_VECTOR, 0), .waiting = WAITS_AT_TIMES, .outputs = {IOVEC(1, 2)}),
    [SYS_write]           = USES(FILE_WRITTEN, 0, OUTPUT(MOVES_BUFFER, 0), LOGGED),
    [SYS_pwrite64]        = USES(FILE_WRITTEN, 0, OUTPUT(MOVES_BUFFER, 0), LOGGED),
    [SYS_writev]          = USES(FILE_WRITTEN, 0, OUTPUT(MOVES_VECTOR, 0), LOGGED),
    [SYS_pwritev]         = USES(FILE_WRITTEN, 0, OUTPUT(MOVES_VECTOR, 0), LOGGED),
    [SYS_pwritev2]        = USES(FILE_WRITTEN, 0, LOGGED, OUTPUT(MOVES_VECTOR, 0)),
    [SYS_ftruncate]       = USES(FILE_WRITTEN, 0, LOGGED),
    [SYS_fallocate]       = USES(FILE_WRITTEN, 0, LOGGED),
    [SYS_sendfile]        = USES(FILE_WRITTEN, 0, LOGGED, BETWEEN(1, 0, 3), .waiting = WAITS_AT_TIMES,
                                 .outputs = {ONE(2, off_t)}),
    [SYS_splice]          = USES(FILE_WRITTEN, 2, BETWEEN(0, 2, 4), .waiting = WAITS_AT_TIMES,
                                 .outputs = {ANSWER(1, off_t), ANSWER(3, off_t)}),
    [SYS_copy_file_range] = USES(FILE_WRITTEN, 2, LOGGED, BETWEEN(0, 2, 4),
                                 .outputs = {ONE(1, off_t), ONE(3, off_t)}),
    [SYS_truncate]        = NAMES(FILE_WRITTEN, 0, BY_PATH),
    [SYS_lseek]           = LOGS(NOTHING),
    [SYS_tee]             = PLAIN,
    [SYS_fadvise64]       = LOGS(NOTHING),
    [SYS_readahead]       = PLAIN,
    [SYS_fsync]           = LOGS(NOTHING),
    [SYS_fdatasync]       = LOGS(NOTHING),
    [SYS_sync]            = PLAIN,
    [SYS_syncfs]          = PLAIN,
    [SYS_sync_file_range] = PLAIN,

    /* Descriptors */
    [SYS_open]            = VARIES(rule_for_open),
    [SYS_openat]          = VARIES(rule_for_open),
    [SYS_openat2]         = NAMES(FILE_WRITTEN, 1, BY_PATH_AT, .open_flags = 2),
    [SYS_creat]           = NAMES(FILE_WRITTEN, 0, BY_PATH),
    [SYS_close]           = HAS(LOGGED, .closes = true),
    [SYS_close_range]     = HAS(.closes = true),
    [SYS_dup]             = LOGS(NOTHING),
    [SYS_dup2]            = HAS(.closes = true),
    [SYS_dup3]            = HAS(.closes = true),
    [SYS_pipe]            = LOGS(ONE(0, int[2])),
    [SYS_pipe2]           = LOGS(ONE(0, int[2])),
    [SYS_fcntl]           = VARIES(rule_for_request),
    [SYS_ioctl]           = VARIES(rule_for_request),
    [SYS_flock]           = USES(FILE_LOCKED, 0),
    [SYS_memfd_create]    = PLAIN,
    [SYS_eventfd]         = PLAIN,
    [SYS_eventfd2]        = PLAIN,
    [SYS_signalfd]        = PLAIN,
    [SYS_signalfd4]       = PLAIN,
    [SYS_pidfd_open]      = PLAIN,
    [SYS_inotify_init]    = PLAIN,
    [SYS_inotify_init1]   = PLAIN,
    [SYS_inotify_add_watch] = PLAIN,
    [SYS_inotify_rm_watch]  = PLAIN,

    /* Files and directories */
    [SYS_stat]            = LOGS(ONE(1, struct stat)),
    [SYS_fstat]           = LOGS(ONE(1, struct stat)),
    [SYS_lstat]           = LOGS(ONE(1, struct stat)),
    [SYS_newfstatat]      = LOGS(ONE(2, struct stat)),
    [SYS_statx]           = LOGS(ONE(4, struct statx)),
    [SYS_statfs]          = LOGS(ONE(1, struct statfs)),
    [SYS_fstatfs]         = LOGS(ONE(1, struct statfs)),
    [SYS_getdents]        = HAS(LOGGED, .transfer = {MOVES_ENTRIES, 1}, .outputs = {RESULT(1, 2, char)}),
    [SYS_getdents64]      = HAS(LOGGED, .transfer = {MOVES_ENTRIES, 1}, .outputs = {RESULT(1, 2, char)}),
    [SYS_getcwd]          = LOGS(RESULT(0, 1, char)),
    [SYS_readlink]        = LOGS(RESULT(1, 2, char)),
    [SYS_readlinkat]      = LOGS(RESULT(2, 3, char)),
    [SYS_getxattr]        = LOGS(RESULT(2, 3, char)),
    [SYS_lgetxattr]       = LOGS(RESULT(2, 3, char)),
    [SYS_fgetxattr]       = LOGS(RESULT(2, 3, char)),
    [SYS_listxattr]       = LOGS(RESULT(1, 2, char)),
    [SYS_llistxattr]      = LOGS(RESULT(1, 2, char)),
    [SYS_flistxattr]      = LOGS(RESULT(1, 2, char)),
    [SYS_setxattr]        = PLAIN,
    [SYS_lsetxattr]       = PLAIN,
    [SYS_fsetxattr]       = PLAIN,
    [SYS_removexattr]     = PLAIN,
    [SYS_lremovexattr]    = PLAIN,
    [SYS_fremovexattr]    = PLAIN,
    [SYS_access]          = LOGS(NOTHING),
    [SYS_faccessat]       = LOGS(NOTHING),
    [SYS_faccessat2]      = LOGS(NOTHING),
    [SYS_chdir]           = LOGS(NOTHING),
    [SYS_fchdir]          = LOGS(NOTHING),
    [SYS_rename]          = LOGS(NOTHING),
    [SYS_renameat]        = LOGS(NOTHING),
    [SYS_renameat2]       = LOGS(NOTHING),
    [SYS_mkdir]           = LOGS(NOTHING),
    [SYS_mkdirat]         = LOGS(NOTHING),
    [SYS_mknod]           = PLAIN,
    [SYS_mknodat]         = PLAIN,
    [SYS_rmdir]           = LOGS(NOTHING),
    [SYS_link]            = LOGS(NOTHING),
    [SYS_linkat]          = LOGS(NOTHING),
    [SYS_symlink]         = LOGS(NOTHING),
    [SYS_symlinkat]       = LOGS(NOTHING),
    [SYS_unlink]          = LOGS(NOTHING),
    [SYS_unlinkat]        = LOGS(NOTHING),
    [SYS_chmod]           = LOGS(NOTHING),
    [SYS_fchmod]          = LOGS(NOTHING),
    [SYS_fchmodat]        = LOGS(NOTHING),
    [SYS_chown]           = LOGS(NOTHING),
    [SYS_fchown]          = LOGS(NOTHING),
    [SYS_lchown]          = LOGS(NOTHING),
    [SYS_fchownat]        = LOGS(NOTHING),
    [SYS_utime]           = PLAIN,
    [SYS_utimes]          = PLAIN,
    [SYS_utimensat]       = LOGS(NOTHING),
    [SYS_umask]           = LOGS(NOTHING),
    [SYS_mount]           = {HANDLE_CUT, .serves = SERVES_MOUNT},
    [SYS_move_mount]      = {HANDLE_CUT, .serves = SERVES_MOUNT},
    [SYS_fanotify_init]   = VARIES(rule_for_fanotify_init),

    /* Sockets and polling */
    [SYS_socket]          = LOGS(NOTHING),
    [SYS_socketpair]      = LOGS(ONE(3, int[2])),
    [SYS_bind]            = LOGS(NOTHING),
    [SYS_listen]          = LOGS(NOTHING),
    [SYS_connect]         = HAS(LOGGED, OUTPUT(MOVES_NOTHING, 0)),
    [SYS_shutdown]        = LOGS(NOTHING),
    [SYS_accept]          = HAS(LOGGED, INPUT(MOVES_NOTHING, 0), .waiting = WAITS_AT_TIMES, .outputs = {SIZED(1, 2)}),
    [SYS_accept4]         = HAS(LOGGED, INPUT(MOVES_NOTHING, 0), .waiting = WAITS_AT_TIMES, .outputs = {SIZED(1, 2)}),
    [SYS_getsockname]     = LOGS(SIZED(1, 2)),
    [SYS_getpeername]     = LOGS(SIZED(1, 2)),
    [SYS_getsockopt]      = VARIES(rule_for_getsockopt),
    [SYS_setsockopt]      = VARIES(rule_for_setsockopt),
    [SYS_sendto]          = HAS(LOGGED, OUTPUT(MOVES_BUFFER, 3)),
    [SYS_sendmsg]         = HAS(LOGGED, OUTPUT(MOVES_MESSAGE, 2)),
    [SYS_sendmmsg]        = WAITS_FOR(OUTPUT(MOVES_MESSAGES, 3), SENT(1, 2)),
    [SYS_recvfrom]        = HAS(LOGGED, INPUT(MOVES_BUFFER, 3), .waiting = WAITS_AT_TIMES, .outputs = {RESULT(1, 2, char), SIZED(4, 5)}),
    [SYS_recvmsg]         = HAS(LOGGED, INPUT(MOVES_MESSAGE, 2), .waiting = WAITS_AT_TIMES, .outputs = {MESSAGE(1)}),
    [SYS_recvmmsg]        = HAS(INPUT(MOVES_MESSAGES, 3), TIMEOUT(TIMEOUT_COUNTS_DOWN, 4, 0),
                                .waiting = WAITS_AT_TIMES,
                                .outputs = {RECEIVED(1, 2), ANSWER(4, struct timespec)}),
    [SYS_poll]            = HAS(LOGGED, .waiting = WAITS_AT_TIMES, .outputs = {POLLED(0, 1)}),
    [SYS_ppoll]           = HAS(LOGGED, TIMEOUT(TIMEOUT_UPDATED_TIMESPEC, 2, 0), OWN_MASK, .waiting = WAITS_AT_TIMES,
                                .outputs = {POLLED(0, 1), ONE(2, struct timespec)}),
    [SYS_select]          = HAS(TIMEOUT(TIMEOUT_UPDATED_TIMEVAL, 4, 0), .waiting = WAITS_AT_TIMES,
                                .outputs = {BITS(1, 0), BITS(2, 0), BITS(3, 0), ONE(4, struct timeval)}),
    [SYS_pselect6]        = HAS(TIMEOUT(TIMEOUT_UPDATED_TIMESPEC, 4, 0), OWN_MASK, .waiting = WAITS_AT_TIMES,
                                .outputs = {BITS(1, 0), BITS(2, 0), BITS(3, 0), ONE(4, struct timespec)}),
    [SYS_epoll_create]    = PLAIN,
    [SYS_epoll_create1]   = PLAIN,
    [SYS_epoll_ctl]       = LOGS(NOTHING),
    [SYS_epoll_wait]      = HAS(LOGGED, TIMEOUT(TIMEOUT_MILLISECONDS, 3, 0), .waiting = WAITS_AT_TIMES, .outputs = {RESULT(1, 2, struct epoll_event)}),
    [SYS_epoll_pwait]     = HAS(LOGGED, TIMEOUT(TIMEOUT_MILLISECONDS, 3, 0), OWN_MASK, .waiting = WAITS_AT_TIMES,
                                .outputs = {RESULT(1, 2, struct epoll_event)}),
    [SYS_epoll_pwait2]    = HAS(LOGGED, TIMEOUT(TIMEOUT_TIMESPEC, 3, 0), OWN_MASK, .waiting = WAITS_AT_TIMES,
                                .outputs = {RESULT(1, 2, struct epoll_event)}),

    /* Memory */
    [SYS_brk]             = HANDLED(HANDLE_MAPPING),
    [SYS_mmap]            = HANDLED(HANDLE_MAPPING),
    [SYS_munmap]          = HANDLED(HANDLE_MAPPING),
    [SYS_mprotect]        = HANDLED(HANDLE_MAPPING),
    [SYS_mremap]          = HANDLED(HANDLE_MAPPING),
    [SYS_madvise]         = VARIES(rule_for_request),
    [SYS_msync]           = PLAIN,
    [SYS_mlock]           = PLAIN,
    [SYS_mlock2]          = PLAIN,
    [SYS_munlock]         = PLAIN,
    [SYS_mlockall]        = PLAIN,
    [SYS_munlockall]      = PLAIN,
    [SYS_mbind]           = PLAIN,
    [SYS_get_mempolicy]   = VARIES(rule_for_get_mempolicy),
    [SYS_set_mempolicy]   = PLAIN,
    [SYS_pkey_alloc]      = REFUSED(ENOSPC), /* slices do not keep the rights of keys */
    [SYS_memfd_secret]    = RELEASES("makes secret memory, which no snapshot can read", .ends_with_image = true),
    [SYS_membarrier]      = PLAIN,
    [SYS_futex]           = VARIES(rule_for_request),

    /* Time */
    [SYS_time]            = LOGS(ONE(0, time_t)),
    [SYS_gettimeofday]    = LOGS(ONE(0, struct timeval), ONE(1, struct timezone)),
    [SYS_clock_gettime]   = LOGS(ONE(1, struct timespec)),
    [SYS_clock_getres]    = LOGS(ONE(1, struct timespec)),
    [SYS_nanosleep]       = HAS(TIMEOUT(TIMEOUT_TELLS_REST, 1, 0), .waiting = WAITS_MOSTLY,
                                .outputs = {REMAINDER(1)}),
    [SYS_clock_nanosleep] = VARIES(rule_for_clock_nanosleep),
    [SYS_times]           = LOGS(ONE(0, struct tms)),
    [SYS_alarm]           = PLAIN,
    [SYS_getitimer]       = WRITES(ONE(1, struct itimerval)),
    [SYS_setitimer]       = WRITES(ONE(2, struct itimerval)),
    [SYS_timer_create]    = WRITES(ONE(2, int)),
    [SYS_timer_settime]   = WRITES(ONE(3, struct itimerspec)),
    [SYS_timer_gettime]   = WRITES(ONE(1, struct itimerspec)),
    [SYS_timer_getoverrun] = PLAIN,
    [SYS_timer_delete]    = PLAIN,
    [SYS_timerfd_create]  = PLAIN,
    [SYS_timerfd_settime] = WRITES(ONE(3, struct itimerspec)),
    [SYS_timerfd_gettime] = WRITES(ONE(1, struct itimerspec)),

    /* Signals */
    [SYS_rt_sigaction]    = WRITES(BYTES(2, KERNEL_SIGACTION_BYTES)),
    [SYS_rt_sigprocmask]  = WRITES(BYTES(2, KERNEL_SIGSET_BYTES)),
    [SYS_rt_sigpending]   = WRITES(BYTES(0, KERNEL_SIGSET_BYTES)),
    [SYS_rt_sigtimedwait] = WAITS_FOR(TIMEOUT(TIMEOUT_TIMESPEC, 2, -EAGAIN), ANSWER(1, siginfo_t)),
    [SYS_rt_sigsuspend]   = HAS(OWN_MASK, .waiting = WAITS_MOSTLY),
    [SYS_rt_sigreturn]    = HANDLED(HANDLE_REGISTERS),
    [SYS_rt_sigqueueinfo] = PLAIN,
    [SYS_rt_tgsigqueueinfo] = PLAIN,
    [SYS_pidfd_send_signal] = PLAIN,
    [SYS_sigaltstack]     = WRITES(ONE(1, stack_t)),
    [SYS_pause]           = SLEEPS(NOTHING),
    [SYS_kill]            = PLAIN,
    [SYS_tkill]           = PLAIN,
    [SYS_tgkill]          = PLAIN,

    /* The process */
    [SYS_getpid]          = LOGS(NOTHING),
    [SYS_gettid]          = LOGS(NOTHING),
    [SYS_getppid]         = LOGS(NOTHING),
    [SYS_getpgrp]         = LOGS(NOTHING),
    [SYS_getpgid]         = LOGS(NOTHING),
    [SYS_setpgid]         = PLAIN,
    [SYS_getsid]          = LOGS(NOTHING),
    [SYS_setsid]          = PLAIN,
    [SYS_getuid]          = LOGS(NOTHING),
    [SYS_geteuid]         = LOGS(NOTHING),
    [SYS_getgid]          = LOGS(NOTHING),
    [SYS_getegid]         = LOGS(NOTHING),
    [SYS_getresuid]       = LOGS(ONE(0, uid_t), ONE(1, uid_t), ONE(2, uid_t)),
    [SYS_getresgid]       = LOGS(ONE(0, gid_t), ONE(1, gid_t), ONE(2, gid_t)),
    [SYS_getgroups]       = LOGS(RESULT(1, 0, gid_t)),
    [SYS_capget]          = WRITES(ONE(0, uint32_t), BYTES(1, CAPABILITIES_BYTES)),
    [SYS_getrlimit]       = LIMIT(ONE(1, struct rlimit)),
    [SYS_setrlimit]       = VARIES(rule_for_rlimit),
    [SYS_prlimit64]       = VARIES(rule_for_rlimit),
    [SYS_getrusage]       = LOGS(ONE(1, struct rusage)),
    [SYS_setuid]          = VARIES(rule_for_setuid),
    [SYS_setgid]          = PLAIN,
    [SYS_setreuid]        = VARIES(rule_for_setuid),
    [SYS_setregid]        = PLAIN,
    [SYS_setresuid]       = VARIES(rule_for_setuid),
    [SYS_setresgid]       = PLAIN,
    [SYS_setgroups]       = PLAIN,
    [SYS_ioprio_get]      = PLAIN,
    [SYS_ioprio_set]      = PLAIN,
    [SYS_sched_setparam]  = PLAIN,
    [SYS_sched_setscheduler]     = PLAIN,
    [SYS_getpriority]     = PLAIN,
    [SYS_setpriority]     = PLAIN,
    [SYS_sched_yield]     = HAS(LOGGED, .waiting = WAITS_MOSTLY),
    [SYS_sched_getaffinity] = WRITES(RESULT(2, 1, char)),
    [SYS_sched_setaffinity] = PLAIN,
    [SYS_sched_getparam]  = WRITES(ONE(1, struct sched_param)),
    [SYS_sched_getscheduler]     = PLAIN,
    [SYS_sched_get_priority_max] = PLAIN,
    [SYS_sched_get_priority_min] = PLAIN,
    [SYS_getcpu]          = LOGS(ONE(0, unsigned), ONE(1, unsigned)),
    [SYS_uname]           = LOGS(ONE(0, struct utsname)),
    [SYS_sysinfo]         = LOGS(ONE(0, struct sysinfo)),
    [SYS_getrandom]       = HAS(LOGGED, .transfer = {MOVES_BUFFER}, .outputs = {RESULT(0, 1, char)}),
    [SYS_set_tid_address] = PLAIN,
    [SYS_set_robust_list] = PLAIN,
    [SYS_prctl]           = VARIES(rule_for_request),
    [SYS_arch_prctl]      = VARIES(rule_for_request),
    [SYS_personality]     = {HANDLE_CUT, .is_setting = true},
    [SYS_ptrace]          = VARIES(rule_for_request),
    [SYS_wait4]           = WAITS(ANSWER(1, int), ANSWER(3, struct rusage)),
    [SYS_waitid]          = WAITS(BYTES(2, CHILD_INFO_BYTES), ANSWER(4, struct rusage)),
    [SYS_execve]          = HANDLED(HANDLE_EXEC),
    [SYS_execveat]        = HANDLED(HANDLE_EXEC),
    [SYS_exit]            = HANDLED(HANDLE_EXIT),
    [SYS_exit_group]      = HANDLED(HANDLE_EXIT),
    [SYS_clone]           = VARIES(rule_for_clone),
    [SYS_clone3]          = VARIES(rule_for_clone),
    [SYS_fork]            = VARIES(rule_for_clone),
    [SYS_vfork]           = VARIES(rule_for_clone),
    [SYS_unshare] = MOVES_THREAD,
    [SYS_setns] = MOVES_THREAD,
    [SYS_chroot]          = MOVES_THREAD,
    [SYS_seccomp]         = VARIES(rule_for_seccomp),
    [SYS_landlock_restrict_self] = RELEASES("enters a sandbox, where slices could not follow"),

    /* System V and POSIX messages */
    [SYS_shmget]          = PLAIN,
    [SYS_shmctl]          = VARIES(rule_for_request),
    [SYS_process_vm_readv] = WRITES(IOVEC(1, 2)),
    [SYS_shmat]           = HANDLED(HANDLE_MAPPING),
    [SYS_shmdt]           = HANDLED(HANDLE_MAPPING),
    [SYS_semget]          = PLAIN,
    [SYS_semop]           = PLAIN,
    [SYS_semtimedop]      = HAS(TIMEOUT(TIMEOUT_TIMESPEC, 3, -EAGAIN)),
    [SYS_msgget]          = PLAIN,
    [SYS_msgsnd]          = PLAIN,
    [SYS_mq_open]         = PLAIN,
    [SYS_mq_unlink]       = PLAIN,
    [SYS_mq_timedsend]    = PLAIN,
    [SYS_mq_timedreceive] = WAITS(RESULT(1, 2, char), ANSWER(3, unsigned)),

    /* These let the kernel write to memory at any time. A ring's calls are looked at more closely, in
     * fallbacks/rings.c. To set one up, or a context of AIO, or a userfaultfd, is only a cut. */
    [SYS_rseq]            = REFUSED(ENOSYS),
    [SYS_io_uring_enter]  = WRITES_LATER(RING_CAUSE, OWN_MASK),
    [SYS_io_uring_register] = WRITES_LATER(RING_CAUSE),
    [SYS_io_submit]       = WRITES_LATER(AIO_CAUSE),
    [SYS_io_getevents]    = {HANDLE_CUT, TIMEOUT(TIMEOUT_TIMESPEC, 4, 0)},
    [SYS_io_pgetevents]   = {HANDLE_CUT, TIMEOUT(TIMEOUT_TIMESPEC, 4, 0), OWN_MASK},
};
/* clang-format on */

struct syscall_rule syscall_rule_for(const struct call *call)
{
    if ((unsigned long)call->number >= COUNT_OF(rules))
        return (struct syscall_rule)HANDLED(HANDLE_CUT);
    const struct syscall_rule *rule = &rules[call->number];
    return rule->variant != NULL ? rule->variant(call) : *rule;
}
