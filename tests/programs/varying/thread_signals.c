/* Signals go to threads that wait and that run, and one thread's fault ends them all. */
#include "../program.h"

#include <sys/resource.h>

static volatile sig_atomic_t handled;

static void note(int number)
{
    (void)number;
    handled++;
}

static void *sleep_until_signal(void *unused)
{
    char byte;
    int ends[2];
    CHECK(pipe(ends) == 0 && read(ends[0], &byte, 1) == -1 && errno == EINTR);
    return unused;
}

static void *spin_until_signal(void *count)
{
    for (long spins = 0; handled < (long)count;)
        __asm__ volatile("inc %0" : "+r"(spins));
    return NULL;
}

static void *fault(void *nowhere)
{
    work(10);
    return *(void *volatile *)nowhere;
}

int main(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note}, NULL);
    pthread_t thread = start_thread(sleep_until_signal, NULL);
    while (pthread_kill(thread, SIGUSR1) == 0 && pthread_tryjoin_np(thread, NULL) != 0)
        usleep(5000);
    thread = start_thread(spin_until_signal, (void *)(handled + 1L));
    work(10);
    CHECK(pthread_kill(thread, SIGUSR1) == 0 && pthread_join(thread, NULL) == 0);
    thread = start_thread(sleep_until_signal, NULL);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);

    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    start_thread(fault, NULL);
    spin_until_signal((void *)INT32_MAX);
    return 1;
}
