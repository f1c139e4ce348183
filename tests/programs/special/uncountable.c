/* Loops whose passes a slice cannot count, and their sound neighbours. Usage: KIND ENDER [MS] */
#include "../program.h"

#include <sys/time.h>
#include <x86intrin.h>

static volatile int stop, lock = 1;
static volatile uint64_t cells[256], passes;

static long length_us = 200000;

static void set_stop(int signal)
{
    (void)signal;
    stop = 1;
    lock = 0;
}

static void *stop_later(void *unused)
{
    usleep((useconds_t)length_us);
    set_stop(0);
    return unused;
}

static void fill(size_t count)
{
    for (size_t i = 0; i < count; i++)
        cells[i] = 3 * i;
}

static __attribute__((noinline)) void short_passes(void)
{
    while (!stop)
        fill(4);
}

static __attribute__((noinline)) void long_passes(void)
{
    while (!stop)
        work(3);
}

static __attribute__((noinline)) void counted_passes(void)
{
    for (; !stop; passes++)
        fill(256);
}

static __attribute__((noinline)) void plain_wait(void)
{
    while (!stop)
        continue;
}

static __attribute__((noinline)) void locking_wait(void)
{
    while (__atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE) != 0) {
        for (int i = 0; i < 100; i++)
            _mm_pause();
    }
}

static __attribute__((noinline)) void mutex_wait(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (bool has_seen = false; !has_seen; pthread_mutex_unlock(&mutex)) {
        pthread_mutex_lock(&mutex);
        has_seen = stop;
    }
}

static __attribute__((noinline)) void delaying_wait(void)
{
    while (!stop) {
        for (volatile int i = 0; i < 100; i++)
            continue;
    }
}

/* These three work, though they store nothing or take a lock. */
static __attribute__((noinline)) void dividing(void)
{
    while (!stop)
        __asm__ volatile("" : : "r"(1071 / (cells[0] + 7)));
}

static __attribute__((noinline)) void summing(void)
{
    while (!stop) {
        uint64_t sum = 0;
        for (size_t i = 0; i < 16; i++)
            sum += cells[i];
        __asm__ volatile("" : : "r"(sum));
    }
}

static __attribute__((noinline)) void filling_under_lock(void)
{
    while (!stop) {
        __atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE);
        fill(16);
    }
}

/* No slice sees the x87's last instruction pointer, so each skips the work, to the same state. */
static void shortcut(void)
{
    __asm__ volatile("fninit; fld1; fstp %%st(0); fnstenv %0; cmpl $0x05d705d7, 12+%0; je 2f\n"
                     "mov $2000000000, %%ecx; 1: dec %%ecx; jnz 1b\n"
                     "2: fninit; fnstenv %0; fninit; xor %%ecx, %%ecx"
                     : "=m"(cells)
                     :
                     : "rcx", "cc");
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"short_passes", short_passes},
        {"long_passes", long_passes},
        {"counted_passes", counted_passes},
        {"plain_wait", plain_wait},
        {"locking_wait", locking_wait},
        {"mutex_wait", mutex_wait},
        {"delaying_wait", delaying_wait},
        {"dividing", dividing},
        {"summing", summing},
        {"filling_under_lock", filling_under_lock},
        {"shortcut", shortcut},
        {NULL, NULL},
    };
    CHECK(argc >= 3);
    if (argc > 3)
        length_us = 1000 * strtol(argv[3], NULL, 10);
    const struct timeval length = {length_us / 1000000, length_us % 1000000};
    signal(SIGVTALRM, set_stop);
    if (strcmp(argv[2], "signal") == 0)
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = length}, NULL);
    if (strcmp(argv[2], "thread") == 0)
        start_thread(stop_later, NULL);
    CHECK(run_scenario(scenarios, argv[1]));
    puts("done");
    fflush(stdout);
    work(argc > 3 ? 20 : 0);
    return 0;
}
