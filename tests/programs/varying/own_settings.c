/* Prints the settings that superdbi needs otherwise: at first, once they are changed, and as
 * threads, children and a new image inherit them. */
#include "../program.h"

#include <asm/prctl.h>
#include <setjmp.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <x86intrin.h>

enum {
    SET_MEMORY_MERGE = 67,
    GET_MEMORY_MERGE,
    XCOMP_SUPPORTED = 0x1021,
    AMX_FEATURES = 3 << 17,
};

#define SHOW(call) (errno = 0, printf("%s: %ld", #call, (long)(call)), printf(" %d\n", errno))

static sigjmp_buf after_fault;

static void *show_all(void *title)
{
    int counter = 0, death = -1;
    uint64_t features = 0;
    struct rlimit files;
    prctl(PR_GET_TSC, &counter);
    prctl(PR_GET_PDEATHSIG, &death);
    syscall(SYS_arch_prctl, XCOMP_SUPPORTED, &features);
    getrlimit(RLIMIT_NOFILE, &files);
    printf("%s: dumpable %d, counter %d, cpuid %ld, merge %d, death %d, persona %x, files %lu, "
           "state %lx\n",
           (const char *)title, prctl(PR_GET_DUMPABLE), counter,
           syscall(SYS_arch_prctl, ARCH_GET_CPUID, 0), prctl(GET_MEMORY_MERGE, 0L, 0L, 0L, 0L),
           death, personality(0xffffffff), files.rlim_cur, features & ~(uint64_t)AMX_FEATURES);
    fflush(stdout);
    return NULL;
}

static void show_in_child(void)
{
    show_all("child");
}

static void on_fault(int signal)
{
    siglongjmp(after_fault, signal);
}

static void check_counter_faults(void)
{
    signal(SIGSEGV, on_fault);
    if (sigsetjmp(after_fault, true) == 0)
        CHECK(__rdtsc() == 0);
    signal(SIGSEGV, SIG_DFL);
}

static void crash_undumpable(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_CORE, &limit) == 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    abort();
}

static void give_advice(int advice)
{
    static char data[2 * PAGE] __attribute__((aligned(PAGE))) = {1};
    char *memory = map(3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
    SHOW(madvise(memory, PAGE, advice));
    SHOW(madvise(memory + 1, PAGE, advice));
    CHECK(munmap(memory + PAGE, PAGE) == 0);
    SHOW(madvise(memory, 3 * PAGE, advice));
    SHOW(madvise(map(PAGE, PROT_READ, MAP_SHARED, -1), PAGE, advice));
    SHOW(madvise(map(PAGE, PROT_READ, MAP_PRIVATE, open("/bin/sh", O_RDONLY)), PAGE, advice));
    SHOW(madvise(data, PAGE, advice));
}

int main(int argc, char **argv)
{
    show_all(argc > 1 ? argv[1] : "at first");
    if (argc > 1)
        return 0;
    give_advice(MADV_FREE);
    give_advice(MADV_MERGEABLE);
    SHOW(prctl(PR_SET_DUMPABLE, 2L));
    SHOW(prctl(PR_SET_DUMPABLE, 0L));
    SHOW(prctl(PR_SET_TSC, 3L));
    SHOW(prctl(PR_SET_TSC, (long)PR_TSC_SIGSEGV));
    SHOW(syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0));
    SHOW(prctl(SET_MEMORY_MERGE, 1L, 0L, 0L, 0L));
    SHOW(prctl(PR_SET_PDEATHSIG, (long)SIGHUP));
    SHOW(personality(PER_LINUX | UNAME26));
    show_all("changed");
    check_counter_faults();
    CHECK(pthread_join(start_thread(show_all, "thread"), NULL) == 0);
    CHECK(status_of(start_child(show_in_child)) == 0);
    SHOW(status_of(start_child(crash_undumpable)));

    SHOW(prctl(PR_SET_TSC, (long)PR_TSC_ENABLE));
    CHECK(__rdtsc() != 0);
    fflush(stdout);
    execl("/proc/self/exe", argv[0], "executed", NULL);
    return 1;
}
