/* old_kernel VERSION COMMAND...: runs the command with all that came after that Linux refused, with
 * the error that it gave. A filter cannot hide FSGSBASE, nor newer fields in /proc. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LINUX(major, minor) ((major)*100 + (minor))
#define NEVER LINUX(99, 0)

enum test {
    CALLS_FROM, /* `first` is the number of a call */
    BETWEEN,    /* the argument lies from `first` to `last` */
    HAS_BITS,
};

static const struct novelty {
    int since;
    enum test test;
    uint32_t call, argument, first, last, error;
} novelties[] = {
    {LINUX(5, 1), CALLS_FROM, .first = 335, .error = ENOSYS},  /* pidfds, io_uring, clone3 */
    {LINUX(5, 11), CALLS_FROM, .first = 441, .error = ENOSYS}, /* epoll_pwait2 */
    {NEVER, CALLS_FROM, .first = 448, .error = ENOSYS},
    {LINUX(5, 4), BETWEEN, SYS_madvise, 2, 20, 21, EINVAL},  /* COLD, PAGEOUT */
    {LINUX(5, 14), BETWEEN, SYS_madvise, 2, 22, 23, EINVAL}, /* POPULATE */
    {NEVER, BETWEEN, SYS_madvise, 2, 24, 99, EINVAL},        /* DONTNEED_LOCKED, COLLAPSE */
    {NEVER, BETWEEN, SYS_madvise, 2, 102, 199, EINVAL},      /* guards */
    {LINUX(5, 11), BETWEEN, SYS_prctl, 0, 54, 59, EINVAL},   /* syscall user dispatch */
    {NEVER, BETWEEN, SYS_prctl, 0, 63, 999, EINVAL},
    {NEVER, BETWEEN, SYS_prctl, 0, 0x41555856, 0x53564d41, EINVAL}, /* GET_AUXV, SET_VMA */
    {NEVER, BETWEEN, SYS_arch_prctl, 0, 0x1021, 0x1025, EINVAL},    /* AMX */
    {LINUX(5, 3), BETWEEN, SYS_ptrace, 0, 0x420e, 0x420e, EIO},     /* GET_SYSCALL_INFO */
    {LINUX(5, 13), BETWEEN, SYS_ptrace, 0, 0x420f, 0x420f, EIO},    /* GET_RSEQ_CONFIGURATION */
    {NEVER, BETWEEN, SYS_ptrace, 0, 0x4210, 0x42ff, EIO},
    {NEVER, BETWEEN, SYS_ioctl, 1, 0xc0606610, 0xc0606610, ENOTTY}, /* PAGEMAP_SCAN */
    {NEVER, BETWEEN, SYS_ioctl, 1, 0xc0686611, 0xc0686611, ENOTTY}, /* PROCMAP_QUERY */
    {NEVER, HAS_BITS, SYS_userfaultfd, 0, 1, .error = EINVAL},     /* stands for WP_ASYNC, of 6.7 */
    {LINUX(5, 4), BETWEEN, SYS_waitid, 0, 3, 3, EINVAL},           /* P_PIDFD */
    {LINUX(5, 7), HAS_BITS, SYS_mremap, 3, 4, .error = EINVAL},    /* DONTUNMAP */
    {NEVER, HAS_BITS, SYS_memfd_create, 1, 0x18, .error = EINVAL}, /* NOEXEC_SEAL, EXEC */
};

static struct sock_filter steps[256];
static unsigned short count;

static void add(uint16_t code, uint32_t value, uint8_t if_true, uint8_t if_false)
{
    steps[count++] = (struct sock_filter){code, if_true, if_false, value};
}

static void add_refusal(const struct novelty *novelty)
{
    add(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
    if (novelty->test == CALLS_FROM) { /* a call that a tracer has skipped has the number -1 */
        add(BPF_JMP | BPF_JGE | BPF_K, novelty->first, 0, 2);
        add(BPF_JMP | BPF_JGT | BPF_K, INT32_MAX, 1, 0);
    } else {
        add(BPF_JMP | BPF_JEQ | BPF_K, novelty->call, 0, novelty->test == BETWEEN ? 4 : 3);
        add(BPF_LD | BPF_W | BPF_ABS,
            offsetof(struct seccomp_data, args) + novelty->argument * sizeof(uint64_t), 0, 0);
    }
    if (novelty->test == BETWEEN) {
        add(BPF_JMP | BPF_JGE | BPF_K, novelty->first, 0, 2);
        add(BPF_JMP | BPF_JGT | BPF_K, novelty->last, 1, 0);
    } else if (novelty->test == HAS_BITS) {
        add(BPF_JMP | BPF_JSET | BPF_K, novelty->first, 0, 1);
    }
    add(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | novelty->error, 0, 0);
}

int main(int argc, char **argv)
{
    char *rest = NULL;
    const long major = argc > 2 ? strtol(argv[1], &rest, 10) : 0;
    if (major == 0 || *rest != '.')
        return 2;
    for (size_t i = 0; i < sizeof novelties / sizeof novelties[0]; i++) {
        if (novelties[i].since > LINUX(major, strtol(rest + 1, NULL, 10)))
            add_refusal(&novelties[i]);
    }
    add(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, steps}) == 0)
        execvp(argv[2], argv + 2);
    perror(argv[0]);
    return 2;
}
