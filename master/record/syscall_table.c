#include "master/record/syscall_rows.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <time.h>

enum {
    KERNEL_SIGACTION_BYTES = 32,
    KERNEL_SIGSET_BYTES = 8,
    CAPABILITIES_BYTES = 24,
};

#define CHILD_CAUSE "starts a child process, and superdbi follows only one process"
#define NAMESPACE_CAUSE "changes its namespaces"

/* clang-format off */
static const struct syscall_rule rules[] = {
    /* Reading and writing */
    [SYS_read]            = WRITES(RESULT(1, 2, char)),
    [SYS_pread64]         = WRITES(RESULT(1, 2, char)),
    [SYS_readv]           = WRITES(IOVEC(1, 2)),
    [SYS_preadv]          = WRITES(IOVEC(1, 2)),
    [SYS_preadv2]         = WRITES(IOVEC(1, 2)),
    [SYS_write]           = USES(FILE_WRITTEN, 0),
    [SYS_pwrite64]        = USES(FILE_WRITTEN, 0),
    [SYS_writev]          = USES(FILE_WRITTEN, 0),
    [SYS_pwritev]         = USES(FILE_WRITTEN, 0),
    [SYS_pwritev2]        = USES(FILE_WRITTEN, 0),
    [SYS_ftruncate]       = USES(FILE_WRITTEN, 0),
    [SYS_fallocate]       = USES(FILE_WRITTEN, 0),
    [SYS_sendfile]        = USES(FILE_WRITTEN, 0, .outputs = {ONE(2, off_t)}),
    [SYS_splice]          = USES(FILE_WRITTEN, 2, .outputs = {ONE(1, off_t), ONE(3, off_t)}),
    [SYS_copy_file_range] = USES(FILE_WRITTEN, 2, .outputs = {ONE(1, off_t), ONE(3, off_t)}),
    [SYS_truncate]        = USES(FILE_TRUNCATED, 0),
    [SYS_lseek]           = PLAIN,
    [SYS_tee]             = PLAIN,
    [SYS_fadvise64]       = PLAIN,
    [SYS_readahead]       = PLAIN,
    [SYS_fsync]           = PLAIN,
    [SYS_fdatasync]       = PLAIN,
    [SYS_sync]            = PLAIN,
    [SYS_syncfs]          = PLAIN,
    [SYS_sync_file_range] = PLAIN,

    /* Descriptors */
    [SYS_open]            = VARIES(rule_for_open),
    [SYS_openat]          = VARIES(rule_for_open),
    [SYS_openat2]         = USES(FILE_TRUNCATED_AT, 1),
    [SYS_creat]           = USES(FILE_TRUNCATED, 0),
    [SYS_close]           = PLAIN,
    [SYS_close_range]     = PLAIN,
    [SYS_dup]             = PLAIN,
    [SYS_dup2]            = PLAIN,
    [SYS_dup3]            = PLAIN,
    [SYS_pipe]            = WRITES(ONE(0, int[2])),
    [SYS_pipe2]           = WRITES(ONE(0, int[2])),
    [SYS_fcntl]           = VARIES(rule_for_fcntl),
    [SYS_ioctl]           = VARIES(rule_for_ioctl),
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
    [SYS_stat]            = WRITES(ONE(1, struct stat)),
    [SYS_fstat]           = WRITES(ONE(1, struct stat)),
    [SYS_lstat]           = WRITES(ONE(1, struct stat)),
    [SYS_newfstatat]      = WRITES(ONE(2, struct stat)),
    [SYS_statx]           = WRITES(ONE(4, struct statx)),
    [SYS_statfs]          = WRITES(ONE(1, struct statfs)),
    [SYS_fstatfs]         = WRITES(ONE(1, struct statfs)),
    [SYS_getdents]        = WRITES(RESULT(1, 2, char)),
    [SYS_getdents64]      = WRITES(RESULT(1, 2, char)),
    [SYS_getcwd]          = WRITES(RESULT(0, 1, char)),
    [SYS_readlink]        = WRITES(RESULT(1, 2, char)),
    [SYS_readlinkat]      = WRITES(RESULT(2, 3, char)),
    [SYS_getxattr]        = WRITES(RESULT(2, 3, char)),
    [SYS_lgetxattr]       = WRITES(RESULT(2, 3, char)),
    [SYS_fgetxattr]       = WRITES(RESULT(2, 3, char)),
    [SYS_listxattr]       = WRITES(RESULT(1, 2, char)),
    [SYS_llistxattr]      = WRITES(RESULT(1, 2, char)),
    [SYS_flistxattr]      = WRITES(RESULT(1, 2, char)),
    [SYS_setxattr]        = PLAIN,
    [SYS_lsetxattr]       = PLAIN,
    [SYS_fsetxattr]       = PLAIN,
    [SYS_removexattr]     = PLAIN,
    [SYS_lremovexattr]    = PLAIN,
    [SYS_fremovexattr]    = PLAIN,
    [SYS_access]          = PLAIN,
    [SYS_faccessat]       = PLAIN,
    [SYS_faccessat2]      = PLAIN,
    [SYS_chdir]           = PLAIN,
    [SYS_fchdir]          = PLAIN,
    [SYS_rename]          = PLAIN,
    [SYS_renameat]        = PLAIN,
    [SYS_renameat2]       = PLAIN,
    [SYS_mkdir]           = PLAIN,
    [SYS_mkdirat]         = PLAIN,
    [SYS_mknod]           = PLAIN,
    [SYS_mknodat]         = PLAIN,
    [SYS_rmdir]           = PLAIN,
    [SYS_link]            = PLAIN,
    [SYS_linkat]          = PLAIN,
    [SYS_symlink]         = PLAIN,
    [SYS_symlinkat]       = PLAIN,
    [SYS_unlink]          = PLAIN,
    [SYS_unlinkat]        = PLAIN,
    [SYS_chmod]           = PLAIN,
    [SYS_fchmod]          = PLAIN,
    [SYS_fchmodat]        = PLAIN,
    [SYS_chown]           = PLAIN,
    [SYS_fchown]          = PLAIN,
    [SYS_lchown]          = PLAIN,
    [SYS_fchownat]        = PLAIN,
    [SYS_utime]           = PLAIN,
    [SYS_utimes]          = PLAIN,
    [SYS_utimensat]       = PLAIN,
    [SYS_umask]           = PLAIN,

    /* Sockets and polling */
    [SYS_socket]          = PLAIN,
    [SYS_socketpair]      = WRITES(ONE(3, int[2])),
    [SYS_bind]            = PLAIN,
    [SYS_listen]          = PLAIN,
    [SYS_connect]         = PLAIN,
    [SYS_shutdown]        = PLAIN,
    [SYS_accept]          = WRITES(SIZED(1, 2)),
    [SYS_accept4]         = WRITES(SIZED(1, 2)),
    [SYS_getsockname]     = WRITES(SIZED(1, 2)),
    [SYS_getpeername]     = WRITES(SIZED(1, 2)),
    [SYS_getsockopt]      = WRITES(SIZED(3, 4)),
    [SYS_setsockopt]      = PLAIN,
    [SYS_sendto]          = PLAIN,
    [SYS_sendmsg]         = PLAIN,
    [SYS_recvfrom]        = WRITES(RESULT(1, 2, char), SIZED(4, 5)),
    [SYS_recvmsg]         = WRITES(MESSAGE(1)),
    [SYS_poll]            = WRITES(ARRAY(0, 1, struct pollfd)),
    [SYS_ppoll]           = WRITES(ARRAY(0, 1, struct pollfd), ONE(2, struct timespec)),
    [SYS_select]          = WRITES(BITS(1, 0), BITS(2, 0), BITS(3, 0), ONE(4, struct timeval)),
    [SYS_pselect6]        = WRITES(BITS(1, 0), BITS(2, 0), BITS(3, 0), ONE(4, struct timespec)),
    [SYS_epoll_create]    = PLAIN,
    [SYS_epoll_create1]   = PLAIN,
    [SYS_epoll_ctl]       = PLAIN,
    [SYS_epoll_wait]      = WRITES(RESULT(1, 2, struct epoll_event)),
    [SYS_epoll_pwait]     = WRITES(RESULT(1, 2, struct epoll_event)),
    [SYS_epoll_pwait2]    = WRITES(RESULT(1, 2, struct epoll_event)),

    /* Memory */
    [SYS_brk]             = HANDLED(HANDLE_MAPPING),
    [SYS_mmap]            = HANDLED(HANDLE_MAPPING),
    [SYS_munmap]          = HANDLED(HANDLE_MAPPING),
    [SYS_mprotect]        = HANDLED(HANDLE_MAPPING),
    [SYS_mremap]          = HANDLED(HANDLE_MAPPING),
    [SYS_madvise]         = VARIES(rule_for_madvise),
    [SYS_msync]           = PLAIN,
    [SYS_mlock]           = PLAIN,
    [SYS_mlock2]          = PLAIN,
    [SYS_munlock]         = PLAIN,
    [SYS_mlockall]        = PLAIN,
    [SYS_munlockall]      = PLAIN,
    [SYS_membarrier]      = PLAIN,
    [SYS_futex]           = VARIES(rule_for_futex),

    /* Time */
    [SYS_time]            = WRITES(ONE(0, time_t)),
    [SYS_gettimeofday]    = WRITES(ONE(0, struct timeval), ONE(1, struct timezone)),
    [SYS_clock_gettime]   = WRITES(ONE(1, struct timespec)),
    [SYS_clock_getres]    = WRITES(ONE(1, struct timespec)),
    [SYS_nanosleep]       = WRITES(ONE(1, struct timespec)),
    [SYS_clock_nanosleep] = WRITES(ONE(3, struct timespec)),
    [SYS_times]           = WRITES(ONE(0, struct tms)),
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
    [SYS_rt_sigtimedwait] = WRITES(ONE(1, siginfo_t)),
    [SYS_rt_sigsuspend]   = PLAIN,
    [SYS_rt_sigreturn]    = HANDLED(HANDLE_REGISTERS),
    [SYS_rt_sigqueueinfo] = PLAIN,
    [SYS_sigaltstack]     = WRITES(ONE(1, stack_t)),
    [SYS_pause]           = PLAIN,
    [SYS_kill]            = PLAIN,
    [SYS_tkill]           = PLAIN,
    [SYS_tgkill]          = PLAIN,

    /* The process */
    [SYS_getpid]          = PLAIN,
    [SYS_gettid]          = PLAIN,
    [SYS_getppid]         = PLAIN,
    [SYS_getpgrp]         = PLAIN,
    [SYS_getpgid]         = PLAIN,
    [SYS_setpgid]         = PLAIN,
    [SYS_getsid]          = PLAIN,
    [SYS_setsid]          = PLAIN,
    [SYS_getuid]          = PLAIN,
    [SYS_geteuid]         = PLAIN,
    [SYS_getgid]          = PLAIN,
    [SYS_getegid]         = PLAIN,
    [SYS_getresuid]       = WRITES(ONE(0, uid_t), ONE(1, uid_t), ONE(2, uid_t)),
    [SYS_getresgid]       = WRITES(ONE(0, gid_t), ONE(1, gid_t), ONE(2, gid_t)),
    [SYS_getgroups]       = WRITES(RESULT(1, 0, gid_t)),
    [SYS_capget]          = WRITES(ONE(0, uint32_t), BYTES(1, CAPABILITIES_BYTES)),
    [SYS_getrlimit]       = WRITES(ONE(1, struct rlimit)),
    [SYS_setrlimit]       = VARIES(rule_for_rlimit),
    [SYS_prlimit64]       = VARIES(rule_for_rlimit),
    [SYS_getrusage]       = WRITES(ONE(1, struct rusage)),
    [SYS_getpriority]     = PLAIN,
    [SYS_setpriority]     = PLAIN,
    [SYS_sched_yield]     = PLAIN,
    [SYS_sched_getaffinity] = WRITES(RESULT(2, 1, char)),
    [SYS_sched_setaffinity] = PLAIN,
    [SYS_sched_getparam]  = WRITES(ONE(1, struct sched_param)),
    [SYS_sched_getscheduler]     = PLAIN,
    [SYS_sched_get_priority_max] = PLAIN,
    [SYS_sched_get_priority_min] = PLAIN,
    [SYS_getcpu]          = WRITES(ONE(0, unsigned), ONE(1, unsigned)),
    [SYS_uname]           = WRITES(ONE(0, struct utsname)),
    [SYS_sysinfo]         = WRITES(ONE(0, struct sysinfo)),
    [SYS_getrandom]       = WRITES(RESULT(0, 1, char)),
    [SYS_set_tid_address] = PLAIN,
    [SYS_set_robust_list] = PLAIN,
    [SYS_prctl]           = VARIES(rule_for_prctl),
    [SYS_arch_prctl]      = VARIES(rule_for_arch_prctl),
    [SYS_wait4]           = WRITES(ONE(1, int), ONE(3, struct rusage)),
    [SYS_waitid]          = WRITES(ONE(2, siginfo_t), ONE(4, struct rusage)),
    [SYS_execve]          = HANDLED(HANDLE_EXEC),
    [SYS_execveat]        = HANDLED(HANDLE_EXEC),
    [SYS_exit]            = HANDLED(HANDLE_EXIT),
    [SYS_exit_group]      = HANDLED(HANDLE_EXIT),
    [SYS_clone]           = VARIES(rule_for_clone),
    [SYS_fork]            = RELEASES(CHILD_CAUSE),
    [SYS_vfork]           = RELEASES(CHILD_CAUSE),
    [SYS_unshare]         = RELEASES(NAMESPACE_CAUSE),
    [SYS_setns]           = RELEASES(NAMESPACE_CAUSE),
    [SYS_seccomp]         = RELEASES(FILTER_CAUSE),
    [SYS_clone3]          = RELEASES("starts a thread or a child process, and superdbi follows "
                                     "only one thread"),

    /* These would let the kernel write to memory at any time. Programs do without them. */
    [SYS_rseq]            = REFUSED(ENOSYS),
    [SYS_io_setup]        = REFUSED(ENOSYS),
    [SYS_io_uring_setup]  = REFUSED(ENOSYS),
    [SYS_userfaultfd]     = REFUSED(ENOSYS),
};
/* clang-format on */

struct syscall_rule rule_for_clone(const struct call *call)
{
    if (call->args[0] & CLONE_THREAD)
        return (struct syscall_rule)RELEASES("starts a thread, and superdbi follows only one");
    return rules[SYS_fork];
}

struct syscall_rule syscall_rule_for(const struct call *call)
{
    if ((unsigned long)call->number >= COUNT_OF(rules))
        return (struct syscall_rule)HANDLED(HANDLE_CUT);
    const struct syscall_rule *rule = &rules[call->number];
    return rule->variant != NULL ? rule->variant(call) : *rule;
}
