/* Does what slices cannot follow, after some work, and then goes on as programs do. */
#include "../program.h"

#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <x86intrin.h>

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define ON(number, verdict) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, verdict)
#define ALLOW(number) ON(number, SECCOMP_RET_ALLOW)
#define OTHERWISE(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define INSTALL(steps) install(steps, sizeof(steps) / sizeof *(steps))

enum {
    EXIT_SKIP = 77,
    PRCTL_SET_MDWE = 65,
};

static volatile sig_atomic_t signals_seen;

static void require(bool is_possible)
{
    if (!is_possible)
        exit(EXIT_SKIP);
}

static void say(const char *text)
{
    CHECK(write(STDOUT_FILENO, text, strlen(text)) > 0);
}

static void count_signal(int signal)
{
    (void)signal;
    signals_seen++;
}

static void install(struct sock_filter *steps, unsigned short count)
{
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){count, steps}) ==
          0);
}

static void work_briefly(void)
{
    work(2);
}

static void execute_echo(void)
{
    execl("/bin/echo", "echo", "executed", NULL);
}

/* As system does it, with a child that shares the memory until it executes. */
static int run_shell(const char *command)
{
    pid_t child;
    char *const words[] = {"sh", "-c", (char *)command, NULL};
    CHECK(posix_spawn(&child, "/bin/sh", NULL, NULL, words, environ) == 0);
    return status_of(child);
}

static void fork_and_execute(void)
{
    CHECK(status_of(start_child(work_briefly)) == 0);
    CHECK(status_of(start_child(execute_echo)) == 0);
}

/* Any call of superdbi's would be fatal, and so would one in the place of the vDSO's. */
static void allow_few_calls(void)
{
    struct sock_filter steps[] = {LOAD_NUMBER,           ALLOW(SYS_write),
                                  ALLOW(SYS_exit_group), ALLOW(SYS_rt_sigreturn),
                                  ALLOW(SYS_kill),       ALLOW(SYS_getpid),
                                  ALLOW(SYS_clone),      ALLOW(SYS_set_robust_list),
                                  ALLOW(SYS_wait4),      OTHERWISE(SECCOMP_RET_KILL_PROCESS)};
    signal(SIGUSR1, count_signal);
    INSTALL(steps);
    CHECK(kill(getpid(), SIGUSR1) == 0 && signals_seen == 1);
    CHECK(time(NULL) > 0);
    CHECK(status_of(start_child(work_briefly)) == 0);
}

static void answer_for_kernel(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    CHECK(signal == SIGSYS && info->si_syscall == SYS_getppid);
    CHECK((greg_t)info->si_call_addr == registers[REG_RIP]);
    registers[REG_RAX] = 42;
}

static void refuse_some_calls(void)
{
    struct sock_filter steps[] = {LOAD_NUMBER, ON(SYS_getppid, SECCOMP_RET_TRAP),
                                  ON(SYS_shmat, SECCOMP_RET_ERRNO | EDOM),
                                  OTHERWISE(SECCOMP_RET_ALLOW)};
    sigaction(SIGSYS,
              &(struct sigaction){.sa_sigaction = answer_for_kernel, .sa_flags = SA_SIGINFO}, NULL);
    INSTALL(steps);
    CHECK(getppid() == 42);
    CHECK(syscall(SYS_shmat, 0, 0, 0) == -1 && errno == EDOM);
    fork_and_execute();
}

static void offend_filter(void)
{
    struct sock_filter steps[] = {LOAD_NUMBER, ON(SYS_getppid, SECCOMP_RET_KILL_PROCESS),
                                  OTHERWISE(SECCOMP_RET_ALLOW)};
    INSTALL(steps);
    say("before\n");
    getppid();
}

static void offend_strict_mode(void)
{
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    work(2);
    say("before\n");
    syscall(SYS_getppid);
}

static void enter_landlock(void)
{
    const struct landlock_ruleset_attr rules = {.handled_access_fs = LANDLOCK_ACCESS_FS_READ_FILE};
    const long fd = syscall(SYS_landlock_create_ruleset, &rules, sizeof rules, 0);
    require(fd >= 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_landlock_restrict_self, fd, 0) == 0);
    CHECK(open("/bin/echo", O_RDONLY) == -1 && errno == EACCES);
    CHECK(status_of(start_child(work_briefly)) == 0);
}

static void leave_orphan(void)
{
    start_child(work_briefly);
}

static void adopt_orphans(void)
{
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    CHECK(status_of(start_child(leave_orphan)) == 0);
    CHECK(wait(NULL) > 0);
    CHECK(waitpid(-1, NULL, __WALL) == -1 && errno == ECHILD);
}

/* The first process of a PID namespace does not die of a signal that it has no handler for. */
static void be_init(void)
{
    CHECK(getpid() == 1 && kill(1, SIGTERM) == 0);
    fork_and_execute();
}

static void enter_namespaces(void)
{
    require(unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWNS) == 0);
    CHECK(status_of(start_child(be_init)) == 0);
}

static void enter_ipc_namespace(void)
{
    require(unshare(CLONE_NEWUSER | CLONE_NEWIPC) == 0);
    refuse_some_calls();
    CHECK(run_shell("exit 3") == W_EXITCODE(3, 0));
}

static void change_root(void)
{
    require(chroot(".") == 0);
    CHECK(status_of(start_child(work_briefly)) == 0);
}

static void change_user(void)
{
    require(geteuid() == 0 && setuid(65533) == 0);
    fork_and_execute();
}

static void forbid_writable_code(void)
{
    require(prctl(PRCTL_SET_MDWE, 1, 0, 0, 0) == 0);
    CHECK(mmap(NULL, PAGE, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
          MAP_FAILED);
    work(30);
}

static void limit_address_space(void)
{
    struct rlimit limit = {1L << 30, RLIM_INFINITY};
    require(setrlimit(RLIMIT_AS, &limit) == 0);
    adopt_orphans();
    CHECK(munmap(map(1 << 29, PROT_READ, MAP_PRIVATE, -1), 1 << 29) == 0);
    CHECK(mmap(NULL, 1 << 30, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur == 1L << 30);
    CHECK(run_shell("test $(ulimit -Sv) = 1048576") == 0);
}

/* superdbi may then have no right to its limits. */
static void limit_and_change_user(void)
{
    const struct rlimit addresses = {1L << 30, 1L << 30}, files = {300, 300};
    struct rlimit seen;
    require(setrlimit(RLIMIT_AS, &addresses) == 0 && setrlimit(RLIMIT_NOFILE, &files) == 0);
    change_user();
    CHECK(munmap(map(1 << 29, PROT_READ, MAP_PRIVATE, -1), 1 << 29) == 0);
    CHECK(getrlimit(RLIMIT_AS, &seen) == 0 && memcmp(&seen, &addresses, sizeof seen) == 0);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){300, 301}) != 0 && errno == EPERM);
}

/* With such a signal waiting, the kernel drops the one that tells where a fault was. */
static void keep_fault_pending(void)
{
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    CHECK(sigprocmask(SIG_BLOCK, &faults, NULL) == 0 && raise(SIGSEGV) == 0);
    adopt_orphans();
    uint8_t *code = map(8 << 20, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE, -1);
    write_function(code + (4 << 20), 1, 7);
    CHECK(call_function(code + (4 << 20)) == 7);
}

static void read_counter_often(void)
{
    uint64_t last = 0;
    for (unsigned i = 0, core; i < 300; i++) {
        const uint64_t ticks = i % 2 ? __rdtsc() : __rdtscp(&core);
        CHECK(ticks > last);
        last = ticks;
    }
}

static void exit_at_signal(int signal)
{
    _exit(signal);
}

static void trap_own_counter(void)
{
    read_counter_often();
    signal(SIGSEGV, exit_at_signal);
    CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
    CHECK(__rdtsc() == 0);
}

static void read_counter_in_sandbox(void)
{
    refuse_some_calls();
    read_counter_often();
    CHECK(prctl(PR_SET_TSC, PR_TSC_ENABLE) == 0);
    read_counter_often();
    CHECK(status_of(start_child(trap_own_counter)) == W_EXITCODE(SIGSEGV, 0));
}

static void fail_to_forbid(void)
{
    CHECK(prctl(PRCTL_SET_MDWE, 1 << 20, 0, 0, 0) == -1);
}

static int write_word(void *word)
{
    work(2);
    *(volatile int *)word = 1;
    return 0;
}

static void share_all_memory(void)
{
    static char stack[1 << 16];
    static int word;
    const pid_t child = clone(write_word, stack + sizeof stack, CLONE_VM | SIGCHLD, &word);
    CHECK(child > 0 && status_of(child) == 0 && word == 1);
}

static volatile int *shared_word;

static void await_word(void)
{
    while (*shared_word == 0)
        usleep(1000);
}

static void take_child_along(void)
{
    shared_word = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, -1);
    const pid_t child = start_child(await_word);
    struct sock_filter steps[] = {OTHERWISE(SECCOMP_RET_ALLOW)};
    work(5);
    INSTALL(steps);
    *shared_word = 1;
    CHECK(status_of(child) == 0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"few_calls", allow_few_calls},
                                                {"refusals", refuse_some_calls},
                                                {"offence", offend_filter},
                                                {"strict", offend_strict_mode},
                                                {"landlock", enter_landlock},
                                                {"orphans", adopt_orphans},
                                                {"namespaces", enter_namespaces},
                                                {"ipc", enter_ipc_namespace},
                                                {"root", change_root},
                                                {"user", change_user},
                                                {"mdwe", forbid_writable_code},
                                                {"counter", read_counter_in_sandbox},
                                                {"failure", fail_to_forbid},
                                                {"limit", limit_address_space},
                                                {"limits_of_user", limit_and_change_user},
                                                {"pending_fault", keep_fault_pending},
                                                {"clone", share_all_memory},
                                                {"sharer", take_child_along},
                                                {NULL, NULL}};
    work(5);
    CHECK(argc == 2 && run_scenario(scenarios, argv[1]));
    work(5);
    say("done\n");
    return 0;
}
